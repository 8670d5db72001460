//! NFS, raw block and generic ephemeral volumes.

use mountright_model::{Access, AccessMode, Attach, Path};

use super::claims::{CSI, LOCAL, bound, claim, lookup, options, pv};
use super::*;

const EPHEMERAL: &str =
    "ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOncePod]}}}";

fn export(text: &str) -> (String, Access) {
    let spec = v(text).unwrap();
    let VolumeKind::Nfs(export) = spec.kind else { panic!("{spec:?}") };
    (export.to_string(), spec.access)
}

#[test]
fn an_nfs_export_is_a_server_and_an_absolute_path() {
    let inline = |fields| pod_with(&format!("nfs: {{{fields}}}"));
    assert_eq!(export(&inline("server: nas, path: /a/")), ("nas:/a".into(), Access::ReadWrite));
    for fields in [
        "server: 'fd00::1', path: /, readOnly: true",
        "server: '[fd00::1]', path: /, readOnly: true",
    ] {
        assert_eq!(export(&inline(fields)), ("[fd00::1]:/".into(), Access::ReadOnly));
    }
    for fields in ["path: /", "server: -o, path: /", "server: 'a,b', path: /"] {
        assert_invalid(v(&inline(fields)), "NFS server");
    }
}

#[test]
fn a_persistent_nfs_export_has_mount_options() {
    let text = bound("", "nfs: {server: nas, path: /a}, mountOptions: ['nfsvers=4.1,hard']");
    assert_eq!(export(&text), ("nas:/a".into(), Access::ReadWrite));
    assert_eq!(options(&text), ["hard", "nfsvers=4.1"]);
    for field in ["claimName: c", "server: nas"] {
        let read_only = text.replace(field, &format!("{field}, readOnly: true"));
        assert_eq!(options(&read_only), ["hard", "nfsvers=4.1", "ro"]);
    }
}

pub(crate) fn as_block(source: &str) -> String {
    bound("", &format!("{source}, volumeMode: Block"))
        .replace("volumeName:", "volumeMode: Block, volumeName:")
        .replace("volumeMounts", "volumeDevices")
        .replace("mountPath", "devicePath")
}

#[test]
fn only_a_local_or_csi_volume_can_be_a_raw_block_device() {
    let device = VolumeKind::LocalBlock(Path::host("/dev/sdb").unwrap());
    assert_eq!(v(&as_block(LOCAL)).unwrap().kind, device);
    let csi = v(&as_block(CSI)).unwrap();
    assert!(matches!(csi.kind, VolumeKind::CsiBlock(_)) && csi.attach() == Attach::Needed);
    let clashing = as_block(CSI).replace("ame: pv", "ame: staging");
    assert_invalid(v(&clashing), "its name is that of a folder which all block volumes share");
    assert_eq!(v(&as_block("iscsi: {}")), unsupported("iscsi"));
    assert_invalid(
        v(&as_block("hostPath: {path: /h}")),
        "hostPath: it cannot have volumeMode Block",
    );
}

#[test]
fn an_ephemeral_volume_uses_the_claim_named_after_its_pod_unless_another_owns_it() {
    let with_owners = |owners: &str| {
        let claim = claim(&format!("name: p-v, ownerReferences: [{owners}]"), "volumeName: pv");
        v(&(pod_with(EPHEMERAL).replace("name: p", "name: p, uid: u")
            + &claim
            + &pv("name: pv", LOCAL)))
    };
    let owner = "{apiVersion: v1, kind: Pod, name: p, uid: u, controller: true}";
    for owners in ["", owner] {
        assert_eq!(with_owners(owners).unwrap().inner.as_str(), "pv");
    }
    for owners in [owner.replace("uid: u", "uid: earlier"), owner.replace("true", "false")] {
        let refused = lookup("claim default/p-v was not made for this pod: it has another owner");
        assert_eq!(with_owners(&owners), refused);
    }
    assert_eq!(v(&pod_with("ephemeral: {}")), invalid("ephemeral: volumeClaimTemplate is missing"));
}

#[test]
fn an_ephemeral_claim_that_is_not_written_out_comes_from_its_template() {
    let text = pod_with(EPHEMERAL);
    assert_eq!(
        v(&text),
        lookup("no volumeName or claimRef binds claim default/p-v to a PersistentVolume")
    );
    let stand_in = volume(&only_pod_in(&standing_in(), &text), "v").unwrap();
    assert_eq!(stand_in.attach(), Attach::Needed);
    assert_eq!(stand_in.persistent.unwrap().access_modes, [AccessMode::ReadWriteOncePod]);
    let reserved = pv("name: pv", &format!("{LOCAL}, claimRef: {{name: p-v}}"));
    assert_eq!(v(&(text + &reserved)).unwrap().inner.as_str(), "pv");
}

#[test]
fn two_pods_whose_ephemeral_claims_get_one_name_do_not_share_it() {
    let text = pod_with(EPHEMERAL);
    let both = text.replace("name: p", "name: p-x") + &text.replace("name: v", "name: x-v");
    let pods = catalog(both).pods(&standing_in());
    assert!(volume(&pods[0], "v").is_ok());
    assert_eq!(
        volume(&pods[1], "x-v"),
        lookup("claim default/p-x-v was not made for this pod: it has another owner")
    );
}
