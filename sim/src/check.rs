//! Checking a world: the library's main entry point.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use mountright_engine::Guard;
use mountright_model::EffectKind;
use serde::Serialize;

use crate::scenario::{counterexample, guards_without};
use crate::search::{Aim, Findings, Scope, Space, search};
use crate::setting::{Freedom, Setting};
use crate::start::initial_state;
use crate::world::Reduction;
use crate::{Lead, Profile, Property, Scenario, World, WorldModel};

/// Where a search stops unless told otherwise. It is some gigabytes of memory.
pub(crate) const DEFAULT_MAX_STATES: usize = 50_000_000;
/// How far a full search goes to shorten the counterexample of a reduced one.
const MOST_STATES_TO_SHORTEN: usize = 5_000_000;

/// An exhaustive search of one world, for every property.
#[derive(Clone, Debug)]
pub struct Check {
    world: World,
    without: Vec<Guard>,
    max_states: usize,
    timeout: Option<Duration>,
    profile: Option<Profile>,
}

/// How a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// Every state was visited, every named situation reached, and every property holds.
    Holds,
    /// A property is broken.
    Violated,
    /// Nothing was found, but not everything was looked at.
    Incomplete,
}

/// What a search found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report<S = Scenario> {
    /// The world's name.
    pub world: String,
    /// How the search ended.
    pub verdict: Verdict,
    /// How many distinct states it saw.
    pub states: usize,
    /// How many steps it followed.
    pub transitions: u64,
    /// The violation that ended the search, and then any unsound belief that led up to it. Under a
    /// [`Profile`], one for each property and each cause.
    pub violations: Vec<Violation<S>>,
    /// Why the verdict is [`Verdict::Incomplete`], or why a [`Profile`] may have more leads.
    pub shortfall: Option<String>,
    /// The kinds of effect that were performed with a crash right after.
    pub crashed_after: BTreeSet<EffectKind>,
}

/// A shortest way to break a property.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Violation<S = Scenario> {
    /// The property.
    pub property: Property,
    /// How many steps of the world it takes, not counting the cycle of a lasso.
    pub steps: usize,
    /// Those steps as a numbered story, and the state that they end in.
    pub story: String,
    /// Those steps as a scenario that replays.
    pub scenario: S,
    /// Under a [`Profile`], the guards that it comes down to.
    pub lead: Option<Lead>,
}

impl Check {
    /// A search of `world` with every guard on.
    pub fn new(world: World) -> Self {
        Self {
            world,
            without: Vec::new(),
            max_states: DEFAULT_MAX_STATES,
            timeout: None,
            profile: None,
        }
    }

    /// Switches `guard` off.
    #[must_use]
    pub fn without(mut self, guard: Guard) -> Self {
        if !self.without.contains(&guard) {
            self.without.push(guard);
        }
        self
    }

    /// Switches off the guards that `profile` lacks, and looks for every property that breaks.
    #[must_use]
    pub fn profile(self, profile: Profile) -> Self {
        profile
            .guards_off()
            .into_iter()
            .fold(Self { profile: Some(profile), ..self }, Self::without)
    }

    /// Gives up at about this many states, in place of the default of 50 million.
    #[must_use]
    pub fn max_states(self, max_states: usize) -> Self {
        // States are numbered in 32 bits, and so are their edges.
        Self { max_states: max_states.min(500_000_000), ..self }
    }

    /// Gives up after this long.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// The same world and guards as a model for stateright's own checkers.
    pub fn model(&self) -> WorldModel {
        WorldModel::new(self.setting())
    }

    pub(crate) fn setting(&self) -> Setting {
        let guards = guards_without(&self.without);
        Setting::new(self.world.0.clone(), guards, Freedom::Budgeted).expect("every world is valid")
    }

    /// Searches.
    pub fn run(&self) -> Report {
        self.run_with_progress(|_| {})
    }

    /// Searches, and tells `progress` now and then how many states there are so far.
    pub fn run_with_progress(&self, mut progress: impl FnMut(usize) + Send) -> Report {
        let began = Instant::now();
        crate::on_deep_stack(|| {
            let report = self.search(self.world.0.reduction, began, &mut progress);
            if let Some(profile) = self.profile {
                return self.follow_leads(profile, report, began, &mut progress);
            } else if self.world.0.reduction == Reduction::Off
                || report.verdict != Verdict::Violated
            {
                return report;
            }
            // The reduction may put steps into a counterexample that does not need them.
            let capped = self.clone().max_states(self.max_states.min(MOST_STATES_TO_SHORTEN));
            let full = capped.search(Reduction::Off, began, &mut progress);
            let gravest = |report: &Report| report.violations.first().map(|it| it.property);
            if gravest(&full) == gravest(&report) { full } else { report }
        })
    }

