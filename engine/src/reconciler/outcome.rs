//! How the start and the end of an operation change actual state. Its success is in `success.rs`.

use mountright_model::{Lifecycle, Slot, StageFolder, SubPath};

use super::actual::{Attachment, Binding, DeviceState, FolderPhase, Pair, PairState, Size};
use super::plan::is_mounted_as;
use super::{Reconciler, Turn};
use crate::operation::{Failure, Residue};
use crate::task::{Attempt, Identity, Owner, Task};
use crate::{CloudWait, Guard, Problem, Report, Subject};

impl Reconciler {
    /// Records that whatever `task` may touch is uncertain from now on.
    pub(super) fn begin(&mut self, task: &Task) {
        match task {
            Task::Prepare(pod, source) => {
                let folder = self.actual.folder_mut(pod);
                folder.phase = FolderPhase::Uncertain;
                // Its record may land even if the rest fails.
                if !matches!(folder.owner, Owner::Source(_)) {
                    folder.owner = Owner::Source(source.clone());
                }
            }
            Task::ReportInUse(request) => self.in_use.begin(request),
            Task::VerifyAttached(folder, name) => {
                // The record keeps the volume in use, without which the answer would go stale.
                let device = self.actual.device_mut(folder);
                device.attachment = Attachment::Unconfirmed;
                if device.is_nameless(folder) {
                    device.presumed = Some(name.clone());
                } else if let Some(volume) = name.csi_volume() {
                    device.identify(Identity::Csi(volume, Lifecycle::Persistent, None));
                }
            }
            Task::Attach(id, _) | Task::Detach(id, _) => {
                let device = self.actual.device_mut(&StageFolder::Cinder(id.clone()));
                device.attachment = Attachment::Unconfirmed;
            }
            Task::Stage(folder, spec, attempt) => {
                let device = self.actual.device_mut(folder);
                device.state = DeviceState::Uncertain;
                device.size = Size::default();
                if *attempt != Attempt::OverLostRecord {
                    device.read_record(Identity::of(spec));
                }
            }
            Task::Unstage(..) if !self.guard(Guard::FailedUnstageIsUncertain) => {}
            Task::Unstage(folder, ..) => {
                let device = self.actual.device_mut(folder);
                device.size = Size::default();
                // A mismatch stands until the unstaging succeeds.
                if !matches!(device.state, DeviceState::Mismatched(_)) {
                    device.state = DeviceState::Uncertain;
                }
            }
            Task::SetUp(slot, spec, ..) => match self.actual.pair_mut(slot) {
                // A refresh leaves the volume usable, whatever becomes of it.
                Some(pair) if is_mounted_as(pair, spec) => pair.stale = false,
                _ => self.begin_set_up(slot, Identity::of(spec)),
            },
            Task::BindSubPath(slot, _, part) => {
                self.advance_binding(slot, part, &Binding::Wanted, Binding::UnderWay)
            }
            Task::Republish(slot, _) => {
                self.actual.pair_mut(slot).into_iter().for_each(|pair| pair.stale = false)
            }
            Task::Vacate(slot) | Task::TearDown(slot, _) => {
                self.actual.vacated_mut().remove(slot);
                self.set_pair(slot, PairState::Released);
            }
            Task::ListPods
            | Task::ListStages
            | Task::ScanPod(_)
            | Task::ScanStage(_)
            | Task::AskRuntime(..)
            | Task::AskManager(..)
            | Task::Grow(..)
            | Task::Expand(..)
            | Task::WriteClaim(..)
            | Task::Unpublish(..)
            | Task::Sweep(_) => {}
        }
    }

    fn begin_set_up(&mut self, slot: &Slot, identity: Identity) {
        let subject = Subject::Slot(slot.clone());
        let was_lost = self.actual.is_unknown(&subject);
        self.actual.put_pair(slot, Pair::uncertain(identity, slot));
        // What is mounted there stays unknown until the driver has accepted it as this volume.
        if was_lost {
            self.actual.await_scan(subject);
        }
    }

