//! The interpreter: each effect as system calls on Linux. It never retries, orders or decides.

mod block;
mod cloud;
mod disk;
mod fault;
mod files;
mod group;
pub(crate) mod health;
mod inspect;
mod ioctl;
pub(crate) mod loops;
mod mounts;
pub(crate) mod names;
mod naming;
mod nfs;
mod objects;
mod options;
mod payload;
mod propagation;
pub(crate) mod resolve;
mod stamps;
mod subpath;
pub(crate) mod table;
mod tool;
mod tree;

use std::fs::File;

use mountright_model::{
    CloudCall, Containers, CsiCall, Effect, ErrorKind, Outcome, PodUid, VolumeSpec,
};
use nix::mount::MntFlags;

pub(crate) use self::cloud::Instance;
pub(crate) use self::disk::ByIdDir;
use self::fault::{Fault, Result};
pub(crate) use self::objects::Knowledge;
pub use self::objects::{Completeness, Objects};
use self::resolve::Anchors;
use self::tool::Tools;
use crate::cluster::Cluster;
use crate::cri::Cri;
use crate::csi::{Drivers, Order};
use crate::holds::Holds;
use crate::kubelet::Kubelet;

const NO_CLUSTER: &str = "there is no API server to ask";
const NO_KUBELET: &str = "there is no kubelet to ask";
const NO_CLOUD: &str = "there is no cloud to ask";

/// What is known of the node's container runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Runtime {
    /// There is none to ask.
    Unknown,
    /// The operator vouches that no container runs.
    VouchedAbsent,
}

/// Performs effects under one root. Any number of threads may use it at once.
#[derive(Debug)]
pub struct Host {
    anchors: Anchors,
    objects: Objects,
    runtime: Runtime,
    holds: Holds,
    peers: Peers,
}

/// The other programs that effects call.
#[derive(Clone, Debug, Default)]
pub(crate) struct Peers {
    pub(crate) drivers: Drivers,
    pub(crate) cluster: Option<Cluster>,
    pub(crate) runtime: Option<Cri>,
    pub(crate) instance: Option<Instance>,
    pub(crate) by_id: ByIdDir,
    pub(crate) kubelet: Option<Kubelet>,
}

impl Host {
    /// An interpreter for the open directory `root`. Every tool that it starts inherits that
    /// descriptor, and so any lock on it.
    pub fn new(root: File, objects: Objects, runtime: Runtime) -> Self {
        let (holds, peers) = Default::default();
        Self { anchors: Anchors::new(root.into()), objects, runtime, holds, peers }
    }

    /// Counts the pods in `holds` as running, whatever else is known of the runtime.
    pub(crate) fn with_holds(self, holds: Holds) -> Self {
        Self { holds, ..self }
    }

    pub(crate) fn with_peers(self, peers: Peers) -> Self {
        Self { peers, ..self }
    }

    pub(crate) fn drivers(&self) -> &Drivers {
        &self.peers.drivers
    }

    pub(crate) fn cluster(&self) -> Option<&Cluster> {
        self.peers.cluster.as_ref()
    }

    /// Performs `effect` once. It blocks for as long as the kernel or a tool does.
    pub fn perform(&self, effect: &Effect) -> Outcome {
        self.attempt(effect).unwrap_or_else(|fault| Outcome::Failed(fault.into()))
    }

