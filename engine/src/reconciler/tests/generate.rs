//! A universe small enough that random pods often meet on one volume.

use alloc::sync::Arc;
use alloc::vec::Vec;
use alloc::{format, vec};

use mountright_model::{
    Access, AccessMode, Attach, Claim, ContainerLabel, ContainerName, Content, ContentKind,
    ContextMount, Csi, CsiVolume, DriverName, FsGroup, GroupPolicy, InnerName, Keys, Label, Local,
    Medium, NfsExport, NfsServer, ObjectKind, ObjectName, ObjectRef, OuterName, Path, Payload,
    Persistent, Pod, PodPhase, PodUid, PodVolume, Projection, RelativePath, Republish, Resize,
    Slot, SourceId, StageFolder, SubPath, Unresolved, VolumeHandle, VolumeKind, VolumeSpec,
};
use proptest::bool::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::{collection, option};

use crate::Selinux;

pub(super) const PODS: usize = 3;
pub(super) const HANDLES: usize = 2;
const KINDS: usize = 9;
const LEVELS: [&str; 2] = ["s1", "s2"];

pub(super) fn uid(index: usize) -> PodUid {
    PodUid::new(["a", "b", "c"][index]).unwrap()
}

/// The first is the API server. The third is known only from records on disk.
pub(super) fn source(index: usize) -> SourceId {
    SourceId::new(["api", "files", "elsewhere"][index]).unwrap()
}

pub(super) fn csi_volume(index: usize) -> CsiVolume {
    let handle = VolumeHandle::new(&format!("disk-{index}")).unwrap();
    CsiVolume { driver: DriverName::new("driver").unwrap(), handle }
}

pub(super) fn object() -> ObjectRef {
    ObjectRef { source: source(0), kind: ObjectKind::Secret, name: ObjectName::new("ns", "keys") }
}

fn label(level: &str) -> Label {
    Label::new(&format!("user:role:type:{level}")).unwrap()
}

pub(super) fn stage_folders() -> Vec<StageFolder> {
    let csi = (0..HANDLES).map(|index| csi_volume(index).stage_folder());
    csi.chain([2, 6, 8].into_iter().filter_map(|kind| Wish::plain(kind).spec().stage_folder()))
        .collect()
}

pub(super) fn slots() -> Vec<Slot> {
    let of_pod = |pod| (0..KINDS).map(move |kind| Wish::plain(kind).spec().slot(&uid(pod)));
    (0..PODS).flat_map(of_pod).collect()
}

/// One entry of a pod's volume list.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Wish {
    /// Two CSI PersistentVolumes, a local one, an emptyDir, a secret, an inline CSI volume, a raw
    /// block volume, an NFS export and a CSI block volume.
    kind: usize,
    /// The same name stands for another handle, path or medium.
    changed: bool,
    attachable: bool,
    exclusive: bool,
    read_only: bool,
    larger: bool,
    republished: bool,
    unresolved: bool,
    /// What its containers ask for. An empty level is options that make no label.
    levels: &'static [&'static str],
    group: Option<u32>,
}

impl Wish {
    fn plain(kind: usize) -> Self {
        Self { kind, ..Self::default() }
    }

    fn spec(self) -> VolumeSpec {
        let attach = if self.attachable { Attach::Needed } else { Attach::NotNeeded };
        let medium = if self.changed { Medium::Memory { size: None } } else { Medium::Disk };
        let path = Path::host(if self.changed { "/dev/b" } else { "/dev/a" }).unwrap();
        // A block volume has the handles of the two filesystems.
        let handle = (self.kind % 8) ^ usize::from(self.changed);
        let kind = match self.kind {
            2 => VolumeKind::Local(Local::new(path)),
            3 => VolumeKind::EmptyDir(medium),
            4 => {
                let payload = Payload::new(vec![Projection::Keys(Keys::new(object()))]);
                VolumeKind::Content(Content::new(ContentKind::Secret, payload, medium))
            }
            6 => VolumeKind::LocalBlock(path),
            7 => VolumeKind::Nfs(NfsExport { server: NfsServer::new("server").unwrap(), path }),
            _ => {
                let mut source = Csi::new(csi_volume(handle), attach);
                source.context_mount = ContextMount::Supported;
                if self.republished {
                    (source.republish, source.publish_secret) =
                        (Republish::Periodically, Some(object()));
                }
                if self.kind == 8 { VolumeKind::CsiBlock(source) } else { VolumeKind::Csi(source) }
            }
        };
        let mut spec = VolumeSpec::new(InnerName::new(&format!("v{}", self.kind)).unwrap(), kind);
        spec.access = if self.read_only { Access::ReadOnly } else { Access::ReadWrite };
        spec.fs_group = self.group.map(|gid| FsGroup { gid, policy: GroupPolicy::Always });
        spec.container_labels.extend(self.levels.iter().map(|level| match *level {
            "" => ContainerLabel::Untranslatable("nonsense".into()),
            level => ContainerLabel::Label(label(level)),
        }));
        if matches!(self.kind, 0..=2 | 6 | 8) {
            let persistent = spec.persistent.insert(Persistent::default());
            persistent.capacity = Some(1 + u64::from(self.larger));
            persistent.gid = Some(1 + u32::from(self.larger));
            persistent.claim = Some(Claim {
                name: ObjectName::new("ns", "claim"),
                uid: "uid".into(),
                size: Some(1),
                resize: if self.larger { Resize::Asked } else { Resize::NotAsked },
            });
            let mode = if self.exclusive {
                AccessMode::ReadWriteOncePod
            } else {
                AccessMode::ReadWriteOnce
            };
            persistent.access_modes = vec![mode];
        }
        spec
    }
}

