//! The page for a recording. It has no ground truth and no causal chain: it shows what the host
//! answered, beside what the engine believes.

mod lanes;

use std::collections::{BTreeMap, BTreeSet};

use mountright_engine::recording::{Order, encode};
use mountright_engine::{Command, Input, Reconciler, Step, Subject};
use mountright_model::PodVolume;
use serde_json::{Value, json};

use crate::recording::{Engine, Happening, Names, Sight, answer, time};
use crate::{Error, Guard, Playback, Recording};

/// How many lines of the file are drawn, up to its end or the first difference.
const WINDOW: usize = 6000;
/// How many commands of one input, or operations under way, are told.
const MOST_TOLD: usize = 12;

#[derive(Clone, PartialEq, Eq)]
enum Actor {
    Watches,
    Reconciler,
    Faults,
    Operation(Subject),
}

/// One step, before its lanes are known.
struct Moment {
    actor: Actor,
    /// What it has in common with the steps that share its line.
    work: Option<String>,
    started: Vec<Subject>,
    busy: Vec<Subject>,
    json: Value,
}

struct Album<'a> {
    names: &'a Names,
    moments: Vec<Moment>,
    beliefs: BTreeMap<String, String>,
}

impl Recording {
    /// The replay as an HTML page that needs nothing else. Of a long recording, it shows the
    /// stretch before the first difference, or else before the end.
    pub fn to_html(&self, title: &str) -> Result<String, Error> {
        let (playback, names) = self.watch(&mut |_| {})?;
        let first = playback.lines.saturating_sub(WINDOW);
        let mut album = Album { names: &names, moments: Vec::new(), beliefs: BTreeMap::new() };
        let (drawn, _) = self.watch(&mut |sight| {
            if sight.line > first {
                album.add(&sight);
            }
        })?;
        let run = album.into_json(title, self.guards_off(), &drawn, first);
        Ok(super::assemble(title, &drawn.to_string(), &run))
    }
}

impl Album<'_> {
    fn add(&mut self, sight: &Sight<'_>) {
        let (actor, sentence, answer) = self.tell(sight);
        let is_kill = matches!(sight.happening, Happening::Kill);
        let engine = sight.engine.filter(|_| !is_kill);
        let (mut work, mut started, mut is_fault) = (None, Vec::new(), actor == Actor::Faults);
        match sight.happening {
            Happening::Start(commands) => started = starts(commands),
            Happening::Input { input, ended, commands } => {
                started = starts(commands);
                if let (Input::Finished(subject, report), Some(kind)) = (input, ended) {
                    work = Some(self.names.work(kind, subject));
                    is_fault = report.problem().is_some();
                }
            }
            Happening::Answer { kind, subject, .. } => work = Some(self.names.work(kind, subject)),
            Happening::Resume | Happening::Kill | Happening::Stop => {}
            Happening::Gap(_) | Happening::Unfit(_) => {}
        }
        let asked = match &actor {
            Actor::Operation(on) if matches!(sight.happening, Happening::Answer { .. }) => {
                Some(self.names.subject(on))
            }
            Actor::Operation(_) | Actor::Watches | Actor::Reconciler | Actor::Faults => None,
        };
        // An answer changes no belief until its operation reports.
        let is_news = asked.is_none() || self.moments.is_empty();
        let changes = if is_news { self.survey(engine) } else { Vec::new() };
        let json = json!({
            "sentence": sentence,
            "answer": answer,
            "asked": asked,
            "origin": format!("line {} of the file · {}", sight.line, time(sight.at)),
            "isCrash": is_kill,
            "isFault": is_fault,
            "causes": [],
            "changes": changes,
            "state": {"underWay": engine.map(|it| self.under_way(it)).unwrap_or_default()},
        });
        let busy = engine.iter().flat_map(|it| it.operations.keys().cloned()).collect();
        self.moments.push(Moment { actor, work, started, busy, json });
    }

    /// Who acts, what happens, and what comes of it.
    fn tell(&self, sight: &Sight<'_>) -> (Actor, String, Option<String>) {
        let names = self.names;
        let orders = |commands: &[Command]| {
            let orders = commands.iter().filter_map(|it| encode(&Order::from(it)).ok());
            list(orders.map(|it| names.order(&it)), commands.len())
        };
        match sight.happening {
            Happening::Start(all) => (Actor::Reconciler, "The engine starts".into(), orders(all)),
            Happening::Resume => {
                (Actor::Reconciler, "The replay takes up from a checkpoint".into(), None)
            }
            Happening::Input {
                input: Input::Finished(on, report),
                ended: Some(kind),
                commands,
            } => {
                let work = names.work(kind, on);
                let sentence = match report.problem() {
                    Some(problem) => format!("Failed: {work}: {problem}"),
                    None => format!("Done: {work}"),
                };
                (Actor::Operation(on.clone()), sentence, orders(commands))
            }
            Happening::Input { input, commands, .. } => {
                let is_event = matches!(input, Input::Event(_));
                let actor = if is_event { Actor::Watches } else { Actor::Reconciler };
                (actor, names.input(input).replacen("the", "The", 1), orders(commands))
            }
            Happening::Answer { subject, effect, outcome, .. } => {
                (Actor::Operation(subject.clone()), effect.to_string(), Some(answer(outcome)))
            }
            Happening::Kill => {
                let running = sight.engine.iter().flat_map(|it| it.operations.values());
                let steps = running.filter(|it| it.may_have_asked).map(|it| it.operation.next());
                let open: Vec<_> = steps.map(|it| format!("no answer to: {}", next(&it))).collect();
                let sentence = "CRASH: the run ends without a stop".into();
                (Actor::Faults, sentence, list(open.iter().cloned(), open.len()))
            }
            Happening::Stop => (Actor::Reconciler, "The engine stops".into(), None),
            Happening::Gap(why) => (Actor::Faults, format!("GAP in the recording: {why}"), None),
            Happening::Unfit(why) => {
                (Actor::Faults, format!("SKIPPED, since it does not fit this engine: {why}"), None)
            }
        }
    }

    fn under_way(&self, engine: &Engine) -> Vec<(String, String)> {
        let told = engine.operations.iter().take(MOST_TOLD).map(|(subject, it)| {
            let step = next(&it.operation.next());
            (self.names.work(it.operation.kind(), subject), format!("next: {step}"))
        });
        let untold = engine.operations.len().saturating_sub(MOST_TOLD);
        told.chain((untold > 0).then(|| ("others".into(), untold.to_string()))).collect()
    }

    /// Takes what the engine believes now, and returns the changes.
    fn survey(&mut self, engine: Option<&Engine>) -> Vec<Value> {
        let now = engine.into_iter().flat_map(|it| beliefs(&it.reconciler));
        let now = now.map(|(subject, belief)| (self.names.subject(&subject), belief)).collect();
        let before = std::mem::replace(&mut self.beliefs, now);
        let things: BTreeSet<_> = before.keys().chain(self.beliefs.keys()).collect();
        let changes = things.into_iter().map(|it| (it, before.get(it), self.beliefs.get(it)));
        let changes = changes.filter(|(_, old, new)| old != new);
        changes.map(|(name, old, new)| json!({"name": name, "old": old, "new": new})).collect()
    }

    fn into_json(mut self, title: &str, off: &[Guard], playback: &Playback, first: usize) -> Value {
        let lanes = self.place_in_lanes();
        let mut passages = Vec::new();
        if first > 1 {
            let left_out = format!("The first {first} lines of the file are replayed, not drawn.");
            passages.push(json!({"remark": left_out}));
        }
        let is_answer = |it: &Moment| !it.json["asked"].is_null();
        for line in self.moments.chunk_by(|a, b| is_answer(a) && a.work == b.work) {
            let Some(last) = line.last() else { continue };
            let mut sentence = last.json["sentence"].as_str().unwrap_or_default().to_owned();
            if let Some(work) = last.work.as_ref().filter(|_| is_answer(last)) {
                sentence = format!("In {work}: {sentence}");
            }
            passages.push(json!({"sentence": sentence, "steps": line.len()}));
        }
        let counts = playback.counts();
        let verdict = match &playback.difference {
            None if playback.passed() => ["No difference".into(), format!("in {counts}.")],
            None => ["Not confirmed:".into(), format!("only {counts} could be compared.")],
            Some(it) => {
                let (old, new) = (&it.recorded, &it.replayed);
                let detail = it.detail.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
                let both = format!("{}. Recorded: {old}. Replayed: {new}{detail}.", it.situation);
                passages.push(json!({"remark": format!("NOT AS RECORDED, {both}")}));
                [format!("First difference at line {} of the file,", it.line), both]
            }
        };
        json!({
            "title": title,
            "recording": {"passed": playback.passed(), "verdict": verdict},
            "without": off.iter().map(Guard::to_string).collect::<Vec<_>>(),
            "lanes": lanes,
            "passages": passages,
            "start": {"state": {"underWay": [], "busy": []}, "changes": []},
            "steps": self.moments.into_iter().map(|it| it.json).collect::<Vec<_>>(),
        })
    }
}

