//! Files, directories and links, and what of them survives a power cut.
//!
//! Directories and links are durable at once. A file's bytes are durable once the file is synced;
//! its name, or its removal, once its directory is.

mod removal;
mod walk;

use std::borrow::Cow;
use std::sync::Arc;

use mountright_model::{
    Anchor, DiskId, Entry, FileKind, FileName, Mode, Outcome, Path, Record, RecordKind,
    RelativePath, VolumeHandle, layout,
};

pub(super) use self::walk::{LastLink, MOST_LINKS, Miss, Place, unless_absent};
use super::{Answer, Extent, Failure, Harm, Host};
use crate::action::Crash;

/// Where a filesystem keeps what has no name any more, and is still bound somewhere.
const UNLINKED: &str = "/..unlinked-";

/// A filesystem.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Fs {
    /// The one that holds both the manager's root and the host's own paths.
    Root,
    /// A tmpfs, by where it was mounted. A number follows if an earlier one from there lives on.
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

    fn unlinked(fs: Fs, slot: usize) -> Self {
        Self { fs, path: Path::host(&format!("{UNLINKED}{slot}")).expect("a plain path") }
    }

    pub(crate) fn is_unlinked(&self) -> bool {
        self.path.as_str().starts_with(UNLINKED)
    }

    /// Whether `other` is this place or lies below it.
    pub(crate) fn holds(&self, other: &Self) -> bool {
        self.fs == other.fs && other.path.starts_with(&self.path)
    }

    /// Whether its text begins as that of `top` does. In order, such places follow `top` without a gap.
    fn is_near(&self, top: &Self) -> bool {
        self.fs == top.fs && self.path.as_str().starts_with(top.path.as_str())
    }

    fn is_in(&self, dir: &Self) -> bool {
        let is_name = |rest: &str| !rest.is_empty() && !rest.bytes().any(|it| it == b'/');
        self.fs == dir.fs && self.path.below(&dir.path).is_some_and(is_name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Dir(Mode),
    File(File),
    Link(RelativePath),
    /// A link with an absolute target.
    HostLink(Path),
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

impl Bytes {
    /// The bytes themselves. What a user wrote is always the same word.
    pub(crate) fn spelt(&self) -> Cow<'_, [u8]> {
        match self {
            Self::Empty => Cow::Borrowed(b""),
            Self::Record(record) => record.encode().into(),
            Self::Payload(bytes) => Cow::Borrowed(bytes),
            Self::Data(_) => Cow::Borrowed(b"data"),
        }
    }
}

impl Node {
    /// A durable file.
    pub(crate) fn file(bytes: Bytes) -> Self {
        Self::File(File { bytes, mode: Mode(0o644), bytes_synced: true, name_synced: true })
    }

    /// The same file or directory with another mode.
    pub(super) fn with_mode(mut self, new: Mode) -> Self {
        if let Self::Dir(mode) | Self::File(File { mode, .. }) = &mut self {
            *mode = new;
        }
        self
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
            Self::Link(_) | Self::HostLink(_) => FileKind::Symlink,
            Self::Device(_) => FileKind::BlockDevice,
        }
    }
}

/// The top directory of a new filesystem.
static TOP: Node = Node::Dir(Mode(0o755));
static MEMORY_TOP: Node = Node::Dir(Mode(0o1777));

impl Host {
    pub(crate) fn node_at(&self, location: &Location) -> Option<&Node> {
        let top = if matches!(location.fs, Fs::Memory(_)) { &MEMORY_TOP } else { &TOP };
        self.nodes.get(location).or(matches!(location.path.as_str(), "" | "/").then_some(top))
    }

    /// What a process sees at `path`, following no link.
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

    /// Takes a file away without any check, as a fault's doing.
    pub(crate) fn lose(&mut self, location: &Location) {
        self.nodes.remove(location);
    }

    pub(crate) fn locations(&self) -> impl Iterator<Item = &Location> {
        self.nodes.keys()
    }