/// A pod as a source lists it.
#[derive(Clone, Debug)]
pub(super) struct Listing {
    pub(super) pod: usize,
    pub(super) source: usize,
    ending: bool,
    wishes: Vec<Wish>,
}

impl Listing {
    pub(super) fn build(&self) -> Arc<Pod> {
        let mut pod = Pod::new(uid(self.pod), ObjectName::new("ns", "pod"));
        pod.phase = if self.ending { PodPhase::Ending } else { PodPhase::Active };
        for (index, wish) in self.wishes.iter().enumerate() {
            let volume = if wish.unresolved {
                PodVolume::Unresolved(Unresolved::Lookup("no such claim".into()))
            } else {
                PodVolume::Resolved(Arc::new(wish.spec()))
            };
            pod.volumes.insert(OuterName::new(&format!("name-{index}")).unwrap(), volume);
        }
        Arc::new(pod)
    }
}

prop_compose! {
    fn wish()(
        kind in prop_oneof![2 => Just(0), 1 => Just(2), 1 => Just(8), 3 => 0..KINDS],
        changed in weighted(0.15),
        attachable in weighted(0.5),
        exclusive in weighted(0.3),
        read_only in weighted(0.2),
        larger in weighted(0.2),
        republished in weighted(0.2),
        unresolved in weighted(0.07),
        levels in prop_oneof![
            9 => select(vec![&[][..], &["s1"], &["s2"]]),
            1 => select(vec![&["s1", "s1"][..], &["s1", "s2"], &["", "s2"]]),
        ],
        group in option::weighted(0.3, 7..9u32),
    ) -> Wish {
        Wish { kind, changed, attachable, exclusive, read_only, larger, republished, unresolved, levels, group }
    }
}

prop_compose! {
    pub(super) fn listing()(
        pod in 0..PODS,
        from_files in weighted(0.25),
        ending in weighted(0.1),
        wishes in collection::vec(wish(), 0..=3),
    ) -> Listing {
        Listing { pod, source: from_files.into(), ending, wishes }
    }
}

pub(super) fn selinux() -> impl Strategy<Value = Selinux> {
    select(&[Selinux::Off, Selinux::ReadWriteOncePod, Selinux::AnyAccessMode][..])
}

/// One of two paths, for one of a container's two entries.
pub(super) fn sub_path() -> impl Strategy<Value = SubPath> {
    (0..2usize, select(&["x", "y"][..])).prop_map(|(index, path)| SubPath {
        container: ContainerName::new("main").unwrap(),
        index,
        path: RelativePath::new(path).unwrap(),
    })
}

/// What an earlier run left on disk. A record that is `None` is damaged.
#[derive(Clone, Debug)]
pub(super) struct Leftovers {
    /// Pod folders, each with the source in its record.
    pub(super) pods: Vec<(usize, Option<usize>)>,
    /// Indexes into [`slots`], each with its record.
    pub(super) slots: Vec<(usize, Option<CsiRecord>)>,
    /// Indexes into [`stage_folders`], each with its record.
    pub(super) stages: Vec<(usize, Option<CsiRecord>)>,
}

type CsiRecord = (CsiVolume, Option<Label>);

fn csi_record() -> impl Strategy<Value = CsiRecord> {
    ((0..HANDLES).prop_map(csi_volume), option::weighted(0.3, select(&LEVELS[..]).prop_map(label)))
}

prop_compose! {
    pub(super) fn leftovers()(
        pods in collection::vec((0..PODS, option::weighted(0.8, 0..3usize)), 0..=3),
        slots in collection::vec((0..PODS * KINDS, option::of(csi_record())), 0..=8),
        stages in collection::vec((0..stage_folders().len(), option::weighted(0.8, csi_record())), 0..=3),
    ) -> Leftovers {
        Leftovers { pods, slots, stages }
    }
}
