//! A volume's spec, in the words of a CSI request.

use std::collections::BTreeSet;

use mountright_model::{
    Access, AccessMode, Attach, Csi, CsiCall, Error, MissingContent, ObjectRef, Path, VolumeSpec,
    layout,
};

use super::never_asked;
use super::wire::{self, Ability, Map, Sharing};
use crate::Objects;
use crate::cluster::Cluster;
use crate::host::names;

const TOKENS: &str = "csi.storage.k8s.io/serviceAccount.tokens";

/// What an effect asks of a driver.
pub(crate) struct Order<'a> {
    pub(crate) call: &'a CsiCall,
    pub(crate) spec: &'a VolumeSpec,
    pub(crate) csi: &'a Csi,
    /// Where the volume's attachment is read.
    pub(crate) cluster: Option<&'a Cluster>,
}

/// Writes requests for a driver with these abilities. Any failure comes before the call.
pub(super) struct Writer<'a> {
    pub(super) root: &'a std::path::Path,
    pub(super) objects: &'a Objects,
    pub(super) order: &'a Order<'a>,
    pub(super) abilities: &'a BTreeSet<Ability>,
}

impl Writer<'_> {
    pub(super) fn stage(&self) -> Result<wire::StageRequest, Error> {
        let Order { call, csi, .. } = self.order;
        Ok(wire::StageRequest {
            volume_id: call.volume.handle.to_string(),
            secrets: self.secret(&csi.stage_secret)?,
            publish_context: self.publish_context()?,
            staging_target_path: absolute(self.root, &call.target)?,
            volume_capability: Some(self.capability(self.group())),
            volume_context: csi.attributes.clone(),
        })
    }

    pub(super) fn publish(&self) -> Result<wire::PublishRequest, Error> {
        let Order { call, csi, spec, .. } = self.order;
        let mut volume_context = csi.attributes.clone();
        volume_context.extend(csi.pod_context.clone());
        volume_context.extend(self.tokens()?.map(|tokens| (TOKENS.into(), tokens)));
        Ok(wire::PublishRequest {
            volume_id: call.volume.handle.to_string(),
            secrets: self.secret(&csi.publish_secret)?,
            publish_context: self.publish_context()?,
            staging_target_path: self.staging_path()?,
            target_path: absolute(self.root, &call.target)?,
            volume_capability: Some(self.capability(self.group())),
            readonly: spec.access == Access::ReadOnly,
            volume_context,
        })
    }

    pub(super) fn expand(&self, size: u64) -> Result<wire::ExpandRequest, Error> {
        let Order { call, csi, .. } = self.order;
        let required_bytes = size.try_into().unwrap_or(i64::MAX);
        Ok(wire::ExpandRequest {
            volume_id: call.volume.handle.to_string(),
            volume_path: absolute(self.root, &call.target)?,
            capacity_range: Some(wire::CapacityRange { required_bytes }),
            staging_target_path: self.staging_path()?,
            volume_capability: Some(self.capability(None)),
            secrets: self.secret(&csi.expand_secret)?,
        })
    }

    /// The group that the driver is told to apply.
    pub(super) fn group(&self) -> Option<u32> {
        let takes_it = self.abilities.contains(&Ability::VolumeMountGroup);
        self.order.csi.mount_group.filter(|_| takes_it && !self.order.spec.is_block())
    }

    fn capability(&self, group: Option<u32>) -> wire::VolumeCapability {
        let Order { spec, csi, .. } = self.order;
        // A driver hears of a read-only use in a field of its own.
        let mut writable = VolumeSpec::clone(spec);
        writable.access = Access::ReadWrite;
        let mount = wire::MountVolume {
            fs_type: csi.filesystem.as_ref().map(ToString::to_string).unwrap_or_default(),
            mount_flags: writable.mount_options().iter().map(|it| it.expose().into()).collect(),
            volume_mount_group: group.map(|gid| gid.to_string()).unwrap_or_default(),
        };
        let first = spec.persistent.as_ref().and_then(|volume| volume.access_modes.first());
        let sharing = sharing(first.copied().unwrap_or(AccessMode::ReadWriteOnce), self.abilities);
        wire::VolumeCapability {
            block: spec.is_block().then_some(()),
            mount: (!spec.is_block()).then_some(mount),
            access_mode: Some(wire::AccessMode { mode: sharing.into() }),
        }
    }

    fn staging_path(&self) -> Result<String, Error> {
        // The kubelet names a block volume's path even to a driver that does not stage.
        let is_named =
            self.abilities.contains(&Ability::StageUnstageVolume) || self.order.spec.is_block();
        match self.order.spec.stage_folder().filter(|_| is_named) {
            Some(folder) => absolute(self.root, &layout::stage_mount(&folder)),
            None => Ok(String::new()),
        }
    }

    fn publish_context(&self) -> Result<Map, Error> {
        match (self.order.spec.attach(), self.order.cluster) {
            (Attach::NotNeeded, _) => Ok(Map::new()),
            (Attach::Needed, None) => Err(never_asked("there is no API server to attach it")),
            (Attach::Needed, Some(cluster)) => {
                cluster.publish_context(&self.order.call.volume).map_err(never_asked)
            }
        }
    }

    fn secret(&self, secret: &Option<ObjectRef>) -> Result<Map, Error> {
        secret.as_ref().map_or_else(|| Ok(Map::new()), |secret| self.texts(secret))
    }

    /// JSON: each audience's `token` and `expirationTimestamp`.
    fn tokens(&self) -> Result<Option<String>, Error> {
        let mut tokens = serde_json::Map::new();
        for (audience, token) in &self.order.csi.tokens {
            tokens.insert(audience.clone(), self.texts(token)?.into_iter().collect());
        }
        Ok((!tokens.is_empty()).then(|| serde_json::Value::Object(tokens).to_string()))
    }

    fn texts(&self, object: &ObjectRef) -> Result<Map, Error> {
        let data = match self.objects.snapshot([object].into_iter()).remove(object) {
            Some(Some(data)) => data,
            Some(None) => return Err(never_asked(MissingContent::Object(object.clone()))),
            None => return Err(never_asked(MissingContent::Unknown(object.clone()))),
        };
        let text = |(key, bytes): (&str, &[u8])| match str::from_utf8(bytes) {
            Ok(text) => Ok((key.into(), text.into())),
            Err(_) => Err(never_asked(format_args!("{object} holds bytes that are not text"))),
        };
        data.entries().map(text).collect()
    }
}

