//! What the engine tells of a pod.

use mountright_engine::{TaskKind, Wait};
use mountright_model::{Error, ErrorKind, Outcome, PodVolume, Unresolved};

use crate::driver::*;
use crate::specs::*;

#[test]
fn a_pod_is_ready_only_once_every_volume_is() {
    let mut node = Driver::new();
    node.hold(STAGE);
    node.hold(PUBLISH);
    node.list(pod("a", &[&scratch(), &csi("data")]));
    assert_eq!(node.status("a").volumes[&outer("scratch")].hindrance, None);
    assert_eq!(node.wait("a"), Some(Wait::Staging));
    node.release(STAGE);
    assert_eq!(node.wait("a"), Some(Wait::SetUp));
    assert!(node.status("a").errors().is_empty());
    node.release(PUBLISH);
    assert_eq!(node.wait("a"), None);
}

#[test]
fn errors_are_sorted_and_at_most_ten() {
    let names = (0..12).rev().map(|index| format!("v{index:02}"));
    let mut node = Driver::new();
    node.list(names.fold(pod("a", &[]), |pod, name| with_unbound_claim(pod, &name)));
    let expected: Vec<_> = (0..10).map(|it| format!("v{it:02}: its claim is not bound")).collect();
    assert_eq!(node.status("a").errors(), expected);
}

#[test]
fn an_error_is_told_once_and_lasts_as_long_as_its_cause() {
    let data = csi("data");
    let mut node = Driver::new();
    node.answer(STAGE, Outcome::Failed(Error::new(ErrorKind::Refused, "no such disk")));
    node.list(pod("a", &[&data]));
    for _ in 0..3 {
        assert_eq!(node.status("a").errors(), ["data: cannot call NodeStageVolume: no such disk"]);
        node.fire(&stage(&data));
    }
    node.heal();
    node.fire(&stage(&data));
    assert!(node.status("a").errors().is_empty());
}

#[test]
fn errors_go_with_their_pod() {
    let data = csi("data");
    let mut node = Driver::new();
    node.answer(PUBLISH, ErrorKind::Refused);
    node.list(pod("a", &[&data]));
    assert_eq!(node.status("a").errors().len(), 1);
    node.unlist("a");
    assert_eq!(node.engine.pod_status(&uid("a")), None);

    node.hold(PUBLISH);
    node.list(pod("a", &[&data]));
    assert_eq!(node.in_flight(), [(TaskKind::SetUp, slot("a", &data))]);
    assert!(node.status("a").errors().is_empty());
}

#[test]
fn extra_groups_are_those_of_ready_volumes_that_the_pod_lacks() {
    let with_gid = |spec, gid| claimed(spec, |volume| volume.gid = Some(gid));
    let (new, known) = (with_gid(csi("new"), 1), with_gid(csi("known"), 2));
    let mut listed = pod("a", &[&new, &known, &with_gid(attachable("late"), 3)]);
    listed.supplemental_groups.insert(2);
    let mut node = Driver::new();
    node.list(listed);
    assert_eq!(node.status("a").extra_groups, [1].into());
    node.attach(&["late"]);
    assert_eq!(node.status("a").extra_groups, [1, 3].into());
}

#[test]
fn an_own_volume_shows_its_size_limit() {
    let mut limited = scratch();
    limited.size_limit = Some(4096);
    let node = Driver::with_ready([pod("a", &[&limited])]);
    assert_eq!(node.status("a").volumes[&outer("scratch")].size, Some(4096));
}

#[test]
fn a_kind_that_is_not_built_and_a_refused_spec_are_told_apart_and_name_their_volume() {
    let (unbuilt, refused) =
        (Unresolved::Unsupported("iscsi".into()), Unresolved::Invalid("nfs: bad".into()));
    let mut listed = pod("a", &[&scratch()]);
    listed.volumes.insert(outer("lun"), PodVolume::Unresolved(unbuilt.clone()));
    listed.volumes.insert(outer("share"), PodVolume::Unresolved(refused.clone()));
    let mut node = Driver::new();
    node.list(listed);
    let status = node.status("a");
    assert_eq!(status.errors(), ["lun: iscsi is not supported", "share: nfs: bad"]);
    let waits = status.volumes.into_values().map(|it| Some(it.hindrance?.wait));
    assert!(waits.eq([Some(Wait::Spec(unbuilt)), None, Some(Wait::Spec(refused))]));
}
