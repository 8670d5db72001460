//! What identifies a volume, on disk and in the cluster.

use alloc::format;
use alloc::string::String;
use core::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::names::{check_present, text_type};
use crate::{CinderId, DriverName, FileName, InnerName, NodeName, OuterName, PodUid, VolumeHandle};

/// The code responsible for a kind of volume, named as the kubelet names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Plugin {
    /// `kubernetes.io/empty-dir`.
    EmptyDir,
    /// `kubernetes.io/host-path`.
    HostPath,
    /// `kubernetes.io/configmap`.
    ConfigMap,
    /// `kubernetes.io/secret`.
    Secret,
    /// `kubernetes.io/downward-api`.
    DownwardApi,
    /// `kubernetes.io/projected`.
    Projected,
    /// `kubernetes.io/nfs`.
    Nfs,
    /// `kubernetes.io/local-volume`.
    Local,
    /// `kubernetes.io/local-volume` in block mode, whose folder is in a pod's `volumeDevices`.
    LocalBlock,
    /// `kubernetes.io/csi`.
    Csi,
    /// `kubernetes.io/csi` in block mode, whose folder is in a pod's `volumeDevices`.
    CsiBlock,
    /// `kubernetes.io/cinder`.
    Cinder,
    /// `kubernetes.io/cinder` in block mode, whose folder is in a pod's `volumeDevices`.
    CinderBlock,
    /// A folder found on disk that belongs to none of these.
    Unknown(FileName),
}

impl Plugin {
    const KNOWN: [Self; 10] = [
        Self::EmptyDir,
        Self::HostPath,
        Self::ConfigMap,
        Self::Secret,
        Self::DownwardApi,
        Self::Projected,
        Self::Nfs,
        Self::Local,
        Self::Csi,
        Self::Cinder,
    ];

    /// The plugin that owns the folder `name` in a pod's `volumes`.
    pub fn of_folder(name: FileName) -> Self {
        let known = Self::KNOWN.into_iter().find(|plugin| plugin.folder_text() == name.as_str());
        known.unwrap_or(Self::Unknown(name))
    }

    /// The plugins whose volumes are devices.
    pub const BLOCK: &[Self] = &[Self::LocalBlock, Self::CsiBlock, Self::CinderBlock];

    /// Whether its volumes are devices, and not filesystems.
    pub fn is_block(&self) -> bool {
        Self::BLOCK.contains(self)
    }

    /// The name of its folder in a pod's `volumes` or `volumeDevices`.
    pub fn folder(&self) -> FileName {
        FileName(self.folder_text().into())
    }

    fn folder_text(&self) -> &str {
        match self {
            Self::EmptyDir => "kubernetes.io~empty-dir",
            Self::HostPath => "kubernetes.io~host-path",
            Self::ConfigMap => "kubernetes.io~configmap",
            Self::Secret => "kubernetes.io~secret",
            Self::DownwardApi => "kubernetes.io~downward-api",
            Self::Projected => "kubernetes.io~projected",
            Self::Nfs => "kubernetes.io~nfs",
            Self::Local | Self::LocalBlock => "kubernetes.io~local-volume",
            Self::Csi | Self::CsiBlock => "kubernetes.io~csi",
            Self::Cinder | Self::CinderBlock => "kubernetes.io~cinder",
            Self::Unknown(name) => name.as_str(),
        }
    }
}

/// A plugin's folder, as a part of a path.
pub(crate) struct FolderOf<'a>(pub(crate) &'a Plugin);

impl crate::path::sealed::Sealed for FolderOf<'_> {}

impl crate::Component for FolderOf<'_> {
    fn text(&self) -> &str {
        self.0.folder_text()
    }
}

impl fmt::Display for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.folder_text().replace('~', "/"))
    }
}

/// One volume's place in one pod's folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Slot {
    /// The pod.
    pub pod: PodUid,
    /// The kind of volume.
    pub plugin: Plugin,
    /// The volume's name on disk.
    pub inner: InnerName,
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "volume {} of pod {}", self.inner, self.pod)
    }
}

/// The node-wide place of a volume that pods share.
///
/// It identifies the volume even when the record inside is lost, since it is made of folder names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum StageFolder {
    /// A local volume's, by the name of its PersistentVolume.
    Local(InnerName),
    /// A local block volume's, which holds a bind of the device for each pod.
    LocalBlock(InnerName),
    /// A CSI volume's.
    Csi {
        /// The driver.
        driver: DriverName,
        /// The SHA-256 of the volume's handle, in hexadecimal.
        digest: FileName,
    },
    /// A CSI block volume's, by the name of its PersistentVolume. Only its record names the volume.
    CsiBlock(InnerName),
    /// A Cinder volume's, in either mode.
    Cinder(CinderId),
}

