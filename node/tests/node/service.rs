//! The daemon as a service: its log, and what it tells systemd.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::process::Command;
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::fixtures::{MEMORY, pod, volume};
use crate::sandbox::{
    Running, Sandbox, assert_has, await_log, eventually, exists, isolated, read, sh,
};

const PATIENCE: Option<Duration> = Some(Duration::from_secs(20));

/// Starts the daemon as systemd does, and returns the socket that it notifies.
fn start_notifying(node: &Sandbox) -> (Running, UnixDatagram) {
    let manager = UnixDatagram::bind("notify").unwrap();
    manager.set_read_timeout(PATIENCE).unwrap();
    let mut command = node.command("manifests", &["--wait-for-root"]);
    command.env("NOTIFY_SOCKET", node.dir.join("notify")).stderr(File::create("log").unwrap());
    (Running(command.spawn().unwrap()), manager)
}

/// Locks the root as a tool does that outlived its run.
fn lock_root(node: &Sandbox) -> File {
    node.once(&[], 0);
    let tool = File::open("root").unwrap();
    tool.lock().unwrap();
    tool
}

fn next(manager: &UnixDatagram) -> String {
    let mut buffer = [0; 4096];
    let length = manager.recv(&mut buffer).unwrap();
    String::from_utf8_lossy(&buffer[..length]).trim_end().into()
}

#[test]
fn systemd_hears_of_the_start_the_status_and_the_stop() {
    isolated(|node| {
        node.put("web", &pod("web", &[("mem", MEMORY)]));
        node.put("bad", "a: b: c");
        let (daemon, manager) = start_notifying(node);
        assert_eq!(next(&manager), "READY=1");
        assert!(exists("root/mountright/control.sock"));
        while !next(&manager).starts_with("STATUS=pods ready: 1 of 1; folder:") {}
        node.delete("bad");
        while next(&manager) != "STATUS=pods ready: 1 of 1" {}
        daemon.signal(Signal::SIGTERM);
        assert_eq!(next(&manager), "STOPPING=1");
        assert_eq!(daemon.exit_code(), Some(0));
        assert_has(&read("log"), "stopping; all mounts stay in place signal=SIGTERM");
        assert_eq!(node.mounts().len(), 1);
    });
}

#[test]
fn a_start_waits_for_whoever_has_the_root_locked() {
    isolated(|node| {
        let tool = lock_root(node);
        let (_daemon, manager) = start_notifying(node);
        assert_has(&next(&manager), "STATUS=waiting for the root: another mountright-node");
        drop(tool);
        assert_eq!(next(&manager), "READY=1");
    });
}

#[test]
fn a_json_log_has_the_pod_the_volume_and_the_error_as_fields() {
    isolated(|node| {
        node.put("web", &pod("web", &[("conf", "configMap: {name: absent}")]));
        let log = node.once(&["--log-format", "json"], 1).log;
        let mut line: Value = serde_json::from_str(&log).unwrap();
        let mut take = |key| line.as_object_mut().unwrap().remove(key).unwrap().to_string();
        assert_has(&take("timestamp"), "Z");
        assert_has(&take("error"), "ConfigMap default/absent does not exist");
        let rest = json!({
            "level": "WARN", "message": "a volume has failed",
            "pod": "default/web", "uid": "web", "volume": "conf",
        });
        assert_eq!(line, rest);
        assert_has(
            &node.once(&[], 1).log,
            "failed pod=default/web uid=web volume=conf error=cannot",
        );
    });
}

#[test]
fn a_log_that_is_not_read_holds_up_nothing_and_says_what_it_lost() {
    isolated(|node| {
        let (writer, reader) = UnixStream::pair().unwrap();
        // More lines than the socket and the queue hold together.
        let volumes: Vec<_> = (0..100).map(|number| format!("v{number}")).collect();
        let volumes: Vec<_> = volumes
            .iter()
            .map(|name| (&**name, "iscsi: {targetPortal: a, iqn: b, lun: 0}"))
            .collect();
        node.put("noisy", &(0..60).map(|it| pod(&format!("p{it}"), &volumes)).collect::<String>());
        let mut command = node.command("manifests", &["--json"]);
        command.stdout(File::create("status").unwrap()).stderr(OwnedFd::from(writer));
        let _daemon = Running(command.spawn().unwrap());
        eventually(|| read("status").contains("default/p59"));
        node.put("web", &pod("web", &[("mem", MEMORY)]));
        eventually(|| exists(volume("web", "empty-dir", "mem")));

        reader.set_read_timeout(PATIENCE).unwrap();
        let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
        assert!(
            lines.any(|line| line.contains("log lines were lost while stderr was not read lines="))
        );
    });
}

#[test]
fn a_root_that_drivers_cannot_share_is_warned_of_once_a_pod_needs_one() {
    isolated(|node| {
        let warnings =
            || node.once(&["--timeout", "2s"], 1).log.matches("not on a shared mount").count();
        node.put("plain", &pod("plain", &[("v", "configMap: {name: absent}")]));
        assert_eq!(warnings(), 0);
        let driver = "{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: d.example.com}, \
            spec: {volumeLifecycleModes: [Ephemeral]}}";
        node.put("driver", driver);
        for name in ["first", "second"] {
            node.put(name, &pod(name, &[("v", "csi: {driver: d.example.com}")]));
        }
        assert_eq!(warnings(), 1);
        sh("mount --make-shared .");
        assert_eq!(warnings(), 0);
    });
}

#[test]
fn a_hangup_does_not_end_a_daemon_even_while_it_waits_for_the_root() {
    isolated(|node| {
        let tool = lock_root(node);
        let (daemon, _manager) = start_notifying(node);
        await_log("waiting for the root");
        daemon.signal(Signal::SIGHUP);
        drop(tool);
        await_log("ignoring a signal");
        daemon.signal(Signal::SIGHUP);
        eventually(|| read("log").matches("signal=SIGHUP").count() == 2);
        node.put("web", &pod("web", &[("mem", MEMORY)]));
        await_log("is ready");
        daemon.signal(Signal::SIGTERM);
        assert_eq!(daemon.exit_code(), Some(0));
    });
}

#[test]
fn a_hangup_ends_a_single_run_unless_it_is_to_be_ignored() {
    isolated(|node| {
        node.fake_tool("mount", "touch began; while [ -e began ]; do sleep 0.05; done; exit 1");
        node.put("web", &pod("web", &[("v", "nfs: {server: 127.0.0.1, path: /}")]));
        for (root, disposition, ender) in [("a", "default", "SIGHUP"), ("b", "ignore", "SIGTERM")] {
            let mut command = Command::new("env");
            command.arg(format!("--{disposition}-signal=HUP"));
            command.args([env!("CARGO_BIN_EXE_mountright-node"), "run", "--once"]);
            command.args(["--root-dir", root, "--manifests", "manifests"]);
            let run = Running(command.stderr(File::create("log").unwrap()).spawn().unwrap());
            eventually(|| exists("began"));
            // Of two signals that are pending, the lower is taken first.
            run.signal(Signal::SIGHUP);
            run.signal(Signal::SIGTERM);
            assert_eq!(run.exit_code(), Some(1));
            assert_has(&read("log"), &format!("mounts stay in place signal={ender}"));
            sh("rm began");
        }
    });
}
