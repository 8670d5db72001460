//! What a shared volume calls for, and what it has to offer each of its pods.

use alloc::sync::Arc;

use mountright_model::{Attach, Label, PodUid, Slot, StageFolder, VolumeSpec};

use super::actual::{Attachment, Device, DeviceState, MountLabel};
use super::desired::DesiredVolume;
use super::plan::{Plan, is_same_store, wait_for};
use super::{Reconciler, Wait};
use crate::task::{Attempt, Company, Demand, Identity, Staging, Task};
use crate::{Attacher, Guard, Selinux, Subject};

fn wait_to_know(unknown: &Subject) -> Wait {
    if matches!(unknown, Subject::Slot(_)) { Wait::LostIdentity } else { Wait::Scan }
}

impl Reconciler {
    pub(super) fn plan_stage(&self, folder: &StageFolder) -> Plan {
        if self.actual.is_unknown(&Subject::StageList) {
            return wait_for(Wait::Scan, Subject::StageList);
        }
        let device = self.actual.device(folder);
        let Some(volume) = self.desired.volume(folder) else {
            return device.map_or(Plan::Rest, |device| self.plan_unstage(folder, device));
        };
        let Some((_, spec)) = self.leading_pair(folder, volume) else {
            return Plan::Wait(Wait::PodFolder, None);
        };
        match device.map(|device| (device, self.staged_for(device, spec))) {
            Some((device, _)) if self.is_mismatched(device, spec) => {
                self.plan_unstage(folder, device)
            }
            Some((_, Some(staging))) => {
                self.plan_growth(folder, spec, staging).map_or(Plan::Rest, Plan::Run)
            }
            Some((device, None)) if self.has_lost_its_label(device, spec) => {
                self.plan_unstage_as(folder, device, Identity::of(spec))
            }
            Some((_, None)) | None => self.plan_attach_and_stage(folder, volume, spec, device),
        }
    }

    fn plan_attach_and_stage(
        &self,
        folder: &StageFolder,
        volume: &DesiredVolume,
        spec: &Arc<VolumeSpec>,
        device: Option<&Device>,
    ) -> Plan {
        if let Some(plan) = spec.kind.cinder().and_then(|id| self.plan_attach(id, spec, device)) {
            return plan;
        }
        let confirmed = device.is_some_and(|it| {
            matches!(it.attachment, Attachment::Confirmed(_))
                && it.name().as_ref() == Some(&volume.name)
        });
        if volume.attach == Attach::Needed && !confirmed {
            return if self.config.attacher == Attacher::Node {
                Plan::Wait(Wait::NoController, None)
            } else if self.config.cluster.is_none() {
                Plan::Wait(Wait::NoCluster, None)
            } else if !self.in_use.is_reported(&volume.name)
                && self.guard(Guard::ReportBeforeStaging)
            {
                wait_for(Wait::InUseReport, Subject::InUse)
            } else if !self.attached_hint.contains(&volume.name) {
                Plan::Wait(Wait::Attachment, None)
            } else {
                Plan::Run(Task::VerifyAttached(folder.clone(), volume.name.clone()))
            };
        }
        let attempt = match device.filter(|device| device.state != DeviceState::Unmounted) {
            None => Attempt::First,
            Some(device) if device.is_nameless(folder) => Attempt::OverLostRecord,
            Some(_) => Attempt::Again,
        };
        Plan::Run(Task::Stage(folder.clone(), spec.clone(), attempt))
    }

    /// Whether it may be staged with a label that no record tells, where labels count.
    fn has_lost_its_label(&self, device: &Device, wanted: &VolumeSpec) -> bool {
        (&device.state, &device.label) == (&DeviceState::Uncertain, &MountLabel::Unknown)
            && self.config.selinux.labelling(wanted).is_some()
    }

    pub(super) fn plan_unstage(&self, folder: &StageFolder, device: &Device) -> Plan {
        self.plan_unstage_as(folder, device, device.identity.clone())
    }

