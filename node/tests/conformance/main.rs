//! The simulated kernel, held to the real one. `docs/conformance.md` says what that covers.

#![expect(clippy::unwrap_used, reason = "a fixture that fails should fail its test")]

#[expect(dead_code, reason = "these tests need only a part of it")]
#[path = "../node/fixtures.rs"]
mod fixtures;
#[expect(dead_code, reason = "these tests need only a part of it")]
#[path = "../node/sandbox.rs"]
mod sandbox;

mod compare;
mod flaws;
mod real;
mod scenarios;
mod sequences;
mod situations;
mod wishes;

/// Leaves `text` where `ci/conformance` looks for it. What a test prints in its namespace is lost.
fn report(name: &str, text: &str) {
    let path = format!("{}/conformance-{name}.txt", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(path, text).unwrap();
}
