//! Giving a volume to a pod's `fsGroup`.
//!
//! A pod may be changing the tree meanwhile, so each entry is opened without following it and
//! changed by descriptor. As in a removal, the walk keeps no descriptor for each level.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;

use mountright_model::{Error, FileKind, Grant, Outcome, Path};
use nix::errno::Errno;
use nix::fcntl::{OFlag, ResolveFlag};
use nix::sys::stat;
use rustix::fs::{AtFlags, FileType, Gid};

use super::fault::Result;
use super::files;
use super::resolve::{
    Anchors, CONFINED, HANDLE, Identity, by_descriptor, identity, open_in, unless_absent,
};

const ON_THIS_MOUNT: ResolveFlag = CONFINED.union(ResolveFlag::RESOLVE_NO_XDEV);

struct Walk<'a> {
    top: &'a OwnedFd,
    grant: Grant,
    /// The last level's directory.
    here: OwnedFd,
    levels: Vec<Level>,
}

/// A directory that has been entered.
struct Level {
    name: OsString,
    identity: Identity,
    unvisited: Vec<(OsString, FileKind)>,
}

pub(super) fn inspect(at: &Anchors, path: &Path, grant: Grant) -> Result<Outcome> {
    let Some(dir) = unless_absent(at.open(path, HANDLE))? else { return Ok(Outcome::Different) };
    let (status, bits) = (stat::fstat(dir)?, u32::from(grant.directory_bits().0));
    let has_it = status.st_gid == grant.gid && status.st_mode & bits == bits;
    Ok(if has_it { Outcome::Same } else { Outcome::Different })
}

pub(super) fn grant(at: &Anchors, path: &Path, grant: Grant) -> Result<()> {
    let top = at.open(path, HANDLE)?;
    let mut walk = Walk { top: &top, grant, here: top.try_clone()?, levels: Vec::new() };
    walk.enter(".".as_ref(), top.try_clone()?)?;
    let (mut failures, mut first) = (0u64, None);
    loop {
        let depth = walk.levels.len();
        let result = match walk.levels.last_mut().and_then(|level| level.unvisited.pop()) {
            Some((name, _)) => walk.visit(&name),
            None if depth > 1 => {
                let given = give(&walk.here, grant);
                walk.leave()?;
                given
            }
            None => break,
        };
        if let Err(fault) = result {
            failures += 1;
            first.get_or_insert_with(|| Error::from(fault));
        }
    }
    if let Some(first) = first {
        let gid = grant.gid;
        tracing::warn!("{failures} files in {path:?} were not given to group {gid}: {first}");
    }
    give(&top, grant)
}

impl Walk<'_> {
    fn visit(&mut self, name: &OsStr) -> Result<()> {
        let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW;
        let entry = match open_in(&self.here, name, flags, ON_THIS_MOUNT) {
            Err(Errno::EXDEV | Errno::ENOENT) => return Ok(()),
            result => result?,
        };
        if files::kind_of(&entry)? == FileKind::Directory {
            self.enter(name, entry)
        } else {
            give(&entry, self.grant)
        }
    }

    fn enter(&mut self, name: &OsStr, dir: OwnedFd) -> Result<()> {
        let (identity, unvisited) = (identity(&dir)?, files::entries(&dir)?);
        self.levels.push(Level { name: name.to_owned(), identity, unvisited });
        self.here = dir;
        Ok(())
    }

    /// Climbs out of the last level.
    fn leave(&mut self) -> Result<()> {
        self.levels.pop();
        let above = open_in(&self.here, "..".as_ref(), HANDLE, ResolveFlag::RESOLVE_NO_XDEV);
        if let Some(dir) = self.levels.last().and_then(|level| level.recognise(above)) {
            self.here = dir;
            return Ok(());
        }
        // The directory was moved. Go down again from the top, as far as the levels still lead.
        self.here = self.top.try_clone()?;
        for (depth, level) in self.levels.iter().enumerate().skip(1) {
            let found = open_in(&self.here, &level.name, HANDLE, ON_THIS_MOUNT);
            let Some(dir) = level.recognise(found) else {
                self.levels.truncate(depth);
                break;
            };
            self.here = dir;
        }
        Ok(())
    }
}

impl Level {
    fn recognise(&self, found: nix::Result<OwnedFd>) -> Option<OwnedFd> {
        found.ok().filter(|dir| identity(dir) == Ok(self.identity))
    }
}

fn give(file: &OwnedFd, grant: Grant) -> Result<()> {
    let status = stat::fstat(file)?;
    let regrouped = status.st_gid != grant.gid;
    if regrouped {
        let group = Gid::from_raw_unchecked(grant.gid);
        rustix::fs::chownat(file, "", None, Some(group), AtFlags::EMPTY_PATH)?;
    }
    let kind = FileType::from_raw_mode(status.st_mode);
    let bits = if kind == FileType::Directory { grant.directory_bits() } else { grant.file_bits() };
    let (old, new) = (status.st_mode & 0o7777, status.st_mode & 0o7777 | u32::from(bits.0));
    // A change of group clears a file's setuid and setgid bits, and a kubelet puts them back.
    if kind != FileType::Symlink && (new != old || regrouped && old & 0o6000 != 0) {
        fs::set_permissions(by_descriptor(file), Permissions::from_mode(new))?;
    }
    Ok(())
}
