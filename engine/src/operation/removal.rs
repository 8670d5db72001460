//! Removing things without ever deleting what may be a user's.

use alloc::vec::Vec;
use core::cmp::Reverse;

use mountright_model::{AtMount, Effect, ErrorKind, Outcome, Path, Removal, layout};

use super::io::{Flow, Io, answer};
use super::scan;
use crate::{Guard, Mandate, Problem};

/// How many mounts one call takes away before it gives up until the next attempt. It keeps an
/// operation finite even if something mounts as fast as we unmount.
const MOST_MOUNTS: usize = 64;

/// What to do about mounts inside a mount that is being removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Nested {
    /// Unmount them, deepest first.
    Unmount,
    /// Fail while they are there. Inside a shared store they may be copies of the host's own
    /// mounts, and unmounting a copy unmounts the original.
    Leave,
}

/// Deletes a tree that holds only the pod's own files. Mounts in it are unmounted, not entered.
pub(crate) fn delete(io: &mut Io<'_>, path: &Path) -> Flow<()> {
    remove_tree(io, path, Removal::Everything)
}

/// Removes a tree that should hold only empty directories. If it holds more, it is quarantined.
pub(crate) fn prune(io: &mut Io<'_>, path: &Path) -> Flow<()> {
    remove_or_quarantine(io, path, Removal::DirectoriesOnly)
}

/// As [`prune`], for a tree in which files are mount points too.
pub(crate) fn clear_mount_points(io: &mut Io<'_>, path: &Path) -> Flow<()> {
    remove_or_quarantine(io, path, Removal::MountPoints)
}

fn remove_or_quarantine(io: &mut Io<'_>, path: &Path, removal: Removal) -> Flow<()> {
    match remove_tree(io, path, removal) {
        Err(stop) if stop.is(ErrorKind::NotEmpty) && io.guard(Guard::QuarantineStrays) => {
            if io.config.mandate == Mandate::CleanBeside && is_being_filled(io, path)? {
                return Err(Problem::StillManaged.into());
            }
            io.run(Effect::Quarantine(path.clone()))
        }
        result => result,
    }
}

/// Whether `path` holds what was removed a moment ago, or was not there at the scan. Its manager is
/// then still setting a volume up, and the quarantine would take that volume's mount along.
fn is_being_filled(io: &mut Io<'_>, path: &Path) -> Flow<bool> {
    let is_pod_folder = |dir: &Path| dir.parent() == Some(layout::pods());
    if is_pod_folder(path) {
        return Ok(true);
    }
    let entries = scan::shelf(io, path)?;
    if !path.parent().is_some_and(|dir| is_pod_folder(&dir) && dir.join(layout::VOLUMES) == *path) {
        let draft = layout::draft(layout::CSI_RECORD);
        return Ok(entries
            .iter()
            .any(|it| it.name.as_str() == layout::CSI_RECORD || it.name == draft));
    }
    for plugin in scan::directories(entries) {
        if scan::directories(io.list(&path.join(&plugin))?).next().is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn remove_tree(io: &mut Io<'_>, path: &Path, removal: Removal) -> Flow<()> {
    let at_mount =
        if io.guard(Guard::SweepStopsAtMounts) { AtMount::Stop } else { AtMount::Unchecked };
    for _ in 0..MOST_MOUNTS {
        let read = answer!(Outcome::Done => None, Outcome::StoppedAtMount(mount) => Some(mount));
        match io.ask(Effect::RemoveTree(path.clone(), removal, at_mount), read)? {
            None => return Ok(()),
            Some(mount) => release_mount_point(io, mount, Nested::Unmount)?,
        }
    }
    Err(too_many_mounts(path).into())
}

/// Unmounts everything stacked on `path`, and removes the directory. Files that the mounts hid are
/// quarantined. A mount point that is a file is left for the removal of its directory.
pub(crate) fn release_mount_point(io: &mut Io<'_>, path: &Path, nested: Nested) -> Flow<()> {
    for _ in 0..MOST_MOUNTS {
        unmount(io, path, nested)?;
        match io.run(Effect::RemoveDir(path.clone())) {
            Err(stop) if stop.is(ErrorKind::Busy) => {}
            Err(stop) if stop.is(ErrorKind::NotEmpty) => return prune(io, path),
            Err(stop) if stop.is(ErrorKind::NotADirectory) => return Ok(()),
            result => return result,
        }
    }
    Err(too_many_mounts(path).into())
}

/// Removes the topmost mount at `path`, if there is one.
pub(crate) fn unmount(io: &mut Io<'_>, path: &Path, nested: Nested) -> Flow<()> {
    match io.run(Effect::Unmount(path.clone())) {
        Err(stop) if stop.is(ErrorKind::Busy) && nested == Nested::Unmount => {
            let read = answer!(Outcome::Paths(mounts) => mounts);
            let mut mounts: Vec<_> =
                io.ask(Effect::ListMounts(path.clone()), read)?.iter().collect();
            mounts.sort_by_key(|mount| Reverse(mount.components().count()));
            mounts.into_iter().try_for_each(|mount| io.run(Effect::Unmount(mount.clone())))
        }
        result => result,
    }
}

fn too_many_mounts(path: &Path) -> Problem {
    let action = alloc::format!("unmount all that is on {path}").into();
    Problem::Effect { action, cause: ErrorKind::Busy.into() }
}
