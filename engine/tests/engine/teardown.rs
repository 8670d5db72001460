//! What must be known before anything is torn down, and the order from there.

use std::sync::Arc;
use std::time::Duration;

use mountright_engine::TaskKind::{AskRuntime, Prepare, SetUp, Sweep, TearDown, Unstage};
use mountright_engine::{Belief, Wait};
use mountright_model::{Containers, EffectKind, ErrorKind, Event, PodPhase, Store};

use crate::driver::*;
use crate::specs::*;

#[test]
fn teardown_waits_for_the_containers_at_a_steady_pace() {
    let mut node = Driver::with_ready([pod("a", &[&csi("data")])]);
    node.host.containers = Containers::Running;
    node.unlist("a");
    for _ in 0..3 {
        assert_eq!(node.fire(&folder("a")), Duration::from_secs(1));
    }
    assert_eq!(node.tasks(), [AskRuntime; 4]);
    assert!(!node.leftover(&folder("a")).is_error());

    node.host.containers = Containers::Stopped;
    node.clear_log();
    node.fire(&folder("a"));
    assert_eq!(node.tasks(), [AskRuntime, TearDown, Unstage, Sweep]);
    node.assert_clean();
}

#[test]
fn a_runtime_that_cannot_be_asked_has_not_said_stopped() {
    let mut node = Driver::with_ready([pod("a", &[&scratch()])]);
    node.answer(ASK_RUNTIME, ErrorKind::Unavailable);
    node.unlist("a");
    assert_eq!(node.tasks(), [AskRuntime]);
    assert!(node.leftover(&folder("a")).is_error());
}

#[test]
fn a_terminating_pod_keeps_its_volumes_across_a_restart_until_it_stops() {
    let mut ending = pod("a", &[&memory(1)]);
    let mut node = Driver::with_ready([ending.clone()]);
    ending.phase = PodPhase::Ending;
    node.host.containers = Containers::Running;
    node.restart();
    node.list(ending);
    node.load();
    assert_eq!(node.host.mounts.len(), 1);
    node.host.containers = Containers::Stopped;
    node.fire(&folder("a"));
    node.assert_clean();
}

#[test]
fn only_a_pods_own_source_must_be_loaded_to_retire_it() {
    let mut node = Driver::with_ready([pod("a", &[&scratch()])]);
    node.send(Event::PodListed(files(), Arc::new(pod("static", &[&scratch()]))));
    node.restart();
    assert_eq!(node.leftover(&folder("static")).wait, Wait::Source(files()));
    node.send(Event::SourceLoaded(files()));
    assert_eq!(node.host.names(&path("pods")), ["a"]);
    assert_eq!(node.leftover(&folder("a")).wait, Wait::Source(api()));
    node.send(Event::SourceLoaded(api()));
    node.assert_clean();
}

#[test]
fn a_source_that_turns_unreadable_retires_nothing_even_midway() {
    let mut node = Driver::with_ready([pod("a", &[&scratch()])]);
    node.hold(ASK_RUNTIME);
    node.unlist("a");
    node.send(Event::SourceUnreadable(api()));
    node.release(ASK_RUNTIME);
    assert_eq!(node.tasks(), [AskRuntime]);
    node.load();
    node.assert_clean();
}

#[test]
fn a_failed_claim_lookup_does_not_unmount_a_live_pod() {
    let mut node = Driver::with_ready([pod("a", &[&csi("data")])]);
    node.restart();
    node.list(with_unbound_claim(pod("a", &[]), "data"));
    node.load();
    assert!(node.calls().is_empty());
    assert_eq!(node.host.mounts.len(), 2);
}

#[test]
fn a_volume_that_a_live_pod_drops_goes_once_its_containers_stop() {
    let data = csi("data");
    let mut node = Driver::with_ready([pod("a", &[&data, &scratch()])]);
    node.host.containers = Containers::Running;
    node.list(pod("a", &[&scratch()]));
    assert_eq!(node.leftover(&slot("a", &data)).wait, Wait::Containers);
    node.host.containers = Containers::Stopped;
    node.fire(&folder("a"));
    assert_eq!(node.calls(), [UNPUBLISH, UNSTAGE]);
    assert_eq!(node.wait("a"), None);
    assert!(node.host.has(&slot_dir("a", &scratch())));
}

#[test]
fn a_name_that_comes_to_mean_another_store_is_torn_down_first() {
    let mut node = Driver::with_ready([pod("a", &[&local("/data")])]);
    node.host.containers = Containers::Running;
    node.list(pod("a", &[&local("/dev/sda")]));
    assert_eq!(node.wait("a"), Some(Wait::Containers));
    assert_eq!(node.count(EffectKind::Unmount), 0);
    node.host.containers = Containers::Stopped;
    node.fire(&folder("a"));
    assert_eq!(node.wait("a"), None);
    let stores: Vec<_> = node.host.mounts.iter().map(|mount| mount.store.clone()).collect();
    assert_eq!(stores, [Store::Disk(path("/dev/sda")), Store::Directory(stage_dir(&local("/")))]);
}

#[test]
fn a_pod_that_returns_before_it_is_retired_keeps_its_volumes() {
    let mut node = Driver::with_ready([pod("a", &[&scratch()])]);
    node.hold(ASK_RUNTIME);
    node.unlist("a");
    node.list(pod("a", &[&scratch()]));
    assert_eq!(node.wait("a"), Some(Wait::Containers));
    node.release(ASK_RUNTIME);
    assert_eq!((node.tasks(), node.wait("a")), (vec![AskRuntime], None));
}

#[test]
fn a_pod_that_returns_during_its_teardown_starts_afresh() {
    let unmount = format!("unmount {}", slot_dir("a", &memory(1)));
    let mut node = Driver::with_ready([pod("a", &[&memory(1)])]);
    node.hold(&unmount);
    node.unlist("a");
    node.list(pod("a", &[&memory(1)]));
    assert_eq!(node.wait("a"), Some(Wait::Teardown));
    node.release(&unmount);
    assert_eq!(node.tasks(), [AskRuntime, TearDown, Sweep, Prepare, SetUp]);
}

#[test]
fn subpath_binds_go_before_their_volume() {
    let (data, bind) = (local("/data"), path("pods/a/volume-subpaths/local/main/0"));
    let mut node = Driver::with_ready([pod("a", &[&data])]);
    node.host.mount_foreign(&bind);
    node.answer_once(format!("unmount {bind}"), ErrorKind::Other);
    node.unlist("a");
    assert_eq!(node.host.mounts.len(), 2);
    assert_eq!(node.belief(&slot("a", &data)), Belief::Uncertain);
    node.fire(&slot("a", &data));
    node.assert_clean();
}
