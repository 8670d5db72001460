//! Binding parts of volumes for containers.

use mountright_engine::{SubPathStatus, TaskKind};
use mountright_model::{
    ContainerName, EffectKind, ErrorKind, Event, HostPath, HostPathType, MountMatch, Outcome, Path,
    RelativePath, Store, SubPath, VolumeKind, VolumeSpec,
};

use crate::driver::*;
use crate::host::FILE;
use crate::specs::*;

const COMPARE: &str = "compare with ConfigMap default/settings";

/// The entry `index` of container `main`.
fn part(index: usize, path: &str) -> SubPath {
    let container = ContainerName::new("main").unwrap();
    SubPath { container, index, path: RelativePath::new(path).unwrap() }
}

fn mount_point(spec: &VolumeSpec, index: usize) -> Path {
    path(&format!("pods/a/volume-subpaths/{}/main/{index}", spec.inner))
}

fn binding(spec: &VolumeSpec, path: &str) -> String {
    format!("bind the subPath {path} of {}", slot_dir("a", spec))
}

fn ask(node: &mut Driver, spec: &VolumeSpec, part: SubPath) {
    node.send(Event::SubPathWanted(spec.slot(&uid("a")), part));
}

fn status(node: &Driver, spec: &VolumeSpec, part: SubPath) -> SubPathStatus {
    node.engine.sub_path_status(&spec.slot(&uid("a")), &part)
}

fn bound(spec: &VolumeSpec, index: usize) -> SubPathStatus {
    SubPathStatus::Bound(mount_point(spec, index))
}

/// The parts that are bound, oldest first.
fn parts(node: &Driver) -> Vec<&str> {
    let parts = node.host.mounts.iter().filter_map(|mount| {
        let Store::Part(_, part) = &mount.store else { return None };
        Some(part.as_str())
    });
    parts.collect()
}

#[test]
fn a_part_is_bound_from_what_a_container_would_get_of_the_whole() {
    let host = HostPath { path: path("/data"), expected: HostPathType::Unchecked };
    for (spec, whole) in [
        (scratch(), "pods/a/volumes/kubernetes.io~empty-dir/scratch"),
        (csi("data"), "pods/a/volumes/kubernetes.io~csi/data/mount"),
        (volume("host", VolumeKind::HostPath(host)), "/data"),
    ] {
        let mut node = Driver::with_ready([pod("a", &[&spec])]);
        assert_eq!(status(&node, &spec, part(3, "x/y")), SubPathStatus::NotAsked);
        ask(&mut node, &spec, part(3, "x/y"));
        assert_eq!(status(&node, &spec, part(3, "x/y")), bound(&spec, 3));
        let mount = node.host.mounts.last().unwrap();
        let store = Store::Part(path(whole), part(3, "x/y").path);
        assert_eq!((&mount.store, &mount.target), (&store, &mount_point(&spec, 3)));
        node.unlist("a");
        node.assert_clean();
    }
}

#[test]
fn a_bind_is_checked_each_time_and_made_again_only_if_its_part_was_replaced() {
    let (spec, target) = (scratch(), mount_point(&scratch(), 0));
    let mut node = Driver::with_ready([pod("a", &[&spec])]);
    ask(&mut node, &spec, part(0, "x"));
    ask(&mut node, &spec, part(0, "x"));
    assert_eq!((node.tasks().len(), node.count(EffectKind::BindSubPath)), (2, 1));
    for found in [MountMatch::OtherStore, MountMatch::Dead] {
        node.clear_log();
        node.answer_once(format!("inspect the mount at {target}"), Outcome::Mount(found));
        ask(&mut node, &spec, part(0, "x"));
        assert_eq!((node.count(EffectKind::Unmount), node.count(EffectKind::BindSubPath)), (1, 1));
        assert_eq!(
            (parts(&node), status(&node, &spec, part(0, "x"))),
            (vec!["x"], bound(&spec, 0))
        );
    }
}

#[test]
fn a_new_path_replaces_that_entrys_bind_and_no_other() {
    let spec = scratch();
    let of_sidecar = || SubPath { container: ContainerName::new("side").unwrap(), ..part(0, "z") };
    let mut node = Driver::with_ready([pod("a", &[&spec])]);
    for wanted in [part(0, "old"), part(1, "y"), of_sidecar(), part(0, "new")] {
        ask(&mut node, &spec, wanted);
    }
    assert_eq!(parts(&node), ["y", "z", "new"]);
    assert_eq!(status(&node, &spec, part(0, "old")), SubPathStatus::NotAsked);
    assert_eq!(status(&node, &spec, part(1, "y")), bound(&spec, 1));
    let beside = path("pods/a/volume-subpaths/scratch/side/0");
    assert_eq!(status(&node, &spec, of_sidecar()), SubPathStatus::Bound(beside));
}

#[test]
fn a_bind_that_hangs_leaves_the_pod_ready_and_what_is_asked_meanwhile_follows_it() {
    let spec = scratch();
    let mut node = Driver::with_ready([pod("a", &[&spec])]);
    node.hold(binding(&spec, "x"));
    for wanted in [part(0, "x"), part(1, "y"), part(0, "x")] {
        ask(&mut node, &spec, wanted.clone());
        assert_eq!((node.wait("a"), status(&node, &spec, wanted)), (None, SubPathStatus::Pending));
    }
    node.release(binding(&spec, "x"));
    assert_eq!(node.tasks(), [TaskKind::BindSubPath; 3], "the repeated request is checked again");
    assert_eq!(parts(&node), ["x", "y"]);
}

