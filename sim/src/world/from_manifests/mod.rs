//! Worlds for the pods in a user's manifests, which are split into [groups](super::group).

mod groups;
mod shape;
mod worlds;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use mountright_model::SourceId;
use mountright_model::manifests::{self, Catalog, Context, ManifestFile, Missing, Origin};

use self::worlds::{harsher, lone_pod};
use super::group::{free_name, reduction_note};
use super::{Definition, PodDefinition, World};
use crate::Error;

/// The worlds that stand for some manifests, and how they were arrived at.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ManifestWorlds {
    /// One world for each distinct shape. Its [`about`](World::about) names the volumes that it
    /// stands for.
    pub worlds: Vec<World>,
    /// Every pod with all its volumes, which is a world to simulate and too large to search.
    pub whole: World,
    /// The reduction, what was assumed, what was skipped, and each feature that is not built.
    pub notes: Vec<String>,
    /// Each volume that no world stands for, and why.
    pub unchecked: Vec<String>,
    notes_on_the_whole: usize,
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

    /// Further worlds for each shape, with power cuts, damaged files and failed lookups. They are
    /// where most of the races of a [`Profile`](crate::Profile) show.
    pub fn harsher_worlds(&self) -> Vec<World> {
        self.worlds.iter().flat_map(|world| harsher(&world.0)).map(World).collect()
    }

    /// The notes that hold for the whole world too: all but the reduction and its bounds.
    pub fn assumptions(&self) -> impl Iterator<Item = &str> {
        self.notes[..self.notes_on_the_whole].iter().map(String::as_str)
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

        let whole = World(Definition { name: "manifests".into(), ..Definition::default() });
        let mut found = Self {
            worlds: Vec::new(),
            whole,
            notes: Vec::new(),
            unchecked: Vec::new(),
            notes_on_the_whole: 0,
        };
        if !catalog.skipped_kinds().is_empty() {
            found.notes.push(format!("skipped kinds: {}", catalog.skipped_kinds().join(", ")));
        }
        let mut groups = BTreeMap::new();
        let mut taken = BTreeSet::new();
        let mut claim = |names| {
            let name = free_name(names, |name| taken.contains(name));
            taken.insert(name.clone());
            name
        };
        // Two namespaces may each have a pod of one name.
        let names: Vec<_> = pods
            .iter()
            .map(|it| claim([word(&it.pod.name.name), word(&it.pod.name.to_string())]))
            .collect();
        for (pod, name) in pods.iter().zip(names) {
            let replacement = (pod.origin != Origin::Pod)
                .then(|| claim(["next", "successor"].map(|it| format!("{name}-{it}"))));
            found.add_pod(&catalog, pod, &name, replacement.as_deref(), &mut groups);
            found.whole.0.pods.insert(name, PodDefinition::default());
        }
        groups.values().for_each(|group| group.join(&mut found.whole.0));
        found.whole = World::new(origin, found.whole.0)?;
        found.notes_on_the_whole = found.notes.len();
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
        found.notes.push(reduction_note(pods.len(), volumes, found.worlds.len()));
        Ok(found)
    }
}

/// `text` as a name that a world accepts.
fn word(text: &str) -> String {
    let plain = text.chars().map(|c| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' });
    let word: String = plain.skip_while(|c| !c.is_ascii_alphanumeric()).take(100).collect();
    if word.is_empty() { "unnamed".into() } else { word }
}
