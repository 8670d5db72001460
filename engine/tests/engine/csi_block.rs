//! CSI volumes in block mode.

use mountright_engine::Wait;
use mountright_model::{Attach, Csi, Effect, ErrorKind, Outcome, VolumeKind, VolumeSpec};

use crate::driver::*;
use crate::host::File;
use crate::specs::*;

const DEVICES: &str = "plugins/kubernetes.io/csi/volumeDevices";

fn device(handle: &str, attach: Attach) -> VolumeSpec {
    claimed(volume("raw", VolumeKind::CsiBlock(Csi::new(csi_volume(handle), attach))), |_| {})
}

fn raw() -> VolumeSpec {
    device("disk", Attach::NotNeeded)
}

fn link(pod: &str) -> String {
    format!("pods/{pod}/volumeDevices/kubernetes.io~csi/raw")
}

fn lose_record(node: &mut Driver) {
    node.host.put(&path(&format!("{DEVICES}/raw/data/vol_data.json")), File::Empty);
}

fn unpublished(node: &Driver) -> Vec<String> {
    let target = |it: &Effect| {
        if let Effect::CsiUnpublish(call) = it { call.target.file_name() } else { None }
    };
    node.effects.iter().filter_map(target).map(|name| name.to_string()).collect()
}

#[test]
fn a_device_is_laid_out_as_a_kubelet_lays_it_out() {
    let node = Driver::with_ready([pod("a", &[&raw()])]);
    let published = format!("{DEVICES}/publish/raw/a");
    assert_eq!(node.host.files[&path(&link("a"))], File::Link(published));
    assert!(node.host.has(&path(&format!("{DEVICES}/staging/raw"))));
    assert!(node.host.has(&path(&format!("{DEVICES}/raw/data/vol_data.json"))));
    assert_eq!(node.host.pins, [path(&format!("{DEVICES}/raw/dev/a"))].into());
    assert_eq!(node.status("a").volumes[&outer("raw")].path, Some(path(&link("a"))));
}

#[test]
fn it_is_staged_once_and_published_for_each_pod() {
    let mut node = Driver::new();
    ["a", "b"].into_iter().for_each(|name| node.list(pod(name, &[&raw()])));
    ["a", "b"].into_iter().for_each(|name| node.unlist(name));
    assert_eq!(node.calls(), [STAGE, PUBLISH, PUBLISH, UNPUBLISH, UNPUBLISH, UNSTAGE]);
    node.assert_clean();
}

#[test]
fn after_a_restart_the_disk_says_enough_to_tear_it_down() {
    let mut node = Driver::with_ready([pod("a", &[&raw()])]);
    node.restart();
    node.load();
    assert_eq!(node.calls(), [UNPUBLISH, UNSTAGE]);
    node.assert_clean();
}

#[test]
fn a_driver_that_does_not_stage_is_left_no_staging_folder() {
    let mut node = Driver::new();
    node.answer(STAGE, Outcome::Unsupported);
    node.list(pod("a", &[&raw()]));
    assert_eq!(node.wait("a"), None);
    assert!(!node.host.has(&path(&format!("{DEVICES}/staging/raw"))));
}

#[test]
fn a_publication_whose_link_is_gone_is_unpublished_and_no_other() {
    let mut node = Driver::with_ready([pod("a", &[&raw()]), pod("b", &[&raw()])]);
    node.host.files.remove(&path(&link("a")));
    node.restart();
    node.list(pod("b", &[&raw()]));
    node.load();
    assert_eq!((unpublished(&node), node.wait("b")), (vec!["a".into()], None));
}

#[test]
fn a_device_whose_record_is_lost_stays_in_use_until_a_pod_names_it() {
    let attached = device("disk", Attach::Needed);
    let mut node = Driver::new();
    node.attach(&["disk"]);
    node.list(pod("a", &[&attached]));
    lose_record(&mut node);
    node.restart();
    node.load();
    assert_eq!(node.leftover(&stage(&attached)).wait, Wait::LostIdentity);
    assert_eq!((node.calls().len(), node.in_use()), (0, vec!["disk"]));

    node.attach(&["disk"]);
    node.list(pod("b", &[&attached]));
    assert_eq!((unpublished(&node), node.wait("b")), (vec!["a".into()], None));
    node.unlist("b");
    node.assert_clean();
}

#[test]
fn a_lost_record_is_not_replaced_while_the_driver_has_another_volume_there() {
    let other = device("other", Attach::NotNeeded);
    let mut node = Driver::with_ready([pod("a", &[&raw()])]);
    lose_record(&mut node);
    node.answer_once(STAGE, ErrorKind::Exists);
    node.restart();
    node.list(pod("b", &[&other]));
    assert_eq!(node.host.files[&path(&format!("{DEVICES}/raw/data/vol_data.json"))], File::Empty);
    assert!(node.problem("b").is_some());
    node.fire(&stage(&other));
    assert_eq!(node.wait("b"), None);
}
