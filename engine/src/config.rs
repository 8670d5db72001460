//! What stays fixed while the engine runs.

use alloc::collections::BTreeSet;

use mountright_model::{NodeName, SourceId};
use serde::{Deserialize, Serialize};

use crate::{Guards, Selinux};

/// What stays fixed while the engine runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Config {
    /// This node's name, which goes into CSI records.
    pub node: NodeName,
    /// Every source of pods, `cluster` included.
    pub sources: BTreeSet<SourceId>,
    /// The source that is an API server. Without one the node is standalone: it reports nothing,
    /// and no controller attaches volumes to it.
    pub cluster: Option<SourceId>,
    /// Who attaches disks to the node.
    pub attacher: Attacher,
    /// Which volumes are mounted with their pod's SELinux label.
    pub selinux: Selinux,
    /// The precautions in force. Only a simulator has reason to switch any off.
    pub guards: Guards,
    /// What the engine may do to the root.
    #[serde(default, skip_serializing_if = "Mandate::is_manage")]
    pub mandate: Mandate,
}

/// What the engine may do to a root.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Mandate {
    /// Everything: the root is its own.
    #[default]
    Manage,
    /// Remove what no pod wants, while the root's own manager is stopped. It sets nothing up, leaves
    /// the folder of every listed pod in place, and writes nothing to the cluster.
    Clean,
    /// The same while that manager runs, and only in the folders of pods that are gone for good.
    CleanBeside,
}

impl Mandate {
    pub(crate) fn is_manage(&self) -> bool {
        *self == Self::Manage
    }
}

/// Who attaches disks. Kubernetes allows one choice for each node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Attacher {
    /// The attach/detach controller, which serves CSI volumes.
    Controller,
    /// The node itself, which serves Cinder volumes.
    Node,
}

impl Config {
    /// A standalone node with no sources yet and every guard on.
    pub fn new(node: NodeName) -> Self {
        Self {
            node,
            sources: BTreeSet::new(),
            cluster: None,
            attacher: Attacher::Controller,
            selinux: Selinux::Off,
            guards: Guards::default(),
            mandate: Mandate::Manage,
        }
    }
}
