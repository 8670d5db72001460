//! `capture`, and what the checker makes of its file.

use mountright_model::{CsiVolume, DriverName, VolumeHandle, layout};
use mountright_sim::{Check, Scenario, World};
use serde_json::{Value, json};

use crate::fixtures::{MEMORY, claim, local, object, pod, volume};
use crate::sandbox::{Sandbox, assert_has, isolated, read, sh, tree};

const CAPTURE: [&str; 4] = ["capture", "--manifests", "manifests", "--no-runtime"];

/// Stages a CSI volume as a kubelet would, and returns its folder.
fn stage(handle: &str) -> String {
    let driver = DriverName::new("d.example.com").unwrap();
    let volume = CsiVolume { driver, handle: VolumeHandle::new(handle).unwrap() };
    let dir = format!("root/{}", layout::stage_dir(&volume.stage_folder()).as_str());
    sh(&format!("mkdir -p {dir}/globalmount; mount -t tmpfs hunter2 {dir}/globalmount"));
    let record = json!({"driverName": "d.example.com", "volumeHandle": handle});
    std::fs::write(format!("{dir}/vol_data.json"), record.to_string()).unwrap();
    dir
}

/// A healthy pod, and around it what a kubelet leaves. All that is secret says `hunter2`.
fn damage(node: &Sandbox) {
    sh("mkdir store; echo hunter2 > store/hunter2");
    let volumes = [("key", "secret: {secretName: key}"), ("data", &claim("data"))];
    let secret = object("Secret", "key", "stringData: {hunter2: hunter2}");
    let data = local("data", node.dir.join("store").display(), "ext4", "noatime");
    node.put("web", &(pod("web", &volumes) + &secret + &data));
    node.once(&[], 0);
    assert_eq!(read(volume("web", "secret", "key") + "/hunter2"), "hunter2");

    stage("leaked-hunter2");
    let (staged, lost) = (stage("lost-hunter2"), volume("old", "csi", "pv"));
    sh(&format!(
        "mkdir -p {lost}/mount root/pods/old/volumes/example.com~x/v
         mount --bind {staged}/globalmount {lost}/mount
         : > {lost}/vol_data.json
         echo hunter2 > {lost}/hunter2"
    ));
}

#[test]
fn a_damaged_root_is_captured_with_its_damage_and_without_its_secrets() {
    isolated(|node| {
        damage(node);
        let before = (tree("root"), node.mounts());
        let yaml = node.ask(&CAPTURE, 0).out;
        let json = node.ask(&[&CAPTURE[..], &["--json"]].concat(), 0).out;
        assert_eq!((tree("root"), node.mounts()), before);
        for text in [&yaml, &json] {
            assert!(!text.contains("hunter2") && !text.contains("noatime"), "{text}");
        }

        let Value::Object(world) = serde_json::from_str(&json).unwrap() else { panic!("{json}") };
        let pods = Vec::from_iter(world["pods"].as_object().unwrap().values());
        let [web, last, old] = pods[..] else { panic!("{yaml}") };
        let healthy = json!({
            "source": "files", "start": "running", "writes": ["data"], "reads": ["default-web.key"],
        });
        assert_eq!(*web, healthy);
        assert_eq!(last["found"], json!(["deleted", "no-folder"]));
        assert_eq!(old["found"], json!(["deleted", "stopped", "unknown-folder"]));
        assert_eq!(old["found-in"], json!({"pv": ["empty-record", "stray-beside-record"]}));
        assert_eq!(world["volumes"]["pv"], json!({"kind": "csi"}));
        assert_eq!(world["volumes"]["data"], json!({"kind": "local-directory"}));
    });
}

#[test]
fn a_captured_root_checks_and_replays() {
    isolated(|node| {
        damage(node);
        assert_eq!(node.ask(&[&CAPTURE[..], &["--out", "node.yaml"]].concat(), 0).out, "");
        let split = World::read("node.yaml").unwrap().split().unwrap();
        assert_eq!((split.worlds.len(), split.unchecked.len()), (5, 0), "{}", read("node.yaml"));
        split.worlds.into_iter().for_each(|world| Check::new(world).run().assert_holds());
        let replay = Scenario::settling("node.yaml", split.sample).replay().unwrap();
        assert!(replay.passed(), "{}", replay.transcript);
        assert_has(&replay.transcript, "The node has settled");
    });
}

#[test]
fn any_name_is_made_valid_and_what_no_world_has_is_said() {
    isolated(|node| {
        sh("mkdir root");
        World::parse("empty", &node.ask(&["capture"], 0).out).unwrap();

        node.put("web", &pod("web", &[("mem", MEMORY), ("disk", &claim("unknown"))]));
        for name in ["a b", "a:b", "a\n#b", "null", "1e3", "…"] {
            std::fs::create_dir_all(volume(name, "empty-dir", "v")).unwrap();
        }
        sh("mkdir root/other; mount -t tmpfs other root/other");
        let split = World::parse("odd", &node.ask(&CAPTURE, 0).out).unwrap().split().unwrap();
        assert_has(&split.notes[0], "7 pod(s) with 7 volume(s) make 2 distinct shape(s)");
        let left_out =
            ["disk of default-web: it is unsupported or unresolved", "the mount at other"];
        assert_eq!(split.unchecked, left_out);

        let ran = node.ask(&["capture", "--out", "nowhere/node.yaml"], 2);
        assert_has(&ran.log, "cannot write nowhere/node.yaml");
    });
}
