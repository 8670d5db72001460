//! Looking for the CSI volume of a folder whose record is lost.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

use mountright_model::{
    CsiVolume, DriverName, FileName, Outcome, Record, RecordKind, Slot, StageFolder, Unnamed,
    VolumeHandle, layout,
};

use super::resolve::Anchors;
use super::table::{self, Mount};
use super::{files, loops, names};
use crate::cluster::Cluster;

/// What a disk says of itself, below its folder in sysfs.
const DISK_NAMES: [&str; 4] = ["serial", "device/serial", "dm/name", "wwid"];

pub(super) fn candidates(
    at: &Anchors,
    cluster: Option<&Cluster>,
    place: &Unnamed,
) -> Vec<CsiVolume> {
    let root = at.absolute(&mountright_model::Path::root()).unwrap_or_default();
    let mounts = table::read_busy(&root).unwrap_or_default();
    let search = Search { at, cluster, root, mounts };
    let by_name = |name| cluster.and_then(|cluster| cluster.csi_volume(name));
    let found = match place {
        Unnamed::Stage(StageFolder::CsiBlock(name)) => by_name(name),
        Unnamed::Stage(folder) => search.staged(folder),
        Unnamed::Slot(slot) => search.published(slot).or_else(|| by_name(&slot.inner)),
        _ => None,
    };
    found.into_iter().collect()
}

struct Search<'a> {
    at: &'a Anchors,
    cluster: Option<&'a Cluster>,
    root: PathBuf,
    mounts: Vec<Mount>,
}

impl Search<'_> {
    fn mounts_in(&self, path: &mountright_model::Path) -> impl Iterator<Item = &Mount> + use<'_> {
        let path = names::below(&self.root, path);
        self.mounts.iter().filter(move |mount| mount.point.starts_with(&path))
    }

    /// The folder's name is a digest of the handle, which tells the right guess from all others.
    fn staged(&self, folder: &StageFolder) -> Option<CsiVolume> {
        let StageFolder::Csi { driver, .. } = folder else { return None };
        let is_right = |guess: &CsiVolume| guess.stage_folder() == *folder;
        let guess = |word: String| {
            Some(CsiVolume { driver: driver.clone(), handle: VolumeHandle::new(&word).ok()? })
        };
        let words = self.mounts_in(&layout::stage_dir(folder)).flat_map(words);
        let from_table = words.filter_map(guess).find(is_right);
        from_table.or_else(|| self.cluster?.csi_volumes().into_iter().find(is_right))
    }

    /// The one staged volume that the pod's mount shows.
    fn published(&self, slot: &Slot) -> Option<CsiVolume> {
        let mount = self.mounts_in(&layout::slot_mount(slot)).next()?;
        let stages = self.mounts_in(&layout::csi_stages()).filter(|it| mount.is_view_of(it));
        let mut folders: Vec<_> = stages.filter_map(|it| self.stage_of(it)).collect();
        folders.dedup();
        let [folder] = &folders[..] else { return None };
        let record = Unnamed::Stage(folder.clone()).record();
        match files::read_record(self.at, &record, RecordKind::Stage) {
            Ok(Outcome::Record(Record::Stage(volume, _))) if volume.stage_folder() == *folder => {
                Some(volume)
            }
            Ok(_) | Err(_) => self.staged(folder),
        }
    }

    fn stage_of(&self, mount: &Mount) -> Option<StageFolder> {
        let stages = self.root.join(layout::csi_stages().as_str());
        let mut below = mount.point.strip_prefix(stages).ok()?.iter().map(names::to_text);
        let driver = DriverName::new(&below.next()?).ok()?;
        Some(StageFolder::Csi { driver, digest: FileName::new(&below.next()?).ok()? })
    }
}

/// What a driver may have named after its volume: a folder, an export, an image or a disk.
fn words(mount: &Mount) -> Vec<String> {
    let disk = std::path::Path::new("/sys/dev/block").join(&mount.device);
    let image =
        fs::read_link(&disk).ok().and_then(|it| loops::backing_file(it.file_name()?).ok()?);
    let paths = [&mount.point, &mount.subtree, &mount.source].into_iter().chain(&image);
    let parts =
        paths.flat_map(|path| path.iter().chain([path.as_os_str()]).chain(path.file_stem()));
    let read = |name| Some(fs::read_to_string(disk.join(name)).ok()?.trim().to_owned());
    let parts = parts.map(|part: &OsStr| names::to_text(part));
    parts.chain(DISK_NAMES.into_iter().filter_map(read)).collect()
}
