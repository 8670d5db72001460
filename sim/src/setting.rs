//! A world's definition, turned into the specs, names and indices that a search works with.

use std::collections::{BTreeMap, BTreeSet};

use mountright_engine::{Attacher, Config, Guards, Selinux, Subject};
use mountright_model::{
    Access, CinderId, FileName, Label, NodeName, ObjectName, OuterName, Path, Plugin, PodUid, Slot,
    SourceId, StageFolder, UniqueName, VolumeHandle, layout,
};

use crate::action::UserAction;
use crate::condition::Situation;
use crate::form::{Asker, Era, Form, cinder_id};
use crate::search::reduction;
use crate::world::{
    CrashKind, Definition, FaultKind, Kind, Reduction, Source, Start, Trait, VolumeDefinition,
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
    users: Vec<(PodId, usize)>,
}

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
    pub(crate) fn new(world: Definition, guards: Guards, freedom: Freedom) -> Result<Self, String> {
        check_name("world", &world.name)?;
        if world.pods.is_empty() {
            return Err("a world needs at least one pod".into());
        }
        if world.reach.len() > MOST_SITUATIONS {
            return Err(format!("`reach` may name at most {MOST_SITUATIONS} situations"));
        }
        if world.reduction != Reduction::Off && !reduction::is_sound_for(&world) {
            return Err(
                "`reduction` is not sound with power cuts, or faults that tamper with files".into(),
            );
        }
        world.check_found()?;
        world.check_split()?;
        if world.reduction != Reduction::Off && world.cleaner.is_some() {
            return Err("`reduction` is not sound with a cleaner".into());
        }
        let mut volumes = volumes(&world)?;
        let pods = pods(&world, &volumes)?;
        for (id, pod) in pods.iter().enumerate() {
            for (at, used) in pod.uses.iter().enumerate() {
                volumes[used.volume].users.push((id, at));
            }
        }
        let mut config = Config::new(NodeName::new("node").expect("not empty"));
        config.sources = pods.iter().map(|pod| pod.source.id()).collect();
        config.cluster = Some(Source::Api.id()).filter(|api| config.sources.contains(api));
        config.guards = guards;
        if world.volumes.values().flat_map(VolumeDefinition::kinds).any(Kind::is_cinder) {
            config.attacher = Attacher::Node;
        }
        if world.pods.values().any(|pod| pod.level.is_some()) {
            config.selinux = Selinux::AnyAccessMode;
        }

        let subjects = subjects(&pods);
        let (attachable, scripts, situations) = Default::default();
        let mut setting = Self {
            world,
            config,
            freedom,
            pods,
            volumes,
            subjects,
            attachable,
            scripts,
            situations,
        };
        let forms = setting.forms().filter(|(_, form)| form.kind.is_attached());
        let attachable = forms.filter_map(|(id, form)| {
            let csi = form.csi_volume()?;
            let stage = Subject::Stage(csi.stage_folder());
            let (name, handle) = (csi.unique_name(), csi.handle.clone());
            Some((setting.subject_id(&stage), Attachable { id, name, handle }))
        });
        setting.attachable = attachable.collect();
        let script = |lines: &Vec<String>| {
            lines.iter().map(|line| UserAction::parse(&setting, line)).collect()
        };
        let scripts = setting.world.user.iter().map(script).collect::<Result<_, _>>()?;
        let situations = setting.world.reach.iter().map(|line| Situation::parse(&setting, line));
        setting.situations = situations.collect::<Result<_, _>>()?;
        setting.scripts = scripts;
        Ok(setting)
    }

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

/// Names go into steps, conditions and file names, so they are single plain words.
fn check_name(what: &str, name: &str) -> Result<(), String> {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    if plain && name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.len() <= 200 {
        Ok(())
    } else {
        Err(format!(
            "{name:?} cannot name a {what}: use up to 200 letters, digits, `-`, `.` and `_`"
        ))
    }
}

fn volumes(world: &Definition) -> Result<Vec<VolumeInfo>, String> {
    let volume = |(name, definition): (&String, &VolumeDefinition)| {
        check_name("volume", name)?;
        if let Some(misfit) =
            definition.with.iter().find(|it| !definition.kinds().any(|kind| it.suits(kind)))
        {
            return Err(format!("volume {name}: `{misfit}` does not apply to {}", definition.kind));
        }
        if definition.with.contains(&Trait::Sized)
            && definition.becomes.is_some_and(|it| it != definition.kind)
            && definition.kinds().any(Kind::is_csi)
        {
            return Err(format!("volume {name}: a `sized` volume keeps its kind as it grows"));
        }
        if definition.becomes.is_some_and(|it| it != definition.kind)
            && definition.kinds().any(Kind::is_cinder)
        {
            return Err(format!("volume {name}: a Cinder volume keeps its kind"));
        }
        let mut users = world.pods.values().filter(|pod| pod.mounts(name));
        let first = users.next().ok_or_else(|| format!("no pod uses volume {name}"))?;
        if let Some(store) = &definition.store {
            check_name("store", store)?;
            if !matches!(definition.kind, Kind::Nfs | Kind::LocalDirectory | Kind::LocalDisk) {
                return Err(format!(
                    "volume {name}: `store` does not apply to {}",
                    definition.kind
                ));
            }
        }
        let outer = |name: &str| OuterName::new(name).map_err(|cause| cause.to_string());
        let has_two = definition.with.contains(&Trait::TwoNames);
        Ok(VolumeInfo {
            name: outer(name)?,
            definition: definition.clone(),
            source: first.source,
            second_name: has_two.then(|| outer(&format!("{name}~again"))).transpose()?,
            users: Vec::new(),
        })
    };
    world.volumes.iter().map(volume).collect()
}

fn pods(world: &Definition, volumes: &[VolumeInfo]) -> Result<Vec<PodInfo>, String> {
    let mut pods = Vec::new();
    for (name, pod) in &world.pods {
        check_name("pod", name)?;
        let uid = PodUid::new(name).map_err(|cause| cause.to_string())?;
        let label = pod
            .level
            .as_ref()
            .map(|level| Label::new(&format!("system_u:object_r:container_file_t:{level}")));
        let label = label.transpose().map_err(|cause| format!("pod {name}: {cause}"))?;
        let mut uses = Vec::new();
        for wanted in pod.writes.union(&pod.reads) {
            let found = volumes.iter().position(|volume| volume.name.as_str() == wanted);
            let volume = found
                .ok_or_else(|| format!("pod {name} uses {wanted}, which is not under `volumes`"))?;
            let access =
                if pod.writes.contains(wanted) { Access::ReadWrite } else { Access::ReadOnly };
            let kinds = volumes[volume].definition.kinds().zip([Era::First, Era::Second]);
            let asker = Asker { pod: &uid, source: pod.source, access, label: label.as_ref() };
            let forms = kinds.map(|(kind, era)| Form::new(asker, &volumes[volume], kind, era));
            let forms = forms.collect::<Result<_, _>>().map_err(|cause| cause.to_string())?;
            uses.push(Use { volume, access, forms });
        }
        let has_foreign_slot = pod.has_foreign_slot();
        pods.push(PodInfo { uid, source: pod.source, start: pod.start, has_foreign_slot, uses });
    }
    Ok(pods)
}

fn subjects(pods: &[PodInfo]) -> Vec<SubjectInfo> {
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
