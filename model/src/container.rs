//! Where a pod's containers want its volumes, and how they are labelled.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::names::{Validity, text_type};
use crate::{Access, ContainerName, OuterName, RelativePath};

/// One container's use of its pod's volumes.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Container {
    /// Its `volumeMounts`, in the order written.
    pub mounts: Vec<VolumeMount>,
    /// Its `volumeDevices`: each volume and its path in the container.
    pub devices: Vec<(OuterName, String)>,
    /// The variables that its `subPathExpr`s name, as far as the pod itself gives their values.
    pub variables: BTreeMap<String, String>,
}

/// Leaves the variables' values out.
impl core::fmt::Debug for Container {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let mut fields = f.debug_struct("Container");
        fields.field("mounts", &self.mounts).field("devices", &self.devices).finish_non_exhaustive()
    }
}

/// One entry of a container's `volumeMounts`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct VolumeMount {
    /// The volume.
    pub volume: OuterName,
    /// Its absolute path in the container.
    pub destination: String,
    /// The entry's own `readOnly`. The volume may be read-only even so.
    pub access: Access,
    /// Whether the mounts below it are read-only too.
    pub recursive_read_only: RecursiveReadOnly,
    /// Which way later mounts below it travel.
    pub propagation: Propagation,
    /// The part of the volume that is wanted.
    pub part: Part,
}

impl VolumeMount {
    /// The whole of `volume`, writable, at `destination`.
    pub fn new(volume: OuterName, destination: String) -> Self {
        let (recursive_read_only, propagation, part) = Default::default();
        Self {
            volume,
            destination,
            access: Access::ReadWrite,
            recursive_read_only,
            propagation,
            part,
        }
    }
}

/// A mount's `recursiveReadOnly`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::EnumString,
)]
pub enum RecursiveReadOnly {
    /// Only the mount itself is read-only.
    #[default]
    Disabled,
    /// All of it is, where the kernel can do that.
    IfPossible,
    /// All of it must be.
    Enabled,
}

/// A mount's `mountPropagation`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::EnumString,
)]
pub enum Propagation {
    /// Neither way.
    #[default]
    None,
    /// Into the container.
    HostToContainer,
    /// Both ways.
    Bidirectional,
}

/// The part of a volume that a container mounts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Part {
    /// All of it.
    #[default]
    Whole,
    /// A `subPath`.
    Path(RelativePath),
    /// A `subPathExpr`, whose `$(NAME)`s have yet to be replaced.
    Expression(String),
}

/// One bind of a part of a volume, for one entry of a container's `volumeMounts`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SubPath {
    /// The container.
    pub container: ContainerName,
    /// The entry's position in its `volumeMounts`.
    pub index: usize,
    /// The part.
    pub path: RelativePath,
}

text_type!(
    /// An SELinux file label, `user:role:type:level`, that is safe inside a quoted mount option.
    Label,
    "SELinux label",
    check_label
);

fn check_label(text: &str) -> Validity {
    if !text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.,:".contains(c)) {
        Err("it may hold only letters, digits, `_`, `-`, `.`, `,` and `:`")
    } else if text.splitn(4, ':').filter(|part| !part.is_empty()).count() < 4 {
        Err("it must have the form user:role:type:level")
    } else {
        Ok(())
    }
}

/// What one container's SELinux options come to. Blank options come to nothing, and are left out.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ContainerLabel {
    /// The label that its files need.
    Label(Label),
    /// They make no label, for this reason.
    Untranslatable(Arc<str>),
}
