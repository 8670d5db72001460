//! What a node does with a disk that is elsewhere, late or no longer wanted.

use std::fs;
use std::os::unix::fs::FileExt;
use std::process::Command;

use serde_json::json;

use crate::harness::{
    CLAIM, Fate, Server, Story, gibibytes_at, linger, pod, read, run, until, until_none,
};
use crate::life::{Life, Stage};

#[test]
fn a_disk_is_never_taken_from_another_instance() {
    Story::run(|story| {
        let mut life = Life::new(story, "demo", Fate::Spared);
        life.pass(Stage::Provision);
        life.pass(Stage::Mount);
        let attachment = story.cloud.volume(&life.volume)["attachments"].take();

        life.b.schedule("rival", "data");
        story.await_warning("rival", "FailedAttachVolume", &[&Server::A.id()]);
        life.b.daemon.restart_after(|| story.api.remove_pod("rival"));
        linger();
        until_none(|| story.leftovers_on(Server::B));
        assert_eq!(story.cloud.volume(&life.volume)["attachments"], attachment);

        life.pass(Stage::Move);
        life.pass(Stage::Delete);
    });
}

#[test]
fn a_disk_stays_attached_while_someone_else_has_it_mounted() {
    Story::run(|story| {
        let node = story.node(Server::A, "demo", Fate::Spared);
        let (volume, foreign) = (story.cloud.create(&json!({})), story.path("foreign"));
        node.place(pod("web", json!({"cinder": {"volumeID": volume}})));
        fs::create_dir(&foreign).unwrap();
        run(Command::new("mount").args(["--bind", &node.await_mount("web"), &foreign]));
        story.api.remove_pod("web");
        until("the wait is logged", || node.daemon.log().contains("exclusively"));
        assert_eq!(story.cloud.volume(&volume)["status"], "in-use");

        run(Command::new("umount").arg(&foreign));
        story.cloud.await_status(&volume, "available");
        story.cloud.delete(&volume);
        story.await_clean();
    });
}

#[test]
fn an_attachment_that_ends_after_its_pod_and_its_daemon_is_undone() {
    Story::run(|story| {
        let mut node = story.node(Server::A, "demo", Fate::Spared);
        let volume = story.cloud.create(&json!({}));
        story.cloud.set("hold-attach");
        story.cloud.set("hold-detach");
        node.place(pod("brief", json!({"cinder": {"volumeID": volume}})));
        story.cloud.await_hit("hold-attach");
        node.daemon.restart_after(|| story.api.remove_pod("brief"));
        linger();
        story.cloud.clear("hold-attach");
        story.cloud.await_hit("hold-detach");
        story.cloud.clear("hold-detach");
        story.cloud.await_status(&volume, "available");
        story.cloud.delete(&volume);
        story.await_clean();
    });
}

#[test]
fn a_claim_keeps_its_size_until_its_device_has_grown() {
    Story::run(|story| {
        let mut life = Life::new(story, "demo", Fate::Spared);
        life.pass(Stage::Provision);
        life.pass(Stage::Mount);
        story.cloud.set("fail-grow");
        life.begin(Stage::Grow);
        story.cloud.await_hit("fail-grow");
        story.await_warning("first", "VolumeResizeFailed", &["has not grown"]);
        assert_eq!(story.capacity("data"), "1Gi");

        // It is plugged in afresh, at its true size.
        life.begin(Stage::Move);
        let mount = life.b.await_mount("second");
        until("the claim has grown", || story.capacity("data") == "2Gi");
        assert_eq!(gibibytes_at(&mount), 2);
        life.pass(Stage::Delete);
    });
}

#[test]
fn a_block_claim_moves_with_its_bytes_and_grows() {
    Story::run(|story| {
        let life = Life::new(story, "demo", Fate::Spared);
        story.claim("raw", json!({"volumeMode": "Block"}));
        story.await_bound("raw");
        assert!(story.bound("raw").unwrap()["spec"]["cinder"]["fsType"].is_null());
        let [first, second] = ["first", "second"].map(|name| {
            let mut pod = pod(name, json!({"persistentVolumeClaim": {"claimName": "raw"}}));
            let container = &mut pod["spec"]["containers"][0];
            container["volumeMounts"].take();
            container["volumeDevices"] = json!([{"name": "data", "devicePath": "/dev/data"}]);
            pod
        });
        let open = |given: serde_json::Value| {
            let [major, minor] = ["major", "minor"].map(|it| &given["devices"][0][it]);
            let uevent = read(format!("/sys/dev/block/{major}:{minor}/uevent"));
            let name = uevent.lines().find_map(|it| it.strip_prefix("DEVNAME=")).unwrap();
            fs::File::options().read(true).write(true).open(format!("/dev/{name}")).unwrap()
        };

        life.a.place(first);
        let device = open(life.a.await_given("first"));
        device.write_all_at(b"raw", 4096).and_then(|()| device.sync_all()).unwrap();
        drop(device);
        story.api.remove_pod("first");
        life.b.place(second);
        let (device, mut bytes) = (open(life.b.await_given("second")), [0; 3]);
        device.read_exact_at(&mut bytes, 4096).unwrap();
        assert_eq!(&bytes, b"raw");

        story.ask_for("raw", "2Gi");
        until("the claim has grown", || story.capacity("raw") == "2Gi");
        until("the device has grown", || device.read_exact_at(&mut bytes, 3 << 29).is_ok());
        drop(device);
        story.api.remove_pod("second");
        story.api.delete(CLAIM, "raw");
        story.await_clean();
    });
}
