//! The kinds of volume, a module each.
//!
//! Every set-up and teardown is idempotent, and completes whatever part of either was done before.

mod content;
mod csi;
mod disk;
mod empty_dir;
mod host_path;
mod local;

use alloc::format;
use alloc::sync::Arc;

use mountright_model::{
    Effect, MountMatch, MountSpec, Plugin, Slot, StageFolder, VolumeKind, VolumeSpec, layout,
};

use crate::operation::io::{Flow, Io, Stop};
use crate::operation::removal::{self, Nested};
use crate::task::{Attempt, Identity, Staging};
use crate::{Guard, Problem};

pub(crate) fn stage(
    io: &mut Io<'_>,
    folder: &StageFolder,
    spec: &Arc<VolumeSpec>,
    attempt: Attempt,
) -> Flow<Staging> {
    match &spec.kind {
        VolumeKind::Local(source) => local::stage(io, folder, spec, source),
        VolumeKind::Csi(source) => csi::stage(io, folder, spec, source, attempt),
        VolumeKind::EmptyDir(_) | VolumeKind::HostPath(_) | VolumeKind::Content(_) | _ => {
            Err(unhandled(spec))
        }
    }
}

pub(crate) fn unstage(io: &mut Io<'_>, folder: &StageFolder, identity: &Identity) -> Flow<()> {
    match folder {
        StageFolder::Local(volume) => local::unstage(io, volume),
        StageFolder::Csi { .. } | _ => csi::unstage(io, folder, identity),
    }
}

pub(crate) fn set_up(
    io: &mut Io<'_>,
    slot: &Slot,
    spec: &Arc<VolumeSpec>,
    staging: Staging,
    attempt: Attempt,
) -> Flow<()> {
    match &spec.kind {
        VolumeKind::EmptyDir(medium) => empty_dir::set_up(io, slot, *medium),
        VolumeKind::HostPath(source) => host_path::set_up(io, source),
        VolumeKind::Content(source) => content::set_up(io, slot, source),
        VolumeKind::Local(source) => local::set_up(io, slot, spec, source, staging),
        VolumeKind::Csi(source) => csi::set_up(io, slot, spec, source, attempt),
        _ => Err(unhandled(spec)),
    }
}

/// Needs no spec, since after a restart there is only what the disk says.
pub(crate) fn tear_down(io: &mut Io<'_>, slot: &Slot, identity: &Identity) -> Flow<()> {
    // A subPath bind keeps the volume's filesystem mounted, so it goes first.
    removal::prune(io, &layout::subpath_dir(slot))?;
    match &slot.plugin {
        Plugin::HostPath => Ok(()),
        Plugin::EmptyDir | Plugin::ConfigMap | Plugin::Secret => empty_dir::tear_down(io, slot),
        Plugin::Csi => csi::tear_down(io, slot, identity),
        Plugin::Local | Plugin::Unknown(_) | _ => {
            removal::release_mount_point(io, &layout::slot_dir(slot), Nested::Leave)
        }
    }
}

/// Whether a volume's mount has yet to be made.
#[derive(PartialEq, Eq)]
enum Presence {
    Mounted,
    Unmounted,
}

/// Takes over the mount at `mount.target`, if there is one, and corrects its options.
fn adopt(io: &mut Io<'_>, mount: &MountSpec) -> Flow<Presence> {
    let found = io.inspect(mount)?;
    if found == MountMatch::OtherOptions && io.guard(Guard::RecheckMountOptions) {
        io.run(Effect::Remount(mount.clone()))?;
    }
    presence(found, mount)
}

fn presence(found: MountMatch, mount: &MountSpec) -> Flow<Presence> {
    match found {
        MountMatch::Unmounted => Ok(Presence::Unmounted),
        MountMatch::Same | MountMatch::OtherOptions => Ok(Presence::Mounted),
        MountMatch::OtherStore | MountMatch::Dead | _ => {
            Err(Problem::OtherStore(mount.target.clone()).into())
        }
    }
}

fn unhandled(spec: &VolumeSpec) -> Stop {
    Problem::Internal(format!("no such operation for {}", spec.kind.plugin()).into()).into()
}
