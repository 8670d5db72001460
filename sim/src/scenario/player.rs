//! Plays a scenario's steps.
//!
//! Before each step, the engine and the other well-behaved actors run for the fewest moves that
//! make the step possible. So a file names only what matters, and outlives changes to the engine.

use std::ops::ControlFlow;

use super::{Replay, Scenario, guards_without};
use crate::calm::Calm;
use crate::condition::Condition;
use crate::moves::Budget;
use crate::plot::{Plot, SETTLE};
use crate::property::unmet_goals;
use crate::search::{Aim, Edge, Packed, Scope, Space, Trace, Tree, search};
use crate::setting::{Freedom, Setting};
use crate::start::initial_state;
use crate::story::Scene;
use crate::words::Words;
use crate::{Error, Guard, Property, World};

pub(super) const RUN_UNTIL: &str = "run until ";
const EXPECT: &str = "expect ";

/// How many states one step may look through.
const MOST_STATES: usize = 2_000_000;

/// What becomes of a step that cannot happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Strictness {
    /// It is an error.
    Exact,
    /// It is passed over, since the engine is not the one that the steps were written for.
    Lenient,
}

/// A run under way.
pub(super) struct Run {
    pub(super) start: Packed,
    /// The property that the steps are meant to break, which settling looks for first.
    pub(super) featured: Option<Property>,
    pub(super) path: Vec<Edge>,
    /// What to say once the path has this many steps.
    pub(super) remarks: Vec<(usize, String)>,
    pub(super) unmet_expectations: Vec<String>,
    /// A goal that is missed for good at the end of the path, and the cycle that goes on there.
    pub(super) missed: Option<(Property, Vec<Edge>)>,
}

pub(super) fn setting_of(world: &World, without: &[Guard]) -> Setting {
    Setting::new(world.0.clone(), guards_without(without), Freedom::Scripted)
        .expect("every world is valid")
}

pub(super) fn replay(plot: &Plot<World, Guard>) -> Result<Replay, Error> {
    let play = |without: &[Guard], strictness| {
        let setting = setting_of(&plot.world, without);
        let mut space = Space::new(&setting);
        let start = space.pack(&initial_state(&setting));
        let run = Run::play(&mut space, start, &plot.steps, plot.breaks, strictness);
        Ok(run.map_err(|cause| Error::new(&plot.origin, cause))?.retell(&space))
    };
    // Played as written first, so that a mistake in a step is never passed over.
    let as_written = play(&plot.written_without, Strictness::Exact)?;
    if plot.without == plot.written_without {
        Ok(as_written)
    } else {
        play(&plot.without, Strictness::Lenient)
    }
}

impl Scenario {
    /// Every step of a replay, with the setting that explains them.
    pub(crate) fn scenes(&self) -> Result<(Setting, Vec<Scene>), Error> {
        let Plot { origin, world, without, steps, breaks, .. } = &self.0;
        let setting = setting_of(world, without);
        let mut space = Space::new(&setting);
        let start = space.pack(&initial_state(&setting));
        let run = Run::play(&mut space, start, steps, *breaks, Strictness::Lenient);
        let path = run.map_err(|cause| Error::new(origin, cause))?.path;
        let scenes = Run::scenes(&space, start, &path);
        drop(space);
        Ok((setting, scenes))
    }
}

impl Run {
    pub(super) fn play(
        space: &mut Space<'_>,
        start: Packed,
        steps: &[String],
        featured: Option<Property>,
        strictness: Strictness,
    ) -> Result<Self, String> {
        let (path, remarks, unmet_expectations) = Default::default();
        let mut run = Self { start, featured, path, remarks, unmet_expectations, missed: None };
        for (at, step) in steps.iter().enumerate() {
            let named = |cause| format!("step {} (`{step}`) {cause}", at + 1);
            let step = step.split_whitespace().collect::<Vec<_>>().join(" ");
            if run.missed.is_some()
                || run.take(space, &step).map_err(|cause| named(format!("fails: {cause}")))?
            {
                continue;
            }
            match strictness {
                Strictness::Exact => {
                    return Err(named(format!("cannot happen. {}", run.options(space))));
                }
                Strictness::Lenient => {
                    run.remark(format!("`{step}` cannot happen with these guards."))
                }
            }
        }
        Ok(run)
    }

    pub(super) fn end(&self) -> Packed {
        self.path.last().map_or(self.start, |edge| edge.target)
    }

