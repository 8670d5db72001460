//! The mount table, with binds, stacks, and mounts that are hidden under others.

use mountright_model::{
    FileName, MountMatch, MountOption, MountOptions, MountSpec, Outcome, Path, Store,
};

use super::files::{LastLink, unless_absent};
use super::{Answer, Failure, Fs, Host, Location, Node};

/// The options that each mount has for itself. The rest are its filesystem's.
const FLAGS: [&str; 8] =
    ["ro", "nosuid", "nodev", "noexec", "noatime", "nodiratime", "strictatime", "nosymfollow"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Mount {
    /// What is seen at the mount point.
    pub(crate) root: Location,
    pub(crate) options: MountOptions,
    pub(crate) health: Health,
    /// Whether the filesystem itself is read-only, which it then is through every mount.
    sealed: bool,
    /// What it is mounted on, which cannot be removed or renamed by any of its paths.
    on: Option<Location>,
    /// How many later mounts on directories above hide it.
    hidden_by: u16,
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
    /// A new mount of a filesystem. For a bind, see [`Host::bind_of`].
    pub(crate) fn new(root: Location, options: MountOptions) -> Self {
        let sealed = options.contains("ro") && matches!(root.fs, Fs::Memory(_) | Fs::Disk(_));
        Self { root, options, health: Health::Live, sealed, on: None, hidden_by: 0 }
    }

    /// Whether its filesystem is read-only.
    pub(crate) fn is_sealed(&self) -> bool {
        self.sealed
    }

    /// The directory or file that it covers.
    pub(crate) fn covered(&self) -> Option<&Location> {
        self.on.as_ref()
    }

    /// Its options as `statfs` shows them.
    pub(crate) fn shown_options(&self) -> MountOptions {
        if self.sealed { self.options.clone().with("ro") } else { self.options.clone() }
    }
}

fn words(options: &MountOptions) -> impl Iterator<Item = &str> {
    options.iter().map(MountOption::expose)
}

fn flags(options: &MountOptions) -> impl Iterator<Item = &str> {
    words(options).filter(|option| FLAGS.contains(option))
}

fn size(options: &MountOptions) -> Option<&str> {
    words(options).find(|option| option.starts_with("size="))
}

fn resized(options: &MountOptions, size: Option<&str>) -> MountOptions {
    words(options).filter(|option| !option.starts_with("size=")).chain(size).collect()
}

impl Host {
    /// The topmost mount at `path`, unless it is hidden.
    pub(crate) fn mount_at(&self, path: &Path) -> Option<&Mount> {
        self.mounts.get(path)?.last().filter(|mount| mount.hidden_by == 0)
    }

    /// Every mount, hidden or not, with its mount point.
    pub(crate) fn mounts(&self) -> impl Iterator<Item = (&Path, &Mount)> {
        self.mounts.iter().flat_map(|(path, stack)| stack.iter().map(move |mount| (path, mount)))
    }

    pub(crate) fn mounts_under<'a>(&'a self, dir: &'a Path) -> impl Iterator<Item = &'a Path> {
        self.mounts().map(|(path, _)| path).filter(|path| path.starts_with(dir))
    }

    /// The mounts that a path can reach, sorted by mount point.
    fn in_sight(&self) -> impl DoubleEndedIterator<Item = (&Path, &Mount)> {
        let tops = self.mounts.iter().filter_map(|(path, stack)| Some((path, stack.last()?)));
        tops.filter(|(_, mount)| mount.hidden_by == 0)
    }

    /// Whether a walk down from `dir` meets a mount.
    pub(super) fn shows_a_mount(&self, dir: &Path) -> bool {
        self.in_sight().any(|(point, _)| point.starts_with(dir))
    }

    /// The mount that holds `path`, unless that is the root filesystem's own.
    fn mount_of(&self, path: &Path) -> Option<(&Path, &Mount)> {
        self.in_sight().rfind(|(point, _)| path.starts_with(point))
    }

    pub(super) fn share_a_mount(&self, one: &Path, other: &Path) -> bool {
        let point = |path| self.mount_of(path).map(|(point, _)| point);
        point(one) == point(other)
    }

    pub(super) fn check_writable(&self, path: &Path) -> Result<(), Failure> {
        match self.mount_of(path) {
            Some((_, mount)) if mount.sealed || mount.options.contains("ro") => {
                Err(Failure::ReadOnly)
            }
            Some(_) | None => Ok(()),
        }
    }

    pub(super) fn is_mounted_on(&self, entry: &Location) -> bool {
        self.mounts().any(|(_, mount)| mount.on.as_ref() == Some(entry))
    }

    pub(super) fn is_bound(&self, entry: &Location) -> bool {
        self.mounts().any(|(_, mount)| mount.root == *entry)
    }

    /// A bind is of a file and not of its name, so it follows the file.
    pub(super) fn move_binds(&mut self, from: &Location, to: &Location) {
        let binds = self.mounts.values_mut().flatten().filter(|mount| mount.root == *from);
        binds.for_each(|mount| mount.root = to.clone());
    }

    /// Where `path` leads, following no link.
    pub(crate) fn resolve(&self, path: &Path) -> Location {
        let inside = self.mount_of(path).and_then(|(point, Mount { root, .. })| {
            Some(Location { fs: root.fs.clone(), path: path.rebased(point, &root.path)? })
        });
        inside.unwrap_or_else(|| Location { fs: Fs::Root, path: path.clone() })
    }

    /// Mounts a directory on a directory, or anything else on anything else.
    pub(crate) fn attach(&mut self, target: &Path, mount: Mount) -> Result<(), Failure> {
        let (target, _) = self.find(target, LastLink::Cross)?;
        let on = self.resolve(&target);
        let is_dir = |at| matches!(self.node_at(at), Some(Node::Dir(_)));
        if on.is_unlinked() {
            return Err(Failure::NotFound);
        } else if is_dir(&on) != is_dir(&mount.root) {
            return Err(Failure::NotADirectory);
        } else if mount.root.is_unlinked() {
            return Err(Failure::NotFound);
        }
        self.mounts_below(&target).for_each(|below| below.hidden_by += 1);
        self.mounts.entry(target).or_default().push(Mount { on: Some(on), hidden_by: 0, ..mount });
        Ok(())
    }

    fn mounts_below<'a>(&'a mut self, dir: &'a Path) -> impl Iterator<Item = &'a mut Mount> {
        let stacks = self.mounts.iter_mut();
        stacks.filter(move |(at, _)| *at != dir && at.starts_with(dir)).flat_map(|(_, stack)| stack)
    }

    pub(super) fn mount_memory(
        &mut self,
        target: &Path,
        options: &MountOptions,
    ) -> Result<(), Failure> {
        let target = self.find_dir(target)?;
        let later = (2..).filter_map(|slot: usize| FileName::new(&format!("..{slot}")).ok());
        let names = [target.clone()].into_iter().chain(later.map(|name| target.join(&name)));
        let fs = names.map(Fs::Memory).find(|fs| !self.is_mounted(fs)).expect("no number is last");
        // `noswap` is the filesystem's own option, which no effect can see afterwards.
        let visible = words(options).filter(|option| *option != "noswap");
        self.attach(&target, Mount::new(Location::top(fs), visible.collect()))
    }

    /// What a plain bind of `source` is.
    pub(super) fn bind_of(&self, source: &Path) -> Mount {
        let root = self.resolve(source);
        match self.mount_of(source) {
            Some((_, mount)) => Mount { root, ..mount.clone() },
            None => Mount::new(root, MountOptions::default()),
        }
    }

    /// Binds a directory, a file or a device.
    pub(crate) fn bind(&mut self, source: &Path, target: &Path) -> Result<(), Failure> {
        let (source, _) = self.find(source, LastLink::Cross)?;
        self.attach(target, self.bind_of(&source))
    }

    pub(super) fn bind_directory(&mut self, source: &Path, target: &Path) -> Result<(), Failure> {
        self.bind(&self.find_dir(source)?, &self.find_dir(target)?)
    }

    /// The mount point that `path` names, and its topmost mount.
    fn find_mount(&self, path: &Path) -> Result<Option<(Path, &Mount)>, Failure> {
        let place = self.place_to_clear(path)?;
        Ok(place.and_then(|place| self.mount_at(&place.path).map(|mount| (place.path, mount))))
    }

    /// The options that `spec` calls for, unless `mount` is of another store.
    fn meaning(&self, spec: &MountSpec, mount: &Mount) -> Result<Option<MountOptions>, Failure> {
        let find = |path| unless_absent(self.find(path, LastLink::Cross));
        let on_top_of = |bind: &Mount| -> MountOptions {
            words(&bind.shown_options()).chain(words(&spec.options)).collect()
        };
        let as_bind = |source: Option<Path>| {
            let bind = self.bind_of(&source?);
            (bind.root == mount.root).then(|| on_top_of(&bind))
        };
        let is_right = match &spec.store {
            Store::Memory => {
                matches!(mount.root.fs, Fs::Memory(_)) && mount.root.path == Path::root()
            }
            Store::Disk(device) => matches!(
                (find(device)?, &mount.root.fs),
                (Some((_, Node::Device(id))), Fs::Disk(mounted)) if id == mounted
            ),
            Store::Nfs(export) => mount.root.fs == Fs::of_export(export),
            Store::Directory(source) => return Ok(as_bind(find(source)?.map(|(path, _)| path))),
            Store::Part(volume, path) => return Ok(as_bind(self.find_part(volume, path).ok())),
            Store::Device(device) => {
                // Any node of the device will do.
                let is_same = |node: &Node| {
                    matches!(node, Node::Device(_)) && self.node_at(&mount.root) == Some(node)
                };
                let found = find(device)?.filter(|(_, node)| is_same(node));
                return Ok(found.map(|(path, _)| on_top_of(&self.bind_of(&path))));
            }
            _ => unreachable!("the mount table cannot judge {:?}", spec.store),
        };
        Ok(is_right.then(|| spec.options.clone()))
    }

    pub(super) fn compare_mount(&self, spec: &MountSpec) -> Answer {
        let Some((_, mount)) = self.find_mount(&spec.target)? else {
            return Ok(Outcome::Mount(MountMatch::Unmounted));
        };
        let wanted_size = size(&spec.options).filter(|_| spec.store == Store::Memory);
        let is_same = |wanted| {
            matches!(spec.store, Store::Device(_) | Store::Part(..))
                || flags(&wanted).eq(flags(&mount.shown_options()))
                    && wanted_size.is_none_or(|wanted| size(&mount.options) == Some(wanted))
        };
        Ok(Outcome::Mount(match self.meaning(spec, mount)?.map(is_same) {
            _ if mount.health != Health::Live => MountMatch::Dead,
            None => MountMatch::OtherStore,
            Some(false) => MountMatch::OtherOptions,
            Some(true) => MountMatch::Same,
        }))
    }

    pub(super) fn remount(&mut self, spec: &MountSpec) -> Result<(), Failure> {
        let (point, mount) = self.find_mount(&spec.target)?.ok_or(Failure::Invalid)?;
        let options = self.meaning(spec, mount)?.ok_or(Failure::Changed)?;
        let mount = mount.clone();
        let mut new_size = size(&mount.options);
        if matches!(spec.store, Store::Memory | Store::Disk(_)) {
            let (fs, sealed) = (&mount.root.fs, options.contains("ro"));
            // The filesystem must stay able to free what has been removed and is still held.
            let is_held = |(_, it): (_, &Mount)| it.root.fs == *fs && it.root.is_unlinked();
            if sealed && !mount.sealed && self.mounts().any(is_held) {
                return Err(Failure::Busy);
            }
            new_size = size(&options).or(new_size);
            for other in self.mounts.values_mut().flatten().filter(|it| it.root.fs == *fs) {
                (other.sealed, other.options) = (sealed, resized(&other.options, new_size));
            }
        }
        let top = self.mounts.get_mut(&point).and_then(|stack| stack.last_mut());
        top.expect("it was just found").options = resized(&options, new_size);
        Ok(())
    }

    pub(super) fn unmount(&mut self, path: &Path) -> Result<(), Failure> {
        let Some((point, mount)) = self.find_mount(path)? else { return Ok(()) };
        let gone = mount.root.clone();
        if self.in_sight().any(|(other, _)| *other != point && other.starts_with(&point)) {
            return Err(Failure::Busy);
        }
        self.mounts_below(&point).for_each(|below| below.hidden_by -= 1);
        self.mounts.retain(|at, stack| {
            stack.pop_if(|_| *at == point);
            !stack.is_empty()
        });
        if gone.is_unlinked() && !self.is_bound(&gone) {
            self.nodes.remove(&gone);
        }
        if let Fs::Memory(origin) = &gone.fs
            && !self.is_mounted(&gone.fs)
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
