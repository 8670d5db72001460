//! What each subject calls for, as a pure function of desired and actual state.
//!
//! There is no node-wide gate. Each subject waits only for the facts that bear on it.

use alloc::sync::Arc;

use mountright_model::{Attach, PodUid, Slot, SourceId, StageFolder, VolumeKind, VolumeSpec};

use super::actual::{Attachment, Device, DeviceState, FolderPhase, Pair, PairState, PodFolder};
use super::desired::{DesiredPair, DesiredVolume};
use super::schedule::{Lock, Scope};
use super::{Reconciler, Wait};
use crate::task::{Attempt, Identity, Owner, Staging, Task};
use crate::{Guard, Subject};

pub(super) enum Plan {
    /// The subject is as it should be.
    Rest,
    Run(Task),
    /// Nothing can be done until this subject, if one is named, has moved on.
    Wait(Wait, Option<Subject>),
    /// Drop the record of a volume that is neither wanted nor staged.
    Forget(StageFolder),
}

impl Plan {
    pub(super) fn removes(&self) -> bool {
        matches!(self, Self::Forget(_) | Self::Run(Task::TearDown(..) | Task::Unstage(..)))
    }
}

fn wait_for(wait: Wait, subject: Subject) -> Plan {
    Plan::Wait(wait, Some(subject))
}

fn wait_to_know(unknown: &Subject) -> Wait {
    if matches!(unknown, Subject::Slot(_)) { Wait::LostIdentity } else { Wait::Scan }
}

impl Reconciler {
    pub(super) fn plan(&self, subject: &Subject) -> Plan {
        let unknown = self.actual.is_unknown(subject);
        match subject {
            Subject::PodList if unknown => Plan::Run(Task::ListPods),
            Subject::StageList if unknown => Plan::Run(Task::ListStages),
            Subject::PodList | Subject::StageList => Plan::Rest,
            Subject::Pod(pod) if unknown => Plan::Run(Task::ScanPod(pod.clone())),
            Subject::Pod(pod) => self.plan_pod(pod),
            Subject::Stage(folder) if unknown => Plan::Run(Task::ScanStage(folder.clone())),
            Subject::Stage(folder) => self.plan_stage(folder),
            Subject::Slot(slot) => self.plan_slot(slot),
            Subject::InUse => self
                .in_use_request()
                .map_or(Plan::Rest, |request| Plan::Run(Task::ReportInUse(request))),
        }
    }

