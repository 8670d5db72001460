//! A world as a [`stateright::Model`], over plain states.

use std::collections::BTreeSet;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use stateright::{Model, Property as Claim};
use strum::VariantArray;

use crate::action::{Action, Cost};
use crate::inspect::{self, Agreement, Inventory};
use crate::property::{Breach, Properties, Property, breaches, unmet_goals};
use crate::setting::{MOST_SITUATIONS, Setting};
use crate::start::initial_state;
use crate::state::State;
use crate::story::{Scene, Story};
use crate::text::truth_and_belief;
use crate::words::Words;

/// A world for stateright's checkers and its Explorer. Get one from [`Check::model`](crate::Check::model).
///
/// Stateright cannot see cycles, so here a liveness property is judged only where nothing more is
/// bound to happen. Each situation to reach is a `sometimes` property, named by its own words.
#[derive(Debug)]
pub struct WorldModel {
    setting: Arc<Setting>,
}

/// One state of a [`WorldModel`]. Its `Debug` form is for people, since the Explorer shows that.
#[derive(Clone)]
pub struct Moment {
    /// The same for all states of a model, and so no part of their identity.
    setting: Arc<Setting>,
    state: State,
    /// Stateright asks about each property in turn.
    broken: OnceLock<Properties>,
}

impl PartialEq for Moment {
    fn eq(&self, other: &Self) -> bool {
        self.state == other.state
    }
}

impl Eq for Moment {}

impl Hash for Moment {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.state.hash(hasher);
    }
}

impl fmt::Debug for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { setting, state, .. } = self;
        let held = Inventory::default().changes(setting, &Inventory::of(setting, state));
        let held = held.into_iter().filter_map(|it| Some(format!("{}: {}", it.name, it.new?)));
        f.write_str(&self.summary())?;
        f.write_str(&section("The host and the cluster hold", held))?;
        // The Explorer takes two states for the same if they read the same.
        let digest = foldhash::fast::FixedState::default().hash_one(state);
        write!(f, "\nState {digest:016x}")
    }
}

impl Moment {
    fn breaches(&self) -> Vec<Breach> {
        let Self { setting, state, .. } = self;
        let mut broken = breaches(setting, state);
        if state.is_at_rest(setting) {
            broken.extend(unmet_goals(setting, state));
        }
        broken
    }

    /// What is broken, the engine's belief beside the truth, and what the engine is doing.
    fn summary(&self) -> String {
        let Self { setting, state, .. } = self;
        let mut text = String::new();
        for (property, why) in self.breaches() {
            text += &format!("This breaks {property}: {}.\n\n", Words(setting).shorten(why));
        }
        let rows = inspect::compare(setting, state).into_iter().map(|row| {
            let mark = match row.agreement {
                Agreement::Sound => "",
                Agreement::Behind => "  (behind)",
                Agreement::Wrong => "  (WRONG)",
            };
            [row.thing, row.truth, row.belief + mark]
        });
        text.extend(truth_and_belief(rows).into_iter().map(|line| line + "\n"));
        let under_way = inspect::under_way(setting, state).into_iter();
        text + &section("Under way", under_way.map(|(what, next)| format!("{what}; {next}")))
    }
}

/// A list under a heading, or nothing if it is empty.
fn section(heading: &str, items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let items: String = items.into_iter().map(|item| format!("  {item}\n")).collect();
    if items.is_empty() { items } else { format!("\n{heading}:\n{items}") }
}

/// Stateright's names must last for ever, so each distinct one is leaked, once.
fn lasting(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    names.get(name).copied().unwrap_or_else(|| {
        let leaked = &*String::leak(name.into());
        names.insert(leaked);
        leaked
    })
}

/// One step of a [`WorldModel`], and the state that it leads to.
#[derive(Clone, PartialEq, Eq)]
pub struct Transition {
    action: Action,
    target: Moment,
}

impl fmt::Debug for Transition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Words(&self.target.setting).step(&self.action))
    }
}

type Test = fn(&WorldModel, &Moment) -> bool;

/// Stateright takes plain functions, so there is one for each index.
macro_rules! by_index {
    ($function:ident: $($index:literal)*) => { [$($function::<$index> as Test),*] };
}

impl WorldModel {
    pub(crate) fn new(setting: Setting) -> Self {
        Self { setting: Arc::new(setting) }
    }

    fn moment(&self, state: State) -> Moment {
        Moment { setting: self.setting.clone(), state, broken: OnceLock::new() }
    }
}

impl Model for WorldModel {
    type State = Moment;
    type Action = Transition;

    fn init_states(&self) -> Vec<Moment> {
        vec![self.moment(initial_state(&self.setting))]
    }

    fn actions(&self, Moment { state, .. }: &Moment, actions: &mut Vec<Transition>) {
        let successors = state.successors(&self.setting).into_iter();
        actions.extend(
            successors.map(|(action, target)| Transition { action, target: self.moment(target) }),
        );
    }

    fn next_state(&self, _: &Moment, action: Transition) -> Option<Moment> {
        Some(action.target)
    }

    fn format_step(&self, from: &Moment, step: Transition) -> Option<String> {
        let setting = &*self.setting;
        let scene =
            Scene { before: from.state.clone(), action: step.action, after: step.target.state };
        let answer = inspect::answer(setting, &scene).map(|it| format!(" Answer: {it}."));
        let [before, after] = [&scene.before, &scene.after].map(|it| Inventory::of(setting, it));
        Some(format!(
            "{}.{}\n\n{}{}",
            Story::detail(setting, &scene),
            answer.unwrap_or_default(),
            self.moment(scene.after.clone()).summary(),
            section("This step changed", before.changes(setting, &after))
        ))
    }

    fn properties(&self) -> Vec<Claim<Self>> {
        let holds: [Test; Property::VARIANTS.len()] =
            by_index!(holds: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
        let reaches: [Test; MOST_SITUATIONS] = by_index!(reaches: 0 1 2 3 4 5 6 7);
        let always = Property::VARIANTS
            .iter()
            .zip(holds)
            .map(|(property, test)| Claim::always(property.into(), test));
        let situations = self.setting.world.reach.iter().zip(reaches);
        always.chain(situations.map(|(name, test)| Claim::sometimes(lasting(name), test))).collect()
    }
}

fn holds<const INDEX: usize>(_: &WorldModel, moment: &Moment) -> bool {
    let broken = moment.broken.get_or_init(|| Properties::of(moment.breaches()));
    !broken.contains(Property::VARIANTS[INDEX])
}

fn reaches<const INDEX: usize>(_: &WorldModel, Moment { setting, state, .. }: &Moment) -> bool {
    let (situation, claims) = (&setting.situations[INDEX], state.agent.claims(setting));
    let facts = state.facts(setting, &claims);
    situation.condition.holds(facts) && (!situation.needs_crash || state.budget.covers(Cost::Crash))
}
