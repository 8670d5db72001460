//! The end of a PersistentVolume: its volume is deleted or given up, and then it may go.

use alloc::format;
use alloc::string::String;

use mountright_model::{CloudCall, CloudStatus, CloudVolume};

use super::io::{Flow, Io, Stop};
use super::operation::Progress;
use super::{About, Call, Claim, Guard, Life, PersistentVolume, Reason, ReclaimPolicy};
use super::{FINALIZER, tags};

/// `claim` is the one that `object` is bound to, or may yet be.
pub(super) fn reclaim(
    io: &mut Io<'_>,
    about: &About,
    object: &PersistentVolume,
    claim: Option<&Claim>,
) -> Flow<Progress> {
    let is_doomed = object.policy == ReclaimPolicy::Delete && object.claim.is_some();
    let is_due = match object.life {
        Life::Live => is_doomed && object.is_released,
        Life::Terminating => object.finalizers.iter().any(|it| it == FINALIZER),
    };
    if !is_due {
        return Ok(Progress::Settled);
    }
    let unbound = claim.filter(|it| it.volume_name.is_none() && object.life == Life::Terminating);
    if let Some(claim) = unbound {
        // Another of that name could be bound to a volume that was deleted as a duplicate.
        let message = format!(
            "PersistentVolume {} was deleted before it was bound; make the claim again",
            object.name
        );
        io.tell(&About::Claim(claim.id.clone()), Reason::ProvisioningFailed, message);
        return Ok(Progress::Failed);
    }
    if object.claim.is_some() && !object.is_released && io.guard(Guard::AwaitRelease) {
        return Ok(Progress::Settled);
    }
    if claim.is_some() && object.is_released && io.guard(Guard::ConfirmRelease) {
        // If the claim goes first, the phase stays as it is, and a watch may have nothing to tell.
        return Ok(Progress::Waiting);
    }
    if io.guard(Guard::RereadAfterClaim) && io.persistent_volume(&object.name)? != Some(object) {
        return Err(Stop::Overtaken);
    }
    match object.cinder.as_ref().map(|id| io.volume(id)).transpose()?.flatten() {
        None => {}
        Some(volume) if !tags::is_ours(io.config, volume, &object.name) => {
            match object.life {
                Life::Live => return Err(foreign(volume).into()),
                // Someone has asked for it to go, and the volume is not ours to keep it for.
                Life::Terminating => {}
            }
        }
        Some(volume) if is_doomed => {
            if volume.status != CloudStatus::Deleting {
                delete(io, volume)?;
                io.tell(about, Reason::VolumeDelete, format!("deleting volume {}", volume.id));
            }
            if io.guard(Guard::AwaitDeletion) {
                return Ok(Progress::Waiting);
            }
        }
        Some(volume) => disown(io, about, volume)?,
    }
    // The watch tells of the deletion, which brings the finalizer's turn.
    io.write(match object.life {
        Life::Live => Call::DeleteVolume(object.clone().into()),
        Life::Terminating => Call::RemoveFinalizer(object.clone().into()),
    })?;
    Ok(Progress::Settled)
}

/// A request to create the PersistentVolume may still be under way, with the class's policy in it.
/// If that lands, it must find a volume that is not ours to delete.
fn disown(io: &mut Io<'_>, about: &About, volume: &CloudVolume) -> Flow<()> {
    if io.guard(Guard::DisownRetained) {
        let tags = tags::map([(tags::CLUSTER, tags::NO), (tags::PROVISIONAL, tags::NO)]);
        io.begin(CloudCall::Tag(volume.id.clone(), tags))?;
    }
    io.tell(about, Reason::VolumeRetained, format!("volume {} stays in the cloud", volume.id));
    Ok(())
}

/// The cloud refuses in the same words whatever the cause, so the cause is added to them.
pub(super) fn delete(io: &mut Io<'_>, volume: &CloudVolume) -> Flow<()> {
    io.begin(CloudCall::Delete(volume.id.clone())).map_err(|stop| {
        let Stop::Failed(why) = stop else { return stop };
        Stop::Failed(match volume.holders.first() {
            Some(instance) => format!("still attached to instance {instance}, will retry: {why}"),
            None => format!("its status is {}, will retry: {why}", volume.status),
        })
    })
}

pub(super) fn foreign(volume: &CloudVolume) -> String {
    format!(
        "volume {} is left alone: its tags {} and {} do not name this cluster and this \
         PersistentVolume",
        volume.id,
        tags::CLUSTER,
        tags::VOLUME_NAME
    )
}
