//! Which subjects need a look, and when.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::operation::{Brief, Progress};
use super::{
    Claim, ClaimRef, Config, Guard, NAME, Notice, Operation, PersistentVolume, Report, Subject,
};
use crate::Pace;

/// Something that has happened.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// A claim was listed, changed or removed. It may have changed again since.
    Claim(Box<Claim>),
    /// A PersistentVolume was listed or changed, likewise.
    Volume(Box<PersistentVolume>),
    /// An operation has ended.
    Finished(Subject, Report),
    /// A timer is due.
    Timer(Subject),
}

/// Something for the interpreter to do.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Command {
    /// Run this operation to its end, and report. It cancels its subject's timer.
    Start(Operation),
    /// Set the subject's timer.
    SetTimer(Subject, Pace),
    /// Forget the subject's past failures.
    ClearTimer(Subject),
    /// Log this, and post it as an event.
    Tell(Notice),
}

/// Decides when to look at what. It holds only unfinished work, all of which can be found again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Provisioner {
    config: Arc<Config>,
    work: BTreeMap<Subject, Work>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Work {
    brief: Brief,
    phase: Phase,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Phase {
    #[default]
    Resting,
    Running,
    /// Running, on reads that may be older than the latest news.
    Outdated,
}

impl Provisioner {
    /// A provisioner that knows nothing yet, and its first commands.
    pub fn start(config: Config) -> (Self, Vec<Command>) {
        let sweeps = !config.without.contains(&Guard::SweepForStrays);
        let (mut new, mut commands) =
            (Self { config: config.into(), work: BTreeMap::new() }, Vec::new());
        if sweeps {
            new.look_at(Subject::Sweep, None, &mut commands);
        }
        (new, commands)
    }

    /// Takes one input.
    pub fn handle(&mut self, input: Input) -> Vec<Command> {
        let mut commands = Vec::new();
        match input {
            Input::Claim(claim) => match claim.volume_name {
                None if claim.provisioner.as_deref() == Some(NAME) => {
                    self.look_after(claim.id, &mut commands);
                }
                // A retained volume may be bound again, to a claim that names no provisioner.
                Some(name) if claim.capacity.is_some_and(|it| it < claim.request) => {
                    self.look_at(Subject::Volume(name), None, &mut commands);
                }
                None | Some(_) => {}
            },
            Input::Volume(volume) if volume.provisioner.as_deref() == Some(NAME) => {
                self.look_at(Subject::Volume(volume.name), None, &mut commands);
            }
            Input::Timer(subject)
                if self.work.get(&subject).is_some_and(|it| it.phase == Phase::Resting) =>
            {
                self.look_at(subject, None, &mut commands);
            }
            Input::Finished(subject, report) => self.finish(subject, report, &mut commands),
            Input::Volume(_) | Input::Timer(_) => {}
        }
        commands
    }

    fn look_after(&mut self, origin: ClaimRef, commands: &mut Vec<Command>) {
        self.look_at(Subject::Volume(origin.volume_name()), Some(origin), commands);
    }

    fn look_at(&mut self, subject: Subject, origin: Option<ClaimRef>, commands: &mut Vec<Command>) {
        let work = self.work.entry(subject.clone()).or_default();
        work.brief.origin = origin.or(work.brief.origin.take());
        if work.phase == Phase::Resting {
            work.phase = Phase::Running;
            let operation = Operation::new(self.config.clone(), subject, work.brief.clone());
            commands.push(Command::Start(operation));
        } else {
            work.phase = Phase::Outdated;
        }
    }

    fn finish(&mut self, subject: Subject, report: Report, commands: &mut Vec<Command>) {
        let Report { progress, notices, origins } = report;
        commands.extend(notices.into_iter().map(Command::Tell));
        origins.into_iter().for_each(|origin| self.look_after(origin, commands));
        let Some(work) = self.work.get_mut(&subject) else { return };
        work.brief.extension = if let Progress::Extending(to) = progress { Some(to) } else { None };
        if core::mem::take(&mut work.phase) == Phase::Outdated {
            return self.look_at(subject, None, commands);
        }
        let pace = match progress {
            Progress::Failed => Pace::Backoff,
            Progress::Waiting | Progress::Extending(_) => Pace::Await,
            Progress::Settled => {
                commands.push(Command::ClearTimer(subject.clone()));
                if subject != Subject::Sweep {
                    self.work.remove(&subject);
                    return;
                }
                Pace::Renewal
            }
        };
        commands.push(Command::SetTimer(subject, pace));
    }
}
