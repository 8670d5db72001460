//! The volumes that a pod declares itself.

use k8s_openapi::api::core::v1 as api;

use super::containers::Usage;
use super::persistent::access;
use super::{Resolver, VolumeMode, about, cinder, invalid, only_source, quantity, unsupported};
use crate::manifests::names::{given, quoted};
use crate::manifests::prelude::*;
use crate::{
    HostPath, Medium, NfsExport, NfsServer, OuterName, Path, Unresolved, VolumeKind, VolumeSpec,
};

impl Resolver<'_> {
    pub(super) fn volume(
        &mut self,
        volume: &api::Volume,
        outer: &OuterName,
        usage: &Usage,
    ) -> Result<VolumeSpec, Unresolved> {
        let kind = match only_source(volume, &["name"])? {
            Some(kind) => kind,
            // A server has applied the default, so it has a source that could not be read.
            None if self.lookup.is_live() => return Err(unsupported("its kind")),
            None => "emptyDir".into(),
        };
        self.of_kind(&kind, volume, outer, usage).map_err(|reason| about(&kind, reason))
    }

    fn of_kind(
        &mut self,
        kind: &str,
        volume: &api::Volume,
        outer: &OuterName,
        usage: &Usage,
    ) -> Result<VolumeSpec, Unresolved> {
        let mode = match usage.modes.first() {
            Some(&mode) if usage.modes.len() == 1 => mode,
            _ => return Err(invalid("it is in both volumeMounts and volumeDevices")),
        };
        if let Some(source) = &volume.persistent_volume_claim {
            self.claimed(source, mode)
        } else if let Some(source) = &volume.ephemeral {
            self.ephemeral(source, outer, mode)
        } else if mode == VolumeMode::Block {
            Err(invalid("only a claim can be in volumeDevices"))
        } else if let Some(source) = &volume.config_map {
            self.config_map(source, outer, usage)
        } else if let Some(source) = &volume.secret {
            self.secret(source, outer, usage)
        } else if let Some(source) = &volume.downward_api {
            self.downward_api(source, outer, usage)
        } else if let Some(source) = &volume.projected {
            self.projected(source, outer, usage)
        } else if let Some(source) = &volume.nfs {
            let spec = VolumeSpec::new(outer.clone().into(), nfs(source)?);
            Ok(VolumeSpec { access: access(source.read_only), ..spec })
        } else if let Some(source) = &volume.csi {
            self.inline_csi(source, outer)
        } else if let Some(source) = &volume.cinder {
            cinder::inline(source, outer)
        } else if let Some(source) = &volume.host_path {
            Ok(VolumeSpec::new(outer.clone().into(), host_path(source)?))
        } else if kind == "emptyDir" {
            self.empty_dir(&volume.empty_dir.clone().unwrap_or_default(), outer)
        } else {
            Err(unsupported(kind))
        }
    }

    fn empty_dir(
        &self,
        source: &api::EmptyDirVolumeSource,
        outer: &OuterName,
    ) -> Result<VolumeSpec, Unresolved> {
        let own_limit = source.size_limit.as_ref().map(|size| quantity::bytes("sizeLimit", size));
        let own_limit = own_limit.transpose()?;
        let (medium, size_limit) = match given(&source.medium) {
            None => (Medium::Disk, self.limits.on_disk(own_limit)?),
            Some("Memory") => (self.limits.in_memory(own_limit)?, None),
            Some(other) if other == "HugePages" || other.starts_with("HugePages-") => {
                return Err(unsupported("hugepages"));
            }
            Some(other) => {
                let cause =
                    format!("unknown medium {}: use Memory, or none for the disk", quoted(other));
                return Err(invalid(cause));
            }
        };
        Ok(VolumeSpec {
            size_limit,
            ..VolumeSpec::new(outer.clone().into(), VolumeKind::EmptyDir(medium))
        })
    }
}

pub(super) fn nfs(source: &api::NFSVolumeSource) -> Result<VolumeKind, Unresolved> {
    let in_brackets = source.server.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    Ok(VolumeKind::Nfs(NfsExport {
        server: NfsServer::new(in_brackets.unwrap_or(&source.server)).map_err(invalid)?,
        path: Path::host(&source.path).map_err(invalid)?,
    }))
}

pub(super) fn host_path(source: &api::HostPathVolumeSource) -> Result<VolumeKind, Unresolved> {
    let expected = given(&source.type_).unwrap_or_default();
    let unknown = |_| invalid(format!("unknown type {}", quoted(expected)));
    let expected = expected.parse().map_err(unknown)?;
    Ok(VolumeKind::HostPath(HostPath {
        path: Path::host(&source.path).map_err(invalid)?,
        expected,
    }))
}
