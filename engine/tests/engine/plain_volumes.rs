//! emptyDir, hostPath, and local directories.

use mountright_engine::Problem;
use mountright_model::{
    Effect, EffectKind, ErrorKind, FileKind, HostPath, HostPathType, Mode, MountOptions, MountSpec,
    Outcome, Store, VolumeKind, VolumeSpec,
};

use crate::driver::*;
use crate::host::{FILE, File};
use crate::specs::*;

fn host_path(expected: HostPathType) -> VolumeSpec {
    volume("host", VolumeKind::HostPath(HostPath { path: path("/host"), expected }))
}

/// A node on which pod `a` has its folder, and has just asked for `spec`.
fn asking_for(spec: &VolumeSpec, prepare: impl FnOnce(&mut Driver)) -> Driver {
    let mut node = Driver::with_ready([pod("a", &[])]);
    prepare(&mut node);
    node.list(pod("a", &[spec]));
    node
}

fn options(options: &[&str]) -> MountOptions {
    options.iter().copied().collect()
}

#[test]
fn an_empty_dir_is_open_to_all_and_marked_last() {
    let node = asking_for(&scratch(), |_| {});
    assert!(node.effects.contains(&Effect::MakeDirs(slot_dir("a", &scratch()), Mode(0o777))));
    let marker = path("pods/a/plugins/kubernetes.io~empty-dir/scratch/ready");
    assert_eq!(node.effects.last(), Some(&Effect::MakeFile(marker, Mode(0o644))));
    assert_eq!(node.host.mounts, []);
}

#[test]
fn a_tmpfs_falls_back_to_swap_only_if_the_kernel_refuses_the_option() {
    let dir = slot_dir("a", &memory(1));
    let mount = |with: &[&str]| Effect::MountMemory(dir.clone(), options(with));
    let (noswap, plain) = (mount(&["noswap", "size=4096"]), mount(&["size=4096"]));
    for (answer, expected, ready) in [
        (Outcome::Done, vec![&noswap], true),
        (ErrorKind::Invalid.into(), vec![&noswap, &plain], true),
        (ErrorKind::Other.into(), vec![&noswap], false),
    ] {
        let node = asking_for(&memory(4096), |node| node.answer_once(noswap.to_string(), answer));
        let mounts = node.effects.iter().filter(|it| it.kind() == EffectKind::MountMemory);
        assert_eq!(mounts.collect::<Vec<_>>(), expected);
        assert_eq!(node.wait("a").is_none(), ready);
    }
}

#[test]
fn a_tmpfs_is_resized_in_place() {
    let mut node = Driver::with_ready([pod("a", &[&memory(1)])]);
    node.list(pod("a", &[&memory(2)]));
    assert_eq!((node.count(EffectKind::Remount), node.count(EffectKind::Unmount)), (1, 0));
    assert_eq!(node.host.mounts[0].options, options(&["size=2"]));
}

#[test]
fn an_empty_dir_loses_its_marker_then_its_mount_then_its_files() {
    let mut node = Driver::with_ready([pod("a", &[&memory(1)])]);
    node.host.put(&slot_dir("a", &memory(1)).join("file"), FILE);
    node.unlist("a");
    let expected = [
        "clear $/plugins/kubernetes.io~empty-dir/scratch",
        "unmount $/volumes/kubernetes.io~empty-dir/scratch",
        "clear $/volumes/kubernetes.io~empty-dir/scratch",
    ];
    assert_eq!(node.story(&path("pods/a"))[2..5], expected);
    assert_eq!(node.host.quarantined, []);
    node.assert_clean();
}

#[test]
fn an_unchecked_host_path_is_used_as_it_is() {
    let mut node = asking_for(&host_path(HostPathType::Unchecked), |_| {});
    assert_eq!((node.wait("a"), node.effects.len()), (None, 0));
    assert_eq!(node.status("a").volumes[&outer("host")].path, Some(path("/host")));
    node.host.put(&path("/host"), FILE);
    node.unlist("a");
    assert!(node.host.has(&path("/host")));
    node.assert_clean();
}

