//! Finding the disk of an attached Cinder volume. It is found afresh for each use, since a device's
//! name passes from disk to disk, and udev's links follow late.

use mountright_model::{BusProbe, CinderId, Disk, Effect, ErrorKind, Outcome};

use super::io::{Flow, Io, Stop, answer};
use crate::{CloudWait, Guard, Problem};

pub(crate) fn find(io: &mut Io<'_>, id: &CinderId) -> Flow<Option<Disk>> {
    let linked = io.ask(Effect::FindCloudDisk(id.clone()), answer!(Outcome::Paths(all) => all))?;
    for device in linked {
        let read = answer!(Outcome::Serials(disk, serials) => (disk, serials));
        let (disk, serials) = match io.ask(Effect::ReadSerials(device.clone()), read) {
            Err(stop) if stop.is(ErrorKind::NotFound) => continue,
            result => result?,
        };
        if serials.iter().any(|serial| id.is_serial(serial)) || !io.guard(Guard::VerifySerial) {
            return Ok(Some(Disk { device: device.clone(), id: disk.clone() }));
        }
    }
    Ok(None)
}

/// As [`find`], for a disk that should be there.
pub(crate) fn expect(io: &mut Io<'_>, id: &CinderId) -> Flow<Disk> {
    find(io, id)?.ok_or_else(|| Problem::AwaitingCloud(CloudWait::Disk).into())
}

/// As [`find`], and helps a new disk to appear. Many a guest has no SCSI host or no udev.
pub(super) fn discover(io: &mut Io<'_>, id: &CinderId) -> Flow<Option<Disk>> {
    if let Some(disk) = find(io, id)? {
        return Ok(Some(disk));
    }
    for step in [BusProbe::RescanScsi, BusProbe::TriggerUdev, BusProbe::SettleUdev] {
        if let Err(suspended @ Stop::Suspended(_)) = io.run(Effect::ProbeBus(step)) {
            return Err(suspended);
        }
    }
    find(io, id)
}
