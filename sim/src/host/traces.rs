//! What the host shows of a thing, and where two hosts differ.

use std::collections::BTreeMap;

use mountright_model::Path;

use super::{Fs, Host, Location};
use crate::setting::SubjectInfo;

fn differing<'a, K: Ord, V: PartialEq>(
    one: &'a BTreeMap<K, V>,
    other: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = &'a K> {
    let keys = (one != other).then(|| one.keys().chain(other.keys()));
    keys.into_iter().flatten().filter(|key| one.get(key) != other.get(key))
}

impl Host {
    /// Whether the node shows anything of a pod or a volume.
    pub(crate) fn has_trace(&self, info: &SubjectInfo) -> bool {
        info.dirs().any(|dir| {
            self.node(dir).is_some() || self.driver_holds.keys().any(|it| it.starts_with(dir))
        })
    }

    /// Where `other` has another file, mount, loop device or driver's count. A file of a tmpfs
    /// counts as its mount point, and one of a volume as the root's own top.
    pub(crate) fn places_changed_in(&self, other: &Self) -> Vec<Path> {
        let files = differing(&self.nodes, &other.nodes).filter(|at| !at.is_unlinked());
        let files = files.map(|Location { fs, path }| match fs {
            Fs::Root => path.clone(),
            Fs::Memory(point) => point.clone(),
            Fs::Disk(_) | Fs::Remote(_) => Path::root(),
        });
        let others = differing(&self.mounts, &other.mounts)
            .chain(differing(&self.driver_holds, &other.driver_holds))
            .chain(self.pinned.symmetric_difference(&other.pinned));
        others.cloned().chain(files).collect()
    }
}
