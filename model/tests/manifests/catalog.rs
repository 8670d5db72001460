//! Several files taken together.

use mountright_model::manifests::list_folder;
use mountright_model::{ObjectData, ObjectKind};

use super::*;

fn conflicts(catalog: &Catalog) -> Vec<String> {
    catalog.conflicts().iter().map(ToString::to_string).collect()
}

#[test]
fn the_first_definition_of_an_object_is_used_and_a_conflict_names_both() {
    let config_map = |value| object("ConfigMap", "name: c", &format!("data: {{k: {value}}}"));
    let second = object("Secret", "name: c", "") + &config_map("second");
    let catalog = Catalog::new([file("a.yaml", config_map("first")), file("b.yaml", second)]);
    assert_eq!(
        conflicts(&catalog),
        ["b.yaml:2: ConfigMap default/c is already defined at a.yaml:1"]
    );
    let objects: Vec<_> = catalog.objects(&context().source).map(|(object, _)| object).collect();
    assert_eq!(
        objects.iter().map(|object| object.kind).collect::<Vec<_>>(),
        [ObjectKind::ConfigMap, ObjectKind::Secret]
    );
    assert_eq!(
        catalog.object(&objects[0]),
        Some(&ObjectData::from_iter([("k".into(), b"first".into())]))
    );
}

#[test]
fn two_pods_cannot_share_a_uid() {
    let pod =
        |name| object("Pod", &format!("name: {name}, uid: u"), "spec: {containers: [{name: c}]}");
    let catalog = Catalog::new([file("a.yaml", pod("p")), file("b.yaml", pod("q"))]);
    assert_eq!(
        conflicts(&catalog),
        ["b.yaml:1: Pod default/q has the same pod UID, u, as Pod default/p at a.yaml:1"]
    );
    let [pod] = catalog.pods(&context()).try_into().unwrap();
    assert_eq!((&*pod.pod.name.name, pod.file.to_str()), ("p", Some("a.yaml")));
}

#[test]
fn a_pod_hears_of_unknown_fields_in_the_objects_that_it_uses() {
    let storage = object("PersistentVolumeClaim", "name: c", "spec: {volumeName: pv}")
        + &object("PersistentVolume", "name: pv", "spec: {local: {path: /d}, readOnly: true}")
        + &object("ConfigMap", "name: unused", "novelty: 1");
    let pod = file("pod.yaml", pod_with("persistentVolumeClaim: {claimName: c}"));
    let pods = Catalog::new([pod, file("storage.yaml", storage)]).pods(&context());
    assert_eq!(pods[0].unbuilt, ["unknown field spec.readOnly (storage.yaml:2)"]);
}

#[test]
fn the_examples_resolve_in_full() {
    let examples = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples");
    let folder = list_folder(examples.join("pod")).unwrap();
    for (paths, name, stand_ins) in
        [(folder, "default/web", 0), (vec![examples.join("statefulset.yaml")], "default/db-0", 1)]
    {
        let catalog = Catalog::new(paths.iter().map(|path| ManifestFile::read(path).unwrap()));
        let [pod] = catalog.pods(&standing_in()).try_into().unwrap();
        let resolved =
            pod.pod.volumes.values().filter(|volume| matches!(volume, PodVolume::Resolved(_)));
        assert_eq!((&*pod.pod.name.to_string(), resolved.count()), (name, 4));
        assert_eq!((pod.assumptions.len(), pod.unbuilt.len()), (stand_ins, 0));
    }
}
