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
    places: Places,
}

/// Where a subject is on the node. The judge asks at every step, so they are worked out once.
#[derive(Debug, Default)]
struct Places {
    dir: Option<Path>,
    mount_point: Option<Path>,
    driver_target: Option<Path>,
    /// What it has outside its folder.
    annexes: Vec<Path>,
}

impl Places {
    fn of(subject: &Subject) -> Self {
        match subject {
            Subject::Pod(pod) => Self { dir: Some(layout::pod_dir(pod)), ..Self::default() },
            Subject::Stage(folder) => {
                let mount = layout::stage_mount(folder);
                let annexes = match folder {
                    StageFolder::CsiBlock(name) => {
                        vec![mount.clone(), layout::csi_block_publications(name)]
                    }
                    StageFolder::Cinder(id) => vec![layout::cinder_block_maps().join(id)],
                    StageFolder::Local(_)
                    | StageFolder::LocalBlock(_)
                    | StageFolder::Csi { .. }
                    | _ => Vec::new(),
                };
                let dir = Some(layout::stage_dir(folder));
                Self { dir, mount_point: Some(mount.clone()), driver_target: Some(mount), annexes }
            }
            Subject::Slot(slot) => Self {
                dir: Some(layout::slot_dir(slot)),
                mount_point: Some(mount_point(slot)),
                driver_target: Some(layout::csi_target(slot)),
                annexes: Vec::new(),
            },
            Subject::PodList | Subject::StageList | Subject::InUse | _ => Self::default(),
        }
    }
}

impl SubjectInfo {
    /// Its folder, if it is a thing on disk.
    pub(crate) fn dir(&self) -> Option<&Path> {
        self.places.dir.as_ref()
    }

    /// Its folder, and what it has elsewhere.
    pub(crate) fn dirs(&self) -> impl Iterator<Item = &Path> {
        self.dir().into_iter().chain(&self.places.annexes)
    }

    /// Its mount point, if it is a volume.
    pub(crate) fn mount_point(&self) -> Option<&Path> {
        self.places.mount_point.as_ref()
    }

    /// The path that calls to a driver about it would name.
    pub(crate) fn driver_target(&self) -> Option<&Path> {
        self.places.driver_target.as_ref()
    }

    /// The folder that holds its own CSI record, if it has one.
    pub(crate) fn record_dir(&self) -> Option<Path> {
        match &self.subject {
            Subject::Stage(folder) if folder.is_csi() && self.dir().is_some() => {
                Some(layout::stage_record_dir(folder))
            }
            Subject::Slot(slot) if slot.plugin == Plugin::Csi => self.dir().cloned(),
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
        let info = |subject: &Subject| SubjectInfo {
            subject: subject.clone(),
            pod,
            volume,
            era,
            places: Places::of(subject),
        };
        subjects.entry(subject).or_insert_with_key(info);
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
                // This only names a block volume to the controller, and is nowhere on the node. That
                // volume's own folder would not do, since two volumes can have it in turn.
                let (subject, places) = (Subject::Stage(csi.stage_folder()), Places::default());
                let info =
                    SubjectInfo { subject, pod: None, volume: Some(used.volume), era, places };
                subjects.entry(info.subject.clone()).or_insert(info);
            }
        }
    }
    subjects.into_values().collect()
}
