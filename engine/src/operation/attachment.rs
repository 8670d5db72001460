//! Attaching and detaching a Cinder volume.
//!
//! The cloud only begins a change, and may drop it without a word. So each run reads where the
//! volume stands, takes at most one step, and fails with what it waits for. That is also all that
//! resuming after a crash takes. A folder on the node's own disk records that we may have attached
//! the volume, from before the first request until the cloud no longer has it here.

use alloc::string::{String, ToString};

use mountright_model::{CinderId, CloudStatus, Effect, ErrorKind, Holder, Outcome, layout};

use super::io::{Flow, Io, PRIVATE_DIR, Stop, answer};
use super::{cloud_disk, records, removal};
use crate::task::Approach;
use crate::{CloudTrouble, CloudWait, Guard, Problem};

/// Nova's default `long_rpc_timeout`, and a minute for the request to get there.
const LONGEST_QUEUE_SECONDS: u32 = 1860;

/// Returns the device.
pub(super) fn attach(io: &mut Io<'_>, id: &CinderId, approach: Approach) -> Flow<String> {
    // No detachment begins under a mount, so a restart need not depend on the cloud.
    if approach == Approach::MaybeMounted
        && is_mounted(io, id)?
        && let Some(disk) = cloud_disk::find(io, id)?
    {
        return Ok(disk.device.to_string());
    }
    let (status, holder) = read(io, id)?.ok_or(Problem::Cloud(CloudTrouble::NoSuchVolume))?;
    let is_accepted = approach == Approach::Accepted;
    let wait = match (status, holder) {
        (CloudStatus::Reserved | CloudStatus::Attaching, _) if is_accepted => CloudWait::Attachment,
        (_, Holder::Another(instance)) => return trouble(CloudTrouble::HeldBy(instance.clone())),
        (status, Holder::ThisInstance) if !is_in_transit(status) => {
            record(io, id)?;
            note_answer(io, id)?;
            match cloud_disk::discover(io, id)? {
                Some(disk) => return Ok(disk.device.to_string()),
                None => CloudWait::Disk,
            }
        }
        (CloudStatus::Available, _) if is_accepted => return trouble(CloudTrouble::AttachFailed),
        (CloudStatus::Available, _) => {
            request(io, id)?;
            CloudWait::Attachment
        }
        (CloudStatus::Error | CloudStatus::ErrorExtending | CloudStatus::ErrorDeleting, _) => {
            return trouble(CloudTrouble::Broken(status));
        }
        _ => CloudWait::Busy(status),
    };
    Err(Problem::AwaitingCloud(wait).into())
}

/// Only ever asks about this instance, so a volume that another holds stays with it.
pub(super) fn detach(io: &mut Io<'_>, id: &CinderId, approach: Approach) -> Flow<()> {
    // First: a request that had expired by now has either landed for the reads below, or never will.
    let may_yet_begin = may_yet_begin(io, id)?;
    let listing = answer!(Outcome::Done => true, Outcome::Absent => false);
    let is_listed = io.ask(Effect::ReadCloudAttachment(id.clone()), listing)?;
    let held = read(io, id)?.filter(|(_, holder)| **holder == Holder::ThisInstance);
    let is_accepted = approach == Approach::Accepted;
    let wait = match held.map(|(status, _)| status) {
        None if !is_listed && !may_yet_begin => return forget(io, id),
        None if !is_listed => CloudWait::LateAttachment,
        None | Some(CloudStatus::Detaching) if is_accepted => CloudWait::Detachment,
        // It is on its way here, or has only just left.
        None => CloudWait::Listing,
        Some(status) if is_in_transit(status) || status == CloudStatus::Extending => {
            CloudWait::Busy(status)
        }
        Some(_) if is_accepted => return trouble(CloudTrouble::DetachFailed),
        Some(_) => {
            note_answer(io, id)?;
            // A mount that is not ours, or is in a container's own namespace, would die.
            if let Some(disk) = cloud_disk::find(io, id)? {
                io.run(Effect::CheckDiskIdle(disk))?;
            }
            io.run(Effect::DetachCloudVolume(id.clone()))?;
            if !io.guard(Guard::AwaitDetachment) {
                return forget(io, id);
            }
            CloudWait::Detachment
        }
    };
    Err(Problem::AwaitingCloud(wait).into())
}

/// Nova takes one instance's requests in turn, and shows nothing of one that waits. So a request is
/// stamped as unanswered until it, or a later one, is known to have had its turn.
fn request(io: &mut Io<'_>, id: &CinderId) -> Flow<()> {
    let stamp = layout::unanswered_attachment(id);
    let is_alone = io.stat(&stamp)?.is_none();
    record(io, id)?;
    if io.guard(Guard::RecordAttachment) {
        io.run(Effect::Stamp(stamp))?;
        records::sync(io, &layout::attachments().join(id))?;
    }
    let answer = io.run(Effect::AttachCloudVolume(id.clone()));
    // A refusal may come from before the queue, so it says nothing of an earlier request.
    let is_over =
        |stop: &Stop| is_alone && stop.error_kind().is_some_and(|it| it != ErrorKind::Uncertain);
    if answer.as_ref().err().is_none_or(is_over) {
        note_answer(io, id)?;
    }
    answer
}

fn note_answer(io: &mut Io<'_>, id: &CinderId) -> Flow<()> {
    io.run(Effect::RemoveFile(layout::unanswered_attachment(id)))
}

fn may_yet_begin(io: &mut Io<'_>, id: &CinderId) -> Flow<bool> {
    let age = Effect::CheckAge(layout::unanswered_attachment(id), LONGEST_QUEUE_SECONDS);
    let is_young = answer!(Outcome::Different => true, Outcome::Done | Outcome::Absent => false);
    Ok(io.guard(Guard::AwaitLateAttachment) && io.ask(age, is_young)?)
}

fn read<'a>(io: &mut Io<'a>, id: &CinderId) -> Flow<Option<(CloudStatus, &'a Holder)>> {
    let read = answer!(
        Outcome::CloudVolume(status, holder) => Some((*status, holder)),
        Outcome::Absent => None,
    );
    io.ask(Effect::ReadCloudVolume(id.clone()), read)
}

fn is_in_transit(status: CloudStatus) -> bool {
    matches!(status, CloudStatus::Reserved | CloudStatus::Attaching | CloudStatus::Detaching)
}

fn is_mounted(io: &mut Io<'_>, id: &CinderId) -> Flow<bool> {
    for dir in [layout::cinder_stages(), layout::cinder_block_maps()] {
        let read = answer!(Outcome::Paths(mounts) => !mounts.is_empty());
        if io.ask(Effect::ListMounts(dir.join(id)), read)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn record(io: &mut Io<'_>, id: &CinderId) -> Flow<()> {
    if !io.guard(Guard::RecordAttachment) {
        return Ok(());
    }
    io.make_dirs(&layout::attachments().join(id), PRIVATE_DIR)?;
    records::sync(io, &layout::attachments())
}

fn forget(io: &mut Io<'_>, id: &CinderId) -> Flow<()> {
    note_answer(io, id)?;
    removal::prune(io, &layout::attachments().join(id))
}

fn trouble<T>(trouble: CloudTrouble) -> Flow<T> {
    Err(Problem::Cloud(trouble).into())
}
