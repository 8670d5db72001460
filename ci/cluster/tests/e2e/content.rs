//! Volumes whose content comes from the API server.

use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::csi::{publications, republished_pod, token_in};
use crate::harness::{FOLDERS, Lab, Manager, PodSpec, SECRET, assert_has, linger, text, until};

#[test]
fn objects_may_come_late_change_and_go() {
    Lab::run(|lab| {
        lab.start(Manager::Mountright);
        let _folders = lab.folder_driver();
        let labels = json!({"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}});
        let pod = PodSpec::new("web")
            .secret("secret")
            .config_map("map")
            .claim("late")
            .volume("extra", json!({"configMap": {"name": "extra", "optional": true}}))
            .volume("downward", json!({"downwardAPI": {"items": [labels]}}));
        let pod = lab.create_pod(pod);
        until("an event names the missing Secret", || {
            let events = lab.api.events("web", "FailedMount");
            events.iter().any(|event| text(&event["message"]).contains("secret"))
        });
        lab.create_secret("secret");
        lab.create_config_map("map");
        lab.csi_claim(FOLDERS, "late", json!({}));
        lab.await_ready(&pod);
        let (secret, map) =
            (pod.volume("secret", "secret/key"), pod.volume("configmap", "map/key"));
        let extra = pod.volume("configmap", "extra/key");
        assert_eq!([lab.read(&secret), lab.read(&map), lab.read(&extra)], [SECRET, "one", ""]);
        let mounts = lab.mounts();

        let rotated = format!("{SECRET}-2");
        lab.api.patch("Secret", "secret", &json!({"stringData": {"key": rotated}}));
        lab.api.patch("ConfigMap", "map", &json!({"data": {"key": "two"}}));
        lab.api.patch("Pod", "web", &json!({"metadata": {"labels": {"tier": "front"}}}));
        lab.create_config_map("extra");
        lab.await_content(&secret, &rotated);
        lab.await_content(&map, "two");
        lab.await_content(&extra, "one");
        lab.await_content(&pod.volume("downward-api", "downward/labels"), r#"tier="front""#);

        lab.api.delete("Secret", "secret");
        lab.api.delete("ConfigMap", "extra");
        until("the optional volume is empty", || !lab.has(&extra));
        linger();
        assert_eq!((lab.read(&secret), lab.mounts()), (rotated, mounts));
        assert_has(&lab.status()["pods"][0]["volumes"].to_string(), "default/secret");
        lab.delete(&pod);
        lab.await_clean();
    });
}

/// More watches than an API server allows on one connection.
#[test]
fn hundreds_of_objects_are_watched_over_a_few_connections() {
    Lab::run(|lab| {
        lab.start(Manager::Mountright);
        let names: Vec<_> = (0..250).map(|number| format!("part-{number}")).collect();
        let source = |name| {
            let items = json!([{"key": "key", "path": name}]);
            json!({"configMap": {"name": name, "optional": true, "items": items}})
        };
        let parts = json!({"projected": {"sources": Vec::from_iter(names.iter().map(source))}});
        let pod = lab.ready_pod(PodSpec::new("web").volume("v", parts));
        for name in names.iter().step_by(10) {
            lab.create_config_map(name);
            lab.await_content(&pod.volume("projected", &format!("v/{name}")), "one");
        }
        let open = lab.sh(&format!("ls /proc/{}/fd", lab.control(&["pid", "mountright"])));
        assert!(open.lines().count() < 50, "{open}");
    });
}

#[test]
fn a_pod_from_a_file_and_one_from_the_api_keep_to_their_own_objects() {
    Lab::run(|lab| {
        let data = json!({"key": "from a file"});
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "map"}, "data": data});
        lab.put("manifests/map.json", &map);
        lab.create_config_map("map");
        let filed = lab.file_pod("manifests", &PodSpec::new("filed").config_map("map"));
        lab.start_mountright(&["--register-node", "--manifests", &lab.data("manifests")]);
        let served = lab.ready_pod(PodSpec::new("served").config_map("map"));
        lab.await_ready(&filed);
        let content = || [&filed, &served].map(|pod| lab.read(&pod.volume("configmap", "map/key")));
        assert_eq!(content(), ["from a file", "one"]);

        // Neither source alone may retire the other's pod.
        lab.kill_manager();
        lab.start(Manager::Mountright);
        lab.await_ready(&served);
        linger();
        assert_eq!(content(), ["from a file", "one"]);
        lab.delete(&served);
        lab.await_gone(&served);
        assert!(lab.has(&filed.dir()));
    });
}

#[test]
#[ignore = "it takes nine minutes: the API server gives no token for less than ten"]
fn tokens_are_renewed_at_four_fifths_of_their_life() {
    Lab::run(|lab| {
        lab.start(Manager::Mountright);
        let (driver, vault) = republished_pod(lab);
        let pod = lab.ready_pod(PodSpec::new("web").token("t"));
        let in_volume = || lab.read(&pod.volume("projected", "t/token"));
        let in_call = || text(&token_in(&publications(&driver).pop().unwrap())["token"]).to_owned();
        let first = (in_volume(), in_call());

        thread::sleep(Duration::from_secs(440));
        assert!((in_volume(), in_call()) == first, "a token was renewed early");
        assert!(publications(&driver).len() >= 7, "it was not published again each minute");
        until("both tokens are renewed", || in_volume() != first.0 && in_call() != first.1);
        assert_eq!(lab.pod_of_token(&in_volume(), "lab"), pod.uid);
        assert_eq!(lab.pod_of_token(&in_call(), "vault"), vault.uid);
    });
}
