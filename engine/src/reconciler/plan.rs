//! What each subject calls for, as a pure function of desired and actual state.
//!
//! There is no node-wide gate. Each subject waits only for the facts that bear on it.

use alloc::sync::Arc;

use mountright_model::{PodUid, Republish, Slot, SourceId, StageFolder, VolumeKind, VolumeSpec};

use super::actual::{Binding, FolderPhase, Pair, PairState, PodFolder};
use super::desired::DesiredPair;
use super::schedule::{Lock, Scope};
use super::{Reconciler, Wait};
use crate::task::{Attempt, Circumstances, Company, Identity, Owner, Staging, Task};
use crate::{Guard, Subject};

pub(super) enum Plan {
    /// The subject is as it should be.
    Rest,
    /// The same, until its timer says that it is to be renewed.
    Renew,
    Run(Task),
    /// Nothing can be done until this subject, if one is named, has moved on.
    Wait(Wait, Option<Subject>),
    /// Drop the record of a volume that is neither wanted nor staged.
    Forget(StageFolder),
}

impl Plan {
    pub(super) fn removes(&self) -> bool {
        matches!(
            self,
            Self::Forget(_) | Self::Run(Task::TearDown(..) | Task::Unstage(..) | Task::Detach(..))
        )
    }

    pub(super) fn repeats(&self) -> bool {
        matches!(self, Self::Run(Task::Republish(..)))
    }
}

pub(super) fn wait_for(wait: Wait, subject: Subject) -> Plan {
    Plan::Wait(wait, Some(subject))
}

impl Reconciler {
    pub(super) fn plan(&self, subject: &Subject) -> Plan {
        let unknown = self.actual.is_unknown(subject);
        match subject {
            Subject::PodList if unknown => Plan::Run(Task::ListPods),
            Subject::StageList if unknown => Plan::Run(Task::ListStages),
            Subject::PodList | Subject::StageList => Plan::Rest,
            Subject::Pod(pod) if unknown => Plan::Run(Task::ScanPod(pod.clone())),
            Subject::Stage(folder) if unknown => Plan::Run(Task::ScanStage(folder.clone())),
            _ if !self.config.mandate.is_manage() => self.plan_cleaning(subject),
            Subject::Pod(pod) => self.plan_pod(pod),
            Subject::Stage(folder) => self.plan_stage(folder),
            Subject::Slot(slot) => self.plan_slot(slot),
            Subject::InUse => self
                .in_use_request()
                .map_or(Plan::Rest, |request| Plan::Run(Task::ReportInUse(request))),
        }
    }

    pub(super) fn plan_pod(&self, pod: &PodUid) -> Plan {
        if self.actual.is_unknown(&Subject::PodList) {
            return wait_for(Wait::Scan, Subject::PodList);
        }
        let ask_runtime = |folder: &PodFolder| Task::AskRuntime(pod.clone(), folder.owner.clone());
        match (self.actual.folder(pod), self.desired.active_pod(pod)) {
            (None, None) => Plan::Rest,
            (Some(folder), _) if folder.phase == FolderPhase::Retiring => {
                match self
                    .actual
                    .pairs(pod)
                    .next()
                    .filter(|_| self.guard(Guard::SweepAfterTeardown))
                {
                    Some((slot, _)) => wait_for(Wait::Teardown, Subject::Slot(slot.clone())),
                    None => Plan::Run(Task::Sweep(pod.clone())),
                }
            }
            (Some(folder), None) => match self.reason_to_keep(pod, &folder.owner) {
                Some(wait) => Plan::Wait(wait, None),
                None => Plan::Run(ask_runtime(folder)),
            },
            (Some(folder), Some(wanted)) if self.is_prepared(pod) => {
                if self.outdated_slots(pod).next().is_none() {
                    Plan::Rest
                } else if self.is_loaded(&wanted.source) {
                    Plan::Run(ask_runtime(folder))
                } else {
                    Plan::Wait(Wait::Source(wanted.source.clone()), None)
                }
            }
            (_, Some(wanted)) => Plan::Run(Task::Prepare(pod.clone(), wanted.source.clone())),
        }
    }

    /// The sources that have not listed all their pods, or can no longer say what they lack.
    pub fn unloaded_sources(&self) -> impl Iterator<Item = &SourceId> {
        self.config.sources.difference(&self.loaded)
    }

    pub(super) fn is_loaded(&self, source: &SourceId) -> bool {
        self.loaded.contains(source) || !self.guard(Guard::WaitForPodList)
    }

