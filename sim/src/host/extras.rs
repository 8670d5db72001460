//! What lies on top of plain files and mounts: subPath binds, raw devices, NFS and sizes.

use mountright_model::{
    FileName, Mode, MountOptions, MountedDisk, NfsExport, Outcome, Path, RelativePath, VolumeHandle,
};

use super::files::{LastLink, MOST_LINKS, unless_absent};
use super::{Answer, Bytes, Extent, Failure, Fs, Health, Host, Location, Mount, Node, disk_behind};
use crate::form::Form;

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sizes {
    pub(crate) filesystem: u64,
    pub(crate) device: u64,
}

impl Fs {
    pub(crate) fn of_export(export: &NfsExport) -> Self {
        Self::Remote(VolumeHandle::new(&export.to_string()).expect("not empty"))
    }

    /// Only an export's name has a server and a path in it.
    pub(crate) fn is_export(&self) -> bool {
        matches!(self, Self::Remote(name) if name.as_str().contains(":/"))
    }
}

/// The search for a part of a volume.
struct Search {
    top: Path,
    at: Path,
    /// The names still to take, last first.
    ahead: Vec<FileName>,
    links: usize,
}

impl Search {
    fn new(top: Path, path: &RelativePath) -> Self {
        let mut search = Self { at: top.clone(), top, ahead: Vec::new(), links: 0 };
        search.take_first(path.as_str());
        search
    }

    fn take_first(&mut self, path: &str) {
        self.ahead.extend(path.rsplit('/').flat_map(FileName::new));
    }

    /// Goes on to the part, or else stops before the first thing that is missing and returns that.
    fn advance(&mut self, host: &Host) -> Result<Option<Path>, Failure> {
        while let Some(name) = self.ahead.pop() {
            let next = self.at.join(&name);
            match host.node(&next) {
                None if !host.is_dir(&self.at) => return Err(Failure::NotADirectory),
                None => {
                    self.ahead.push(name);
                    return Ok(Some(next));
                }
                Some(Node::Link(_) | Node::HostLink(_)) if self.links == MOST_LINKS => {
                    return Err(Failure::Loop);
                }
                Some(Node::Link(target)) => {
                    self.links += 1;
                    self.take_first(target.as_str());
                }
                Some(Node::HostLink(target)) => {
                    self.links += 1;
                    self.take_first(target.below(&self.top).ok_or(Failure::Invalid)?);
                    self.at = self.top.clone();
                }
                Some(Node::Dir(_) | Node::File(_) | Node::Device(_)) => self.at = next,
            }
        }
        Ok(None)
    }
}

impl Host {
    /// What `path` names inside `volume`.
    pub(super) fn find_part(&self, volume: &Path, path: &RelativePath) -> Result<Path, Failure> {
        let mut search = Search::new(self.find_dir(volume)?, path);
        if search.advance(self)?.is_some() { Err(Failure::NotFound) } else { Ok(search.at) }
    }

    pub(super) fn bind_sub_path(
        &mut self,
        volume: &Path,
        path: &RelativePath,
        target: &Path,
        extent: Extent,
    ) -> Result<(), Failure> {
        let (top, like_top) = self.find(volume, LastLink::Cross)?;
        let like_top @ Node::Dir(_) = like_top.clone() else { return Err(Failure::NotADirectory) };
        let mut search = Search::new(top, path);
        while let Some(missing) = search.advance(self)? {
            self.create(&missing, like_top.clone())?;
        }
        let point = if self.is_dir(&search.at) {
            Node::Dir(Mode(0o750))
        } else {
            Node::file(Bytes::Empty).with_mode(Mode(0o640))
        };
        self.create(target, point)?;
        if extent == Extent::Part { Ok(()) } else { self.bind(&search.at, target) }
    }

    pub(super) fn resolve_device(&self, path: &Path) -> Answer {
        let found = self.place(path).and_then(|place| self.find(&place.path, LastLink::Follow));
        match unless_absent(found)? {
            None => Ok(Outcome::Absent),
            Some((device, Node::Device(_))) => Ok(Outcome::Paths(vec![self.name_of(&device)?])),
            Some(_) => Err(Failure::Invalid),
        }
    }

    pub(super) fn bind_device(&mut self, device: &Path, target: &Path) -> Result<(), Failure> {
        match self.find(device, LastLink::Cross)? {
            (_, Node::Device(_)) => self.bind(device, target),
            _ => Err(Failure::Invalid),
        }
    }

    pub(super) fn pin(&mut self, path: &Path) -> Result<(), Failure> {
        self.node(path).ok_or(Failure::NotFound)?;
        self.pinned.insert(path.clone());
        Ok(())
    }

    /// Whether a loop device keeps the disk at `device` open.
    pub(crate) fn is_pinned(&self, device: &Path) -> bool {
        self.pinned.iter().any(|path| self.resolve(path) == self.resolve(device))
    }

    pub(super) fn unmount_unless_pinned(&mut self, path: &Path) -> Result<(), Failure> {
        if self.pinned.contains(path) { Err(Failure::Busy) } else { self.unmount(path) }
    }

    pub(super) fn mount_nfs(
        &mut self,
        export: &NfsExport,
        target: &Path,
        options: &MountOptions,
    ) -> Result<(), Failure> {
        self.attach(target, Mount::new(Location::top(Fs::of_export(export)), options.clone()))
    }

    /// Without its server, a plain unmount never comes back.
    pub(super) fn unmount_remote(&mut self, path: &Path) -> Result<(), Failure> {
        match self.mount_at(path) {
            Some(mount) if mount.health != Health::Live => Err(Failure::Uncertain),
            Some(_) | None => self.unmount(path),
        }
    }

    pub(super) fn sizes_mut(&mut self, disk: &MountedDisk) -> Result<&mut Sizes, Failure> {
        let id = self.disk_at(&disk.device).ok_or(Failure::NotFound)?.clone();
        if self.resolve(&disk.target).fs != Fs::Disk(id.clone()) {
            return Err(Failure::Changed);
        }
        self.sizes.get_mut(&id).ok_or(Failure::Invalid)
    }

    /// The sizes of the store that `form` names, if it has any.
    pub(crate) fn sizes_of(&self, form: &Form) -> Option<Sizes> {
        match form.csi_volume() {
            Some(volume) => self.sizes.get(&disk_behind(&volume.handle)).copied(),
            None => self.sizes.get(&self.disk_under(form)?).copied(),
        }
    }

    pub(crate) fn sizes_at(&self, device: &Path) -> Option<Sizes> {
        self.sizes.get(self.disk_at(device)?).copied()
    }
}
