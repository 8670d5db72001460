//! The groups into which a world that is too large to search is split.
//!
//! Volumes share nothing but their pod's folder, so each is searched by itself, with the pods that
//! use it. Names make no difference to the engine, so groups of the same *shape* are searched once.

use std::collections::BTreeSet;

use super::{VolumeDefinition, World};

/// One volume, and the pods that use it.
pub(super) struct Group<Use> {
    pub(super) name: String,
    pub(super) definition: VolumeDefinition,
    /// Each pod's name in a world, and all that tells its use from another's.
    pub(super) users: Vec<(String, Use)>,
    /// How the user knows it.
    pub(super) labels: BTreeSet<String>,
}

impl<Use: Eq> Group<Use> {
    fn is_like(&self, other: &Self) -> bool {
        self.definition == other.definition && self.uses().eq(other.uses())
    }

    fn uses(&self) -> impl Iterator<Item = &Use> {
        self.users.iter().map(|(_, used)| used)
    }
}

/// The first group of each shape, with the labels of all that it stands for.
pub(super) fn one_of_each_shape<Use: Eq>(
    groups: impl IntoIterator<Item = Group<Use>>,
) -> Vec<Group<Use>> {
    let mut distinct = Vec::<Group<Use>>::new();
    for mut group in groups {
        match distinct.iter_mut().find(|other| other.is_like(&group)) {
            Some(alike) => alike.labels.extend(std::mem::take(&mut group.labels)),
            None => distinct.push(group),
        }
    }
    distinct.sort_by(|a, b| a.labels.cmp(&b.labels));
    distinct
}

pub(super) fn reduction_note(pods: usize, volumes: usize, shapes: usize) -> String {
    format!(
        "reduction: {pods} pod(s) with {volumes} volume(s) make {shapes} distinct shape(s), \
         each searched by itself with stand-ins for paths, keys and options"
    )
}

/// `base`, with a number if an earlier world has that name.
pub(super) fn world_name(base: &str, earlier: &[World]) -> String {
    let base = base[..base.len().min(191)].to_owned();
    free_name([base], |name| earlier.iter().any(|world| world.name() == name))
}

/// The first of `names` that is not taken, or else the last with a number.
pub(super) fn free_name<const N: usize>(
    names: [String; N],
    is_taken: impl Fn(&String) -> bool,
) -> String {
    let last = names[N - 1].clone();
    let numbered = (2..).map(|number: usize| format!("{last}.{number}"));
    names.into_iter().chain(numbered).find(|name| !is_taken(name)).expect("no number is last")
}
