//! A world as a [`stateright::Model`], over plain states.

use stateright::{Model, Property as Claim};
use strum::VariantArray;

use crate::action::Cost;
use crate::property::{Property, breaches, unmet_goals};
use crate::setting::{MOST_SITUATIONS, Setting};
use crate::start::initial_state;
use crate::state::State;
use crate::words::Words;

/// A world for stateright's checkers and its Explorer. Get one from [`Check::model`](crate::Check::model).
///
/// Stateright cannot see cycles, so here a liveness property is judged only where nothing more is
/// bound to happen. Each situation to reach is a `sometimes` property.
#[derive(Debug)]
pub struct WorldModel {
    setting: Setting,
}

/// One step of a [`WorldModel`], and the state that it leads to.
#[derive(Clone, PartialEq, Eq)]
pub struct Transition {
    phrase: String,
    target: State,
}

impl std::fmt::Debug for Transition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.phrase)
    }
}

type Test = fn(&WorldModel, &State) -> bool;

/// Stateright takes plain functions, so there is one for each index.
macro_rules! by_index {
    ($function:ident: $($index:literal)*) => { [$($function::<$index> as Test),*] };
}

impl WorldModel {
    pub(crate) fn new(setting: Setting) -> Self {
        Self { setting }
    }
}

impl Model for WorldModel {
    type State = State;
    type Action = Transition;

    fn init_states(&self) -> Vec<State> {
        vec![initial_state(&self.setting)]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Transition>) {
        let successors = state.successors(&self.setting).into_iter();
        actions.extend(successors.map(|(action, target)| Transition {
            phrase: Words(&self.setting).step(&action),
            target,
        }));
    }

    fn next_state(&self, _: &State, action: Transition) -> Option<State> {
        Some(action.target)
    }

    fn properties(&self) -> Vec<Claim<Self>> {
        const SITUATIONS: [&str; MOST_SITUATIONS] = [
            "reach-1", "reach-2", "reach-3", "reach-4", "reach-5", "reach-6", "reach-7", "reach-8",
        ];
        let holds: [Test; Property::VARIANTS.len()] =
            by_index!(holds: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14);
        let reaches: [Test; MOST_SITUATIONS] = by_index!(reaches: 0 1 2 3 4 5 6 7);
        let always = Property::VARIANTS
            .iter()
            .zip(holds)
            .map(|(property, test)| Claim::always(property.into(), test));
        let sometimes =
            SITUATIONS.into_iter().zip(reaches).map(|(name, test)| Claim::sometimes(name, test));
        always.chain(sometimes.take(self.setting.situations.len())).collect()
    }
}

fn holds<const INDEX: usize>(WorldModel { setting }: &WorldModel, state: &State) -> bool {
    let property = Property::VARIANTS[INDEX];
    let broken = match property.is_liveness() {
        false => breaches(setting, state),
        true if state.is_at_rest(setting) => unmet_goals(setting, state),
        true => return true,
    };
    broken.iter().all(|(found, _)| *found != property)
}

fn reaches<const INDEX: usize>(WorldModel { setting }: &WorldModel, state: &State) -> bool {
    let (situation, claims) = (&setting.situations[INDEX], state.agent.claims(setting));
    let facts = state.facts(setting, &claims);
    situation.condition.holds(facts) && (!situation.needs_crash || state.budget.covers(Cost::Crash))
}
