use mountright_engine::provision::{Binding, Feature, Life, ReclaimPolicy, Revision};
use serde_json::{Value, from_value, json};

use super::{objects, patches};

fn claim(spec: &Value, status: &Value) -> mountright_engine::provision::Claim {
    let object = json!({"metadata": {"name": "data", "uid": "u"}, "spec": spec, "status": status});
    objects::claim(from_value(object).unwrap())
}

#[test]
fn even_an_empty_selector_is_one_and_an_empty_attributes_class_is_none() {
    let spec = json!({"selector": {}, "volumeAttributesClassName": "", "volumeName": ""});
    let claim = claim(&spec, &json!({}));
    assert_eq!((claim.features, claim.volume_name), ([Feature::Selector].into(), None));
}

#[test]
fn a_size_beyond_what_kubernetes_holds_is_capped_and_does_not_wrap() {
    let spec = json!({"resources": {"requests": {"storage": "100Ei"}}});
    assert_eq!(claim(&spec, &json!({})).request, i64::MAX as u64);
}

#[test]
fn a_resize_that_was_handed_to_the_node_reads_back_so() {
    let patch = patches::node_resize(&Revision("7".into()), 2 << 30);
    assert_eq!(patch["metadata"]["resourceVersion"], "7");
    assert_eq!(claim(&json!({}), &patch["status"]).node_resize, Some(2 << 30));
    let finished = json!({"allocatedResources": {"storage": "2Gi"}});
    assert_eq!(claim(&json!({}), &finished).node_resize, None);
}

#[test]
fn a_volume_that_is_reserved_by_name_alone_has_no_claim_and_any_other_policy_retains() {
    let object = json!({
        "metadata": {"name": "pv", "deletionTimestamp": "2026-01-01T00:00:00Z"},
        "spec": {"claimRef": {"name": "data"}, "persistentVolumeReclaimPolicy": "Recycle"},
    });
    let it = objects::volume(from_value(object).unwrap());
    assert_eq!((it.claim, it.policy, it.life), (None, ReclaimPolicy::Retain, Life::Terminating));
}

#[test]
fn every_term_of_the_allowed_topologies_counts() {
    let term = |zone| json!({"matchLabelExpressions": [{"key": "zone", "values": [zone]}]});
    let object = json!({
        "metadata": {}, "provisioner": "p", "volumeBindingMode": "WaitForFirstConsumer",
        "allowedTopologies": [term("a"), term("b")],
    });
    let class = objects::class(from_value(object).unwrap());
    assert_eq!(class.topologies, ["a", "b"].map(|it| ("zone".into(), vec![it.into()])));
    assert_eq!(class.binding, Binding::WaitForFirstConsumer);
}
