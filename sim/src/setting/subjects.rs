//! The things that the engine can work on in a world, and where each is on the node.

use std::collections::BTreeMap;

use mountright_engine::Subject;
use mountright_model::{CinderId, FileName, Path, Plugin, PodUid, Slot, StageFolder, layout};

use super::{PodId, PodInfo, VolumeId};
use crate::form::{Era, cinder_id};

#[derive(Debug)]
pub(crate) struct SubjectInfo {
    pub(crate) subject: Subject,
    pub(crate) pod: Option<PodId>,
    pub(crate) volume: Option<VolumeId>,
    /// The first form of its volume that has it.
    pub(crate) era: Era,
    presence: Presence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Presence {
    OnNode,
    /// It only names a block volume to the controller. That volume's own folder would not do, since
    /// two volumes can have it in turn.
    NameOnly,
}

impl SubjectInfo {
    /// Its folder, if it is a thing on disk.
    pub(crate) fn dir(&self) -> Option<Path> {
        match &self.subject {
            _ if self.presence == Presence::NameOnly => None,
            Subject::Pod(pod) => Some(layout::pod_dir(pod)),
            Subject::Stage(folder) => Some(layout::stage_dir(folder)),
            Subject::Slot(slot) => Some(layout::slot_dir(slot)),
            Subject::PodList | Subject::StageList | Subject::InUse | _ => None,
        }
    }

    /// Its mount point, if it is a volume.
    pub(crate) fn mount_point(&self) -> Option<Path> {
        match &self.subject {
            _ if self.presence == Presence::NameOnly => None,
            Subject::Stage(folder) => Some(layout::stage_mount(folder)),
            Subject::Slot(slot) => Some(mount_point(slot)),
            Subject::Pod(_) | Subject::PodList | Subject::StageList | Subject::InUse | _ => None,
        }
    }

    /// The path that calls to a driver about it would name.
    pub(crate) fn driver_target(&self) -> Option<Path> {
        if let Subject::Slot(slot) = &self.subject {
            Some(layout::csi_target(slot))
        } else {
            self.mount_point()
        }
    }

    /// The folder that holds its own CSI record, if it has one.
    pub(crate) fn record_dir(&self) -> Option<Path> {
        match &self.subject {
            Subject::Stage(folder) if folder.is_csi() && self.presence == Presence::OnNode => {
                Some(layout::stage_record_dir(folder))
            }
            Subject::Slot(slot) if slot.plugin == Plugin::Csi => self.dir(),
            Subject::Stage(_) | Subject::Slot(_) | Subject::Pod(_) => None,
            Subject::PodList | Subject::StageList | Subject::InUse | _ => None,
        }
    }

    /// The Cinder volume whose staging it is.
    pub(crate) fn cinder(&self) -> Option<&CinderId> {
        if let Subject::Stage(StageFolder::Cinder(id)) = &self.subject { Some(id) } else { None }
    }

    /// The CSI block volume that it is, or is a pod's use of.
    pub(crate) fn csi_block(&self) -> Option<StageFolder> {
        if let Subject::Stage(StageFolder::CsiBlock(inner))
        | Subject::Slot(Slot { plugin: Plugin::CsiBlock, inner, .. }) = &self.subject
        {
            Some(StageFolder::CsiBlock(inner.clone()))
        } else {
            None
        }
    }
}

/// Where the volume in `slot` is mounted, if it ever is.
pub(crate) fn mount_point(slot: &Slot) -> Path {
    if slot.plugin == Plugin::CinderBlock {
        let id = cinder_id(slot.inner.as_str()).expect("its form was made");
        layout::cinder_block_maps().join(&id).join(&slot.pod)
    } else if slot.plugin.is_block() {
        layout::block_map(slot)
    } else {
        layout::slot_mount(slot)
    }
}

/// The place of the volume that an orphaned pod has from a plugin that the engine does not know.
pub(crate) fn foreign_slot(pod: &PodUid) -> Slot {
    let name = |text| FileName::new(text).expect("a plain name");
    Slot {
        pod: pod.clone(),
        plugin: Plugin::of_folder(name("example.com~flex")),
        inner: name("flex").into(),
    }
}

/// Everything that the engine can work on for these pods, in order.
pub(super) fn subjects(pods: &[PodInfo]) -> Vec<SubjectInfo> {
    let mut subjects = BTreeMap::new();
    let mut add = |subject: Subject, pod, volume, era| {
        let info = SubjectInfo { subject, pod, volume, era, presence: Presence::OnNode };
        subjects.entry(info.subject.clone()).or_insert(info);
    };
    for subject in [Subject::PodList, Subject::StageList, Subject::InUse] {
        add(subject, None, None, Era::First);
    }
    for (id, pod) in pods.iter().enumerate() {
        add(Subject::Pod(pod.uid.clone()), Some(id), None, Era::First);
        if pod.has_foreign_slot {
            add(Subject::Slot(foreign_slot(&pod.uid)), Some(id), None, Era::First);
        }
        for used in &pod.uses {
            for (form, era) in used.forms.iter().zip([Era::First, Era::Second]) {
                add(Subject::Slot(form.slot.clone()), Some(id), Some(used.volume), era);
                if let Some(folder) = &form.stage {
                    add(Subject::Stage(folder.clone()), None, Some(used.volume), era);
                }
            }
        }
    }
    for used in pods.iter().flat_map(|pod| &pod.uses) {
        for (form, era) in used.forms.iter().zip([Era::First, Era::Second]) {
            if let Some(csi) = form.csi_volume().filter(|_| form.kind.is_attached()) {
                let (subject, presence) = (Subject::Stage(csi.stage_folder()), Presence::NameOnly);
                let info =
                    SubjectInfo { subject, pod: None, volume: Some(used.volume), era, presence };
                subjects.entry(info.subject.clone()).or_insert(info);
            }
        }
    }
    subjects.into_values().collect()
}
