//! A host just real enough to answer effects. A mount hides no files here, and nothing is lost.

use std::collections::{BTreeMap, BTreeSet};

use mountright_model::{
    AtMount, Containers, DiskContent, DiskId, Effect, Entry, ErrorKind, FileKind, FileName, Grant,
    MountMatch, MountOptions, MountSpec, NodeStatus, Outcome, Path, Record, Removal, Store, layout,
};

use crate::specs::path;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum File {
    Plain(FileKind),
    /// A regular file with nothing in it.
    Empty,
    Record(Record),
    Link(String),
}

pub(crate) const DIR: File = File::Plain(FileKind::Directory);
pub(crate) const FILE: File = File::Plain(FileKind::File);

pub(crate) struct Host {
    pub(crate) files: BTreeMap<Path, File>,
    /// Oldest first.
    pub(crate) mounts: Vec<MountSpec>,
    pub(crate) quarantined: Vec<Path>,
    /// What every block device holds.
    pub(crate) disk: DiskContent,
    /// The sizes of every block device, and of the filesystem on it.
    pub(crate) device_size: u64,
    pub(crate) filesystem_size: u64,
    /// The paths that a loop device is attached to.
    pub(crate) pins: BTreeSet<Path>,
    /// The trees that belong to a group.
    pub(crate) groups: BTreeMap<Path, Grant>,
    /// The keys of every ConfigMap and Secret.
    pub(crate) keys: BTreeSet<&'static str>,
    pub(crate) containers: Containers,
    pub(crate) node: NodeStatus,
    versions: usize,
}

impl Host {
    /// An empty root, beside the directory `/data` and the blank device `/dev/sda`.
    pub(crate) fn new() -> Self {
        let device = File::Plain(FileKind::BlockDevice);
        Self {
            files: [(path("/data"), DIR), (path("/dev/sda"), device)].into(),
            mounts: Vec::new(),
            quarantined: Vec::new(),
            disk: DiskContent::Zeros,
            device_size: 0,
            filesystem_size: 0,
            pins: BTreeSet::new(),
            groups: BTreeMap::new(),
            keys: ["key"].into(),
            containers: Containers::Stopped,
            node: NodeStatus::default(),
            versions: 0,
        }
    }

    /// Makes a file and its parents.
    pub(crate) fn put(&mut self, path: &Path, file: File) {
        for parent in std::iter::successors(path.parent(), Path::parent) {
            self.files.entry(parent).or_insert(DIR);
        }
        self.files.insert(path.clone(), file);
    }

    pub(crate) fn has(&self, path: &Path) -> bool {
        self.files.contains_key(path)
    }

    /// Mounts something that the engine would never ask for.
    pub(crate) fn mount_foreign(&mut self, target: &Path) {
        self.mount(Store::Directory(path("/foreign")), target.clone(), MountOptions::default());
    }

    fn mount(&mut self, store: Store, target: Path, options: MountOptions) {
        if !self.has(&target) {
            self.put(&target, DIR);
        }
        self.mounts.push(MountSpec { store, target, options });
    }

    pub(crate) fn names(&self, dir: &Path) -> Vec<String> {
        self.entries(dir).iter().map(|entry| entry.name.to_string()).collect()
    }

    fn entries(&self, dir: &Path) -> Vec<Entry> {
        let children = self.files.iter().filter(|(path, _)| path.parent().as_ref() == Some(dir));
        children
            .map(|(path, file)| Entry { name: path.file_name().unwrap(), kind: file.kind() })
            .collect()
    }

    fn top_mount(&self, target: &Path) -> Option<usize> {
        self.mounts.iter().rposition(|mount| mount.target == *target)
    }

    fn mounts_under(&self, dir: &Path) -> Vec<Path> {
        self.mounts.iter().map(|it| it.target.clone()).filter(|it| it.starts_with(dir)).collect()
    }