    pub(super) fn finish(&mut self, subject: Subject, Report(result): Report, turn: &mut Turn) {
        let Some((task, held)) = self.schedule.end(&subject) else { return };
        let was_unknown = self.actual.is_unknown(&subject);
        self.touch(&subject, turn);
        match result {
            Ok(finding) => {
                self.schedule.forgive(&subject, &mut turn.commands);
                self.actual.mark_scanned(&subject);
                self.succeed(&subject, &task, finding, turn);
            }
            Err(failure) => {
                if let Task::BindSubPath(slot, _, part) = &task {
                    self.advance_binding(
                        slot,
                        part,
                        &Binding::UnderWay,
                        Binding::Failed(failure.problem),
                    );
                } else {
                    self.fail(&task, &failure);
                    if task.is_scan() && !self.guard(Guard::RetryFailedScans) {
                        self.actual.mark_scanned(&subject);
                    }
                    self.schedule.defer(&task, failure.problem, &mut turn.commands);
                }
            }
        }
        self.touch(&subject, turn);
        if let Some(folder) = held {
            self.touch_stage(&folder, turn);
        }
        if was_unknown {
            turn.touched.insert(Subject::InUse);
        }
        if was_unknown && !self.actual.is_unknown(&subject) {
            self.touch_waiters(&subject, turn);
        }
    }

    fn fail(&mut self, task: &Task, failure: &Failure) {
        let mismatch = matches!(failure.problem, Problem::OtherStore(_));
        let clean = failure.residue == Residue::Nothing;
        if failure.problem == Problem::AwaitingCloud(CloudWait::Disk)
            && let Task::Stage(_, spec, _) | Task::SetUp(_, spec, _) = task
        {
            // Somebody has detached it behind our back.
            spec.stage_folder().iter().for_each(|folder| self.actual.doubt_attachment(folder));
        } else if let Task::Stage(folder, spec, attempt) = task {
            let device = self.actual.device_mut(folder);
            // A volume without a name cannot be unstaged, so only another try shows that it is gone.
            if mismatch && *attempt != Attempt::OverLostRecord {
                device.state = DeviceState::Mismatched(spec.clone());
            } else if clean && device.slots.is_empty() {
                device.state = DeviceState::Unmounted;
            }
        } else if let (Task::Grow(folder, ..), Problem::DeviceTooSmall { size }) =
            (task, &failure.problem)
        {
            self.actual.device_mut(folder).size.measured = Some(*size);
        } else if let Task::Republish(slot, _) = task {
            self.actual.mark_stale(slot);
        } else if let Task::Unpublish(slot, volume) = task {
            let inquiry = self.actual.vacated_mut().entry(slot.clone()).or_default();
            inquiry.last_failed = Some(volume.stage_folder());
        } else if let Task::SetUp(slot, spec, ..) = task {
            if mismatch {
                self.end_set_up(slot, PairState::Mismatched(spec.clone()));
            } else if clean || !self.guard(Guard::FailureKeepsMount) {
                self.actual.drop_pair(slot);
            } else if self.actual.pair(slot).is_some_and(|pair| pair.state != PairState::Uncertain)
            {
                self.actual.mark_stale(slot);
            }
        }
    }

    /// A pair that was released during its set-up stays released.
    pub(super) fn end_set_up(&mut self, slot: &Slot, state: PairState) {
        if self.actual.pair(slot).is_some_and(|pair| pair.state != PairState::Released) {
            self.set_pair(slot, state);
        }
    }

    /// Leaves a binding that was asked for again meanwhile as it is.
    pub(super) fn advance_binding(
        &mut self,
        slot: &Slot,
        part: &SubPath,
        from: &Binding,
        to: Binding,
    ) {
        let binding = self.actual.pair_mut(slot).and_then(|pair| pair.sub_paths.get_mut(part));
        if let Some(binding) = binding.filter(|binding| *binding == from) {
            *binding = to;
        }
    }

    pub(super) fn set_pair(&mut self, slot: &Slot, state: PairState) {
        if let Some(pair) = self.actual.pair_mut(slot) {
            pair.state = state;
        }
    }
}
