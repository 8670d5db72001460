//! The teardown of a pod's CSI mount whose record is lost.
//!
//! Unmounting needs only the path. But a driver may keep count of what it has published, and refuse
//! to unstage, or to publish for another pod, until it is told. So the mount is vacated first, then
//! unpublished as each staged volume that it may have been, and only then is its folder removed.

use mountright_model::{CsiVolume, Slot, StageFolder};

use super::actual::{Attachment, Device, DeviceState, Inquiry};
use super::plan::{Plan, wait_for};
use super::{Reconciler, Wait};
use crate::task::{Identity, Task};
use crate::{Guard, Subject};

impl Reconciler {
    /// What must come before the teardown of `slot`, if its record is lost.
    pub(super) fn plan_lost(&self, slot: &Slot) -> Option<Plan> {
        if self.actual.is_unknown(&Subject::Slot(slot.clone())) {
            return self
                .guard(Guard::UnpublishWithoutRecord)
                .then(|| Plan::Run(Task::Vacate(slot.clone())));
        }
        let inquiry = self.actual.vacated().get(slot)?;
        if let Some(unscanned) = self.actual.unknown().find(|it| !matches!(it, Subject::Slot(_))) {
            return Some(wait_for(Wait::Scan, unscanned.clone()));
        }
        let suspects = || {
            let folders = self.actual.devices().map(|(folder, _)| folder);
            folders.filter_map(|folder| Some((folder, self.suspect(slot, inquiry, folder)?)))
        };
        let next = suspects().find(|(folder, _)| Some(*folder) > inquiry.last_failed.as_ref());
        match next.or_else(|| suspects().next()) {
            Some((_, volume)) => Some(Plan::Run(Task::Unpublish(slot.clone(), volume))),
            None if !self.config.mandate.is_manage() => {
                self.may_be_nameless(slot).then_some(Plan::Wait(Wait::LostIdentity, None))
            }
            None => {
                self.inquiry_awaits_status().then(|| wait_for(Wait::InUseReport, Subject::InUse))
            }
        }
    }

    /// A vacated slot that must be unpublished as the volume in `folder` before that is unstaged.
    pub(super) fn unpublish_owed(&self, folder: &StageFolder) -> Option<&Slot> {
        let mut vacated = self.actual.vacated().iter();
        vacated.find(|(slot, it)| self.suspect(slot, it, folder).is_some()).map(|(slot, _)| slot)
    }

    /// Whether the node's status may yet name a volume that a vacated slot may have been.
    pub(super) fn inquiry_awaits_status(&self) -> bool {
        self.config.cluster.is_some()
            && !self.actual.vacated().is_empty()
            && self.actual.devices().any(|(folder, device)| {
                (&device.identity, &device.attachment) == (&Identity::Lost, &Attachment::Undecided)
                    && !device.is_nameless(folder)
            })
    }

    /// Whether `slot` may have been a staged volume that nothing names. Its folder then stays, so
    /// that a later cleaning which knows more can still tell the driver.
    fn may_be_nameless(&self, slot: &Slot) -> bool {
        self.actual.devices().any(|(folder, device)| {
            device.identity == Identity::Lost
                && self.desired.volume(folder).is_none()
                && self.may_have_been(slot, folder, device)
        })
    }

    /// The volume in `folder`, if `slot` may have been it and its driver has not been told.
    fn suspect(&self, slot: &Slot, inquiry: &Inquiry, folder: &StageFolder) -> Option<CsiVolume> {
        let device = self.actual.device(folder)?;
        if !self.may_have_been(slot, folder, device) || inquiry.done.contains(folder) {
            return None;
        }
        device.identity.volume().cloned().or_else(|| self.desired.volume(folder)?.name.csi_volume())
    }

    /// A slot is named after its PersistentVolume, so a volume that pods have under another name is
    /// not it. That spares such a volume a call which a careless driver might act on.
    fn may_have_been(&self, slot: &Slot, folder: &StageFolder, device: &Device) -> bool {
        let wanted = self.desired.volume(folder);
        let mut users =
            device.slots.iter().chain(wanted.iter().flat_map(|it| &it.slots)).peekable();
        matches!(folder, StageFolder::Csi { .. })
            && device.state != DeviceState::Unmounted
            && (users.peek().is_none() || users.any(|user| user.inner == slot.inner))
    }
}
