//! CSI beyond the recordings. What a kubelet can do too is run on both.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::{
    DISKS, Driver, FOLDERS, Lab, Manager, Pod, PodSpec, ROOT, SECRET, assert_has, items, linger,
    text, until,
};

const STAGE: &str = "NodeStageVolume";
const PUBLISH: &str = "NodePublishVolume";

#[test]
fn the_kubelet_uses_every_feature_of_the_strict_driver() {
    use_every_feature(Manager::Kubelet);
}

#[test]
fn mountright_uses_every_feature_as_the_kubelet_does() {
    use_every_feature(Manager::Mountright);
}

fn use_every_feature(manager: Manager) {
    Lab::run(|lab| {
        lab.start(manager);
        lab.create_secret("password");
        let (folders, disks) = (lab.folder_driver(), lab.disk_driver());
        let pods = [
            grow(lab, &disks, manager),
            republish_with_tokens(lab, manager),
            leave_the_group_to_a_driver_that_does_not_stage(lab),
            outlast_faults_and_a_restart(lab, &folders),
        ];
        pods.iter().for_each(|pod| lab.delete(pod));
        if manager == Manager::Kubelet {
            // It makes a staging folder even for a driver that does not stage, and leaves it.
            lab.sh("rm -r plugins/kubernetes.io/csi/simple.lab.invalid");
        }
        lab.await_clean();
    });
}

fn password() -> Value {
    json!({"name": "password", "namespace": "default"})
}

/// Waits for what the kubelet does only once a minute, or when the pod changes.
#[track_caller]
fn until_noticed(lab: &Lab, manager: Manager, pod: &Pod, what: &str, holds: impl Fn() -> bool) {
    let mut turn = 0;
    until(what, || {
        if manager == Manager::Kubelet && turn % 10 == 0 {
            let touch = json!({"metadata": {"labels": {"turn": turn.to_string()}}});
            lab.api.patch("Pod", &pod.name, &touch);
        }
        turn += 1;
        holds()
    });
}

fn grow(lab: &Lab, disks: &Driver<'_>, manager: Manager) -> Pod {
    const CLAIM: &str = "PersistentVolumeClaim";
    lab.api.create(&json!({
        "kind": "StorageClass",
        "metadata": {"name": "growing"},
        "provisioner": DISKS,
        "allowVolumeExpansion": true,
    }));
    let csi = json!({"fsType": "xfs", "nodeExpandSecretRef": password()});
    let spec = json!({"capacity": {"storage": "300Mi"}, "storageClassName": "growing", "csi": csi});
    lab.csi_claim(DISKS, "grows", spec);
    let pod = lab.ready_pod(PodSpec::new("grows").claim("grows"));
    let mount = pod.volume("csi", "grows/mount");
    let mebibytes = || lab.mebibytes(&mount);
    let before = mebibytes();

    // The user, and then the external resizer.
    let size = json!({"storage": "400Mi"});
    lab.api.patch(CLAIM, "grows", &json!({"spec": {"resources": {"requests": size}}}));
    let pending = json!({
        "allocatedResources": size,
        "allocatedResourceStatuses": {"storage": "NodeResizePending"},
        "conditions": [{"type": "FileSystemResizePending", "status": "True"}],
    });
    lab.api.patch(CLAIM, "grows/status", &json!({"status": pending}));
    lab.api.patch("PersistentVolume", "grows", &json!({"spec": {"capacity": size}}));

    let status = || lab.api.get(CLAIM, "grows")["status"].take();
    until_noticed(lab, manager, &pod, "the claim has grown", || status()["capacity"] == size);
    let done = json!({
        "phase": "Bound",
        "accessModes": ["ReadWriteOnce"],
        "capacity": size,
        "allocatedResources": size,
    });
    assert_eq!(status(), done);
    assert_eq!(mebibytes(), before + 100);
    let request = json!({
        "volume_id": "grows",
        "volume_path": format!("{ROOT}/{mount}"),
        "staging_target_path": format!("{ROOT}/{}/globalmount", disks.staging_dir("grows")),
        "capacity_range": {"required_bytes": 400 << 20},
        "volume_capability": {"AccessType": {"Mount": {"fs_type": "xfs"}}, "access_mode": {"mode": 7}},
        "secrets": {"key": SECRET},
    });
    assert_eq!(disks.await_call("NodeExpandVolume", "grows", "Done"), request);
    until("the pod and the claim have an event", || {
        let events = lab.api.events("grows", "FileSystemResizeSuccessful");
        let kinds = events.iter().map(|event| text(&event["involvedObject"]["kind"]));
        kinds.collect::<BTreeSet<_>>() == ["Pod", CLAIM].into()
    });
    pod
}

