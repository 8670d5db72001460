//! Telling the cluster which CSI drivers this node has: on the Node, and in its CSINode.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Node;
use k8s_openapi::api::storage::v1::{CSIDriver, CSINode, CSINodeDriver, VolumeNodeResources};
use mountright_model::NodeName;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::watch::Receiver;

use super::api::{Api, Failure, Url};
use super::retry::Retry;
use crate::csi::{DriverInfo, Roll};

const NODE_IDS: &str = "csi.volume.kubernetes.io/nodeid";

/// What is to be said. A driver that is in neither list may only be slow to register again.
#[derive(Default, PartialEq)]
struct Census {
    present: Vec<DriverInfo>,
    left: Vec<String>,
}

pub(super) fn by_name(driver: CSIDriver) -> (String, Arc<CSIDriver>) {
    (driver.metadata.name.clone().unwrap_or_default(), Arc::new(driver))
}

/// Keeps the cluster up to date. `uid` is the Node's, while there is one.
pub(super) async fn publish(
    node: NodeName,
    mut roll: Receiver<Roll>,
    mut uid: Receiver<Option<String>>,
    mut retry: Retry,
) {
    loop {
        let census = Census::of(&roll.borrow_and_update());
        let has_node = uid.borrow_and_update().is_some();
        if has_node
            && census != Census::default()
            && let Err(failure) = census.write(&retry.api, &node).await
        {
            retry.failed(&failure).await;
            continue;
        }
        retry.succeeded();
        tokio::select! {
            Ok(()) = roll.changed() => {}
            Ok(()) = uid.changed() => {}
            else => return,
        }
    }
}

impl Census {
    fn of(roll: &Roll) -> Self {
        let left = roll.departed().map(ToString::to_string).collect();
        Self { present: roll.chosen().cloned().collect(), left }
    }

    /// The labels go first, since a provisioner expects one for each topology key in the CSINode. A
    /// driver whose labels cannot be written is left out, and holds back no other.
    async fn write(&self, api: &Api, name: &NodeName) -> Result<(), Failure> {
        let (mut labelled, mut result) = (Vec::new(), Ok(()));
        for driver in &self.present {
            match label(api, name, driver).await {
                Ok(()) => labelled.push(driver.clone()),
                Err(failure) => result = Err(failure),
            }
        }
        Self { present: labelled, left: self.left.clone() }.list(api, name).await.and(result)
    }

    async fn list(&self, api: &Api, name: &NodeName) -> Result<(), Failure> {
        let url = Url::global::<Node>(name.as_str());
        let node: Node = api.get(&url).await?;
        if let Some(patch) = self.ids_patch(&node) {
            api.patch(&url, &patch).await?;
        }
        let owners =
            json!([{"apiVersion": "v1", "kind": "Node", "name": name, "uid": node.metadata.uid}]);
        let url = Url::global::<CSINode>(name.as_str());
        loop {
            let Some(found) = api.find::<CSINode>(&url).await? else {
                let created = json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSINode",
                    "metadata": {"name": name, "ownerReferences": owners},
                    "spec": {"drivers": self.next_list(&[])},
                });
                return api
                    .create::<IgnoredAny>(&Url::all::<CSINode>(None), &created)
                    .await
                    .map(drop);
            };
            let drivers = self.next_list(&found.spec.drivers);
            let is_last = drivers == self.next_list(&drivers);
            let version = found.metadata.resource_version;
            let metadata = json!({"resourceVersion": version, "ownerReferences": owners});
            api.patch(&url, &json!({"metadata": metadata, "spec": {"drivers": drivers}})).await?;
            if is_last {
                return Ok(());
            }
        }
    }

    fn ids_patch(&self, node: &Node) -> Option<Value> {
        let written = node.metadata.annotations.as_ref().and_then(|all| all.get(NODE_IDS));
        let before: BTreeMap<String, String> =
            written.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let mut ids = before.clone();
        ids.retain(|driver, _| !self.left.contains(driver));
        ids.extend(self.present.iter().map(|it| (it.name.to_string(), it.node_id.clone())));
        let annotation = (!ids.is_empty()).then(|| json!(ids).to_string());
        let version = &node.metadata.resource_version;
        (ids != before).then(|| json!({"metadata": {"resourceVersion": version, "annotations": {NODE_IDS: annotation}}}))
    }

    /// The list after one write. An entry may not change, so it must go before it can come back.
    fn next_list(&self, listed: &[CSINodeDriver]) -> Vec<CSINodeDriver> {
        let wanted: Vec<_> = self.present.iter().map(entry).collect();
        let stays = |it: &&CSINodeDriver| {
            let is_outdated = wanted.iter().any(|new| new.name == it.name && !is_same(new, it));
            !is_outdated && !self.left.contains(&it.name)
        };
        let is_new = |new: &&CSINodeDriver| listed.iter().all(|it| it.name != new.name);
        listed.iter().filter(stays).chain(wanted.iter().filter(is_new)).cloned().collect()
    }
}

