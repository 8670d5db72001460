//! The two volume managers, of which at most one runs.

use std::process::Output;

use serde_json::Value;

use super::{Lab, Pod, ROOT, binary, until};

const METRICS: &str = "127.0.0.1:9810";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Manager {
    Kubelet,
    Mountright,
}

impl Lab {
    /// Starts `manager` on the API server's pods, and waits for the Node.
    pub(crate) fn start(&self, manager: Manager) {
        match manager {
            Manager::Kubelet => {
                self.control(&["start", "kubelet"]);
                self.manager.set(Some(manager));
            }
            Manager::Mountright => self.start_mountright(&["--register-node", "--take-over"]),
        }
        until("the Node exists", || self.api.find("Node", "lab").is_some());
    }

    /// The command of the daemon, under the node's identity.
    pub(crate) fn mountright(&self, flags: &[&str]) -> Vec<String> {
        let (program, kubeconfig) = (binary("mountright-node"), self.data("node.kubeconfig"));
        let command = [&program, "run", "--root-dir", ROOT, "--kubeconfig", &kubeconfig];
        let runtime = ["--runtime-endpoint", "unix:///run/containerd/containerd.sock"];
        let recording = self.log("recording");
        let reports = ["--metrics-address", METRICS, "--record", &recording];
        [&command[..], &runtime, &reports, flags].concat().into_iter().map(Into::into).collect()
    }

    pub(crate) fn start_mountright(&self, flags: &[&str]) {
        let command = self.mountright(&[&["--wait-for-root"], flags].concat());
        let command: Vec<_> = command.iter().map(String::as_str).collect();
        self.control(&[&["spawn", "mountright"], &command[..]].concat());
        self.manager.set(Some(Manager::Mountright));
        until("the daemon is healthy", || self.scrape("healthz").is_some());
    }

    /// `kill -9`.
    pub(crate) fn kill_manager(&self) {
        let name = match self.manager.take().unwrap() {
            Manager::Kubelet => "kubelet",
            Manager::Mountright => "mountright",
        };
        assert!(self.is_running(name), "{name} has ended by itself");
        self.control(&["stop", name]);
    }

    /// Runs a command that talks to the daemon.
    pub(crate) fn ask(&self, arguments: &[&str]) -> Output {
        let program = binary("mountright-node");
        self.attempt(&[&["exec", &program], arguments, &["--root-dir", ROOT]].concat())
    }

    pub(crate) fn status(&self) -> Value {
        serde_json::from_slice(&self.ask(&["status", "--json"]).stdout).unwrap()
    }

    /// A page at the metrics address, unless it is refused.
    pub(crate) fn scrape(&self, page: &str) -> Option<String> {
        let answer = self.attempt(&["exec", "curl", "-fsm", "20", &format!("{METRICS}/{page}")]);
        answer.status.success().then(|| String::from_utf8(answer.stdout).unwrap())
    }

    /// Waits until the kubelet runs the pod's container, or mountright has given its mounts.
    #[track_caller]
    pub(crate) fn await_ready(&self, pod: &Pod) {
        match self.manager.get().unwrap() {
            Manager::Kubelet => until(&format!("{} runs", pod.name), || {
                self.api.get("Pod", &pod.name)["status"]["phase"] == "Running"
            }),
            Manager::Mountright => drop(self.mounts_of(pod)),
        }
    }

    /// The OCI mounts of the pod's container, once it is ready.
    #[track_caller]
    pub(crate) fn mounts_of(&self, pod: &Pod) -> Value {
        let program = binary("mountright-node");
        let ask = |command| format!("'{program}' {command} --root-dir . --timeout 90s --json");
        let (wait, mounts) = (format!("wait {}", pod.name), format!("mounts {} c", pod.name));
        let answers = self.sh(&format!("{} >&2; {}", ask(wait), ask(mounts)));
        serde_json::from_str(&answers).unwrap()
    }

    /// Deletes a pod. Unless the kubelet runs, the test is the agent that ends it.
    pub(crate) fn delete(&self, pod: &Pod) {
        if self.manager.get() == Some(Manager::Kubelet) {
            self.api.delete("Pod", &pod.name);
        } else {
            self.end(&[pod]);
        }
    }

    /// Stops the pods' containers and removes the pods, with no help from a kubelet.
    pub(crate) fn end(&self, pods: &[&Pod]) {
        self.stop_containers(pods);
        pods.iter().for_each(|pod| self.api.remove_pod(&pod.name));
    }

    #[track_caller]
    pub(crate) fn await_gone(&self, pod: &Pod) {
        until(&format!("the folder of {} is gone", pod.name), || !self.has(&pod.dir()));
    }
}
