//! What a Cinder volume calls for before it is staged, and after it is unstaged.
//!
//! Its record in actual state is made before the first request, and means "may be attached". Only a
//! finished detachment drops it.

use mountright_model::{CinderId, StageFolder, VolumeSpec};

use super::actual::{Attachment, Device, DeviceState};
use super::plan::Plan;
use super::{Reconciler, Wait};
use crate::task::{Approach, Task};
use crate::{Attacher, CloudWait, Problem, Subject};

impl Reconciler {
    /// Gives nothing once the volume can be staged for `spec`.
    pub(super) fn plan_attach(
        &self,
        id: &CinderId,
        spec: &VolumeSpec,
        device: Option<&Device>,
    ) -> Option<Plan> {
        let mut holders = device.into_iter().flat_map(|device| &device.slots);
        if let Some(rival) = holders.find(|slot| slot.plugin != spec.kind.plugin()) {
            // One disk cannot be a filesystem to one pod and a raw device to another.
            return Some(Plan::Wait(Wait::HeldBy(rival.pod.clone()), None));
        } else if device.is_some_and(|it| matches!(it.attachment, Attachment::Confirmed(_))) {
            return None;
        }
        let approach = if self.awaits(id, CloudWait::Attachment) {
            Approach::Accepted
        } else if device.is_some_and(|device| device.state != DeviceState::Unmounted) {
            Approach::MaybeMounted
        } else {
            Approach::Fresh
        };
        Some(self.with_cloud(Task::Attach(id.clone(), approach)))
    }

    /// Gives nothing unless the volume is a Cinder one.
    pub(super) fn plan_detach(&self, folder: &StageFolder) -> Option<Plan> {
        let StageFolder::Cinder(id) = folder else { return None };
        let is_accepted = self.awaits(id, CloudWait::Detachment);
        let approach = if is_accepted { Approach::Accepted } else { Approach::Fresh };
        Some(self.with_cloud(Task::Detach(id.clone(), approach)))
    }

    fn awaits(&self, id: &CinderId, wait: CloudWait) -> bool {
        let subject = Subject::Stage(StageFolder::Cinder(id.clone()));
        self.schedule.problem(&subject) == Some(&Problem::AwaitingCloud(wait))
    }

    fn with_cloud(&self, task: Task) -> Plan {
        match self.config.attacher {
            Attacher::Node => Plan::Run(task),
            Attacher::Controller => Plan::Wait(Wait::NoCloud, None),
        }
    }
}
