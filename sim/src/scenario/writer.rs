//! Turns a counterexample into the fewest and plainest steps that replay it exactly.

use mountright_engine::Guard;

use super::Scenario;
use super::player::{RUN_UNTIL, Run, SETTLE, Strictness, setting_of};
use crate::action::Action;
use crate::condition::Statement;
use crate::property::breaches;
use crate::search::{Packed, Space};
use crate::start::initial_state;
use crate::words::Words;
use crate::{Property, World};

/// The scenario in which `actions` break `property`, and its story.
pub(crate) fn counterexample(
    world: &World,
    without: &[Guard],
    property: Property,
    actions: &[Action],
) -> (Scenario, String) {
    let mut scenario = Scenario {
        origin: world.name().into(),
        world: world.clone(),
        without: without.to_vec(),
        steps: Vec::new(),
        breaks: Some(property),
        written_without: without.to_vec(),
    };
    let setting = setting_of(world, without);
    let mut space = Space::new(&setting);
    let start = space.pack(&initial_state(&setting));
    let mut writer = Writer { space, start, property, length: actions.len() };

    let mut steps: Vec<String> =
        actions.iter().map(|action| Words(&setting).step(action)).collect();
    steps.extend(property.is_liveness().then(|| SETTLE.to_owned()));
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

    let run = writer.reproduce(&steps).expect("a counterexample's own steps reproduce it");
    let story = run.retell(&writer.space, Some(property)).transcript;
    scenario.steps = steps;
    (scenario, story)
}

struct Writer<'a> {
    space: Space<'a>,
    start: Packed,
    property: Property,
    length: usize,
}

impl Writer<'_> {
    fn play(&mut self, steps: &[String]) -> Option<Run> {
        Run::play(&mut self.space, self.start, steps, Strictness::Exact).ok()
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
