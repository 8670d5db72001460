//! Property tests of what the public interface hides: the state caches and the incremental plan.

mod actual;
mod chaos;
mod desired;
mod generate;
mod incremental;

use proptest::test_runner::{Config, RngSeed};

/// The same `cases` on every run, with no regression files.
fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 20_000,
        ..Config::default()
    }
}
