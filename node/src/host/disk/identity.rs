//! What tells one disk from every other, whichever device it is now.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mountright_model::DiskId;
use nix::sys::stat::{major, minor};

use crate::host::fault::{Fault, Result};
use crate::host::ioctl::{self, LoopInfo};
use crate::procfs;

/// The attributes in sysfs that name a disk for good, best first.
const LASTING_NAMES: [&str; 6] =
    ["wwid", "device/wwid", "dm/uuid", "md/uuid", "serial", "device/serial"];

pub(super) fn of(device: &File, size: u64) -> Result<DiskId> {
    let number = device.metadata()?.rdev();
    let own = PathBuf::from(format!("/sys/dev/block/{}:{}", major(number), minor(number)));
    let start = attribute(&own, "start");
    let disk = if start.is_some() { own.join("..") } else { own };
    let name = match lasting_name(&disk).or_else(|| backing_file(device, &disk)) {
        Some(name) => name,
        None => {
            let unnamed = || Fault::other("/sys does not say which disk it is");
            let sequence = attribute(&disk, "diskseq").ok_or_else(unnamed)?;
            format!("boot={} diskseq={sequence}", procfs::boot_id()?)
        }
    };
    Ok(DiskId::new(&format!("{name} start={} size={size}", start.as_deref().unwrap_or("0")))?)
}

fn attribute(dir: &Path, name: &str) -> Option<String> {
    let bytes = fs::read(dir.join(name)).ok()?;
    let value = String::from_utf8_lossy(&bytes).replace('\0', "");
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn lasting_name(disk: &Path) -> Option<String> {
    // Cheap hardware fills in zeros, which name nothing.
    let is_real = |value: &String| value.contains(|digit| !matches!(digit, '0' | '-' | ' '));
    let named = |name: &&str| Some(format!("{name}={}", attribute(disk, name).filter(is_real)?));
    LASTING_NAMES.iter().find_map(named)
}

/// A loop device is its file. Inode numbers are used again, but not with the same time of birth.
fn backing_file(device: &File, disk: &Path) -> Option<String> {
    let path = fs::read(disk.join("loop/backing_file")).ok()?;
    let file = fs::metadata(OsStr::from_bytes(path.strip_suffix(b"\n")?)).ok()?;
    let LoopInfo { filesystem, inode, offset, .. } = ioctl::loop_info(device).ok()?;
    // The path may be from another mount namespace, and name another file in ours.
    if (file.dev(), file.ino()) != (filesystem, inode) {
        return None;
    }
    let born = file.created().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_nanos();
    Some(format!("loop inode={inode} born={born} offset={offset}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_name_that_says_something_is_taken() {
        let disk = tempfile::tempdir().unwrap();
        fs::write(disk.path().join("wwid"), "\n").unwrap();
        fs::write(disk.path().join("serial"), "0000-0000\n").unwrap();
        assert_eq!(lasting_name(disk.path()), None);
        fs::write(disk.path().join("serial"), "vol-7\0\0").unwrap();
        assert_eq!(lasting_name(disk.path()).unwrap(), "serial=vol-7");
        fs::write(disk.path().join("wwid"), "eui.25\n").unwrap();
        assert_eq!(lasting_name(disk.path()).unwrap(), "wwid=eui.25");
    }
}
