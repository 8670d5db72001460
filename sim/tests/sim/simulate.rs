//! Seeded runs, through the library.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};

use mountright_sim::{
    Check, Demonstration, Guard, Length, ManifestWorlds, Scenario, Simulation, Summary, World,
};

fn runs(count: u64) -> Simulation {
    Simulation::new(Length::Runs(count))
}

fn on_threads(simulation: Simulation, threads: usize) -> Summary {
    simulation.threads(NonZeroUsize::new(threads).unwrap()).run()
}

#[test]
fn with_every_guard_the_runs_reach_every_fault_and_find_nothing() {
    let summary = on_threads(runs(1500), 2);
    assert_eq!((summary.runs, summary.violations), (1500, vec![]));
    // One hit would be luck, and the next change to the dice would lose it.
    let rare: Vec<_> = summary.coverage.faults.iter().filter(|(_, count)| **count < 3).collect();
    assert!(rare.is_empty(), "{rare:?}");
    for situation in
        ["disk-moves-to-the-other-node", "twenty-operations-at-once", "backoff-passes-a-minute"]
    {
        assert!(summary.coverage.situations[situation] > 0, "{situation}");
    }
}

#[test]
fn the_same_seeds_give_the_same_report_on_any_number_of_threads() {
    let simulation = runs(60).seed(100).without(Guard::WaitForContainers);
    let alone = on_threads(simulation.clone(), 1);
    assert!(alone.failed_runs > 1);
    assert_eq!(alone, on_threads(simulation.clone(), 3));
    assert_ne!(alone.digest, simulation.seed(101).run().digest);
}

#[test]
fn merged_shards_are_the_unsharded_run() {
    let simulation = runs(61).seed(100).without(Guard::WaitForContainers);
    let shard = |index| simulation.clone().shard(format!("{index}/3").parse().unwrap()).run();
    let (mut merged, whole) = (shard(2), simulation.run());
    merged.merge("first", shard(0)).unwrap();
    assert_eq!(Vec::from_iter(merged.missing_shards()), [1]);
    merged.merge("second", shard(1)).unwrap();
    assert_eq!((merged.digest, merged.runs, merged.steps), (whole.digest, 61, whole.steps));
    assert_eq!((merged.violations, merged.coverage), (whole.violations, whole.coverage));
}

#[test]
fn a_shard_is_merged_once_and_only_with_its_own_kind() {
    let shard = |seed, text: &str| runs(4).seed(seed).shard(text.parse().unwrap()).run();
    let error = |other| shard(0, "0/2").merge("b.json", other).unwrap_err().to_string();
    assert_eq!(error(shard(0, "0/2")), "b.json: shard 0 is already in an earlier report");
    assert!(error(shard(1, "1/2")).starts_with("b.json: it is of another simulation"));
    assert!(error(shard(0, "1/3")).starts_with("b.json: it is of another simulation"));
}

#[test]
fn a_report_opens_again_unless_it_is_newer_or_damaged() {
    let summary = runs(3).run();
    let text = serde_json::to_string(&summary).unwrap();
    assert_eq!(Summary::parse("r.json", &text), Ok(summary));
    for (text, cause) in [
        (text.replace("\"version\":1", "\"version\":2"), "format version 2 is newer"),
        (text.replace("\"shards\":[0]", "\"shards\":[5]"), "do not fit"),
        (text.replace("\"failedRuns\":0", "\"failedRuns\":1"), "do not fit its `violations`"),
        (text.replace("\"runs\":3,\"failed", "\"runs\":2,\"failed"), "do not fit its `plan`"),
        (text[..text.len() / 2].to_owned(), "EOF"),
    ] {
        let error = Summary::parse("r.json", &text).unwrap_err().to_string();
        assert!(error.starts_with("r.json: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_failure_is_shrunk_to_a_short_scenario_that_its_seed_and_its_guard_explain() {
    let guards = [Guard::ScanStagedVolumes, Guard::SweepStopsAtMounts, Guard::QuarantineStrays];
    for shown in Demonstration::all().into_iter().filter(|it| guards.contains(&it.guard)) {
        let simulation = |count| runs(count).without(shown.guard);
        let failure = simulation(150).run().violations.remove(0);
        let shortest =
            Check::new(World::built_in(shown.world).unwrap()).without(shown.guard).run().violations
                [0]
            .steps;
        assert!(failure.steps <= 2 * shortest, "{}", failure.story);

        let scenario = Scenario::parse("saved", &failure.scenario_text).unwrap();
        let replay = scenario.replay().unwrap();
        assert_eq!((replay.broken[0], replay.steps), (failure.property, failure.steps));
        assert!(scenario.with_all_guards().replay().unwrap().passed());
        assert_eq!(simulation(1).seed(failure.seed).run().violations, [failure]);
    }
}

#[test]
fn a_users_manifests_are_run_whole() {
    let found = ManifestWorlds::read([crate::repository("examples/deployment.yaml")]).unwrap();
    assert!(found.whole.bounds().contains("31 volumes"), "{}", found.whole.bounds());
    let summary = runs(30).world(found.whole).run();
    assert_eq!(summary.violations, []);
    assert!(summary.coverage.situations["twenty-operations-at-once"] > 0);
}

#[test]
fn a_simulation_that_is_stopped_reports_the_runs_so_far() {
    let stop = AtomicBool::new(false);
    let stopped = runs(1_000_000)
        .run_with_progress(&stop, |so_far| stop.store(so_far.runs == 5, Ordering::Relaxed));
    assert_eq!(
        (stopped.interrupted, stopped.runs, stopped.digest),
        (true, 5, runs(5).run().digest)
    );
}
