//! Growing a local disk's filesystem, and the size that is told of it.

use mountright_engine::TaskKind::{self, Grow};
use mountright_model::{
    DiskContent, Effect, EffectKind, ErrorKind, FsType, MountedDisk, VolumeKind, VolumeSpec,
};

use crate::driver::*;
use crate::specs::*;

const GROW: &str = "grow the filesystem on /dev/sda";
const MEASURE: &str = "measure the filesystem on /dev/sda";

fn with_capacity(spec: VolumeSpec, bytes: u64) -> VolumeSpec {
    claimed(spec, |volume| volume.capacity = Some(bytes))
}

fn disk(capacity: u64) -> VolumeSpec {
    with_capacity(local("/dev/sda"), capacity)
}

/// A node with a filesystem of 100 bytes on a device of `device` bytes.
fn with_device(device: u64) -> Driver {
    let mut node = Driver::new();
    node.host.disk = DiskContent::Filesystem(FsType::ext4());
    (node.host.filesystem_size, node.host.device_size) = (100, device);
    node
}

/// The same, with pod `a` ready at that capacity.
fn running_on(device: u64) -> Driver {
    let mut node = with_device(device);
    node.list(pod("a", &[&disk(100)]));
    node.clear_log();
    node
}

/// The size that pod `a` should have, and the size that it is told it has.
fn sizes(node: &Driver) -> (Option<u64>, Option<u64>) {
    let status = &node.status("a").volumes[&outer("local")];
    (status.size, status.reported_size)
}

#[test]
fn a_filesystem_that_is_large_enough_is_only_measured() {
    for capacity in [50, 100] {
        let mut node = with_device(200);
        node.list(pod("a", &[&disk(capacity)]));
        assert_eq!(node.count(EffectKind::GrowFilesystem), 0);
        assert_eq!(sizes(&node), (Some(capacity), Some(100)));
    }
}

#[test]
fn a_filesystem_is_grown_before_its_first_pod_gets_it() {
    let mut node = with_device(200);
    node.list(pod("a", &[&disk(200)]));
    assert_eq!(node.tasks(), [TaskKind::Prepare, TaskKind::Stage, Grow, TaskKind::SetUp]);
    let (device, target) = (path("/dev/sda"), stage_dir(&disk(0)));
    let grown = MountedDisk { device, target, filesystem: FsType::ext4() };
    assert!(node.effects.contains(&Effect::GrowFilesystem(grown)));
}

#[test]
fn a_filesystem_grows_under_a_ready_pod_and_its_size_changes_only_once_measured() {
    let mut node = running_on(200);
    node.hold(GROW);
    node.list(pod("a", &[&disk(200)]));
    assert_eq!((node.wait("a"), sizes(&node)), (None, (Some(200), Some(100))));
    node.release(GROW);
    assert_eq!(node.story(&stage_dir(&disk(0))), [MEASURE, GROW, MEASURE]);
    assert_eq!((node.tasks(), sizes(&node)), (vec![Grow], (Some(200), Some(200))));
}

#[test]
fn a_filesystem_that_falls_short_of_a_large_enough_device_is_told_as_it_is_and_left_so() {
    let mut node = running_on(205);
    node.list(pod("a", &[&disk(205)]));
    assert_eq!((node.tasks(), node.timers.len()), (vec![Grow], 0));
    assert_eq!(sizes(&node), (Some(205), Some(200)));
}

#[test]
fn a_device_that_is_too_small_is_no_error_and_is_looked_at_until_it_has_grown() {
    let mut node = running_on(100);
    node.list(pod("a", &[&disk(300)]));
    assert_eq!(node.story(&stage_dir(&disk(0))), [MEASURE]);
    for (device, retries) in [(100, true), (200, true), (300, false)] {
        node.host.device_size = device;
        node.fire(&stage(&disk(0)));
        assert_eq!((sizes(&node), !node.timers.is_empty()), ((Some(300), Some(device)), retries));
        assert_eq!((node.wait("a"), node.status("a").errors().len()), (None, 0));
    }
}

