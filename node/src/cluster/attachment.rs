//! VolumeAttachments, which hold what a driver's controller has to tell its node.

use std::collections::BTreeMap;

use http::StatusCode;
use k8s_openapi::api::storage::v1::VolumeAttachment;
use mountright_model::CsiVolume;

use super::Cluster;
use super::api::Url;
use crate::tasks::block_on;

impl Cluster {
    /// Fails unless the volume is attached to this node, and is to stay so.
    pub(crate) fn publish_context(
        &self,
        volume: &CsiVolume,
    ) -> Result<BTreeMap<String, String>, String> {
        let name = volume.attachment_name(&self.node);
        let context = match block_on(self.api.get(&Url::global::<VolumeAttachment>(&name))) {
            Ok(attachment) => context(attachment),
            // A node may not ask for an attachment that does not exist.
            Err(it) if it.is(StatusCode::FORBIDDEN) || it.is(StatusCode::NOT_FOUND) => {
                Err("does not exist".into())
            }
            Err(failure) => Err(format!("cannot be read: {failure}")),
        };
        context.map_err(|why| format!("VolumeAttachment {name} {why}"))
    }
}

fn context(attachment: VolumeAttachment) -> Result<BTreeMap<String, String>, String> {
    let status = attachment.status.unwrap_or_default();
    if attachment.metadata.deletion_timestamp.is_some() {
        Err("is being deleted".into())
    } else if status.attached {
        Ok(status.attachment_metadata.unwrap_or_default())
    } else if status.attach_error.is_some() {
        // It may repeat the controller's secrets, which are not known here and so cannot be hidden.
        Err("has failed: see its status.attachError".into())
    } else {
        Err("is not attached yet".into())
    }
}