    fn attempt(&self, effect: &Effect) -> Result<Outcome> {
        let at = &self.anchors;
        let tools = Tools::new(at.root());
        let done = |()| Outcome::Done;
        let cluster =
            || self.cluster().ok_or_else(|| Fault::new(ErrorKind::Unavailable, NO_CLUSTER));
        let no_cloud = || Fault::new(ErrorKind::Unavailable, NO_CLOUD);
        let instance = || self.peers.instance.as_ref().ok_or_else(no_cloud);
        match effect {
            Effect::Stat(path) => files::stat(at, path),
            Effect::ListDir(path) => files::list(at, path),
            Effect::ReadLink(path) => files::read_link(at, path),
            Effect::ReadRecord(path, kind) => files::read_record(at, path, *kind),
            Effect::MakeDirs(path, mode) => files::make_dirs(at, path, *mode).map(done),
            Effect::MakeFile(path, mode) => files::make_file(at, path, *mode).map(done),
            Effect::Stamp(path) => stamps::renew(at, path).map(done),
            Effect::CheckAge(path, seconds) => stamps::check_age(at, path, *seconds),
            Effect::WriteRecord(path, record) => files::write_record(at, path, record).map(done),
            Effect::Sync(path) => files::sync(at, path).map(done),
            Effect::Symlink(path, target) => files::symlink(at, path, target).map(done),
            Effect::Rename { from, to } => files::rename(at, from, to).map(done),
            Effect::RemoveFile(path) => files::remove_file(at, path).map(done),
            Effect::RemoveDir(path) => files::remove_dir(at, path).map(done),
            Effect::RemoveTree(path, what, at_mount) => tree::remove(at, path, *what, *at_mount),
            Effect::Quarantine(path) => files::quarantine(at, path).map(done),
            Effect::MakeVersionDir(path) => payload::make_version(at, path).map(Outcome::Name),
            Effect::WritePayload(path, content) => {
                payload::write(at, &self.objects, path, content).map(done)
            }
            Effect::ComparePayload(path, content) => {
                payload::compare(at, &self.objects, path, content)
            }
            Effect::InspectMount(mount) => inspect::compare(at, mount).map(Outcome::Mount),
            Effect::ListMounts(path) => mounts::list(at, path).map(Outcome::Paths),
            Effect::MountMemory(target, options) => mounts::memory(at, target, options).map(done),
            Effect::Bind { source, target } => mounts::bind(at, source, target).map(done),
            Effect::MountDisk { disk, filesystem, target, options } => {
                let device = disk::Device::of(at, disk)?;
                mounts::disk(at, &device, filesystem, target, options).map(done)
            }
            Effect::Remount(mount) => mounts::remount(at, mount).map(done),
            Effect::Unmount(path) => mounts::unmount(at, path, MntFlags::empty()).map(done),
            Effect::MountNfs(export, target, options) => {
                nfs::mount(at, export, target, options).map(done)
            }
            Effect::UnmountRemote(path) => nfs::unmount(at, path).map(done),
            Effect::ForceUnmount(path) => mounts::unmount(at, path, MntFlags::MNT_FORCE).map(done),
            Effect::BindSubPath { volume, path, target } => {
                subpath::bind(at, volume, path, target).map(done)
            }
            Effect::InspectGroup(path, grant) => group::inspect(at, path, *grant),
            Effect::GrantGroup(path, grant) => group::grant(at, path, *grant).map(done),
            Effect::ResolveDevice(path) => block::resolve(at, path),
            Effect::LinkDevice { device, link } => block::link(at, device, link).map(done),
            Effect::BindDevice { device, target } => block::bind(at, device, target).map(done),
            Effect::PinDevice(path) => loops::pin(at, path).map(done),
            Effect::UnpinDevice(path) => loops::unpin(at, path).map(done),
            Effect::MeasureFilesystem(disk) => disk::Growable::open(at, disk)?.measure(),
            Effect::GrowFilesystem(disk) => disk::Growable::open(at, disk)?.grow(tools).map(done),
            Effect::ProbeDisk(path) => {
                let device = disk::Device::open(at, path)?;
                Ok(Outcome::Disk(device.id()?, device.probe(tools)?))
            }
            Effect::FormatDisk { disk, expected, filesystem } => {
                disk::Device::of(at, disk)?.format(tools, expected, filesystem).map(done)
            }
            Effect::CheckFilesystem(disk) => {
                disk::Device::of(at, disk)?.check(tools).map(Outcome::Exit)
            }
            Effect::AskRuntime(pod) => self.containers(pod).map(Outcome::Containers),
            Effect::CsiStage(call, spec) => Ok(self.drivers().stage(&self.order(call, spec)?)?),
            Effect::CsiPublish(call, spec) => {
                Ok(self.drivers().publish(&self.order(call, spec)?)?)
            }
            Effect::CsiExpand(call, spec, size) => {
                Ok(self.drivers().expand(&self.order(call, spec)?, *size)?)
            }
            Effect::CsiUnpublish(call) => Ok(self.drivers().unpublish(call)?),
            Effect::CsiUnstage(call) => Ok(self.drivers().unstage(call)?),
            Effect::ReadCloudVolume(id) => instance()?.read_volume(id),
            Effect::ReadCloudAttachment(id) => instance()?.read_attachment(id),
            Effect::AttachCloudVolume(id) => instance()?.ask(CloudCall::Attach, id),
            Effect::DetachCloudVolume(id) => instance()?.ask(CloudCall::Detach, id),
            Effect::ProbeBus(step) => disk::probe_bus(tools, *step).map(done),
            Effect::FindCloudDisk(id) => self.peers.by_id.find(at, id),
            Effect::ReadSerials(path) => disk::Device::serials(at, path),
            Effect::RescanDisk(disk) => disk::Device::of(at, disk)?.rescan().map(done),
            Effect::CheckDiskIdle(disk) => disk::Device::of(at, disk)?.check_idle().map(done),
            Effect::ReadNode => Ok(Outcome::Node(cluster()?.read_node()?)),
            Effect::ReadNodeForUpdate => Ok(Outcome::Node(cluster()?.read_node_for_update()?)),
            Effect::WriteInUse(names) => Ok(cluster()?.write_in_use(names).map(done)?),
            Effect::WriteClaimSize(claim, size) => {
                Ok(cluster()?.write_claim_size(claim, *size).map(done)?)
            }
            Effect::AskManager(pod) => {
                let Peers { kubelet, cluster, runtime, .. } = &self.peers;
                let no_kubelet = || Fault::new(ErrorKind::Unavailable, NO_KUBELET);
                let kubelet = kubelet.as_ref().ok_or_else(no_kubelet)?;
                Ok(Outcome::Tenancy(kubelet.tenancy(pod, cluster.as_ref(), runtime.as_ref())?))
            }
            Effect::NameVolume(place) => {
                Ok(Outcome::Volumes(naming::candidates(at, self.cluster(), place)))
            }
            _ => Err(Fault::new(ErrorKind::Unavailable, "this node cannot do that")),
        }
    }

    fn containers(&self, pod: &PodUid) -> Result<Containers> {
        Ok(match (&self.peers.runtime, self.runtime) {
            _ if self.holds.contains(pod) => Containers::Running,
            (Some(runtime), _) => runtime.containers(pod)?,
            (None, Runtime::Unknown) => Containers::NoRuntime,
            (None, Runtime::VouchedAbsent) => Containers::Stopped,
        })
    }

    fn order<'a>(&'a self, call: &'a CsiCall, spec: &'a VolumeSpec) -> Result<Order<'a>> {
        let csi = spec.kind.csi().ok_or_else(|| Fault::other("it is no CSI volume"))?;
        Ok(Order { call, spec, csi, cluster: self.cluster() })
    }
}
