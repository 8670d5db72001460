//! Finding a part of a volume whose content a pod controls, and may change at any moment.
//!
//! The kernel follows no link here. Links are read and spelt out, and every step is opened afresh
//! from the volume's top with `RESOLVE_BENEATH`. So a swap can fail the search, but not lead it out.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use mountright_model::{Error, ErrorKind, FileKind, Mode, Path, RelativePath};
use nix::errno::Errno;
use nix::fcntl::{self, OFlag};

use super::fault::{Fault, Result};
use super::resolve::{Anchors, CONFINED, HANDLE, Place, by_descriptor, open_in};
use super::{files, mounts, names};

/// The kernel's own limit for one path.
const MOST_LINKS: usize = 40;
const DIRECTORY_MOUNT_POINT: Mode = Mode(0o750);
const FILE_MOUNT_POINT: Mode = Mode(0o640);

#[derive(Clone, Copy, PartialEq)]
enum Missing {
    Make,
    Fail,
}

struct Volume {
    top: OwnedFd,
    /// What an absolute link into the volume starts with: its path as given, or as it really is.
    spellings: [PathBuf; 2],
}

pub(super) fn bind(at: &Anchors, volume: &Path, path: &RelativePath, target: &Path) -> Result<()> {
    let part = Volume::open(at, volume)?.find(path, Missing::Make)?;
    let Place { dir, name } = at.place(target)?;
    let point = if files::kind_of(&part)? == FileKind::Directory {
        files::make_dir(&dir, &name, DIRECTORY_MOUNT_POINT)?
    } else {
        files::create(&dir, &name, FILE_MOUNT_POINT, OFlag::O_EXCL)?.into()
    };
    mounts::bind_descriptor(&part, &point)
}

/// What `path` names inside `volume` just now, if anything.
pub(super) fn find(at: &Anchors, volume: &Path, path: &RelativePath) -> Result<Option<OwnedFd>> {
    let found = Volume::open(at, volume).and_then(|volume| volume.find(path, Missing::Fail));
    match found.map_err(Error::from) {
        Ok(part) => Ok(Some(part)),
        Err(error) if names_nothing(error.kind()) => Ok(None),
        Err(error) => Err(Fault::Explained(error)),
    }
}

fn names_nothing(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::Invalid)
}

impl Volume {
    fn open(at: &Anchors, path: &Path) -> Result<Self> {
        let top = at.open(path, HANDLE)?;
        Ok(Self { spellings: [at.absolute(path)?, fs::read_link(by_descriptor(&top))?], top })
    }

    fn find(&self, path: &RelativePath, missing: Missing) -> Result<OwnedFd> {
        let mut ahead = steps(names::to_os(path.as_str()).as_ref());
        // The way to `here` from the top. It has no link and no `..` in it.
        let mut way = PathBuf::new();
        let mut here = self.top.try_clone()?;
        let mut links = 0;
        while let Some(name) = ahead.pop() {
            if name == ".." {
                if files::kind_of(&here)? != FileKind::Directory {
                    return Err(Errno::ENOTDIR.into());
                }
                if !way.pop() {
                    return Err(leaves());
                }
                here = self.reach(&way)?;
                continue;
            }
            let next = match self.reach(&way.join(&name)) {
                Err(Errno::ENOENT) if missing == Missing::Make => self.make(&here, &name)?,
                result => result?,
            };
            if files::kind_of(&next)? != FileKind::Symlink {
                way.push(name);
                here = next;
                continue;
            }
            links += 1;
            if links > MOST_LINKS {
                return Err(Errno::ELOOP.into());
            }
            let target = PathBuf::from(fcntl::readlinkat(&next, "")?);
            if target.is_absolute() {
                let inside = self.spellings.iter().find_map(|top| target.strip_prefix(top).ok());
                ahead.extend(steps(inside.ok_or_else(leaves)?));
                (way, here) = (PathBuf::new(), self.top.try_clone()?);
            } else {
                ahead.extend(steps(&target));
            }
        }
        Ok(here)
    }

    /// Opens what is at the end of `way`, which may be a link.
    fn reach(&self, way: &std::path::Path) -> nix::Result<OwnedFd> {
        let way = if way.as_os_str().is_empty() { ".".as_ref() } else { way.as_os_str() };
        open_in(&self.top, way, OFlag::O_PATH | OFlag::O_NOFOLLOW, CONFINED)
    }

    fn make(&self, dir: &OwnedFd, name: &OsStr) -> nix::Result<OwnedFd> {
        files::ensure_dir(dir, name, Mode(files::mode_of(&self.top)?))
    }
}

/// The names in a relative path, last first.
fn steps(path: &std::path::Path) -> Vec<OsString> {
    path.iter().rev().filter(|name| *name != ".").map(OsStr::to_owned).collect()
}

fn leaves() -> Fault {
    Fault::new(ErrorKind::Invalid, "a symbolic link leads out of the volume")
}
