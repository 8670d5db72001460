//! What a pod's security context means for its volumes.

use mountright_model::{ContainerLabel, ContextMount, FsGroup, GroupPolicy};

use super::claims::{CSI, LOCAL, bound};
use super::storage::as_block;
use super::volumes::driver;
use super::*;

fn secured(text: &str, fields: &str) -> String {
    text.replace("volumes:", &format!("securityContext: {{{fields}}}, volumes:"))
}

fn policy(text: &str) -> Option<GroupPolicy> {
    v(&secured(text, "fsGroup: 7")).unwrap().fs_group.map(|group| group.policy)
}

#[test]
fn an_fs_group_applies_to_the_pods_own_volumes_and_to_writable_local_ones() {
    for source in [
        "",
        "emptyDir: {medium: Memory}",
        "configMap: {name: c}",
        "secret: {secretName: s}",
        "downwardAPI: {}",
        "projected: {}",
    ] {
        assert_eq!(policy(&pod_with(source)), Some(GroupPolicy::OnRootMismatch), "{source}");
    }
    let local = bound("", LOCAL);
    assert_eq!(policy(&local), Some(GroupPolicy::Always));
    for text in [
        pod_with("hostPath: {path: /h}"),
        pod_with("nfs: {server: s, path: /}"),
        as_block(LOCAL),
        local.replace("claimName: c", "claimName: c, readOnly: true"),
    ] {
        assert_eq!(policy(&text), None, "{text}");
    }
    assert_eq!(v(&local).unwrap().fs_group, None);
    let pod = only_pod(&secured(&local, "fsGroup: 0, fsGroupChangePolicy: OnRootMismatch"));
    let group = FsGroup { gid: 0, policy: GroupPolicy::OnRootMismatch };
    assert_eq!((pod.pod.fs_group, volume(&pod, "v").unwrap().fs_group), (Some(0), Some(group)));
}

#[test]
fn a_csi_driver_decides_whether_an_fs_group_applies() {
    let typed = "csi: {driver: d.example, volumeHandle: h, fsType: xfs}";
    let read_only = typed.replace("fsType", "readOnly: true, fsType");
    for (source, mode, of_driver, applies) in [
        (typed, "ReadWriteOnce", "null", true),
        (typed, "ReadWriteOncePod", "ReadWriteOnceWithFSType", true),
        (typed, "ReadWriteMany", "null", false),
        (CSI, "ReadWriteOnce", "null", false),
        (CSI, "ReadWriteMany", "File", true),
        (&read_only, "ReadWriteOnce", "File", false),
        (typed, "ReadWriteOnce", "None", false),
    ] {
        let text = bound("", &format!("{source}, accessModes: [{mode}]"))
            + &driver(&format!("fsGroupPolicy: {of_driver}"));
        assert_eq!(policy(&text).is_some(), applies, "{text}");
    }
    assert!(policy(&pod_with("csi: {driver: d.example, fsType: xfs}")).is_some());
    assert!(policy(&pod_with("csi: {driver: d.example}")).is_none());
}

#[test]
fn an_fs_group_can_read_every_file() {
    let text = pod_with(
        "projected: {defaultMode: 0400, sources: [\
         {secret: {name: s, items: [{key: k, path: a}, {key: k, path: b, mode: 0100}]}}, \
         {downwardAPI: {items: [{path: c, mode: 0604, fieldRef: {fieldPath: metadata.name}}]}}]}",
    ) + &object("Secret", "name: s", "stringData: {k: K}");
    assert_eq!(files(&secured(&text, "fsGroup: 7")), ["a 0440 K", "b 0540 K", "c 0644 p"]);
}

#[test]
fn a_wrong_group_or_policy_refuses_the_file() {
    for (fields, cause) in [
        ("fsGroup: -1", "fsGroup: -1 is not a group ID"),
        ("fsGroup: 4294967295", "fsGroup: 4294967295 is not a group ID"),
        ("fsGroupChangePolicy: Never", "unknown fsGroupChangePolicy \"Never\""),
        ("seLinuxChangePolicy: Never", "unknown seLinuxChangePolicy \"Never\""),
    ] {
        assert_eq!(refusal(secured(&pod_with(""), fields)), format!("m.yaml:1: {cause}"));
    }
}

fn labels(text: &str) -> Vec<String> {
    let text_of = |label: &ContainerLabel| match label {
        ContainerLabel::Label(label) => label.to_string(),
        ContainerLabel::Untranslatable(why) => format!("untranslatable: {why}"),
    };
    v(text).unwrap().container_labels.iter().map(text_of).collect()
}

#[test]
fn each_container_that_mounts_a_volume_asks_for_its_own_label_or_else_the_pods() {
    let text = pod(&format!(
        "volumes: [{{name: v}}],
        initContainers: [{{name: own, {MOUNT},
          securityContext: {{seLinuxOptions: {{user: u, role: r, type: t, level: s1}}}}}}],
        containers: [
          {{name: twice, volumeMounts: [{{name: v, mountPath: /a}}, {{name: v, mountPath: /b}}]}},
          {{name: blank, {MOUNT}, securityContext: {{seLinuxOptions: {{level: ''}}}}}},
          {{name: no-mount}}]"
    ));
    let (own, of_pod) = ("u:object_r:container_file_t:s1", "seLinuxOptions: {level: 's0:c1,c2'}");
    assert_eq!(labels(&text), [own]);
    assert_eq!(
        labels(&secured(&text, of_pod)),
        [own, "system_u:object_r:container_file_t:s0:c1,c2"]
    );
    let opted_out = secured(&text, &format!("{of_pod}, seLinuxChangePolicy: Recursive"));
    assert_eq!(labels(&opted_out), [""; 0]);
}

/// The SHA-256 of `u` starts with 0bfe 935e.
#[test]
fn a_missing_level_is_a_fixed_function_of_the_pods_uid() {
    let label = |uid| {
        let text = secured(&pod_with(""), "seLinuxOptions: {type: container_t}");
        labels(&text.replace("name: p", &format!("name: p, uid: {uid}")))
    };
    assert_eq!(label("u"), ["system_u:object_r:container_file_t:s0:c897,c1022"]);
    assert_ne!(label("u"), label("w"));
}

#[test]
fn options_that_could_break_out_of_a_mount_option_are_untranslatable() {
    let with = |options| labels(&secured(&pod_with(""), &format!("seLinuxOptions: {{{options}}}")));
    assert_eq!(
        with("user: 'a:b'"),
        ["untranslatable: the SELinux user \"a:b\" may hold only letters, digits and `_-.`"]
    );
    for options in ["level: 's0\",suid'", "role: 'a b'", "type: 'a,b'"] {
        assert!(with(options)[0].starts_with("untranslatable"), "{options}");
    }
}

#[test]
fn only_a_driver_that_says_so_takes_a_label_when_mounting() {
    let support = |driver: &str| {
        let VolumeKind::Csi(csi) = v(&(bound("", CSI) + driver)).unwrap().kind else { panic!() };
        csi.context_mount
    };
    assert_eq!(support(&driver("seLinuxMount: true")), ContextMount::Supported);
    assert_eq!(support(&driver("")), ContextMount::Unsupported);
    assert_eq!(support(""), ContextMount::Unsupported);
}
