//! Desired state: what the listed pods ask for.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::ToString;
use alloc::sync::Arc;
use alloc::vec::Vec;

use mountright_model::{
    Access, Attach, Csi, Label, ObjectRef, Payload, Plugin, Pod, PodPhase, PodUid, PodVolume,
    Republish, Slot, SourceId, StageFolder, UniqueName, Unresolved, VolumeKind, VolumeSpec,
};
use serde::{Deserialize, Serialize};

use crate::selinux::{Labelling, Matter, Severity};
use crate::{Config, Guard, Notice, Selinux, Subject};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct DesiredState {
    pods: BTreeMap<PodUid, Arc<DesiredPod>>,
    /// The volumes that pods share. Any other volume is its one pair.
    volumes: BTreeMap<StageFolder, Arc<DesiredVolume>>,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct DesiredPod {
    pub(super) source: SourceId,
    pub(super) pod: Arc<Pod>,
    pairs: BTreeMap<Slot, DesiredPair>,
    /// The volumes that its own SELinux options keep from it.
    pub(super) refused: BTreeMap<Slot, Unresolved>,
}

/// One volume as one pod wants it, under however many names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct DesiredPair {
    pub(super) spec: Arc<VolumeSpec>,
    pub(super) stage: Option<StageFolder>,
    /// The label that the pod asks for, whether or not it is mounted with it.
    asked_label: Option<Label>,
    /// What a problem with that label counts as, if labels are checked.
    severity: Option<Severity>,
}

/// What holds for a shared volume in every pod. Its first pair fixes these facts.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct DesiredVolume {
    /// Pods may mean different CSI volumes by one block volume's folder. The name passes to a
    /// waiting pod's once no pod asks for it.
    pub(super) name: UniqueName,
    pub(super) attach: Attach,
    pub(super) gid: Option<u32>,
    pub(super) size: Option<u64>,
    /// The label that its first pod asked for. If labels are enforced, it passes to a waiting pod's
    /// once no pod asks for it.
    asked_label: Option<Label>,
    pub(super) slots: BTreeSet<Slot>,
}

impl DesiredPod {
    fn new(source: SourceId, pod: Arc<Pod>, config: &Config, notices: &mut Vec<Notice>) -> Self {
        let mut widest = BTreeMap::<Slot, &Arc<VolumeSpec>>::new();
        for volume in pod.volumes.values().filter(|_| pod.phase == PodPhase::Active) {
            let PodVolume::Resolved(spec) = volume else { continue };
            // Several names share one mount, which must serve the one that writes.
            let known = widest.entry(spec.slot(&pod.uid)).or_insert(spec);
            if spec.access > known.access || !config.guards.has(Guard::MergeVolumeNames) {
                *known = spec;
            }
        }
        let (mut pairs, mut refused) = (BTreeMap::new(), BTreeMap::new());
        for (slot, spec) in widest {
            match DesiredPair::new(&pod.uid, spec, config.selinux, notices) {
                Ok(pair) => _ = pairs.insert(slot, pair),
                Err(why) => _ = refused.insert(slot, why),
            }
        }
        Self { source, pod, pairs, refused }
    }

    pub(super) fn is_active(&self) -> bool {
        self.pod.phase == PodPhase::Active
    }

    /// Whether the pod certainly has no volume beyond its pairs.
    pub(super) fn is_resolved(&self) -> bool {
        self.refused.is_empty()
            && self.pod.volumes.values().all(|volume| matches!(volume, PodVolume::Resolved(_)))
    }
}

impl DesiredPair {
    fn new(
        pod: &PodUid,
        spec: &Arc<VolumeSpec>,
        selinux: Selinux,
        notices: &mut Vec<Notice>,
    ) -> Result<Self, Unresolved> {
        let (mut asked_label, mut label) = (None, None);
        let labelling = selinux.labelling(spec);
        let severity = labelling.as_ref().map(|it| it.severity);
        if let Some(Labelling { label: asked, severity, problems }) = labelling {
            notices.extend(problems.iter().map(|it| Notice::new(pod, spec, it.clone(), severity)));
            if let (Some(problem), Severity::Error) = (problems.first(), severity) {
                return Err(Unresolved::Invalid(problem.to_string().into()));
            }
            label = asked.clone().filter(|_| severity == Severity::Error);
            asked_label = asked;
        }
        let mut spec = spec.clone();
        if spec.label != label {
            Arc::make_mut(&mut spec).label = label;
        }
        Ok(Self { stage: spec.stage_folder(), spec, asked_label, severity })
    }

