//! The downward API.

use mountright_model::{Access, Medium, Plugin};

use super::*;

fn field(path: &str, field: &str) -> String {
    format!("{{path: {path}, fieldRef: {{fieldPath: \"metadata.{field}\"}}}}")
}

fn resource(path: &str, resource: &str, divisor: &str) -> String {
    let selector = format!("containerName: c, resource: {resource}, divisor: {divisor}");
    format!("{{path: {path}, resourceFieldRef: {{{selector}}}}}")
}

fn spec(resources: &str, items: &[String]) -> String {
    format!(
        "spec: {{containers: [{{name: c, {MOUNT}, resources: {{{resources}}}}}], \
         volumes: [{{name: v, downwardAPI: {{items: [{}]}}}}]}}",
        items.join(", ")
    )
}

/// The pod and the contents are those of a run of kubelet 1.34.3, less its own annotations.
#[test]
fn the_files_are_the_kubelets() {
    let metadata = r#"name: downward, uid: 0e5bdbeb-a46f-4742-9074-e58b8b3f6626,
        labels: {z/y: '1', app: x}, annotations: {q: "a \"b\"\n\tc\\ \xE9 \x01"}"#;
    let mut items =
        Vec::from(["name", "namespace", "uid", "labels", "annotations"].map(|it| field(it, it)));
    items.extend([
        field("one/label", "labels['app']").replace("fieldRef", "mode: 256, fieldRef"),
        resource("cpu_req_m", "requests.cpu", "1m"),
        resource("cpu_req", "requests.cpu", "null"),
        resource("mem_req_mi", "requests.memory", "1Mi"),
        resource("cpu_lim_unset", "limits.cpu", "null"),
        resource("mem_lim_unset", "limits.memory", "null"),
    ]);
    let text = object("Pod", metadata, &spec("requests: {cpu: 25m, memory: 10M}", &items));
    let mut node = context();
    (node.allocatable_cpu_millis, node.allocatable_memory) = (Some(2000), Some(25_221_107_712));
    assert_eq!(
        files_in(&node, &text),
        [
            r#"annotations 0644 q="a \"b\"\n\tc\\ é \x01""#,
            "cpu_lim_unset 0644 2",
            "cpu_req 0644 1",
            "cpu_req_m 0644 25",
            "labels 0644 app=\"x\"\nz/y=\"1\"",
            "mem_lim_unset 0644 25221107712",
            "mem_req_mi 0644 10",
            "name 0644 downward",
            "namespace 0644 default",
            "one/label 0400 x",
            "uid 0644 0e5bdbeb-a46f-4742-9074-e58b8b3f6626",
        ]
    );
    let pod = only_pod_in(&node, &text);
    let spec = volume(&pod, "v").unwrap();
    assert_eq!((spec.kind.plugin(), spec.access), (Plugin::DownwardApi, Access::ReadOnly));
    assert_eq!(content(Ok(spec)).medium, Medium::Memory { size: Some(25_221_107_712) });
    assert_eq!(pod.assumptions, [""; 0]);
}

#[test]
fn a_whole_map_is_escaped_as_in_go_and_one_key_is_not() {
    let metadata = r#"name: p, annotations: {b: "x\ny",
        a: "\a\b\v\f\r\0\x7f'\x85\xa0\xad\u200b\u2028\ue000\U000e0001e\u0301\u4e16\U0001f600"}"#;
    let items =
        [field("all", "annotations"), field("b", "annotations['b']"), field("none", "labels['b']")];
    let escaped = r"\a\b\v\f\r\x00\x7f'\u0085\u00a0\u00ad\u200b\u2028\ue000\U000e0001";
    assert_eq!(
        files(&object("Pod", metadata, &spec("", &items))),
        [
            &format!("all 0644 a=\"{escaped}e\u{301}\u{4e16}\u{1f600}\"\nb=\"x\\ny\""),
            "b 0644 x\ny",
            "none 0644 ",
        ]
    );
}

#[test]
fn a_workloads_pod_has_the_labels_of_its_template() {
    let labels = |kind| {
        let template =
            format!("metadata: {{labels: {{of: pod}}}}, {}", spec("", &[field("l", "labels")]));
        let spec = format!("spec: {{template: {{{template}}}}}");
        files(&object(kind, "name: db, labels: {of: workload}", &spec).replacen("v1", "apps/v1", 1))
    };
    assert_eq!(labels("Deployment"), ["l 0644 of=\"pod\""]);
    assert_eq!(
        labels("StatefulSet"),
        [
            "l 0644 apps.kubernetes.io/pod-index=\"0\"\nof=\"pod\"\nstatefulset.kubernetes.io/pod-name=\"db-0\""
        ]
    );
}

#[test]
fn a_missing_request_is_the_limit_or_else_zero() {
    let items = [resource("cpu", "requests.cpu", "'0'"), resource("mem", "requests.memory", "1k")];
    let text = object("Pod", "name: p", &spec("limits: {cpu: 2.001}", &items));
    assert_eq!(files(&text), ["cpu 0644 3", "mem 0644 0"]);
}

#[test]
fn a_missing_limit_is_the_pods_or_the_nodes_or_a_stand_in_that_is_reported() {
    let items =
        [resource("cpu", "limits.cpu", "1m"), resource("disk", "limits.ephemeral-storage", "1Mi")];
    let text = object("Pod", "name: p", &spec("", &items));
    assert_eq!(files(&text), ["cpu 0644 1000", "disk 0644 1024"]);
    assert_eq!(
        only_pod(&text).assumptions,
        [
            "the node's allocatable cpu is not known: assumed 1",
            "the node's allocatable ephemeral-storage is not known: assumed 1Gi",
        ]
    );
    let mut node = context();
    (node.allocatable_cpu_millis, node.allocatable_storage) = (Some(8000), Some(5 << 20));
    let limited = text.replace("volumes:", "resources: {limits: {cpu: 250m}}, volumes:");
    assert_eq!(files_in(&node, &limited), ["cpu 0644 250", "disk 0644 5"]);
}

#[test]
fn a_wrong_item_fails_its_volume() {
    for (item, cause) in [
        ("{path: a}".into(), "either a fieldRef or a resourceFieldRef"),
        (field("a", "name").replace("metadata.name", "spec.nodeName"), "cannot hold the field"),
        (field("a", "name['k']"), "cannot hold the field"),
        (field("../a", "name"), "is not valid"),
        (field("..data", "name"), "is not valid"),
        (resource("a", "limits.gpu", "1"), "unknown resource"),
        (resource("a", "limits.cpu", "1Mi"), "must be 1 or 1m"),
        (resource("a", "limits.memory", "3Mi"), "must be 1 or one unit"),
        (
            resource("a", "limits.cpu", "1").replace("Name: c", "Name: d"),
            "no regular or init container",
        ),
    ] {
        assert_invalid(v(&object("Pod", "name: p", &spec("", &[item]))), cause);
    }
}
