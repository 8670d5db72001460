//! What the engine asks of the outside world.

use alloc::collections::BTreeSet;
use alloc::sync::Arc;
use core::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    Access, CinderId, Claim, CsiVolume, DiskContent, DiskId, FsType, Mode, MountOptions, MountSpec,
    NfsExport, Path, Payload, PodUid, Record, RecordKind, RelativePath, Slot, StageFolder,
    UniqueName, VolumeSpec, layout,
};

/// One system call, one run of a tool, one remote call, or one piece of bulk work that may be left
/// half done.
///
/// An interpreter performs exactly what is asked, once: it never retries, reorders or decides. The
/// answer is [`Done`](crate::Outcome::Done) unless another is named, and any effect may answer
/// [`Failed`](crate::Outcome::Failed).
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::EnumDiscriminants)]
#[strum_discriminants(name(EffectKind), non_exhaustive)]
#[strum_discriminants(derive(PartialOrd, Ord, Hash, strum::Display, strum::VariantArray))]
#[strum_discriminants(doc = "An [`Effect`] without its arguments.")]
#[non_exhaustive]
pub enum Effect {
    /// Asks what is at a path. Answers `Kind` or `Absent`.
    Stat(Path),
    /// Lists a directory, sorted by name, without touching what is mounted on its entries.
    /// Answers `Entries` or `Absent`.
    ListDir(Path),
    /// Reads a symbolic link that names a sibling. Answers `Name`, `Absent`, or `Damaged` if it is
    /// no link or points elsewhere.
    ReadLink(Path),
    /// Reads a record. Answers `Record`, `Absent` or `Damaged`; one in a newer format is a failure.
    ReadRecord(Path, RecordKind),
    /// Makes a directory and its missing parents, each with exactly this mode. A directory that
    /// exists is left as it is.
    MakeDirs(Path, Mode),
    /// Makes an empty file with exactly this mode. A file that exists is left as it is.
    MakeFile(Path, Mode),
    /// Makes an empty file, or sets the time of the one that is there to now.
    Stamp(Path),
    /// Asks whether a stamp is at least this many seconds old. Answers `Done`, `Different` if it is
    /// younger, or `Absent`.
    CheckAge(Path, u32),
    /// Creates or truncates a file, mode 0644, and writes a record to it. Nothing is synced.
    WriteRecord(Path, Record),
    /// Makes a file's content, or a directory's entries, survive a power cut.
    Sync(Path),
    /// Makes a symbolic link with this target. Fails with `Exists` if the name is taken.
    Symlink(Path, RelativePath),
    /// Renames a file or a link, replacing what is at `to`.
    Rename {
        /// The old path.
        from: Path,
        /// The new path.
        to: Path,
    },
    /// Removes a file or a link, if there is one.
    RemoveFile(Path),
    /// Removes an empty directory, if there is one. Fails with `Busy` on a mount point, with
    /// `NotEmpty`, or with `NotADirectory`.
    RemoveDir(Path),
    /// Removes a path and what is below it, if it exists, following no link. Answers `Done`, or
    /// `StoppedAtMount` with the first mount point met, which may be the path itself.
    RemoveTree(Path, Removal, AtMount),
    /// Renames a path into the quarantine folder, which is made with mode 0700 if missing, under a
    /// name that is not taken.
    Quarantine(Path),
    /// Makes a directory, mode 0755, in this one, under a fresh name that starts with `..`.
    /// Answers `Name`.
    MakeVersionDir(Path),
    /// Writes a payload's files into an empty directory, with directories of mode 0755 between.
    /// Fails with `NotFound` if content is missing, or `Unavailable` if that cannot be known.
    WritePayload(Path, Payload),
    /// Compares a directory with a payload: paths, modes and bytes. Answers `Same` or `Different`,
    /// and fails as [`Effect::WritePayload`] does.
    ComparePayload(Path, Payload),
    /// Compares the topmost mount at a path with what should be there. Answers `Mount`.
    InspectMount(MountSpec),
    /// Lists the mount points at or below a path, once for each mount, without touching them.
    /// Answers `Paths`.
    ListMounts(Path),
    /// Mounts a new tmpfs. Fails with `Invalid` if the kernel refuses an option.
    MountMemory(Path, MountOptions),
    /// Binds a directory, without the mounts below it.
    Bind {
        /// The directory.
        source: Path,
        /// The mount point.
        target: Path,
    },
    /// Mounts a disk's filesystem. Fails with `Changed` if the path names another disk by now.
    MountDisk {
        /// The disk.
        disk: Disk,
        /// The type to mount it as.
        filesystem: FsType,
        /// The mount point.
        target: Path,
        /// The options.
        options: MountOptions,
    },
    /// Changes the options of a mount in place. For a bind, it changes that mount alone.
    Remount(MountSpec),
    /// Removes the topmost mount at a path, if there is one. Fails with `Busy` if it is in use.
    Unmount(Path),
    /// Runs `mount -t nfs`, with the options if there are any.
    MountNfs(NfsExport, Path, MountOptions),
    /// As [`Effect::Unmount`], but fails with `Uncertain` if that takes more than a minute.
    UnmountRemote(Path),
    /// As [`Effect::Unmount`], with `MNT_FORCE`.
    ForceUnmount(Path),
    /// Binds a part of a volume, holding one descriptor from finding the part to binding it.
    ///
    /// Links are followed only while they stay inside the volume: a part that would leave it fails
    /// with `Invalid`. Directories that are missing are made, with the mode of the volume's top.
    /// The mount point must not exist, and is made to suit: a directory 0750, or a file 0640.
    BindSubPath {
        /// The volume's top directory.
        volume: Path,
        /// The part.
        path: RelativePath,
        /// The mount point.
        target: Path,
    },
    /// Asks whether a directory itself has the group and its permissions. Answers `Same` or
    /// `Different`.
    InspectGroup(Path, Grant),
    /// Gives a tree to a group, children before parents and the top last, following no link and
    /// entering no mount below the top. A failure is the effect's only if it is the top's.
    GrantGroup(Path, Grant),
    /// Follows the links to a block device. Answers `Paths` with its own path, or `Absent`, and
    /// fails with `Invalid` if it is no block device.
    ResolveDevice(Path),
    /// Makes a symbolic link to a device's absolute path, where nothing need be yet. Fails with
    /// `Exists` if the name is taken.
    LinkDevice {
        /// The device.
        device: Path,
        /// The link.
        link: Path,
    },
    /// Binds a block device onto a file.
    BindDevice {
        /// The device.
        device: Path,
        /// The file.
        target: Path,
    },
    /// Attaches a loop device to a path, unless it has one. That keeps the device there open.
    PinDevice(Path),
    /// Detaches each loop device that was attached to this very path, if there are any.
    UnpinDevice(Path),
    /// Measures a mounted filesystem and its device. Answers `Sizes`.
    MeasureFilesystem(MountedDisk),
    /// Grows a mounted filesystem to fill its device, with `resize2fs`, `xfs_growfs -d` or
    /// `btrfs filesystem resize max`. Both effects fail with `Invalid` for any other type.
    GrowFilesystem(MountedDisk),
    /// Reads which disk a block device is, and what it holds. Answers `Disk`. A read that fails is
    /// a failure, never a blank disk.
    ProbeDisk(Path),
    /// Makes a filesystem. Holding one descriptor throughout, it first probes again, and fails with
    /// `Changed` unless it finds the same disk with the same content.
    FormatDisk {
        /// The disk.
        disk: Disk,
        /// What it must still hold.
        expected: DiskContent,
        /// The type to make.
        filesystem: FsType,
    },
    /// Runs `fsck -a`, after checking the disk's identity. Answers `Exit`.
    CheckFilesystem(Disk),
    /// Calls `NodeStageVolume`. Answers `Unsupported`, with no call, if the driver does not stage.
    CsiStage(CsiCall, Arc<VolumeSpec>),
    /// Calls `NodePublishVolume`. The driver makes the mount point. Fails with `Exists` if
    /// something else is published there. Answers `GroupApplied` if the driver was given the
    /// volume's [`mount_group`](crate::Csi::mount_group).
    CsiPublish(CsiCall, Arc<VolumeSpec>),
    /// Calls `NodeUnpublishVolume`.
    CsiUnpublish(CsiCall),
    /// Calls `NodeUnstageVolume`. Answers `Unsupported` as [`Effect::CsiStage`] does.
    CsiUnstage(CsiCall),
    /// Calls `NodeExpandVolume` on a published volume, for this many bytes. Answers `Unsupported`,
    /// with no call, if the driver does not expand on nodes. Fails with `Busy` if it will not
    /// while the volume is in use.
    CsiExpand(CsiCall, Arc<VolumeSpec>, u64),
    /// Reads a Cinder volume. Answers `CloudVolume` or `Absent`. This and the next three fail as a
    /// [`CloudCall`](crate::CloudCall) does.
    ReadCloudVolume(CinderId),
    /// Asks whether the compute service lists a volume for this instance. Answers `Done` or `Absent`.
    ReadCloudAttachment(CinderId),
    /// Has the cloud begin to attach a volume to this instance.
    AttachCloudVolume(CinderId),
    /// Has the cloud begin to detach a volume from this instance.
    DetachCloudVolume(CinderId),
    /// Does one thing towards making a new disk appear.
    ProbeBus(BusProbe),
    /// Follows each of a volume's [links](CinderId::link_names) that leads to a block device.
    /// Answers `Paths`, with each device once. A link may be out of date.
    FindCloudDisk(CinderId),
    /// Reads what a block device itself says that it is. Answers `Serials`.
    ReadSerials(Path),
    /// Has the kernel read a disk's size again, if its bus does not announce a change.
    RescanDisk(Disk),
    /// Opens a disk exclusively, and closes it. Fails with `Busy` if it is mounted anywhere.
    CheckDiskIdle(Disk),
    /// Sets the capacity in a claim's status to this many bytes, unless it is that large already,
    /// and clears its marks of a pending resize. Fails with `NotFound` if the claim was replaced.
    WriteClaimSize(Claim, u64),
    /// Asks whether any container of a pod runs. Answers `Containers`.
    AskRuntime(PodUid),
    /// Reads the node's status from the API server, not from a cache. Answers `Node`.
    ReadNode,
    /// As [`Effect::ReadNode`], and remembers the version for the next [`Effect::WriteInUse`].
    ReadNodeForUpdate,
    /// Replaces `volumesInUse`. Fails with `Changed` unless the node is still at the version
    /// remembered. It moves the version on even if the list is the same, so that no earlier write
    /// can land afterwards.
    WriteInUse(BTreeSet<UniqueName>),
    /// Asks whether the manager that runs on this root has a pod. Answers `Tenancy`.
    AskManager(PodUid),
    /// Looks in the mount table and the cluster for the CSI volume of a folder whose record is
    /// lost. Answers `Volumes`, with none if neither can be read.
    NameVolume(Unnamed),
}

