//! What the node's `volumesInUse` is known to say, and what it should say.

use alloc::collections::BTreeSet;

use mountright_model::{Lifecycle, NodeStatus, StageFolder, UniqueName};
use serde::{Deserialize, Serialize};

use super::Reconciler;
use super::actual::{Attachment, DeviceState};
use crate::task::{Identity, InUseRequest, Others};
use crate::{Guard, Subject};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct InUse {
    /// Names that are in the list, whichever of our writes has landed or yet will.
    reported: BTreeSet<UniqueName>,
    /// Whether the list is exactly that, with no write of this run or an earlier one under way.
    exact: bool,
}

impl InUse {
    pub(super) fn is_reported(&self, name: &UniqueName) -> bool {
        self.reported.contains(name)
    }

    /// From the moment a write starts, only what it claims is sure to stay.
    pub(super) fn begin(&mut self, request: &InUseRequest) {
        self.reported.retain(|name| request.claimed.contains(name));
        self.exact = false;
    }
}

/// Where the volume that the node's status calls `name` is staged.
pub(super) fn stage_folder(name: &UniqueName) -> Option<StageFolder> {
    name.csi_volume().map(|volume| volume.stage_folder())
}

impl Reconciler {
    /// The write that is due, if any: the list is the attachable volumes of both states.
    pub(super) fn in_use_request(&self) -> Option<InUseRequest> {
        let cluster = self.config.cluster.as_ref()?;
        let mut claimed: BTreeSet<_> = self.desired.attachable().cloned().collect();
        let mut undecided = BTreeSet::new();
        for (folder, device) in self.actual.devices() {
            match device.attachment {
                Attachment::Confirmed(_)
                    if !matches!(device.state, DeviceState::Staged(..))
                        && !self.guard(Guard::UncertainStaysInUse) => {}
                Attachment::Unconfirmed | Attachment::Confirmed(_) => claimed.extend(device.name()),
                Attachment::Undecided if self.guard(Guard::WaitForDevicePaths) => {
                    undecided.insert(folder.clone());
                }
                Attachment::Undecided | Attachment::NotNeeded => {}
            }
        }
        let InUse { reported, exact } = &self.in_use;
        let knows_all = self.actual.unknown().next().is_none() && self.loaded.contains(cluster);
        let (others, due) = if knows_all || !self.guard(Guard::HoldInUseUntilScanned) {
            (Others::Drop, !exact || claimed != *reported || !undecided.is_empty())
        } else {
            // A first scan takes moments, and waiting for it saves a write for each volume found.
            let is_scanning = self.actual.unknown().any(|subject| {
                !matches!(subject, Subject::Slot(_)) && self.schedule.problem(subject).is_none()
            });
            (Others::Keep, !is_scanning && !claimed.is_subset(reported))
        };
        due.then_some(InUseRequest { claimed, undecided, others })
    }

    /// Takes the status that a successful write left, which also decides the undecided volumes.
    pub(super) fn confirm_in_use(&mut self, request: &InUseRequest, status: NodeStatus) {
        let mut unnamed = request.undecided.clone();
        for name in status.in_use.iter().filter(|_| !request.undecided.is_empty()) {
            let Some(volume) = name.csi_volume() else { continue };
            let folder = volume.stage_folder();
            if unnamed.remove(&folder) && self.is_undecided(&folder) {
                let device = self.actual.device_mut(&folder);
                device.identify(Identity::Csi(volume, Lifecycle::Persistent, None));
                // The write was conditional, so the volume was still attached when it landed.
                let path = status.attached.get(name).cloned();
                device.attachment = path.map_or(Attachment::Unconfirmed, Attachment::Confirmed);
            }
        }
        for folder in &unnamed {
            if self.is_undecided(folder) {
                self.actual.device_mut(folder).attachment = Attachment::NotNeeded;
            }
        }
        self.in_use = InUse { reported: status.in_use, exact: true };
    }

    fn is_undecided(&self, folder: &StageFolder) -> bool {
        self.actual.device(folder).is_some_and(|device| device.attachment == Attachment::Undecided)
    }
}
