//! Worlds for the pods in a user's manifests.
//!
//! A real pod has too many volumes to search together. Volumes share nothing but their pod's
//! folder, so each is searched by itself, with the pods that use it. Names and keys make no
//! difference to the engine, so volumes of the same *shape* are searched once.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use mountright_model::manifests::{
    self, Catalog, Context, ManifestFile, Missing, Origin, ResolvedPod,
};
use mountright_model::{
    Access, Attach, ContentKind, ContextMount, HostPathType, Medium, Part, PodVolume, Projection,
    Provenance, SourceId, UniqueName, VolumeKind, VolumeSpec,
};

use super::{
    Allowance, CrashKind, Definition, FaultKind, Kind, Limit, PodDefinition, Reduction, Source,
    Start, Trait, VolumeDefinition, World,
};
use crate::Error;

/// The worlds that stand for some manifests, and how they were arrived at.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ManifestWorlds {
    /// One world for each distinct shape. Its [`about`](World::about) names the volumes that it
    /// stands for.
    pub worlds: Vec<World>,
    /// The reduction, what was assumed, what was skipped, and each feature that is not built.
    pub notes: Vec<String>,
    /// Each volume that no world stands for, and why.
    pub unchecked: Vec<String>,
}

/// One volume, and the pods that use it.
struct Group {
    name: String,
    definition: VolumeDefinition,
    /// Each pod's name in a world, and what it may do.
    users: BTreeMap<String, Access>,
    /// How the user knows it.
    labels: BTreeSet<String>,
}

