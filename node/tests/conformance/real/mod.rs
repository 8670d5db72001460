//! The real interpreter on the real kernel, spoken to in the simulation's names.
//!
//! One tmpfs stands for the node's filesystem, with the manager's root in `root/` and the host's
//! `/` in `host/`. No path of an effect is left as it is, so none can name anything else.

mod disks;
mod names;
mod stage;
mod view;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;

use mountright_model::{Effect, Error, ErrorKind, FileName, Outcome, Path, VolumeHandle, layout};
use mountright_node::{Completeness, Host, Runtime};
use mountright_sim::conformance::{Objects, Refusal, Reply};
use nix::errno::Errno;
use nix::mount::{self, MsFlags};
use nix::sys::stat::{Mode, umask};

pub(crate) use self::disks::Disks;
use crate::sandbox::{eventually, read, sh};

pub(crate) struct Real<'a> {
    /// Holds all the rest.
    dir: PathBuf,
    disks: &'a mut Disks,
    /// For each CSI volume, the mount of the tmpfs that stands for it.
    stores: BTreeMap<VolumeHandle, PathBuf>,
    is_full: bool,
    may_have_pins: bool,
    pub(crate) has_quarantined: bool,
}

impl<'a> Real<'a> {
    /// An empty node, in the sandbox. There can be one at a time.
    pub(crate) fn new(disks: &'a mut Disks) -> Self {
        // It would spoil any mode that is not set on purpose.
        umask(Mode::from_bits_truncate(0o077));
        let dir = std::env::current_dir().unwrap().join("real");
        new_tmpfs(&dir, "");
        // The same files as in `node/`, with nothing mounted over them.
        let bare = dir.join("bare");
        new_tmpfs(&bare, "");
        for anchor in ["root", "host"] {
            fs::create_dir(bare.join(anchor)).unwrap();
        }
        // A tmpfs with no block in use cannot be made full, since a limit of 0 means none.
        fs::write(bare.join("ballast"), "x").unwrap();
        fs::create_dir(dir.join("node")).unwrap();
        bind(&bare, &dir.join("node"));
        let stores = BTreeMap::new();
        Self { dir, disks, stores, is_full: false, may_have_pins: false, has_quarantined: false }
    }

    pub(crate) fn perform(&mut self, effect: &Effect, objects: &Objects) -> Reply {
        self.may_have_pins |= matches!(effect, Effect::PinDevice(_));
        let quarantine = self.path(&layout::quarantine());
        let quarantines = matches!(effect, Effect::Quarantine(_));
        if quarantines && self.has_quarantined {
            fs::create_dir(&quarantine).unwrap();
        }
        let (host, real_effect) = (self.host(objects), self.to_real(effect));
        let outcome = self.while_full(|| host.perform(&real_effect));
        if matches!(effect, Effect::UnpinDevice(_)) {
            self.await_detaching();
        } else if quarantines {
            self.clear_quarantine(&quarantine, outcome == Outcome::Done);
        }
        match (effect, outcome) {
            (_, Outcome::Failed(error)) => Err(refusal(&error)),
            (Effect::MakeVersionDir(parent), Outcome::Name(name)) => {
                Ok(Outcome::Name(self.number_version(parent, &name)))
            }
            (Effect::FormatDisk { disk, .. }, Outcome::Done) => {
                self.disks.remove_lost_and_found(&disk.id);
                Ok(Outcome::Done)
            }
            (_, outcome) => Ok(self.to_simulated(effect, outcome)),
        }
    }

    /// An interpreter that has just started. It keeps nothing from one effect to the next.
    fn host(&self, objects: &Objects) -> Host {
        let known = mountright_node::Objects::default();
        for source in objects.keys().map(|object| &object.source) {
            let own = objects.iter().filter(|(object, _)| object.source == *source);
            let own = own.filter_map(|(it, data)| Some((it.clone(), Arc::new(data.clone()?))));
            known.replace(source.clone(), own.collect(), Completeness::Complete);
        }
        Host::new(File::open(self.path(&Path::root())).unwrap(), known, Runtime::Unknown)
    }

