//! The volumes that a pod declares itself.

use mountright_model::{
    Access, Attach, CsiVolume, HostPath, HostPathType, Medium, Mode, Path, Projection,
};

use super::*;

pub(crate) fn driver(spec: &str) -> String {
    object("CSIDriver", "name: d.example", &format!("spec: {{{spec}}}"))
        .replace("v1", "storage.k8s.io/v1")
}

#[test]
fn a_volume_has_exactly_one_source_and_defaults_to_an_empty_dir() {
    for source in ["", "emptyDir: {}", "emptyDir: null", "emptyDir: {medium: ''}, hostPath: null"] {
        assert_eq!(v(&pod_with(source)).unwrap().kind, VolumeKind::EmptyDir(Medium::Disk));
    }
    assert_eq!(
        v(&pod_with("emptyDir: {}, nfs: {}")),
        invalid("it has more than one source: emptyDir, nfs")
    );
}

#[test]
fn a_kind_that_is_not_built_is_named() {
    for kind in ["image", "iscsi", "fc", "gitRepo", "rbd", "novelty"] {
        assert_eq!(v(&pod_with(&format!("{kind}: {{}}"))), unsupported(kind));
    }
    for medium in ["HugePages", "HugePages-2Mi"] {
        let source = format!("emptyDir: {{medium: {medium}}}");
        assert_eq!(v(&pod_with(&source)), unsupported("hugepages"));
    }
    assert_invalid(v(&pod_with("emptyDir: {medium: memory}")), "unknown medium \"memory\"");
}

