//! The kubelet's profile.

use std::collections::BTreeSet;

use mountright_sim::{Check, Guard, ManifestWorlds, Profile, Property, Verdict, Violation};

use crate::manifests::pod;

fn leads(manifests: &str) -> Vec<Violation> {
    let found = ManifestWorlds::parse("app.yaml", manifests.as_bytes()).unwrap();
    for world in found.harsher_worlds() {
        assert_eq!(
            Check::new(world).run().verdict,
            Verdict::Holds,
            "the leads must be the profile's"
        );
    }
    let worlds = found.harsher_worlds().into_iter();
    worlds.flat_map(|world| Check::new(world).profile(Profile::Kubelet).run().violations).collect()
}

#[test]
fn a_host_path_meets_only_the_race_of_its_pods_folder() {
    let leads = leads(&pod("web", &["hostPath: {path: /var/log}"])).into_iter();
    let found: BTreeSet<_> =
        leads.filter_map(|it| it.lead).map(|it| (it.guards, it.reproduced)).collect();
    assert_eq!(found, [(vec![Guard::RetryFailedScans], false)].into());
}

#[test]
fn a_local_disk_meets_several_races_each_with_its_own_cause() {
    let text = pod("db", &["persistentVolumeClaim: {claimName: data}"])
        + "---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {volumeName: disk, accessModes: [ReadWriteOnce]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec: {local: {path: /dev/sdb}, accessModes: [ReadWriteOnce]}
";
    let found: BTreeSet<_> = (leads(&text).into_iter())
        .map(|violation| (violation.lead.unwrap(), violation.property))
        .map(|(lead, property)| (lead.guards, property, lead.reproduced))
        .collect();
    for (guard, property, reproduced) in [
        (Guard::ScanStagedVolumes, Property::UnwantedGoesAway, true),
        (Guard::ScanStagedVolumes, Property::BeliefIsSound, true),
        (Guard::ProveBlank, Property::NoFormatOverData, false),
        (Guard::UnresolvedIsWanted, Property::NoTeardownUnderContainers, false),
    ] {
        assert!(found.contains(&(vec![guard], property, reproduced)), "{guard}: {found:#?}");
    }
}
