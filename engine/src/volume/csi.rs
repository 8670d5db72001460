//! CSI filesystem volumes. The driver mounts; we keep the records that say what to undo.

use alloc::sync::Arc;

use mountright_model::{
    Access, Csi, CsiCall, CsiVolume, Effect, ErrorKind, Lifecycle, Mode, Outcome, Path,
    PublishRecord, Record, Slot, StageFolder, VolumeSpec, layout,
};

use super::{group, unhandled};
use crate::operation::io::{Flow, Io, PRIVATE_DIR, Stop, answer};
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

    fn mount<T>(&self, io: &mut Io<'_>, answer: Flow<T>, attempt: Attempt) -> Flow<T> {
        judge(io, answer, &self.target, attempt, |io| {
            io.run(Effect::RemoveDir(self.target.clone()))?;
            records::remove_with_dir(io, &self.dir, layout::CSI_RECORD)
        })
    }

    /// Leaves a file in the record's place, if the record is lost, to tell a later scan that a
    /// driver may still count the volume as published.
    fn mark(&self, io: &mut Io<'_>) -> Flow<()> {
        match io.run(Effect::MakeFile(self.dir.join(layout::CSI_RECORD), Mode(0o644))) {
            Err(stop) if stop.is(ErrorKind::Exists) => {}
            result => result?,
        }
        records::sync(io, &self.dir)
    }

    /// A driver removes its target as it unpublishes. With files in it, one driver fails for ever
    /// and another deletes them. Files under a mount show only once a failed call has unmounted it.
    fn clear_bare_target(&self, io: &mut Io<'_>) -> Flow<()> {
        let read = answer!(Outcome::Paths(mounts) => mounts.is_empty());
        if !io.ask(Effect::ListMounts(self.target.clone()), read)? {
            return Ok(());
        }
        match io.list(&self.target) {
            Err(stop) if stop.is(ErrorKind::NotADirectory) => Ok(()),
            Err(stop) => Err(stop),
            Ok([]) => Ok(()),
            Ok(_) => self.mark(io).and_then(|()| removal::prune(io, &self.target)),
        }
    }

    /// Has the driver undo its work if we know which volume this is, and clears what is left.
    fn clear(&self, io: &mut Io<'_>, identity: &Identity, call: fn(CsiCall) -> Effect) -> Flow<()> {
        if let Some(volume) = identity.volume() {
            undo(io, call(CsiCall { volume: volume.clone(), target: self.target.clone() }))?;
        }
        removal::release_mount_point(io, &self.target, Nested::Leave)?;
        records::remove_with_dir(io, &self.dir, layout::CSI_RECORD)
    }
}

/// Who gives a published volume to the pod's group.
#[derive(PartialEq, Eq)]
pub(super) enum Grantor {
    Driver,
    Node,
}

pub(super) fn call_stage(io: &mut Io<'_>, call: CsiCall, spec: &Arc<VolumeSpec>) -> Flow<Staging> {
    let read = answer!(Outcome::Done => Staging::Mounted, Outcome::Unsupported => Staging::Direct);
    io.ask(Effect::CsiStage(call, spec.clone()), read)
}

pub(super) fn call_publish(io: &mut Io<'_>, slot: &Slot, spec: &Arc<VolumeSpec>) -> Flow<Grantor> {
    let read = answer!(Outcome::Done => Grantor::Node, Outcome::GroupApplied => Grantor::Driver);
    io.ask(Effect::CsiPublish(call_on(slot, spec)?, spec.clone()), read)
}

/// What a call about one pod's use of a CSI volume names.
pub(super) fn call_on(slot: &Slot, spec: &VolumeSpec) -> Flow<CsiCall> {
    let csi = spec.kind.csi().ok_or_else(|| unhandled(spec))?;
    Ok(CsiCall { volume: csi.volume.clone(), target: layout::csi_target(slot) })
}

/// Makes a call that unpublishes or unstages.
pub(super) fn undo(io: &mut Io<'_>, call: Effect) -> Flow<()> {
    io.ask(call, answer!(Outcome::Done | Outcome::Unsupported => ()))
}

/// Takes the answer to a call that mounts at `target`. A first attempt that certainly did nothing
/// is rolled back, so that a driver that never worked is not needed to delete the pod.
pub(super) fn judge<T>(
    io: &mut Io<'_>,
    answer: Flow<T>,
    target: &Path,
    attempt: Attempt,
    roll_back: impl FnOnce(&mut Io<'_>) -> Flow<()>,
) -> Flow<T> {
    let Err(stop) = answer else { return answer };
    let did_nothing = stop.is(ErrorKind::Refused)
        || stop.is(ErrorKind::Unavailable)
        || (stop.is(ErrorKind::Uncertain) && !io.guard(Guard::TimeoutIsUncertain));
    match stop {
        Stop::Failed(failure) if did_nothing && attempt == Attempt::First => {
            roll_back(io)?;
            Err(Stop::Failed(Failure { residue: Residue::Nothing, ..failure }))
        }
        _ if stop.is(ErrorKind::Exists) => Err(Problem::OtherStore(target.clone()).into()),
        Stop::Failed(_) | Stop::Suspended(_) => Err(stop),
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
    if attempt != Attempt::First && !io.guard(Guard::RestageWhenUncertain) {
        return Ok(Staging::Mounted);
    }
    let answer = call_stage(io, call, spec);
    site.mount(io, answer, attempt)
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
    let mut record = PublishRecord::new(volume, slot.inner.clone(), node, Lifecycle::of(spec));
    record.label = spec.label.clone();
    // Until the driver has accepted a mount as this volume, a record would be a guess.
    if attempt != Attempt::OverLostRecord {
        site.record(io, Record::Publish(record.clone()))?;
    }
    let answer = call_publish(io, slot, spec);
    let grantor = site.mount(io, answer, attempt)?;
    if attempt == Attempt::OverLostRecord {
        site.record(io, Record::Publish(record))?;
    }
    let group = spec.fs_group.filter(|_| grantor == Grantor::Node);
    group::apply(io, &site.target, group, Access::ReadWrite)
}

/// Nothing but the call: the record and the group are as the set-up left them.
pub(crate) fn republish(io: &mut Io<'_>, slot: &Slot, spec: &Arc<VolumeSpec>) -> Flow<()> {
    call_publish(io, slot, spec).map(|_| ())
}

/// Unmounts by path, and keeps the folder until the driver has been told.
pub(crate) fn vacate(io: &mut Io<'_>, slot: &Slot) -> Flow<()> {
    let site = Site::of_slot(slot);
    match site.mark(io) {
        Err(stop) if stop.is(ErrorKind::NotFound) => return Ok(()),
        result => result?,
    }
    super::unbind_sub_paths(io, slot)?;
    removal::release_mount_point(io, &site.target, Nested::Leave)
}

pub(crate) fn unpublish(io: &mut Io<'_>, slot: &Slot, volume: &CsiVolume) -> Flow<()> {
    let call = CsiCall { volume: volume.clone(), target: layout::csi_target(slot) };
    undo(io, Effect::CsiUnpublish(call))
}

pub(super) fn tear_down(io: &mut Io<'_>, slot: &Slot, identity: &Identity) -> Flow<()> {
    let site = Site::of_slot(slot);
    if identity.volume().is_some() && io.guard(Guard::ClearTargetBeforeUnpublish) {
        site.clear_bare_target(io)?;
    }
    site.clear(io, identity, Effect::CsiUnpublish)
}