#[test]
fn a_volume_that_fails_says_whether_its_kind_is_lacking_or_refused_it_and_why() {
    let pod = only_pod(&pod("
        containers: [{name: c, volumeMounts: [
          {name: a, mountPath: /a}, {name: b, mountPath: /b}, {name: c, mountPath: /c}]}],
        volumes: [{name: a, iscsi: {}}, {name: b, nfs: {server: s, path: x}}, {name: c}]"));
    assert_eq!(volume(&pod, "a"), unsupported("iscsi"));
    assert_eq!(volume(&pod, "a").unwrap_err().to_string(), "iscsi is not supported");
    assert_eq!(volume(&pod, "b"), invalid("nfs: \"x\" is not a valid path: it is not absolute"));
    assert!(volume(&pod, "c").is_ok());
}

#[test]
fn a_host_path_is_absolute_and_has_a_known_type() {
    let expected = HostPath { path: Path::host("/a/b").unwrap(), expected: HostPathType::Socket };
    assert_eq!(
        v(&pod_with("hostPath: {path: /a//b/, type: Socket}")).unwrap().kind,
        VolumeKind::HostPath(expected)
    );
    assert_invalid(v(&pod_with("hostPath: {path: /a/../b}")), "`..`");
    assert_invalid(v(&pod_with("hostPath: {path: a}")), "not absolute");
    assert_invalid(v(&pod_with("hostPath: {path: /a, type: Folder}")), "hostPath: unknown type");
}

#[test]
fn a_config_map_is_on_disk_and_a_secret_in_memory_and_both_are_read_only() {
    let config_map = v(&pod_with("configMap: {name: c}"));
    let secret = v(&pod_with("secret: {secretName: s, optional: true}"));
    assert!(
        [&config_map, &secret].iter().all(|spec| spec.as_ref().unwrap().access == Access::ReadOnly)
    );
    let summary = |Content { payload, medium, .. }| {
        let [Projection::Keys(keys)] = &payload.projections[..] else { panic!() };
        (keys.object.to_string(), keys.optional, payload.default_mode, medium)
    };
    assert_eq!(
        summary(content(config_map)),
        ("ConfigMap default/c".into(), false, Mode(0o644), Medium::Disk)
    );
    assert_eq!(
        summary(content(secret)),
        ("Secret default/s".into(), true, Mode(0o644), Medium::Memory { size: None })
    );
    assert_eq!(v(&pod_with("secret: {}")), invalid("secret: secretName is missing"));
}

#[test]
fn items_have_tidy_paths_and_modes_of_their_own() {
    let source =
        "configMap: {name: c, items: [{key: a, path: ./x//a, mode: 0755}, {key: b, path: x.y}]}";
    let text = pod_with(source) + &object("ConfigMap", "name: c", "data: {a: A, b: B, c: C}");
    assert_eq!(files(&text), ["x.y 0644 B", "x/a 0755 A"]);
    assert_invalid(
        v(&pod_with("configMap: {name: c, defaultMode: 644}")),
        "defaultMode 644 is out of range",
    );
}

#[test]
fn an_item_stays_in_the_volume_and_clear_of_the_others() {
    let with_paths = |paths: &[&str]| {
        let items: Vec<_> =
            paths.iter().map(|path| format!("{{key: k, path: '{path}'}}")).collect();
        v(&pod_with(&format!("configMap: {{name: c, items: [{}]}}", items.join(","))))
    };
    for path in [
        "",
        ".",
        "/a",
        "../a",
        "a/../b",
        "..data",
        "./..data",
        &"\u{e9}".repeat(128),
        &"a/".repeat(2049),
    ] {
        assert_invalid(with_paths(&[path]), "is not valid");
    }
    assert_eq!(
        with_paths(&["a/b", "a.b", "a"]),
        invalid("configMap: the item path \"a\" is also the directory of \"a/b\"")
    );
    assert!(with_paths(&["a", "ab/..c"]).is_ok());
}

#[test]
fn mount_points_directly_inside_a_config_map_are_known() {
    let text = pod("
        volumes: [{name: v, configMap: {name: c}}, {name: w}],
        containers: [
          {name: a, volumeMounts: [{name: w, mountPath: /etc/app/x/y}, {name: v, mountPath: /etc/app/},
            {name: w, mountPath: /etc/app/x/y/z}, {name: w, mountPath: /etc/app.d}, {name: w, mountPath: /etc/app/z}]},
          {name: b, volumeMounts: [{name: w, mountPath: /etc/app/elsewhere}]}]");
    let nested = content(v(&text)).nested_mounts;
    assert_eq!(nested.iter().map(|path| path.as_str()).collect::<Vec<_>>(), ["x/y", "z"]);
    assert_invalid(v(&text.replace("app/z", "app/..data")), "nested mount point");
}

#[test]
fn an_inline_csi_volume_is_named_after_its_pod_and_never_attached() {
    let source = "csi: {driver: d.example, readOnly: true, volumeAttributes: {k: x}, nodePublishSecretRef: {name: s}}";
    let pod = only_pod(
        &(pod_with(source) + &driver("volumeLifecycleModes: [Ephemeral], podInfoOnMount: true")),
    );
    let spec = volume(&pod, "v").unwrap();
    assert_eq!(
        (spec.attach(), spec.access, spec.stage_folder()),
        (Attach::NotNeeded, Access::ReadOnly, None)
    );
    let VolumeKind::Csi(csi) = spec.kind else { panic!() };
    assert_eq!(
        csi.volume,
        CsiVolume::inline(csi.volume.driver.clone(), &pod.pod.uid, &OuterName::new("v").unwrap())
    );
    assert_eq!(csi.attributes, [("k".into(), "x".into())].into());
    assert_eq!(csi.publish_secret.unwrap().to_string(), "Secret default/s");
    assert_eq!(csi.pod_context["csi.storage.k8s.io/ephemeral"], "true");
    assert_eq!(csi.pod_context["csi.storage.k8s.io/pod.uid"], pod.pod.uid.as_str());
    assert!(pod.unbuilt.is_empty());
}

#[test]
fn an_inline_csi_volume_needs_a_driver_that_does_not_rule_it_out() {
    let text = pod_with("csi: {driver: d.example}");
    assert!(v(&text).is_ok());
    assert_eq!(
        v(&(text + &driver(""))),
        invalid("csi: CSIDriver d.example lacks Ephemeral in its volumeLifecycleModes")
    );
    assert_invalid(v(&pod_with("csi: {driver: ../d}")), "is not valid");
}
