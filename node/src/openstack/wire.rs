//! The JSON of Cinder and Nova.

use std::collections::{BTreeMap, BTreeSet};

use mountright_model::{
    CinderId, CloudStatus, CloudVolume, Error, ErrorKind, InstanceId, NewVolume,
};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
pub(super) struct OneVolume {
    pub(super) volume: Volume,
}

#[derive(Deserialize)]
pub(super) struct Page {
    pub(super) volumes: Vec<Volume>,
    #[serde(default)]
    volumes_links: Vec<Link>,
}

#[derive(Deserialize)]
struct Link {
    rel: String,
    href: String,
}

#[derive(Deserialize)]
pub(super) struct Volume {
    id: CinderId,
    name: Option<String>,
    status: String,
    size: u64,
    availability_zone: Option<String>,
    metadata: Option<BTreeMap<String, Option<String>>>,
    attachments: Vec<Holder>,
}

#[derive(Deserialize)]
struct Holder {
    /// Absent if it is attached to a host that Nova does not know.
    server_id: Option<InstanceId>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Attachments {
    volume_attachments: Vec<Attachment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attachment {
    volume_id: CinderId,
}

/// The request to make a volume.
pub(super) fn draft(new: &NewVolume) -> Value {
    let mut volume = json!({"name": new.name, "size": new.gibibytes, "metadata": new.tags});
    for (key, value) in [("volume_type", &new.volume_type), ("availability_zone", &new.zone)] {
        if let Some(value) = value {
            volume[key] = json!(value);
        }
    }
    json!({"volume": volume})
}

impl Page {
    /// Where the next page starts. The rest of the link is not used, so that a token goes only to
    /// the catalogue's address; behind a proxy the link's own is often wrong anyway.
    pub(super) fn next_marker(&self) -> Result<Option<String>, Error> {
        let Some(link) = self.volumes_links.iter().find(|it| it.rel == "next") else {
            return Ok(None);
        };
        let query = link.href.split_once('?').map_or("", |(_, query)| query);
        let marker = form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == "marker");
        let unusable =
            || Error::new(ErrorKind::Uncertain, "Cinder: a link to a page has no marker");
        marker.map(|(_, marker)| Some(marker.into_owned())).ok_or_else(unusable)
    }
}

impl Attachments {
    pub(super) fn volumes(self) -> BTreeSet<CinderId> {
        self.volume_attachments.into_iter().map(|it| it.volume_id).collect()
    }
}

impl From<Volume> for CloudVolume {
    fn from(volume: Volume) -> Self {
        let is_error = volume.status.starts_with("error");
        let other = if is_error { CloudStatus::Error } else { CloudStatus::Busy };
        let tags = volume.metadata.unwrap_or_default().into_iter();
        Self {
            id: volume.id,
            name: volume.name.unwrap_or_default(),
            status: volume.status.parse().unwrap_or(other),
            gibibytes: volume.size,
            zone: volume.availability_zone.unwrap_or_default(),
            tags: tags.map(|(key, value)| (key, value.unwrap_or_default())).collect(),
            holders: volume.attachments.into_iter().filter_map(|it| it.server_id).collect(),
        }
    }
}
