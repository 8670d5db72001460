//! The Node object: its two lists of volumes, and creating it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::PoisonError;

use http::StatusCode;
use k8s_openapi::api::core::v1::Node;
use mountright_engine::Attacher;
use mountright_model::manifests::Context;
use mountright_model::{Error, ErrorKind, NodeName, NodeStatus, UniqueName};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::Cluster;
use super::api::{Api, Failure, Url};
use super::claim::quantity;
use crate::tasks::block_on;

const CONTROLLER_ATTACHES: &str = "volumes.kubernetes.io/controller-managed-attach-detach";
/// The server passes over a write that changes nothing, which would leave the version as it is.
const FENCE: &str = "mountright/in-use-fence";
const KUBELETS_MOST_PODS: u32 = 110;

/// The Node as it was last read for an update.
pub(super) struct Reading {
    version: String,
    in_use: BTreeSet<UniqueName>,
}

impl Cluster {
    pub(crate) fn read_node(&self) -> Result<NodeStatus, Error> {
        Ok(status(&block_on(self.api.get(&self.url()))?))
    }

    pub(crate) fn read_node_for_update(&self) -> Result<NodeStatus, Error> {
        let node: Node = block_on(self.api.get(&self.url()))?;
        let status = status(&node);
        let version = node.metadata.resource_version.filter(|version| !version.is_empty());
        *self.reading.lock().unwrap_or_else(PoisonError::into_inner) =
            version.map(|version| Reading { version, in_use: status.in_use.clone() });
        Ok(status)
    }

    pub(crate) fn write_in_use(&self, names: &BTreeSet<UniqueName>) -> Result<(), Error> {
        let reading = self.reading.lock().unwrap_or_else(PoisonError::into_inner).take();
        let reading = reading.ok_or_else(|| Error::new(ErrorKind::Changed, "it was not read"))?;
        Ok(block_on(self.api.patch(&self.url().join("status"), &in_use_patch(&reading, names)))?)
    }

    pub(crate) fn provider_id(&self) -> Result<Option<String>, Error> {
        let node: Node = block_on(self.api.get(&self.url()))?;
        Ok(node.spec.and_then(|spec| spec.provider_id).filter(|id| !id.is_empty()))
    }

    pub(super) fn url(&self) -> Url {
        Url::global::<Node>(self.node.as_str())
    }
}

pub(super) fn status(node: &Node) -> NodeStatus {
    let mut status = NodeStatus::default();
    let Some(written) = &node.status else { return status };
    let in_use = written.volumes_in_use.iter().flatten();
    status.in_use = in_use.filter_map(|name| UniqueName::new(name).ok()).collect();
    let attached = written.volumes_attached.iter().flatten();
    status.attached = attached
        .filter_map(|it| Some((UniqueName::new(&it.name).ok()?, it.device_path.clone())))
        .collect();
    status
}

fn in_use_patch(reading: &Reading, names: &BTreeSet<UniqueName>) -> Value {
    let mut metadata = json!({"resourceVersion": reading.version});
    if reading.in_use == *names {
        metadata["annotations"] = json!({FENCE: reading.version});
    }
    json!({"metadata": metadata, "status": {"volumesInUse": names}})
}

/// Creates the Node. One that exists is its agent's, and stays as it is.
pub(super) async fn register(
    api: &Api,
    name: &NodeName,
    attacher: Attacher,
    machine: &Context,
) -> Result<(), Failure> {
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    };
    // A kubelet that takes over admits pods by these until it has written its own, and a pod that
    // it refuses has failed for good.
    let room = [
        ("cpu", machine.allocatable_cpu_millis.map(|millis| format!("{millis}m"))),
        ("memory", machine.allocatable_memory.map(quantity)),
        ("ephemeral-storage", machine.allocatable_storage.map(quantity)),
        ("pods", Some(KUBELETS_MOST_PODS.to_string())),
    ];
    let room: BTreeMap<_, _> = room.into_iter().filter(|(_, amount)| amount.is_some()).collect();
    let status = json!({"capacity": room, "allocatable": room});
    let node = json!({"apiVersion": "v1", "kind": "Node", "status": status, "metadata": {
        "name": name,
        "annotations": (attacher == Attacher::Controller).then(|| json!({CONTROLLER_ATTACHES: "true"})),
        "labels": {
            "kubernetes.io/hostname": name,
            "kubernetes.io/os": "linux",
            "kubernetes.io/arch": architecture,
        },
    }});
    match api.create::<IgnoredAny>(&Url::all::<Node>(None), &node).await {
        Err(failure) if !failure.is(StatusCode::CONFLICT) => Err(failure),
        Ok(_) | Err(_) => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_names_its_version_and_always_changes_something() {
        let one = BTreeSet::from([UniqueName::new("kubernetes.io/csi/d^v").unwrap()]);
        let reading = Reading { version: "7".into(), in_use: one.clone() };
        let emptied = json!({"metadata": {"resourceVersion": "7"}, "status": {"volumesInUse": []}});
        assert_eq!(in_use_patch(&reading, &BTreeSet::new()), emptied);
        let fenced = json!({"resourceVersion": "7", "annotations": {FENCE: "7"}});
        assert_eq!(in_use_patch(&reading, &one)["metadata"], fenced);
    }
}
