//! Quantities, and the sizes that volumes take from a pod's limits.

use mountright_model::{Medium, VolumeKind};

use super::*;

fn container(resource: &str, limit: &str, more: &str) -> String {
    format!("{{name: NAME, resources: {{limits: {{{resource}: {limit}}}}}, {more}}}")
}

/// The pod `p`, with a name of its own for each container.
fn pod(spec: &str) -> String {
    let parts = spec.split("NAME").map(String::from).enumerate();
    let named =
        parts.map(|(index, part)| if index == 0 { part } else { format!("c{index}{part}") });
    super::pod(&named.collect::<String>())
}

fn disk(limit: &str, more: &str) -> String {
    container("ephemeral-storage", limit, more)
}

fn size_limit(source: &str, limit: &str) -> Option<u64> {
    let spec = format!("containers: [{}], volumes: [{{name: v, {source}}}]", disk(limit, MOUNT));
    v(&pod(&spec)).unwrap().size_limit
}

#[expect(clippy::wildcard_enum_match_arm, reason = "no other kind has a medium")]
fn tmpfs_size(allocatable: Option<u64>, spec: &str, source: &str) -> Option<u64> {
    let mut context = context();
    context.allocatable_memory = allocatable;
    let pod = only_pod_in(&context, &pod(&format!("{spec}, volumes: [{{name: v, {source}}}]")));
    let medium = match volume(&pod, "v").unwrap().kind {
        VolumeKind::EmptyDir(medium) => medium,
        VolumeKind::Content(content) => content.medium,
        other => panic!("{other:?}"),
    };
    let Medium::Memory { size } = medium else { panic!("{medium:?}") };
    size
}

#[test]
fn quantities_are_exact_rounded_up_and_capped() {
    let max = i64::MAX as u64;
    for (text, bytes) in [
        ("1024", 1024),
        ("1.5", 2),
        ("1e3", 1000),
        ("'12E2'", 1200),
        ("'15e-1'", 2),
        ("+1k", 1000),
        ("5.M", 5_000_000),
        (".5Ki", 512),
        ("0.1Ki", 103),
        ("1.5Gi", 3 << 29),
        ("1500m", 2),
        ("1n", 1),
        ("1E", 1_000_000_000_000_000_000),
        ("7Ei", 7 << 60),
        ("9007199254740993", 9_007_199_254_740_993),
        ("1.000000000000000000000000000000000000000001Ki", 1025),
        ("8Ei", max),
        ("99999999999999999999999999999999999999999Ei", max),
        ("1e2147483647", max),
        ("'1e-2147483648'", 1),
    ] {
        assert_eq!(
            size_limit(&format!("emptyDir: {{sizeLimit: {text}}}"), "0"),
            Some(bytes),
            "{text}"
        );
    }
}

#[test]
fn what_is_no_size_makes_the_volume_invalid() {
    for text in [
        "''",
        "Mi",
        "1MB",
        "1K",
        "1ki",
        "1 Gi",
        "-1",
        "1.2.3",
        "1e",
        "1e1.5",
        "1e99999999999",
        "\u{661}",
    ] {
        assert_invalid(v(&pod_with(&format!("emptyDir: {{sizeLimit: {text}}}"))), "is not a size");
    }
}

#[test]
fn a_disk_limit_is_the_lesser_of_the_pods_and_the_volumes() {
    assert_eq!(size_limit("emptyDir: {}", "0"), None);
    assert_eq!(size_limit("emptyDir: {}", "100"), Some(100));
    assert_eq!(size_limit("emptyDir: {sizeLimit: 0}", "100"), Some(100));
    assert_eq!(size_limit("emptyDir: {sizeLimit: 50}", "100"), Some(50));
    assert_eq!(size_limit("emptyDir: {sizeLimit: 200}", "100"), Some(100));
    assert_eq!(size_limit("emptyDir: {sizeLimit: 200}", "null"), Some(200));
}

#[test]
fn only_volumes_on_the_nodes_own_disk_have_a_disk_limit() {
    assert_eq!(size_limit("configMap: {name: c}", "100"), Some(100));
    for source in [
        "emptyDir: {medium: Memory, sizeLimit: 5}",
        "secret: {secretName: s}",
        "hostPath: {path: /h}",
    ] {
        assert_eq!(size_limit(source, "100"), None);
    }
}

#[test]
fn a_pods_limit_counts_sidecars_init_containers_and_overhead() {
    let limit = |init: &[&str], main: &str, overhead: u64| {
        let spec = format!(
            "initContainers: [{}], containers: [{}, {}], overhead: {{ephemeral-storage: {overhead}}}, volumes: [{{name: v}}]",
            init.join(","),
            disk(main, MOUNT),
            disk(main, ""),
        );
        v(&pod(&spec)).unwrap().size_limit
    };
    let (sidecar, init) = (&*disk("5", "restartPolicy: Always"), &*disk("100", ""));
    assert_eq!(limit(&[], "10", 0), Some(20));
    assert_eq!(limit(&[sidecar], "10", 0), Some(25));
    assert_eq!(limit(&[init, sidecar, init], "60", 0), Some(125));
    assert_eq!(limit(&[sidecar, init, sidecar], "10", 0), Some(105));
    assert_eq!(limit(&[init, sidecar], "10", 3), Some(103));
    assert_eq!(limit(&[], "0", 3), None);
    assert_eq!(limit(&[sidecar], "7Ei", 3), Some(i64::MAX as u64));
}

#[test]
fn a_tmpfs_is_the_least_of_the_node_the_pod_and_the_volume() {
    let size = |node, pod, own| {
        let spec = format!("containers: [{}]", container("memory", pod, MOUNT));
        tmpfs_size(node, &spec, &format!("emptyDir: {{medium: Memory, sizeLimit: {own}}}"))
    };
    assert_eq!(size(None, "0", "0"), None);
    assert_eq!(size(Some(30), "0", "0"), Some(30));
    assert_eq!(size(Some(30), "20", "0"), Some(20));
    assert_eq!(size(Some(30), "20", "10"), Some(10));
    assert_eq!(size(Some(30), "40", "50"), Some(30));
    assert_eq!(size(None, "40", "50"), Some(40));
}

#[test]
fn a_pod_has_a_memory_limit_only_if_it_or_every_container_sets_one() {
    let size = |other, more| {
        let (first, other) = (container("memory", "10", MOUNT), container("memory", other, ""));
        tmpfs_size(
            Some(99),
            &format!("containers: [{first}, {other}]{more}"),
            "secret: {secretName: s}",
        )
    };
    assert_eq!(size("20", ""), Some(30));
    assert_eq!(size("20", ", overhead: {memory: 1}"), Some(31));
    assert_eq!(size("0", ""), Some(99));
    assert_eq!(size("0", ", resources: {limits: {memory: 50}}"), Some(50));
}
