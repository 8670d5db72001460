//! An interpreter without a kernel. Scans read a fixed disk, and any other effect succeeds unless
//! it is chosen to go wrong.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;

use mountright_model::{
    BlockRecord, Containers, DiskContent, DiskId, Effect, Entry, ErrorKind, FileKind, FileName,
    FsType, Lifecycle, MountMatch, NodeName, NodeStatus, Outcome, Path, Plugin, PublishRecord,
    Record, StageFolder, UniqueName, layout,
};

use super::generate::{Leftovers, PODS, slots, source, stage_folders, uid};
use crate::{Operation, Report, Step};

/// What becomes of an operation.
#[derive(Clone, Copy, Debug)]
pub(super) enum Fate {
    Succeeds,
    /// The effect at this position fails.
    FailsAt(usize, ErrorKind),
    /// A call to a driver or to the API server fails.
    CallFails(ErrorKind),
    /// A mount is another store, containers run, nothing is attached, and no device has grown.
    BadNews,
    NoRuntime,
    Panics,
}

#[derive(Default)]
pub(super) struct Chaos {
    dirs: BTreeSet<Path>,
    records: BTreeMap<Path, Record>,
    node: NodeStatus,
}

impl Chaos {
    pub(super) fn new(leftovers: &Leftovers) -> Self {
        let mut chaos = Self::default();
        for (pod, owner) in &leftovers.pods {
            let record = owner.map(|owner| Record::Pod(source(owner)));
            chaos.put(layout::pod_dir(&uid(*pod)), layout::POD_RECORD, record);
        }
        for (slot, record) in &leftovers.slots {
            let slot = &slots()[*slot];
            let record =
                record.clone().filter(|_| slot.plugin == Plugin::Csi).map(|(volume, label)| {
                    let (inner, node) = (slot.inner.clone(), NodeName::new("node").unwrap());
                    let mut record = PublishRecord::new(volume, inner, node, Lifecycle::Persistent);
                    record.label = label;
                    Record::Publish(record)
                });
            chaos.put(layout::slot_dir(slot), layout::CSI_RECORD, record);
            chaos.put(layout::slot_mount(slot), "none", None);
        }
        for (folder, record) in &leftovers.stages {
            let folder = &stage_folders()[*folder];
            let record = record.clone().filter(|_| folder.is_csi());
            chaos.node.in_use.extend(record.as_ref().map(|(volume, _)| volume.unique_name()));
            let record = record.map(|(volume, label)| {
                let StageFolder::CsiBlock(inner) = folder.clone() else {
                    return Record::Stage(volume, label);
                };
                Record::Block(BlockRecord { volume, inner, node: NodeName::new("node").unwrap() })
            });
            chaos.put(layout::stage_record_dir(folder), layout::CSI_RECORD, record);
            chaos.put(layout::stage_mount(folder), "none", None);
        }
        chaos
    }

    fn put(&mut self, dir: Path, name: &'static str, record: Option<Record>) {
        self.records.extend(record.map(|record| (dir.join(name), record)));
        self.dirs.extend(core::iter::successors(Some(dir), Path::parent));
    }

    pub(super) fn attach(&mut self, names: &BTreeSet<UniqueName>) {
        self.node.attached = names.iter().map(|name| (name.clone(), String::new())).collect();
    }

    pub(super) fn run(&mut self, mut operation: Operation, fate: Fate) -> Report {
        if matches!(fate, Fate::Panics) {
            return Report::aborted("it panicked");
        }
        for position in 0..100 {
            match operation.next() {
                Step::Finished(report) => return report,
                Step::Perform(effect) => {
                    let mishap = mishap(&effect, position, fate);
                    operation.record(mishap.unwrap_or_else(|| self.answer(effect)));
                }
            }
        }
        panic!("{operation:?} does not end");
    }

    #[expect(clippy::wildcard_enum_match_arm, reason = "an effect is done unless it says more")]
    fn answer(&mut self, effect: Effect) -> Outcome {
        match effect {
            Effect::ListDir(dir) => Outcome::Entries(self.entries(&dir)),
            Effect::ReadRecord(path, _) => {
                self.records.get(&path).cloned().map_or(Outcome::Damaged, Outcome::Record)
            }
            Effect::Stat(_) => Outcome::Kind(FileKind::BlockDevice),
            Effect::ReadLink(_) => Outcome::Absent,
            Effect::MakeVersionDir(_) => Outcome::Name(FileName::new("..1").unwrap()),
            Effect::ComparePayload(..) | Effect::InspectGroup(..) => Outcome::Different,
            Effect::ResolveDevice(device) => Outcome::Paths(vec![device]),
            Effect::InspectMount(_) => Outcome::Mount(MountMatch::Unmounted),
            Effect::ListMounts(_) => Outcome::Paths(Vec::new()),
            Effect::ProbeDisk(_) => {
                Outcome::Disk(DiskId::new("id").unwrap(), DiskContent::Filesystem(FsType::ext4()))
            }
            Effect::CheckFilesystem(_) => Outcome::Exit(0),
            Effect::MeasureFilesystem(_) => Outcome::Sizes { filesystem: 1, device: 2 },
            Effect::AskRuntime(_) => Outcome::Containers(Containers::Stopped),
            Effect::ReadNode | Effect::ReadNodeForUpdate => Outcome::Node(self.node.clone()),
            Effect::WriteInUse(names) => {
                self.node.in_use = names;
                Outcome::Done
            }
            _ => Outcome::Done,
        }
    }

    fn entries(&self, dir: &Path) -> Vec<Entry> {
        let children = self.dirs.iter().filter(|path| path.parent().as_ref() == Some(dir));
        let holds_links = (0..PODS)
            .any(|pod| Plugin::BLOCK.iter().any(|it| *dir == layout::plugin_dir(&uid(pod), it)));
        let kind = if holds_links { FileKind::Symlink } else { FileKind::Directory };
        let entry = |name| Entry { name, kind };
        children.filter_map(Path::file_name).map(entry).collect()
    }
}

fn mishap(effect: &Effect, position: usize, fate: Fate) -> Option<Outcome> {
    Some(match (fate, effect) {
        (Fate::FailsAt(chosen, kind), _) if chosen == position => kind.into(),
        (
            Fate::CallFails(kind),
            Effect::CsiStage(..)
            | Effect::CsiPublish(..)
            | Effect::CsiUnpublish(_)
            | Effect::CsiUnstage(_)
            | Effect::CsiExpand(..)
            | Effect::WriteClaimSize(..)
            | Effect::WriteInUse(_),
        ) => kind.into(),
        (Fate::BadNews, Effect::InspectMount(_)) => Outcome::Mount(MountMatch::OtherStore),
        (Fate::BadNews, Effect::AskRuntime(_)) => Outcome::Containers(Containers::Running),
        (Fate::BadNews, Effect::CsiExpand(..)) => ErrorKind::Busy.into(),
        (Fate::BadNews, Effect::ReadNode) => Outcome::Node(NodeStatus::default()),
        (Fate::BadNews, Effect::MeasureFilesystem(_)) => {
            Outcome::Sizes { filesystem: 1, device: 1 }
        }
        (Fate::NoRuntime, Effect::AskRuntime(_)) => Outcome::Containers(Containers::NoRuntime),
        _ => return None,
    })
}
