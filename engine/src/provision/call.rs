//! What an operation asks of its interpreter.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use mountright_model::{CinderId, CloudCall, CloudReply, ObjectName};

use super::{Claim, ClaimRef, Class, Labels, PersistentVolume, ReclaimPolicy, VolumeMode};

/// One request, made once.
///
/// A read is from the API server's store, never from a cache, and answers `Absent` only if there
/// certainly is no such object. A write to an object answers `Done`. It fails with `Changed` unless
/// the object is still as it was read, or with `NotFound` if it is gone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    /// Answers `Cloud`.
    Cloud(CloudCall),
    /// Answers `Region`. It is no request: the client knows it from an earlier call to the cloud.
    ReadRegion,
    /// Answers `Claim` or `Absent`.
    ReadClaim(ObjectName),
    /// Answers `Volume` or `Absent`.
    ReadVolume(String),
    /// Answers `Class` or `Absent`.
    ReadClass(String),
    /// Answers `Nodes`.
    ListNodes,
    /// Answers `Done`. Fails with `Changed` if the name is taken.
    CreateVolume(Box<NewPersistentVolume>),
    /// Sets a PersistentVolume's capacity, in bytes.
    SetCapacity(Box<PersistentVolume>, u64),
    /// Takes [`FINALIZER`](super::FINALIZER) off a PersistentVolume.
    RemoveFinalizer(Box<PersistentVolume>),
    /// Deletes a PersistentVolume, which stays for as long as it has finalizers.
    DeleteVolume(Box<PersistentVolume>),
    /// Says in a claim's status that a node is to grow its filesystem to this many bytes.
    AskNodeToResize(Box<Claim>, u64),
    /// Sets a claim's capacity, in bytes.
    FinishResize(Box<Claim>, u64),
}

/// The answer to a [`Call`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reply {
    /// It is written.
    Done,
    /// There is no such object.
    Absent,
    /// The cloud's answer.
    Cloud(CloudReply),
    /// The cloud's region, which may be empty.
    Region(String),
    /// A claim.
    Claim(Box<Claim>),
    /// A PersistentVolume.
    Volume(Box<PersistentVolume>),
    /// A storage class.
    Class(Box<Class>),
    /// Every node's labels, by its name.
    Nodes(BTreeMap<String, Labels>),
}

/// A PersistentVolume to be made.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct NewPersistentVolume {
    /// Its name.
    pub name: String,
    /// Its labels.
    pub labels: Labels,
    /// Its annotations.
    pub annotations: BTreeMap<String, String>,
    /// Its finalizers.
    pub finalizers: Vec<String>,
    /// The claim that it is reserved for.
    pub claim: ClaimRef,
    /// Its storage class.
    pub class: String,
    /// Its Cinder volume.
    pub cinder: CinderId,
    /// Its capacity in bytes.
    pub capacity: u64,
    /// Its `accessModes`.
    pub access_modes: Vec<String>,
    /// Its `volumeMode`.
    pub mode: VolumeMode,
    /// Its filesystem, if the class names one.
    pub fs_type: Option<String>,
    /// Its `mountOptions`.
    pub mount_options: Vec<String>,
    /// Its reclaim policy.
    pub policy: ReclaimPolicy,
    /// A node must have all the labels of one of these, if there are any.
    pub affinity: Vec<Labels>,
}

/// What is asked for, as words that can follow "cannot".
impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cloud(CloudCall::Read(id)) => write!(f, "read volume {id}"),
            Self::Cloud(CloudCall::FindTagged(key, _)) => write!(f, "list volumes by {key}"),
            Self::Cloud(CloudCall::Create(new)) => {
                write!(f, "create a volume of {} GiB", new.gibibytes)
            }
            Self::Cloud(CloudCall::Tag(id, _)) => write!(f, "tag volume {id}"),
            Self::Cloud(CloudCall::Extend(id, size)) => {
                write!(f, "extend volume {id} to {size} GiB")
            }
            Self::Cloud(CloudCall::Delete(id)) => write!(f, "delete volume {id}"),
            Self::Cloud(_) => f.write_str("call the cloud"),
            Self::ReadRegion => f.write_str("learn the region"),
            Self::ReadClaim(name) => write!(f, "read claim {name}"),
            Self::ReadVolume(name) => write!(f, "read PersistentVolume {name}"),
            Self::ReadClass(name) => write!(f, "read storage class {name}"),
            Self::ListNodes => f.write_str("list the nodes"),
            Self::CreateVolume(new) => {
                write!(f, "create PersistentVolume {} for volume {}", new.name, new.cinder)
            }
            Self::SetCapacity(it, _) => write!(f, "raise the capacity of {}", it.name),
            Self::RemoveFinalizer(it) => write!(f, "remove the finalizer of {}", it.name),
            Self::DeleteVolume(it) => write!(f, "delete PersistentVolume {}", it.name),
            Self::AskNodeToResize(it, _) => write!(f, "ask a node to resize claim {}", it.id.name),
            Self::FinishResize(it, _) => write!(f, "raise the capacity of claim {}", it.id.name),
        }
    }
}
