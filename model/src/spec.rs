//! What a pod asks for.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    CsiVolume, FsType, InnerName, MountOptions, ObjectKind, ObjectName, ObjectRef, OuterName, Path,
    Payload, Plugin, PodUid, RelativePath, Slot, StageFolder, UniqueName,
};

/// A pod, reduced to what its volumes need.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pod {
    /// Its identity.
    pub uid: PodUid,
    /// Its name, for people.
    pub name: ObjectName,
    /// Whether it still wants its volumes.
    pub phase: PodPhase,
    /// The volumes that some container uses.
    pub volumes: BTreeMap<OuterName, PodVolume>,
    /// The groups that its security context already adds to each process.
    pub supplemental_groups: BTreeSet<u32>,
}

impl Pod {
    /// An active pod without volumes.
    pub fn new(uid: PodUid, name: ObjectName) -> Self {
        let (volumes, supplemental_groups) = Default::default();
        Self { uid, name, phase: PodPhase::Active, volumes, supplemental_groups }
    }
}

/// Whether a listed pod still wants its volumes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum PodPhase {
    /// It does.
    Active,
    /// It is marked for deletion, or has finished for good. Containers may still run.
    Ending,
}

/// One entry of a pod's volume list, after its claim has been looked up.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PodVolume {
    /// Everything needed to set it up is known.
    Resolved(Arc<VolumeSpec>),
    /// It cannot be set up, which does not mean that it is unwanted.
    Unresolved(Unresolved),
}

/// Why a pod's volume has no spec.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Unresolved {
    /// Its claim or PersistentVolume is missing, unbound or could not be read.
    #[error("{0}")]
    Lookup(Arc<str>),
    /// It needs this kind of volume or this feature, which is not built.
    #[error("{0} is not supported")]
    Unsupported(Arc<str>),
    /// Its definition is wrong, or does not fit this node.
    #[error("{0}")]
    Invalid(Arc<str>),
}

/// One volume as one pod asks for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct VolumeSpec {
    /// Its name on disk.
    pub inner: InnerName,
    /// What it is.
    pub kind: VolumeKind,
    /// Whether the pod may write to it.
    pub access: Access,
    /// What its PersistentVolume adds, if it came through a claim.
    pub persistent: Option<Persistent>,
    /// How many bytes of the node's own disk it may use. Recorded, but not enforced.
    pub size_limit: Option<u64>,
}

impl VolumeSpec {
    /// A writable volume that the pod declares itself.
    pub fn new(inner: InnerName, kind: VolumeKind) -> Self {
        Self { inner, kind, access: Access::ReadWrite, persistent: None, size_limit: None }
    }

    /// Its place in the folder of `pod`.
    pub fn slot(&self, pod: &PodUid) -> Slot {
        Slot { pod: pod.clone(), plugin: self.kind.plugin(), inner: self.inner.clone() }
    }

    /// Its node-wide place, if it is staged once for all the pods that use it.
    pub fn stage_folder(&self) -> Option<StageFolder> {
        match &self.kind {
            VolumeKind::Local(_) => Some(StageFolder::Local(self.inner.clone())),
            VolumeKind::Csi(csi) => self.persistent.as_ref().map(|_| csi.volume.stage_folder()),
            VolumeKind::EmptyDir(_) | VolumeKind::HostPath(_) | VolumeKind::Content(_) => None,
        }
    }

    /// Its name across the node. Pods that share a volume agree on it.
    pub fn unique_name(&self, pod: &PodUid) -> UniqueName {
        let (plugin, inner) = (self.kind.plugin(), &self.inner);
        match (&self.kind, &self.persistent) {
            (VolumeKind::Csi(csi), Some(_)) => csi.volume.unique_name(),
            (VolumeKind::Local(_), _) => UniqueName(format!("{plugin}/{inner}").into()),
            _ => UniqueName(format!("{plugin}/{pod}-{inner}").into()),
        }
    }

    /// Whether something must attach it to the node first.
    pub fn attach(&self) -> Attach {
        match (&self.kind, &self.persistent) {
            (VolumeKind::Csi(csi), Some(_)) => csi.attach,
            _ => Attach::NotNeeded,
        }
    }

    /// Its PersistentVolume's mount options, and `ro` if it is read-only.
    pub fn mount_options(&self) -> MountOptions {
        let options = self.persistent.as_ref().map(|volume| volume.mount_options.clone());
        options.unwrap_or_default().with_access(self.access)
    }

    /// Whether only one pod at a time may hold it.
    pub fn is_exclusive(&self) -> bool {
        let modes = self.persistent.as_ref().map(|volume| &volume.access_modes[..]);
        modes == Some(&[AccessMode::ReadWriteOncePod])
    }
}

/// Whether a mount can be written to. The wider access is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Access {
    /// It cannot.
    ReadOnly,
    /// It can.
    ReadWrite,
}

