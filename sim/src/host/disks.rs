//! Block devices: a name, an identity and a content, each of which can change without the others.

use mountright_model::{Disk, DiskContent, DiskId, ErrorKind, FsType, MountOptions, Path};

use super::{Extent, Fs, Harm, Host, Location, Mount, Node};

/// What a probe of a disk reads. Whether it holds data is another matter: see [`Host::holds_data`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Surface {
    Reads(DiskContent),
    Unreadable,
}

impl Host {
    pub(crate) fn disk_at(&self, device: &Path) -> Option<&DiskId> {
        if let Node::Device(id) = self.node(device)? { Some(id) } else { None }
    }

    pub(crate) fn holds_data(&self, disk: &DiskId) -> bool {
        self.tree(&Location::top(Fs::Disk(disk.clone()))).any(|(_, node)| node.is_precious())
    }

    pub(crate) fn probe(&self, device: &Path) -> Result<(DiskId, DiskContent), ErrorKind> {
        let id = self.disk_at(device).ok_or(ErrorKind::NotFound)?;
        match &self.disks[id] {
            Surface::Reads(content) => Ok((id.clone(), content.clone())),
            Surface::Unreadable => Err(ErrorKind::Other),
        }
    }

    /// The disk's content, if its device name is still its own.
    pub(super) fn verify(&self, disk: &Disk) -> Result<DiskContent, ErrorKind> {
        let (id, content) = self.probe(&disk.device)?;
        if id == disk.id { Ok(content) } else { Err(ErrorKind::Changed) }
    }

    pub(super) fn format(
        &mut self,
        disk: &Disk,
        expected: &DiskContent,
        filesystem: &FsType,
        extent: Extent,
    ) -> Result<(), ErrorKind> {
        if self.verify(disk)? != *expected {
            return Err(ErrorKind::Changed);
        }
        if self.holds_data(&disk.id) {
            self.note(Harm::Formatted(disk.device.clone()));
        }
        let content = match extent {
            Extent::Whole => DiskContent::Filesystem(filesystem.clone()),
            Extent::Part => DiskContent::Unrecognised,
        };
        self.disks.insert(disk.id.clone(), Surface::Reads(content));
        Ok(())
    }

    pub(super) fn mount_disk(
        &mut self,
        disk: &Disk,
        filesystem: &FsType,
        target: &Path,
        options: &MountOptions,
    ) -> Result<(), ErrorKind> {
        if self.verify(disk)? != DiskContent::Filesystem(filesystem.clone()) {
            return Err(ErrorKind::Invalid);
        }
        self.attach(target, Mount::new(Location::top(Fs::Disk(disk.id.clone())), options.clone()))
    }
}
