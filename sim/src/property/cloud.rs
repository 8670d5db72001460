//! What the properties mean for Cinder volumes.

use mountright_model::{CinderId, CloudStatus, Holder, layout};

use super::Facts;
use crate::focus::Focus;
use crate::form::Form;
use crate::host::{Fs, Node, Server, disk_of};
use crate::setting::{SubjectId, mount_point};
use crate::words::Words;

impl<'a> Facts<'a> {
    fn cinder_volumes(self, focus: Focus) -> impl Iterator<Item = (SubjectId, &'a CinderId)> {
        focus.subjects(self.setting).filter_map(|(stage, info)| Some((stage, info.cinder()?)))
    }

    pub(super) fn mounted_while_detaching(self, focus: Focus) -> Option<String> {
        let host = self.host;
        let (stage, _) = self.cinder_volumes(focus).find(|(_, id)| {
            let is_used = host.is_mounted(&Fs::Disk(disk_of(id)))
                || host.mounts_under(&layout::cinder_block_maps().join(*id)).next().is_some();
            is_used && !self.is_securely_attached(id)
        })?;
        let volume = Words(self.setting).volume_of(stage);
        Some(format!("{volume} is mounted on this node, and is not attached or is being detached"))
    }

    fn is_securely_attached(self, id: &CinderId) -> bool {
        let guest = self.host.guest();
        guest.cloud.volume(id).is_some_and(|volume| {
            volume.holder(&Server::Ours.id()) == Holder::ThisInstance
                && volume.status != CloudStatus::Detaching
        })
    }

    pub(super) fn unrecorded_attachment(self, focus: Focus) -> Option<String> {
        let (host, guest) = (self.host, self.host.guest());
        let (stage, _) = self.cinder_volumes(focus).find(|(_, id)| {
            let may_be_here = guest.has(id) || guest.late_calls.contains_key(*id);
            may_be_here && !host.is_dir(&layout::attachments().join(*id))
        })?;
        let volume = Words(self.setting).volume_of(stage);
        Some(format!("{volume} may be attached, or stay so, and no record on disk says so"))
    }

    pub(super) fn cinder_device_fault(self, form: &Form) -> Option<&'static str> {
        let (host, bind) = (self.host, mount_point(&form.slot));
        let device = host.device_of(form.spec.kind.cinder()?);
        let is_linked =
            device.clone().map(Node::HostLink).as_ref() == host.node(&layout::slot_dir(&form.slot));
        let is_bound = device.is_some_and(|device| host.resolve(&bind) == host.resolve(&device));
        (!is_linked || !is_bound || !host.pinned.contains(&bind))
            .then_some("its link, its bind or its loop device is missing, or is another disk's")
    }

    pub(super) fn is_held_elsewhere(self, form: &Form) -> bool {
        let instance = form.spec.kind.cinder().and_then(|id| self.host.guest().cloud.instance(id));
        instance == Some(&Server::Other.id())
    }

    /// Whether the volume is attached here, or the node has a record that it may be.
    pub(super) fn has_attachment(self, id: &CinderId) -> bool {
        self.host.guest().has(id) || self.host.is_dir(&layout::attachments().join(id))
    }
}
