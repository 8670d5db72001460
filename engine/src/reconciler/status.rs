//! The terms in which the reconciler tells of itself.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use mountright_model::{ObjectName, OuterName, Path, PodUid, SourceId, Unresolved};
use serde::{Deserialize, Serialize};

use crate::Problem;

/// How many distinct errors are told of one pod.
const MOST_ERRORS: usize = 10;

/// An active pod's volumes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PodStatus {
    /// The pod's name.
    pub name: ObjectName,
    /// What keeps its containers from starting. With none, the pod is ready.
    pub hindrance: Option<Hindrance>,
    /// Its volumes, by the names in its spec.
    pub volumes: BTreeMap<OuterName, VolumeStatus>,
    /// The groups that its ready volumes need and its security context lacks.
    pub extra_groups: BTreeSet<u32>,
}

/// One volume of one pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct VolumeStatus {
    /// What to give a container, once the volume is resolved.
    pub path: Option<Path>,
    /// Why it is not ready. With none, it is.
    pub hindrance: Option<Hindrance>,
    /// Why the content or the size of a ready volume could not be brought up to date.
    pub refresh_problem: Option<Problem>,
    /// The size that it should have, or its limit, in bytes.
    pub size: Option<u64>,
    /// The size that its filesystem was measured to have, or that its driver has expanded it to, in
    /// bytes.
    pub reported_size: Option<u64>,
    /// The device that it is attached as.
    pub device_path: Option<String>,
}

/// What something waits for, and the last error on the way there.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hindrance {
    /// What it waits for.
    pub wait: Wait,
    /// Why that last failed, if it did.
    pub problem: Option<Problem>,
}

/// What something waits for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Wait {
    /// A usable spec.
    Spec(Unresolved),
    /// The scan of what is on disk.
    Scan,
    /// The pod's folder.
    PodFolder,
    /// An API server, without which nothing attaches the volume.
    NoCluster,
    /// Access to the cloud, without which nothing attaches or detaches a Cinder volume.
    NoCloud,
    /// The controller, which does not serve a node that attaches its own disks.
    NoController,
    /// The volume to be reported in use.
    InUseReport,
    /// The volume to be attached.
    Attachment,
    /// The node-wide mount.
    Staging,
    /// This pod to let go of the volume.
    HeldBy(PodUid),
    /// The pods that have the volume with another SELinux label to go.
    Label,
    /// The volume's set-up.
    SetUp,
    /// This source to list all its pods.
    Source(SourceId),
    /// A source that this run does not have, and that alone may retire the pod.
    OtherSource(SourceId),
    /// The runtime's word that the pod's containers have stopped.
    Containers,
    /// A teardown.
    Teardown,
    /// Anything that names the volume, whose record is lost.
    LostIdentity,
    /// The root's own manager to be stopped.
    OtherManager,
}

/// How a part of a volume stands that a container has asked for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum SubPathStatus {
    /// It has not been asked for since the volume was set up, or the volume is not ready.
    NotAsked,
    /// It is being checked or bound.
    Pending,
    /// It is bound at this path.
    Bound(Path),
    /// It could not be bound. Asking again tries again.
    Failed(Problem),
}

/// What the engine holds true of a pod's folder or a mount.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Belief {
    /// It has not looked yet.
    Unscanned,
    /// It is not there.
    Absent,
    /// It may be there, in part or whole.
    Uncertain,
    /// It is in place.
    Certain,
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Spec(why) => why.fmt(f),
            Self::Scan => f.write_str("waiting for the scan of the root"),
            Self::PodFolder => f.write_str("waiting for the pod's folder"),
            Self::NoCluster => f.write_str("it must be attached, which needs an API server"),
            Self::NoCloud => f.write_str("a Cinder volume needs a node that has --os-cloud"),
            Self::NoController => f.write_str(
                "its CSI driver needs the attach/detach controller, \
                 which leaves out a node that attaches its own disks (--os-cloud)",
            ),
            Self::InUseReport => f.write_str("waiting to be reported in use"),
            Self::Attachment => f.write_str("waiting to be attached"),
            Self::Staging => f.write_str("waiting to be staged"),
            Self::HeldBy(pod) => write!(f, "pod {pod} holds it"),
            Self::Label => f.write_str("another pod uses it with a different SELinux label"),
            Self::SetUp => f.write_str("waiting to be set up"),
            Self::Source(source) => write!(f, "waiting for {source} to list all its pods"),
            Self::OtherSource(source) => write!(f, "only its own source, {source}, may retire it"),
            Self::Containers => f.write_str("waiting for the pod's containers to stop"),
            Self::Teardown => f.write_str("waiting for a teardown"),
            Self::OtherManager => Problem::ManagerRuns.fmt(f),
            Self::LostIdentity => {
                f.write_str("a CSI record is lost, and nothing else names its volume")
            }
        }
    }
}

impl fmt::Display for Hindrance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.problem {
            Some(problem) => problem.fmt(f),
            None => self.wait.fmt(f),
        }
    }
}

impl Hindrance {
    /// Whether something has gone wrong, as opposed to taking its time.
    pub fn is_error(&self) -> bool {
        self.problem.as_ref().is_some_and(|problem| {
            !matches!(problem, Problem::ContainersRunning | Problem::AwaitingCloud(_))
        }) || matches!(
            self.wait,
            Wait::Spec(_)
                | Wait::NoCluster
                | Wait::NoCloud
                | Wait::NoController
                | Wait::HeldBy(_)
                | Wait::Label
                | Wait::LostIdentity
        )
    }
}

impl From<Wait> for Hindrance {
    fn from(wait: Wait) -> Self {
        Self { wait, problem: None }
    }
}

impl PodStatus {
    /// The pod's errors, sorted and distinct, and at most ten.
    pub fn errors(&self) -> Vec<String> {
        let errors = self.volumes.iter().filter_map(|(name, volume)| match volume {
            VolumeStatus { hindrance: Some(why), .. } if why.is_error() => {
                Some(format!("{name}: {why}"))
            }
            VolumeStatus { refresh_problem: Some(why), .. } => Some(format!("{name}: {why}")),
            VolumeStatus { .. } => None,
        });
        errors.collect::<BTreeSet<_>>().into_iter().take(MOST_ERRORS).collect()
    }
}
