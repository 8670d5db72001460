//! The effects on single files, links and directories.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::time::SystemTime;

use mountright_model::{
    Anchor, Entry, ErrorKind, FileKind, FileName, Mode, Outcome, Path, Record, RecordError,
    RecordKind, RelativePath, layout,
};
use nix::errno::Errno;
use nix::fcntl::{self, OFlag, RenameFlags};
use nix::sys::stat;
use nix::unistd::{self, UnlinkatFlags};
use rustix::fs::{AtFlags, Dir, FileType, StatxFlags};

use super::fault::{Fault, Result};
use super::names;
use super::resolve::{
    Anchors, CONFINED, HANDLE, Place, READ, by_descriptor, open_in, unless_absent,
};

/// Records are one line. This only bounds what a stray file can make us read.
const LONGEST_RECORD: u64 = 1 << 20;
/// How much of the old path a quarantined name keeps, within the 255 bytes of a name.
const LONGEST_QUARANTINE_HINT: usize = 200;

pub(super) fn stat(at: &Anchors, path: &Path) -> Result<Outcome> {
    let follow = match path.anchor() {
        Anchor::Root => OFlag::O_NOFOLLOW,
        Anchor::Host => OFlag::empty(),
    };
    match unless_absent(at.open(path, OFlag::O_PATH | follow))? {
        Some(found) => Ok(Outcome::Kind(kind_of(&found)?)),
        None => Ok(Outcome::Absent),
    }
}

pub(super) fn kind_of(file: impl AsFd) -> Result<FileKind> {
    let kind = kind(FileType::from_raw_mode(stat::fstat(file)?.st_mode));
    kind.ok_or_else(|| Fault::other("it is of an unknown kind"))
}

/// The permission bits, with setuid, setgid and sticky.
pub(super) fn mode_of(file: impl AsFd) -> nix::Result<u16> {
    Ok((stat::fstat(file)?.st_mode & 0o7777) as u16)
}

fn kind(file_type: FileType) -> Option<FileKind> {
    match file_type {
        FileType::RegularFile => Some(FileKind::File),
        FileType::Directory => Some(FileKind::Directory),
        FileType::Symlink => Some(FileKind::Symlink),
        FileType::Fifo => Some(FileKind::Pipe),
        FileType::Socket => Some(FileKind::Socket),
        FileType::CharacterDevice => Some(FileKind::CharDevice),
        FileType::BlockDevice => Some(FileKind::BlockDevice),
        FileType::Unknown => None,
    }
}

pub(super) fn list(at: &Anchors, path: &Path) -> Result<Outcome> {
    let Some(found) = unless_absent(at.open(path, OFlag::O_PATH))? else {
        return Ok(Outcome::Absent);
    };
    let named = |(name, kind): (OsString, _)| {
        Ok(Entry { name: FileName::new(&names::to_text(&name))?, kind })
    };
    let mut entries = entries(&found)?.into_iter().map(named).collect::<Result<Vec<_>>>()?;
    entries.sort_by(|left, right| left.name.cmp(&right.name));
    Ok(Outcome::Entries(entries))
}

/// A directory's entries, in no order. Their kinds come from the directory itself where it knows
/// them, so that nothing mounted on an entry is asked.
pub(super) fn entries(dir: &OwnedFd) -> Result<Vec<(OsString, FileKind)>> {
    let mut entries = Vec::new();
    for entry in Dir::new(open_in(dir, ".".as_ref(), READ | OFlag::O_DIRECTORY, CONFINED)?)? {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name == "." || name == ".." {
            continue;
        }
        let mut file_type = entry.file_type();
        if file_type == FileType::Unknown {
            let cached =
                AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT | AtFlags::STATX_DONT_SYNC;
            file_type = match rustix::fs::statx(dir, name, cached, StatxFlags::TYPE) {
                Err(rustix::io::Errno::NOENT) => continue,
                status => FileType::from_raw_mode(status?.stx_mode.into()),
            };
        }
        entries.push((name.to_owned(), kind(file_type).unwrap_or(FileKind::File)));
    }
    Ok(entries)
}

