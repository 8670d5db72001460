//! Generating sequences.
//!
//! Random paths would nearly all name nothing. So what is generated, and shrunk, is a wish such as
//! "unmount some mount point", which becomes an effect only once the state is known.

use mountright_model::{
    Access, AtMount, Disk, DiskContent, DiskId, Effect, EffectKind as K, Field, FsType, Grant,
    Item, Keys, Mode, MountOptions, MountSpec, ObjectKind, ObjectName, ObjectRef, Path, Payload,
    Projection, Record, RecordKind, RelativePath, Removal, SourceId, Store,
};
use mountright_sim::conformance::{Body, Filesystem, Kernel, Mount, Objects, Tree, anchors};
use proptest::prelude::*;

const LONGEST: usize = 60;
const NAMES: [&str; 3] = ["a", "b", "c"];
const RELATIVE_PATHS: [&str; 6] = ["a", "b", "c", "a/b", "b/a", "c/a/b"];
const DISKS: [&str; 2] = ["one", "two"];

/// The kinds of effect that are generated, and their weights. The slow ones are rare.
pub(crate) const KINDS: [(K, usize); 37] = [
    (K::Stat, 6),
    (K::ListDir, 4),
    (K::ReadLink, 4),
    (K::ReadRecord, 4),
    (K::MakeDirs, 24),
    (K::MakeFile, 12),
    (K::WriteRecord, 8),
    (K::Sync, 2),
    (K::Symlink, 12),
    (K::Rename, 10),
    (K::RemoveFile, 8),
    (K::RemoveDir, 10),
    (K::RemoveTree, 12),
    (K::Quarantine, 4),
    (K::MakeVersionDir, 3),
    (K::WritePayload, 5),
    (K::ComparePayload, 5),
    (K::InspectMount, 14),
    (K::ListMounts, 4),
    (K::MountMemory, 14),
    (K::Bind, 18),
    (K::MountDisk, 6),
    (K::Remount, 10),
    (K::Unmount, 18),
    (K::UnmountRemote, 2),
    (K::ForceUnmount, 2),
    (K::BindSubPath, 16),
    (K::InspectGroup, 3),
    (K::GrantGroup, 5),
    (K::ResolveDevice, 3),
    (K::LinkDevice, 5),
    (K::BindDevice, 10),
    (K::PinDevice, 12),
    (K::UnpinDevice, 2),
    (K::ProbeDisk, 1),
    (K::FormatDisk, 1),
    (K::CheckFilesystem, 1),
];

#[derive(Clone, Debug)]
pub(crate) enum Wish {
    Effect(K, Dice),
    /// An unmount while a process has the mount open.
    UnmountInUse(Dice),
    ToggleFull,
    Reboot,
}

/// The choices that a wish leaves open. Zeros make the plainest.
#[derive(Clone, Debug)]
pub(crate) struct Dice([u8; 16]);

pub(crate) fn sequences() -> impl Strategy<Value = Vec<Wish>> {
    let dice = || any::<[u8; 16]>().prop_map(Dice);
    let kinds: Vec<K> = KINDS.iter().flat_map(|(kind, weight)| vec![*kind; *weight]).collect();
    let effect = (prop::sample::select(kinds), dice());
    let wish = prop_oneof![
        250 => effect.prop_map(|(kind, dice)| Wish::Effect(kind, dice)),
        2 => dice().prop_map(Wish::UnmountInUse),
        1 => Just(Wish::ToggleFull),
        1 => Just(Wish::Reboot),
    ];
    prop::collection::vec(wish, 1..=LONGEST)
}

/// Where every sequence starts: a directory under each anchor, a formatted disk and a blank one.
pub(crate) fn start() -> Kernel {
    let mut kernel = Kernel::default();
    for dir in ["a", "/a", "/dev"] {
        let effect = Effect::MakeDirs(Path::parse(dir).unwrap(), Mode(0o755));
        kernel.perform(&effect, &Objects::new()).unwrap();
    }
    let contents = [DiskContent::Filesystem(FsType::ext4()), DiskContent::Zeros];
    for (name, content) in DISKS.into_iter().zip(contents) {
        let device = Path::host("/dev").unwrap().join(name);
        kernel.add_disk(&device, DiskId::new(name).unwrap(), content);
    }
    kernel
}

fn object(source: &str, name: &str) -> ObjectRef {
    let (source, name) = (SourceId::new(source).unwrap(), ObjectName::new("default", name));
    ObjectRef { source, kind: ObjectKind::ConfigMap, name }
}

