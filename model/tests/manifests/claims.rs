//! Claims, PersistentVolumes and stand-ins.

use mountright_model::{Access, AccessMode, Attach, NodeName, Provenance, VolumeKind};

use super::volumes::driver;
use super::*;

const CLAIMED: &str = "persistentVolumeClaim: {claimName: c}";
pub(crate) const LOCAL: &str = "local: {path: /dev/sdb}";
pub(crate) const CSI: &str = "csi: {driver: d.example, volumeHandle: h}";

pub(crate) fn claim(metadata: &str, spec: &str) -> String {
    object("PersistentVolumeClaim", metadata, &format!("spec: {{{spec}}}"))
}

pub(crate) fn pv(metadata: &str, spec: &str) -> String {
    object("PersistentVolume", metadata, &format!("spec: {{{spec}}}"))
}

/// A pod whose volume `v` is, through the claim `c`, the PersistentVolume `pv`.
pub(crate) fn bound(annotations: &str, spec: &str) -> String {
    pod_with(CLAIMED)
        + &claim("name: c", "volumeName: pv")
        + &pv(&format!("name: pv, annotations: {{{annotations}}}"), spec)
}

pub(crate) fn lookup(cause: &str) -> Result<VolumeSpec, Unresolved> {
    Err(Unresolved::Lookup(cause.into()))
}

pub(crate) fn options(text: &str) -> Vec<String> {
    v(text).unwrap().mount_options().iter().map(|option| option.expose().into()).collect()
}

#[test]
fn a_claimed_volume_has_the_name_and_settings_of_its_persistent_volume() {
    let settings =
        "capacity: {storage: 1Gi}, accessModes: [ReadWriteOncePod], storageClassName: ''";
    let spec =
        v(&bound("pv.beta.kubernetes.io/gid: '42'", &format!("{LOCAL}, {settings}"))).unwrap();
    assert_eq!(
        (spec.inner.as_str(), spec.access, spec.is_exclusive()),
        ("pv", Access::ReadWrite, true)
    );
    assert_eq!(
        spec.persistent.map(|volume| (volume.capacity, volume.gid)),
        Some((Some(1 << 30), Some(42)))
    );
    let VolumeKind::Local(local) = spec.kind else { panic!() };
    assert_eq!((local.path.as_str(), local.filesystem.as_str()), ("/dev/sdb", "ext4"));
}

#[test]
fn a_claim_ref_binds_a_claim_unless_it_is_to_an_earlier_one() {
    let reserved = |name, uid| pv(name, &format!("{LOCAL}, claimRef: {{name: c, uid: '{uid}'}}"));
    let text =
        pod_with(CLAIMED) + &claim("name: c, uid: new", "") + &reserved("name: stale", "old");
    assert_eq!(
        v(&text),
        lookup("PersistentVolume stale belongs to an earlier claim default/c: the UIDs differ")
    );
    for uid in ["new", ""] {
        assert_eq!(v(&(text.clone() + &reserved("name: pv", uid))).unwrap().inner.as_str(), "pv");
    }
}

#[test]
fn a_claim_must_exist_be_bound_and_not_be_deleted() {
    let with = |claim: String| v(&(pod_with(CLAIMED) + &claim + &pv("name: pv", LOCAL)));
    assert_eq!(
        with(claim("name: c, namespace: other", "volumeName: pv")),
        lookup("claim default/c is not in the files")
    );
    assert_eq!(
        with(claim("name: c", "")),
        lookup("no volumeName or claimRef binds claim default/c to a PersistentVolume")
    );
    assert_eq!(
        with(claim("name: c", "volumeName: x")),
        lookup("PersistentVolume x of claim default/c is not in the files")
    );
    assert_eq!(
        with(claim("name: c, deletionTimestamp: 2026-01-02T03:04:05Z", "volumeName: pv")),
        lookup("claim default/c is being deleted")
    );
}

#[test]
fn another_claims_volume_is_refused_even_when_standing_in() {
    let text = bound("", &format!("{LOCAL}, claimRef: {{namespace: other, name: c}}"));
    let refused = lookup("PersistentVolume pv belongs to claim other/c, not default/c");
    assert_eq!(v(&text), refused);
    assert_eq!(volume(&only_pod_in(&standing_in(), &text), "v"), refused);
}

#[test]
fn a_binding_that_could_go_either_way_is_refused() {
    let rival = claim("name: rival", "volumeName: pv");
    assert_eq!(
        v(&(bound("", LOCAL) + &rival)),
        lookup(
            "claims default/c and default/rival both name PersistentVolume pv: give it a claimRef"
        )
    );
    let reserved = format!("{LOCAL}, claimRef: {{name: c}}");
    assert!(v(&(bound("", &reserved) + &rival)).is_ok());
    let text = pod_with(CLAIMED)
        + &claim("name: c", "")
        + &pv("name: a", &reserved)
        + &pv("name: b", &reserved);
    assert_eq!(
        v(&text),
        lookup("PersistentVolumes a and b both name claim default/c: give it a volumeName")
    );
}

