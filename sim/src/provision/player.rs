//! Plays a scenario's steps, and tells the story.
//!
//! Before each step, the well-behaved actors run for the fewest moves that make it possible. So a
//! file names only what matters.

use std::convert::Infallible;
use std::fmt::Write;
use std::ops::ControlFlow;

use super::action::Action;
use super::search::{Ending, Search};
use super::space::{Edge, Space, State};
use super::world::Definition;
use crate::Property;
use crate::plot::SETTLE;
use crate::property::Breach;
use crate::search::Scope;
use crate::setting::Freedom;

/// What a scenario showed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Replay {
    /// The run as a numbered story, and how it ended.
    pub transcript: String,
    /// How many steps of the world it took.
    pub steps: usize,
    /// The property that it broke, which ended it.
    pub broken: Option<Property>,
}

pub(super) struct Run {
    start: State,
    pub(super) path: Vec<Edge>,
    cycle: Vec<Edge>,
    pub(super) breach: Option<Breach>,
    /// The steps that could not happen, each with the length of the path before it.
    pub(super) impossible: Vec<(usize, String)>,
}

fn settle(space: &mut Space<'_>, from: State) -> Ending {
    let go_on = |_: &Space<'_>, _, _| ControlFlow::<Infallible>::Continue(());
    let Ok(ending) = Search::new(from, Scope::Undisturbed).run(space, go_on);
    ending
}

/// The world's first state, and the first of its `start` actions that could not be done.
fn begin(space: &mut Space<'_>) -> (State, Option<String>) {
    let (mut state, mut impossible) = (space.origin(), None);
    for action in &space.world.start {
        match space.after(state, *action) {
            Some(next) => state = settle(space, next).stem.last().map_or(next, |it| it.target),
            None => impossible = impossible.or(Some(format!("cannot start with `{action}`"))),
        }
    }
    (state, impossible)
}

pub(super) fn first_state(space: &mut Space<'_>) -> State {
    begin(space).0
}

pub(super) fn check_start(world: &Definition) -> Result<(), String> {
    begin(&mut Space::new(world, &[], Freedom::Budgeted)).1.map_or(Ok(()), Err)
}

impl Run {
    pub(super) fn play(space: &mut Space<'_>, steps: &[String]) -> Self {
        let start = first_state(space);
        let mut run = Self { start, path: vec![], cycle: vec![], breach: None, impossible: vec![] };
        for step in steps {
            let here = run.path.last().map_or(start, |it| it.target);
            let mut missed = None;
            if step == SETTLE {
                let Ending { breach, stem, cycle } = settle(space, here);
                run.path.extend(stem);
                (missed, run.cycle) = (breach, cycle);
            } else if let Some(path) = reach(space, here, step) {
                run.path.extend(path);
            } else {
                run.impossible.push((run.path.len(), step.clone()));
            }
            if let Some(at) = run.path.iter().position(|it| space.breach(it.target).is_some()) {
                run.path.truncate(at + 1);
                missed = space.breach(run.path[at].target).cloned();
            }
            run.breach = missed;
            if run.breach.is_some() {
                break;
            }
        }
        run
    }

    pub(super) fn retell(&self, space: &Space<'_>) -> Replay {
        let (mut text, mut before) = (String::new(), self.start);
        let passed_over = |text: &mut String, at| {
            for (_, step) in self.impossible.iter().filter(|(after, _)| *after == at) {
                let _ = writeln!(text, "      `{step}` cannot happen with these guards.");
            }
        };
        for (at, edge) in self.path.iter().chain(&self.cycle).enumerate() {
            passed_over(&mut text, at);
            if at == self.path.len() {
                text += "\nThen, over and over:\n\n";
            }
            let action = space.action(edge.action);
            let answer = if let Action::Call(_, _, call, None) = action {
                Some(space.truth(before).clone().answer(space.world, call))
            } else {
                None
            };
            let _ = writeln!(text, "{:4}. {}", at + 1, action.sentence(space.world, answer));
            before = edge.target;
        }
        passed_over(&mut text, self.path.len() + self.cycle.len());
        text += &match &self.breach {
            Some((property, why)) => format!("\nThis breaks {property}: {why}.\n"),
            None => "\nNo property is broken.\n".into(),
        };
        Replay {
            transcript: text,
            steps: self.path.len(),
            broken: self.breach.as_ref().map(|it| it.0),
        }
    }
}

/// The shortest undisturbed way to take the step that has these words.
fn reach(space: &mut Space<'_>, from: State, words: &str) -> Option<Vec<Edge>> {
    let (last, mut path) =
        Search::new(from, Scope::Undisturbed).grow(space, |space, _, edges, _| {
            let found = edges.iter().find(|it| space.action(it.action).words(space.world) == words);
            found.map_or(ControlFlow::Continue(()), |it| ControlFlow::Break(*it))
        })?;
    path.push(last);
    Some(path)
}
