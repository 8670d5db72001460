//! Actual state against a model of flat maps without cross-indexes.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use mountright_model::{Lifecycle, Plugin, PodUid, Slot, StageFolder};
use proptest::collection;
use proptest::prelude::*;
use proptest::sample::select;

use super::generate::{HANDLES, PODS, csi_volume, slots, stage_folders, uid};
use crate::Subject;
use crate::reconciler::actual::{ActualState, Attachment, DeviceState, Pair};
use crate::task::Identity;

#[derive(Clone, Debug)]
enum Change {
    PutPair(Slot, Identity),
    DropPair(Slot),
    MarkStale(Slot),
    MakeDevice(StageFolder),
    FindDevice(StageFolder),
    DropDevice(StageFolder),
    DropFolder(PodUid),
    AwaitScan(Subject),
    MarkScanned(Subject),
}

#[derive(Default)]
struct Model {
    unscanned: BTreeSet<Subject>,
    folders: BTreeSet<PodUid>,
    /// Each pair's identity, and whether it is stale.
    pairs: BTreeMap<Slot, (Identity, bool)>,
    devices: BTreeMap<StageFolder, (DeviceState, Attachment)>,
}

impl Model {
    fn stage_of(&self, slot: &Slot) -> Option<StageFolder> {
        let (identity, _) = self.pairs.get(slot)?;
        if let Identity::Csi(volume, Lifecycle::Persistent, _) = identity {
            return Some(volume.stage_folder());
        }
        if slot.plugin == Plugin::CsiBlock {
            return Some(StageFolder::CsiBlock(slot.inner.clone()));
        }
        let local = (slot.plugin == Plugin::Local).then(|| StageFolder::Local(slot.inner.clone()));
        let is_block = slot.plugin == Plugin::LocalBlock;
        local.or(is_block.then(|| StageFolder::LocalBlock(slot.inner.clone())))
    }

    fn holders(&self, folder: &StageFolder) -> BTreeSet<Slot> {
        let holds = |slot: &&Slot| self.stage_of(slot).as_ref() == Some(folder);
        self.pairs.keys().filter(holds).cloned().collect()
    }

    fn find_device(&mut self, folder: StageFolder) {
        let local = matches!(folder, StageFolder::Local(_) | StageFolder::LocalBlock(_));
        let attachment = if local { Attachment::NotNeeded } else { Attachment::Undecided };
        let device = self.devices.entry(folder).or_insert((DeviceState::Uncertain, attachment));
        device.0 = DeviceState::Uncertain;
    }

    /// Makes `change` to both, unless it is one that the state's contract forbids.
    fn apply(&mut self, state: &mut ActualState, change: Change) {
        match change {
            Change::PutPair(slot, identity) => {
                let identity = if slot.plugin == Plugin::Csi { identity } else { Identity::Plain };
                state.put_pair(&slot, Pair::uncertain(identity.clone(), &slot));
                self.folders.insert(slot.pod.clone());
                self.pairs.insert(slot.clone(), (identity, false));
                self.stage_of(&slot).into_iter().for_each(|folder| self.find_device(folder));
            }
            Change::DropPair(slot) if self.folders.contains(&slot.pod) => {
                state.drop_pair(&slot);
                self.pairs.remove(&slot);
            }
            Change::MarkStale(slot) => {
                state.mark_stale(&slot);
                self.pairs.entry(slot).and_modify(|(_, stale)| *stale = true);
            }
            Change::MakeDevice(folder) => {
                state.device_mut(&folder);
                let new = (DeviceState::Unmounted, Attachment::NotNeeded);
                self.devices.entry(folder).or_insert(new);
            }
            Change::FindDevice(folder) => {
                state.device_found(&folder);
                self.find_device(folder);
            }
            Change::DropDevice(folder) if self.holders(&folder).is_empty() => {
                state.drop_device(&folder);
                self.devices.remove(&folder);
            }
            Change::DropFolder(pod) if self.pairs.keys().all(|slot| slot.pod != pod) => {
                state.drop_folder(&pod);
                self.folders.remove(&pod);
            }
            Change::AwaitScan(subject) => {
                state.await_scan(subject.clone());
                self.unscanned.insert(subject);
            }
            Change::MarkScanned(subject) => {
                state.mark_scanned(&subject);
                self.unscanned.remove(&subject);
            }
            Change::DropPair(_) | Change::DropDevice(_) | Change::DropFolder(_) => {}
        }
    }

