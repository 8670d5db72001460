//! The links and binds by which a pod gets a block device as it is.

use std::fs;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::PathBuf;

use mountright_model::{ErrorKind, FileKind, Outcome, Path};
use nix::fcntl::{OFlag, ResolveFlag};
use nix::sys::stat;
use nix::unistd;

use super::fault::{Fault, Result};
use super::resolve::{Anchors, Place, by_descriptor, open_in, unless_absent};
use super::{files, mounts, names};

pub(super) fn resolve(at: &Anchors, path: &Path) -> Result<Outcome> {
    // The last name is followed even below the root, where a pod's link to its device is.
    let follow = |Place { dir, name }| open_in(dir, &name, OFlag::O_PATH, ResolveFlag::empty());
    let Some(device) = unless_absent(at.place(path).and_then(follow))? else {
        return Ok(Outcome::Absent);
    };
    expect_device(&device)?;
    Ok(Outcome::Paths(vec![Path::host(&names::to_text(name_of(&device)?.as_os_str()))?]))
}

/// The path of an open device's node, with no link in it.
pub(super) fn name_of(device: impl AsFd) -> Result<PathBuf> {
    // For a node that has been removed, the kernel gives its old path and a remark.
    let name = fs::read_link(by_descriptor(&device))?;
    let named = fs::symlink_metadata(&name)?;
    if named.file_type().is_block_device() && named.rdev() == stat::fstat(device)?.st_rdev {
        Ok(name)
    } else {
        Err(Fault::new(ErrorKind::Changed, "the device's node was replaced"))
    }
}

pub(super) fn link(at: &Anchors, device: &Path, link: &Path) -> Result<()> {
    let Place { dir, name } = at.place(link)?;
    Ok(unistd::symlinkat(&at.absolute(device)?, dir, &*name)?)
}

pub(super) fn bind(at: &Anchors, device: &Path, target: &Path) -> Result<()> {
    let device = at.open(device, OFlag::O_PATH)?;
    expect_device(&device)?;
    mounts::bind_descriptor(&device, &at.open(target, OFlag::O_PATH)?)
}

fn expect_device(file: &OwnedFd) -> Result<()> {
    let kind = files::kind_of(file)?;
    if kind == FileKind::BlockDevice {
        return Ok(());
    }
    Err(Fault::new(ErrorKind::Invalid, format_args!("it is {kind}, not a block device")))
}
