//! Being a node to the API server, alone or beside an agent that owns the Node.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::{Value, json};

use crate::harness::{DISKS, Lab, Manager, PodSpec, linger, text, until};

const MANAGED: &str = "volumes.kubernetes.io/controller-managed-attach-detach";
const NODE_IDS: &str = "csi.volume.kubernetes.io/nodeid";
const TOPOLOGY: &str = "topology.hostpath.csi/node";

#[test]
fn the_node_is_created_only_when_asked_and_with_no_more_than_a_nodes_rights() {
    Lab::run(|lab| {
        let node = lab.data("node.kubeconfig");
        let as_node = |it: &str| {
            lab.sh(&format!(
                "! kubectl --kubeconfig {node} --cache-dir {} {it} 2>&1",
                lab.data("cache")
            ))
        };
        assert!(as_node("get secrets").contains("Forbidden"), "the Node authorizer is off");
        lab.start_mountright(&[]);
        linger();
        assert_eq!(lab.api.find("Node", "lab"), None);
        lab.kill_manager();

        lab.start(Manager::Mountright);
        let made = &lab.api.get("Node", "lab")["metadata"];
        assert_eq!(made["annotations"][MANAGED], "true");
        assert_eq!(made["labels"]["kubernetes.io/hostname"], "lab");
        assert_eq!(lab.api.get("Node", "lab")["status"]["allocatable"]["pods"], "110");
        let reserved = "label node lab node-restriction.kubernetes.io/x=y";
        assert!(as_node(reserved).contains("not allowed"), "NodeRestriction is off");
        let earlier = lab.api.requests().len();

        let _disks = lab.disk_driver();
        let owner = &lab.api.get("CSINode", "lab")["metadata"]["ownerReferences"][0];
        assert_eq!((text(&owner["kind"]), &owner["uid"]), ("Node", &made["uid"]));
        lab.create_secret("secret");
        lab.csi_claim(DISKS, "disk", json!({}));
        lab.csi_claim(DISKS, "device", json!({"volumeMode": "Block"}));
        let elsewhere = json!({"spec": {"nodeName": "other"}});
        let foreign = lab.create_pod(PodSpec::new("foreign").memory("m").with(elsewhere));
        let pod = PodSpec::new("web").secret("secret").token("t").claim("disk").device("device");
        let pod = lab.ready_pod(pod);
        until("the device has an event", || {
            !lab.api.events("web", "SuccessfulMountVolume").is_empty()
        });
        assert!(!lab.has(&foreign.dir()));
        lab.delete(&pod);
        lab.await_clean();

        // The authorizer learns of a pod a moment after the node may, so a first try can be refused.
        let requests = lab.api.requests().split_off(earlier);
        let is_forbidden = |request: &&Value| request["responseStatus"]["code"] == 403;
        let kind = |it: &Value| {
            json!([it["verb"], it["objectRef"]["resource"], it["objectRef"]["subresource"]])
        };
        let granted: Vec<_> = requests.iter().filter(|it| !is_forbidden(it)).map(kind).collect();
        for request in requests.iter().filter(is_forbidden) {
            assert!(granted.contains(&kind(request)), "a node may never ask this: {request}");
        }
    });
}

/// A Node without what the server, the controller and a volume manager write.
fn agents_part(mut node: Value) -> Value {
    for (object, key) in [
        ("/metadata", "resourceVersion"),
        ("/metadata", "managedFields"),
        ("/metadata/annotations", NODE_IDS),
        ("/metadata/annotations", "mountright/in-use-fence"),
        ("/metadata/labels", TOPOLOGY),
        ("/status", "volumesInUse"),
        ("/status", "volumesAttached"),
    ] {
        node.pointer_mut(object).unwrap().as_object_mut().unwrap().remove(key);
    }
    node
}

/// Ends the heartbeats, also when the test fails.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn beside_a_busy_agent_only_our_own_fields_of_the_node_are_written() {
    Lab::run(|lab| {
        let node = lab.api.create(&json!({
            "kind": "Node",
            "metadata": {"name": "lab", "labels": {"a": "b"}, "annotations": {MANAGED: "true"}},
            "spec": {"podCIDR": "198.51.100.0/24"},
            "status": {
                "allocatable": {"memory": "64Mi", "cpu": "1"},
                "conditions": [{"type": "Ready", "status": "True"}],
                "nodeInfo": {"kubeletVersion": "agent", "bootID": "0"},
            },
        }));
        lab.start(Manager::Mountright);
        let _disks = lab.disk_driver();
        lab.csi_claim(DISKS, "disk", json!({}));

        let (api, stop) = (&lab.api, AtomicBool::new(false));
        let beat = |count: u32| {
            let status = json!({"status": {"nodeInfo": {"bootID": count.to_string()}}});
            api.patch("Node", "lab/status", &status);
        };
        let has_met_conflict = || {
            let requests = api.requests();
            let mut writes =
                requests.iter().filter(|it| it["objectRef"]["subresource"] == "status");
            writes.any(|it| it["responseStatus"]["code"] == 409)
        };
        thread::scope(|scope| {
            let _stop = Stop(&stop);
            scope.spawn(|| {
                while !stop.load(Ordering::Relaxed) && !has_met_conflict() {
                    (1..50).for_each(beat);
                }
            });
            until("a write of the status has met a conflict", || {
                let pod = lab.ready_pod(PodSpec::new("web").claim("disk").memory("m"));
                assert_eq!(api.volumes_in_use(), [format!("kubernetes.io/csi/{DISKS}^disk")]);
                assert_eq!(lab.mebibytes(&pod.volume("empty-dir", "m")), 64);
                lab.delete(&pod);
                lab.await_clean();
                has_met_conflict()
            });
        });
        beat(0);

        assert_eq!(agents_part(api.get("Node", "lab")), agents_part(node));
    });
}