/// What is wanted or left over, each with the engine's belief and what it waits for.
fn beliefs(reconciler: &Reconciler) -> BTreeMap<Subject, String> {
    let mut notes = BTreeMap::new();
    let note = |why: Option<_>| why.map_or("; ready".into(), |why| format!("; {why}"));
    for pod in reconciler.pods().filter_map(|uid| reconciler.pod(uid)) {
        let Some(mut status) = reconciler.pod_status(&pod.uid) else { continue };
        notes.insert(Subject::Pod(pod.uid.clone()), note(status.hindrance));
        for (name, volume) in &pod.volumes {
            let (PodVolume::Resolved(spec), Some(it)) = (volume, status.volumes.remove(name))
            else {
                continue;
            };
            notes.insert(Subject::Slot(spec.slot(&pod.uid)), note(it.hindrance));
            notes.extend(spec.stage_folder().map(|it| (Subject::Stage(it), String::new())));
        }
    }
    let leftovers = reconciler.leftovers().into_iter();
    let places = leftovers.filter(|(it, _)| !matches!(it, Subject::PodList | Subject::StageList));
    notes.extend(places.map(|(subject, why)| (subject, format!("; not wanted; {why}"))));
    for (subject, note) in &mut notes {
        note.insert_str(0, &format!("{:?}", reconciler.belief(subject)).to_lowercase());
    }
    notes
}

fn starts(commands: &[Command]) -> Vec<Subject> {
    let subject = |it: &_| if let Command::Start(it) = it { Some(it.subject()) } else { None };
    commands.iter().filter_map(subject).collect()
}

fn next(step: &Step) -> String {
    match step {
        Step::Perform(effect) => effect.to_string(),
        Step::Finished(_) => "report to the reconciler".into(),
    }
}

/// The first few of `count` items, if there are any.
fn list(items: impl Iterator<Item = String>, count: usize) -> Option<String> {
    let rest = (count > MOST_TOLD).then(|| format!("and {} more", count - MOST_TOLD));
    (count > 0).then(|| items.take(MOST_TOLD).chain(rest).collect::<Vec<_>>().join("; "))
}
