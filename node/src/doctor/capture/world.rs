//! The part of the world format that a capture writes; `docs/worlds.md` gives the whole.
//!
//! It has room for names and for fixed words only, which is what keeps secrets out of a capture.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

const PREFACE: &str = "\
A node, as `mountright-node capture` found it. Pass this file to `mountright check` or `mountright replay`.
It has the names of pods and volumes, and no contents, mount options or volume attributes.
Not captured: sizes, SELinux labels, tokens, what disks and objects hold, what a driver remembers or can do,
files that a mount hides, and entries of the Node's status that nothing on the node stands for.";

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct World {
    version: u32,
    name: &'static str,
    about: String,
    split: &'static str,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) left_out: BTreeSet<String>,
    crashes: Allowance,
    faults: Allowance,
    reduction: &'static str,
    pub(super) pods: BTreeMap<String, Pod>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) volumes: BTreeMap<String, Volume>,
    /// What the node did not show, and was taken to be so.
    #[serde(skip)]
    pub(super) assumed: BTreeSet<String>,
}

#[derive(Serialize)]
struct Allowance {
    kinds: &'static [&'static str],
    budget: u8,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Pod {
    pub(super) source: Source,
    pub(super) start: Start,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) writes: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) reads: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) found: BTreeSet<PodMark>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) found_in: BTreeMap<String, BTreeSet<Mark>>,
}

#[derive(Serialize)]
pub(super) struct Volume {
    pub(super) kind: Kind,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) with: BTreeSet<Trait>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) found: BTreeSet<Mark>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Source {
    Api,
    Files,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Start {
    Absent,
    Running,
    Inherited,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Kind {
    EmptyDir,
    Memory,
    HostPath,
    ConfigMap,
    Secret,
    DownwardApi,
    Projected,
    Nfs,
    LocalDirectory,
    LocalDisk,
    LocalBlock,
    Csi,
    CsiAttached,
    CsiInline,
    CsiBlock,
    CsiBlockAttached,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Trait {
    OnePodOnly,
    FsGroup,
    SubPath,
    NoStaging,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum PodMark {
    Terminating,
    Deleted,
    Stopped,
    NoFolder,
    UnknownFolder,
    UnknownMount,
    StrayMount,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Mark {
    Absent,
    Unmounted,
    Released,
    Unlinked,
    EmptyRecord,
    MissingRecord,
    StrayBesideRecord,
    StrayUnderMount,
    Stacked,
    Dead,
    NotInUse,
    Detached,
}

impl World {
    pub(super) fn new() -> Self {
        let (left_out, pods, volumes, assumed) = Default::default();
        Self {
            version: 2,
            name: "captured",
            about: "A captured node".into(),
            split: "by-volume",
            left_out,
            crashes: Allowance { kinds: &["restart", "reboot"], budget: 1 },
            faults: Allowance { kinds: &["refusal", "timeout"], budget: 1 },
            reduction: "bookkeeping-first",
            pods,
            volumes,
            assumed,
        }
    }

    fn remarks(&self) -> impl Iterator<Item = String> {
        let assumed = self.assumed.iter().map(|it| format!("Assumed: {it}."));
        PREFACE.lines().map(String::from).chain(assumed)
    }

    pub(super) fn to_yaml(&self) -> String {
        let one_line_each = serde_saphyr::ser_options! { prefer_block_scalars: false };
        let yaml = serde_saphyr::to_string_with_options(self, one_line_each);
        let comments: String = self.remarks().map(|line| format!("# {line}\n")).collect();
        comments + &yaml.expect("a world is plain data")
    }

    /// JSON has no comments, so they go into `about`.
    pub(super) fn into_json(mut self) -> String {
        self.about = Vec::from_iter(self.remarks()).join(" ");
        serde_json::to_string(&self).expect("a world is plain data") + "\n"
    }
}

impl Pod {
    pub(super) fn new(source: Source, start: Start) -> Self {
        let (writes, reads, found, found_in) = Default::default();
        Self { source, start, writes, reads, found, found_in }
    }
}

impl Kind {
    pub(super) fn has_content(self) -> bool {
        matches!(self, Self::ConfigMap | Self::Secret | Self::DownwardApi | Self::Projected)
    }

    pub(super) fn is_attached(self) -> bool {
        matches!(self, Self::CsiAttached | Self::CsiBlockAttached)
    }

    pub(super) fn is_block(self) -> bool {
        matches!(self, Self::LocalBlock | Self::CsiBlock | Self::CsiBlockAttached)
    }

    pub(super) fn is_staged_csi(self) -> bool {
        self.is_attached() || matches!(self, Self::Csi | Self::CsiBlock)
    }

    pub(super) fn can_die(self) -> bool {
        self.is_staged_csi() || matches!(self, Self::CsiInline | Self::LocalDisk | Self::Nfs)
    }
}
