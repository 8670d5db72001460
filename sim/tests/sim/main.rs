//! The checker as its users meet it: through the library, and as a command.

#![expect(clippy::unwrap_used, reason = "a test's helpers fail as the test itself would")]

mod cleaning;
mod command;
mod explore;
mod formats;
mod found;
mod guards;
mod manifests;
mod page;
mod profile;
mod provision;
mod races;
mod recordings;
mod scenarios;
mod simulate;
mod stateright_agrees;
mod worlds;

use std::path::{Path, PathBuf};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The files in a folder of the repository that have this extension.
fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(repository(folder)).unwrap().map(|it| it.unwrap().path());
    entries.filter(|path| path.extension().is_some_and(|it| it == extension)).collect()
}

/// Keeps snapshots in a folder of the repository, each under its bare name.
fn snapshots_in(folder: &str) -> insta::Settings {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(repository(folder));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings
}

/// A file or folder of the repository.
fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}
