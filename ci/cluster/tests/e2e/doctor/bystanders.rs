//! Healthy pods beside the stuck ones, which no cleaning may touch.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use super::command::state;
use crate::fixtures::static_pods::{mirrored, mirrorless, put_mirrorless, static_pod};
use crate::harness::{DISKS, FOLDERS, Lab, Pod, PodSpec, assert_same, items, text};

pub(super) struct Bystanders<'a> {
    lab: &'a Lab,
    pods: [Pod; 3],
    /// What the paths of their folders and their volumes hold.
    names: Vec<String>,
    before: BTreeSet<String>,
}

impl<'a> Bystanders<'a> {
    /// Starts a pod of the API server, which also has the `shared` claims, and static pods with and
    /// without a mirror. `meanwhile` runs while they come up.
    pub(super) fn create<T>(
        lab: &'a Lab,
        shared: &[&str],
        meanwhile: impl FnOnce() -> T,
    ) -> (Self, T) {
        lab.put("static-pods/mirrored.json", &static_pod("mirrored").0);
        put_mirrorless(lab, "mirrorless");
        lab.csi_claim(FOLDERS, "own-folder", json!({}));
        lab.csi_claim(DISKS, "own-disk", json!({}));
        lab.local_disk_claim("own-local", json!({}));
        lab.local_disk_claim("own-block", json!({"volumeMode": "Block"}));
        let claims = ["own-folder", "own-disk", "own-local"].iter().chain(shared);
        let pod = PodSpec::new("healthy").memory("memory").device("own-block");
        let pod = lab.create_pod(claims.fold(pod, |pod, claim| pod.claim(claim)));
        let outcome = meanwhile();
        lab.await_ready(&pod);
        let pods = [pod, mirrored(lab, "mirrored"), mirrorless(lab, "mirrorless")];
        for pod in &pods {
            lab.sh_in(&lab.container(pod), "for v in /v/*; do echo $v > $v/bystander; done");
        }
        let staging = ["own-folder", "own-disk"].iter().chain(shared).map(|it| lab.sha256(it));
        let names =
            pods.iter().map(|pod| pod.uid.clone()).chain(staging).chain(["/own-".into()]).collect();
        let mut all = Self { lab, pods, names, before: BTreeSet::new() };
        all.before = all.belongings();
        (all, outcome)
    }

    pub(super) fn are_named_in(&self, line: &str) -> bool {
        self.names.iter().any(|name| line.contains(name))
    }

    /// Their mounts with their IDs, their containers, and the files that those see.
    fn belongings(&self) -> BTreeSet<String> {
        let lab = self.lab;
        let mut all = state(lab);
        // A kubelet that starts writes its records anew, so only what is mounted is compared.
        all.retain(|line| line.contains(" - ") && self.are_named_in(line));
        for pod in &self.pods {
            let container = lab.container(pod);
            let files = lab.sh_in(&container, "cat /v/*/bystander");
            all.insert(format!("{} {container} {files}", pod.name));
        }
        all
    }

    #[track_caller]
    pub(super) fn check(&self) {
        assert_same(&self.belongings(), &self.before);
        let (_, pods) = self.lab.api.call("GET", "/api/v1/pods", &json!(null));
        let names: Vec<_> =
            items(&pods["items"]).iter().map(|it| text(&it["metadata"]["name"])).collect();
        assert!(names.contains(&"mirrored-lab") && !names.contains(&"mirrorless-lab"), "{names:?}");
    }

    /// Has the running kubelet end them.
    pub(super) fn leave(self) {
        self.lab.delete(&self.pods[0]);
        for name in ["mirrored", "mirrorless"] {
            fs::remove_file(self.lab.data(&format!("static-pods/{name}.json"))).unwrap();
        }
    }
}
