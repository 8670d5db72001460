//! Reconstruction: reading from the disk what an earlier run, or a kubelet, left there.
//!
//! A scan changes nothing, asks nobody, and never looks inside a mount. A read that fails fails
//! the scan, which is then repeated: unknown is not absent.

use alloc::vec::Vec;

use mountright_model::{
    Entry, ErrorKind, FileKind, FileName, Lifecycle, Path, Plugin, PodUid, Record, RecordKind,
    Slot, StageFolder, layout,
};

use super::io::{Flow, Io};
use super::records;
use crate::Guard;
use crate::task::{Finding, Identity, Owner};

pub(super) fn list_pods(io: &mut Io<'_>) -> Flow<Vec<PodUid>> {
    Ok(directories(io.list(&layout::pods())?).map(PodUid::from).collect())
}

pub(super) fn list_stages(io: &mut Io<'_>) -> Flow<Vec<StageFolder>> {
    let mut folders = Vec::new();
    if !io.guard(Guard::ScanStagedVolumes) {
        return Ok(folders);
    }
    let local = directories(io.list(&layout::local_stages())?);
    folders.extend(local.map(|name| StageFolder::Local(name.into())));
    let block = directories(io.list(&layout::block_maps())?);
    folders.extend(block.map(|name| StageFolder::LocalBlock(name.into())));
    let drivers = directories(io.list(&layout::csi_stages())?);
    // The kubelet keeps block volumes beside the drivers' folders.
    for driver in drivers.filter(|name| name.as_str() != layout::VOLUME_DEVICES) {
        let digests = directories(io.list(&layout::csi_stages().join(&driver))?);
        folders.extend(
            digests.map(|digest| StageFolder::Csi { driver: driver.clone().into(), digest }),
        );
    }
    Ok(folders)
}

pub(super) fn scan_pod(io: &mut Io<'_>, pod: &PodUid) -> Flow<Finding> {
    let dir = layout::pod_dir(pod);
    let owner = owner(io, &dir)?;
    let mut slots = Vec::new();
    for plugin in directories(shelf(io, &dir.join(layout::VOLUMES))?).map(Plugin::of_folder) {
        for inner in directories(io.list(&layout::plugin_dir(pod, &plugin))?) {
            let slot = Slot { pod: pod.clone(), plugin: plugin.clone(), inner: inner.into() };
            let identity =
                if plugin == Plugin::Csi { published(io, &slot)? } else { Identity::Plain };
            slots.push((slot, identity));
        }
    }
    for link in shelf(io, &layout::plugin_dir(pod, &Plugin::LocalBlock))? {
        if link.kind == FileKind::Symlink {
            let slot = Slot {
                pod: pod.clone(),
                plugin: Plugin::LocalBlock,
                inner: link.name.clone().into(),
            };
            slots.push((slot, Identity::Plain));
        }
    }
    Ok(Finding::Pod(owner, slots))
}

/// Lists a folder of volumes. A file or a link in its place holds none, and the sweep will
/// quarantine it.
fn shelf<'a>(io: &mut Io<'a>, dir: &Path) -> Flow<&'a [Entry]> {
    match io.list(dir) {
        Err(stop) if stop.is(ErrorKind::NotADirectory) => Ok(&[]),
        listing => listing,
    }
}

pub(super) fn scan_stage(io: &mut Io<'_>, folder: &StageFolder) -> Flow<Identity> {
    let dir = layout::stage_dir(folder);
    match records::read(io, &dir.join(layout::CSI_RECORD), RecordKind::Stage)? {
        Some(Record::Stage(volume, label)) if volume.stage_folder() == *folder => {
            Ok(Identity::Csi(volume.clone(), Lifecycle::Persistent, label.clone()))
        }
        _ => unrecorded(io, &dir, &[layout::CSI_STAGE_MOUNT]),
    }
}

fn owner(io: &mut Io<'_>, dir: &Path) -> Flow<Owner> {
    if let Some(Record::Pod(source)) =
        records::read(io, &dir.join(layout::POD_RECORD), RecordKind::Pod)?
    {
        return Ok(Owner::Source(source.clone()));
    }
    let draft = layout::draft(layout::POD_RECORD);
    let vacant = io.list(dir)?.iter().all(|entry| entry.name == draft);
    Ok(if vacant { Owner::Nobody } else { Owner::Stranger })
}

fn published(io: &mut Io<'_>, slot: &Slot) -> Flow<Identity> {
    let dir = layout::slot_dir(slot);
    match records::read(io, &dir.join(layout::CSI_RECORD), RecordKind::Publish)? {
        Some(Record::Publish(record)) => {
            Ok(Identity::Csi(record.volume.clone(), record.lifecycle, record.label.clone()))
        }
        // Here the driver makes the mount point, and may yet do so for a record that is damaged.
        _ => unrecorded(io, &dir, &[layout::CSI_MOUNT, layout::CSI_RECORD]),
    }
}

/// A record comes before its mount point and goes after it, so with neither, nothing was lost.
fn unrecorded(io: &mut Io<'_>, dir: &Path, signs_of_use: &[&str]) -> Flow<Identity> {
    let used = io.list(dir)?.iter().any(|entry| signs_of_use.contains(&entry.name.as_str()));
    Ok(if used { Identity::Lost } else { Identity::Husk })
}

fn directories(entries: &[Entry]) -> impl Iterator<Item = FileName> {
    entries.iter().filter(|entry| entry.kind == FileKind::Directory).map(|entry| entry.name.clone())
}