    fn plan_unstage_as(&self, folder: &StageFolder, device: &Device, identity: Identity) -> Plan {
        if let Some(slot) = device.slots.first() {
            Plan::Wait(Wait::HeldBy(slot.pod.clone()), None)
        } else if device.state == DeviceState::Unmounted {
            self.plan_detach(folder).unwrap_or_else(|| Plan::Forget(folder.clone()))
        } else if let Some(unknown) = self.actual.hidden_holder(folder) {
            wait_for(wait_to_know(unknown), unknown.clone())
        } else if let Some(slot) = self.unpublish_owed(folder) {
            wait_for(Wait::Teardown, Subject::Slot(slot.clone()))
        } else if identity == Identity::Lost {
            Plan::Wait(Wait::LostIdentity, None)
        } else {
            Plan::Run(Task::Unstage(folder.clone(), identity, self.demand(folder)))
        }
    }

    /// Only a disk that we format has anything to lose by being unstaged too soon.
    fn demand(&self, folder: &StageFolder) -> Demand {
        let is_unsure = || {
            !self.config.sources.iter().all(|source| self.is_loaded(source))
                || self.desired.has_failed_lookup()
        };
        if matches!(folder, StageFolder::Local(_) | StageFolder::Cinder(_)) && is_unsure() {
            Demand::Unknown
        } else {
            Demand::None
        }
    }

    /// How a shared volume is staged for `slot` and who else has it, or what the slot must wait for.
    pub(super) fn staging(
        &self,
        slot: &Slot,
        spec: &VolumeSpec,
        folder: &StageFolder,
    ) -> Result<(Staging, Company), (Wait, Option<Subject>)> {
        if self
            .desired
            .volume(folder)
            .is_some_and(|it| self.ruling_label(folder, it) != spec.label.as_ref())
        {
            return Err((Wait::Label, None));
        }
        let device = self.actual.device(folder);
        let Some((device, staging)) = device.and_then(|it| Some((it, self.staged_for(it, spec)?)))
        else {
            // Two pods may mean different things by one local volume, and only one can be served.
            return Err(match self.staged_by(folder) {
                Some(rival) => (Wait::HeldBy(rival.clone()), None),
                None => (Wait::Staging, Some(Subject::Stage(folder.clone()))),
            });
        };
        let others = || device.slots.iter().filter(|held| held.pod != slot.pod);
        let needs_it_alone = spec.is_exclusive() && self.actual.pair(slot).is_none();
        if let Some(holder) = others().next().filter(|_| needs_it_alone) {
            return Err((Wait::HeldBy(holder.pod.clone()), None));
        }
        // Only a local volume's walk depends on who else has it.
        let group = spec.fs_group.filter(|_| matches!(folder, StageFolder::Local(_)));
        let gid = group.map(|group| group.gid);
        if (needs_it_alone || gid.is_some())
            && let Some(unknown) =
                self.actual.hidden_holder(folder).filter(|it| **it != Subject::Slot(slot.clone()))
        {
            return Err((
                wait_to_know(unknown),
                Some(unknown.clone()).filter(|it| !matches!(it, Subject::Slot(_))),
            ));
        }
        // A pod that is leaving, or not listed yet, is no reason to go without the group for good.
        if let Some(unclear) =
            others().find(|held| gid.is_some() && self.desired.pair(held).is_none())
        {
            return Err((Wait::HeldBy(unclear.pod.clone()), None));
        }
        let gid_of = |held: &Slot| Some(self.desired.pair(held)?.spec.fs_group?.gid);
        let company = match others().next() {
            Some(_) if gid.is_some() && others().all(|held| gid_of(held) == gid) => {
                Company::SameGroup
            }
            Some(_) if gid.is_some() => Company::Others,
            Some(_) | None => Company::Alone,
        };
        Ok((staging, company))
    }

