//! What a staged volume's size calls for: growing it, and then writing its claim.
//!
//! Nothing on disk records either step. After a crash the claim still lags, so both are repeated.

use mountright_model::{Access, Claim, Persistent, Resize, Slot, StageFolder, VolumeSpec};

use super::Reconciler;
use super::actual::{Device, Size};
use super::desired::{DesiredPair, DesiredVolume};
use super::plan::is_mounted_as;
use crate::Guard;
use crate::task::{Expansion, Staging, Task};
use crate::volume::growth;

impl Size {
    pub(super) fn take(&mut self, expansion: Expansion) {
        match expansion {
            Expansion::Done(size) => (self.measured, self.serves) = (Some(size), Some(size)),
            Expansion::Unsupported(size) => self.serves = Some(size),
            Expansion::InUse => self.is_offline_only = true,
        }
    }
}

pub(super) fn claim_of(spec: &VolumeSpec) -> Option<&Claim> {
    spec.persistent.as_ref()?.claim.as_ref()
}

impl Reconciler {
    /// `spec` is the one that the volume is staged for.
    pub(super) fn plan_growth(
        &self,
        folder: &StageFolder,
        spec: &VolumeSpec,
        staging: Staging,
    ) -> Option<Task> {
        let (volume, device) = (self.desired.volume(folder)?, self.actual.device(folder)?);
        let grow = || {
            if spec.mount_options().contains("ro") {
                None
            } else if let (Some(disk), Staging::Mounted) = (growth::growable(&spec.kind), staging) {
                let wanted = self.writers(volume).filter_map(|(_, _, it)| it.capacity).max()?;
                (device.size.serves < Some(wanted))
                    .then(|| Task::Grow(folder.clone(), disk, wanted))
            } else {
                let wanted = self.expansion_due(folder).filter(|_| !device.size.is_offline_only)?;
                let (slot, pair, _) = self.writers(volume).find(|(slot, wanted, _)| {
                    self.is_prepared(&slot.pod)
                        && self.actual.pair(slot).is_some_and(|it| is_mounted_as(it, &wanted.spec))
                })?;
                Some(Task::Expand(folder.clone(), slot.clone(), pair.spec.clone(), wanted))
            }
        };
        // A growth that keeps failing must not hold back the news of an earlier one.
        self.plan_claim(folder, volume, device).or_else(grow)
    }

    /// The size that the driver of the volume in `folder` has yet to expand it to.
    pub(super) fn expansion_due(&self, folder: &StageFolder) -> Option<u64> {
        let (claim, wanted) = self.resize_asked(self.desired.volume(folder)?)?;
        let known = self.actual.device(folder)?.size.serves.or(claim.size);
        (folder.is_csi() && known < Some(wanted)).then_some(wanted)
    }

    fn plan_claim(
        &self,
        folder: &StageFolder,
        volume: &DesiredVolume,
        device: &Device,
    ) -> Option<Task> {
        let (claim, wanted) = self.resize_asked(volume)?;
        let Size { measured, serves, written, .. } = &device.size;
        let size = if self.guard(Guard::GrowBeforeWritingClaim) {
            measured.filter(|_| *serves >= Some(wanted))?.min(wanted)
        } else {
            wanted
        };
        let is_written = written.as_ref().is_some_and(|(uid, it)| *uid == claim.uid && *it >= size);
        (claim.size < Some(size) && !is_written)
            .then(|| Task::WriteClaim(folder.clone(), claim.clone(), size))
    }

    /// The largest that any writer was told, since each pod hears of a growth in its own time.
    pub(super) fn resize_asked<'a>(
        &'a self,
        volume: &'a DesiredVolume,
    ) -> Option<(&'a Claim, u64)> {
        let all = self.writers(volume).filter_map(|(_, _, it)| it.claim.as_ref().zip(it.capacity));
        let asked = all.filter(|(claim, _)| claim.resize == Resize::Asked);
        asked.max_by_key(|(claim, capacity)| (*capacity, claim.size))
    }

    fn writers<'a>(
        &'a self,
        volume: &'a DesiredVolume,
    ) -> impl Iterator<Item = (&'a Slot, &'a DesiredPair, &'a Persistent)> {
        self.desired
            .sharers(volume)
            .filter(|(slot, it)| {
                it.spec.access == Access::ReadWrite && volume.is_meant_by(slot, &it.spec)
            })
            .filter_map(|(slot, pair)| Some((slot, pair, pair.spec.persistent.as_ref()?)))
    }
}
