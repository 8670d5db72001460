//! The effects that change or list mounts.

use std::os::fd::OwnedFd;

use mountright_model::{ErrorKind, FsType, MountOptions, MountSpec, Path, Store};
use nix::errno::Errno;
use nix::mount::{self, MntFlags, MsFlags};

use super::disk::Device;
use super::fault::{Fault, Result};
use super::inspect::{Mounted, mount_point};
use super::options::Options;
use super::resolve::{Anchors, HANDLE, Place, by_descriptor};
use super::{names, propagation, table};

pub(super) fn memory(at: &Anchors, target: &Path, options: &MountOptions) -> Result<()> {
    filesystem("tmpfs".as_ref(), "tmpfs", &at.open(target, HANDLE)?, options)
}

pub(super) fn disk(
    at: &Anchors,
    device: &Device,
    kind: &FsType,
    target: &Path,
    options: &MountOptions,
) -> Result<()> {
    // The source goes into the mount table, where a kubelet and every tool look for the device's
    // name. So it cannot be the descriptor's path; holding the device keeps that name its own.
    filesystem(&device.name()?, kind.as_str(), &at.open(target, HANDLE)?, options)
}

fn filesystem(
    source: &std::path::Path,
    kind: &str,
    target: &OwnedFd,
    options: &MountOptions,
) -> Result<()> {
    let options = Options::new(options);
    let (flags, data) = (options.filesystem_flags(), options.data());
    mount::mount(Some(source), &by_descriptor(target), Some(kind), flags, data.as_deref())
        .map_err(explain)
}

pub(super) fn bind(at: &Anchors, source: &Path, target: &Path) -> Result<()> {
    bind_descriptor(&at.open(source, HANDLE)?, &at.open(target, HANDLE)?)
}

pub(super) fn bind_descriptor(source: &OwnedFd, target: &OwnedFd) -> Result<()> {
    let (from, to) = (by_descriptor(source), by_descriptor(target));
    mount::mount(Some(&from), &to, None::<&str>, MsFlags::MS_BIND, None::<&str>).map_err(explain)
}

pub(super) fn remount(at: &Anchors, spec: &MountSpec) -> Result<()> {
    let place = mount_point(at, &spec.target)?;
    let place = place.ok_or_else(|| Fault::new(ErrorKind::Invalid, "nothing is mounted there"))?;
    let (mounted, options) = (Mounted::open(&place)?, Options::new(&spec.options));
    // Remounting the wrong thing could make one of the host's own filesystems read-only.
    let Some(mount_flags) = mounted.flags_as(at, &spec.store, &options)? else {
        return Err(Fault::new(ErrorKind::Changed, "something else is mounted there"));
    };
    let (flags, data) = match spec.store {
        Store::Memory | Store::Disk(_) => (options.filesystem_flags(), options.data()),
        // Mounts of one export share a superblock, which may be made writable but never read-only.
        Store::Nfs(_) if !mount_flags.contains(MsFlags::MS_RDONLY) => {
            (options.filesystem_flags(), None)
        }
        Store::Nfs(_) | Store::Directory(_) | Store::Device(_) | Store::Part(..) | _ => {
            (mount_flags | MsFlags::MS_BIND, None)
        }
    };
    let (target, flags) = (by_descriptor(&mounted.top), flags | MsFlags::MS_REMOUNT);
    mount::mount(None::<&str>, &target, None::<&str>, flags, data.as_deref()).map_err(explain)
}

pub(super) fn unmount(at: &Anchors, path: &Path, flags: MntFlags) -> Result<()> {
    prepare_unmount(at, path)?.map_or(Ok(()), |place| unmount_place(&place, flags))
}

/// The part of an unmount that asks nothing of the mounted filesystem, and so cannot hang.
pub(super) fn prepare_unmount(at: &Anchors, path: &Path) -> Result<Option<Place>> {
    let Some(place) = mount_point(at, path)? else { return Ok(None) };
    propagation::contain_unmounts(at, &place.dir)?;
    Ok(Some(place))
}

pub(super) fn unmount_place(place: &Place, flags: MntFlags) -> Result<()> {
    // A descriptor of the mount itself would keep it busy, so it is named from its parent.
    let target = by_descriptor(&place.dir).join(&place.name);
    mount::umount2(&target, flags | MntFlags::UMOUNT_NOFOLLOW).map_err(explain)
}

pub(super) fn list(at: &Anchors, path: &Path) -> Result<Vec<Path>> {
    let top = at.absolute(path)?;
    let mounts = table::read_below(table::OURS.as_ref(), &top)?;
    let below = mounts.iter().filter_map(|mount| mount.point.strip_prefix(&top).ok());
    below
        .map(|below| Ok(Path::parse(&format!("{path}/{}", names::to_text(below.as_os_str())))?))
        .collect()
}

/// The mount calls give common errors meanings of their own.
fn explain(errno: Errno) -> Fault {
    let hints = [
        (Errno::EPERM, "this needs CAP_SYS_ADMIN, and cannot lift a flag that is locked"),
        (Errno::ENODEV, "the kernel does not know this filesystem type"),
        (Errno::EINVAL, "the kernel refuses the filesystem or an option; its log may say why"),
    ];
    match hints.iter().find(|(known, _)| *known == errno) {
        Some((_, hint)) => {
            let kind = mountright_model::Error::from(Fault::from(errno)).kind();
            Fault::new(kind, format_args!("{} ({hint})", errno.desc()))
        }
        None => errno.into(),
    }
}
