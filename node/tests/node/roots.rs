//! Which roots are managed, and which are refused.

use std::fs;
use std::os::unix::net::UnixListener;
use std::process::Command;

use crate::fixtures::{MEMORY, pod};
use crate::sandbox::{
    Running, assert_has, await_log, eventually, exists, isolated, read, sh, tree,
};

const KUBELET_SOCKET: &str = "root/pod-resources/kubelet.sock";

#[test]
fn an_absent_empty_or_half_claimed_root_is_taken() {
    isolated(|node| {
        let half_claimed = "mkdir -p root/mountright; echo '{' > root/mountright/.root.json.tmp";
        for prepare in ["true", "mkdir root", "mkdir -p root/lost+found", half_claimed] {
            sh(&format!("rm -rf root; {prepare}"));
            node.once(&[], 0);
            assert_eq!(tree("root/mountright"), "f 644 root.json");
        }
    });
}

#[test]
fn a_foreign_root_is_left_untouched_until_it_is_taken_over() {
    isolated(|node| {
        sh("mkdir root; touch root/notes");
        assert_has(&node.once(&[], 2).log, "--take-over");
        assert_eq!(sh("ls -A root"), "notes");
        node.once(&["--take-over"], 0);
        node.once(&[], 0);
        assert!(exists("root/notes"));
    });
}

#[test]
fn a_newer_record_is_always_refused_and_a_damaged_one_until_taken_over() {
    isolated(|node| {
        node.once(&[], 0);
        fs::write("root/mountright/root.json", r#"{"version":2}"#).unwrap();
        assert_has(&node.once(&["--take-over"], 2).log, "has format version 2");
        fs::write("root/mountright/root.json", "").unwrap();
        assert_has(&node.once(&[], 2).log, "root.json is damaged");
        node.once(&["--take-over"], 0);
    });
}

#[test]
fn a_second_instance_is_refused() {
    isolated(|node| {
        let first = node.start();
        assert_has(&node.once(&["--take-over"], 2).log, "another mountright-node is using it");
        drop(first);
        node.once(&[], 0);
    });
}

#[test]
fn a_running_kubelets_root_is_always_refused_and_a_dead_ones_is_not() {
    isolated(|node| {
        sh("mkdir -p root/pod-resources");
        let kubelet = UnixListener::bind(KUBELET_SOCKET).unwrap();
        assert_has(&node.once(&["--take-over"], 2).log, "a kubelet is running");
        assert_eq!(sh("ls -A root"), "pod-resources");
        drop(kubelet);
        node.once(&["--take-over"], 0);
    });
}

#[test]
fn the_daemon_stops_when_a_kubelet_appears() {
    isolated(|node| {
        let daemon = node.start();
        sh("mkdir root/pod-resources");
        let _kubelet = UnixListener::bind(KUBELET_SOCKET).unwrap();
        assert_eq!(daemon.exit_code(), Some(2));
        await_log("a kubelet is running");
    });
}

#[test]
fn a_root_whose_mounts_are_in_another_namespace_is_refused_while_that_lives() {
    isolated(|node| {
        node.put("web", &pod("web", &[("mem", MEMORY)]));
        let inner = node.command("manifests", &["--once"]);
        let mut outer = Command::new("unshare");
        outer.args(["--mount", "sh", "-c", "\"$@\" > out; exec sleep 60", "sh"]);
        let other = Running(outer.arg(inner.get_program()).args(inner.get_args()).spawn().unwrap());
        eventually(|| read(format!("/proc/{}/comm", other.0.id())) == "sleep\n");
        assert_has(&read("out"), "default/web: ready");

        node.delete("web");
        assert_has(
            &node.once(&[], 2).log,
            "empty-dir/mem\" that this mount namespace does not show",
        );
        assert!(exists("root/pods/web"));
        drop(other);
        node.once(&[], 0);
        assert!(!exists("root/pods/web"));
    });
}

#[test]
fn manifests_among_the_pod_folders_are_refused() {
    isolated(|node| {
        sh(
            "mkdir -p root/pods/old root/pods.d; touch root/pods/old/web.yaml; ln -s root/pods link",
        );
        let run = |folder| {
            let mut command = node.command(folder, &["--once", "--take-over", "--no-runtime"]);
            command.output().unwrap().status.code()
        };
        for folder in ["root/pods", "link/old", "root/plugins/absent"] {
            assert_eq!(run(folder), Some(2), "{folder}");
            assert!(exists("root/pods/old/web.yaml") && !exists("root/mountright"));
        }
        assert_eq!(run("root/pods.d"), Some(0));
    });
}
