//! `inspect` and `clean` on a root that no manager runs on. `ci/e2e` has them beside a kubelet.

use std::process::Command;

use serde_json::Value;

use crate::block;
use crate::fixtures::{Loop, MEMORY, claim, local, pod, volume};
use crate::sandbox::{
    Running, Sandbox, assert_has, eventually, exists, isolated, isolated_as_root, read, sh, tree,
};

const SOURCES: [&str; 3] = ["--manifests", "manifests", "--no-runtime"];

/// Sets the pods up, and leaves the root as a kubelet would.
fn set_up_as_kubelet(node: &Sandbox) {
    node.once(&[], 0);
    sh("rm -r root/mountright root/pods/*/mountright.json");
}

/// Each finding's kind, and its place in the root.
#[track_caller]
fn findings(node: &Sandbox, flags: &[&str], code: i32) -> Vec<String> {
    let out = node.ask(&[&["inspect", "--json"], flags].concat(), code).out;
    let report: Value = serde_json::from_str(&out).unwrap();
    let root = format!("{}/root/", node.dir.display());
    let line = |it: &Value| {
        let [kind, path, risk, advice] =
            ["kind", "path", "risk", "advice"].map(|field| it[field].as_str().unwrap());
        assert!(!risk.is_empty() && !advice.is_empty());
        format!("{kind} {}", path.strip_prefix(&root).unwrap())
    };
    report["findings"].as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
fn clean(node: &Sandbox, flags: &[&str], code: i32) -> String {
    node.ask(&[&["clean"], &SOURCES[..], flags].concat(), code).out
}

#[test]
fn an_orphan_is_found_planned_and_removed_and_nobodys_file_is_lost() {
    isolated(|node| {
        sh("mkdir store; echo rows > store/table");
        node.put("data", &local("data", node.dir.join("store").display(), "ext4", ""));
        for name in ["gone", "live"] {
            node.put(name, &pod(name, &[("data", &claim("data")), ("cache", MEMORY)]));
        }
        set_up_as_kubelet(node);
        assert_eq!(findings(node, &SOURCES, 0), [""; 0]);
        assert_has(&clean(node, &[], 0), "There is nothing to clean.");

        node.delete("gone");
        let data = volume("gone", "local-volume", "data");
        sh(&format!(
            "mount --bind store {data}; cd root/pods/gone/volumes
             mkdir -p example.com~x/v; echo mine > example.com~x/v/file; echo too > \"$(printf 'a\\033b')\""
        ));
        let before = (tree("root"), node.mounts());
        let stacked = "stacked-mount pods/gone/volumes/kubernetes.io~local-volume/data";
        let stray = "stray-file pods/gone/volumes/a\x1bb";
        let unknown = "unknown-plugin pods/gone/volumes/example.com~x/v";
        assert_eq!(
            findings(node, &SOURCES, 1),
            ["orphaned-pod pods/gone", stray, unknown, stacked]
        );
        assert_eq!(findings(node, &[], 1), [stray, stacked]);
        let text = node.ask(&["inspect"], 1).out;
        assert_has(&text, "only what the disk shows");
        assert_has(&text, r"volumes/a\u{1b}b");
        assert_has(&clean(node, &[], 1), "Nothing was changed.");
        assert_eq!((tree("root"), node.mounts()), before);

        let live = tree("root/pods/live");
        let text = clean(node, &["--apply"], 0);
        assert!(text.contains("Moved to") && !text.contains("unstage"), "{text}");
        assert_eq!(sh("ls root root/pods"), "root:\npods\nquarantine\n\nroot/pods:\nlive");
        assert_eq!((tree("root/pods/live"), node.mounts().len()), (live, 2));
        assert_eq!(read("store/table"), "rows\n");
        assert_eq!(sh("find root/quarantine -type f -exec cat {} + | sort"), "mine\ntoo");
        assert_eq!(findings(node, &SOURCES, 0), [""; 0]);
    });
}

#[test]
fn clean_refuses_without_the_whole_truth_and_beside_another_mountright() {
    isolated(|node| {
        node.put("web", &pod("web", &[("cache", MEMORY)]));
        let daemon = node.start();
        eventually(|| node.mounts().len() == 1);
        let refusal = |flags: &[&str]| node.ask(&[&["clean", "--apply"], flags].concat(), 2).log;
        assert_has(&refusal(&SOURCES), "another mountright-node is using it");
        assert_has(&node.ask(&["inspect"], 0).out, "cleans it by itself");
        node.ask(&["hold", "web"], 0);
        drop(daemon);

        assert_has(&refusal(&["--no-runtime"]), "pass --kubeconfig or --manifests");
        assert_has(&refusal(&["--manifests", "manifests"]), "a live static pod");
        assert_has(&refusal(&["--manifests", "missing", "--no-runtime"]), "missing");
        node.put("web", "kind: [");
        assert_has(&refusal(&SOURCES), "web.yaml");
        node.delete("web");
        assert_has(
            &refusal(&["--manifests", "manifests", "--runtime-endpoint", "nobody"]),
            "nobody",
        );
        assert_has(&clean(node, &["--apply"], 0), "the pod's containers still run");
        sh("rm -r root/mountright/holds");
        sh("mkdir -p root/pods/web/volumes/kubernetes.io~iscsi/lun");
        assert_has(&clean(node, &["--apply"], 1), "only a kubelet can undo");
        sh("rm -r root/pods/web/volumes/kubernetes.io~iscsi; touch root/kubeadm-flags.env");
        assert_has(&refusal(&SOURCES), "this is a cluster's node");
        sh("rm root/kubeadm-flags.env; cd root; old=plugins/kubernetes.io/csi/pv/a/globalmount
            mkdir -p $old; mount -t tmpfs old $old");
        assert_has(&refusal(&SOURCES), "before 1.24");
        assert_has(&node.ask(&["inspect"], 0).out, "before 1.24");
        assert_eq!(node.mounts().len(), 2);
    });
}

#[test]
fn a_disk_and_a_loop_device_that_no_pod_has_are_released() {
    isolated_as_root(|node| {
        let (raw, disk) = (Loop::blank("raw", "8M"), Loop::blank("image", "16M"));
        block::want(node, &raw.path, &["raw"]);
        node.put("disk", &local("disk", &disk.path, "ext4", ""));
        node.put("db", &pod("db", &[("v", &claim("disk"))]));
        set_up_as_kubelet(node);
        assert_eq!(findings(node, &SOURCES, 0), [""; 0]);
        ["raw", "db"].into_iter().for_each(|name| node.delete(name));
        sh(&format!("umount {}; rm -r root/pods/*", volume("db", "local-volume", "disk")));

        let maps = "plugins/kubernetes.io~local-volume/volumeDevices/data";
        let expected = [
            "leaked-staging plugins/kubernetes.io/local-volume/mounts/disk".to_owned(),
            format!("leaked-staging {maps}"),
            format!("leaked-loop-device {maps}/raw"),
        ];
        assert_eq!(findings(node, &[], 1), expected);
        assert_eq!(findings(node, &SOURCES, 1), expected);
        clean(node, &["--apply"], 0);
        assert_eq!((node.pins(), node.mounts()), (vec![], vec![]));
        assert!(!exists("root/mountright"));
    });
}

#[test]
fn a_mount_that_hangs_or_is_dead_is_named_and_holds_nothing_up() {
    isolated_as_root(|node| {
        let (slot, folder) = ("pods/a/volumes/kubernetes.io~nfs/v", "pods/b");
        // Nobody answers these while the shell lives, and they are dead once it has gone.
        let script = format!(
            "mkdir -p root/{slot} root/{folder}; exec 3<>/dev/fuse 4<>/dev/fuse
             mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 mute root/{slot}
             mount -i -t fuse -o fd=4,rootmode=40000,user_id=0,group_id=0 mute root/{folder}
             exec sleep 600"
        );
        let server = Running(Command::new("sh").args(["-ec", &script]).spawn().unwrap());
        eventually(|| node.mounts().len() == 2);
        let expected = |kind| {
            [format!("{kind} {slot}"), format!("{kind} {folder}"), format!("unreadable {folder}")]
        };
        assert_eq!(findings(node, &[], 1), expected("hung-mount"));
        drop(server);
        assert_eq!(findings(node, &[], 1), expected("dead-mount"));
    });
}

#[test]
fn a_lost_record_is_recovered_from_the_mount_table_or_its_volume_is_kept() {
    isolated(|node| {
        let stage = |handle| {
            let digest = sh(&format!("printf {handle} | sha256sum | cut -c-64"));
            format!("plugins/kubernetes.io/csi/d.example/{digest}")
        };
        let (named, nameless) = (stage("vol-1"), stage("vol-2"));
        let slot = |name| format!("pods/{name}/volumes/kubernetes.io~csi/pv-{name}");
        for (stage, store, slot) in [(&named, "vol-1", slot("a")), (&nameless, "other", slot("b"))]
        {
            sh(&format!(
                "mkdir -p {store} root/{stage}/globalmount root/{slot}/mount; echo rows > {store}/table
                 mount --bind {store} root/{stage}/globalmount; mount --bind {store} root/{slot}/mount
                 : > root/{stage}/vol_data.json; : > root/{slot}/vol_data.json"
            ));
        }
        let text = node.ask(&[&["inspect"], &SOURCES[..]].concat(), 1).out;
        assert_eq!(text.matches("The volume is kubernetes.io/csi/d.example^vol-1.").count(), 2);
        assert_eq!(text.matches("Nothing else names the volume.").count(), 2);

        let text = clean(node, &["--apply"], 1);
        assert_has(&text, &format!("{}: a CSI record is lost", slot("b")));
        assert_has(&text, "stays reserved");
        assert_eq!(read(format!("root/{nameless}/globalmount/table")), "rows\n");
        assert!(exists(format!("root/{}/vol_data.json", slot("b"))));
    });
}
