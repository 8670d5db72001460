//! Loop devices that keep a pod's block device open, so that its number cannot pass to another.
//!
//! Loop devices belong to the whole machine. Ours are told by the path that sysfs gives for their
//! backing file, as a kubelet's are. That path is lost when its mount is detached, as happens when
//! the mount namespace in which we ran ends, so ours also carry a digest of it as their name.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use mountright_model::{ErrorKind, FileKind, Path};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use sha2::{Digest, Sha256};

use super::fault::{Fault, Result};
use super::files;
use super::ioctl::{self, LoopInfo};
use super::resolve::{Anchors, by_descriptor};

/// Another process may take the free device between our asking for it and our using it.
const MOST_LOST_RACES: usize = 64;
const CONTROL: &str = "/dev/loop-control";

pub(super) fn pin(at: &Anchors, path: &Path) -> Result<()> {
    let (backing, path) = (open_backing(&at.open(path, OFlag::O_PATH)?)?, at.absolute(path)?);
    let number = backing.metadata()?.rdev();
    let holds_it = |(_, info): &(_, LoopInfo)| info.backing_device == number && !info.is_leaving();
    if attached_to(&path)?.iter().any(holds_it) {
        return Ok(());
    }
    let control = File::open(CONTROL).map_err(|error| Fault::from(error).about(CONTROL))?;
    for _ in 0..MOST_LOST_RACES {
        let node = format!("/dev/loop{}", ioctl::free_loop(&control)?);
        let device = File::options().read(true).write(true).open(&node).map_err(Fault::from);
        let name = name_for(&path);
        match device.and_then(|it| Ok(ioctl::attach_loop(&it, backing.as_raw_fd(), name)?)) {
            Err(Fault::Os(Errno::EBUSY | Errno::ENXIO)) => {}
            result => return result.map_err(|fault| fault.about(node)),
        }
    }
    Err(Fault::new(ErrorKind::Busy, "others kept taking the free loop device"))
}

pub(super) fn unpin(at: &Anchors, path: &Path) -> Result<()> {
    for (device, _) in attached_to(&at.absolute(path)?)? {
        match ioctl::detach_loop(&device) {
            Ok(()) | Err(Errno::ENXIO) => {}
            Err(errno) => return Err(errno.into()),
        }
    }
    Ok(())
}

fn open_backing(handle: &OwnedFd) -> Result<File> {
    let kind = files::kind_of(handle)?;
    if !matches!(kind, FileKind::BlockDevice | FileKind::File) {
        return Err(Fault::new(ErrorKind::Invalid, format_args!("it is {kind}")));
    }
    let writable = File::options().read(true).write(true).open(by_descriptor(handle));
    writable.or_else(|_| files::reopen(handle))
}

/// The loop devices of `path`, held open so that none can pass to another file.
fn attached_to(path: &std::path::Path) -> Result<Vec<(File, LoopInfo)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir("/sys/block")? {
        let name = entry?.file_name();
        // Even opening another's device could delay its detaching.
        if !name.as_bytes().starts_with(b"loop") || backing(&name, path)? == Backing::Other {
            continue;
        }
        let device = File::open(std::path::Path::new("/dev").join(&name)).map_err(Fault::from);
        let (info, device) = match device.and_then(|it| Ok((ioctl::loop_info(&it)?, it))) {
            Err(Fault::Os(Errno::ENXIO)) => continue,
            result => result.map_err(|fault| fault.about(name.display()))?,
        };
        let is_ours = match backing(&name, path)? {
            Backing::This => true,
            Backing::Detached => info.name == name_for(path),
            Backing::Other => false,
        };
        if is_ours {
            found.push((device, info));
        }
    }
    Ok(found)
}

#[derive(PartialEq)]
enum Backing {
    This,
    /// A file that was bound somewhere, and is not any more.
    Detached,
    Other,
}

fn backing(device: &OsStr, path: &std::path::Path) -> io::Result<Backing> {
    Ok(match backing_file(device)? {
        Some(file) if file == path => Backing::This,
        Some(file) if file.as_os_str() == "/" => Backing::Detached,
        Some(_) | None => Backing::Other,
    })
}

/// Each loop device that is attached, and its backing file. None is opened.
pub(crate) fn all() -> io::Result<Vec<(OsString, PathBuf)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir("/sys/block")? {
        let name = entry?.file_name();
        found.extend(backing_file(&name)?.map(|file| (name, file)));
    }
    Ok(found)
}

pub(super) fn backing_file(device: &OsStr) -> io::Result<Option<PathBuf>> {
    let attribute = std::path::Path::new("/sys/block").join(device).join("loop/backing_file");
    let line = match fs::read(attribute) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        // It was detached between the opening and the reading.
        Err(error) if error.raw_os_error() == Some(Errno::ENODEV as i32) => return Ok(None),
        result => result?,
    };
    // The kernel adds this once the device's own node is gone, as after its disk was pulled.
    let file = line.strip_suffix(b" (deleted)\n").or(line.strip_suffix(b"\n"));
    Ok(file.map(|file| OsStr::from_bytes(file).into()))
}

fn name_for(path: &std::path::Path) -> [u8; 64] {
    let text = format!("mountright:{:x}", Sha256::digest(path.as_os_str().as_bytes()));
    let mut name = [0; 64];
    name[..63].copy_from_slice(&text.as_bytes()[..63]);
    name
}
