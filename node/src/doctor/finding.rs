//! What `inspect` reports, in words and as JSON.

use std::fmt;

use serde::Serialize;

#[derive(Serialize)]
pub(super) struct Inspection {
    pub(super) findings: Vec<Finding>,
    pub(super) notes: Vec<&'static str>,
}

#[derive(Serialize)]
pub(super) struct Finding {
    pub(super) kind: Kind,
    pub(super) path: String,
    pub(super) detail: String,
    risk: &'static str,
    advice: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Kind {
    OrphanedPod,
    UnfinishedTeardown,
    LeakedStaging,
    LeakedLoopDevice,
    UnreportedInUse,
    DamagedRecord,
    StrayFile,
    UnknownPlugin,
    StackedMount,
    DeadMount,
    HungMount,
    Unreadable,
}

/// What would mend a finding.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Remedy {
    Clean,
    CleanWithKubeletStopped,
    /// Its pod is not known to be gone.
    ReplacePod,
    /// Nothing names its volume.
    NameVolume,
    AskRuntime,
    /// Nothing says whether it is wanted.
    ListPods,
    RestartKubelet,
    RestoreStorage,
    Repair,
    /// It is of a plugin that mountright lacks.
    ByHand,
}

impl Kind {
    fn risk(self) -> &'static str {
        match self {
            Self::OrphanedPod => {
                "Its volumes stay in use, and `rm -r` would delete their data through the mounts."
            }
            Self::UnfinishedTeardown => "The pod cannot finish terminating, and holds its volumes.",
            Self::LeakedStaging => {
                "The disk may be detached, or used on another node, while it is still mounted here."
            }
            Self::LeakedLoopDevice => "It holds the disk open, so the disk cannot be let go.",
            Self::UnreportedInUse => {
                "The controller is free to detach the disk under its mount, which loses writes."
            }
            Self::DamagedRecord => "A kubelet cannot unmount the volume without it.",
            Self::StrayFile => {
                "A kubelet cannot finish the teardown. It may be data that was meant for the volume."
            }
            Self::UnknownPlugin => {
                "A kubelet that lacks the plugin never removes the pod's folder."
            }
            Self::StackedMount => {
                "Each teardown removes only one, and the top one hides the others."
            }
            Self::DeadMount => "Its containers get errors, and a kubelet may fail to unmount it.",
            Self::HungMount => "Whatever touches it hangs, a kubelet and `df` included.",
            Self::Unreadable => "It may hold any volume, so none can be unstaged safely.",
        }
    }
}

impl Remedy {
    fn advice(self) -> &'static str {
        match self {
            Self::Clean => "Run `mountright-node clean --apply`.",
            Self::CleanWithKubeletStopped => {
                "Stop the kubelet, run `mountright-node clean --apply`, and start the kubelet."
            }
            Self::ReplacePod => {
                "Nothing is touched while its pod lives. Delete the pod, then run \
                 `mountright-node clean --apply` if this stays."
            }
            Self::NameVolume => {
                "Nothing names the volume, so `clean` keeps it. Run `mountright-node clean --apply` \
                 with the kubelet stopped and a --kubeconfig that may list PersistentVolumes."
            }
            Self::AskRuntime => {
                "Make sure that it is no live static pod: inspect again with a working \
                 --runtime-endpoint, or with the kubelet stopped."
            }
            Self::ListPods => {
                "Run `mountright-node clean` with a source of pods, which removes it if no pod \
                 wants it."
            }
            Self::RestartKubelet => "Restart the kubelet, which reports its volumes again.",
            Self::RestoreStorage => {
                "Bring its server, daemon or disk back, or else delete its pod and run \
                 `mountright-node clean --apply`."
            }
            Self::ByHand => {
                "`clean` leaves this to the plugin that made it. Restart the kubelet or the driver, and \
                 failing that, undo it by hand."
            }
            Self::Repair => "Inspect as root, and repair what keeps it from being read.",
        }
    }
}

impl Finding {
    pub(super) fn new(kind: Kind, path: String, detail: String, remedy: Remedy) -> Self {
        Self { kind, path, detail, risk: kind.risk(), advice: remedy.advice() }
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        (self.kind, &self.path) == (other.kind, &other.path)
    }
}

/// Text that may be anyone's, with nothing in it that a terminal would act on.
pub(super) fn printable(text: &str) -> String {
    let show =
        |it: char| if it.is_control() { it.escape_default().collect() } else { it.to_string() };
    text.chars().map(show).collect()
}

impl fmt::Display for Inspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Finding { kind, path, detail, risk, advice } in &self.findings {
            writeln!(f, "{kind}: {}\n  {}", printable(path), printable(detail))?;
            writeln!(f, "  Risk: {risk}\n  Advice: {advice}\n")?;
        }
        match self.findings.len() {
            0 => writeln!(f, "Nothing was found.")?,
            1 => writeln!(f, "1 finding.")?,
            count => writeln!(f, "{count} findings.")?,
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))
    }
}
