//! What the node's `volumesInUse` is known to say, and what it should say.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use mountright_model::{CsiVolume, Lifecycle, NodeStatus, StageFolder, UniqueName};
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

impl Reconciler {
    /// Where the volumes that the node's status calls by these names are staged, or are to be.
    pub(super) fn folders_named<'a>(
        &self,
        names: impl Iterator<Item = &'a UniqueName>,
    ) -> Vec<StageFolder> {
        let names: BTreeSet<_> = names.collect();
        let is_block = |folder: &StageFolder| matches!(folder, StageFolder::CsiBlock(_));
        let wanted =
            self.desired.volumes().filter(|(at, it)| is_block(at) && names.contains(&it.name));
        let found = self
            .actual
            .devices()
            .filter(|(at, it)| is_block(at) && it.name().is_some_and(|name| names.contains(&name)));
        let blocks = wanted.map(|(at, _)| at.clone()).chain(found.map(|(at, _)| at.clone()));
        names
            .iter()
            .filter_map(|name| Some(name.csi_volume()?.stage_folder()))
            .chain(blocks)
            .collect()
    }

    /// The write that is due, if any: the list is the attachable volumes of both states.
    pub(super) fn in_use_request(&self) -> Option<InUseRequest> {
        let cluster = self.config.cluster.as_ref()?;
        let mut claimed: BTreeSet<_> = self.desired.attachable().cloned().collect();
        let mut undecided = BTreeMap::new();
        for (folder, device) in self.actual.devices() {
            match device.attachment {
                Attachment::Confirmed(_)
                    if !matches!(device.state, DeviceState::Staged(..))
                        && !self.guard(Guard::UncertainStaysInUse) => {}
                Attachment::Unconfirmed | Attachment::Confirmed(_) => claimed.extend(device.name()),
                Attachment::Undecided if self.guard(Guard::WaitForDevicePaths) => {
                    let named = device.identity.volume().map(CsiVolume::stage_folder);
                    let own = matches!(folder, StageFolder::Csi { .. }).then(|| folder.clone());
                    undecided.extend(own.or(named).map(|named| (folder.clone(), named)));
                }
                Attachment::Undecided | Attachment::NotNeeded => {}
            }
        }
        let InUse { reported, exact } = &self.in_use;
        let has_nameless = self.guard(Guard::ReserveNamelessDevices)
            && self.actual.devices().any(|(folder, device)| device.is_nameless(folder));
        let knows_all = self.actual.unknown().next().is_none()
            && self.loaded.contains(cluster)
            && !has_nameless;
        let (others, due) = if knows_all || !self.guard(Guard::HoldInUseUntilScanned) {
            (Others::Drop, !exact || claimed != *reported || !undecided.is_empty())
        } else {
            // A first scan takes moments, and waiting for it saves a write for each volume found.
            let is_scanning = self.actual.unknown().any(|subject| {
                !matches!(subject, Subject::Slot(_)) && self.schedule.problem(subject).is_none()
            });
            let is_needed = !claimed.is_subset(reported) || self.inquiry_awaits_status();
            (Others::Keep, !is_scanning && is_needed)
        };
        due.then_some(InUseRequest { claimed, undecided, others })
    }

    /// Takes the status that a successful write left, which also decides the undecided volumes.
    pub(super) fn confirm_in_use(&mut self, request: &InUseRequest, status: NodeStatus) {
        let listed = status.in_use.iter().filter(|_| !request.undecided.is_empty());
        let volumes = listed.filter_map(UniqueName::csi_volume);
        let volumes: BTreeMap<_, _> = volumes.map(|it| (it.stage_folder(), it)).collect();
        for (folder, named) in &request.undecided {
            if !self.is_undecided(folder) {
                continue;
            }
            let device = self.actual.device_mut(folder);
            device.attachment = Attachment::NotNeeded;
            if let Some(volume) = volumes.get(named) {
                device.identify(Identity::Csi(volume.clone(), Lifecycle::Persistent, None));
                // The write was conditional, so the volume was still attached when it landed.
                let path = status.attached.get(&volume.unique_name()).cloned();
                device.attachment = path.map_or(Attachment::Unconfirmed, Attachment::Confirmed);
            }
        }
        self.in_use = InUse { reported: status.in_use, exact: true };
    }

    fn is_undecided(&self, folder: &StageFolder) -> bool {
        self.actual.device(folder).is_some_and(|device| device.attachment == Attachment::Undecided)
    }
}
