//! The worlds that ship with the checker, and the one that shows the need for each guard.

use mountright_engine::Guard;
use serde::Serialize;

use super::World;
use crate::{Error, Property};

/// How long a built-in world takes to search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Tier {
    /// Seconds. These are searched by default, and in the tests.
    Quick,
    /// Minutes, and gigabytes. These are searched on request.
    Deep,
}

macro_rules! worlds {
    ($($tier:ident: $($name:literal)*;)*) => {
        &[$($(($name, Tier::$tier, include_str!(concat!("../../worlds/", $name, ".yaml"))),)*)*]
    };
}

/// No large world comes last in its tier, so that threads finish together.
const WORLDS: &[(&str, Tier, &str)] = worlds! {
    Quick: "shared-volume" "csi-staged" "csi-attached" "api-outage" "csi-inline" "csi-damaged" "pod-returns" "one-pod-only"
        "local-disk" "local-directory" "refused-disks" "config-map" "power-cut" "secret" "empty-dir" "memory"
        "host-path" "standalone" "changed-volume" "api-lost" "hung-volume" "downward-api" "projected" "nfs" "local-block" "growth" "sub-path" "selinux" "take-over"
        "failing-calls" "forced-detach" "no-runtime" "pod-flaps" "two-names"
        "csi-block" "csi-block-attached" "csi-block-damaged" "csi-block-renamed" "csi-unstaged" "mount-group" "csi-growth" "offline-growth" "no-growth" "claim-growth"
        "republish" "republish-shared" "token" "driver-restarts" "lost-records" "half-undone" "half-undone-local"
        "cinder" "cinder-block" "cinder-faults" "cinder-growth" "cinder-moves" "cinder-shared" "cinder-stale-link"
        "clean-alone" "clean-beside" "clean-arrival" "clean-killed" "clean-static-pod" "clean-short-life" "clean-block" "clean-block-beside";
    Deep: "cold-attached" "three-pods" "cold-staged";
};

impl World {
    /// The built-in world called `name`.
    pub fn built_in(name: &str) -> Result<Self, Error> {
        match WORLDS.iter().find(|(known, ..)| *known == name) {
            Some((name, _, text)) => Self::parse(name, text),
            None => Err(Error::new(
                name,
                "there is no such built-in world; `mountright worlds` lists them",
            )),
        }
    }

    /// Every built-in world.
    pub fn all_built_in() -> Vec<(Tier, Self)> {
        let parse = |name, text| Self::parse(name, text).expect("built-in worlds are valid");
        WORLDS.iter().map(|(name, tier, text)| (*tier, parse(name, text))).collect()
    }
}

/// What goes wrong, and where, when a guard is switched off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Demonstration {
    /// The guard.
    pub guard: Guard,
    /// A built-in world in which its absence shows.
    pub world: &'static str,
    /// The property that is broken there.
    pub property: Property,
}

impl Demonstration {
    /// One for each guard. The tests hold each to what a search finds.
    pub fn all() -> Vec<Self> {
        use {Guard as G, Property as P};
        let table = [
            (G::WaitForPodList, "empty-dir", P::DataSurvives),
            (G::WaitForDevicePaths, "csi-attached", P::InUseWhileMounted),
            (G::WaitForContainers, "memory", P::NoTeardownUnderContainers),
            (G::HoldInUseUntilScanned, "csi-attached", P::InUseWhileMounted),
            (G::ScanStagedVolumes, "csi-attached", P::InUseWhileMounted),
            (G::TimeoutIsUncertain, "csi-staged", P::EffectsRediscoverable),
            (G::SyncRecords, "csi-staged", P::EffectsRediscoverable),
            (G::SweepStopsAtMounts, "empty-dir", P::DataSurvives),
            (G::ConfirmAttachment, "pod-returns", P::InUseWhileMounted),
            (G::ProveBlank, "refused-disks", P::NoFormatOverData),
            (G::RecordFormatIntent, "local-disk", P::WantedBecomesReady),
            (G::WithdrawFormatIntent, "local-disk", P::NoFormatOverData),
            (G::RecheckMountOptions, "local-directory", P::ReadyMeansRightStore),
            (G::CompareContent, "power-cut", P::ContentIsWhole),
            (G::ExcludeOperations, "shared-volume", P::OperationsInOrder),
            (G::UnbindSubPathsFirst, "sub-path", P::OperationsInOrder),
            (G::ForceStuckUnmounts, "nfs", P::UnwantedGoesAway),
            (G::MeasureGrowth, "growth", P::SizeIsHonest),
            (G::RemountOnLabelChange, "selinux", P::ReadyMeansRightStore),
            (G::RetryFailedScans, "failing-calls", P::OperationsInOrder),
            (G::AdoptAllThatIsFound, "csi-staged", P::OperationsInOrder),
            (G::FailureKeepsMount, "failing-calls", P::OperationsInOrder),
            (G::UnresolvedIsWanted, "no-runtime", P::NoTeardownUnderContainers),
            (G::GatePerSource, "api-lost", P::ProgressWithoutApi),
            (G::AcknowledgeUnchangedStatus, "csi-attached", P::SettlesQuietly),
            (G::FenceLateWrites, "pod-returns", P::InUseWhileMounted),
            (G::ReportBeforeStaging, "csi-attached", P::InUseWhileMounted),
            (G::UncertainStaysInUse, "csi-attached", P::InUseWhileMounted),
            (G::TearDownWithoutRecord, "csi-damaged", P::UnwantedGoesAway),
            (G::RestageWhenUncertain, "csi-staged", P::OperationsInOrder),
            (G::FailedUnstageIsUncertain, "pod-returns", P::OperationsInOrder),
            (G::SweepAfterTeardown, "csi-inline", P::OperationsInOrder),
            (G::QuarantineStrays, "local-directory", P::UnwantedGoesAway),
            (G::MatchDiskIdentity, "local-disk", P::NoFormatOverData),
            (G::MergeVolumeNames, "two-names", P::ReadyMeansRightStore),
            (G::KeepCurrentVersion, "config-map", P::ContentIsWhole),
            (G::SerializeIncarnations, "pod-flaps", P::NoTeardownUnderContainers),
            (G::UnpublishWithoutRecord, "csi-damaged", P::EffectsRediscoverable),
            (G::UnpublishUnlinkedDevices, "half-undone", P::OperationsInOrder),
            (G::ReserveNamelessDevices, "csi-block-damaged", P::InUseWhileMounted),
            (G::GrowBeforeWritingClaim, "csi-growth", P::SizeIsHonest),
            (G::ClearTargetBeforeUnpublish, "csi-damaged", P::UnwantedGoesAway),
            (G::RecordAttachment, "cinder", P::EffectsRediscoverable),
            (G::AwaitDetachment, "cinder-faults", P::EffectsRediscoverable),
            (G::VerifySerial, "cinder-stale-link", P::ReadyMeansRightStore),
            (G::RescanBeforeGrowing, "cinder-growth", P::WantedBecomesReady),
            (G::AwaitLateAttachment, "cinder", P::EffectsRediscoverable),
            (G::AskOtherManager, "clean-killed", P::ReadyMeansRightStore),
            (G::SpareStaticPods, "clean-static-pod", P::ReadyMeansRightStore),
            (G::SpareSharedVolumes, "clean-arrival", P::EffectsRediscoverable),
        ];
        table.map(|(guard, world, property)| Self { guard, world, property }).into()
    }
}
