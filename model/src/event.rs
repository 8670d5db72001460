//! What the outside world tells the engine.

use alloc::collections::BTreeSet;
use alloc::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{ObjectRef, Pod, PodUid, Slot, SourceId, SubPath, UniqueName};

/// News from a pod source or from the cluster. It may be late, but one source's events keep
/// their order.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Event {
    /// A source lists this pod, newly or with changes.
    PodListed(SourceId, Arc<Pod>),
    /// A source no longer lists this pod.
    PodUnlisted(SourceId, PodUid),
    /// A source has told of every pod that it has: from now on, a pod it does not list is gone.
    SourceLoaded(SourceId),
    /// A source can no longer say what it lacks, because part of it cannot be read. Send this
    /// before any event that was derived from the incomplete view.
    SourceUnreadable(SourceId),
    /// A ConfigMap or Secret appeared, changed or went. Send this after effects can see the change.
    ObjectChanged(ObjectRef),
    /// A container is about to start, and needs this part of a ready volume bound. The bind is
    /// checked or made once for each such event.
    SubPathWanted(Slot, SubPath),
    /// The volumes that the node's status lists as attached. Only a hint to go and look.
    VolumesAttached(BTreeSet<UniqueName>),
}
