//! Actual state: what is, or may be, on this node.
//!
//! Everything is recorded as uncertain before the first effect that could make it, and is dropped
//! only after the last effect that removes it. Uncertain counts as mounted for teardown and
//! exclusion, and as unmounted for set-up and readiness.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::sync::Arc;

use mountright_model::{
    CsiVolume, Label, Lifecycle, Plugin, PodUid, Slot, StageFolder, SubPath, UniqueName, VolumeSpec,
};
use serde::{Deserialize, Serialize};

use crate::task::{Identity, Owner, Staging};
use crate::{Problem, Subject};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct ActualState {
    /// What is known to exist and not yet what it holds: lists and folders that await their scan,
    /// and slots whose record is lost.
    unknown: BTreeSet<Subject>,
    folders: BTreeMap<PodUid, Arc<PodFolder>>,
    devices: BTreeMap<StageFolder, Arc<Device>>,
    /// Slots whose record is lost and whose mount is gone, until their teardown begins.
    vacated: BTreeMap<Slot, Inquiry>,
}

/// How far the calls have come that unpublish a vacated slot as each volume that it may have been.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Inquiry {
    pub(super) done: BTreeSet<StageFolder>,
    /// The next call is for the volume after this one, so that one failure holds up no other.
    pub(super) last_failed: Option<StageFolder>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct PodFolder {
    pub(super) owner: Owner,
    pub(super) phase: FolderPhase,
    pairs: BTreeMap<Slot, Arc<Pair>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum FolderPhase {
    /// It may be incomplete, and its record may not be durable.
    Uncertain,
    Prepared,
    /// Its pod is gone and has stopped. There is no way back: a pod that returns starts afresh.
    Retiring,
}

/// One volume in one pod's folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Pair {
    pub(super) state: PairState,
    pub(super) identity: Identity,
    pub(super) stage: Option<StageFolder>,
    /// Its content may have changed since the last set-up began.
    pub(super) stale: bool,
    /// The parts of it that containers have asked for in this run.
    pub(super) sub_paths: BTreeMap<SubPath, Binding>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Binding {
    Wanted,
    UnderWay,
    Bound,
    /// It is not tried again until it is asked for again.
    Failed(Problem),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum PairState {
    Uncertain,
    /// Set up in this run, for this spec.
    Mounted(Arc<VolumeSpec>),
    /// Something is mounted that cannot serve this spec.
    Mismatched(Arc<VolumeSpec>),
    /// Its pod has no more use for it, and no container holds it.
    Released,
}

/// A shared volume's node-wide state.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Device {
    pub(super) state: DeviceState,
    pub(super) identity: Identity,
    /// For a block volume whose record is lost, the volume that a pod wants under its name.
    pub(super) presumed: Option<UniqueName>,
    pub(super) attachment: Attachment,
    pub(super) label: MountLabel,
    pub(super) size: Size,
    pub(super) slots: BTreeSet<Slot>,
}

/// The SELinux label that a volume may be staged with.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum MountLabel {
    Unknown,
    Recorded(Option<Label>),
}

