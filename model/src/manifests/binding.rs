//! Which PersistentVolume a claim gets when there is no controller to bind it.

use alloc::vec;

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::names::{Rule, derived_uid, given, name_of, namespace};
use super::prelude::*;
use super::resolve::VolumeMode;
use crate::{ObjectName, Unresolved};

/// The driver of every stand-in. No real driver has a name under `.invalid`.
pub(super) const STAND_IN_DRIVER: &str = "stand-in.mountright.invalid";

/// The claims and PersistentVolumes of a catalog, and who names whom.
#[derive(Clone, Default)]
pub(super) struct Bindings {
    claims: BTreeMap<ObjectName, Arc<api::PersistentVolumeClaim>>,
    volumes: BTreeMap<Arc<str>, Arc<api::PersistentVolume>>,
    /// The volumes whose `claimRef` names each claim.
    reserved: BTreeMap<ObjectName, Vec<Arc<api::PersistentVolume>>>,
    /// The claims whose `volumeName` names each volume.
    claimants: BTreeMap<String, Vec<ObjectName>>,
}

impl Bindings {
    /// Adds `claim`, unless there is one of that name already.
    pub(super) fn add_claim(&mut self, claim: &Arc<api::PersistentVolumeClaim>) {
        let name = name_of(&claim.metadata);
        if self.claims.contains_key(&name) {
            return;
        }
        if let Some(volume) = volume_name(claim) {
            self.claimants.entry(volume.into()).or_default().push(name.clone());
        }
        self.claims.insert(name, claim.clone());
    }

    pub(super) fn add_volume(&mut self, volume: &Arc<api::PersistentVolume>) {
        if let Some((claim, _)) = owner(volume) {
            self.reserved.entry(claim).or_default().push(volume.clone());
        }
        self.volumes.insert(name_of(&volume.metadata).name, volume.clone());
    }

    pub(super) fn claim(&self, name: &ObjectName) -> Option<&Arc<api::PersistentVolumeClaim>> {
        self.claims.get(name)
    }

    /// The volume of `claim`, if the files hold one. Where a controller would pick one of
    /// several at will, this refuses: adding a file must not hand a pod another's data.
    pub(super) fn volume_of(
        &self,
        claim: &api::PersistentVolumeClaim,
    ) -> Result<Option<&Arc<api::PersistentVolume>>, Unresolved> {
        let refuse = |cause: String| Err(Unresolved::Lookup(cause.into()));
        if let Some(wanted) = volume_name(claim) {
            let volume = self.volumes.get(wanted);
            let unreserved = volume.is_some_and(|volume| owner(volume).is_none());
            return match self.claimants.get(wanted).map(Vec::as_slice) {
                Some([a, b, ..]) if unreserved => refuse(format!(
                    "claims {a} and {b} both name PersistentVolume {wanted}: give it a claimRef"
                )),
                _ => Ok(volume),
            };
        }
        let name = name_of(&claim.metadata);
        let reserved = self.reserved.get(&name).map_or(&[][..], Vec::as_slice);
        // A retained volume keeps the claimRef of an earlier claim with the same name.
        let mut current = reserved.iter().filter(|volume| {
            let uids = owner(volume).and_then(|(_, uid)| uid).zip(given(&claim.metadata.uid));
            uids.is_none_or(|(owner, own)| owner == own)
        });
        match (current.next(), current.next()) {
            (Some(a), Some(b)) => refuse(format!(
                "PersistentVolumes {} and {} both name claim {name}: give it a volumeName",
                name_of(&a.metadata).name,
                name_of(&b.metadata).name,
            )),
            (only, _) => Ok(only.or(reserved.first())),
        }
    }
}

pub(super) fn volume_name(claim: &api::PersistentVolumeClaim) -> Option<&str> {
    given(&claim.spec.as_ref()?.volume_name)
}

/// The name and UID in `volume`'s `claimRef`.
fn owner(volume: &api::PersistentVolume) -> Option<(ObjectName, Option<&str>)> {
    let owner = volume.spec.as_ref()?.claim_ref.as_ref()?;
    Some((ObjectName::new(namespace(&owner.namespace), given(&owner.name)?), given(&owner.uid)))
}

/// A claim called `name` that suits a pod which uses it in `mode`.
pub(super) fn stand_in_claim(name: &ObjectName, mode: VolumeMode) -> api::PersistentVolumeClaim {
    let metadata = ObjectMeta {
        namespace: Some(name.namespace.to_string()),
        name: Some(name.name.to_string()),
        ..Default::default()
    };
    let spec = api::PersistentVolumeClaimSpec {
        volume_mode: Some(mode.to_string()),
        ..Default::default()
    };
    api::PersistentVolumeClaim { metadata, spec: Some(spec), status: None }
}

/// The CSI volume that a provisioner might make for `claim`. It depends on the claim alone.
pub(super) fn stand_in_volume(claim: &api::PersistentVolumeClaim) -> api::PersistentVolume {
    let owner = name_of(&claim.metadata);
    let name = Some(format!("stand-in.{}.{}", owner.namespace, owner.name))
        .filter(|name| Rule::Subdomain.allows(name))
        .unwrap_or_else(|| format!("stand-in.{}", derived_uid(&owner)));
    let wanted = claim.spec.clone().unwrap_or_default();
    let access_modes = wanted.access_modes.filter(|modes| !modes.is_empty());
    let csi = api::CSIPersistentVolumeSource {
        driver: STAND_IN_DRIVER.into(),
        volume_handle: owner.to_string(),
        ..Default::default()
    };
    let spec = api::PersistentVolumeSpec {
        access_modes: Some(access_modes.unwrap_or_else(|| vec!["ReadWriteOnce".into()])),
        capacity: wanted.resources.and_then(|resources| resources.requests),
        volume_mode: wanted.volume_mode,
        csi: Some(csi),
        ..Default::default()
    };
    let metadata = ObjectMeta { name: Some(name), ..Default::default() };
    api::PersistentVolume { metadata, spec: Some(spec), status: None }
}
