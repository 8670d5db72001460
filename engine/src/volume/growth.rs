//! Growing a volume to its PersistentVolume's capacity, and saying so in its claim.

use alloc::sync::Arc;

use mountright_model::{
    Claim, Effect, ErrorKind, FsType, Local, MountedDisk, Outcome, Slot, StageFolder, VolumeKind,
    VolumeSpec, layout,
};

use super::csi;
use crate::operation::cloud_disk;
use crate::operation::io::{Flow, Io, Stop, answer};
use crate::task::{Expansion, Finding, Growable};
use crate::{Guard, Problem};

/// What there is to grow, if the node can.
pub(crate) fn growable(kind: &VolumeKind) -> Option<Growable> {
    let can_grow = |it: &FsType| ["ext3", "ext4", "xfs", "btrfs"].contains(&it.as_str());
    if let VolumeKind::Local(local) = kind {
        can_grow(&local.filesystem).then(|| Growable::Local(local.clone()))
    } else if let VolumeKind::Cinder(cinder) = kind {
        can_grow(&cinder.filesystem).then(|| Growable::Cinder(cinder.clone()))
    } else {
        None
    }
}

/// Returns the filesystem's size. That may fall a little short of `wanted` even on a device that
/// is large enough, since a filesystem grows in whole groups of blocks.
pub(crate) fn grow(
    io: &mut Io<'_>,
    folder: &StageFolder,
    what: &Growable,
    wanted: u64,
) -> Flow<u64> {
    let Local { path: device, filesystem, .. } = match what {
        Growable::Local(local) => local.clone(),
        Growable::Cinder(cinder) => {
            let disk = cloud_disk::expect(io, &cinder.id)?;
            if io.guard(Guard::RescanBeforeGrowing) {
                io.run(Effect::RescanDisk(disk.clone()))?;
            }
            cinder.at(disk.device)
        }
    };
    let disk = MountedDisk { device, target: layout::stage_mount(folder), filesystem };
    let (mut size, device) = measure(io, &disk)?;
    if size >= wanted {
        return Ok(size);
    }
    if device > size {
        io.run(Effect::GrowFilesystem(disk.clone()))?;
    }
    // The tools succeed even if they had no room to grow into.
    if !io.guard(Guard::MeasureGrowth) {
        return Ok(wanted);
    }
    if device > size {
        (size, _) = measure(io, &disk)?;
    }
    if device < wanted { Err(Problem::DeviceTooSmall { size }.into()) } else { Ok(size) }
}

fn measure(io: &mut Io<'_>, disk: &MountedDisk) -> Flow<(u64, u64)> {
    let read = answer!(Outcome::Sizes { filesystem, device } => (*filesystem, *device));
    io.ask(Effect::MeasureFilesystem(disk.clone()), read)
}

pub(crate) fn expand(
    io: &mut Io<'_>,
    slot: &Slot,
    spec: &Arc<VolumeSpec>,
    wanted: u64,
) -> Flow<Expansion> {
    let read = answer!(
        Outcome::Done => Expansion::Done(wanted),
        Outcome::Unsupported => Expansion::Unsupported(wanted),
    );
    match io.ask(Effect::CsiExpand(csi::call_on(slot, spec)?, spec.clone(), wanted), read) {
        Err(stop) if stop.is(ErrorKind::Busy) => Ok(Expansion::InUse),
        result => result,
    }
}

/// Ends a set-up, which is the only chance for a driver that cannot expand a volume in use. A
/// failure keeps no pod from its volume: the expansion is tried again on its own.
pub(crate) fn expand_before_use(
    io: &mut Io<'_>,
    slot: &Slot,
    spec: &Arc<VolumeSpec>,
    wanted: Option<u64>,
) -> Flow<Finding> {
    match wanted.map(|wanted| expand(io, slot, spec, wanted)) {
        None | Some(Err(Stop::Failed(_))) => Ok(Finding::Done),
        Some(result) => result.map(Finding::Expansion),
    }
}

pub(crate) fn write_claim(io: &mut Io<'_>, claim: &Claim, size: u64) -> Flow<()> {
    match io.run(Effect::WriteClaimSize(claim.clone(), size)) {
        // A claim that is gone waits for nothing.
        Err(stop) if stop.is(ErrorKind::NotFound) => Ok(()),
        result => result,
    }
}
