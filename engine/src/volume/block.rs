//! local, in block mode: a device that pods get as it is.
//!
//! Each pod has a link to it in its own folder, and a bind of it in the volume's. A loop device on
//! the bind keeps the device open, so that its name cannot pass to another disk. The link is the
//! record of the other two: it comes first and goes last.

use mountright_model::{
    Effect, ErrorKind, Mode, MountOptions, MountSpec, Outcome, Path, Slot, StageFolder, Store,
    layout,
};

use super::{Presence, presence};
use crate::Problem;
use crate::operation::io::{Flow, Io, PRIVATE_DIR, answer};
use crate::operation::removal;
use crate::task::Staging;

pub(super) fn stage(io: &mut Io<'_>, folder: &StageFolder, path: &Path) -> Flow<Staging> {
    resolve(io, path)?;
    io.make_dirs(&layout::stage_dir(folder), PRIVATE_DIR)?;
    Ok(Staging::Direct)
}

/// Also releases the binds of pods whose link is gone, as a kubelet can leave them.
pub(super) fn unstage(io: &mut Io<'_>, folder: &StageFolder) -> Flow<()> {
    release_all(io, &layout::stage_dir(folder))
}

pub(super) fn release_all(io: &mut Io<'_>, dir: &Path) -> Flow<()> {
    for entry in io.list(dir)? {
        release(io, &dir.join(&entry.name))?;
    }
    removal::prune(io, dir)
}

pub(super) fn set_up(io: &mut Io<'_>, slot: &Slot, path: &Path) -> Flow<()> {
    let device = resolve(io, path)?;
    give(io, slot, device, &layout::block_map(slot))
}

/// Gives the pod `device`, with its bind at `target`.
pub(super) fn give(io: &mut Io<'_>, slot: &Slot, device: &Path, target: &Path) -> Flow<()> {
    let found = inspect(io, target, device)?;
    if found == Presence::Unmounted {
        // Since a reboot, the name in an old link may be another disk's.
        io.run(Effect::RemoveFile(layout::slot_dir(slot)))?;
    }
    link(io, slot, device)?;
    map(io, target, device, found)
}

/// Whether the pod has its bind of `device`.
pub(super) fn inspect(io: &mut Io<'_>, target: &Path, device: &Path) -> Flow<Presence> {
    let (store, target) = (Store::Device(device.clone()), target.clone());
    let bind = MountSpec { store, target, options: MountOptions::default() };
    presence(io.inspect(&bind)?, &bind)
}

pub(super) fn link(io: &mut Io<'_>, slot: &Slot, device: &Path) -> Flow<()> {
    io.make_dirs(&layout::plugin_dir(&slot.pod, &slot.plugin), PRIVATE_DIR)?;
    match io.run(Effect::LinkDevice { device: device.clone(), link: layout::slot_dir(slot) }) {
        Err(stop) if stop.is(ErrorKind::Exists) => Ok(()),
        result => result,
    }
}

/// Gives the pod its bind of `device`, and the loop device on that.
pub(super) fn map(io: &mut Io<'_>, target: &Path, device: &Path, found: Presence) -> Flow<()> {
    if found == Presence::Unmounted {
        io.run(Effect::MakeFile(target.clone(), Mode(0o600)))?;
        io.run(Effect::BindDevice { device: device.clone(), target: target.clone() })?;
    }
    io.run(Effect::PinDevice(target.clone()))
}

pub(super) fn tear_down(io: &mut Io<'_>, slot: &Slot) -> Flow<()> {
    release(io, &layout::block_map(slot))?;
    io.run(Effect::RemoveFile(layout::slot_dir(slot)))
}

pub(super) fn resolve<'a>(io: &mut Io<'a>, path: &Path) -> Flow<&'a Path> {
    let read = answer!(Outcome::Paths(paths) => paths.first(), Outcome::Absent => None);
    io.ask(Effect::ResolveDevice(path.clone()), read)?
        .ok_or_else(|| Problem::Missing(path.clone()).into())
}

pub(super) fn release(io: &mut Io<'_>, bind: &Path) -> Flow<()> {
    io.run(Effect::UnpinDevice(bind.clone()))?;
    removal::clear_mount_points(io, bind)
}
