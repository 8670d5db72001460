//! The checker as its users meet it: through the library, and as a command.

#![expect(clippy::unwrap_used, reason = "a test's helpers fail as the test itself would")]

mod command;
mod explore;
mod formats;
mod guards;
mod manifests;
mod page;
mod profile;
mod races;
mod scenarios;
mod simulate;
mod stateright_agrees;
mod worlds;

use std::path::{Path, PathBuf};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A file or folder of the repository.
fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}
