//! Measuring a mounted filesystem, and growing it to fill its device.

use std::fs::File;
use std::os::fd::OwnedFd;

use mountright_model::{ErrorKind, MountedDisk, Outcome};
use nix::sys::stat;
use nix::sys::statfs::{self, BTRFS_SUPER_MAGIC, EXT4_SUPER_MAGIC, FsType};

use super::Device;
use crate::host::fault::{Fault, Result};
use crate::host::inspect::{Mounted, mount_point};
use crate::host::resolve::Anchors;
use crate::host::tool::Tools;
use crate::host::{files, ioctl};

const XFS_SUPER_MAGIC: FsType = FsType(0x5846_5342);

/// Where an ext3 or ext4 superblock is, and the offsets of some of its fields.
const EXT_SUPERBLOCK: u64 = 1024;
const EXT_BLOCKS_LOW: usize = 0x04;
const EXT_LOG_BLOCK_SIZE: usize = 0x18;
const EXT_FEATURES: usize = 0x60;
const EXT_BLOCKS_HIGH: usize = 0x150;
const EXT_FEATURE_64_BIT: u64 = 0x80;

#[derive(Clone, Copy)]
enum Family {
    Ext,
    Xfs,
    Btrfs,
}

/// A filesystem that can grow and its device, both held open.
pub(in crate::host) struct Growable {
    family: Family,
    device: Device,
    top: OwnedFd,
}

impl Growable {
    pub(in crate::host) fn open(at: &Anchors, disk: &MountedDisk) -> Result<Self> {
        let (family, magic) = match disk.filesystem.as_str() {
            "ext3" | "ext4" => (Family::Ext, EXT4_SUPER_MAGIC),
            "xfs" => (Family::Xfs, XFS_SUPER_MAGIC),
            "btrfs" => (Family::Btrfs, BTRFS_SUPER_MAGIC),
            other => {
                let reason = format_args!("{other} cannot be grown; ext3, ext4, xfs and btrfs can");
                return Err(Fault::new(ErrorKind::Invalid, reason));
            }
        };
        let changed = || Fault::new(ErrorKind::Changed, "that filesystem is not what is mounted");
        let device = Device::open(at, &disk.device)?;
        let mounted = Mounted::open(&mount_point(at, &disk.target)?.ok_or_else(changed)?)?;
        if !mounted.is_on(&stat::fstat(&device.file)?)?
            || statfs::fstatfs(&mounted.top)?.filesystem_type() != magic
        {
            return Err(changed());
        }
        Ok(Self { family, device, top: mounted.top })
    }

    pub(in crate::host) fn measure(&self) -> Result<Outcome> {
        let filesystem = match self.family {
            Family::Ext => self.ext_size()?,
            Family::Xfs => ioctl::xfs_size(&self.directory()?)?,
            Family::Btrfs => ioctl::btrfs_size(&self.directory()?)?,
        };
        Ok(Outcome::Sizes { filesystem, device: self.device.size })
    }

    pub(in crate::host) fn grow(&self, tools: Tools<'_>) -> Result<()> {
        match self.family {
            Family::Ext => tools.run("resize2fs", &[], &self.device.file)?.success().map_err(hint),
            Family::Xfs => tools.run("xfs_growfs", &["-d"], &self.top)?.success(),
            Family::Btrfs => {
                tools.run("btrfs", &["filesystem", "resize", "max"], &self.top)?.success()
            }
        }
    }

    fn directory(&self) -> Result<File> {
        files::reopen(&self.top)
    }

    /// A mounted ext4 keeps its superblock in the device's cache, so this reads the present one.
    fn ext_size(&self) -> Result<u64> {
        let mut block = [0; 1024];
        self.device.read(&mut block, EXT_SUPERBLOCK)?;
        let (words, _) = block.as_chunks::<4>();
        let field = |offset: usize| u64::from(u32::from_le_bytes(words[offset / 4]));
        let is_wide = field(EXT_FEATURES) & EXT_FEATURE_64_BIT != 0;
        let high = if is_wide { field(EXT_BLOCKS_HIGH) } else { 0 };
        let block_size = 1024 << field(EXT_LOG_BLOCK_SIZE).min(16);
        Ok((high << 32 | field(EXT_BLOCKS_LOW)).saturating_mul(block_size))
    }
}

/// `resize2fs` says only that permission was denied, which is puzzling to root.
fn hint(fault: Fault) -> Fault {
    match &fault {
        Fault::Explained(error) if error.to_string().contains("Permission denied") => {
            fault.about("growing a mounted ext3 or ext4 needs CAP_SYS_RESOURCE")
        }
        Fault::Explained(_) | Fault::Os(_) => fault,
    }
}
