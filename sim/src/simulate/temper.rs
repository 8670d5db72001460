//! What one run is prone to. It differs from seed to seed, since no one mix finds every race.

use mountright_model::EffectKind;
use strum::VariantArray;

use super::dice::{Dice, Stream};
use crate::action::{Action, UserAction};
use crate::moves::Role;
use crate::world::{CrashKind, FaultKind};

/// The effects that change what others can see, and that a run performs only a few times.
const PIVOTAL: [EffectKind; 13] = {
    use EffectKind as K;
    [
        K::CsiStage,
        K::CsiPublish,
        K::CsiUnpublish,
        K::CsiUnstage,
        K::CsiExpand,
        K::WriteClaimSize,
        K::AttachCloudVolume,
        K::DetachCloudVolume,
        K::WriteInUse,
        K::AskRuntime,
        K::FormatDisk,
        K::Bind,
        K::Rename,
    ]
};

pub(super) struct Temper {
    /// How many steps pass before the faults stop.
    pub(super) storm: usize,
    /// The odds against each, at each step.
    pub(super) user_odds: usize,
    pub(super) crash_odds: usize,
    pub(super) fault_odds: usize,
    pub(super) faults: Vec<FaultKind>,
    crashes: Vec<CrashKind>,
    /// The effects at which, or right after which, something is far more likely to happen.
    pub(super) targets: Vec<EffectKind>,
    /// How long each of the others tends to take, in microseconds.
    lags: Vec<(Role, usize)>,
    /// The odds against any one step taking a thousand times as long.
    pub(super) stall_odds: usize,
}

impl Temper {
    pub(super) fn new(seed: u64, pods: usize, most_volumes_in_a_pod: usize) -> Self {
        // A pod with tens of volumes needs longer to itself, or it would never get to run.
        let bulk = most_volumes_in_a_pod.div_ceil(5).max(1);
        let mut dice = Dice::new(seed, Stream::Temper);
        let mut crashes = dice.some_of(CrashKind::VARIANTS, 3);
        crashes.extend(dice.one_in(2).then_some(CrashKind::Restart));
        let sparseness = dice.within(2..=6);
        let roles = Role::DUTIFUL.into_iter().chain([Role::LateCalls]);
        Self {
            storm: dice.spread(40, 4) * pods * bulk,
            user_odds: dice.spread(8, 4) * bulk,
            // A crash undoes the work on every pod, so a crowd has fewer.
            crash_odds: dice.spread(16, 4) * pods * bulk,
            fault_odds: dice.spread(8, 5) * pods.isqrt(),
            faults: dice.some_of(FaultKind::VARIANTS, sparseness),
            crashes,
            targets: [dice.some_of(EffectKind::VARIANTS, 10), dice.some_of(&PIVOTAL, 3)].concat(),
            lags: roles.map(|role| (role, dice.spread(250, 10))).collect(),
            stall_odds: dice.spread(8, 6),
        }
    }

    pub(super) fn lag(&self, role: Role) -> usize {
        self.lags.iter().find(|(known, _)| *known == role).map_or(1000, |(_, lag)| *lag)
    }

    /// How likely a disturbance is beside the others of its sort. It is 0 for one that this run lacks.
    pub(super) fn weight(&self, action: &Action) -> usize {
        match (action, action.crash(), action.fault_kind()) {
            (Action::User(UserAction::Create(_), _), ..) => 8,
            (Action::User(UserAction::Delete(_), _), ..) => 4,
            (Action::User(UserAction::Edit(_), _), ..) => 2,
            (Action::User(..), ..) => 1,
            (_, Some(crash), _) => usize::from(self.crashes.contains(&crash.kind())),
            (_, _, Some(fault)) => usize::from(self.faults.contains(&fault)),
            (_, None, None) => 0,
        }
    }
}