    #[expect(clippy::wildcard_enum_match_arm, reason = "the other effects change something")]
    pub(crate) fn perform(&mut self, effect: Effect) -> Outcome {
        match effect {
            Effect::Stat(path) => self.read(&path, |file| Some(Outcome::Kind(file.kind()))),
            Effect::ListDir(dir) => self.read(&dir, |_| Some(Outcome::Entries(self.entries(&dir)))),
            Effect::ReadLink(path) => self.read(&path, |file| {
                let File::Link(target) = file else { return None };
                FileName::new(target).ok().map(Outcome::Name)
            }),
            Effect::ReadRecord(path, _) => self.read(&path, |file| {
                let File::Record(record) = file else { return None };
                Some(Outcome::Record(record.clone()))
            }),
            Effect::ComparePayload(dir, _) => {
                let same = self.names(&dir).iter().eq(self.keys.iter().copied());
                if same { Outcome::Same } else { Outcome::Different }
            }
            Effect::InspectMount(wanted) => {
                Outcome::Mount(match self.top_mount(&wanted.target).map(|it| &self.mounts[it]) {
                    None => MountMatch::Unmounted,
                    Some(found) if found.store != wanted.store => MountMatch::OtherStore,
                    Some(found) if found.options != wanted.options => MountMatch::OtherOptions,
                    Some(_) => MountMatch::Same,
                })
            }
            Effect::ListMounts(dir) => Outcome::Paths(self.mounts_under(&dir)),
            Effect::InspectGroup(dir, grant) => {
                if self.groups.get(&dir) == Some(&grant) {
                    Outcome::Same
                } else {
                    Outcome::Different
                }
            }
            Effect::ResolveDevice(name) => match self.files.get(&name) {
                None => Outcome::Absent,
                Some(File::Link(target)) => self.perform(Effect::ResolveDevice(path(target))),
                Some(File::Plain(FileKind::BlockDevice)) => Outcome::Paths(vec![name]),
                Some(_) => ErrorKind::Invalid.into(),
            },
            Effect::MeasureFilesystem(_) => {
                Outcome::Sizes { filesystem: self.filesystem_size, device: self.device_size }
            }
            Effect::CheckAge(path, _) => self.read(&path, |_| Some(Outcome::Different)),
            Effect::ProbeDisk(_) => Outcome::Disk(disk_id(), self.disk.clone()),
            Effect::CheckFilesystem(_) => Outcome::Exit(0),
            Effect::AskRuntime(_) => Outcome::Containers(self.containers),
            Effect::ReadNode | Effect::ReadNodeForUpdate => Outcome::Node(self.node.clone()),
            Effect::MakeVersionDir(dir) => {
                self.versions += 1;
                let name = FileName::new(&format!("..v{}", self.versions)).unwrap();
                self.put(&dir.join(&name), DIR);
                Outcome::Name(name)
            }
            Effect::RemoveTree(dir, _, AtMount::Stop) if !self.mounts_under(&dir).is_empty() => {
                Outcome::StoppedAtMount(self.mounts_under(&dir).into_iter().min().unwrap())
            }
            change => match self.refusal(&change) {
                Some(kind) => kind.into(),
                None => {
                    self.change(change);
                    Outcome::Done
                }
            },
        }
    }

    fn read(&self, path: &Path, read: impl FnOnce(&File) -> Option<Outcome>) -> Outcome {
        self.files.get(path).map_or(Outcome::Absent, |file| read(file).unwrap_or(Outcome::Damaged))
    }

    #[expect(clippy::wildcard_enum_match_arm, reason = "the other effects cannot fail here")]
    fn refusal(&self, effect: &Effect) -> Option<ErrorKind> {
        let holds_only = |dir, allowed: &[File]| {
            self.files.iter().all(|(path, file)| !path.starts_with(dir) || allowed.contains(file))
        };
        Some(match effect {
            Effect::Sync(path) if !self.has(path) => ErrorKind::NotFound,
            Effect::Symlink(path, _)
            | Effect::LinkDevice { link: path, .. }
            | Effect::BindSubPath { target: path, .. }
                if self.has(path) =>
            {
                ErrorKind::Exists
            }
            Effect::RemoveDir(path) if self.files.get(path) == Some(&File::Empty) => {
                ErrorKind::NotADirectory
            }
            Effect::RemoveDir(dir) if self.top_mount(dir).is_some() => ErrorKind::Busy,
            Effect::RemoveDir(dir) if !self.entries(dir).is_empty() => ErrorKind::NotEmpty,
            Effect::RemoveTree(dir, Removal::DirectoriesOnly, _) if !holds_only(dir, &[DIR]) => {
                ErrorKind::NotEmpty
            }
            Effect::RemoveTree(dir, Removal::MountPoints, _)
                if !holds_only(dir, &[DIR, File::Empty]) =>
            {
                ErrorKind::NotEmpty
            }
            Effect::Unmount(path) if self.pins.contains(path) => ErrorKind::Busy,
            Effect::Unmount(dir) if self.mounts_under(dir).iter().any(|it| it != dir) => {
                ErrorKind::Busy
            }
            _ => return None,
        })
    }

