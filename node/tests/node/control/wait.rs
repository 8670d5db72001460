//! Waiting for a pod to be ready, or gone.

use std::fs::File;
use std::thread;
use std::time::Duration;

use super::{ask, ask_json, command, pod_in};
use crate::fixtures::{MEMORY, claim, local, pod, volume};
use crate::sandbox::{
    Running, assert_has, await_log, eventually, exists, isolated, let_deletions_happen, read, sh,
};

/// Starts a command that logs to `waiter`, and returns once it has connected and is still waiting.
fn begin(words: &str) -> Running {
    let mut command = command(words);
    let mut waiter = Running(command.stderr(File::create("waiter").unwrap()).spawn().unwrap());
    eventually(|| sh(&format!("ls -l /proc/{}/fd || true", waiter.0.id())).contains("socket:"));
    thread::sleep(Duration::from_millis(200));
    assert_eq!(waiter.0.try_wait().unwrap(), None, "{}", read("waiter"));
    waiter
}

#[test]
fn a_pod_that_is_not_listed_yet_is_waited_for_until_the_timeout() {
    isolated(|node| {
        let _daemon = node.start();
        let failure = ask_json("wait web --timeout 50ms", 1);
        assert_eq!(failure["message"], "timed out: no pod web is listed");
        let waiter = begin("wait web --timeout 100000000000years");
        node.put("web", &pod("web", &[("mem", MEMORY)]));
        assert_eq!(waiter.exit_code(), Some(0));
        assert_eq!(node.mounts().len(), 1);
    });
}

#[test]
fn a_timeout_says_what_is_missing_and_a_deletion_ends_the_wait() {
    isolated(|node| {
        node.put("web", &pod("web", &[("conf", "configMap: {name: conf}")]));
        let _daemon = node.start();
        await_log("does not exist");
        let log = ask("wait web --timeout 0s", 1).log;
        assert_has(&log, "timed out: pod default/web is not ready: conf: ");
        let waiter = begin("wait web");
        node.delete("web");
        assert_eq!(waiter.exit_code(), Some(1));
        assert_has(&read("waiter"), "pod web was deleted before it was ready");
    });
}

#[test]
fn a_pod_is_gone_only_when_its_folder_and_its_staging_are() {
    isolated(|node| {
        sh("mkdir data");
        node.put("data", &local("data", node.dir.join("data").display(), "ext4", ""));
        node.put("web", &pod("web", &[("data", &claim("data")), ("mem", MEMORY)]));
        let _daemon = node.start();
        ask("wait web", 0);
        assert_eq!(ask("wait other --gone", 0).out, "other: gone\n");
        assert_has(&ask("wait web --gone --timeout 0s", 1).log, "it is still listed");

        let busy = File::open(volume("web", "empty-dir", "mem")).unwrap();
        node.delete("web");
        await_log("cannot be removed");
        assert_has(&ask("wait web --gone --timeout 0s", 1).log, "busy");
        drop(busy);
        ask("wait web --gone", 0);
        assert!(!exists("root/pods/web"));
        assert_eq!(node.mounts(), [""; 0]);
    });
}

#[test]
fn a_folder_whose_name_is_lost_may_be_any_pod() {
    isolated(|node| {
        node.put("web", &pod_in("default", "web", "u1"));
        node.once(&[], 0);
        let busy = File::open(volume("u1", "empty-dir", "mem")).unwrap();
        node.delete("web");
        let _daemon = node.start();
        await_log("cannot be removed");
        assert_has(&ask("wait web --gone --timeout 0s", 1).log, "it may be pod u1");
        drop(busy);
        ask("wait web --gone", 0);
        assert!(!exists("root/pods/u1"));
    });
}

#[test]
fn a_wait_follows_the_name_to_the_pods_replacement() {
    isolated(|node| {
        let stuck = pod_in("default", "web", "old").replace(MEMORY, "configMap: {name: conf}");
        node.put("web", &stuck);
        let _daemon = node.start();
        let waiter = begin("wait web");
        node.put("web", &pod_in("default", "web", "new"));
        assert_eq!(waiter.exit_code(), Some(0));
        assert_eq!(ask_json("wait web", 0)["uid"], "new");
    });
}

#[test]
fn a_wait_outlasts_the_daemons_start_and_fails_with_its_death() {
    isolated(|node| {
        let mut early = command("wait web");
        let early = Running(early.stderr(File::create("waiter").unwrap()).spawn().unwrap());
        let daemon = node.start();
        let_deletions_happen();
        drop(daemon);
        assert_eq!(early.exit_code(), Some(2));
        assert_has(&read("waiter"), "no answer from the daemon on root");
    });
}
