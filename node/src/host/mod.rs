//! The interpreter: each effect as system calls on Linux. It never retries, orders or decides.

mod block;
mod disk;
mod fault;
mod files;
mod group;
mod inspect;
mod ioctl;
mod loops;
mod mounts;
pub(crate) mod names;
mod nfs;
mod options;
mod payload;
mod propagation;
pub(crate) mod resolve;
mod subpath;
pub(crate) mod table;
mod tool;
mod tree;

use std::fs::File;

use mountright_model::{Containers, Effect, ErrorKind, Outcome};
use nix::mount::MntFlags;

use self::fault::{Fault, Result};
pub use self::payload::{Completeness, Objects};
use self::resolve::Anchors;
use self::tool::Tools;
use crate::holds::Holds;

const NO_DRIVERS: &str = "this release of mountright-node has no CSI drivers to call";
const NO_CLUSTER: &str = "this release of mountright-node has no API server to ask";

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
}

impl Host {
    /// An interpreter for the open directory `root`. Every tool that it starts inherits that
    /// descriptor, and so any lock on it.
    pub fn new(root: File, objects: Objects, runtime: Runtime) -> Self {
        Self { anchors: Anchors::new(root.into()), objects, runtime, holds: Holds::default() }
    }

    /// Counts the pods in `holds` as running, whatever else is known of the runtime.
    pub(crate) fn with_holds(self, holds: Holds) -> Self {
        Self { holds, ..self }
    }

    /// Performs `effect` once. It blocks for as long as the kernel or a tool does.
    pub fn perform(&self, effect: &Effect) -> Outcome {
        self.attempt(effect).unwrap_or_else(|fault| Outcome::Failed(fault.into()))
    }

    fn attempt(&self, effect: &Effect) -> Result<Outcome> {
        let at = &self.anchors;
        let tools = Tools::new(at.root());
        let done = |()| Outcome::Done;
        match effect {
            Effect::Stat(path) => files::stat(at, path),
            Effect::ListDir(path) => files::list(at, path),
            Effect::ReadLink(path) => files::read_link(at, path),
            Effect::ReadRecord(path, kind) => files::read_record(at, path, *kind),
            Effect::MakeDirs(path, mode) => files::make_dirs(at, path, *mode).map(done),
            Effect::MakeFile(path, mode) => files::make_file(at, path, *mode).map(done),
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
            Effect::AskRuntime(pod) if self.holds.contains(pod) => {
                Ok(Outcome::Containers(Containers::Running))
            }
            Effect::AskRuntime(_) => Ok(Outcome::Containers(match self.runtime {
                Runtime::Unknown => Containers::NoRuntime,
                Runtime::VouchedAbsent => Containers::Stopped,
            })),
            Effect::CsiStage(..)
            | Effect::CsiPublish(..)
            | Effect::CsiUnpublish(_)
            | Effect::CsiUnstage(_) => Err(Fault::new(ErrorKind::Unavailable, NO_DRIVERS)),
            Effect::ReadNode | Effect::ReadNodeForUpdate | Effect::WriteInUse(_) => {
                Err(Fault::new(ErrorKind::Unavailable, NO_CLUSTER))
            }
            _ => Err(Fault::new(ErrorKind::Unavailable, "this node cannot do that")),
        }
    }
}
