//! Backoff.

use std::time::Duration;

use mountright_engine::{Backoff, Belief, Input, Pace, Problem, Report, Subject};
use mountright_model::{ErrorKind, Event, Outcome};

use crate::driver::*;
use crate::specs::*;

const FIRST: Duration = Duration::from_millis(500);

/// Pod `a`, whose volume has failed to stage three times.
fn failing() -> (Driver, Subject) {
    let subject = stage(&csi("data"));
    let mut node = Driver::new();
    node.answer(STAGE, ErrorKind::Uncertain);
    node.list(pod("a", &[&csi("data")]));
    assert_eq!([node.fire(&subject), node.fire(&subject)], [FIRST, FIRST * 2]);
    node.clear_log();
    (node, subject)
}

#[test]
fn delays_double_from_half_a_second_to_a_cap_without_end() {
    let mut backoff = Backoff::default();
    let delays: Vec<_> =
        (0..1000).map(|_| backoff.delay(&Subject::InUse, Pace::Backoff).as_millis()).collect();
    assert_eq!(delays[..8], [500, 1000, 2000, 4000, 8000, 16_000, 32_000, 64_000]);
    assert_eq!(delays[8..], [122_000; 992]);
    assert_eq!(backoff.delay(&Subject::PodList, Pace::Backoff), FIRST);
}

#[test]
fn a_failed_operation_runs_again_only_when_its_timer_fires() {
    let (mut node, subject) = failing();
    node.send(Event::SourceUnreadable(files()));
    node.load();
    assert!(node.calls().is_empty());
    assert_eq!(node.fire(&subject), FIRST * 4);
    assert_eq!(node.calls(), [STAGE]);
}

#[test]
fn success_erases_the_backoff() {
    let (mut node, subject) = failing();
    node.heal();
    node.fire(&subject);
    assert!(node.timers.is_empty());
    node.answer(UNSTAGE, ErrorKind::Uncertain);
    node.unlist("a");
    assert_eq!(node.timers, [(subject, FIRST)].into());
}

#[test]
fn another_kind_of_operation_starts_at_once_with_a_fresh_backoff() {
    let (mut node, subject) = failing();
    node.answer(UNSTAGE, ErrorKind::Uncertain);
    node.unlist("a");
    assert_eq!(node.calls(), [UNSTAGE]);
    assert_eq!(node.timers, [(subject, FIRST)].into());
}

#[test]
fn a_later_pod_does_not_inherit_a_backoff() {
    let (mut node, subject) = failing();
    node.unlist("a");
    node.assert_clean();
    node.list(pod("b", &[&csi("data")]));
    assert_eq!(node.timers, [(subject, FIRST)].into());
}

#[test]
fn one_pods_backoff_does_not_delay_another_on_the_same_volume() {
    let data = csi("data");
    let mut node = Driver::new();
    node.answer_once(PUBLISH, ErrorKind::Uncertain);
    node.list(pod("a", &[&data]));
    node.list(pod("b", &[&data]));
    assert_eq!(node.wait("b"), None);
    assert_eq!(node.timers, [(slot("a", &data), FIRST)].into());
}

#[test]
fn a_changed_spec_is_tried_at_once() {
    let mut node = Driver::new();
    node.list(pod("a", &[&local("/typo")]));
    assert_eq!(node.problem("a"), Some(Problem::Missing(path("/typo"))));
    node.list(pod("a", &[&local("/data")]));
    assert_eq!(node.wait("a"), None);
    assert!(node.timers.is_empty());
}

#[test]
fn a_panic_is_a_failure_that_may_have_done_anything() {
    let data = csi("data");
    let mut node = Driver::new();
    node.hold(STAGE);
    node.list(pod("a", &[&data]));
    node.running.clear();
    node.input(Input::Finished(stage(&data), Report::aborted("it panicked")));
    assert_eq!(node.problem("a"), Some(Problem::Internal("it panicked".into())));
    assert_eq!(node.belief(&stage(&data)), Belief::Uncertain);
    assert_eq!(node.timers, [(stage(&data), FIRST)].into());
}

#[test]
fn an_answer_that_breaks_an_effects_contract_is_a_failure() {
    let mut node = Driver::new();
    node.answer(STAGE, Outcome::Absent);
    node.list(pod("a", &[&csi("data")]));
    let expected = Problem::Internal("call NodeStageVolume: answered Absent".into());
    assert_eq!(node.problem("a"), Some(expected));
}

#[test]
fn a_settled_node_has_no_timer_and_ignores_a_late_one() {
    let data = csi("data");
    let mut node = Driver::with_ready([pod("a", &[&data, &config_map(), &local("/dev/sda")])]);
    assert!(node.timers.is_empty() && node.running.is_empty());
    let before = node.engine.clone();
    node.input(Input::TimerFired(stage(&data)));
    assert_eq!(node.engine, before);
}

#[test]
fn a_backoff_is_kept_while_another_pod_has_the_volume_and_goes_with_its_pod() {
    let data = exclusive(csi("data"));
    let mut node = Driver::new();
    node.hold(format!("make {}", slot_dir("b", &data)));
    node.hold(PUBLISH);
    node.list(pod("a", &[&data]));
    node.list(pod("b", &[&data]));
    node.answer_once(PUBLISH, ErrorKind::Refused);
    node.release(PUBLISH);
    assert_eq!(node.status("a").errors(), ["data: pod b holds it"]);
    assert!(node.timers.contains_key(&slot("a", &data)));
    node.unlist("a");
    assert!(node.timers.is_empty());
}
