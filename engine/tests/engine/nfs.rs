//! NFS exports.

use mountright_engine::{Belief, Wait};
use mountright_model::{
    Containers, Effect, EffectKind, ErrorKind, Mode, MountMatch, Outcome, Path, Store, VolumeKind,
    VolumeSpec,
};

use crate::driver::*;
use crate::specs::*;

fn share() -> VolumeSpec {
    nfs("/export")
}

fn dir() -> Path {
    path("pods/a/volumes/kubernetes.io~nfs/share")
}

fn unmounts(node: &Driver) -> Vec<EffectKind> {
    use EffectKind::{ForceUnmount, RemoveDir, UnmountRemote};
    let kinds = node.effects.iter().map(Effect::kind).take_while(|kind| *kind != RemoveDir);
    kinds.filter(|kind| [UnmountRemote, ForceUnmount].contains(kind)).collect()
}

#[test]
fn an_export_is_mounted_for_each_pod_with_its_own_options() {
    let spec = claimed(share(), |it| it.mount_options = ["vers=4.1"].into_iter().collect());
    let VolumeKind::Nfs(export) = spec.kind.clone() else { unreachable!() };
    let mut node = Driver::with_ready([pod("b", &[&spec])]);
    node.list(pod("a", &[&read_only(spec)]));
    let mount = Effect::MountNfs(export, dir(), ["ro", "vers=4.1"].into_iter().collect());
    assert!(node.effects.ends_with(&[Effect::MakeDirs(dir(), Mode(0o750)), mount]));
    assert!(node.host.mounts.iter().map(|it| it.options.contains("ro")).eq([false, true]));
}

#[test]
fn a_mount_is_adopted_after_a_restart_and_made_again_after_a_reboot() {
    let mut node = Driver::with_ready([pod("a", &[&share()])]);
    for mounts in [0, 1] {
        node.restart();
        node.list(pod("a", &[&share()]));
        assert_eq!((node.wait("a"), node.count(EffectKind::MountNfs)), (None, mounts));
        node.host.mounts.clear();
    }
}

#[test]
fn a_mount_that_timed_out_is_not_ready_and_is_undone_if_it_lands() {
    let mut node = Driver::new();
    node.answer("mount server:/export", ErrorKind::Uncertain);
    node.list(pod("a", &[&share()]));
    assert_eq!(node.status("a").errors(), ["share: cannot mount server:/export: timed out"]);
    node.host.mount_foreign(&dir());
    node.unlist("a");
    node.assert_clean();
}

#[test]
fn a_stale_mount_or_another_export_is_replaced_once_no_container_runs() {
    for (export, stale) in [("/export", true), ("/other", false)] {
        let mut node = Driver::with_ready([pod("a", &[&share()])]);
        node.host.containers = Containers::Running;
        if stale {
            let inspect = format!("inspect the mount at {}", dir());
            node.answer_once(inspect, Outcome::Mount(MountMatch::Dead));
        }
        node.restart();
        node.list(pod("a", &[&nfs(export)]));
        node.load();
        assert_eq!((node.wait("a"), unmounts(&node)), (Some(Wait::Containers), vec![]));
        node.host.containers = Containers::Stopped;
        node.fire(&folder("a"));
        let VolumeKind::Nfs(export) = nfs(export).kind else { unreachable!() };
        assert!(node.host.mounts.iter().map(|it| &it.store).eq([&Store::Nfs(export)]));
        assert_eq!((node.wait("a"), node.count(EffectKind::MountNfs)), (None, 1));
    }
}

#[test]
fn only_an_unmount_that_is_stuck_is_forced_even_after_a_restart() {
    use EffectKind::{ForceUnmount, UnmountRemote};
    for (failure, expected, is_gone) in [
        (None, &[UnmountRemote][..], true),
        (Some(ErrorKind::Uncertain), &[UnmountRemote, ForceUnmount], true),
        (Some(ErrorKind::Busy), &[UnmountRemote], false),
    ] {
        let mut node = Driver::with_ready([pod("a", &[&share()])]);
        failure.into_iter().for_each(|kind| node.answer_once(format!("unmount {}", dir()), kind));
        node.restart();
        node.load();
        assert_eq!(unmounts(&node), expected);
        assert_eq!((node.host.mounts.is_empty(), !node.host.has(&dir())), (is_gone, is_gone));
    }
}

#[test]
fn a_forced_unmount_that_fails_removes_nothing_and_is_retried() {
    let mut node = Driver::with_ready([pod("a", &[&share()])]);
    node.answer(format!("unmount {}", dir()), ErrorKind::Uncertain);
    node.answer(format!("unmount {} by force", dir()), ErrorKind::Busy);
    node.unlist("a");
    assert_eq!(node.effects.last(), Some(&Effect::ForceUnmount(dir())));
    assert_eq!(node.belief(&slot("a", &share())), Belief::Uncertain);
    node.heal();
    node.fire(&slot("a", &share()));
    node.assert_clean();
}

#[test]
fn a_server_that_hangs_holds_up_no_other_volume_and_no_other_pod_of_the_export() {
    let mut node = Driver::with_ready([pod("a", &[&share(), &scratch()])]);
    node.hold(format!("unmount {}", dir()));
    node.unlist("a");
    node.list(pod("b", &[&share()]));
    assert_eq!((node.wait("b"), node.host.has(&slot_dir("a", &scratch()))), (None, false));
}