    /// The label that the volume has, if any pod still wants that. Otherwise its first pod's.
    fn ruling_label<'a>(
        &'a self,
        folder: &StageFolder,
        volume: &'a DesiredVolume,
    ) -> Option<&'a Label> {
        // Without SELinux no pair has one, and the vote would visit every pod of the volume.
        if self.config.selinux == Selinux::Off {
            return None;
        }
        // A pod that waits for its predecessor's folder to go may wait for ever, so it has no say.
        let is_retiring = |slot: &Slot| self.actual.is_retiring(&slot.pod);
        let wanted = || {
            let voters = self.desired.sharers(volume).filter(|(slot, _)| !is_retiring(slot));
            voters.map(|(_, pair)| pair.spec.label.as_ref())
        };
        let present = self.actual.device(folder).and_then(present_label).map(Option::as_ref);
        let first = self.desired.first_label(volume);
        let mut candidates = present.into_iter().chain([first]).chain(wanted());
        candidates.find(|label| wanted().any(|it| it == *label)).unwrap_or(first)
    }

    /// The pod whose spec a volume is staged with, and will stay staged with.
    fn staged_by(&self, folder: &StageFolder) -> Option<&PodUid> {
        let device = self.actual.device(folder)?;
        let DeviceState::Staged(..) = device.state else { return None };
        let (slot, spec) = self.leading_pair(folder, self.desired.volume(folder)?)?;
        self.staged_for(device, spec).map(|_| &slot.pod)
    }

    /// The pair that a volume is staged for. The widest access that is asked for serves every pod.
    fn leading_pair<'a>(
        &'a self,
        folder: &StageFolder,
        volume: &'a DesiredVolume,
    ) -> Option<(&'a Slot, &'a Arc<VolumeSpec>)> {
        let label = self.ruling_label(folder, volume);
        let specs = self.desired.sharers(volume).map(|(slot, pair)| (slot, &pair.spec));
        let eligible = specs
            .filter(|(slot, spec)| volume.is_meant_by(slot, spec))
            .filter(|(slot, spec)| spec.label.as_ref() == label && self.is_prepared(&slot.pod));
        eligible.max_by_key(|(_, spec)| spec.access)
    }

    /// Whether what is staged must go before `wanted` can be served.
    pub(super) fn is_mismatched(&self, device: &Device, wanted: &VolumeSpec) -> bool {
        // A label belongs to the filesystem as it is mounted, and no remount changes it.
        let has_other_label = self.guard(Guard::RemountOnLabelChange)
            && present_label(device).is_some_and(|label| *label != wanted.label);
        // A block volume's folder has a name that may have passed to another volume.
        let volumes = device.identity.volume().zip(wanted.kind.csi());
        has_other_label
            || volumes.is_some_and(|(staged, wanted)| *staged != wanted.volume)
            || matches!(&device.state, DeviceState::Mismatched(spec) if is_same_store(spec, wanted))
    }

    /// How the device is staged, if that serves `wanted`. A driver stages a volume once for all uses.
    fn staged_for(&self, device: &Device, wanted: &VolumeSpec) -> Option<Staging> {
        let DeviceState::Staged(spec, staging) = &device.state else { return None };
        let [options, wanted_options] =
            [&**spec, wanted].map(|it| it.persistent.as_ref().map(|it| &it.mount_options));
        let serves = wanted.kind.csi().is_some()
            || (spec.kind == wanted.kind
                && options == wanted_options
                && spec.access >= wanted.access);
        (serves && !self.is_mismatched(device, wanted)).then_some(*staging)
    }
}

/// The label that a volume is or may be staged with, if that is known.
fn present_label(device: &Device) -> Option<&Option<Label>> {
    match &device.label {
        MountLabel::Recorded(label) if device.state != DeviceState::Unmounted => Some(label),
        MountLabel::Recorded(_) | MountLabel::Unknown => None,
    }
}
