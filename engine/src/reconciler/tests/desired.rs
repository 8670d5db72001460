//! Desired state against a model that keeps only the listings, and derives all else by search.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::sync::Arc;
use alloc::vec::Vec;

use mountright_model::{
    Access, Attach, ContainerLabel, NodeName, Plugin, Pod, PodPhase, PodUid, PodVolume, Slot,
    SourceId, StageFolder, UniqueName, VolumeSpec,
};
use proptest::collection;
use proptest::prelude::*;

use super::generate::{Listing, PODS, listing, selinux, slots, source, stage_folders, uid};
use crate::reconciler::desired::DesiredState;
use crate::{Config, Selinux, Subject};

#[derive(Clone, Debug)]
enum Change {
    List(Listing),
    Unlist { source: usize, pod: usize },
}

type Facts = (UniqueName, Attach, Option<u32>, Option<u64>);

#[derive(Default)]
struct Model {
    selinux: Selinux,
    pods: BTreeMap<PodUid, (SourceId, Arc<Pod>)>,
    facts: BTreeMap<StageFolder, Facts>,
}

impl Model {
    /// The first of a pod's names for `slot` that writes, or else its first, with its label.
    fn spec(&self, slot: &Slot) -> Option<Arc<VolumeSpec>> {
        let (_, pod) = self.pods.get(&slot.pod).filter(|(_, pod)| pod.phase == PodPhase::Active)?;
        let specs = pod.volumes.values().filter_map(|volume| match volume {
            PodVolume::Resolved(spec) => Some(spec).filter(|spec| spec.slot(&pod.uid) == *slot),
            PodVolume::Unresolved(_) => None,
        });
        let mut spec = specs.min_by_key(|spec| spec.access == Access::ReadOnly)?.clone();
        if self.is_enforced(&spec) {
            Arc::make_mut(&mut spec).label = match &spec.container_labels[..] {
                [] => None,
                all @ [ContainerLabel::Label(first), ..] if all.iter().all(|it| *it == all[0]) => {
                    Some(first.clone())
                }
                _ => return None,
            };
        }
        Some(spec)
    }

    fn is_enforced(&self, spec: &VolumeSpec) -> bool {
        let applies = match self.selinux {
            Selinux::Off => false,
            Selinux::ReadWriteOncePod => spec.is_exclusive(),
            Selinux::AnyAccessMode => spec.persistent.is_some(),
        };
        applies && spec.kind.plugin() == Plugin::Csi
    }

    fn users(&self, folder: &StageFolder) -> BTreeSet<Slot> {
        let uses = |spec: Arc<VolumeSpec>| spec.stage_folder().as_ref() == Some(folder);
        slots().into_iter().filter(|slot| self.spec(slot).is_some_and(uses)).collect()
    }

    fn list(&mut self, source: SourceId, pod: Arc<Pod>) {
        let before: Vec<_> = stage_folders().into_iter().map(|it| (self.users(&it), it)).collect();
        self.pods.insert(pod.uid.clone(), (source, pod.clone()));
        for (old_users, folder) in before {
            for slot in self.users(&folder).iter().filter(|slot| slot.pod == pod.uid) {
                let spec = self.spec(slot).unwrap();
                let volume = spec.persistent.as_ref().unwrap();
                let first =
                    (spec.unique_name(&pod.uid), spec.attach(), volume.gid, volume.capacity);
                let (name, attach, _, size) = self.facts.entry(folder.clone()).or_insert(first);
                if old_users.contains(slot) && spec.access == Access::ReadWrite {
                    *size = volume.capacity;
                }
                let is_meant = *name == spec.unique_name(&pod.uid);
                if old_users.contains(slot) && spec.attach() == Attach::NotNeeded && is_meant {
                    *attach = Attach::NotNeeded;
                }
            }
        }
    }

