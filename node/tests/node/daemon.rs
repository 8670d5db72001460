//! The daemon's life: updates, crashes, signals and calls that hang.

use std::fs;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use nix::sys::signal::Signal;

use crate::fixtures::{Loop, MEMORY, claim, local, object, pod, volume};
use crate::sandbox::{
    Running, Sandbox, assert_has, await_log, eventually, exists, isolated, isolated_as_root,
    let_deletions_happen, read, sh, tree,
};

#[test]
fn a_config_map_edit_reaches_the_pod_and_a_reader_never_sees_half_of_it() {
    isolated(|node| {
        let settings = |letter: &str| {
            object("ConfigMap", "settings", &format!("data: {{key: {}}}", letter.repeat(9000)))
        };
        node.put("settings", &settings("a"));
        node.put("web", &pod("web", &[("v", "configMap: {name: settings}")]));
        let _daemon = node.start();
        await_log("default/web (web) is ready");
        let (file, done) = (volume("web", "configmap", "v/key"), AtomicBool::new(false));
        let lengths = thread::scope(|scope| {
            scope.spawn(|| {
                let edits = std::panic::catch_unwind(|| {
                    for letter in ["b", "c", "d"] {
                        node.put("settings", &settings(letter));
                        eventually(|| read(&file).starts_with(letter));
                    }
                });
                done.store(true, Ordering::Relaxed);
                edits.unwrap();
            });
            let reads = std::iter::repeat_with(|| fs::read(&file).map(|bytes| bytes.len()));
            let reads = reads.take_while(|_| !done.load(Ordering::Relaxed));
            reads.flatten().collect::<std::collections::BTreeSet<_>>()
        });
        assert_eq!(lengths, [9000].into());
        let one_version = "d 755 ..V\nf 644 ..V/key\nl 777 ..data ..V\nl 777 key ..data/key";
        eventually(|| fs::read_dir(volume("web", "configmap", "v")).unwrap().count() == 3);
        assert_eq!(tree(&volume("web", "configmap", "v")), one_version);
        assert_eq!(read("log").matches("is ready").count(), 1, "{}", read("log"));
    });
}

/// Adds a pod with the local volume at `source`, writes to it, kills the daemon, deletes the pod,
/// and starts the daemon again.
fn delete_a_pod_while_the_daemon_is_dead(node: &Sandbox, source: &str) {
    node.put("data", &local("data", source, "ext4", ""));
    node.put("login", &object("Secret", "login", "stringData: {password: hunter2}"));
    let daemon = node.start();
    let login = "secret: {secretName: login}";
    node.put("web", &pod("web", &[("data", &claim("data")), ("mem", MEMORY), ("login", login)]));
    await_log("default/web (web) is ready");
    fs::write(volume("web", "local-volume", "data/file"), "precious").unwrap();
    daemon.signal(Signal::SIGKILL);
    assert_eq!(daemon.exit_code(), None);
    assert!(node.mounts().len() >= 3);

    node.delete("web");
    let _daemon = node.start();
    eventually(|| !exists("root/pods/web"));
    eventually(|| !exists("root/plugins/kubernetes.io/local-volume/mounts/data"));
    assert_eq!(node.mounts(), [""; 0]);
    assert!(!exists("root/quarantine"));
}

#[test]
fn a_pod_deleted_after_a_kill_goes_and_its_directory_keeps_its_data() {
    isolated(|node| {
        sh("mkdir data");
        delete_a_pod_while_the_daemon_is_dead(node, &format!("{}/data", node.dir.display()));
        assert_eq!(read("data/file"), "precious");
    });
}

#[test]
fn a_pod_deleted_after_a_kill_goes_and_its_device_keeps_its_data() {
    isolated_as_root(|node| {
        let disk = Loop::blank("image", "32M");
        delete_a_pod_while_the_daemon_is_dead(node, &disk.path);
        sh(&format!("mkdir check; mount {} check", disk.path));
        assert_eq!(read("check/file"), "precious");
    });
}

#[test]
fn a_signal_stops_the_daemon_and_leaves_the_mounts() {
    isolated(|node| {
        node.put("web", &pod("web", &[("mem", MEMORY)]));
        for signal in [Signal::SIGTERM, Signal::SIGINT] {
            let daemon = node.start();
            await_log("is ready");
            daemon.signal(signal);
            assert_eq!(daemon.exit_code(), Some(0));
            assert_eq!(node.mounts().len(), 1);
        }
    });
}

