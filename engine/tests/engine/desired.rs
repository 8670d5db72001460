//! What listing and unlisting a pod means.

use std::collections::BTreeSet;
use std::sync::Arc;

use mountright_engine::{Belief, TaskKind, Wait};
use mountright_model::{
    Attach, Csi, CsiVolume, EffectKind, Event, PodPhase, VolumeKind, VolumeSpec, layout,
};

use crate::driver::*;
use crate::specs::*;

fn sized(capacity: u64, gid: u32) -> VolumeSpec {
    claimed(csi("data"), |volume| (volume.capacity, volume.gid) = (Some(capacity), Some(gid)))
}

#[test]
fn pods_share_one_stage_and_have_a_mount_each() {
    let data = csi("data");
    let mut node = Driver::new();
    node.list(pod("a", &[&data]));
    node.list(pod("b", &[&data]));
    assert_eq!(node.calls(), [STAGE, PUBLISH, PUBLISH]);
    for name in ["a", "b"] {
        let expected = path(&format!("pods/{name}/volumes/kubernetes.io~csi/data/mount"));
        assert_eq!(node.status(name).volumes[&outer("data")].path, Some(expected));
    }
}

#[test]
fn one_claim_under_two_names_is_mounted_once_for_the_writer() {
    let data = local("/data");
    let reader = with_volume(pod("a", &[]), "first", &read_only(data.clone()));
    let node = Driver::with_ready([with_volume(reader, "second", &data)]);
    let volumes = node.status("a").volumes;
    assert_eq!(volumes[&outer("first")].path, Some(slot_dir("a", &data)));
    assert_eq!(volumes[&outer("first")], volumes[&outer("second")]);
    assert_eq!(node.host.mounts.len(), 1);
    assert!(!node.host.mounts[0].options.contains("ro"));
}

#[test]
fn a_volume_without_a_spec_starts_nothing_and_holds_up_no_other() {
    let mut node = Driver::new();
    node.list(with_unbound_claim(pod("a", &[&scratch()]), "data"));
    assert_eq!(node.tasks(), [TaskKind::Prepare, TaskKind::SetUp]);
    let status = node.status("a");
    assert_eq!(status.volumes[&outer("scratch")].hindrance, None);
    assert_eq!(status.volumes[&outer("data")].path, None);
    assert_eq!(status.errors(), ["data: its claim is not bound"]);
    assert!(matches!(node.wait("a"), Some(Wait::Spec(_))));
}

#[test]
fn a_shared_volume_has_one_name_and_any_other_has_a_name_per_pod() {
    let name = |spec: VolumeSpec| spec.unique_name(&uid("a")).to_string();
    assert_eq!(name(csi("data")), "kubernetes.io/csi/driver^data");
    assert_eq!(name(local("/data")), "kubernetes.io/local-volume/local");
    assert_eq!(name(scratch()), "kubernetes.io/empty-dir/a-scratch");

    let node = Driver::with_ready([pod("a", &[&memory(1)]), pod("b", &[&memory(1)])]);
    assert_eq!(node.host.mounts.len(), 2);
}

#[test]
fn two_persistent_volumes_with_one_handle_are_one_volume() {
    let alias = claimed(volume("alias", csi("data").kind), |_| {});
    let mut node = Driver::new();
    node.list(pod("a", &[&csi("data"), &alias]));
    assert_eq!(node.calls(), [STAGE, PUBLISH, PUBLISH]);
}

#[test]
fn an_inline_csi_volume_is_neither_attached_nor_staged() {
    let inline = CsiVolume::inline(csi_volume("any").driver, &uid("a"), &outer("inline"));
    let mut node = Driver::new();
    node.list(pod("a", &[&volume("inline", VolumeKind::Csi(Csi::new(inline, Attach::Needed)))]));
    assert_eq!(node.wait("a"), None);
    node.restart();
    node.load();
    assert_eq!(node.calls(), [UNPUBLISH]);
    node.assert_clean();
}