#[test]
fn the_claim_the_volume_and_the_use_agree_on_the_mode() {
    let as_device = |text: &str| {
        text.replace("volumeMounts", "volumeDevices").replace("mountPath", "devicePath")
    };
    let mismatch = bound("", &format!("{LOCAL}, volumeMode: Block"));
    let block = mismatch.replace("volumeName:", "volumeMode: Block, volumeName:");
    assert_eq!(
        v(&mismatch),
        invalid(
            "persistentVolumeClaim: claim default/c has volumeMode Filesystem, but PersistentVolume pv has Block"
        )
    );
    assert_invalid(v(&block), "cannot be in volumeMounts");
    assert_invalid(v(&as_device(&bound("", LOCAL))), "cannot be in volumeDevices");
    assert_invalid(v(&as_device(&pod_with("emptyDir: {}"))), "only a claim");
}

#[test]
fn one_claim_under_two_names_gives_two_entries_each_with_its_own_access() {
    let text = pod("
        containers: [{name: c, volumeMounts: [{name: a, mountPath: /a}, {name: b, mountPath: /b}]}],
        volumes: [{name: a, persistentVolumeClaim: {claimName: c}},
                  {name: b, persistentVolumeClaim: {claimName: c, readOnly: true}}]");
    let pod = only_pod(&(text + &claim("name: c", "volumeName: pv") + &pv("name: pv", LOCAL)));
    let (a, b) = (volume(&pod, "a").unwrap(), volume(&pod, "b").unwrap());
    assert_eq!((a.access, b.access), (Access::ReadWrite, Access::ReadOnly));
    assert_eq!(a.slot(&pod.pod.uid), b.slot(&pod.pod.uid));
}

#[test]
fn an_inline_volume_cannot_take_a_persistent_volumes_folder() {
    let text = bound("", CSI)
        .replace("volumeMounts: [", "volumeMounts: [{name: pv, mountPath: /pv}, ")
        .replace("volumes: [", "volumes: [{name: pv, csi: {driver: e.example}}, ");
    assert_invalid(volume(&only_pod(&text), "pv"), "would share a folder");
    assert!(v(&text).is_ok());
}

#[test]
fn mount_options_come_from_the_annotation_or_else_the_spec() {
    let spec = format!("{LOCAL}, mountOptions: [nosuid, 'noatime,nosuid', 'context=\"s0:c1,c2\"']");
    assert_eq!(options(&bound("", &spec)), ["context=\"s0:c1,c2\"", "noatime", "nosuid"]);
    let annotated = bound("volume.beta.kubernetes.io/mount-options: 'sync, nodev,,sync'", &spec);
    assert_eq!(options(&annotated), ["nodev", "sync"]);
    assert_eq!(
        options(&annotated.replace("claimName: c", "claimName: c, readOnly: true")),
        ["nodev", "ro", "sync"]
    );
}

#[test]
fn a_persistent_host_path_takes_no_mount_options() {
    assert!(matches!(v(&bound("", "hostPath: {path: /h}")).unwrap().kind, VolumeKind::HostPath(_)));
    assert_eq!(
        v(&bound("", "hostPath: {path: /h}, mountOptions: [noatime]")),
        invalid("persistentVolumeClaim: PersistentVolume pv: hostPath: it takes no mount options")
    );
}

#[test]
fn a_persistent_volume_has_exactly_one_valid_source() {
    assert_eq!(
        v(&bound("", "")),
        invalid("persistentVolumeClaim: PersistentVolume pv: it has no source")
    );
    assert_invalid(v(&bound("", &format!("{LOCAL}, {CSI}"))), "more than one source: csi, local");
    assert_invalid(v(&bound("", "local: {path: /a/../b}")), "`..`");
    assert_invalid(v(&bound("", "local: {path: /a, fsType: -F}")), "filesystem type");
    assert_invalid(v(&bound("", "csi: {driver: d.example}")), "volume handle");
    assert_eq!(v(&bound("", "iscsi: {}")), unsupported("iscsi"));
}

#[test]
fn only_the_word_true_vouches_for_a_disk() {
    let provenance = |annotation| {
        let VolumeKind::Local(local) = v(&bound(annotation, LOCAL))?.kind else { panic!() };
        Ok::<_, Unresolved>(local.provenance)
    };
    assert_eq!(provenance(""), Ok(Provenance::Unknown));
    assert_eq!(provenance("mountright/vouch-blank: 'false'"), Ok(Provenance::Unknown));
    assert_eq!(provenance("mountright/vouch-blank: 'true'"), Ok(Provenance::VouchedBlank));
    assert!(provenance("mountright/vouch-blank: 'yes'").is_err());
}

#[test]
fn node_affinity_is_checked_only_against_a_named_node() {
    let with_terms = |terms: &str| {
        bound("", &format!("{LOCAL}, nodeAffinity: {{required: {{nodeSelectorTerms: [{terms}]}}}}"))
    };
    let on = |node, terms: &str| {
        let mut context = context();
        context.node_name = Some(NodeName::new(node).unwrap());
        only_pod_in(&context, &with_terms(terms))
    };
    let host = "matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [a, b]}]";
    let field = "matchFields: [{key: metadata.name, operator: NotIn, values: [b, c]}]";
    let fits =
        |terms: String| ["a", "b", "c", "d"].map(|node| volume(&on(node, &terms), "v").is_ok());
    assert_eq!(fits(format!("{{{host}, {field}}}")), [true, false, false, false]);
    assert_eq!(fits(format!("{{{host}}}, {{{field}}}")), [true, true, false, true]);
    assert_eq!(
        volume(&on("a", "{}"), "v"),
        invalid("persistentVolumeClaim: PersistentVolume pv: its node affinity excludes node a")
    );
    assert!(v(&with_terms("{}")).is_ok());
    let zoned = on("a", "{matchExpressions: [{key: zone, operator: In, values: [z]}]}");
    assert_eq!(
        zoned.assumptions,
        ["the labels of node a are not known: assumed that PersistentVolume pv fits it"]
    );
}

#[test]
fn a_csi_volume_is_attached_unless_its_driver_says_otherwise() {
    let text = bound("", CSI);
    assert_eq!(v(&text).unwrap().attach(), Attach::Needed);
    assert_eq!(
        only_pod(&text).assumptions,
        ["CSIDriver d.example does not exist: assumed that its volumes need attaching"]
    );
    let with = |spec| v(&(text.clone() + &driver(spec)));
    assert_eq!(with("").unwrap().attach(), Attach::Needed);
    assert_eq!(with("attachRequired: false").unwrap().attach(), Attach::NotNeeded);
    assert_invalid(with("volumeLifecycleModes: [Ephemeral]"), "lacks Persistent");
}

#[test]
fn a_csi_volume_keeps_its_parameters() {
    let source = "csi: {driver: d.example, volumeHandle: h, fsType: xfs, readOnly: true, \
                  nodeStageSecretRef: {name: a, namespace: ops}, nodePublishSecretRef: {name: b, namespace: ops}}";
    let spec = v(&bound("", source)).unwrap();
    assert_eq!(spec.access, Access::ReadOnly);
    let VolumeKind::Csi(csi) = spec.kind else { panic!() };
    assert_eq!(csi.volume.unique_name().as_str(), "kubernetes.io/csi/d.example^h");
    assert_eq!(csi.filesystem.unwrap().as_str(), "xfs");
    assert_eq!(
        [csi.stage_secret, csi.publish_secret].map(|secret| secret.unwrap().to_string()),
        ["Secret ops/a", "Secret ops/b"]
    );
}

#[test]
fn a_stand_in_is_one_attachable_volume_for_each_claim() {
    let first = pod_with(CLAIMED);
    let others = [
        first.replace("name: p", "name: q"),
        first.replace("name: p", "name: p, namespace: other"),
    ];
    let text = first + &others.concat() + &claim("name: c", "accessModes: [ReadWriteMany]");
    let pods = catalog(text).pods(&standing_in());
    let [p, q, other] = [0, 1, 2].map(|index| volume(&pods[index], "v").unwrap());
    assert_eq!(p, q);
    assert_ne!(p.stage_folder(), other.stage_folder());
    assert_eq!((p.attach(), other.attach()), (Attach::Needed, Attach::Needed));
    assert_eq!(p.persistent.unwrap().access_modes, [AccessMode::ReadWriteMany]);
    assert_eq!(other.persistent.unwrap().access_modes, [AccessMode::ReadWriteOnce]);
    assert_eq!(
        pods[2].assumptions,
        ["claim other/c is not in the files: assumed an attachable CSI volume"]
    );
}

#[test]
fn standing_in_names_each_required_object_that_the_files_lack() {
    let assumptions = |text: String| only_pod_in(&standing_in(), &text).assumptions;
    let required = pod_with("secret: {secretName: s}");
    assert_eq!(
        assumptions(required.clone()),
        ["Secret default/s is not in the files: assumed that it exists"]
    );
    assert!(assumptions(required + &object("Secret", "name: s", "")).is_empty());
    assert!(assumptions(pod_with("configMap: {name: c, optional: true}")).is_empty());
}
