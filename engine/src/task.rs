//! What passes between the two layers: the task that an operation is given, and what it found.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use mountright_model::{
    Cinder, CinderId, Claim, CsiVolume, Label, Lifecycle, Local, NodeStatus, PodUid, Slot,
    SourceId, StageFolder, SubPath, UniqueName, VolumeSpec,
};
use serde::{Deserialize, Serialize};

/// What an operation works on. At most one runs for a subject, so this also names the operation
/// and its timer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Subject {
    /// The list of pod folders.
    PodList,
    /// The list of staging folders.
    StageList,
    /// One pod's folder.
    Pod(PodUid),
    /// One shared volume's node-wide mount.
    Stage(StageFolder),
    /// One volume in one pod.
    Slot(Slot),
    /// The node's `volumesInUse`.
    InUse,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PodList => f.write_str("the pod folders"),
            Self::StageList => f.write_str("the staging folders"),
            Self::Pod(pod) => write!(f, "pod {pod}"),
            Self::Stage(folder) => folder.fmt(f),
            Self::Slot(slot) => slot.fmt(f),
            Self::InUse => f.write_str("the volumes in use"),
        }
    }
}

/// Everything that an operation needs to know.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::EnumDiscriminants)]
#[strum_discriminants(name(TaskKind), vis(pub), non_exhaustive)]
#[strum_discriminants(
    derive(Hash, Serialize, Deserialize, strum::Display),
    strum(serialize_all = "kebab-case")
)]
#[strum_discriminants(doc = "What an operation does to its [`Subject`].")]
pub(crate) enum Task {
    /// Lists the pod folders.
    ListPods,
    /// Lists the staging folders.
    ListStages,
    /// Reads what a pod's folder holds.
    ScanPod(PodUid),
    /// Reads which volume a staging folder holds.
    ScanStage(StageFolder),
    /// Makes a pod's folder and records its source.
    Prepare(PodUid, SourceId),
    /// Gets the runtime's word that a pod has stopped.
    AskRuntime(PodUid, Owner),
    /// Removes a pod's folder.
    Sweep(PodUid),
    /// Writes the node's `volumesInUse`.
    ReportInUse(InUseRequest),
    /// Confirms that a volume is attached.
    VerifyAttached(StageFolder, UniqueName),
    /// Takes a Cinder volume one step towards being attached, and finds its disk once it is.
    Attach(CinderId, Approach),
    /// Takes it one step towards being detached.
    Detach(CinderId, Approach),
    /// Makes a shared volume's node-wide mount.
    Stage(StageFolder, Arc<VolumeSpec>, Attempt),
    /// Measures a staged filesystem, and grows it to this many bytes if it is smaller.
    Grow(StageFolder, Growable, u64),
    /// Has a CSI driver expand a volume to this many bytes, through one pod's mount of it.
    Expand(StageFolder, Slot, Arc<VolumeSpec>, u64),
    /// Writes a grown volume's size into its claim's status.
    WriteClaim(StageFolder, Claim, u64),
    /// Removes a shared volume's node-wide mount.
    Unstage(StageFolder, Identity, Demand),
    /// Makes a volume ready in a pod's folder, or brings its content up to date.
    SetUp(Slot, Arc<VolumeSpec>, Circumstances),
    /// Repeats the call that published a ready CSI volume.
    Republish(Slot, Arc<VolumeSpec>),
    /// Binds a part of a ready volume for one container.
    BindSubPath(Slot, Arc<VolumeSpec>, SubPath),
    /// Unmounts a pod's CSI mount whose record is lost, and keeps its folder.
    Vacate(Slot),
    /// Tells a driver that a volume, which such a mount may have been, is not published there.
    Unpublish(Slot, CsiVolume),
    /// Removes a volume from a pod's folder.
    TearDown(Slot, Identity),
    /// Gets the word of the root's own manager, and then the runtime's, that a pod is gone for good.
    AskManager(PodUid, Owner, Listing),
}

impl Task {
    pub(crate) fn kind(&self) -> TaskKind {
        self.into()
    }

    pub(crate) fn is_scan(&self) -> bool {
        matches!(self, Self::ListPods | Self::ListStages | Self::ScanPod(_) | Self::ScanStage(_))
    }

