//! Words for what a recording holds. What has none of its own is spelled out from its JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, UNIX_EPOCH};

use mountright_engine::recording::{decode, encode, is_placeholder};
use mountright_engine::{Input, Report, Subject, TaskKind};
use mountright_model::{
    Event, InnerName, ObjectName, Outcome, Pod, PodPhase, PodUid, PodVolume, StageFolder,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How many entries of a list are told.
const MOST_ENTRIES: usize = 8;

/// What people call the things that the engine knows by UID or digest.
#[derive(Default)]
pub(crate) struct Names {
    pods: BTreeMap<PodUid, ObjectName>,
    namesakes: BTreeMap<ObjectName, BTreeSet<PodUid>>,
    volumes: BTreeMap<StageFolder, InnerName>,
}

/// The recorded commands that have words.
#[derive(Deserialize)]
enum Told {
    Start(Subject, TaskKind),
    SetTimer(Subject, serde::de::IgnoredAny),
    ClearTimer(Subject),
}

impl Names {
    pub(super) fn learn(&mut self, pod: &Pod) {
        self.pods.insert(pod.uid.clone(), pod.name.clone());
        self.namesakes.entry(pod.name.clone()).or_default().insert(pod.uid.clone());
        for volume in pod.volumes.values() {
            let PodVolume::Resolved(spec) = volume else { continue };
            self.volumes.extend(spec.stage_folder().map(|folder| (folder, spec.inner.clone())));
        }
    }

    fn pod(&self, uid: &PodUid) -> String {
        match self.pods.get(uid) {
            None => format!("pod {uid}"),
            Some(name) if self.namesakes[name].len() > 1 => format!("pod {name} ({uid})"),
            Some(name) => format!("pod {name}"),
        }
    }

    pub(crate) fn subject(&self, subject: &Subject) -> String {
        if let Subject::Pod(pod) = subject {
            self.pod(pod)
        } else if let Subject::Slot(slot) = subject {
            format!("{} in {}", slot.inner, self.pod(&slot.pod))
        } else if let Subject::Stage(folder) = subject
            && let Some(name) = self.volumes.get(folder)
        {
            format!("shared volume {name}")
        } else {
            subject.to_string()
        }
    }

    /// An operation, as a noun phrase.
    pub(crate) fn work(&self, kind: TaskKind, subject: &Subject) -> String {
        format!("{kind} for {}", self.subject(subject))
    }

    /// An input, as a clause.
    pub(crate) fn input(&self, input: &Input) -> String {
        match input {
            Input::Event(event) => format!("the engine hears {}", self.event(event)),
            Input::Finished(on, it) => format!("the work on {} {}", self.subject(on), report(it)),
            Input::TimerFired(subject) => format!("the timer of {} fires", self.subject(subject)),
            _ => spell(input),
        }
    }

    #[expect(clippy::wildcard_enum_match_arm, reason = "any event can be spelled out")]
    fn event(&self, event: &Event) -> String {
        match event {
            Event::PodListed(_, pod) if pod.phase == PodPhase::Active => {
                format!("of {}", self.pod(&pod.uid))
            }
            Event::PodListed(_, pod) => format!("that {} is ending", self.pod(&pod.uid)),
            Event::PodUnlisted(_, pod) => format!("that {} is gone", self.pod(pod)),
            Event::SourceLoaded(source) => format!("that {source} has listed all its pods"),
            Event::SourceUnreadable(source) => format!("that {source} cannot be read in full"),
            Event::ObjectChanged(object) => format!("that {object} has changed"),
            Event::SubPathWanted(slot, part) => {
                let volume = self.subject(&Subject::Slot(slot.clone()));
                format!("that container {} needs a part of {volume}", part.container)
            }
            _ => format!("of {}", spell(event)),
        }
    }

    /// A recorded command, as a verb phrase.
    pub(crate) fn order(&self, order: &Value) -> String {
        match decode(order) {
            Ok(Told::Start(subject, kind)) => format!("start {}", self.work(kind, &subject)),
            Ok(Told::SetTimer(subject, _)) => {
                format!("set the timer of {}", self.subject(&subject))
            }
            Ok(Told::ClearTimer(on)) => format!("clear the timer of {}", self.subject(&on)),
            Err(_) => spell_json(order),
        }
    }
}

/// How an operation ended, as a verb phrase.
pub(super) fn report(report: &Report) -> String {
    report.problem().map_or_else(|| "succeeds".into(), |problem| format!("fails: {problem}"))
}

/// What the host answered.
pub(crate) fn answer(outcome: &Outcome) -> String {
    if let Outcome::Failed(error) = outcome {
        let detail = error.to_string();
        format!(
            "fails: {}",
            if is_placeholder(&detail) { error.kind().to_string() } else { detail }
        )
    } else if let Outcome::Entries(entries) = outcome {
        spell(&entries.iter().map(|entry| &entry.name).collect::<Vec<_>>())
    } else {
        spell(outcome)
    }
}

/// A line's time, in UTC.
pub(crate) fn time(millis: u64) -> String {
    /// No later time can be formatted.
    const END_OF_9999: u64 = 253_402_300_799_999;
    let time = UNIX_EPOCH + Duration::from_millis(millis.min(END_OF_9999));
    humantime::format_rfc3339_millis(time).to_string()
}

fn spell(value: &impl Serialize) -> String {
    encode(value).map_or_else(|error| error.to_string(), |value| spell_json(&value))
}

pub(super) fn spell_json(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            let mut told: Vec<_> = items.iter().take(MOST_ENTRIES).map(spell_json).collect();
            let untold = items.len() - told.len();
            told.extend((untold > 0).then(|| format!("and {untold} more")));
            format!("[{}]", told.join(", "))
        }
        Value::Object(fields) => {
            let told = fields.iter().map(|(name, it)| format!("{name} {}", spell_json(it)));
            told.collect::<Vec<_>>().join(", ")
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

/// `text` without the characters that a terminal would obey.
pub(super) fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