    fn notice(&self, slot: &Slot, matter: Matter) -> Option<Notice> {
        Some(Notice::new(&slot.pod, &self.spec, matter, self.severity?))
    }

    /// What its files are made of, if we write them.
    pub(super) fn payload(&self) -> Option<&Payload> {
        if let VolumeKind::Content(content) = &self.spec.kind {
            Some(&content.payload)
        } else {
            None
        }
    }

    /// What its driver is told, if that is repeated while the pod lives.
    pub(super) fn republished(&self) -> Option<&Csi> {
        self.spec.kind.csi().filter(|csi| csi.republish == Republish::Periodically)
    }

    /// Whether a ready volume must be brought up to date when `object`, which it reads, changes.
    pub(super) fn follows(&self, object: &ObjectRef) -> bool {
        let is_passed =
            |csi: &Csi| csi.publish_secret.iter().chain(csi.tokens.values()).any(|it| it == object);
        self.payload().is_some() || self.republished().is_some_and(is_passed)
    }
}

impl DesiredVolume {
    fn new(slot: &Slot, DesiredPair { spec, asked_label, .. }: &DesiredPair) -> Self {
        let persistent = spec.persistent.as_ref();
        Self {
            name: spec.unique_name(&slot.pod),
            attach: spec.attach(),
            gid: persistent.and_then(|volume| volume.gid),
            size: persistent.and_then(|volume| volume.capacity),
            asked_label: asked_label.clone(),
            slots: BTreeSet::new(),
        }
    }

    /// Takes what may change under a pair that is listed again: the PersistentVolume may have
    /// grown, and its driver may have stopped attaching.
    fn update(&mut self, slot: &Slot, spec: &VolumeSpec) {
        if spec.access == Access::ReadWrite {
            self.size = spec.persistent.as_ref().and_then(|volume| volume.capacity);
        }
        if spec.attach() == Attach::NotNeeded && self.is_meant_by(slot, spec) {
            self.attach = Attach::NotNeeded;
        }
    }

    /// Whether a pair on this volume's folder means this very volume.
    pub(super) fn is_meant_by(&self, slot: &Slot, spec: &VolumeSpec) -> bool {
        slot.plugin != Plugin::CsiBlock || spec.unique_name(&slot.pod) == self.name
    }
}

impl DesiredState {
    /// Adds a pod, or replaces it and all its pairs.
    pub(super) fn list(&mut self, source: SourceId, pod: Arc<Pod>, config: &Config) -> Vec<Notice> {
        let mut notices = Vec::new();
        let new = Arc::new(DesiredPod::new(source, pod, config, &mut notices));
        for (slot, pair) in &new.pairs {
            let is_new = self.pair(slot).is_none_or(|old| old.stage != pair.stage);
            let matter = self.join(slot, pair).filter(|_| is_new);
            notices.extend(matter.and_then(|matter| pair.notice(slot, matter)));
        }
        if let Some(old) = self.pods.insert(new.pod.uid.clone(), new) {
            self.release_volumes(&old, &mut notices);
        }
        notices
    }

    /// Puts a pair on its volume, and says what there is to say of their labels.
    fn join(&mut self, slot: &Slot, pair: &DesiredPair) -> Option<Matter> {
        let admitted = pair.asked_label.as_ref().map(|_| Matter::Admitted);
        let Some(folder) = pair.stage.clone() else { return admitted };
        let first = || Arc::new(DesiredVolume::new(slot, pair));
        let volume = Arc::make_mut(self.volumes.entry(folder).or_insert_with(first));
        let is_first = volume.slots.is_empty();
        if !volume.slots.insert(slot.clone()) {
            volume.update(slot, &pair.spec);
        }
        if is_first {
            admitted
        } else {
            (volume.asked_label != pair.asked_label).then_some(Matter::VolumeMismatch)
        }
    }

    /// Removes a pod, unless another source has listed it since.
    pub(super) fn unlist(&mut self, source: &SourceId, pod: &PodUid) -> Vec<Notice> {
        let mut notices = Vec::new();
        if self.pod(pod).is_some_and(|known| known.source == *source)
            && let Some(old) = self.pods.remove(pod)
        {
            self.release_volumes(&old, &mut notices);
        }
        notices
    }