    fn forget_unused(&mut self) {
        for folder in stage_folders() {
            if self.users(&folder).is_empty() {
                self.facts.remove(&folder);
                continue;
            }
            // A folder whose volume no pod means any more passes to the first that wants it.
            let meaning =
                |slot: &Slot| self.spec(slot).map(|it| (it.unique_name(&slot.pod), it.attach()));
            let meant: Vec<_> = self.users(&folder).iter().filter_map(meaning).collect();
            let (name, attach, ..) = self.facts.get_mut(&folder).unwrap();
            if meant.iter().all(|(it, _)| it != name) {
                (*name, *attach) = meant[0].clone();
            }
        }
    }

    fn assert_matches(&self, state: &DesiredState) {
        assert!(state.pods().eq(self.pods.keys()));
        for (uid, (source, pod)) in &self.pods {
            assert_eq!(state.pod(uid).map(|it| (&it.source, &it.pod)), Some((source, pod)));
            assert_eq!(state.active_pod(uid).is_some(), pod.phase == PodPhase::Active);
        }
        let mut wanted = BTreeSet::new();
        for slot in slots() {
            let expected = self.spec(&slot).map(|spec| (spec.stage_folder(), spec));
            assert_eq!(state.pair(&slot).map(|it| (it.stage.clone(), it.spec.clone())), expected);
            wanted.extend(expected.map(|_| slot));
        }
        for folder in stage_folders() {
            let volume = state.volume(&folder);
            let facts = volume.map(|it| (it.name.clone(), it.attach, it.gid, it.size));
            assert_eq!(facts.as_ref(), self.facts.get(&folder));
            assert_eq!(volume.map(|it| it.slots.clone()).unwrap_or_default(), self.users(&folder));
            if let Some(volume) = volume {
                let first = state.first_label(volume);
                let mut sharers = state.sharers(volume);
                assert!(sharers.any(|(_, it)| it.spec.label.as_ref() == first), "no pod is served");
            }
        }
        let attachable = self.facts.values().filter(|facts| facts.1 == Attach::Needed);
        assert!(state.attachable().eq(attachable.map(|facts| &facts.0)));
        let has_secret = |slot: &Slot| {
            self.spec(slot)
                .is_some_and(|it| it.kind.csi().is_some_and(|csi| csi.publish_secret.is_some()))
        };
        let secrets =
            wanted.iter().filter(|slot| slot.plugin == Plugin::Secret || has_secret(slot));
        assert!(state.readers().map(|(slot, _)| slot).eq(secrets));
        let subjects = (self.pods.keys().cloned().map(Subject::Pod))
            .chain(wanted.into_iter().map(Subject::Slot))
            .chain(self.facts.keys().cloned().map(Subject::Stage));
        assert_eq!(state.subjects().collect::<BTreeSet<_>>(), subjects.collect());
    }
}

fn change() -> impl Strategy<Value = Change> {
    prop_oneof![
        2 => listing().prop_map(Change::List),
        1 => (0..2usize, 0..PODS).prop_map(|(source, pod)| Change::Unlist { source, pod }),
    ]
}

proptest! {
    #![proptest_config(super::seeded(100))]

    #[test]
    fn desired_state_agrees_with_its_model(
        selinux in selinux(),
        changes in collection::vec(change(), 0..30),
    ) {
        let mut state = DesiredState::default();
        let mut model = Model { selinux, ..Model::default() };
        let mut config = Config::new(NodeName::new("node").unwrap());
        config.selinux = selinux;
        for change in changes {
            match change {
                Change::List(listing) => {
                    state.list(source(listing.source), listing.build(), &config);
                    model.list(source(listing.source), listing.build());
                }
                Change::Unlist { source: from, pod } => {
                    state.unlist(&source(from), &uid(pod));
                    model.pods.retain(|it, (owner, _)| *it != uid(pod) || *owner != source(from));
                }
            }
            model.forget_unused();
            model.assert_matches(&state);
        }
        for (pod, (source, _)) in &model.pods {
            state.unlist(source, pod);
        }
        prop_assert_eq!(state, DesiredState::default());
    }
}
