//! Block devices: which disk one is, what it holds, and the tools that change that.

mod blank;
mod growth;
mod hotplug;
mod identity;

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use mountright_model::{Disk, DiskContent, DiskId, ErrorKind, FileKind, FsType, Path};
use nix::fcntl::{OFlag, PosixFadviseAdvice, posix_fadvise};

pub(super) use self::growth::Growable;
pub(crate) use self::hotplug::ByIdDir;
pub(super) use self::hotplug::probe_bus;
use super::fault::{Fault, Result};
use super::resolve::Anchors;
use super::tool::Tools;
use super::{block, files};

const BLKID_FOUND_NOTHING: u8 = 2;
const BLKID_FOUND_SEVERAL: u8 = 8;

const XFS_MAGIC: &[u8] = b"XFSB";
/// The byte of an XFS superblock that `mkfs.xfs` sets first and clears last.
const XFS_IN_PROGRESS: usize = 126;

/// A block device, held open so that its number cannot pass to another disk.
pub(super) struct Device {
    file: File,
    size: u64,
}

impl Device {
    pub(super) fn open(at: &Anchors, path: &Path) -> Result<Self> {
        let handle = at.open(path, OFlag::O_PATH)?;
        let kind = files::kind_of(&handle)?;
        if kind != FileKind::BlockDevice {
            return Err(Fault::other(format_args!("it is {kind}, not a block device")));
        }
        let mut file = files::reopen(&handle)?;
        match file.seek(SeekFrom::End(0))? {
            0 => Err(Fault::other("the device has a size of zero")),
            size => Ok(Self { file, size }),
        }
    }

    /// Opens the device of `disk`, if it is still that disk.
    pub(super) fn of(at: &Anchors, disk: &Disk) -> Result<Self> {
        let device = Self::open(at, &disk.device)?;
        if device.id()? != disk.id {
            return Err(Fault::new(ErrorKind::Changed, "the device is another disk by now"));
        }
        Ok(device)
    }

    pub(super) fn id(&self) -> Result<DiskId> {
        identity::of(&self.file, self.size)
    }

    /// The path of the device's node, with no link in it.
    pub(super) fn name(&self) -> Result<PathBuf> {
        block::name_of(&self.file)
    }

    pub(super) fn probe(&self, tools: Tools<'_>) -> Result<DiskContent> {
        // What is cached may be older than the disk, and would hide that it cannot be read.
        posix_fadvise(&self.file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED)?;
        posix_fadvise(&self.file, 0, 0, PosixFadviseAdvice::POSIX_FADV_RANDOM)?;
        let mut first_sector = [0; 512];
        self.read(&mut first_sector, 0)?;

        let arguments = ["-p", "-s", "TYPE", "-s", "PTTYPE", "-o", "export"];
        let blkid = tools.run("blkid", &arguments, &self.file)?;
        let tag = |name| blkid.output.lines().find_map(|line| line.strip_prefix(name));
        let unfinished = first_sector.starts_with(XFS_MAGIC) && first_sector[XFS_IN_PROGRESS] != 0;
        match (blkid.code, tag("TYPE="), tag("PTTYPE=")) {
            (0, _, Some(_)) | (BLKID_FOUND_SEVERAL, ..) => Ok(DiskContent::Partitioned),
            (0, Some("xfs"), None) if unfinished => Ok(DiskContent::Unrecognised),
            (0, Some(kind), None) => Ok(DiskContent::Filesystem(FsType::new(kind)?)),
            // `blkid` says the same of a disk that it could not read.
            (0 | BLKID_FOUND_NOTHING, None, None) => {
                let zeros = blank::is_blank(self.size, |buffer, at| self.read(buffer, at))?;
                Ok(if zeros { DiskContent::Zeros } else { DiskContent::Unrecognised })
            }
            _ => Err(blkid.failure()),
        }
    }

    fn read(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        let result = self.file.read_exact_at(buffer, offset);
        result.map_err(|error| Fault::from(error).about(format_args!("reading at byte {offset}")))
    }

    pub(super) fn format(
        &self,
        tools: Tools<'_>,
        expected: &DiskContent,
        filesystem: &FsType,
    ) -> Result<()> {
        // udev, and any tool that follows its convention, keeps off a locked device.
        self.file.lock()?;
        if self.probe(tools)? != *expected {
            return Err(Fault::new(ErrorKind::Changed, "the disk's content has changed"));
        }
        let arguments: &[&str] = match filesystem.as_str() {
            "ext3" | "ext4" => &["-F", "-m0"],
            "xfs" => &["-f"],
            _ => &[],
        };
        tools.run(&format!("mkfs.{filesystem}"), arguments, &self.file)?.success()?;
        self.file.sync_all()?;
        tracing::info!("formatted {} as {filesystem}", self.name().unwrap_or_default().display());
        Ok(())
    }

    pub(super) fn check(&self, tools: Tools<'_>) -> Result<u8> {
        Ok(tools.run("fsck", &["-a"], &self.file)?.code)
    }
}
