//! That a chain leaves out nothing that matters. `tests/sim/page.rs` has what it must leave out.

use std::fs;
use std::path::Path;

use super::Run;
use crate::property::breaches;
use crate::{Property, Scenario};

/// Takes only the chain's steps. Returns whether they can be taken, and break the same property.
fn suffices(run: &Run<'_>, chain: impl Iterator<Item = usize>) -> bool {
    let (setting, mut state) = (run.setting, run.telling.start.clone());
    for at in chain {
        let action = &run.steps[at].0.action;
        if !state.actions(setting).contains(action) {
            return false;
        }
        state.take(setting, action);
    }
    let (property, _) = run.telling.breach.as_ref().expect("the scenario breaks one");
    breaches(setting, &state).iter().any(|(found, _)| found == property)
}

/// In a world of one volume, nothing waits for a stranger, so a chain is a run in its own right.
#[test]
fn the_chain_alone_breaks_the_property() {
    let (mut tried, mut left_out) = (0, 0);
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../scenarios")).unwrap() {
        let file = file.unwrap().path();
        if file.is_dir() {
            continue;
        }
        let scenario = Scenario::read(&file).unwrap();
        if scenario.breaks().is_none_or(Property::is_liveness) {
            continue;
        }
        let telling = scenario.replay().unwrap().telling;
        let setting = telling.setting();
        if setting.volumes.len() > 1 {
            continue;
        }
        let run = Run::new(&setting, &telling);
        let chain = || run.causes.chain.iter().copied();
        assert!(suffices(&run, chain()), "{}: {:?}", file.display(), run.causes.chain);
        assert!(!suffices(&run, chain().take(run.causes.chain.len() - 1)), "{}", file.display());
        tried += 1;
        left_out += run.steps.len() - chain().count();
    }
    assert!(tried >= 20 && left_out > 0, "{tried} scenarios, {left_out} steps left out");
}
