//! Doing to the real kernel what something other than the engine did to the simulated one.
//!
//! Only the change is applied, never the state, so an earlier disagreement is not papered over.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::PathBuf;

use mountright_model::{DiskContent, Effect, Path};
use mountright_sim::conformance::{Body, Filesystem, Kernel, Mount, Objects, Thing, Tree};
use nix::mount::{self, MsFlags};
use nix::sys::stat::{Mode, SFlag, mknod};

use super::names::within;
use super::view::FLAGS;
use super::{Real, bind, new_tmpfs, remount};
use crate::sandbox::sh;

/// For each filesystem that is being changed, a mount of it that is outside the node.
type Doors = BTreeMap<Filesystem, PathBuf>;

/// The mounts of `these` that `those` lacks, dead or alive.
///
/// When a device's number passes to another disk, a bind of its node shows that disk. A loop device
/// keeps its number here, so such a bind counts as another and is made anew.
fn beyond(these: &Kernel, those: &Kernel) -> Vec<Mount> {
    let list = |kernel: &Kernel| -> Vec<_> {
        let mut tree = kernel.tree();
        tree.retain(|_, thing| matches!(thing.body, Body::Device(_)));
        let entry = |it: Mount| (tree.get(&it.point).cloned(), Mount { is_dead: false, ..it });
        kernel.mounts().into_iter().map(entry).collect()
    };
    let (mut these, those) = (list(these), list(those));
    for entry in those {
        these.iter().position(|it| *it == entry).map(|at| these.remove(at));
    }
    these.into_iter().map(|(_, mount)| mount).collect()
}

fn inside(door: &std::path::Path, filesystem: &Filesystem, path: &Path) -> PathBuf {
    if *filesystem == Filesystem::Root { within(door, path) } else { door.join(path.as_str()) }
}

