//! Whose a thing is: a pod's, a volume's, one pod's use of one volume, or the whole node's.

use mountright_engine::Subject;
use mountright_model::{Path, UniqueName, layout};

use crate::form::Form;
use crate::host::{Fs, Host, Location};
use crate::setting::{PodId, Setting, SubjectId, VolumeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Scope {
    pub(super) pod: Option<PodId>,
    pub(super) volume: Option<VolumeId>,
}

impl Scope {
    pub(super) const NODE: Self = Self { pod: None, volume: None };

    pub(super) fn pod(pod: PodId) -> Self {
        Self { pod: Some(pod), volume: None }
    }

    pub(super) fn volume(volume: VolumeId) -> Self {
        Self { pod: None, volume: Some(volume) }
    }

    pub(super) fn of(setting: &Setting, subject: SubjectId) -> Self {
        let info = &setting.subjects[subject];
        Self { pod: info.pod, volume: info.volume }
    }

    /// The scopes that work on a subject is split into. Work on a list is a strand for each entry,
    /// or else every pod would depend on every other by way of the list.
    pub(super) fn strands(setting: &Setting, subject: SubjectId) -> Vec<Self> {
        let of = |(id, _)| Self::of(setting, id);
        let subjects = setting.subjects.iter().enumerate();
        let mut strands: Vec<_> = match setting.subjects[subject].subject {
            Subject::PodList => (0..setting.pods.len()).map(Self::pod).collect(),
            Subject::StageList => {
                subjects.filter(|(_, it)| matches!(it.subject, Subject::Stage(_))).map(of).collect()
            }
            Subject::InUse => setting.attachable().map(|(_, it)| Self::volume(it.id)).collect(),
            Subject::Pod(_) | Subject::Stage(_) | Subject::Slot(_) | _ => {
                vec![Self::of(setting, subject)]
            }
        };
        strands.dedup();
        strands
    }

    /// Whether one of the two is a part of the other.
    pub(super) fn overlaps(self, other: Self) -> bool {
        let holds = |outer: Self, inner: Self| {
            outer.pod.is_none_or(|it| inner.pod == Some(it))
                && outer.volume.is_none_or(|it| inner.volume == Some(it))
        };
        holds(self, other) || holds(other, self)
    }

    /// Whether they overlap, or meet in a volume: a pod and a volume that it uses, or anything of
    /// two pods that concerns a volume they share.
    pub(super) fn adjoins(self, setting: &Setting, other: Self) -> bool {
        let meets = |this: Self, that: Self| {
            let Some(id) = that.volume else { return false };
            let is_shared = setting.forms_of(id).iter().any(|form| form.kind.is_shared());
            let is_user = setting.uses_of(id).any(|(user, _)| this.pod == Some(user));
            is_user && this.volume.is_none_or(|it| it == id) && (that.pod.is_none() || is_shared)
        };
        self.overlaps(other) || meets(self, other) || meets(other, self)
    }

    pub(super) fn attachable(setting: &Setting, name: &UniqueName) -> Vec<Self> {
        let named = setting.attachable().filter(|(_, it)| it.name == *name);
        named.map(|(_, it)| Self::volume(it.id)).collect()
    }

    /// The owners of a place. Several volumes may have one store, and a shared parent has none.
    pub(super) fn of_place(setting: &Setting, host: &Host, at: &Location) -> Vec<Self> {
        let has_store = |form: &Form| match &at.fs {
            Fs::Disk(disk) => form.host_path().and_then(|it| host.disk_at(it)) == Some(disk),
            Fs::Remote(handle) => {
                form.csi_volume().is_some_and(|it| it.handle == *handle)
                    || form.export().is_some_and(|it| Fs::of_export(it) == at.fs)
            }
            Fs::Root => form.host_path().is_some_and(|it| at.path.starts_with(it)),
            Fs::Memory(_) => false,
        };
        let stores = setting.forms().filter(|(_, form)| has_store(form));
        let folder = match &at.fs {
            Fs::Root => Self::of_path(setting, &at.path),
            Fs::Memory(path) => Self::of_path(setting, path),
            Fs::Disk(_) | Fs::Remote(_) => None,
        };
        stores.map(|(id, _)| Self::volume(id)).chain(folder).collect()
    }

    /// The owner of the innermost folder that holds `path`.
    pub(super) fn of_path(setting: &Setting, path: &Path) -> Option<Self> {
        let folders = setting.subjects.iter().enumerate().flat_map(|(id, info)| {
            let mut dirs: Vec<_> = [info.dir(), info.mount_point(), info.driver_target()]
                .into_iter()
                .flatten()
                .cloned()
                .collect();
            if let Subject::Slot(slot) = &info.subject {
                dirs.extend([layout::subpath_dir(slot), layout::marker_dir(slot)]);
            }
            dirs.into_iter().map(move |dir| (id, dir))
        });
        let holding = folders.filter(|(_, dir)| path.starts_with(dir));
        holding.max_by_key(|(_, dir)| dir.as_str().len()).map(|(id, _)| Self::of(setting, id))
    }
}
