//! Both labs as a test sees them from inside. It observes with none of the product's code.

#[allow(dead_code, reason = "the cluster's own tests use the rest")]
#[path = "../../e2e/harness/api.rs"]
mod api;
#[path = "../../e2e/harness/binary.rs"]
mod binary;
mod cluster;
mod daemon;
#[path = "../../e2e/harness/lenient.rs"]
mod lenient;
mod node;
mod openstack;
mod story;
mod tripwire;

use std::path::Path;
use std::process::{Command, Output};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

pub(crate) use self::binary::binary;
pub(crate) use self::cluster::{CLAIM, VOLUME, pod};
pub(crate) use self::daemon::{Daemon, Fate};
pub(crate) use self::lenient::{items, read, text};
pub(crate) use self::node::{Node, gibibytes_at};
pub(crate) use self::openstack::{OpenStack, Server};
pub(crate) use self::story::Story;

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(100);

#[track_caller]
pub(crate) fn until(what: &str, mut holds: impl FnMut() -> bool) {
    until_none(|| if holds() { Vec::new() } else { vec![format!("not true: {what}")] });
}

/// Waits until there are no `complaints`.
#[track_caller]
pub(crate) fn until_none(mut complaints: impl FnMut() -> Vec<String>) {
    let began = Instant::now();
    while let left @ [_, ..] = &complaints()[..] {
        let since = tripwire::last_kill().map_or(began, |kill| kill.max(began));
        assert!(since.elapsed() < PATIENCE, "after {PATIENCE:?}:\n{}", left.join("\n"));
        thread::sleep(POLL);
    }
}

/// Leaves time for what must not happen: two retries, or three looks at the cloud.
pub(crate) fn linger() {
    thread::sleep(Duration::from_millis(1600));
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run ci/cinder-e2e"))
}

/// The names in a folder, or none if it cannot be read.
pub(crate) fn names(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|it| it.file_name().into_string().unwrap()).collect()
}

/// Runs a command, which must succeed, and returns what it printed.
#[track_caller]
pub(crate) fn run(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let (out, log) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
    assert!(status.success(), "{command:?}: {status}\n{out}{log}");
    out.trim_end().to_owned()
}
