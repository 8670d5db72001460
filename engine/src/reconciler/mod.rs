//! The reconciler: desired state, actual state, and the operations that bring them together.

mod actual;
mod census;
mod desired;
mod in_use;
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

use alloc::collections::BTreeSet;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem;

use mountright_model::{Event, ObjectRef, Pod, PodUid, SourceId, StageFolder, UniqueName};
use serde::{Deserialize, Serialize};

use self::actual::{ActualState, Binding, Pair};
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

    fn learn(&mut self, event: Event, turn: &mut Turn) {
        match event {
            Event::PodListed(source, pod) => self.list_pod(source, pod, turn),
            Event::PodUnlisted(source, pod) => {
                self.touch_pod(&pod, turn);
                let notices = self.desired.unlist(&source, &pod);
                turn.commands.extend(notices.into_iter().map(Command::Notice));
            }
            Event::SourceLoaded(source) if !self.loaded.contains(&source) => {
                self.loaded.insert(source);
                // Content that was unavailable may be known now.
                for (slot, pair) in self.desired.readers() {
                    self.schedule.forgive_pair(slot, pair.stage.as_ref(), &mut turn.commands);
                }
                self.touch_everything(turn);
            }
            Event::SourceUnreadable(source) => {
                self.loaded.remove(&source);
                self.touch_everything(turn);
            }
            Event::ObjectChanged(object) => self.refresh(&object, turn),
            Event::SubPathWanted(slot, wanted) => {
                if let Some(Pair { sub_paths, .. }) = self.actual.pair_mut(&slot) {
                    // One mount point serves each entry of a container, whatever its path is now.
                    sub_paths.retain(|it, _| {
                        (&it.container, it.index) != (&wanted.container, wanted.index)
                    });
                    sub_paths.insert(wanted, Binding::Wanted);
                    turn.touched.insert(Subject::Slot(slot));
                }
            }
            Event::VolumesAttached(names) => {
                for folder in self.folders_named(self.attached_hint.difference(&names)) {
                    self.actual.doubt_attachment(&folder);
                }
                let changed = names.symmetric_difference(&self.attached_hint);
                for folder in self.folders_named(changed) {
                    self.touch_stage(&folder, turn);
                }
                self.attached_hint = names;
            }
            Event::SourceLoaded(_) | _ => {}
        }
    }

    fn list_pod(&mut self, source: SourceId, pod: Arc<Pod>, turn: &mut Turn) {
        let uid = pod.uid.clone();
        if self.desired.pod(&uid).is_some_and(|known| known.source == source && known.pod == pod) {
            return;
        }
        // Once for the volumes that it had, and once for those that it has.
        self.touch_pod(&uid, turn);
        let had: BTreeSet<_> =
            self.desired.pairs(&uid).filter_map(|(_, pair)| pair.stage.clone()).collect();
        let notices = self.desired.list(source, pod, &self.config);
        turn.commands.extend(notices.into_iter().map(Command::Notice));
        self.touch_pod(&uid, turn);

        // A changed spec may well be the cure for a failure, so it need not wait out the backoff.
        let pairs: Vec<_> =
            self.desired.pairs(&uid).map(|(slot, pair)| (slot.clone(), pair.clone())).collect();
        for (slot, pair) in pairs {
            if let Some(folder) = pair.stage.as_ref().filter(|folder| !had.contains(folder)) {
                self.doubt_if_reclaimed(folder, &uid);
            }
            if pair.payload().is_some() {
                self.actual.mark_stale(&slot);
            }
            self.schedule.forgive_pair(&slot, pair.stage.as_ref(), &mut turn.commands);
        }
    }

    /// Takes the news that `pod` has come to want a volume. If nobody did, and its unstaging is
    /// still held up, it may have been detached by force, which a lagging watch need never show.
    fn doubt_if_reclaimed(&mut self, folder: &StageFolder, pod: &PodUid) {
        let mut wanted = self.desired.volume(folder).into_iter().flat_map(|volume| &volume.slots);
        let is_held = self.actual.device(folder).is_some_and(|device| !device.slots.is_empty())
            || self.actual.hidden_holder(folder).is_some();
        if is_held && wanted.all(|slot| slot.pod == *pod) {
            self.actual.doubt_attachment(folder);
        }
    }

    /// Takes the news that `object` has changed, which may be the cure for a failure.
    fn refresh(&mut self, object: &ObjectRef, turn: &mut Turn) {
        let readers = self.desired.readers();
        for (slot, pair) in readers.filter(|(_, it)| it.spec.objects().any(|read| read == object)) {
            if pair.follows(object) {
                self.actual.mark_stale(slot);
            }
            self.schedule.forgive_pair(slot, pair.stage.as_ref(), &mut turn.commands);
            turn.touched.insert(Subject::Slot(slot.clone()));
            turn.touched.extend(pair.stage.clone().map(Subject::Stage));
        }
    }

    /// Touches a pod, its volumes, and what they share with other pods.
    fn touch_pod(&self, pod: &PodUid, turn: &mut Turn) {
        turn.touched.insert(Subject::Pod(pod.clone()));
        let wanted = self.desired.pairs(pod).map(|(slot, pair)| (slot, &pair.stage));
        let found = self.actual.pairs(pod).map(|(slot, pair)| (slot, &pair.stage));
        for (slot, stage) in wanted.chain(found) {
            turn.touched.insert(Subject::Slot(slot.clone()));
            if let Some(folder) = stage {
                self.touch_stage(folder, turn);
            }
        }
    }

    /// Touches a shared volume, and its place in each pod.
    fn touch_stage(&self, folder: &StageFolder, turn: &mut Turn) {
        turn.touched.insert(Subject::Stage(folder.clone()));
        if folder.is_csi() {
            turn.touched.insert(Subject::InUse);
            turn.touched.extend(self.actual.vacated().keys().cloned().map(Subject::Slot));
        }
        let wanted = self.desired.volume(folder).into_iter().flat_map(|volume| &volume.slots);
        let found = self.actual.device(folder).into_iter().flat_map(|device| &device.slots);
        for slot in wanted.chain(found) {
            turn.touched.extend([Subject::Pod(slot.pod.clone()), Subject::Slot(slot.clone())]);
        }
    }

    fn touch_everything(&self, turn: &mut Turn) {
        turn.touched.extend([Subject::PodList, Subject::StageList, Subject::InUse]);
        turn.touched.extend(self.desired.subjects().chain(self.actual.subjects()));
        turn.touched.extend(self.schedule.subjects().cloned());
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
