//! A pod's groups, and the volumes that its `fsGroup` applies to.

use k8s_openapi::api::core::v1 as api;

use super::{Resolver, invalid};
use crate::manifests::names::{given, quoted};
use crate::manifests::prelude::*;
use crate::{Access, AccessMode, Csi, FsGroup, GroupPolicy, Unresolved, VolumeKind, VolumeSpec};

pub(super) fn supplemental(security: &api::PodSecurityContext) -> Result<BTreeSet<u32>, String> {
    let groups = security.supplemental_groups.iter().flatten();
    groups.map(|&group| group_id("supplementalGroups", group)).collect()
}

pub(super) fn fs_group(security: &api::PodSecurityContext) -> Result<Option<FsGroup>, String> {
    let policy = match given(&security.fs_group_change_policy) {
        None | Some("Always") => GroupPolicy::Always,
        Some("OnRootMismatch") => GroupPolicy::OnRootMismatch,
        Some(other) => return Err(format!("unknown fsGroupChangePolicy {}", quoted(other))),
    };
    let gid = security.fs_group.map(|group| group_id("fsGroup", group)).transpose()?;
    Ok(gid.map(|gid| FsGroup { gid, policy }))
}

/// The API server's range, which keeps out the ID that `chown` reads as "no change".
fn group_id(field: &str, group: i64) -> Result<u32, String> {
    let id = i32::try_from(group).ok().and_then(|id| u32::try_from(id).ok());
    id.ok_or_else(|| format!("{field}: {group} is not a group ID"))
}

impl Resolver<'_> {
    /// The pod's `fsGroup` as it applies to `spec`.
    pub(super) fn fs_group(&mut self, spec: &VolumeSpec) -> Result<Option<FsGroup>, Unresolved> {
        let Some(group) = self.valid.fs_group else { return Ok(None) };
        let writable = spec.access == Access::ReadWrite;
        Ok(match &spec.kind {
            // These start empty, so a top directory that has the group marks a finished walk.
            VolumeKind::EmptyDir(_) | VolumeKind::Content(_) => {
                Some(FsGroup { policy: GroupPolicy::OnRootMismatch, ..group })
            }
            VolumeKind::Local(_) | VolumeKind::Cinder(_) => writable.then_some(group),
            VolumeKind::Csi(csi) => (writable && self.driver_allows(csi, spec)?).then_some(group),
            VolumeKind::HostPath(_)
            | VolumeKind::Nfs(_)
            | VolumeKind::LocalBlock(_)
            | VolumeKind::CinderBlock(_)
            | VolumeKind::CsiBlock(_) => None,
        })
    }

    fn driver_allows(&mut self, csi: &Csi, spec: &VolumeSpec) -> Result<bool, Unresolved> {
        let name = &csi.volume.driver;
        let driver = self.lookup.driver(name)?;
        match driver.as_ref().and_then(|driver| given(&driver.spec.fs_group_policy)) {
            Some("None") => Ok(false),
            Some("File") => Ok(true),
            None | Some("ReadWriteOnceWithFSType") => {
                let on_one_node = spec.persistent.as_ref().is_none_or(|volume| {
                    let once = [AccessMode::ReadWriteOnce, AccessMode::ReadWriteOncePod];
                    volume.access_modes.iter().any(|mode| once.contains(mode))
                });
                Ok(on_one_node && csi.filesystem.is_some())
            }
            Some(other) => Err(invalid(format!(
                "csi: CSIDriver {name} has the unknown fsGroupPolicy {}",
                quoted(other)
            ))),
        }
    }
}
