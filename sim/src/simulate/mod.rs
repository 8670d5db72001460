//! Seeded random runs, for worlds that are too large to search.

mod agenda;
mod coverage;
mod dice;
mod digest;
mod generate;
mod judge;
mod memo;
mod node;
mod rarity;
mod run;
mod shrink;
mod summary;
mod temper;
mod twin;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use mountright_engine::Guard;

use self::coverage::Counts;
pub use self::coverage::Coverage;
pub use self::digest::Digest;
use self::node::Node;
use self::run::{Broken, Run};
use self::summary::Plan;
pub use self::summary::{Failure, Shard, Summary};
use crate::document::Version;
use crate::{Property, Violation, World};

/// Seeded runs of the engine through user actions, crashes and faults, after which it must settle.
///
/// ```
/// use mountright_sim::{Length, Simulation};
///
/// let summary = Simulation::new(Length::Runs(20)).seed(7).run();
/// assert_eq!((summary.runs, summary.violations), (20, vec![]));
/// ```
#[derive(Clone, Debug)]
pub struct Simulation {
    length: Length,
    world: Option<World>,
    seed: u64,
    without: Vec<Guard>,
    shard: Shard,
    threads: NonZeroUsize,
}

/// How long a [`Simulation`] goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Length {
    /// This many runs, in all shards together, whatever they find.
    Runs(u64),
    /// This long, or until a run fails.
    Time(Duration),
}

impl Simulation {
    /// Runs of generated worlds from seed 0, on one thread, with every guard on.
    pub fn new(length: Length) -> Self {
        Self {
            length,
            world: None,
            seed: 0,
            without: Vec::new(),
            shard: Shard::default(),
            threads: NonZeroUsize::MIN,
        }
    }

    /// Runs the pods and volumes of `world` instead. Its lists and budgets do not bind.
    #[must_use]
    pub fn world(self, world: World) -> Self {
        Self { world: Some(world), ..self }
    }

    /// Gives the first run this seed. Each further run has the next.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Switches `guard` off.
    #[must_use]
    pub fn without(mut self, guard: Guard) -> Self {
        if let Err(at) = self.without.binary_search(&guard) {
            self.without.insert(at, guard);
        }
        self
    }

    /// Makes only the runs of this shard.
    #[must_use]
    pub fn shard(self, shard: Shard) -> Self {
        Self { shard, ..self }
    }

    /// Makes this many runs at a time.
    #[must_use]
    pub fn threads(self, threads: NonZeroUsize) -> Self {
        Self { threads, ..self }
    }

    /// Makes the runs, and shrinks what fails.
    pub fn run(&self) -> Summary {
        self.run_with_progress(&AtomicBool::new(false), |_| {})
    }

    /// As [`run`](Self::run), but shows `progress` the summary so far after each run, and starts
    /// no run once `stop` is set.
    pub fn run_with_progress(
        &self,
        stop: &AtomicBool,
        progress: impl Fn(&Summary) + Sync,
    ) -> Summary {
        let (began, taken) = (Instant::now(), AtomicU64::new(0));
        // For each property, the number of the earliest run to break it.
        let found =
            Mutex::new((self.summary(&Counts::default()), BTreeMap::<Property, u64>::new()));
        let lock = || found.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let goes_on = |number: &u64| match self.length {
            Length::Runs(runs) => *number < runs,
            Length::Time(time) => began.elapsed() < time && lock().1.is_empty(),
        };
        let next = || {
            taken
                .fetch_add(1, Relaxed)
                .checked_mul(self.shard.count.get())?
                .checked_add(self.shard.index)
        };
        let work = || {
            while let Some(number) = next().filter(goes_on) {
                if stop.load(Relaxed) {
                    lock().0.interrupted = true;
                    return;
                }
                let (part, broken) = self.tally(self.seed.wrapping_add(number));
                let (summary, earliest) = &mut *lock();
                summary.absorb(part);
                if let Some(property) = broken {
                    earliest
                        .entry(property)
                        .and_modify(|it| *it = number.min(*it))
                        .or_insert(number);
                }
                progress(summary);
            }
        };
        thread::scope(|scope| (0..self.threads.get()).for_each(|_| _ = scope.spawn(work)));

        let (mut summary, earliest) = lock().clone();
        let seeds = earliest.into_values().map(|number| self.seed.wrapping_add(number));
        summary.keep_earliest(seeds.map(|seed| crate::on_deep_stack(|| self.failure(seed))));
        summary
    }

    fn play(&self, seed: u64) -> (Run, Option<Broken>) {
        /// Says which run a panic belongs to, since the engine's own assertions are checks too.
        struct Witness(u64);
        impl Drop for Witness {
            fn drop(&mut self) {
                if thread::panicking() {
                    eprintln!("that was in the run with seed {}", self.0);
                }
            }
        }
        let _witness = Witness(seed);
        let worlds = self
            .world
            .as_ref()
            .map_or_else(|| generate::nodes(seed), |world| vec![world.0.clone()]);
        let nodes = worlds
            .into_iter()
            .map(|world| Node::new(world, &self.without).expect("every world is valid"));
        let mut run = Run::new(seed, nodes.collect());
        let broken = run.play().err();
        (run, broken)
    }

    /// The summary of one run, and the property that it broke.
    fn tally(&self, seed: u64) -> (Summary, Option<Property>) {
        let (run, broken) = self.play(seed);
        let histories: Vec<_> = run.nodes.iter().map(|node| (&node.trace, &node.state)).collect();
        let summary = Summary {
            runs: 1,
            failed_runs: broken.is_some().into(),
            failed_seeds: broken.iter().map(|_| seed).collect(),
            steps: run.steps() as u64,
            virtual_millis: run.agenda.now / 1000,
            digest: Digest::of((seed, histories)),
            ..self.summary(&run.counts)
        };
        (summary, broken.map(|Broken(_, property)| property))
    }

    /// Makes a failed run again, which costs less than keeping every one, and shrinks it.
    fn failure(&self, seed: u64) -> Failure {
        let (mut run, broken) = self.play(seed);
        let (Broken(at, property), run_steps) =
            (broken.expect("runs are deterministic"), run.steps());
        let Violation { property, steps, story, scenario, .. } =
            shrink::shrink(run.nodes.swap_remove(at), &self.without, property);
        let scenario_text = scenario.to_commented_yaml(&story);
        Failure { property, seed, steps, run_steps, story, scenario_text, scenario: None }
    }

    fn summary(&self, counts: &Counts) -> Summary {
        let plan = Plan {
            engine: env!("CARGO_PKG_VERSION").into(),
            seed: self.seed,
            runs: if let Length::Runs(runs) = self.length { Some(runs) } else { None },
            without: self.without.iter().map(Guard::to_string).collect(),
            world: self
                .world
                .as_ref()
                .map(|world| Digest::of(serde_json::json!(world.0).to_string())),
            shard_count: self.shard.count,
        };
        Summary {
            version: Version::default(),
            plan,
            shards: [self.shard.index].into(),
            interrupted: false,
            unchecked: [].into(),
            runs: 0,
            failed_runs: 0,
            failed_seeds: Vec::new(),
            steps: 0,
            virtual_millis: 0,
            digest: Digest::default(),
            violations: Vec::new(),
            coverage: counts.into(),
        }
    }
}
