//! Comparing a mount with what should be there, mostly without the mount table.

use std::os::fd::OwnedFd;

use mountright_model::{MountMatch, MountSpec, Path, Store};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::mount::MsFlags;
use nix::sys::stat::{self, FileStat};
use nix::sys::statfs::{self, TMPFS_MAGIC};
use rustix::fs::{AtFlags, FileType, StatxFlags};

use super::fault::{Fault, Result};
use super::options::{self, Options};
use super::resolve::{
    Anchors, CONFINED, Place, by_descriptor, identity, is_mount_point, open_in, unless_absent,
};
use super::{names, subpath, table};

/// What a mount answers once its server, its daemon or its disk is gone.
pub(super) const SIGNS_OF_DEATH: [Errno; 7] = [
    Errno::ENOTCONN,
    Errno::ESTALE,
    Errno::EIO,
    Errno::EACCES,
    Errno::EHOSTDOWN,
    Errno::EWOULDBLOCK,
    Errno::ENODEV,
];

/// The inode number of the top directory of every tmpfs.
const TMPFS_TOP: u64 = 1;

/// The topmost mount at a path, held open.
pub(super) struct Mounted {
    pub(super) top: OwnedFd,
    status: FileStat,
}

pub(super) fn compare(at: &Anchors, spec: &MountSpec) -> Result<MountMatch> {
    let Some(place) = mount_point(at, &spec.target)? else { return Ok(MountMatch::Unmounted) };
    let mounted = match Mounted::open(&place) {
        Err(Fault::Os(errno)) if SIGNS_OF_DEATH.contains(&errno) => return Ok(MountMatch::Dead),
        result => result?,
    };
    let options = Options::new(&spec.options);
    let Some(wanted) = mounted.flags_as(at, &spec.store, &options)? else {
        return Ok(MountMatch::OtherStore);
    };
    if matches!(spec.store, Store::Device(_) | Store::Part(..)) {
        return Ok(MountMatch::Same);
    }
    let found = rustix::fs::fstatvfs(&mounted.top)?;
    let size = options.size().filter(|_| spec.store == Store::Memory);
    let same = options::flags_of(found.f_flag.bits()) == wanted
        && size.is_none_or(|size| size.div_ceil(found.f_frsize.max(1)) == found.f_blocks);
    Ok(if same { MountMatch::Same } else { MountMatch::OtherOptions })
}

/// The place of `path`, if something is mounted there.
pub(super) fn mount_point(at: &Anchors, path: &Path) -> Result<Option<Place>> {
    let Some(place) = at.place_to_clear(path)? else { return Ok(None) };
    Ok(is_mount_point(&place.dir, &place.name)?.then_some(place))
}

impl Mounted {
    pub(super) fn open(place: &Place) -> Result<Self> {
        let top = open_in(&place.dir, &place.name, OFlag::O_PATH | OFlag::O_NOFOLLOW, CONFINED)?;
        let status = stat::fstat(&top)?;
        // An ext4 that has shut down still answers `stat` from memory, but not this.
        let probe = rustix::fs::getxattr(by_descriptor(&top), "user.mountright", &mut [0u8; 0]);
        if probe == Err(rustix::io::Errno::IO) {
            return Err(Errno::EIO.into());
        }
        Ok(Self { top, status })
    }

    /// The flags that this should have as a mount of `store`, unless it is of something else.
    pub(super) fn flags_as(
        &self,
        at: &Anchors,
        store: &Store,
        options: &Options,
    ) -> Result<Option<MsFlags>> {
        let open = |path| {
            let found = unless_absent(at.open(path, OFlag::O_PATH));
            found.map_err(|errno| Fault::from(errno).about(path))
        };
        match store {
            Store::Memory => Ok(self.is_whole_tmpfs()?.then(|| options.mount_flags())),
            Store::Disk(path) => {
                let Some(device) = open(path)? else { return Ok(None) };
                Ok(self.is_on(&stat::fstat(device)?)?.then(|| options.mount_flags()))
            }
            Store::Directory(path) => self.flags_as_bind(open(path)?, options),
            Store::Part(volume, path) => {
                self.flags_as_bind(subpath::find(at, volume, path)?, options)
            }
            Store::Device(path) => {
                let Some(device) = open(path)? else { return Ok(None) };
                // Any node of the device will do, since udev may have made its own anew.
                let same = is_same_device(&self.status, &stat::fstat(&device)?);
                same.then(|| bind_flags(&device, options)).transpose()
            }
            Store::Nfs(export) => {
                let same = self.line()?.source == names::to_os(&export.to_string());
                Ok(same.then(|| options.mount_flags()))
            }
            _ => Err(Fault::other("this node does not know that kind of store")),
        }
    }

    fn flags_as_bind(&self, source: Option<OwnedFd>, options: &Options) -> Result<Option<MsFlags>> {
        let Some(source) = source else { return Ok(None) };
        let same = identity(&source)? == (self.status.st_dev, self.status.st_ino);
        same.then(|| bind_flags(&source, options)).transpose()
    }

    fn is_whole_tmpfs(&self) -> Result<bool> {
        Ok(statfs::fstatfs(&self.top)?.filesystem_type() == TMPFS_MAGIC
            && (self.status.st_ino == TMPFS_TOP || self.line()?.subtree.as_os_str() == "/"))
    }

    pub(super) fn is_on(&self, device: &FileStat) -> Result<bool> {
        let is_device = |status: &FileStat| is_same_device(status, device);
        if !is_device(device) {
            return Ok(false);
        }
        if stat::major(self.status.st_dev) != 0 {
            return Ok(self.status.st_dev == device.st_rdev);
        }
        // Some filesystems, btrfs for one, make up a device number. Only the table names the disk.
        let source = self.line()?.source;
        Ok(source.starts_with("/dev") && stat::stat(&source).is_ok_and(|found| is_device(&found)))
    }

    fn line(&self) -> Result<table::Mount> {
        let id = rustix::fs::statx(&self.top, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID)?;
        let mut lines = table::read(table::OURS.as_ref(), |mount| mount.id == id.stx_mnt_id)?;
        lines.pop().ok_or_else(|| Fault::other("it was unmounted meanwhile"))
    }
}

fn bind_flags(source: &OwnedFd, options: &Options) -> Result<MsFlags> {
    Ok(options.bind_flags(options::flags_of(rustix::fs::fstatvfs(source)?.f_flag.bits())))
}

fn is_same_device(one: &FileStat, other: &FileStat) -> bool {
    let is_block = |it: &FileStat| FileType::from_raw_mode(it.st_mode) == FileType::BlockDevice;
    is_block(one) && is_block(other) && one.st_rdev == other.st_rdev
}
