//! Which subjects a change bears on. Only those are planned for again.

use mountright_model::{PodUid, StageFolder};

use super::{Reconciler, Turn};
use crate::Subject;

impl Reconciler {
    pub(super) fn touch(&self, subject: &Subject, turn: &mut Turn) {
        turn.touched.insert(subject.clone());
        match subject {
            Subject::Pod(pod) => self.touch_pod(pod, turn),
            Subject::Stage(folder) => self.touch_stage(folder, turn),
            Subject::Slot(slot) => {
                turn.touched.insert(Subject::Pod(slot.pod.clone()));
                let found = self.actual.pair(slot).and_then(|pair| pair.stage.as_ref());
                if let Some(folder) = found {
                    self.touch_stage(folder, turn);
                }
            }
            Subject::PodList | Subject::StageList | Subject::InUse => {}
        }
    }

    /// Touches what may have waited for `known` to be scanned or identified.
    pub(super) fn touch_waiters(&self, known: &Subject, turn: &mut Turn) {
        let frees_others = match known {
            Subject::PodList | Subject::StageList | Subject::Slot(_) => true,
            Subject::Pod(_) => !self.actual.unknown().any(|left| matches!(left, Subject::Pod(_))),
            Subject::Stage(_) | Subject::InUse => false,
        };
        if frees_others {
            self.touch_everything(turn);
        }
    }

    /// Touches a pod, its volumes, and what they share with other pods.
    pub(super) fn touch_pod(&self, pod: &PodUid, turn: &mut Turn) {
        turn.touched.insert(Subject::Pod(pod.clone()));
        let wanted = self.desired.pairs(pod).map(|(slot, pair)| (slot, &pair.stage));
        let found = self.actual.pairs(pod).map(|(slot, pair)| (slot, &pair.stage));
        for (slot, stage) in wanted.chain(found) {
            turn.touched.insert(Subject::Slot(slot.clone()));
            if let Some(folder) = stage {
                self.touch_stage(folder, turn);
            }
        }
    }

    /// Touches a shared volume, and its place in each pod.
    pub(super) fn touch_stage(&self, folder: &StageFolder, turn: &mut Turn) {
        turn.touched.insert(Subject::Stage(folder.clone()));
        if folder.is_csi() {
            turn.touched.insert(Subject::InUse);
            turn.touched.extend(self.actual.vacated().keys().cloned().map(Subject::Slot));
        }
        let wanted = self.desired.volume(folder).into_iter().flat_map(|volume| &volume.slots);
        let found = self.actual.device(folder).into_iter().flat_map(|device| &device.slots);
        for slot in wanted.chain(found) {
            turn.touched.extend([Subject::Pod(slot.pod.clone()), Subject::Slot(slot.clone())]);
        }
    }

    pub(super) fn touch_everything(&self, turn: &mut Turn) {
        turn.touched.extend([Subject::PodList, Subject::StageList, Subject::InUse]);
        turn.touched.extend(self.desired.subjects().chain(self.actual.subjects()));
        turn.touched.extend(self.schedule.subjects().cloned());
    }
}
