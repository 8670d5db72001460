//! fsGroup: when a volume's files are gone through, and when they are left alone.

use mountright_engine::Wait;
use mountright_model::GroupPolicy::{Always, OnRootMismatch};
use mountright_model::{
    Access, Effect, EffectKind, ErrorKind, Event, FsGroup, Grant, GroupPolicy, Path, VolumeSpec,
    layout,
};

use crate::driver::*;
use crate::host::FILE;
use crate::specs::*;

fn grouped(mut spec: VolumeSpec, gid: u32, policy: GroupPolicy) -> VolumeSpec {
    spec.fs_group = Some(FsGroup { gid, policy });
    spec
}

fn directory(gid: u32, policy: GroupPolicy) -> VolumeSpec {
    grouped(local("/data"), gid, policy)
}

fn walks(node: &Driver) -> usize {
    node.count(EffectKind::GrantGroup)
}

fn mount_of(spec: &VolumeSpec) -> Path {
    layout::slot_mount(&spec.slot(&uid("a")))
}

#[test]
fn each_kind_gives_its_own_tree_to_the_group_and_only_if_there_is_one() {
    for (spec, tree, access) in [
        (scratch(), mount_of(&scratch()), Access::ReadWrite),
        (memory(1), mount_of(&memory(1)), Access::ReadWrite),
        (config_map(), mount_of(&config_map()), Access::ReadOnly),
        (csi("data"), mount_of(&csi("data")), Access::ReadWrite),
        (local("/data"), path("/data"), Access::ReadWrite),
        (local("/dev/sda"), stage_dir(&local("/dev/sda")), Access::ReadWrite),
    ] {
        assert_eq!(Driver::with_ready([pod("a", &[&spec])]).host.groups, [].into());
        let node = Driver::with_ready([pod("a", &[&grouped(spec, 7, Always)])]);
        assert_eq!(node.host.groups, [(tree, Grant { gid: 7, access })].into());
    }
}

#[test]
fn a_tmpfs_or_a_drivers_mount_is_in_place_before_its_walk() {
    for (spec, mount) in
        [(memory(1), EffectKind::MountMemory), (csi("data"), EffectKind::CsiPublish)]
    {
        let mut node = Driver::new();
        node.list(pod("a", &[&grouped(spec, 7, Always)]));
        let order = [mount, EffectKind::GrantGroup];
        assert!(node.effects.iter().map(Effect::kind).filter(|it| order.contains(it)).eq(order));
    }
}

#[test]
fn on_root_mismatch_skips_the_walk_only_if_the_top_has_the_group() {
    for (spec, tree) in [(local("/data"), path("/data")), (csi("data"), mount_of(&csi("data")))] {
        for (present, policy, expected) in
            [(7, Always, 1), (7, OnRootMismatch, 0), (8, OnRootMismatch, 1)]
        {
            let mut node = Driver::new();
            node.host
                .groups
                .insert(tree.clone(), Grant { gid: present, access: Access::ReadWrite });
            node.list(pod("a", &[&grouped(spec.clone(), 7, policy)]));
            assert_eq!((node.wait("a"), walks(&node)), (None, expected), "{present} {policy:?}");
        }
    }
}

#[test]
fn a_restart_walks_no_pods_files_again() {
    let volumes = [scratch(), config_map(), local("/data")].map(|it| grouped(it, 7, Always));
    let mut node = Driver::with_ready([pod("a", &volumes.each_ref())]);
    node.restart();
    node.list(pod("a", &volumes.each_ref()));
    assert_eq!((node.wait("a"), walks(&node)), (None, 0));
}

#[test]
fn a_volume_is_not_ready_until_its_walk_has_finished() {
    for (spec, tree) in [
        (scratch(), mount_of(&scratch())),
        (config_map(), mount_of(&config_map())),
        (csi("data"), mount_of(&csi("data"))),
        (local("/data"), path("/data")),
    ] {
        let spec = grouped(spec, 7, OnRootMismatch);
        let mut node = Driver::new();
        node.answer_once(format!("give {tree} to group 7"), ErrorKind::Other);
        node.list(pod("a", &[&spec]));
        assert_eq!(node.wait("a"), Some(Wait::SetUp));
        node.restart();
        node.list(pod("a", &[&spec]));
        assert_eq!((node.wait("a"), walks(&node)), (None, 1), "{tree}");
    }
}

#[test]
fn a_local_volume_is_walked_before_it_is_bound() {
    let mut node = Driver::new();
    node.hold("give /data to group 7");
    node.list(pod("a", &[&directory(7, Always)]));
    assert_eq!((node.wait("a"), node.host.mounts), (Some(Wait::SetUp), vec![]));
}

#[test]
fn a_new_version_has_the_group_before_it_is_switched_to() {
    let spec = grouped(config_map(), 7, OnRootMismatch);
    let mut node = Driver::with_ready([pod("a", &[&spec])]);
    node.host.keys = ["new"].into();
    node.send(Event::ObjectChanged(object("settings")));
    let order = [EffectKind::WritePayload, EffectKind::GrantGroup, EffectKind::Rename];
    assert!(node.effects.iter().map(Effect::kind).filter(|it| order.contains(it)).eq(order));
}

#[test]
fn a_local_volume_that_another_pod_holds_is_never_given_to_another_group() {
    for holder in [directory(7, Always), local("/data")] {
        let mut node = Driver::with_ready([pod("a", &[&holder])]);
        node.list(pod("b", &[&directory(8, Always)]));
        assert_eq!((node.wait("b"), walks(&node)), (None, 0));
        node.unlist("a");
        node.unlist("b");
        node.list(pod("c", &[&directory(8, Always)]));
        assert_eq!(node.host.groups[&path("/data")].gid, 8);
    }
}

#[test]
fn a_second_pod_of_the_group_walks_only_if_the_top_lacks_it_and_every_holder_agrees() {
    let mut node = Driver::with_ready([pod("a", &[&directory(7, Always)])]);
    node.list(pod("b", &[&directory(7, Always)]));
    assert_eq!(walks(&node), 0);
    node.host.groups.clear();
    node.list(pod("c", &[&directory(7, Always)]));
    assert_eq!(walks(&node), 1);
    node.host.groups.clear();
    node.list(pod("d", &[&local("/data")]));
    node.list(pod("e", &[&directory(7, Always)]));
    assert_eq!(walks(&node), 1);
}

#[test]
fn a_local_volume_waits_for_word_of_a_pod_that_may_hold_it_with_another_group() {
    let mut node = Driver::with_ready([pod("a", &[&directory(7, Always)])]);
    node.hold("list pods/a/volumes");
    node.restart();
    node.list(pod("b", &[&directory(8, Always)]));
    node.list(pod("c", &[&local("/data")]));
    assert_eq!((node.wait("b"), node.wait("c")), (Some(Wait::Scan), None));
    node.release("list pods/a/volumes");
    assert!(matches!(node.wait("b"), Some(Wait::HeldBy(_))), "nothing says yet what a wants");
    node.list(pod("a", &[&directory(7, Always)]));
    assert_eq!((node.wait("b"), walks(&node)), (None, 0));
}

#[test]
fn a_csi_volume_with_a_group_is_not_held_up_by_another_pods_lost_record() {
    let mut node = Driver::with_ready([pod("a", &[&csi("other")])]);
    node.host.put(&slot_dir("a", &csi("other")).join(layout::CSI_RECORD), FILE);
    node.restart();
    node.list(pod("b", &[&grouped(csi("data"), 7, Always)]));
    assert_eq!((node.wait("b"), walks(&node)), (None, 1));
}
