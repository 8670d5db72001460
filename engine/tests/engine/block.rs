//! Local volumes in block mode.

use mountright_engine::{Belief, Problem, Wait};
use mountright_model::{Containers, EffectKind, ErrorKind, FileKind, Store, VolumeSpec};

use crate::driver::*;
use crate::host::{FILE, File};
use crate::specs::*;

const LINK: &str = "pods/a/volumeDevices/kubernetes.io~local-volume/raw";
const BIND: &str = "plugins/kubernetes.io~local-volume/volumeDevices/raw/a";

/// A device under a name that is a link to it.
fn raw() -> VolumeSpec {
    block("/dev/by-id")
}

fn name_leads_to(node: &mut Driver, device: &str) {
    node.host.put(&path(device), File::Plain(FileKind::BlockDevice));
    node.host.put(&path("/dev/by-id"), File::Link(device.into()));
}

fn with_device() -> Driver {
    let mut node = Driver::new();
    name_leads_to(&mut node, "/dev/sda");
    node
}

fn mapped(pods: &[&str]) -> Driver {
    let mut node = with_device();
    pods.iter().for_each(|name| node.list(pod(name, &[&raw()])));
    node.clear_log();
    node
}

/// The effects on pod `a`'s link and bind.
fn story(node: &Driver) -> Vec<String> {
    let told = node.effects.iter().map(ToString::to_string);
    let told = told.filter(|it| it.contains(LINK) || it.contains(BIND));
    told.map(|it| it.replace(LINK, "LINK").replace(BIND, "BIND")).collect()
}

/// Asserts that pod `a` is ready, and has `device` linked, bound once and pinned.
#[track_caller]
fn assert_mapped(node: &Driver, device: &str) {
    assert_eq!(node.wait("a"), None);
    assert_eq!(node.host.files[&path(LINK)], File::Link(device.into()));
    let binds = node.host.mounts.iter().map(|it| (it.store.clone(), it.target.clone()));
    assert_eq!(binds.collect::<Vec<_>>(), [(Store::Device(path(device)), path(BIND))]);
    assert_eq!(node.host.pins, [path(BIND)].into());
}

#[test]
fn a_device_is_linked_then_bound_then_pinned_and_never_read() {
    let mut node = with_device();
    node.list(pod("a", &[&raw()]));
    let expected = [
        "inspect the mount at BIND",
        "remove LINK",
        "link LINK",
        "make BIND",
        "bind /dev/sda at BIND",
        "attach a loop device to BIND",
    ];
    assert_eq!(story(&node), expected);
    assert_mapped(&node, "/dev/sda");
    assert_eq!(node.status("a").volumes[&outer("raw")].path, Some(path(LINK)));
    assert_eq!(node.count(EffectKind::ProbeDisk), 0);
}

#[test]
fn the_pin_goes_first_and_the_link_last() {
    let mut node = mapped(&["a"]);
    node.unlist("a");
    let mut story = story(&node);
    story.retain(|it| !it.starts_with("clear"));
    let expected = ["detach the loop device of BIND", "unmount BIND", "remove BIND", "remove LINK"];
    assert_eq!(story, expected);
    assert_eq!(node.host.quarantined, []);
    node.assert_clean();
}

#[test]
fn each_pod_takes_only_its_own_bind_and_pin_along() {
    let mut node = mapped(&["a", "b"]);
    assert_eq!(node.host.pins.len(), 2);
    node.unlist("b");
    assert_mapped(&node, "/dev/sda");
}

#[test]
fn a_missing_device_or_anything_else_is_refused_before_anything_is_made() {
    let mut node = Driver::new();
    node.list(pod("a", &[&raw()]));
    assert_eq!(node.problem("a"), Some(Problem::Missing(path("/dev/by-id"))));
    node.host.put(&path("/dev/by-id"), FILE);
    node.fire(&stage(&raw()));
    let error = "raw: cannot find the block device /dev/by-id: invalid argument";
    assert_eq!(node.status("a").errors(), [error]);
    assert!(!node.host.has(&stage_dir(&raw())));
    node.unlist("a");
    node.assert_clean();
}

#[test]
fn a_restart_finds_the_mapping_and_adopts_it_in_place() {
    let mut node = mapped(&["a"]);
    node.restart();
    for subject in [slot("a", &raw()), stage(&raw())] {
        assert_eq!(node.belief(&subject), Belief::Uncertain, "{subject}");
    }
    assert_eq!(node.leftover(&stage(&raw())).wait, Wait::HeldBy(uid("a")));
    node.list(pod("a", &[&raw()]));
    node.load();
    assert_eq!((node.count(EffectKind::RemoveFile), node.count(EffectKind::BindDevice)), (0, 0));
    assert_mapped(&node, "/dev/sda");
}

#[test]
fn a_mapping_that_was_cut_short_anywhere_is_completed_or_undone_after_a_restart() {
    let steps = [
        format!("link {LINK}"),
        format!("make {BIND}"),
        format!("bind /dev/sda at {BIND}"),
        format!("attach a loop device to {BIND}"),
    ];
    for step in steps {
        for is_kept in [true, false] {
            let mut node = with_device();
            node.answer_once(&step, ErrorKind::Other);
            node.list(pod("a", &[&raw()]));
            assert_eq!(node.wait("a"), Some(Wait::SetUp), "{step}");
            node.restart();
            if is_kept {
                node.list(pod("a", &[&raw()]));
                assert_mapped(&node, "/dev/sda");
            } else {
                node.load();
                node.assert_clean();
            }
        }
    }
}

#[test]
fn the_link_stays_until_the_pin_and_the_bind_have_gone() {
    for step in [format!("detach the loop device of {BIND}"), format!("unmount {BIND}")] {
        let mut node = mapped(&["a"]);
        node.answer(&step, ErrorKind::Busy);
        node.unlist("a");
        assert_eq!((node.host.has(&path(LINK)), node.host.mounts.len()), (true, 1), "{step}");
        node.heal();
        node.restart();
        node.load();
        node.assert_clean();
    }
}

#[test]
fn a_bind_whose_link_is_lost_is_released_with_the_volume() {
    let mut node = mapped(&["a"]);
    node.host.files.retain(|it, _| !it.starts_with(&path("pods/a")));
    node.restart();
    assert_eq!(node.host.quarantined, []);
    node.assert_clean();
}

#[test]
fn after_a_reboot_the_link_follows_the_disk_to_its_new_name() {
    let mut node = mapped(&["a"]);
    node.host.mounts.clear();
    node.host.pins.clear();
    name_leads_to(&mut node, "/dev/sdb");
    node.restart();
    node.list(pod("a", &[&raw()]));
    assert_mapped(&node, "/dev/sdb");
}

#[test]
fn another_device_takes_the_place_only_once_no_container_runs() {
    let mut node = mapped(&["a"]);
    node.host.containers = Containers::Running;
    node.host.put(&path("/dev/sdb"), File::Plain(FileKind::BlockDevice));
    node.list(pod("a", &[&block("/dev/sdb")]));
    assert_eq!(node.wait("a"), Some(Wait::Containers));
    assert_eq!(node.host.files[&path(LINK)], File::Link("/dev/sda".into()));
    node.host.containers = Containers::Stopped;
    node.fire(&folder("a"));
    assert_mapped(&node, "/dev/sdb");
}
