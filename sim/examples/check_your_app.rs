//! How another project checks its own manifests, and keeps a race as a test.
//!
//! In that project, each function is a `#[test]`, and `mountright-sim` a dev-dependency. Here:
//! `cargo run -p mountright-sim --example check_your_app`.

use mountright_sim::{Check, Error, Guard, ManifestWorlds, Property, Scenario, World};

const APP: &str = "
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers: [{name: app, volumeMounts: [{name: cache, mountPath: /cache}]}]
  volumes: [{name: cache, emptyDir: {medium: Memory}}]
";

fn our_manifests_survive_any_restart() -> Result<(), Error> {
    // `ManifestWorlds::read(["deploy/"])` takes files and folders.
    let found = ManifestWorlds::parse("app.yaml", APP.as_bytes())?;
    assert!(found.unchecked.is_empty(), "{:?}", found.unchecked);
    for world in found.worlds {
        Check::new(world).run().assert_holds();
    }
    Ok(())
}

fn the_search_sees_the_race_that_a_guard_prevents() -> Result<(), Error> {
    let report = Check::new(World::built_in("memory")?).without(Guard::WaitForContainers).run();
    let violation = &report.violations[0];
    assert_eq!(violation.property, Property::NoTeardownUnderContainers);
    println!("{}", violation.story);

    // `to_yaml` gives a file to keep. It fails as it is, and passes with the guard back on.
    let saved = Scenario::parse("race.yaml", &violation.scenario.to_yaml())?;
    assert!(!saved.replay()?.passed());
    assert!(saved.with_all_guards().replay()?.passed());
    Ok(())
}

fn main() -> Result<(), Error> {
    our_manifests_survive_any_restart()?;
    the_search_sees_the_race_that_a_guard_prevents()
}

#[test]
fn the_example_runs() -> Result<(), Error> {
    main()
}