    /// Why a pod that is not listed as active may not be gone after all.
    pub(super) fn reason_to_keep(&self, pod: &PodUid, owner: &Owner) -> Option<Wait> {
        if self.desired.pod(pod).is_some() {
            return None;
        }
        let unloaded = match owner {
            Owner::Source(source) if !self.config.sources.contains(source) => {
                return Some(Wait::OtherSource(source.clone()));
            }
            Owner::Source(source) if self.guard(Guard::GatePerSource) => {
                Some(source).filter(|source| !self.is_loaded(source))
            }
            Owner::Source(_) | Owner::Nobody | Owner::Stranger => {
                self.config.sources.iter().find(|source| !self.is_loaded(source))
            }
        };
        unloaded.cloned().map(Wait::Source)
    }

    /// Whether the pod is wanted, and its folder is ready for volumes.
    pub(super) fn is_prepared(&self, pod: &PodUid) -> bool {
        let (Some(folder), Some(wanted)) = (self.actual.folder(pod), self.desired.active_pod(pod))
        else {
            return false;
        };
        folder.phase == FolderPhase::Prepared
            && matches!(&folder.owner, Owner::Source(source) if *source == wanted.source)
    }

    /// The volumes that a live pod has and no longer wants as they are.
    pub(super) fn outdated_slots(&self, pod: &PodUid) -> impl Iterator<Item = &Slot> {
        let pairs = self.actual.pairs(pod);
        pairs.filter(|(slot, pair)| self.is_outdated(slot, pair)).map(|(slot, _)| slot)
    }

    fn is_outdated(&self, slot: &Slot, pair: &Pair) -> bool {
        if pair.state == PairState::Released {
            return false;
        }
        let Some(wanted) = self.desired.pair(slot) else {
            // An unresolved volume may be this very one.
            return self
                .desired
                .active_pod(&slot.pod)
                .is_some_and(|pod| pod.is_resolved() || !self.guard(Guard::UnresolvedIsWanted));
        };
        // A mount whose record is lost may hold the volume, and so stands in a remount's way.
        let stage = if pair.identity == Identity::Lost { &wanted.stage } else { &pair.stage };
        let device = stage.as_ref().and_then(|folder| self.actual.device(folder));
        matches!(&pair.state, PairState::Mismatched(spec) if is_same_store(spec, &wanted.spec))
            || (matches!(pair.identity, Identity::Csi(..) | Identity::Cinder(_))
                && pair.identity != Identity::of(&wanted.spec))
            || device.is_some_and(|device| self.is_mismatched(device, &wanted.spec))
    }

    fn plan_slot(&self, slot: &Slot) -> Plan {
        let pod = || Subject::Pod(slot.pod.clone());
        let pair = self.actual.pair(slot);
        if let Some(pair) = pair {
            if pair.state == PairState::Released || self.actual.is_retiring(&slot.pod) {
                return self.plan_teardown(slot, pair);
            }
            if self.is_outdated(slot, pair) {
                return wait_for(Wait::Containers, pod());
            }
        }
        let Some(wanted) = self.desired.pair(slot) else { return Plan::Rest };
        if !self.is_prepared(&slot.pod) {
            return wait_for(Wait::PodFolder, pod());
        }
        if let Some(pair) = pair.filter(|pair| is_mounted_as(pair, &wanted.spec)) {
            // A bind is of the newest content, but does not wait for a refresh that keeps failing.
            let is_outworn = pair.stale && wanted.payload().is_some();
            let may_bind =
                !is_outworn || self.schedule.problem(&Subject::Slot(slot.clone())).is_some();
            let mut parts =
                pair.sub_paths.iter().filter(|(_, binding)| **binding == Binding::Wanted);
            if let Some((part, _)) = parts.next().filter(|_| may_bind) {
                return Plan::Run(Task::BindSubPath(
                    slot.clone(),
                    wanted.spec.clone(),
                    part.clone(),
                ));
            } else if wanted.spec.kind.csi().is_some() {
                return self.plan_republish(slot, pair, wanted);
            } else if !pair.stale {
                return Plan::Rest;
            }
        }
        let (staging, company) =
            match wanted.stage.as_ref().map(|it| self.staging(slot, &wanted.spec, it)) {
                None => (Staging::Direct, Company::Alone),
                Some(Ok(found)) => found,
                Some(Err((wait, subject))) => return Plan::Wait(wait, subject),
            };
        let attempt = match pair {
            None => Attempt::First,
            Some(_) if self.actual.is_unknown(&Subject::Slot(slot.clone())) => {
                Attempt::OverLostRecord
            }
            Some(_) => Attempt::Again,
        };
        let writes = !wanted.spec.mount_options().contains("ro");
        let growth = wanted.stage.as_ref().filter(|_| writes).and_then(|it| self.expansion_due(it));
        Plan::Run(Task::SetUp(
            slot.clone(),
            wanted.spec.clone(),
            Circumstances { staging, attempt, company, growth },
        ))
    }

