//! The ioctls that neither nix nor rustix wraps.

#![expect(unsafe_code, reason = "an ioctl's argument has no type that the compiler could check")]

use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};

use nix::errno::Errno;
use nix::libc;

const LOOP_CLR_FD: libc::Ioctl = 0x4C01;
const LOOP_GET_STATUS64: libc::Ioctl = 0x4C05;
const LOOP_CONFIGURE: libc::Ioctl = 0x4C0A;
const LOOP_CTL_GET_FREE: libc::Ioctl = 0x4C82;
const LO_FLAGS_AUTOCLEAR: u32 = 4;

/// The kernel's `loop_info64`.
#[repr(C)]
pub(super) struct LoopInfo {
    /// The filesystem that holds the backing file.
    pub(super) filesystem: u64,
    pub(super) inode: u64,
    /// The device that the backing file is, if it is one.
    pub(super) backing_device: u64,
    pub(super) offset: u64,
    size_limit: u64,
    number_and_encryption: [u32; 3],
    flags: u32,
    pub(super) name: [u8; 64],
    unused: [u64; 14],
}

/// The kernel's `loop_config`.
#[repr(C)]
struct LoopConfig {
    backing: RawFd,
    block_size: u32,
    info: LoopInfo,
    reserved: [u64; 8],
}

const _: () = assert!(size_of::<LoopInfo>() == 232 && size_of::<LoopConfig>() == 304);

impl LoopInfo {
    const BLANK: Self = Self {
        filesystem: 0,
        inode: 0,
        backing_device: 0,
        offset: 0,
        size_limit: 0,
        number_and_encryption: [0; 3],
        flags: 0,
        name: [0; 64],
        unused: [0; 14],
    };

    /// Whether the device detaches itself when it is next closed.
    pub(super) fn is_leaving(&self) -> bool {
        self.flags & LO_FLAGS_AUTOCLEAR != 0
    }
}

pub(super) fn loop_info(device: &File) -> nix::Result<LoopInfo> {
    let mut info = LoopInfo::BLANK;
    // SAFETY: the answer is one `loop_info64`, and any bytes are a valid `LoopInfo`.
    Errno::result(unsafe { libc::ioctl(device.as_raw_fd(), LOOP_GET_STATUS64, &raw mut info) })?;
    Ok(info)
}

/// The number of a loop device that is free just now.
pub(super) fn free_loop(control: &File) -> nix::Result<i32> {
    // SAFETY: it takes no argument.
    Errno::result(unsafe { libc::ioctl(control.as_raw_fd(), LOOP_CTL_GET_FREE, 0) })
}

/// Attaches `backing` until it is detached, whoever closes what.
pub(super) fn attach_loop(device: &File, backing: RawFd, name: [u8; 64]) -> nix::Result<()> {
    let info = LoopInfo { name, ..LoopInfo::BLANK };
    let config = LoopConfig { backing, block_size: 0, info, reserved: [0; 8] };
    // SAFETY: the kernel only reads one `loop_config`.
    let result = unsafe { libc::ioctl(device.as_raw_fd(), LOOP_CONFIGURE, &raw const config) };
    Errno::result(result).map(drop)
}

/// Detaches the device, as soon as nobody has it open.
pub(super) fn detach_loop(device: &File) -> nix::Result<()> {
    // SAFETY: it takes no argument.
    Errno::result(unsafe { libc::ioctl(device.as_raw_fd(), LOOP_CLR_FD, 0) }).map(drop)
}

/// The size in bytes of the data section of the XFS that `dir` is on.
pub(super) fn xfs_size(dir: &File) -> nix::Result<u64> {
    #[repr(C)]
    struct Geometry {
        block_size: u32,
        other_sizes: [u32; 7],
        data_blocks: u64,
        rest: [u64; 27],
    }
    let request = nix::request_code_read!(b'X', 126, size_of::<Geometry>());
    let mut found = Geometry { block_size: 0, other_sizes: [0; 7], data_blocks: 0, rest: [0; 27] };
    // SAFETY: the request states the size of the answer, and any bytes are a valid `Geometry`.
    Errno::result(unsafe { libc::ioctl(dir.as_raw_fd(), request, &raw mut found) })?;
    Ok(found.data_blocks.saturating_mul(found.block_size.into()))
}

/// How many bytes of its first device the btrfs that `dir` is on spans.
pub(super) fn btrfs_size(dir: &File) -> nix::Result<u64> {
    #[repr(C)]
    struct DeviceInfo {
        id: u64,
        uuid: [u8; 16],
        used: u64,
        total: u64,
        rest: [u64; 507],
    }
    let request = nix::request_code_readwrite!(0x94, 30, size_of::<DeviceInfo>());
    let mut found = DeviceInfo { id: 1, uuid: [0; 16], used: 0, total: 0, rest: [0; 507] };
    // SAFETY: the request states the size of the answer, and any bytes are a valid `DeviceInfo`.
    Errno::result(unsafe { libc::ioctl(dir.as_raw_fd(), request, &raw mut found) })?;
    Ok(found.total)
}