impl Real<'_> {
    pub(crate) fn stage(&mut self, before: &Kernel, after: &Kernel) {
        self.is_full = false;
        let gone = beyond(before, after);
        if !gone.is_empty() && after.mounts().is_empty() {
            self.reboot();
        } else {
            gone.iter().rev().for_each(|mount| mount::umount(&self.path(&mount.point)).unwrap());
        }
        let (mut old_trees, mut new_trees) = (before.filesystems(), after.filesystems());
        for (id, drive) in after.disks() {
            self.disks.resize(&id, &drive);
            let old = before.disks().remove(&id).and_then(|it| it.content);
            if let Some(content) = drive.content.as_ref().filter(|_| drive.content != old) {
                self.disks.fill(&id, content);
                old_trees.remove(&Filesystem::Disk(id.clone()));
            }
            if !matches!(drive.content, Some(DiskContent::Filesystem(_))) {
                // Its data is in no filesystem.
                old_trees.remove(&Filesystem::Disk(id.clone()));
                new_trees.remove(&Filesystem::Disk(id));
            }
        }
        for thing in new_trees.values().flat_map(|tree| tree.values()) {
            if let Body::Device(id) = &thing.body {
                self.disks.provide(id);
            }
        }
        for filesystem in old_trees.keys() {
            let is_mounted = after.mounts().iter().any(|mount| mount.filesystem == *filesystem);
            if is_mounted || !matches!(filesystem, Filesystem::Memory(_)) {
                new_trees.entry(filesystem.clone()).or_default();
            }
        }

        let mut doors = Doors::new();
        for (filesystem, new) in &new_trees {
            let old = old_trees.remove(filesystem).unwrap_or_default();
            if old != *new {
                let door = self.door(&mut doors, filesystem, before, after);
                self.edit(|path| inside(&door, filesystem, path), &old, new);
            }
        }
        for mount in beyond(after, before) {
            let door = self.door(&mut doors, &mount.filesystem, before, after);
            self.add_mount(&door, &mount);
        }
        doors.values().for_each(|door| mount::umount(door).unwrap());

        for path in after.pins().difference(before.pins()) {
            self.perform(&Effect::PinDevice(path.clone()), &Objects::new()).unwrap();
        }
        self.kill_disks(before, after);
        self.is_full = after.is_full();
        self.has_quarantined |= after.has_quarantined() && !before.has_quarantined();
    }

    fn door(&mut self, doors: &mut Doors, of: &Filesystem, old: &Kernel, new: &Kernel) -> PathBuf {
        if let Some(door) = doors.get(of) {
            return door.clone();
        }
        let door = self.dir.join(format!("door-{}", doors.len()));
        fs::create_dir_all(&door).unwrap();
        let is_whole = |it: &Mount| it.filesystem == *of && it.subtree == Some(Path::root());
        let mounted =
            old.mounts().into_iter().filter(is_whole).find(|it| new.mounts().contains(it));
        match (of, mounted) {
            (Filesystem::Root, _) => bind(&self.dir.join("bare"), &door),
            (Filesystem::Remote(handle) | Filesystem::Export(handle), _) => {
                let store = self.dir.join(format!("store-{}", self.stores.len()));
                let store = self.stores.entry(handle.clone()).or_insert_with(|| {
                    new_tmpfs(&store, "mode=755");
                    store
                });
                bind(store, &door);
            }
            (_, Some(mount)) => {
                bind(&self.path(&mount.point), &door);
                remount(&door, MsFlags::MS_BIND, "");
            }
            (Filesystem::Disk(id), None) => self.disks.mount(id, &door, MsFlags::empty()),
            (Filesystem::Memory(_), None) => {
                let options = new.mounts().into_iter().find(is_whole).unwrap().options;
                new_tmpfs(
                    &door,
                    options.iter().find(|it| it.starts_with("size=")).map_or("", |it| it),
                );
            }
        }
        doors.insert(of.clone(), door.clone());
        door
    }

    fn edit(&self, real: impl Fn(&Path) -> PathBuf, old: &Tree, new: &Tree) {
        // A file or a directory is changed in place, so that what is mounted on it or of it stays.
        let is_kept = |path: &Path| {
            let (old, new) = (old.get(path).map(|it| &it.body), new.get(path).map(|it| &it.body));
            old == new
                || matches!(
                    (old, new),
                    (Some(Body::Dir(_)), Some(Body::Dir(_)))
                        | (Some(Body::File(..)), Some(Body::File(..)))
                )
        };
        for (path, thing) in old.iter().rev().filter(|(path, _)| !is_kept(path)) {
            let is_dir = matches!(thing.body, Body::Dir(_));
            if is_dir { fs::remove_dir(real(path)) } else { fs::remove_file(real(path)) }.unwrap();
        }
        for (path, thing) in new.iter().filter(|(path, thing)| old.get(path) != Some(thing)) {
            self.put(&real(path), thing, is_kept(path));
        }
    }

    fn put(&self, real: &std::path::Path, Thing { body, group }: &Thing, is_there: bool) {
        match body {
            Body::Dir(_) => fs::create_dir_all(real).unwrap(),
            Body::File(_, text) => fs::write(real, text).unwrap(),
            Body::Link(_) | Body::Device(_) if is_there => {}
            Body::Link(target) => {
                let absolute = Path::host(target).map(|path| self.path(&path));
                symlink(absolute.unwrap_or_else(|_| target.into()), real).unwrap();
            }
            Body::Device(id) => {
                mknod(real, SFlag::S_IFBLK, Mode::S_IRWXU, self.disks.number(id)).unwrap();
            }
        }
        lchown(real, None, Some(*group)).unwrap();
        if let Body::Dir(mode) | Body::File(mode, _) = body {
            fs::set_permissions(real, Permissions::from_mode(mode.0.into())).unwrap();
        }
    }

    fn add_mount(&self, door: &std::path::Path, mount: &Mount) {
        let point = self.path(&mount.point);
        bind(&inside(door, &mount.filesystem, mount.subtree.as_ref().unwrap()), &point);
        let flags = FLAGS.iter().filter(|(name, _)| mount.options.contains(*name));
        let flags: MsFlags = flags.map(|(_, flag)| *flag).collect();
        remount(&point, flags | MsFlags::MS_BIND | MsFlags::MS_RELATIME, "");
        if mount.is_sealed {
            remount(door, MsFlags::MS_RDONLY, "");
        }
    }

    /// Shuts down each filesystem that has died, as the kernel does when its disk fails.
    fn kill_disks(&self, before: &Kernel, after: &Kernel) {
        let dead = |kernel: &Kernel| -> BTreeMap<_, _> {
            let mounts = kernel.mounts().into_iter().rev().filter(|mount| mount.is_dead);
            mounts.map(|mount| (mount.filesystem, self.path(&mount.point))).collect()
        };
        let already = dead(before);
        for (_, point) in dead(after).iter().filter(|(it, _)| !already.contains_key(it)) {
            sh(&format!("sync -f '{0}'; xfs_io -x -c 'shutdown -f' '{0}'", point.display()));
        }
    }
}
