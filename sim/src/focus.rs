//! A part of a world, so that a step in a large one can be judged by what it touched.

use crate::setting::{PodId, PodInfo, Setting, SubjectId, SubjectInfo, Use, VolumeId};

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

    /// The pods of which it includes anything, in order.
    pub(crate) fn pods(self, setting: &Setting) -> impl Iterator<Item = (PodId, &PodInfo)> {
        let (range, users) = match self {
            Self::All => (0..setting.pods.len(), &[][..]),
            Self::Pod(id) => (id..id + 1, &[][..]),
            Self::Volume(id) => (0..0, &setting.volumes[id].users[..]),
            Self::Attachable => (0..0, &[][..]),
        };
        range.chain(users.iter().map(|(pod, _)| *pod)).map(|id| (id, &setting.pods[id]))
    }

    /// The subjects that it includes, in order.
    pub(crate) fn subjects(
        self,
        setting: &Setting,
    ) -> impl Iterator<Item = (SubjectId, &SubjectInfo)> {
        let (range, own) = match self {
            Self::All | Self::Attachable => (0..setting.subjects.len(), &[][..]),
            Self::Pod(id) => (0..0, &setting.pods[id].subjects[..]),
            Self::Volume(id) => (0..0, &setting.volumes[id].subjects[..]),
        };
        let near = range.chain(own.iter().copied()).map(|id| (id, &setting.subjects[id]));
        near.filter(move |(_, info)| self.covers(setting, info.pod, info.volume))
    }

    pub(crate) fn uses(self, setting: &Setting, pod: PodId) -> impl Iterator<Item = &Use> {
        let uses = setting.pods[pod].uses.iter();
        uses.filter(move |used| self.covers(setting, Some(pod), Some(used.volume)))
    }
}
