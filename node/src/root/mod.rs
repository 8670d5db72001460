//! Claiming the root directory: for this process alone, and only if it is safe to manage.

mod kubelet;
mod namespace;
mod record;
mod visit;

use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, thread};

pub(crate) use self::kubelet::{SOCKET as KUBELET_SOCKET, check_for_kubelet};
use self::record::{Mark, RootRecord};
pub(crate) use self::visit::{Intent, Occupant};
use crate::host::resolve::by_descriptor;

/// The folder of the root that holds what a kubelet does not have.
pub(crate) const OWN_FOLDER: &str = "mountright";

/// A predecessor that was just killed, or its last tool, may need a moment to let go.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);
const LOCK_POLL: Duration = Duration::from_millis(10);

/// What to do about a root that holds files and is not marked as ours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Foreign {
    Refuse,
    TakeOver,
}

/// Why a root may not be managed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("another mountright-node is using it, or a tool that one started is still running")]
    Locked,
    #[error("a kubelet is running on it ({} accepts connections)", kubelet::SOCKET)]
    Kubelet,
    #[error("it is not empty and mountright did not make it; pass --take-over to manage it anyway")]
    Foreign,
    #[error("{} is damaged; pass --take-over to write it again", record::FILE)]
    Damaged,
    #[error(
        "{} has format version {}, and this release reads up to {}",
        record::FILE, .0, record::VERSION
    )]
    Newer(u64),
    #[error(
        "process {process} sees a mount at {point:?} that this mount namespace does not show; \
         run in that namespace (nsenter --mount --target {process})"
    )]
    HiddenMount { process: u32, point: PathBuf },
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
}

fn cannot<E: Into<io::Error>>(action: impl Into<String>) -> impl FnOnce(E) -> Refusal {
    |cause| Refusal::Io { action: action.into(), cause: cause.into() }
}

/// An open root. One that was claimed is ours and locked.
pub(crate) struct Root {
    /// The lock lasts until every copy of this descriptor is closed.
    pub(crate) dir: File,
    /// Absolute, and with no link in it.
    pub(crate) path: PathBuf,
}

impl Root {
    /// Writes nothing into a root that it refuses.
    pub(crate) fn claim(path: &Path, foreign: Foreign) -> Result<Self, Refusal> {
        let dir = open_or_make(path).map_err(cannot("open it"))?;
        check_for_kubelet(&dir)?;
        lock(&dir)?;
        let held = by_descriptor(&dir);
        let path = fs::read_link(&held).map_err(cannot("resolve it through /proc"))?;

        let previous = match (record::read(&held)?, foreign) {
            (Mark::Ours(previous), _) => Some(previous),
            (Mark::Vacant, _) | (Mark::Foreign | Mark::Damaged, Foreign::TakeOver) => None,
            (Mark::Foreign, Foreign::Refuse) => return Err(Refusal::Foreign),
            (Mark::Damaged, Foreign::Refuse) => return Err(Refusal::Damaged),
        };
        let current = RootRecord::of_this_process(&path).map_err(cannot("read /proc"))?;
        namespace::check(&current, previous.as_ref(), None)?;
        if previous.as_ref() != Some(&current) {
            record::write(&held, &current).map_err(cannot(format!("write {}", record::FILE)))?;
        }
        Ok(Self { dir, path })
    }
}

fn open_or_make(path: &Path) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o750).create(path).or_else(|error| {
        // Opening it says better what is wrong with a file in its place.
        if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) }
    })?;
    open(path)
}

fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(nix::libc::O_DIRECTORY).open(path)
}

/// Opens the folder `name` in `dir`, unless it is a link.
pub(crate) fn open_folder(dir: &File, name: &str) -> io::Result<File> {
    let flags = nix::libc::O_DIRECTORY | nix::libc::O_NOFOLLOW;
    File::options().read(true).custom_flags(flags).open(by_descriptor(dir).join(name))
}

pub(crate) fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

pub(crate) fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// Locks the directory itself, so that no file has to be made in a root that may not be ours.
fn lock(dir: &File) -> Result<(), Refusal> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        match dir.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => thread::sleep(LOCK_POLL),
            Err(TryLockError::WouldBlock) => return Err(Refusal::Locked),
            Err(TryLockError::Error(cause)) => return Err(cannot("lock it")(cause)),
        }
    }
}
