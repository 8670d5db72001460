//! An API server, used with a node's identity: a source of pods, and what effects read and write.

pub(crate) mod api;
mod attachment;
mod claim;
mod drivers;
pub(crate) mod events;
pub(crate) mod follow;
mod kubeconfig;
mod lanes;
mod node;
pub(crate) mod retry;
mod snapshot;
mod source;
mod token;
mod volumes;

use std::sync::{Arc, Mutex};

use mountright_model::NodeName;

use self::api::Api;
use self::events::Outbox;
pub(crate) use self::events::{Involved, Notice, Severity};
pub(crate) use self::kubeconfig::Kubeconfig;
use self::node::Reading;
pub(crate) use self::snapshot::Snapshot;
pub(crate) use self::source::ApiSource;

/// The name that pods' folders record as their source.
pub(crate) const SOURCE: &str = "api";

/// Marks the server's copy of a static pod. Its value is the UID of the pod that runs.
const MIRROR: &str = "kubernetes.io/config.mirror";

/// One node's view of its cluster. Clones share a connection pool. Each call is made once, and
/// blocks the thread that makes it.
#[derive(Clone)]
pub(crate) struct Cluster {
    api: Api,
    node: NodeName,
    /// What the next write of `volumesInUse` must find unchanged.
    reading: Arc<Mutex<Option<Reading>>>,
    outbox: Arc<Outbox>,
}

impl Cluster {
    /// Makes no request. It starts a thread, so the signal mask must be set.
    pub(crate) fn new(kubeconfig: Kubeconfig, node: NodeName) -> Result<Self, String> {
        let api = Api::new(kubeconfig)?;
        let outbox = Outbox::start(api.clone(), node.clone()).into();
        Ok(Self { api, node, reading: Arc::default(), outbox })
    }

    /// Queues an event, and never blocks. Repeats are folded, and a flood is dropped.
    pub(crate) fn post_event(&self, notice: Notice) {
        self.outbox.offer(notice);
    }
}

impl std::fmt::Debug for Cluster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Cluster").field(&self.node).finish()
    }
}
