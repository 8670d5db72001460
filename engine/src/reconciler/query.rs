//! What the reconciler answers about itself. All of it is derived, so it clears with its cause.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::mem;

use mountright_model::{Pod, PodUid, PodVolume, Slot, StageFolder, SubPath, VolumeSpec, layout};

use super::actual::{Attachment, Binding, DeviceState, FolderPhase, PairState};
use super::desired::DesiredPair;
use super::plan::{Plan, is_mounted_as};
use super::{Belief, Hindrance, PodStatus, Reconciler, SubPathStatus, VolumeStatus, Wait};
use crate::task::Task;
use crate::{Guard, Problem, Subject, TaskKind, volume};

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
