//! Block devices: a name, an identity and a content, each of which can change without the others.

use mountright_model::{Disk, DiskContent, DiskId, FsType, MountOptions, Outcome, Path};

use super::files::LastLink;
use super::{Answer, Extent, Failure, Fs, Harm, Host, Location, Mount, Node, disk_of};
use crate::form::Form;

/// What `fsck` exits with when it cannot do its work.
const FSCK_CANNOT_CHECK: u8 = 8;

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

    /// The disk that `form` names: a Cinder volume's own, or else the one at its path.
    pub(crate) fn disk_under(&self, form: &Form) -> Option<DiskId> {
        form.spec.kind.cinder().map(disk_of).or_else(|| self.disk_at(form.host_path()?).cloned())
    }

    /// That disk and what it holds, unless it cannot be read.
    pub(crate) fn content_under(&self, form: &Form) -> Option<(DiskId, &DiskContent)> {
        let disk = self.disk_under(form)?;
        let Surface::Reads(content) = &self.disks[&disk] else { return None };
        Some((disk, content))
    }

    pub(crate) fn holds_data(&self, disk: &DiskId) -> bool {
        self.tree(&Location::top(Fs::Disk(disk.clone()))).any(|(_, node)| node.is_precious())
    }

    pub(crate) fn probe(&self, device: &Path) -> Result<(DiskId, DiskContent), Failure> {
        let (_, Node::Device(id)) = self.find(device, LastLink::Cross)? else {
            return Err(Failure::Other);
        };
        match &self.disks[id] {
            Surface::Reads(content) => Ok((id.clone(), content.clone())),
            Surface::Unreadable => Err(Failure::Other),
        }
    }

    /// The path of a device's node, with no link in it. One that lives on only in a bind has none.
    pub(super) fn name_of(&self, device: &Path) -> Result<Path, Failure> {
        let (name, _) = self.find(device, LastLink::Cross)?;
        if self.resolve(&name).is_unlinked() { Err(Failure::NotFound) } else { Ok(name) }
    }

    /// The disk's content, if its device name is still its own.
    pub(super) fn verify(&self, disk: &Disk) -> Result<DiskContent, Failure> {
        let (id, content) = self.probe(&disk.device)?;
        if id == disk.id { Ok(content) } else { Err(Failure::Changed) }
    }

    pub(super) fn check_filesystem(&self, disk: &Disk) -> Answer {
        let has_one = matches!(self.verify(disk)?, DiskContent::Filesystem(_));
        let can_check = has_one && !self.is_mounted(&Fs::Disk(disk.id.clone()));
        Ok(Outcome::Exit(if can_check { 0 } else { FSCK_CANNOT_CHECK }))
    }

    pub(super) fn format(
        &mut self,
        disk: &Disk,
        expected: &DiskContent,
        filesystem: &FsType,
        extent: Extent,
    ) -> Result<(), Failure> {
        if self.verify(disk)? != *expected {
            return Err(Failure::Changed);
        }
        let fs = Fs::Disk(disk.id.clone());
        if self.is_mounted(&fs) {
            return Err(Failure::Other);
        } else if self.holds_data(&disk.id) {
            self.note(Harm::Formatted(disk.device.clone()));
        }
        self.nodes.retain(|at, _| at.fs != fs);
        self.groups.retain(|at, _| at.fs != fs);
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
    ) -> Result<(), Failure> {
        let content = self.verify(disk)?;
        self.name_of(&disk.device)?;
        let target = self.find_dir(target)?;
        if content != DiskContent::Filesystem(filesystem.clone()) {
            return Err(Failure::Invalid);
        }
        let mount = Mount::new(Location::top(Fs::Disk(disk.id.clone())), options.clone());
        let is_same_disk = |other: &&Mount| other.root.fs == mount.root.fs;
        // A second mount shares the filesystem, and cannot change whether that is read-only.
        let earlier = self.mounts().map(|(_, it)| it).find(is_same_disk);
        if earlier.is_some_and(|it| it.is_sealed() != mount.is_sealed())
            || self.mount_at(&target).filter(is_same_disk).is_some()
        {
            return Err(Failure::Busy);
        }
        self.attach(&target, mount)
    }
}
