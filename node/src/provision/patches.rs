//! What the provisioner writes, as the API server takes it. Each patch is a strategic merge.

use std::time::SystemTime;

use mountright_engine::provision::{Labels, NewPersistentVolume, Revision, VolumeMode};
use serde_json::{Value, json};

pub(super) fn volume(new: &NewPersistentVolume) -> Value {
    let term = |labels: &Labels| {
        let rule = |(key, value)| json!({"key": key, "operator": "In", "values": [value]});
        json!({"matchExpressions": Vec::from_iter(labels.iter().map(rule))})
    };
    let terms = Vec::from_iter(new.affinity.iter().map(term));
    let affinity = (!terms.is_empty()).then(|| json!({"required": {"nodeSelectorTerms": terms}}));
    json!({
        "apiVersion": "v1", "kind": "PersistentVolume",
        "metadata": {
            "name": new.name, "labels": new.labels, "annotations": new.annotations,
            "finalizers": new.finalizers,
        },
        "spec": {
            "cinder": {"volumeID": new.cinder, "fsType": new.fs_type},
            "capacity": storage(new.capacity),
            "accessModes": new.access_modes,
            "volumeMode": if new.mode == VolumeMode::Block { "Block" } else { "Filesystem" },
            "mountOptions": new.mount_options,
            "storageClassName": new.class,
            "persistentVolumeReclaimPolicy": new.policy.to_string(),
            "nodeAffinity": affinity,
            "claimRef": {
                "apiVersion": "v1", "kind": "PersistentVolumeClaim", "uid": new.claim.uid,
                "namespace": new.claim.name.namespace, "name": new.claim.name.name,
            },
        },
    })
}

pub(super) fn capacity(at: &Revision, bytes: u64) -> Value {
    json!({"metadata": {"resourceVersion": at.0}, "spec": {"capacity": storage(bytes)}})
}

pub(super) fn without_finalizer(at: &Revision, finalizer: &str) -> Value {
    json!({"metadata": {"resourceVersion": at.0, "$deleteFromPrimitiveList/finalizers": [finalizer]}})
}

pub(super) fn node_resize(at: &Revision, bytes: u64) -> Value {
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    json!({"metadata": {"resourceVersion": at.0}, "status": {
        "allocatedResources": storage(bytes),
        "allocatedResourceStatuses": {"storage": "NodeResizePending"},
        "conditions": [{
            "type": "FileSystemResizePending", "status": "True", "lastTransitionTime": now,
            "message": "The node that mounts the volume is to grow its filesystem.",
        }],
    }})
}

pub(super) fn finished_resize(at: &Revision, bytes: u64) -> Value {
    json!({"metadata": {"resourceVersion": at.0}, "status": {"capacity": storage(bytes)}})
}

/// The server shortens it, and keeps to powers of two since it is written in them.
fn storage(bytes: u64) -> Value {
    json!({"storage": format!("{}Ki", bytes >> 10)})
}