fn sharing(mode: AccessMode, abilities: &BTreeSet<Ability>) -> Sharing {
    let tells_writers_apart = abilities.contains(&Ability::SingleNodeMultiWriter);
    match (mode, tells_writers_apart) {
        (AccessMode::ReadOnlyMany, _) => Sharing::MultiNodeReaderOnly,
        (AccessMode::ReadWriteMany, _) => Sharing::MultiNodeMultiWriter,
        (AccessMode::ReadWriteOncePod, true) => Sharing::SingleNodeSingleWriter,
        (_, true) => Sharing::SingleNodeMultiWriter,
        (_, false) => Sharing::SingleNodeWriter,
    }
}

pub(super) fn absolute(root: &std::path::Path, path: &Path) -> Result<String, Error> {
    let whole = names::below(root, path).into_os_string();
    whole.into_string().map_err(|_| never_asked("a driver cannot be told a path that is not UTF-8"))
}

#[cfg(test)]
mod tests {
    use AccessMode::{ReadOnlyMany, ReadWriteMany, ReadWriteOnce, ReadWriteOncePod};

    use super::*;

    #[test]
    fn access_modes_get_the_numbers_of_the_specification() {
        let modes = [ReadWriteOnce, ReadWriteOncePod, ReadOnlyMany, ReadWriteMany];
        let numbers = |abilities| modes.map(|mode| i32::from(sharing(mode, &abilities)));
        assert_eq!(numbers([].into()), [1, 1, 3, 5]);
        assert_eq!(numbers([Ability::SingleNodeMultiWriter].into()), [7, 6, 3, 5]);
    }
}
