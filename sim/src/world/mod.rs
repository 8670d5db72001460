//! Worlds: what exists, what may happen to it, and how often.

mod builtin;
mod found;
mod from_manifests;
mod group;
mod kinds;
mod split;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use mountright_model::Access;
use serde::{Deserialize, Serialize};

pub use self::builtin::{Demonstration, Tier};
pub(crate) use self::found::{Mark, PodMark};
pub use self::from_manifests::ManifestWorlds;
pub(crate) use self::kinds::{Kind, Trait};
pub use self::split::Split;
use self::split::Splitting;
use crate::cleaner::Cleaning;
use crate::document::{self, Version, is_default};
use crate::setting::{Freedom, Setting};
use crate::{Error, Guards};

/// The newest version of the format. Version 2 added what is `found` at the start, and `split`.
const NEWEST: u32 = 2;

/// Pods, volumes, and the user actions, crashes and faults that may befall them.
///
/// It is written as YAML; `docs/worlds.md` gives the format. Every `World` is valid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct World(pub(crate) Definition);

impl World {
    /// Whether `text` looks like a world, and not like a scenario.
    pub fn is_one(text: &str) -> bool {
        let document = document::glance(text);
        document.get("pods").is_some() && document.get("world").is_none()
    }

    /// Reads a world from YAML text. `origin` names it in errors.
    pub fn parse(origin: &str, text: &str) -> Result<Self, Error> {
        Self::new(origin, document::parse_up_to::<NEWEST, _>(origin, text)?)
    }

    /// Reads a world file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        document::read(path.as_ref(), Self::parse)
    }

    pub(crate) fn new(origin: &str, definition: Definition) -> Result<Self, Error> {
        match Setting::new(definition.clone(), Guards::default(), Freedom::Budgeted) {
            Ok(_) => Ok(Self(definition)),
            Err(cause) => Err(Error::new(origin, cause)),
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// What it is for, in a line.
    pub fn about(&self) -> &str {
        &self.0.about
    }

    /// The limits of a search of it, in words.
    pub fn bounds(&self) -> String {
        let Definition { pods, volumes, crashes, faults, .. } = &self.0;
        let count = |n: usize, noun: &str| format!("{n} {noun}{}", if n == 1 { "" } else { "s" });
        let (pods, volumes) = (count(pods.len(), "pod"), count(volumes.len(), "volume"));
        let (crashes, faults) =
            (crashes.describe("crash", "crashes"), faults.describe("fault", "faults"));
        let reduced = if self.0.reduction == Reduction::Off { "" } else { "; bookkeeping first" };
        format!("{pods}, {volumes}, {crashes}, {faults}{reduced}")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Definition {
    pub(crate) version: Version<NEWEST>,
    pub(crate) name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) about: String,
    pub(crate) pods: BTreeMap<String, PodDefinition>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) volumes: BTreeMap<String, VolumeDefinition>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) runtime: Runtime,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) cleaner: Option<Cleaning>,
    /// Each list happens in order, at any time, or stops short. The lists interleave.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) user: Vec<Vec<String>>,
    #[serde(default, skip_serializing_if = "Allowance::is_empty")]
    pub(crate) crashes: Allowance<CrashKind>,
    #[serde(default, skip_serializing_if = "Allowance::is_empty")]
    pub(crate) faults: Allowance<FaultKind>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) reduction: Reduction,
    /// Situations that the search must reach, so that it cannot pass empty.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) reach: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) split: Option<Splitting>,
    /// What the node has and this world does not, so that no search of it counts as complete.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) left_out: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct PodDefinition {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) source: Source,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) start: Start,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) writes: BTreeSet<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) reads: BTreeSet<String>,
    /// Its SELinux level, such as `s0:c1,c2`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) level: Option<String>,
    /// What has befallen it between its set-up and the start.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) found: BTreeSet<PodMark>,
    /// The same for each volume's place in its folder.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) found_in: BTreeMap<String, BTreeSet<Mark>>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Source {
    #[default]
    Api,
    Files,
}

/// Which orders of steps a search may leave out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Reduction {
    #[default]
    Off,
    /// See [`crate::search::reduction`].
    BookkeepingFirst,
}

/// How a pod stands when the search begins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Start {
    #[default]
    Absent,
    /// Set up by the engine, with its containers running.
    Running,
    /// Set up by a kubelet, with subPath binds, and running. The engine has just started.
    Inherited,
    /// As inherited, but deleted and stopped, and with a volume of an unknown plugin too.
    Orphaned,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Runtime {
    /// It says whether containers run, and they take their time to stop.
    #[default]
    Answers,
    /// There is none to ask, and containers stop when their pod is deleted or changed, or a mount dies.
    Absent,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct VolumeDefinition {
    pub(crate) kind: Kind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) with: BTreeSet<Trait>,
    /// What the user action `change` turns it into.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) becomes: Option<Kind>,
    /// The name of its export, directory or disk, if that is not its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) store: Option<String>,
    /// What has befallen its staging between its set-up and the start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) found: BTreeSet<Mark>,
}

impl PodDefinition {
    pub(crate) fn mount(&mut self, volume: String, access: Access) {
        match access {
            Access::ReadWrite => self.writes.insert(volume),
            Access::ReadOnly => self.reads.insert(volume),
        };
    }

    pub(crate) fn mounts(&self, volume: &str) -> bool {
        self.writes.contains(volume) || self.reads.contains(volume)
    }
}

impl VolumeDefinition {
    pub(crate) fn plain(kind: Kind) -> Self {
        Self { kind, with: BTreeSet::new(), becomes: None, store: None, found: BTreeSet::new() }
    }

    /// Whether its first form reads a ConfigMap, a Secret or a token.
    pub(crate) fn has_object(&self) -> bool {
        self.kind.has_object() || self.has_token()
    }

    pub(crate) fn has_token(&self) -> bool {
        self.with.contains(&Trait::Token) && Trait::Token.suits(self.kind)
    }

    /// The kind of each of its forms.
    pub(crate) fn kinds(&self) -> impl Iterator<Item = Kind> + use<> {
        [self.kind].into_iter().chain(self.becomes)
    }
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
    fn is_empty(&self) -> bool {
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
