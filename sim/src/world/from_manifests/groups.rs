//! Sorting the volumes of a user's pods into groups, with a note of all that is assumed on the way.

use std::collections::{BTreeMap, BTreeSet};

use mountright_model::manifests::{Catalog, ResolvedPod};
use mountright_model::{Access, ContextMount, Part, PodVolume, UniqueName, VolumeKind};

use super::shape::shape;
use super::{ManifestWorlds, word};
use crate::world::Trait;
use crate::world::group::{Group, one_of_each_shape};

impl ManifestWorlds {
    pub(super) fn add_pod(
        &mut self,
        catalog: &Catalog,
        resolved: &ResolvedPod,
        name: &str,
        replacement: Option<&str>,
        groups: &mut BTreeMap<UniqueName, Group<Access>>,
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
            if definition.kind.is_shared_csi() {
                self.notes.push(format!("assumed for {label}: its driver stages volumes"));
            }
            // Whatever any of its pods does to a volume is searched.
            let mut traits = definition.with.clone();
            traits.extend((!is_whole).then_some(Trait::SubPath));
            let is_shared = definition.kind.is_shared();
            let access = if definition.kind.has_content() { Access::ReadOnly } else { spec.access };
            let new = || Group {
                name: word(outer.as_str()),
                definition,
                users: Vec::new(),
                labels: BTreeSet::new(),
            };
            let group = groups.entry(spec.unique_name(&pod.uid)).or_insert_with(new);
            group.definition.with.extend(traits);
            for name in [name].into_iter().chain(replacement.filter(|_| is_shared)) {
                match group.users.binary_search_by_key(&name, |(user, _)| user) {
                    Ok(at) => group.users[at].1 = access.max(group.users[at].1),
                    Err(at) => group.users.insert(at, (name.to_owned(), access)),
                }
            }
            group.labels.insert(label);
        }
    }

    /// Keeps two pods of each group, the least alike, and then one group of each shape.
    pub(super) fn distinct_shapes(
        &mut self,
        groups: impl Iterator<Item = Group<Access>>,
    ) -> Vec<Group<Access>> {
        one_of_each_shape(groups.map(|mut group| {
            if group.users.len() > 2 {
                let users = group.users.len();
                self.notes.push(format!(
                    "bound: {users} pods can hold {}, and two of them are searched",
                    group.name
                ));
                let writer = group
                    .users
                    .iter()
                    .max_by_key(|(_, access)| *access)
                    .map(|(name, _)| name.clone());
                let others = group.users.iter().filter(|(name, _)| Some(name) != writer.as_ref());
                let reader = others.min_by_key(|(_, access)| *access).map(|(name, _)| name.clone());
                group.users.retain(|(name, _)| {
                    [&writer, &reader].iter().any(|kept| kept.as_ref() == Some(name))
                });
            }
            group
        }))
    }
}
