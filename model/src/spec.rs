//! What a pod asks for.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::sync::Arc;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::{
    Container, ContainerLabel, ContainerName, Csi, InnerName, Label, MountOptions, ObjectName,
    ObjectRef, OuterName, PodUid, Slot, StageFolder, UniqueName, VolumeKind,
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
    /// Its `fsGroup`, which each process gets too.
    pub fs_group: Option<u32>,
    /// Its containers of every sort, and where they want the volumes.
    pub containers: BTreeMap<ContainerName, Container>,
}

impl Pod {
    /// An active pod without volumes.
    pub fn new(uid: PodUid, name: ObjectName) -> Self {
        let (volumes, supplemental_groups, fs_group, containers) = Default::default();
        Self {
            uid,
            name,
            phase: PodPhase::Active,
            volumes,
            supplemental_groups,
            fs_group,
            containers,
        }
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
    /// The group that is to own its files, if the pod has an `fsGroup` that applies to it.
    pub fs_group: Option<FsGroup>,
    /// What each container that mounts it, and has SELinux options, asks for.
    pub container_labels: Vec<ContainerLabel>,
    /// The label to mount it with. The engine decides this, and ignores what a source says.
    pub label: Option<Label>,
}

/// A pod's `fsGroup`, as it applies to one volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FsGroup {
    /// The group.
    pub gid: u32,
    /// When the volume's files are gone through.
    pub policy: GroupPolicy,
}

/// A pod's `fsGroupChangePolicy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum GroupPolicy {
    /// Each time the volume is mounted.
    Always,
    /// Only if its top directory lacks the group or its permissions.
    OnRootMismatch,
}

impl VolumeSpec {
    /// A writable volume that the pod declares itself.
    pub fn new(inner: InnerName, kind: VolumeKind) -> Self {
        let (persistent, size_limit, fs_group, container_labels, label) = Default::default();
        Self {
            inner,
            kind,
            access: Access::ReadWrite,
            persistent,
            size_limit,
            fs_group,
            container_labels,
            label,
        }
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
            VolumeKind::CsiBlock(_) => Some(StageFolder::CsiBlock(self.inner.clone())),
            VolumeKind::LocalBlock(_) => Some(StageFolder::LocalBlock(self.inner.clone())),
            VolumeKind::Cinder(_) | VolumeKind::CinderBlock(_) => {
                self.kind.cinder().cloned().map(StageFolder::Cinder)
            }
            VolumeKind::EmptyDir(_)
            | VolumeKind::HostPath(_)
            | VolumeKind::Content(_)
            | VolumeKind::Nfs(_) => None,
        }
    }

    /// Its name across the node. Pods that share a volume agree on it.
    pub fn unique_name(&self, pod: &PodUid) -> UniqueName {
        let (plugin, inner) = (self.kind.plugin(), &self.inner);
        match (&self.kind, &self.persistent) {
            (VolumeKind::Csi(csi) | VolumeKind::CsiBlock(csi), Some(_)) => csi.volume.unique_name(),
            (VolumeKind::Local(_) | VolumeKind::LocalBlock(_), _) => {
                UniqueName(format!("{plugin}/{inner}").into())
            }
            (kind, _) => UniqueName(match kind.cinder() {
                Some(id) => format!("{plugin}/{id}").into(),
                None => format!("{plugin}/{pod}-{inner}").into(),
            }),
        }
    }

    /// Whether the controller must attach it to the node first.
    pub fn attach(&self) -> Attach {
        match (&self.kind, &self.persistent) {
            (VolumeKind::Csi(csi) | VolumeKind::CsiBlock(csi), Some(_)) => csi.attach,
            _ => Attach::NotNeeded,
        }
    }

    /// Its PersistentVolume's mount options, `ro` if it is read-only, and its label.
    pub fn mount_options(&self) -> MountOptions {
        let options = self.persistent.as_ref().map(|volume| volume.mount_options.clone());
        let options = options.unwrap_or_default().with_access(self.access);
        match &self.label {
            Some(label) => options.with(&format!("context=\"{label}\"")),
            None => options,
        }
    }

    /// Whether pods get it as a device, and not as a filesystem.
    pub fn is_block(&self) -> bool {
        self.kind.plugin().is_block()
    }

    /// The ConfigMaps, Secrets and tokens that setting it up reads.
    pub fn objects(&self) -> impl Iterator<Item = &ObjectRef> {
        let content = if let VolumeKind::Content(it) = &self.kind { Some(it) } else { None };
        let files = content.into_iter().flat_map(|content| content.payload.objects());
        files.chain(self.kind.csi().into_iter().flat_map(Csi::objects))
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
    pub access_modes: Vec<AccessMode>,
    /// Its mount options.
    pub mount_options: MountOptions,
    /// The group that pods need in order to use it.
    pub gid: Option<u32>,
    /// The name of its claim, wherever that is written.
    pub claim_name: Option<ObjectName>,
    /// Its claim, if an API server holds that.
    pub claim: Option<Claim>,
}

/// A claim that an API server holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Claim {
    /// Its name.
    pub name: ObjectName,
    /// What tells it from another claim of that name.
    pub uid: Arc<str>,
    /// The capacity in its status, in bytes.
    pub size: Option<u64>,
    /// Whether nodes are to expand the volume to its PersistentVolume's capacity.
    pub resize: Resize,
}

/// What a claim's status asks of the nodes that have its volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Resize {
    /// Nothing: the volume has its size, or the resize controller has not finished its part.
    NotAsked,
    /// To expand the volume, unless they have already.
    Asked,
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
