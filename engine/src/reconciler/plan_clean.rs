//! What each subject calls for on a root that is another manager's: removals, and fewer of them.

use mountright_model::{PodUid, Slot, StageFolder};

use super::plan::{Plan, wait_for};
use super::{Reconciler, Wait};
use crate::task::{Listing, Task};
use crate::{Guard, Mandate, Subject};

impl Reconciler {
    pub(super) fn plan_cleaning(&self, subject: &Subject) -> Plan {
        match subject {
            Subject::Pod(pod) => self.clean_pod(pod),
            Subject::Slot(slot) => self.clean_slot(slot),
            Subject::Stage(folder) => self.clean_stage(folder),
            Subject::PodList | Subject::StageList | Subject::InUse => Plan::Rest,
        }
    }

    fn is_beside_manager(&self) -> bool {
        self.config.mandate == Mandate::CleanBeside
    }

    fn clean_pod(&self, pod: &PodUid) -> Plan {
        let listing = match self.desired.pod(pod) {
            // A kubelet keeps the folder of a pod that has ended, for its termination messages.
            Some(it) if it.is_active() || self.actual.pairs(pod).next().is_none() => {
                return Plan::Rest;
            }
            Some(_) => Listing::Listed,
            None => Listing::Unlisted,
        };
        let plan = self.plan_pod(pod);
        if self.is_beside_manager()
            && let Plan::Run(Task::AskRuntime(pod, owner)) = plan
        {
            return Plan::Run(Task::AskManager(pod, owner, listing));
        }
        plan
    }

    fn clean_slot(&self, slot: &Slot) -> Plan {
        let Some(pair) = self.actual.pair(slot).filter(|_| self.actual.is_retiring(&slot.pod))
        else {
            return Plan::Rest;
        };
        let pod = Subject::Pod(slot.pod.clone());
        if self.actual.is_unknown(&pod) {
            wait_for(Wait::Scan, pod)
        } else if self.is_beside_manager() && slot.plugin.is_block() {
            // Its bind and its loop device are in the volume's folder, not in the pod's.
            Plan::Wait(Wait::OtherManager, None)
        } else {
            self.plan_teardown(slot, pair)
        }
    }

    fn clean_stage(&self, folder: &StageFolder) -> Plan {
        if self.actual.is_unknown(&Subject::StageList) {
            return wait_for(Wait::Scan, Subject::StageList);
        }
        let device = self.actual.device(folder).filter(|_| self.desired.volume(folder).is_none());
        let Some(device) = device else { return Plan::Rest };
        if let Some(source) = self.unloaded_sources().next() {
            return Plan::Wait(Wait::Source(source.clone()), None);
        }
        let plan = self.plan_unstage(folder, device);
        if plan.removes() && self.is_beside_manager() && self.guard(Guard::SpareSharedVolumes) {
            return Plan::Wait(Wait::OtherManager, None);
        }
        plan
    }
}
