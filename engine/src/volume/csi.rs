//! CSI filesystem volumes. The driver mounts; we keep the records that say what to undo.

use alloc::sync::Arc;

use mountright_model::{
    Access, Csi, CsiCall, Effect, ErrorKind, Lifecycle, Path, PublishRecord, Record, Slot,
    StageFolder, VolumeSpec, layout,
};

use super::group;
use crate::operation::io::{Flow, Io, PRIVATE_DIR, Stop};
use crate::operation::removal::{self, Nested};
use crate::operation::{Failure, Residue, records};
use crate::task::{Attempt, Identity, Staging};
use crate::{Guard, Problem};

/// A folder that holds a record and, beside it, a mount point.
struct Site {
    dir: Path,
    target: Path,
}

impl Site {
    fn of_stage(folder: &StageFolder) -> Self {
        Self { dir: layout::stage_dir(folder), target: layout::stage_mount(folder) }
    }

    fn of_slot(slot: &Slot) -> Self {
        Self { dir: layout::slot_dir(slot), target: layout::slot_mount(slot) }
    }

    fn record(&self, io: &mut Io<'_>, record: Record) -> Flow<()> {
        io.make_dirs(&self.dir, PRIVATE_DIR)?;
        records::write(io, &self.dir, layout::CSI_RECORD, record)
    }

    /// Makes the call that mounts. If a first attempt certainly did nothing, the site is removed
    /// again, so that a driver that never worked is not needed to delete the pod.
    fn mount(&self, io: &mut Io<'_>, call: Effect, attempt: Attempt) -> Flow<()> {
        let Err(stop) = io.run(call) else { return Ok(()) };
        let did_nothing = stop.is(ErrorKind::Refused)
            || stop.is(ErrorKind::Unavailable)
            || (stop.is(ErrorKind::Uncertain) && !io.guard(Guard::TimeoutIsUncertain));
        match stop {
            Stop::Failed(failure) if did_nothing && attempt == Attempt::First => {
                io.run(Effect::RemoveDir(self.target.clone()))?;
                records::remove_with_dir(io, &self.dir, layout::CSI_RECORD)?;
                Err(Stop::Failed(Failure { residue: Residue::Nothing, ..failure }))
            }
            _ if stop.is(ErrorKind::Exists) => Err(Problem::OtherStore(self.target.clone()).into()),
            Stop::Failed(_) | Stop::Suspended(_) => Err(stop),
        }
    }

    /// Has the driver undo its work if we know which volume this is, and clears what is left.
    fn clear(&self, io: &mut Io<'_>, identity: &Identity, undo: fn(CsiCall) -> Effect) -> Flow<()> {
        if let Identity::Csi(volume, ..) = identity {
            io.run(undo(CsiCall { volume: volume.clone(), target: self.target.clone() }))?;
        }
        removal::release_mount_point(io, &self.target, Nested::Leave)?;
        records::remove_with_dir(io, &self.dir, layout::CSI_RECORD)
    }
}

pub(super) fn stage(
    io: &mut Io<'_>,
    folder: &StageFolder,
    spec: &Arc<VolumeSpec>,
    csi: &Csi,
    attempt: Attempt,
) -> Flow<Staging> {
    let site = Site::of_stage(folder);
    site.record(io, Record::Stage(csi.volume.clone(), spec.label.clone()))?;
    io.make_dirs(&site.target, PRIVATE_DIR)?;
    let call = CsiCall { volume: csi.volume.clone(), target: site.target.clone() };
    if attempt == Attempt::First || io.guard(Guard::RestageWhenUncertain) {
        site.mount(io, Effect::CsiStage(call, spec.clone()), attempt)?;
    }
    Ok(Staging::Mounted)
}

pub(super) fn unstage(io: &mut Io<'_>, folder: &StageFolder, identity: &Identity) -> Flow<()> {
    Site::of_stage(folder).clear(io, identity, Effect::CsiUnstage)
}

pub(super) fn set_up(
    io: &mut Io<'_>,
    slot: &Slot,
    spec: &Arc<VolumeSpec>,
    csi: &Csi,
    attempt: Attempt,
) -> Flow<()> {
    let site = Site::of_slot(slot);
    let (volume, node) = (csi.volume.clone(), io.config.node.clone());
    let mut record =
        PublishRecord::new(volume.clone(), slot.inner.clone(), node, Lifecycle::of(spec));
    record.label = spec.label.clone();
    let call = Effect::CsiPublish(CsiCall { volume, target: site.target.clone() }, spec.clone());
    if attempt == Attempt::OverLostRecord {
        // Until the driver has accepted the mount as this volume, a record would be a guess.
        site.mount(io, call, attempt)?;
        site.record(io, Record::Publish(record))?;
    } else {
        site.record(io, Record::Publish(record))?;
        site.mount(io, call, attempt)?;
    }
    group::apply(io, &site.target, spec.fs_group, Access::ReadWrite)
}

pub(super) fn tear_down(io: &mut Io<'_>, slot: &Slot, identity: &Identity) -> Flow<()> {
    Site::of_slot(slot).clear(io, identity, Effect::CsiUnpublish)
}
