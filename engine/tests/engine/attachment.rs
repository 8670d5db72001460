//! `volumesInUse`, and waiting for the controller to attach.

use mountright_engine::{Problem, Subject, TaskKind, Wait};
use mountright_model::{EffectKind, ErrorKind, Event, UniqueName};

use crate::driver::*;
use crate::specs::*;

fn with_attached_pod() -> Driver {
    let mut node = Driver::new();
    node.attach(&["data"]);
    node.list(pod("a", &[&attachable("data")]));
    assert_eq!(node.wait("a"), None);
    node
}

#[test]
fn staging_waits_for_the_report_then_the_attachment_without_a_timer() {
    let mut node = Driver::new();
    node.hold(WRITE_IN_USE);
    node.list(pod("a", &[&attachable("data")]));
    assert_eq!(node.wait("a"), Some(Wait::InUseReport));
    node.release(WRITE_IN_USE);
    assert_eq!(node.wait("a"), Some(Wait::Attachment));
    assert!(node.timers.is_empty() && node.calls().is_empty());

    node.clear_log();
    node.attach(&["data"]);
    assert_eq!(node.tasks(), [TaskKind::VerifyAttached, TaskKind::Stage, TaskKind::SetUp]);
    let device = node.status("a").volumes[&outer("data")].device_path.clone();
    assert_eq!(device.as_deref(), Some("/dev/data"));
}

#[test]
fn an_attached_volume_is_not_staged_until_its_report_is_confirmed() {
    let mut node = Driver::new();
    node.attach(&["data"]);
    node.answer_once(WRITE_IN_USE, ErrorKind::Uncertain);
    node.list(pod("a", &[&attachable("data")]));
    assert_eq!(node.wait("a"), Some(Wait::InUseReport));
    assert!(node.calls().is_empty());
    node.fire(&Subject::InUse);
    assert_eq!(node.wait("a"), None);
}

#[test]
fn a_stale_watch_is_caught_by_a_fresh_read() {
    let data = attachable("data");
    let mut node = Driver::new();
    node.send(Event::VolumesAttached([csi_volume("data").unique_name()].into()));
    node.list(pod("a", &[&data]));
    assert_eq!(node.problem("a"), Some(Problem::NotAttached));
    assert!(node.calls().is_empty());
    node.attach(&["data"]);
    node.fire(&stage(&data));
    assert_eq!(node.wait("a"), None);
}

#[test]
fn the_list_is_the_attachable_volumes_that_are_wanted_or_held() {
    let mut node = with_attached_pod();
    node.hold(UNSTAGE);
    node.unlist("a");
    node.list(pod("b", &[&attachable("new"), &csi("plain"), &local("/data")]));
    assert_eq!(node.in_use(), ["data", "new"]);
    node.release(UNSTAGE);
    assert_eq!(node.in_use(), ["new"]);
}

#[test]
fn a_report_replaces_the_whole_list() {
    let mut node = Driver::new();
    node.host.node.in_use.insert(UniqueName::new("kubernetes.io/iscsi/other").unwrap());
    node.list(pod("a", &[&attachable("data")]));
    assert_eq!(node.in_use(), ["data"]);
}

#[test]
fn a_volume_that_left_the_list_must_be_reported_again() {
    let mut node = with_attached_pod();
    node.answer_once(WRITE_IN_USE, ErrorKind::Uncertain);
    node.unlist("a");
    node.clear_log();
    // The write that drops the volume may yet land, though the list still has it.
    node.list(pod("b", &[&attachable("data")]));
    assert_eq!((node.wait("b"), node.in_use()), (Some(Wait::InUseReport), vec!["data"]));
    node.fire(&Subject::InUse);
    assert_eq!(node.wait("b"), None);
    assert_eq!(node.count(EffectKind::ReadNode), 1);
}

#[test]
fn a_report_for_one_volume_does_not_stall_another() {
    let mut node = Driver::new();
    node.list(pod("a", &[&attachable("data")]));
    node.hold(WRITE_IN_USE);
    node.list(pod("b", &[&attachable("new")]));
    node.attach(&["data", "new"]);
    assert_eq!((node.wait("a"), node.wait("b")), (None, Some(Wait::InUseReport)));
}

#[test]
fn a_restart_does_not_assume_that_the_last_run_reported() {
    let mut node = with_attached_pod();
    node.host.node.in_use.clear();
    node.hold(WRITE_IN_USE);
    node.restart();
    node.list(pod("a", &[&attachable("data")]));
    node.attach(&["data"]);
    node.load();
    assert_eq!(node.wait("a"), Some(Wait::InUseReport));
    assert!(node.calls().is_empty());
    node.release(WRITE_IN_USE);
    assert_eq!((node.wait("a"), node.in_use()), (None, vec!["data"]));
}

#[test]
fn a_list_that_is_already_right_still_counts_as_reported() {
    let mut node = with_attached_pod();
    node.restart();
    node.list(pod("a", &[&attachable("data")]));
    node.attach(&["data"]);
    assert_eq!(node.wait("a"), None);
}

