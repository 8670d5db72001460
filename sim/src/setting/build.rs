//! Making a [`Setting`] of a definition, or saying why it is no valid world.

use mountright_engine::{Attacher, Config, Guards, Selinux, Subject};
use mountright_model::{Label, NodeName, OuterName, PodUid};

use super::subjects::subjects;
use super::{Attachable, Freedom, MOST_SITUATIONS, PodInfo, Setting, Use, VolumeInfo};
use crate::action::UserAction;
use crate::condition::Situation;
use crate::form::{Asker, Era, Form};
use crate::search::reduction;
use crate::world::{Definition, Kind, Reduction, Source, Trait, VolumeDefinition};

impl Setting {
    pub(crate) fn new(world: Definition, guards: Guards, freedom: Freedom) -> Result<Self, String> {
        check(&world)?;
        let mut volumes = volumes(&world)?;
        let mut pods = pods(&world, &volumes)?;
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
        for (id, info) in subjects.iter().enumerate() {
            info.pod.into_iter().for_each(|pod| pods[pod].subjects.push(id));
            info.volume.into_iter().for_each(|volume| volumes[volume].subjects.push(id));
        }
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
}

/// The rules on a world as a whole.
fn check(world: &Definition) -> Result<(), String> {
    check_name("world", &world.name)?;
    if world.pods.is_empty() {
        return Err("a world needs at least one pod".into());
    }
    if world.reach.len() > MOST_SITUATIONS {
        return Err(format!("`reach` may name at most {MOST_SITUATIONS} situations"));
    }
    if world.reduction != Reduction::Off {
        reduction::check_soundness(world)?;
    }
    world.check_found()?;
    world.check_split()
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
            subjects: Vec::new(),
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
            let access = pod.access(wanted);
            let kinds = volumes[volume].definition.kinds().zip([Era::First, Era::Second]);
            let asker = Asker { pod: &uid, source: pod.source, access, label: label.as_ref() };
            let forms = kinds.map(|(kind, era)| Form::new(asker, &volumes[volume], kind, era));
            let forms = forms.collect::<Result<_, _>>().map_err(|cause| cause.to_string())?;
            uses.push(Use { volume, access, forms });
        }
        let has_foreign_slot = pod.has_foreign_slot();
        pods.push(PodInfo {
            uid,
            source: pod.source,
            start: pod.start,
            has_foreign_slot,
            uses,
            subjects: Vec::new(),
        });
    }
    Ok(pods)
}