    /// If the disk is to be full, runs `work` with the limits of the tmpfs at what is in use.
    fn while_full<T>(&self, work: impl FnOnce() -> T) -> T {
        if !self.is_full {
            return work();
        }
        let bare = self.dir.join("bare");
        let limit = |blocks, inodes| {
            remount(&bare, MsFlags::empty(), &format!("nr_blocks={blocks},nr_inodes={inodes}"));
        };
        let room = rustix::fs::statvfs(&bare).unwrap();
        limit(room.f_blocks - room.f_bfree, room.f_files - room.f_ffree);
        let result = work();
        limit(room.f_blocks, room.f_files);
        result
    }

    /// The simulation forgets what is quarantined, so that is counted here and then removed.
    fn clear_quarantine(&mut self, quarantine: &std::path::Path, is_done: bool) {
        let count = fs::read_dir(quarantine).map(Iterator::count);
        assert_eq!(*count.as_ref().unwrap_or(&0), usize::from(is_done), "in the quarantine");
        if count.is_ok() {
            fs::remove_dir_all(quarantine).unwrap();
        }
        self.has_quarantined |= is_done;
    }

    /// Gives a new version the lowest free number in place of its time, as the simulation does.
    fn number_version(&self, parent: &Path, name: &FileName) -> FileName {
        assert!(name.as_str().starts_with(".."), "a version is called {name}");
        let parent = self.path(parent);
        let mut names = (1..).map(|slot| format!("..version-{slot}"));
        let free = names.find(|it| parent.join(it).symlink_metadata().is_err()).unwrap();
        fs::rename(parent.join(name.as_str()), parent.join(&free)).unwrap();
        FileName::new(&free).unwrap()
    }

    /// Takes away what a reboot does: the loop devices, and then the mounts.
    pub(crate) fn reboot(&mut self) {
        self.clear_below(&self.dir.join("node"));
    }

    /// A loop device is detached at its last close, and any process on the machine may have it open.
    fn await_detaching(&self) {
        let is_leaving = |name| read(format!("/sys/block/{name}/loop/autoclear")).trim() == "1";
        eventually(|| !self.loops().into_iter().any(|(name, _)| is_leaving(name)));
    }

    fn clear_below(&self, dir: &std::path::Path) {
        for (device, _) in self.loops() {
            sh(&format!("losetup --detach /dev/{device}"));
        }
        self.await_detaching();
        // Nothing is ever moved, so the newest mount has none on top of it.
        for line in view::table_below(dir).iter().rev() {
            mount::umount(&line.point).unwrap();
        }
    }
}

impl Drop for Real<'_> {
    fn drop(&mut self) {
        self.clear_below(&self.dir);
        mount::umount(&self.dir).unwrap();
    }
}

/// The interpreter lumps some errno values together, but its message still tells them apart.
fn refusal(error: &Error) -> Refusal {
    let finer = [
        (ErrorKind::NotADirectory, "a symbolic link that cannot be followed", Refusal::Loop),
        (ErrorKind::Other, Errno::EISDIR.desc(), Refusal::IsADirectory),
        (ErrorKind::Other, Errno::EXDEV.desc(), Refusal::CrossDevice),
        (ErrorKind::Other, Errno::EROFS.desc(), Refusal::ReadOnly),
    ];
    let message = error.to_string();
    let found =
        finer.iter().find(|(kind, text, _)| *kind == error.kind() && message.contains(text));
    found.map_or(Refusal::Kind(error.kind()), |(.., refusal)| *refusal)
}

fn new_tmpfs(dir: &std::path::Path, options: &str) {
    fs::create_dir_all(dir).unwrap();
    mount::mount(Some("tmpfs"), dir, Some("tmpfs"), MsFlags::empty(), Some(options)).unwrap();
}

fn bind(source: &std::path::Path, target: &std::path::Path) {
    mount::mount(Some(source), target, None::<&str>, MsFlags::MS_BIND, None::<&str>).unwrap();
}

fn remount(point: &std::path::Path, flags: MsFlags, options: &str) {
    let flags = flags | MsFlags::MS_REMOUNT;
    mount::mount(None::<&str>, point, None::<&str>, flags, Some(options)).unwrap();
}
