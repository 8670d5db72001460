//! A container's mounts, devices and groups.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use super::{ask, ask_json};
use crate::fixtures::{Loop, MEMORY, claim, local, object, pod, volume};
use crate::sandbox::{
    Running, Sandbox, assert_has, eventually, isolated, isolated_as_root, read, sh,
};

/// A daemon with the ready pod `web`, whose container `app` has the fields `container`.
fn ready(node: &Sandbox, container: &str, volumes: &[(&str, &str)], security: &str) -> Running {
    let volumes = volumes.iter().map(|(name, source)| format!("{{name: {name}, {source}}}"));
    let volumes = volumes.collect::<Vec<_>>().join(", ");
    let spec = format!(
        "spec: {{securityContext: {{{security}}}, volumes: [{volumes}], \
         containers: [{{name: app, image: app, {container}}}]}}"
    );
    node.put("web", &object("Pod", "web, uid: web", &spec));
    let daemon = node.start();
    ask("wait web --timeout 20s", 0);
    daemon
}

/// Each mount's destination and options.
fn options(answer: &Value) -> Vec<String> {
    let line = |mount: &Value| {
        let options: Vec<String> = serde_json::from_value(mount["options"].clone()).unwrap();
        format!("{} {}", mount["destination"].as_str().unwrap(), options.join(","))
    };
    answer["mounts"].as_array().unwrap().iter().map(line).collect()
}

fn source(answer: &Value, index: usize) -> String {
    answer["mounts"][index]["source"].as_str().unwrap().to_owned()
}

#[test]
fn a_whole_volume_is_an_oci_bind_mount() {
    isolated(|node| {
        let mounts = "volumeMounts: [{name: v, mountPath: /v}]";
        let _daemon = ready(node, mounts, &[("v", MEMORY)], "supplementalGroups: [7]");
        let source = node.dir.join(volume("web", "empty-dir", "v"));
        let options = ["rbind", "rprivate", "rw"];
        let expected = json!({
            "mounts": [{"source": source, "destination": "/v", "type": "bind", "options": options}],
            "devices": [], "deviceRules": [], "supplementalGroups": [7],
        });
        assert_eq!(ask_json("mounts web app", 0), expected);
        let text = format!("mount   /v  {}  rbind,rprivate,rw\ngroup   7\n", source.display());
        assert_eq!(ask("mounts default/web app", 0).out, text);
    });
}

#[test]
fn parents_come_first_and_each_mount_has_its_access_and_propagation() {
    isolated(|node| {
        sh("mkdir data");
        node.put("data", &local("data", node.dir.join("data").display(), "ext4", ""));
        node.put("conf", &object("ConfigMap", "conf", "data: {a: b}"));
        let container = "securityContext: {privileged: true}, volumeMounts: [\
            {name: v, mountPath: /a/b/c, readOnly: true},\
            {name: v, mountPath: /a/b, readOnly: true, recursiveReadOnly: Enabled},\
            {name: v, mountPath: /maybe, readOnly: true, recursiveReadOnly: IfPossible},\
            {name: host, mountPath: /a, mountPropagation: HostToContainer},\
            {name: host, mountPath: /both, mountPropagation: Bidirectional},\
            {name: conf, mountPath: /conf, readOnly: false},\
            {name: data, mountPath: /data}]";
        let host = format!("hostPath: {{path: '{}/bin'}}", node.dir.display());
        let data = "persistentVolumeClaim: {claimName: data, readOnly: true}";
        let volumes =
            [("v", MEMORY), ("host", &host), ("conf", "configMap: {name: conf}"), ("data", data)];
        let _daemon = ready(node, container, &volumes, "");
        let answer = ask_json("mounts web app", 0);
        let expected = [
            "/maybe rbind,rprivate,ro,rro",
            "/a rbind,rslave,rw",
            "/both rbind,rshared,rw",
            "/conf rbind,rprivate,ro",
            "/data rbind,rprivate,ro",
            "/a/b rbind,rprivate,ro,rro",
            "/a/b/c rbind,rprivate,ro",
        ];
        assert_eq!(options(&answer), expected);
        assert_eq!(source(&answer, 1), format!("{}/bin", node.dir.display()));
    });
}

#[test]
fn sub_paths_are_bound_once_with_the_callers_variables_before_the_pods() {
    isolated(|node| {
        let container = "env: [{name: WHO, value: pod}], volumeMounts: [\
            {name: v, mountPath: /a, subPath: fixed},\
            {name: v, mountPath: /b, subPathExpr: '$(WHO)/$(IP)'}]";
        let _daemon = ready(node, container, &[("v", MEMORY)], "");
        assert_has(&ask("mounts web app", 2).log, "IP");
        let log = ask("mounts web app --env IP=../hunter2", 2).log;
        assert!(log.contains("..") && !log.contains("hunter2"), "{log}");
        assert_eq!(node.mounts().len(), 1);

        let top = volume("web", "empty-dir", "v");
        for (flags, part) in [("", "pod/a=b"), ("", "pod/a=b"), (" --env WHO=caller", "caller/a=b")]
        {
            let answer = ask_json(&format!("mounts web app --env IP=a=b{flags}"), 0);
            let binds = node.dir.join("root/pods/web/volume-subpaths/v/app");
            for (index, part) in ["fixed", part].into_iter().enumerate() {
                assert_eq!(source(&answer, index), format!("{}/{index}", binds.display()));
                fs::write(source(&answer, index) + "/file", part).unwrap();
                assert_eq!(read(format!("{top}/{part}/file")), part);
            }
            assert_eq!(node.mounts().len(), 3);
        }
        node.delete("web");
        ask("wait web --gone", 0);
        assert_eq!(node.mounts(), [""; 0]);
    });
}

