//! Turns a counterexample into the fewest and plainest steps that replay it exactly.

use mountright_engine::Guard;

use super::Scenario;
use super::player::{RUN_UNTIL, Run, Strictness, setting_of};
use crate::action::Action;
use crate::condition::Statement;
use crate::plot::{Plot, SETTLE};
use crate::property::breaches;
use crate::search::{Packed, Space};
use crate::setting::Setting;
use crate::start::initial_state;
use crate::words::Words;
use crate::{Property, Violation, World};

/// Beyond this many steps, finding the fewest that imply the others takes too long.
const MOST_STEPS_TO_CONDENSE: usize = 300;

/// The scenario that names each of `actions`.
fn verbatim(
    setting: &Setting,
    without: &[Guard],
    property: Property,
    actions: &[Action],
) -> Scenario {
    let steps = actions.iter().map(|action| Words(setting).step(action));
    let steps = steps.chain(property.is_liveness().then(|| SETTLE.to_owned())).collect();
    let world = World(setting.world.clone());
    Scenario(Plot::new(&setting.world.name, world, without.to_vec(), steps, Some(property)))
}

/// The scenario in which `actions` break `property`, and its story.
pub(crate) fn counterexample(
    world: &World,
    without: &[Guard],
    property: Property,
    actions: &[Action],
) -> Violation {
    condensed(world, without, property, actions)
        .unwrap_or_else(|| transcribed(world, without, property, actions))
}

/// With every step named.
fn transcribed(
    world: &World,
    without: &[Guard],
    property: Property,
    actions: &[Action],
) -> Violation {
    let scenario = verbatim(&setting_of(world, without), without, property, actions);
    let story =
        scenario.replay().map_or_else(|error| error.to_string(), |replay| replay.transcript);
    Violation { property, steps: actions.len(), story, scenario, lead: None }
}

/// In the fewest steps, if they are few enough and break `property` by themselves.
fn condensed(
    world: &World,
    without: &[Guard],
    property: Property,
    actions: &[Action],
) -> Option<Violation> {
    let setting = setting_of(world, without);
    let mut scenario = verbatim(&setting, without, property, actions);
    let mut space = Space::new(&setting);
    let start = space.pack(&initial_state(&setting));
    let mut writer = Writer { space, start, property, length: actions.len() };
    let mut steps = scenario.0.steps;
    if steps.len() > MOST_STEPS_TO_CONDENSE || writer.reproduce(&steps).is_none() {
        return None;
    }

    // A step that is bound to happen can go if the others imply it.
    let mut is_implicit: Vec<bool> =
        actions.iter().map(|action| action.actor().is_some()).collect();
    let mut at = 0;
    while at < is_implicit.len() {
        let mut fewer = steps.clone();
        fewer.remove(at);
        if is_implicit[at] && writer.reproduce(&fewer).is_some() {
            steps = fewer;
            is_implicit.remove(at);
        } else {
            at += 1;
        }
    }
    for at in (0..is_implicit.len()).filter(|at| is_implicit[*at]) {
        writer.say_as_condition(&mut steps, at);
    }

    let replay = writer.reproduce(&steps)?.retell(&writer.space);
    scenario.0.steps = steps;
    Some(Violation {
        property,
        steps: replay.steps,
        story: replay.transcript,
        scenario,
        lead: None,
    })
}

struct Writer<'a> {
    space: Space<'a>,
    start: Packed,
    property: Property,
    length: usize,
}

impl Writer<'_> {
    fn play(&mut self, steps: &[String]) -> Option<Run> {
        Run::play(&mut self.space, self.start, steps, Some(self.property), Strictness::Exact).ok()
    }

    /// The run of `steps`, if it breaks the property and is no longer than the counterexample.
    fn reproduce(&mut self, steps: &[String]) -> Option<Run> {
        let run = self.play(steps).filter(|run| run.path.len() <= self.length)?;
        let at_end = breaches(self.space.setting, &self.space.unpack(run.end()));
        let mut broken = at_end
            .into_iter()
            .map(|(property, _)| property)
            .chain(run.missed.iter().map(|(it, _)| *it));
        broken.any(|property| property == self.property).then_some(run)
    }

    /// Prefers "run until data is staged" to the effect that makes it so.
    fn say_as_condition(&mut self, steps: &mut [String], at: usize) {
        let (Some(before), Some(after)) = (self.play(&steps[..at]), self.play(&steps[..=at]))
        else {
            return;
        };
        let setting = self.space.setting;
        for statement in Statement::all(setting) {
            if statement.holds(self.space.facts(after.end()))
                && !statement.holds(self.space.facts(before.end()))
            {
                let exact = std::mem::replace(
                    &mut steps[at],
                    format!("{RUN_UNTIL}{}", statement.phrase(setting)),
                );
                if self.reproduce(steps).is_some() {
                    return;
                }
                steps[at] = exact;
            }
        }
    }
}
