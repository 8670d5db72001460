//! Cinder volumes from a folder of manifests, with no cluster.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::harness::{Fate, Node, Server, Story, pod, read, until};

fn node<'a>(story: &'a Story, server: Server, cloud: &str, by_id: &str) -> Node<'a> {
    let folder = story.path(&format!("{}-manifests", server.name()));
    fs::create_dir(&folder).unwrap();
    let instance = ["--os-cloud", cloud, "--instance-id", &server.id(), "--by-id-dir", by_id];
    story.node_with(server, &[&["--manifests", &folder], &instance[..]].concat(), Fate::Spared)
}

#[test]
fn a_volume_moves_from_one_folder_to_another() {
    Story::run(|story| {
        let [mut a, b] = Server::BOTH.map(|it| node(story, it, "demo", &it.by_id_dir()));
        let volume = story.cloud.create(&json!({}));
        let inline = pod("writer", json!({"cinder": {"volumeID": volume}}));
        story.put("a-manifests/pod.json", &inline.to_string());
        fs::write(a.await_mount("writer") + "/file", "kept").unwrap();
        a.daemon.restart_after(|| fs::remove_file(story.path("a-manifests/pod.json")).unwrap());

        let reader = pod("reader", json!({"persistentVolumeClaim": {"claimName": "data"}}));
        let manifests = format!(
            "{reader}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{name: data}}
spec: {{volumeName: disk}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {{name: disk}}
spec: {{cinder: {{volumeID: {volume}, readOnly: true}}, mountOptions: [noatime]}}
"
        );
        story.put(
            "b-manifests/all.yaml",
            &manifests.replace(r#""claimName""#, r#""readOnly":true,"claimName""#),
        );
        let mount = b.await_mount("reader");
        assert_eq!(read(format!("{mount}/file")), "kept");
        let mounts = Story::mounts_in(&story.root(Server::B));
        assert!(
            mounts.len() == 2 && mounts.iter().all(|it| it.contains(" ext4 ro,noatime")),
            "{mounts:?}"
        );

        fs::remove_file(story.path("b-manifests/all.yaml")).unwrap();
        story.cloud.await_status(&volume, "available");
        story.cloud.delete(&volume);
        story.await_clean();
    });
}

#[test]
fn a_link_that_leads_to_another_disk_is_not_believed_and_udev_is_asked() {
    Story::run(|story| {
        let by_id = story.path("by-id");
        fs::create_dir(&by_id).unwrap();
        let node = node(story, Server::A, "demo", &by_id);
        let [wanted, other] = [(); 2].map(|()| story.cloud.create(&json!({})));
        story.cloud.attach(&other, Server::A);
        let link = format!("{by_id}/scsi-0QEMU_QEMU_HARDDISK_{wanted}");
        symlink(Server::A.link(&other), &link).unwrap();

        let inline = pod("web", json!({"cinder": {"volumeID": wanted}}));
        story.put("a-manifests/pod.json", &inline.to_string());
        node.await_status("its disk has not appeared");
        assert!(read(story.path("bin/udevadm.calls")).starts_with("trigger\nsettle\n"));
        fs::remove_file(&link).and_then(|()| symlink(Server::A.link(&wanted), &link)).unwrap();
        let mount = node.await_mount("web");
        let device = fs::canonicalize(&link).unwrap();
        assert!(Story::mounts_in(&mount)[0].starts_with(&format!("{} ", device.display())));

        fs::remove_file(story.path("a-manifests/pod.json")).unwrap();
        story.cloud.await_status(&wanted, "available");
        // The node did not attach that one, so it is not the node's to detach.
        story.cloud.detach(&other, Server::A);
        [wanted, other].iter().for_each(|it| story.cloud.delete(it));
        story.await_clean();
    });
}

#[test]
fn a_node_with_a_wrong_password_says_so_and_attaches_nothing() {
    Story::run(|story| {
        story.put("secure.yaml", "clouds: {demo: {auth: {password: mistyped}}}");
        let node = node(story, Server::A, "demo", &Server::A.by_id_dir());
        let volume = story.cloud.create(&json!({}));
        let inline = pod("web", json!({"cinder": {"volumeID": volume}}));
        story.put("a-manifests/pod.json", &inline.to_string());
        node.await_status("the credentials are not accepted");
        assert_eq!(story.cloud.volume(&volume)["status"], "available");
        assert!(!node.daemon.log().contains("mistyped"));

        story.put("secure.yaml", "");
        until("the right password is taken up", || node.given("web").is_some());
        fs::remove_file(story.path("a-manifests/pod.json")).unwrap();
        story.cloud.await_status(&volume, "available");
        story.cloud.delete(&volume);
        story.await_clean();
    });
}
