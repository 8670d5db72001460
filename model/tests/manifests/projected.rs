//! Projected volumes.

use mountright_model::{Medium, Plugin};

use super::*;

fn with_sources(sources: &str) -> String {
    pod_with(&format!("projected: {{defaultMode: 0600, sources: [{sources}]}}"))
}

#[test]
fn sources_are_merged_in_memory_and_the_later_wins_a_path() {
    let text = with_sources(
        "{configMap: {name: c}}, {secret: {name: s, items: [{key: k, path: b, mode: 0400}]}}, \
         {secret: {name: absent, optional: true}}, \
         {downwardAPI: {items: [{path: x/name, fieldRef: {fieldPath: metadata.name}}]}}",
    ) + &object("ConfigMap", "name: c", "data: {a: A, b: B}")
        + &object("Secret", "name: s", "stringData: {k: K}");
    assert_eq!(files(&text), ["a 0600 A", "b 0400 K", "x/name 0600 p"]);
    assert_eq!(v(&text).unwrap().kind.plugin(), Plugin::Projected);
    assert_eq!(content(v(&text)).medium, Medium::Memory { size: None });
}

#[test]
fn one_wrong_source_fails_the_volume() {
    let key = |path| format!("{{secret: {{name: s, items: [{{key: k, path: {path}}}]}}}}");
    for (source, cause) in [
        ("{configMap: {}}", "projected: configMap.name is missing"),
        ("{configMap: {name: c}, secret: {name: s}}", "one of its sources is configMap and secret"),
        (&key("../b"), "is not valid"),
        (&key("a/b"), "is also the directory of"),
    ] {
        assert_invalid(v(&with_sources(&format!("{}, {source}", key("a")))), cause);
    }
}

#[test]
fn what_needs_an_api_server_is_left_out_and_named() {
    let text =
        with_sources("{clusterTrustBundle: {name: b, path: b}}, {podCertificate: {keyPath: k}}");
    assert_eq!(files(&text), [""; 0]);
    assert_eq!(
        only_pod(&text).unbuilt,
        ["clusterTrustBundle (volume v)", "podCertificate (volume v)"]
    );
}

#[test]
fn the_volume_that_the_server_adds_to_each_pod_resolves_but_for_its_token() {
    let text = with_sources(
        "{serviceAccountToken: {expirationSeconds: 3607, path: token}}, \
         {configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}}, \
         {downwardAPI: {items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]}}",
    );
    let pod = only_pod_in(&standing_in(), &text);
    assert!(volume(&pod, "v").is_ok());
    assert_eq!(pod.unbuilt, ["serviceAccountToken (volume v)"]);
    assert_eq!(
        pod.assumptions,
        ["ConfigMap default/kube-root-ca.crt is not in the files: assumed that it exists"]
    );
    let text = text + &object("ConfigMap", "name: kube-root-ca.crt", "data: {ca.crt: CA}");
    assert_eq!(files(&text), ["ca.crt 0600 CA", "namespace 0600 default"]);
}