    /// Explains each violation, and searches again with its guards on, since the shortest way to
    /// break a property hides every other.
    fn follow_leads(
        &self,
        profile: Profile,
        mut report: Report,
        began: Instant,
        progress: &mut impl FnMut(usize),
    ) -> Report {
        let mut rest = self.clone();
        for violation in &mut report.violations {
            let lead = profile.explain(violation);
            rest.without.retain(|guard| !lead.guards.contains(guard));
            violation.lead = Some(lead);
        }
        if rest.without != self.without && !rest.without.is_empty() {
            let next = rest.search(self.world.0.reduction, began, progress);
            let more = rest.follow_leads(profile, next, began, progress);
            report.violations.extend(more.violations);
            report.shortfall = report.shortfall.or(more.shortfall);
            report.states += more.states;
            report.transitions += more.transitions;
        }
        report
    }

    pub(crate) fn search(
        &self,
        reduction: Reduction,
        began: Instant,
        progress: &mut impl FnMut(usize),
    ) -> Report {
        let supervise = |states| {
            progress(states);
            if states >= self.max_states {
                ControlFlow::Break(format!("stopped at the limit of {} states", self.max_states))
            } else if self.timeout.is_some_and(|timeout| began.elapsed() >= timeout) {
                ControlFlow::Break("stopped at the time limit".to_owned())
            } else {
                ControlFlow::Continue(())
            }
        };
        let setting = self.setting();
        let mut space = Space::reduced(&setting, reduction);
        let start = space.pack(&initial_state(&setting));
        let aim = if self.profile.is_some() { Aim::EveryProperty } else { Aim::FirstHarm };
        let findings = search(&mut space, start, Scope::Everything, aim, supervise);
        self.report(&space, findings)
    }

    fn report(&self, space: &Space<'_>, findings: Findings<String>) -> Report {
        let violations = findings.traces.iter().map(|trace| {
            let actions: Vec<_> =
                trace.stem.iter().map(|edge| space.action(edge.action).clone()).collect();
            counterexample(&self.world, &self.without, trace.property, &actions)
        });
        let violations: Vec<_> = violations.collect();
        let shortfall =
            self.shortfall(&findings).filter(|_| violations.is_empty() || self.profile.is_some());
        let verdict = match (violations.is_empty(), &shortfall) {
            (false, _) => Verdict::Violated,
            (true, Some(_)) => Verdict::Incomplete,
            (true, None) => Verdict::Holds,
        };
        let Findings { states, transitions, crashed_after, .. } = findings;
        Report {
            world: self.world.name().into(),
            verdict,
            states,
            transitions,
            violations,
            shortfall,
            crashed_after,
        }
    }

    fn shortfall(&self, findings: &Findings<String>) -> Option<String> {
        if let Some(reason) = &findings.cut_short {
            let mut census = findings.census;
            census.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
            let grew = census.map(|(part, count)| format!("{count} of the {part}")).join(", ");
            return Some(format!(
                "{reason}, before liveness was checked; distinct states so far: {grew}"
            ));
        }
        let situations = self.world.0.reach.iter().zip(&findings.reached);
        let missed: Vec<_> =
            situations.filter(|(_, reached)| !**reached).map(|(text, _)| text.as_str()).collect();
        // With a guard off, the engine may rightly never get there.
        (!missed.is_empty() && self.without.is_empty())
            .then(|| format!("never reached: {}", missed.join("; ")))
    }
}

impl<S> Report<S> {
    /// The same report, with what `convert` makes of each violation in place of its scenario.
    pub fn map_scenarios<T>(self, convert: impl Fn(&Violation<S>) -> T) -> Report<T> {
        let Self { world, verdict, states, transitions, violations, shortfall, crashed_after } =
            self;
        let violations = Vec::from_iter(violations.into_iter().map(|it| {
            let (scenario, Violation { property, steps, story, lead, .. }) = (convert(&it), it);
            Violation { property, steps, story, scenario, lead }
        }));
        Report { world, verdict, states, transitions, violations, shortfall, crashed_after }
    }

    /// Panics, with the story or the shortfall, unless the verdict is [`Verdict::Holds`].
    #[track_caller]
    pub fn assert_holds(&self) {
        assert!(self.verdict == Verdict::Holds, "{self}");
    }
}

impl<S> fmt::Display for Report<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} after {} states", self.world, self.verdict, self.states)?;
        self.shortfall.iter().try_for_each(|shortfall| write!(f, ": {shortfall}"))?;
        self.violations
            .iter()
            .take(1)
            .try_for_each(|violation| write!(f, "\n\n{}", violation.story))
    }
}
