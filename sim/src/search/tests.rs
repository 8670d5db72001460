//! Holds the fast search to the plain model, and the reduced search to the full one.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Instant;

use mountright_engine::Guard;

use super::{Packed, Space, Tree};
use crate::property::breaches;
use crate::start::initial_state;
use crate::state::State;
use crate::world::Reduction;
use crate::{Check, Demonstration, Property, World};

/// Small, yet with two pods, the controller, a late call and a crash.
const SHARED: &str = "
version: 1
name: shared
pods:
  a: {start: running, writes: [data]}
  b: {start: running, reads: [data]}
volumes: {data: {kind: csi-attached}}
user: [[delete pod a, delete pod b]]
faults: {kinds: [refusal, timeout], budget: 1}
";

fn built_in(name: &str) -> World {
    World::built_in(name).unwrap()
}

/// Visits up to `limit` states breadth first, with their successors.
fn walk(
    space: &mut Space<'_>,
    limit: u32,
    mut visit: impl FnMut(&Space<'_>, Packed, &[super::Edge]),
) {
    let mut tree = Tree::new(space.pack(&initial_state(space.setting)));
    let mut edges = Vec::new();
    for node in 0..limit {
        let Some(state) = tree.get(node) else { return };
        space.successors(state, &mut edges);
        visit(space, state, &edges);
        edges.iter().for_each(|edge| _ = tree.add(edge.target, node));
    }
}

#[test]
fn the_cached_model_takes_the_same_steps_as_the_plain_one() {
    for (_, world) in World::all_built_in() {
        let setting = Check::new(world).setting();
        let mut seen = 0;
        walk(&mut Space::new(&setting), 30_000, |space, state, edges| {
            // A sample from all depths, by which time the caches are warm.
            seen += 1;
            if seen % 97 == 0 {
                let cached = edges
                    .iter()
                    .map(|edge| (space.action(edge.action).clone(), space.unpack(edge.target)));
                assert!(
                    cached.eq(space.unpack(state).successors(&setting)),
                    "{}",
                    setting.world.name
                );
            }
        });
    }
}

#[test]
fn a_counterexample_is_as_short_as_a_plain_search_finds() {
    let check = Check::new(built_in("refused-disks")).without(Guard::ProveBlank);
    let setting = check.setting();
    let start = initial_state(&setting);
    let (mut depth, mut queue) = (HashMap::from([(start.clone(), 0)]), VecDeque::from([start]));
    let shortest = loop {
        let state = queue.pop_front().unwrap();
        let here = depth[&state];
        if breaches(&setting, &state).iter().any(|(it, _)| *it == Property::NoFormatOverData) {
            break here;
        }
        for (_, next) in state.successors(&setting) {
            if !depth.contains_key(&next) {
                depth.insert(next.clone(), here + 1);
                queue.push_back(next);
            }
        }
    };
    assert_eq!(check.run().violations[0].steps, shortest);
}

/// The states in which nothing more is bound to happen, and how many states there are.
fn dead_ends(world: &World, reduction: Reduction) -> (HashSet<State>, usize) {
    let setting = Check::new(world.clone()).setting();
    let (mut ends, mut states) = (HashSet::new(), 0);
    walk(&mut Space::reduced(&setting, reduction), u32::MAX, |space, state, edges| {
        states += 1;
        if edges.iter().all(|edge| edge.actor.is_none()) {
            ends.insert(space.unpack(state));
        }
    });
    (ends, states)
}

#[test]
fn the_reduction_keeps_every_dead_end() {
    let shared = World::parse("test", SHARED).unwrap();
    for world in
        [shared, built_in("one-pod-only"), built_in("hung-volume"), built_in("csi-attached")]
    {
        let (full_ends, full_states) = dead_ends(&world, Reduction::Off);
        let (ends, states) = dead_ends(&world, Reduction::BookkeepingFirst);
        assert!(ends == full_ends && !ends.is_empty(), "{}", world.name());
        assert!(states < full_states, "{}", world.name());
    }
}

#[test]
fn the_reduction_hides_no_guards_race() {
    for Demonstration { guard, world, property } in Demonstration::all() {
        let mut definition = built_in(world).0;
        definition.crashes.kinds.remove(&crate::world::CrashKind::PowerCut);
        definition.faults.kinds.retain(|kind| !super::reduction::tampers(*kind));
        // These races need just what a reduced world cannot have.
        use Guard as G;
        if [
            G::SyncRecords,
            G::CompareContent,
            G::SweepStopsAtMounts,
            G::TearDownWithoutRecord,
            G::QuarantineStrays,
            G::UnpublishWithoutRecord,
            G::ReserveNamelessDevices,
            G::ClearTargetBeforeUnpublish,
        ]
        .contains(&guard)
            || definition.cleaner.is_some()
        {
            continue;
        }
        let check = Check::new(World(definition)).without(guard);
        let report = crate::on_deep_stack(|| {
            check.search(Reduction::BookkeepingFirst, Instant::now(), &mut |_| {})
        });
        assert_eq!(report.violations[0].property, property, "{guard}");
    }
}
