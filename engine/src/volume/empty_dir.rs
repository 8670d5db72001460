//! emptyDir: a directory or a tmpfs that lives as long as its pod. Content volumes sit on one too.

use mountright_model::{
    Access, Effect, ErrorKind, FsGroup, GroupPolicy, Medium, Mode, MountMatch, MountOptions,
    MountSpec, Plugin, Slot, Store, layout,
};

use super::{Presence, adopt, group};
use crate::Problem;
use crate::operation::departure;
use crate::operation::io::{Flow, Io, PRIVATE_DIR};
use crate::operation::removal::{self, Nested};
use crate::task::Owner;

pub(super) fn set_up(
    io: &mut Io<'_>,
    slot: &Slot,
    medium: Medium,
    fs_group: Option<FsGroup>,
) -> Flow<()> {
    let (target, marker) = (layout::slot_dir(slot), layout::marker_dir(slot));
    io.make_dirs(&layout::plugin_dir(&slot.pod, &slot.plugin), Mode(0o755))?;
    io.make_dirs(&target, Mode(0o777))?;
    let mut tmpfs = MountSpec { store: Store::Memory, target, options: MountOptions::default() };
    if let Medium::Memory { size } = medium {
        tmpfs.options = MountOptions::sized(size);
        if adopt(io, &tmpfs)? == Presence::Unmounted {
            // It was set up before: in memory until a reboot, or on disk, where it may be in use.
            if slot.plugin == Plugin::EmptyDir && io.stat(&marker)?.is_some() {
                departure::confirm_stopped(io, &slot.pod, &Owner::Nobody)?;
            }
            mount_memory(io, tmpfs)?;
        }
    } else if slot.plugin == Plugin::EmptyDir && io.inspect(&tmpfs)? != MountMatch::Unmounted {
        // The pod's spec once asked for memory.
        return Err(Problem::OtherStore(tmpfs.target).into());
    }
    // Never a second time, which would undo what the pod has done to its own files.
    let fs_group = group::with_policy(fs_group, GroupPolicy::OnRootMismatch);
    group::apply(io, &layout::slot_dir(slot), fs_group, Access::ReadWrite)?;
    // We never take the marker for proof of a mount, but a kubelet that takes over looks for it.
    io.make_dirs(&marker, PRIVATE_DIR)?;
    io.run(Effect::MakeFile(marker.join("ready"), Mode(0o644)))
}

/// Keeps the pages out of swap where that is allowed: from Linux 6.4, outside a user namespace.
fn mount_memory(io: &mut Io<'_>, tmpfs: MountSpec) -> Flow<()> {
    match io.run(Effect::MountMemory(tmpfs.target.clone(), tmpfs.options.clone().with("noswap"))) {
        Err(stop) if stop.is(ErrorKind::Invalid) => {
            io.run(Effect::MountMemory(tmpfs.target, tmpfs.options))
        }
        result => result,
    }
}

pub(super) fn tear_down(io: &mut Io<'_>, slot: &Slot) -> Flow<()> {
    let dir = layout::slot_dir(slot);
    removal::delete(io, &layout::marker_dir(slot))?;
    removal::unmount(io, &dir, Nested::Unmount)?;
    removal::delete(io, &dir)
}
