//! Every file in `scenarios/` is a test, with its transcript in `snapshots/`.

use std::fs;

use mountright_sim::Scenario;

use crate::repository;

#[test]
fn every_scenario_does_what_it_says() {
    let _bound = crate::snapshots_in("snapshots").bind_to_scope();
    let files = crate::files_in("scenarios", "yaml");
    for file in &files {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let scenario = Scenario::read(file).unwrap();
        let replay = scenario.replay().unwrap();
        assert_eq!(
            replay.broken.first().copied(),
            scenario.breaks(),
            "{name}:\n{}",
            replay.transcript
        );
        assert_eq!(replay.unmet_expectations, [""; 0], "{name}");

        let mut transcript = replay.transcript;
        if !scenario.guards_off().is_empty() {
            let guarded = scenario.with_all_guards().replay().unwrap();
            assert!(guarded.passed(), "{name}:\n{}", guarded.transcript);
            transcript += &format!("\nWith every guard:\n\n{}", guarded.transcript);
        }
        insta::assert_snapshot!(name, transcript);
    }
    let snapshots = fs::read_dir(repository("snapshots")).unwrap().count();
    assert_eq!(snapshots, files.len(), "a snapshot has outlived its scenario");
}