#[test]
fn the_first_pod_fixes_a_shared_volumes_facts() {
    let mut second = sized(20, 2000);
    second.kind = attachable("data").kind;
    let node = Driver::with_ready([pod("a", &[&sized(10, 1000)]), pod("b", &[&second])]);
    assert_eq!(node.status("b").volumes[&outer("data")].size, Some(10));
    assert_eq!(node.status("b").extra_groups, [1000].into());
    assert!(node.in_use().is_empty());
}

#[test]
fn listing_a_pod_again_unchanged_does_nothing() {
    let listed = pod("a", &[&scratch(), &config_map(), &csi("data")]);
    let mut node = Driver::with_ready([listed.clone()]);
    node.list(listed);
    assert_eq!(node.started, []);
}

#[test]
fn listing_a_changed_pod_replaces_its_names_and_refreshes_only_content() {
    let mut node = Driver::with_ready([pod("a", &[&scratch(), &config_map()])]);
    node.list(with_volume(pod("a", &[&config_map()]), "renamed", &scratch()));
    assert_eq!(node.started, [(TaskKind::SetUp, slot("a", &config_map()))]);
    assert!(node.status("a").volumes.keys().eq([&outer("renamed"), &outer("settings")]));
    assert_eq!(node.wait("a"), None);
}

#[test]
fn a_writable_claim_that_is_listed_again_takes_the_new_size() {
    let mut node = Driver::with_ready([pod("a", &[&sized(10, 1)])]);
    node.list(pod("a", &[&sized(20, 1)]));
    assert_eq!(node.status("a").volumes[&outer("data")].size, Some(20));
    node.list(pod("a", &[&read_only(sized(30, 1))]));
    assert_eq!(node.status("a").volumes[&outer("data")].size, Some(20));
}

#[test]
fn a_volume_whose_driver_stops_attaching_is_staged_without_waiting() {
    let mut node = Driver::new();
    node.list(pod("a", &[&attachable("data")]));
    assert_eq!((node.wait("a"), node.in_use()), (Some(Wait::Attachment), vec!["data"]));
    node.list(pod("a", &[&csi("data")]));
    assert_eq!((node.wait("a"), node.in_use()), (None, vec![]));
}

#[test]
fn a_volume_goes_with_its_last_pod() {
    let data = csi("data");
    let mut node = Driver::with_ready([pod("a", &[&data]), pod("b", &[&data])]);
    node.unlist("a");
    assert_eq!(node.calls(), [UNPUBLISH]);
    assert_eq!(node.belief(&stage(&data)), Belief::Certain);
    node.unlist("b");
    assert_eq!(node.calls(), [UNPUBLISH, UNPUBLISH, UNSTAGE]);
    node.assert_clean();
}

#[test]
fn unlisting_a_pod_that_the_source_does_not_have_changes_nothing() {
    let mut node = Driver::with_ready([pod("a", &[&scratch()])]);
    let before = node.engine.clone();
    node.unlist("unknown");
    node.send(Event::PodUnlisted(files(), uid("a")));
    assert_eq!(node.engine, before);
}

#[test]
fn only_active_pods_are_wanted() {
    let mut ending = pod("b", &[&scratch()]);
    ending.phase = PodPhase::Ending;
    let mut node = Driver::with_ready([pod("a", &[&scratch()])]);
    node.list(ending);
    assert_eq!(node.started, []);
    assert!(!node.host.has(&layout::pod_dir(&uid("b"))));
    assert_eq!(node.engine.pod_status(&uid("b")), None);

    node.send(Event::PodListed(files(), Arc::new(pod("c", &[]))));
    let pods: BTreeSet<_> = node.engine.pods().cloned().collect();
    assert_eq!(pods, [uid("a"), uid("c")].into());
    assert_eq!(node.count(EffectKind::WriteRecord), 1);
}
