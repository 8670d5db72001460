//! The lab, and all that a test does in it.

mod api;
mod audit;
mod binary;
mod containers;
mod driver;
mod lab;
mod lenient;
mod manager;
mod objects;
mod root;

use std::collections::BTreeSet;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

pub(crate) use self::binary::binary;
pub(crate) use self::driver::{DISKS, Driver, FOLDERS};
pub(crate) use self::lab::Lab;
pub(crate) use self::lenient::{items, read, text};
pub(crate) use self::manager::Manager;
pub(crate) use self::objects::{Pod, PodSpec, SECRET};
pub(crate) use self::root::ROOT;

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_millis(50);

#[track_caller]
pub(crate) fn until(what: &str, mut holds: impl FnMut() -> bool) {
    until_none(|| if holds() { Vec::new() } else { vec![format!("not true: {what}")] });
}

/// Waits until there are no `complaints`.
#[track_caller]
pub(crate) fn until_none(mut complaints: impl FnMut() -> Vec<String>) {
    let deadline = Instant::now() + PATIENCE;
    while let left @ [_, ..] = &complaints()[..] {
        assert!(Instant::now() < deadline, "after {PATIENCE:?}:\n{}", left.join("\n"));
        thread::sleep(POLL);
    }
}

/// Leaves time for what must not happen: three retries, or several polls of the runtime.
pub(crate) fn linger() {
    thread::sleep(Duration::from_secs(4));
}

/// The whole lines of a log of JSON that is being written.
pub(crate) fn json_lines(path: impl AsRef<Path>) -> Vec<Value> {
    let text = read(path);
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{line}"))).collect()
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
pub(crate) fn assert_same(now: &BTreeSet<String>, before: &BTreeSet<String>) {
    assert!(now == before, "gone: {:#?}\nnew: {:#?}", before - now, now - before);
}
