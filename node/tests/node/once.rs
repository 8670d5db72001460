//! What a single run prints, and how it exits.

use serde_json::{Value, json};

use crate::fixtures::{MEMORY, claim, pod, volume};
use crate::sandbox::{Ran, assert_has, exists, isolated};

#[test]
fn each_pods_volumes_are_printed_as_text_or_json() {
    isolated(|node| {
        assert_eq!(node.once(&[], 0).out, "no pods\n");
        node.put("web", &pod("web", &[("mem", MEMORY)]));
        let path = node.dir.join(volume("web", "empty-dir", "mem"));
        let ran = node.once(&[], 0);
        assert_eq!(ran.out, format!("default/web: ready\n  mem  {}\n", path.display()));
        assert_eq!(ran.log, "");

        let status: Value = serde_json::from_str(&node.once(&["--json"], 0).out).unwrap();
        let volumes = json!([{
            "name": "mem", "path": path, "ready": true, "reason": null,
            "waitingFor": null, "lastError": null, "size": null, "reportedSize": null,
        }]);
        let web = json!({
            "name": "default/web", "uid": "web", "ready": true, "held": false, "reason": null,
            "volumes": volumes, "unsupported": [], "errors": [],
        });
        let expected = json!({
            "pods": [web], "holds": [], "leftovers": [], "unfinished": [],
            "manifestsRead": true, "manifestErrors": [], "skippedKinds": [], "apiErrors": [],
        });
        assert_eq!(status, expected);
    });
}

#[test]
fn a_volume_that_cannot_be_ready_exits_1_with_the_reason_and_stops_no_other() {
    isolated(|node| {
        let volumes = [("a", "configMap: {name: absent}"), ("b", &claim("unknown")), ("c", MEMORY)];
        node.put("web", &pod("web", &volumes));
        let ran = node.once(&[], 1);
        assert_has(&ran.out, "default/web: not ready");
        assert_has(&ran.out, "ConfigMap default/absent does not exist");
        assert_has(&ran.out, "unknown");
        assert_eq!(node.mounts().len(), 1);
    });
}

#[test]
fn a_bad_manifest_exits_2_though_the_good_ones_are_set_up() {
    isolated(|node| {
        node.put("web", &pod("web", &[("mem", MEMORY)]));
        node.put("bad", "apiVersion: v1\nkind: Pod\nmetadata: a: b\n");
        let ran = node.once(&[], 2);
        assert_has(&ran.log, "manifests/bad.yaml:3: ");
        assert_has(&ran.out, "default/web: ready");
    });
}

#[test]
fn bad_usage_exits_2_and_help_has_an_example() {
    isolated(|node| {
        node.once(&["--timeout", "soon"], 2);
        node.once(&["--node-name", ""], 2);
        assert!(!exists("root"));
        let help = Ran::from(node.command("manifests", &["--help"]).output().unwrap());
        assert_has(&help.out, "mountright-node run --root-dir /var/lib/mountright");
    });
}