#[test]
fn the_list_only_grows_until_the_disk_is_scanned_and_the_pods_are_listed() {
    let mut node = Driver::new();
    node.host.node.in_use.insert(csi_volume("old").unique_name());
    node.hold("list pods");
    node.restart();
    node.list(pod("b", &[&attachable("new")]));
    node.load();
    assert_eq!(node.in_use(), ["old"], "a first scan is waited for");
    node.send(Event::SourceUnreadable(api()));
    node.release("list pods");
    assert_eq!(node.in_use(), ["new", "old"]);
    node.load();
    assert_eq!(node.in_use(), ["new"]);
}

#[test]
fn a_volume_found_on_disk_is_attachable_if_the_node_status_names_it() {
    let mut node = with_attached_pod();
    node.list(pod("b", &[&csi("plain")]));
    node.host.node.in_use.clear();
    node.hold(UNSTAGE);
    node.answer_once(READ_NODE, ErrorKind::Unavailable);
    node.restart();
    node.load();
    assert!(node.in_use().is_empty());
    node.fire(&Subject::InUse);
    assert_eq!(node.in_use(), ["data"]);
    assert_eq!(node.count(EffectKind::WriteInUse), 1);
    node.release(UNSTAGE);
    node.assert_clean();
}

#[test]
fn a_slow_report_does_not_vouch_for_a_volume_that_was_unstaged_meanwhile() {
    let mut node = with_attached_pod();
    node.hold(WRITE_IN_USE);
    node.restart();
    node.load();
    assert_eq!(node.calls(), [UNPUBLISH, UNSTAGE]);

    // The report still holds the status that it read, in which the volume is attached.
    node.attach(&[]);
    node.list(pod("b", &[&attachable("data")]));
    node.clear_log();
    node.release(WRITE_IN_USE);
    assert_eq!((node.wait("b"), node.calls()), (Some(Wait::Attachment), vec![]));
    node.attach(&["data"]);
    assert_eq!(node.wait("b"), None);
}

#[test]
fn a_hung_api_server_holds_up_only_attachable_volumes() {
    let mut node = with_attached_pod();
    node.hold(READ_NODE);
    node.restart();
    node.list(pod("a", &[&attachable("data")]));
    node.list(pod("b", &[&csi("plain"), &scratch()]));
    assert_eq!((node.wait("a"), node.wait("b")), (Some(Wait::InUseReport), None));
}

#[test]
fn a_standalone_node_never_asks_the_cluster() {
    let mut node = Driver::with_config(|config| config.cluster = None);
    node.list(pod("a", &[&csi("plain")]));
    node.restart();
    node.load();
    node.assert_clean();
    node.list(pod("b", &[&attachable("data")]));
    assert_eq!(node.wait("b"), Some(Wait::NoCluster));
    assert!(node.effects.iter().all(|effect| effect.to_string() != READ_NODE));
}

/// Pod `a` has gone, and its mount, which cannot be undone, keeps the volume staged.
fn with_stuck_unpublish() -> Driver {
    let mut node = with_attached_pod();
    node.answer(UNPUBLISH, ErrorKind::Refused);
    node.unlist("a");
    node.clear_log();
    node
}

#[test]
fn a_volume_detached_by_force_stays_in_use_until_it_is_unstaged() {
    let leftover = slot("a", &attachable("data"));
    let mut node = with_stuck_unpublish();
    node.attach(&[]);
    node.fire(&leftover);
    assert_eq!((node.calls(), node.in_use()), (vec![UNPUBLISH.into()], vec!["data"]));

    node.heal();
    node.clear_log();
    node.fire(&leftover);
    assert_eq!(node.calls(), [UNPUBLISH, UNSTAGE]);
    node.assert_clean();
}

#[test]
fn a_volume_that_left_volumes_attached_is_confirmed_and_staged_again() {
    let mut node = with_attached_pod();
    node.attach(&[]);
    node.clear_log();
    node.list(pod("b", &[&attachable("data")]));
    assert_eq!(node.wait("b"), Some(Wait::Attachment));
    assert!(node.calls().is_empty());

    node.attach(&["data"]);
    assert_eq!(node.count(EffectKind::ReadNode), 1);
    assert_eq!(node.calls(), [STAGE, PUBLISH]);
    assert_eq!(node.wait("b"), None);
}

#[test]
fn a_pod_that_arrives_between_a_forced_detach_and_the_unstage_gets_a_fresh_stage() {
    let mut node = with_stuck_unpublish();
    node.attach(&[]);
    node.list(pod("b", &[&attachable("data")]));
    assert_eq!((node.wait("b"), node.calls()), (Some(Wait::Attachment), vec![]));
    node.attach(&["data"]);
    assert_eq!((node.wait("b"), node.calls()), (None, vec![STAGE.into(), PUBLISH.into()]));
}

#[test]
fn a_volume_that_no_pod_wanted_is_staged_again_though_the_watch_showed_no_detach() {
    let mut node = with_stuck_unpublish();
    node.list(pod("b", &[&attachable("data")]));
    assert_eq!(node.count(EffectKind::ReadNode), 1);
    assert_eq!((node.wait("b"), node.calls()), (None, vec![STAGE.into(), PUBLISH.into()]));
}

#[test]
fn a_volume_that_was_wanted_throughout_is_not_staged_again() {
    let mut node = with_attached_pod();
    node.clear_log();
    node.list(pod("a", &[&attachable("data"), &scratch()]));
    node.list(pod("b", &[&attachable("data")]));
    assert_eq!(node.count(EffectKind::ReadNode), 0);
    assert_eq!(node.calls(), [PUBLISH]);
}
