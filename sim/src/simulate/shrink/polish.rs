//! The last stage of shrinking: a breadth-first search among the disturbances that are left.

use std::ops::ControlFlow;

use mountright_engine::Guard;

use super::Case;
use crate::action::Action;
use crate::scenario::guards_without;
use crate::search::{Aim, Scope, Space, search};
use crate::setting::{Freedom, Setting};
use crate::start::initial_state;
use crate::world::{Allowance, Definition, Limit, Start};

/// Where each search gives up.
const MOST_STATES: usize = 400_000;

/// The shortest run that breaks the same property among the same pods, crashes and faults.
pub(super) fn shortest_like(case: &Case, without: &[Guard]) -> Option<Case> {
    let setting =
        Setting::new(case.world.clone(), guards_without(without), Freedom::Scripted).ok()?;
    let acts = case.actions.iter().filter_map(|action| {
        if let Action::User(act, _) = action { Some(act.phrase(&setting)) } else { None }
    });
    let cold = Definition {
        user: vec![acts.collect()],
        crashes: allowance(case.actions.iter().filter_map(|it| Some(it.crash()?.kind()))),
        faults: allowance(case.actions.iter().filter_map(Action::fault_kind)),
        ..case.world.clone()
    };
    // A pod that runs from the start saves all the steps of its set-up.
    let mut worlds = vec![cold];
    while let Some(warmer) = worlds.last().and_then(warmed) {
        worlds.push(warmer);
    }
    // Liveness needs a whole search, which more for the user to do would put out of reach.
    if let Some(warmest) =
        worlds.last().filter(|it| it.pods.len() <= 2 && !case.property.is_liveness()).cloned()
    {
        worlds.extend(warmest.pods.keys().map(|newcomer| handed_over(&warmest, newcomer)));
    }
    let found = worlds.into_iter().filter_map(|world| search_for(case, world, without));
    found
        .min_by_key(|found| found.actions.len())
        .filter(|found| found.actions.len() <= case.actions.len())
}

fn allowance<K: Ord>(used: impl Iterator<Item = K>) -> Allowance<K> {
    let used = Vec::from_iter(used);
    let budget = u8::try_from(used.len()).map_or(Limit::UNLIMITED, Limit::AtMost);
    Allowance { kinds: used.into_iter().collect(), budget }
}

/// The same world, in which one pod arrives and the others may leave.
fn handed_over(world: &Definition, newcomer: &str) -> Definition {
    let mut world = world.clone();
    for (name, pod) in &mut world.pods {
        let verb = if name == newcomer { "create" } else { "delete" };
        pod.start = if name == newcomer { Start::Absent } else { pod.start };
        world.user.push(vec![format!("{verb} pod {name}")]);
    }
    world
}

/// The same world, with one more pod running from the start that was inherited or created.
fn warmed(world: &Definition) -> Option<Definition> {
    let mut world = world.clone();
    if let Some(pod) = world.pods.values_mut().find(|pod| pod.start == Start::Inherited) {
        pod.start = Start::Running;
        return Some(world);
    }
    let is_absent = |name: &&str| world.pods[*name].start == Start::Absent;
    let (at, name) = world.user[0].iter().enumerate().find_map(|(at, act)| {
        Some((at, act.strip_prefix("create pod ").filter(is_absent)?.to_owned()))
    })?;
    world.user[0].remove(at);
    world.pods.get_mut(&name)?.start = Start::Running;
    Some(world)
}

fn search_for(case: &Case, world: Definition, without: &[Guard]) -> Option<Case> {
    let setting = Setting::new(world, guards_without(without), Freedom::Budgeted).ok()?;
    let mut space = Space::new(&setting);
    let start = space.pack(&initial_state(&setting));
    let most = MOST_STATES / setting.pods.len().div_ceil(2).pow(2);
    let limit =
        |states| if states < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let findings = search(&mut space, start, Scope::Everything, Aim::Only(case.property), limit);
    // What went wrong before the start cannot be told.
    let trace = findings
        .traces
        .into_iter()
        .find(|trace| trace.property == case.property && !trace.stem.is_empty())?;
    let actions = trace.stem.iter().map(|edge| space.action(edge.action).clone()).collect();
    let world = Definition {
        user: Vec::new(),
        crashes: Allowance::default(),
        faults: Allowance::default(),
        ..setting.world.clone()
    };
    Some(Case { world, cues: Vec::new(), actions, property: case.property })
}
