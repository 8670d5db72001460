//! Keeping an unmount from spreading to the host's own mounts.
//!
//! A recursive bind of a shared tree into a volume copies the tree's mounts, and the kernel answers
//! the unmount of a copy by unmounting the original too.

use std::os::fd::{AsFd, OwnedFd};

use mountright_model::layout;
use nix::errno::Errno;
use nix::fcntl::ResolveFlag;
use nix::mount::{self, MsFlags};
use rustix::fs::{AtFlags, StatxFlags};

use super::fault::Result;
use super::resolve::{Anchors, HANDLE, by_descriptor, open_in};
use super::table;

/// If `dir` is on a mount within a pod's folder that has a peer elsewhere on the host, stops that
/// mount from passing anything on. Every other unmount still reaches the containers' copies.
pub(super) fn contain_unmounts(at: &Anchors, dir: &OwnedFd) -> Result<()> {
    let id = mount_id(dir)?;
    if id == mount_id(at.root())? {
        return Ok(());
    }
    let ours = table::OURS.as_ref();
    let Some(parent) = table::read(ours, |mount| mount.id == id)?.pop() else { return Ok(()) };
    let Ok(place) = parent.point.strip_prefix(at.absolute(&layout::pods())?) else { return Ok(()) };
    if parent.peer_group.is_none() || place.iter().count() < 2 {
        return Ok(());
    }
    // A peer at the same place in a second view of the root must follow, or it would stay behind.
    let is_elsewhere = |mount: &table::Mount| {
        mount.peer_group == parent.peer_group && !mount.point.ends_with(place)
    };
    if table::read(ours, is_elsewhere)?.is_empty() {
        return Ok(());
    }
    let (top, flags) = (top_of_mount(dir)?, MsFlags::MS_SLAVE | MsFlags::MS_REC);
    Ok(mount::mount(None::<&str>, &by_descriptor(&top), None::<&str>, flags, None::<&str>)?)
}

fn mount_id(dir: impl AsFd) -> Result<u64> {
    let cached = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
    Ok(rustix::fs::statx(dir, "", cached, StatxFlags::MNT_ID)?.stx_mnt_id)
}

/// Climbs to the top of the mount that `dir` is on, which must be mounted below the root.
fn top_of_mount(dir: &OwnedFd) -> Result<OwnedFd> {
    let mut here = dir.try_clone()?;
    loop {
        match open_in(&here, "..".as_ref(), HANDLE, ResolveFlag::RESOLVE_NO_XDEV) {
            Err(Errno::EXDEV) => return Ok(here),
            above => here = above?,
        }
    }
}
