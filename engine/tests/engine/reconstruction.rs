//! Rebuilding actual state from the disk, and clearing what cannot be rebuilt.

use std::collections::BTreeSet;

use mountright_engine::{Belief, Subject, TaskKind, Wait};
use mountright_model::{Effect, EffectKind, ErrorKind, Event, Path, layout};

use crate::driver::*;
use crate::host::{DIR, FILE};
use crate::specs::*;

fn damage_record(node: &mut Driver, dir: &Path) {
    node.host.put(&dir.join(layout::CSI_RECORD), FILE);
}

#[test]
fn the_scan_only_reads_the_disk_and_finds_everything_uncertain() {
    let volumes = [&memory(1), &config_map(), &local("/dev/sda"), &csi("data")];
    let mut node = Driver::with_ready([pod("a", &volumes)]);
    node.restart();
    let reads = node.count(EffectKind::ListDir) + node.count(EffectKind::ReadRecord);
    assert_eq!(reads, node.effects.len());
    let slots = volumes.map(|spec| slot("a", spec));
    for subject in slots.into_iter().chain([folder("a"), stage(volumes[2]), stage(volumes[3])]) {
        assert_eq!(node.belief(&subject), Belief::Uncertain, "{subject}");
    }
    assert_eq!(node.belief(&slot("b", volumes[0])), Belief::Absent);
}

#[test]
fn nothing_is_set_up_before_the_pod_folders_are_listed() {
    let mut node = Driver::new();
    node.hold("list pods");
    node.restart();
    node.list(pod("a", &[&scratch()]));
    assert_eq!(node.tasks(), [TaskKind::ListPods, TaskKind::ListStages]);
    assert_eq!((node.wait("a"), node.belief(&folder("a"))), (Some(Wait::Scan), Belief::Unscanned));
    node.release("list pods");
    assert_eq!(node.wait("a"), None);
}

#[test]
fn a_failed_scan_is_repeated_and_holds_back_unstaging_and_the_report() {
    for (unreadable, subject) in [("pods", Subject::PodList), ("pods/a/volumes", folder("a"))] {
        let mut node = Driver::new();
        node.attach(&["data"]);
        node.list(pod("a", &[&attachable("data")]));
        node.answer_once(format!("list {unreadable}"), ErrorKind::Other);
        node.restart();
        node.load();
        assert!(node.calls().is_empty());
        assert_eq!(node.in_use(), ["data"]);
        assert!(node.leftover(&subject).is_error());
        node.fire(&subject);
        assert_eq!(node.calls(), [UNPUBLISH, UNSTAGE]);
        node.assert_clean();
    }
}

#[test]
fn one_unreadable_folder_holds_up_no_other_pod() {
    let mut node = Driver::with_ready(["a", "b", "c"].map(|name| pod(name, &[&scratch()])));
    node.answer("list pods/a/volumes", ErrorKind::Other);
    node.restart();
    node.list(pod("b", &[&scratch()]));
    node.load();
    assert_eq!(node.wait("b"), None);
    assert_eq!(node.host.names(&path("pods")), ["a", "b"]);
}

#[test]
fn a_scan_comes_once_and_before_its_pods_set_up() {
    let mut node = Driver::with_ready([pod("a", &[&scratch()])]);
    node.hold("list pods/a/volumes");
    node.restart();
    node.clear_log();
    node.list(pod("a", &[&scratch()]));
    assert_eq!((node.tasks(), node.wait("a")), (vec![], Some(Wait::Scan)));
    node.release("list pods/a/volumes");
    node.send(Event::SourceLoaded(files()));
    assert_eq!(node.tasks(), [TaskKind::Prepare, TaskKind::SetUp]);
    assert_eq!(node.belief(&slot("a", &scratch())), Belief::Certain);
}

#[test]
fn wanted_volumes_are_adopted_in_place() {
    let listed = pod("a", &[&memory(1), &config_map(), &local("/dev/sda"), &csi("data")]);
    let mut node = Driver::with_ready([listed.clone()]);
    let before = (node.host.files.clone(), node.host.mounts.clone());
    node.restart();
    node.list(listed);
    node.load();
    assert_eq!(node.wait("a"), None);
    assert_eq!(node.calls(), [STAGE, PUBLISH]);
    assert_eq!((node.host.files, node.host.mounts), before);
}

#[test]
fn after_a_reboot_a_folder_is_not_taken_for_a_mount() {
    let data = local("/dev/sda");
    let mut node = Driver::with_ready([pod("a", &[&data])]);
    node.host.mounts.clear();
    node.restart();
    node.list(pod("b", &[&data]));
    let targets: Vec<_> = node.host.mounts.iter().map(|mount| mount.target.clone()).collect();
    assert_eq!(targets, [stage_dir(&data), slot_dir("b", &data)]);
}

#[test]
fn pods_found_with_one_volume_share_its_stage() {
    let data = csi("data");
    let mut node = Driver::with_ready([pod("a", &[&data]), pod("b", &[&data])]);
    node.restart();
    node.load();
    assert_eq!(node.calls(), [UNPUBLISH, UNPUBLISH, UNSTAGE]);
    node.assert_clean();
}

