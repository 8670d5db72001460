//! Checking a world of the provisioner.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::player::first_state;
use super::search::{Ending, Search};
use super::space::Space;
use super::{Guard, Scenario, World};
use crate::limits::Limits;
use crate::plot::switch_off;
use crate::report::{cut_short, never_reached};
use crate::search::Scope;
use crate::setting::Freedom;
use crate::{Report, Verdict, Violation};

/// How many states are visited between two reports of progress.
const STRIDE: usize = 4096;

/// An exhaustive search of one world, for every property.
#[derive(Clone, Debug)]
pub struct Check {
    world: World,
    without: Vec<Guard>,
    limits: Limits,
}

impl Check {
    /// A search of `world` with every guard on.
    pub fn new(world: World) -> Self {
        Self { world, without: Vec::new(), limits: Limits::default() }
    }

    /// Switches `guard` off.
    #[must_use]
    pub fn without(mut self, guard: Guard) -> Self {
        switch_off(&mut self.without, guard);
        self
    }

    /// Gives up at about this many states, in place of the default of 50 million.
    #[must_use]
    pub fn max_states(mut self, max_states: usize) -> Self {
        // States are numbered in 32 bits, and so are their edges.
        self.limits.max_states = max_states.min(200_000_000);
        self
    }

    /// Gives up after this long.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.limits.timeout = Some(timeout);
        self
    }

    /// Searches.
    pub fn run(&self) -> Report<Scenario> {
        self.run_with_progress(|_| {})
    }

    /// Searches, and tells `progress` now and then how many states there are so far.
    pub fn run_with_progress(&self, progress: impl FnMut(usize) + Send) -> Report<Scenario> {
        crate::on_deep_stack(|| self.search(progress))
    }

    fn search(&self, mut progress: impl FnMut(usize)) -> Report<Scenario> {
        let mut space = Space::new(&self.world.0, &self.without, Freedom::Budgeted);
        let mut search = Search::new(first_state(&mut space), Scope::Everything);
        let (mut unreached, mut seen) = (self.world.0.reach.clone(), Vec::new());
        let (began, mut visited) = (Instant::now(), 0);
        let ending = search.run(&mut space, |space, state, count| {
            space.cross_out(state, &mut unreached, &mut seen);
            visited += 1;
            if visited % STRIDE == 1 {
                progress(count);
            }
            self.limits.check(count, began)
        });
        let (mut violations, mut shortfall) = (Vec::new(), None);
        match ending {
            Err(reason) => shortfall = Some(cut_short(&reason, &space.census())),
            Ok(Ending { breach: Some((property, _)), stem, .. }) => {
                let steps = stem.iter().map(|it| space.action(it.action).words(space.world));
                let scenario =
                    Scenario::pruned(&self.world, &self.without, steps.collect(), property);
                let replay = scenario.replay().expect("the search has taken these steps");
                let (steps, story) = (replay.steps, replay.transcript);
                violations.push(Violation { property, steps, story, scenario, lead: None });
            }
            Ok(_) => shortfall = never_reached(&unreached, &self.without),
        }
        Report {
            world: self.world.name().into(),
            verdict: Verdict::of(&violations, shortfall.as_deref()),
            states: search.len(),
            transitions: search.transitions,
            violations,
            shortfall,
            crashed_after: BTreeSet::new(),
        }
    }
}