impl ManifestWorlds {
    /// Reads manifest files, or folders of them. It is an error if they hold no pod.
    pub fn read(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self, Error> {
        let (mut files, mut origins) = (Vec::new(), Vec::new());
        for path in paths {
            let path = path.as_ref();
            origins.push(path.display().to_string());
            let paths =
                if path.is_dir() { manifests::list_folder(path)? } else { vec![path.to_owned()] };
            files.extend(paths.iter().map(ManifestFile::read).collect::<Result<Vec<_>, _>>()?);
        }
        Self::of(&origins.join(", "), files)
    }

    /// Reads manifests from memory. `origin` names them in errors.
    pub fn parse(origin: &str, bytes: &[u8]) -> Result<Self, Error> {
        Self::of(origin, vec![ManifestFile::parse(origin.as_ref(), bytes)?])
    }

    fn of(origin: &str, files: Vec<ManifestFile>) -> Result<Self, Error> {
        let catalog = Catalog::new(files);
        if let Some(conflict) = catalog.conflicts().first() {
            return Err(conflict.clone().into());
        }
        let mut context = Context::new(SourceId::new("manifests").expect("not empty"));
        context.missing = Missing::StandIn;
        let pods = catalog.pods(&context);
        if pods.is_empty() {
            return Err(Error::new(origin, "there is no pod or workload here"));
        }

        let mut found = Self { worlds: Vec::new(), notes: Vec::new(), unchecked: Vec::new() };
        if !catalog.skipped_kinds().is_empty() {
            found.notes.push(format!("skipped kinds: {}", catalog.skipped_kinds().join(", ")));
        }
        let mut groups = BTreeMap::new();
        for pod in &pods {
            found.add_pod(&catalog, pod, &mut groups);
        }
        let volumes = groups.len();
        for group in found.distinct_shapes(groups.into_values()) {
            let definition = group.world(&found.worlds);
            found.worlds.push(World::new(origin, definition)?);
        }
        if found.worlds.is_empty() {
            let name = word(&pods[0].pod.name.name);
            let mut definition = lone_pod(&name, PodDefinition::default());
            (definition.name, definition.about) = (name, "a pod's folder, without volumes".into());
            found.worlds.push(World::new(origin, definition)?);
        }
        let (pods, shapes) = (pods.len(), found.worlds.len());
        found.notes.push(format!(
            "reduction: {pods} pod(s) with {volumes} volume(s) make {shapes} distinct shape(s), \
             each searched by itself with stand-ins for paths, keys and options"
        ));
        Ok(found)
    }

    fn add_pod(
        &mut self,
        catalog: &Catalog,
        resolved: &ResolvedPod,
        groups: &mut BTreeMap<UniqueName, Group>,
    ) {
        let pod = &resolved.pod;
        self.notes.extend(
            resolved.assumptions.iter().map(|it| format!("assumed for {}: {it}", pod.name)),
        );
        self.notes.extend(
            resolved
                .unbuilt
                .iter()
                .map(|it| format!("not built, so not checked, in {}: {it}", pod.name)),
        );
        for (outer, volume) in &pod.volumes {
            let label = format!("{outer} of {}", pod.name);
            let shaped = match volume {
                PodVolume::Resolved(spec) => {
                    shape(catalog, spec).map(|it| (spec, it)).ok_or("no world has this kind".into())
                }
                PodVolume::Unresolved(why) => Err(why.to_string()),
            };
            let (spec, definition) = match shaped {
                Ok(shaped) => shaped,
                Err(why) => {
                    self.unchecked.push(format!("{label}: {why}"));
                    continue;
                }
            };
            let mut mounts = pod.containers.values().flat_map(|container| &container.mounts);
            let is_whole = definition.with.contains(&Trait::File)
                || !mounts.any(|it| it.volume == *outer && it.part != Part::Whole);
            if matches!(&spec.kind, VolumeKind::Csi(csi) if csi.context_mount == ContextMount::Supported)
                && !spec.container_labels.is_empty()
            {
                self.notes.push(format!("assumed for {label}: SELinux is off"));
            }
            // Whatever any of its pods does to a volume is searched.
            let mut traits = definition.with.clone();
            traits.extend((!is_whole).then_some(Trait::SubPath));
            let is_shared = definition.kind.is_shared();
            let access = if definition.kind.has_content() { Access::ReadOnly } else { spec.access };
            let new = || Group {
                name: word(outer.as_str()),
                definition,
                users: BTreeMap::new(),
                labels: BTreeSet::new(),
            };
            let group = groups.entry(spec.unique_name(&pod.uid)).or_insert_with(new);
            group.definition.with.extend(traits);
            // Two namespaces may each have a pod of this name.
            let mut name = word(&pod.name.name);
            if group.users.contains_key(&name)
                && !group.labels.iter().any(|it| it.ends_with(&format!(" of {}", pod.name)))
            {
                name = word(&pod.name.to_string());
            }
            let replacement =
                (is_shared && resolved.origin != Origin::Pod).then(|| format!("{name}-next"));
            for name in [name].into_iter().chain(replacement) {
                let known = group.users.entry(name).or_insert(access);
                *known = access.max(*known);
            }
            group.labels.insert(label);
        }
    }

    /// Keeps two pods of each group, the least alike, and then one group of each shape.
    fn distinct_shapes(&mut self, groups: impl Iterator<Item = Group>) -> Vec<Group> {
        let mut distinct = Vec::<Group>::new();
        for mut group in groups {
            if group.users.len() > 2 {
                let users = group.users.len();
                self.notes.push(format!(
                    "bound: {users} pods can hold {}, and two of them are searched",
                    group.name
                ));
                let writer = group
                    .users
                    .iter()
                    .max_by_key(|(_, access)| **access)
                    .map(|(name, _)| name.clone());
                let others = group.users.iter().filter(|(name, _)| Some(*name) != writer.as_ref());
                let reader =
                    others.min_by_key(|(_, access)| **access).map(|(name, _)| name.clone());
                group.users.retain(|name, _| {
                    [&writer, &reader].iter().any(|kept| kept.as_ref() == Some(name))
                });
            }
            let is_alike = |other: &&mut Group| {
                other.definition == group.definition
                    && other.users.values().eq(group.users.values())
            };
            match distinct.iter_mut().find(is_alike) {
                Some(alike) => alike.labels.append(&mut group.labels),
                None => distinct.push(group),
            }
        }
        distinct.sort_by(|a, b| a.labels.cmp(&b.labels));
        distinct
    }
}

impl Group {
    fn world(&self, earlier: &[World]) -> Definition {
        let pod = |access: &Access, start| {
            let volume = BTreeSet::from([self.name.clone()]);
            // Only an attachable volume has anything to do with the API server.
            let source =
                if self.definition.kind == Kind::CsiAttached { Source::Api } else { Source::Files };
            let pod = PodDefinition { source, start, ..PodDefinition::default() };
            match access {
                Access::ReadWrite => PodDefinition { writes: volume, ..pod },
                Access::ReadOnly => PodDefinition { reads: volume, ..pod },
            }
        };
        let mut users = self.users.iter();
        let (first, access) = users.next().expect("a group has a pod");
        let mut world = match users.next() {
            None => lone_pod(first, pod(access, Start::Absent)),
            Some((second, its_access)) => Definition {
                pods: [
                    (first.clone(), pod(access, Start::Running)),
                    (second.clone(), pod(its_access, Start::Absent)),
                ]
                .into(),
                user: vec![
                    vec![format!("delete pod {first}")],
                    vec![format!("create pod {second}")],
                ],
                crashes: Allowance { kinds: [CrashKind::Restart].into(), budget: Limit::AtMost(1) },
                faults: one_fault(),
                reduction: Reduction::BookkeepingFirst,
                reach: vec![format!("{first} is gone and {second} is not deleted")],
                ..Definition::default()
            },
        };
        if self.definition.kind.has_object() {
            world.user[0].insert(1, format!("edit the object of {}", self.name));
        }
        let base = format!("{}.{}", &first[..first.len().min(90)], self.name);
        let taken = earlier.iter().filter(|world| world.name().starts_with(&base)).count();
        world.name = if taken == 0 { base } else { format!("{base}.{}", taken + 1) };
        world.about = format!(
            "{}: {}",
            self.definition.kind,
            Vec::from_iter(self.labels.iter().cloned()).join(", ")
        );
        world.volumes.insert(self.name.clone(), self.definition.clone());
        world
    }
}

fn one_fault() -> Allowance<FaultKind> {
    Allowance { kinds: [FaultKind::Refusal, FaultKind::Timeout].into(), budget: Limit::AtMost(1) }
}

/// One pod from its creation to its deletion, through any number of crashes.
fn lone_pod(name: &str, pod: PodDefinition) -> Definition {
    let kinds = [CrashKind::Restart, CrashKind::Reboot].into();
    Definition {
        pods: [(name.to_owned(), pod)].into(),
        user: vec![vec![format!("create pod {name}"), format!("delete pod {name}")]],
        crashes: Allowance { kinds, budget: Limit::UNLIMITED },
        faults: one_fault(),
        reduction: Reduction::BookkeepingFirst,
        reach: vec![format!("a crash when {name} is deleted and {name} is not gone")],
        ..Definition::default()
    }
}

/// `text` as a name that a world accepts.
fn word(text: &str) -> String {
    let plain = text.chars().map(|c| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' });
    let word: String = plain.skip_while(|c| !c.is_ascii_alphanumeric()).take(100).collect();
    if word.is_empty() { "unnamed".into() } else { word }
}

/// All of a spec that makes a difference to the engine.
fn shape(catalog: &Catalog, spec: &VolumeSpec) -> Option<VolumeDefinition> {
    let has_options = spec.persistent.as_ref().is_some_and(|it| !it.mount_options.is_empty());
    let mut traits = vec![
        (Trait::OnePodOnly, spec.is_exclusive()),
        (Trait::MountOptions, has_options),
        (Trait::FsGroup, spec.fs_group.is_some()),
        (Trait::Sized, spec.persistent.as_ref().is_some_and(|it| it.capacity.is_some())),
    ];
    let kind = match &spec.kind {
        VolumeKind::EmptyDir(Medium::Disk) => Kind::EmptyDir,
        VolumeKind::EmptyDir(_) => Kind::Memory,
        VolumeKind::HostPath(host) => {
            use HostPathType::{Directory, DirectoryOrCreate, FileOrCreate, Unchecked};
            let creates = matches!(host.expected, DirectoryOrCreate | FileOrCreate);
            let is_file = !matches!(host.expected, Directory | DirectoryOrCreate | Unchecked);
            traits.extend([
                (Trait::OrCreate, creates),
                (Trait::Missing, creates),
                (Trait::File, is_file),
            ]);
            Kind::HostPath
        }
        VolumeKind::Content(content) => {
            let keys = || {
                content.payload.projections.iter().filter_map(|it| {
                    if let Projection::Keys(keys) = it { Some(keys) } else { None }
                })
            };
            let is_optional = keys().next().is_some() && keys().all(|keys| keys.optional);
            traits.extend([
                (Trait::Optional, is_optional),
                (
                    Trait::Missing,
                    is_optional && keys().all(|keys| catalog.object(&keys.object).is_none()),
                ),
                (
                    Trait::Items,
                    keys().any(|keys| !keys.items.is_empty()) || !content.nested_mounts.is_empty(),
                ),
            ]);
            match content.kind {
                ContentKind::ConfigMap => Kind::ConfigMap,
                ContentKind::Secret => Kind::Secret,
                ContentKind::DownwardApi => Kind::DownwardApi,
                ContentKind::Projected | _ => Kind::Projected,
            }
        }
        VolumeKind::Nfs(_) => Kind::Nfs,
        VolumeKind::LocalBlock(_) => Kind::LocalBlock,
        // Only the node knows what the path is, so it is judged by where it lies.
        VolumeKind::Local(local) if local.path.components().next() == Some("dev") => {
            let is_vouched = local.provenance == Provenance::VouchedBlank;
            traits.extend([
                (Trait::VouchedNoise, is_vouched),
                (Trait::Blank, !is_vouched && spec.access == Access::ReadWrite),
            ]);
            Kind::LocalDisk
        }
        VolumeKind::Local(_) => Kind::LocalDirectory,
        VolumeKind::Csi(_) if spec.persistent.is_none() => Kind::CsiInline,
        VolumeKind::Csi(_) if spec.attach() == Attach::Needed => Kind::CsiAttached,
        VolumeKind::Csi(_) => Kind::Csi,
        _ => return None,
    };
    let with = traits
        .into_iter()
        .filter(|(it, applies)| *applies && it.suits(kind))
        .map(|(it, _)| it)
        .collect();
    Some(VolumeDefinition { kind, with, becomes: None, store: None })
}
