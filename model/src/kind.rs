//! The kinds of volume, and what each needs to be told.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use core::fmt;

use serde::{Deserialize, Serialize};

use crate::names::{Validity, text_type};
use crate::{Attach, CinderId, CsiVolume, FsType, ObjectRef, Path, Payload, Plugin, RelativePath};

/// The kinds of volume.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum VolumeKind {
    /// Scratch space that lives as long as the pod.
    EmptyDir(Medium),
    /// A path on the host, used in place.
    HostPath(HostPath),
    /// Keys of ConfigMaps and Secrets, and facts about the pod, as files.
    Content(Content),
    /// A directory or a block device on this node.
    Local(Local),
    /// A block device on this node, given to pods as it is.
    LocalBlock(Path),
    /// An NFS export, mounted once for each pod.
    Nfs(NfsExport),
    /// A filesystem that a CSI driver mounts.
    Csi(Csi),
    /// A block device that a CSI driver publishes, given to pods as it is.
    CsiBlock(Csi),
    /// A filesystem on a Cinder volume, which the node attaches itself.
    Cinder(Cinder),
    /// A Cinder volume, given to pods as it is.
    CinderBlock(CinderId),
}

impl VolumeKind {
    /// What its CSI driver is told, if it has one.
    pub fn csi(&self) -> Option<&Csi> {
        if let Self::Csi(csi) | Self::CsiBlock(csi) = self { Some(csi) } else { None }
    }

    /// The Cinder volume that it is on, if it is on one.
    pub fn cinder(&self) -> Option<&CinderId> {
        if let Self::Cinder(Cinder { id, .. }) | Self::CinderBlock(id) = self {
            Some(id)
        } else {
            None
        }
    }

    /// The plugin responsible for it.
    pub fn plugin(&self) -> Plugin {
        match self {
            Self::EmptyDir(_) => Plugin::EmptyDir,
            Self::HostPath(_) => Plugin::HostPath,
            Self::Content(content) => match content.kind {
                ContentKind::ConfigMap => Plugin::ConfigMap,
                ContentKind::Secret => Plugin::Secret,
                ContentKind::DownwardApi => Plugin::DownwardApi,
                ContentKind::Projected => Plugin::Projected,
            },
            Self::LocalBlock(_) => Plugin::LocalBlock,
            Self::Nfs(_) => Plugin::Nfs,
            Self::Local(_) => Plugin::Local,
            Self::Csi(_) => Plugin::Csi,
            Self::CsiBlock(_) => Plugin::CsiBlock,
            Self::Cinder(_) => Plugin::Cinder,
            Self::CinderBlock(_) => Plugin::CinderBlock,
        }
    }
}

/// What holds a pod's own files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Medium {
    /// The root's filesystem.
    Disk,
    /// A tmpfs.
    Memory {
        /// Its size in bytes, or the kernel's default.
        size: Option<u64>,
    },
}

/// A hostPath volume.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HostPath {
    /// The path.
    pub path: Path,
    /// What must be there.
    pub expected: HostPathType,
}

/// What a hostPath volume demands of its path.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::EnumString,
)]
#[non_exhaustive]
pub enum HostPathType {
    /// Nothing.
    #[default]
    #[strum(serialize = "")]
    Unchecked,
    /// A directory, which is made with its parents if missing.
    DirectoryOrCreate,
    /// A directory.
    Directory,
    /// A file, which is made if missing. Its directory must exist.
    FileOrCreate,
    /// A file.
    File,
    /// A Unix socket.
    Socket,
    /// A character device.
    CharDevice,
    /// A block device.
    BlockDevice,
}

/// How a pod declares a volume of files, which decides its folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ContentKind {
    /// `configMap`.
    ConfigMap,
    /// `secret`.
    Secret,
    /// `downwardAPI`.
    DownwardApi,
    /// `projected`.
    Projected,
}

/// A volume of files that we write.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Content {
    /// How the pod declares it.
    pub kind: ContentKind,
    /// Its files.
    pub payload: Payload,
    /// What holds them.
    pub medium: Medium,
    /// Where containers mount other volumes inside this one. They get it read-only, so the
    /// mount points must exist beforehand.
    pub nested_mounts: BTreeSet<RelativePath>,
}

impl Content {
    /// `payload` on `medium`, with nothing mounted inside.
    pub fn new(kind: ContentKind, payload: Payload, medium: Medium) -> Self {
        Self { kind, payload, medium, nested_mounts: BTreeSet::new() }
    }
}

