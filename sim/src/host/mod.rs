//! The simulated node: a kernel, disks, a CSI driver and containers.
//!
//! It follows the contracts on [`Effect`], and knows nothing of why the engine asks.

mod containers;
mod disks;
mod driver;
mod extras;
mod failure;
mod files;
mod groups;
mod guest;
mod mounts;
mod payload;
mod traces;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mountright_model::{
    Containers, CsiVolume, DiskId, Effect, Mode, Outcome, Path, PodUid, VolumeHandle,
};

use self::containers::Sandbox;
pub(crate) use self::disks::Surface;
use self::driver::Token;
pub(crate) use self::driver::{Call, Expansion, Manner, Verb, disk_behind, token_in};
pub(crate) use self::extras::Sizes;
pub(crate) use self::failure::Failure;
pub(crate) use self::files::{Bytes, Fs, Keeper, Location, Node};
pub(crate) use self::guest::{CloudStep, Guest, Request, Server, dev, disk_of};
pub(crate) use self::mounts::{Health, Mount};
pub(crate) use self::payload::Objects;
use crate::action::Crash;
use crate::effects::only_looks;
use crate::setting::SubjectId;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Host {
    nodes: BTreeMap<Location, Node>,
    /// Files whose removal is not durable yet.
    unsynced_removals: BTreeMap<Location, Node>,
    /// Each mount point's stack, the topmost last.
    mounts: BTreeMap<Path, Vec<Mount>>,
    pub(crate) disks: BTreeMap<DiskId, Surface>,
    /// The sizes of the disks whose volumes have a capacity.
    pub(crate) sizes: BTreeMap<DiskId, Sizes>,
    /// The group of each node that has another than root's.
    groups: BTreeMap<Location, u32>,
    /// The paths that have a loop device.
    pub(crate) pinned: BTreeSet<Path>,
    /// What the driver has staged or published, by mount point. It remembers across a reboot.
    pub(crate) driver_holds: BTreeMap<Path, CsiVolume>,
    /// The token that it was last given for each of those.
    pub(crate) driver_tokens: BTreeMap<Path, Token>,
    pub(crate) manners: Arc<BTreeMap<VolumeHandle, Manner>>,
    /// The volumes that were detached by force, and have not been attached since.
    pub(crate) severed: BTreeSet<VolumeHandle>,
    /// Calls that were given up on, and may still land.
    pub(crate) late_calls: BTreeSet<Call>,
    /// The pods whose containers run.
    pub(crate) containers: BTreeMap<PodUid, Sandbox>,
    guest: Arc<Guest>,
    pub(crate) traits: Traits,
    /// What only the judge knows.
    pub(crate) history: History,
}

