//! Shrinks a failed run to a small world and a few steps.
//!
//! Pods, volumes, traits and steps are taken away for as long as the rest still fails. What is left
//! is small enough to search, for the shortest order of the same disturbances.

mod cue;
mod polish;

use mountright_engine::Guard;

use self::cue::Cue;
use super::node::Node;
use crate::action::Action;
use crate::moves::Role;
use crate::property::{Property, unmet_goals};
use crate::scenario::counterexample;
use crate::world::{Definition, PodDefinition, Runtime, Source, Start};
use crate::{Violation, World};

/// A run that fails.
struct Case {
    world: Definition,
    cues: Vec<Cue>,
    /// The steps that the cues led to. For liveness, they go on until the node is at rest.
    actions: Vec<Action>,
    property: Property,
}

struct Shrinker<'a> {
    without: &'a [Guard],
    best: Case,
}

pub(super) fn shrink(node: Node, without: &[Guard], property: Property) -> Violation {
    let cues = node.trace.iter().map(|action| Cue::of(&node.setting, action)).collect();
    let best = Case { world: node.setting.world, cues, actions: node.trace, property };
    let mut shrinker = Shrinker { without, best };
    if shrinker.best.actions.is_empty() {
        shrinker.start_cold();
    }
    while shrinker.shrink_world() | shrinker.shrink_steps() {}

    let Case { world, actions, property, .. } =
        polish::shortest_like(&shrinker.best, without).unwrap_or(shrinker.best);
    counterexample(&World(world), without, property, &actions)
}

impl Shrinker<'_> {
    /// Plays `cues` in `world`, and keeps that case if it fails in the same way.
    fn attempt(&mut self, world: Definition, cues: &[Cue]) -> bool {
        Node::new(world, self.without).is_ok_and(|node| self.attempt_from(node, cues))
    }

    fn attempt_from(&mut self, mut node: Node, cues: &[Cue]) -> bool {
        let mut taken: Vec<_> =
            node.trace.iter().map(|action| Cue::of(&node.setting, action)).collect();
        for cue in cues {
            if node.broken.is_none()
                && let Some(action) = cue.action(&node.setting, &node.state)
            {
                node.take(&action);
                taken.push(cue.clone());
            }
        }
        node.audit();
        node.calm_down();
        let found =
            node.broken.or_else(|| Some(unmet_goals(&node.setting, &node.state).first()?.0));
        // Which goal is blamed depends on the faults that are left.
        let wanted = self.best.property;
        let Some(property) =
            found.filter(|it| *it == wanted || (it.is_liveness() && wanted.is_liveness()))
        else {
            return false;
        };
        self.best = Case { world: node.setting.world, cues: taken, actions: node.trace, property };
        true
    }

    /// Turns a failure in the set-up of the pods that run from the start into steps.
    fn start_cold(&mut self) {
        let mut world = self.best.world.clone();
        let present = world.pods.iter_mut().filter(|(_, pod)| pod.start != Start::Absent);
        let creation = |(name, pod): (&String, &mut PodDefinition)| {
            pod.start = Start::Absent;
            Cue::Act(Role::User, format!("create pod {name}"))
        };
        let cues: Vec<_> = present.map(creation).collect();
        self.attempt(world, &cues);
    }

    fn attempt_world(&mut self, change: impl FnOnce(&mut Definition)) -> bool {
        let mut world = self.best.world.clone();
        change(&mut world);
        let Definition { pods, volumes, .. } = &mut world;
        volumes.retain(|name, _| pods.values().any(|pod| pod.mounts(name)));
        let cues = self.best.cues.clone();
        // With its last running pod gone, a world starts cold, and the cues expect a warm engine.
        let warm = |world, without| {
            Node::new(world, without).map(|mut node| {
                node.calm_down();
                node
            })
        };
        world != self.best.world
            && (self.attempt(world.clone(), &cues)
                || warm(world, self.without).is_ok_and(|node| self.attempt_from(node, &cues)))
    }

    fn shrink_world(&mut self) -> bool {
        let before = self.best.world.clone();
        let pods = Vec::from_iter(before.pods.keys().cloned());
        for size in halves(pods.len()) {
            for chunk in pods.chunks(size) {
                self.attempt_world(|world| world.pods.retain(|name, _| !chunk.contains(name)));
            }
        }
        for (name, pod) in self.best.world.pods.clone() {
            let mut attempt = |change: &dyn Fn(&mut PodDefinition)| {
                self.attempt_world(|world| world.pods.get_mut(&name).into_iter().for_each(change))
            };
            for volume in pod.writes.union(&pod.reads) {
                attempt(&|pod| {
                    [&mut pod.writes, &mut pod.reads]
                        .into_iter()
                        .for_each(|it| _ = it.remove(volume))
                });
            }
            attempt(&|pod| pod.level = None);
            attempt(&|pod| pod.source = Source::Api);
            attempt(&|pod| pod.start = Start::Absent);
        }
        for (name, volume) in self.best.world.volumes.clone() {
            for unneeded in &volume.with {
                self.attempt_world(|world| {
                    world
                        .volumes
                        .get_mut(&name)
                        .into_iter()
                        .for_each(|it| _ = it.with.remove(unneeded))
                });
            }
            self.attempt_world(|world| {
                world.volumes.get_mut(&name).into_iter().for_each(|it| it.becomes = None)
            });
        }
        self.attempt_world(|world| world.runtime = Runtime::Answers);
        self.best.world != before
    }

    fn shrink_steps(&mut self) -> bool {
        let before = self.best.cues.len();
        // The disturbances go first, since most of the other steps only follow from them.
        self.drop_cues(Cue::disturbs);
        self.drop_cues(|_| true);
        self.best.cues.len() < before
    }

    /// Tries to do without ever shorter stretches of the cues that suit.
    fn drop_cues(&mut self, suits: fn(&Cue) -> bool) {
        let count = |case: &Case| case.cues.iter().filter(|cue| suits(cue)).count();
        for size in halves(count(&self.best)) {
            let mut start = 0;
            while start < count(&self.best) {
                let mut numbers = 0..;
                let mut cues = self.best.cues.clone();
                cues.retain(|cue| {
                    !(suits(cue)
                        && numbers.next().is_some_and(|it| (start..start + size).contains(&it)))
                });
                if !self.attempt(self.best.world.clone(), &cues) {
                    start += size;
                }
            }
        }
    }
}

/// Half of `count`, a quarter, and so on down to 1.
fn halves(count: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(count.div_ceil(2).max(1)), |size| {
        (*size > 1).then(|| size.div_ceil(2))
    })
}