#[test]
fn a_host_path_must_be_of_its_type() {
    let types = [
        (HostPathType::Directory, FileKind::Directory),
        (HostPathType::DirectoryOrCreate, FileKind::Directory),
        (HostPathType::File, FileKind::File),
        (HostPathType::FileOrCreate, FileKind::File),
        (HostPathType::Socket, FileKind::Socket),
        (HostPathType::CharDevice, FileKind::CharDevice),
        (HostPathType::BlockDevice, FileKind::BlockDevice),
    ];
    for (demand, needed) in types {
        for (_, found) in types {
            let put = |node: &mut Driver| node.host.put(&path("/host"), File::Plain(found));
            let node = asking_for(&host_path(demand), put);
            let expected = (found != needed).then(|| format!("/host is {found}, not {needed}"));
            assert_eq!(node.problem("a").map(|problem| problem.to_string()), expected);
            assert_eq!(node.effects, [Effect::Stat(path("/host"))]);
        }
    }
}

#[test]
fn a_missing_host_path_is_made_only_if_its_type_says_so() {
    let made = |demand| asking_for(&host_path(demand), |_| {}).effects.split_off(1);
    let host = path("/host");
    assert_eq!(
        made(HostPathType::DirectoryOrCreate),
        [Effect::MakeDirs(host.clone(), Mode(0o755))]
    );
    assert_eq!(made(HostPathType::FileOrCreate), [Effect::MakeFile(host.clone(), Mode(0o644))]);
    let node = asking_for(&host_path(HostPathType::Directory), |_| {});
    assert_eq!(node.problem("a"), Some(Problem::Missing(host)));
}

#[test]
fn a_local_directory_is_bound_straight_into_the_pod() {
    let target = slot_dir("a", &local("/data"));
    let node = asking_for(&local("/data"), |_| {});
    let bind = Effect::Bind { source: path("/data"), target: target.clone() };
    assert_eq!(node.effects[2..], [Effect::MakeDirs(target, Mode(0o750)), bind]);
    assert!(!node.host.has(&stage_dir(&local("/data"))));
}

#[test]
fn a_local_path_must_be_a_directory_or_a_device() {
    let node = asking_for(&local("/file"), |node| node.host.put(&path("/file"), FILE));
    assert_eq!(
        node.status("a").errors(),
        ["local: /file is a file, not a directory or a block device"]
    );
}

#[test]
fn a_read_only_bind_is_not_ready_until_its_remount() {
    let spec = read_only(claimed(local("/data"), |it| it.mount_options = options(&["noatime"])));
    let target = slot_dir("a", &spec);
    let fail = |node: &mut Driver| node.answer_once(format!("remount {target}"), ErrorKind::Other);
    let mut node = asking_for(&spec, fail);
    assert_eq!(node.story(&target)[3..], ["bind /data at $", "remount $"]);
    assert!(node.wait("a").is_some());

    node.fire(&slot("a", &spec));
    let store = Store::Directory(path("/data"));
    assert_eq!(
        node.host.mounts,
        [MountSpec { store, target, options: options(&["noatime", "ro"]) }]
    );
    assert_eq!(node.wait("a"), None);
}

#[test]
fn stacked_mounts_are_all_unmounted() {
    let mut node = Driver::with_ready([pod("a", &[&local("/data")])]);
    node.host.mount_foreign(&slot_dir("a", &local("/data")));
    node.unlist("a");
    node.assert_clean();
}

#[test]
fn a_mount_inside_a_shared_store_is_left_alone() {
    let data = local("/data");
    let mut node = Driver::with_ready([pod("a", &[&data])]);
    node.host.mount_foreign(&slot_dir("a", &data).join("the-hosts-own"));
    node.unlist("a");
    assert_eq!(node.host.mounts.len(), 2);
    assert!(node.leftover(&slot("a", &data)).is_error());
}
