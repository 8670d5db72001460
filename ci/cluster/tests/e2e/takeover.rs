//! Either manager takes the root from the other, under running containers.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use crate::harness::{
    DISKS, Driver, FOLDERS, Lab, Manager, Pod, PodSpec, SECRET, assert_has, items, linger, text,
    until,
};

const WRITABLE: &str = "/v/scratch /v/memory /v/host /v/local-dir /v/local-disk /part/local-disk \
    /v/folder /v/shared /v/disk /v/inline /v/ephemeral";

/// Pods of the API server that have, between them, every kind of volume.
struct Everything<'a> {
    lab: &'a Lab,
    drivers: [Driver<'a>; 2],
    /// The first has the filesystems, and the second the devices.
    pods: [Pod; 2],
}

impl<'a> Everything<'a> {
    fn create(lab: &'a Lab) -> Self {
        let drivers = [lab.folder_driver(), lab.disk_driver()];
        lab.create_secret("secret");
        lab.create_config_map("map");
        fs::create_dir(lab.data("local-dir")).unwrap();
        let block = json!({"volumeMode": "Block"});
        lab.local_claim("local-dir", &lab.data("local-dir"), json!({}));
        lab.local_disk_claim("local-disk", json!({}));
        lab.local_disk_claim("local-block", block.clone());
        lab.csi_claim(FOLDERS, "folder", json!({}));
        lab.csi_claim(FOLDERS, "shared", json!({"accessModes": ["ReadWriteMany"]}));
        lab.csi_claim(DISKS, "disk", json!({"mountOptions": ["noatime"]}));
        lab.csi_claim(DISKS, "csi-block", block);
        // The controller makes this claim.
        let claim = lab.csi_volume(FOLDERS, "ephemeral", json!({}));
        let name = json!({"path": "name", "fieldRef": {"fieldPath": "metadata.name"}});
        let host = json!({"path": lab.data("host"), "type": "DirectoryOrCreate"});
        let files = PodSpec::new("files")
            .with(json!({"spec": {"automountServiceAccountToken": true}}))
            .with(json!({"spec": {"securityContext": {"fsGroup": 2000}}}))
            .volume("scratch", json!({"emptyDir": {}}))
            .memory("memory")
            .volume("host", json!({"hostPath": host}))
            .secret("secret")
            .config_map("map")
            .sub_path("map", "key")
            .volume("downward", json!({"downwardAPI": {"items": [name]}}))
            .token("token")
            .claim("local-dir")
            .claim("local-disk")
            .sub_path("local-disk", "sub")
            .claim("folder")
            .claim("shared")
            .claim("disk")
            .volume("ephemeral", json!({"ephemeral": {"volumeClaimTemplate": {"spec": claim}}}))
            .volume("inline", json!({"csi": {"driver": FOLDERS}}));
        let devices =
            PodSpec::new("devices").claim("shared").device("local-block").device("csi-block");
        let pods = [files, devices].map(|pod| lab.schedule(pod));
        pods.iter().for_each(|pod| lab.await_ready(pod));
        Self { lab, drivers, pods }
    }

    fn write(&self, container: &str) {
        self.lab.sh_in(container, &format!("for v in {WRITABLE}; do echo $v > $v/precious; done"));
    }

    /// That the container has its files, and live content.
    fn check(&self, container: &str) {
        let in_it = |script: &str| self.lab.sh_in(container, script);
        let kept = in_it(&format!("for v in {WRITABLE}; do cat $v/precious; done"));
        assert!(kept.lines().eq(WRITABLE.split_whitespace()), "{kept}");
        let content = in_it("cat /v/secret/key /v/map/key /part/map /v/downward/name");
        assert_eq!(content, format!("{SECRET}oneonefiles"));
        assert_eq!(self.lab.pod_of_token(&in_it("cat /v/token/token"), "lab"), self.pods[0].uid);
    }

    /// That no driver was told to let go of anything, and both disks are still reserved.
    fn check_nothing_was_released(&self) {
        for call in self.drivers.iter().flat_map(Driver::calls) {
            let method = text(&call["Method"]);
            assert!(!method.starts_with("NodeUn") && method != "Detach", "{call}");
        }
        let names = ["csi-block", "disk"].map(|it| format!("kubernetes.io/csi/{DISKS}^{it}"));
        assert_eq!(self.lab.api.volumes_in_use(), names);
    }

    fn publications(&self) -> usize {
        let calls = self.drivers.iter().flat_map(Driver::calls);
        calls.filter(|call| call["Method"] == "NodePublishVolume").count()
    }

    fn check_data_survived(&self) {
        let (lab, [folders, disks]) = (self.lab, &self.drivers);
        assert_eq!(folders.stored("folder", "precious"), "/v/folder\n");
        assert_eq!(folders.stored("shared", "precious"), "/v/shared\n");
        assert_eq!(disks.stored("disk", "precious"), "/v/disk");
        let image = lab.data("disks/local-disk.img");
        assert_eq!(lab.stored(&image, "sub/precious"), "/part/local-disk");
        let folders = lab.sh(&format!("cd {}; cat host/precious local-dir/precious", lab.data("")));
        assert_eq!(folders, "/v/host\n/v/local-dir");
        assert_eq!(lab.sh("ls -A quarantine 2>/dev/null || true"), "");
    }
}

fn static_pod(name: &str) -> PodSpec {
    PodSpec::new(name).memory("memory").volume("scratch", json!({"emptyDir": {}}))
}

/// Waits for the mirror of a static pod, which names the pod's real UID.
fn mirrored(lab: &Lab, name: &str) -> Pod {
    let name = format!("{name}-lab");
    until("the static pod runs", || {
        lab.api.find("Pod", &name).is_some_and(|pod| pod["status"]["phase"] == "Running")
    });
    let mirror = lab.api.get("Pod", &name);
    Pod { name, uid: text(&mirror["metadata"]["annotations"]["kubernetes.io/config.hash"]).into() }
}

/// The mounts with their IDs, the loop devices that hold disks open, and the pods' folders.
fn foundations(lab: &Lab) -> BTreeSet<String> {
    let mounts = lab.mounts().into_iter().map(|(line, id)| format!("{id} {line}"));
    mounts.chain(lab.pins()).chain(lab.sh("ls pods").lines().map(Into::into)).collect()
}

#[track_caller]
fn assert_same(now: &BTreeSet<String>, before: &BTreeSet<String>) {
    assert!(now == before, "gone: {:#?}\nnew: {:#?}", before - now, now - before);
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
        statics.iter().for_each(|pod| lab.stop_containers(pod));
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
