//! The operations that the daemon has under way, and how far each is.

use std::collections::BTreeMap;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use mountright_engine::{Operation, Subject, TaskKind};
use mountright_model::{Effect, Outcome};

use super::Message;
use crate::Host;
use crate::launch::launch;
use crate::recorder::Recorder;

pub(super) struct Workers {
    pub(super) host: Arc<Host>,
    pub(super) sender: Sender<Message>,
    pub(super) recorder: Recorder,
    running: BTreeMap<Subject, Worker>,
}

pub(super) struct Worker {
    pub(super) kind: TaskKind,
    pub(super) started: Instant,
    progress: Arc<Mutex<Progress>>,
}

#[derive(Default)]
struct Progress {
    effect: Option<Effect>,
    feats: Vec<Feat>,
}

/// An effect that is counted and told of in its own right.
#[derive(Clone, Copy)]
pub(super) struct Feat {
    pub(super) kind: FeatKind,
    pub(super) took: Duration,
    pub(super) succeeded: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FeatKind {
    Growth,
    GroupChange,
}

impl Workers {
    pub(super) fn new(host: Host, sender: Sender<Message>, recorder: Recorder) -> Self {
        Self { host: Arc::new(host), sender, recorder, running: BTreeMap::new() }
    }

    /// Whatever happens, exactly one [`Message::Finished`] follows, unless a call hangs.
    pub(super) fn start(&mut self, operation: Operation) {
        let subject = operation.subject();
        let worker =
            Worker { kind: operation.kind(), started: Instant::now(), progress: Arc::default() };
        let (host, sender, progress) =
            (self.host.clone(), self.sender.clone(), worker.progress.clone());
        self.running.insert(subject.clone(), worker);

        let recorder = self.recorder.clone();
        let perform = move |effect: &Effect| {
            lock(&progress).effect = Some(effect.clone());
            recorder.asked(&subject, effect);
            let start = Instant::now();
            let outcome = host.perform(effect);
            lock(&progress).feats.extend(Feat::of(effect, &outcome, start.elapsed()));
            recorder.answered(&subject, &outcome);
            outcome
        };
        launch(operation, perform, move |subject, report| {
            let _ = sender.send(Message::Finished(subject, report));
        });
    }

    pub(super) fn finish(&mut self, subject: &Subject) -> Option<Worker> {
        self.running.remove(subject)
    }

    pub(super) fn running(&self) -> &BTreeMap<Subject, Worker> {
        &self.running
    }
}

impl Worker {
    /// What it is doing, as a phrase that completes "trying to …".
    pub(super) fn activity(&self) -> String {
        lock(&self.progress).effect.as_ref().map_or_else(|| "begin".to_owned(), Effect::to_string)
    }

    pub(super) fn feats(&self) -> Vec<Feat> {
        lock(&self.progress).feats.clone()
    }
}

impl Feat {
    fn of(effect: &Effect, outcome: &Outcome, took: Duration) -> Option<Self> {
        let kind = if matches!(effect, Effect::GrowFilesystem(_) | Effect::CsiExpand(..)) {
            FeatKind::Growth
        } else if matches!(effect, Effect::GrantGroup(..)) {
            FeatKind::GroupChange
        } else {
            return None;
        };
        let succeeded = !matches!(outcome, Outcome::Failed(_));
        (*outcome != Outcome::Unsupported).then_some(Self { kind, took, succeeded })
    }
}

fn lock(progress: &Mutex<Progress>) -> MutexGuard<'_, Progress> {
    progress.lock().unwrap_or_else(PoisonError::into_inner)
}
