//! The provisioner: the decisions that give a claim a Cinder volume, extend it, and delete it.
//!
//! It has the same two layers as the node's engine. A [`Provisioner`] takes [`Input`]s and answers
//! with [`Command`]s. An [`Operation`] is a sequence of [`Call`]s, each one request to the API
//! server or the cloud. A watch only says where to look: every operation reads afresh all that it
//! acts on. So any number of provisioners may run at once, and each may be killed at any moment.

mod call;
mod config;
mod controller;
mod create;
mod extend;
mod io;
mod notice;
mod objects;
mod operation;
mod reclaim;
mod request;
mod strays;
pub mod tags;
#[cfg(test)]
mod tests;
mod zone;

pub use self::call::{Call, NewPersistentVolume, Reply};
pub use self::config::{Config, Guard, Topology};
pub use self::controller::{Command, Input, Provisioner};
pub use self::notice::{About, Notice, Reason};
pub use self::objects::{
    Binding, Claim, ClaimRef, Class, Feature, Labels, Life, PersistentVolume, ReclaimPolicy,
    Revision, VolumeMode,
};
pub use self::operation::{Operation, Report, Step, Subject};

/// What a storage class names as its `provisioner`.
pub const NAME: &str = "mountright/cinder";
/// Keeps a PersistentVolume until its Cinder volume is deleted or given up.
pub const FINALIZER: &str = "mountright/cinder-volume";
/// The annotation that names a PersistentVolume's provisioner. Kubernetes leaves deletion to it.
pub const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

const GIB: u64 = 1 << 30;