/// A folder whose CSI record is lost.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Unnamed {
    /// A staging folder. If its name is a digest, any guess may be offered, since that proves one.
    Stage(StageFolder),
    /// A pod's mount.
    Slot(Slot),
}

impl Unnamed {
    /// Where the record should be.
    pub fn record(&self) -> Path {
        match self {
            Self::Stage(folder) => layout::stage_record_dir(folder),
            Self::Slot(slot) => layout::slot_dir(slot),
        }
        .join(layout::CSI_RECORD)
    }
}

/// The steps of [`Effect::ProbeBus`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[non_exhaustive]
pub enum BusProbe {
    /// Writes `- - -` to the `scan` of every SCSI host.
    #[strum(to_string = "rescan the SCSI hosts")]
    RescanScsi,
    /// Runs `udevadm trigger` for block devices.
    #[strum(to_string = "trigger udev")]
    TriggerUdev,
    /// Runs `udevadm settle`.
    #[strum(to_string = "wait for udev")]
    SettleUdev,
}

/// What [`Effect::RemoveTree`] may remove.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Removal {
    /// Files, links and directories.
    Everything,
    /// Directories that hold nothing else. If other things remain and no mount was met anywhere
    /// in the tree, the effect fails with `NotEmpty`.
    DirectoriesOnly,
    /// The same, and empty regular files, which is what the mount point of a file is.
    MountPoints,
}

