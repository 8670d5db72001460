//! How news from a source changes desired state, and what it casts doubt on.

use alloc::collections::BTreeSet;
use alloc::sync::Arc;
use alloc::vec::Vec;

use mountright_model::{Event, ObjectRef, Pod, PodUid, SourceId, StageFolder};

use super::actual::{Binding, Pair};
use super::{Command, Reconciler, Turn};
use crate::Subject;

impl Reconciler {
    pub(super) fn learn(&mut self, event: Event, turn: &mut Turn) {
        match event {
            Event::PodListed(source, pod) => self.list_pod(source, pod, turn),
            Event::PodUnlisted(source, pod) => {
                self.touch_pod(&pod, turn);
                let notices = self.desired.unlist(&source, &pod);
                turn.commands.extend(notices.into_iter().map(Command::Notice));
            }
            Event::SourceLoaded(source) if !self.loaded.contains(&source) => {
                self.loaded.insert(source);
                // Content that was unavailable may be known now.
                for (slot, pair) in self.desired.readers() {
                    self.schedule.forgive_pair(slot, pair.stage.as_ref(), &mut turn.commands);
                }
                self.touch_everything(turn);
            }
            Event::SourceUnreadable(source) => {
                self.loaded.remove(&source);
                self.touch_everything(turn);
            }
            Event::ObjectChanged(object) => self.refresh(&object, turn),
            Event::SubPathWanted(slot, wanted) => {
                if let Some(Pair { sub_paths, .. }) = self.actual.pair_mut(&slot) {
                    // One mount point serves each entry of a container, whatever its path is now.
                    sub_paths.retain(|it, _| {
                        (&it.container, it.index) != (&wanted.container, wanted.index)
                    });
                    sub_paths.insert(wanted, Binding::Wanted);
                    turn.touched.insert(Subject::Slot(slot));
                }
            }
            Event::VolumesAttached(names) => {
                for folder in self.folders_named(self.attached_hint.difference(&names)) {
                    self.actual.doubt_attachment(&folder);
                }
                let changed = names.symmetric_difference(&self.attached_hint);
                for folder in self.folders_named(changed) {
                    self.touch_stage(&folder, turn);
                }
                self.attached_hint = names;
            }
            Event::SourceLoaded(_) | _ => {}
        }
    }

    fn list_pod(&mut self, source: SourceId, pod: Arc<Pod>, turn: &mut Turn) {
        let uid = pod.uid.clone();
        if self.desired.pod(&uid).is_some_and(|known| known.source == source && known.pod == pod) {
            return;
        }
        // Once for the volumes that it had, and once for those that it has.
        self.touch_pod(&uid, turn);
        let had: BTreeSet<_> =
            self.desired.pairs(&uid).filter_map(|(_, pair)| pair.stage.clone()).collect();
        let notices = self.desired.list(source, pod, &self.config);
        turn.commands.extend(notices.into_iter().map(Command::Notice));
        self.touch_pod(&uid, turn);

        // A changed spec may well be the cure for a failure, so it need not wait out the backoff.
        let pairs: Vec<_> =
            self.desired.pairs(&uid).map(|(slot, pair)| (slot.clone(), pair.clone())).collect();
        for (slot, pair) in pairs {
            if let Some(folder) = pair.stage.as_ref().filter(|folder| !had.contains(folder)) {
                self.doubt_if_reclaimed(folder, &uid);
            }
            if pair.payload().is_some() {
                self.actual.mark_stale(&slot);
            }
            self.schedule.forgive_pair(&slot, pair.stage.as_ref(), &mut turn.commands);
        }
    }

    /// Takes the news that `pod` has come to want a volume. If nobody did, and its unstaging is
    /// still held up, it may have been detached by force, which a lagging watch need never show.
    fn doubt_if_reclaimed(&mut self, folder: &StageFolder, pod: &PodUid) {
        let mut wanted = self.desired.volume(folder).into_iter().flat_map(|volume| &volume.slots);
        let is_held = self.actual.device(folder).is_some_and(|device| !device.slots.is_empty())
            || self.actual.hidden_holder(folder).is_some();
        if is_held && wanted.all(|slot| slot.pod == *pod) {
            self.actual.doubt_attachment(folder);
        }
    }

    /// Takes the news that `object` has changed, which may be the cure for a failure.
    fn refresh(&mut self, object: &ObjectRef, turn: &mut Turn) {
        let readers = self.desired.readers();
        for (slot, pair) in readers.filter(|(_, it)| it.spec.objects().any(|read| read == object)) {
            if pair.follows(object) {
                self.actual.mark_stale(slot);
            }
            self.schedule.forgive_pair(slot, pair.stage.as_ref(), &mut turn.commands);
            turn.touched.insert(Subject::Slot(slot.clone()));
            turn.touched.extend(pair.stage.clone().map(Subject::Stage));
        }
    }
}
