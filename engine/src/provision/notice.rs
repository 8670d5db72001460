//! What the provisioner has to say to people.

use alloc::string::String;

use super::ClaimRef;

/// A line for the log and, if it is about an object, an event.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Notice {
    /// What it is about.
    pub about: About,
    /// The event's reason.
    pub reason: Reason,
    /// What happened.
    pub message: String,
}

/// What a [`Notice`] is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum About {
    /// No one object.
    Nothing,
    /// A claim.
    Claim(ClaimRef),
    /// A PersistentVolume.
    Volume {
        /// Its name.
        name: String,
        /// Its UID.
        uid: String,
    },
}

/// An event's reason. Where Kubernetes has a word for it, this is that word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[non_exhaustive]
pub enum Reason {
    /// The cloud has begun to make a volume.
    Provisioning,
    /// The PersistentVolume is made.
    ProvisioningSucceeded,
    /// The claim has no volume yet, and why.
    ProvisioningFailed,
    /// A volume that no PersistentVolume has taken is being deleted.
    ProvisioningCleanup,
    /// Such a volume could not be looked for, or deleted.
    ProvisioningCleanupFailed,
    /// The cloud has begun to extend the volume.
    Resizing,
    /// The volume has grown, and a node is to grow its filesystem.
    FileSystemResizeRequired,
    /// The volume has grown, and it has no filesystem.
    VolumeResizeSuccessful,
    /// The volume has not grown, and why.
    VolumeResizeFailed,
    /// The cloud has begun to delete the volume.
    VolumeDelete,
    /// The volume stays, though its PersistentVolume goes.
    VolumeRetained,
    /// The volume or its PersistentVolume is still there, and why.
    VolumeFailedDelete,
    /// An object could not be read.
    LookupFailed,
}

impl Reason {
    /// Whether something has gone wrong.
    pub fn is_warning(self) -> bool {
        matches!(
            self,
            Self::ProvisioningFailed
                | Self::ProvisioningCleanupFailed
                | Self::VolumeResizeFailed
                | Self::VolumeFailedDelete
                | Self::LookupFailed
        )
    }
}
