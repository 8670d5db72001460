//! The simulated kernel, in terms that a real one can be described in too.

use std::collections::{BTreeMap, BTreeSet};

use mountright_model::{
    DiskContent, DiskId, Effect, Entry, ErrorKind, Mode, ObjectData, ObjectRef, Outcome, Path,
    VolumeHandle,
};

use crate::action::Crash;
use crate::host::{Extent, Failure, Fs, Health, Host, Location, Node, Surface};

/// An effect's answer.
pub type Reply = Result<Outcome, Refusal>;
/// The objects that are known, with `None` for one that is known not to exist.
pub type Objects = BTreeMap<ObjectRef, Option<ObjectData>>;
/// Things by their paths.
pub type Tree = BTreeMap<Path, Thing>;

/// A failure: its kind, or else the errno value that its kind does not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Kind(ErrorKind),
    Loop,
    IsADirectory,
    CrossDevice,
    ReadOnly,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thing {
    pub body: Body,
    pub group: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    Dir(Mode),
    File(Mode, String),
    Link(String),
    Device(DiskId),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Filesystem {
    Root,
    /// A tmpfs, by a name that only tells it from others.
    Memory(String),
    Disk(DiskId),
    /// A CSI volume.
    Remote(VolumeHandle),
    /// An NFS export.
    Export(VolumeHandle),
}

/// A line of the mount table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    pub point: Path,
    pub filesystem: Filesystem,
    /// What of the filesystem it shows, unless that has been removed.
    pub subtree: Option<Path>,
    /// Its flags, its label, and the size of a tmpfs.
    pub options: BTreeSet<String>,
    /// Whether the filesystem itself is read-only.
    pub is_sealed: bool,
    /// Whether it answers with errors.
    pub is_dead: bool,
}

/// A block device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Drive {
    /// What it holds, unless it cannot be read.
    pub content: Option<DiskContent>,
    /// Its size in bytes, if the simulation keeps track of that.
    pub size: Option<u64>,
}

/// The simulated kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kernel(pub(super) Host);

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        let finer = [
            (Failure::Loop, Self::Loop),
            (Failure::IsADirectory, Self::IsADirectory),
            (Failure::CrossDevice, Self::CrossDevice),
            (Failure::ReadOnly, Self::ReadOnly),
        ];
        let found = finer.into_iter().find(|(known, _)| *known == failure);
        found.map_or(Self::Kind(failure.kind()), |(_, refusal)| refusal)
    }
}

impl From<&Fs> for Filesystem {
    fn from(fs: &Fs) -> Self {
        match fs {
            Fs::Root => Self::Root,
            Fs::Memory(origin) => Self::Memory(origin.to_string()),
            Fs::Disk(id) => Self::Disk(id.clone()),
            Fs::Remote(handle) if fs.is_export() => Self::Export(handle.clone()),
            Fs::Remote(handle) => Self::Remote(handle.clone()),
        }
    }
}

impl Kernel {
    /// Adds a disk with no files on it.
    pub fn add_disk(&mut self, device: &Path, id: DiskId, content: DiskContent) {
        self.0.put(self.0.resolve(device), Node::Device(id.clone()));
        self.0.disks.insert(id, Surface::Reads(content));
    }

    pub fn perform(&mut self, effect: &Effect, objects: &Objects) -> Reply {
        let look_up =
            |object: &ObjectRef| objects.get(object).cloned().ok_or(ErrorKind::Unavailable);
        Ok(self.0.attempt(effect, Extent::Whole, &look_up)?)
    }

    /// As [`Self::perform`], where a removal visits the paths in `order` first to last.
    pub fn perform_in_order(
        &mut self,
        effect: &Effect,
        objects: &Objects,
        order: &[Path],
    ) -> Reply {
        let Effect::RemoveTree(path, removal, at_mount) = effect else {
            return self.perform(effect, objects);
        };
        let sort = |_: &Host, dir: &Path, entries: &mut [Entry]| {
            entries.sort_by_cached_key(|entry| {
                let path = dir.join(&entry.name);
                order.iter().position(|it| *it == path)
            });
        };
        Ok(self.0.remove_tree_in_order(path, *removal, *at_mount, &sort)?)
    }

    pub fn reboot(&mut self) {
        self.0.suffer(Crash::Reboot);
    }

