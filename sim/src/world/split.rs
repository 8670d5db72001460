//! Worlds for a whole node, which is split into [groups](super::group).

use std::collections::{BTreeMap, BTreeSet};

use mountright_model::Access;
use serde::{Deserialize, Serialize};

use super::group::{Group, one_of_each_shape, reduction_note, world_name};
use super::{Allowance, Definition, Mark, PodDefinition, PodMark, Start, World};

/// How many of the things that a world stands for it names.
const MOST_LABELS: usize = 3;

/// How a world asks to be split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Splitting {
    ByVolume,
}

/// The worlds that stand for a world with `split`, and how they were arrived at.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Split {
    /// One world for each distinct shape. Its [`about`](World::about) says what it stands for.
    pub worlds: Vec<World>,
    /// The pods and volumes of all those worlds together, which is a world to play.
    pub sample: World,
    /// The reduction, and its bounds.
    pub notes: Vec<String>,
    /// What the node has that no world stands for.
    pub unchecked: Vec<String>,
}

/// A pod's use of one volume, without any name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Use {
    /// The pod without volumes, or anything else in its folder.
    pod: PodDefinition,
    access: Access,
    marks: BTreeSet<Mark>,
}

impl World {
    /// The worlds to search in its place, if it says `split`, as a captured node does.
    pub fn split(&self) -> Option<Split> {
        let whole = &self.0;
        let Splitting::ByVolume = whole.split?;
        let mut worlds = Vec::new();
        for group in one_of_each_shape(groups(whole).flat_map(ones_and_pairs)) {
            worlds.push(group.world(whole, &worlds));
        }
        for (pod, names) in folders(whole) {
            let about = format!("a pod's folder{}: {}", describe(&pod.found), some_of(&names));
            let (name, pods) = (world_name(&names[0], &worlds), [(names[0].clone(), pod)]);
            worlds.push(with_user(Definition { name, about, pods: pods.into(), ..bare(whole) }));
        }
        // Under a time limit, the quick searches should not wait for the slow ones.
        worlds.sort_by_key(|world| world.0.pods.len());

        let mut notes = vec![reduction_note(whole.pods.len(), whole.volumes.len(), worlds.len())];
        if worlds.iter().any(|world| world.0.pods.len() > 1) {
            notes.push(
                "bound: a volume's pods are searched singly, and in twos without faults".into(),
            );
        }
        if has_lost_record(whole) {
            notes
                .push("bound: how a lost record bears on other CSI volumes is not searched".into());
        }
        let (sample, unchecked) = (sample(whole, &worlds), whole.left_out.clone());
        Some(Split { worlds, sample, notes, unchecked })
    }
}

impl Definition {
    pub(crate) fn check_split(&self) -> Result<(), String> {
        let fault = match self.split {
            None if self.left_out.is_empty() => return Ok(()),
            None => "`left-out` needs `split`",
            Some(_) if self.version.is_first() => "`split` needs `version: 2`",
            Some(_) if !self.user.is_empty() || !self.reach.is_empty() => {
                "a world with `split` has no `user` and no `reach`"
            }
            Some(_) if self.volumes.values().any(|it| it.store.is_some()) => {
                "volumes that share a `store` cannot be `split`"
            }
            Some(_) => return Ok(()),
        };
        Err(fault.into())
    }
}

impl Group<Use> {
    fn world(&self, whole: &Definition, earlier: &[World]) -> World {
        let pod = |(name, Use { pod, access, marks }): &(String, Use)| {
            let mut pod = pod.clone();
            pod.mount(self.name.clone(), *access);
            pod.found_in.extend((!marks.is_empty()).then(|| (self.name.clone(), marks.clone())));
            (name.clone(), pod)
        };
        let users = self.users.iter().map(|(_, Use { pod, marks, .. })| {
            format!("a pod{}{}", describe(&pod.found), describe(marks))
        });
        let about = format!(
            "{}{} in {}: {}",
            self.definition.kind,
            describe(&self.definition.found),
            Vec::from_iter(users).join(" and "),
            some_of(&Vec::from_iter(self.labels.iter().cloned()))
        );
        let mut definition = self.definition.clone();
        // Without a pod that was ever there, nothing was staged for a mark to be made on.
        if self.users.iter().all(|(_, it)| it.pod.start == Start::Absent) {
            definition.found.clear();
        }
        with_user(Definition {
            name: world_name(&self.name, earlier),
            about,
            pods: self.users.iter().map(pod).collect(),
            volumes: [(self.name.clone(), definition)].into(),
            faults: if self.users.len() == 1 { whole.faults.clone() } else { Allowance::default() },
            ..bare(whole)
        })
    }
}

/// All that `whole` says of itself, without its pods and volumes.
fn bare(whole: &Definition) -> Definition {
    let (pods, volumes, split, left_out) = Default::default();
    Definition { pods, volumes, split, left_out, ..whole.clone() }
}

