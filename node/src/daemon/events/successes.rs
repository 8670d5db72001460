//! The events that follow an operation's success, once each.

use std::collections::BTreeSet;

use mountright_engine::{Belief, Reconciler, Subject};
use mountright_model::{Plugin, Pod, Slot, VolumeSpec};

use super::{About, News, Reason};

pub(super) fn of_set_up(reconciler: &Reconciler, pod: &Pod, slot: &Slot) -> Option<News> {
    let name = &slot.inner;
    if slot.plugin.is_block() {
        let message = format!("volume {name} is mapped");
        return Some(About::pod(pod).tell(Reason::SuccessfulMountVolume, message));
    }
    let spec = reconciler.wanted_spec(slot).filter(|_| slot.plugin == Plugin::Local)?;
    let group_of = |slot| Some(reconciler.wanted_spec(slot)?.fs_group?.gid);
    let (gid, folder) = (group_of(slot)?, spec.stage_folder()?);
    let holds =
        |other: &&Slot| reconciler.belief(&Subject::Slot((*other).clone())) != Belief::Absent;
    reconciler.wanted_slots(&folder).filter(holds).find(|other| group_of(other) != Some(gid))?;
    let message = format!(
        "volume {name} is not given to the fsGroup {gid}, since a pod without that fsGroup has it"
    );
    Some(About::pod(pod).tell(Reason::AlreadyMountedVolume, message))
}

/// `users` are the pods that want a volume whose new size has been written to its claim.
pub(super) fn of_growth<'a>(users: impl Iterator<Item = (&'a Pod, &'a VolumeSpec)>) -> Vec<News> {
    let mut news = BTreeSet::new();
    for (pod, spec) in users {
        let claim = spec.persistent.as_ref().and_then(|it| it.claim.as_ref()).map(About::claim);
        let message = format!("volume {} has grown", spec.inner);
        let tell = |about: About| about.tell(Reason::FileSystemResizeSuccessful, &message);
        news.extend(claim.into_iter().chain([About::pod(pod)]).map(tell));
    }
    news.into_iter().collect()
}
