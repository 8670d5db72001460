//! The crashes and faults that a world may allow, and how many of them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum CrashKind {
    /// The manager's process ends, and nothing else.
    Restart,
    /// Containers, mounts and tmpfs end too. Files are flushed.
    Reboot,
    /// A reboot in which whatever was not synced may be lost.
    PowerCut,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum FaultKind {
    /// An effect fails, having done nothing.
    Failure,
    /// The same, for a call to a driver, the cloud, the API server or the runtime only.
    Refusal,
    /// An effect fails, having done some or all of its work.
    PartialFailure,
    /// A remote call times out, and may land later.
    Timeout,
    /// A call that touches a volume never returns.
    Hang,
    /// A pod source cannot be read for a while.
    Outage,
    /// The API server goes down for good.
    ApiLoss,
    /// A pod arrives without its claims, which follow later.
    LookupFailure,
    /// An unmounted disk swaps device names with one that holds raw data.
    DeviceRename,
    /// Someone writes raw data to a disk of which the node has let go.
    DiskReuse,
    /// A mounted filesystem starts to answer with errors.
    DeadMount,
    /// The root's filesystem is full for a while.
    FullDisk,
    /// Someone's file appears under a mount point, or beside a record.
    StrayFile,
    /// Someone binds a directory of the root's own filesystem into a pod's folder.
    StrayMount,
    /// A CSI record is emptied.
    DamagedRecord,
    /// A CSI record is deleted.
    MissingRecord,
    /// The CSI driver is not registered for a while. The calls that it had under way end.
    DriverOutage,
    /// The controller's detach fails, and the volume stays attached and unlisted.
    FailedDetach,
    /// The controller detaches a volume that no pod wants, although it is still in use.
    ForcedDetach,
    /// The cloud gives up an attachment, a detachment or an extension that it has accepted.
    CloudFailure,
    /// Another disk takes the name to which a detached Cinder volume's link still leads.
    StaleLink,
}

/// Which misfortunes may happen, and how many in all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "K: Deserialize<'de> + Ord"))]
pub(crate) struct Allowance<K> {
    pub(crate) kinds: BTreeSet<K>,
    pub(crate) budget: Limit,
}

impl<K> Default for Allowance<K> {
    fn default() -> Self {
        Self { kinds: BTreeSet::new(), budget: Limit::AtMost(0) }
    }
}

impl<K> Allowance<K> {
    pub(super) fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    /// The budget, which is none if there is nothing to spend it on.
    pub(crate) fn limit(&self) -> Limit {
        if self.is_empty() { Limit::AtMost(0) } else { self.budget }
    }

    pub(crate) fn describe(&self, one: &str, many: &str) -> String {
        match self.limit() {
            Limit::AtMost(0) => format!("no {many}"),
            Limit::AtMost(1) => format!("1 {one}"),
            Limit::AtMost(count) => format!("{count} {many}"),
            Limit::Unlimited(_) => format!("any number of {many}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "a budget must be a number up to 255, or `unlimited`")]
pub(crate) enum Limit {
    AtMost(u8),
    Unlimited(Unlimited),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Unlimited {
    Unlimited,
}

impl Limit {
    pub(crate) const UNLIMITED: Self = Self::Unlimited(Unlimited::Unlimited);

    pub(crate) fn is_spent(self) -> bool {
        self == Self::AtMost(0)
    }

    pub(crate) fn less_one(self) -> Self {
        match self {
            Self::AtMost(count) => Self::AtMost(count - 1),
            Self::Unlimited(_) => self,
        }
    }
}
