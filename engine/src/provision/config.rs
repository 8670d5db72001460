//! What a provisioner is told at its start.

use alloc::collections::BTreeSet;
use alloc::string::String;

/// A provisioner's settings.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Config {
    /// What tells this cluster from every other in the project. Volumes are tagged with it.
    pub cluster_id: String,
    /// What the names of volumes begin with. Nothing depends on it.
    pub cluster_name: String,
    /// Where a PersistentVolume says that it is.
    pub topology: Topology,
    /// The guards that are switched off. Only a simulator has any.
    pub without: BTreeSet<Guard>,
}

impl Config {
    /// The defaults, for the cluster with this identity.
    pub fn new(cluster_id: &str) -> Self {
        Self {
            cluster_id: cluster_id.into(),
            cluster_name: "kubernetes".into(),
            topology: Topology::Zonal,
            without: BTreeSet::new(),
        }
    }
}

/// Whether a volume's zone limits the nodes that can use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Topology {
    /// A PersistentVolume gets labels and a node affinity for its zone and region.
    Zonal,
    /// It gets neither.
    Ignored,
}

/// A check or a step of the provisioner that prevents a known race.
///
/// Each is asked for in one place, and switching it off only skips that check or step.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Guard {
    /// A volume is ours only if its own tags say so, whatever list or object names it.
    CheckVolumeTags,
    /// The cloud is searched, again and again, for volumes that no PersistentVolume has taken.
    SweepForStrays,
    /// A PersistentVolume is made only for a volume that the cloud has finished.
    AwaitAvailable,
    /// A finalizer keeps a PersistentVolume until its volume has been dealt with.
    HoldPersistentVolume,
    /// A reclaim policy counts only if it was read together with the phase `Released`.
    AwaitRelease,
    /// That phase may be left from an earlier claim, so a fresh read must show the claim gone.
    ConfirmRelease,
    /// The PersistentVolume must be unchanged after that read, since the claim may have used it.
    RereadAfterClaim,
    /// A PersistentVolume goes only after the cloud has said that its volume is gone.
    AwaitDeletion,
    /// A retained volume stops being ours before its PersistentVolume goes.
    DisownRetained,
    /// A capacity is the size that the cloud reports, not the size that it was asked for.
    MeasureExtension,
}