    fn plan_pod(&self, pod: &PodUid) -> Plan {
        if self.actual.is_unknown(&Subject::PodList) {
            return wait_for(Wait::Scan, Subject::PodList);
        }
        let ask_runtime = |folder: &PodFolder| Task::AskRuntime(pod.clone(), folder.owner.clone());
        match (self.actual.folder(pod), self.desired.active_pod(pod)) {
            (None, None) => Plan::Rest,
            (Some(folder), _) if folder.phase == FolderPhase::Retiring => {
                match self.actual.pairs(pod).next() {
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

    pub(super) fn is_loaded(&self, source: &SourceId) -> bool {
        self.loaded.contains(source) || !self.config.guards.has(Guard::WaitForPodList)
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
            Owner::Source(source) => Some(source).filter(|source| !self.is_loaded(source)),
            Owner::Nobody | Owner::Stranger => {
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
            return self.desired.active_pod(&slot.pod).is_some_and(|pod| pod.is_resolved());
        };
        let device = pair.stage.as_ref().and_then(|folder| self.actual.device(folder));
        matches!(&pair.state, PairState::Mismatched(spec) if spec.kind == wanted.spec.kind)
            || (matches!(pair.identity, Identity::Csi(..))
                && pair.identity != Identity::of(&wanted.spec))
            || device.is_some_and(|device| is_mismatched(device, &wanted.spec))
    }

    fn plan_slot(&self, slot: &Slot) -> Plan {
        let pod = || Subject::Pod(slot.pod.clone());
        let pair = self.actual.pair(slot);
        if let Some(pair) = pair {
            let phase = self.actual.folder(&slot.pod).map(|folder| folder.phase);
            if pair.state == PairState::Released || phase == Some(FolderPhase::Retiring) {
                return Plan::Run(Task::TearDown(slot.clone(), pair.identity.clone()));
            }
            if self.is_outdated(slot, pair) {
                return wait_for(Wait::Containers, pod());
            }
        }
        let Some(wanted) = self.desired.pair(slot) else { return Plan::Rest };
        if !self.is_prepared(&slot.pod) {
            return wait_for(Wait::PodFolder, pod());
        }
        if pair.is_some_and(|pair| is_mounted_as(pair, wanted) && !pair.stale) {
            return Plan::Rest;
        }
        let staging = match wanted.stage.as_ref().map(|folder| self.staging(slot, wanted, folder)) {
            None => Staging::Direct,
            Some(Ok(staging)) => staging,
            Some(Err((wait, subject))) => return Plan::Wait(wait, subject),
        };
        let attempt = if pair.is_some() { Attempt::Again } else { Attempt::First };
        Plan::Run(Task::SetUp(slot.clone(), wanted.spec.clone(), staging, attempt))
    }

    /// How a shared volume is staged for `slot`, or what the slot must wait for.
    fn staging(
        &self,
        slot: &Slot,
        wanted: &DesiredPair,
        folder: &StageFolder,
    ) -> Result<Staging, (Wait, Option<Subject>)> {
        let staged = self
            .actual
            .device(folder)
            .and_then(|device| staged_for(device, &wanted.spec).map(|staging| (device, staging)));
        let Some((device, staging)) = staged else {
            // Two pods may mean different things by one local volume, and only one can be served.
            return Err(match self.staged_by(folder) {
                Some(rival) => (Wait::HeldBy(rival.clone()), None),
                None => (Wait::Staging, Some(Subject::Stage(folder.clone()))),
            });
        };
        if wanted.spec.is_exclusive() && self.actual.pair(slot).is_none() {
            if let Some(holder) = device.slots.iter().find(|held| held.pod != slot.pod) {
                return Err((Wait::HeldBy(holder.pod.clone()), None));
            }
            if let Some(unknown) = self.actual.hidden_holder(folder) {
                return Err((wait_to_know(unknown), Some(unknown.clone())));
            }
        }
        Ok(staging)
    }

    fn plan_stage(&self, folder: &StageFolder) -> Plan {
        if self.actual.is_unknown(&Subject::StageList) {
            return wait_for(Wait::Scan, Subject::StageList);
        }
        let device = self.actual.device(folder);
        let Some(volume) = self.desired.volume(folder) else {
            return device.map_or(Plan::Rest, |device| self.plan_unstage(folder, device));
        };
        let Some((_, spec)) = self.leading_pair(volume) else {
            return Plan::Wait(Wait::PodFolder, None);
        };
        match device {
            Some(device) if is_mismatched(device, spec) => self.plan_unstage(folder, device),
            Some(device) if staged_for(device, spec).is_some() => Plan::Rest,
            _ => self.plan_attach_and_stage(folder, volume, spec, device),
        }
    }

    /// The pod whose spec a volume is staged with, and will stay staged with.
    fn staged_by(&self, folder: &StageFolder) -> Option<&PodUid> {
        let device = self.actual.device(folder)?;
        let DeviceState::Staged(..) = device.state else { return None };
        let (slot, spec) = self.leading_pair(self.desired.volume(folder)?)?;
        staged_for(device, spec).map(|_| &slot.pod)
    }

    /// The pair that a volume is staged for. The widest access that is asked for serves every pod.
    fn leading_pair<'a>(
        &'a self,
        volume: &'a DesiredVolume,
    ) -> Option<(&'a Slot, &'a Arc<VolumeSpec>)> {
        let prepared = volume.slots.iter().filter(|slot| self.is_prepared(&slot.pod));
        let specs = prepared.filter_map(|slot| Some((slot, &self.desired.pair(slot)?.spec)));
        specs.max_by_key(|(_, spec)| spec.access)
    }

    fn plan_attach_and_stage(
        &self,
        folder: &StageFolder,
        volume: &DesiredVolume,
        spec: &Arc<VolumeSpec>,
        device: Option<&Device>,
    ) -> Plan {
        let confirmed = device.is_some_and(|it| matches!(it.attachment, Attachment::Confirmed(_)));
        if volume.attach == Attach::Needed && !confirmed {
            return if self.config.cluster.is_none() {
                Plan::Wait(Wait::NoCluster, None)
            } else if !self.in_use.is_reported(&volume.name) {
                wait_for(Wait::InUseReport, Subject::InUse)
            } else if !self.attached_hint.contains(&volume.name) {
                Plan::Wait(Wait::Attachment, None)
            } else {
                Plan::Run(Task::VerifyAttached(folder.clone(), volume.name.clone()))
            };
        }
        let untouched = device.is_none_or(|device| device.state == DeviceState::Unmounted);
        let attempt = if untouched { Attempt::First } else { Attempt::Again };
        Plan::Run(Task::Stage(folder.clone(), spec.clone(), attempt))
    }

    fn plan_unstage(&self, folder: &StageFolder, device: &Device) -> Plan {
        if let Some(slot) = device.slots.first() {
            Plan::Wait(Wait::HeldBy(slot.pod.clone()), None)
        } else if device.state == DeviceState::Unmounted {
            Plan::Forget(folder.clone())
        } else if let Some(unknown) = self.actual.hidden_holder(folder) {
            wait_for(wait_to_know(unknown), unknown.clone())
        } else if device.identity == Identity::Lost {
            Plan::Wait(Wait::LostIdentity, None)
        } else {
            Plan::Run(Task::Unstage(folder.clone(), device.identity.clone()))
        }
    }

    /// A teardown holds a shared volume for its own pod. Anything else holds it for all pods.
    pub(super) fn lock(&self, task: &Task) -> Option<Lock> {
        let (volume, scope) = match task.subject() {
            Subject::Stage(folder) => (folder, Scope::AllPods),
            Subject::Slot(slot) if matches!(task, Task::TearDown(..)) => {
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

pub(super) fn is_mounted_as(pair: &Pair, wanted: &DesiredPair) -> bool {
    matches!(&pair.state, PairState::Mounted(spec) if *spec == wanted.spec)
}

fn is_mismatched(device: &Device, wanted: &VolumeSpec) -> bool {
    matches!(&device.state, DeviceState::Mismatched(spec) if spec.kind == wanted.kind)
}

/// How the device is staged, if that serves `wanted`. A driver stages a volume once for all uses.
fn staged_for(device: &Device, wanted: &VolumeSpec) -> Option<Staging> {
    let DeviceState::Staged(spec, staging) = &device.state else { return None };
    let serves = matches!(wanted.kind, VolumeKind::Csi(_))
        || (spec.kind == wanted.kind
            && spec.persistent == wanted.persistent
            && spec.access >= wanted.access);
    serves.then_some(*staging)
}
