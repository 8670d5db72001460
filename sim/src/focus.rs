//! A part of a world, so that a step in a large one can be judged by what it touched.

use crate::setting::{PodId, PodInfo, Setting, Use, VolumeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Focus {
    All,
    /// One pod's folder, with every volume in it.
    Pod(PodId),
    /// One volume: its staging, and its place in each pod.
    Volume(VolumeId),
    /// The volumes that the node's status speaks of.
    Attachable,
}

impl Focus {
    /// Whether it includes a thing that belongs to this pod, this volume, or both.
    pub(crate) fn covers(
        self,
        setting: &Setting,
        pod: Option<PodId>,
        volume: Option<VolumeId>,
    ) -> bool {
        match self {
            Self::All => true,
            Self::Pod(id) => pod == Some(id),
            Self::Volume(id) => volume == Some(id),
            Self::Attachable => {
                pod.is_none() && volume.is_some_and(|id| setting.volumes[id].may_be_attached())
            }
        }
    }

    /// The pods of which it includes anything.
    pub(crate) fn pods(self, setting: &Setting) -> impl Iterator<Item = (PodId, &PodInfo)> {
        setting.pods.iter().enumerate().filter(move |(id, _)| {
            self.covers(setting, Some(*id), None) || self.uses(setting, *id).next().is_some()
        })
    }

    pub(crate) fn uses(self, setting: &Setting, pod: PodId) -> impl Iterator<Item = &Use> {
        let uses = setting.pods[pod].uses.iter();
        uses.filter(move |used| self.covers(setting, Some(pod), Some(used.volume)))
    }
}