pub(crate) fn objects() -> Objects {
    let data = [("a", "1"), ("b", "")].map(|(key, text)| (key.into(), text.into()));
    let present = (object("read", "present"), Some(data.into_iter().collect()));
    Objects::from([present, (object("read", "absent"), None)])
}

/// What a path is meant to name.
#[derive(Clone, Copy)]
pub(crate) enum Aim {
    Anything,
    Dir,
    File,
    Link,
    Device,
    MountPoint,
    BoundDevice,
    /// What a bind from the node's own filesystem shows.
    BindSource,
    /// A name in a directory, which may be free.
    New,
}

/// Makes a wish's choices.
pub(crate) struct Chooser<'a> {
    dice: std::iter::Cycle<std::slice::Iter<'a, u8>>,
    tree: Tree,
    mounts: Vec<Mount>,
}

impl<'a> Chooser<'a> {
    pub(crate) fn new(dice: &'a Dice, kernel: &Kernel) -> Self {
        Self { dice: dice.0.iter().cycle(), tree: kernel.tree(), mounts: kernel.mounts() }
    }

    fn roll(&mut self, sides: usize) -> usize {
        usize::from(*self.dice.next().unwrap()) % sides
    }

    fn one<T: Clone>(&mut self, of: &[T]) -> T {
        of[self.roll(of.len())].clone()
    }

    fn candidates(&self, aim: Aim) -> Vec<Path> {
        let things = |wanted: fn(&Body) -> bool| {
            self.tree.iter().filter(move |(_, it)| wanted(&it.body)).map(|(path, _)| path.clone())
        };
        let points = || self.mounts.iter().map(|mount| mount.point.clone());
        // The disks stay where they are in most sequences, so that they can be used.
        let is_ours = |path: &Path| !path.as_str().starts_with("/dev");
        let dirs = || things(|it| matches!(it, Body::Dir(_))).filter(is_ours);
        let devices = || things(|it| matches!(it, Body::Device(_)));
        match aim {
            Aim::Anything => things(|_| true).collect(),
            Aim::Dir => dirs().collect(),
            Aim::New => dirs().chain(anchors()).collect(),
            Aim::File => things(|it| matches!(it, Body::File(..))).collect(),
            Aim::Link => things(|it| matches!(it, Body::Link(_))).collect(),
            Aim::Device => devices().collect(),
            Aim::MountPoint => points().collect(),
            Aim::BoundDevice => devices().filter(|it| points().any(|at| at == *it)).collect(),
            Aim::BindSource => {
                let binds = self.mounts.iter().filter(|it| it.filesystem == Filesystem::Root);
                binds.filter_map(|mount| mount.subtree.clone()).collect()
            }
        }
    }

    /// Mostly a path as one of `aims` says. Otherwise it is anything, or leads through anything.
    pub(crate) fn path(&mut self, aims: &[Aim]) -> Path {
        let (aim, goes_on) = match (self.one(aims), self.roll(16)) {
            (_, 11) => (Aim::Link, true),
            (_, 12) => (Aim::Link, false),
            (_, 13) => (Aim::Anything, true),
            (_, 14 | 15) => (Aim::Anything, false),
            (aim, _) => (aim, matches!(aim, Aim::New)),
        };
        let (found, last) = (self.candidates(aim), self.roll(8));
        if found.is_empty() {
            return self.one(&anchors()).join(NAMES[last % NAMES.len()]);
        }
        let path = self.one(&found);
        let rest = if last == 7 { "b/a" } else { NAMES[last % NAMES.len()] };
        if goes_on { path.join(rest) } else { path }
    }

    fn beside(&mut self, path: &Path) -> Path {
        path.parent().unwrap().join(self.one(&NAMES))
    }

    fn relative(&mut self) -> RelativePath {
        RelativePath::new(self.one(&RELATIVE_PATHS)).unwrap()
    }

    /// A volume and a part of it, which is often there and of the kind that `aims` say.
    fn part(&mut self, aims: &[Aim]) -> (Path, RelativePath) {
        let part = self.path(aims);
        match part.parent().filter(|dir| dir.parent().is_some()).zip(part.file_name()) {
            Some((volume, name)) if self.roll(4) < 3 => (volume, name.into()),
            _ => (self.path(&[Aim::Dir]), self.relative()),
        }
    }

