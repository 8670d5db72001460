//! Whether this mount namespace shows all of the root's mounts.
//!
//! Where it does not, a mount point looks like an empty directory, and removing it would take the
//! mount away from whoever uses it in the other namespace.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::record::RootRecord;
use super::{Refusal, cannot};
use crate::host::{names, table};

/// A mount as every namespace sees it: its place in the root, its device and its subtree.
type SharedView = (PathBuf, OsString, PathBuf);

/// Compares our mounts with those of the namespace that last managed the root, of the kubelet
/// that runs on it, and of process 1.
pub(super) fn check(
    current: &RootRecord,
    previous: Option<&RootRecord>,
    kubelet: Option<u32>,
) -> Result<(), Refusal> {
    let mut witnesses =
        [1].into_iter().chain(kubelet).map(|it| (it, &current.path)).collect::<Vec<_>>();
    if let Some(previous) = previous
        && previous.boot_id == current.boot_id
        && previous.mount_namespace != current.mount_namespace
    {
        let processes = processes_in(&previous.mount_namespace).map_err(cannot("list /proc"))?;
        witnesses.extend(processes.into_iter().map(|process| (process, &previous.path)));
    }
    let read_ours = || mounts(table::OURS, &current.path).map_err(cannot("read the mount table"));
    let mut ours = read_ours()?;
    for (process, root) in witnesses {
        let theirs = match mounts(&format!("/proc/{process}/mountinfo"), root) {
            Err(error) if is_out_of_sight(&error) => continue,
            result => result.map_err(cannot("read the mount table"))?,
        };
        if !theirs.is_subset(&ours) {
            // A manager that runs may have made a mount between the two readings.
            ours.extend(read_ours()?);
        }
        if let Some((place, ..)) = theirs.difference(&ours).next() {
            return Err(Refusal::HiddenMount { process, point: Path::new(root).join(place) });
        }
    }
    Ok(())
}

/// Whether the process has ended, is ending, or is not ours to look at.
fn is_out_of_sight(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidInput, NotFound, PermissionDenied};
    matches!(error.kind(), NotFound | InvalidInput | PermissionDenied)
}

/// One process of `namespace` for each root directory, since a chroot hides part of the table.
fn processes_in(namespace: &str) -> io::Result<Vec<u32>> {
    let mut roots = BTreeSet::new();
    let mut processes = Vec::new();
    for entry in fs::read_dir("/proc")?.flatten() {
        let link = |name| fs::read_link(entry.path().join(name)).ok();
        if let Some(process) = entry.file_name().to_str().and_then(|name| name.parse().ok())
            && link("ns/mnt").is_some_and(|found| found.as_os_str() == namespace)
            && link("root").is_some_and(|root| roots.insert(root))
        {
            processes.push(process);
        }
    }
    Ok(processes)
}

fn mounts(table: &str, root: &str) -> io::Result<BTreeSet<SharedView>> {
    let root = PathBuf::from(names::to_os(root));
    let inside = |mount: table::Mount| {
        let place = mount.point.strip_prefix(&root).ok().filter(|_| mount.point != root)?;
        Some((place.to_owned(), mount.device, mount.subtree))
    };
    Ok(table::read_below(table.as_ref(), &root)?.into_iter().filter_map(inside).collect())
}
