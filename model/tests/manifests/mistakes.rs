//! Files that are refused, and what is said about them.

use super::*;

#[test]
fn a_file_without_an_object_is_an_error() {
    assert_eq!(refusal(""), "m.yaml: the file is empty");
    for text in ["\n", "# a pod\n---\n", "\u{feff}", "{}", "[]"] {
        assert_eq!(refusal(text), "m.yaml: the file holds no document");
    }
    assert!(refusal("apiVer").starts_with("m.yaml:1: expected a Kubernetes object"));
}

#[test]
fn a_missing_or_misspelt_essential_is_an_error() {
    let good = pod_with("emptyDir: {}");
    for (right, wrong, cause) in [
        ("kind:", "knid:", "kind is missing"),
        ("apiVersion: v1,", "", "apiVersion is missing"),
        ("v1", "apps/v1", "a Pod has apiVersion v1, not \"apps/v1\""),
        ("Pod", "pod", "unknown kind \"pod\": did you mean Pod?"),
        ("Pod", "Pdo", "unknown kind \"Pdo\": did you mean Pod?"),
        ("Pod", "Workload", "unknown kind \"Workload\""),
        ("Pod", "' Pod'", "unknown kind \" Pod\""),
        ("name: p", "", "metadata.name is missing"),
        ("spec:", "specs:", "spec is missing"),
        ("containers:", "boxes:", "the pod has no containers"),
        ("name: c,", "", "a container's name is missing"),
        (
            "emptyDir",
            "configmap",
            "unknown field spec.volumes[0].configmap: did you mean `configMap`?",
        ),
        (
            "volumeMounts",
            "volumeMount",
            "unknown field spec.containers[0].volumeMount: did you mean `volumeMounts`?",
        ),
        (
            "v, mountPath",
            "w, mountPath",
            "container c uses volume \"w\", which the pod does not have",
        ),
        (", mountPath: /v", "", "container c gives no mountPath for volume v"),
        ("/v}", "/v}, {name: v, mountPath: /v}", "container c has two volumes at \"/v\""),
        ("volumes: [", "volumes: [{name: v}, ", "two volumes are called v"),
    ] {
        assert_eq!(refusal(good.replace(right, wrong)), format!("m.yaml:1: {cause}"));
    }
}

#[test]
fn an_error_names_its_line_in_yaml_and_in_json() {
    let yaml =
        "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - name: c\n";
    assert_eq!(
        refusal(format!("{yaml}    args: [sleep, 5]\n")),
        "m.yaml:7: spec.containers[0].args[1]: expected a string, found a number: put it in quotes"
    );
    assert!(
        refusal(format!("{yaml}    volumeMounts:\n    - name: w\n"))
            .starts_with("m.yaml:8: container c uses")
    );
    assert!(refusal(format!("{yaml}   image: x\n")).starts_with("m.yaml:7: not valid YAML"));
    let json = "{\"apiVersion\": \"v1\",\n\"kind\": \"Pod\",\n\"metadata\": {\"name\": \"p\"},\n\"spec\": 7\n";
    assert_eq!(refusal(format!("{json}}}")), "m.yaml:4: spec: expected a map, found a number");
    assert_eq!(refusal(json), "m.yaml:4: not valid JSON: EOF while parsing an object");
}

#[test]
fn two_objects_without_a_separator_are_an_error() {
    let text = "apiVersion: v1\nkind: Pod\napiVersion: v1\nkind: Service\n";
    assert_eq!(
        refusal(text),
        "m.yaml:3: this key repeats the one on line 1: is a `---` or a `-` missing?"
    );
}

#[test]
fn a_template_that_was_not_rendered_is_called_one() {
    assert!(
        refusal("kind: Pod\nmetadata:\n  name: {{ .Release.Name }}\n").contains("render it first")
    );
}

#[test]
fn a_name_that_could_leave_its_folder_is_an_error() {
    let containers = "spec: {containers: [{name: c}]}";
    for text in [
        object("Pod", "name: p, uid: ../x", containers),
        object("Pod", "name: p, uid: ..", containers),
        object("Pod", "name: a/b", containers),
        object("Pod", "name: p, namespace: a/b", containers),
        pod("containers: [{name: c}], volumes: [{name: ../v}]"),
        pod("containers: [{name: c}], volumes: [{name: wrapped_v}]"),
        object("PersistentVolume", "name: ../pv", "spec: {}"),
        object("ConfigMap", "name: c", "data: {../x: a}"),
        object("ConfigMap", "name: c", "data: {..data: a}"),
        object("Secret", "name: s", "stringData: {a/b: a}"),
    ] {
        assert!(refusal(&text).contains("is not valid"), "{text}");
    }
}

#[test]
fn no_message_quotes_a_secret() {
    let head = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\n";
    for rest in [
        "data:\n  a: hunter2!",
        "data:\n  a: 7351",
        "data: hunter2",
        "data: [hunter2]",
        "stringData:\n  a: 7351.5",
        "stringData:\n  a: {hunter2: x}",
        "stringData:\n  a=hunter2: x",
        "stringData: {hunter2, hunter2}",
        "stringData:\n  a: *hunter2",
        "stringData:\n  a: !hunter2",
        "stringData:\n  a: @hunter2",
        "stringData:\n  a: \"hunter2\\q",
        "stringData:\n  a: !!binary hunter2",
        "immutable: hunter2",
        "    hunter2",
    ] {
        let message = refusal(format!("{head}{rest}\n"));
        assert!(!["hunter2", "7351", "@"].iter().any(|part| message.contains(part)), "{message}");
    }
    let text = format!(
        "{head}hunter2: x\nstringData: {{a: hunter2}}\n{}",
        pod_with("secret: {secretName: s}")
    );
    assert_eq!(only_pod(&text).unbuilt, ["unknown field (m.yaml:5)"]);
    assert_eq!(format!("{:?}", catalog(&text)), r#"{"Pod default/p", "Secret default/s"}"#);
}
