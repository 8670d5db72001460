//! How a claim of an API server stands with its resizing.

use k8s_openapi::api::core::v1 as api;

use super::quantity;
use crate::manifests::names::{given, name_of};
use crate::{Claim, Resize, Unresolved};

const NO_NODE_EXPANSION: &str = "volume.kubernetes.io/node-expansion-not-required";

pub(super) fn live_claim(
    claim: &api::PersistentVolumeClaim,
    capacity: Option<u64>,
) -> Result<Claim, Unresolved> {
    let size = claim.status.as_ref().and_then(|status| status.capacity.as_ref()?.get("storage"));
    let size = size.map(|size| quantity::bytes("its claim's capacity", size)).transpose()?;
    Ok(Claim {
        name: name_of(&claim.metadata),
        uid: given(&claim.metadata.uid).unwrap_or_default().into(),
        size,
        resize: if asks_for_resize(claim, size < capacity) {
            Resize::Asked
        } else {
            Resize::NotAsked
        },
    })
}

/// The resize controller raises the PersistentVolume's capacity first, and hands over to the node
/// afterwards. A size written in between would leave the claim marked as pending for good.
fn asks_for_resize(claim: &api::PersistentVolumeClaim, lags: bool) -> bool {
    let Some(status) = &claim.status else { return false };
    match status.allocated_resource_statuses.as_ref().and_then(|all| all.get("storage")) {
        Some(step) => ["NodeResizePending", "NodeResizeInProgress"].contains(&step.as_str()),
        // An older controller tells of no steps.
        None if lags => status.allocated_resources.is_none(),
        // Another node may have written the size, and each must expand its own mount.
        None => {
            let mut modes = claim.spec.iter().flat_map(|spec| spec.access_modes.iter().flatten());
            let mut annotations = claim.metadata.annotations.iter();
            modes.any(|mode| mode == "ReadWriteMany")
                && !annotations.any(|all| all.contains_key(NO_NODE_EXPANSION))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn resize(mode: &str, annotations: Value, mut status: Value, capacity: u64) -> Resize {
        status["capacity"] = json!({"storage": "1"});
        let metadata = json!({"name": "c", "annotations": annotations});
        let claim =
            json!({"metadata": metadata, "spec": {"accessModes": [mode]}, "status": status});
        live_claim(&serde_json::from_value(claim).unwrap(), Some(capacity)).unwrap().resize
    }

    #[test]
    fn a_node_expands_only_once_the_resize_controller_has_handed_over() {
        let at = |status| resize("ReadWriteOnce", json!({}), status, 2);
        let step = |step| at(json!({"allocatedResourceStatuses": {"storage": step}}));
        assert_eq!([step("NodeResizePending"), step("NodeResizeInProgress")], [Resize::Asked; 2]);
        assert_eq!(step("ControllerResizeInProgress"), Resize::NotAsked);
        assert_eq!(step("NodeResizeInfeasible"), Resize::NotAsked);
        assert_eq!(at(json!({"allocatedResources": {"storage": "2"}})), Resize::NotAsked);
        assert_eq!(at(json!({})), Resize::Asked);
    }

    #[test]
    fn a_claim_that_has_its_size_still_asks_each_node_if_many_can_write() {
        assert_eq!(resize("ReadWriteOnce", json!({}), json!({}), 1), Resize::NotAsked);
        assert_eq!(resize("ReadWriteMany", json!({}), json!({}), 1), Resize::Asked);
        let exempt = json!({NO_NODE_EXPANSION: "true"});
        assert_eq!(resize("ReadWriteMany", exempt, json!({}), 1), Resize::NotAsked);
    }
}
