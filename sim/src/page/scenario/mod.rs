//! The page for a scenario: each step with its causes, and the engine's belief beside the truth.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use strum::VariantArray;

use super::causes::{self, Causes};
use super::lanes::Lane;
use super::{assemble, footprint};
use crate::inspect::{self, Change, Inventory};
use crate::setting::{Freedom, Setting};
use crate::state::State;
use crate::story::{Passage, Scene, Story, Telling};
use crate::{Guard, Replay};

impl Replay {
    /// The run as an HTML page that needs nothing else: a lane per actor, the steps that the
    /// violation rests on, and at each step the engine's belief beside the truth.
    pub fn to_html(&self, title: &str) -> String {
        let setting = self.telling.setting();
        let run = Run::new(&setting, &self.telling).to_json(self, title);
        assemble(title, &self.transcript, &run)
    }
}

impl Telling {
    fn setting(&self) -> Setting {
        Setting::new(self.world.clone(), self.guards, Freedom::Scripted)
            .expect("every world is valid")
    }
}

struct Run<'a> {
    setting: &'a Setting,
    telling: &'a Telling,
    steps: Vec<(&'a Scene, Vec<Change>)>,
    causes: Causes,
    lanes: Vec<Lane>,
}

impl<'a> Run<'a> {
    fn new(setting: &'a Setting, telling: &'a Telling) -> Self {
        let (mut steps, mut before) = (Vec::new(), Inventory::of(setting, &telling.start));
        let mut lanes = BTreeSet::from(Lane::STANDING);
        let busy = |state: &'a State| state.running.iter().map(|it| Lane::of_work(it.work()));
        lanes.extend(busy(&telling.start));
        for scene in telling.scenes() {
            let after = Inventory::of(setting, &scene.after);
            steps.push((scene, before.changes(setting, &after)));
            before = after;
            lanes.extend(busy(&scene.after));
        }
        let causes = causes::trace(setting, &steps, telling.breach.as_ref());
        Self { setting, telling, steps, causes, lanes: lanes.into_iter().collect() }
    }

    fn to_json(&self, replay: &Replay, title: &str) -> Value {
        let (setting, telling) = (self.setting, self.telling);
        let off = Guard::VARIANTS.iter().filter(|guard| !telling.guards.has(**guard));
        let lanes =
            self.lanes.iter().map(|it| json!({"name": it.name(setting), "kind": it.kind()}));
        let passages = telling.passages.iter().map(|passage| match passage {
            Passage::Remark(text) => json!({"remark": text}),
            Passage::Line(sentence, scenes) => json!({"sentence": sentence, "steps": scenes.len()}),
        });
        let breach = telling.breach.as_ref().map(|(property, why)| {
            json!({
                "property": property,
                "why": why,
                "isLiveness": property.is_liveness(),
                "causes": self.causes.last,
            })
        });
        let at_first =
            Inventory::default().changes(setting, &Inventory::of(setting, &telling.start));
        json!({
            "title": title,
            "world": telling.world.name,
            "about": telling.world.about,
            "without": off.map(Guard::to_string).collect::<Vec<_>>(),
            "breach": breach,
            "broken": replay.broken,
            "unmet": replay.unmet_expectations,
            "lanes": lanes.collect::<Vec<_>>(),
            "passages": passages.collect::<Vec<_>>(),
            "start": {"state": self.state(&telling.start), "changes": at_first},
            "steps": (0..self.steps.len()).map(|at| self.step(at)).collect::<Vec<_>>(),
        })
    }

    fn step(&self, at: usize) -> Value {
        let (scene, changes) = &self.steps[at];
        let started =
            footprint::started(self.setting, scene).map(|id| self.position(Lane::Operations(id)));
        json!({
            "sentence": Story::detail(self.setting, scene),
            "answer": inspect::answer(self.setting, scene),
            "lane": self.position(Lane::of(&scene.action)),
            "isCrash": scene.action.crash().is_some(),
            "isFault": scene.action.fault_kind().is_some(),
            "started": started.collect::<Vec<_>>(),
            "onChain": self.causes.chain.contains(&at),
            "causes": self.causes.direct[at],
            "changes": changes,
            "state": self.state(&scene.after),
        })
    }

    fn state(&self, state: &State) -> Value {
        let busy = state.running.iter().map(|it| self.position(Lane::of_work(it.work())));
        json!({
            "rows": inspect::compare(self.setting, state),
            "underWay": inspect::under_way(self.setting, state),
            "busy": busy.collect::<Vec<_>>(),
        })
    }

    fn position(&self, lane: Lane) -> usize {
        self.lanes.binary_search(&lane).expect("an operation runs before it moves")
    }
}