    fn remark(&mut self, text: String) {
        self.remarks.push((self.path.len(), text));
    }

    /// Takes one step, and returns whether it could happen.
    fn take(&mut self, space: &mut Space<'_>, step: &str) -> Result<bool, String> {
        let setting = space.setting;
        if step == SETTLE {
            self.settle(space);
        } else if let Some(text) = step.strip_prefix(EXPECT) {
            let holds = Condition::parse(setting, text)?.holds(space.facts(self.end()));
            self.remark(format!(
                "{}: {text}.",
                if holds { "As expected" } else { "NOT AS EXPECTED" }
            ));
            self.unmet_expectations.extend((!holds).then(|| text.to_owned()));
        } else if let Some(text) = step.strip_prefix(RUN_UNTIL) {
            let condition = Condition::parse(setting, text)?;
            let arrives = |space: &Space<'_>, edge: &Edge| {
                edge.actor.is_some() && condition.holds(space.facts(edge.target))
            };
            return Ok(condition.holds(space.facts(self.end())) || self.advance(space, arrives));
        } else {
            let mut is_named = foldhash::HashMap::default();
            let is_step = |space: &Space<'_>, edge: &Edge| {
                *is_named
                    .entry(edge.action)
                    .or_insert_with(|| Words(setting).step(space.action(edge.action)) == step)
            };
            return Ok(self.advance(space, is_step));
        }
        Ok(true)
    }

    /// Takes the fewest undisturbed steps that end with one for which `is_last` holds.
    fn advance(
        &mut self,
        space: &mut Space<'_>,
        mut is_last: impl FnMut(&Space<'_>, &Edge) -> bool,
    ) -> bool {
        let (mut tree, mut edges, mut node) = (Tree::new(self.end()), Vec::new(), 0);
        while let Some(state) = tree.get(node).filter(|_| (node as usize) < MOST_STATES) {
            space.successors(state, &mut edges);
            if let Some(&last) = edges.iter().find(|edge| is_last(space, edge)) {
                self.path.extend(tree.path_to(space, Scope::Undisturbed, node));
                self.path.push(last);
                return true;
            }
            for edge in edges.iter().filter(|edge| Scope::Undisturbed.follows(edge.actor)) {
                tree.add(edge.target, node);
            }
            node += 1;
        }
        false
    }

    /// Checks every undisturbed schedule from here. If one breaks a property, it is the one told.
    fn settle(&mut self, space: &mut Space<'_>) {
        let most = MOST_STATES / space.setting.pods.len().pow(2);
        let limit =
            |states| if states < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        // Without a budget, no time goes into listing the faults that would not be followed.
        let start = self.end().with_budget(Budget::SPENT);
        let mut findings = search(space, start, Scope::Undisturbed, Aim::FirstHarm, limit);
        let first = findings.traces.first().map(|trace| trace.property);
        if let Some(featured) = self.featured.filter(|it| first.is_some_and(|first| first != *it)) {
            let found = search(space, start, Scope::Undisturbed, Aim::Only(featured), limit).traces;
            findings
                .traces
                .splice(..0, found.into_iter().filter(|trace| trace.property == featured));
        }
        if let Some(Trace { property, stem, cycle }) = findings.traces.into_iter().next() {
            let restored =
                |edge: Edge| Edge { target: edge.target.with_budget(Budget::ENDLESS), ..edge };
            self.path.extend(stem.into_iter().map(restored));
            self.missed = property.is_liveness().then_some((property, cycle));
            return;
        }
        let (setting, mut state) = (space.setting, space.unpack(self.end()));
        let mut calm = Calm::new(setting);
        while let Some(action) = calm.next(setting, &state) {
            state.take(setting, &action);
            self.path.push(space.edge_to(action, &state));
        }
        if findings.cut_short.is_none() {
            self.remark(
                "The node has settled, as it does on every fair schedule from there.".into(),
            );
        } else if let Some((property, _)) = unmet_goals(setting, &state).into_iter().next() {
            self.missed = Some((property, Vec::new()));
        } else {
            self.remark(
                "The node has settled. There were too many schedules to check them all.".into(),
            );
        }
    }

    fn options(&self, space: &mut Space<'_>) -> String {
        let mut edges = Vec::new();
        space.successors(self.end(), &mut edges);
        let steps = edges.iter().map(|edge| Words(space.setting).step(space.action(edge.action)));
        format!("What can happen at that point:\n  {}", steps.collect::<Vec<_>>().join("\n  "))
    }
}
