//! An API server that is down, has forgotten, or turns requests away.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::harness::{DISKS, Lab, Manager, PodSpec, SECRET, items, linger, read, text, until};

#[test]
fn a_restart_without_the_api_server_unmounts_nothing_serves_files_and_catches_up() {
    Lab::run(|lab| {
        let flags = ["--register-node", "--manifests", &lab.data("manifests")];
        let old_file = lab.file_pod("manifests", &PodSpec::new("old-file").memory("m"));
        lab.start_mountright(&flags);
        let disks = lab.disk_driver();
        lab.create_secret("secret");
        lab.create_config_map("map");
        ["kept", "dropped"].iter().for_each(|name| lab.csi_claim(DISKS, name, json!({})));
        let stays =
            PodSpec::new("stays").secret("secret").config_map("map").token("t").claim("kept");
        let stays = lab.ready_pod(stays);
        let goes = lab.ready_pod(PodSpec::new("goes").memory("m").claim("dropped"));
        lab.await_ready(&old_file);
        let (before, token) = (lab.mounts(), lab.read(&stays.volume("projected", "t/token")));

        lab.kill_manager();
        lab.delete(&goes);
        let comes = lab.create_pod(PodSpec::new("comes").secret("secret"));
        lab.api.patch("ConfigMap", "map", &json!({"data": {"key": "two"}}));
        lab.control(&["stop", "apiserver"]);
        let earlier = read(lab.log("mountright.log")).len();
        lab.start_mountright(&flags);
        lab.await_ready(&old_file);
        linger();
        let (log, mut said) = (read(lab.log("mountright.log")), BTreeSet::new());
        for (_time, line) in log[earlier..].lines().filter_map(|line| line.split_once(' ')) {
            assert!(said.insert(line), "the log repeats itself: {line}");
        }
        assert_eq!(lab.mounts(), before);
        assert_eq!(lab.read(&stays.volume("secret", "secret/key")), SECRET);
        assert_eq!(lab.read(&stays.volume("projected", "t/token")), token);
        assert_ne!(items(&lab.status()["apiErrors"]).len(), 0);

        fs::remove_file(lab.data("manifests/old-file.json")).unwrap();
        let new_file = lab.file_pod("manifests", &PodSpec::new("new-file").memory("m"));
        lab.await_ready(&new_file);
        lab.await_gone(&old_file);
        assert!(disks.calls().iter().all(|call| !text(&call["Method"]).starts_with("NodeUn")));

        lab.start_api_server();
        // As when it has lost its lease. Otherwise it takes a minute to notice what it missed.
        lab.control(&["stop", "controllers"]);
        lab.control(&["start", "controllers"]);
        lab.await_gone(&goes);
        lab.await_ready(&comes);
        lab.await_ready(&stays);
        lab.await_content(&stays.volume("configmap", "map/key"), "two");
        let kept = [format!("kubernetes.io/csi/{DISKS}^kept")];
        until("only the disk that stays is in use", || lab.api.volumes_in_use() == kept);
        let mut own = before.iter().filter(|(line, _)| line.contains(&stays.uid));
        assert!(own.all(|mount| lab.mounts().contains(mount)) && lab.has(&new_file.dir()));
        until("no outage is reported", || items(&lab.status()["apiErrors"]).is_empty());

        [stays, comes].iter().for_each(|pod| lab.delete(pod));
        fs::remove_file(lab.data("manifests/new-file.json")).unwrap();
        lab.await_clean();
    });
}

#[test]
fn changes_that_expired_watches_missed_are_found() {
    Lab::run(|lab| {
        lab.start(Manager::Mountright);
        lab.create_config_map("map");
        let stays = lab.ready_pod(PodSpec::new("stays").config_map("map").memory("m"));
        let goes = lab.ready_pod(PodSpec::new("goes").memory("m"));
        let seen = lab.api.get("Pod", "goes")["metadata"]["resourceVersion"].take();

        // The first restart cuts the watches, and after the second the server has no history.
        let restart = || {
            lab.control(&["stop", "apiserver"]);
            lab.start_api_server();
        };
        lab.signal("mountright", "STOP");
        restart();
        lab.delete(&goes);
        let comes = lab.create_pod(PodSpec::new("comes").memory("m"));
        lab.api.patch("ConfigMap", "map", &json!({"data": {"key": "two"}}));
        restart();
        let watch =
            format!("/api/v1/pods?watch=1&timeoutSeconds=1&resourceVersion={}", text(&seen));
        until("the watch has expired", || {
            lab.api.call("GET", &watch, &Value::Null).1["object"]["code"] == 410
        });
        lab.signal("mountright", "CONT");

        lab.await_gone(&goes);
        lab.await_ready(&comes);
        lab.await_content(&stays.volume("configmap", "map/key"), "two");
        [stays, comes].iter().for_each(|pod| lab.delete(pod));
        lab.await_clean();
    });
}

/// Has the API server answer 429 to a request of the node's that comes during another.
fn throttle(lab: &Lab) {
    let limited = json!({
        "nominalConcurrencyShares": 0,
        "borrowingLimitPercent": 0,
        "limitResponse": {"type": "Reject"},
    });
    let level = json!({"type": "Limited", "limited": limited});
    let all = ["*"];
    let schema = json!({
        "matchingPrecedence": 2,
        "priorityLevelConfiguration": {"name": "narrow"},
        "rules": [{
            "subjects": [{"kind": "User", "user": {"name": "system:node:lab"}}],
            "resourceRules": [
                {"verbs": all, "apiGroups": all, "resources": all, "namespaces": all, "clusterScope": true},
            ],
        }],
    });
    for (kind, spec) in [("PriorityLevelConfiguration", level), ("FlowSchema", schema)] {
        lab.api.create(&json!({"kind": kind, "metadata": {"name": "narrow"}, "spec": spec}));
    }
    until("the schema is in force", || {
        lab.api.get("FlowSchema", "narrow")["status"]["conditions"][0]["status"] == "False"
    });
}

#[test]
fn too_many_requests_delay_pods_and_cost_none_its_volumes() {
    Lab::run(|lab| {
        lab.start(Manager::Mountright);
        let _disks = lab.disk_driver();
        let names: Vec<_> = (0..4).map(|index| format!("p{index}")).collect();
        for name in &names {
            lab.create_secret(name);
            lab.csi_claim(DISKS, &format!("{name}-disk"), json!({}));
        }
        let spec = |name: &String| {
            let optional = json!({"secret": {"secretName": name, "optional": true}});
            PodSpec::new(name).volume("s", optional).token("t").claim(&format!("{name}-disk"))
        };
        let mut pods: Vec<_> = names[..2].iter().map(|name| lab.ready_pod(spec(name))).collect();
        let before = lab.mounts();
        let version = || fs::read_link(lab.path(&pods[0].volume("secret", "s/..data"))).unwrap();
        let first_version = version();

        throttle(lab);
        let refused =
            || lab.api.requests().iter().filter(|it| it["responseStatus"]["code"] == 429).count();
        until("a start meets 429", || {
            lab.kill_manager();
            lab.start(Manager::Mountright);
            pods.iter().for_each(|pod| lab.await_ready(pod));
            refused() > 0
        });
        assert_eq!((lab.mounts(), version()), (before, first_version));
        pods.extend(names[2..].iter().map(|name| lab.schedule(spec(name))));
        for pod in &pods {
            lab.await_ready(pod);
            assert_eq!(lab.read(&pod.volume("secret", "s/key")), SECRET);
        }
        pods.iter().for_each(|pod| lab.delete(pod));
        lab.await_clean();
    });
}
