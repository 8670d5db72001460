//! The cloud that this machine is an instance of.

use std::sync::{Arc, OnceLock};

use mountright_model::{CinderId, CloudCall, CloudReply, ErrorKind, InstanceId, Outcome};

use super::fault::{Fault, Result};
use crate::cluster::Cluster;
use crate::openstack::{self, Cloud};

#[derive(Clone, Debug)]
pub(crate) struct Instance {
    cloud: Cloud,
    id: Arc<OnceLock<InstanceId>>,
    /// Whose Node may say which instance this is.
    cluster: Option<Cluster>,
}

impl Instance {
    /// Without `id`, it is found when it is first needed.
    pub(crate) fn new(cloud: Cloud, id: Option<InstanceId>, cluster: Option<Cluster>) -> Self {
        Self { cloud, id: Arc::new(id.map(OnceLock::from).unwrap_or_default()), cluster }
    }

    pub(super) fn read_volume(&self, volume: &CinderId) -> Result<Outcome> {
        let instance = self.id()?;
        let reply = self.cloud.call(&CloudCall::Read(volume.clone()))?;
        if let CloudReply::Volume(found) = &reply {
            Ok(Outcome::CloudVolume(found.status, found.holder(instance)))
        } else {
            (reply == CloudReply::Absent).then_some(Outcome::Absent).ok_or_else(unexpected)
        }
    }

    pub(super) fn read_attachment(&self, volume: &CinderId) -> Result<Outcome> {
        let reply = self.cloud.call(&CloudCall::ListAttachments(self.id()?.clone()))?;
        let CloudReply::Attachments(listed) = reply else { return Err(unexpected()) };
        Ok(if listed.contains(volume) { Outcome::Done } else { Outcome::Absent })
    }

    /// Begins an attachment or a detachment.
    pub(super) fn ask(
        &self,
        change: fn(CinderId, InstanceId) -> CloudCall,
        volume: &CinderId,
    ) -> Result<Outcome> {
        self.cloud.call(&change(volume.clone(), self.id()?.clone()))?;
        Ok(Outcome::Done)
    }

    fn id(&self) -> Result<&InstanceId> {
        if let Some(id) = self.id.get() {
            return Ok(id);
        }
        let unknown = |why| {
            Fault::new(ErrorKind::Unavailable, format_args!("the instance is not known: {why}"))
        };
        let given = self.cluster.as_ref().map(Cluster::provider_id).transpose();
        let found = match given.map_err(|error| unknown(error.to_string()))?.flatten() {
            Some(provider_id) => openstack::instance_of_provider_id(&provider_id),
            None => openstack::instance_of_machine(),
        };
        let found = found.map_err(unknown)?;
        Ok(self.id.get_or_init(|| found))
    }
}

fn unexpected() -> Fault {
    Fault::other("the cloud answered another question")
}
