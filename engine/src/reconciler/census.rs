//! What an interpreter may read for its metrics and events. None of it bears on a decision.

use alloc::collections::BTreeSet;
use alloc::sync::Arc;

use mountright_model::{
    CsiVolume, DriverName, Plugin, PodUid, Slot, SourceId, StageFolder, VolumeSpec,
};

use super::Reconciler;
use super::actual::PairState;
use crate::task::Identity;
use crate::{Problem, Subject};

impl Reconciler {
    /// Whether every folder that was in the root at the start has been read.
    pub fn is_reconstructed(&self) -> bool {
        self.actual.unknown().all(|subject| matches!(subject, Subject::Slot(_)))
    }

    /// The source that lists `pod`.
    pub fn source_of(&self, pod: &PodUid) -> Option<&SourceId> {
        self.desired.pod(pod).map(|pod| &pod.source)
    }

    /// What its pod wants in `slot`.
    pub fn wanted_spec(&self, slot: &Slot) -> Option<&Arc<VolumeSpec>> {
        self.desired.pair(slot).map(|pair| &pair.spec)
    }

    /// The volumes that `pod` wants.
    pub fn wanted_volumes(&self, pod: &PodUid) -> impl Iterator<Item = (&Slot, &Arc<VolumeSpec>)> {
        self.desired.pairs(pod).map(|(slot, pair)| (slot, &pair.spec))
    }

    /// The places in which pods want the shared volume in `folder`.
    pub fn wanted_slots(&self, folder: &StageFolder) -> impl Iterator<Item = &Slot> {
        self.desired.volume(folder).into_iter().flat_map(|volume| &volume.slots)
    }

    /// The pods that have a folder.
    pub fn present_pods(&self) -> BTreeSet<PodUid> {
        let pod = |subject| if let Subject::Pod(pod) = subject { Some(pod) } else { None };
        self.actual.subjects().filter_map(pod).collect()
    }

    /// The volumes that are, or may be, in the folder of `pod`.
    pub fn present_volumes(&self, pod: &PodUid) -> impl Iterator<Item = &Slot> {
        self.actual.pairs(pod).map(|(slot, _)| slot)
    }

    /// The shared volumes that are, or may be, staged, each with the pods' mounts of it.
    pub fn present_stages(&self) -> impl Iterator<Item = (&StageFolder, &BTreeSet<Slot>)> {
        self.actual.devices().map(|(folder, device)| (folder, &device.slots))
    }

    /// What this run has set up in `slot`, and has not begun to tear down.
    pub fn mounted_spec(&self, slot: &Slot) -> Option<&Arc<VolumeSpec>> {
        let state = &self.actual.pair(slot)?.state;
        if let PairState::Mounted(spec) = state { Some(spec) } else { None }
    }

    /// The CSI driver of a volume that is on the node, if it has one and that is known.
    pub fn driver_of<'a>(&'a self, subject: &'a Subject) -> Option<&'a DriverName> {
        if let Subject::Stage(StageFolder::Csi { driver, .. }) = subject {
            return Some(driver);
        }
        self.csi_volume_of(subject).map(|volume| &volume.driver)
    }

    /// The CSI volume that is in a pod's folder or a staging folder, if that is known.
    pub fn csi_volume_of(&self, subject: &Subject) -> Option<&CsiVolume> {
        let identity = match subject {
            Subject::Slot(slot) => &self.actual.pair(slot)?.identity,
            Subject::Stage(folder) => &self.actual.device(folder)?.identity,
            Subject::PodList | Subject::StageList | Subject::Pod(_) | Subject::InUse => {
                return None;
            }
        };
        identity.volume()
    }

    /// Why the operation on `subject` last failed, for as long as it is being retried.
    pub fn problem_of(&self, subject: &Subject) -> Option<&Problem> {
        self.schedule.problem(subject)
    }

    /// Whether what is in `slot` is of an unknown plugin, or has lost its record.
    pub fn is_nameless(&self, slot: &Slot) -> bool {
        matches!(slot.plugin, Plugin::Unknown(_))
            || self.actual.pair(slot).is_some_and(|pair| pair.identity == Identity::Lost)
    }
}
