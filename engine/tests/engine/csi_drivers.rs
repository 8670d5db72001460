//! What sets one CSI driver apart from another: staging, inline volumes, groups and republishing.

use std::time::Duration;

use mountright_model::{
    Attach, Csi, CsiVolume, EffectKind, ErrorKind, Event, FsGroup, GroupPolicy, ObjectKind,
    ObjectRef, Outcome, Republish, VolumeKind, VolumeSpec,
};

use crate::driver::*;
use crate::specs::*;

fn token() -> ObjectRef {
    ObjectRef { kind: ObjectKind::Token, ..object("account") }
}

fn with_token(republish: Republish) -> VolumeSpec {
    told(csi("data"), |csi| {
        (csi.republish, csi.tokens) = (republish, [("aud".into(), token())].into())
    })
}

#[test]
fn a_driver_that_does_not_stage_still_publishes() {
    let mut node = Driver::new();
    node.answer(STAGE, Outcome::Unsupported);
    node.answer(UNSTAGE, Outcome::Unsupported);
    node.list(pod("a", &[&csi("data")]));
    assert_eq!((node.wait("a"), node.host.mounts.len()), (None, 1));
    node.unlist("a");
    node.assert_clean();
}

#[test]
fn an_inline_volume_is_neither_attached_nor_staged_even_after_a_restart() {
    let id = CsiVolume::inline(csi_volume("any").driver, &uid("a"), &outer("inline"));
    let inline = volume("inline", VolumeKind::Csi(Csi::new(id, Attach::Needed)));
    let mut node = Driver::new();
    node.list(pod("a", &[&inline]));
    assert_eq!((node.calls(), node.in_use()), (vec![PUBLISH.into()], vec![]));
    node.restart();
    node.load();
    assert_eq!(node.calls(), [UNPUBLISH]);
    node.assert_clean();
}

#[test]
fn the_node_applies_a_group_only_if_the_driver_does_not() {
    let mut data = told(csi("data"), |csi| csi.mount_group = Some(7));
    data.fs_group = Some(FsGroup { gid: 7, policy: GroupPolicy::Always });
    for (answer, walks) in [(Outcome::Done, 1), (Outcome::GroupApplied, 0)] {
        let mut node = Driver::new();
        node.answer(PUBLISH, answer);
        node.list(pod("a", &[&data]));
        assert_eq!((node.wait("a"), node.count(EffectKind::GrantGroup)), (None, walks));
    }
}

#[test]
fn a_failure_after_a_good_publish_obliges_an_unpublish() {
    let mut data = csi("data");
    data.fs_group = Some(FsGroup { gid: 7, policy: GroupPolicy::Always });
    let mut node = Driver::new();
    node.answer(format!("give {}/mount to group 7", slot_dir("a", &data)), ErrorKind::Refused);
    node.list(pod("a", &[&data]));
    assert!(node.problem("a").is_some());
    node.unlist("a");
    assert_eq!(node.calls(), [STAGE, PUBLISH, UNPUBLISH, UNSTAGE]);
}

#[test]
fn republishing_is_one_call_a_minute_until_the_pod_goes() {
    let data = with_token(Republish::Periodically);
    let mut node = Driver::with_ready([pod("a", &[&data])]);
    for _ in 0..2 {
        assert_eq!(node.fire(&slot("a", &data)), Duration::from_secs(60));
    }
    assert_eq!(node.effects.len(), 2);
    assert_eq!(node.calls(), [PUBLISH, PUBLISH]);
    node.unlist("a");
    node.assert_clean();
}

#[test]
fn a_republish_that_fails_leaves_the_volume_ready_and_is_tried_again_soon() {
    let data = with_token(Republish::Periodically);
    let mut node = Driver::with_ready([pod("a", &[&data])]);
    let files = node.host.files.clone();
    node.answer_once(PUBLISH, ErrorKind::Refused);
    node.fire(&slot("a", &data));
    assert_eq!((node.wait("a"), node.status("a").errors().len()), (None, 1));
    assert_eq!(node.host.files, files);
    assert_eq!(node.fire(&slot("a", &data)), Duration::from_millis(500));
    assert_eq!(node.status("a").errors().len(), 0);
}

#[test]
fn a_renewed_token_reaches_only_a_driver_that_asks_for_republishing() {
    for (republish, calls) in [(Republish::Periodically, 1), (Republish::Never, 0)] {
        let mut node = Driver::with_ready([pod("a", &[&with_token(republish)])]);
        node.send(Event::ObjectChanged(token()));
        assert_eq!(node.count(EffectKind::CsiPublish), calls);
    }
}

#[test]
fn a_secret_that_arrives_ends_the_backoff_of_the_call_that_needs_it() {
    let staged = told(csi("data"), |csi| csi.stage_secret = Some(object("key")));
    let published = told(csi("data"), |csi| csi.publish_secret = Some(object("key")));
    for (call, data) in [(STAGE, staged), (PUBLISH, published)] {
        let mut node = Driver::new();
        node.answer_once(call, ErrorKind::Unavailable);
        node.list(pod("a", &[&data]));
        assert!(node.problem("a").is_some());
        node.send(Event::ObjectChanged(object("key")));
        assert_eq!(node.wait("a"), None);
    }
}

#[test]
fn pods_that_fail_in_turn_on_a_volume_for_one_pod_each_back_off() {
    let data = exclusive(csi("data"));
    let mut node = Driver::new();
    node.answer(PUBLISH, ErrorKind::Refused);
    ["a", "b"].into_iter().for_each(|name| node.list(pod(name, &[&data])));
    assert_eq!(node.count(EffectKind::CsiPublish), 2);
    let delays = ["a", "b", "a", "b"].map(|name| node.fire(&slot(name, &data)).as_millis());
    assert_eq!(delays, [500, 500, 1000, 1000]);
}
