//! What passes between the ledger and the tasks.

use std::fmt;

use k8s_openapi::api::core::v1::{Node, Pod};
use k8s_openapi::api::storage::v1::CSIDriver;
use mountright_model::manifests::live::TokenRequest;
use mountright_model::{ObjectData, ObjectName, ObjectRef, PodUid};

use crate::cluster::claim::Lookup;
use crate::cluster::follow::Change;

/// Something that a pod refers to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    /// Each pod reads its claims itself, so that none is given a binding from before its time.
    Claim(PodUid, ObjectName),
    /// A ConfigMap or a Secret.
    Content(ObjectRef),
    Token(ObjectRef, TokenRequest),
}

/// What one task does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    Pods,
    Drivers,
    Node,
    Registration,
    Publication,
    Need(Need),
}

pub(super) enum News {
    Pods(Change<Pod>),
    Drivers(Change<CSIDriver>),
    Node(Option<Box<Node>>),
    Claim(Need, Lookup),
    /// The object's data, or `None` if it does not exist.
    Object(Need, Option<ObjectData>),
    /// Why a task fails, or `None` if it no longer does.
    Trouble(Topic, Option<String>),
}

#[derive(Debug, PartialEq)]
pub(super) enum Order {
    /// Reads it now, whether or not it is followed already.
    Follow(Need),
    Drop(Need),
}

impl Need {
    pub(super) fn object(&self) -> Option<&ObjectRef> {
        match self {
            Self::Content(object) | Self::Token(object, _) => Some(object),
            Self::Claim(..) => None,
        }
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pods => f.write_str("cannot read the pods"),
            Self::Drivers => f.write_str("cannot read the CSIDrivers"),
            Self::Node => f.write_str("cannot read the Node"),
            Self::Registration => f.write_str("cannot create the Node"),
            Self::Publication => f.write_str("cannot publish the node's CSI drivers"),
            Self::Need(Need::Claim(_, name)) => write!(f, "cannot read claim {name} or its volume"),
            Self::Need(Need::Content(object)) => write!(f, "cannot read {object}"),
            Self::Need(Need::Token(_, it)) => write!(f, "cannot get a token for pod {}", it.pod),
        }
    }
}
