//! Our engine with the guards that another volume manager lacks switched off.

use mountright_engine::Guard;
use serde::Serialize;

use crate::Violation;
use crate::world::Kind;

/// The guards that another volume manager lacks. It is still our engine that runs, so what a
/// search finds under a profile is a lead, and no proof about that manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Profile {
    /// Kubelet 1.34. `docs/checking.md` gives the evidence for each guard.
    Kubelet,
}

/// Why a violation under a [`Profile`] happens.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Lead {
    /// The guards without which it happens. With any one of them, these steps do no harm.
    #[serde(serialize_with = "names")]
    pub guards: Vec<Guard>,
    /// Whether the lack of each was seen to do harm on the real thing, with this kind of volume.
    pub reproduced: bool,
}

fn names<S: serde::Serializer>(guards: &[Guard], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(guards.iter().map(<&str>::from))
}

impl Profile {
    pub(crate) fn guards_off(self) -> Vec<Guard> {
        use Guard as G;
        let seen =
            [G::ScanStagedVolumes, G::SyncRecords, G::TearDownWithoutRecord, G::QuarantineStrays];
        let reported =
            [G::RetryFailedScans, G::UnresolvedIsWanted, G::GatePerSource, G::ProveBlank];
        seen.into_iter().chain(reported).collect()
    }

    fn was_reproduced(self, guard: Guard, kind: Kind) -> bool {
        use Guard as G;
        let is_csi = matches!(kind, Kind::Csi | Kind::CsiAttached);
        (is_csi && [G::SyncRecords, G::TearDownWithoutRecord, G::QuarantineStrays].contains(&guard))
            || ((is_csi || kind.is_on_disk()) && guard == G::ScanStagedVolumes)
    }

    /// Switches each guard back on in turn, and leaves off those that the violation needs.
    pub(crate) fn explain(self, Violation { scenario, property, .. }: &Violation) -> Lead {
        let mut guards = scenario.guards_off().to_vec();
        for guard in scenario.guards_off() {
            let others: Vec<_> = guards.iter().copied().filter(|it| it != guard).collect();
            let replay = scenario.clone().without_only(others.clone()).replay();
            if !others.is_empty() && replay.is_ok_and(|it| it.broken.contains(property)) {
                guards = others;
            }
        }
        let volumes = || scenario.world().0.volumes.values();
        let reproduced =
            guards.iter().all(|guard| volumes().any(|it| self.was_reproduced(*guard, it.kind)));
        Lead { reproduced: reproduced && !guards.is_empty(), guards }
    }
}
