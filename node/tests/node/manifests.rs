//! The manifest folder as a source of pods: only a real deletion tears anything down.

use std::fs::{self, File};
use std::io::Write;

use crate::fixtures::{MEMORY, object, pod, volume};
use crate::sandbox::{
    Ran, Running, Sandbox, assert_has, await_log, eventually, exists, isolated,
    let_deletions_happen, read, sh,
};

const PRECIOUS: &str = "root/pods/web/volumes/kubernetes.io~empty-dir/mem/precious";

fn web() -> String {
    pod("web", &[("mem", MEMORY)])
}

/// Starts the daemon, and puts a file in `web` that any teardown would lose.
fn start_with_data(node: &Sandbox) -> Running {
    let daemon = node.start();
    await_log("default/web (web) is ready");
    fs::write(PRECIOUS, "").unwrap();
    daemon
}

#[test]
fn a_file_that_breaks_tears_nothing_down_until_it_is_mended() {
    isolated(|node| {
        node.put("web", &web());
        node.put("other", &pod("other", &[("mem", MEMORY)]));
        let _daemon = start_with_data(node);
        await_log("default/other (other) is ready");
        node.put("web", "kind: Pod\nmetadata: {name: [\n");
        await_log("manifests/web.yaml:");
        node.put("web", "");
        await_log("web.yaml: the file is empty");
        sh("ln -sf nowhere manifests/web.yaml");
        await_log("web.yaml: cannot be read");

        // The pod may have moved into the broken file. New pods need not wait.
        node.delete("other");
        node.put("new", &pod("new", &[("mem", MEMORY)]));
        await_log("default/new (new) is ready");
        let_deletions_happen();
        assert_eq!(node.mounts().len(), 3);

        fs::write("manifests/nowhere", web()).unwrap();
        eventually(|| !exists("root/pods/other"));
        assert!(exists(PRECIOUS));
    });
}

#[test]
fn a_broken_empty_unreadable_or_doubled_file_at_the_start_tears_nothing_down() {
    isolated(|node| {
        node.put("settings", &(object("ConfigMap", "settings", "data: {a: one}") + &web()));
        node.put("reader", &pod("reader", &[("v", "configMap: {name: settings, optional: true}")]));
        node.once(&[], 0);
        fs::write(PRECIOUS, "").unwrap();
        for (spoil, complaint) in [
            ("echo '{' > settings.yaml", "settings.yaml:"),
            ("touch settings.yaml", "settings.yaml: the file is empty"),
            ("ln -s nowhere settings.yaml", "settings.yaml: cannot be read"),
            ("cp reader.yaml settings.yaml", "settings.yaml"),
        ] {
            sh(&format!("cd manifests; rm -f settings.yaml; {spoil}"));
            let ran = node.once(&[], 2);
            assert_has(&ran.log, complaint);
            assert_has(&ran.out, "kept: pod web");
            assert_eq!(read(volume("reader", "configmap", "v/a")), "one", "{spoil}");
            assert!(exists(PRECIOUS), "{spoil}");
        }
    });
}

#[test]
fn two_files_that_define_one_object_are_both_named_and_change_nothing() {
    isolated(|node| {
        let settings = |value| object("ConfigMap", "settings", &format!("data: {{a: {value}}}"));
        node.put("m", &settings("one"));
        node.put("web", &pod("web", &[("mem", MEMORY), ("v", "configMap: {name: settings}")]));
        let _daemon = start_with_data(node);
        node.put("a", &(settings("two") + &pod("web", &[])));
        await_log("a.yaml");
        let_deletions_happen();
        assert!(read("log").lines().any(|line| line.contains("a.yaml") && line.contains("m.yaml")));
        assert_eq!(read(volume("web", "configmap", "v/a")), "one");
        assert!(exists(PRECIOUS));
    });
}

#[test]
fn renaming_a_file_or_saving_it_as_an_editor_does_is_no_deletion() {
    isolated(|node| {
        node.put("web", &web());
        let _daemon = start_with_data(node);
        for _ in 0..100 {
            fs::rename("manifests/web.yaml", "manifests/a.yaml").unwrap();
            fs::rename("manifests/a.yaml", "manifests/web.yaml").unwrap();
        }
        fs::rename("manifests/web.yaml", "manifests/web.yaml~").unwrap();
        std::thread::sleep(std::time::Duration::from_millis(20));
        node.put("web", &web());
        let_deletions_happen();
        assert!(exists(PRECIOUS));
        node.delete("web");
        eventually(|| !exists("root/pods/web"));
    });
}