/// Whether a volume must be attached to the node before it is staged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Attach {
    /// It must.
    Needed,
    /// It need not.
    NotNeeded,
}

/// What a PersistentVolume says beyond its source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Persistent {
    /// Its capacity in bytes.
    pub capacity: Option<u64>,
    /// Its access modes, in the order written.
    pub access_modes: alloc::vec::Vec<AccessMode>,
    /// Its mount options.
    pub mount_options: MountOptions,
    /// The group that pods need in order to use it.
    pub gid: Option<u32>,
}

/// A PersistentVolume's access mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::EnumString)]
#[non_exhaustive]
pub enum AccessMode {
    /// Writable by one node.
    ReadWriteOnce,
    /// Readable by many nodes.
    ReadOnlyMany,
    /// Writable by many nodes.
    ReadWriteMany,
    /// Writable by one pod.
    ReadWriteOncePod,
}

/// The kinds of volume.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum VolumeKind {
    /// Scratch space that lives as long as the pod.
    EmptyDir(Medium),
    /// A path on the host, used in place.
    HostPath(HostPath),
    /// The keys of a ConfigMap or a Secret, as files.
    Content(Content),
    /// A directory or a block device on this node.
    Local(Local),
    /// A filesystem that a CSI driver mounts.
    Csi(Csi),
}

impl VolumeKind {
    /// The plugin responsible for it.
    pub fn plugin(&self) -> Plugin {
        match self {
            Self::EmptyDir(_) => Plugin::EmptyDir,
            Self::HostPath(_) => Plugin::HostPath,
            Self::Content(content) => match content.payload.object.kind {
                ObjectKind::ConfigMap => Plugin::ConfigMap,
                ObjectKind::Secret => Plugin::Secret,
            },
            Self::Local(_) => Plugin::Local,
            Self::Csi(_) => Plugin::Csi,
        }
    }
}

/// What holds a pod's own files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Medium {
    /// The root's filesystem.
    Disk,
    /// A tmpfs.
    Memory {
        /// Its size in bytes, or the kernel's default.
        size: Option<u64>,
    },
}

/// A hostPath volume.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HostPath {
    /// The path.
    pub path: Path,
    /// What must be there.
    pub expected: HostPathType,
}

/// What a hostPath volume demands of its path.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::EnumString,
)]
#[non_exhaustive]
pub enum HostPathType {
    /// Nothing.
    #[default]
    #[strum(serialize = "")]
    Unchecked,
    /// A directory, which is made with its parents if missing.
    DirectoryOrCreate,
    /// A directory.
    Directory,
    /// A file, which is made if missing. Its directory must exist.
    FileOrCreate,
    /// A file.
    File,
    /// A Unix socket.
    Socket,
    /// A character device.
    CharDevice,
    /// A block device.
    BlockDevice,
}

/// A configMap or secret volume.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Content {
    /// Its files.
    pub payload: Payload,
    /// What holds them.
    pub medium: Medium,
    /// Where containers mount other volumes inside this one. They get it read-only, so the
    /// mount points must exist beforehand.
    pub nested_mounts: BTreeSet<RelativePath>,
}

impl Content {
    /// `payload` on `medium`, with nothing mounted inside.
    pub fn new(payload: Payload, medium: Medium) -> Self {
        Self { payload, medium, nested_mounts: BTreeSet::new() }
    }
}

/// A local volume.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Local {
    /// A directory or a block device on the host.
    pub path: Path,
    /// The filesystem that a device has or gets.
    pub filesystem: FsType,
    /// What the operator says of a device that has no signature.
    pub provenance: Provenance,
}

impl Local {
    /// The directory or ext4 device at `path`.
    pub fn new(path: Path) -> Self {
        Self { path, filesystem: FsType::ext4(), provenance: Provenance::Unknown }
    }
}

/// What the operator says of a disk on which no signature is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Provenance {
    /// Nothing: it is formatted only if it reads as zeros.
    Unknown,
    /// It holds no data, though it may read as noise.
    VouchedBlank,
}

/// A CSI volume.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Csi {
    /// Its driver and handle.
    pub volume: CsiVolume,
    /// Whether its driver attaches volumes. An inline volume is never attached.
    pub attach: Attach,
    /// The filesystem to ask for.
    pub filesystem: Option<FsType>,
    /// Its volume context.
    pub attributes: BTreeMap<String, String>,
    /// The Secret to pass when staging.
    pub stage_secret: Option<ObjectRef>,
    /// The Secret to pass when publishing.
    pub publish_secret: Option<ObjectRef>,
}

impl Csi {
    /// `volume`, with no parameters.
    pub fn new(volume: CsiVolume, attach: Attach) -> Self {
        let attributes = BTreeMap::new();
        Self {
            volume,
            attach,
            filesystem: None,
            attributes,
            stage_secret: None,
            publish_secret: None,
        }
    }
}