#[test]
fn a_stage_that_no_pod_folder_names_is_found() {
    let mut node = Driver::with_ready([pod("a", &[&csi("data"), &local("/dev/sda")])]);
    node.hold(UNSTAGE);
    node.hold(format!("unmount {}", stage_dir(&local("/dev/sda"))));
    node.unlist("a");
    assert_eq!((node.host.names(&path("pods")).len(), node.host.mounts.len()), (0, 2));
    node.restart();
    node.release(UNSTAGE);
    node.release(format!("unmount {}", stage_dir(&local("/dev/sda"))));
    assert_eq!(node.calls(), [UNSTAGE]);
    node.assert_clean();
}

#[test]
fn a_damaged_stage_record_is_made_good_by_a_pods() {
    let data = csi("data");
    let mut node = Driver::with_ready([pod("a", &[&data])]);
    damage_record(&mut node, &stage_dir(&data));
    node.restart();
    node.load();
    assert_eq!(node.calls(), [UNPUBLISH, UNSTAGE]);
    node.assert_clean();
}

#[test]
fn a_mount_with_a_damaged_record_is_unmounted_by_its_path_and_its_stage_released() {
    let data = csi("data");
    let mut node = Driver::with_ready([pod("a", &[&data]), pod("b", &[&csi("other")])]);
    damage_record(&mut node, &slot_dir("a", &data));
    let mount = slot_dir("a", &data).join(layout::CSI_MOUNT);
    node.answer_once(format!("unmount {mount}"), ErrorKind::Busy);
    node.restart();
    node.list(pod("b", &[&csi("other")]));
    node.load();
    assert_eq!(node.wait("b"), None);
    assert_eq!(node.count(EffectKind::CsiUnstage), 0, "the mount may be of this very stage");
    assert!(node.leftover(&slot("a", &data)).is_error());

    node.clear_log();
    node.fire(&slot("a", &data));
    assert_eq!(node.calls(), [UNPUBLISH, UNSTAGE]);
    node.unlist("b");
    node.assert_clean();
}

#[test]
fn a_damaged_record_of_a_wanted_volume_is_written_again() {
    let data = csi("data");
    let mut node = Driver::with_ready([pod("a", &[&data])]);
    let files = node.host.files.clone();
    damage_record(&mut node, &slot_dir("a", &data));
    node.restart();
    node.list(pod("a", &[&data]));
    node.load();
    assert_eq!(node.calls(), [STAGE, PUBLISH]);
    assert_eq!(node.host.files, files);
}

#[test]
fn a_damaged_entry_is_not_forgotten_if_its_pod_leaves_before_it_is_adopted() {
    let data = csi("data");
    let mut node = Driver::with_ready([pod("a", &[&data])]);
    damage_record(&mut node, &slot_dir("a", &data));
    node.answer(PUBLISH, ErrorKind::Refused);
    node.restart();
    node.list(pod("a", &[&data]));
    node.load();
    node.unlist("a");
    node.assert_clean();
}

#[test]
fn a_stage_that_nothing_names_is_reported_and_left_mounted() {
    let data = csi("data");
    let mut node = Driver::with_ready([pod("a", &[&data])]);
    damage_record(&mut node, &slot_dir("a", &data));
    damage_record(&mut node, &stage_dir(&data));
    node.restart();
    node.load();
    assert_eq!(node.leftover(&stage(&data)).wait, Wait::LostIdentity);
    assert_eq!((node.calls().len(), node.host.mounts.len()), (0, 1));
}

#[test]
fn a_nameless_mount_whose_unpublishing_fails_is_tried_as_the_next_volume() {
    let (data, more) = (csi("data"), csi("more"));
    let mut node = Driver::with_ready([pod("a", &[&data]), pod("b", &[&more])]);
    node.hold(UNSTAGE);
    node.unlist("b");
    damage_record(&mut node, &slot_dir("a", &data));
    node.answer(UNPUBLISH, ErrorKind::Refused);
    node.restart();
    node.load();
    node.fire(&slot("a", &data));
    let tried = node.effects.iter().filter_map(|effect| {
        if let Effect::CsiUnpublish(call) = effect { Some(&call.volume) } else { None }
    });
    assert_eq!(BTreeSet::from_iter(tried), [&csi_volume("data"), &csi_volume("more")].into());
}

#[test]
fn the_node_status_can_name_a_stage_whose_records_are_lost() {
    let data = attachable("data");
    let mut node = Driver::new();
    node.attach(&["data"]);
    node.list(pod("a", &[&data]));
    damage_record(&mut node, &slot_dir("a", &data));
    damage_record(&mut node, &stage_dir(&data));
    node.restart();
    node.load();
    assert_eq!(node.calls(), [UNPUBLISH, UNSTAGE]);
    node.assert_clean();
}

#[test]
fn a_csi_folder_with_neither_record_nor_mount_point_needs_no_driver() {
    let mut node = Driver::with_ready([pod("a", &[])]);
    node.host.put(&slot_dir("a", &csi("data")), DIR);
    node.host.put(&stage_dir(&csi("data")), DIR);
    node.restart();
    node.load();
    assert!(node.calls().is_empty());
    node.assert_clean();
}

#[test]
fn a_volume_of_an_unknown_plugin_is_unmounted_and_its_files_are_quarantined() {
    let share = path("pods/a/volumes/kubernetes.io~iscsi/share");
    let mut node = Driver::with_ready([pod("a", &[&memory(1)])]);
    node.host.mount_foreign(&share);
    node.host.put(&share.join("hidden"), FILE);
    node.restart();
    node.load();
    assert_eq!(node.host.quarantined, [share]);
    node.assert_clean();
}
