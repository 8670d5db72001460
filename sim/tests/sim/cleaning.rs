//! What is special to worlds with a cleaner.

use mountright_sim::{Property, Scenario, World};

/// The properties that `steps` break, with a cleaner that is alone and a guard off.
fn broken(guard: &str, steps: &str) -> Vec<Property> {
    let text = format!("version: 1\nworld: clean-alone\nwithout: [{guard}]\nsteps: [{steps}]");
    Scenario::parse("test", &text).unwrap().replay().unwrap().broken
}

#[test]
fn a_cleaner_that_misses_a_leaked_staging_is_not_complete() {
    let steps = "delete pod db, let the engine remove the folder of pod db, start the cleaner, \
                 let the cleaner end";
    assert_eq!(broken("scan-staged-volumes", steps)[0], Property::CleaningIsComplete);
}

#[test]
fn a_cleaner_that_touches_a_wanted_pod_is_out_of_bounds() {
    let steps = "reboot, start the cleaner, let the cleaner tear down data for pod db";
    assert_eq!(broken("wait-for-pod-list", steps), [Property::CleaningStaysInBounds]);
}

#[test]
fn a_reduction_is_refused() {
    let text = "{version: 1, name: w, pods: {a: {}}, cleaner: alone, reduction: bookkeeping-first}";
    let error = World::parse("w.yaml", text).unwrap_err().to_string();
    assert_eq!(error, "w.yaml: `reduction` is not sound with a cleaner");
}
