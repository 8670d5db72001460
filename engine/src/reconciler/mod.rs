//! The reconciler: desired state, actual state, and the operations that bring them together.

mod actual;
mod census;
mod desired;
mod in_use;
mod news;
mod outcome;
mod plan;
mod plan_clean;
mod plan_cloud;
mod plan_growth;
mod plan_lost;
mod plan_stage;
mod query;
mod schedule;
mod status;
mod success;
#[cfg(test)]
mod tests;
mod touch;

use alloc::collections::BTreeSet;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem;

use mountright_model::{Event, SourceId, UniqueName};
use serde::{Deserialize, Serialize};

use self::actual::ActualState;
use self::desired::DesiredState;
use self::in_use::InUse;
use self::plan::Plan;
use self::schedule::Schedule;
pub use self::status::{Belief, Hindrance, PodStatus, SubPathStatus, VolumeStatus, Wait};
use crate::task::Task;
use crate::{Config, Guard, Notice, Operation, Pace, Report, Subject};

/// Decides which operations to start.
///
/// An interpreter must carry out the commands that [`start`](Self::start) and
/// [`handle`](Self::handle) return, in order, and must feed back every report and every timer that
/// fires. There is no tick: with no input, nothing needs doing.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Reconciler {
    config: Arc<Config>,
    /// The sources whose silence about a pod means that it is gone.
    loaded: BTreeSet<SourceId>,
    /// What the watch last said is attached.
    attached_hint: BTreeSet<UniqueName>,
    desired: DesiredState,
    actual: ActualState,
    in_use: InUse,
    schedule: Schedule,
}

/// Something that has happened.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Input {
    /// News from a source.
    Event(Event),
    /// The operation on this subject has ended.
    Finished(Subject, Report),
    /// This subject's timer has run out.
    TimerFired(Subject),
}

/// Something for the interpreter to do.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub enum Command {
    /// Run this operation to its end, beside any others.
    Start(Operation),
    /// Send [`Input::TimerFired`] after the delay that [`Backoff`](crate::Backoff) gives.
    SetTimer(Subject, Pace),
    /// Cancel this subject's timer, if it has one, and forget its past failures.
    ClearTimer(Subject),
    /// Log this, and count it in [`SelinuxMetrics`](crate::SelinuxMetrics).
    Notice(Notice),
}

/// The work of handling one input.
#[derive(Default)]
struct Turn {
    /// The subjects whose plan may have changed.
    touched: BTreeSet<Subject>,
    commands: Vec<Command>,
    /// How many volumes have been forgotten, which is the one change that makes no command.
    forgotten: usize,
}

impl Turn {
    /// A plan holds for as long as this stays the same.
    fn changes(&self) -> usize {
        self.commands.len() + self.forgotten
    }
}

impl Reconciler {
    /// A reconciler that knows nothing yet, and the commands that begin reconstruction.
    pub fn start(config: Config) -> (Self, Vec<Command>) {
        let mut reconciler = Self {
            config: Arc::new(config),
            loaded: BTreeSet::new(),
            attached_hint: BTreeSet::new(),
            desired: DesiredState::default(),
            actual: ActualState::unscanned(),
            in_use: InUse::default(),
            schedule: Schedule::default(),
        };
        let commands = reconciler.plan_afresh();
        (reconciler, commands)
    }

    /// Takes one input, and plans again for the subjects that it touches.
    pub fn handle(&mut self, input: Input) -> Vec<Command> {
        self.handle_noting(input, &mut |_| {})
    }

    /// As [`handle`](Self::handle), and tells `note` of each subject that it plans for. Only those
    /// can have become [leftovers](Self::leftover), and only their pods can have ceased to be ready
    /// and free of errors.
    pub fn handle_noting(&mut self, input: Input, note: &mut dyn FnMut(&Subject)) -> Vec<Command> {
        let mut turn = Turn::default();
        match input {
            Input::Event(event) => self.learn(event, &mut turn),
            Input::Finished(subject, report) => self.finish(subject, report, &mut turn),
            Input::TimerFired(subject) => {
                if let (true, Subject::Slot(slot)) = (self.schedule.wake(&subject), &subject) {
                    self.actual.mark_stale(slot);
                }
                turn.touched.insert(subject);
            }
        }
        self.act(turn, note)
    }

    fn guard(&self, guard: Guard) -> bool {
        self.config.guards.has(guard)
    }

    fn plan_afresh(&mut self) -> Vec<Command> {
        let mut turn = Turn::default();
        self.touch_everything(&mut turn);
        self.act(turn, &mut |_| {})
    }

    /// Starts what the touched subjects call for: removals first, so that an old pod lets go of a
    /// volume before its successor asks for it, and the in-use report late, since it sums up.
    /// Repeats come last of all, or they could keep a volume from any other work.
    fn act(&mut self, mut turn: Turn, note: &mut dyn FnMut(&Subject)) -> Vec<Command> {
        // A start touches further subjects. This ends, since each subject starts at most once.
        while !turn.touched.is_empty() {
            let (mut later, mut last) = (Vec::with_capacity(turn.touched.len()), Vec::new());
            for subject in mem::take(&mut turn.touched) {
                note(&subject);
                if self.schedule.is_running(&subject) {
                    continue;
                }
                let plan = self.plan(&subject);
                if plan.removes() {
                    self.follow(subject, plan, &mut turn)
                } else if plan.repeats() {
                    last.push((subject, plan, turn.changes()))
                } else {
                    later.push((subject, plan, turn.changes()))
                }
            }
            for (subject, plan, changes) in later.into_iter().chain(last) {
                let plan = if changes == turn.changes() { plan } else { self.plan(&subject) };
                self.follow(subject, plan, &mut turn);
            }
        }
        turn.commands
    }

    fn follow(&mut self, subject: Subject, plan: Plan, turn: &mut Turn) {
        let commands = &mut turn.commands;
        // Binds must not put a renewal off, since a container that keeps crashing keeps asking.
        if !matches!(plan, Plan::Renew | Plan::Run(Task::BindSubPath(..))) {
            self.schedule.cancel_renewal(&subject, commands);
        }
        match plan {
            Plan::Run(task) => {
                let lock = self.lock(&task);
                let shared = lock.as_ref().map(|lock| lock.volume.clone());
                if self.schedule.admit(&task, lock, self.config.guards, commands) {
                    self.begin(&task);
                    commands.push(Command::Start(Operation::new(self.config.clone(), task)));
                    // What has just become uncertain bears on the volume's other pods.
                    if let Some(folder) = shared {
                        self.touch_stage(&folder, turn);
                    }
                }
            }
            Plan::Forget(folder) => {
                self.actual.drop_device(&folder);
                self.schedule.forgive(&subject, commands);
                turn.forgotten += 1;
                self.touch_stage(&folder, turn);
            }
            Plan::Renew => self.schedule.await_renewal(&subject, commands),
            // Pods that fail in turn on a volume for one pod would otherwise never back off.
            Plan::Wait(Wait::HeldBy(_), _) if matches!(subject, Subject::Slot(_)) => {}
            Plan::Rest | Plan::Wait(..) => self.schedule.forgive(&subject, commands),
        }
    }
}
