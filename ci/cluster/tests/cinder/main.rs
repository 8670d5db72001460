//! `mountright-node` with a real OpenStack and a real cluster. `ci/cinder-e2e` starts both labs and
//! runs these inside them, one at a time.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod contract;
mod harness;
mod life;
mod nodes;
mod ordeals;
mod provisioning;
mod standalone;
