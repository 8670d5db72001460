//! Checking a world: the library's main entry point.

use std::time::{Duration, Instant};

use mountright_engine::Guard;

use crate::limits::Limits;
use crate::plot::switch_off;
use crate::report::{cut_short, never_reached};
use crate::scenario::{counterexample, guards_without};
use crate::search::{Aim, Findings, Scope, Space, search};
use crate::setting::{Freedom, Setting};
use crate::start::initial_state;
use crate::world::Reduction;
use crate::{Profile, Report, Verdict, World, WorldModel};

/// How far a full search goes to shorten the counterexample of a reduced one.
const MOST_STATES_TO_SHORTEN: usize = 5_000_000;

/// An exhaustive search of one world, for every property.
#[derive(Clone, Debug)]
pub struct Check {
    world: World,
    without: Vec<Guard>,
    limits: Limits,
    profile: Option<Profile>,
}

impl Check {
    /// A search of `world` with every guard on.
    pub fn new(world: World) -> Self {
        Self { world, without: Vec::new(), limits: Limits::default(), profile: None }
    }

    /// Switches `guard` off.
    #[must_use]
    pub fn without(mut self, guard: Guard) -> Self {
        switch_off(&mut self.without, guard);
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
    pub fn max_states(mut self, max_states: usize) -> Self {
        // States are numbered in 32 bits, and so are their edges.
        self.limits.max_states = max_states.min(500_000_000);
        self
    }

    /// Gives up after this long.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.limits.timeout = Some(timeout);
        self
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
            let capped =
                self.clone().max_states(self.limits.max_states.min(MOST_STATES_TO_SHORTEN));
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
            self.limits.check(states, began)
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
        let verdict = Verdict::of(&violations, shortfall.as_deref());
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
            return Some(cut_short(reason, &grew));
        }
        let situations = self.world.0.reach.iter().zip(&findings.reached);
        let missed: Vec<_> =
            situations.filter(|(_, reached)| !**reached).map(|(text, _)| text).collect();
        never_reached(&missed, &self.without)
    }
}
