//! Pods and workloads, apart from the kinds of their volumes.

use mountright_model::PodPhase;
use mountright_model::manifests::{Origin, WorkloadKind};

use super::*;

const SPEC: &str = "spec: {containers: [{name: c}]}";

fn workload(version: &str, kind: &str, spec: &str) -> String {
    object(kind, "name: db, namespace: shop, uid: of-the-workload", &format!("spec: {{{spec}}}"))
        .replacen("v1", version, 1)
}

/// The value is the SHA-256 of `default/web`, with a UUID's version and variant written over it.
#[test]
fn a_uid_is_the_files_or_else_a_fixed_function_of_the_name() {
    let uid = |metadata| only_pod(&object("Pod", metadata, SPEC)).pod.uid.to_string();
    assert_eq!(uid("name: web"), "82b3ade9-d00c-8164-8a4d-420e670d6cd9");
    assert_eq!(uid("name: web, namespace: default"), uid("name: web"));
    assert_eq!(uid("generateName: web-"), uid("name: web"));
    assert_ne!(uid("name: web, namespace: shop"), uid("name: web"));
    assert_eq!(uid("name: web, uid: web-1"), "web-1");
}

#[test]
fn a_pod_that_is_deleted_or_finished_is_ending() {
    let phase = |metadata, status| {
        only_pod(&object("Pod", metadata, &format!("{SPEC}, status: {{phase: {status}}}")))
            .pod
            .phase
    };
    assert_eq!(phase("name: p", "Pending"), PodPhase::Active);
    assert_eq!(phase("name: p", "Running"), PodPhase::Active);
    assert_eq!(phase("name: p", "Succeeded"), PodPhase::Ending);
    assert_eq!(phase("name: p", "Failed"), PodPhase::Ending);
    assert_eq!(
        phase("name: p, deletionTimestamp: 2026-01-02T03:04:05Z", "Running"),
        PodPhase::Ending
    );
}

#[test]
fn only_volumes_that_some_container_uses_count() {
    let pod = only_pod(&pod("
        initContainers: [{name: i, volumeMounts: [{name: init, mountPath: /a}]}],
        containers: [{name: c, volumeMounts: [{name: main, mountPath: /a}],
                      volumeDevices: [{name: device, devicePath: /b}]}],
        ephemeralContainers: [{name: e, volumeMounts: [{name: debug, mountPath: /a}]}],
        volumes: [{name: init}, {name: main}, {name: device}, {name: debug}, {name: unused, nfs: {}}]"));
    let names: Vec<_> = pod.pod.volumes.keys().map(OuterName::as_str).collect();
    assert_eq!(names, ["debug", "device", "init", "main"]);
}

#[test]
fn supplemental_groups_are_kept() {
    let text = pod("containers: [{name: c}], securityContext: {supplementalGroups: [7, 5]}");
    assert_eq!(only_pod(&text).pod.supplemental_groups, [5, 7].into());
    assert!(refusal(text.replace('7', "-7")).ends_with("-7 is not a group ID"));
}

#[test]
fn a_workload_is_one_pod_from_its_template() {
    let template = format!("template: {{{SPEC}}}");
    let cron = format!("jobTemplate: {{spec: {{{template}}}}}");
    for (version, kind, spec, name) in [
        ("apps/v1", WorkloadKind::Deployment, &template, "db"),
        ("apps/v1", WorkloadKind::DaemonSet, &template, "db"),
        ("apps/v1", WorkloadKind::StatefulSet, &template, "db-0"),
        ("batch/v1", WorkloadKind::Job, &template, "db"),
        ("batch/v1", WorkloadKind::CronJob, &cron, "db"),
    ] {
        let found = only_pod(&workload(version, &kind.to_string(), spec));
        let plain = only_pod(&object("Pod", &format!("name: {name}, namespace: shop"), SPEC));
        assert_eq!((found.origin, found.pod), (Origin::Workload(kind), plain.pod));
    }
    assert_eq!(
        refusal(workload("apps/v1", "Deployment", "")),
        "m.yaml:1: spec.template.spec is missing"
    );
}

#[test]
fn a_claim_template_becomes_a_claim_unless_that_is_written_out() {
    let spec = format!(
        "template: {{spec: {{containers: [{{name: c, {MOUNT}}}], volumes: [{{name: v, emptyDir: {{}}}}]}}}}, \
         volumeClaimTemplates: [{{metadata: {{name: v}}}}]"
    );
    let disk = |name, more| {
        object("PersistentVolume", name, &format!("spec: {{local: {{path: /d}}, {more}}}"))
    };
    let set = workload("apps/v1", "StatefulSet", &spec)
        + &disk("name: one", "claimRef: {namespace: shop, name: v-db-0}");
    assert_eq!(v(&set).unwrap().inner.as_str(), "one");
    let claim =
        object("PersistentVolumeClaim", "name: v-db-0, namespace: shop", "spec: {volumeName: two}");
    let text = set + &claim + &disk("name: two", "");
    assert_eq!(v(&text).unwrap().inner.as_str(), "two");
    assert_eq!(catalog(text).conflicts(), []);
}

#[test]
fn each_ignored_setting_is_named() {
    let pod = only_pod(&pod("
        automountServiceAccountToken: true, hostUsers: false, novelty: 1,
        containers: [{name: c, volumeMounts: [
          {name: v, mountPath: /a, bindMountOptions: [noexec]}, {name: w, mountPath: /b}]}],
        volumes: [{name: v, emptyDir: {mode: 0700}}, {name: w, projected: {defaultUser: 1,
          sources: [{secret: {name: s, items: [{key: k, path: k, user: 1}]}}]}}]"));
    assert_eq!(
        pod.unbuilt,
        [
            "automountServiceAccountToken",
            "bindMountOptions (container c, volume v)",
            "defaultUser (volume w)",
            "emptyDir.mode (volume v)",
            "hostUsers",
            "items.user (volume w)",
            "unknown field spec.novelty (m.yaml:2)",
        ]
    );
    assert!(volume(&pod, "v").is_ok());
}

#[test]
fn a_setting_that_is_built_or_asks_for_nothing_is_not_named() {
    let pod = only_pod(&pod("
        automountServiceAccountToken: false, volumes: [{name: v}],
        containers: [{name: c, volumeMounts: [
          {name: v, mountPath: /a, subPath: a, mountPropagation: HostToContainer},
          {name: v, mountPath: /b, subPathExpr: $(B), readOnly: true, recursiveReadOnly: Enabled}]}],
        securityContext: {fsGroup: 0, seLinuxOptions: {level: s0}}"));
    assert_eq!(pod.unbuilt, [""; 0]);
}
