//! The control API, through the commands and on its socket.

mod holds;
mod mounts;
mod runc;
mod socket;
mod status;
mod wait;

use std::process::Command;

use serde_json::Value;

use crate::fixtures::{MEMORY, pod};
use crate::sandbox::Ran;

const BINARY: &str = env!("CARGO_BIN_EXE_mountright-node");
const SOCKET: &str = "root/mountright/control.sock";

/// A command for the daemon on the sandbox's root. Its words are separated by spaces.
fn command(words: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.args(words.split(' ')).args(["--root-dir", "root"]);
    command
}

/// Runs a command, and expects the exit code `code`.
#[track_caller]
fn ask(words: &str, code: i32) -> Ran {
    let ran = Ran::from(command(words).output().unwrap());
    assert_eq!(ran.code, code, "{words}: {}{}", ran.out, ran.log);
    ran
}

#[track_caller]
fn ask_json(words: &str, code: i32) -> Value {
    serde_json::from_str(&ask(&format!("{words} --json"), code).out).unwrap()
}

/// A pod called `name` in `namespace`, with a volume in memory. Its UID is `uid`.
fn pod_in(namespace: &str, name: &str, uid: &str) -> String {
    let pod = pod(uid, &[("mem", MEMORY)]);
    pod.replacen(&format!("name: {uid}"), &format!("namespace: {namespace}, name: {name}"), 1)
}