async fn label(api: &Api, name: &NodeName, driver: &DriverInfo) -> Result<(), Failure> {
    if driver.topology.is_empty() {
        return Ok(());
    }
    let url = Url::global::<Node>(name.as_str());
    match labels_patch(&api.get(&url).await?, driver).map_err(Failure::other)? {
        Some(patch) => api.patch(&url, &patch).await,
        None => Ok(()),
    }
}

fn labels_patch(node: &Node, driver: &DriverInfo) -> Result<Option<Value>, String> {
    let mut labels = BTreeMap::new();
    for (key, value) in &driver.topology {
        match node.metadata.labels.as_ref().and_then(|all| all.get(key)) {
            None => _ = labels.insert(key, value),
            Some(has) if has == value => {}
            Some(has) => {
                return Err(format!(
                    "driver {} says {key}={value}, but the Node has {has}",
                    driver.name
                ));
            }
        }
    }
    let version = &node.metadata.resource_version;
    Ok((!labels.is_empty())
        .then(|| json!({"metadata": {"resourceVersion": version, "labels": labels}})))
}

fn entry(driver: &DriverInfo) -> CSINodeDriver {
    CSINodeDriver {
        name: driver.name.to_string(),
        node_id: driver.node_id.clone(),
        topology_keys: Some(driver.topology.keys().cloned().collect()),
        allocatable: driver.volume_limit.map(|count| VolumeNodeResources { count: Some(count) }),
    }
}

fn is_same(one: &CSINodeDriver, other: &CSINodeDriver) -> bool {
    let keys = |it: &CSINodeDriver| -> std::collections::BTreeSet<_> {
        it.topology_keys.iter().flatten().cloned().collect()
    };
    (&one.node_id, &one.allocatable, keys(one)) == (&other.node_id, &other.allocatable, keys(other))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn driver(name: &str, node_id: &str) -> DriverInfo {
        let mut driver = DriverInfo::example(name);
        driver.node_id = node_id.into();
        driver.topology.insert("zone".into(), "a".into());
        driver
    }

    #[test]
    fn an_entry_that_changes_goes_first_and_a_silent_drivers_stays() {
        let listed = [driver("moved", "1"), driver("silent", "1"), driver("gone", "1")];
        let census = Census { present: vec![driver("moved", "2")], left: vec!["gone".into()] };
        let first = census.next_list(&listed.each_ref().map(entry));
        assert_eq!(first, [entry(&listed[1])]);
        let second = census.next_list(&first);
        assert_eq!(second, [entry(&listed[1]), entry(&census.present[0])]);
        assert_eq!(census.next_list(&second), second);
    }

    #[test]
    fn a_label_is_added_but_never_overwritten() {
        let patch = |labels: Value| {
            let node = serde_json::from_value(json!({"metadata": {"labels": labels}})).unwrap();
            labels_patch(&node, &driver("d", "1"))
        };
        assert_eq!(patch(json!({})).unwrap().unwrap()["metadata"]["labels"], json!({"zone": "a"}));
        assert_eq!(patch(json!({"zone": "a"})), Ok(None));
        assert_eq!(
            patch(json!({"zone": "b"})),
            Err("driver d says zone=a, but the Node has b".into())
        );
    }
}
