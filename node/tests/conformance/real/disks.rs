//! A loop device for each simulated disk.
//!
//! One whose size the simulation tracks is XFS where the simulation says ext4, and [`SCALE`] times
//! as large: growing a mounted ext4 needs a capability that root often lacks.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};

use mountright_model::{DiskContent, DiskId, Effect, FsType, Outcome, Path};
use mountright_node::{Host, Objects, Runtime};
use mountright_sim::conformance::Drive;
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use nix::mount::{self, MsFlags};

use crate::fixtures::Loop;
use crate::sandbox::sh;

const SCALE: u64 = 512;
/// Enough for an ext4 with a journal.
const PLAIN_SIZE: u64 = 4 << 20;
/// The first entry of an MBR, for sectors 2048 to 4095, and the table's signature.
const PARTITION: [(u64, &[u8]); 2] =
    [(446, &[0, 0, 0, 0, 0x83, 0, 0, 0, 0, 8, 0, 0, 0, 8, 0, 0]), (510, &[0x55, 0xaa])];

/// They are used again from one node to the next, since making one is slow.
#[derive(Default)]
pub(crate) struct Disks {
    all: BTreeMap<DiskId, Disk>,
    /// The blocks of an empty ext4 that are not zeros, by their offsets.
    empty_ext4: Vec<(u64, Vec<u8>)>,
}

struct Disk {
    device: Loop,
    image: String,
    is_scaled: bool,
    /// What the interpreter calls it, unless it cannot be read.
    real_id: Option<DiskId>,
}

fn probe(device: &str) -> Outcome {
    let host = Host::new(File::open(".").unwrap(), Objects::default(), Runtime::Unknown);
    host.perform(&Effect::ProbeDisk(Path::host(device).unwrap()))
}

impl Disks {
    /// The disk, which is made if this is the first that is heard of it.
    fn disk_mut(&mut self, id: &DiskId) -> &mut Disk {
        let image = format!("disk-{}", self.all.len());
        self.all.entry(id.clone()).or_insert_with(|| Disk {
            device: Loop::blank(&image, "512"),
            image,
            is_scaled: false,
            real_id: None,
        })
    }

    /// Gives a device number to a CSI driver's disk, of which the simulation knows no content.
    pub(super) fn provide(&mut self, id: &DiskId) {
        self.disk_mut(id);
    }

    /// Makes a disk as large as `drive`. One that cannot be read has no size, as if pulled out.
    pub(super) fn resize(&mut self, id: &DiskId, drive: &Drive) {
        let disk = self.disk_mut(id);
        disk.is_scaled = drive.size.is_some();
        let size = drive.size.map_or(PLAIN_SIZE, |size| size * SCALE);
        let size = if drive.content.is_some() { size } else { 0 };
        if fs::metadata(&disk.image).unwrap().len() != size {
            sh(&format!("truncate -s {size} {}; losetup -c {}", disk.image, disk.device.path));
            let found = probe(&disk.device.path);
            disk.real_id = if let Outcome::Disk(id, _) = found { Some(id) } else { None };
        }
    }

    /// Replaces all that a disk holds.
    pub(super) fn fill(&mut self, id: &DiskId, content: &DiskContent) {
        let path = self.all[id].device.path.clone();
        let device = File::options().write(true).open(&path).unwrap();
        let image = File::options().write(true).open(&self.all[id].image).unwrap();
        let size = image.metadata().unwrap().len();
        device
            .sync_all()
            .and_then(|()| image.set_len(0))
            .and_then(|()| image.set_len(size))
            .unwrap();
        posix_fadvise(&device, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).unwrap();
        let write = |at, bytes: &[u8]| device.write_all_at(bytes, at).unwrap();
        match self.real_content(id, content) {
            DiskContent::Zeros => {}
            DiskContent::Unrecognised => write(4096, b"somebody's data"),
            DiskContent::Partitioned => PARTITION.iter().for_each(|(at, bytes)| write(*at, bytes)),
            DiskContent::Filesystem(kind) if kind != FsType::ext4() => {
                sh(&format!("mkfs.{kind} -q {path}"));
            }
            DiskContent::Filesystem(_) if self.empty_ext4.is_empty() => {
                sh(&format!("mkfs.ext4 -q {path}"));
                self.remove_lost_and_found(id);
                let bytes = fs::read(&path).unwrap();
                let blocks = (0..).step_by(4096).zip(bytes.chunks(4096).map(<[u8]>::to_vec));
                self.empty_ext4 = blocks.filter(|(_, block)| *block != [0; 4096]).collect();
            }
            DiskContent::Filesystem(_) => {
                self.empty_ext4.iter().for_each(|(at, block)| write(*at, block));
            }
            other => panic!("no disk can be made to hold {other:?}"),
        }
        device.sync_all().unwrap();
    }

    /// A simulated filesystem starts empty.
    pub(super) fn remove_lost_and_found(&self, id: &DiskId) {
        if !self.all[id].is_scaled {
            fs::create_dir_all("fresh").unwrap();
            self.mount(id, "fresh".as_ref(), MsFlags::empty());
            fs::remove_dir("fresh/lost+found").unwrap();
            mount::umount("fresh").unwrap();
        }
    }

    pub(super) fn mount(&self, id: &DiskId, dir: &std::path::Path, flags: MsFlags) {
        let (device, kind) = (&*self.all[id].device.path, self.real_type(id, &FsType::ext4()));
        mount::mount(Some(device), dir, Some(kind.as_str()), flags, None::<&str>).unwrap();
    }

    /// What the interpreter finds on a disk, in the simulation's terms.
    pub(super) fn content(&self, id: &DiskId) -> Option<DiskContent> {
        let found = self.to_simulated(probe(&self.all[id].device.path));
        if let Outcome::Disk(_, content) = found { Some(content) } else { None }
    }

    pub(super) fn number(&self, id: &DiskId) -> u64 {
        fs::metadata(&self.all[id].device.path).unwrap().rdev()
    }

    pub(super) fn with_number(&self, number: u64) -> Option<DiskId> {
        self.all.keys().find(|id| self.number(id) == number).cloned()
    }

    pub(super) fn at(&self, node: &std::path::Path) -> Option<DiskId> {
        self.with_number(fs::metadata(node).ok()?.rdev())
    }

    pub(super) fn real_id(&self, id: &DiskId) -> DiskId {
        self.all[id].real_id.as_ref().unwrap_or(id).clone()
    }

    /// It swaps two types, and so is its own reverse.
    pub(super) fn real_type(&self, id: &DiskId, kind: &FsType) -> FsType {
        match (self.all[id].is_scaled, kind.as_str()) {
            (true, "ext4") => FsType::new("xfs").unwrap(),
            (true, "xfs") => FsType::ext4(),
            _ => kind.clone(),
        }
    }

    pub(super) fn real_content(&self, id: &DiskId, content: &DiskContent) -> DiskContent {
        let DiskContent::Filesystem(kind) = content else { return content.clone() };
        DiskContent::Filesystem(self.real_type(id, kind))
    }

    pub(super) fn to_simulated(&self, outcome: Outcome) -> Outcome {
        if let Outcome::Disk(real, content) = &outcome {
            let id = self.all.keys().find(|id| self.real_id(id) == *real);
            let id = id.expect("a disk keeps its identity");
            Outcome::Disk(id.clone(), self.real_content(id, content))
        } else if let Outcome::Sizes { filesystem, device } = outcome {
            Outcome::Sizes { filesystem: filesystem / SCALE, device: device / SCALE }
        } else {
            outcome
        }
    }
}