/// Starts a driver that wants to be told again, with a token, and a pod that uses it inline.
pub(crate) fn republished_pod(lab: &Lab) -> (Driver<'_>, Pod) {
    const NAME: &str = "vault.lab.invalid";
    let spec = json!({
        "attachRequired": false,
        "requiresRepublish": true,
        "podInfoOnMount": true,
        "volumeLifecycleModes": ["Ephemeral"],
        "tokenRequests": [{"audience": "vault", "expirationSeconds": 600}],
    });
    lab.declare_driver(NAME, spec);
    let driver = lab.driver(NAME, &[]);
    lab.create_secret("vault");
    let source = json!({"csi": {"driver": NAME, "nodePublishSecretRef": {"name": "vault"}}});
    (driver, lab.ready_pod(PodSpec::new("vault").volume("v", source)))
}

pub(crate) fn publications(driver: &Driver<'_>) -> Vec<Value> {
    let calls = driver.calls().into_iter().filter(|call| call["Method"] == PUBLISH);
    calls.map(|mut call| call["Request"].take()).collect()
}

/// The `token` and `expirationTimestamp` that a publication was given.
pub(crate) fn token_in(request: &Value) -> Value {
    let tokens = text(&request["volume_context"]["csi.storage.k8s.io/serviceAccount.tokens"]);
    serde_json::from_str::<Value>(tokens).unwrap()["vault"].take()
}

fn republish_with_tokens(lab: &Lab, manager: Manager) -> Pod {
    let (driver, pod) = republished_pod(lab);
    let (first, mounts) = (publications(&driver).remove(0), lab.mounts());
    assert_eq!(first["secrets"], json!({"key": SECRET}));
    let token = token_in(&first);
    assert_eq!(lab.pod_of_token(text(&token["token"]), "vault"), pod.uid);
    assert_eq!(text(&token["expirationTimestamp"]).len(), "2000-01-01T00:00:00Z".len());

    let rotated = json!({"key": format!("{SECRET}-2")});
    lab.api.patch("Secret", "vault", &json!({"stringData": rotated}));
    until_noticed(lab, manager, &pod, "it is published with the new secret", || {
        publications(&driver).pop().unwrap()["secrets"] == rotated
    });
    assert_eq!(lab.mounts(), mounts);
    pod
}

fn leave_the_group_to_a_driver_that_does_not_stage(lab: &Lab) -> Pod {
    const NAME: &str = "simple.lab.invalid";
    lab.declare_driver(NAME, json!({"attachRequired": false, "fsGroupPolicy": "File"}));
    let driver = lab.driver(NAME, &["--can", "mount-group"]);
    lab.csi_claim(NAME, "simple", json!({}));
    let group = json!({"spec": {"securityContext": {"fsGroup": 2000}}});
    let pod = lab.ready_pod(PodSpec::new("simple").claim("simple").with(group));
    let mount = pod.volume("csi", "simple/mount");
    let access = json!({"Mount": {"volume_mount_group": "2000"}});
    let request = json!({
        "volume_id": "simple",
        "target_path": format!("{ROOT}/{mount}"),
        "volume_capability": {"AccessType": access, "access_mode": {"mode": 1}},
    });
    assert_eq!(publications(&driver), [request]);
    assert_eq!(lab.sh(&format!("stat -c %g {mount}")), "0");
    pod
}

