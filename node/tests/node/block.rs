//! Raw block volumes: a link, a bind and a loop device for each pod, and none of them left behind.

use mountright_model::{Effect, Entry, ErrorKind, FileKind, FileName, MountMatch, Outcome, Store};
use mountright_node::Objects;

use crate::effects::{failure, inspect, path, spec};
use crate::fixtures::{Loop, claim, local, pod};
use crate::sandbox::{Sandbox, assert_has, eventually, exists, isolated_as_root, read, sh, tree};

const MAPS: &str = "plugins/kubernetes.io~local-volume/volumeDevices";

pub(crate) fn want(node: &Sandbox, device: &str, pods: &[&str]) {
    let volume = local("data", device, "ext4", "");
    let volume = volume.replace("  local:", "  volumeMode: Block\n  local:");
    node.put("data", &volume.replace("volumeName", "volumeMode: Block, volumeName"));
    for name in pods {
        let manifest = pod(name, &[("v", &claim("data"))]);
        node.put(
            name,
            &manifest.replace("volumeMounts", "volumeDevices").replace("mountPath", "devicePath"),
        );
    }
}

fn link(pod: &str) -> String {
    format!("root/pods/{pod}/volumeDevices/kubernetes.io~local-volume/data")
}

#[track_caller]
fn assert_nothing_left(node: &Sandbox) {
    assert_eq!((node.pins(), node.mounts()), (vec![], vec![]));
    assert_eq!([tree("root/pods"), tree(&format!("root/{MAPS}"))], ["", ""]);
}

#[test]
fn each_pod_has_one_loop_device_across_restarts_and_takes_only_its_own_along() {
    isolated_as_root(|node| {
        let disk = Loop::blank("image", "8M");
        sh(&format!("ln -s {} by-id", disk.path));
        want(node, &format!("{}/by-id", node.dir.display()), &["web", "web2"]);
        node.once(&[], 0);
        let (pins, mounts) = (node.pins(), node.mounts());
        let files: Vec<_> = pins.iter().map(|(_, file)| file.clone()).collect();
        assert_eq!(files, [format!("{MAPS}/data/web"), format!("{MAPS}/data/web2")]);
        assert_eq!(sh(&format!("readlink {}", link("web"))), disk.path);
        sh(&format!("echo kept | dd of={} conv=fsync", link("web")));

        node.once(&[], 0);
        assert_eq!((node.pins(), node.mounts()), (pins.clone(), mounts));
        node.delete("web");
        node.once(&[], 0);
        assert_eq!(node.pins(), pins[1..]);
        node.delete("web2");
        node.once(&[], 0);
        assert_nothing_left(node);
        assert_eq!(sh(&format!("head -n1 {}", disk.path)), "kept");
    });
}

#[test]
fn nothing_leaks_when_the_pods_link_or_its_whole_folder_is_already_gone() {
    isolated_as_root(|node| {
        let disk = Loop::blank("image", "8M");
        for lost in [link("web"), "root/pods/web".into()] {
            want(node, &disk.path, &["web"]);
            node.once(&[], 0);
            sh(&format!("rm -r {lost}"));
            node.delete("web");
            node.once(&[], 0);
            assert_nothing_left(node);
        }
    });
}

#[test]
fn a_lost_link_is_made_again_without_a_second_loop_device() {
    isolated_as_root(|node| {
        let disk = Loop::blank("image", "8M");
        want(node, &disk.path, &["web"]);
        node.once(&[], 0);
        sh(&format!("rm {}", link("web")));
        node.once(&[], 0);
        // With no link to hold it, the old one may have gone before the manifests were read.
        let files: Vec<_> = node.pins().into_iter().map(|(_, file)| file).collect();
        assert_eq!((exists(link("web")), files), (true, vec![format!("{MAPS}/data/web")]));
    });
}

#[test]
fn a_path_that_is_no_block_device_is_refused() {
    isolated_as_root(|node| {
        sh("touch file");
        want(node, &format!("{}/file", node.dir.display()), &["web"]);
        assert_has(&node.once(&[], 1).out, "it is a file, not a block device");
        assert_eq!((node.pins(), node.mounts()), (vec![], vec![]));
    });
}

#[test]
fn a_pin_is_found_by_its_own_path_even_once_its_bind_is_detached() {
    isolated_as_root(|node| {
        let host = node.host(&Objects::default());
        let (disk, other) = (Loop::blank("image", "8M"), Loop::blank("other", "8M"));
        let run = |effect| assert_eq!(host.perform(&effect), Outcome::Done, "{effect}");
        sh("mkdir root/map; touch root/map/a root/map/ab");
        for target in ["map/a", "map/ab"] {
            run(Effect::BindDevice { device: path(&disk.path), target: path(target) });
            run(Effect::PinDevice(path(target)));
        }
        let found =
            |disk: &Loop| inspect(&host, &spec(Store::Device(path(&disk.path)), "map/a", &["ro"]));
        assert_eq!([found(&disk), found(&other)], [MountMatch::Same, MountMatch::OtherStore]);
        let entry = |name| Entry { name: FileName::new(name).unwrap(), kind: FileKind::File };
        assert_eq!(
            host.perform(&Effect::ListDir(path("map"))),
            Outcome::Entries(vec![entry("a"), entry("ab")])
        );
        for effect in [Effect::Unmount(path("map/a")), Effect::RemoveFile(path("map/a"))] {
            assert_eq!(failure(host.perform(&effect)), ErrorKind::Busy);
        }

        // A device's sequence number changes when it is detached, whoever takes it next.
        let pins = node.pins();
        let sequence = |index: usize| read(format!("/sys/block/{}/diskseq", pins[index].0));
        let before = [sequence(0), sequence(1)];
        sh("umount --lazy root/map/a root/map/ab");
        run(Effect::UnpinDevice(path("map/a")));
        let second = sequence(1);
        run(Effect::UnpinDevice(path("map/ab")));
        assert_eq!(second, before[1]);
        eventually(|| sequence(0) != before[0] && sequence(1) != before[1]);
    });
}