#[test]
fn a_file_is_not_read_until_it_is_closed() {
    isolated(|node| {
        node.put("web", &web());
        let _daemon = start_with_data(node);
        let mut file = File::create("manifests/web.yaml").unwrap();
        file.write_all(pod("first", &[]).as_bytes()).unwrap();
        node.put("other", &pod("other", &[]));
        await_log("default/other (other) is ready");
        let_deletions_happen();
        assert!(exists(PRECIOUS) && !exists("root/pods/first"));
        file.write_all(web().as_bytes()).unwrap();
        drop(file);
        await_log("default/first (first) is ready");
        assert!(exists(PRECIOUS));
    });
}

#[test]
fn a_swapped_link_is_followed_as_in_a_mounted_config_map() {
    isolated(|node| {
        sh("cd manifests; mkdir ..1 ..2; ln -s ..1 ..data; ln -s ..data/pods.yaml pods.yaml");
        node.put("..1/pods", &(web() + &pod("old", &[])));
        node.put("..2/pods", &(web() + &pod("new", &[])));
        let _daemon = start_with_data(node);
        sh("cd manifests; ln -s ..2 ..next; mv -T ..next ..data; rm -r ..1");
        eventually(|| exists("root/pods/new") && !exists("root/pods/old"));
        assert!(exists(PRECIOUS));
    });
}

#[test]
fn a_folder_that_is_removed_tears_nothing_down_and_its_replacement_is_watched() {
    isolated(|node| {
        node.put("web", &web());
        let _daemon = start_with_data(node);
        fs::remove_dir_all("manifests").unwrap();
        await_log("manifests: cannot be read");
        let_deletions_happen();
        assert!(exists(PRECIOUS));

        fs::create_dir("manifests").unwrap();
        node.put("web", &web());
        node.put("new", &pod("new", &[]));
        await_log("default/new (new) is ready");
        sh("mkdir next; cp manifests/web.yaml next; mv manifests last; mv next manifests");
        eventually(|| !exists("root/pods/new"));
        assert!(exists(PRECIOUS));
    });
}

#[test]
fn a_change_is_seen_even_if_its_event_is_lost() {
    isolated(|node| {
        node.put("web", &web());
        let daemon = start_with_data(node);
        daemon.signal(nix::sys::signal::Signal::SIGSTOP);
        let queue: usize = read("/proc/sys/fs/inotify/max_queued_events").trim().parse().unwrap();
        (0..queue).for_each(|number| fs::write(format!("manifests/{number}"), "").unwrap());
        node.put("new", &pod("new", &[]));
        daemon.signal(nix::sys::signal::Signal::SIGCONT);
        await_log("default/new (new) is ready");
    });
}

#[test]
fn a_missing_or_wrong_folder_retires_nothing_but_another_spelling_does() {
    isolated(|node| {
        node.put("web", &web());
        node.once(&[], 0);
        sh("mv manifests away; mkdir wrong");
        node.once(&[], 2);
        let run = |folder| Ran::from(node.command(folder, &["--once"]).output().unwrap());
        let wrong = run("wrong");
        assert_eq!(wrong.code, 0);
        assert_has(&wrong.out, "kept: pod web: only its own source");
        assert_eq!(node.mounts().len(), 1);

        sh("mkdir manifests; ln -s manifests alias");
        assert_eq!(run("wrong/../alias/").code, 0);
        assert!(!exists("root/pods/web"));
    });
}

#[test]
fn skipped_kinds_and_unbuilt_features_are_named() {
    isolated(|node| {
        let own_users = web().replace("spec:\n", "spec:\n  hostUsers: false\n");
        node.put("all", &(object("Service", "a", "") + &object("Endpoints", "a", "") + &own_users));
        let log = node.once(&[], 0).log;
        assert_has(&log, "skipped kinds: Endpoints, Service");
        assert_has(&log, "hostUsers");
    });
}
