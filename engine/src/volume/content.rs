//! configMap, secret, downwardAPI and projected: files that are replaced all at once.
//!
//! Each version is a directory of its own. `..data` links to the current one, and each top-level
//! name links to `..data/<name>`, so one rename switches them all. A failure leaves the current
//! version as it is.

use alloc::collections::BTreeSet;

use mountright_model::{
    Access, Content, Effect, Entry, FileKind, FileName, FsGroup, GroupPolicy, Mode, Outcome, Path,
    Payload, RelativePath, Slot, layout,
};

use super::{empty_dir, group};
use crate::Guard;
use crate::operation::io::{Flow, Io, answer};
use crate::operation::removal;

pub(super) fn set_up(
    io: &mut Io<'_>,
    slot: &Slot,
    content: &Content,
    fs_group: Option<FsGroup>,
) -> Flow<()> {
    empty_dir::set_up(io, slot, content.medium, None)?;
    let dir = layout::slot_dir(slot);
    let entries = io.list(&dir)?;
    let current = current_version(io, &dir, entries)?;
    clear_leftovers(io, &dir, entries, current)?;

    let kept = up_to_date(io, &dir, current, &content.payload)?;
    let version = match kept {
        Some(version) => version,
        None => write_version(io, &dir, &content.payload)?,
    };
    // Linking before the switch keeps every file of the current version reachable throughout.
    let names: BTreeSet<_> = io.list(&dir.join(version))?.iter().map(|file| &file.name).collect();
    for name in &names {
        match entries.iter().find(|entry| entry.name == **name) {
            Some(entry) if entry.kind == FileKind::Symlink => continue,
            // A subPath that named a key before there was one has made a directory for it.
            Some(_) => removal::prune(io, &dir.join(*name))?,
            None => {}
        }
        io.run(Effect::Symlink(dir.join(*name), RelativePath::within(layout::DATA_LINK, name)))?;
    }
    let policy = if kept.is_some() { GroupPolicy::OnRootMismatch } else { GroupPolicy::Always };
    group::apply(io, &dir, group::with_policy(fs_group, policy), Access::ReadOnly)?;
    if kept.is_none() {
        let next = dir.join(layout::NEXT_DATA_LINK);
        io.run(Effect::Symlink(next.clone(), version.clone().into()))?;
        io.run(Effect::Rename { from: next, to: dir.join(layout::DATA_LINK) })?;
    }

    for entry in entries.iter().filter(|entry| !is_ours(&entry.name)) {
        if entry.kind == FileKind::Symlink && !names.contains(&entry.name) {
            io.run(Effect::RemoveFile(dir.join(&entry.name)))?;
        }
    }
    if let Some(old) = current.filter(|old| *old != version) {
        removal::delete(io, &dir.join(old))?;
    }
    for nested in &content.nested_mounts {
        // Below a name of the payload, the mount point is the payload's to provide.
        if !names.iter().any(|name| nested.as_str().split('/').next() == Some(name.as_str())) {
            io.make_dirs(&dir.join(nested), Mode(0o755))?;
        }
    }
    Ok(())
}

/// Whether `name` is one of the writer's own entries. No payload may use such a name.
fn is_ours(name: &FileName) -> bool {
    name.as_str().starts_with("..")
}

fn current_version<'a>(
    io: &mut Io<'a>,
    dir: &Path,
    entries: &[Entry],
) -> Flow<Option<&'a FileName>> {
    let read =
        answer!(Outcome::Name(name) => Some(name), Outcome::Absent | Outcome::Damaged => None);
    let target = io.ask(Effect::ReadLink(dir.join(layout::DATA_LINK)), read)?;
    let is_version = |name: &&FileName| {
        is_ours(name)
            && entries.iter().any(|entry| entry.name == **name && entry.kind == FileKind::Directory)
    };
    Ok(target.filter(is_version))
}

/// Removes what an interrupted write left, so that versions never pile up.
fn clear_leftovers(
    io: &mut Io<'_>,
    dir: &Path,
    entries: &[Entry],
    current: Option<&FileName>,
) -> Flow<()> {
    let spared = current.filter(|_| io.guard(Guard::KeepCurrentVersion));
    let in_use = |name: &FileName| {
        spared.is_some_and(|current| name == current || name.as_str() == layout::DATA_LINK)
    };
    let mut leftovers = entries.iter().filter(|entry| is_ours(&entry.name) && !in_use(&entry.name));
    leftovers.try_for_each(|entry| removal::delete(io, &dir.join(&entry.name)))
}

/// The current version, if it holds the payload. With no version the comparison is still made,
/// since it fails on missing content before anything is written.
fn up_to_date<'a>(
    io: &mut Io<'_>,
    dir: &Path,
    current: Option<&'a FileName>,
    payload: &Payload,
) -> Flow<Option<&'a FileName>> {
    let version = match current {
        Some(_) if !io.guard(Guard::CompareContent) => return Ok(current),
        Some(version) => dir.join(version),
        None => dir.join(layout::DATA_LINK),
    };
    let read = answer!(Outcome::Same => current, Outcome::Different => None);
    io.ask(Effect::ComparePayload(version, payload.clone()), read)
}

fn write_version<'a>(io: &mut Io<'a>, dir: &Path, payload: &Payload) -> Flow<&'a FileName> {
    let version =
        io.ask(Effect::MakeVersionDir(dir.clone()), answer!(Outcome::Name(name) => name))?;
    io.run(Effect::WritePayload(dir.join(version), payload.clone()))?;
    Ok(version)
}
