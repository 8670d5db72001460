//! Reconstruction: reading from the disk what an earlier run, or a kubelet, left there.
//!
//! A scan changes nothing, and never looks inside a mount. A read that fails fails the scan, which
//! is then repeated: unknown is not absent. Only a cleaner asks others, about a lost record.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;

use mountright_model::{
    CinderId, Effect, Entry, ErrorKind, FileKind, FileName, InnerName, Lifecycle, Outcome, Path,
    Plugin, PodUid, Record, RecordKind, Slot, StageFolder, Unnamed, layout,
};

use super::io::{Flow, Io, answer};
use super::records;
use crate::task::{Finding, Identity, Owner};
use crate::volume::cinder;
use crate::{Attacher, Guard};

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
    for driver in directories(io.list(&layout::csi_stages())?) {
        if driver.as_str() == layout::VOLUME_DEVICES {
            folders.extend(list_csi_blocks(io)?.into_iter().map(StageFolder::CsiBlock));
            continue;
        } else if driver.as_str() == layout::OLD_CSI_STAGES && !io.config.mandate.is_manage() {
            continue;
        }
        let digests = directories(io.list(&layout::csi_stages().join(&driver))?);
        folders.extend(
            digests.map(|digest| StageFolder::Csi { driver: driver.clone().into(), digest }),
        );
    }
    if io.config.attacher == Attacher::Node {
        folders.extend(list_cinder_volumes(io)?.into_iter().map(StageFolder::Cinder));
    }
    Ok(folders)
}

fn list_cinder_volumes(io: &mut Io<'_>) -> Flow<BTreeSet<CinderId>> {
    let mut ids = BTreeSet::new();
    for dir in [layout::attachments(), layout::cinder_stages(), layout::cinder_block_maps()] {
        ids.extend(directories(io.list(&dir)?).filter_map(|it| CinderId::new(it.as_str()).ok()));
    }
    Ok(ids)
}

/// A volume counts wherever it has left a trace.
fn list_csi_blocks(io: &mut Io<'_>) -> Flow<BTreeSet<InnerName>> {
    let mut names = BTreeSet::new();
    for name in directories(io.list(&layout::csi_blocks())?) {
        if [layout::CSI_BLOCK_STAGING, layout::CSI_BLOCK_PUBLISH].contains(&name.as_str()) {
            let shared = io.list(&layout::csi_blocks().join(&name))?;
            names.extend(directories(shared).map(InnerName::from));
        } else {
            names.insert(name.into());
        }
    }
    Ok(names)
}

pub(super) fn scan_pod(io: &mut Io<'_>, pod: &PodUid) -> Flow<Finding> {
    let dir = layout::pod_dir(pod);
    let owner = owner(io, &dir)?;
    let mut slots = Vec::new();
    for plugin in directories(shelf(io, &dir.join(layout::VOLUMES))?).map(Plugin::of_folder) {
        for inner in directories(io.list(&layout::plugin_dir(pod, &plugin))?) {
            let slot = Slot { pod: pod.clone(), plugin: plugin.clone(), inner: inner.into() };
            slots.push(identified(io, slot)?);
        }
    }
    for folder in directories(shelf(io, &dir.join(layout::VOLUME_DEVICES))?) {
        let Some(plugin) = Plugin::BLOCK.iter().find(|it| it.folder() == folder) else {
            continue;
        };
        let entries = io.list(&layout::plugin_dir(pod, plugin))?;
        for link in entries.iter().filter(|entry| entry.kind == FileKind::Symlink) {
            let (plugin, inner) = (plugin.clone(), link.name.clone().into());
            slots.push(identified(io, Slot { pod: pod.clone(), plugin, inner })?);
        }
    }
    Ok(Finding::Pod(owner, slots))
}

fn identified(io: &mut Io<'_>, slot: Slot) -> Flow<(Slot, Identity)> {
    let identity = if slot.plugin == Plugin::Csi {
        let recorded = published(io, &slot)?;
        recover(io, recorded, || Unnamed::Slot(slot.clone()))?
    } else if matches!(slot.plugin, Plugin::Cinder | Plugin::CinderBlock) {
        cinder::identify(io, &slot)?
    } else {
        // A CSI block volume has one record for all its pods, in its own folder.
        Identity::Plain
    };
    Ok((slot, identity))
}

/// Lists a folder of volumes. A file or a link in its place holds none, and the sweep will
/// quarantine it.
pub(super) fn shelf<'a>(io: &mut Io<'a>, dir: &Path) -> Flow<&'a [Entry]> {
    match io.list(dir) {
        Err(stop) if stop.is(ErrorKind::NotADirectory) => Ok(&[]),
        listing => listing,
    }
}

pub(super) fn scan_stage(io: &mut Io<'_>, folder: &StageFolder) -> Flow<Identity> {
    let recorded = staged(io, folder)?;
    recover(io, recorded, || Unnamed::Stage(folder.clone()))
}

/// Looks for the name that a lost record held. A manager need not: it stays until a pod or the
/// node's status names the volume, while a cleaner has one run.
fn recover(io: &mut Io<'_>, recorded: Identity, place: impl Fn() -> Unnamed) -> Flow<Identity> {
    if recorded != Identity::Lost || io.config.mandate.is_manage() {
        return Ok(recorded);
    }
    let offered =
        io.ask(Effect::NameVolume(place()), answer!(Outcome::Volumes(all) => &all[..]))?;
    let volume = match (place(), offered) {
        (Unnamed::Stage(folder @ StageFolder::Csi { .. }), _) => {
            offered.iter().find(|guess| guess.stage_folder() == folder)
        }
        (_, [only]) => Some(only),
        _ => None,
    };
    Ok(volume.map_or(recorded, |it| Identity::Csi(it.clone(), Lifecycle::Persistent, None)))
}

fn staged(io: &mut Io<'_>, folder: &StageFolder) -> Flow<Identity> {
    if let StageFolder::CsiBlock(name) = folder {
        return scan_csi_block(io, folder, name);
    }
    let dir = layout::stage_dir(folder);
    match records::read(io, &dir.join(layout::CSI_RECORD), RecordKind::Stage)? {
        Some(Record::Stage(volume, label)) if volume.stage_folder() == *folder => {
            Ok(Identity::Csi(volume.clone(), Lifecycle::Persistent, label.clone()))
        }
        _ => unrecorded(io, &dir, &[layout::CSI_STAGE_MOUNT]),
    }
}

fn scan_csi_block(io: &mut Io<'_>, folder: &StageFolder, name: &InnerName) -> Flow<Identity> {
    let path = layout::stage_record_dir(folder).join(layout::CSI_RECORD);
    if let Some(Record::Block(record)) = records::read(io, &path, RecordKind::Block)? {
        return Ok(Identity::Csi(record.volume.clone(), Lifecycle::Persistent, None));
    }
    // These are made after the record and before a call, and go before the record does.
    for sign_of_use in [layout::CSI_BLOCK_STAGING, layout::CSI_BLOCK_PUBLISH] {
        let entries = io.list(&layout::csi_blocks().join(sign_of_use))?;
        if entries.iter().any(|entry| entry.name.as_str() == name.as_str()) {
            return Ok(Identity::Lost);
        }
    }
    Ok(Identity::Husk)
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

pub(super) fn directories(entries: &[Entry]) -> impl Iterator<Item = FileName> {
    entries.iter().filter(|entry| entry.kind == FileKind::Directory).map(|entry| entry.name.clone())
}