pub(super) fn read_link(at: &Anchors, path: &Path) -> Result<Outcome> {
    let target = at.place(path).and_then(|place| fcntl::readlinkat(&place.dir, &*place.name));
    Ok(match unless_absent(target) {
        Ok(Some(target)) => {
            FileName::new(&names::to_text(&target)).map_or(Outcome::Damaged, Outcome::Name)
        }
        Ok(None) => Outcome::Absent,
        Err(Errno::EINVAL) => Outcome::Damaged,
        Err(errno) => return Err(errno.into()),
    })
}

pub(super) fn read_record(at: &Anchors, path: &Path, kind: RecordKind) -> Result<Outcome> {
    let Some(found) = unless_absent(at.open(path, OFlag::O_PATH | OFlag::O_NOFOLLOW))? else {
        return Ok(Outcome::Absent);
    };
    if kind_of(&found)? != FileKind::File {
        return Ok(Outcome::Damaged);
    }
    let mut bytes = Vec::new();
    reopen(&found)?.take(LONGEST_RECORD).read_to_end(&mut bytes)?;
    match Record::decode(kind, &bytes) {
        Ok(record) => Ok(Outcome::Record(record)),
        Err(RecordError::Damaged) => Ok(Outcome::Damaged),
        Err(error) => Err(Fault::other(error)),
    }
}

/// Opens for reading what a handle names, once its kind is known to be harmless to open.
pub(super) fn reopen(handle: &OwnedFd) -> Result<File> {
    Ok(File::open(by_descriptor(handle))?)
}

pub(super) fn make_dirs(at: &Anchors, path: &Path, mode: Mode) -> Result<()> {
    let mut missing = Vec::new();
    let mut existing = path.clone();
    let mut dir = loop {
        match (at.open(&existing, HANDLE), existing.parent().zip(existing.file_name())) {
            (Err(Errno::ENOENT), Some((parent, name))) => {
                missing.push(names::to_os(name.as_str()));
                existing = parent;
            }
            (result, _) => break result?,
        }
    };
    for name in missing.iter().rev() {
        dir = ensure_dir(&dir, name, mode)?;
    }
    Ok(())
}

/// Opens the directory `name`, making it first unless it exists.
pub(super) fn ensure_dir(dir: &OwnedFd, name: &OsStr, mode: Mode) -> nix::Result<OwnedFd> {
    match make_dir(dir, name, mode) {
        Err(Errno::EEXIST) => open_in(dir, name, HANDLE, CONFINED),
        result => result,
    }
}

pub(super) fn make_dir(dir: &OwnedFd, name: &OsStr, mode: Mode) -> nix::Result<OwnedFd> {
    stat::mkdirat(dir, name, permissions(mode))?;
    let made = open_in(dir, name, READ | OFlag::O_DIRECTORY, CONFINED)?;
    // A umask, a default ACL or the parent's setgid bit may have had their say.
    stat::fchmod(&made, permissions(mode))?;
    Ok(made)
}

/// Opens the file `name` for writing, with exactly `mode`. `existing` is `O_EXCL` or `O_TRUNC`.
pub(super) fn create(
    dir: &OwnedFd,
    name: &OsStr,
    mode: Mode,
    existing: OFlag,
) -> nix::Result<File> {
    let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
    let file = fcntl::openat(dir, name, flags | existing | OFlag::O_CLOEXEC, permissions(mode))?;
    stat::fchmod(&file, permissions(mode))?;
    Ok(file.into())
}

fn permissions(mode: Mode) -> stat::Mode {
    stat::Mode::from_bits_truncate(mode.0.into())
}

pub(super) fn make_file(at: &Anchors, path: &Path, mode: Mode) -> Result<()> {
    let Place { dir, name } = at.place(path)?;
    match create(&dir, &name, mode, OFlag::O_EXCL) {
        Err(Errno::EEXIST) if stat(at, path)? == Outcome::Kind(FileKind::File) => Ok(()),
        result => Ok(result.map(drop)?),
    }
}

