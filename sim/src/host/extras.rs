//! What lies on top of plain files and mounts: subPath binds, groups, raw devices, NFS and sizes.

use mountright_model::{
    ErrorKind, FileName, Grant, Mode, MountMatch, MountOptions, MountSpec, MountedDisk, NfsExport,
    Outcome, Path, RelativePath, Store, VolumeHandle,
};

use super::{Answer, Bytes, Extent, Fs, Health, Host, Location, Mount, Node};

/// How many links one path may lead through.
const MOST_LINKS: usize = 8;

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
}

impl Host {
    /// Adds the stores whose options are not compared to [`Host::compare_mount`].
    pub(super) fn inspect_any(&self, spec: &MountSpec) -> Answer {
        let root = match &spec.store {
            Store::Device(device) => Some(self.resolve(device)),
            Store::Nfs(export) => Some(Location::top(Fs::of_export(export))),
            Store::Part(volume, path) => {
                self.find_part(volume, path).ok().map(|it| self.resolve(&it))
            }
            Store::Memory | Store::Directory(_) | Store::Disk(_) | _ => {
                return self.compare_mount(spec);
            }
        };
        Ok(Outcome::Mount(match self.mount_at(&spec.target) {
            None => MountMatch::Unmounted,
            Some(mount) if mount.health != Health::Live => MountMatch::Dead,
            Some(mount) if Some(&mount.root) == root.as_ref() => MountMatch::Same,
            Some(_) => MountMatch::OtherStore,
        }))
    }

    /// Where `path` leads inside `volume`. Links here are relative and have no `..`, so stay inside.
    fn find_part(&self, volume: &Path, path: &RelativePath) -> Result<Path, ErrorKind> {
        let names =
            |path: &RelativePath| Vec::from_iter(path.as_str().rsplit('/').flat_map(FileName::new));
        let (mut at, mut ahead, mut links) = (volume.clone(), names(path), 0);
        while let Some(name) = ahead.pop() {
            match self.node(&at.join(&name)) {
                Some(Node::Link(_)) if links == MOST_LINKS => return Err(ErrorKind::Invalid),
                Some(Node::Link(target)) => {
                    links += 1;
                    ahead.extend(names(target));
                }
                Some(_) | None => at = at.join(&name),
            }
        }
        Ok(at)
    }

    pub(super) fn bind_sub_path(
        &mut self,
        volume: &Path,
        path: &RelativePath,
        target: &Path,
        extent: Extent,
    ) -> Result<(), ErrorKind> {
        let part = self.find_part(volume, path)?;
        if self.node(&part).is_none() {
            self.make_dirs(&part, Mode(0o755), Extent::Whole)?;
        }
        self.create(
            target,
            if self.is_dir(&part) { Node::Dir(Mode(0o750)) } else { Node::file(Bytes::Empty) },
        )?;
        if extent == Extent::Part { Ok(()) } else { self.bind(&part, target) }
    }

    pub(crate) fn group_of(&self, path: &Path) -> Option<u32> {
        self.groups.get(&self.resolve(path)).copied()
    }

    pub(super) fn inspect_group(&self, dir: &Path, grant: Grant) -> Outcome {
        if self.group_of(dir) == Some(grant.gid) { Outcome::Same } else { Outcome::Different }
    }

    pub(super) fn grant_group(
        &mut self,
        dir: &Path,
        grant: Grant,
        extent: Extent,
    ) -> Result<(), ErrorKind> {
        self.node(dir).ok_or(ErrorKind::NotFound)?;
        let top = self.resolve(dir);
        let files =
            self.tree(&top).filter(|(_, node)| node.bytes().is_some()).map(|(at, _)| at.clone());
        // Only files and the top are followed, since nothing can tell a directory's group apart.
        let pending: Vec<_> = files
            .chain([top.clone()])
            .filter(|at| self.groups.get(at) != Some(&grant.gid))
            .collect();
        let count = if extent == Extent::Whole { pending.len() } else { 1 };
        self.groups.extend(pending.into_iter().take(count).map(|at| (at, grant.gid)));
        Ok(())
    }

    /// Forgets the groups of files that are gone.
    pub(super) fn drop_stale_groups(&mut self) {
        let mut groups = std::mem::take(&mut self.groups);
        groups.retain(|at, _| {
            self.node_at(at).is_some()
                && (!matches!(at.fs, Fs::Memory(_)) || self.is_mounted(&at.fs))
        });
        self.groups = groups;
    }

    pub(super) fn resolve_device(&self, path: &Path) -> Answer {
        match self.node(path) {
            None => Ok(Outcome::Absent),
            Some(Node::Device(_)) => Ok(Outcome::Paths(vec![path.clone()])),
            Some(_) => Err(ErrorKind::Invalid),
        }
    }

    /// Nothing follows this link, so its target is kept without the leading slash.
    pub(super) fn link_device(&mut self, device: &Path, link: &Path) -> Result<(), ErrorKind> {
        let target = RelativePath::new(device.as_str().trim_start_matches('/'));
        self.create(link, Node::Link(target.map_err(|_| ErrorKind::Invalid)?))
    }

    pub(super) fn pin(&mut self, path: &Path) -> Result<(), ErrorKind> {
        self.node(path).ok_or(ErrorKind::NotFound)?;
        self.pinned.insert(path.clone());
        Ok(())
    }

    /// Whether a loop device keeps the disk at `device` open.
    pub(crate) fn is_pinned(&self, device: &Path) -> bool {
        self.pinned.iter().any(|path| self.resolve(path) == self.resolve(device))
    }

    pub(super) fn unmount_unless_pinned(&mut self, path: &Path) -> Result<(), ErrorKind> {
        if self.pinned.contains(path) { Err(ErrorKind::Busy) } else { self.unmount(path) }
    }

    pub(super) fn mount_nfs(
        &mut self,
        export: &NfsExport,
        target: &Path,
        options: &MountOptions,
    ) -> Result<(), ErrorKind> {
        self.attach(target, Mount::new(Location::top(Fs::of_export(export)), options.clone()))
    }

    /// Without its server, a plain unmount never comes back.
    pub(super) fn unmount_remote(&mut self, path: &Path) -> Result<(), ErrorKind> {
        match self.mount_at(path) {
            Some(mount) if mount.health != Health::Live => Err(ErrorKind::Uncertain),
            Some(_) | None => self.unmount(path),
        }
    }

    pub(super) fn sizes_mut(&mut self, disk: &MountedDisk) -> Result<&mut Sizes, ErrorKind> {
        let id = self.disk_at(&disk.device).ok_or(ErrorKind::NotFound)?.clone();
        if self.resolve(&disk.target).fs != Fs::Disk(id.clone()) {
            return Err(ErrorKind::Changed);
        }
        self.sizes.get_mut(&id).ok_or(ErrorKind::Invalid)
    }

    pub(crate) fn sizes_at(&self, device: &Path) -> Option<Sizes> {
        self.sizes.get(self.disk_at(device)?).copied()
    }
}