/// Lets the user delete each pod that is listed, and create and delete each that is absent.
fn with_user(mut world: Definition) -> World {
    let script = |(name, pod): (&String, &PodDefinition)| {
        let creation = (pod.start == Start::Absent).then(|| format!("create pod {name}"));
        (creation.is_some() || pod.is_listed())
            .then(|| creation.into_iter().chain([format!("delete pod {name}")]).collect())
    };
    world.user = world.pods.iter().filter_map(script).collect();
    World(world)
}

/// The pod as it stands, without its volumes.
fn without_volumes(pod: &PodDefinition) -> PodDefinition {
    let (writes, reads, found_in) = Default::default();
    let mut found = pod.found.clone();
    found.extend(pod.is_stopped().then_some(PodMark::Stopped));
    PodDefinition { writes, reads, found_in, found, ..pod.clone() }
}

fn is_stray(mark: PodMark) -> bool {
    matches!(mark, PodMark::UnknownFolder | PodMark::UnknownMount | PodMark::StrayMount)
}

/// Each volume with all its pods, those that are alike side by side.
fn groups(whole: &Definition) -> impl Iterator<Item = Group<Use>> {
    let mut users = BTreeMap::<_, Vec<_>>::new();
    for (name, pod) in &whole.pods {
        let mut plain = without_volumes(pod);
        plain.found.retain(|mark| !is_stray(*mark));
        for volume in pod.writes.union(&pod.reads) {
            let access = pod.access(volume);
            let marks = pod.found_in.get(volume).cloned().unwrap_or_default();
            let used = Use { pod: plain.clone(), access, marks };
            users.entry(volume).or_default().push((name.clone(), used));
        }
    }
    users.into_iter().map(|(name, mut users)| {
        users.sort_by(|a, b| a.1.cmp(&b.1));
        let (definition, labels) = (whole.volumes[name].clone(), [name.clone()].into());
        Group { name: name.clone(), definition, users, labels }
    })
}

/// The group for each one of its pods and for each two, but for some that are alike.
fn ones_and_pairs(Group { name, definition, users, labels }: Group<Use>) -> Vec<Group<Use>> {
    let alike = users.chunk_by(|a, b| a.1 == b.1);
    let kept: Vec<_> = alike.flat_map(|alike| alike.iter().take(2)).collect();
    let group = |users: &[&(String, Use)]| Group {
        name: name.clone(),
        definition: definition.clone(),
        users: users.iter().copied().cloned().collect(),
        labels: labels.clone(),
    };
    let pairs = kept.iter().enumerate().flat_map(|(at, a)| kept[at + 1..].iter().map(|b| [*a, *b]));
    kept.chunks(1).map(group).chain(pairs.map(|pair| group(&pair))).collect()
}

/// Each shape of pod whose folder no volume's group stands for, with the pods that have it.
fn folders(whole: &Definition) -> BTreeMap<PodDefinition, Vec<String>> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for (name, pod) in &whole.pods {
        if pod.writes.union(&pod.reads).next().is_none() || pod.found.iter().copied().any(is_stray)
        {
            folders.entry(without_volumes(pod)).or_default().push(name.clone());
        }
    }
    folders
}

fn has_lost_record(whole: &Definition) -> bool {
    let in_pods = whole.pods.values().flat_map(|pod| pod.found_in.values());
    let mut marks = in_pods.chain(whole.volumes.values().map(|it| &it.found)).flatten();
    marks.any(|mark| matches!(mark, Mark::EmptyRecord | Mark::MissingRecord))
}

/// What `worlds` have of `whole`, in one world.
fn sample(whole: &Definition, worlds: &[World]) -> World {
    let mut sample = bare(whole);
    for World(world) in worlds {
        for (name, part) in &world.pods {
            let pod = sample.pods.entry(name.clone());
            let pod = pod.or_insert_with(|| without_volumes(&whole.pods[name]));
            pod.writes.extend(part.writes.iter().cloned());
            pod.reads.extend(part.reads.iter().cloned());
            pod.found_in.extend(part.found_in.clone());
        }
        let volumes = world.volumes.keys().map(|name| (name.clone(), whole.volumes[name].clone()));
        sample.volumes.extend(volumes);
    }
    sample.about = format!(
        "one of each shape: {} of {} pod(s), and {} of {} volume(s)",
        sample.pods.len(),
        whole.pods.len(),
        sample.volumes.len(),
        whole.volumes.len()
    );
    World(sample)
}

fn describe(marks: &BTreeSet<impl ToString>) -> String {
    let words = Vec::from_iter(marks.iter().map(ToString::to_string));
    if words.is_empty() { String::new() } else { format!(" ({})", words.join(", ")) }
}

fn some_of(labels: &[String]) -> String {
    let (named, rest) = labels.split_at(labels.len().min(MOST_LABELS));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    named.join(", ") + &more
}
