//! Checking a world of the provisioner.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::player::first_state;
use super::search::{Ending, Tree};
use super::space::Space;
use super::{Guard, Scenario, World};
use crate::check::DEFAULT_MAX_STATES;
use crate::search::Scope;
use crate::setting::Freedom;
use crate::{Report, Verdict, Violation};

/// How many states are visited between two looks at the clock.
const STRIDE: usize = 4096;

/// An exhaustive search of one world, for every property.
#[derive(Clone, Debug)]
pub struct Check {
    world: World,
    without: Vec<Guard>,
    max_states: usize,
    timeout: Duration,
}

impl Check {
    /// A search of `world` with every guard on.
    pub fn new(world: World) -> Self {
        Self { world, without: Vec::new(), max_states: DEFAULT_MAX_STATES, timeout: Duration::MAX }
    }

    /// Switches `guard` off.
    #[must_use]
    pub fn without(mut self, guard: Guard) -> Self {
        if !self.without.contains(&guard) {
            self.without.push(guard);
        }
        self
    }

    /// Gives up at about this many states, in place of the default of 50 million.
    #[must_use]
    pub fn max_states(self, max_states: usize) -> Self {
        // States are numbered in 32 bits, and so are their edges.
        Self { max_states: max_states.min(200_000_000), ..self }
    }

    /// Gives up after this long.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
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
        let mut tree = Tree::new(first_state(&mut space), Scope::Everything);
        let (mut unreached, mut seen) = (self.world.0.reach.clone(), Vec::new());
        let (began, mut visited) = (Instant::now(), 0);
        let ending = tree.search(&mut space, |space, state, count| {
            space.cross_out(state, &mut unreached, &mut seen);
            visited += 1;
            if count >= self.max_states {
                return ControlFlow::Break(format!("the limit of {} states", self.max_states));
            } else if visited % STRIDE == 1 {
                progress(count);
                if began.elapsed() >= self.timeout {
                    return ControlFlow::Break("the time limit".to_owned());
                }
            }
            ControlFlow::Continue(())
        });
        let (mut violations, mut shortfall) = (Vec::new(), None);
        match ending {
            Err(limit) => {
                shortfall = Some(format!(
                    "stopped at {limit}, before liveness was checked; distinct states so far: {}",
                    space.census()
                ));
            }
            Ok(Ending { breach: Some((property, _)), stem, .. }) => {
                let steps = stem.iter().map(|it| space.action(it.action).words(space.world));
                let scenario =
                    Scenario::pruned(&self.world, &self.without, steps.collect(), property);
                let replay = scenario.replay().expect("the search has taken these steps");
                let (steps, story) = (replay.steps, replay.transcript);
                violations.push(Violation { property, steps, story, scenario, lead: None });
            }
            // With a guard off, the provisioner may rightly never get there.
            Ok(_) if !unreached.is_empty() && self.without.is_empty() => {
                let missed = Vec::from_iter(unreached.iter().map(ToString::to_string));
                shortfall = Some(format!("never reached: {}", missed.join("; ")));
            }
            Ok(_) => {}
        }
        Report {
            world: self.world.name().into(),
            verdict: match (violations.is_empty(), &shortfall) {
                (false, _) => Verdict::Violated,
                (true, Some(_)) => Verdict::Incomplete,
                (true, None) => Verdict::Holds,
            },
            states: tree.len(),
            transitions: tree.transitions,
            violations,
            shortfall,
            crashed_after: BTreeSet::new(),
        }
    }
}
