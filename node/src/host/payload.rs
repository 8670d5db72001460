//! The files of the volumes that we write. Objects' bytes reach neither the engine nor a log.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::fchown;
use std::path::PathBuf;

use mountright_model::{
    ErrorKind, FileKind, FileName, MissingContent, Mode, ObjectRef, Outcome, Path, Payload,
    PayloadFile,
};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::stat;

use super::fault::{Fault, Result};
use super::files::mode_of;
use super::objects::{Objects, Snapshot};
use super::resolve::{Anchors, CONFINED, HANDLE, open_in};
use super::{files, names};

const DIRECTORY: Mode = Mode(0o755);
/// A directory gets this with a pod's `fsGroup`, which is no part of the payload.
const SETGID: u16 = 0o2000;

pub(super) fn make_version(at: &Anchors, path: &Path) -> Result<FileName> {
    let name = FileName::new(&format!("..{}", files::fresh_name()))?;
    files::make_dir(&at.open(path, HANDLE)?, name.as_str().as_ref(), DIRECTORY)?;
    Ok(name)
}

/// A payload's files, by their paths as the kernel spells them.
fn files_of<'a>(
    payload: &'a Payload,
    snapshot: &'a Snapshot<'a>,
) -> Result<BTreeMap<PathBuf, PayloadFile<'a>>> {
    let look_up = |object: &ObjectRef| {
        snapshot
            .get(object)
            .map(Option::as_deref)
            .ok_or_else(|| MissingContent::Unknown(object.clone()))
    };
    let files = payload.files(look_up).map_err(|missing| {
        let kind = match missing {
            MissingContent::Path(_) => ErrorKind::Invalid,
            MissingContent::Unknown(_) => ErrorKind::Unavailable,
            MissingContent::Object(_) | MissingContent::Key(..) | _ => ErrorKind::NotFound,
        };
        Fault::new(kind, missing)
    })?;
    Ok(files.into_iter().map(|(path, file)| (names::to_os(path.as_str()).into(), file)).collect())
}

pub(super) fn write(at: &Anchors, objects: &Objects, path: &Path, payload: &Payload) -> Result<()> {
    let snapshot = objects.snapshot(payload.objects());
    let wanted = files_of(payload, &snapshot)?;
    let top = at.open(path, HANDLE)?;
    for (path, file) in wanted {
        write_file(&top, &path, file).map_err(|fault| fault.about(path.display()))?;
    }
    Ok(())
}

fn write_file(top: &OwnedFd, path: &std::path::Path, file: PayloadFile<'_>) -> Result<()> {
    let mut parents = path.iter();
    let name = parents.next_back().ok_or(Errno::EINVAL)?;
    let mut dir = top.try_clone()?;
    for parent in parents {
        dir = files::ensure_dir(&dir, parent, DIRECTORY)?;
    }
    let mut made = files::create(&dir, name, file.mode, OFlag::O_EXCL)?;
    if file.owner.is_some() {
        fchown(&made, file.owner, None)?;
    }
    Ok(made.write_all(file.bytes)?)
}

pub(super) fn compare(
    at: &Anchors,
    objects: &Objects,
    path: &Path,
    payload: &Payload,
) -> Result<Outcome> {
    let snapshot = objects.snapshot(payload.objects());
    let wanted = files_of(payload, &snapshot)?;
    let top = at.open(path, HANDLE).map_err(Fault::from);
    match top.and_then(|top| holds(&top, &wanted)) {
        Ok(true) => Ok(Outcome::Same),
        Ok(false) | Err(Fault::Os(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP)) => {
            Ok(Outcome::Different)
        }
        Err(fault) => Err(fault),
    }
}

/// Visits only what the payload names, so that no stray tree can make the comparison long.
fn holds(top: &OwnedFd, wanted: &BTreeMap<PathBuf, PayloadFile<'_>>) -> Result<bool> {
    let mut dirs = BTreeMap::from([(std::path::Path::new(""), BTreeSet::<OsString>::new())]);
    for path in wanted.keys().flat_map(|path| path.ancestors()) {
        if let Some((dir, name)) = path.parent().zip(path.file_name()) {
            dirs.entry(dir).or_default().insert(name.to_owned());
        }
    }
    for (path, names) in dirs {
        let is_top = path.as_os_str().is_empty();
        let dir =
            open_in(top, if is_top { ".".as_ref() } else { path.as_ref() }, HANDLE, CONFINED)?;
        let found: BTreeSet<_> = files::entries(&dir)?.into_iter().map(|(name, _)| name).collect();
        if found != names || !(is_top || mode_of(&dir)? & !SETGID == DIRECTORY.0) {
            return Ok(false);
        }
    }
    for (path, file) in wanted {
        let found = open_in(top, path.as_os_str(), OFlag::O_PATH, CONFINED)?;
        let owner = stat::fstat(&found)?.st_uid;
        if files::kind_of(&found)? != FileKind::File
            || mode_of(&found)? != file.mode.0
            || file.owner.is_some_and(|wanted| wanted != owner)
        {
            return Ok(false);
        }
        let mut bytes = Vec::with_capacity(file.bytes.len());
        files::reopen(&found)?.take(file.bytes.len() as u64 + 1).read_to_end(&mut bytes)?;
        if bytes != file.bytes {
            return Ok(false);
        }
    }
    Ok(true)
}