    /// Takes the pairs that `old` had, and that are no longer wanted, off their volumes.
    fn release_volumes(&mut self, old: &DesiredPod, notices: &mut Vec<Notice>) {
        for (slot, pair) in &old.pairs {
            let Some(folder) = &pair.stage else { continue };
            let Some(mut volume) = self.volumes.remove(folder) else { continue };
            if self.pair(slot).is_none_or(|now| now.stage != pair.stage) {
                Arc::make_mut(&mut volume).slots.remove(slot);
            }
            let is_meant = self.sharers(&volume).any(|(at, it)| volume.is_meant_by(at, &it.spec));
            let successor = self.sharers(&volume).next().filter(|_| !is_meant);
            if let Some((name, attach)) =
                successor.map(|(slot, it)| (it.spec.unique_name(&slot.pod), it.spec.attach()))
            {
                let volume = Arc::make_mut(&mut volume);
                (volume.name, volume.attach) = (name, attach);
            }
            let is_asked =
                self.sharers(&volume).any(|(_, it)| it.asked_label == volume.asked_label);
            let heir = self.sharers(&volume).find(|(_, it)| it.severity == Some(Severity::Error));
            if let Some((slot, heir)) = heir.filter(|_| !is_asked) {
                let label = heir.asked_label.clone();
                notices.extend(label.as_ref().and_then(|_| heir.notice(slot, Matter::Admitted)));
                Arc::make_mut(&mut volume).asked_label = label;
            }
            if !volume.slots.is_empty() {
                self.volumes.insert(folder.clone(), volume);
            }
        }
    }

    /// The pairs of a shared volume.
    pub(super) fn sharers<'a>(
        &'a self,
        volume: &'a DesiredVolume,
    ) -> impl Iterator<Item = (&'a Slot, &'a DesiredPair)> {
        volume.slots.iter().filter_map(|slot| Some((slot, self.pair(slot)?)))
    }

    /// The label that the volume's first pod mounts it with.
    pub(super) fn first_label<'a>(&'a self, volume: &'a DesiredVolume) -> Option<&'a Label> {
        let first = self.sharers(volume).find(|(_, pair)| pair.asked_label == volume.asked_label);
        first.and_then(|(_, pair)| pair.spec.label.as_ref())
    }

    pub(super) fn pod(&self, pod: &PodUid) -> Option<&DesiredPod> {
        self.pods.get(pod).map(|pod| &**pod)
    }

    pub(super) fn active_pod(&self, pod: &PodUid) -> Option<&DesiredPod> {
        self.pod(pod).filter(|pod| pod.is_active())
    }

    pub(super) fn has_failed_lookup(&self) -> bool {
        let mut volumes =
            self.pods.values().filter(|it| it.is_active()).flat_map(|it| it.pod.volumes.values());
        volumes.any(|volume| matches!(volume, PodVolume::Unresolved(Unresolved::Lookup(_))))
    }

    pub(super) fn pods(&self) -> impl Iterator<Item = &PodUid> {
        self.pods.keys()
    }

    pub(super) fn pair(&self, slot: &Slot) -> Option<&DesiredPair> {
        self.pods.get(&slot.pod)?.pairs.get(slot)
    }

    pub(super) fn pairs(&self, pod: &PodUid) -> impl Iterator<Item = (&Slot, &DesiredPair)> {
        self.pods.get(pod).into_iter().flat_map(|pod| &pod.pairs)
    }

    fn all_pairs(&self) -> impl Iterator<Item = (&Slot, &DesiredPair)> {
        self.pods.values().flat_map(|pod| &pod.pairs)
    }

    /// The pairs whose set-up needs something that a source holds.
    pub(super) fn readers(&self) -> impl Iterator<Item = (&Slot, &DesiredPair)> {
        let reads = |pair: &DesiredPair| pair.spec.objects().next().is_some();
        self.all_pairs().filter(move |(_, pair)| pair.payload().is_some() || reads(pair))
    }

    pub(super) fn volumes(&self) -> impl Iterator<Item = (&StageFolder, &DesiredVolume)> {
        self.volumes.iter().map(|(folder, volume)| (folder, &**volume))
    }

    pub(super) fn volume(&self, folder: &StageFolder) -> Option<&DesiredVolume> {
        self.volumes.get(folder).map(|volume| &**volume)
    }

    pub(super) fn attachable(&self) -> impl Iterator<Item = &UniqueName> {
        let attachable = self.volumes.values().filter(|volume| volume.attach == Attach::Needed);
        attachable.map(|volume| &volume.name)
    }

    pub(super) fn subjects(&self) -> impl Iterator<Item = Subject> {
        let pods = self.pods.keys().cloned().map(Subject::Pod);
        let slots = self.all_pairs().map(|(slot, _)| Subject::Slot(slot.clone()));
        pods.chain(slots).chain(self.volumes.keys().cloned().map(Subject::Stage))
    }
}
