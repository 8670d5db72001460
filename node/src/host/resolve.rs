//! From the model's paths to descriptors. Each path is resolved once, and used by descriptor.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::{fs, io};

use mountright_model::{Anchor, Path};
use nix::errno::Errno;
use nix::fcntl::{self, OFlag, OpenHow, ResolveFlag};
use nix::libc::{dev_t, ino_t};
use nix::sys::stat::{self, Mode};

use super::names;

/// Names a directory without reading it.
pub(super) const HANDLE: OFlag = OFlag::O_PATH.union(OFlag::O_DIRECTORY);
/// Opens for reading, and never waits for a named pipe's other end.
pub(super) const READ: OFlag = OFlag::O_RDONLY.union(OFlag::O_NONBLOCK).union(OFlag::O_NOCTTY);
/// Stays below a directory, and follows no link.
pub(super) const CONFINED: ResolveFlag =
    ResolveFlag::RESOLVE_BENEATH.union(ResolveFlag::RESOLVE_NO_SYMLINKS);

/// This many names of the greatest length fit in `PATH_MAX`.
const NAMES_PER_CALL: usize = 15;

/// The places that paths start from.
#[derive(Debug)]
pub(super) struct Anchors {
    root: OwnedFd,
}

/// A name in an open directory. Nothing need be there.
pub(super) struct Place {
    pub(super) dir: OwnedFd,
    pub(super) name: OsString,
}

impl Anchors {
    pub(super) fn new(root: OwnedFd) -> Self {
        Self { root }
    }

    pub(super) fn root(&self) -> BorrowedFd<'_> {
        self.root.as_fd()
    }

    /// Opens `path`, which may be longer than the kernel takes in one call.
    pub(super) fn open(&self, path: &Path, flags: OFlag) -> nix::Result<OwnedFd> {
        if path.anchor() == Anchor::Host {
            let flags = flags | OFlag::O_CLOEXEC;
            return fcntl::open(&*names::to_os(path.as_str()), flags, Mode::empty());
        }
        let components: Vec<&str> = path.components().collect();
        let mut parts = components.chunks(NAMES_PER_CALL).map(|part| names::to_os(&part.join("/")));
        let last = parts.next_back().unwrap_or_else(|| ".".into());
        let mut dir: Option<OwnedFd> = None;
        for part in parts {
            dir = Some(open_in(dir.as_ref().unwrap_or(&self.root), &part, HANDLE, CONFINED)?);
        }
        open_in(dir.as_ref().unwrap_or(&self.root), &last, flags, CONFINED)
    }

    /// Opens the directory that holds `path`.
    pub(super) fn place(&self, path: &Path) -> nix::Result<Place> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::EINVAL)?;
        Ok(Place { dir: self.open(&parent, HANDLE)?, name: names::to_os(name.as_str()) })
    }

    /// As [`Self::place`], for a removal. Behind a link that is not followed there is nothing of
    /// ours to remove, just as behind a file.
    pub(super) fn place_to_clear(&self, path: &Path) -> nix::Result<Option<Place>> {
        match self.place(path) {
            Err(Errno::ELOOP) => Ok(None),
            result => unless_absent(result),
        }
    }

    /// Where `path` is in this mount namespace, found without touching anything below the root.
    pub(super) fn absolute(&self, path: &Path) -> io::Result<PathBuf> {
        let start = match path.anchor() {
            Anchor::Root => fs::read_link(by_descriptor(&self.root))?,
            Anchor::Host => PathBuf::new(),
        };
        Ok(names::below(&start, path))
    }
}

pub(super) fn open_in(
    dir: impl AsFd,
    name: &OsStr,
    flags: OFlag,
    resolve: ResolveFlag,
) -> nix::Result<OwnedFd> {
    fcntl::openat2(dir, name, OpenHow::new().flags(flags | OFlag::O_CLOEXEC).resolve(resolve))
}

/// Whether something is mounted on `name`. The kernel refuses the crossing before it asks the
/// mounted filesystem anything, so a dead mount cannot hang this.
pub(super) fn is_mount_point(dir: impl AsFd, name: &OsStr) -> nix::Result<bool> {
    let resolve = CONFINED | ResolveFlag::RESOLVE_NO_XDEV;
    match open_in(dir, name, OFlag::O_PATH | OFlag::O_NOFOLLOW, resolve) {
        Err(Errno::EXDEV) => Ok(true),
        Ok(_) | Err(Errno::ENOENT) => Ok(false),
        Err(errno) => Err(errno),
    }
}

/// What tells a file from every other that exists.
pub(super) type Identity = (dev_t, ino_t);

pub(super) fn identity(file: impl AsFd) -> nix::Result<Identity> {
    stat::fstat(file).map(|status| (status.st_dev, status.st_ino))
}

/// Turns the errors that prove a path absent into `None`.
pub(super) fn unless_absent<T>(result: nix::Result<T>) -> nix::Result<Option<T>> {
    match result {
        Err(Errno::ENOENT | Errno::ENOTDIR) => Ok(None),
        result => result.map(Some),
    }
}

/// A path that names exactly what `descriptor` does, for calls and tools that take only paths.
pub(crate) fn by_descriptor(descriptor: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", descriptor.as_fd().as_raw_fd()).into()
}
