//! Files, directories and links, and what of them survives a power cut.
//!
//! Directories and links are durable at once. A file's bytes are durable once the file is synced;
//! its name, or its removal, once its directory is.

use std::sync::Arc;

use mountright_model::{
    AtMount, DiskId, Entry, ErrorKind, FileKind, FileName, Mode, Outcome, Path, Record, RecordKind,
    RelativePath, Removal, VolumeHandle, layout,
};

use super::{Answer, Extent, Harm, Host};
use crate::action::Crash;

/// A filesystem.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Fs {
    /// The one that holds both the manager's root and the host's own paths.
    Root,
    /// A tmpfs, by where it was mounted.
    Memory(Path),
    Disk(DiskId),
    /// A CSI volume.
    Remote(VolumeHandle),
}

/// A place in a filesystem, wherever that is mounted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Location {
    pub(crate) fs: Fs,
    pub(crate) path: Path,
}

impl Location {
    pub(crate) fn top(fs: Fs) -> Self {
        Self { fs, path: Path::root() }
    }

    pub(crate) fn join(&self, name: &'static str) -> Self {
        Self { fs: self.fs.clone(), path: self.path.join(name) }
    }

    fn is_in(&self, dir: &Self) -> bool {
        self.fs == dir.fs && self.path.parent().as_ref() == Some(&dir.path)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Dir(Mode),
    File(File),
    Link(RelativePath),
    Device(DiskId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct File {
    pub(crate) bytes: Bytes,
    pub(crate) mode: Mode,
    bytes_synced: bool,
    name_synced: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Bytes {
    Empty,
    Record(Arc<Record>),
    Payload(Arc<[u8]>),
    /// What a user wrote.
    Data(Keeper),
}

/// Who still needs a piece of data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Keeper {
    /// It outlives every pod.
    Owner,
    /// A live pod keeps it in its scratch space.
    Pod,
    Nobody,
}

impl Node {
    /// A durable file.
    pub(crate) fn file(bytes: Bytes) -> Self {
        Self::File(File { bytes, mode: Mode(0o644), bytes_synced: true, name_synced: true })
    }

    pub(crate) fn bytes(&self) -> Option<&Bytes> {
        if let Self::File(file) = self { Some(&file.bytes) } else { None }
    }

    pub(crate) fn is_precious(&self) -> bool {
        matches!(self.bytes(), Some(Bytes::Data(Keeper::Owner | Keeper::Pod)))
    }

    fn kind(&self) -> FileKind {
        match self {
            Self::Dir(_) => FileKind::Directory,
            Self::File(_) => FileKind::File,
            Self::Link(_) => FileKind::Symlink,
            Self::Device(_) => FileKind::BlockDevice,
        }
    }
}

/// The top directory of every filesystem.
static TOP: Node = Node::Dir(Mode(0o755));

impl Host {
    pub(crate) fn node_at(&self, location: &Location) -> Option<&Node> {
        if matches!(location.path.as_str(), "" | "/") {
            Some(&TOP)
        } else {
            self.nodes.get(location)
        }
    }

    /// What a process sees at `path`.
    pub(crate) fn node(&self, path: &Path) -> Option<&Node> {
        self.node_at(&self.resolve(path))
    }

    pub(crate) fn kind(&self, path: &Path) -> Option<FileKind> {
        self.node(path).map(Node::kind)
    }

    pub(crate) fn is_dir(&self, path: &Path) -> bool {
        self.kind(path) == Some(FileKind::Directory)
    }

    /// Puts a node in place without any check, as the world's furniture or a fault's doing.
    pub(crate) fn put(&mut self, location: Location, node: Node) {
        self.nodes.insert(location, node);
    }

    /// The nodes at and below `top` in its own filesystem, parents first.
    pub(crate) fn tree<'a>(
        &'a self,
        top: &'a Location,
    ) -> impl Iterator<Item = (&'a Location, &'a Node)> {
        let near =
            |at: &Location| at.fs == top.fs && at.path.as_str().starts_with(top.path.as_str());
        let after = self.nodes.range(top..).take_while(move |(at, _)| near(at));
        after.filter(|(at, _)| at.path.starts_with(&top.path))
    }

    pub(crate) fn entries(&self, dir: &Path) -> Vec<Entry> {
        let dir = self.resolve(dir);
        let children = self.tree(&dir).filter(|(at, _)| at.is_in(&dir));
        children
            .filter_map(|(at, node)| Some(Entry { name: at.path.file_name()?, kind: node.kind() }))
            .collect()
    }

    pub(super) fn list(&self, path: &Path) -> Answer {
        match self.kind(path) {
            None => Ok(Outcome::Absent),
            Some(FileKind::Directory) => Ok(Outcome::Entries(self.entries(path))),
            Some(_) => Err(ErrorKind::NotADirectory),
        }
    }

    pub(super) fn read_link(&self, path: &Path) -> Outcome {
        match self.node(path) {
            None => Outcome::Absent,
            Some(Node::Link(target)) => {
                FileName::new(target.as_str()).map_or(Outcome::Damaged, Outcome::Name)
            }
            Some(_) => Outcome::Damaged,
        }
    }

    pub(crate) fn read_record(&self, path: &Path, kind: RecordKind) -> Outcome {
        match self.node(path).map(Node::bytes) {
            None => Outcome::Absent,
            Some(Some(Bytes::Record(record))) if RecordKind::from(&**record) == kind => {
                Outcome::Record(Record::clone(record))
            }
            Some(_) => Outcome::Damaged,
        }
    }

    pub(crate) fn create(&mut self, path: &Path, node: Node) -> Result<(), ErrorKind> {
        let location = self.resolve(path);
        match path.parent().and_then(|parent| self.kind(&parent)) {
            _ if self.node_at(&location).is_some() => return Err(ErrorKind::Exists),
            None => return Err(ErrorKind::NotFound),
            Some(FileKind::Directory) => {}
            Some(_) => return Err(ErrorKind::NotADirectory),
        }
        if self.traits.is_full && location.fs == Fs::Root {
            return Err(ErrorKind::NoSpace);
        }
        self.unsynced_removals.remove(&location);
        self.nodes.insert(location, node);
        Ok(())
    }

    pub(crate) fn make_dirs(
        &mut self,
        path: &Path,
        mode: Mode,
        extent: Extent,
    ) -> Result<(), ErrorKind> {
        let ancestors = std::iter::successors(Some(path.clone()), Path::parent);
        let missing: Vec<Path> = ancestors.take_while(|dir| !self.is_dir(dir)).collect();
        let count = if extent == Extent::Whole { missing.len() } else { 1 };
        missing.iter().rev().take(count).try_for_each(|dir| self.create(dir, Node::Dir(mode)))
    }

    /// A file just written, of which nothing is durable yet.
    pub(super) fn fresh_file(&self, path: &Path, bytes: Bytes, mode: Mode) -> Node {
        let safe = !self.traits.can_lose_power || self.resolve(path).fs != Fs::Root;
        let bytes_synced = safe || bytes == Bytes::Empty;
        Node::File(File { bytes, mode, bytes_synced, name_synced: safe })
    }

    pub(super) fn make_file(&mut self, path: &Path, mode: Mode) -> Result<(), ErrorKind> {
        match self.create(path, self.fresh_file(path, Bytes::Empty, mode)) {
            Err(ErrorKind::Exists) => Ok(()),
            result => result,
        }
    }

    pub(super) fn write_record(
        &mut self,
        path: &Path,
        record: &Record,
        extent: Extent,
    ) -> Result<(), ErrorKind> {
        self.make_file(path, Mode(0o644))?;
        let fits = extent == Extent::Whole && !self.traits.is_full;
        let bytes = if fits { Bytes::Record(Arc::new(record.clone())) } else { Bytes::Empty };
        self.put(self.resolve(path), self.fresh_file(path, bytes, Mode(0o644)));
        if self.traits.is_full { Err(ErrorKind::NoSpace) } else { Ok(()) }
    }

    pub(super) fn sync(&mut self, path: &Path) -> Result<(), ErrorKind> {
        let synced = self.resolve(path);
        self.node_at(&synced).ok_or(ErrorKind::NotFound)?;
        self.unsynced_removals.retain(|at, _| !at.is_in(&synced));
        let record = self.node(&path.join(layout::CSI_RECORD)).and_then(Node::bytes);
        if matches!(record, Some(Bytes::Record(_))) {
            self.history.damaged.remove(path);
        }
        for (at, node) in &mut self.nodes {
            if let Node::File(file) = node {
                file.bytes_synced |= *at == synced;
                file.name_synced |= at.is_in(&synced);
            }
        }
        Ok(())
    }

    pub(super) fn rename(&mut self, from: &Path, to: &Path) -> Result<(), ErrorKind> {
        if self.is_dir(to) {
            return Err(ErrorKind::Other);
        }
        let mut node = self.nodes.remove(&self.resolve(from)).ok_or(ErrorKind::NotFound)?;
        self.remove_file(to)?;
        let location = self.resolve(to);
        if let Node::File(file) = &mut node {
            file.name_synced = !self.traits.can_lose_power || location.fs != Fs::Root;
        }

        self.put(location, node);
        Ok(())
    }

    pub(super) fn remove_file(&mut self, path: &Path) -> Result<(), ErrorKind> {
        if self.is_dir(path) {
            return Err(ErrorKind::Other);
        }
        let location = self.resolve(path);
        let Some(node) = self.nodes.remove(&location) else { return Ok(()) };
        if node.is_precious() {
            self.note(Harm::Deleted(path.clone()));
        }
        let was_durable = matches!(&node, Node::File(file) if file.name_synced);
        if was_durable && self.traits.can_lose_power && location.fs == Fs::Root {
            self.unsynced_removals.insert(location, node);
        }
        Ok(())
    }

    pub(super) fn remove_dir(&mut self, path: &Path) -> Result<(), ErrorKind> {
        match self.kind(path) {
            None => return Ok(()),
            Some(FileKind::Directory) if self.mount_at(path).is_some() => {
                return Err(ErrorKind::Busy);
            }
            Some(FileKind::Directory) if self.entries(path).is_empty() => {}
            Some(FileKind::Directory) => return Err(ErrorKind::NotEmpty),
            Some(_) => return Err(ErrorKind::NotADirectory),
        }
        self.forget_tree(path);
        Ok(())
    }

    /// Takes a tree out of the simulation, with all that was noted about it.
    fn forget_tree(&mut self, path: &Path) {
        let top = self.resolve(path);
        let outside = |at: &Location| at.fs != top.fs || !at.path.starts_with(&top.path);
        self.nodes.retain(|at, _| outside(at));
        self.unsynced_removals.retain(|at, _| outside(at));
        if self.history.damaged.remove(path) {
            // With the record went the only way to tell the driver. That loss is the fault's.
            self.driver_holds.retain(|target, _| !target.starts_with(path));
            self.late_calls.retain(|call| !call.target.starts_with(path));
        }
    }

    pub(super) fn remove_tree(
        &mut self,
        path: &Path,
        removal: Removal,
        at_mount: AtMount,
        extent: Extent,
    ) -> Answer {
        if let (AtMount::Stop, Some(mount)) = (at_mount, self.mounts_under(path).next()) {
            return Ok(Outcome::StoppedAtMount(mount.clone()));
        }
        let mut result = Ok(Outcome::Done);
        for entry in self.children_first(path) {
            let removed = match removal {
                _ if self.is_dir(&entry) => self.remove_dir(&entry),
                Removal::Everything => self.remove_file(&entry),
                Removal::DirectoriesOnly | _ => Err(ErrorKind::NotEmpty),
            };
            match removed {
                Ok(()) if extent == Extent::Part => break,
                Ok(()) => {}
                Err(kind) => result = result.and(Err(kind)),
            }
        }
        result
    }

    /// Every path at and below `path`, through mounts, each after its children.
    pub(super) fn children_first(&self, path: &Path) -> Vec<Path> {
        let below = self
            .entries(path)
            .into_iter()
            .flat_map(|entry| self.children_first(&path.join(&entry.name)));
        below.chain(self.node(path).map(|_| path.clone())).collect()
    }

    pub(super) fn quarantine(&mut self, path: &Path) -> Result<(), ErrorKind> {
        self.node(path).ok_or(ErrorKind::NotFound)?;
        if self.mount_at(path).is_some() {
            return Err(ErrorKind::Busy);
        }
        // A rename would carry these along, out of the engine's sight.
        if self.mounts_under(path).next().is_some() {
            self.note(Harm::OutOfOrder("a folder was quarantined with a mount inside"));
        }
        self.forget_tree(path);
        self.history.has_quarantined = true;
        Ok(())
    }

    /// Drops a tmpfs that is no longer mounted.
    pub(super) fn drop_memory(&mut self, path: &Path) {
        let top = Location::top(Fs::Memory(path.clone()));
        if self.tree(&top).any(|(_, node)| node.is_precious()) {
            self.note(Harm::Deleted(path.clone()));
        }
        self.nodes.retain(|at, _| at.fs != top.fs);
    }

    /// Gives up a pod's scratch data at and below `dir`.
    pub(crate) fn disown(&mut self, dir: &Path) {
        for (at, node) in &mut self.nodes {
            let place = if let Fs::Memory(mounted_at) = &at.fs { mounted_at } else { &at.path };
            if place.starts_with(dir) && node.bytes() == Some(&Bytes::Data(Keeper::Pod)) {
                *node = Node::file(Bytes::Data(Keeper::Nobody));
            }
        }
    }

    /// Leaves what is on disk after a reboot or a power cut.
    pub(super) fn settle_files(&mut self, crash: Crash) {
        let removed = std::mem::take(&mut self.unsynced_removals);
        self.nodes.retain(|at, node| match node {
            _ if matches!(at.fs, Fs::Memory(_)) => false,
            Node::File(file) => file.name_synced || crash != Crash::PowerCutLosingNames,
            Node::Dir(_) | Node::Link(_) | Node::Device(_) => true,
        });
        if crash == Crash::PowerCutLosingNames {
            self.nodes.extend(removed);
        }
        for node in self.nodes.values_mut() {
            let Node::File(file) = node else { continue };
            if !file.bytes_synced && crash != Crash::Reboot {
                file.bytes = Bytes::Empty;
            }
            (file.bytes_synced, file.name_synced) = (true, true);
        }
    }
}
