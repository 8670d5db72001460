use mountright_sim::{Check, Demonstration, Guard, Property, Scenario, World};
use strum::VariantArray;

#[test]
fn every_guard_has_a_world_and_a_scenario() {
    let shown: Vec<_> = Demonstration::all().iter().map(|shown| shown.guard).collect();
    assert_eq!(shown, Guard::VARIANTS);
    for Demonstration { guard, property, .. } in Demonstration::all() {
        let scenario =
            Scenario::read(crate::repository(&format!("scenarios/{guard}.yaml"))).unwrap();
        assert_eq!((scenario.guards_off(), scenario.breaks()), (&[guard][..], Some(property)));
    }
}

#[test]
fn without_each_guard_the_search_finds_a_race_that_replays_and_that_the_guard_prevents() {
    for Demonstration { guard, world, property, .. } in Demonstration::all() {
        let report = Check::new(World::built_in(world).unwrap()).without(guard).run();
        assert_eq!(
            report.violations.first().map(|found| found.property),
            Some(property),
            "{guard}"
        );
        for violation in report.violations {
            let saved = Scenario::parse("saved", &violation.scenario.to_yaml()).unwrap();
            let replay = saved.replay().unwrap();
            assert_eq!(replay.broken[0], violation.property, "{guard}");
            assert_eq!(
                (replay.steps, replay.transcript),
                (violation.steps, violation.story),
                "{guard}"
            );

            let guarded = saved.with_all_guards().replay().unwrap();
            assert!(guarded.passed(), "{guard}:\n{}", guarded.transcript);
        }
    }
}

#[test]
fn a_staged_volume_that_is_not_scanned_for_leaks_for_ever() {
    let text = "
version: 1
name: killed
pods: {db: {writes: [data]}}
volumes: {data: {kind: csi}}
user: [[create pod db, delete pod db]]
crashes: {kinds: [restart], budget: 1}
";
    let world = World::parse("test", text).unwrap();
    let report = Check::new(world).without(Guard::ScanStagedVolumes).run();
    let broken: Vec<_> = report.violations.iter().map(|found| found.property).collect();
    assert_eq!(broken, [Property::UnwantedGoesAway, Property::BeliefIsSound]);
    assert!(
        report.violations[0]
            .story
            .contains("no pod wants the staging of data, and it stays for ever")
    );
}

#[test]
fn a_counterexample_is_the_same_on_every_run() {
    let check =
        Check::new(World::built_in("local-disk").unwrap()).without(Guard::RecordFormatIntent);
    let (first, second) = (check.run(), check.run());
    assert_eq!((first.states, first.transitions), (second.states, second.transitions));
    assert_eq!(first.violations[0].scenario, second.violations[0].scenario);
    assert!(first.violations[0].story.contains("Then, over and over:"), "it ends in a real cycle");
}

#[test]
fn a_lost_api_server_is_no_excuse_for_a_staging_that_a_pod_from_a_file_leaves() {
    let text = "
version: 1
world:
  version: 1
  name: lost
  pods: {app: {reads: [data]}, db: {source: files, start: running, writes: [data]}}
  volumes: {data: {kind: csi}}
without: [quarantine-strays]
steps: [take the API server away for good, leave a file in staging/data, delete pod db, settle]
";
    let replay = Scenario::parse("test", text).unwrap().replay().unwrap();
    assert_eq!(replay.broken, [Property::ProgressWithoutApi]);
}