#[test]
fn a_failed_bind_is_its_askers_problem_and_is_tried_again_only_when_asked() {
    let spec = scratch();
    let mut node = Driver::with_ready([pod("a", &[&spec])]);
    node.answer_once(binding(&spec, "x"), ErrorKind::Invalid);
    ask(&mut node, &spec, part(0, "x"));
    ask(&mut node, &spec, part(1, "y"));
    let SubPathStatus::Failed(problem) = status(&node, &spec, part(0, "x")) else { panic!() };
    assert_eq!(problem.to_string(), format!("cannot {}: invalid argument", binding(&spec, "x")));
    assert_eq!((node.wait("a"), node.timers.len(), parts(&node)), (None, 0, vec!["y"]));
    ask(&mut node, &spec, part(0, "x"));
    assert_eq!(status(&node, &spec, part(0, "x")), bound(&spec, 0));
}

#[test]
fn nothing_is_bound_from_a_volume_that_is_not_ready() {
    let spec = csi("data");
    let mut node = Driver::new();
    ask(&mut node, &spec, part(0, "x"));
    node.answer(PUBLISH, ErrorKind::Uncertain);
    node.list(pod("a", &[&spec]));
    ask(&mut node, &spec, part(0, "x"));
    assert_eq!(status(&node, &spec, part(0, "x")), SubPathStatus::NotAsked);
    assert_eq!(node.count(EffectKind::BindSubPath), 0);
}

#[test]
fn a_bind_follows_a_refresh_that_is_due_but_does_not_wait_for_one_that_fails() {
    let spec = config_map();
    let changed = || Event::ObjectChanged(object("settings"));
    let mut node = Driver::with_ready([pod("a", &[&spec])]);
    node.hold(COMPARE);
    node.send(changed());
    node.send(changed());
    ask(&mut node, &spec, part(0, "key"));
    node.release(COMPARE);
    assert_eq!(node.tasks(), [TaskKind::SetUp, TaskKind::SetUp, TaskKind::BindSubPath]);

    node.answer(COMPARE, ErrorKind::NotFound);
    node.send(changed());
    ask(&mut node, &spec, part(1, "key"));
    assert_eq!(status(&node, &spec, part(1, "key")), bound(&spec, 1));
    assert!(node.timers.contains_key(&slot("a", &spec)), "the refresh is still retried");
}

#[test]
fn a_bind_found_after_a_restart_is_kept_but_not_vouched_for_until_it_is_checked() {
    let spec = local("/data");
    let mut node = Driver::with_ready([pod("a", &[&spec])]);
    ask(&mut node, &spec, part(0, "x"));
    node.restart();
    node.list(pod("a", &[&spec]));
    assert_eq!(status(&node, &spec, part(0, "x")), SubPathStatus::NotAsked);
    ask(&mut node, &spec, part(0, "x"));
    assert_eq!(status(&node, &spec, part(0, "x")), bound(&spec, 0));
    assert_eq!((node.count(EffectKind::Unmount), node.count(EffectKind::BindSubPath)), (0, 0));
}

#[test]
fn binds_of_directories_and_files_go_before_the_driver_is_called_even_after_a_restart() {
    let spec = csi("data");
    let mut node = Driver::with_ready([pod("a", &[&spec])]);
    ask(&mut node, &spec, part(0, "folder"));
    ask(&mut node, &spec, part(1, "file.txt"));
    node.restart();
    node.load();
    let mut story = node.story(&path("pods/a/volume-subpaths/data"));
    story.retain(|it| it.starts_with("unmount") || it.starts_with("call"));
    assert_eq!(story, ["unmount $/main/0", "unmount $/main/1", UNPUBLISH, UNSTAGE]);
    assert_eq!(node.host.quarantined, []);
    node.assert_clean();
}

#[test]
fn a_dropped_volume_takes_only_its_own_binds_along() {
    let (kept, dropped) = (scratch(), local("/data"));
    let mut node = Driver::with_ready([pod("a", &[&kept, &dropped])]);
    ask(&mut node, &kept, part(0, "kept"));
    ask(&mut node, &dropped, part(1, "dropped"));
    node.list(pod("a", &[&kept]));
    assert_eq!(parts(&node), ["kept"]);
    assert_eq!(status(&node, &dropped, part(1, "dropped")), SubPathStatus::NotAsked);
}

#[test]
fn a_teardown_waits_for_a_bind_that_is_under_way() {
    let spec = memory(1);
    let mut node = Driver::with_ready([pod("a", &[&spec])]);
    node.hold(binding(&spec, "x"));
    ask(&mut node, &spec, part(0, "x"));
    node.unlist("a");
    assert_eq!(node.in_flight(), [(TaskKind::BindSubPath, slot("a", &spec))]);
    assert_eq!(status(&node, &spec, part(0, "x")), SubPathStatus::NotAsked);
    node.release(binding(&spec, "x"));
    node.assert_clean();
}

#[test]
fn the_sweep_finds_the_binds_of_a_host_path_that_left_no_other_trace() {
    let host = HostPath { path: path("/data"), expected: HostPathType::Unchecked };
    let spec = volume("host", VolumeKind::HostPath(host));
    let mut node = Driver::with_ready([pod("a", &[&spec])]);
    ask(&mut node, &spec, part(0, "file.txt"));
    node.restart();
    node.load();
    assert_eq!(
        (node.tasks().contains(&TaskKind::TearDown), node.host.quarantined.len()),
        (false, 0)
    );
    node.assert_clean();
}

#[test]
fn files_under_a_binds_mount_point_are_quarantined() {
    let spec = local("/data");
    let mut node = Driver::with_ready([pod("a", &[&spec])]);
    ask(&mut node, &spec, part(0, "x"));
    node.host.put(&mount_point(&spec, 0).join("hidden"), FILE);
    node.unlist("a");
    assert_eq!(node.host.quarantined, [mount_point(&spec, 0)]);
    node.assert_clean();
}