/// How this host is built, and what ails it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Traits {
    /// Without power cuts, nothing can tell what is synced, so the host does not keep track.
    pub(crate) can_lose_power: bool,
    pub(crate) has_runtime: bool,
    pub(crate) is_full: bool,
    pub(crate) lacks_driver: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct History {
    /// The first thing that an effect destroyed or did out of order.
    pub(crate) harm: Option<Harm>,
    /// The folders whose record a fault has emptied or deleted.
    pub(crate) damaged: BTreeSet<Path>,
    pub(crate) has_quarantined: bool,
    /// The folders whose CSI record the manager had yet to write, for a pod that it had dropped,
    /// when it told a cleaner so.
    pub(crate) overtaken: BTreeSet<Path>,
    /// The first place that a cleaner changed, and had no right to.
    pub(crate) trespass: Option<Path>,
    /// The first thing that a cleaner should have removed, and left.
    pub(crate) overlooked: Option<SubjectId>,
    /// The volumes that the driver last declined to expand, because containers had them.
    pub(crate) too_busy_to_grow: BTreeSet<VolumeHandle>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Harm {
    Deleted(Path),
    Formatted(Path),
    OutOfOrder(&'static str),
}

/// How much of a piece of bulk work gets done.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    Whole,
    /// Its first part. Repeated, this reaches every point along the way.
    Part,
}

type Answer = Result<Outcome, Failure>;

impl Host {
    /// Performs an effect that concerns the node. `objects` is asked only about payloads and tokens.
    pub(crate) fn perform(
        &mut self,
        effect: &Effect,
        extent: Extent,
        objects: Objects<'_>,
    ) -> Outcome {
        self.attempt(effect, extent, objects).unwrap_or_else(|failure| failure.kind().into())
    }

    /// As [`Self::perform`], with all that is known of a failure.
    pub(crate) fn attempt(
        &mut self,
        effect: &Effect,
        extent: Extent,
        objects: Objects<'_>,
    ) -> Answer {
        let done = |()| Outcome::Done;
        let answer = match effect {
            Effect::Stat(path) => self.stat(path),
            Effect::ListDir(path) => self.list(path),
            Effect::ReadLink(path) => self.read_link(path),
            Effect::ReadRecord(path, kind) => self.find_record(path, *kind),
            Effect::MakeDirs(path, mode) => self.make_dirs(path, *mode, extent).map(done),
            Effect::MakeFile(path, mode) => self.make_file(path, *mode).map(done),
            Effect::Stamp(path) => self.make_file(path, Mode(0o640)).map(done),
            Effect::CheckAge(path, _) => Ok(self.check_age(path)),
            Effect::WriteRecord(path, record) => self.write_record(path, record, extent).map(done),
            Effect::Sync(path) => self.sync(path).map(done),
            Effect::Symlink(path, target) => {
                self.create(path, Node::Link(target.clone())).map(done)
            }
            Effect::Rename { from, to } => self.rename(from, to).map(done),
            Effect::RemoveFile(path) => self.remove_file(path).map(done),
            Effect::RemoveDir(path) => self.remove_dir(path).map(done),
            Effect::RemoveTree(path, removal, at_mount) => {
                self.remove_tree(path, *removal, *at_mount, extent)
            }
            Effect::Quarantine(path) => self.quarantine(path).map(done),
            Effect::MakeVersionDir(parent) => self.make_version_dir(parent),
            Effect::WritePayload(dir, payload) => self.write_payload(dir, payload, objects, extent),
            Effect::ComparePayload(dir, payload) => self.compare_payload(dir, payload, objects),
            Effect::InspectMount(mount) => self.compare_mount(mount),
            Effect::ListMounts(path) => {
                Ok(Outcome::Paths(self.mounts_under(path).cloned().collect()))
            }
            Effect::MountMemory(target, options) => self.mount_memory(target, options).map(done),
            Effect::Bind { source, target } => self.bind_directory(source, target).map(done),
            Effect::MountDisk { disk, filesystem, target, options } => {
                self.mount_disk(disk, filesystem, target, options).map(done)
            }
            Effect::Remount(mount) => self.remount(mount).map(done),
            Effect::Unmount(path) | Effect::ForceUnmount(path) => {
                self.unmount_unless_pinned(path).map(done)
            }
            Effect::MountNfs(export, target, options) => {
                self.mount_nfs(export, target, options).map(done)
            }
            Effect::UnmountRemote(path) => self.unmount_remote(path).map(done),
            Effect::BindSubPath { volume, path, target } => {
                self.bind_sub_path(volume, path, target, extent).map(done)
            }
            Effect::InspectGroup(dir, grant) => self.inspect_group(dir, *grant),
            Effect::GrantGroup(dir, grant) => self.grant_group(dir, *grant, extent).map(done),
            Effect::ResolveDevice(path) => self.resolve_device(path),
            Effect::LinkDevice { device, link } => {
                self.create(link, Node::HostLink(device.clone())).map(done)
            }
            Effect::BindDevice { device, target } => self.bind_device(device, target).map(done),
            Effect::PinDevice(path) => self.pin(path).map(done),
            Effect::UnpinDevice(path) => {
                self.pinned.remove(path);
                Ok(Outcome::Done)
            }
            Effect::MeasureFilesystem(disk) => self
                .sizes_mut(disk)
                .map(|&mut Sizes { filesystem, device }| Outcome::Sizes { filesystem, device }),
            Effect::GrowFilesystem(disk) => {
                self.sizes_mut(disk).map(|it| it.filesystem = it.device).map(done)
            }
            Effect::ProbeDisk(device) => {
                self.probe(device).map(|(id, found)| Outcome::Disk(id, found))
            }
            Effect::FormatDisk { disk, expected, filesystem } => {
                self.format(disk, expected, filesystem, extent).map(done)
            }
            Effect::CheckFilesystem(disk) => self.check_filesystem(disk),
            Effect::CsiStage(..)
            | Effect::CsiPublish(..)
            | Effect::CsiUnpublish(_)
            | Effect::CsiUnstage(_)
            | Effect::CsiExpand(..) => self.ask_driver(effect, objects),
            Effect::ReadCloudVolume(_)
            | Effect::ReadCloudAttachment(_)
            | Effect::AttachCloudVolume(_)
            | Effect::DetachCloudVolume(_) => self.ask_cloud(effect),
            Effect::ProbeBus(_) => Ok(Outcome::Done),
            Effect::FindCloudDisk(id) => Ok(self.follow_link(id)),
            Effect::ReadSerials(device) => self.read_serials(device),
            Effect::RescanDisk(disk) => self.rescan(disk).map(done),
            Effect::CheckDiskIdle(disk) => self.check_idle(disk).map(done),
            Effect::AskRuntime(pod) => Ok(Outcome::Containers(self.runtime_word(pod))),
            Effect::ReadNode
            | Effect::ReadNodeForUpdate
            | Effect::WriteInUse(_)
            | Effect::WriteClaimSize(..)
            | _ => {
                unreachable!("the host cannot {effect}")
            }
        };
        if !only_looks(effect.kind()) {
            self.drop_stale_groups();
        }
        answer
    }

    fn runtime_word(&self, pod: &PodUid) -> Containers {
        match (self.traits.has_runtime, self.containers.contains_key(pod)) {
            (false, _) => Containers::NoRuntime,
            (true, true) => Containers::Running,
            (true, false) => Containers::Stopped,
        }
    }

    /// What a crash does to the node. The manager's own state is not here.
    pub(crate) fn suffer(&mut self, crash: Crash) {
        if matches!(crash, Crash::Restart | Crash::KillCleaner) {
            return self.age_dead_mounts();
        }
        self.mounts.clear();
        self.containers.clear();
        self.late_calls.clear();
        self.pinned.clear();
        self.driver_tokens.clear();
        self.settle_files(crash);
        self.drop_stale_groups();
    }

    fn note(&mut self, harm: Harm) {
        self.history.harm.get_or_insert(harm);
    }
}
