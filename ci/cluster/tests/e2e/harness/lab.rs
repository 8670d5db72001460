//! One run of `ci/kube-lab`. The test stays outside, and reaches in.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs, thread};

use super::api::Api;
use super::{Manager, ROOT, read, until};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../kube-lab");

pub(crate) struct Lab {
    pub(crate) api: Api,
    state: PathBuf,
    pub(super) manager: Cell<Option<Manager>>,
}

impl Lab {
    /// Runs `test` in a new lab with no volume manager yet, and then [audits](Self::audit) it.
    pub(crate) fn run(test: impl FnOnce(&Self)) {
        let state = tempfile::Builder::new().prefix("lab").tempdir().unwrap().keep();
        let api =
            Api { socket: state.join("data/api.sock"), audit_log: state.join("log/audit.log") };
        let lab = Self { api, state, manager: Cell::default() };
        lab.boot();
        fs::create_dir(lab.data("manifests")).unwrap();
        test(&lab);
        lab.audit();
    }

    fn boot(&self) {
        self.control(&["up"]);
        self.control(&["start", "proxy"]);
        self.control(&["start", "containerd"]);
    }

    /// Ends every process and mount, and starts the servers again, but no manager or driver.
    pub(crate) fn reboot(&self) {
        self.control(&["halt"]);
        self.manager.set(None);
        self.boot();
    }

    /// A path in the lab's state, which is the same inside and outside.
    pub(crate) fn data(&self, path: &str) -> String {
        format!("{}/data/{path}", self.state.display())
    }

    pub(crate) fn log(&self, file: &str) -> String {
        format!("{}/log/{file}", self.state.display())
    }

    /// The folder in `/proc` of the lab's first process, which shows the lab's mounts.
    pub(crate) fn proc(&self) -> PathBuf {
        Path::new("/proc").join(read(self.state.join("init")).split(' ').next().unwrap())
    }

    /// Runs `kube-lab`, whatever comes of it.
    pub(crate) fn attempt(&self, arguments: &[&str]) -> Output {
        let mut command = Command::new(SCRIPT);
        command.args(arguments).env("LAB_STATE", &self.state).env("LAB_NODE", "lab");
        // Below this verbosity, a kubelet is silent about orphaned pods that still have mounts.
        let verbosity = env::var("LAB_V").unwrap_or_else(|_| "3".into());
        command.env("LAB_V", verbosity).current_dir("/").output().unwrap()
    }

    /// Runs `kube-lab`, which must succeed, and returns what it printed.
    #[track_caller]
    pub(crate) fn control(&self, arguments: &[&str]) -> String {
        let Output { status, stdout, stderr } = self.attempt(arguments);
        let (out, log) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
        assert!(status.success(), "{arguments:?}: {status}\n{out}{log}");
        out.trim_end().to_owned()
    }

    /// Runs a shell script inside, in the root.
    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        self.control(&["exec", "sh", "-ec", &format!("umask 022; cd {ROOT}; {script}")])
    }

    pub(crate) fn is_running(&self, daemon: &str) -> bool {
        self.attempt(&["pid", daemon]).status.success()
    }

    pub(crate) fn signal(&self, daemon: &str, signal: &str) {
        self.sh(&format!("kill -{signal} {}", self.control(&["pid", daemon])));
    }

    pub(crate) fn start_api_server(&self) {
        self.control(&["start", "apiserver"]);
        until("the API answers", || self.api.find("Node", "lab").is_some());
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if thread::panicking() {
            let status = self.ask(&["status"]);
            let log = read(self.log("mountright.log"));
            let lines: Vec<_> = log.lines().collect();
            eprintln!("{}", lines[lines.len().saturating_sub(25)..].join("\n"));
            eprintln!("{}", String::from_utf8_lossy(&status.stdout));
            eprintln!("the logs are in {}", self.log(""));
            self.keep_calls();
        }
        let is_down = self.attempt(&["down"]).status.success();
        if !thread::panicking() {
            assert!(is_down, "the lab in {} did not go down", self.state.display());
            fs::remove_dir_all(&self.state).unwrap();
        }
    }
}
