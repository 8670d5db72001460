//! The mount table, with binds and stacking.

use mountright_model::{ErrorKind, MountMatch, MountOption, MountOptions, MountSpec, Path, Store};

use super::{Fs, Host, Location};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Mount {
    /// What is seen at the mount point.
    pub(crate) root: Location,
    pub(crate) options: MountOptions,
    pub(crate) health: Health,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Health {
    Live,
    /// It died under the running engine, which has had no cause to look.
    Dying,
    /// It was dead when the engine started.
    Dead,
}

impl Mount {
    pub(crate) fn new(root: Location, options: MountOptions) -> Self {
        Self { root, options, health: Health::Live }
    }
}

impl Host {
    /// The topmost mount at `path`.
    pub(crate) fn mount_at(&self, path: &Path) -> Option<&Mount> {
        self.mounts.get(path)?.last()
    }

    /// Every mount, with its mount point.
    pub(crate) fn mounts(&self) -> impl Iterator<Item = (&Path, &Mount)> {
        self.mounts.iter().flat_map(|(path, stack)| stack.iter().map(move |mount| (path, mount)))
    }

    pub(crate) fn mounts_under<'a>(&'a self, dir: &'a Path) -> impl Iterator<Item = &'a Path> {
        self.mounts().map(|(path, _)| path).filter(|path| path.starts_with(dir))
    }

    /// The mount that holds `path`, unless that is the root filesystem's own.
    fn mount_of(&self, path: &Path) -> Option<(&Path, &Mount)> {
        // Sorted by path, so the last match is the deepest and the topmost.
        self.mounts().filter(|(point, _)| path.starts_with(point)).last()
    }

    pub(crate) fn resolve(&self, path: &Path) -> Location {
        let inside = self.mount_of(path).and_then(|(point, Mount { root, .. })| {
            Some(Location { fs: root.fs.clone(), path: path.rebased(point, &root.path)? })
        });
        inside.unwrap_or_else(|| Location { fs: Fs::Root, path: path.clone() })
    }

    pub(crate) fn attach(&mut self, target: &Path, mount: Mount) -> Result<(), ErrorKind> {
        if !self.is_dir(target) {
            return Err(ErrorKind::NotFound);
        }
        self.mounts.entry(target.clone()).or_default().push(mount);
        Ok(())
    }

    pub(super) fn mount_memory(
        &mut self,
        target: &Path,
        options: &MountOptions,
    ) -> Result<(), ErrorKind> {
        // `noswap` is the filesystem's own option, which no effect can see afterwards.
        let visible = options.iter().map(MountOption::expose).filter(|option| *option != "noswap");
        self.attach(
            target,
            Mount::new(Location::top(Fs::Memory(target.clone())), visible.collect()),
        )
    }

    /// What a plain bind of `source` is.
    pub(super) fn bind_of(&self, source: &Path) -> Mount {
        let root = self.resolve(source);
        match self.mount_of(source) {
            Some((_, mount)) => Mount { root, ..mount.clone() },
            None => Mount::new(root, MountOptions::default()),
        }
    }

    pub(crate) fn bind(&mut self, source: &Path, target: &Path) -> Result<(), ErrorKind> {
        self.node(source).ok_or(ErrorKind::NotFound)?;
        self.attach(target, self.bind_of(source))
    }

    /// The root and the options that `spec` calls for.
    fn meaning(&self, spec: &MountSpec) -> (Option<Location>, MountOptions) {
        let options = spec.options.clone();
        match &spec.store {
            Store::Memory => (Some(Location::top(Fs::Memory(spec.target.clone()))), options),
            Store::Disk(device) => {
                (self.disk_at(device).map(|id| Location::top(Fs::Disk(id.clone()))), options)
            }
            Store::Directory(source) => {
                let bind = self.bind_of(source);
                let options =
                    bind.options.iter().chain(options.iter()).map(MountOption::expose).collect();
                (Some(bind.root), options)
            }
            _ => unreachable!("the host cannot mount {:?}", spec.store),
        }
    }

    pub(super) fn inspect(&self, spec: &MountSpec) -> MountMatch {
        let (root, options) = self.meaning(spec);
        match self.mount_at(&spec.target) {
            None => MountMatch::Unmounted,
            Some(mount) if mount.health != Health::Live => MountMatch::Dead,
            Some(mount) if Some(&mount.root) != root.as_ref() => MountMatch::OtherStore,
            Some(mount) if mount.options != options => MountMatch::OtherOptions,
            Some(_) => MountMatch::Same,
        }
    }

    pub(super) fn remount(&mut self, spec: &MountSpec) -> Result<(), ErrorKind> {
        let (_, options) = self.meaning(spec);
        let top = self.mounts.get_mut(&spec.target).and_then(|stack| stack.last_mut());
        top.ok_or(ErrorKind::Invalid)?.options = options;
        Ok(())
    }

    pub(super) fn unmount(&mut self, path: &Path) -> Result<(), ErrorKind> {
        if self.mount_at(path).is_some() && self.mounts_under(path).any(|point| point != path) {
            return Err(ErrorKind::Busy);
        }
        let Some(mut stack) = self.mounts.remove(path) else { return Ok(()) };
        let gone = stack.pop().map(|mount| mount.root.fs);
        if !stack.is_empty() {
            self.mounts.insert(path.clone(), stack);
        }
        if let Some(fs @ Fs::Memory(origin)) = &gone
            && !self.is_mounted(fs)
        {
            self.drop_memory(origin);
        }
        Ok(())
    }

    pub(crate) fn is_mounted(&self, fs: &Fs) -> bool {
        self.mounts().any(|(_, mount)| mount.root.fs == *fs)
    }

    /// Kills every mount of `fs`, as when its disk or its server fails.
    pub(crate) fn kill_mounts(&mut self, fs: &Fs) {
        let mounts = self.mounts.values_mut().flatten();
        mounts.filter(|mount| mount.root.fs == *fs).for_each(|mount| mount.health = Health::Dying);
    }

    pub(super) fn age_dead_mounts(&mut self) {
        let mounts = self.mounts.values_mut().flatten();
        mounts
            .filter(|mount| mount.health == Health::Dying)
            .for_each(|mount| mount.health = Health::Dead);
    }
}