    fn assert_matches(&self, state: &ActualState) {
        for slot in slots() {
            let pair = state.pair(&slot);
            let found = pair.map(|pair| (pair.identity.clone(), pair.stale));
            assert_eq!(found.as_ref(), self.pairs.get(&slot));
            assert_eq!(pair.and_then(|pair| pair.stage.clone()), self.stage_of(&slot));
        }
        let lost = self.pairs.iter().filter(|(_, (identity, _))| *identity == Identity::Lost);
        let lost: Vec<_> = lost.map(|(slot, _)| Subject::Slot(slot.clone())).collect();
        let unknown: BTreeSet<_> = self.unscanned.iter().chain(&lost).cloned().collect();
        assert!(state.unknown().eq(&unknown));

        let pods_unscanned =
            self.unscanned.iter().any(|it| matches!(it, Subject::PodList | Subject::Pod(_)));
        for folder in stage_folders() {
            let (device, holders) = (state.device(&folder), self.holders(&folder));
            let found = device.map(|it| (it.state.clone(), it.attachment.clone()));
            assert_eq!(found.as_ref(), self.devices.get(&folder));
            let is_csi = matches!(folder, StageFolder::Csi { .. });
            let hidden = pods_unscanned || (is_csi && !lost.is_empty());
            assert_eq!(state.hidden_holder(&folder).is_some(), hidden);
            for slot in &holders {
                assert_eq!(device.unwrap().identity, self.pairs[slot].0);
            }
            assert_eq!(device.map(|it| it.slots.clone()).unwrap_or_default(), holders);
        }
        let subjects = (self.folders.iter().cloned().map(Subject::Pod))
            .chain(self.pairs.keys().cloned().map(Subject::Slot))
            .chain(self.devices.keys().cloned().map(Subject::Stage))
            .chain(unknown);
        assert_eq!(state.subjects().collect::<BTreeSet<_>>(), subjects.collect());
    }
}

fn change() -> impl Strategy<Value = Change> {
    let (slot, folder) = (|| select(slots()), || select(stage_folders()));
    let pod = || (0..PODS).prop_map(uid);
    let identity = prop_oneof![
        3 => (0..HANDLES).prop_map(|it| Identity::Csi(csi_volume(it), Lifecycle::Persistent, None)),
        1 => Just(Identity::Csi(csi_volume(0), Lifecycle::Ephemeral, None)),
        1 => Just(Identity::Husk),
        2 => Just(Identity::Lost),
    ];
    let scannable = || {
        let lists = select(&[Subject::PodList, Subject::StageList][..]);
        prop_oneof![lists, pod().prop_map(Subject::Pod), folder().prop_map(Subject::Stage)]
    };
    prop_oneof![
        4 => (slot(), identity).prop_map(|(slot, identity)| Change::PutPair(slot, identity)),
        5 => slot().prop_map(Change::DropPair),
        1 => slot().prop_map(Change::MarkStale),
        1 => folder().prop_map(Change::MakeDevice),
        1 => folder().prop_map(Change::FindDevice),
        2 => folder().prop_map(Change::DropDevice),
        2 => pod().prop_map(Change::DropFolder),
        1 => scannable().prop_map(Change::AwaitScan),
        4 => scannable().prop_map(Change::MarkScanned),
    ]
}

proptest! {
    #![proptest_config(super::seeded(100))]

    #[test]
    fn actual_state_agrees_with_its_model(changes in collection::vec(change(), 0..80)) {
        let mut state = ActualState::unscanned();
        let unscanned = [Subject::PodList, Subject::StageList].into();
        let mut model = Model { unscanned, ..Model::default() };
        for change in changes {
            model.apply(&mut state, change);
            model.assert_matches(&state);
        }
    }
}
