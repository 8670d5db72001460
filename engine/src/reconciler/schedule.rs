//! Which operations run, which wait for a timer, and which exclude each other.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::sync::Arc;
use alloc::vec::Vec;

use mountright_model::{PodUid, Slot, StageFolder};
use serde::{Deserialize, Serialize};

use super::Command;
use crate::task::Task;
use crate::{Guard, Guards, Pace, Problem, Subject, TaskKind};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Schedule {
    running: BTreeMap<Subject, Arc<Running>>,
    locks: BTreeSet<Arc<Lock>>,
    /// A setback belongs to one intent, and goes when the subject calls for anything else.
    setbacks: BTreeMap<Subject, Arc<Setback>>,
    /// The subjects whose timer is set for a renewal. None of them has a setback.
    renewals: BTreeSet<Subject>,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Running {
    task: Task,
    lock: Option<Arc<Lock>>,
}

/// An operation's hold on a shared volume.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Lock {
    pub(super) volume: StageFolder,
    pub(super) scope: Scope,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Scope {
    AllPods,
    Pod(PodUid),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Setback {
    kind: TaskKind,
    problem: Problem,
    timer: Timer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Timer {
    Set,
    Fired,
}

impl Schedule {
    pub(super) fn is_running(&self, subject: &Subject) -> bool {
        self.running.contains_key(subject)
    }

    /// Why the subject's operation last failed, for as long as it is being retried.
    pub(super) fn problem(&self, subject: &Subject) -> Option<&Problem> {
        self.setbacks.get(subject).map(|setback| &setback.problem)
    }

    pub(super) fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.setbacks.keys().chain(&self.renewals)
    }

    /// Marks `task` as running and returns true, unless it must wait for its timer or a lock.
    /// Nothing is queued: whatever ends the wait touches the subject again.
    pub(super) fn admit(
        &mut self,
        task: &Task,
        lock: Option<Lock>,
        guards: Guards,
        commands: &mut Vec<Command>,
    ) -> bool {
        let subject = task.subject();
        match self.setbacks.get(&subject) {
            Some(setback) if setback.kind != task.kind() => self.forgive(&subject, commands),
            Some(setback) if setback.timer == Timer::Set => return false,
            _ => {}
        }
        let lock = lock.filter(|_| guards.has(Guard::ExcludeOperations)).map(Arc::new);
        if lock.as_ref().is_some_and(|lock| self.clashes(lock)) {
            return false;
        }
        self.locks.extend(lock.clone());
        self.running.insert(subject, Arc::new(Running { task: task.clone(), lock }));
        true
    }

    fn clashes(&self, lock: &Lock) -> bool {
        let whole = Lock { volume: lock.volume.clone(), scope: Scope::AllPods };
        match lock.scope {
            Scope::Pod(_) => self.locks.contains(&whole) || self.locks.contains(lock),
            Scope::AllPods => {
                let first = self.locks.range::<Lock, _>(&whole..).next();
                first.is_some_and(|held| held.volume == lock.volume)
            }
        }
    }

    /// Marks the subject's operation as ended, and returns its task and the volume that it held.
    pub(super) fn end(&mut self, subject: &Subject) -> Option<(Task, Option<StageFolder>)> {
        let running = self.running.remove(subject)?;
        let volume = running.lock.as_ref().map(|lock| {
            self.locks.remove(lock);
            lock.volume.clone()
        });
        Some((running.task.clone(), volume))
    }

    /// Holds back the next attempt at `task` until its timer fires.
    pub(super) fn defer(&mut self, task: &Task, problem: Problem, commands: &mut Vec<Command>) {
        commands.push(Command::SetTimer(task.subject(), Pace::after(&problem)));
        let setback = Setback { kind: task.kind(), problem, timer: Timer::Set };
        self.setbacks.insert(task.subject(), Arc::new(setback));
    }

    /// Sets the subject's timer for a renewal, unless it is set for that already.
    pub(super) fn await_renewal(&mut self, subject: &Subject, commands: &mut Vec<Command>) {
        self.forgive(subject, commands);
        if self.renewals.insert(subject.clone()) {
            commands.push(Command::SetTimer(subject.clone(), Pace::Renewal));
        }
    }

    pub(super) fn cancel_renewal(&mut self, subject: &Subject, commands: &mut Vec<Command>) {
        if self.renewals.remove(subject) {
            commands.push(Command::ClearTimer(subject.clone()));
        }
    }

    /// Takes the news that the subject's timer has fired, and returns whether a renewal is due.
    pub(super) fn wake(&mut self, subject: &Subject) -> bool {
        if let Some(setback) = self.setbacks.get_mut(subject) {
            Arc::make_mut(setback).timer = Timer::Fired;
        }
        self.renewals.remove(subject)
    }

    /// Drops the backoff of a pod's volume, and that of its staging.
    pub(super) fn forgive_pair(
        &mut self,
        slot: &Slot,
        stage: Option<&StageFolder>,
        commands: &mut Vec<Command>,
    ) {
        if let Some(folder) = stage {
            self.forgive(&Subject::Stage(folder.clone()), commands);
        }
        self.forgive(&Subject::Slot(slot.clone()), commands);
    }

    /// Drops the subject's backoff, so that its next operation starts at once.
    pub(super) fn forgive(&mut self, subject: &Subject, commands: &mut Vec<Command>) {
        if self.setbacks.remove(subject).is_some() {
            commands.push(Command::ClearTimer(subject.clone()));
        }
    }
}
