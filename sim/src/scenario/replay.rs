//! What a run that has been played comes to: the properties that it breaks, and its story.

use super::player::Run;
use crate::Property;
use crate::property::{Breach, breaches, unmet_goals};
use crate::search::{Edge, Packed, Space};
use crate::story::{Scene, Story, Telling};

/// What a scenario showed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Replay {
    /// The run as a numbered story, and how it ended.
    pub transcript: String,
    /// How many steps of the world it took.
    pub steps: usize,
    /// The properties that it broke, the gravest first.
    pub broken: Vec<Property>,
    /// The `expect` steps that did not hold.
    pub unmet_expectations: Vec<String>,
    pub(crate) telling: Telling,
}

impl Replay {
    /// Whether every property and every expectation held.
    pub fn passed(&self) -> bool {
        self.broken.is_empty() && self.unmet_expectations.is_empty()
    }
}

impl Run {
    pub(super) fn scenes(space: &Space<'_>, mut at: Packed, edges: &[Edge]) -> Vec<Scene> {
        let scene = |edge: &Edge| Scene {
            before: space.unpack(std::mem::replace(&mut at, edge.target)),
            action: space.action(edge.action).clone(),
            after: space.unpack(edge.target),
        };
        edges.iter().map(scene).collect()
    }

    /// The first breach of each property, with the length of the path that leads to it.
    fn breaches(&self, space: &Space<'_>) -> Vec<(usize, Breach)> {
        let mut found = Vec::<(usize, Breach)>::new();
        let states = [self.start].into_iter().chain(self.path.iter().map(|edge| edge.target));
        for (length, state) in states.enumerate() {
            for breach in breaches(space.setting, &space.unpack(state)) {
                if found.iter().all(|(_, (known, _))| *known != breach.0) {
                    found.push((length, breach));
                }
            }
        }
        if let Some((property, _)) = &self.missed {
            let mut goals = unmet_goals(space.setting, &space.unpack(self.end())).into_iter();
            found.extend(
                goals
                    .find(|(missed, _)| missed == property)
                    .map(|breach| (self.path.len(), breach)),
            );
        }
        found
    }

    /// Tells the run up to the breach of the featured property, or else of the gravest property, or
    /// to its end.
    pub(super) fn retell(&self, space: &Space<'_>) -> Replay {
        let mut found = self.breaches(space);
        found.sort_by_key(|(length, (it, _))| (Some(*it) != self.featured, it.is_omen(), *length));
        let length = found.first().map_or(self.path.len(), |(length, _)| *length);
        let scenes = Self::scenes(space, self.start, &self.path[..length]);
        let end =
            scenes.last().map_or_else(|| space.unpack(self.start), |scene| scene.after.clone());

        let mut story = Story::new(space.setting, &space.unpack(self.start));
        let mut told = 0;
        for (at, remark) in self.remarks.iter().filter(|(at, _)| *at <= length) {
            story.tell(&scenes[std::mem::replace(&mut told, *at)..*at]);
            story.remark(format_args!("      {remark}"));
        }
        story.tell(&scenes[told..]);
        match (found.first(), &self.missed) {
            (Some((_, breach)), Some((_, cycle))) if breach.0.is_liveness() => {
                story.remark(if cycle.is_empty() {
                    "Nothing more happens."
                } else {
                    "Then, over and over:"
                });
                story.tell(&Self::scenes(space, self.end(), cycle));
                story.condemn(breach, &end);
            }
            (Some((_, breach)), _) => story.condemn(breach, &end),
            (None, _) => {
                story.remark("\nNo property is broken.\n");
                story.describe(&end);
            }
        }
        Replay {
            telling: story.telling(),
            transcript: story.into_text(),
            steps: length,
            broken: found.into_iter().map(|(_, (property, _))| property).collect(),
            unmet_expectations: self.unmet_expectations.clone(),
        }
    }
}