/// What [`Effect::RemoveTree`] does at a mount point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AtMount {
    /// It checks for one, binds from the same filesystem included, and stops there.
    Stop,
    /// It does not check, like `rm -r`. Asked for only by an engine with a guard switched off.
    Unchecked,
}

/// A block device, and the disk that was found there.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Disk {
    /// The device's path.
    pub device: Path,
    /// The disk's identity.
    pub id: DiskId,
}

/// A filesystem on a device, and where it is mounted.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MountedDisk {
    /// The device's path. An effect fails with `Changed` if that is not what is mounted.
    pub device: Path,
    /// The mount point.
    pub target: Path,
    /// The filesystem's type.
    pub filesystem: FsType,
}

/// A group, and what it is to be allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Grant {
    /// The group.
    pub gid: u32,
    /// Whether it may write.
    pub access: Access,
}

impl Grant {
    /// The bits to add to the mode of anything but a directory or a link.
    pub fn file_bits(self) -> Mode {
        Mode(if self.access == Access::ReadWrite { 0o660 } else { 0o440 })
    }

    /// The bits to add to a directory's mode.
    pub fn directory_bits(self) -> Mode {
        Mode(self.file_bits().0 | 0o2110)
    }
}

/// What every call to a CSI driver names.
///
/// A call fails with `Refused` if the driver says that nothing happened, with `Unavailable` if the
/// driver was never asked, and with `Uncertain` if it may have happened or may yet happen.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CsiCall {
    /// The volume.
    pub volume: CsiVolume,
    /// The mount point.
    pub target: Path,
}

impl Effect {
    /// Which effect this is.
    pub fn kind(&self) -> EffectKind {
        self.into()
    }
}

