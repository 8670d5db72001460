//! Opening a root that stays its own manager's. Nothing is written, not even our mark.

use std::fs::{self, File, TryLockError};
use std::path::Path;

use super::record::{self, Mark, RootRecord};
use super::{Refusal, Root, cannot, check_for_kubelet, kubelet, lock, namespace, open};
use crate::host::resolve::by_descriptor;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Intent {
    Read,
    /// This takes the lock, which keeps out any other mountright but no kubelet.
    Change,
}

/// Who runs on a root.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Occupant {
    Nobody,
    Kubelet,
    Mountright,
}

impl Root {
    pub(crate) fn visit(path: &Path, intent: Intent) -> Result<(Self, Occupant), Refusal> {
        let dir = open(path).map_err(cannot("open it"))?;
        if intent == Intent::Change {
            lock(&dir)?;
        }
        let occupant = match check_for_kubelet(&dir) {
            Err(Refusal::Kubelet) => Occupant::Kubelet,
            Err(refusal) => return Err(refusal),
            Ok(()) if intent == Intent::Read && is_locked(path) => Occupant::Mountright,
            Ok(()) => Occupant::Nobody,
        };
        let held = by_descriptor(&dir);
        let path = fs::read_link(&held).map_err(cannot("resolve it through /proc"))?;
        let previous = match record::read(&held)? {
            Mark::Ours(previous) => Some(previous),
            Mark::Vacant | Mark::Foreign | Mark::Damaged => None,
        };
        let current = RootRecord::of_this_process(&path).map_err(cannot("read /proc"))?;
        namespace::check(&current, previous.as_ref(), kubelet::process(&dir))?;
        Ok((Self { dir, path }, occupant))
    }
}

/// The lock is let go at once, and a daemon that starts just then waits far longer.
fn is_locked(path: &Path) -> bool {
    open(path).is_ok_and(|dir: File| matches!(dir.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
