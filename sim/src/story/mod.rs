//! Tells a run as a short numbered story, and describes the state that it ends in.

mod sentence;

use std::fmt::{self, Write};

use mountright_engine::{Guards, Step, Subject, TaskKind};

use crate::action::{Action, Work};
use crate::host::Health;
use crate::property::{Breach, Facts};
use crate::setting::{Setting, SubjectInfo};
use crate::state::State;
use crate::text::truth_and_belief;
use crate::words::Words;
use crate::world::Definition;

/// One step, with the states on either side.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Scene {
    pub(crate) before: State,
    pub(crate) action: Action,
    pub(crate) after: State,
}

pub(crate) struct Story<'a> {
    words: Words<'a>,
    text: String,
    lines: usize,
    telling: Telling,
}

/// A story with the states behind its words, from which a page can be made.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Telling {
    pub(crate) world: Definition,
    pub(crate) guards: Guards,
    pub(crate) start: State,
    pub(crate) passages: Vec<Passage>,
    pub(crate) breach: Option<Breach>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Passage {
    /// A numbered sentence, and the steps that it tells.
    Line(String, Vec<Scene>),
    Remark(String),
}

impl Telling {
    pub(crate) fn scenes(&self) -> impl Iterator<Item = &Scene> {
        self.passages.iter().flat_map(|passage| match passage {
            Passage::Line(_, scenes) => scenes.as_slice(),
            Passage::Remark(_) => &[],
        })
    }
}

/// The states would drown whatever is printed with them.
impl fmt::Debug for Telling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Telling").finish_non_exhaustive()
    }
}

impl Scene {
    fn step_of(&self, work: Work) -> Step {
        Step::clone(&self.before.operation_for(work).expect("it moved, so it ran").next)
    }

    /// The operation that went one step further, if that is all that happened.
    fn routine_work(&self) -> Option<Work> {
        if let Action::Effect(work, _, None) | Action::Finish(work) = self.action {
            Some(work)
        } else {
            None
        }
    }

    fn is_scan(&self) -> bool {
        use TaskKind::{ListPods, ListStages, ScanPod, ScanStage};
        self.routine_work().is_some_and(|work| {
            let failed =
                matches!(self.step_of(work), Step::Finished(report) if report.problem().is_some());
            [ListPods, ListStages, ScanPod, ScanStage].contains(&work.task) && !failed
        })
    }
}

impl<'a> Story<'a> {
    pub(crate) fn new(setting: &'a Setting, start: &State) -> Self {
        let telling = Telling {
            world: setting.world.clone(),
            guards: setting.config.guards,
            start: start.clone(),
            passages: Vec::new(),
            breach: None,
        };
        let mut story = Self { words: Words(setting), text: String::new(), lines: 0, telling };
        let running: Vec<_> = start.host.containers.keys().map(|pod| pod.as_str()).collect();
        if !running.is_empty() {
            story.remark(format_args!("At the start, these pods run: {}.", running.join(", ")));
        }
        story
    }

    /// One step in a sentence of its own, even if a story would pass over it.
    pub(crate) fn detail(setting: &'a Setting, scene: &Scene) -> String {
        let story = Self::new(setting, &scene.before);
        story.words.shorten(match scene.action.work() {
            Some(work) => story.work(scene, work),
            None => story.sentence(scene),
        })
    }

    pub(crate) fn telling(&self) -> Telling {
        self.telling.clone()
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }

    pub(crate) fn remark(&mut self, text: impl fmt::Display) {
        self.telling.passages.push(Passage::Remark(text.to_string().trim().into()));
        self.write(text);
    }

    fn write(&mut self, text: impl fmt::Display) {
        writeln!(self.text, "{text}").expect("a string takes any text");
    }

    /// Tells each run of steps of one operation in one line, and all scanning likewise.
    pub(crate) fn tell(&mut self, scenes: &[Scene]) {
        let go_together = |a: &Scene, b: &Scene| {
            let goes_on = matches!(
                (&a.action, &b.action),
                (Action::Effect(work, _, None), Action::Effect(next, ..) | Action::Finish(next)) if work == next
            );
            goes_on
                || (a.is_scan() && b.is_scan() && a.action.is_cleaners() == b.action.is_cleaners())
        };
        for line in scenes.chunk_by(go_together) {
            let Some(last) = line.last() else { continue };
            self.lines += 1;
            let (number, sentence) = (self.lines, self.words.shorten(self.sentence(last)));
            self.write(format_args!("{number:>4}. {sentence}."));
            self.telling.passages.push(Passage::Line(sentence, line.to_vec()));
        }
    }

    /// Ends with what is broken, and the state that breaks it.
    pub(crate) fn condemn(&mut self, (property, why): &Breach, state: &State) {
        let why = self.words.shorten(why.clone());
        self.write(format_args!("\nThis breaks {property}: {why}.\n"));
        self.telling.breach = Some((*property, why));
        self.describe(state);
    }

    /// The ground truth beside the engine's belief.
    pub(crate) fn describe(&mut self, state: &State) {
        let (words, setting) = (self.words, self.words.0);
        let claims = state.agent.claims(setting);
        let facts = state.facts(setting, &claims);
        let mut rows = Vec::new();
        for (id, info) in
            setting.subjects.iter().enumerate().filter(|(_, info)| info.dir().is_some())
        {
            let mut truth = truth_of(facts, info).to_owned();
            if let (Subject::Pod(uid), Some(pod)) = (&info.subject, info.pod) {
                truth +=
                    if state.cluster.is_active(pod) { "; pod wanted" } else { "; pod not wanted" };
                truth += if state.host.containers.contains_key(uid) { ", running" } else { "" };
            }
            rows.push([
                words.subject(id),
                truth,
                format!("{:?}", claims.beliefs[id]).to_lowercase(),
            ]);
        }
        for line in truth_and_belief(rows) {
            self.write(format_args!("      {line}"));
        }
        if setting.forms().any(|(_, form)| form.kind.is_attached()) {
            let (attached, in_use) =
                (words.list(state.cluster.attachments.keys()), words.list(&state.cluster.in_use));
            self.write(format_args!("      attached: {attached}   volumesInUse: {in_use}"));
        }
    }
}

/// What the host shows of a pod's folder or a volume.
pub(crate) fn truth_of(facts: Facts<'_>, info: &SubjectInfo) -> &'static str {
    match info.mount_point().and_then(|path| facts.host.mount_at(path)) {
        Some(mount) if mount.health != Health::Live => "mounted, dead",
        Some(mount) if mount.options.contains("ro") => "mounted read-only",
        Some(_) => "mounted",
        None if facts.has_trace(info) => "on disk",
        None => "absent",
    }
}
