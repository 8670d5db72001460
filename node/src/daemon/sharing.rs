//! Whether mounts pass between the root and a CSI driver in a container. They do only if the root
//! is on a shared mount.

use std::io;
use std::path::{Path, PathBuf};

use mountright_model::{Pod, PodVolume};
use rustix::fs::{AtFlags, CWD, StatxFlags};

use crate::host::table;

pub(super) struct Sharing {
    /// The root, if it is not on a shared mount and that has not been said.
    unshared: Option<PathBuf>,
}

impl Sharing {
    pub(super) fn of(root: &Path) -> Self {
        Self { unshared: matches!(is_shared(root), Ok(false)).then(|| root.into()) }
    }

    pub(super) fn note_pod(&mut self, pod: &Pod) {
        let is_csi =
            |it: &PodVolume| matches!(it, PodVolume::Resolved(it) if it.kind.csi().is_some());
        if pod.volumes.values().any(is_csi) {
            self.expect_drivers();
        }
    }

    /// Warns, once. The kubelet would bind the root onto itself, but we change no mount above ours.
    pub(super) fn expect_drivers(&mut self) {
        if let Some(root) = self.unshared.take() {
            tracing::warn!(
                root = %root.display(),
                "the root is not on a shared mount, so a CSI driver in a container cannot mount \
                 into it; run `mount --make-rshared` on the mount that holds it"
            );
        }
    }
}

fn is_shared(root: &Path) -> io::Result<bool> {
    let id = rustix::fs::statx(CWD, root, AtFlags::empty(), StatxFlags::MNT_ID)?.stx_mnt_id;
    let mounts = table::read(table::OURS.as_ref(), |mount| mount.id == id)?;
    Ok(mounts.iter().all(|mount| mount.peer_group.is_some()))
}
