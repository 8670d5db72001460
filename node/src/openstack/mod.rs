//! A thin client of OpenStack's identity, block storage and compute services.
//!
//! It makes each call once, and neither waits for a change nor tries again: the engine does that.

mod catalog;
mod config;
mod credentials;
mod instance;
mod session;
#[cfg(test)]
mod tests;
pub(crate) mod tls;
mod transport;
mod wire;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use http::Method;
use mountright_model::{CloudCall, CloudReply, CloudVolume, Error, ErrorKind};
use serde_json::json;

use self::catalog::Service::{BlockStorage, Compute};
use self::config::Sources;
pub(crate) use self::instance::{instance_of_machine, instance_of_provider_id};
use self::session::{Call, Session};
use crate::tasks::block_on;

/// The first microversion that extends a volume that is in use.
const ONLINE_EXTEND: &str = "volume 3.42";
const MOST_PAGES: usize = 1000;

/// One project of one OpenStack cloud. Clones share a token.
#[derive(Clone)]
pub struct Cloud(Arc<Session>);

impl fmt::Debug for Cloud {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cloud").field(&self.0.name()).finish()
    }
}

impl Cloud {
    /// The cloud of this name in `clouds.yaml`, or for `envvars` the one that the `OS_*` variables
    /// describe. It only reads files, and an error never quotes them.
    pub fn new(name: &str) -> Result<Self, String> {
        Self::from_sources(name, Sources::of_this_process())
    }

    fn from_sources(name: &str, sources: Sources) -> Result<Self, String> {
        Session::new(name, sources).map(Arc::new).map(Self)
    }

    /// The region that is configured, or else that of the catalogue, once a call has fetched it.
    pub fn region(&self) -> Option<String> {
        self.0.region()
    }

    /// Makes a call and waits for its answer, for a limited time.
    pub fn call(&self, call: &CloudCall) -> Result<CloudReply, Error> {
        block_on(self.answer(call))
    }

    async fn answer(&self, call: &CloudCall) -> Result<CloudReply, Error> {
        let attachments = |instance| format!("servers/{instance}/os-volume_attachments");
        let change = match call {
            CloudCall::Read(id) => {
                let read = Call::new(BlockStorage, Method::GET, format!("volumes/{id}"));
                return match self.0.ask::<wire::OneVolume>(&read).await {
                    Err(error) if error.kind() == ErrorKind::NotFound => Ok(CloudReply::Absent),
                    answer => Ok(CloudReply::Volume(answer?.volume.into())),
                };
            }
            CloudCall::FindTagged(key, value) => {
                return self.find(key, value).await.map(CloudReply::Volumes);
            }
            CloudCall::Create(volume) => {
                let create = Call::new(BlockStorage, Method::POST, "volumes".into());
                let answer: wire::OneVolume = self.0.ask(&create.with(wire::draft(volume))).await?;
                return Ok(CloudReply::Volume(answer.volume.into()));
            }
            CloudCall::ListAttachments(instance) => {
                let list = Call::new(Compute, Method::GET, attachments(instance));
                let answer: wire::Attachments = self.0.ask(&list).await?;
                return Ok(CloudReply::Attachments(answer.volumes()));
            }
            CloudCall::Tag(id, tags) => {
                Call::new(BlockStorage, Method::POST, format!("volumes/{id}/metadata"))
                    .with(json!({"metadata": tags}))
            }
            CloudCall::Extend(id, gibibytes) => {
                Call::new(BlockStorage, Method::POST, format!("volumes/{id}/action"))
                    .with(json!({"os-extend": {"new_size": gibibytes}}))
                    .at(ONLINE_EXTEND)
            }
            CloudCall::Delete(id) => {
                Call::new(BlockStorage, Method::DELETE, format!("volumes/{id}"))
            }
            CloudCall::Attach(id, instance) => {
                Call::new(Compute, Method::POST, attachments(instance))
                    .with(json!({"volumeAttachment": {"volumeId": id}}))
            }
            CloudCall::Detach(id, instance) => {
                Call::new(Compute, Method::DELETE, format!("{}/{id}", attachments(instance)))
            }
            _ => return Err(Error::new(ErrorKind::Unavailable, "the client lacks this call")),
        };
        self.0.send(&change).await.map(|_| CloudReply::Accepted)
    }

    async fn find(&self, key: &str, value: &str) -> Result<Vec<CloudVolume>, Error> {
        let mut found = Vec::new();
        let mut markers = BTreeSet::new();
        let mut marker = None;
        while markers.len() < MOST_PAGES && markers.insert(marker.clone()) {
            let query = form_urlencoded::Serializer::new(String::new())
                .append_pair("metadata", &json!({key: value}).to_string())
                .extend_pairs(marker.iter().map(|it: &String| ("marker", it)))
                .finish();
            let list = Call::new(BlockStorage, Method::GET, format!("volumes/detail?{query}"));
            let page: wire::Page = self.0.ask(&list).await.map_err(|error| {
                // The volume that ended the last page is gone, which says nothing of the others.
                let lost_its_place = error.kind() == ErrorKind::NotFound;
                if lost_its_place {
                    Error::new(ErrorKind::Changed, &error.to_string())
                } else {
                    error
                }
            })?;
            marker = page.next_marker()?;
            // The cloud may ignore the filter, and other volumes' tags are not ours to record.
            let volumes = page.volumes.into_iter().map(CloudVolume::from);
            found.extend(volumes.filter(|it| it.tags.get(key).is_some_and(|it| it == value)));
            if marker.is_none() {
                return Ok(found);
            }
        }
        Err(Error::new(ErrorKind::Uncertain, "Cinder: the pages of a list have no end"))
    }
}