/// A phrase that completes "cannot …". It shows no option, attribute or content.
impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stat(path) => write!(f, "look at {path}"),
            Self::ListDir(path) => write!(f, "list {path}"),
            Self::ReadLink(path) | Self::ReadRecord(path, _) => write!(f, "read {path}"),
            Self::MakeDirs(path, _) | Self::MakeFile(path, _) => write!(f, "make {path}"),
            Self::Stamp(path) => write!(f, "stamp {path}"),
            Self::CheckAge(path, _) => write!(f, "read the age of {path}"),
            Self::WriteRecord(path, _) => write!(f, "write {path}"),
            Self::Sync(path) => write!(f, "sync {path}"),
            Self::Symlink(path, _) => write!(f, "link {path}"),
            Self::Rename { to, .. } => write!(f, "put {to} in place"),
            Self::RemoveFile(path) | Self::RemoveDir(path) => write!(f, "remove {path}"),
            Self::RemoveTree(path, ..) => write!(f, "clear {path}"),
            Self::Quarantine(path) => write!(f, "quarantine {path}"),
            Self::MakeVersionDir(path) => write!(f, "make a new version in {path}"),
            Self::WritePayload(_, payload) => write!(f, "write the files of {payload}"),
            Self::ComparePayload(_, payload) => write!(f, "compare with {payload}"),
            Self::InspectMount(mount) => write!(f, "inspect the mount at {}", mount.target),
            Self::ListMounts(path) => write!(f, "list the mounts under {path}"),
            Self::MountMemory(target, _) => write!(f, "mount a tmpfs at {target}"),
            Self::Bind { source, target } => write!(f, "bind {source} at {target}"),
            Self::MountDisk { disk, .. } => write!(f, "mount {}", disk.device),
            Self::Remount(mount) => write!(f, "remount {}", mount.target),
            Self::Unmount(path) | Self::UnmountRemote(path) => write!(f, "unmount {path}"),
            Self::ForceUnmount(path) => write!(f, "unmount {path} by force"),
            Self::MountNfs(export, ..) => write!(f, "mount {export}"),
            Self::BindSubPath { volume, path, .. } => {
                write!(f, "bind the subPath {path} of {volume}")
            }
            Self::InspectGroup(path, _) => write!(f, "read the group of {path}"),
            Self::GrantGroup(path, grant) => write!(f, "give {path} to group {}", grant.gid),
            Self::ResolveDevice(device) => write!(f, "find the block device {device}"),
            Self::LinkDevice { link, .. } => write!(f, "link {link}"),
            Self::BindDevice { device, target } => write!(f, "bind {device} at {target}"),
            Self::PinDevice(path) => write!(f, "attach a loop device to {path}"),
            Self::UnpinDevice(path) => write!(f, "detach the loop device of {path}"),
            Self::MeasureFilesystem(disk) => write!(f, "measure the filesystem on {}", disk.device),
            Self::GrowFilesystem(disk) => write!(f, "grow the filesystem on {}", disk.device),
            Self::ProbeDisk(device) => write!(f, "probe {device}"),
            Self::FormatDisk { disk, .. } => write!(f, "format {}", disk.device),
            Self::CheckFilesystem(disk) => write!(f, "check the filesystem on {}", disk.device),
            Self::CsiStage(..) => f.write_str("call NodeStageVolume"),
            Self::CsiPublish(..) => f.write_str("call NodePublishVolume"),
            Self::CsiUnpublish(_) => f.write_str("call NodeUnpublishVolume"),
            Self::CsiUnstage(_) => f.write_str("call NodeUnstageVolume"),
            Self::CsiExpand(..) => f.write_str("call NodeExpandVolume"),
            Self::ReadCloudVolume(id) => write!(f, "read Cinder volume {id}"),
            Self::ReadCloudAttachment(_) => f.write_str("list this instance's attachments"),
            Self::AttachCloudVolume(id) => write!(f, "attach Cinder volume {id}"),
            Self::DetachCloudVolume(id) => write!(f, "detach Cinder volume {id}"),
            Self::ProbeBus(step) => step.fmt(f),
            Self::FindCloudDisk(id) => write!(f, "look for the disk of Cinder volume {id}"),
            Self::ReadSerials(device) => write!(f, "read the serial number of {device}"),
            Self::RescanDisk(disk) => write!(f, "rescan {}", disk.device),
            Self::CheckDiskIdle(disk) => write!(f, "open {} exclusively", disk.device),
            Self::WriteClaimSize(claim, _) => write!(f, "write the size of claim {}", claim.name),
            Self::AskRuntime(_) => f.write_str("ask the container runtime"),
            Self::ReadNode | Self::ReadNodeForUpdate => f.write_str("read the node's status"),
            Self::WriteInUse(_) => f.write_str("write volumesInUse"),
            Self::AskManager(_) => f.write_str("ask the root's manager"),
            Self::NameVolume(place) => write!(f, "find what {} said", place.record()),
        }
    }
}
