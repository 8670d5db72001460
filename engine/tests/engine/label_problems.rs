//! SELinux: which problems are errors and which warnings, and how each is counted.

use mountright_engine::{Selinux, Wait};
use mountright_model::AccessMode::{
    self, ReadOnlyMany, ReadWriteMany, ReadWriteOnce, ReadWriteOncePod,
};
use mountright_model::VolumeSpec;

use crate::driver::*;
use crate::specs::*;

const ENFORCING: Selinux = Selinux::AnyAccessMode;
/// Labels are checked, but a volume that pods may share is mounted without one.
const TOLERANT: Selinux = Selinux::ReadWriteOncePod;

fn shared(levels: &[&str]) -> VolumeSpec {
    labelled(&[ReadWriteMany], levels)
}

/// A node that has been told of these pods, each with the levels of its containers.
fn listing(selinux: Selinux, pods: &[(&str, &[&str])]) -> Driver {
    let mut node = Driver::with_selinux(selinux);
    pods.iter().for_each(|(name, levels)| node.list(pod(name, &[&shared(levels)])));
    node
}

fn samples(node: &Driver) -> Vec<String> {
    node.metrics.samples().map(|(series, value)| format!("{series} {value}")).collect()
}

/// Each count, under the part of its name that is its own.
fn counts(node: &Driver) -> Vec<(&str, u64)> {
    let samples = node.metrics.samples().map(|(series, value)| {
        let (name, _) = series.split_once("_total{").unwrap();
        (name.strip_prefix("volume_manager_selinux_").unwrap(), value)
    });
    samples.collect()
}

#[test]
fn options_that_make_no_label_refuse_an_enforced_volume_and_no_other_of_the_pod() {
    let mut node = Driver::with_selinux(ENFORCING);
    node.list(pod("a", &[&shared(&["s1", UNTRANSLATABLE]), &scratch()]));
    let status = node.status("a");
    assert_eq!(status.errors(), ["data: a container's SELinux options make no label: nonsense"]);
    assert_eq!(status.volumes[&outer("scratch")].hindrance, None);
    assert_eq!((node.calls().len(), counts(&node)), (0, vec![("container_errors", 1)]));
}

#[test]
fn options_that_make_no_label_count_once_and_as_no_label_if_tolerated() {
    for levels in [[UNTRANSLATABLE, "s1"], ["s1", UNTRANSLATABLE]] {
        let node = listing(TOLERANT, &[("a", &levels), ("b", &["s1"])]);
        assert_eq!((node.wait("a"), node.status("a").errors().len()), (None, 0));
        assert_eq!(counts(&node), [("container_warnings", 1), ("volumes_admitted", 1)]);
    }
    let node = listing(TOLERANT, &[("a", &[UNTRANSLATABLE]), ("b", &[])]);
    assert_eq!(counts(&node), [("container_warnings", 1)]);
}

#[test]
fn containers_that_disagree_refuse_an_enforced_volume() {
    let node = listing(ENFORCING, &[("a", &["s1", "s1", "s2"])]);
    let (first, other) = (label("s1"), label("s2"));
    let error = format!("containers of one pod want the SELinux labels {first} and {other}");
    assert_eq!(node.status("a").errors(), [format!("data: {error}")]);
    assert_eq!(node.notices, [format!("volume data of pod a: {error}")]);
    assert_eq!((node.calls().len(), counts(&node)), (0, vec![("pod_context_mismatch_errors", 1)]));
}

#[test]
fn each_container_that_differs_from_the_first_is_a_warning_and_the_first_is_the_pods() {
    let node = listing(TOLERANT, &[("a", &["s1", "s2", "s1", "s2"]), ("b", &["s1"])]);
    assert_eq!((node.wait("a"), node.wait("b")), (None, None));
    assert_eq!(counts(&node), [("pod_context_mismatch_warnings", 2), ("volumes_admitted", 1)]);
}

#[test]
fn a_refused_pod_has_no_say_in_the_volumes_label() {
    let node = listing(ENFORCING, &[("a", &["s1", "s2"]), ("b", &["s3"])]);
    assert_eq!(node.wait("b"), None);
    assert_eq!(counts(&node), [("pod_context_mismatch_errors", 1), ("volumes_admitted", 1)]);
}

#[test]
fn a_refusal_tears_nothing_down_and_clears_with_its_cause() {
    let mut node = listing(ENFORCING, &[("a", &["s1"]), ("a", &["s1", "s2"])]);
    assert!(matches!(node.wait("a"), Some(Wait::Spec(_))));
    assert_eq!(node.calls(), [STAGE, PUBLISH]);
    node.list(pod("a", &[&shared(&["s1"])]));
    assert_eq!((node.wait("a"), node.calls().len()), (None, 2));
}

#[test]
fn a_new_pod_with_another_label_or_none_is_an_error_if_enforced_and_else_a_warning() {
    for (first, second) in [(&["s1"][..], &["s2"][..]), (&["s1"], &[]), (&[], &["s2"])] {
        let admitted = first.iter().map(|_| ("volumes_admitted", 1));
        let with = |name| [(name, 1)].into_iter().chain(admitted.clone()).collect::<Vec<_>>();

        let node = listing(ENFORCING, &[("a", first), ("b", second)]);
        let error = "data: another pod uses it with a different SELinux label";
        assert_eq!(node.status("b").errors(), [error]);
        assert_eq!(counts(&node), with("volume_context_mismatch_errors"));

        let node = listing(TOLERANT, &[("a", first), ("b", second)]);
        assert_eq!(node.calls(), [STAGE, PUBLISH, PUBLISH]);
        assert_eq!(
            (node.wait("b"), counts(&node)),
            (None, with("volume_context_mismatch_warnings"))
        );
    }
}

