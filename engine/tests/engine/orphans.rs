//! Removing the folders of pods that are gone.

use mountright_engine::{Problem, TaskKind, Wait};
use mountright_model::{
    AtMount, Containers, Effect, ErrorKind, Event, Record, Removal, SourceId, layout,
};

use crate::driver::*;
use crate::host::{DIR, FILE, File, Host};
use crate::specs::*;

/// A node just started on a root in which a kubelet left these pods. No source is loaded.
fn after_kubelet(pods: &[&str], leave: impl FnOnce(&mut Host)) -> Driver {
    let mut node = Driver::new();
    for pod in pods {
        node.host.put(&layout::pod_dir(&uid(pod)).join("etc-hosts"), FILE);
    }
    leave(&mut node.host);
    node.restart();
    node
}

#[test]
fn a_folder_without_a_record_needs_every_source_and_the_runtimes_word() {
    let mut node = after_kubelet(&["a"], |host| host.containers = Containers::Running);
    node.send(Event::SourceLoaded(api()));
    assert_eq!(node.leftover(&folder("a")).wait, Wait::Source(files()));
    node.send(Event::SourceLoaded(files()));
    assert_eq!(node.leftover(&folder("a")).problem, Some(Problem::ContainersRunning));
    node.host.containers = Containers::Stopped;
    node.fire(&folder("a"));
    node.assert_clean();
}

#[test]
fn without_a_runtime_only_our_own_folders_are_removed() {
    let mut node = after_kubelet(&["theirs"], |host| host.containers = Containers::NoRuntime);
    node.load();
    node.list(pod("ours", &[&scratch()]));
    node.unlist("ours");
    assert_eq!(node.host.names(&path("pods")), ["theirs"]);
    assert_eq!(node.leftover(&folder("theirs")).problem, Some(Problem::NoRuntime));
}

#[test]
fn a_folder_of_a_source_that_this_run_lacks_is_left_alone() {
    let other = SourceId::new("other").unwrap();
    let record = File::Record(Record::Pod(other.clone()));
    let mut node = after_kubelet(&["a"], |host| host.put(&path("pods/a/mountright.json"), record));
    node.load();
    assert_eq!(node.leftover(&folder("a")).wait, Wait::OtherSource(other));
    assert!(node.host.has(&path("pods/a/etc-hosts")));
}

#[test]
fn a_listed_pod_and_a_stray_file_are_not_orphans() {
    let mut node = after_kubelet(&["a", "b"], |host| host.put(&path("pods/notes"), FILE));
    node.list(pod("a", &[]));
    node.load();
    assert_eq!(node.host.names(&path("pods")), ["a", "notes"]);
}

#[test]
fn each_orphans_trouble_is_its_own_and_is_reported() {
    let mut node = after_kubelet(&["a", "b", "c"], |_| {});
    node.answer("clear pods/a/etc-hosts", ErrorKind::Other);
    node.answer("list pods/b", ErrorKind::NoSpace);
    node.load();
    assert_eq!(node.host.names(&path("pods")), ["a", "b"]);
    let told: Vec<_> =
        node.engine.leftovers().iter().map(|(subject, why)| format!("{subject}: {why}")).collect();
    let expected = [
        "pod a: cannot clear pods/a/etc-hosts: input/output error",
        "pod b: cannot list pods/b: no space left",
    ];
    assert_eq!(told, expected);
    node.heal();
    node.fire(&folder("a"));
    node.fire(&folder("b"));
    node.assert_clean();
}

#[test]
fn a_folder_is_not_swept_while_a_volume_may_be_mounted_in_it() {
    let mut node = Driver::new();
    node.answer(PUBLISH, ErrorKind::Uncertain);
    node.answer(UNPUBLISH, ErrorKind::Uncertain);
    node.list(pod("a", &[&csi("data")]));
    node.unlist("a");
    assert!(!node.tasks().contains(&TaskKind::Sweep));
    let why = node.leftover(&folder("a")).to_string();
    assert_eq!(why, "cannot call NodeUnpublishVolume: timed out");
}

#[test]
fn the_sweep_deletes_no_file_of_a_volume_and_removes_its_record_last() {
    let mut node = Driver::with_ready([pod("a", &[])]);
    node.host.put(&path("pods/a/containers/main/log"), FILE);
    node.host.put(&path("pods/a/volume-subpaths/v/main"), DIR);
    node.host.put(&path("pods/a/volumeDevices/kubernetes.io~csi/disk"), FILE);
    node.unlist("a");
    let clear = |name, what| Effect::RemoveTree(path("pods/a").join(name), what, AtMount::Stop);
    let expected = [
        Effect::AskRuntime(uid("a")),
        Effect::ListDir(path("pods/a")),
        clear("containers", Removal::Everything),
        clear("plugins", Removal::Everything),
        clear("volume-subpaths", Removal::MountPoints),
        clear("volumeDevices", Removal::DirectoriesOnly),
        Effect::Quarantine(path("pods/a/volumeDevices")),
        clear("volumes", Removal::DirectoriesOnly),
        Effect::RemoveFile(path("pods/a/mountright.json")),
        Effect::RemoveDir(path("pods/a")),
    ];
    assert_eq!(node.effects, expected);
}

#[test]
fn leftover_mounts_are_unmounted_deepest_first_and_only_inside_the_orphan() {
    let (top, nested) =
        (path("pods/a/volume-subpaths/v/c/0"), path("pods/a/volume-subpaths/v/c/0/x"));
    let neighbour = path("pods/ab/volume-subpaths/v/c/0");
    let mut node = after_kubelet(&["a", "ab"], |host| {
        [&top, &top, &nested, &neighbour].into_iter().for_each(|it| host.mount_foreign(it));
    });
    node.list(pod("ab", &[]));
    node.load();
    let unmounts = node.story(&top).into_iter().filter(|it| it.starts_with("unmount"));
    // The first attempt finds it busy.
    assert!(unmounts.eq(["unmount $", "unmount $/x", "unmount $", "unmount $"]));
    assert_eq!(node.host.names(&path("pods")), ["ab"]);
    assert!(node.host.mounts.iter().map(|mount| &mount.target).eq([&neighbour]));
}

#[test]
fn a_mount_that_will_not_go_is_never_entered() {
    let bind = path("pods/a/containers/bind");
    let mut node = after_kubelet(&["a"], |host| {
        host.mount_foreign(&bind);
        host.put(&bind.join("precious"), FILE);
    });
    node.answer(format!("unmount {bind}"), ErrorKind::Busy);
    node.load();
    assert!(node.host.has(&bind.join("precious")));
    assert_eq!(node.leftover(&folder("a")).to_string(), format!("cannot unmount {bind}: busy"));
}

#[test]
fn a_folder_that_has_vanished_is_swept_without_complaint() {
    let mut node = Driver::with_ready([pod("a", &[&scratch()])]);
    node.host.files.retain(|file, _| !file.starts_with(&path("pods/a")));
    node.unlist("a");
    node.assert_clean();
}
