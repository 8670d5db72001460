//! A real node's capture, and what the simulator makes of it once the lab is gone.

use std::fs;

use mountright_sim::{Check, Scenario, World};

use super::command::look;
use crate::harness::{Lab, assert_has};

/// Captures the node, which must change nothing.
#[track_caller]
pub(super) fn capture(lab: &Lab) -> String {
    let file = look(lab, &["capture"]).exits(0).printed;
    fs::write(lab.log("node.yaml"), &file).unwrap();
    file
}

/// That nothing was left out of a capture, and that its replay settles.
#[track_caller]
pub(super) fn replay(file: &str) {
    let split = World::parse("node.yaml", file).unwrap().split().unwrap();
    assert_eq!(split.unchecked, [""; 0]);
    let replay = Scenario::settling("node.yaml", split.sample).replay().unwrap();
    assert!(replay.passed(), "{}", replay.transcript);
    assert_has(&replay.transcript, "The node has settled");
}

/// That every property holds in all that can happen from a capture.
#[track_caller]
pub(super) fn check(file: &str) {
    let worlds = World::parse("node.yaml", file).unwrap().split().unwrap().worlds;
    assert_ne!(worlds.len(), 0);
    worlds.into_iter().for_each(|world| Check::new(world).run().assert_holds());
}
