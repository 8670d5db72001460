//! Cinder volumes, inline and persistent.

use k8s_openapi::api::core::v1 as api;

use super::persistent::{access, filesystem, provenance};
use super::{invalid, unsupported};
use crate::{Cinder, CinderId, FsType, OuterName, Provenance, Unresolved, VolumeKind, VolumeSpec};

pub(super) fn inline(
    source: &api::CinderVolumeSource,
    outer: &OuterName,
) -> Result<VolumeSpec, Unresolved> {
    let id = id(&source.volume_id, source.secret_ref.as_ref())?;
    let kind = with_filesystem(id, &source.fs_type, Provenance::Unknown)?;
    Ok(VolumeSpec {
        access: access(source.read_only),
        ..VolumeSpec::new(outer.clone().into(), kind)
    })
}

pub(super) fn persistent(
    volume: &api::PersistentVolume,
    source: &api::CinderPersistentVolumeSource,
) -> Result<VolumeKind, Unresolved> {
    let id = id(&source.volume_id, source.secret_ref.as_ref())?;
    with_filesystem(id, &source.fs_type, provenance(volume)?)
}

pub(super) fn block(source: &api::CinderPersistentVolumeSource) -> Result<VolumeKind, Unresolved> {
    id(&source.volume_id, source.secret_ref.as_ref()).map(VolumeKind::CinderBlock)
}

/// A volume that names credentials of its own must not be attached with the node's.
fn id<S>(written: &str, secret: Option<&S>) -> Result<CinderId, Unresolved> {
    if secret.is_some() {
        return Err(unsupported("a Cinder volume's secretRef"));
    }
    CinderId::new(&written.to_ascii_lowercase()).map_err(invalid)
}

fn with_filesystem(
    id: CinderId,
    written: &Option<alloc::string::String>,
    provenance: Provenance,
) -> Result<VolumeKind, Unresolved> {
    let filesystem = filesystem(written)?.unwrap_or_else(FsType::ext4);
    Ok(VolumeKind::Cinder(Cinder { id, filesystem, provenance }))
}
