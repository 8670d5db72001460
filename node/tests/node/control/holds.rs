//! Holding a pod as running.

use std::fs;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::{ask, ask_json, command, pod_in};
use crate::fixtures::{MEMORY, pod, volume};
use crate::sandbox::{
    Running, Sandbox, assert_has, await_log, eventually, exists, isolated, let_deletions_happen,
    read, sh,
};

const RECORD: &str = "root/mountright/holds/u1";

/// A daemon, and the pod `web` with the UID `u1`, which is held.
fn held(node: &Sandbox) -> Running {
    node.put("web", &pod_in("default", "web", "u1"));
    let daemon = node.start();
    ask("wait web", 0);
    assert_eq!(ask("hold web", 0).out, "default/web: held\n");
    daemon
}

#[test]
fn a_hold_keeps_a_deleted_pod_across_a_kill_until_it_is_released_by_name() {
    isolated(|node| {
        let daemon = held(node);
        let file = volume("u1", "empty-dir", "mem/file");
        fs::write(&file, "in use").unwrap();
        assert_eq!(ask_json("status", 0)["pods"][0]["held"], true);
        node.delete("web");
        await_log("the pod is held as running");
        drop(daemon);

        let out = node.once(&["--no-runtime"], 0).out;
        assert_has(&out, "held: default/web (u1)\nkept: pod u1: the pod is held as running");
        let _daemon = node.start();
        await_log("the pod is held as running");
        assert_eq!(ask_json("status", 0)["holds"], json!([{"name": "default/web", "uid": "u1"}]));
        assert_has(&ask("wait web --gone --timeout 50ms", 1).log, "it is held");
        assert_eq!(read(&file), "in use");

        assert_eq!(ask("release web", 0).out, "default/web: released\n");
        ask("wait web --gone", 0);
        assert!(!exists("root/pods/u1") && !exists(RECORD));
        assert_eq!(ask("release web", 0).out, "web: not held\n");
    });
}

#[test]
fn a_hold_is_not_counted_and_a_release_survives_a_kill() {
    isolated(|node| {
        let daemon = held(node);
        ask("hold web", 0);
        ask("release default/web", 0);
        drop(daemon);
        node.delete("web");
        assert_eq!(node.once(&[], 0).out, "no pods\n");
    });
}

#[test]
fn only_a_ready_pod_is_held() {
    isolated(|node| {
        node.put("web", &pod("web", &[("conf", "configMap: {name: conf}")]));
        let _daemon = node.start();
        assert_has(&ask("hold web", 1).log, "pod default/web is not ready: conf: ");
        assert_has(&ask("hold other", 2).log, "no pod other is listed");
        assert_eq!(ask_json("status", 1)["holds"], json!([]));
    });
}

#[test]
fn a_hold_keeps_a_volume_that_an_edit_takes_from_the_pod() {
    isolated(|node| {
        let _daemon = held(node);
        node.put("web", &pod_in("default", "web", "u1").replace("mem", "new"));
        eventually(|| read("status").contains("containers still run"));
        assert!(exists(volume("u1", "empty-dir", "mem")));
        ask("release web", 0);
        ask("wait web", 0);
        eventually(|| !exists(volume("u1", "empty-dir", "mem")));
    });
}

#[test]
fn a_hold_that_races_a_deletion_is_refused_or_keeps_the_pod() {
    isolated(|node| {
        let names: Vec<_> = (0..30).map(|number| format!("p{number}")).collect();
        let pods = names.iter().map(|name| pod(name, &[("mem", MEMORY)]));
        node.put("pods", &pods.collect::<String>());
        let _daemon = node.start();
        names.iter().for_each(|name| drop(ask(&format!("wait {name}"), 0)));
        node.delete("pods");
        // The calls straddle the moment at which the deletion is believed.
        let call = |name| {
            thread::sleep(Duration::from_millis(10));
            command(&format!("hold {name}")).spawn().map(Running).unwrap()
        };
        let calls: Vec<_> = names.iter().map(call).collect();
        let granted: Vec<_> = calls.into_iter().map(|it| it.exit_code() == Some(0)).collect();
        let_deletions_happen();
        let kept = |name: &String| exists(volume(name, "empty-dir", "mem"));
        eventually(|| names.iter().map(kept).eq(granted.iter().copied()));
        assert_eq!(node.mounts().len(), granted.iter().filter(|granted| **granted).count());
    });
}

#[test]
fn a_hold_that_cannot_be_recorded_is_not_granted() {
    isolated(|node| {
        node.put("web", &pod("web", &[("mem", MEMORY)]));
        let _daemon = node.start();
        ask("wait web", 0);
        sh("mkdir elsewhere; ln -s ../../elsewhere root/mountright/holds");
        assert_has(&ask("hold web", 1).log, "cannot record the hold on default/web");
        assert_eq!(sh("ls -A elsewhere"), "");
        node.delete("web");
        ask("wait web --gone", 0);
    });
}

#[test]
fn a_reboot_ends_a_hold() {
    isolated(|node| {
        drop(held(node));
        let boot = read("/proc/sys/kernel/random/boot_id");
        let pod = json!({"namespace": "default", "name": "web"});
        let record: Value = serde_json::from_str(&read(RECORD)).unwrap();
        assert_eq!(record, json!({"version": 1, "bootId": boot.trim(), "pod": pod}));

        fs::write(RECORD, read(RECORD).replace(boot.trim(), "an earlier boot")).unwrap();
        node.delete("web");
        assert_has(&node.once(&[], 0).log, "the hold on default/web ended with the last boot");
        assert!(!exists("root/pods/u1") && !exists(RECORD));
    });
}

#[test]
fn a_newer_record_stops_the_run_and_a_damaged_one_still_holds() {
    isolated(|node| {
        drop(held(node));
        node.delete("web");
        fs::write(RECORD, r#"{"version":2}"#).unwrap();
        assert_has(&node.once(&[], 2).log, "mountright/holds/u1 has format version 2");
        fs::write(RECORD, "{").unwrap();
        let _daemon = node.start();
        await_log("the pod is held as running");
        assert_has(&ask("status", 0).out, "held: a pod of unknown name (u1)");
        ask("release u1", 0);
        ask("wait u1 --gone", 0);
        assert!(!exists("root/pods/u1"));
    });
}

#[test]
fn two_held_pods_of_one_name_are_released_by_uid() {
    isolated(|node| {
        let _daemon = held(node);
        node.put("web", &pod_in("default", "web", "u2"));
        await_log("the pod is held as running");
        ask("wait web", 0);
        assert_eq!(ask_json("hold web", 0)["uid"], "u2");
        assert_has(&ask("release web", 2).log, "say the UID u1 or the UID u2");
        ask("release u1", 0);
        ask("wait u1 --gone", 0);
        assert_eq!(ask_json("release web", 0)["uid"], "u2");
    });
}
