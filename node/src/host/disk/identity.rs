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

/// The bytes before the text in SCSI's "unit serial number" page.
const SERIAL_PAGE_HEADER: usize = 4;

pub(super) fn of(device: &File, size: u64) -> Result<DiskId> {
    let own = sysfs(device)?;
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

pub(super) fn sysfs(device: &File) -> Result<PathBuf> {
    let number = device.metadata()?.rdev();
    Ok(format!("/sys/dev/block/{}:{}", major(number), minor(number)).into())
}

/// What the device calls itself. A partition has no serial number, and a loop device has its
/// file's name.
pub(super) fn serials(device: &File) -> Result<Vec<String>> {
    Ok(serials_in(&sysfs(device)?))
}

fn serials_in(disk: &Path) -> Vec<String> {
    let plain = ["serial", "device/serial", "wwid", "device/wwid"].map(|it| attribute(disk, it));
    let page = fs::read(disk.join("device/vpd_pg80")).ok();
    let of_scsi = page.and_then(|page| text(page.get(SERIAL_PAGE_HEADER..)?));
    let file = attribute(disk, "loop/backing_file");
    let of_loop = file.and_then(|path| Some(path.rsplit('/').next()?.to_owned()));
    plain.into_iter().chain([of_scsi, of_loop]).flatten().collect()
}

fn attribute(dir: &Path, name: &str) -> Option<String> {
    text(&fs::read(dir.join(name)).ok()?)
}

fn text(bytes: &[u8]) -> Option<String> {
    let value = String::from_utf8_lossy(bytes).replace('\0', "");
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
    fn a_serial_number_is_read_from_each_bus_that_has_one() {
        for (name, bytes, expected) in [
            ("serial", &b"0a1b2c3d-4e5f-6789-a"[..], "0a1b2c3d-4e5f-6789-a"),
            ("device/vpd_pg80", b"\0\x80\0\x24whole-id", "whole-id"),
            ("device/wwid", b"naa.0a1b\n", "naa.0a1b"),
            ("loop/backing_file", b"/volumes/whole-id\n", "whole-id"),
        ] {
            let disk = tempfile::tempdir().unwrap();
            fs::create_dir_all(disk.path().join(name).parent().unwrap()).unwrap();
            fs::write(disk.path().join(name), bytes).unwrap();
            assert_eq!(serials_in(disk.path()), [expected]);
        }
    }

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