/// A local volume.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Local {
    /// A directory or a block device on the host.
    pub path: Path,
    /// The filesystem that a device has or gets.
    pub filesystem: FsType,
    /// What the operator says of a device that has no signature.
    pub provenance: Provenance,
}

impl Local {
    /// The directory or ext4 device at `path`.
    pub fn new(path: Path) -> Self {
        Self { path, filesystem: FsType::ext4(), provenance: Provenance::Unknown }
    }
}

/// A filesystem on a Cinder volume.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cinder {
    /// The volume.
    pub id: CinderId,
    /// The filesystem that it has or gets.
    pub filesystem: FsType,
    /// What the operator says of it if it has no signature.
    pub provenance: Provenance,
}

impl Cinder {
    /// An ext4 on the volume `id`.
    pub fn new(id: CinderId) -> Self {
        Self { id, filesystem: FsType::ext4(), provenance: Provenance::Unknown }
    }

    /// The disk that it is while it is attached as `device`.
    pub fn at(&self, device: Path) -> Local {
        Local { path: device, filesystem: self.filesystem.clone(), provenance: self.provenance }
    }
}

/// What the operator says of a disk on which no signature is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Provenance {
    /// Nothing: it is formatted only if it reads as zeros.
    Unknown,
    /// It holds no data, though it may read as noise.
    VouchedBlank,
}

text_type!(
    /// An NFS server's name or address, which no tool can take for an option.
    NfsServer,
    "NFS server",
    check_server
);

fn check_server(text: &str) -> Validity {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:%".contains(c));
    if is_plain && text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == ':') {
        Ok(())
    } else {
        Err("it must be a host name or an IP address")
    }
}

/// An NFS export. It is shown as `mount` takes it: `server:/path`, with IPv6 in brackets.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NfsExport {
    /// The server.
    pub server: NfsServer,
    /// The absolute path on it.
    pub path: Path,
}

impl fmt::Display for NfsExport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { server, path } = self;
        if server.as_str().contains(':') {
            write!(f, "[{server}]:{path}")
        } else {
            write!(f, "{server}:{path}")
        }
    }
}

/// Whether a volume can be given an SELinux label as it is mounted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ContextMount {
    /// Its driver says so, with `seLinuxMount: true`.
    Supported,
    /// It cannot.
    Unsupported,
}

/// A CSI volume.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Csi {
    /// Its driver and handle.
    pub volume: CsiVolume,
    /// Whether its driver attaches volumes. An inline volume is never attached.
    pub attach: Attach,
    /// Whether its driver takes a `context` option.
    pub context_mount: ContextMount,
    /// The filesystem to ask for.
    pub filesystem: Option<FsType>,
    /// Its volume context.
    pub attributes: BTreeMap<String, String>,
    /// The Secret to pass when staging.
    pub stage_secret: Option<ObjectRef>,
    /// The Secret to pass when publishing.
    pub publish_secret: Option<ObjectRef>,
    /// The Secret to pass when expanding.
    pub expand_secret: Option<ObjectRef>,
    /// What publishing adds to the volume context, for a driver that asks about the pod.
    pub pod_context: BTreeMap<String, String>,
    /// The service account tokens to pass when publishing, by audience.
    pub tokens: BTreeMap<String, ObjectRef>,
    /// The pod's `fsGroup`, for a driver that applies it as it mounts.
    pub mount_group: Option<u32>,
    /// Whether it is published again and again.
    pub republish: Republish,
}

/// A CSIDriver's `requiresRepublish`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Republish {
    /// A volume is published once.
    Never,
    /// The call is repeated while the pod lives, so that the driver can refresh the content.
    Periodically,
}

impl Csi {
    /// `volume`, with no parameters.
    pub fn new(volume: CsiVolume, attach: Attach) -> Self {
        let attributes = BTreeMap::new();
        Self {
            volume,
            attach,
            context_mount: ContextMount::Unsupported,
            filesystem: None,
            attributes,
            stage_secret: None,
            publish_secret: None,
            expand_secret: None,
            pod_context: BTreeMap::new(),
            tokens: BTreeMap::new(),
            mount_group: None,
            republish: Republish::Never,
        }
    }

    /// The Secrets and tokens that its driver is given.
    pub fn objects(&self) -> impl Iterator<Item = &ObjectRef> {
        let secrets = [&self.stage_secret, &self.publish_secret, &self.expand_secret];
        secrets.into_iter().flatten().chain(self.tokens.values())
    }
}
