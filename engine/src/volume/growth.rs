//! Growing a local disk's filesystem to its PersistentVolume's capacity.

use mountright_model::{Effect, FsType, Local, MountedDisk, Outcome, StageFolder, layout};

use crate::operation::io::{Flow, Io, answer};
use crate::{Guard, Problem};

pub(crate) fn can_grow(filesystem: &FsType) -> bool {
    ["ext3", "ext4", "xfs", "btrfs"].contains(&filesystem.as_str())
}

/// Returns the filesystem's size. That may fall a little short of `wanted` even on a device that
/// is large enough, since a filesystem grows in whole groups of blocks.
pub(crate) fn grow(io: &mut Io<'_>, folder: &StageFolder, local: &Local, wanted: u64) -> Flow<u64> {
    let (device, filesystem) = (local.path.clone(), local.filesystem.clone());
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