    /// Whether the simulation means to be true for this effect here. `docs/conformance.md` lists
    /// the exceptions.
    pub fn covers(&self, effect: &Effect) -> bool {
        let mut after = self.clone();
        let reply = after.perform(effect, &Objects::new());
        let topmost = |host: &'_ Host, path| host.mount_at(path).map(|it| it.covered().cloned());
        if self.0.pinned.iter().any(|pin| topmost(&after.0, pin) != topmost(&self.0, pin)) {
            false
        } else if let Effect::Rename { .. } = effect {
            reply != Err(Refusal::Kind(ErrorKind::Invalid))
        } else if let Effect::Quarantine(_) = effect {
            let is_gone = |at: &Location| after.0.node_at(at).is_none();
            let dangles = |(_, it): (_, &crate::host::Mount)| {
                is_gone(&it.root) || it.covered().is_some_and(is_gone)
            };
            !after.0.mounts().any(dangles)
        } else if let Effect::WriteRecord(path, _) = effect {
            // On a real filesystem, emptying a file makes room to write it again.
            let old = self.0.node(path).and_then(Node::bytes);
            !self.is_full() || old.is_none_or(|bytes| bytes.spelt().is_empty())
        } else if let Effect::PinDevice(path) = effect {
            self.0.mount_at(path).is_some()
                && self.0.disk_at(path).is_some()
                && self.0.mounts_under(path).count() == 1
        } else {
            true
        }
    }

    /// What a walk from both anchors sees, through mounts.
    pub fn tree(&self) -> Tree {
        let (mut tree, mut dirs) = (Tree::new(), anchors().to_vec());
        while let Some(dir) = dirs.pop() {
            for path in self.0.entries(&dir).iter().map(|entry| dir.join(&entry.name)) {
                let thing = self.thing(&self.0.resolve(&path));
                dirs.extend(matches!(thing.body, Body::Dir(_)).then(|| path.clone()));
                tree.insert(path, thing);
            }
        }
        tree
    }

    /// All that each filesystem holds, mounted, hidden or not.
    pub fn filesystems(&self) -> BTreeMap<Filesystem, Tree> {
        let mut all = BTreeMap::<_, Tree>::new();
        for at in self.0.locations().filter(|at| !at.is_unlinked()) {
            all.entry((&at.fs).into()).or_default().insert(at.path.clone(), self.thing(at));
        }
        all
    }

    fn thing(&self, at: &Location) -> Thing {
        let body = match self.0.node_at(at).expect("it was just listed") {
            Node::Dir(mode) => Body::Dir(*mode),
            Node::File(file) => {
                Body::File(file.mode, String::from_utf8_lossy(&file.bytes.spelt()).into())
            }
            Node::Link(target) => Body::Link(target.to_string()),
            Node::HostLink(target) => Body::Link(target.to_string()),
            Node::Device(id) => Body::Device(id.clone()),
        };
        Thing { body, group: self.0.group_at(at).unwrap_or(0) }
    }

    /// Sorted by mount point, and then oldest first.
    pub fn mounts(&self) -> Vec<Mount> {
        let line = |(point, mount): (&Path, &crate::host::Mount)| Mount {
            point: point.clone(),
            filesystem: (&mount.root.fs).into(),
            subtree: (!mount.root.is_unlinked()).then(|| mount.root.path.clone()),
            options: mount.options.iter().map(|option| option.expose().into()).collect(),
            is_sealed: mount.is_sealed(),
            is_dead: mount.health != Health::Live,
        };
        self.0.mounts().map(line).collect()
    }

    pub fn disks(&self) -> BTreeMap<DiskId, Drive> {
        let drive = |id, surface: &Surface| Drive {
            content: if let Surface::Reads(it) = surface { Some(it.clone()) } else { None },
            size: self.0.sizes.get(id).map(|sizes| sizes.device),
        };
        self.0.disks.iter().map(|(id, surface)| (id.clone(), drive(id, surface))).collect()
    }

    /// The paths that have a loop device.
    pub fn pins(&self) -> &BTreeSet<Path> {
        &self.0.pinned
    }

    pub fn has_quarantined(&self) -> bool {
        self.0.history.has_quarantined
    }

    /// Fills the root's filesystem, or frees it.
    pub fn toggle_full(&mut self) {
        self.0.traits.is_full ^= true;
    }

    pub fn is_full(&self) -> bool {
        self.0.traits.is_full
    }
}

/// The manager's root and the host's.
pub fn anchors() -> [Path; 2] {
    [Path::root(), Path::host("/").expect("a plain path")]
}
