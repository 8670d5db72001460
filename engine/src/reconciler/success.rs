//! What an operation's success makes certain.

use alloc::vec::Vec;

use mountright_model::{PodUid, StageFolder};

use super::actual::{Attachment, Binding, DeviceState, FolderPhase, Inquiry, Pair, PairState};
use super::plan_growth::claim_of;
use super::{Reconciler, Turn};
use crate::task::{Finding, Identity, Owner, Task};
use crate::{Guard, Subject};

impl Reconciler {
    pub(super) fn succeed(
        &mut self,
        subject: &Subject,
        task: &Task,
        finding: Finding,
        turn: &mut Turn,
    ) {
        match subject {
            Subject::PodList | Subject::Pod(_) => self.succeed_with_folder(task, finding),
            Subject::StageList | Subject::Stage(_) => self.succeed_with_stage(task, finding),
            Subject::Slot(_) => self.succeed_with_slot(task, finding),
            Subject::InUse => self.succeed_with_report(task, finding, turn),
        }
    }

    fn succeed_with_folder(&mut self, task: &Task, finding: Finding) {
        match (task, finding) {
            (Task::ListPods, Finding::Pods(pods)) => {
                pods.into_iter().for_each(|pod| self.actual.await_scan(Subject::Pod(pod)));
            }
            (Task::ScanPod(pod), Finding::Pod(owner, slots)) => {
                self.actual.folder_mut(pod).owner = owner;
                for (slot, identity) in slots {
                    if self.guard(Guard::AdoptAllThatIsFound) || self.desired.pair(&slot).is_none()
                    {
                        self.actual.put_pair(&slot, Pair::uncertain(identity, &slot));
                    }
                }
            }
            (Task::Prepare(pod, source), _) => {
                let folder = self.actual.folder_mut(pod);
                folder.owner = Owner::Source(source.clone());
                folder.phase = FolderPhase::Prepared;
            }
            (Task::AskRuntime(pod, owner), _) => self.release(pod, owner),
            (Task::AskManager(pod, owner, _), _) => {
                self.release(pod, owner);
                // Its manager may have set more up since the scan.
                self.actual.await_scan(Subject::Pod(pod.clone()));
            }
            (Task::Sweep(pod), _) if self.actual.pairs(pod).next().is_some() => {}
            (Task::Sweep(pod), _) => self.actual.drop_folder(pod),
            (task, finding) => misdelivered(task, &finding),
        }
    }

    fn succeed_with_stage(&mut self, task: &Task, finding: Finding) {
        match (task, finding) {
            (Task::ListStages, Finding::Stages(folders)) => {
                for folder in folders {
                    self.actual.device_found(&folder);
                    if folder.is_csi() {
                        self.actual.await_scan(Subject::Stage(folder));
                    }
                }
            }
            (Task::ScanStage(folder), Finding::Stage(identity)) => {
                self.actual.device_mut(folder).read_record(identity);
            }
            (Task::VerifyAttached(folder, _), Finding::Attached(path)) => {
                self.actual.device_mut(folder).attachment = Attachment::Confirmed(path);
            }
            (Task::Attach(id, _), Finding::Attached(path)) => {
                let device = self.actual.device_mut(&StageFolder::Cinder(id.clone()));
                device.attachment = Attachment::Confirmed(path);
            }
            (Task::Detach(id, _), _) => self.actual.drop_device(&StageFolder::Cinder(id.clone())),
            (Task::Unstage(folder @ StageFolder::Cinder(_), ..), _) => {
                self.actual.device_mut(folder).state = DeviceState::Unmounted;
            }
            (Task::Stage(folder, spec, _), Finding::Staged(staging)) => {
                let device = self.actual.device_mut(folder);
                device.state = DeviceState::Staged(spec.clone(), staging);
                device.read_record(Identity::of(spec));
                // An attachment that was confirmed for another volume says nothing of this one.
                if device.presumed.take().is_some_and(|it| Some(it) != device.name()) {
                    device.attachment = Attachment::NotNeeded;
                }
                if folder.is_csi() {
                    // Should another node write a larger size, this one still has to expand.
                    device.size.serves = claim_of(spec).and_then(|claim| claim.size);
                }
            }
            (Task::Grow(folder, _, wanted), Finding::Size(size)) => {
                let known = &mut self.actual.device_mut(folder).size;
                (known.measured, known.serves) = (Some(size), Some(*wanted));
            }
            (Task::Expand(folder, ..), Finding::Expansion(expansion)) => {
                self.actual.device_mut(folder).size.take(expansion)
            }
            (Task::WriteClaim(folder, claim, size), _) => {
                self.actual.device_mut(folder).size.written = Some((claim.uid.clone(), *size));
            }
            (Task::Unstage(folder, ..), _) => self.actual.drop_device(folder),
            (task, finding) => misdelivered(task, &finding),
        }
    }

    fn succeed_with_slot(&mut self, task: &Task, finding: Finding) {
        match (task, finding) {
            (Task::Republish(..), _) => {}
            (Task::Vacate(slot), _) => {
                self.actual.vacated_mut().insert(slot.clone(), Inquiry::default());
            }
            (Task::Unpublish(slot, volume), _) => {
                let inquiry = self.actual.vacated_mut().entry(slot.clone()).or_default();
                inquiry.done.insert(volume.stage_folder());
            }
            (Task::BindSubPath(slot, _, part), _) => {
                self.advance_binding(slot, part, &Binding::UnderWay, Binding::Bound)
            }
            (Task::SetUp(slot, spec, ..), finding) => {
                if let (Finding::Expansion(expansion), Some(folder)) =
                    (finding, spec.stage_folder())
                {
                    self.actual.device_mut(&folder).size.take(expansion);
                }
                self.end_set_up(slot, PairState::Mounted(spec.clone()))
            }
            (Task::TearDown(slot, _), _) => self.actual.drop_pair(slot),
            (task, finding) => misdelivered(task, &finding),
        }
    }

    fn succeed_with_report(&mut self, task: &Task, finding: Finding, turn: &mut Turn) {
        match (task, finding) {
            (Task::ReportInUse(_), Finding::Done) => {}
            (Task::ReportInUse(request), Finding::Reported(status)) => {
                let news = status.in_use.iter().filter(|name| !self.in_use.is_reported(name));
                for folder in self.folders_named(news).iter().chain(request.undecided.keys()) {
                    self.touch_stage(folder, turn);
                }
                self.confirm_in_use(request, status);
            }
            (task, finding) => misdelivered(task, &finding),
        }
    }

    /// Acts on the runtime's word that the pod has stopped. The pod was not called ready while the
    /// question was open, so no container has started since.
    fn release(&mut self, pod: &PodUid, owner: &Owner) {
        match self.desired.active_pod(pod) {
            Some(wanted) if self.is_loaded(&wanted.source) => {
                let outdated: Vec<_> = self.outdated_slots(pod).cloned().collect();
                outdated.iter().for_each(|slot| self.set_pair(slot, PairState::Released));
            }
            None if self.reason_to_keep(pod, owner).is_none() => {
                self.actual.folder_mut(pod).phase = FolderPhase::Retiring;
            }
            Some(_) | None => {}
        }
    }
}

fn misdelivered(task: &Task, finding: &Finding) -> ! {
    unreachable!("{task:?} was given another task's report: {finding:?}")
}
