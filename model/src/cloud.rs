//! OpenStack's block storage and compute services, as far as volumes go.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::{CinderId, InstanceId};

/// One request. A client makes it once, and fails with `Refused` if the cloud says no, `NotFound`
/// if it lacks what is named, `NoSpace` at a quota, `Unavailable` if it was never asked, and
/// `Uncertain` if the request may have been accepted.
///
/// An accepted change is only begun, and may yet fail without a word.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum CloudCall {
    /// Answers `Volume` or `Absent`.
    Read(CinderId),
    /// Answers `Volumes`: all whose metadata has this key with this value, through every page, and
    /// perhaps others.
    FindTagged(String, String),
    /// Sets these keys of the metadata, and leaves the others. Answers `Accepted`, and is done by
    /// then.
    Tag(CinderId, BTreeMap<String, String>),
    /// Answers `Volume`. Each call makes another volume.
    Create(NewVolume),
    /// Asks for this many GiB. Answers `Accepted`.
    Extend(CinderId, u64),
    /// Answers `Accepted`. Fails with `Refused` while the volume is attached or busy.
    Delete(CinderId),
    /// Answers `Attachments`, which lists a volume before it is attached and for a moment after it
    /// is detached. An instance that is not found is a failure, never an empty list.
    ListAttachments(InstanceId),
    /// Answers `Accepted`.
    Attach(CinderId, InstanceId),
    /// Answers `Accepted`.
    Detach(CinderId, InstanceId),
}

/// The answer to a [`CloudCall`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum CloudReply {
    /// The change has begun.
    Accepted,
    /// There is no such volume.
    Absent,
    /// One volume.
    Volume(CloudVolume),
    /// Some volumes.
    Volumes(Vec<CloudVolume>),
    /// The volumes that the compute service lists for an instance.
    Attachments(BTreeSet<CinderId>),
}

/// A volume to be made.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NewVolume {
    /// Its name, which need not be unique.
    pub name: String,
    /// Its size.
    pub gibibytes: u64,
    /// Its type, if not the cloud's default.
    pub volume_type: Option<String>,
    /// Its availability zone, if the cloud is not to choose.
    pub zone: Option<String>,
    /// Its metadata.
    pub tags: BTreeMap<String, String>,
}

/// A volume as the block storage service tells of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CloudVolume {
    /// Its identity.
    pub id: CinderId,
    /// Its name.
    pub name: String,
    /// What is happening to it.
    pub status: CloudStatus,
    /// Its size.
    pub gibibytes: u64,
    /// Its availability zone, which may be empty.
    pub zone: String,
    /// Its metadata.
    pub tags: BTreeMap<String, String>,
    /// The instances whose attachment of it is complete.
    pub holders: BTreeSet<InstanceId>,
}

/// A volume's `status`.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum CloudStatus {
    /// It is being made.
    Creating,
    /// It is attached nowhere.
    Available,
    /// An attachment is about to begin.
    Reserved,
    /// An attachment is under way.
    Attaching,
    /// It is attached.
    #[strum(serialize = "in-use")]
    InUse,
    /// A detachment is under way.
    Detaching,
    /// It is growing.
    Extending,
    /// It is being deleted.
    Deleting,
    /// It could not be made, or is in any error state but the next two.
    Error,
    /// It could not grow, and stays so until an administrator resets it.
    ErrorExtending,
    /// It could not be deleted, likewise.
    ErrorDeleting,
    /// Something else is being done to it, such as a backup.
    Busy,
}

/// Who has a volume attached, from one instance's point of view.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Holder {
    /// No instance.
    Nobody,
    /// This instance, and perhaps others too.
    ThisInstance,
    /// Not this one, but that.
    Another(InstanceId),
}

impl CloudVolume {
    /// Who has it attached, as `instance` sees it.
    pub fn holder(&self, instance: &InstanceId) -> Holder {
        if self.holders.contains(instance) {
            Holder::ThisInstance
        } else {
            self.holders.first().cloned().map_or(Holder::Nobody, Holder::Another)
        }
    }
}
