//! Named precautions, each against a race that a search can show.

use serde::{Deserialize, Serialize};

/// A check or a step that prevents a known race.
///
/// Each is asked for in one place. Switching one off only skips that check or step, so that a
/// search can prove that it sees the race.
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
    /// A pod is gone only when its source has listed everything and lacks it.
    WaitForPodList,
    /// A volume found on disk stays in use until the node's status has said whether it is
    /// attached, and at which device path.
    WaitForDevicePaths,
    /// Teardown waits for the runtime's word that no container of the pod runs.
    WaitForContainers,
    /// The in-use list does not shrink until the disk is scanned and the pods are listed.
    HoldInUseUntilScanned,
    /// Reconstruction reads the staging folders as well as the pod folders.
    ScanStagedVolumes,
    /// A call that timed out may have happened, and obliges a teardown.
    TimeoutIsUncertain,
    /// A record is synced before the first effect that it explains.
    SyncRecords,
    /// Removing a tree stops at every mount point, binds from the same filesystem included.
    SweepStopsAtMounts,
    /// Once a volume is reported in use, a fresh read must still show it attached.
    ConfirmAttachment,
    /// A disk without a signature is formatted only if it reads as zeros.
    ProveBlank,
    /// The intent to format is recorded, so that an interrupted `mkfs` can be run again.
    RecordFormatIntent,
    /// That intent goes when its volume does, since the disk may then be put to other use.
    WithdrawFormatIntent,
    /// A mount that is already there gets its options checked.
    RecheckMountOptions,
    /// Content that is already there is compared with its object.
    CompareContent,
    /// Operations on one shared volume wait for each other.
    ExcludeOperations,
    /// A volume's subPath binds go before the volume does.
    UnbindSubPathsFirst,
    /// An NFS unmount that does not come back is forced.
    ForceStuckUnmounts,
    /// A volume's size is what is measured after growing it, not what was asked for.
    MeasureGrowth,
    /// A volume that is staged with another SELinux label is unstaged first.
    RemountOnLabelChange,
    /// A folder whose scan failed stays unknown, and is scanned again.
    RetryFailedScans,
    /// Whatever a scan finds is recorded, even if a pod wants it and will mount it anyway.
    AdoptAllThatIsFound,
    /// A set-up that fails says nothing of what was there before it.
    FailureKeepsMount,
    /// A volume that a live pod cannot resolve may be any that the pod has.
    UnresolvedIsWanted,
    /// A pod waits for its own source alone, and not for every source.
    GatePerSource,
    /// The node's status says what is reported in use, even if no write changed it.
    AcknowledgeUnchangedStatus,
    /// The in-use list is written even if it is unchanged, which shuts out any late write.
    FenceLateWrites,
    /// A volume is reported in use before it is staged.
    ReportBeforeStaging,
    /// A volume stays in use while it is being staged or unstaged, or may be staged.
    UncertainStaysInUse,
    /// A pod's CSI mount whose record is lost is unmounted by its path.
    TearDownWithoutRecord,
    /// A CSI volume that may be staged is staged again before it is published.
    RestageWhenUncertain,
    /// Once unstaging begins, the volume no longer counts as staged, whatever the answer.
    FailedUnstageIsUncertain,
    /// A pod's folder is swept only after its volumes are torn down.
    SweepAfterTeardown,
    /// Files that stand in a teardown's way are moved aside.
    QuarantineStrays,
    /// An intent to format holds only for the disk that it names.
    MatchDiskIdentity,
    /// One mount serves all of a pod's names for a volume, with the widest access among them.
    MergeVolumeNames,
    /// Clearing up before a write spares the current version of the content.
    KeepCurrentVersion,
    /// A pod that returns under its old UID waits for the runtime's word on its predecessor.
    SerializeIncarnations,
    /// A pod's CSI mount whose record is lost is unpublished as each volume that it may be.
    UnpublishWithoutRecord,
    /// A block volume that is published for a pod with no link to it is unpublished.
    UnpublishUnlinkedDevices,
    /// While a CSI block volume's record is lost, the in-use list does not shrink.
    ReserveNamelessDevices,
    /// A claim is given only a size that its volume has been grown to.
    GrowBeforeWritingClaim,
    /// Files in a bare mount point are moved aside before a driver is asked to remove it.
    ClearTargetBeforeUnpublish,
    /// The intent to attach a cloud disk is on the node's own disk before the cloud is asked.
    RecordAttachment,
    /// That record stays until the cloud has finished the detachment that it accepted.
    AwaitDetachment,
    /// A cloud disk is known by its own serial number, and not by the link that led to it.
    VerifySerial,
    /// A cloud disk's size is read again before its filesystem is measured against it.
    RescanBeforeGrowing,
    /// The record of an attachment stays for as long as a request that got no answer may be queued.
    AwaitLateAttachment,
    /// Beside another manager, a pod is gone only once that manager has heard so too.
    AskOtherManager,
    /// Beside another manager, a pod from a file keeps its folder, since it may return at any time.
    SpareStaticPods,
    /// Beside another manager, nothing is unstaged, since a new pod may be about to use it.
    SpareSharedVolumes,
}

/// The guards in force. The default is all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Guards {
    off: u64,
}

impl Guards {
    /// These guards, less `guard`.
    #[must_use]
    pub fn without(self, guard: Guard) -> Self {
        Self { off: self.off | 1 << guard as u64 }
    }

    /// Whether `guard` is in force.
    pub fn has(self, guard: Guard) -> bool {
        self.off & 1 << guard as u64 == 0
    }
}
