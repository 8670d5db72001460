//! Volumes that no PersistentVolume has taken: duplicates, and those of claims that have gone.
//!
//! A create can land at any time after it was sent, so only a search that is repeated for ever
//! finds them all. Deleting one is safe because of three things:
//!
//! - A claim's PersistentVolume stays for as long as the claim does. So once it names one volume,
//!   no other can be bound to that claim.
//! - A PersistentVolume that is made after its claim has gone is never bound to it.
//! - A volume stops being provisional before its PersistentVolume goes, and the cloud is read last.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::vec::Vec;

use mountright_model::{CloudCall, CloudStatus, CloudVolume};

use super::io::{Flow, Io};
use super::operation::Progress;
use super::{About, ClaimRef, PersistentVolume, Reason, reclaim, tags};

/// The claims that have provisional volumes.
pub(super) fn sweep(io: &mut Io<'_>) -> Flow<BTreeSet<ClaimRef>> {
    let config = io.config;
    let found = io.tagged(tags::PROVISIONAL, &config.cluster_id)?.iter();
    let origins = found.filter(|it| tags::is_provisional(it)).filter_map(|volume| {
        tags::origin(volume).filter(|it| tags::is_ours(config, volume, &it.volume_name()))
    });
    Ok(origins.collect())
}

/// The volumes that this cluster has made for `claim`, and still owns.
pub(super) fn made_for<'a>(io: &mut Io<'a>, claim: &ClaimRef) -> Flow<Vec<&'a CloudVolume>> {
    let (found, name) = (io.tagged(tags::CLAIM_UID, &claim.uid)?, claim.volume_name());
    Ok(found.iter().filter(|it| tags::is_ours(io.config, it, &name)).collect())
}

/// Keeps the volume that `chosen` names, and deletes the rest. With no PersistentVolume, `claim`
/// must be past needing one.
pub(super) fn sort_out(
    io: &mut Io<'_>,
    claim: &ClaimRef,
    chosen: Option<&PersistentVolume>,
) -> Flow<Progress> {
    let (about, mut progress) = (About::Claim(claim.clone()), Progress::Settled);
    for volume in made_for(io, claim)?.into_iter().filter(|it| tags::is_provisional(it)) {
        let part = io.attempt(&about, Reason::ProvisioningCleanupFailed, |io| {
            if chosen.is_some_and(|it| it.cinder.as_ref() == Some(&volume.id)) {
                return adopt(io, volume).map(|()| Progress::Settled);
            }
            if !matches!(volume.status, CloudStatus::Creating | CloudStatus::Deleting) {
                reclaim::delete(io, volume)?;
                let message = format!("deleting volume {}, which was never used", volume.id);
                io.tell(&about, Reason::ProvisioningCleanup, message);
            }
            Ok(Progress::Waiting)
        })?;
        progress = progress.max(part);
    }
    Ok(progress)
}

/// From here on, only its PersistentVolume can have the volume deleted.
pub(super) fn adopt(io: &mut Io<'_>, volume: &CloudVolume) -> Flow<()> {
    io.begin(CloudCall::Tag(volume.id.clone(), tags::map([(tags::PROVISIONAL, tags::NO)])))
}
