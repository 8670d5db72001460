//! Running operations, each on a thread of its own. A pool could be used up by calls that hang.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Instant;

use mountright_engine::{Operation, Report, Step, Subject, TaskKind};
use mountright_model::{Effect, Outcome};

use super::Message;
use crate::Host;
use crate::recorder::Recorder;

pub(super) struct Workers {
    host: Arc<Host>,
    sender: Sender<Message>,
    pub(super) recorder: Recorder,
    running: BTreeMap<Subject, Worker>,
}

pub(super) struct Worker {
    pub(super) kind: TaskKind,
    pub(super) started: Instant,
    effect: Arc<Mutex<Option<Effect>>>,
}

impl Workers {
    pub(super) fn new(host: Host, sender: Sender<Message>, recorder: Recorder) -> Self {
        Self { host: Arc::new(host), sender, recorder, running: BTreeMap::new() }
    }

    /// Whatever happens, exactly one [`Message::Finished`] follows, unless a call hangs.
    pub(super) fn start(&mut self, operation: Operation) {
        let subject = operation.subject();
        let worker =
            Worker { kind: operation.kind(), started: Instant::now(), effect: Arc::default() };
        let (host, sender, current) =
            (self.host.clone(), self.sender.clone(), worker.effect.clone());
        self.running.insert(subject.clone(), worker);

        let recorder = self.recorder.clone();
        let work = move || {
            let subject = operation.subject();
            let report = drive(operation, |effect| {
                *current.lock().unwrap_or_else(PoisonError::into_inner) = Some(effect.clone());
                recorder.asked(&subject, effect);
                let outcome = host.perform(effect);
                recorder.answered(&subject, &outcome);
                outcome
            });
            let _ = sender.send(Message::Finished(subject, report));
        };
        if let Err(error) = thread::Builder::new().spawn(work) {
            let report = Report::aborted(&format!("cannot start a thread: {error}"));
            let _ = self.sender.send(Message::Finished(subject, report));
        }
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
        let effect = self.effect.lock().unwrap_or_else(PoisonError::into_inner);
        effect.as_ref().map_or_else(|| "begin".to_owned(), Effect::to_string)
    }
}

fn drive(mut operation: Operation, perform: impl Fn(&Effect) -> Outcome) -> Report {
    let run = || {
        loop {
            match operation.next() {
                Step::Perform(effect) => operation.record(perform(&effect)),
                Step::Finished(report) => return report,
            }
        }
    };
    panic::catch_unwind(AssertUnwindSafe(run))
        .unwrap_or_else(|_| Report::aborted("the operation panicked"))
}

#[cfg(test)]
mod tests {
    use mountright_engine::{Command, Config, Reconciler};
    use mountright_model::NodeName;

    use super::*;

    #[test]
    fn a_panic_is_the_operations_failure() {
        let (_, mut commands) = Reconciler::start(Config::new(NodeName::new("a").unwrap()));
        let Some(Command::Start(operation)) = commands.pop() else { panic!("nothing to run") };
        let report = drive(operation, |_| panic!("a bug in the interpreter"));
        assert_eq!(report.problem().unwrap().to_string(), "internal error: the operation panicked");
    }
}