    fn flags(&mut self) -> MountOptions {
        let sets: [&[&str]; 7] =
            [&[], &[], &[], &["ro"], &["noatime"], &["noexec", "nosuid"], &["ro", "noexec"]];
        self.one(&sets).iter().copied().collect()
    }

    fn memory_options(&mut self) -> MountOptions {
        let size = self.one(&[None, Some("size=1048576"), Some("size=2097152")]);
        size.into_iter().fold(self.flags(), MountOptions::with)
    }

    fn disk(&mut self) -> Disk {
        let device = self.path(&[Aim::Device]);
        let id = match (self.tree.get(&device).map(|it| it.body.clone()), self.roll(8)) {
            (Some(Body::Device(id)), 0..7) => id,
            _ => DiskId::new(self.one(&DISKS)).unwrap(),
        };
        Disk { device, id }
    }

    /// Often of the store that is mounted at its target.
    fn mount_spec(&mut self) -> MountSpec {
        let target = self.path(&[Aim::MountPoint]);
        let there = self.mounts.iter().rfind(|mount| mount.point == target).cloned();
        let is_device = matches!(self.tree.get(&target).map(|it| &it.body), Some(Body::Device(_)));
        let store = match (there.map(|it| (it.filesystem, it.subtree)), self.roll(12)) {
            (_, 0..7) if is_device => Store::Device(self.path(&[Aim::Device])),
            (Some((Filesystem::Root, Some(source))), 0..5) => Store::Directory(source),
            (Some((Filesystem::Disk(_), _)), 0..7) | (_, 7) => {
                Store::Disk(self.path(&[Aim::Device]))
            }
            (Some((Filesystem::Memory(_), _)), 0..7) | (_, 8) => Store::Memory,
            (_, 9) => Store::Device(self.path(&[Aim::Device])),
            (_, 10) => Store::Directory(self.path(&[Aim::Dir, Aim::MountPoint])),
            _ => {
                let (volume, path) = self.part(&[Aim::BindSource]);
                Store::Part(volume, path)
            }
        };
        let options = if store == Store::Memory { self.memory_options() } else { self.flags() };
        MountSpec { store, target, options }
    }

    fn payload(&mut self) -> Payload {
        let mut keys = Keys::new(match self.roll(16) {
            14 => object("read", "absent"),
            15 => object("unread", "unknown"),
            _ => object("read", "present"),
        });
        let mut fields = Vec::new();
        match self.roll(6) {
            2 => keys.optional = true,
            3 => {
                let key = self.one(&NAMES).into();
                keys.items.push(Item {
                    key,
                    path: self.relative(),
                    mode: Some(Mode(0o400)),
                    owner: None,
                });
            }
            4 => fields.push(Field { path: self.relative(), mode: None, text: "text".into() }),
            _ => {}
        }
        let fields = fields.into_iter().map(Projection::Field);
        Payload::new(fields.chain([Projection::Keys(keys)]).collect())
    }

    /// A directory, which often has a file in it.
    fn filled_dir(&mut self) -> Path {
        let dir = self.path(&[Aim::File]).parent().filter(|dir| dir.parent().is_some());
        dir.filter(|_| self.roll(4) < 3).unwrap_or_else(|| self.path(&[Aim::Dir]))
    }

    fn grant(&mut self) -> Grant {
        let access = self.one(&[Access::ReadWrite, Access::ReadOnly]);
        Grant { gid: self.one(&[2000, 2000, 3000]), access }
    }

