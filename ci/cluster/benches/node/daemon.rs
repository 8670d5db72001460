//! The two managers as processes: starting them, and what `/proc` says they use.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;

use crate::harness::{Lab, ROOT, binary, items, read, until};

/// The daemon is measured in the environment that its package gives it.
const UNIT: &str = include_str!("../../../../packaging/mountright-node.service");

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Program {
    Mountright,
    Kubelet,
    /// With a limit on requests that it never reaches.
    UnthrottledKubelet,
}

/// A running manager.
pub(crate) struct Daemon<'a> {
    lab: &'a Lab,
    program: Program,
}

/// A process, by its ID outside the lab.
pub(crate) struct Usage(Pid);

impl<'a> Daemon<'a> {
    /// Returns as soon as the process exists.
    pub(crate) fn spawn(lab: &'a Lab, program: Program) -> Self {
        if program == Program::Mountright {
            let (path, kubeconfig) = (binary("mountright-node"), lab.data("node.kubeconfig"));
            let mut spawn = vec!["spawn", "node", "env"];
            spawn.extend(UNIT.lines().filter_map(|line| line.strip_prefix("Environment=")));
            let run = [&path, "run", "--root-dir", ROOT, "--take-over"];
            let cluster = ["--kubeconfig", &kubeconfig, "--register-node"];
            let runtime = ["--runtime-endpoint", "/run/containerd/containerd.sock"];
            let metrics = ["--metrics-address", "127.0.0.1:9810"];
            lab.control(&[&spawn[..], &run, &cluster, &runtime, &metrics].concat());
        } else {
            configure_kubelet(lab, program);
            lab.control(&["start", "kubelet"]);
        }
        Self { lab, program }
    }

    /// Returns once it has registered the Node, and a kubelet has called that ready.
    pub(crate) fn start(lab: &'a Lab, program: Program) -> Self {
        let daemon = Self::spawn(lab, program);
        until("the Node is in service", || {
            let Some(node) = lab.api.find("Node", "lab") else { return false };
            let mut conditions = items(&node["status"]["conditions"]).iter();
            program == Program::Mountright
                || conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
        });
        daemon
    }

    /// `kill -9`.
    pub(crate) fn kill(self) {
        assert!(self.lab.is_running(self.name()), "{} has ended by itself", self.name());
        self.lab.control(&["stop", self.name()]);
    }

    pub(crate) fn usage(&self) -> Usage {
        // The lab's first process adopts every daemon.
        let (init, inside) = (self.lab.proc(), self.lab.control(&["pid", self.name()]));
        let is_it = |it: &Usage| {
            init.ends_with(it.field("status", "PPid:").trim())
                && it.field("status", "NSpid:").ends_with(&format!("\t{inside}"))
        };
        let names = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().file_name());
        let ids = names.filter_map(|name| name.to_str()?.parse().ok());
        ids.map(|id| Usage(Pid::from_raw(id))).find(is_it).unwrap()
    }

    fn name(&self) -> &'static str {
        if self.program == Program::Mountright { "node" } else { "kubelet" }
    }
}

/// The lab hurries two of the kubelet's loops for the tests. Here they run at their defaults.
fn configure_kubelet(lab: &Lab, program: Program) {
    const UNSET: [&str; 3] = ["nodeStatusUpdateFrequency", "volumeStatsAggPeriod", "kubeAPI"];
    let (path, stays) =
        (lab.data("kubelet.yaml"), |it: &&str| !UNSET.iter().any(|key| it.starts_with(key)));
    let mut config: String = read(&path).split_inclusive('\n').filter(stays).collect();
    if program == Program::UnthrottledKubelet {
        config += "kubeAPIQPS: 2000\nkubeAPIBurst: 4000\n";
    }
    fs::write(path, config).unwrap();
}

impl Usage {
    /// User and system time so far, with that of threads that have ended.
    pub(crate) fn cpu(&self) -> Duration {
        clock_getcpuclockid(self.0).unwrap().now().unwrap().into()
    }

    /// Resident memory in KiB, with the pages of the program itself.
    pub(crate) fn memory(&self) -> u64 {
        self.kibibytes("Rss:")
    }

    /// Without the pages of files, which the kernel may take back and so hide a leak.
    pub(crate) fn own_memory(&self) -> u64 {
        self.kibibytes("Anonymous:") + self.kibibytes("Swap:")
    }

    pub(crate) fn descriptors(&self) -> u64 {
        fs::read_dir(self.path("fd")).unwrap().count() as u64
    }

    pub(crate) fn threads(&self) -> u64 {
        fs::read_dir(self.path("task")).unwrap().count() as u64
    }

    fn kibibytes(&self, name: &str) -> u64 {
        self.field("smaps_rollup", name).trim_end_matches("kB").trim().parse().unwrap()
    }

    fn field(&self, file: &str, name: &str) -> String {
        let text = read(self.path(file));
        text.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default().into()
    }

    fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }
}