#[test]
fn a_sub_path_that_fails_says_why_and_is_tried_again_when_asked() {
    isolated(|node| {
        let container = "volumeMounts: [{name: v, mountPath: /a, subPath: part}]";
        let _daemon = ready(node, container, &[("v", MEMORY)], "");
        let part = volume("web", "empty-dir", "v/part");
        sh(&format!("ln -s \"$PWD/bin\" {part}"));
        assert_has(&ask("mounts web app", 1).log, "cannot prepare the subPath of /a: ");
        assert_eq!(node.mounts().len(), 1);
        fs::remove_file(part).unwrap();
        ask("mounts web app", 0);
        assert_eq!(node.mounts().len(), 2);
    });
}

#[test]
fn mounts_are_refused_with_the_reason() {
    isolated(|node| {
        node.put("late", &pod("late", &[("conf", "configMap: {name: conf}")]));
        let _daemon = ready(node, "volumeMounts: []", &[], "");
        let failure = ask_json("mounts late app", 1);
        assert_eq!(failure["error"], "notReady");
        assert_has(failure["message"].as_str().unwrap(), "pod default/late is not ready: conf: ");
        assert_has(&ask("mounts web db", 2).log, "has no container \"db\"; it has: app");
        assert_has(&ask("mounts db app", 2).log, "no pod db is listed");
    });
}

#[test]
fn groups_are_the_pods_own_its_fs_group_and_its_volumes() {
    isolated_as_root(|node| {
        sh("mkdir data");
        let gid = "name: data, annotations: {pv.beta.kubernetes.io/gid: '30'}";
        let data = local("data", node.dir.join("data").display(), "ext4", "");
        node.put("data", &data.replacen("name: data", gid, 1));
        let (mounts, volumes) = ("volumeMounts: [{name: v, mountPath: /v}]", claim("data"));
        let _daemon =
            ready(node, mounts, &[("v", &volumes)], "fsGroup: 20, supplementalGroups: [10]");
        assert_eq!(ask_json("mounts web app", 0)["supplementalGroups"], json!([10, 20, 30]));
    });
}

#[test]
fn a_block_volume_is_an_oci_device_with_its_rule() {
    isolated_as_root(|node| {
        let disks = [("rw", Loop::blank("rw.img", "1M")), ("ro", Loop::blank("ro.img", "1M"))];
        for (name, disk) in &disks {
            let objects = local(name, &disk.path, "ext4", "");
            let objects = objects.replace("  accessModes", "  volumeMode: Block\n  accessModes");
            node.put(name, &objects.replace("{accessModes", "{volumeMode: Block, accessModes"));
        }
        let container =
            "volumeDevices: [{name: a, devicePath: /dev/a}, {name: b, devicePath: /dev/b}]";
        let volumes = [("a", &*claim("rw")), ("b", &claim("ro, readOnly: true"))];
        let _daemon = ready(node, container, &volumes, "");
        let answer = ask_json("mounts web app", 0);
        for (index, (path, access)) in [("/dev/a", "rwm"), ("/dev/b", "r")].into_iter().enumerate()
        {
            let found = fs::metadata(&disks[index].1.path).unwrap();
            let minor = nix::sys::stat::minor(found.rdev());
            let device = json!({
                "path": path, "type": "b", "major": 7, "minor": minor,
                "fileMode": found.mode() & 0o777, "uid": found.uid(), "gid": found.gid(),
            });
            assert_eq!(answer["devices"][index], device);
            let rule =
                json!({"allow": true, "type": "b", "major": 7, "minor": minor, "access": access});
            assert_eq!(answer["deviceRules"][index], rule);
        }
        node.delete("web");
        ask("wait web --gone", 0);
    });
}

#[test]
fn the_status_has_the_size_asked_for_and_the_size_measured() {
    isolated_as_root(|node| {
        let disk = Loop::blank("image", "32M");
        node.put("data", &local("data", &disk.path, "ext4", "").replace("1Gi", "32Mi"));
        let _daemon =
            ready(node, "volumeMounts: [{name: v, mountPath: /v}]", &[("v", &claim("data"))], "");
        let volume = || ask_json("status", 0)["pods"][0]["volumes"][0].clone();
        eventually(|| volume()["reportedSize"] == 32 << 20);
        assert_eq!(volume()["size"], 32 << 20);
        assert_has(&ask("status", 0).out, "/data (33554432 bytes)\n");
        node.delete("web");
        ask("wait web --gone", 0);
    });
}