impl StageFolder {
    /// Whether a CSI driver keeps the volume.
    pub fn is_csi(&self) -> bool {
        matches!(self, Self::Csi { .. } | Self::CsiBlock(_))
    }
}

impl fmt::Display for StageFolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(name) => write!(f, "local volume {name}"),
            Self::LocalBlock(name) => write!(f, "local block volume {name}"),
            Self::Csi { driver, digest } => write!(f, "CSI volume {driver}/{digest}"),
            Self::CsiBlock(name) => write!(f, "CSI block volume {name}"),
            Self::Cinder(id) => write!(f, "Cinder volume {id}"),
        }
    }
}

/// A volume as its CSI driver knows it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CsiVolume {
    /// The driver.
    pub driver: DriverName,
    /// The driver's name for the volume.
    pub handle: VolumeHandle,
}

impl CsiVolume {
    /// The volume that a pod declares inline under the name `outer`.
    pub fn inline(driver: DriverName, pod: &PodUid, outer: &OuterName) -> Self {
        let handle = format!("csi-{}", sha256_hex(&[pod.as_str(), outer.as_str()]));
        Self { driver, handle: VolumeHandle(handle.into()) }
    }

    /// Where it is staged as a filesystem.
    pub fn stage_folder(&self) -> StageFolder {
        let digest = FileName(sha256_hex(&[self.handle.as_str()]).into());
        StageFolder::Csi { driver: self.driver.clone(), digest }
    }

    /// Its name in a node's status.
    pub fn unique_name(&self) -> UniqueName {
        UniqueName(format!("{CSI_PREFIX}{}^{}", self.driver, self.handle).into())
    }

    /// The name of the VolumeAttachment that attaches it to `node`.
    pub fn attachment_name(&self, node: &NodeName) -> String {
        format!("csi-{}", sha256_hex(&[self.handle.as_str(), self.driver.as_str(), node.as_str()]))
    }
}

const CSI_PREFIX: &str = "kubernetes.io/csi/";

text_type!(
    /// A volume's name across the node, as a node's status spells it.
    UniqueName,
    "unique volume name",
    check_present
);

impl UniqueName {
    /// The CSI volume that this names, if it names one.
    pub fn csi_volume(&self) -> Option<CsiVolume> {
        let (driver, handle) = self.0.strip_prefix(CSI_PREFIX)?.split_once('^')?;
        Some(CsiVolume {
            driver: DriverName::new(driver).ok()?,
            handle: VolumeHandle::new(handle).ok()?,
        })
    }
}

pub(crate) fn sha256_hex(parts: &[&str]) -> String {
    let hasher = parts.iter().fold(Sha256::new(), |hasher, part| hasher.chain_update(part));
    format!("{:x}", hasher.finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn volume() -> CsiVolume {
        CsiVolume {
            driver: DriverName::new("attach.hostpath.csi.k8s.io").unwrap(),
            handle: VolumeHandle::new("vol-att").unwrap(),
        }
    }

    /// The expected names are those that kubelet 1.34 gave to the same volumes.
    #[test]
    fn derived_names_equal_the_kubelets() {
        assert_eq!(
            crate::layout::stage_dir(&volume().stage_folder()).as_str(),
            "plugins/kubernetes.io/csi/attach.hostpath.csi.k8s.io/\
             a4d82b15e2765cd806419353d1bc10c59443156d031b44e14b30899fc8b8a578"
        );
        assert_eq!(
            volume().attachment_name(&NodeName::new("lab").unwrap()),
            "csi-14898dadcd50293b025b04c9ae045532d0fd03bcc7d9b84ad379842673793d67"
        );
        let pod = PodUid::new("da604839-fe08-4102-8595-95841bac84ae").unwrap();
        let inline = CsiVolume::inline(volume().driver, &pod, &OuterName::new("v").unwrap());
        assert_eq!(
            inline.handle.as_str(),
            "csi-3e8fc5aaa04a4d0f90db56a9ab69b88f36a6214ceadbd3528d5584bfb8cf563d"
        );
    }

    #[test]
    fn a_unique_name_gives_its_volume_back() {
        let name = volume().unique_name();
        assert_eq!(name.as_str(), "kubernetes.io/csi/attach.hostpath.csi.k8s.io^vol-att");
        assert_eq!(name.csi_volume(), Some(volume()));
        assert_eq!(UniqueName::new("kubernetes.io/iscsi/x").unwrap().csi_volume(), None);
    }
}
