//! nfs: an export that is mounted once for each pod.

use mountright_model::{Effect, ErrorKind, MountSpec, NfsExport, Slot, Store, VolumeSpec, layout};

use super::{Presence, adopt};
use crate::Guard;
use crate::operation::io::{Flow, Io, PRIVATE_DIR};
use crate::operation::removal::{self, Nested};

pub(super) fn set_up(
    io: &mut Io<'_>,
    slot: &Slot,
    spec: &VolumeSpec,
    export: &NfsExport,
) -> Flow<()> {
    let store = Store::Nfs(export.clone());
    let mount = MountSpec { store, target: layout::slot_dir(slot), options: spec.mount_options() };
    if adopt(io, &mount)? == Presence::Mounted {
        return Ok(());
    }
    io.make_dirs(&mount.target, PRIVATE_DIR)?;
    io.run(Effect::MountNfs(export.clone(), mount.target, mount.options))
}

pub(super) fn tear_down(io: &mut Io<'_>, slot: &Slot) -> Flow<()> {
    let dir = layout::slot_dir(slot);
    match io.run(Effect::UnmountRemote(dir.clone())) {
        Err(stop) if stop.is(ErrorKind::Uncertain) && io.guard(Guard::ForceStuckUnmounts) => {
            io.run(Effect::ForceUnmount(dir.clone()))?;
        }
        result => result?,
    }
    removal::release_mount_point(io, &dir, Nested::Leave)
}
