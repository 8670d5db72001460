//! A world as its file spells it. Nothing here has been checked yet.

use std::collections::{BTreeMap, BTreeSet};

use mountright_model::Access;
use serde::{Deserialize, Serialize};

use super::split::Splitting;
use super::{Allowance, CrashKind, FaultKind, Kind, Mark, PodMark, Trait};
use crate::cleaner::Cleaning;
use crate::document::{Version, is_default};

/// The newest version of the format. Version 2 added what is `found` at the start, and `split`.
pub(super) const NEWEST: u32 = 2;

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

    /// How it uses a volume that it mounts.
    pub(crate) fn access(&self, volume: &str) -> Access {
        if self.writes.contains(volume) { Access::ReadWrite } else { Access::ReadOnly }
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