#[test]
fn a_failed_growth_is_reported_and_retried_and_claims_no_size() {
    for step in [MEASURE, GROW] {
        let mut node = running_on(200);
        node.answer_once(step, ErrorKind::Other);
        node.list(pod("a", &[&disk(200)]));
        assert_eq!(
            node.status("a").errors(),
            [format!("local: cannot {step}: input/output error")]
        );
        assert_eq!((node.wait("a"), sizes(&node)), (None, (Some(200), Some(100))));
        node.fire(&stage(&disk(0)));
        assert_eq!((node.status("a").errors().len(), sizes(&node)), (0, (Some(200), Some(200))));
    }
}

#[test]
fn a_growth_that_keeps_failing_keeps_no_pod_from_starting_or_going() {
    let mut node = with_device(200);
    node.answer(GROW, ErrorKind::Other);
    node.list(pod("a", &[&disk(200)]));
    assert_eq!(node.wait("a"), None);
    node.unlist("a");
    node.assert_clean();
}

#[test]
fn a_capacity_raised_during_a_growth_causes_one_more() {
    let mut node = running_on(200);
    node.hold(MEASURE);
    node.list(pod("a", &[&disk(150)]));
    node.list(pod("a", &[&disk(200)]));
    node.release(MEASURE);
    assert_eq!(node.tasks(), [Grow, Grow]);
}

#[test]
fn a_lowered_capacity_shrinks_nothing() {
    let mut node = running_on(200);
    node.list(pod("a", &[&disk(50)]));
    assert_eq!((node.tasks(), sizes(&node)), (vec![], (Some(50), Some(100))));
}

#[test]
fn a_teardown_waits_for_a_growth() {
    let mut node = running_on(200);
    node.hold(GROW);
    node.list(pod("a", &[&disk(200)]));
    node.unlist("a");
    assert_eq!((node.in_flight(), node.host.mounts.len()), (vec![(Grow, stage(&disk(0)))], 2));
    node.release(GROW);
    node.assert_clean();
}

#[test]
fn a_size_is_measured_afresh_after_a_restart_and_after_staging_again() {
    let mut node = running_on(200);
    node.answer(MEASURE, ErrorKind::Other);
    let options = ["noatime"].into_iter().collect();
    node.list(pod("a", &[&claimed(disk(100), |volume| volume.mount_options = options)]));
    assert_eq!(sizes(&node), (Some(100), None));
    node.heal();
    node.restart();
    node.list(pod("a", &[&disk(200)]));
    assert_eq!(sizes(&node), (Some(200), Some(200)));
}

#[test]
fn only_a_writable_filesystem_of_a_type_that_can_grow_is_grown() {
    let of_type = |name| {
        let mut spec = disk(200);
        let VolumeKind::Local(source) = &mut spec.kind else { unreachable!() };
        source.filesystem = FsType::new(name).unwrap();
        spec
    };
    let options = ["ro"].into_iter().collect();
    let growing = ["ext3", "ext4", "xfs", "btrfs"].map(|name| (of_type(name), true));
    let fixed = [
        of_type("vfat"),
        read_only(disk(200)),
        claimed(disk(200), |volume| volume.mount_options = options),
        local("/dev/sda"),
        with_capacity(local("/data"), 200),
        with_capacity(block("/dev/sda"), 200),
        with_capacity(csi("data"), 200),
    ];
    for (spec, grows) in growing.into_iter().chain(fixed.map(|spec| (spec, false))) {
        let mut node = with_device(200);
        node.list(pod("a", &[&spec]));
        let told = node.status("a").volumes[&outer(spec.inner.as_str())].reported_size;
        assert_eq!((node.wait("a"), told), (None, grows.then_some(200)), "{spec:?}");
        assert_eq!(node.tasks().contains(&Grow), grows, "{spec:?}");
    }
}