    pub(crate) fn subject(&self) -> Subject {
        match self {
            Self::ListPods => Subject::PodList,
            Self::ListStages => Subject::StageList,
            Self::ReportInUse(_) => Subject::InUse,
            Self::ScanPod(pod)
            | Self::Prepare(pod, _)
            | Self::AskRuntime(pod, _)
            | Self::AskManager(pod, ..)
            | Self::Sweep(pod) => Subject::Pod(pod.clone()),
            Self::Attach(id, _) | Self::Detach(id, _) => {
                Subject::Stage(StageFolder::Cinder(id.clone()))
            }
            Self::ScanStage(folder)
            | Self::VerifyAttached(folder, _)
            | Self::Stage(folder, ..)
            | Self::Grow(folder, ..)
            | Self::Expand(folder, ..)
            | Self::WriteClaim(folder, ..)
            | Self::Unstage(folder, ..) => Subject::Stage(folder.clone()),
            Self::SetUp(slot, ..)
            | Self::Republish(slot, _)
            | Self::BindSubPath(slot, ..)
            | Self::Vacate(slot)
            | Self::Unpublish(slot, _)
            | Self::TearDown(slot, _) => Subject::Slot(slot.clone()),
        }
    }
}

/// What the reconciler knows that a set-up cannot see for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Circumstances {
    pub(crate) staging: Staging,
    pub(crate) attempt: Attempt,
    pub(crate) company: Company,
    /// The size that a CSI driver is to expand the volume to before any container uses it.
    pub(crate) growth: Option<u64>,
}

/// What is known of a Cinder volume before the cloud is asked about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Approach {
    Fresh,
    /// It may be mounted, as after a restart.
    MaybeMounted,
    /// The cloud has accepted this very change, so finding it not begun means that it failed.
    Accepted,
}

/// A filesystem that the node grows itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Growable {
    Local(Local),
    Cinder(Cinder),
}

/// Whether a volume that no listed pod wants may be wanted all the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Demand {
    None,
    /// A source has not listed all its pods, or a claim could not be looked up.
    Unknown,
}

/// What its source says of a pod that is not active.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Listing {
    /// It has ended, or is being deleted.
    Listed,
    Unlisted,
}

/// Which other pods hold the volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Company {
    Alone,
    /// Only pods with the same `fsGroup`.
    SameGroup,
    /// Pods that a change of group could lock out.
    Others,
}

/// Whether anything of a volume may be in place before a set-up begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Attempt {
    /// Nothing is, so the set-up may roll back all that it finds.
    First,
    Again,
    /// Something is, whose record is lost, and it may be another volume.
    OverLostRecord,
}

/// Where a pod's mount comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Staging {
    /// Straight from the volume's source.
    Direct,
    /// From the node-wide mount.
    Mounted,
}

/// Who may retire a pod's folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Owner {
    /// The source that its record names.
    Source(SourceId),
    /// It has no record and holds nothing: we crashed while making or removing it.
    Nobody,
    /// It has no usable record, so another manager may have made it.
    Stranger,
}

/// What a teardown needs to know beyond the names in the path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Identity {
    /// Nothing: no driver is involved.
    Plain,
    /// The volume, and the label that it is mounted with.
    Csi(CsiVolume, Lifecycle, Option<Label>),
    /// The Cinder volume that a pod's mount is of.
    Cinder(CinderId),
    /// A CSI folder with no record and no mount point. No driver knows of it.
    Husk,
    /// A CSI folder that a driver may have been told of, with no usable record.
    Lost,
}

impl Identity {
    pub(crate) fn of(spec: &VolumeSpec) -> Self {
        let Some(csi) = spec.kind.csi() else {
            return spec.kind.cinder().cloned().map_or(Self::Plain, Self::Cinder);
        };
        Self::Csi(csi.volume.clone(), Lifecycle::of(spec), spec.label.clone())
    }

    pub(crate) fn volume(&self) -> Option<&CsiVolume> {
        if let Self::Csi(volume, ..) = self { Some(volume) } else { None }
    }
}

/// What `volumesInUse` must hold after a write.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct InUseRequest {
    /// Volumes known to be attachable.
    pub(crate) claimed: BTreeSet<UniqueName>,
    /// Volumes found on disk, which count if the node's status names them. Each has the folder that
    /// its name leads to, which is its own unless it is a block volume.
    pub(crate) undecided: BTreeMap<StageFolder, StageFolder>,
    pub(crate) others: Others,
}

/// What becomes of entries that the engine knows nothing about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Others {
    Keep,
    Drop,
}

/// What a successful operation found.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Finding {
    Done,
    Pods(Vec<PodUid>),
    Stages(Vec<StageFolder>),
    Pod(Owner, Vec<(Slot, Identity)>),
    Stage(Identity),
    /// The node's status as the write left it.
    Reported(NodeStatus),
    /// The volume's device path.
    Attached(String),
    Staged(Staging),
    /// The filesystem's size in bytes.
    Size(u64),
    Expansion(Expansion),
}

/// What a driver made of a request for this many bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Expansion {
    Done(u64),
    /// It does not expand on nodes.
    Unsupported(u64),
    /// It will not while the volume is in use.
    InUse,
}