    fn plan_republish(&self, slot: &Slot, pair: &Pair, wanted: &DesiredPair) -> Plan {
        let is_staged = |folder| self.staging(slot, &wanted.spec, folder).is_ok();
        if wanted.republished().is_none() {
            Plan::Rest
        } else if !pair.stale {
            Plan::Renew
        } else if wanted.stage.as_ref().is_none_or(is_staged) {
            Plan::Run(Task::Republish(slot.clone(), wanted.spec.clone()))
        } else {
            Plan::Rest
        }
    }

    pub(super) fn plan_teardown(&self, slot: &Slot, pair: &Pair) -> Plan {
        if pair.identity == Identity::Lost && !self.guard(Guard::TearDownWithoutRecord) {
            return Plan::Wait(Wait::LostIdentity, None);
        }
        let mut identity = &pair.identity;
        // A block volume's only record is in its own folder.
        if let Some(folder @ StageFolder::CsiBlock(_)) = &pair.stage {
            let scans = [Subject::StageList, Subject::Stage(folder.clone())];
            if let Some(scan) = scans.into_iter().find(|it| self.actual.is_unknown(it)) {
                return wait_for(Wait::Scan, scan);
            }
            identity = self.actual.device(folder).map_or(identity, |device| &device.identity);
        }
        let teardown = || Plan::Run(Task::TearDown(slot.clone(), identity.clone()));
        self.plan_lost(slot).unwrap_or_else(teardown)
    }

    /// A teardown holds a shared volume for its own pod. Any other change holds it for all pods.
    pub(super) fn lock(&self, task: &Task) -> Option<Lock> {
        if let Task::Unpublish(slot, volume) = task {
            return Some(Lock {
                volume: volume.stage_folder(),
                scope: Scope::Pod(slot.pod.clone()),
            });
        }
        let (volume, scope) = match task.subject() {
            // The in-use report waits for every scan, so none may wait for a call that can hang.
            _ if task.is_scan() => return None,
            _ if matches!(task, Task::WriteClaim(..)) => return None,
            Subject::Stage(folder) => (folder, Scope::AllPods),
            Subject::Slot(slot) if matches!(task, Task::Vacate(_) | Task::TearDown(..)) => {
                (self.actual.pair(&slot)?.stage.clone()?, Scope::Pod(slot.pod))
            }
            Subject::Slot(slot) => (self.desired.pair(&slot)?.stage.clone()?, Scope::AllPods),
            Subject::PodList | Subject::StageList | Subject::Pod(_) | Subject::InUse => {
                return None;
            }
        };
        Some(Lock { volume, scope })
    }
}

/// Whether the pair is mounted as `wanted` asks. Its content and its size change in place, and
/// what a driver is told only in passing is no part of the mount.
pub(super) fn is_mounted_as(pair: &Pair, wanted: &Arc<VolumeSpec>) -> bool {
    let fixed_part = |spec: &VolumeSpec| {
        let mut spec = spec.clone();
        if let VolumeKind::Content(content) = &mut spec.kind {
            content.payload.projections.clear();
        } else if let VolumeKind::Csi(csi) | VolumeKind::CsiBlock(csi) = &mut spec.kind {
            (csi.stage_secret, csi.publish_secret, csi.expand_secret) = (None, None, None);
            (csi.pod_context, csi.tokens) = Default::default();
            csi.republish = Republish::Never;
        }
        if let Some(volume) = &mut spec.persistent {
            (volume.capacity, volume.claim, volume.claim_name) = (None, None, None);
        }
        spec
    };
    matches!(&pair.state, PairState::Mounted(spec) if spec == wanted || fixed_part(spec) == fixed_part(wanted))
}

/// Whether a mount that cannot serve one of these cannot serve the other.
pub(super) fn is_same_store(one: &VolumeSpec, other: &VolumeSpec) -> bool {
    match one.kind.csi().zip(other.kind.csi()) {
        Some((one, other)) => one.volume == other.volume,
        None => one.kind == other.kind,
    }
}
