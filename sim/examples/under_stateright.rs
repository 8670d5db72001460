//! Searches a built-in world with stateright's own checker, which runs the uncached model.
//!
//! `cargo run --release -p mountright-sim --example under_stateright -- secret`

use mountright_sim::{Check, Error, World};
use stateright::{Checker, Model};

/// As in `mountright`, against which `ci/benchmark` times this.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Error> {
    let world = World::built_in(&std::env::args().nth(1).unwrap_or_default())?;
    let checker = Check::new(world).model().checker().spawn_bfs().join();
    checker.assert_properties();
    println!("{}", checker.unique_state_count());
    Ok(())
}
