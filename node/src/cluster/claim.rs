//! Claims and their PersistentVolumes. A node may not watch them, so they are polled.

use std::time::Duration;

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use mountright_model::manifests::live::{Binding, bound_volume};
use mountright_model::manifests::quantity_bytes;
use mountright_model::{Claim, Error, ErrorKind, ObjectName, Unresolved};
use serde_json::{Value, json};

use super::Cluster;
use super::api::{Api, Failure, Url};
use super::retry::{Retry, spread};
use crate::tasks::{Pauses, block_on};

/// How often a claim that waits for nothing is read again.
const POLL: Duration = Duration::from_secs(30);
const RESIZE_CONDITIONS: [&str; 4] =
    ["Resizing", "FileSystemResizePending", "ControllerResizeError", "NodeResizeError"];

pub(super) type Lookup = Result<Binding, Unresolved>;
type Resources = Option<std::collections::BTreeMap<String, Quantity>>;

/// Tells of the claim and its volume, and again whenever either has changed.
pub(super) async fn follow(name: ObjectName, mut retry: Retry, tell: impl Fn(Lookup)) {
    let (api, mut told, mut pauses) = (retry.api.clone(), None, Pauses::default());
    loop {
        let lookup = retry.insist(|| look_up(&api, &name)).await;
        if told.as_ref() != Some(&lookup) {
            tell(lookup.clone());
            pauses.restart();
        }
        retry.succeeded();
        match told.insert(lookup) {
            Ok(binding) if !is_growing(&binding.claim) => tokio::time::sleep(spread(POLL)).await,
            Ok(_) | Err(_) => pauses.wait(Duration::ZERO).await,
        }
    }
}

pub(super) async fn look_up(api: &Api, name: &ObjectName) -> Result<Lookup, Failure> {
    let absent =
        |what: String| Ok(Err(Unresolved::Lookup(format!("{what} does not exist").into())));
    let url = Url::of::<PersistentVolumeClaim>(name);
    let Some(mut claim) = api.find::<PersistentVolumeClaim>(&url).await? else {
        return absent(format!("claim {name}"));
    };
    let volume_name = match bound_volume(&claim) {
        Ok(name) => name,
        Err(why) => return Ok(Err(why)),
    };
    let url = Url::global::<PersistentVolume>(volume_name);
    let Some(mut volume) = api.find::<PersistentVolume>(&url).await? else {
        return absent(format!("PersistentVolume {volume_name}"));
    };
    (claim.metadata.managed_fields, volume.metadata.managed_fields) = (None, None);
    Ok(Ok(Binding { claim: claim.into(), volume: volume.into() }))
}

fn is_growing(claim: &PersistentVolumeClaim) -> bool {
    let resources = claim.spec.as_ref().and_then(|spec| spec.resources.as_ref());
    let size = claim.status.as_ref().and_then(|status| storage(&status.capacity));
    size.is_some() && resources.and_then(|it| storage(&it.requests)) > size
}

fn storage(resources: &Resources) -> Option<u64> {
    quantity_bytes(&resources.as_ref()?.get("storage")?.0)
}

impl Cluster {
    pub(crate) fn write_claim_size(&self, claim: &Claim, size: u64) -> Result<(), Error> {
        let url = Url::of::<PersistentVolumeClaim>(&claim.name);
        let now: PersistentVolumeClaim = block_on(self.api.get(&url))?;
        if now.metadata.uid.as_deref() != Some(&claim.uid) {
            let why = format!("claim {} was replaced", claim.name);
            return Err(Error::new(ErrorKind::NotFound, &why));
        }
        Ok(block_on(self.api.patch(&url.join("status"), &size_patch(now, size)))?)
    }
}

fn size_patch(claim: PersistentVolumeClaim, size: u64) -> Value {
    let (before, mut status) = (claim.status.unwrap_or_default(), json!({}));
    if storage(&before.capacity) < Some(size) {
        status["capacity"] = json!({"storage": quantity(size)});
    }
    // Marks that belong to a later and larger resize must stay, or it would never be finished.
    if storage(&before.allocated_resources) <= Some(size) {
        let mut conditions = before.conditions.unwrap_or_default();
        conditions.retain(|condition| !RESIZE_CONDITIONS.contains(&condition.type_.as_str()));
        status["conditions"] = json!(conditions);
        status["allocatedResourceStatuses"] = json!({"storage": null});
    }
    json!({"metadata": {"resourceVersion": claim.metadata.resource_version}, "status": status})
}

/// The server shortens it further, but keeps to powers of two only if it is written in them.
pub(super) fn quantity(bytes: u64) -> String {
    let is_decimal = bytes.is_multiple_of(1_000_000) && !bytes.is_multiple_of(1 << 20);
    if bytes.is_multiple_of(1024) && !is_decimal {
        format!("{}Ki", bytes >> 10)
    } else {
        bytes.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status_patch(capacity: &str, allocated: &str, size: u64) -> Value {
        let conditions = ["FileSystemResizePending", "ModifyingVolume"]
            .map(|kind| json!({"type": kind, "status": "True"}));
        let claim = json!({"metadata": {"resourceVersion": "7"}, "status": {
            "capacity": {"storage": capacity},
            "allocatedResources": {"storage": allocated},
            "conditions": conditions,
        }});
        let patch = size_patch(serde_json::from_value(claim).unwrap(), size);
        assert_eq!(patch["metadata"]["resourceVersion"], "7");
        patch["status"].clone()
    }

    #[test]
    fn a_size_clears_only_the_marks_of_its_own_resize() {
        let finished = json!({
            "capacity": {"storage": "2048Ki"},
            "conditions": [{"type": "ModifyingVolume", "status": "True"}],
            "allocatedResourceStatuses": {"storage": null},
        });
        assert_eq!(status_patch("1Mi", "2Mi", 2 << 20), finished);
        assert_eq!(status_patch("1Mi", "3Mi", 2 << 20), json!({"capacity": {"storage": "2048Ki"}}));
    }

    #[test]
    fn a_size_never_shrinks() {
        assert_eq!(status_patch("3Mi", "3Mi", 2 << 20), json!({}));
    }

    #[test]
    fn a_decimal_size_stays_decimal() {
        assert_eq!(
            [2_000_000_000, 1 << 30, 1025].map(quantity),
            ["2000000000", "1048576Ki", "1025"]
        );
    }
}
