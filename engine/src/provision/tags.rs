//! The metadata that says whose a volume is. It is the provisioner's only journal.

use alloc::collections::BTreeMap;
use alloc::string::String;

use mountright_model::{CloudVolume, ObjectName};

use super::{ClaimRef, Config, Guard};

/// The identity of the cluster that may delete the volume, or [`NO`].
pub const CLUSTER: &str = "mountright/cluster";
/// The cluster's identity again, until a PersistentVolume has taken the volume, and then [`NO`].
pub const PROVISIONAL: &str = "mountright/provisional";
/// The UID of the claim that it was made for.
pub const CLAIM_UID: &str = "mountright/claim-uid";
/// That claim's namespace.
pub const CLAIM_NAMESPACE: &str = "kubernetes.io/created-for/pvc/namespace";
/// That claim's name.
pub const CLAIM_NAME: &str = "kubernetes.io/created-for/pvc/name";
/// The name of the PersistentVolume that it was made for.
pub const VOLUME_NAME: &str = "kubernetes.io/created-for/pv/name";
/// The value of a tag that no longer applies.
pub const NO: &str = "no";

pub(super) fn map<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

pub(super) fn of_new_volume(config: &Config, claim: &ClaimRef) -> BTreeMap<String, String> {
    map([
        (CLUSTER, &config.cluster_id),
        (PROVISIONAL, &config.cluster_id),
        (CLAIM_UID, &claim.uid),
        (CLAIM_NAMESPACE, &claim.name.namespace),
        (CLAIM_NAME, &claim.name.name),
        (VOLUME_NAME, &claim.volume_name()),
    ])
}

fn has(volume: &CloudVolume, key: &str, value: &str) -> bool {
    volume.tags.get(key).is_some_and(|it| it == value)
}

/// Whether this cluster made `volume` for the PersistentVolume called `name`, and still owns it. A
/// cloud may ignore a list's filter, and anyone may write a PersistentVolume.
pub(super) fn is_ours(config: &Config, volume: &CloudVolume, name: &str) -> bool {
    config.without.contains(&Guard::CheckVolumeTags)
        || (has(volume, CLUSTER, &config.cluster_id) && has(volume, VOLUME_NAME, name))
}

pub(super) fn is_provisional(volume: &CloudVolume) -> bool {
    volume.tags.get(PROVISIONAL).is_some_and(|it| it != NO)
}

/// The claim that `volume` says it was made for.
pub(super) fn origin(volume: &CloudVolume) -> Option<ClaimRef> {
    let tag = |key| volume.tags.get(key).filter(|it| !it.is_empty());
    let name = ObjectName::new(tag(CLAIM_NAMESPACE)?, tag(CLAIM_NAME)?);
    Some(ClaimRef { name, uid: tag(CLAIM_UID)?.clone() })
}
