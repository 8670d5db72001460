//! Which operations wait for each other, and which pods.

use mountright_engine::TaskKind::{SetUp, Stage, TearDown, Unstage};
use mountright_engine::Wait;
use mountright_model::ErrorKind;

use crate::driver::*;
use crate::specs::*;

#[test]
fn set_ups_of_a_shared_volume_take_turns() {
    let data = csi("data");
    let mut node = Driver::new();
    node.hold(PUBLISH);
    node.list(pod("a", &[&data]));
    node.list(pod("b", &[&data]));
    assert_eq!(node.in_flight(), [(SetUp, slot("a", &data))]);
    node.release(PUBLISH);
    assert_eq!((node.wait("a"), node.wait("b")), (None, None));
}

#[test]
fn a_request_that_had_to_wait_is_not_queued() {
    let data = csi("data");
    let mut node = Driver::new();
    node.hold(PUBLISH);
    node.list(pod("a", &[&data]));
    node.list(pod("b", &[&data]));
    node.unlist("b");
    node.release(PUBLISH);
    assert_eq!(node.calls(), [STAGE, PUBLISH]);
}

#[test]
fn teardowns_of_a_shared_volume_run_together_and_exclude_a_set_up() {
    let data = csi("data");
    let mut node = Driver::with_ready([pod("a", &[&data]), pod("b", &[&data])]);
    node.hold(UNPUBLISH);
    node.unlist("a");
    node.unlist("b");
    node.list(pod("c", &[&data]));
    assert_eq!(node.in_flight(), [(TearDown, slot("a", &data)), (TearDown, slot("b", &data))]);
    node.release(UNPUBLISH);
    assert_eq!(node.calls(), [UNPUBLISH, UNPUBLISH, PUBLISH]);
}

#[test]
fn an_old_pod_lets_go_before_its_successor_mounts() {
    let data = csi("data");
    let mut node = Driver::with_ready([pod("old", &[&data])]);
    node.hold(PUBLISH);
    node.list(pod("busy", &[&data]));
    // Both wait for the same call to end, and the successor's name sorts first.
    node.list(pod("new", &[&data]));
    node.unlist("old");
    node.clear_log();
    node.release(PUBLISH);
    assert_eq!(node.calls(), [PUBLISH, UNPUBLISH, PUBLISH]);
}

#[test]
fn a_hung_call_holds_up_only_its_own_volume() {
    let (first, second) = (csi("first"), csi("second"));
    let mut node = Driver::with_ready([pod("leaving", &[&memory(1)])]);
    node.hold(STAGE);
    node.list(pod("a", &[&first]));
    node.list(pod("b", &[&second]));
    node.list(pod("c", &[&scratch(), &local("/data")]));
    node.unlist("leaving");
    assert_eq!(node.in_flight(), [(Stage, stage(&first)), (Stage, stage(&second))]);
    assert_eq!(node.wait("c"), None);
    assert!(node.engine.leftovers().is_empty());
}

#[test]
fn unshared_volumes_of_the_same_name_do_not_wait_for_each_other() {
    let mut node = Driver::new();
    node.hold(format!("make {}", slot_dir("a", &scratch())));
    node.list(pod("a", &[&scratch()]));
    node.list(pod("b", &[&scratch()]));
    assert_eq!((node.wait("a"), node.wait("b")), (Some(Wait::SetUp), None));
}

#[test]
fn a_set_up_whose_pod_has_gone_runs_to_its_end_and_is_undone() {
    let data = attachable("data");
    let mut node = Driver::new();
    node.attach(&["data"]);
    node.hold(PUBLISH);
    node.list(pod("a", &[&data]));
    node.unlist("a");
    assert_eq!(node.in_flight(), [(SetUp, slot("a", &data))]);
    assert_eq!(node.in_use(), ["data"]);
    node.release(PUBLISH);
    assert_eq!(node.calls(), [STAGE, PUBLISH, UNPUBLISH, UNSTAGE]);
    node.assert_clean();
}

#[test]
fn a_new_pod_waits_for_a_running_unstage_and_stages_again() {
    let data = csi("data");
    let mut node = Driver::with_ready([pod("a", &[&data])]);
    node.hold(UNSTAGE);
    node.unlist("a");
    node.list(pod("b", &[&data]));
    assert_eq!(node.in_flight(), [(Unstage, stage(&data))]);
    node.release(UNSTAGE);
    assert_eq!(node.calls(), [UNPUBLISH, UNSTAGE, STAGE, PUBLISH]);
}

#[test]
fn a_single_pod_volume_waits_for_its_holder_even_an_uncertain_one() {
    let data = exclusive(csi("data"));
    for holder_times_out in [false, true] {
        let mut node = Driver::new();
        if holder_times_out {
            node.answer_once(PUBLISH, ErrorKind::Uncertain);
        }
        node.list(pod("a", &[&data]));
        node.list(pod("b", &[&data]));
        assert_eq!(node.status("b").errors(), ["data: pod a holds it"]);
        node.unlist("a");
        assert_eq!(node.calls(), [STAGE, PUBLISH, UNPUBLISH, PUBLISH]);
        assert_eq!(node.wait("b"), None);
    }
}

#[test]
fn a_single_pod_volume_that_waits_for_another_pods_scan_tells_why_that_fails() {
    let mut node = Driver::with_ready([pod("a", &[&scratch()])]);
    node.answer_once("list pods/a/volumes", ErrorKind::Other);
    node.restart();
    node.list(pod("b", &[&exclusive(csi("data"))]));
    let cause = node.leftover(&folder("a")).problem.expect("the scan failed");
    assert_eq!(node.status("b").errors(), [format!("data: {cause}")]);
    node.fire(&folder("a"));
    assert_eq!(node.wait("b"), None);
}

#[test]
fn pods_that_disagree_about_a_local_volume_are_told_so() {
    let mut node = Driver::with_ready([pod("b", &[&local("/data")])]);
    node.list(pod("a", &[&local("/dev/sda")]));
    assert_eq!(node.status("a").errors(), ["local: pod b holds it"]);
    node.unlist("b");
    assert_eq!(node.wait("a"), None);
}