/// In bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Size {
    /// What it was measured to have, or what its driver has expanded it to.
    pub(super) measured: Option<u64>,
    /// The capacity that needs no more growing for.
    pub(super) serves: Option<u64>,
    /// Its driver will not expand it while it is in use.
    pub(super) is_offline_only: bool,
    /// The UID of the claim whose status was last written, and the size written.
    pub(super) written: Option<(Arc<str>, u64)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum DeviceState {
    Unmounted,
    Uncertain,
    /// Staged in this run, for this spec.
    Staged(Arc<VolumeSpec>, Staging),
    /// Something is mounted that cannot serve this spec.
    Mismatched(Arc<VolumeSpec>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Attachment {
    /// Found on disk, which does not say whether it is attachable.
    Undecided,
    NotNeeded,
    Unconfirmed,
    /// Seen attached, at this device path, while reported in use. Only force detaches it.
    Confirmed(String),
}

impl Pair {
    pub(super) fn uncertain(identity: Identity, slot: &Slot) -> Self {
        let stage = match (&slot.plugin, &identity) {
            (Plugin::Local, _) => Some(StageFolder::Local(slot.inner.clone())),
            (Plugin::LocalBlock, _) => Some(StageFolder::LocalBlock(slot.inner.clone())),
            (Plugin::CsiBlock, _) => Some(StageFolder::CsiBlock(slot.inner.clone())),
            (_, Identity::Csi(volume, Lifecycle::Persistent, _)) => Some(volume.stage_folder()),
            (_, Identity::Cinder(id)) => Some(StageFolder::Cinder(id.clone())),
            _ => None,
        };
        Self {
            state: PairState::Uncertain,
            identity,
            stage,
            stale: false,
            sub_paths: BTreeMap::new(),
        }
    }
}

impl Device {
    /// Its name in the node's status, if that is known.
    pub(super) fn name(&self) -> Option<UniqueName> {
        self.identity.volume().map(CsiVolume::unique_name).or_else(|| self.presumed.clone())
    }

    /// Whether it may be any volume. Any other folder's own name says which volume it holds.
    pub(super) fn is_nameless(&self, folder: &StageFolder) -> bool {
        self.identity == Identity::Lost && matches!(folder, StageFolder::CsiBlock(_))
    }

    /// Takes what a record says, label and all.
    pub(super) fn read_record(&mut self, identity: Identity) {
        if let Identity::Csi(_, _, label) = &identity {
            self.label = MountLabel::Recorded(label.clone());
        }
        self.identify(identity);
    }

    /// Takes `identity`, unless it says less than what is known.
    pub(super) fn identify(&mut self, identity: Identity) {
        if !matches!(self.identity, Identity::Csi(..)) {
            self.identity = identity;
        }
    }
}

impl ActualState {
    pub(super) fn unscanned() -> Self {
        let unknown = [Subject::PodList, Subject::StageList].into();
        Self {
            unknown,
            folders: BTreeMap::new(),
            devices: BTreeMap::new(),
            vacated: BTreeMap::new(),
        }
    }

    pub(super) fn is_retiring(&self, pod: &PodUid) -> bool {
        self.folder(pod).is_some_and(|folder| folder.phase == FolderPhase::Retiring)
    }

    #[inline]
    pub(super) fn is_unknown(&self, subject: &Subject) -> bool {
        !self.unknown.is_empty() && self.unknown.contains(subject)
    }

    pub(super) fn unknown(&self) -> impl Iterator<Item = &Subject> {
        self.unknown.iter()
    }

    pub(super) fn await_scan(&mut self, subject: Subject) {
        self.unknown.insert(subject);
    }

    pub(super) fn mark_scanned(&mut self, subject: &Subject) {
        self.unknown.remove(subject);
    }

    /// Something unknown that may be a pod's mount of the volume in `folder`.
    pub(super) fn hidden_holder(&self, folder: &StageFolder) -> Option<&Subject> {
        self.unknown.iter().find(|subject| match subject {
            Subject::PodList | Subject::Pod(_) => true,
            Subject::Slot(_) => matches!(folder, StageFolder::Csi { .. }),
            Subject::StageList | Subject::Stage(_) | Subject::InUse => false,
        })
    }

    pub(super) fn vacated(&self) -> &BTreeMap<Slot, Inquiry> {
        &self.vacated
    }

    pub(super) fn vacated_mut(&mut self) -> &mut BTreeMap<Slot, Inquiry> {
        &mut self.vacated
    }

    pub(super) fn folder(&self, pod: &PodUid) -> Option<&PodFolder> {
        self.folders.get(pod).map(|folder| &**folder)
    }

    /// The record of a pod's folder, made if there is none.
    pub(super) fn folder_mut(&mut self, pod: &PodUid) -> &mut PodFolder {
        let (owner, phase) = (Owner::Nobody, FolderPhase::Uncertain);
        let new = || Arc::new(PodFolder { owner, phase, pairs: BTreeMap::new() });
        Arc::make_mut(self.folders.entry(pod.clone()).or_insert_with(new))
    }

    pub(super) fn drop_folder(&mut self, pod: &PodUid) {
        let dropped = self.folders.remove(pod);
        assert!(dropped.is_none_or(|folder| folder.pairs.is_empty()), "swept with volumes in it");
    }

    pub(super) fn pair(&self, slot: &Slot) -> Option<&Pair> {
        self.folders.get(&slot.pod)?.pairs.get(slot).map(|pair| &**pair)
    }

    pub(super) fn pair_mut(&mut self, slot: &Slot) -> Option<&mut Pair> {
        Arc::make_mut(self.folders.get_mut(&slot.pod)?).pairs.get_mut(slot).map(Arc::make_mut)
    }

    pub(super) fn pairs(&self, pod: &PodUid) -> impl Iterator<Item = (&Slot, &Pair)> {
        let pairs = self.folders.get(pod).into_iter().flat_map(|folder| &folder.pairs);
        pairs.map(|(slot, pair)| (slot, &**pair))
    }

    /// Records a pair. A pod's mount implies that the volume may be staged.
    pub(super) fn put_pair(&mut self, slot: &Slot, pair: Pair) {
        self.drop_pair(slot);
        if pair.identity == Identity::Lost {
            self.unknown.insert(Subject::Slot(slot.clone()));
        }
        if let Some(folder) = &pair.stage {
            let device = self.device_found(folder);
            // The staging folder's own record knows better than a pod's.
            if device.label == MountLabel::Unknown && pair.identity.volume().is_some() {
                device.read_record(pair.identity.clone());
            }
            device.slots.insert(slot.clone());
        }
        self.folder_mut(&slot.pod).pairs.insert(slot.clone(), Arc::new(pair));
    }

    pub(super) fn drop_pair(&mut self, slot: &Slot) {
        self.unknown.remove(&Subject::Slot(slot.clone()));
        let dropped = self.folder_mut(&slot.pod).pairs.remove(slot);
        if let Some(folder) = dropped.as_ref().and_then(|pair| pair.stage.as_ref()) {
            self.device_mut(folder).slots.remove(slot);
        }
    }

    pub(super) fn mark_stale(&mut self, slot: &Slot) {
        if let Some(pair) = self.pair_mut(slot) {
            pair.stale = true;
        }
    }

    pub(super) fn device(&self, folder: &StageFolder) -> Option<&Device> {
        self.devices.get(folder).map(|device| &**device)
    }

    pub(super) fn devices(&self) -> impl Iterator<Item = (&StageFolder, &Device)> {
        self.devices.iter().map(|(folder, device)| (folder, &**device))
    }

    /// The record of a shared volume, made as unmounted if there is none.
    pub(super) fn device_mut(&mut self, folder: &StageFolder) -> &mut Device {
        let new = || Device {
            state: DeviceState::Unmounted,
            identity: Identity::Plain,
            presumed: None,
            attachment: Attachment::NotNeeded,
            label: MountLabel::Unknown,
            size: Size::default(),
            slots: BTreeSet::new(),
        };
        Arc::make_mut(self.devices.entry(folder.clone()).or_insert_with(|| Arc::new(new())))
    }

    /// The record of a shared volume of which the disk shows a trace.
    pub(super) fn device_found(&mut self, folder: &StageFolder) -> &mut Device {
        let is_new = !self.devices.contains_key(folder);
        let device = self.device_mut(folder);
        if is_new && folder.is_csi() {
            device.attachment = Attachment::Undecided;
        }
        if device.state == DeviceState::Unmounted {
            device.state = DeviceState::Uncertain;
        }
        device
    }

    /// Takes the news that a volume is no longer listed as attached. A controller that has run out
    /// of patience may have detached it by force, so it is confirmed and staged again before reuse.
    pub(super) fn doubt_attachment(&mut self, folder: &StageFolder) {
        if self.device(folder).is_some_and(|it| matches!(it.attachment, Attachment::Confirmed(_))) {
            let device = self.device_mut(folder);
            device.attachment = Attachment::Unconfirmed;
            if matches!(device.state, DeviceState::Staged(..)) {
                device.state = DeviceState::Uncertain;
            }
        }
    }

    pub(super) fn drop_device(&mut self, folder: &StageFolder) {
        let dropped = self.devices.remove(folder);
        assert!(dropped.is_none_or(|device| device.slots.is_empty()), "dropped under its pods");
    }

    /// Whether `subject` is among the [`subjects`](Self::subjects).
    pub(super) fn has(&self, subject: &Subject) -> bool {
        self.is_unknown(subject)
            || match subject {
                Subject::Pod(pod) => self.folders.contains_key(pod),
                Subject::Slot(slot) => self.pair(slot).is_some(),
                Subject::Stage(folder) => self.devices.contains_key(folder),
                Subject::PodList | Subject::StageList | Subject::InUse => false,
            }
    }

    pub(super) fn subjects(&self) -> impl Iterator<Item = Subject> {
        let pods = self.folders.keys().cloned().map(Subject::Pod);
        let slots = self.folders.values().flat_map(|folder| folder.pairs.keys().cloned());
        let stages = self.devices.keys().cloned().map(Subject::Stage);
        pods.chain(slots.map(Subject::Slot)).chain(stages).chain(self.unknown.iter().cloned())
    }
}
