//! Running the engine until it has nothing more to do.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use mountright_engine::{Command, Config, Input, Operation, Reconciler, Report, Subject, TaskKind};
use mountright_model::Event;

use super::hands::Hands;
use crate::daemon::Lifetime;
use crate::daemon::timers::Timers;
use crate::launch::launch;

type Finished = (Subject, Report);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manner {
    /// Only operations that read are run.
    Rehearse,
    Apply,
}

pub(super) struct Pass {
    pub(super) reconciler: Reconciler,
    /// The operations that succeeded or were rehearsed, in order.
    pub(super) done: Vec<(Subject, TaskKind)>,
    pub(super) running: BTreeMap<Subject, TaskKind>,
    pub(super) hands: Arc<Hands>,
    manner: Manner,
    patience: Duration,
    timers: Timers,
    reports: (Sender<Finished>, Receiver<Finished>),
}

impl Pass {
    /// Returns once the root is scanned. Each wait for operations lasts no longer than `patience`.
    pub(super) fn scan(config: Config, hands: Hands, manner: Manner, patience: Duration) -> Self {
        let (reconciler, commands) = Reconciler::start(config);
        let mut pass = Self {
            reconciler,
            done: Vec::new(),
            running: BTreeMap::new(),
            hands: hands.into(),
            manner,
            patience,
            timers: Timers::new(Lifetime::Once(patience)),
            reports: mpsc::channel(),
        };
        pass.obey(commands);
        pass.settle();
        pass
    }

    /// What this starts is not heard of again until [`Self::settle`].
    pub(super) fn learn(&mut self, events: Vec<Event>) {
        events.into_iter().for_each(|event| self.feed(Input::Event(event)));
    }

    pub(super) fn settle(&mut self) {
        let end = Instant::now().checked_add(self.patience);
        while !self.running.is_empty() || self.timers.next_deadline().is_some() {
            let now = Instant::now();
            if end.is_some_and(|end| end <= now) {
                return;
            } else if let Some(subject) = self.timers.pop_due(now) {
                self.feed(Input::TimerFired(subject));
                continue;
            }
            let next = end.into_iter().chain(self.timers.next_deadline()).min();
            let wait = next.map_or(Duration::MAX, |next| next.saturating_duration_since(now));
            let Ok((subject, report)) = self.reports.1.recv_timeout(wait) else { continue };
            let kind = self.running.remove(&subject).filter(|_| report.problem().is_none());
            self.done.extend(kind.map(|kind| (subject.clone(), kind)));
            self.feed(Input::Finished(subject, report));
        }
    }

    fn feed(&mut self, input: Input) {
        let commands = self.reconciler.handle(input);
        self.obey(commands);
    }

    fn obey(&mut self, commands: Vec<Command>) {
        for command in commands {
            match command {
                Command::Start(operation) => self.start(operation),
                Command::SetTimer(subject, pace) => self.timers.set(subject, pace, Instant::now()),
                Command::ClearTimer(subject) => self.timers.clear(&subject),
                Command::Notice(_) | _ => {}
            }
        }
    }

    fn start(&mut self, operation: Operation) {
        let (subject, hands, sender) =
            (operation.subject(), self.hands.clone(), self.reports.0.clone());
        self.running.insert(subject.clone(), operation.kind());
        let finish = move |subject, report| {
            let _ = sender.send((subject, report));
        };
        match operation.rehearsal().filter(|_| self.manner == Manner::Rehearse) {
            Some(report) => finish(subject, report),
            None => launch(operation, move |effect| hands.perform(effect), finish),
        }
    }
}