pub(super) fn write_record(at: &Anchors, path: &Path, record: &Record) -> Result<()> {
    let Place { dir, name } = at.place(path)?;
    // The kernel refuses a directory and a link, but would let a record overwrite a disk.
    let itself = OFlag::O_PATH | OFlag::O_NOFOLLOW;
    if let Some(old) = unless_absent(open_in(&dir, &name, itself, CONFINED))?
        && let kind = kind_of(old)?
        && !matches!(kind, FileKind::File | FileKind::Directory | FileKind::Symlink)
    {
        return Err(Fault::new(ErrorKind::Invalid, format_args!("it is {kind}")));
    }
    Ok(create(&dir, &name, Mode(0o644), OFlag::O_TRUNC)?.write_all(&record.encode())?)
}

pub(super) fn sync(at: &Anchors, path: &Path) -> Result<()> {
    Ok(unistd::fsync(at.open(path, READ)?)?)
}

pub(super) fn symlink(at: &Anchors, path: &Path, target: &RelativePath) -> Result<()> {
    let Place { dir, name } = at.place(path)?;
    Ok(unistd::symlinkat(&*names::to_os(target.as_str()), dir, &*name)?)
}

pub(super) fn rename(at: &Anchors, from: &Path, to: &Path) -> Result<()> {
    let (from, to) = (at.place(from)?, at.place(to)?);
    Ok(fcntl::renameat(from.dir, &*from.name, to.dir, &*to.name)?)
}

pub(super) fn remove_file(at: &Anchors, path: &Path) -> Result<()> {
    let Some(Place { dir, name }) = at.place_to_clear(path)? else { return Ok(()) };
    Ok(unlink(&dir, &name, UnlinkatFlags::NoRemoveDir)?)
}

pub(super) fn remove_dir(at: &Anchors, path: &Path) -> Result<()> {
    let Some(Place { dir, name }) = at.place_to_clear(path)? else { return Ok(()) };
    Ok(unlink(&dir, &name, UnlinkatFlags::RemoveDir)?)
}

/// Removes `name`, if it is there.
pub(super) fn unlink(dir: &OwnedFd, name: &OsStr, flags: UnlinkatFlags) -> nix::Result<()> {
    match unistd::unlinkat(dir, name, flags) {
        Err(Errno::ENOENT) => Ok(()),
        // POSIX allows either for a directory that is not empty.
        Err(Errno::EEXIST) => Err(Errno::ENOTEMPTY),
        result => result,
    }
}

pub(super) fn quarantine(at: &Anchors, path: &Path) -> Result<()> {
    let from = at.place(path)?;
    make_dirs(at, &layout::quarantine(), Mode(0o700))?;
    let hint = path.as_str().replace('/', "_");
    let hint = &hint[..hint.floor_char_boundary(LONGEST_QUARANTINE_HINT)];
    let new_path = layout::quarantine().join(&FileName::new(&format!("{}-{hint}", fresh_name()))?);
    let to = at.place(&new_path)?;
    let (old_name, new_name) = (at.absolute(path)?, at.absolute(&new_path)?);
    fcntl::renameat2(from.dir, &*from.name, to.dir, &*to.name, RenameFlags::RENAME_NOREPLACE)?;
    tracing::warn!("quarantined {old_name:?}, which may hold a user's files, as {new_name:?}");
    Ok(())
}

/// `YYYY_MM_DD_hh_mm_ss.<random>`, in UTC.
pub(super) fn fresh_name() -> String {
    let now = SystemTime::now().max(SystemTime::UNIX_EPOCH);
    let time = humantime::format_rfc3339_seconds(now).to_string();
    let random = RandomState::new().hash_one(now) >> 32;
    format!("{}.{random}", time.trim_end_matches('Z').replace(['-', 'T', ':'], "_"))
}
