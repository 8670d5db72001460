//! Why an operation did not succeed.

use alloc::sync::Arc;

use mountright_model::{CloudStatus, Error, FileKind, FsType, InstanceId, Path, Plugin};
use serde::{Deserialize, Serialize};

/// Why an operation did not succeed. It will be tried again for as long as it is called for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// An effect failed.
    #[error("cannot {action}: {cause}")]
    Effect {
        /// The effect, in words.
        action: Arc<str>,
        /// Its failure.
        cause: Error,
    },
    /// A path that the volume names does not exist.
    #[error("{0} does not exist")]
    Missing(Path),
    /// A path that the volume names is not what it should be.
    #[error("{path} is {found}, not {expected}")]
    WrongKind {
        /// The path.
        path: Path,
        /// What it is.
        found: FileKind,
        /// What it should be, in words.
        expected: Arc<str>,
    },
    /// A disk can be neither mounted nor safely formatted.
    #[error("refusing {0}: {1}")]
    DiskRefused(Path, DiskRefusal),
    /// Something else, or something dead, is mounted where the volume belongs.
    #[error("the mount at {0} is dead or is not this volume")]
    OtherStore(Path),
    /// A fresh read of the node's status does not list the volume as attached.
    #[error("the volume is not attached to this node")]
    NotAttached,
    /// The cloud, or the guest, has not finished.
    #[error("{0}")]
    AwaitingCloud(CloudWait),
    /// The cloud will not attach or detach a volume.
    #[error("{0}")]
    Cloud(CloudTrouble),
    /// Unstaging would give up an interrupted format that a pod may yet want finished.
    #[error("its disk was being formatted, and not every pod that may want it is known yet")]
    FormatUnfinished,
    /// The device is smaller than its PersistentVolume says, so it is looked at again later.
    #[error("the device is smaller than its volume's capacity")]
    DeviceTooSmall {
        /// The filesystem's size in bytes.
        size: u64,
    },
    /// Its driver will not expand the volume under running containers.
    #[error("its driver will not expand it while it is in use, so that waits for its next mount")]
    ExpandsOnlyOffline,
    /// The pod's containers still run.
    #[error("the pod's containers still run")]
    ContainersRunning,
    /// Another manager made the pod's folder, and no runtime can say that the pod has stopped.
    #[error("another manager made this pod's folder, and there is no runtime to ask about it")]
    NoRuntime,
    /// The interpreter broke its contract, or the operation panicked.
    #[error("internal error: {0}")]
    Internal(Arc<str>),
    /// The manager that runs on the root still has the pod.
    #[error("the root's manager still has this pod")]
    StillManaged,
    /// The pod has stopped, but it is not gone for good, and the root's manager runs.
    #[error("it is safe only with the root's manager stopped")]
    ManagerRuns,
    /// The pod has a volume that only a kubelet can let go of.
    #[error("it has a volume of {0}, whose node-wide mount only a kubelet can undo")]
    ForeignPlugin(Plugin),
}

/// What a Cinder volume waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum CloudWait {
    /// The attachment that the cloud has accepted.
    #[error("the cloud is attaching it")]
    Attachment,
    /// The detachment that the cloud has accepted.
    #[error("the cloud is detaching it")]
    Detachment,
    /// The end of some other change.
    #[error("the volume's status is {0}")]
    Busy(CloudStatus),
    /// The compute service to agree with the block storage service.
    #[error("the cloud still lists it for this instance")]
    Listing,
    /// The time after which a request to attach it, which got no answer, can no longer begin.
    #[error("a request to attach it got no answer, and may be queued for half an hour")]
    LateAttachment,
    /// Its disk, with its own serial number.
    #[error("it is attached, but its disk has not appeared")]
    Disk,
}

/// Why the cloud does not do what a Cinder volume needs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum CloudTrouble {
    /// It has no such volume.
    #[error("the cloud has no such volume")]
    NoSuchVolume,
    /// Another instance has the volume, and it is never taken from there.
    #[error("it is attached to instance {0}")]
    HeldBy(InstanceId),
    /// The volume is in an error state.
    #[error("the volume's status is {0}")]
    Broken(CloudStatus),
    /// It accepted an attachment, and gave it up.
    #[error("the cloud failed to attach it")]
    AttachFailed,
    /// It accepted a detachment, and gave it up.
    #[error("the cloud failed to detach it")]
    DetachFailed,
}

/// Why a disk is left untouched.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum DiskRefusal {
    /// It has no signature, and does not read as zeros.
    #[error("it has no filesystem signature but is not blank, so it may hold damaged data")]
    NotBlank,
    /// It has a partition table.
    #[error("it holds a partition table or conflicting signatures")]
    Partitioned,
    /// It needs formatting, and the volume is read-only.
    #[error("it has no filesystem, and the volume is read-only")]
    BlankAndReadOnly,
    /// Its name has passed to another disk since its serial number was read.
    #[error("it is another disk by now")]
    Replaced,
    /// `fsck` left errors uncorrected.
    #[error("fsck found errors that it could not correct")]
    Corrupt,
    /// It would not mount as the type asked for, and holds another.
    #[error("filesystem mismatch: it holds {found}, and the volume asks for {wanted}")]
    Mismatch {
        /// What it holds.
        found: FsType,
        /// What the volume asks for.
        wanted: FsType,
    },
}
