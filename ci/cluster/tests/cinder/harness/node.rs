//! One of the cloud's servers, with a root and a `mountright-node run` of its own.

use std::process::Command;

use serde_json::{Value, json};

use super::{Daemon, Fate, Server, Story, binary, pod, text, until};

pub(crate) struct Node<'a> {
    story: &'a Story,
    pub(crate) server: Server,
    pub(crate) daemon: Daemon,
}

impl Server {
    /// That of its Node.
    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// The size of the filesystem at `path`, to the nearest GiB.
pub(crate) fn gibibytes_at(path: &str) -> u64 {
    let status = rustix::fs::statvfs(path).unwrap();
    (status.f_blocks * status.f_frsize + (1 << 29)) >> 30
}

impl Story {
    pub(crate) fn root(&self, server: Server) -> String {
        self.path(&server.name())
    }

    /// A node of the cluster. It learns which instance it is from its Node.
    pub(crate) fn node(&self, server: Server, cloud: &str, fate: Fate) -> Node<'_> {
        let name = server.name();
        let kubeconfig = self.identity(&name, &format!("system:node:{name}"), "system:nodes", fate);
        let cluster = ["--kubeconfig", &kubeconfig, "--node-name", &name, "--register-node"];
        let cloud = ["--os-cloud", cloud, "--by-id-dir", &server.by_id_dir()];
        let node = self.node_with(server, &[&cluster[..], &cloud].concat(), fate);
        until("the Node is registered", || self.api.find("Node", &name).is_some());
        // As the cloud's controller would.
        let labels = json!({
            "topology.kubernetes.io/zone": "zone-a",
            "topology.kubernetes.io/region": "RegionOne",
        });
        let spec = json!({"providerID": format!("openstack:///{}", server.id())});
        self.api.patch("Node", &name, &json!({"metadata": {"labels": labels}, "spec": spec}));
        node
    }

    pub(crate) fn node_with(&self, server: Server, flags: &[&str], fate: Fate) -> Node<'_> {
        let (root, recording) =
            (self.root(server), self.path(&format!("{}.recording", server.name())));
        let run =
            ["run", "--root-dir", &root, "--no-runtime", "--wait-for-root", "--record", &recording];
        let launch = self.launch(&server.name(), &[&run[..], flags].concat());
        Node { story: self, server, daemon: Daemon::start(launch, fate) }
    }
}

impl Node<'_> {
    /// Puts a pod here that has `claim`.
    pub(crate) fn schedule(&self, name: &str, claim: &str) {
        self.place(pod(name, json!({"persistentVolumeClaim": {"claimName": claim}})));
    }

    pub(crate) fn place(&self, mut pod: Value) {
        pod["spec"]["nodeName"] = self.server.name().into();
        self.story.api.create(&pod);
    }

    fn ask(&self, arguments: &[&str]) -> std::process::Output {
        let mut command = Command::new(binary("mountright-node"));
        command.args(arguments).args(["--root-dir", &self.story.root(self.server)]);
        command.output().unwrap()
    }

    /// What `mounts` gives the pod's container, if it is ready.
    pub(crate) fn given(&self, pod: &str) -> Option<Value> {
        let answer = self.ask(&["mounts", pod, "c", "--json", "--timeout", "200ms"]);
        answer.status.success().then(|| serde_json::from_slice(&answer.stdout).unwrap())
    }

    #[track_caller]
    pub(crate) fn await_given(&self, pod: &str) -> Value {
        let mut given = None;
        until(&format!("{pod} is ready"), || {
            given = self.given(pod);
            given.is_some()
        });
        given.unwrap()
    }

    /// Where the pod's volume is mounted, once it is ready.
    #[track_caller]
    pub(crate) fn await_mount(&self, pod: &str) -> String {
        text(&self.await_given(pod)["mounts"][0]["source"]).into()
    }

    /// Waits until `status` has these words.
    #[track_caller]
    pub(crate) fn await_status(&self, words: &str) {
        until(&format!("the status says {words:?}"), || {
            String::from_utf8_lossy(&self.ask(&["status"]).stdout).contains(words)
        });
    }
}
