//! Removing a tree without following a link or entering a mount.
//!
//! A pod chooses how deep its tree is, so the walk neither recurses nor keeps a descriptor for each
//! level. It climbs back through `..`, and checks that it arrives where it came from.

use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;

use mountright_model::{AtMount, ErrorKind, FileKind, Outcome, Path, Removal};
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, ResolveFlag};
use nix::sys::stat;
use nix::unistd::UnlinkatFlags;
use rustix::fs::FileType;

use super::fault::{Fault, Result};
use super::resolve::{
    Anchors, CONFINED, HANDLE, Identity, Place, identity, is_mount_point, open_in, unless_absent,
};
use super::{files, names};

struct Walk {
    removal: Removal,
    at_mount: AtMount,
    /// The directory that the last level is in, or at first the one that holds the tree.
    here: OwnedFd,
    levels: Vec<Level>,
}

/// A directory that has been entered.
struct Level {
    name: OsString,
    parent: Identity,
    unvisited: Vec<(OsString, FileKind)>,
}

#[derive(PartialEq)]
enum Visit {
    Passed,
    MountPoint,
}

pub(super) fn remove(
    at: &Anchors,
    path: &Path,
    removal: Removal,
    at_mount: AtMount,
) -> Result<Outcome> {
    let Some(Place { dir, name: top }) = at.place_to_clear(path)? else { return Ok(Outcome::Done) };
    let mut walk = Walk { removal, at_mount, here: dir, levels: Vec::new() };
    if walk.visit_dir(&top)? == Visit::MountPoint {
        return Ok(Outcome::StoppedAtMount(path.clone()));
    }
    while let Some(level) = walk.levels.last_mut() {
        let Some((name, kind)) = level.unvisited.pop() else {
            walk.leave()?;
            continue;
        };
        let visit = if kind == FileKind::Directory { Walk::visit_dir } else { Walk::visit_other };
        if visit(&mut walk, &name)? == Visit::MountPoint {
            return Ok(Outcome::StoppedAtMount(walk.path_of(path, &name)?));
        }
    }
    match open_in(&walk.here, &top, OFlag::O_PATH | OFlag::O_NOFOLLOW, CONFINED) {
        Err(Errno::ENOENT) => Ok(Outcome::Done),
        Ok(_) => Err(Errno::ENOTEMPTY.into()),
        Err(errno) => Err(errno.into()),
    }
}

impl Walk {
    fn crossing(&self) -> ResolveFlag {
        match self.at_mount {
            AtMount::Stop => ResolveFlag::RESOLVE_NO_XDEV,
            AtMount::Unchecked => ResolveFlag::empty(),
        }
    }

    /// Enters `name`, unless it turns out to be no directory.
    fn visit_dir(&mut self, name: &OsStr) -> Result<Visit> {
        let flags = HANDLE | OFlag::O_NOFOLLOW;
        let dir = match open_in(&self.here, name, flags, CONFINED | self.crossing()) {
            Err(Errno::EXDEV) => return Ok(Visit::MountPoint),
            Err(Errno::ENOENT) => return Ok(Visit::Passed),
            Err(Errno::ENOTDIR | Errno::ELOOP) => return self.visit_other(name),
            result => result?,
        };
        let (parent, unvisited) = (identity(&self.here)?, files::entries(&dir)?);
        self.levels.push(Level { name: name.to_owned(), parent, unvisited });
        self.here = dir;
        Ok(Visit::Passed)
    }

    fn visit_other(&mut self, name: &OsStr) -> Result<Visit> {
        if self.at_mount == AtMount::Stop && is_mount_point(&self.here, name)? {
            return Ok(Visit::MountPoint);
        }
        if self.removal == Removal::Everything
            || self.removal == Removal::MountPoints && self.is_empty_file(name)?
        {
            files::unlink(&self.here, name, UnlinkatFlags::NoRemoveDir)?;
        }
        Ok(Visit::Passed)
    }

    fn is_empty_file(&self, name: &OsStr) -> Result<bool> {
        let status = unless_absent(stat::fstatat(&self.here, name, AtFlags::AT_SYMLINK_NOFOLLOW))?;
        Ok(status
            .is_some_and(|it| FileType::from_raw_mode(it.st_mode).is_file() && it.st_size == 0))
    }

    /// Climbs out of the last level, and removes it if it is empty.
    fn leave(&mut self) -> Result<()> {
        let Some(level) = self.levels.pop() else { return Ok(()) };
        self.here = open_in(&self.here, "..".as_ref(), HANDLE, self.crossing())?;
        if identity(&self.here)? != level.parent {
            return Err(Fault::new(ErrorKind::Other, "a directory moved during the removal"));
        }
        match files::unlink(&self.here, &level.name, UnlinkatFlags::RemoveDir) {
            // The walk goes on, since a mount further on matters more than what stays here.
            Ok(()) | Err(Errno::ENOTEMPTY) => Ok(()),
            Err(errno) => Err(errno.into()),
        }
    }

    /// The path of `name` in the last level of the tree at `top`.
    fn path_of(&self, top: &Path, name: &OsStr) -> Result<Path> {
        let below = self.levels.iter().skip(1).map(|level| &*level.name).chain([name]);
        let below: Vec<String> = below.map(names::to_text).collect();
        Ok(Path::parse(&format!("{top}/{}", below.join("/")))?)
    }
}
