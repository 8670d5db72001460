//! Crashes on the real kernel, each followed by an [`audit`]. `docs/torture.md` has the method.

mod agent;
mod audit;
mod churn;
mod full;
mod kind;
mod machine;
mod power;
mod stops;

use std::env;
use std::fs::File;
use std::io::Write;

/// Names a file for the figures, and so asks for the full numbers.
const FIGURES: &str = "MOUNTRIGHT_TORTURE_FIGURES";
/// Chooses one seed.
const SEED: &str = "MOUNTRIGHT_TORTURE_SEED";

/// `quick` under `cargo test`, and `full` under `ci/torture`.
fn scale<T>(quick: T, full: T) -> T {
    if env::var_os(FIGURES).is_some() { full } else { quick }
}

fn seeds(count: u64) -> Vec<u64> {
    env::var(SEED).map_or_else(|_| (0..count).collect(), |seed| vec![seed.parse().unwrap()])
}

fn report(figures: &str) {
    if let Some(path) = env::var_os(FIGURES) {
        let mut file = File::options().append(true).create(true).open(path).unwrap();
        file.write_all(format!("{figures}\n").as_bytes()).unwrap();
    }
}
