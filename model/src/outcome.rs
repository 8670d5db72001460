//! What an interpreter answers.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use serde::{Deserialize, Serialize};

use crate::{CloudStatus, CsiVolume, DiskId, FileName, FsType, Holder, Path, Record, UniqueName};

/// The answer to an [`Effect`](crate::Effect), whose documentation says which ones it can get.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Outcome {
    /// It is done, or was so already.
    Done,
    /// It failed. Part of it may have happened.
    Failed(Error),
    /// There is certainly nothing at the path.
    Absent,
    /// Something is at the path, but not what was to be read.
    Damaged,
    /// What is at the path.
    Kind(FileKind),
    /// A directory's entries.
    Entries(Vec<Entry>),
    /// A link's target, or a new directory's name.
    Name(FileName),
    /// A record.
    Record(Record),
    /// A removal met this mount point and did not enter it.
    StoppedAtMount(Path),
    /// The directory holds exactly the payload, or has the group.
    Same,
    /// It does not, or is missing.
    Different,
    /// How a mount compares with what should be there.
    Mount(MountMatch),
    /// Mount points, or a device's own path.
    Paths(Vec<Path>),
    /// A disk's identity and content.
    Disk(DiskId, DiskContent),
    /// A filesystem's size and its device's, in bytes.
    Sizes {
        /// How much of the device the filesystem spans, its own structures included.
        filesystem: u64,
        /// The device's size.
        device: u64,
    },
    /// A tool's exit code.
    Exit(u8),
    /// The runtime's word.
    Containers(Containers),
    /// The node's status.
    Node(NodeStatus),
    /// The driver lacks the capability, so it was not called.
    Unsupported,
    /// The volume is published, and its driver has given it to the pod's group.
    GroupApplied,
    /// How a Cinder volume stands.
    CloudVolume(CloudStatus, Holder),
    /// A disk's identity, and each serial number or world-wide name that it gives.
    Serials(DiskId, Vec<String>),
    /// The manager's word on a pod.
    Tenancy(Tenancy),
    /// The volumes that a folder may hold.
    Volumes(Vec<CsiVolume>),
}

impl From<ErrorKind> for Outcome {
    fn from(kind: ErrorKind) -> Self {
        Self::Failed(kind.into())
    }
}

/// One entry of a directory.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Entry {
    /// Its name.
    pub name: FileName,
    /// Its kind, not following a link.
    pub kind: FileKind,
}

/// The kinds of thing that a path can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[non_exhaustive]
pub enum FileKind {
    /// A directory.
    #[strum(to_string = "a directory")]
    Directory,
    /// A regular file.
    #[strum(to_string = "a file")]
    File,
    /// A symbolic link.
    #[strum(to_string = "a symbolic link")]
    Symlink,
    /// A Unix socket.
    #[strum(to_string = "a socket")]
    Socket,
    /// A character device.
    #[strum(to_string = "a character device")]
    CharDevice,
    /// A block device.
    #[strum(to_string = "a block device")]
    BlockDevice,
    /// A named pipe.
    #[strum(to_string = "a named pipe")]
    Pipe,
}

/// How the topmost mount at a path compares with a [`MountSpec`](crate::MountSpec).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum MountMatch {
    /// Nothing is mounted there, or the path does not exist.
    Unmounted,
    /// It is as it should be.
    Same,
    /// It is the right store, but its flags (`ro`, `noatime`…) or its tmpfs size differ. Options
    /// that only the filesystem understands are not compared.
    OtherOptions,
    /// Something else is mounted there.
    OtherStore,
    /// Something is mounted there and answers with errors, as after its server or disk has died.
    Dead,
}

/// What a disk holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum DiskContent {
    /// No signature, and every place where a signature or its backup could be reads as zeros.
    Zeros,
    /// No signature, but not zeros either: a damaged filesystem, an unfinished one, or noise.
    Unrecognised,
    /// A partition table, or several signatures that contradict each other.
    Partitioned,
    /// A finished filesystem, or another format with a signature of its own.
    Filesystem(FsType),
}

/// The runtime's word on a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Containers {
    /// Some container runs.
    Running,
    /// None runs, and none will start unless the pod is called ready again.
    Stopped,
    /// There is no runtime to ask, and nobody has vouched that nothing runs.
    NoRuntime,
}

/// What the manager that runs on a root has to do with a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Tenancy {
    /// It has the pod, and may yet start its containers.
    Current,
    /// It does not have the pod, which came from a file and so may return under the same UID.
    Lapsed,
    /// It does not have the pod, whose UID is an API server's and is never given again.
    Ended,
}

/// The parts of a node's status that concern volumes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NodeStatus {
    /// `volumesInUse`.
    pub in_use: BTreeSet<UniqueName>,
    /// `volumesAttached`, with each volume's device path, which may be empty.
    pub attached: BTreeMap<UniqueName, String>,
}

/// Why an effect failed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Error {
    kind: ErrorKind,
    detail: Option<Arc<str>>,
}

impl Error {
    /// A failure, explained for people by `detail`, which must hold no secret.
    pub fn new(kind: ErrorKind, detail: &str) -> Self {
        Self { kind, detail: Some(detail.into()) }
    }

    /// What the engine may branch on.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self { kind, detail: None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.detail {
            Some(detail) => f.write_str(detail),
            None => self.kind.fmt(f),
        }
    }
}

impl core::error::Error for Error {}

/// The classes of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[non_exhaustive]
pub enum ErrorKind {
    /// `ENOENT`, or missing content.
    #[strum(to_string = "not found")]
    NotFound,
    /// `EEXIST`.
    #[strum(to_string = "already exists")]
    Exists,
    /// `ENOTEMPTY`.
    #[strum(to_string = "not empty")]
    NotEmpty,
    /// `ENOTDIR`.
    #[strum(to_string = "not a directory")]
    NotADirectory,
    /// `EBUSY`.
    #[strum(to_string = "busy")]
    Busy,
    /// `ENOSPC` or `EDQUOT`.
    #[strum(to_string = "no space left")]
    NoSpace,
    /// `EINVAL`.
    #[strum(to_string = "invalid argument")]
    Invalid,
    /// What was verified first is no longer so, and nothing was done.
    #[strum(to_string = "changed since it was read")]
    Changed,
    /// The other side said no: nothing happened, and nothing is running.
    #[strum(to_string = "refused")]
    Refused,
    /// The other side was never asked.
    #[strum(to_string = "unavailable")]
    Unavailable,
    /// The call timed out or broke off. It may have happened, or may yet happen.
    #[strum(to_string = "timed out")]
    Uncertain,
    /// Anything else.
    #[strum(to_string = "input/output error")]
    Other,
}
