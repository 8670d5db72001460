//! The provisioner's worlds, guards and scenarios.

use std::collections::BTreeSet;
use std::fs;

use mountright_sim::provision::{Check, Demonstration, Guard, Scenario, World};
use mountright_sim::{Tier, Verdict};
use strum::VariantArray;

use crate::{files_in, repository};

#[test]
fn the_quick_worlds_hold() {
    for (_, world) in World::all_built_in().into_iter().filter(|(tier, _)| *tier == Tier::Quick) {
        Check::new(world).run().assert_holds();
    }
}

#[test]
fn every_world_file_is_built_in_and_names_a_situation() {
    let files = files_in("sim/src/provision/worlds", "yaml");
    assert!(files.iter().all(|it| fs::read_to_string(it).unwrap().contains("reach:")));
    let read = files.iter().map(|it| World::read(it).unwrap().name().to_owned());
    let built_in = World::all_built_in().into_iter().map(|(_, it)| it.name().to_owned());
    assert_eq!(BTreeSet::from_iter(read), built_in.collect());
}

#[test]
fn without_each_guard_the_search_finds_a_race_that_replays_and_that_the_guard_prevents() {
    assert_eq!(Vec::from_iter(Demonstration::all().iter().map(|it| it.guard)), Guard::VARIANTS);
    for Demonstration { guard, world, property, .. } in Demonstration::all() {
        let report = Check::new(World::built_in(world).unwrap()).without(guard).run();
        let [found] = &report.violations[..] else { panic!("{guard}: {report}") };
        assert_eq!(found.property, property, "{guard}: {report}");

        let text = found.scenario.to_commented_yaml(&found.story);
        assert!(Scenario::is_one(&text));
        let saved = Scenario::parse("saved", &text).unwrap();
        let replay = saved.replay().unwrap();
        assert_eq!((replay.broken, &replay.transcript), (Some(property), &found.story), "{guard}");
        let guarded = saved.with_all_guards().replay().unwrap();
        assert_eq!(guarded.broken, None, "{guard}:\n{}", guarded.transcript);

        let kept =
            Scenario::read(repository(&format!("scenarios/provision/{guard}.yaml"))).unwrap();
        assert_eq!((kept.guards_off(), kept.breaks()), (&[guard][..], Some(property)));
    }
}

#[test]
fn every_scenario_does_what_it_says() {
    let _bound = crate::snapshots_in("scenarios/provision/snapshots").bind_to_scope();
    let files = files_in("scenarios/provision", "yaml");
    for file in &files {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let scenario = Scenario::read(file).unwrap();
        let replay = scenario.replay().unwrap();
        let mut transcript = replay.transcript;
        assert_eq!(replay.broken, scenario.breaks(), "{name}:\n{transcript}");
        if !scenario.guards_off().is_empty() {
            let guarded = scenario.with_all_guards().replay().unwrap();
            assert_eq!(guarded.broken, None, "{name}:\n{}", guarded.transcript);
            transcript += &format!("\nWith every guard:\n\n{}", guarded.transcript);
        }
        insta::assert_snapshot!(name, transcript);
    }
    assert_eq!(files_in("scenarios/provision/snapshots", "snap").len(), files.len());
}

#[test]
fn a_search_that_misses_a_situation_or_is_cut_short_does_not_pass() {
    let text = "{version: 1, name: calm, claim: {}, user: [[create the claim]],
        reach: [the claim is bound, there is a duplicate]}";
    let check = Check::new(World::parse("test", text).unwrap());
    let report = check.run();
    assert_eq!(report.verdict, Verdict::Incomplete);
    assert_eq!(report.shortfall.unwrap(), "never reached: there is a duplicate");
    assert!(check.max_states(5).run().shortfall.unwrap().contains("the limit of 5 states"));
}

#[test]
fn a_bad_world_or_step_is_refused_by_name() {
    let world = |rest| format!("{{version: 1, name: bad, claim: {{}}, {rest}}}");
    for (rest, words) in [
        ("provisioners: 3", "`provisioners` must be from 1 to 2"),
        ("start: [delete the claim]", "cannot start with `delete the claim`"),
        ("user: [[shrink the claim]]", "shrink the claim"),
    ] {
        let error = World::parse("w.yaml", &world(rest)).unwrap_err().to_string();
        assert!(error.starts_with("w.yaml: ") && error.contains(words), "{error}");
    }
    let text = "{version: 1, world: provision-create, steps: [delete the claim]}";
    let error = Scenario::parse("s.yaml", text).unwrap().replay().unwrap_err();
    assert_eq!(error.to_string(), "s.yaml: the step `delete the claim` cannot happen");
}
