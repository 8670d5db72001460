//! From a user's manifests to the worlds that stand for them.

use mountright_sim::{Check, ManifestWorlds};

/// A pod called `name` that mounts each of `volumes`, given as the body of its entry.
pub(crate) fn pod(name: &str, volumes: &[&str]) -> String {
    let mounts = (0..volumes.len()).map(|at| format!("{{name: v{at}, mountPath: /v{at}}}"));
    let entries = volumes.iter().enumerate().map(|(at, body)| format!("{{name: v{at}, {body}}}"));
    let [mounts, entries] =
        [Vec::from_iter(mounts), Vec::from_iter(entries)].map(|list| list.join(", "));
    format!(
        "---\napiVersion: v1\nkind: Pod\nmetadata: {{name: {name}}}\n\
         spec: {{containers: [{{name: c, volumeMounts: [{mounts}]}}], volumes: [{entries}]}}\n"
    )
}

fn read(text: &str) -> ManifestWorlds {
    ManifestWorlds::parse("app.yaml", text.as_bytes()).unwrap()
}

fn abouts(found: &ManifestWorlds) -> Vec<&str> {
    found.worlds.iter().map(|world| world.about()).collect()
}

#[test]
fn volumes_of_one_shape_are_searched_once() {
    let text =
        pod("a", &["emptyDir: {}", "emptyDir: {medium: Memory}", "emptyDir: {sizeLimit: 1Gi}"])
            + &pod("b", &["emptyDir: {}"]);
    let found = read(&text);
    assert_eq!(
        abouts(&found),
        ["empty-dir: v0 of default/a, v0 of default/b, v2 of default/a", "memory: v1 of default/a"]
    );
    found.worlds.into_iter().for_each(|world| Check::new(world).run().assert_holds());
}

#[test]
fn pods_that_share_a_claim_are_searched_together_and_the_bound_is_told() {
    let claim = ["persistentVolumeClaim: {claimName: data}"];
    let found = read(&(pod("a", &claim) + &pod("b", &claim) + &pod("c", &claim)));
    assert_eq!(abouts(&found), ["csi-attached: v0 of default/a, v0 of default/b, v0 of default/c"]);
    assert!(found.worlds[0].bounds().starts_with("2 pods, 1 volume"));
    assert!(found.notes.iter().any(|note| note.starts_with("bound: 3 pods can hold v0")));
    assert!(found.notes.iter().any(|note| note.starts_with("assumed for default/a")));
}

#[test]
fn a_workloads_pod_is_searched_with_its_replacement() {
    let found = ManifestWorlds::read([crate::repository("examples/statefulset.yaml")]).unwrap();
    let claim =
        found.worlds.iter().find(|world| world.about().starts_with("csi-attached")).unwrap();
    assert!(claim.bounds().starts_with("2 pods"));
    assert_eq!(found.unchecked, [""; 0]);
}

#[test]
fn a_raw_device_of_a_csi_driver_has_a_world() {
    let found = read(
        "
apiVersion: v1
kind: Pod
metadata: {name: db}
spec:
  containers: [{name: c, volumeDevices: [{name: raw, devicePath: /dev/raw}]}]
  volumes: [{name: raw, persistentVolumeClaim: {claimName: raw}}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: raw}
spec: {volumeName: disk, volumeMode: Block, accessModes: [ReadWriteOnce]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec: {volumeMode: Block, accessModes: [ReadWriteOnce], csi: {driver: d.example, volumeHandle: h}}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: d.example}
spec: {attachRequired: false}
",
    );
    assert_eq!(abouts(&found), ["csi-block: raw of default/db"]);
    found.worlds.into_iter().for_each(|world| Check::new(world).run().assert_holds());
}

#[test]
fn a_pod_without_volumes_still_has_its_folder_checked() {
    let [world] = read(&pod("bare", &[])).worlds.try_into().unwrap();
    Check::new(world).run().assert_holds();
}

#[test]
fn a_deployment_with_31_volumes_of_mixed_kinds_is_covered_whole() {
    let found = ManifestWorlds::read([crate::repository("examples/deployment.yaml")]).unwrap();
    assert_eq!(found.unchecked, [""; 0]);
    let covered = abouts(&found).concat().matches(" of default/shop").count();
    assert_eq!(covered, 31);
    // Two pods on an attached volume take seconds, and are in the quick set already.
    let small = found.worlds.into_iter().filter(|world| !world.about().starts_with("csi-attached"));
    small.for_each(|world| Check::new(world).run().assert_holds());
}

#[test]
fn a_pod_is_not_taken_for_a_workloads_replacement() {
    let text = std::fs::read_to_string(crate::repository("examples/statefulset.yaml")).unwrap();
    assert!(read(&text).whole.bounds().starts_with("2 pods"));
    assert!(read(&(text + &pod("db-0-next", &[]))).whole.bounds().starts_with("3 pods"));
}
