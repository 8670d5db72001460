//! Reading, writing and removing records so that no crash leaves a wrong one.

use mountright_model::{Component, Effect, ErrorKind, Outcome, Path, Record, RecordKind, layout};

use super::io::{Flow, Io, answer};
use super::removal;
use crate::Guard;

/// The record at `path`, unless it is missing or damaged.
pub(crate) fn read<'a>(io: &mut Io<'a>, path: &Path, kind: RecordKind) -> Flow<Option<&'a Record>> {
    let read = answer!(
        Outcome::Record(record) => Some(record),
        Outcome::Absent | Outcome::Damaged => None,
    );
    io.ask(Effect::ReadRecord(path.clone(), kind), read)
}

/// Puts `record` in `dir`, whole and durable.
pub(crate) fn write(io: &mut Io<'_>, dir: &Path, name: impl Component, record: Record) -> Flow<()> {
    let draft = dir.join(&layout::draft(name.text()));
    let path = dir.join(name);
    if read(io, &path, (&record).into())? == Some(&record) {
        // Whoever wrote it may not have lived to sync it.
        sync(io, &path)?;
    } else {
        io.run(Effect::WriteRecord(draft.clone(), record))?;
        sync(io, &draft)?;
        io.run(Effect::Rename { from: draft, to: path })?;
    }
    sync(io, dir)
}

pub(crate) fn sync(io: &mut Io<'_>, path: &Path) -> Flow<()> {
    if io.guard(Guard::SyncRecords) { io.run(Effect::Sync(path.clone())) } else { Ok(()) }
}

/// Removes the record `name` and then `dir`, once there is nothing left for the record to explain.
pub(crate) fn remove_with_dir(io: &mut Io<'_>, dir: &Path, name: &'static str) -> Flow<()> {
    io.run(Effect::RemoveFile(dir.join(name)))?;
    match io.run(Effect::RemoveDir(dir.clone())) {
        Err(stop) if stop.is(ErrorKind::NotEmpty) => {
            io.run(Effect::RemoveFile(dir.join(&layout::draft(name))))?;
            removal::prune(io, dir)
        }
        result => result,
    }
}
