//! How Cinder and Nova answer a call.

use std::sync::Arc;

use mountright_model::{
    CinderId, CloudCall, CloudReply, CloudStatus, CloudVolume, ErrorKind, InstanceId, NewVolume,
};

use super::{Attachment, Cloud, Phase, Setup, Volume};

impl Cloud {
    /// Answers a call. A new volume gets the first of `volume-0`, `volume-1`… that is free.
    pub fn call(&mut self, call: &CloudCall) -> Result<CloudReply, ErrorKind> {
        self.call_avoiding(call, |_| false)
    }

    /// Like [`call`](Self::call), but a new volume gets no ID that `is_remembered`. A real cloud
    /// never reuses one, so this should hold for each that the rest of the world still mentions.
    pub fn call_avoiding(
        &mut self,
        call: &CloudCall,
        is_remembered: impl Fn(&CinderId) -> bool,
    ) -> Result<CloudReply, ErrorKind> {
        let accepted = |()| CloudReply::Accepted;
        match call {
            CloudCall::Read(id) => {
                Ok(self.volume(id).map_or(CloudReply::Absent, CloudReply::Volume))
            }
            CloudCall::FindTagged(key, value) => {
                let is_shown = |it: &CloudVolume| {
                    self.setup.ignores_filters || it.tags.get(key) == Some(value)
                };
                Ok(CloudReply::Volumes(self.volumes().filter(is_shown).collect()))
            }
            CloudCall::Tag(id, tags) => {
                Arc::make_mut(&mut self.existing(id)?.labels).tags.extend(tags.clone());
                Ok(CloudReply::Accepted)
            }
            CloudCall::Create(volume) => self.create(volume, is_remembered).map(CloudReply::Volume),
            CloudCall::Extend(id, gibibytes) => self.extend(id, *gibibytes).map(accepted),
            CloudCall::Delete(id) => self.delete(id).map(accepted),
            CloudCall::ListAttachments(instance) => {
                self.zone_of(instance)?;
                Ok(CloudReply::Attachments(self.listed(instance).cloned().collect()))
            }
            CloudCall::Attach(id, instance) => self.attach(id, instance).map(accepted),
            CloudCall::Detach(id, instance) => self.detach(id, instance).map(accepted),
            _ => unreachable!("the simulated cloud does not know {call:?}"),
        }
    }

    fn zone_of(&self, instance: &InstanceId) -> Result<&String, ErrorKind> {
        self.setup.instances.get(instance).ok_or(ErrorKind::NotFound)
    }

    fn listed(&self, instance: &InstanceId) -> impl Iterator<Item = &CinderId> {
        let live = self.volumes.iter().filter(move |(_, it)| it.instance() == Some(instance));
        let over = self.lingering.iter().filter(move |(_, it)| it == instance);
        live.map(|(id, _)| id).chain(over.map(|(id, _)| id))
    }

    fn existing(&mut self, id: &CinderId) -> Result<&mut Volume, ErrorKind> {
        self.volumes.get_mut(id).ok_or(ErrorKind::NotFound)
    }

    fn check_size_quota(&self, more: u64) -> Result<(), ErrorKind> {
        let charge =
            |it: &Volume| if let Phase::Extending(to) = it.phase { to } else { it.gibibytes };
        let total = self.volumes.values().map(charge).fold(more, u64::saturating_add);
        require(total <= self.setup.most_gibibytes, ErrorKind::NoSpace)
    }

    fn create(
        &mut self,
        new: &NewVolume,
        is_remembered: impl Fn(&CinderId) -> bool,
    ) -> Result<CloudVolume, ErrorKind> {
        let Setup { zones, volume_types, most_volumes, .. } = &*self.setup;
        require(new.gibibytes > 0, ErrorKind::Refused)?;
        require(new.volume_type.iter().all(|it| volume_types.contains(it)), ErrorKind::NotFound)?;
        require(new.zone.iter().all(|it| zones.contains(it)), ErrorKind::Refused)?;
        require(self.volumes.len() < *most_volumes, ErrorKind::NoSpace)?;
        self.check_size_quota(new.gibibytes)?;
        let is_known = |id: &CinderId| {
            self.volumes.contains_key(id) || self.lingering.iter().any(|(it, _)| it == id)
        };
        let id = (0..u32::MAX)
            .filter_map(|slot| CinderId::new(&format!("volume-{slot}")).ok())
            .find(|id| !is_known(id) && !is_remembered(id))
            .expect("some ID is free");
        let volume = self.draft(new);
        let answer = volume.describe(&id);
        self.volumes.insert(id, volume);
        Ok(answer)
    }

    fn extend(&mut self, id: &CinderId, gibibytes: u64) -> Result<(), ErrorKind> {
        let Volume { phase, gibibytes: old, .. } = *self.existing(id)?;
        require(phase == Phase::Idle && gibibytes > old, ErrorKind::Refused)?;
        self.check_size_quota(gibibytes - old)?;
        self.existing(id)?.phase = Phase::Extending(gibibytes);
        Ok(())
    }

    fn delete(&mut self, id: &CinderId) -> Result<(), ErrorKind> {
        let volume = self.existing(id)?;
        let rests = matches!(volume.phase, Phase::Idle | Phase::NotCreated | Phase::NotExtended);
        require(rests && volume.attachment.is_none(), ErrorKind::Refused)?;
        volume.phase = Phase::Deleting;
        Ok(())
    }

    fn attach(&mut self, id: &CinderId, instance: &InstanceId) -> Result<(), ErrorKind> {
        let zone = self.zone_of(instance)?.clone();
        let is_listed = self.listed(instance).any(|it| it == id);
        let volume = self.existing(id)?;
        let is_free = volume.status() == CloudStatus::Available && !is_listed;
        require(is_free && volume.labels.zone == zone, ErrorKind::Refused)?;
        volume.phase = Phase::Reserved;
        volume.attachment = Some(Attachment { instance: instance.clone(), device: None });
        Ok(())
    }

    fn detach(&mut self, id: &CinderId, instance: &InstanceId) -> Result<(), ErrorKind> {
        require(self.listed(instance).any(|it| it == id), ErrorKind::NotFound)?;
        let volume = self.existing(id)?;
        let is_attached = volume.phase == Phase::Idle && volume.instance() == Some(instance);
        require(is_attached, ErrorKind::Refused)?;
        volume.phase = Phase::Detaching;
        Ok(())
    }
}

fn require(condition: bool, otherwise: ErrorKind) -> Result<(), ErrorKind> {
    if condition { Ok(()) } else { Err(otherwise) }
}