    #[expect(clippy::wildcard_enum_match_arm, reason = "the other effects only read")]
    fn change(&mut self, effect: Effect) {
        match effect {
            Effect::Sync(_) | Effect::CsiExpand(..) | Effect::WriteClaimSize(..) => {}
            Effect::MakeDirs(path, _) => self.put(&path, DIR),
            Effect::MakeFile(path, _) | Effect::Stamp(path) => self.put(&path, File::Empty),
            Effect::WriteRecord(path, record) => self.put(&path, File::Record(record)),
            Effect::Symlink(path, target) => self.put(&path, File::Link(target.to_string())),
            Effect::WritePayload(dir, _) => {
                self.keys.clone().into_iter().for_each(|key| self.put(&dir.join(key), FILE));
            }
            Effect::Rename { from, to } => {
                let file = self.files.remove(&from).unwrap();
                self.put(&to, file);
            }
            Effect::RemoveFile(top) | Effect::RemoveDir(top) | Effect::RemoveTree(top, ..) => {
                self.files.retain(|path, _| !path.starts_with(&top));
            }
            Effect::Quarantine(top) => {
                self.files.retain(|path, _| !path.starts_with(&top));
                self.quarantined.push(top);
            }
            Effect::FormatDisk { filesystem, .. } => {
                self.disk = DiskContent::Filesystem(filesystem);
            }
            Effect::MountMemory(target, options) => {
                let kept = options.iter().map(|it| it.expose()).filter(|it| *it != "noswap");
                self.mount(Store::Memory, target, kept.collect());
            }
            Effect::Bind { source, target } => {
                self.mount(Store::Directory(source), target, MountOptions::default());
            }
            Effect::MountDisk { disk, target, options, .. } => {
                self.mount(Store::Disk(disk.device), target, options);
            }
            Effect::MountNfs(export, target, options) => {
                self.mount(Store::Nfs(export), target, options)
            }
            Effect::BindSubPath { volume, path, target } => {
                // A part is a file if its name has an extension.
                self.put(&target, if path.as_str().contains('.') { File::Empty } else { DIR });
                self.mount(Store::Part(volume, path), target, MountOptions::default());
            }
            Effect::GrantGroup(dir, grant) => _ = self.groups.insert(dir, grant),
            Effect::LinkDevice { device, link } => self.put(&link, File::Link(device.to_string())),
            Effect::BindDevice { device, target } => {
                self.mount(Store::Device(device), target, MountOptions::default());
            }
            Effect::PinDevice(path) => _ = self.pins.insert(path),
            Effect::UnpinDevice(path) => _ = self.pins.remove(&path),
            // A filesystem grows in whole groups of blocks.
            Effect::GrowFilesystem(_) => self.filesystem_size = self.device_size / 10 * 10,
            Effect::Remount(mount) => {
                let top = self.top_mount(&mount.target).unwrap();
                self.mounts[top] = mount;
            }
            Effect::CsiPublish(call, spec) if spec.is_block() => {
                self.put(&call.target, File::Plain(FileKind::BlockDevice));
            }
            Effect::CsiUnpublish(call) if call.target.starts_with(&layout::csi_blocks()) => {
                self.files.remove(&call.target);
            }
            Effect::CsiStage(call, spec) | Effect::CsiPublish(call, spec) => {
                if self.top_mount(&call.target).is_none() {
                    self.mount(
                        Store::Directory(path("/foreign")),
                        call.target,
                        spec.mount_options(),
                    );
                }
            }
            Effect::CsiUnpublish(call) | Effect::CsiUnstage(call) => {
                self.change(Effect::Unmount(call.target));
            }
            Effect::Unmount(target)
            | Effect::UnmountRemote(target)
            | Effect::ForceUnmount(target) => {
                if let Some(top) = self.top_mount(&target) {
                    self.mounts.remove(top);
                }
            }
            Effect::WriteInUse(names) => self.node.in_use = names,
            other => panic!("the fake host cannot {other}"),
        }
    }
}

impl File {
    fn kind(&self) -> FileKind {
        match self {
            Self::Plain(kind) => *kind,
            Self::Empty | Self::Record(_) => FileKind::File,
            Self::Link(_) => FileKind::Symlink,
        }
    }
}

pub(crate) fn disk_id() -> DiskId {
    DiskId::new("serial").unwrap()
}
