//! `mountright-node` among real servers, each test in a lab of its own. `ci/e2e` runs them.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod content;
mod csi;
mod doctor;
mod fixtures;
mod harness;
mod identity;
mod outage;
mod recorded;
#[path = "../../../../node/tests/node/recorded_lines.rs"]
mod recorded_lines;
mod recording;
mod runtime;
mod strict_driver;
mod stuck;
mod takeover;
