//! Worlds from a seed: one node or two, with one pod or tens.
//!
//! Each seed uses only some kinds and traits. A world with a little of everything seldom has enough
//! of any one thing for its races.

use std::collections::BTreeSet;

use mountright_model::Access;
use strum::VariantArray;

use super::dice::{Dice, Stream};
use crate::world::{
    Definition, Kind, PodDefinition, Runtime, Source, Start, Trait, VolumeDefinition,
};

/// The attachable volume that the pods of two nodes compete for.
pub(super) const CONTESTED: &str = "disk";

const LEVELS: [&str; 2] = ["s0:c1,c2", "s0:c3,c4"];
/// What a disk holds. They exclude each other.
const SURFACES: [Trait; 4] =
    [Trait::Blank, Trait::VouchedNoise, Trait::DamagedSuperblock, Trait::Unreadable];

/// The world of each node.
pub(super) fn nodes(seed: u64) -> Vec<Definition> {
    let mut dice = Dice::new(seed, Stream::World);
    // Small worlds find races soonest, and large ones find what only a crowd shows.
    let pods = match dice.below(40) {
        0 => dice.within(10..=40),
        1..8 => dice.within(3..=6),
        8..20 => 2,
        _ => 1,
    };
    let count = if pods > 1 && dice.one_in(4) { 2 } else { 1 };
    let node = |at: usize| {
        let mut world = Builder::new(&mut dice, pods).world((pods + at) / count);
        world.name = if count == 1 {
            format!("seed-{seed}")
        } else {
            format!("seed-{seed}.node-{}", at + 1)
        };
        if count == 2 {
            contest(&mut dice, &mut world, at);
        }
        world
    };
    (0..count).map(node).collect()
}

fn contest(dice: &mut Dice, world: &mut Definition, node: usize) {
    world.volumes.insert(CONTESTED.into(), VolumeDefinition::plain(Kind::CsiAttached));
    for (_, pod) in world.pods.values_mut().enumerate().filter(|(at, _)| *at == 0 || dice.one_in(8))
    {
        pod.source = Source::Api;
        pod.writes.insert(CONTESTED.into());
        // It can be attached to one node at the start.
        if node > 0 {
            pod.start = Start::Absent;
        }
    }
}

struct Builder<'a> {
    dice: &'a mut Dice,
    kinds: Vec<Kind>,
    traits: Vec<Trait>,
    sources: &'static [Source],
    most_volumes: usize,
    has_labels: bool,
    world: Definition,
}

impl<'a> Builder<'a> {
    fn new(dice: &'a mut Dice, pods: usize) -> Self {
        let mut kinds = dice.some_of(Kind::VARIANTS, if pods >= 10 { 1 } else { 8 });
        // These have the most to go wrong.
        let staple = [
            Kind::CsiAttached,
            Kind::CsiAttached,
            Kind::Csi,
            Kind::CsiBlockAttached,
            Kind::LocalDisk,
            Kind::Cinder,
        ];
        kinds.extend(dice.pick(staple).filter(|_| kinds.is_empty() || dice.one_in(3)));
        // A node attaches its own disks or leaves all to the controller.
        if kinds.iter().any(|kind| kind.is_cinder()) && kinds.iter().any(|kind| kind.is_attached())
        {
            let unfit = if dice.one_in(2) { Kind::is_cinder } else { Kind::is_attached };
            kinds.retain(|kind| !unfit(*kind));
        }
        let sources: [&[Source]; 3] =
            [&[Source::Api], &[Source::Files], &[Source::Api, Source::Files]];
        let runtime = if dice.one_in(5) { Runtime::Absent } else { Runtime::Answers };
        Self {
            kinds,
            traits: dice.some_of(Trait::VARIANTS, 3),
            sources: sources[dice.below(sources.len())],
            most_volumes: dice.within(1..=pods.clamp(2, 4)),
            has_labels: dice.one_in(6),
            world: Definition { runtime, ..Definition::default() },
            dice,
        }
    }

    fn world(mut self, pods: usize) -> Definition {
        for number in 1..=pods {
            let source = self.sources[self.dice.below(self.sources.len())];
            let start = match self.dice.below(if pods >= 10 { 80 } else { 20 }) {
                0 => Start::Inherited,
                1 => Start::Orphaned,
                2..8 => Start::Running,
                _ => Start::Absent,
            };
            let level = self.dice.pick(LEVELS).filter(|_| self.has_labels).map(String::from);
            let mut pod = PodDefinition { source, start, level, ..PodDefinition::default() };
            for _ in 0..self.dice.within(1..=self.most_volumes) {
                self.mount_a_volume(&mut pod);
            }
            self.world.pods.insert(format!("p{number}"), pod);
        }
        self.world
    }

    fn mount_a_volume(&mut self, pod: &mut PodDefinition) {
        let shared = self.world.volumes.iter().filter(|(_, volume)| volume.kind.is_shared());
        let known = self.dice.pick(shared).filter(|_| self.dice.one_in(2));
        let name = known.map(|(name, _)| name.clone()).unwrap_or_else(|| {
            let (name, volume) = (format!("v{}", self.world.volumes.len() + 1), self.volume());
            self.world.volumes.insert(name.clone(), volume);
            name
        });
        let volume = &self.world.volumes[&name];
        // Only the API server's pods have their volumes attached.
        if volume.kinds().any(Kind::is_attached) {
            pod.source = Source::Api;
        }
        let only_reads = volume.kind.has_content() || self.dice.one_in(5);
        pod.mount(name, if only_reads { Access::ReadOnly } else { Access::ReadWrite });
    }

    fn volume(&mut self) -> VolumeDefinition {
        let kind = self.kinds[self.dice.below(self.kinds.len())];
        let traits =
            self.traits.iter().copied().filter(|it| it.suits(kind) && !SURFACES.contains(it));
        let mut with: BTreeSet<_> = traits.filter(|_| !self.dice.one_in(3)).collect();
        if kind.has_own_filesystem() && !self.dice.one_in(3) {
            with.extend(self.dice.weigh(SURFACES, |it| if *it == Trait::Blank { 5 } else { 1 }));
        }
        // A file has no parts.
        if with.contains(&Trait::File) {
            with.remove(&Trait::SubPath);
        }
        let kin = self.kinds.iter().copied().filter(|other| {
            (other.is_shared(), other.has_content()) == (kind.is_shared(), kind.has_content())
                && (*other == kind || !(kind.is_cinder() || other.is_cinder()))
        });
        let becomes = match with.contains(&Trait::Sized) {
            true => Some(kind),
            false => self.dice.pick(kin).filter(|_| self.dice.one_in(5)),
        };
        VolumeDefinition { with, becomes, ..VolumeDefinition::plain(kind) }
    }
}
