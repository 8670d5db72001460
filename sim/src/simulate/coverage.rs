//! What runs have reached, so that a run which finds nothing says how hard it looked.

use std::collections::BTreeMap;

use mountright_engine::Guard;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::rarity::Rarity;
use crate::action::Action;
use crate::effects::only_looks;
use crate::setting::Setting;
use crate::state::State;
use crate::world::{CrashKind, FaultKind};

/// How often each thing happened, by name. What never did is there with 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Coverage {
    /// The crashes and faults of each kind.
    pub faults: BTreeMap<String, u64>,
    /// The runs in which the engine would have acted otherwise without each guard. Only a sample
    /// of the runs is tried against each.
    pub guards: BTreeMap<String, u64>,
    /// The steps that came in each rare situation.
    pub situations: BTreeMap<String, u64>,
}

/// [`Coverage`] by index, which is cheap to count in.
#[derive(Clone, Default)]
pub(super) struct Counts {
    crashes: [u64; CrashKind::VARIANTS.len()],
    faults: [u64; FaultKind::VARIANTS.len()],
    guards: BTreeMap<Guard, u64>,
    rarities: [u64; Rarity::VARIANTS.len()],
}

impl Counts {
    pub(super) fn note(&mut self, rarity: Rarity) {
        self.rarities[rarity as usize] += 1;
    }

    pub(super) fn note_guard(&mut self, guard: Guard) {
        *self.guards.entry(guard).or_default() += 1;
    }

    /// Counts a step that is about to be taken.
    pub(super) fn note_step(&mut self, setting: &Setting, state: &State, action: &Action) {
        // These steps are many, and none of them is rare.
        if matches!(action, Action::Effect(_, effect, None) if only_looks(*effect)) {
            return;
        }
        action.crash().into_iter().for_each(|crash| self.crashes[crash.kind() as usize] += 1);
        action.fault_kind().into_iter().for_each(|fault| self.faults[fault as usize] += 1);
        Rarity::of_step(setting, state, action).for_each(|it| self.note(it));
    }
}

impl From<&Counts> for Coverage {
    fn from(counts: &Counts) -> Self {
        fn named<T: ToString>(names: &[T], counts: &[u64]) -> BTreeMap<String, u64> {
            names.iter().map(T::to_string).zip(counts.iter().copied()).collect()
        }
        let mut faults = named(FaultKind::VARIANTS, &counts.faults);
        faults.extend(named(CrashKind::VARIANTS, &counts.crashes));
        let of_guards: Vec<_> =
            Guard::VARIANTS.iter().map(|it| counts.guards.get(it).copied().unwrap_or(0)).collect();
        Self {
            faults,
            guards: named(Guard::VARIANTS, &of_guards),
            situations: named(Rarity::VARIANTS, &counts.rarities),
        }
    }
}

impl Coverage {
    pub(super) fn add(&mut self, other: Self) {
        let pairs = [
            (&mut self.faults, other.faults),
            (&mut self.guards, other.guards),
            (&mut self.situations, other.situations),
        ];
        for (ours, theirs) in pairs {
            for (name, count) in theirs {
                let sum = ours.entry(name).or_default();
                *sum = sum.saturating_add(count);
            }
        }
    }
}