    #[expect(clippy::wildcard_enum_match_arm, reason = "only those in `KINDS` are asked for")]
    pub(crate) fn effect(&mut self, kind: K) -> Effect {
        use Aim::{Anything, BindSource, BoundDevice, Device, Dir, File, Link, MountPoint, New};
        let mount_on = [Dir, Dir, Dir, MountPoint];
        match kind {
            K::Stat => Effect::Stat(self.path(&[Anything, Link, New])),
            K::ListDir => Effect::ListDir(self.path(&[Dir, Link, New])),
            K::ReadLink => Effect::ReadLink(self.path(&[Link])),
            K::ReadRecord => {
                let kind = self.one(&[RecordKind::Pod, RecordKind::Pod, RecordKind::FormatIntent]);
                Effect::ReadRecord(self.path(&[File]), kind)
            }
            K::MakeDirs => {
                Effect::MakeDirs(self.path(&[New]), Mode(self.one(&[0o755, 0o750, 0o777])))
            }
            K::MakeFile => Effect::MakeFile(self.path(&[New]), Mode(self.one(&[0o644, 0o666]))),
            K::WriteRecord => {
                let record = Record::Pod(SourceId::new(self.one(&NAMES)).unwrap());
                Effect::WriteRecord(self.path(&[New, New, File]), record)
            }
            K::Sync => Effect::Sync(self.path(&[Dir, File])),
            K::Symlink if self.roll(2) == 0 => Effect::Symlink(self.path(&[New]), self.relative()),
            K::Symlink => {
                let target = self.path(&[Dir, File]);
                Effect::Symlink(self.beside(&target), target.file_name().unwrap().into())
            }
            K::Rename => {
                let (from, elsewhere) = (self.path(&[File, Link]), self.path(&[New, File, Link]));
                let beside = self.beside(&from);
                Effect::Rename { from, to: self.one(&[beside, elsewhere]) }
            }
            K::RemoveFile => Effect::RemoveFile(self.path(&[File, Link, BindSource, MountPoint])),
            K::RemoveDir => Effect::RemoveDir(self.path(&[Dir, Dir, BindSource, MountPoint])),
            K::RemoveTree => {
                use Removal::{DirectoriesOnly, Everything, MountPoints};
                let removal = self.one(&[Everything, DirectoriesOnly, MountPoints]);
                let at_mount = self.one(&[AtMount::Stop, AtMount::Stop, AtMount::Unchecked]);
                Effect::RemoveTree(self.path(&[Dir, Dir, Dir, MountPoint]), removal, at_mount)
            }
            K::Quarantine => Effect::Quarantine(self.path(&[Dir, File])),
            K::MakeVersionDir => Effect::MakeVersionDir(self.path(&[Dir])),
            K::WritePayload => Effect::WritePayload(self.path(&[Dir]), self.payload()),
            K::ComparePayload => Effect::ComparePayload(self.filled_dir(), self.payload()),
            K::InspectMount => Effect::InspectMount(self.mount_spec()),
            K::ListMounts => Effect::ListMounts(self.path(&[Dir, MountPoint])),
            K::MountMemory => Effect::MountMemory(self.path(&mount_on), self.memory_options()),
            K::Bind => Effect::Bind { source: self.path(&[Dir]), target: self.path(&mount_on) },
            K::MountDisk => Effect::MountDisk {
                disk: self.disk(),
                filesystem: FsType::ext4(),
                target: self.path(&mount_on),
                options: self.flags(),
            },
            K::Remount => Effect::Remount(self.mount_spec()),
            K::Unmount => Effect::Unmount(self.path(&[MountPoint, MountPoint, BoundDevice])),
            K::UnmountRemote => Effect::UnmountRemote(self.path(&[MountPoint])),
            K::ForceUnmount => Effect::ForceUnmount(self.path(&[MountPoint])),
            K::BindSubPath => {
                let (volume, path) = self.part(&[File, File, Link, Link, Dir]);
                Effect::BindSubPath { volume, path, target: self.path(&[New]) }
            }
            K::InspectGroup => Effect::InspectGroup(self.path(&[Dir]), self.grant()),
            K::GrantGroup => Effect::GrantGroup(self.path(&[Dir]), self.grant()),
            K::ResolveDevice => Effect::ResolveDevice(self.path(&[Link, Device])),
            K::LinkDevice => {
                let to = self.path(&[Device, Dir]);
                let device = Path::host(&format!("/{to}")).unwrap();
                Effect::LinkDevice { device, link: self.path(&[New]) }
            }
            K::BindDevice => {
                Effect::BindDevice { device: self.path(&[Device]), target: self.path(&[File]) }
            }
            K::PinDevice => Effect::PinDevice(self.path(&[BoundDevice])),
            K::UnpinDevice => Effect::UnpinDevice(self.path(&[BoundDevice])),
            K::ProbeDisk => Effect::ProbeDisk(self.path(&[Device])),
            K::FormatDisk => {
                let filesystem = FsType::ext4();
                let expected = [DiskContent::Zeros, DiskContent::Filesystem(filesystem.clone())];
                Effect::FormatDisk { disk: self.disk(), expected: self.one(&expected), filesystem }
            }
            K::CheckFilesystem => Effect::CheckFilesystem(self.disk()),
            other => unreachable!("{other} is not generated"),
        }
    }
}
