//! The kinds of volume, a module each.
//!
//! Every set-up and teardown is idempotent, and completes whatever part of either was done before.

mod block;
pub(crate) mod cinder;
mod content;
pub(crate) mod csi;
mod csi_block;
mod disk;
mod empty_dir;
mod group;
pub(crate) mod growth;
mod host_path;
mod local;
mod nfs;
pub(crate) mod sub_path;

use alloc::format;
use alloc::sync::Arc;

use mountright_model::{
    Effect, MountMatch, MountSpec, Path, Plugin, Slot, StageFolder, VolumeKind, VolumeSpec, layout,
};

use crate::operation::io::{Flow, Io, Stop};
use crate::operation::removal::{self, Nested};
use crate::task::{Attempt, Circumstances, Demand, Identity, Staging};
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
        VolumeKind::CsiBlock(source) => csi_block::stage(io, spec, source, attempt),
        VolumeKind::LocalBlock(path) => block::stage(io, folder, path),
        VolumeKind::Cinder(source) => cinder::stage(io, spec, source),
        VolumeKind::CinderBlock(id) => cinder::stage_block(io, id),
        VolumeKind::EmptyDir(_)
        | VolumeKind::HostPath(_)
        | VolumeKind::Content(_)
        | VolumeKind::Nfs(_)
        | _ => Err(unhandled(spec)),
    }
}

pub(crate) fn unstage(
    io: &mut Io<'_>,
    folder: &StageFolder,
    identity: &Identity,
    demand: Demand,
) -> Flow<()> {
    match folder {
        StageFolder::Local(volume) => local::unstage(io, volume, demand),
        StageFolder::LocalBlock(_) => block::unstage(io, folder),
        StageFolder::CsiBlock(name) => csi_block::unstage(io, name, identity),
        StageFolder::Cinder(id) => cinder::unstage(io, id, demand),
        StageFolder::Csi { .. } | _ => csi::unstage(io, folder, identity),
    }
}

pub(crate) fn set_up(
    io: &mut Io<'_>,
    slot: &Slot,
    spec: &Arc<VolumeSpec>,
    given: Circumstances,
) -> Flow<()> {
    match &spec.kind {
        VolumeKind::EmptyDir(medium) => empty_dir::set_up(io, slot, *medium, spec.fs_group),
        VolumeKind::HostPath(source) => host_path::set_up(io, source),
        VolumeKind::Content(source) => content::set_up(io, slot, source, spec.fs_group),
        VolumeKind::Local(source) => local::set_up(io, slot, spec, source, given),
        VolumeKind::LocalBlock(path) => block::set_up(io, slot, path),
        VolumeKind::Nfs(export) => nfs::set_up(io, slot, spec, export),
        VolumeKind::Csi(source) => csi::set_up(io, slot, spec, source, given.attempt),
        VolumeKind::CsiBlock(_) => csi_block::set_up(io, slot, spec, given.attempt),
        VolumeKind::Cinder(source) => cinder::set_up(io, slot, spec, &source.id, given),
        VolumeKind::CinderBlock(id) => cinder::set_up_block(io, slot, id),
        _ => Err(unhandled(spec)),
    }
}

/// Needs no spec, since after a restart there is only what the disk says.
pub(crate) fn tear_down(io: &mut Io<'_>, slot: &Slot, identity: &Identity) -> Flow<()> {
    unbind_sub_paths(io, slot)?;
    match &slot.plugin {
        Plugin::HostPath => Ok(()),
        Plugin::EmptyDir
        | Plugin::ConfigMap
        | Plugin::Secret
        | Plugin::DownwardApi
        | Plugin::Projected => empty_dir::tear_down(io, slot),
        Plugin::LocalBlock => block::tear_down(io, slot),
        Plugin::Nfs => nfs::tear_down(io, slot),
        Plugin::Csi => csi::tear_down(io, slot, identity),
        Plugin::CsiBlock => csi_block::tear_down(io, slot, identity),
        Plugin::Cinder | Plugin::CinderBlock => cinder::tear_down(io, slot, identity),
        Plugin::Local | Plugin::Unknown(_) | _ => {
            removal::release_mount_point(io, &layout::slot_dir(slot), Nested::Leave)
        }
    }
}

/// A subPath bind keeps the volume's filesystem mounted.
fn unbind_sub_paths(io: &mut Io<'_>, slot: &Slot) -> Flow<()> {
    if !io.guard(Guard::UnbindSubPathsFirst) {
        return Ok(());
    }
    removal::clear_mount_points(io, &layout::subpath_dir(slot))
}

/// What a container is given for a volume.
pub(crate) fn container_path(slot: &Slot, spec: &VolumeSpec) -> Path {
    if let VolumeKind::HostPath(host) = &spec.kind {
        host.path.clone()
    } else {
        layout::slot_mount(slot)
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
