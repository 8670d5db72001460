//! A pod's folder, from its making to the sweep that removes it.

use mountright_model::{PodUid, Record, SourceId, layout};

use super::io::{Flow, Io, PRIVATE_DIR};
use super::{records, removal};

pub(super) fn prepare(io: &mut Io<'_>, pod: &PodUid, source: &SourceId) -> Flow<()> {
    let dir = layout::pod_dir(pod);
    io.make_dirs(&dir, PRIVATE_DIR)?;
    records::write(io, &dir, layout::POD_RECORD, Record::Pod(source.clone()))?;
    io.make_dirs(&dir.join(layout::VOLUMES), PRIVATE_DIR)?;
    io.make_dirs(&dir.join("plugins"), PRIVATE_DIR)
}

/// Removes the folder of a pod whose known volumes are all torn down.
pub(super) fn sweep(io: &mut Io<'_>, pod: &PodUid) -> Flow<()> {
    let dir = layout::pod_dir(pod);
    for entry in io.list(&dir)? {
        match entry.name.as_str() {
            layout::POD_RECORD => {}
            // In these, any file may be a volume's.
            layout::VOLUMES | layout::VOLUME_DEVICES => removal::prune(io, &dir.join(&entry.name))?,
            layout::SUBPATHS => removal::clear_mount_points(io, &dir.join(&entry.name))?,
            _ => removal::delete(io, &dir.join(&entry.name))?,
        }
    }
    records::remove_with_dir(io, &dir, layout::POD_RECORD)
}
