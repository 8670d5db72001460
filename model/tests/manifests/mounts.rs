//! Containers' mounts, devices and subPaths.

use mountright_model::manifests::{SubPathError, expand_sub_path};
use mountright_model::{
    Access, Container, NodeName, Part, Propagation, RecursiveReadOnly, RelativePath, VolumeMount,
};

use super::*;

fn container(fields: &str) -> String {
    pod(&format!("volumes: [{{name: v}}, {{name: w}}], containers: [{{name: c, {fields}}}]"))
}

fn only_container(context: &Context, text: &str) -> Container {
    only_pod_in(context, text).pod.containers.into_values().next().unwrap()
}

fn path(text: &str) -> Part {
    Part::Path(RelativePath::new(text).unwrap())
}

#[test]
fn mounts_keep_their_order_and_their_settings() {
    let text = container("securityContext: {privileged: true}, volumeDevices: [{name: w, devicePath: /dev/x}],
        volumeMounts: [
          {name: v, mountPath: /z/, subPath: ./a//b, readOnly: true, recursiveReadOnly: IfPossible},
          {name: v, mountPath: b, subPathExpr: $(X)/y, mountPropagation: Bidirectional},
          {name: v, mountPath: /a, subPath: ., mountPropagation: None, recursiveReadOnly: Disabled}]");
    let mut mounts =
        ["/z", "/b", "/a"].map(|at| VolumeMount::new(OuterName::new("v").unwrap(), at.into()));
    (mounts[0].part, mounts[0].access) = (path("a/b"), Access::ReadOnly);
    mounts[0].recursive_read_only = RecursiveReadOnly::IfPossible;
    mounts[1].part = Part::Expression("$(X)/y".into());
    mounts[1].propagation = Propagation::Bidirectional;
    let container = only_container(&context(), &text);
    assert_eq!(container.mounts, mounts);
    assert_eq!(container.devices, [(OuterName::new("w").unwrap(), "/dev/x".into())]);
}

#[test]
fn containers_of_every_sort_are_listed_and_have_names_of_their_own() {
    let text = pod(
        "initContainers: [{name: i}], containers: [{name: c}], ephemeralContainers: [{name: e}]",
    );
    let containers = only_pod(&text).pod.containers;
    assert_eq!(containers.keys().map(|name| name.as_str()).collect::<Vec<_>>(), ["c", "e", "i"]);
    assert_eq!(
        refusal(text.replace("name: i", "name: c")),
        "m.yaml:1: two containers are called c"
    );
}

#[test]
fn a_mount_that_the_api_server_would_refuse_refuses_the_file_with_its_line() {
    for (fields, cause) in [
        ("subPath: /a", "has subPath \"/a\": the path is not valid: it is absolute"),
        ("subPath: a/../b", "has subPath \"a/../b\": the path is not valid: it contains `..`"),
        (
            "subPathExpr: ../$(A)",
            "has subPathExpr \"../$(A)\": the path is not valid: it contains `..`",
        ),
        ("subPath: a, subPathExpr: b", "has both subPath and subPathExpr in one mount"),
        ("mountPropagation: rslave", "has the unknown mountPropagation \"rslave\""),
        (
            "mountPropagation: Bidirectional",
            "must be privileged to have Bidirectional mountPropagation",
        ),
        ("recursiveReadOnly: Always", "has the unknown recursiveReadOnly \"Always\""),
        ("recursiveReadOnly: Enabled", "has recursiveReadOnly without readOnly"),
        (
            "recursiveReadOnly: Enabled, readOnly: true, mountPropagation: HostToContainer",
            "has recursiveReadOnly together with mountPropagation",
        ),
    ] {
        let text = container(&format!("volumeMounts: [\n  {{name: v, mountPath: /v, {fields}}}]"));
        assert_eq!(refusal(text), format!("m.yaml:2: container c {cause}"));
    }
    assert!(
        refusal(container("volumeDevices: [{name: v, devicePath: /dev/../x}]")).contains("`..`")
    );
}

fn variables(expression: &str, fields: &str) -> Vec<String> {
    let mount = format!("{{name: v, mountPath: /v, subPathExpr: '{expression}'}}");
    let mut node = context();
    node.node_name = Some(NodeName::new("lab").unwrap());
    let container =
        only_container(&node, &container(&format!("volumeMounts: [{mount}], {fields}")));
    container.variables.iter().map(|(name, value)| format!("{name}={value}")).collect()
}

#[test]
fn a_container_keeps_only_the_variables_that_its_expressions_name() {
    let env = "env: [
        {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}},
        {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}},
        {name: DIR, value: first}, {name: DIR, value: '$(DIR).$(POD).$$(POD).$(LATER)'},
        {name: LATER, value: x}]";
    assert_eq!(
        variables("$(NODE)/$(DIR)/$$(LATER)", env),
        ["DIR=first.p.$(POD).$(LATER)", "NODE=lab"]
    );
}

#[test]
fn a_variable_that_rests_on_anything_but_the_pod_is_left_to_the_runtime() {
    let env = "envFrom: [{secretRef: {name: s}}], env: [
        {name: A, value: earlier}, {name: A, valueFrom: {secretKeyRef: {name: s, key: k}}},
        {name: B, value: x-$(A)}, {name: C, valueFrom: {fieldRef: {fieldPath: status.podIP}}},
        {name: D, value: $(IMPORTED)}, {name: E, value: known}]";
    assert_eq!(variables("$(A)$(B)$(C)$(D)$(E)", env), ["E=known"]);
}

#[test]
fn a_variable_that_keeps_doubling_is_dropped() {
    let env = format!("env: [{{name: A, value: x}}{}]", ", {name: A, value: $(A)$(A)}".repeat(64));
    assert_eq!(variables("$(A)", &env), [""; 0]);
}

#[test]
fn an_expression_is_expanded_once_by_the_rules_of_kubernetes() {
    let lookup = |name: &str| Some(if name == "A" { "a" } else { "$(A)" });
    for (expression, expanded) in [
        ("$(A)/x$(A)y/", "a/xay"),
        ("$(B)", "$(A)"),
        ("$$(A)", "$(A)"),
        ("$$$(A)", "$a"),
        ("$A$\u{e9}$", "$A$\u{e9}$"),
        ("$(A)$(A$$", "a$(A$"),
        ("$(A))", "a)"),
    ] {
        assert_eq!(expand_sub_path(expression, lookup), Ok(path(expanded)), "{expression}");
    }
    assert_eq!(expand_sub_path("$(A)", |_| Some(".")), Ok(Part::Whole));
}

#[test]
fn an_expansion_names_each_variable_that_is_missing_or_empty() {
    let error = expand_sub_path("$(B)/$(A)/$(B)", |name| (name == "A").then_some("")).unwrap_err();
    assert_eq!(error.to_string(), "no value for \"A\", \"B\"");
}

#[test]
fn a_variable_cannot_lead_out_of_the_volume_and_is_never_quoted() {
    for value in
        ["/hush", "../hush", "hush/../..", "hush\0", &"hush".repeat(64), &"hush/".repeat(820)]
    {
        let error = expand_sub_path("$(A)", |_| Some(value)).unwrap_err();
        assert!(matches!(error, SubPathError::Invalid(why) if !why.contains("hush")), "{error}");
    }
    assert!(expand_sub_path("$(A)$(A)/x", |_| Some(".")).is_err());
}
