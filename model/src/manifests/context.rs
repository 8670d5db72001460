//! What resolving a pod needs beyond the manifests.

use super::prelude::*;
use crate::{NodeName, SourceId};

/// Where pods come from, and the node that they are resolved for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Context {
    /// The source that holds the pods' ConfigMaps and Secrets.
    pub source: SourceId,
    /// The node's name. A PersistentVolume's node affinity is checked only if it is given.
    pub node_name: Option<NodeName>,
    /// The node's labels, if they are known. Otherwise only its name counts for affinity.
    pub node_labels: Option<BTreeMap<String, String>>,
    /// The node's allocatable memory in bytes, which caps every tmpfs.
    pub allocatable_memory: Option<u64>,
    /// Its allocatable CPU in thousandths of a core. The downward API gives this, like the memory
    /// and the storage, for a limit that is not set.
    pub allocatable_cpu_millis: Option<u64>,
    /// Its allocatable ephemeral storage in bytes.
    pub allocatable_storage: Option<u64>,
    /// What becomes of a volume that needs an object which the files lack.
    pub missing: Missing,
}

impl Context {
    /// A node of which nothing is known, and which stands in for nothing.
    pub fn new(source: SourceId) -> Self {
        Self {
            source,
            node_name: None,
            node_labels: None,
            allocatable_memory: None,
            allocatable_cpu_millis: None,
            allocatable_storage: None,
            missing: Missing::default(),
        }
    }
}

/// What becomes of a volume whose claim is absent or has no PersistentVolume.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Missing {
    /// It is unresolved.
    #[default]
    Unresolved,
    /// It is an attachable CSI volume, the same one for every pod that names the claim.
    StandIn,
}