    /// The nodes at and below `top` in its own filesystem, parents first.
    pub(crate) fn tree<'a>(
        &'a self,
        top: &'a Location,
    ) -> impl Iterator<Item = (&'a Location, &'a Node)> {
        let after = self.nodes.range(top..).take_while(|(at, _)| at.is_near(top));
        after.filter(|(at, _)| at.path.starts_with(&top.path))
    }

    pub(crate) fn entries(&self, dir: &Path) -> Vec<Entry> {
        let dir = self.resolve(dir);
        let children = self.tree(&dir).filter(|(at, _)| at.is_in(&dir) && !at.is_unlinked());
        children
            .filter_map(|(at, node)| Some(Entry { name: at.path.file_name()?, kind: node.kind() }))
            .collect()
    }

    pub(super) fn stat(&self, path: &Path) -> Answer {
        let last = if path.anchor() == Anchor::Host { LastLink::Cross } else { LastLink::Keep };
        let found = unless_absent(self.find(path, last))?;
        Ok(found.map_or(Outcome::Absent, |(_, node)| Outcome::Kind(node.kind())))
    }

    pub(super) fn list(&self, path: &Path) -> Answer {
        match unless_absent(self.find(path, LastLink::Cross))? {
            None => Ok(Outcome::Absent),
            Some((dir, Node::Dir(_))) => Ok(Outcome::Entries(self.entries(&dir))),
            Some(_) => Err(Failure::NotADirectory),
        }
    }

    /// What `read` makes of the node at `path`, which is damaged if it makes nothing of it.
    fn read(&self, path: &Path, read: impl FnOnce(&Node) -> Option<Outcome>) -> Answer {
        let found = unless_absent(self.find(path, LastLink::Keep))?;
        Ok(found.map_or(Outcome::Absent, |(_, node)| read(node).unwrap_or(Outcome::Damaged)))
    }

    pub(super) fn read_link(&self, path: &Path) -> Answer {
        self.read(path, |node| {
            let Node::Link(target) = node else { return None };
            FileName::new(target.as_str()).ok().map(Outcome::Name)
        })
    }

    pub(crate) fn read_record(&self, path: &Path, kind: RecordKind) -> Outcome {
        self.find_record(path, kind).unwrap_or_else(|failure| failure.kind().into())
    }

    pub(super) fn find_record(&self, path: &Path, kind: RecordKind) -> Answer {
        self.read(path, |node| {
            let Bytes::Record(record) = node.bytes()? else { return None };
            (RecordKind::from(&**record) == kind).then(|| Outcome::Record(Record::clone(record)))
        })
    }

    pub(crate) fn create(&mut self, path: &Path, node: Node) -> Result<(), Failure> {
        let Place { dir, entry, .. } = self.place(path)?;
        if entry.is_unlinked() {
            return Err(Failure::NotFound);
        } else if self.nodes.contains_key(&entry) {
            return Err(Failure::Exists);
        }
        self.check_writable(&dir)?;
        if self.traits.is_full && entry.fs == Fs::Root {
            return Err(Failure::NoSpace);
        }
        self.unsynced_removals.remove(&entry);
        self.groups.remove(&entry);
        self.inherit_group(&dir, &entry);
        self.nodes.insert(entry, node);
        Ok(())
    }

    pub(crate) fn make_dirs(
        &mut self,
        path: &Path,
        mode: Mode,
        extent: Extent,
    ) -> Result<(), Failure> {
        let mut missing = Vec::new();
        for dir in std::iter::successors(Some(path.clone()), Path::parent) {
            match self.find_dir(&dir) {
                Ok(_) => break,
                Err(Miss::Missing) => missing.push(dir),
                Err(miss) => return Err(miss.into()),
            }
        }
        let count = if extent == Extent::Whole { missing.len() } else { 1 };
        let mut first = missing.iter().rev().take(count);
        let made = first.try_for_each(|dir| self.create(dir, Node::Dir(mode)));
        // Only a link that leads nowhere is both missing and there.
        made.map_err(|kind| if kind == Failure::Exists { Failure::Loop } else { kind })
    }

    /// A file just written, of which nothing is durable yet.
    pub(super) fn fresh_file(&self, path: &Path, bytes: Bytes, mode: Mode) -> Node {
        let safe = !self.traits.can_lose_power || self.resolve(path).fs != Fs::Root;
        let bytes_synced = safe || bytes == Bytes::Empty;
        Node::File(File { bytes, mode, bytes_synced, name_synced: safe })
    }

    pub(super) fn make_file(&mut self, path: &Path, mode: Mode) -> Result<(), Failure> {
        match self.create(path, self.fresh_file(path, Bytes::Empty, mode)) {
            Err(Failure::Exists) if self.stat(path)? == Outcome::Kind(FileKind::File) => Ok(()),
            result => result,
        }
    }

    pub(super) fn write_record(
        &mut self,
        path: &Path,
        record: &Record,
        extent: Extent,
    ) -> Result<(), Failure> {
        let path = &self.place(path)?.path;
        match self.node(path) {
            None => self.make_file(path, Mode(0o644))?,
            Some(Node::File(_)) => self.check_writable(path)?,
            Some(Node::Link(_) | Node::HostLink(_)) => return Err(Failure::Loop),
            Some(Node::Dir(_)) => return Err(Failure::IsADirectory),
            Some(Node::Device(_)) => return Err(Failure::Invalid),
        }
        let is_full = self.traits.is_full && self.resolve(path).fs == Fs::Root;
        let fits = extent == Extent::Whole && !is_full;
        let bytes = if fits { Bytes::Record(Arc::new(record.clone())) } else { Bytes::Empty };
        self.put(self.resolve(path), self.fresh_file(path, bytes, Mode(0o644)));
        if is_full { Err(Failure::NoSpace) } else { Ok(()) }
    }

    pub(super) fn sync(&mut self, path: &Path) -> Result<(), Failure> {
        let synced = self.resolve(&self.find(path, LastLink::Cross)?.0);
        self.unsynced_removals.retain(|at, _| !at.is_in(&synced));
        let record = self.node(&path.join(layout::CSI_RECORD)).and_then(Node::bytes);
        if let Some(Bytes::Record(record)) = record.cloned()
            && self.history.damaged.remove(path)
            && let Record::Block(record) = &*record
        {
            self.write_off_predecessor(record);
        }
        for (at, node) in self.nodes.range_mut(&synced..).take_while(|(at, _)| at.is_near(&synced))
        {
            if let Node::File(file) = node {
                file.bytes_synced |= *at == synced;
                file.name_synced |= at.is_in(&synced);
            }
        }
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
            if let Node::File(File { bytes: Bytes::Data(keeper @ Keeper::Pod), .. }) = node
                && place.starts_with(dir)
            {
                *keeper = Keeper::Nobody;
            }
        }
    }

    /// Leaves what is on disk after a reboot or a power cut.
    pub(super) fn settle_files(&mut self, crash: Crash) {
        let removed = std::mem::take(&mut self.unsynced_removals);
        self.nodes.retain(|at, node| match node {
            _ if matches!(at.fs, Fs::Memory(_)) || at.is_unlinked() => false,
            Node::File(file) => file.name_synced || crash != Crash::PowerCutLosingNames,
            Node::Dir(_) | Node::Link(_) | Node::HostLink(_) | Node::Device(_) => true,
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
