//! The cluster at one moment, for a visitor. It only gets and lists, and never a Secret.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{self as api, Node};
use k8s_openapi::api::storage::v1::CSIDriver;
use mountright_model::manifests::Context;
use mountright_model::manifests::live::{Binding, LivePod, Related};
use mountright_model::{
    DriverName, Error, NodeStatus, ObjectName, Pod, PodPhase, PodUid, Unresolved,
};

use super::api::{Api, Failure, Url};
use super::drivers::by_name;
use super::{Cluster, MIRROR, claim, follow, node};
use crate::tasks::block_on;

/// A node's pods and status.
pub(crate) struct Snapshot {
    /// A mirror pod stands for its static pod, under the UID that that has on the node.
    pub(crate) pods: Vec<Arc<Pod>>,
    pub(crate) status: NodeStatus,
    drivers: BTreeMap<String, Arc<CSIDriver>>,
}

/// A listed pod as the node knows it.
pub(crate) struct PodIdentity {
    pub(crate) name: ObjectName,
    pub(crate) uid: PodUid,
    pub(crate) has_finished: bool,
}

struct Reader<'a> {
    api: &'a Api,
    drivers: &'a BTreeMap<String, Arc<CSIDriver>>,
    /// A claim that could not be read may be of any volume, so the snapshot would not be whole.
    failure: Option<Failure>,
}

impl Snapshot {
    /// Whether the controller attaches the volumes of `driver`.
    pub(crate) fn attaches(&self, driver: &DriverName) -> bool {
        self.drivers.get(driver.as_str()).is_none_or(|it| it.spec.attach_required != Some(false))
    }
}

impl Cluster {
    /// Fails if there is no such Node, since under a wrong name every pod would seem gone.
    pub(crate) fn snapshot(&self, context: &Context) -> Result<Snapshot, Error> {
        let node: Node = block_on(self.api.get(&self.url()))?;
        let drivers: Vec<CSIDriver> =
            block_on(follow::list(&self.api, &Url::all::<CSIDriver>(None)))?;
        let drivers = drivers.into_iter().map(by_name).collect();
        let mut context = context.clone();
        context.node_name = Some(self.node.clone());
        context.node_labels = Some(node.metadata.labels.clone().unwrap_or_default());
        let mut reader = Reader { api: &self.api, drivers: &drivers, failure: None };
        let mut resolve = |pod: &api::Pod| {
            let PodIdentity { uid, has_finished, .. } = identify(pod)?;
            let mut resolved = LivePod::new(uid.clone(), pod, &context, &mut reader).pod;
            // Deleting a mirror does nothing to its static pod.
            if pod.metadata.uid.as_deref() != Some(uid.as_str()) && !has_finished {
                resolved.phase = PodPhase::Active;
            }
            resolved.uid = uid;
            Some(Arc::new(resolved))
        };
        let pods = self.pods()?.iter().filter_map(&mut resolve).collect();
        match reader.failure {
            Some(failure) => Err(failure.into()),
            None => Ok(Snapshot { pods, status: node::status(&node), drivers }),
        }
    }

    pub(crate) fn pod_identities(&self) -> Result<Vec<PodIdentity>, Error> {
        Ok(self.pods()?.iter().filter_map(identify).collect())
    }

    fn pods(&self) -> Result<Vec<api::Pod>, Failure> {
        block_on(follow::list(&self.api, &Url::pods_of(&self.node)))
    }
}

fn identify(pod: &api::Pod) -> Option<PodIdentity> {
    let about = &pod.metadata;
    let mirrored = about.annotations.as_ref().and_then(|all| all.get(MIRROR));
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    Some(PodIdentity {
        name: ObjectName::new(about.namespace.as_deref()?, about.name.as_deref()?),
        uid: PodUid::new(mirrored.or(about.uid.as_ref())?).ok()?,
        has_finished: matches!(phase, Some("Succeeded" | "Failed")),
    })
}

impl Related for Reader<'_> {
    fn claim(&mut self, name: &ObjectName) -> Result<Binding, Unresolved> {
        let lookup = match &self.failure {
            Some(failure) => Err(failure.clone()),
            None => block_on(claim::look_up(self.api, name)),
        };
        lookup.unwrap_or_else(|failure| {
            let why = Unresolved::Lookup(failure.to_string().into());
            // A pod that was deleted a moment ago takes the right to read its claims with it.
            if !failure.is(http::StatusCode::FORBIDDEN) {
                self.failure = Some(failure);
            }
            Err(why)
        })
    }

    fn driver(&mut self, name: &DriverName) -> Result<Option<Arc<CSIDriver>>, Unresolved> {
        Ok(self.drivers.get(name.as_str()).cloned())
    }
}
