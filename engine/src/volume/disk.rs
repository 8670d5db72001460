//! Mounting a block device, and formatting it first only if it is proven to hold nothing.

use mountright_model::{
    Disk, DiskContent, Effect, ErrorKind, FsType, InnerName, Local, MountSpec, Outcome, Path,
    Provenance, Record, RecordKind, layout,
};

use super::local::Place;
use crate::operation::io::{Flow, Io, PRIVATE_DIR, Stop, answer};
use crate::operation::records;
use crate::{DiskRefusal, Guard, Problem};

/// The bit of `fsck`'s exit code that says "errors left uncorrected".
const UNCORRECTED: u8 = 4;

pub(super) fn format_and_mount(
    io: &mut Io<'_>,
    &Place { name: volume, expected, .. }: &Place<'_>,
    local: &Local,
    mount: MountSpec,
) -> Flow<()> {
    // A scan finds this folder, so an intent cannot outlive its volume. It comes before the probe,
    // which would otherwise speak of a disk that anyone was still free to write to.
    io.make_dirs(&mount.target, PRIVATE_DIR)?;
    let read = answer!(Outcome::Disk(id, content) => (id, content));
    let (id, content) = io.ask(Effect::ProbeDisk(local.path.clone()), read)?;
    let disk = Disk { device: local.path.clone(), id: id.clone() };
    if expected.is_some_and(|expected| expected != id) {
        return Err(refuse(&disk, DiskRefusal::Replaced));
    }
    let writable = !mount.options.contains("ro");
    let found = match content {
        DiskContent::Filesystem(found) => {
            if writable && *found == local.filesystem {
                check(io, &disk)?;
            }
            found
        }
        DiskContent::Zeros | DiskContent::Unrecognised => {
            if *content != DiskContent::Zeros
                && !may_overwrite(io, volume, &disk, local.provenance)?
            {
                return Err(refuse(&disk, DiskRefusal::NotBlank));
            }
            if !writable {
                return Err(refuse(&disk, DiskRefusal::BlankAndReadOnly));
            }
            format(io, volume, &disk, content, &local.filesystem)?;
            &local.filesystem
        }
        DiskContent::Partitioned | _ => return Err(refuse(&disk, DiskRefusal::Partitioned)),
    };
    // The intent must be gone for good before the disk can get any data.
    withdraw_intent(io, volume)?;

    let wanted = local.filesystem.clone();
    let MountSpec { target, options, .. } = mount;
    match io.run(Effect::MountDisk {
        disk: disk.clone(),
        filesystem: wanted.clone(),
        target,
        options,
    }) {
        // Tried even so, because a driver may mount its elders, as ext4 does ext3.
        Err(stop) if stop.is(ErrorKind::Invalid) && *found != wanted => {
            Err(refuse(&disk, DiskRefusal::Mismatch { found: found.clone(), wanted }))
        }
        result => result,
    }
}

/// Whether a disk that is not zeros, and has no signature, is known to hold no data.
fn may_overwrite(
    io: &mut Io<'_>,
    volume: &InnerName,
    disk: &Disk,
    provenance: Provenance,
) -> Flow<bool> {
    if provenance == Provenance::VouchedBlank || !io.guard(Guard::ProveBlank) {
        return Ok(true);
    }
    let Some(Record::FormatIntent(named)) = intent(io, volume)? else { return Ok(false) };
    Ok(*named == disk.id || !io.guard(Guard::MatchDiskIdentity))
}

pub(super) fn intent<'a>(io: &mut Io<'a>, volume: &InnerName) -> Flow<Option<&'a Record>> {
    records::read(io, &intent_path(volume), RecordKind::FormatIntent)
}

fn format(
    io: &mut Io<'_>,
    volume: &InnerName,
    disk: &Disk,
    content: &DiskContent,
    filesystem: &FsType,
) -> Flow<()> {
    if io.guard(Guard::RecordFormatIntent) {
        let dir = layout::format_intents();
        io.make_dirs(&dir, PRIVATE_DIR)?;
        let intent = Record::FormatIntent(disk.id.clone());
        records::write(io, &dir, &layout::format_intent(volume), intent)?;
    }
    let (expected, filesystem) = (content.clone(), filesystem.clone());
    match io.run(Effect::FormatDisk { disk: disk.clone(), expected, filesystem }) {
        // We wrote nothing, so whatever is on the disk now is someone else's.
        Err(stop) if stop.is(ErrorKind::Changed) && *content == DiskContent::Zeros => {
            withdraw_intent(io, volume)?;
            Err(stop)
        }
        result => result,
    }
}

fn check(io: &mut Io<'_>, disk: &Disk) -> Flow<()> {
    let code =
        io.ask(Effect::CheckFilesystem(disk.clone()), answer!(Outcome::Exit(code) => *code))?;
    if code & UNCORRECTED == 0 { Ok(()) } else { Err(refuse(disk, DiskRefusal::Corrupt)) }
}

/// Takes back, for good, the licence to format the volume's disk again.
pub(super) fn withdraw_intent(io: &mut Io<'_>, volume: &InnerName) -> Flow<()> {
    io.run(Effect::RemoveFile(intent_path(volume)))?;
    match records::sync(io, &layout::format_intents()) {
        Err(stop) if stop.is(ErrorKind::NotFound) => Ok(()),
        result => result,
    }
}

/// Removes an intent that was never renamed into place, as a crash or a full disk can leave it.
pub(super) fn discard_draft(io: &mut Io<'_>, volume: &InnerName) -> Flow<()> {
    let draft = layout::draft(layout::format_intent(volume).as_str());
    io.run(Effect::RemoveFile(layout::format_intents().join(&draft)))
}

fn intent_path(volume: &InnerName) -> Path {
    layout::format_intents().join(&layout::format_intent(volume))
}

fn refuse(disk: &Disk, why: DiskRefusal) -> Stop {
    Problem::DiskRefused(disk.device.clone(), why).into()
}
