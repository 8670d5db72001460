//! Desired state: what the listed pods ask for.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::sync::Arc;

use mountright_model::{
    Access, Attach, ObjectRef, Pod, PodPhase, PodUid, PodVolume, Slot, SourceId, StageFolder,
    UniqueName, VolumeKind, VolumeSpec,
};
use serde::Serialize;

use crate::Subject;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub(super) struct DesiredState {
    pods: BTreeMap<PodUid, Arc<DesiredPod>>,
    /// The volumes that pods share. Any other volume is its one pair.
    volumes: BTreeMap<StageFolder, Arc<DesiredVolume>>,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize)]
pub(super) struct DesiredPod {
    pub(super) source: SourceId,
    pub(super) pod: Arc<Pod>,
    pairs: BTreeMap<Slot, DesiredPair>,
}

/// One volume as one pod wants it, under however many names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(super) struct DesiredPair {
    pub(super) spec: Arc<VolumeSpec>,
    pub(super) stage: Option<StageFolder>,
}

/// What holds for a shared volume in every pod. Its first pair fixes these facts.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(super) struct DesiredVolume {
    pub(super) name: UniqueName,
    pub(super) attach: Attach,
    pub(super) gid: Option<u32>,
    pub(super) size: Option<u64>,
    pub(super) slots: BTreeSet<Slot>,
}

impl DesiredPod {
    fn new(source: SourceId, pod: Arc<Pod>) -> Self {
        let mut pairs = BTreeMap::<Slot, DesiredPair>::new();
        for volume in pod.volumes.values().filter(|_| pod.phase == PodPhase::Active) {
            let PodVolume::Resolved(spec) = volume else { continue };
            let pair = || DesiredPair { spec: spec.clone(), stage: spec.stage_folder() };
            let known = pairs.entry(spec.slot(&pod.uid)).or_insert_with(pair);
            // Several names share one mount, which must serve the one that writes.
            if spec.access > known.spec.access {
                *known = pair();
            }
        }
        Self { source, pod, pairs }
    }

    pub(super) fn is_active(&self) -> bool {
        self.pod.phase == PodPhase::Active
    }

    /// Whether the pod certainly has no volume beyond its pairs.
    pub(super) fn is_resolved(&self) -> bool {
        self.pod.volumes.values().all(|volume| matches!(volume, PodVolume::Resolved(_)))
    }
}

impl DesiredPair {
    /// The object whose keys are its files.
    pub(super) fn object(&self) -> Option<&ObjectRef> {
        if let VolumeKind::Content(content) = &self.spec.kind {
            Some(&content.payload.object)
        } else {
            None
        }
    }
}

impl DesiredVolume {
    fn new(slot: &Slot, spec: &VolumeSpec) -> Self {
        let persistent = spec.persistent.as_ref();
        Self {
            name: spec.unique_name(&slot.pod),
            attach: spec.attach(),
            gid: persistent.and_then(|volume| volume.gid),
            size: persistent.and_then(|volume| volume.capacity),
            slots: BTreeSet::new(),
        }
    }

    /// Takes what may change under a pair that is listed again: the PersistentVolume may have
    /// grown, and its driver may have stopped attaching.
    fn update(&mut self, spec: &VolumeSpec) {
        if spec.access == Access::ReadWrite {
            self.size = spec.persistent.as_ref().and_then(|volume| volume.capacity);
        }
        if spec.attach() == Attach::NotNeeded {
            self.attach = Attach::NotNeeded;
        }
    }
}

impl DesiredState {
    /// Adds a pod, or replaces it and all its pairs.
    pub(super) fn list(&mut self, source: SourceId, pod: Arc<Pod>) {
        let new = Arc::new(DesiredPod::new(source, pod));
        for (slot, pair) in &new.pairs {
            let Some(folder) = pair.stage.clone() else { continue };
            let first = || Arc::new(DesiredVolume::new(slot, &pair.spec));
            let volume = Arc::make_mut(self.volumes.entry(folder).or_insert_with(first));
            if !volume.slots.insert(slot.clone()) {
                volume.update(&pair.spec);
            }
        }
        if let Some(old) = self.pods.insert(new.pod.uid.clone(), new) {
            self.release_volumes(&old);
        }
    }

    /// Removes a pod, unless another source has listed it since.
    pub(super) fn unlist(&mut self, source: &SourceId, pod: &PodUid) {
        if self.pod(pod).is_some_and(|known| known.source == *source)
            && let Some(old) = self.pods.remove(pod)
        {
            self.release_volumes(&old);
        }
    }

    /// Takes the pairs that `old` had, and that are no longer wanted, off their volumes.
    fn release_volumes(&mut self, old: &DesiredPod) {
        for (slot, pair) in &old.pairs {
            let Some(folder) = &pair.stage else { continue };
            if self.pair(slot).is_some_and(|now| now.stage == pair.stage) {
                continue;
            }
            let Some(volume) = self.volumes.get_mut(folder).map(Arc::make_mut) else { continue };
            volume.slots.remove(slot);
            if volume.slots.is_empty() {
                self.volumes.remove(folder);
            }
        }
    }

    pub(super) fn pod(&self, pod: &PodUid) -> Option<&DesiredPod> {
        self.pods.get(pod).map(|pod| &**pod)
    }

    pub(super) fn active_pod(&self, pod: &PodUid) -> Option<&DesiredPod> {
        self.pod(pod).filter(|pod| pod.is_active())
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

    pub(super) fn content_slots(&self) -> impl Iterator<Item = &Slot> {
        self.all_pairs().filter(|(_, pair)| pair.object().is_some()).map(|(slot, _)| slot)
    }

    pub(super) fn readers_of(&self, object: &ObjectRef) -> impl Iterator<Item = &Slot> {
        self.all_pairs()
            .filter(move |(_, pair)| pair.object() == Some(object))
            .map(|(slot, _)| slot)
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
