//! What a file within the limits costs to read and resolve.

use std::time::Instant;

use super::*;

/// A file that has this many of something.
type Shape = fn(usize) -> String;

const SHAPES: [(&str, Shape); 11] = [
    ("pods", |count| {
        let pod = pod_with("ephemeral: {volumeClaimTemplate: {spec: {}}}");
        times(count, &pod.replace("name: p", "name: p#"))
    }),
    ("items of a JSON list", |count| {
        let item = r#"{"metadata": {"name": "p#"}, "spec": {"containers": [{"name": "c"}]}},"#;
        format!(
            r#"{{"apiVersion": "v1", "kind": "PodList", "items": [{}null]}}"#,
            times(count, item)
        )
    }),
    ("keys", |count| {
        object("ConfigMap", "name: c", &format!("data: {{{}}}", times(count, "k#: v, ")))
    }),
    ("lines of one value", |count| {
        let head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  k: |\n";
        format!("{head}{}", times(count * 10, "    line #\r\n"))
    }),
    ("volumes and containers", |count| {
        let containers = times(count, "{name: c#, volumeMounts: [{name: v#, mountPath: /v}]}, ");
        let volumes = times(count, "{name: v#, configMap: {name: c}}, ");
        let security = "securityContext: {fsGroup: 1, seLinuxOptions: {level: s0}}";
        pod(&format!("containers: [{containers}], volumes: [{volumes}], {security}"))
    }),
    ("bound claims", |count| {
        let mounts = times(count, "{name: v#, mountPath: /v/#}, ");
        let volumes = times(count, "{name: v#, persistentVolumeClaim: {claimName: c#}}, ");
        let claim = object("PersistentVolumeClaim", "name: c#", "spec: {volumeName: pv#}");
        let volume = object("PersistentVolume", "name: pv#", "spec: {local: {path: /d}}");
        pod(&format!("containers: [{{name: c, volumeMounts: [{mounts}]}}], volumes: [{volumes}]"))
            + &times(count, &(claim + &volume))
    }),
    ("unknown fields, and pods that are told of them", |count| {
        let pod = pod_with("configMap: {name: c}").replace("name: p", "name: p#");
        object("ConfigMap", "name: c", &times(count, "extra#: v, ")) + &times(count, &pod)
    }),
    ("mounts and variables", |count| {
        let mounts = times(count, "{name: v, mountPath: /v/#, subPathExpr: $(V#)}, ");
        let env = times(count, "{name: V#, value: $(V0)}, ");
        let container = format!("{{name: c, volumeMounts: [{mounts}], env: [{env}]}}");
        pod(&format!("containers: [{container}], volumes: [{{name: v}}]"))
    }),
    ("labels, and items that list them all", |count| {
        let items = times(count, "{path: f#, fieldRef: {fieldPath: metadata.labels}}, ");
        pod_with(&format!("downwardAPI: {{items: [{items}]}}"))
            .replace("name: p", &format!("name: p, labels: {{{}}}", times(count, "k#: v, ")))
    }),
    ("anchors and merges", |count| {
        let pairs = times(count, "&a# {name: a#, image: i}, {<<: *a#, name: b#}, ");
        pod(&format!("containers: [{pairs}]"))
    }),
    // Here it is the depth that grows, to just below its limit.
    ("levels of nesting", |count| {
        let depth = 96 * count / LARGE;
        let nest = format!("{}{}, ", "[".repeat(depth), "]".repeat(depth));
        object("Service", "name: s", &format!("spec: [{}]", nest.repeat(50)))
    }),
];

const SMALL: usize = 100;
/// If the cost were quadratic, this would cost 256 times as much as [`SMALL`].
const LARGE: usize = 16 * SMALL;

fn load(text: &str) {
    for pod in catalog(text).pods(&standing_in()) {
        assert!(pod.pod.volumes.values().all(|it| matches!(it, PodVolume::Resolved(_))));
    }
}

#[test]
fn memory_and_allocations_grow_in_step_with_the_file() {
    for (name, shape) in SHAPES {
        let [small, large] = [shape(SMALL), shape(LARGE)].map(|text| {
            let cost = allocation_counter::measure(|| load(&text));
            [cost.bytes_max, cost.bytes_total, cost.count_total]
        });
        let in_step = small.iter().zip(large).all(|(small, large)| large < 24 * small);
        assert!(in_step, "{name}: peak bytes, all bytes and calls: {small:?}, then {large:?}");
    }
}

#[test]
#[ignore = "it reads the clock, so it needs a quiet machine"]
fn time_grows_in_step_with_the_file() {
    for (name, shape) in SHAPES {
        let [small, large] = [shape(SMALL), shape(LARGE)].map(|text| {
            let time = |_| {
                let start = Instant::now();
                load(&text);
                start.elapsed()
            };
            (0..5).map(time).min().unwrap()
        });
        let ratio = large.div_duration_f64(small);
        println!("{name}: {small:.1?}, then {large:.1?}: {ratio:.1} times");
        assert!(ratio < 48.0, "{name}");
    }
}
