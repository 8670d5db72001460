//! What the reconciler tells of itself. All of it is derived, so it clears with its cause.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::{fmt, mem};

use mountright_model::{
    ObjectName, OuterName, Path, Pod, PodUid, PodVolume, Slot, SourceId, StageFolder, SubPath,
    Unresolved, VolumeSpec, layout,
};
use serde::{Deserialize, Serialize};

use super::Reconciler;
use super::actual::{Attachment, Binding, DeviceState, FolderPhase, PairState};
use super::desired::DesiredPair;
use super::plan::{Plan, is_mounted_as};
use crate::task::Task;
use crate::{Guard, Problem, Subject, TaskKind, volume};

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

impl Reconciler {
    /// The pods that are listed and active.
    pub fn pods(&self) -> impl Iterator<Item = &PodUid> {
        self.desired.pods().filter(|pod| self.desired.active_pod(pod).is_some())
    }

    /// An active pod, as its source lists it.
    pub fn pod(&self, uid: &PodUid) -> Option<&Pod> {
        self.desired.active_pod(uid).map(|wanted| &*wanted.pod)
    }

    /// What has become of an [`Event::SubPathWanted`](mountright_model::Event::SubPathWanted).
    pub fn sub_path_status(&self, slot: &Slot, sub_path: &SubPath) -> SubPathStatus {
        let pair = self.actual.pair(slot).filter(|_| self.is_usable(slot));
        match pair.and_then(|pair| pair.sub_paths.get(sub_path)) {
            None => SubPathStatus::NotAsked,
            Some(Binding::Wanted | Binding::UnderWay) => SubPathStatus::Pending,
            Some(Binding::Bound) => SubPathStatus::Bound(layout::subpath_mount(slot, sub_path)),
            Some(Binding::Failed(problem)) => SubPathStatus::Failed(problem.clone()),
        }
    }

    /// How an active pod's volumes stand. Its containers may start only while it has no hindrance.
    pub fn pod_status(&self, uid: &PodUid) -> Option<PodStatus> {
        let pod = &self.desired.active_pod(uid)?.pod;
        let mut volumes = BTreeMap::new();
        let mut extra_groups = BTreeSet::new();
        for (name, volume) in &pod.volumes {
            let status = match volume {
                PodVolume::Unresolved(why) => VolumeStatus {
                    hindrance: Some(Wait::Spec(why.clone()).into()),
                    ..VolumeStatus::default()
                },
                PodVolume::Resolved(spec) => {
                    let slot = spec.slot(uid);
                    let pair = self.desired.pair(&slot);
                    let status = self.volume_status(&slot, spec, pair);
                    let shared = pair.and_then(|it| self.desired.volume(it.stage.as_ref()?));
                    let gid = shared.and_then(|volume| volume.gid);
                    extra_groups.extend(gid.filter(|_| status.hindrance.is_none()));
                    status
                }
            };
            volumes.insert(name.clone(), status);
        }
        extra_groups.retain(|gid| !pod.supplemental_groups.contains(gid));

        let subject = Subject::Pod(uid.clone());
        // An open question to the runtime must not be overtaken by a container's start.
        let is_asking =
            self.schedule.is_running(&subject) && self.guard(Guard::SerializeIncarnations);
        // Under new containers, a volume that the pod once had could never be released again.
        let mut released =
            self.actual.pairs(uid).filter(|(_, pair)| pair.state == PairState::Released);
        let hindrance = (volumes.values().find_map(|volume| volume.hindrance.clone()))
            .or_else(|| self.hindrance(&subject))
            .or_else(|| released.next().map(|_| Wait::Teardown.into()))
            .or_else(|| is_asking.then(|| Wait::Containers.into()));
        Some(PodStatus { name: pod.name.clone(), hindrance, volumes, extra_groups })
    }

    fn is_usable(&self, slot: &Slot) -> bool {
        let is_as_wanted =
            |pair| self.desired.pair(slot).is_some_and(|it| is_mounted_as(pair, &it.spec));
        self.actual.pair(slot).is_some_and(is_as_wanted)
            && matches!(
                self.plan(&Subject::Slot(slot.clone())),
                Plan::Rest
                    | Plan::Renew
                    | Plan::Run(Task::SetUp(..) | Task::Republish(..) | Task::BindSubPath(..))
            )
    }

