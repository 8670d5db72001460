//! The kinds of volume that a world can have, and their traits.

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Kind {
    EmptyDir,
    Memory,
    HostPath,
    ConfigMap,
    Secret,
    DownwardApi,
    Projected,
    Nfs,
    LocalDirectory,
    LocalDisk,
    LocalBlock,
    Csi,
    CsiAttached,
    CsiInline,
    CsiBlock,
    CsiBlockAttached,
    Cinder,
    CinderBlock,
}

impl Kind {
    pub(crate) fn has_content(self) -> bool {
        self.has_object() || self == Self::DownwardApi
    }

    pub(crate) fn has_object(self) -> bool {
        matches!(self, Self::ConfigMap | Self::Secret | Self::Projected)
    }

    pub(crate) fn is_on_disk(self) -> bool {
        matches!(self, Self::LocalDisk | Self::LocalBlock)
    }

    pub(crate) fn is_shared(self) -> bool {
        matches!(self, Self::LocalDirectory | Self::LocalDisk | Self::LocalBlock)
            || self.is_shared_csi()
            || self.is_cinder()
    }

    pub(crate) fn is_cinder(self) -> bool {
        matches!(self, Self::Cinder | Self::CinderBlock)
    }

    /// Whether the engine formats, mounts and grows its disk itself.
    pub(crate) fn has_own_filesystem(self) -> bool {
        matches!(self, Self::LocalDisk | Self::Cinder)
    }

    pub(crate) fn is_shared_csi(self) -> bool {
        matches!(self, Self::Csi | Self::CsiAttached | Self::CsiBlock | Self::CsiBlockAttached)
    }

    pub(crate) fn is_csi(self) -> bool {
        self.is_shared_csi() || self == Self::CsiInline
    }

    pub(crate) fn is_attached(self) -> bool {
        matches!(self, Self::CsiAttached | Self::CsiBlockAttached)
    }

    pub(crate) fn is_block(self) -> bool {
        matches!(
            self,
            Self::LocalBlock | Self::CsiBlock | Self::CsiBlockAttached | Self::CinderBlock
        )
    }
}

/// What sets a volume apart from the plainest of its kind.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Trait {
    /// `ReadWriteOncePod`.
    OnePodOnly,
    MountOptions,
    /// Its pods ask for it a second time, under another name and read-only.
    TwoNames,
    /// Its pods have an `fsGroup`.
    FsGroup,
    /// Its pods mount a part of it too.
    SubPath,
    /// It has a capacity, which its second form raises.
    Sized,
    /// A host path that is a file.
    File,
    /// A host path that is made on demand.
    OrCreate,
    /// Its object or host path does not exist at first.
    Missing,
    Optional,
    /// Chosen keys at nested paths, and another volume mounted inside.
    Items,
    /// A disk of zeros. Without this or the next three, a disk has a filesystem and data.
    Blank,
    /// A disk that holds no data, reads as noise, and is vouched for.
    VouchedNoise,
    DamagedSuperblock,
    Unreadable,
    /// Its driver lacks `STAGE_UNSTAGE_VOLUME`.
    NoStaging,
    /// Its pods have an `fsGroup`, which its driver applies as it mounts.
    MountGroup,
    /// Its driver does not expand volumes on nodes.
    NoExpansion,
    /// Its driver will not expand it under running containers.
    OfflineExpansion,
    /// Its driver has `requiresRepublish`.
    Republish,
    /// Its object is a service account token, which it projects or its driver is given.
    Token,
    /// The kubelet that left it was killed while a pod's mount or link was all that was missing.
    HalfUndone,
}

impl Trait {
    pub(crate) fn suits(self, kind: Kind) -> bool {
        match self {
            Self::OnePodOnly | Self::TwoNames => kind.is_shared(),
            Self::MountOptions => kind == Kind::Nfs || (kind.is_shared() && !kind.is_block()),
            Self::FsGroup => !matches!(kind, Kind::HostPath | Kind::Nfs) && !kind.is_block(),
            Self::SubPath => !kind.is_block(),
            Self::File | Self::OrCreate => kind == Kind::HostPath,
            Self::Missing => kind == Kind::HostPath || kind.has_object(),
            Self::Optional | Self::Items => kind.has_object(),
            Self::Sized => kind.has_own_filesystem() || kind.is_shared_csi(),
            Self::NoStaging | Self::NoExpansion | Self::OfflineExpansion => kind.is_shared_csi(),
            Self::MountGroup => kind.is_csi() && !kind.is_block(),
            Self::Republish => kind.is_csi(),
            Self::Token => kind.is_csi() || kind == Kind::Projected,
            // No kubelet of today leaves a Cinder volume.
            Self::HalfUndone if kind.is_cinder() => false,
            Self::HalfUndone => kind.is_block() || (kind.is_shared() && !kind.is_csi()),
            Self::Blank | Self::VouchedNoise | Self::DamagedSuperblock | Self::Unreadable => {
                kind.has_own_filesystem()
            }
        }
    }
}
