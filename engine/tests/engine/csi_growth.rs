//! Having a CSI driver expand a volume, and writing the size to its claim.

use mountright_engine::Problem;
use mountright_model::{Claim, Effect, ErrorKind, ObjectName, Outcome, Resize, VolumeSpec};

use crate::driver::*;
use crate::specs::*;

const WRITE_CLAIM: &str = "write the size of claim default/data";

/// A volume whose claim says 100 bytes.
fn data(capacity: u64, resize: Resize) -> VolumeSpec {
    let name = ObjectName::new("default", "data");
    let claim = Claim { name, uid: "uid".into(), size: Some(100), resize };
    claimed(csi("data"), |volume| (volume.capacity, volume.claim) = (Some(capacity), Some(claim)))
}

fn enlarged() -> VolumeSpec {
    data(200, Resize::Asked)
}

fn running() -> Driver {
    Driver::with_ready([pod("a", &[&data(100, Resize::NotAsked)])])
}

fn written(node: &Driver) -> Vec<u64> {
    let size =
        |it: &Effect| if let Effect::WriteClaimSize(_, size) = it { Some(*size) } else { None };
    node.effects.iter().filter_map(size).collect()
}

#[test]
fn a_mounted_volume_is_expanded_in_place_once_the_controller_hands_over() {
    let mut node = running();
    node.list(pod("a", &[&data(200, Resize::NotAsked)]));
    assert_eq!(node.effects, []);
    node.list(pod("a", &[&enlarged()]));
    assert_eq!((node.calls(), written(&node)), (vec![EXPAND.into()], vec![200]));
    assert_eq!(node.status("a").volumes[&outer("data")].reported_size, Some(200));
}

#[test]
fn a_pending_expansion_comes_before_the_pod_is_ready() {
    let mut node = Driver::new();
    node.hold(EXPAND);
    node.list(pod("a", &[&enlarged()]));
    assert!(node.wait("a").is_some());
    node.release(EXPAND);
    assert_eq!(node.calls(), [STAGE, PUBLISH, EXPAND]);
    assert_eq!((node.wait("a"), written(&node)), (None, vec![200]));
}

#[test]
fn an_expansion_that_fails_keeps_no_pod_from_its_volume_and_writes_nothing() {
    let mut node = Driver::new();
    node.answer(EXPAND, ErrorKind::Refused);
    node.list(pod("a", &[&enlarged()]));
    assert_eq!(
        (node.wait("a"), node.status("a").errors().len(), written(&node)),
        (None, 1, vec![])
    );
    node.heal();
    node.fire(&stage(&enlarged()));
    assert_eq!(written(&node), [200]);
}

#[test]
fn a_write_that_fails_is_repeated_without_expanding_again() {
    let mut node = running();
    node.answer_once(WRITE_CLAIM, ErrorKind::Unavailable);
    node.list(pod("a", &[&enlarged()]));
    node.fire(&stage(&enlarged()));
    assert_eq!((node.calls(), written(&node)), (vec![EXPAND.into()], vec![200, 200]));
}

#[test]
fn a_volume_that_cannot_grow_in_use_says_so_and_grows_at_its_next_mount() {
    let mut node = running();
    node.answer_once(EXPAND, ErrorKind::Busy);
    node.list(pod("a", &[&enlarged()]));
    let problem = node.status("a").volumes[&outer("data")].refresh_problem.clone();
    assert_eq!((problem, node.timers.len()), (Some(Problem::ExpandsOnlyOffline), 0));
    node.unlist("a");
    node.list(pod("b", &[&enlarged()]));
    assert_eq!((written(&node), node.status("b").errors()), (vec![200], vec![]));
}

#[test]
fn a_driver_that_does_not_expand_is_asked_once_and_no_size_is_claimed() {
    let mut node = running();
    node.answer(EXPAND, Outcome::Unsupported);
    node.list(pod("a", &[&enlarged()]));
    assert_eq!((node.calls().len(), written(&node), node.timers.len()), (1, vec![], 0));
    assert_eq!(node.status("a").volumes[&outer("data")].reported_size, None);
}

#[test]
fn a_pod_that_only_reads_expands_nothing() {
    let mut node = Driver::new();
    node.list(pod("a", &[&read_only(enlarged())]));
    assert_eq!(node.calls(), [STAGE, PUBLISH]);
}
