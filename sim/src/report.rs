//! What a check has found, be it of a node's world or of the provisioner's.

use std::collections::BTreeSet;
use std::fmt;

use mountright_model::EffectKind;
use serde::Serialize;

use crate::{Lead, Property, Scenario};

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
    /// [`Profile`](crate::Profile), one for each property and each cause.
    pub violations: Vec<Violation<S>>,
    /// Why the verdict is [`Verdict::Incomplete`], or why a profile may have more leads.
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
    /// Under a [`Profile`](crate::Profile), the guards that it comes down to.
    pub lead: Option<Lead>,
}

impl Verdict {
    pub(crate) fn of<S>(violations: &[Violation<S>], shortfall: Option<&str>) -> Self {
        match (violations, shortfall) {
            ([_, ..], _) => Self::Violated,
            ([], Some(_)) => Self::Incomplete,
            ([], None) => Self::Holds,
        }
    }
}

/// The shortfall of a search that stopped for `reason`. `census` counts the parts of its states.
pub(crate) fn cut_short(reason: &str, census: &str) -> String {
    format!("{reason}, before liveness was checked; distinct states so far: {census}")
}

/// The shortfall of a whole search that missed these situations, with the guards `off`.
pub(crate) fn never_reached<G>(missed: &[impl ToString], off: &[G]) -> Option<String> {
    let missed = Vec::from_iter(missed.iter().map(ToString::to_string));
    // With a guard off, a world may rightly never get there.
    (!missed.is_empty() && off.is_empty()).then(|| format!("never reached: {}", missed.join("; ")))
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
