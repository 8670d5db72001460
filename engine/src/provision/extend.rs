//! Growing a volume, then its PersistentVolume's capacity, and then the claim's or asking a node to.

use alloc::format;

use mountright_model::{CloudCall, CloudStatus};

use super::io::{Flow, Io};
use super::operation::Progress;
use super::request::gibibytes;
use super::{About, Call, Claim, GIB, Guard, PersistentVolume, Reason, VolumeMode, reclaim, tags};

/// `agreed` is the size that the cloud has just accepted, if it has.
pub(super) fn extend(
    io: &mut Io<'_>,
    about: &About,
    object: &PersistentVolume,
    claim: &Claim,
    agreed: Option<u64>,
) -> Flow<Progress> {
    let (Some(id), Some(reported)) = (&object.cinder, claim.capacity) else {
        return Ok(Progress::Settled);
    };
    // An extension that is done is handed on first, since the next may never succeed.
    if reported < object.capacity && claim.node_resize != Some(object.capacity) {
        hand_on(io, about, claim, object.capacity)?;
    }
    if claim.request <= object.capacity {
        return Ok(Progress::Settled);
    }
    let wanted = gibibytes(claim.request)?;
    let volume = io.volume(id)?.ok_or_else(|| format!("volume {id} does not exist"))?;
    if !tags::is_ours(io.config, volume, &object.name) {
        return Err(reclaim::foreign(volume).into());
    }
    let mut size = volume.gibibytes;
    if size.saturating_mul(GIB) <= object.capacity {
        if volume.status == CloudStatus::Extending {
            return Ok(agreed.map_or(Progress::Waiting, Progress::Extending));
        } else if !matches!(volume.status, CloudStatus::Available | CloudStatus::InUse) {
            return Err(
                format!("cannot extend volume {id}: its status is {}", volume.status).into()
            );
        } else if agreed == Some(wanted) {
            return Err(format!(
                "the cloud agreed to extend volume {id} to {wanted} GiB and left it at {size}; it \
                 may have no room"
            )
            .into());
        }
        io.begin(CloudCall::Extend(id.clone(), wanted))?;
        io.tell(about, Reason::Resizing, format!("extending volume {id} to {wanted} GiB"));
        if io.guard(Guard::MeasureExtension) {
            return Ok(Progress::Extending(wanted));
        }
        size = wanted;
    }
    // The watch tells of this write, which brings the claim's turn.
    io.write(Call::SetCapacity(object.clone().into(), size.saturating_mul(GIB)))?;
    Ok(Progress::Settled)
}

fn hand_on(io: &mut Io<'_>, about: &About, claim: &Claim, bytes: u64) -> Flow<()> {
    let (call, reason, rest): (fn(_, _) -> _, _, _) = match claim.mode {
        VolumeMode::Block => (Call::FinishResize, Reason::VolumeResizeSuccessful, ""),
        VolumeMode::Filesystem => (
            Call::AskNodeToResize,
            Reason::FileSystemResizeRequired,
            ", and the node that mounts it will grow its filesystem",
        ),
    };
    io.write(call(claim.clone().into(), bytes))?;
    io.tell(about, reason, format!("the volume has {} GiB{rest}", bytes / GIB));
    Ok(())
}
