//! What a caller must not do. Each breach is refused, and marked in the log.

use std::path::Path;

use crate::driver::{Answer, Failure};
use crate::ledger::Volume;
use crate::store::is_mounted;
use crate::wire::{
    ExpandRequest, Map, PathRequest, PublishRequest, Sharing, StageRequest, VolumeCapability,
};
use crate::{Capability, Options, StoreKind, attacher};

pub(crate) struct Rules<'a> {
    pub(crate) options: &'a Options,
    pub(crate) boot: &'a str,
    pub(crate) volume: Volume,
}

pub(crate) fn require(holds: bool, otherwise: &str) -> Answer<()> {
    if holds { Ok(()) } else { Err(Failure::Refused(otherwise.to_owned())) }
}

pub(crate) fn is_inline(request: &PublishRequest) -> bool {
    request.volume_context.get("csi.storage.k8s.io/ephemeral").is_some_and(|it| it == "true")
}

impl Rules<'_> {
    pub(crate) fn stage(&self, request: &StageRequest) -> Answer<()> {
        let path = &request.staging_target_path;
        self.announced(Capability::Stage)?;
        self.capability(request.volume_capability.as_ref())?;
        self.attached(&request.publish_context)?;
        require(Path::new(path).is_dir(), "the staging folder does not exist")?;
        let is_same_place = self.volume.staged.as_ref().is_none_or(|stage| stage.path == *path);
        require(is_same_place, "it is staged elsewhere")
    }

    pub(crate) fn publish(&self, request: &PublishRequest) -> Answer<()> {
        let (staging, target) = (&request.staging_target_path, &request.target_path);
        let capability = request.volume_capability.as_ref();
        let sharing = self.capability(capability)?;
        if !is_inline(request) {
            self.attached(&request.publish_context)?;
        }
        if is_inline(request) || !self.options.can(Capability::Stage) {
            require(staging.is_empty(), "it has a staging path, and is never staged")?;
        } else {
            let stage = self.volume.staged.as_ref();
            let is_staged = stage.is_some_and(|it| it.path == *staging && it.boot == self.boot);
            require(is_staged, "it has not been staged there since the boot")?;
            let is_filesystem = capability.is_some_and(|it| it.mount.is_some());
            if is_filesystem && self.options.store == StoreKind::Disk {
                require(is_mounted(staging), "its staging mount is gone")?;
            }
        }
        require(Path::new(target).parent().is_some_and(Path::is_dir), "the target has no parent")?;
        let earlier = self.volume.published.get(target);
        let is_alike = earlier.is_none_or(|it| it.read_only == request.readonly);
        require(is_alike, "it is published there with another `readonly`")?;
        let is_alone = self.mounted_targets().all(|other| other == target);
        require(is_alone || sharing != Sharing::SingleNodeSingleWriter, "it has its one writer")
    }

    pub(crate) fn unpublish(&self, request: &PathRequest) -> Answer<()> {
        let is_ours = self.volume.published.contains_key(&request.path);
        require(is_ours || !is_mounted(&request.path), "another volume is mounted there")
    }

    /// A publication whose mount is gone does not stand in the way, but stays in the ledger.
    pub(crate) fn unstage(&self, request: &PathRequest) -> Answer<()> {
        self.announced(Capability::Stage)?;
        require(self.mounted_targets().next().is_none(), "it is still published")?;
        match &self.volume.staged {
            Some(stage) => require(stage.path == request.path, "it is staged elsewhere"),
            None => require(!is_mounted(&request.path), "another volume is mounted there"),
        }
    }

    pub(crate) fn expand(&self, request: &ExpandRequest) -> Answer<()> {
        self.announced(Capability::Expand)?;
        require(request.capacity_range.is_some(), "there is no size")?;
        let staging = self.volume.staged.as_ref().map_or("", |stage| &stage.path);
        let named = &request.staging_target_path;
        require(named.is_empty() || named == staging, "it is not staged there")?;
        let path = &request.volume_path;
        let is_there = path == staging || self.volume.published.contains_key(path);
        require(!path.is_empty() && is_there, "it is neither staged nor published there")
    }

    pub(crate) fn detach(&self) -> Answer<()> {
        require(self.mounted_targets().next().is_none(), "it is detached while published")?;
        require(self.volume.staged.is_none(), "it is detached while staged")
    }

    pub(crate) fn announced(&self, capability: Capability) -> Answer<()> {
        require(self.options.can(capability), "it needs a capability that was not announced")
    }

    fn mounted_targets(&self) -> impl Iterator<Item = &String> {
        self.volume.published.keys().filter(|target| is_mounted(target))
    }

    fn attached(&self, context: &Map) -> Answer<()> {
        if self.options.attach_with.is_none() {
            return require(context.is_empty(), "it has a publish context, and is never attached");
        }
        require(self.volume.attached, "it is not attached")?;
        require(
            *context == attacher::publish_context(),
            "the publish context is not the attacher's",
        )
    }

    fn capability(&self, capability: Option<&VolumeCapability>) -> Answer<Sharing> {
        let Some(VolumeCapability { block, mount, access_mode: Some(access) }) = capability else {
            return Err(Failure::Refused("there is no access mode".to_owned()));
        };
        require(block.is_some() != mount.is_some(), "it must be either block or mount")?;
        if mount.as_ref().is_some_and(|it| !it.volume_mount_group.is_empty()) {
            self.announced(Capability::MountGroup)?;
        }
        let sharing = access.mode();
        require(sharing != Sharing::Unknown, "the access mode is unknown")?;
        if matches!(sharing, Sharing::SingleNodeSingleWriter | Sharing::SingleNodeMultiWriter) {
            self.announced(Capability::MultiWriter)?;
        }
        Ok(sharing)
    }
}
