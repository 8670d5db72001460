//! A world's definition, turned into the specs, names and indices that a search works with.

mod build;
mod subjects;

use std::collections::{BTreeMap, BTreeSet};

use mountright_engine::{Attacher, Config, Subject};
use mountright_model::{
    Access, CinderId, ObjectName, OuterName, PodUid, SourceId, UniqueName, VolumeHandle,
};

pub(crate) use self::subjects::{SubjectInfo, foreign_slot, mount_point};
use crate::action::UserAction;
use crate::condition::Situation;
use crate::form::Form;
use crate::world::{
    CrashKind, Definition, FaultKind, Kind, Source, Start, Trait, VolumeDefinition,
};

/// Indices into the lists of a [`Setting`].
pub(crate) type PodId = usize;
pub(crate) type VolumeId = usize;
pub(crate) type SubjectId = usize;

/// The most situations that one world may name.
pub(crate) const MOST_SITUATIONS: usize = 8;

/// How far the world's lists and budgets bind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Freedom {
    /// Only what the world allows may happen. This is what a search explores.
    Budgeted,
    /// Anything may happen, any number of times. A scenario's steps say what does.
    Scripted,
}

#[derive(Debug)]
pub(crate) struct Setting {
    pub(crate) world: Definition,
    pub(crate) config: Config,
    pub(crate) freedom: Freedom,
    pub(crate) pods: Vec<PodInfo>,
    pub(crate) volumes: Vec<VolumeInfo>,
    /// Everything that the engine can work on in this world, in order.
    pub(crate) subjects: Vec<SubjectInfo>,
    attachable: BTreeMap<SubjectId, Attachable>,
    pub(crate) scripts: Vec<Vec<UserAction>>,
    pub(crate) situations: Vec<Situation>,
}

#[derive(Debug)]
pub(crate) struct PodInfo {
    pub(crate) uid: PodUid,
    pub(crate) source: Source,
    pub(crate) start: Start,
    /// Whether it starts with a volume of a plugin that the engine does not know.
    pub(crate) has_foreign_slot: bool,
    pub(crate) uses: Vec<Use>,
    /// Its folder and its slots.
    pub(crate) subjects: Vec<SubjectId>,
}

/// One pod's use of one volume.
#[derive(Debug)]
pub(crate) struct Use {
    pub(crate) volume: VolumeId,
    pub(crate) access: Access,
    /// What it asks for at first, and after the volume is changed.
    forms: Vec<Form>,
}

#[derive(Debug)]
pub(crate) struct VolumeInfo {
    pub(crate) name: OuterName,
    pub(crate) definition: VolumeDefinition,
    /// The source of its first pod, which also holds its object if it has one.
    pub(crate) source: Source,
    /// The other name by which its pods ask for it, read-only.
    pub(crate) second_name: Option<OuterName>,
    /// Each pod that uses it, and where among that pod's uses.
    pub(crate) users: Vec<(PodId, usize)>,
    /// Its stagings and its slots.
    pub(crate) subjects: Vec<SubjectId>,
}

/// One form of a volume that the controller attaches.
#[derive(Debug)]
pub(crate) struct Attachable {
    pub(crate) id: VolumeId,
    pub(crate) name: UniqueName,
    pub(crate) handle: VolumeHandle,
}

/// The volumes that the user has changed into their second form.
pub(crate) type Changed = BTreeSet<VolumeId>;

impl Use {
    pub(crate) fn form(&self, changed: &Changed) -> &Form {
        &self.forms[usize::from(changed.contains(&self.volume))]
    }

    pub(crate) fn forms(&self) -> &[Form] {
        &self.forms
    }
}

impl VolumeInfo {
    pub(crate) fn has(&self, wanted: Trait) -> bool {
        self.definition.with.contains(&wanted)
    }

    pub(crate) fn may_be(&self, kind: Kind) -> bool {
        self.definition.kinds().any(|it| it == kind)
    }

    pub(crate) fn may_be_attached(&self) -> bool {
        self.definition.kinds().any(Kind::is_attached)
    }
}

impl Source {
    pub(crate) fn id(self) -> SourceId {
        let name = match self {
            Self::Api => "the API server",
            Self::Files => "the manifest folder",
        };
        SourceId::new(name).expect("not empty")
    }
}

impl Setting {
    pub(crate) fn allows(&self, fault: FaultKind) -> bool {
        self.freedom == Freedom::Scripted || self.world.faults.kinds.contains(&fault)
    }

    pub(crate) fn allows_crash(&self, crash: CrashKind) -> bool {
        self.freedom == Freedom::Scripted || self.world.crashes.kinds.contains(&crash)
    }

    /// The volume that an object or a claim is named after.
    pub(crate) fn volume_named(&self, name: &ObjectName) -> VolumeId {
        let found = self.volumes.iter().position(|volume| volume.name.as_str() == &*name.name);
        found.expect("objects and claims are named after their volumes")
    }

    pub(crate) fn has_sub_paths(&self) -> bool {
        self.volumes.iter().any(|volume| volume.has(Trait::SubPath))
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = Source> {
        let all = [Source::Api, Source::Files].into_iter();
        all.filter(|source| self.pods.iter().any(|pod| pod.source == *source))
    }

    pub(crate) fn subject_id(&self, subject: &Subject) -> SubjectId {
        let found = self.find_subject(subject);
        found.unwrap_or_else(|| panic!("the engine works on {subject}, which is not in this world"))
    }

    pub(crate) fn find_subject(&self, subject: &Subject) -> Option<SubjectId> {
        self.subjects.binary_search_by(|info| info.subject.cmp(subject)).ok()
    }

    /// Each attachable volume's staging, with the volume itself.
    pub(crate) fn attachable(&self) -> impl Iterator<Item = (SubjectId, &Attachable)> {
        self.attachable.iter().map(|(stage, volume)| (*stage, volume))
    }

    /// The attachable volume that has this staging.
    pub(crate) fn staged_at(&self, stage: SubjectId) -> &Attachable {
        &self.attachable[&stage]
    }

    /// Each Cinder volume's staging, with the volume itself.
    pub(crate) fn cinder_volumes(&self) -> impl Iterator<Item = (SubjectId, &CinderId)> {
        let is_in_a_cloud = self.config.attacher == Attacher::Node;
        let subjects = self.subjects.iter().take_while(move |_| is_in_a_cloud);
        subjects.enumerate().filter_map(|(stage, info)| Some((stage, info.cinder()?)))
    }

    pub(crate) fn cinder_volume(&self, stage: SubjectId) -> &CinderId {
        self.subjects[stage].cinder().expect("it is a Cinder volume's staging")
    }

    /// Every pod's every use.
    pub(crate) fn uses(&self) -> impl Iterator<Item = (PodId, &Use)> {
        let pods = self.pods.iter().enumerate();
        pods.flat_map(|(id, pod)| pod.uses.iter().map(move |used| (id, used)))
    }

    pub(crate) fn uses_of(&self, volume: VolumeId) -> impl Iterator<Item = (PodId, &Use)> {
        self.volumes[volume].users.iter().map(|(pod, at)| (*pod, &self.pods[*pod].uses[*at]))
    }

    /// The forms that a volume can take, as its first pod sees them.
    pub(crate) fn forms_of(&self, volume: VolumeId) -> &[Form] {
        self.uses_of(volume).next().map_or(&[], |(_, used)| used.forms())
    }

    /// Every form of every volume, once each.
    pub(crate) fn forms(&self) -> impl Iterator<Item = (VolumeId, &Form)> {
        (0..self.volumes.len()).flat_map(|id| self.forms_of(id).iter().map(move |form| (id, form)))
    }
}