fn outlast_faults_and_a_restart(lab: &Lab, driver: &Driver<'_>) -> Pod {
    lab.csi_claim(FOLDERS, "flaky", json!({}));
    driver.set_fault(STAGE, "flaky", "fail 13 the array is on fire");
    driver.set_fault(PUBLISH, "flaky", "hang-after");
    let pod = lab.schedule(PodSpec::new("flaky").claim("flaky"));
    until("an event has the driver's words", || {
        lab.api.events("flaky", "FailedMount").iter().any(|event| {
            event["type"] == "Warning"
                && event["involvedObject"]["uid"] == pod.uid
                && text(&event["message"]).contains("the array is on fire")
        })
    });
    std::fs::remove_file(driver.file(&format!("faults/{STAGE}.flaky"))).unwrap();
    driver.await_call(PUBLISH, "flaky", "Hangs");
    let mounts = lab.mounts();
    driver.kill();
    driver.clear_faults();
    driver.start();
    lab.await_ready(&pod);
    driver.await_call(PUBLISH, "flaky", "Done");
    assert_eq!(lab.mounts(), mounts);
    pod
}

#[test]
fn a_driver_that_is_away_or_hangs_holds_up_only_its_own_volumes() {
    Lab::run(|lab| {
        lab.start(Manager::Mountright);
        let (folders, disks) = (lab.folder_driver(), lab.disk_driver());
        for name in ["hangs", "fine"] {
            lab.csi_claim(FOLDERS, name, json!({}));
        }
        lab.csi_claim(DISKS, "disk", json!({}));
        let old = lab.ready_pod(PodSpec::new("old").claim("disk"));

        disks.kill();
        lab.sh(&format!("rm plugins_registry/{DISKS}-reg.sock"));
        until("the CSINode has lost the driver", || !disks.is_in_csi_node());
        lab.delete(&old);
        folders.set_fault(STAGE, "hangs", "hang-after");
        let stuck = lab.schedule(PodSpec::new("stuck").claim("hangs"));
        folders.await_call(STAGE, "hangs", "Hangs");
        lab.delete(&stuck);
        let fine = lab.ready_pod(PodSpec::new("fine").claim("fine"));
        linger();
        assert!(lab.is_mounted(&old.volume("csi", "disk/mount")));
        assert_eq!(lab.api.volumes_in_use(), [format!("kubernetes.io/csi/{DISKS}^disk")]);
        assert_has(&lab.status()["leftovers"].to_string(), "is not registered");

        disks.start();
        folders.clear_faults();
        until("the CSINode has the driver again", || disks.is_in_csi_node());
        lab.delete(&fine);
        lab.await_clean();
    });
}

#[test]
fn metrics_have_the_kubelets_names_and_the_drivers_statistics() {
    Lab::run(|lab| {
        lab.start(Manager::Mountright);
        let disks = lab.disk_driver();
        lab.csi_claim(DISKS, "data", json!({}));
        let pod = lab.ready_pod(PodSpec::new("web").claim("data"));
        let mount = pod.volume("csi", "data/mount");
        lab.sh(&format!("head -c 3000000 /dev/urandom > {mount}/file; sync -f {mount}"));

        let mut page = String::new();
        until("the claim is measured", || {
            page = lab.scrape("metrics").unwrap();
            page.contains("kubelet_volume_stats_used_bytes{")
        });
        for kind in include_str!("../kubelet/metric-names.txt").lines() {
            assert_has(&page, &format!("# TYPE {kind}\n"));
        }
        let columns = "size,used,avail,itotal,iused,iavail";
        let figures = lab.sh(&format!("df -B1 --output={columns} {mount} | tail -1"));
        let names = "capacity_bytes used_bytes available_bytes inodes inodes_used inodes_free";
        for (name, figure) in names.split(' ').zip(figures.split_whitespace()) {
            let labels = r#"{namespace="default",persistentvolumeclaim="data"}"#;
            assert_has(&page, &format!("kubelet_volume_stats_{name}{labels} {figure}\n"));
        }
        let request = json!({"volume_id": "data", "volume_path": format!("{ROOT}/{mount}")});
        assert_eq!(disks.await_call("NodeGetVolumeStats", "data", "Done"), request);
        let labels = format!(
            r#"driver_name="{DISKS}",grpc_status_code="OK",method_name="/csi.v1.Node/{STAGE}",migrated="false""#
        );
        assert_has(&page, &format!("csi_operations_seconds_count{{{labels}}} 1\n"));
        assert!(lab.scrape("readyz").is_some() && items(&lab.status()["apiErrors"]).is_empty());
        lab.delete(&pod);
        lab.await_clean();
    });
}
