//! Running the commands as an operator would, and seeing what they did.

use std::collections::BTreeSet;
use std::process::Output;

use serde_json::Value;

use super::trace;
use crate::harness::{Lab, ROOT, assert_same, binary, items, read, text};

/// Whose kubeconfig a command has.
#[derive(Clone, Copy)]
pub(super) enum Rights {
    Node,
    Admin,
}

pub(super) struct Answer {
    pub(super) code: Option<i32>,
    pub(super) printed: String,
    /// Its system calls that change something.
    pub(super) writes: Vec<String>,
    pub(super) trace: String,
}

impl Answer {
    #[track_caller]
    pub(super) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.printed);
        self
    }

    /// The kind of each finding, and its path in the root.
    #[track_caller]
    pub(super) fn findings(&self) -> BTreeSet<String> {
        let report: Value = serde_json::from_str(&self.printed).unwrap();
        let name = |it: &Value| {
            assert!(!text(&it["risk"]).is_empty() && !text(&it["advice"]).is_empty(), "{it}");
            format!("{} {}", text(&it["kind"]), place(it))
        };
        items(&report["findings"]).iter().map(name).collect()
    }

    /// The paths in the root that a cleaning left with this in their reason.
    #[track_caller]
    pub(super) fn left(&self, reason: &str) -> BTreeSet<String> {
        let report: Value = serde_json::from_str(&self.printed).unwrap();
        let left = items(&report["left"]).iter().filter(|it| text(&it["reason"]).contains(reason));
        left.map(|it| place(it).to_owned()).collect()
    }
}

fn place(entry: &Value) -> &str {
    text(&entry["path"]).strip_prefix(&format!("{ROOT}/")).unwrap()
}

/// Runs `mountright-node` under `strace`.
pub(super) fn run(lab: &Lab, rights: Rights, arguments: &[&str]) -> Answer {
    let kubeconfig = lab.data(match rights {
        Rights::Node => "node.kubeconfig",
        Rights::Admin => "admin.kubeconfig",
    });
    let (program, file) = (binary("mountright-node"), lab.log("trace"));
    let place = ["--root-dir", ROOT, "--kubeconfig", &kubeconfig];
    let runtime = ["--runtime-endpoint", "unix:///run/containerd/containerd.sock"];
    let command = [&["exec"], &trace::STRACE[..], &[&file, &program], arguments, &place, &runtime];
    let Output { status, stdout, stderr } = lab.attempt(&command.concat());
    let (printed, trace) = (String::from_utf8(stdout).unwrap(), read(file));
    eprintln!("$ {}\n{printed}{}", arguments.join(" "), String::from_utf8_lossy(&stderr));
    Answer { code: status.code(), printed, writes: trace::writes(&trace), trace }
}

/// Runs a command that must change nothing.
#[track_caller]
pub(super) fn look(lab: &Lab, arguments: &[&str]) -> Answer {
    let before = state(lab);
    let answer = run(lab, Rights::Node, arguments);
    assert_eq!(answer.writes, [""; 0]);
    assert_same(&state(lab), &before);
    answer
}

/// Every file in the root and its volumes, every mount with its ID, and the loop devices. There are
/// no times, since a running kubelet keeps touching its own files.
pub(super) fn state(lab: &Lab) -> BTreeSet<String> {
    let files =
        lab.sh("find . -printf '%P %y %m %U:%G %i' '(' -type f -printf ' %s' , -printf '\\n' ')'");
    let mounts = lab.mounts().into_iter().map(|(line, id)| format!("{id} {line}"));
    files.lines().map(Into::into).chain(mounts).chain(lab.pins()).collect()
}
