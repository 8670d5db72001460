//! The Kubernetes objects that the provisioner reads, as far as it reads them.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use mountright_model::{CinderId, ObjectName};

/// An object's labels.
pub type Labels = BTreeMap<String, String>;

/// One claim, as distinct from any other that has had its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClaimRef {
    /// Its name.
    pub name: ObjectName,
    /// Its UID.
    pub uid: String,
}

impl ClaimRef {
    /// The name of the PersistentVolume that is made for it. The API server lets only one object
    /// have that name, which is what decides between two volumes.
    pub fn volume_name(&self) -> String {
        format!("pvc-{}", self.uid)
    }
}

/// What a write must find unchanged. It is only ever handed back, so a simulator can leave it empty
/// and compare the objects.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Revision(pub String);

/// Whether an object has been asked to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Life {
    /// It has not.
    Live,
    /// It is deleted, and only its finalizers keep it.
    Terminating,
}

/// A claim's `volumeMode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VolumeMode {
    /// It is mounted.
    Filesystem,
    /// It is a raw device.
    Block,
}

/// Something that a claim may ask for and that this provisioner cannot give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "camelCase")]
#[non_exhaustive]
pub enum Feature {
    /// A `selector`, even an empty one.
    Selector,
    /// A `dataSource` or a `dataSourceRef`.
    DataSource,
    /// A `volumeAttributesClassName`.
    VolumeAttributesClassName,
}

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Claim {
    /// Which one it is.
    pub id: ClaimRef,
    /// Its `resourceVersion`.
    pub revision: Revision,
    /// Whether it is deleted.
    pub life: Life,
    /// The provisioner that Kubernetes has handed it to, having found no volume that fits.
    pub provisioner: Option<String>,
    /// Its storage class.
    pub class: String,
    /// The node that the scheduler has chosen for its first pod.
    pub selected_node: Option<String>,
    /// Its `accessModes`.
    pub access_modes: Vec<String>,
    /// Its `volumeMode`.
    pub mode: VolumeMode,
    /// What else it asks for.
    pub features: BTreeSet<Feature>,
    /// The bytes that it asks for.
    pub request: u64,
    /// Its PersistentVolume. Once set, this never changes.
    pub volume_name: Option<String>,
    /// The bytes that its status gives, once it is bound.
    pub capacity: Option<u64>,
    /// The bytes that its status asks a node to grow the filesystem to.
    pub node_resize: Option<u64>,
}

/// What becomes of a volume whose claim is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
pub enum ReclaimPolicy {
    /// It is deleted.
    Delete,
    /// It stays.
    Retain,
}

/// A PersistentVolume.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PersistentVolume {
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
    /// Its `resourceVersion`.
    pub revision: Revision,
    /// Whether it is deleted.
    pub life: Life,
    /// Its finalizers.
    pub finalizers: Vec<String>,
    /// Its [`PROVISIONED_BY`](super::PROVISIONED_BY) annotation.
    pub provisioner: Option<String>,
    /// Its Cinder volume, if it is of that kind.
    pub cinder: Option<CinderId>,
    /// Its capacity in bytes.
    pub capacity: u64,
    /// Its reclaim policy.
    pub policy: ReclaimPolicy,
    /// Its `claimRef`, if that has a UID.
    pub claim: Option<ClaimRef>,
    /// Whether its phase is `Released`.
    pub is_released: bool,
}

/// When a class's claims get their volumes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binding {
    /// At once.
    Immediate,
    /// When the scheduler has chosen a node.
    WaitForFirstConsumer,
}

/// A StorageClass.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Class {
    /// Its `provisioner`.
    pub provisioner: String,
    /// Its `parameters`.
    pub parameters: BTreeMap<String, String>,
    /// Its `reclaimPolicy`.
    pub policy: ReclaimPolicy,
    /// Its `volumeBindingMode`.
    pub binding: Binding,
    /// Its `mountOptions`.
    pub mount_options: Vec<String>,
    /// Each expression of its `allowedTopologies`: a label, and the values allowed.
    pub topologies: Vec<(String, Vec<String>)>,
}
