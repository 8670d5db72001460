//! local: a directory bound straight into each pod, or a device that is mounted once and bound.

use mountright_model::{
    Access, DiskId, Effect, FileKind, GroupPolicy, InnerName, Local, MountSpec, Path, Slot,
    StageFolder, Store, VolumeSpec, layout,
};

use super::{Presence, adopt, disk, group, presence};
use crate::operation::io::{Flow, Io, PRIVATE_DIR};
use crate::operation::removal::{self, Nested};
use crate::task::{Circumstances, Company, Demand, Staging};
use crate::{Guard, Problem};

pub(super) fn stage(
    io: &mut Io<'_>,
    folder: &StageFolder,
    spec: &VolumeSpec,
    local: &Local,
) -> Flow<Staging> {
    let path = local.path.clone();
    match io.stat(&path)? {
        Some(FileKind::Directory) => return Ok(Staging::Direct),
        Some(FileKind::BlockDevice) => {}
        Some(found) => {
            let expected = "a directory or a block device".into();
            return Err(Problem::WrongKind { path, found, expected }.into());
        }
        None => return Err(Problem::Missing(path).into()),
    }
    let place = Place { target: layout::stage_mount(folder), name: &spec.inner, expected: None };
    stage_disk(io, spec, local, &place)
}

/// Where a disk is to be mounted, and what it is known by.
pub(super) struct Place<'a> {
    pub(super) target: Path,
    /// The name of its intent to format.
    pub(super) name: &'a InnerName,
    /// The disk that the device must be, if that is known.
    pub(super) expected: Option<&'a DiskId>,
}

pub(super) fn stage_disk(
    io: &mut Io<'_>,
    spec: &VolumeSpec,
    local: &Local,
    place: &Place<'_>,
) -> Flow<Staging> {
    let (store, target) = (Store::Disk(local.path.clone()), place.target.clone());
    let mount = MountSpec { store, target, options: spec.mount_options() };
    let found = match spec.access {
        Access::ReadWrite => adopt(io, &mount)?,
        // A reader must not make the filesystem read-only under a writer. Its own bind will be.
        Access::ReadOnly => presence(io.inspect(&mount)?, &mount)?,
    };
    if found == Presence::Unmounted {
        disk::format_and_mount(io, place, local, mount)?;
    }
    Ok(Staging::Mounted)
}

pub(super) fn unstage(io: &mut Io<'_>, volume: &InnerName, demand: Demand) -> Flow<()> {
    unstage_disk(io, volume, &layout::stage_mount(&StageFolder::Local(volume.clone())), demand)
}

pub(super) fn unstage_disk(
    io: &mut Io<'_>,
    volume: &InnerName,
    target: &Path,
    demand: Demand,
) -> Flow<()> {
    if demand == Demand::Unknown && disk::intent(io, volume)?.is_some() {
        return Err(Problem::FormatUnfinished.into());
    }
    // From here on, anyone may put anything on the disk.
    if io.guard(Guard::WithdrawFormatIntent) {
        disk::discard_draft(io, volume)?;
        disk::withdraw_intent(io, volume)?;
    }
    removal::release_mount_point(io, target, Nested::Leave)
}

pub(super) fn set_up(
    io: &mut Io<'_>,
    slot: &Slot,
    spec: &VolumeSpec,
    local: &Local,
    given: Circumstances,
) -> Flow<()> {
    let source = match given.staging {
        Staging::Direct => local.path.clone(),
        Staging::Mounted => layout::stage_mount(&StageFolder::Local(slot.inner.clone())),
    };
    bind(io, slot, spec, source, given)
}

/// Gives the pod the directory `source`.
pub(super) fn bind(
    io: &mut Io<'_>,
    slot: &Slot,
    spec: &VolumeSpec,
    source: Path,
    given: Circumstances,
) -> Flow<()> {
    let target = layout::slot_dir(slot);
    let bind = MountSpec {
        store: Store::Directory(source.clone()),
        target: target.clone(),
        options: spec.mount_options(),
    };
    let found = adopt(io, &bind)?;
    // The walk comes before the bind, so a bind that is found needs no other.
    let fs_group = match (given.company, &found) {
        (Company::Others, _) => None,
        (Company::Alone, Presence::Unmounted) => spec.fs_group,
        _ => group::with_policy(spec.fs_group, GroupPolicy::OnRootMismatch),
    };
    group::apply(io, &source, fs_group, Access::ReadWrite)?;
    if found == Presence::Mounted {
        return Ok(());
    }
    io.make_dirs(&target, PRIVATE_DIR)?;
    io.run(Effect::Bind { source, target })?;
    // The kernel ignores a bind's options until it is remounted.
    if bind.options.is_empty() { Ok(()) } else { io.run(Effect::Remount(bind)) }
}
