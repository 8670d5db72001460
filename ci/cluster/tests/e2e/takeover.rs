//! Either manager takes the root from the other, under running containers.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use crate::fixtures::everything::Everything;
use crate::fixtures::static_pods::{mirrored, static_pod};
use crate::harness::{Lab, Manager, assert_has, assert_same, items, linger, until};

/// The mounts with their IDs, the loop devices that hold disks open, and the pods' folders.
fn foundations(lab: &Lab) -> BTreeSet<String> {
    let mounts = lab.mounts().into_iter().map(|(line, id)| format!("{id} {line}"));
    mounts.chain(lab.pins()).chain(lab.sh("ls pods").lines().map(Into::into)).collect()
}

#[test]
fn mountright_takes_over_from_a_killed_kubelet() {
    Lab::run(|lab| {
        for name in ["hashed", "unmirrored"] {
            lab.put(&format!("static-pods/{name}.json"), &static_pod(name).0);
        }
        lab.file_pod("static-pods", &static_pod("pinned"));
        lab.start(Manager::Kubelet);
        let all = Everything::create(lab);
        let statics = ["hashed", "unmirrored", "pinned"].map(|name| mirrored(lab, name));
        let containers = all.pods.each_ref().map(|pod| lab.container(pod));
        all.write(&containers[0]);
        let on_devices = |script: &str| {
            lab.sh_in(&containers[1], &format!("for d in /dev/*-block; do {script}; done"))
        };
        on_devices("echo $d | dd of=$d conv=fsync");
        let before = foundations(lab);

        let command = lab.mountright(&["--take-over"]).join(" ");
        assert_has(&lab.sh(&format!("! {command} 2>&1")), "a kubelet is running on it");
        lab.kill_manager();
        lab.api.remove_pod("unmirrored-lab");
        let pinned = lab.file_pod("manifests", &static_pod("pinned"));
        // A pod from a file knows no Node, and its tmpfs is resized to what is configured.
        let memory = &lab.api.get("Node", "lab")["status"]["allocatable"]["memory"];
        let config =
            json!({"version": 1, "manifests": "manifests", "allocatable": {"memory": memory}});
        lab.put("config.yaml", &config);
        lab.start_mountright(&["--take-over", "--config", &lab.data("config.yaml")]);
        all.pods.iter().chain([&pinned]).for_each(|pod| lab.await_ready(pod));
        linger();
        assert_same(&foundations(lab), &before);
        assert_eq!(all.pods.each_ref().map(|pod| lab.container(pod)), containers);
        all.check(&containers[0]);
        assert_eq!(on_devices("head -n1 $d"), "/dev/csi-block\n/dev/local-block");
        all.check_nothing_was_released();
        let status = lab.status();
        assert!(items(&status["leftovers"]).iter().all(|it| it["state"] == "kept"), "{status}");

        lab.api.patch("ConfigMap", "map", &json!({"data": {"key": "two"}}));
        until("the container sees the edit", || {
            lab.sh_in(&containers[0], "cat /v/map/key") == "two"
        });

        all.pods.iter().for_each(|pod| lab.delete(pod));
        fs::remove_file(lab.data("manifests/pinned.json")).unwrap();
        lab.stop_containers(&statics.each_ref());
        ["hashed-lab", "pinned-lab"].iter().for_each(|mirror| lab.api.remove_pod(mirror));
        lab.await_clean();
        all.check_data_survived();
    });
}

#[test]
fn a_kubelet_takes_over_from_a_killed_mountright() {
    Lab::run(|lab| {
        let pinned = lab.file_pod("static-pods", &static_pod("pinned"));
        lab.start_mountright(&["--register-node", "--manifests", &lab.data("static-pods")]);
        until("the Node exists", || lab.api.find("Node", "lab").is_some());
        let all = Everything::create(lab);
        let ours = [&all.pods[0], &pinned].map(|pod| lab.run_container(pod));
        all.write(&ours[0]);
        lab.sh_in(&ours[1], "echo static > /v/memory/precious");
        let (before, published) = (foundations(lab), all.publications());

        lab.kill_manager();
        lab.start(Manager::Kubelet);
        all.pods.iter().for_each(|pod| lab.await_ready(pod));
        let mirror = mirrored(lab, "pinned");
        assert!(all.publications() > published);
        linger();
        assert_same(&foundations(lab), &before);
        all.check(&ours[0]);
        all.check(&lab.container(&all.pods[0]));
        assert_eq!(lab.sh_in(&lab.container(&mirror), "cat /v/memory/precious"), "static");
        all.check_nothing_was_released();

        ours.iter().for_each(|container| lab.remove_container(container));
        all.pods.iter().for_each(|pod| lab.delete(pod));
        fs::remove_file(lab.data("static-pods/pinned.json")).unwrap();
        lab.await_clean();
        all.check_data_survived();
    });
}
