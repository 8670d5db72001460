//! CSI block volumes. The driver publishes a device for each pod, which is then linked, bound and
//! pinned as a [local one](super::block) is.
//!
//! One record, in the volume's folder, names the volume. A pod's link is the record of all that is
//! done for that pod: it comes first and goes last.

use alloc::collections::BTreeSet;
use alloc::sync::Arc;

use mountright_model::{
    BlockRecord, Csi, CsiCall, CsiVolume, Effect, ErrorKind, InnerName, Mode, Outcome, Plugin,
    PodUid, Record, Slot, StageFolder, VolumeSpec, layout,
};

use super::{block, csi};
use crate::operation::io::{Flow, Io, PRIVATE_DIR, answer};
use crate::operation::{records, removal};
use crate::task::{Attempt, Identity, Staging};
use crate::{Guard, Problem};

pub(super) fn stage(
    io: &mut Io<'_>,
    spec: &Arc<VolumeSpec>,
    Csi { volume, .. }: &Csi,
    attempt: Attempt,
) -> Flow<Staging> {
    let (name, folder) = (&spec.inner, StageFolder::CsiBlock(spec.inner.clone()));
    let record = |io: &mut Io<'_>| {
        let (dir, node) = (layout::stage_record_dir(&folder), io.config.node.clone());
        let record = BlockRecord { volume: volume.clone(), inner: name.clone(), node };
        io.make_dirs(&dir, PRIVATE_DIR)?;
        records::write(io, &dir, layout::CSI_RECORD, Record::Block(record))
    };
    // Until the driver has accepted the staging as this volume, a record would be a guess.
    if attempt != Attempt::OverLostRecord {
        record(io)?;
    }
    let target = layout::stage_mount(&folder);
    io.make_dirs(&target, PRIVATE_DIR)?;
    let call = CsiCall { volume: volume.clone(), target: target.clone() };
    let answer = csi::call_stage(io, call, spec);
    let staging = csi::judge(io, answer, &target, attempt, |io| clear(io, name))?;
    if attempt == Attempt::OverLostRecord {
        if staging == Staging::Direct {
            confirm_by_publishing(io, spec, volume)?;
        }
        record(io)?;
    }
    if staging == Staging::Direct {
        removal::prune(io, &target)?;
    }
    if attempt != Attempt::First {
        release_unlinked(io, name, Some(volume))?;
    }
    Ok(staging)
}

/// A driver that does not stage has accepted nothing yet. Only by repeating a publication that is
/// still mounted does it say whether that is of this volume.
fn confirm_by_publishing(io: &mut Io<'_>, spec: &Arc<VolumeSpec>, volume: &CsiVolume) -> Flow<()> {
    let dir = layout::csi_block_publications(&spec.inner);
    let mounts =
        io.ask(Effect::ListMounts(dir.clone()), answer!(Outcome::Paths(paths) => paths))?;
    for target in mounts {
        let call = CsiCall { volume: volume.clone(), target: target.clone() };
        let read = answer!(Outcome::Done | Outcome::GroupApplied => ());
        match io.ask(Effect::CsiPublish(call, spec.clone()), read) {
            // It may be this volume all the same, published with other arguments.
            Err(stop) if stop.is(ErrorKind::Exists) => {}
            result => return result,
        }
    }
    if mounts.is_empty() { Ok(()) } else { Err(Problem::OtherStore(dir).into()) }
}

pub(super) fn unstage(io: &mut Io<'_>, name: &InnerName, identity: &Identity) -> Flow<()> {
    release_unlinked(io, name, identity.volume())?;
    if let Some(volume) = identity.volume() {
        let target = layout::stage_mount(&StageFolder::CsiBlock(name.clone()));
        csi::undo(io, Effect::CsiUnstage(CsiCall { volume: volume.clone(), target }))?;
    }
    clear(io, name)
}

pub(super) fn set_up(
    io: &mut Io<'_>,
    slot: &Slot,
    spec: &Arc<VolumeSpec>,
    attempt: Attempt,
) -> Flow<()> {
    let target = layout::csi_target(slot);
    block::link(io, slot, &target)?;
    io.make_dirs(&layout::csi_block_publications(&slot.inner), PRIVATE_DIR)?;
    let answer = csi::call_publish(io, slot, spec);
    let unlink = |io: &mut Io<'_>| io.run(Effect::RemoveFile(layout::slot_dir(slot)));
    csi::judge(io, answer, &target, attempt, unlink)?;

    let device = block::resolve(io, &target)?;
    let bind = layout::block_map(slot);
    let found = block::inspect(io, &bind, device)?;
    io.make_dirs(&layout::csi_block_maps(&slot.inner), PRIVATE_DIR)?;
    block::map(io, &bind, device, found)
}

pub(super) fn tear_down(io: &mut Io<'_>, slot: &Slot, identity: &Identity) -> Flow<()> {
    release(io, slot, identity.volume())?;
    if *identity == Identity::Lost {
        mark_publication(io, slot)?;
    }
    io.run(Effect::RemoveFile(layout::slot_dir(slot)))
}

/// Once the link is gone, only the driver's file says that it has yet to be told of this pod. A
/// power cut may have taken that file, or may yet take it.
fn mark_publication(io: &mut Io<'_>, slot: &Slot) -> Flow<()> {
    let dir = layout::csi_block_publications(&slot.inner);
    io.make_dirs(&dir, PRIVATE_DIR)?;
    if io.list(&dir)?.iter().all(|entry| entry.name.as_str() != slot.pod.as_str()) {
        io.run(Effect::MakeFile(layout::csi_target(slot), Mode(0o600)))?;
    }
    records::sync(io, &dir)
}

/// With no volume to name, the publication stays, to be released once there is one.
fn release(io: &mut Io<'_>, slot: &Slot, volume: Option<&CsiVolume>) -> Flow<()> {
    block::release(io, &layout::block_map(slot))?;
    let Some(volume) = volume else { return Ok(()) };
    csi::unpublish(io, slot, volume)?;
    removal::clear_mount_points(io, &layout::csi_target(slot))
}

/// Releases what is there for pods that have no link. A kubelet links last and unlinks first.
fn release_unlinked(io: &mut Io<'_>, name: &InnerName, volume: Option<&CsiVolume>) -> Flow<()> {
    if !io.guard(Guard::UnpublishUnlinkedDevices) {
        return Ok(());
    }
    let mut pods = BTreeSet::new();
    for dir in [layout::csi_block_maps(name), layout::csi_block_publications(name)] {
        pods.extend(io.list(&dir)?.iter().map(|entry| PodUid::from(entry.name.clone())));
    }
    for pod in pods {
        let slot = Slot { pod, plugin: Plugin::CsiBlock, inner: name.clone() };
        if io.stat(&layout::slot_dir(&slot))?.is_none() {
            release(io, &slot, volume)?;
        }
    }
    Ok(())
}

/// Removes the volume's folders, the record last.
fn clear(io: &mut Io<'_>, name: &InnerName) -> Flow<()> {
    let folder = StageFolder::CsiBlock(name.clone());
    removal::clear_mount_points(io, &layout::csi_block_publications(name))?;
    removal::clear_mount_points(io, &layout::stage_mount(&folder))?;
    records::remove_with_dir(io, &layout::stage_record_dir(&folder), layout::CSI_RECORD)?;
    removal::prune(io, &layout::stage_dir(&folder))
}
