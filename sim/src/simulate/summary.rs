//! What seeded runs came to, as a report that can be stored and merged with other shards'.

use std::collections::BTreeSet;
use std::num::NonZeroU64;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Coverage, Digest};
use crate::document::Version;
use crate::{Error, Property};

const MOST_FAILED_SEEDS: usize = 100;

/// One part of a simulation: the runs whose number leaves `index` when divided by `count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub(super) index: u64,
    pub(super) count: NonZeroU64,
}

impl Default for Shard {
    fn default() -> Self {
        Self { index: 0, count: NonZeroU64::MIN }
    }
}

/// Reads `I/N`, where `I` counts from 0, as the index of an Indexed Job does.
impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts = text
            .split_once('/')
            .and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        let shard = parts
            .map(|(index, count)| Self { index, count })
            .filter(|it| it.index < it.count.get());
        shard.ok_or_else(|| Error::new(text, "a shard is I/N, with I from 0 to N - 1"))
    }
}

/// What must be the same in every shard of one simulation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Plan {
    pub(super) engine: String,
    pub(super) seed: u64,
    /// How many runs all the shards are to make, unless they run for a time.
    pub(super) runs: Option<u64>,
    pub(super) without: BTreeSet<String>,
    /// A digest of the world, unless worlds are generated.
    pub(super) world: Option<Digest>,
    pub(super) shard_count: NonZeroU64,
}

/// What a [`Simulation`](crate::Simulation) found and reached. `docs/simulating.md` gives its JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Summary {
    pub(super) version: Version,
    pub(super) plan: Plan,
    pub(super) shards: BTreeSet<u64>,
    /// Whether it was stopped before its end.
    pub interrupted: bool,
    /// The volumes of the manifests that are not in the world, each with the reason.
    pub unchecked: BTreeSet<String>,
    /// How many runs were made.
    pub runs: u64,
    /// How many of them broke a property.
    pub failed_runs: u64,
    /// The seeds of the first hundred of those.
    pub failed_seeds: Vec<u64>,
    /// How many steps all the runs took.
    pub steps: u64,
    /// How much virtual time they covered, in milliseconds.
    pub virtual_millis: u64,
    /// The same for the same seeds, however they were shared out.
    pub digest: Digest,
    /// For each property that a run broke, the earliest such run, shrunk.
    pub violations: Vec<Failure>,
    /// What the runs reached.
    pub coverage: Coverage,
}

/// A run that broke a property.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Failure {
    /// The property that the scenario breaks.
    pub property: Property,
    /// The seed that makes this run by itself.
    pub seed: u64,
    /// How many steps the scenario takes.
    pub steps: usize,
    /// How many steps the run took before it was shrunk.
    pub run_steps: usize,
    /// The scenario as a numbered story.
    pub story: String,
    /// The text of the scenario's file, so that a report is whole wherever it is taken.
    pub scenario_text: String,
    /// Where the scenario has been saved, if it has.
    pub scenario: Option<String>,
}

impl Summary {
    /// Reads a report's JSON. `origin` names it in errors.
    pub fn parse(origin: &str, text: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Header {
            #[serde(rename = "version")]
            _version: Version,
        }
        let failed =
            |cause| Error::new(origin, format_args!("not a report of `simulate --json`: {cause}"));
        serde_json::from_str::<Header>(text).map_err(failed)?;
        let summary: Self = serde_json::from_str(text).map_err(failed)?;
        summary.contradiction().map_or(Ok(summary), |cause| Err(Error::new(origin, cause)))
    }

    fn contradiction(&self) -> Option<&'static str> {
        let count = self.plan.shard_count.get();
        let share = |runs: u64| {
            self.shards.iter().map(|index| runs.saturating_sub(*index).div_ceil(count)).sum::<u64>()
        };
        if self.shards.last().is_none_or(|last| *last >= count) {
            Some("its `shards` do not fit its `shardCount`")
        } else if (self.failed_runs == 0) != self.violations.is_empty() {
            Some("its `failedRuns` do not fit its `violations`")
        } else {
            let is_short =
                !self.interrupted && self.plan.runs.is_some_and(|runs| share(runs) != self.runs);
            is_short.then_some("its `runs` do not fit its `plan`")
        }
    }

    /// Reads a report's file.
    pub fn read(path: impl AsRef<std::path::Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        crate::document::read(path, Self::parse)
    }

    /// Adds another shard of the same simulation. `origin` names that one in errors.
    pub fn merge(&mut self, origin: &str, other: Self) -> Result<(), Error> {
        if other.plan != self.plan {
            let [ours, theirs] = [&self.plan, &other.plan].map(|it| serde_json::json!(it));
            return Err(Error::new(
                origin,
                format_args!("it is of another simulation: {theirs}, not {ours}"),
            ));
        } else if let Some(twice) = self.shards.intersection(&other.shards).next() {
            return Err(Error::new(
                origin,
                format_args!("shard {twice} is already in an earlier report"),
            ));
        }
        self.absorb(other);
        Ok(())
    }

    /// The shards that it lacks, in order.
    pub fn missing_shards(&self) -> impl Iterator<Item = u64> {
        (0..self.plan.shard_count.get()).filter(|index| !self.shards.contains(index))
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.shards.extend(other.shards);
        self.interrupted |= other.interrupted;
        self.unchecked.extend(other.unchecked);
        let sums = [
            (&mut self.runs, other.runs),
            (&mut self.failed_runs, other.failed_runs),
            (&mut self.steps, other.steps),
            (&mut self.virtual_millis, other.virtual_millis),
        ];
        sums.into_iter().for_each(|(sum, more)| *sum = sum.saturating_add(more));
        self.failed_seeds.extend(other.failed_seeds);
        self.failed_seeds.sort_by_key(|seed| seed.wrapping_sub(self.plan.seed));
        self.failed_seeds.truncate(MOST_FAILED_SEEDS);
        self.digest.add(other.digest);
        self.coverage.add(other.coverage);
        self.keep_earliest(other.violations);
    }

    pub(super) fn keep_earliest(&mut self, failures: impl IntoIterator<Item = Failure>) {
        self.violations.extend(failures);
        self.violations.sort_by_key(|it| (it.property, it.seed.wrapping_sub(self.plan.seed)));
        self.violations.dedup_by_key(|it| it.property);
    }
}
