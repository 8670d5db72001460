//! Cinder volumes.

use mountright_model::{Access, CinderId, NodeName, VolumeKind};

use super::claims::{bound, options};
use super::*;

#[test]
fn a_volume_is_known_by_its_id_in_lower_case_wherever_it_is_declared() {
    let source = "cinder: {volumeID: 0A-1b, fsType: xfs, readOnly: true}";
    for spec in [v(&pod_with(source)).unwrap(), v(&bound("", source)).unwrap()] {
        let VolumeKind::Cinder(cinder) = &spec.kind else { panic!("{spec:?}") };
        assert_eq!((cinder.id.as_str(), cinder.filesystem.as_str()), ("0a-1b", "xfs"));
        assert_eq!(spec.access, Access::ReadOnly);
        let pod = only_pod(&pod_with(source)).pod.uid;
        assert_eq!(spec.unique_name(&pod).as_str(), "kubernetes.io/cinder/0a-1b");
    }
    let with_options = bound("", "cinder: {volumeID: a}, mountOptions: ['noatime,discard']");
    assert_eq!(options(&with_options), ["discard", "noatime"]);
}

#[test]
fn an_id_that_is_no_plain_name_and_credentials_of_its_own_are_refused() {
    for id in ["''", "../x", "'a b'", "a?b"] {
        assert_invalid(v(&pod_with(&format!("cinder: {{volumeID: {id}}}"))), "Cinder volume ID");
    }
    assert!(CinderId::new(&"a".repeat(65)).is_err());
    let secret = pod_with("cinder: {volumeID: a, secretRef: {name: s}}");
    assert_eq!(v(&secret), unsupported("a Cinder volume's secretRef"));
}

#[test]
fn only_a_node_that_is_labelled_with_another_zone_is_excluded() {
    let rule = "{key: topology.kubernetes.io/zone, operator: In, values: [a]}";
    let terms = format!("nodeSelectorTerms: [{{matchExpressions: [{rule}]}}]");
    let fits = |source: &str, zone: Option<&str>| {
        let mut context = context();
        context.node_name = Some(NodeName::new("n").unwrap());
        let labels = zone.map(|zone| ("topology.kubernetes.io/zone".into(), zone.into()));
        context.node_labels = Some(labels.into_iter().collect());
        let text = bound("", &format!("{source}, nodeAffinity: {{required: {{{terms}}}}}"));
        volume(&only_pod_in(&context, &text), "v").is_ok()
    };
    let zones = [Some("a"), Some("b"), None];
    assert_eq!(zones.map(|zone| fits("cinder: {volumeID: a}", zone)), [true, false, true]);
    assert_eq!(zones.map(|zone| fits("local: {path: /a}", zone)), [true, false, false]);
}