#[test]
fn a_pod_that_is_listed_again_is_not_compared_or_admitted_again() {
    let mut node = listing(TOLERANT, &[("a", &["s1"]), ("b", &["s2"])]);
    let before = samples(&node);
    node.list(pod("a", &[&shared(&["s1"]), &scratch()]));
    node.list(pod("b", &[&shared(&["s3"])]));
    assert_eq!(samples(&node), before);
}

#[test]
fn a_tolerated_volume_keeps_its_original_label_after_its_first_pod_has_gone() {
    let mut node = listing(TOLERANT, &[("a", &["s1"]), ("b", &["s2"])]);
    node.unlist("a");
    node.list(pod("c", &[&shared(&["s1"])]));
    assert_eq!(counts(&node), [("volume_context_mismatch_warnings", 1), ("volumes_admitted", 1)]);
    node.list(pod("d", &[&shared(&["s2"])]));
    assert_eq!(counts(&node), [("volume_context_mismatch_warnings", 2), ("volumes_admitted", 1)]);
}

#[test]
fn an_enforced_volume_is_admitted_anew_for_the_pod_that_waited() {
    let mut node = listing(ENFORCING, &[("a", &["s1"]), ("b", &["s2"])]);
    node.unlist("a");
    node.list(pod("c", &[&shared(&["s2"])]));
    assert_eq!(counts(&node), [("volume_context_mismatch_errors", 1), ("volumes_admitted", 2)]);
    node.list(pod("d", &[&shared(&["s1"])]));
    assert_eq!(counts(&node), [("volume_context_mismatch_errors", 2), ("volumes_admitted", 2)]);
}

#[test]
fn a_volume_is_admitted_each_time_that_it_comes_to_be_wanted_with_a_label() {
    let mut node = listing(ENFORCING, &[("a", &["s1"]), ("b", &["s1"])]);
    assert_eq!(counts(&node), [("volumes_admitted", 1)]);
    node.unlist("a");
    node.unlist("b");
    node.list(pod("a", &[&shared(&[])]));
    assert_eq!(counts(&node), [("volumes_admitted", 1)]);
    node.list(pod("a", &[&shared(&["s1"])]));
    assert_eq!(counts(&node), [("volumes_admitted", 2)]);

    let mut other = shared(&["s1"]);
    other.kind = labelling_driver("other");
    node.list(pod("a", &[&other]));
    assert_eq!(counts(&node), [("volumes_admitted", 3)]);
}

#[test]
fn the_metrics_have_the_kubelets_names_and_labels() {
    let pods =
        [("a", &["s1"][..]), ("b", &["s2"]), ("c", &["s1", "s2"]), ("d", &["s1", UNTRANSLATABLE])];
    let mode = r#"access_mode="RWX""#;
    let both = r#"access_mode="RWX",volume_plugin="kubernetes.io/csi/driver""#;
    for (selinux, outcome) in [(ENFORCING, "errors"), (TOLERANT, "warnings")] {
        let expected = [
            format!("volume_manager_selinux_container_{outcome}_total{{{mode}}} 1"),
            format!("volume_manager_selinux_pod_context_mismatch_{outcome}_total{{{mode}}} 1"),
            format!("volume_manager_selinux_volume_context_mismatch_{outcome}_total{{{both}}} 1"),
            format!("volume_manager_selinux_volumes_admitted_total{{{both}}} 1"),
        ];
        let mut node = listing(selinux, &pods);
        assert_eq!(samples(&node), expected);
        pods.iter().rev().for_each(|(name, _)| node.unlist(name));
        assert_eq!(samples(&node), expected, "they only rise");
        node.assert_clean();
    }
}

#[test]
fn the_access_mode_label_is_the_widest_mode_or_inline() {
    let with = |modes: &[AccessMode]| labelled(modes, &["s1"]);
    let mut inline = with(&[]);
    inline.persistent = None;
    for (spec, mode) in [
        (with(&[ReadWriteOncePod, ReadWriteOnce, ReadOnlyMany, ReadWriteMany]), "RWX"),
        (with(&[ReadWriteOncePod, ReadWriteOnce, ReadOnlyMany]), "ROX"),
        (with(&[ReadWriteOncePod, ReadWriteOnce]), "RWO"),
        (with(&[ReadWriteOncePod]), "RWOP"),
        (with(&[]), ""),
        (inline, "inline"),
    ] {
        let mut node = Driver::with_selinux(ENFORCING);
        node.list(pod("a", &[&spec]));
        let labels = format!("access_mode=\"{mode}\",volume_plugin=\"kubernetes.io/csi/driver\"");
        let expected = format!("volume_manager_selinux_volumes_admitted_total{{{labels}}} 1");
        assert_eq!(samples(&node), [expected]);
    }
}

#[test]
fn an_inline_volume_is_never_enforced() {
    let mut inline = shared(&["s1", "s2"]);
    inline.persistent = None;
    let mut node = Driver::with_selinux(ENFORCING);
    node.list(pod("a", &[&inline]));
    assert_eq!((node.wait("a"), node.host.mounts[0].options.is_empty()), (None, true));
    assert_eq!(counts(&node), [("pod_context_mismatch_warnings", 1), ("volumes_admitted", 1)]);
}
