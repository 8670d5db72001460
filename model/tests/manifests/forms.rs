//! The ways in which one manifest may be written and saved.

use mountright_model::manifests::{TextError, decode_text};
use mountright_model::{Mode, ObjectData, VolumeKind};

use super::*;

const YAML: &str = "\
apiVersion: v1
kind: Pod
metadata:
  name: p
spec:
  containers:
  - name: c
    volumeMounts:
    - name: v
      mountPath: /caf\u{e9}\u{1f600}
  volumes:
  - name: v
    secret:
      secretName: s
      defaultMode: 0440
";

const JSON: &str = r#"{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {
	"containers": [{"name": "c", "volumeMounts": [{"name": "v", "mountPath": "\/caf\u00e9\ud83d\ude00"}]}],
	"volumes": [{"name": "v", "secret": {"secretName": "s", "defaultMode": 288}}]}}"#;

#[track_caller]
fn assert_same(text: impl AsRef<[u8]>) {
    assert_eq!(catalog(text).pods(&context()), [only_pod(YAML)]);
}

fn data(text: &str) -> ObjectData {
    catalog(text).objects(&context().source).next().unwrap().1.clone()
}

fn entries(entries: &[(&str, &[u8])]) -> ObjectData {
    entries.iter().map(|(key, bytes)| (key.to_string(), bytes.to_vec())).collect()
}

#[test]
fn a_mode_is_octal_with_either_prefix_and_decimal_without() {
    let VolumeKind::Content(content) = v(YAML).unwrap().kind else { panic!() };
    assert_eq!(content.payload.default_mode, Mode(0o440));
    for mode in ["0o440", "288", "0x120", "0b1_0010_0000", "288.0", "!!int '0440'"] {
        assert_same(YAML.replace("0440", mode));
    }
}

#[test]
fn windows_encodings_and_line_ends_read_the_same() {
    let crlf = YAML.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    for text in [&crlf, &marked, JSON] {
        assert_same(text);
        assert_same(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        assert_same(text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    }
    assert_same(format!("\u{feff}# first file\n\u{feff}---\n{YAML}"));
    assert_eq!(decode_text(b"\xff\xfea\0\r\0\n\0\xe9\0").unwrap(), "a\n\u{e9}");
}

#[test]
fn other_encodings_and_nul_bytes_are_refused_with_their_line() {
    assert_eq!(decode_text(b"a\nb\ncaf\xe9"), Err(TextError::Encoding { line: 3 }));
    assert_eq!(decode_text(b"a\0\n\0b"), Err(TextError::Encoding { line: 2 }));
    assert_eq!(decode_text(b"ab\n\0\0\0"), Err(TextError::Nul { line: 2 }));
}

#[test]
fn empty_documents_and_comments_are_passed_over() {
    assert_same(format!("---\n# Source: chart/empty.yaml\n---\n{YAML}...\n---\n{{}}\n---\nnull\n"));
}

#[test]
fn json_objects_may_follow_one_another() {
    let other = JSON.replace(r#""p""#, r#""q""#);
    for text in [
        format!("{JSON}{other}"),
        format!("{JSON}\n{other}\n"),
        format!("{JSON}\n---\n{other}"),
        format!("[{JSON}, {other}]"),
    ] {
        assert_eq!(pod_names(&catalog(text)), ["default/p", "default/q"]);
    }
}

#[test]
fn lists_of_any_kind_are_opened() {
    let list = |kind, items: &str| {
        format!(r#"{{"apiVersion": "v1", "items": [{items}], "kind": "{kind}"}}"#)
    };
    assert_same(list("List", JSON));
    assert_same(list("List", &list("PodList", JSON)));
    assert_same(list("PodList", &JSON.replace(r#""apiVersion": "v1", "kind": "Pod","#, "")));
    assert_same(format!("{YAML}---\napiVersion: v1\nkind: List\nitems: null\n"));
    assert!(pod_names(&catalog(list("List", ""))).is_empty());
}

#[test]
fn what_the_server_adds_changes_nothing() {
    let metadata = "metadata:
  creationTimestamp: null
  resourceVersion: \"12\"
  labels: {app: a, app: b}
  managedFields:
  - {time: 2026-01-02T03:04:05Z, fieldsV1: {'f:spec': {.: {}}}}";
    let rest =
        "  initContainers:\n  tolerations: null\nstatus: {phase: Running, fromTheFuture: 1}\n";
    assert_same(YAML.replace("metadata:", metadata) + rest);
}

#[test]
fn anchors_merge_with_own_keys_first_and_then_the_earlier_map() {
    let holders = "x-a: &a {secretName: other, defaultMode: 0440}\nx-b: &b {defaultMode: 0777}\n";
    assert_same(format!("{holders}{}", YAML.replace("defaultMode: 0440", "<<: [*a, *b]")));
}

#[test]
fn a_config_map_joins_text_and_binary_data() {
    let text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\nbinaryData: {bin: AAH/}\n\
                data:\n  404: gone\n  empty:\n  sum: 12e4567\n  port: !!str 80\n  text: |\r\n    a\r\n    b\r\n";
    let expected = entries(&[
        ("404", b"gone"),
        ("bin", &[0, 1, 255]),
        ("empty", b""),
        ("port", b"80"),
        ("sum", b"12e4567"),
        ("text", b"a\nb\n"),
    ]);
    assert_eq!(data(text), expected);
}

#[test]
fn a_secrets_string_data_overrides_its_data() {
    let text =
        object("Secret", "name: s", r#"data: {a: b25l, b: "dH\ndv\n"}, stringData: {a: new}"#);
    assert_eq!(data(&text), entries(&[("a", b"new"), ("b", b"two")]));
}

#[test]
fn other_kinds_are_skipped_by_name() {
    let other = |version, kind| format!("---\napiVersion: {version}\nkind: {kind}\n");
    let catalog = catalog(
        [
            YAML.into(),
            other("v1", "Service"),
            other("v1", "Service"),
            other("policy/v1", "PodDisruptionBudget"),
            other("example.com/v1", "AllowList"),
            other("batch.example.com/v1", "Job"),
        ]
        .concat(),
    );
    assert_eq!(
        catalog.skipped_kinds(),
        ["AllowList", "Job.batch.example.com", "PodDisruptionBudget", "Service"]
    );
    assert_eq!(pod_names(&catalog), ["default/p"]);
}

#[test]
fn a_file_cut_anywhere_is_refused_or_still_holds_its_pod() {
    let list = format!("apiVersion: v1\nkind: List\nitems:\n- {}", YAML.replace('\n', "\n  "));
    for text in [YAML, JSON, &list] {
        for end in 0..text.len() {
            if let Ok(file) = ManifestFile::parse("m.yaml".as_ref(), &text.as_bytes()[..end]) {
                assert_eq!(pod_names(&Catalog::new([file])), ["default/p"], "cut at {end}");
            }
        }
    }
}

#[test]
fn one_wrong_byte_anywhere_neither_panics_nor_loses_the_pod() {
    for text in [YAML, JSON] {
        for (index, byte) in
            (0..text.len()).flat_map(|index| b"\n :-#&*!{[\"0x\xff".map(|byte| (index, byte)))
        {
            let mut bytes = text.as_bytes().to_vec();
            bytes[index] = byte;
            if let Ok(file) = ManifestFile::parse("m.yaml".as_ref(), &bytes) {
                assert_eq!(pod_names(&Catalog::new([file])).len(), 1, "{byte} at {index}");
            }
        }
    }
}
