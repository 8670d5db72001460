//! In which lane each step of a recording is drawn.

use std::collections::{BTreeMap, BTreeSet};

use mountright_engine::Subject;
use serde_json::{Value, json};

use super::{Actor, Album, Moment};

/// With more subjects than this, operations share lanes.
const MOST_LANES: usize = 20;

impl Album<'_> {
    /// Gives each step its lanes, and returns them all.
    pub(super) fn place_in_lanes(&mut self) -> Vec<Value> {
        let subjects: BTreeSet<_> = self.moments.iter().flat_map(Moment::subjects).collect();
        let is_shared = subjects.len() > MOST_LANES;
        let (mut held, mut names) = (BTreeMap::new(), Vec::new());
        if is_shared {
            names.extend((1..=MOST_LANES).map(|number| format!("operation {number}")));
        } else {
            names.extend(subjects.iter().map(|it| self.names.subject(it)));
            held.extend(subjects.into_iter().cloned().zip(0..));
        }
        let lane = |name: &str, kind: &str| json!({"name": name, "kind": kind});
        let mut lanes = vec![lane("watches", "watches"), lane("reconciler", "reconciler")];
        let first = lanes.len();
        lanes.extend(names.iter().map(|name| lane(name, "operations")));
        lanes.push(lane("faults", "faults"));

        for moment in &mut self.moments {
            for subject in moment.subjects() {
                if !held.contains_key(subject) {
                    let free = (0..MOST_LANES).find(|at| !held.values().any(|it| it == at));
                    held.insert(subject.clone(), free.unwrap_or(held.len() % MOST_LANES));
                }
            }
            let all =
                |of: &[Subject]| of.iter().map(|it| first + held[it]).collect::<BTreeSet<_>>();
            moment.json["started"] = json!(all(&moment.started));
            moment.json["state"]["busy"] = json!(all(&moment.busy));
            moment.json["lane"] = json!(match &moment.actor {
                Actor::Watches => 0,
                Actor::Reconciler => 1,
                Actor::Operation(subject) => first + held[subject],
                Actor::Faults => lanes.len() - 1,
            });
            held.retain(|subject, _| !is_shared || moment.busy.binary_search(subject).is_ok());
        }
        lanes
    }
}

impl Moment {
    fn subjects(&self) -> impl Iterator<Item = &Subject> {
        let own = if let Actor::Operation(subject) = &self.actor { Some(subject) } else { None };
        own.into_iter().chain(&self.busy)
    }
}
