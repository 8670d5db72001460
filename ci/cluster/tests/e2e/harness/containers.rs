//! Containers in the real containerd, for when no kubelet tends them.

use super::{Lab, Pod, items, text, until, until_none};

const CTR: &str = "ctr -n k8s.io";
const POD_LABEL: &str = "io.kubernetes.pod.uid";

impl Lab {
    /// The IDs of those of the pods' containers that run. `filter` narrows them down.
    fn tasks(&self, pods: &[&Pod], filter: &str) -> Vec<String> {
        let label = |pod: &&Pod| format!(r#" 'labels."{POD_LABEL}"=={}{filter}'"#, pod.uid);
        let own = format!("{CTR} containers ls -q{}", pods.iter().map(label).collect::<String>());
        let running = format!("{CTR} tasks ls | awk '$3 == \"RUNNING\" {{print $1}}'");
        let both = self.sh(&format!("{{ {own}; {running}; }} | sort | uniq -d"));
        both.lines().map(Into::into).collect()
    }

    /// The IDs of the pod's running containers, without its sandbox.
    pub(crate) fn containers(&self, pod: &Pod) -> Vec<String> {
        self.tasks(&[pod], r#",labels."io.kubernetes.container.name"==c"#)
    }

    /// The ID of the pod's one running container.
    #[track_caller]
    pub(crate) fn container(&self, pod: &Pod) -> String {
        let found = self.containers(pod);
        assert_eq!(found.len(), 1, "the running containers of {}", pod.name);
        found[0].clone()
    }

    /// Kills the pods' containers and their sandboxes.
    pub(crate) fn stop_containers(&self, pods: &[&Pod]) {
        until_none(|| {
            let tasks = self.tasks(pods, "");
            let ids = tasks.join(" ");
            self.sh(&format!("for id in {ids}; do {CTR} tasks kill -s KILL $id & done; wait"));
            tasks
        });
    }

    /// Starts a container on the mounts that mountright gives, as an agent would. CRI does not list it.
    pub(crate) fn run_container(&self, pod: &Pod) -> String {
        let mut command = format!("{CTR} run -d --null-io --net-host --cgroup '' --cpu-shares 0");
        for mount in items(&self.mounts_of(pod)["mounts"]) {
            let options: Vec<_> = items(&mount["options"]).iter().map(text).collect();
            let (source, place) = (text(&mount["source"]), text(&mount["destination"]));
            let options = options.join(":");
            command += &format!(" --mount type=bind,src={source},dst={place},options={options}");
        }
        let runc = self.data("runc");
        self.sh(&format!("{command} --runc-binary {runc} lab.invalid/busybox:1 {}", pod.name));
        pod.name.clone()
    }

    pub(crate) fn remove_container(&self, id: &str) {
        self.sh(&format!("{CTR} tasks kill -s KILL {id}"));
        until("the container has ended", || {
            self.attempt(&["exec", "sh", "-c", &format!("{CTR} tasks rm {id}")]).status.success()
        });
    }

    /// Runs a script in a container.
    #[track_caller]
    pub(crate) fn sh_in(&self, container: &str, script: &str) -> String {
        let runc = self.data("runc");
        let exec = ["exec", &runc, "--root", "/run/containerd/runc/k8s.io", "exec", container];
        self.control(&[&exec[..], &["sh", "-ec", script]].concat())
    }
}