    fn volume_status(
        &self,
        slot: &Slot,
        spec: &VolumeSpec,
        pair: Option<&DesiredPair>,
    ) -> VolumeStatus {
        let (subject, usable) = (Subject::Slot(slot.clone()), self.is_usable(slot));
        let refusal = self.desired.pod(&slot.pod).and_then(|pod| pod.refused.get(slot));
        let folder = pair.and_then(|pair| pair.stage.as_ref());
        let device = folder.and_then(|folder| self.actual.device(folder));
        // A capacity is often a round figure that the device never reaches, which is no error.
        // A cloud's is exact, and a claim that waits for it must be told why.
        let is_promised = folder.is_some_and(|folder| {
            matches!(folder, StageFolder::Cinder(_))
                && self.desired.volume(folder).is_some_and(|it| self.resize_asked(it).is_some())
        });
        let growth_problem = folder
            .and_then(|folder| self.schedule.problem(&Subject::Stage(folder.clone())))
            .filter(|problem| is_promised || !matches!(problem, Problem::DeviceTooSmall { .. }));
        let awaits_next_mount = device.is_some_and(|device| device.size.is_offline_only)
            && folder.is_some_and(|folder| self.expansion_due(folder).is_some());
        let growth_problem =
            growth_problem.or(awaits_next_mount.then_some(&Problem::ExpandsOnlyOffline));
        VolumeStatus {
            path: Some(volume::container_path(slot, spec)),
            hindrance: match refusal {
                Some(why) => Some(Wait::Spec(why.clone()).into()),
                None if usable => None,
                None => self.hindrance(&subject),
            },
            refresh_problem: self
                .schedule
                .problem(&subject)
                .or(growth_problem)
                .filter(|_| usable)
                .cloned(),
            size: folder.and_then(|folder| self.desired.volume(folder)?.size).or(spec.size_limit),
            reported_size: device.and_then(|device| device.size.measured),
            device_path: match device.map(|device| &device.attachment) {
                Some(Attachment::Confirmed(path)) if !path.is_empty() => Some(path.clone()),
                _ => None,
            },
        }
    }

    /// What is on the node, or may be, that no active pod wants, and why it is still there.
    pub fn leftovers(&self) -> BTreeMap<Subject, Hindrance> {
        let with_cause = |subject| self.leftover(&subject).map(|why| (subject, why));
        self.actual.subjects().filter_map(with_cause).collect()
    }

    /// Why `subject` is still there, if it is one of the [`leftovers`](Self::leftovers).
    pub fn leftover(&self, subject: &Subject) -> Option<Hindrance> {
        let is_wanted = match subject {
            Subject::Pod(pod) => self.desired.active_pod(pod).is_some(),
            Subject::Stage(folder) => self.desired.volume(folder).is_some(),
            Subject::Slot(slot) => self.desired.pair(slot).is_some(),
            Subject::PodList | Subject::StageList | Subject::InUse => false,
        };
        if is_wanted || !self.actual.has(subject) { None } else { self.hindrance(subject) }
    }

    /// What stands between `subject` and where it should be, followed to the root cause.
    fn hindrance(&self, subject: &Subject) -> Option<Hindrance> {
        let (mut subject, mut followed, mut why) = (subject.clone(), Vec::new(), None);
        // Waits can form a ring, as when a staging and a pod's mount have both lost their record.
        while !followed.contains(&subject) {
            match self.plan(&subject) {
                Plan::Rest | Plan::Renew | Plan::Forget(_) => break,
                Plan::Run(task) => {
                    let problem = self.schedule.problem(&subject).cloned();
                    return Some(Hindrance { wait: wait_for_task(task.kind()), problem });
                }
                Plan::Wait(wait, None) => return Some(wait.into()),
                Plan::Wait(wait, Some(cause)) => {
                    why = why.filter(Hindrance::is_error).or(Some(wait.into()));
                    followed.push(mem::replace(&mut subject, cause));
                }
            }
        }
        why
    }

    /// What the engine holds true of a pod's folder, a node-wide mount or a pod's mount.
    pub fn belief(&self, subject: &Subject) -> Belief {
        let unknown = |subject: Subject| self.actual.is_unknown(&subject);
        let pod_unknown =
            |pod: &PodUid| unknown(Subject::PodList) || unknown(Subject::Pod(pod.clone()));
        let certain = match subject {
            Subject::Pod(pod) | Subject::Slot(Slot { pod, .. }) if pod_unknown(pod) => {
                return Belief::Unscanned;
            }
            Subject::Stage(_) if unknown(Subject::StageList) => return Belief::Unscanned,
            Subject::Pod(pod) => {
                self.actual.folder(pod).map(|it| it.phase == FolderPhase::Prepared)
            }
            Subject::Slot(slot) => {
                self.actual.pair(slot).map(|pair| matches!(pair.state, PairState::Mounted(_)))
            }
            Subject::Stage(folder) => (self.actual.device(folder))
                .filter(|device| device.state != DeviceState::Unmounted)
                .map(|device| matches!(device.state, DeviceState::Staged(..))),
            Subject::PodList | Subject::StageList | Subject::InUse => None,
        };
        match certain {
            None => Belief::Absent,
            Some(false) => Belief::Uncertain,
            Some(true) => Belief::Certain,
        }
    }
}

fn wait_for_task(kind: TaskKind) -> Wait {
    match kind {
        TaskKind::ListPods | TaskKind::ListStages | TaskKind::ScanPod | TaskKind::ScanStage => {
            Wait::Scan
        }
        TaskKind::Prepare => Wait::PodFolder,
        TaskKind::AskRuntime | TaskKind::AskManager => Wait::Containers,
        TaskKind::ReportInUse => Wait::InUseReport,
        TaskKind::VerifyAttached | TaskKind::Attach => Wait::Attachment,
        TaskKind::Stage | TaskKind::Grow | TaskKind::Expand | TaskKind::WriteClaim => Wait::Staging,
        TaskKind::SetUp | TaskKind::Republish | TaskKind::BindSubPath => Wait::SetUp,
        TaskKind::Sweep
        | TaskKind::Unstage
        | TaskKind::Detach
        | TaskKind::Vacate
        | TaskKind::Unpublish
        | TaskKind::TearDown => Wait::Teardown,
    }
}
