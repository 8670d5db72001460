use std::collections::BTreeSet;

use mountright_model::EffectKind;
use mountright_sim::{Check, Tier, Verdict, World};
use strum::VariantArray;

#[test]
fn the_quick_worlds_hold_and_crash_after_every_kind_of_effect() {
    let mut crashed_after = BTreeSet::new();
    for (_, world) in World::all_built_in().into_iter().filter(|(tier, _)| *tier == Tier::Quick) {
        let report = Check::new(world).run();
        report.assert_holds();
        crashed_after.extend(report.crashed_after);
    }
    let missed: Vec<_> =
        EffectKind::VARIANTS.iter().filter(|it| !crashed_after.contains(it)).collect();
    assert!(missed.is_empty(), "never followed by a crash: {missed:?}");
}

#[test]
fn every_world_file_is_built_in_under_its_own_name() {
    let files = std::fs::read_dir(crate::repository("sim/worlds")).unwrap();
    let stem =
        |file: std::fs::DirEntry| file.path().file_stem().unwrap().to_str().unwrap().to_owned();
    let built_in = World::all_built_in().into_iter().map(|(_, world)| world.name().to_owned());
    assert_eq!(BTreeSet::from_iter(files.flatten().map(stem)), built_in.collect());
}

#[test]
fn a_world_that_never_reaches_its_situation_does_not_pass() {
    let text = "
version: 1
name: idle
pods: {web: {writes: [cache]}}
volumes: {cache: {kind: memory}}
reach: [web is deleted, web is running, a crash when web is deleted]
";
    let report = Check::new(World::parse("test", text).unwrap()).run();
    assert_eq!(report.verdict, Verdict::Incomplete);
    assert_eq!(
        report.shortfall.unwrap(),
        "never reached: web is running; a crash when web is deleted"
    );
}