#[test]
fn a_failure_is_logged_once_and_retried_until_it_heals() {
    isolated(|node| {
        let source = format!("hostPath: {{path: '{}/late', type: Directory}}", node.dir.display());
        node.put("web", &pod("web", &[("v", &source)]));
        let _daemon = node.start();
        await_log("late does not exist");
        thread::sleep(std::time::Duration::from_millis(700));
        sh("mkdir late");
        await_log("is ready");
        assert_eq!(read("log").matches("does not exist").count(), 1, "{}", read("log"));
    });
}

#[test]
fn a_hung_tool_delays_no_other_pod_and_keeps_the_root_locked() {
    isolated_as_root(|node| {
        // It waits no longer than the test lives.
        let wait = format!(
            "while [ -e hang ] && [ -e /proc/{} ]; do sleep 0.05; done",
            std::process::id()
        );
        node.fake_tool("blkid", &format!("touch hung; {wait}; exec blkid \"$@\""));
        let disk = Loop::blank("image", "32M");
        sh("touch hang");
        node.put(
            "slow",
            &(local("data", &disk.path, "ext4", "") + &pod("slow", &[("v", &claim("data"))])),
        );
        let daemon = node.start();
        eventually(|| exists("hung"));

        node.put("quick", &pod("quick", &[("mem", MEMORY)]));
        await_log("default/quick (quick) is ready");
        node.delete("quick");
        eventually(|| !exists("root/pods/quick"));
        daemon.signal(Signal::SIGTERM);
        assert_eq!(daemon.exit_code(), Some(0));

        assert_has(&node.once(&[], 2).log, "a tool that one started is still running");
        sh("rm hang; flock root true; touch hang");
        let ran = node.once(&["--timeout", "1s"], 1);
        assert_has(&ran.out, &format!("local volume data: still trying to probe {}", disk.path));
        sh("rm hang; flock root true");
        node.once(&[], 0);
    });
}

#[test]
fn secrets_and_option_values_reach_no_output() {
    isolated(|node| {
        sh("mkdir data");
        let secret = |body: &str| object("Secret", "login", body);
        let wrong_key = "secret: {secretName: login, items: [{key: other, path: other}]}";
        let volumes =
            [("a", "secret: {secretName: login}"), ("b", wrong_key), ("c", &claim("data"))];
        node.put("data", &local("data", node.dir.join("data").display(), "ext4", "pass=hunter2"));
        node.put("web", &pod("web", &volumes));
        node.put("login", &secret("stringData: {password: hunter2}"));
        let _daemon = node.start();
        await_log("has no key \"other\"");
        let broken =
            ["data: {password: hunter2!}", "stringData: hunter2", "stringData: {a: [hunter2"];
        for (body, number) in broken.into_iter().zip(1..) {
            node.put(&format!("broken{number}"), &object("Secret", &format!("s{number}"), body));
            await_log(&format!("broken{number}.yaml"));
        }
        let output = read("log") + &read("status");
        assert!(!output.contains("hunter2") && !output.contains("aHVudGVyMg"), "{output}");
    });
}

#[test]
fn a_reader_that_stalls_holds_up_neither_volumes_nor_the_stop() {
    isolated(|node| {
        let mut command = node.command("manifests", &["--json"]);
        let daemon = Running(command.stdout(full_socket()).spawn().unwrap());
        for name in ["first", "second"] {
            node.put(name, &pod(name, &[("mem", MEMORY)]));
            eventually(|| exists(volume(name, "empty-dir", "mem")));
            let_deletions_happen();
        }
        daemon.signal(Signal::SIGTERM);
        assert_eq!(daemon.exit_code(), Some(0));
    });
}

#[test]
fn a_signal_stops_a_run_that_cannot_write_its_log() {
    isolated(|node| {
        node.put("web", &pod("web", &[("mem", MEMORY)]));
        let mut command = node.command("manifests", &["--once"]);
        let run = Running(command.stdout(full_socket()).stderr(full_socket()).spawn().unwrap());
        eventually(|| node.mounts().len() == 1);
        run.signal(Signal::SIGINT);
        assert_eq!(run.exit_code(), Some(1));
    });
}

/// A stream on which the next write waits for good.
fn full_socket() -> OwnedFd {
    let (mut writer, reader) = UnixStream::pair().unwrap();
    writer.set_nonblocking(true).unwrap();
    while writer.write(&[0; 4096]).is_ok() {}
    writer.set_nonblocking(false).unwrap();
    std::mem::forget(reader);
    writer.into()
}
