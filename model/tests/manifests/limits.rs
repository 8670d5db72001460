//! The limits on a file: where each lies, and that nothing beyond it is read.

use std::fs::File;

use super::*;

const MIB: usize = 1 << 20;
const HEAD: &str = "apiVersion: v1\nkind: Service\n";

/// Asserts that `text` is refused with `message`, and with no more work if much more follows it.
#[track_caller]
fn assert_refused_at_once(text: &str, more: &str, message: &str) {
    let [short, long] = [1_000, 50_000].map(|count| {
        let text = format!("{text}{}", more.repeat(count));
        allocation_counter::measure(|| assert_eq!(refusal(&text), message))
    });
    assert_eq!(short.count_total, long.count_total);
    // The text is copied as it is decoded.
    assert!(long.bytes_max < (MIB + 4 * (text.len() + 50_000 * more.len())) as u64, "{long:?}");
}

#[test]
fn a_file_that_is_too_large_is_neither_decoded_nor_read_to_its_end() {
    let mut bytes = vec![0; 32 * MIB];
    bytes[2] = 0xff;
    assert!(refusal(&bytes).contains("is not valid UTF-8"));
    bytes.push(0);
    assert_eq!(refusal(&bytes), "m.yaml: the file is larger than 32 MiB");

    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("sparse.yaml");
    File::create(&path).unwrap().set_len(1 << 30).unwrap();
    let cost = allocation_counter::measure(|| {
        let error = ManifestFile::read(&path).unwrap_err().to_string();
        assert!(error.ends_with("sparse.yaml: the file is larger than 32 MiB"));
    });
    assert!(cost.bytes_max < 128 * MIB as u64, "{cost:?}");
}

#[test]
fn nesting_stops_at_a_hundred_levels() {
    let message = |line| format!("m.yaml:{line}: values are nested more than 100 deep");
    // The object itself is the first level.
    let in_yaml = |depth: usize| format!("{HEAD}spec:\n{}x\n", "- ".repeat(depth - 1));
    file("m.yaml", in_yaml(100));
    assert_refused_at_once(&in_yaml(101), "- [a]\n", &message(4));

    let in_json = |depth: usize| {
        let (open, close) = ("[".repeat(depth - 1), "]".repeat(depth - 1));
        format!(r#"{{"apiVersion": "v1", "kind": "Service", "spec": {open}{close}}}"#)
    };
    file("m.json", in_json(100));
    assert_refused_at_once(&in_json(101), r#"{"a": 1}"#, &message(1));

    for (start, level) in [("", "["), ("", "- "), ("", "{\"a\":"), ("a: ", "["), ("", "? ")] {
        assert!(refusal(format!("{start}{}", level.repeat(100_000))).contains("values are nested"));
    }
}

/// Anchors of which each holds `aliases` aliases of the one before.
fn chain(levels: usize, aliases: usize) -> String {
    let link = |it| format!("a{it}: &a{it} [{}]\n", format!("*a{}, ", it - 1).repeat(aliases));
    format!("{HEAD}a0: &a0 x\n{}", (1..=levels).map(link).collect::<String>())
}

#[test]
fn aliases_count_towards_nesting() {
    file("m.yaml", chain(99, 1));
    let message = "m.yaml:103: values are nested more than 100 deep";
    assert_refused_at_once(&chain(100, 1), "b: [a]\n", message);
    assert_eq!(refusal("a: &a [*a]"), "m.yaml:1: an alias refers to a value that contains it");
}

#[test]
fn aliases_stop_at_32_mib_without_being_written_out() {
    let message = |line| format!("m.yaml:{line}: aliases expand to more than 32 MiB");
    assert_refused_at_once(&chain(60, 2), "b: [a]\n", &message(20));

    // With what a value counts as, each alias stands for 32 KiB.
    let value = "x".repeat((32 << 10) - 64);
    let repeated = |count| format!("{HEAD}a: &a {value}\nb:\n{}", "- *a\n".repeat(count));
    file("m.yaml", repeated(1024));
    assert_refused_at_once(&repeated(1025), "- *a\n", &message(1029));
}

#[test]
fn a_list_of_more_than_50_000_items_is_refused_before_any_is_read() {
    let with = |count: usize| {
        let spec = format!(r#"{{"containers": [{}7]}}"#, "7,".repeat(count - 1));
        format!(
            r#"{{"apiVersion": "v1", "kind": "Pod", "metadata": {{"name": "p"}}, "spec": {spec}}}"#
        )
    };
    assert_eq!(
        refusal(with(50_000)),
        "m.yaml:1: spec.containers[0]: expected a map, found a number"
    );
    assert_eq!(
        refusal(with(50_001)),
        "m.yaml:1: spec.containers: the list has more than 50000 items"
    );
}

#[test]
fn the_value_after_the_four_millionth_is_refused() {
    let text = format!("[{}\n0,\n0]", "0,".repeat(4_000_000));
    assert_eq!(refusal(text), "m.yaml:2: the file holds more than 4000000 keys and values");
}

#[test]
fn what_many_pods_may_share_stops_at_64_kib() {
    // With a map, a key and a value, and the key's text, a spec has 64 KiB.
    let most = (64 << 10) - 3 * 64 - "extra".len();
    let spec = "spec: {extra: TEXT}";
    let set = format!(
        "{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: s}}, spec: {{\
         template: {{spec: {{containers: [{{name: c}}]}}}}, \
         volumeClaimTemplates: [{{metadata: {{name: c}}, {spec}}}]}}}}"
    );
    let objects =
        ["PersistentVolume", "PersistentVolumeClaim"].map(|it| object(it, "name: o", spec));
    let driver = object("CSIDriver", "name: d", spec).replace("v1", "storage.k8s.io/v1");
    let ephemeral = pod_with(&format!("ephemeral: {{volumeClaimTemplate: {{{spec}}}}}"));
    let with = |text: &str, length| text.replace("TEXT", &"x".repeat(length));
    for text in objects.into_iter().chain([driver, set, ephemeral]) {
        file("m.yaml", with(&text, most));
        assert_eq!(refusal(with(&text, most + 1)), "m.yaml:1: spec is larger than 64 KiB");
    }

    let annotated = |key| {
        let metadata = format!("name: o, annotations: {{{key}: TEXT}}");
        with(&object("PersistentVolume", &metadata, "spec: {}"), 64 << 10)
    };
    file("m.yaml", annotated("note"));
    let key = "volume.beta.kubernetes.io/mount-options";
    assert_eq!(refusal(annotated(key)), format!("m.yaml:1: {key} is larger than 64 KiB"));
}

#[test]
fn only_twenty_unknown_fields_of_an_object_are_named() {
    let told = |count| {
        let text = object("ConfigMap", "name: c", &times(count, "extra#: v, "));
        only_pod(&(text + &pod_with("configMap: {name: c}"))).unbuilt
    };
    let mut expected = told(20);
    assert_eq!(expected.len(), 20);
    expected.insert(0, "more unknown fields (m.yaml:1)".into());
    assert_eq!(told(500), expected);
}
