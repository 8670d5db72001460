//! Cinder volumes that are attached already. Each is then a
//! [local disk](super::local), or a [local block device](super::block).
//!
//! A pod's folder names only the PersistentVolume, so a marker beside it names the Cinder volume.
//! The marker comes first and goes last. It need not be synced, since no mount survives a power cut.

use mountright_model::{Cinder, CinderId, Effect, Path, Slot, StageFolder, VolumeSpec, layout};

use super::{block, local};
use crate::operation::cloud_disk;
use crate::operation::io::{Flow, Io, PRIVATE_DIR};
use crate::operation::removal::{self, Nested};
use crate::task::{Circumstances, Demand, Identity, Staging};

pub(super) fn stage(io: &mut Io<'_>, spec: &VolumeSpec, cinder: &Cinder) -> Flow<Staging> {
    let disk = cloud_disk::expect(io, &cinder.id)?;
    let place = local::Place {
        target: mount_point(&cinder.id),
        name: &layout::cinder_disk_name(&cinder.id),
        expected: Some(&disk.id),
    };
    local::stage_disk(io, spec, &cinder.at(disk.device.clone()), &place)
}

pub(super) fn stage_block(io: &mut Io<'_>, id: &CinderId) -> Flow<Staging> {
    // An earlier pod may have had it as a filesystem.
    release_filesystem(io, id, Demand::None)?;
    io.make_dirs(&layout::cinder_block_maps().join(id), PRIVATE_DIR)?;
    Ok(Staging::Direct)
}

pub(super) fn unstage(io: &mut Io<'_>, id: &CinderId, demand: Demand) -> Flow<()> {
    release_filesystem(io, id, demand)?;
    block::release_all(io, &layout::cinder_block_maps().join(id))
}

pub(super) fn set_up(
    io: &mut Io<'_>,
    slot: &Slot,
    spec: &VolumeSpec,
    id: &CinderId,
    given: Circumstances,
) -> Flow<()> {
    mark(io, slot, id)?;
    local::bind(io, slot, spec, mount_point(id), given)
}

pub(super) fn set_up_block(io: &mut Io<'_>, slot: &Slot, id: &CinderId) -> Flow<()> {
    let disk = cloud_disk::expect(io, id)?;
    mark(io, slot, id)?;
    block::give(io, slot, &disk.device, &block_map(slot, id))
}

pub(super) fn tear_down(io: &mut Io<'_>, slot: &Slot, identity: &Identity) -> Flow<()> {
    if slot.plugin.is_block() {
        // Without the marker, the bind is left for the unstaging.
        if let Identity::Cinder(id) = identity {
            block::release(io, &block_map(slot, id))?;
        }
        io.run(Effect::RemoveFile(layout::slot_dir(slot)))?;
    } else {
        removal::release_mount_point(io, &layout::slot_dir(slot), Nested::Leave)?;
    }
    removal::prune(io, &layout::cinder_marker_dir(slot))
}

/// The volume that the marker of `slot` names.
pub(crate) fn identify(io: &mut Io<'_>, slot: &Slot) -> Flow<Identity> {
    let markers = io.list(&layout::cinder_marker_dir(slot))?;
    let id = markers.iter().find_map(|entry| CinderId::new(entry.name.as_str()).ok());
    Ok(id.map_or(Identity::Plain, Identity::Cinder))
}

fn mark(io: &mut Io<'_>, slot: &Slot, id: &CinderId) -> Flow<()> {
    let dir = layout::cinder_marker_dir(slot);
    for outdated in io.list(&dir)?.iter().filter(|entry| entry.name.as_str() != id.as_str()) {
        removal::prune(io, &dir.join(&outdated.name))?;
    }
    io.make_dirs(&dir.join(id), PRIVATE_DIR)
}

fn release_filesystem(io: &mut Io<'_>, id: &CinderId, demand: Demand) -> Flow<()> {
    local::unstage_disk(io, &layout::cinder_disk_name(id), &mount_point(id), demand)
}

fn mount_point(id: &CinderId) -> Path {
    layout::stage_mount(&StageFolder::Cinder(id.clone()))
}

fn block_map(slot: &Slot, id: &CinderId) -> Path {
    layout::cinder_block_maps().join(id).join(&slot.pod)
}
