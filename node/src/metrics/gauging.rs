//! Measuring one mounted volume. Any of these calls may hang.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;

use mountright_model::{CsiCall, Path, Plugin, Slot, VolumeSpec, layout};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags, StatxAttributes, StatxFlags};

use crate::host::names;
use crate::{Host, csi};

/// The unit of a device's size in sysfs, whatever its own sectors are.
const SECTOR: u64 = 512;

/// How a volume is measured.
#[derive(Clone)]
pub(crate) enum Gauging {
    /// By the filesystem that is mounted here.
    Filesystem(Path),
    /// By the size of the device that this links to.
    Device(Path),
    Driver(CsiCall),
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Reading {
    pub(super) bytes: Amounts,
    pub(super) inodes: Amounts,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Amounts {
    pub(super) total: Option<u64>,
    pub(super) available: Option<u64>,
    pub(super) used: Option<u64>,
}

/// What a driver leaves out, or says is negative, is not reported.
impl From<Option<csi::Amounts>> for Amounts {
    fn from(said: Option<csi::Amounts>) -> Self {
        let figure = |pick: fn(csi::Amounts) -> i64| u64::try_from(pick(said?)).ok();
        Self {
            total: figure(|it| it.total),
            available: figure(|it| it.available),
            used: figure(|it| it.used),
        }
    }
}

impl Gauging {
    /// Nothing, for a hostPath, whose filesystem is not the volume's own.
    pub(crate) fn of(slot: &Slot, spec: &VolumeSpec) -> Option<Self> {
        let target = layout::slot_mount(slot);
        match (spec.kind.csi(), &slot.plugin) {
            (Some(csi), _) => Some(Self::Driver(CsiCall { volume: csi.volume.clone(), target })),
            (None, Plugin::Local | Plugin::Nfs) => Some(Self::Filesystem(target)),
            (None, Plugin::LocalBlock) => Some(Self::Device(target)),
            (None, _) => None,
        }
    }

    /// The kubelet's name for this way of measuring.
    pub(super) fn source(&self) -> &'static str {
        match self {
            Self::Filesystem(_) => "statfs",
            Self::Device(_) => "block",
            Self::Driver(_) => "csi",
        }
    }

    /// A volume that has just been unmounted, or whose driver does not measure, has no reading.
    pub(super) fn measure(
        &self,
        host: &Host,
        root: &std::path::Path,
    ) -> io::Result<Option<Reading>> {
        let absolute = |path: &Path| names::below(root, path);
        match self {
            Self::Filesystem(path) => filesystem(&absolute(path)),
            Self::Device(link) => device(&absolute(link)).map(Some),
            Self::Driver(call) => {
                let usage = host.drivers().usage(call).map_err(io::Error::other)?;
                Ok(usage.map(|it| Reading { bytes: it.bytes.into(), inodes: it.inodes.into() }))
            }
        }
    }
}

fn filesystem(path: &std::path::Path) -> io::Result<Option<Reading>> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let top = rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
    let cached = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
    let attributes = rustix::fs::statx(&top, "", cached, StatxFlags::empty())?.stx_attributes;
    if !attributes.contains(StatxAttributes::MOUNT_ROOT) {
        return Ok(None);
    }
    let it = rustix::fs::fstatvfs(&top)?;
    let amounts = |total: u64, available: u64, free: u64, unit: u64| Amounts {
        total: total.checked_mul(unit),
        available: available.checked_mul(unit),
        used: total.saturating_sub(free).checked_mul(unit),
    };
    Ok(Some(Reading {
        bytes: amounts(it.f_blocks, it.f_bavail, it.f_bfree, it.f_frsize),
        inodes: amounts(it.f_files, it.f_ffree, it.f_ffree, 1),
    }))
}

/// Reads sysfs, since a device that is open cannot be detached.
fn device(link: &std::path::Path) -> io::Result<Reading> {
    let number = fs::metadata(link)?.rdev();
    let (major, minor) = (rustix::fs::major(number), rustix::fs::minor(number));
    let sectors = fs::read_to_string(format!("/sys/dev/block/{major}:{minor}/size"))?;
    let total = sectors.trim().parse::<u64>().map_err(io::Error::other)?.checked_mul(SECTOR);
    Ok(Reading { bytes: Amounts { total, ..Amounts::default() }, ..Reading::default() })
}
