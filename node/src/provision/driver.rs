//! The main loop, which owns the provisioner and its timers, and the threads that run operations.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use mountright_engine::Backoff;
use mountright_engine::provision::{
    About, Command, Config, Input, Notice, Operation, Provisioner, Step, Subject,
};
use mountright_model::ObjectName;

use super::Fatal;
use super::calls::Peers;
use crate::cluster::events::Outbox;
use crate::cluster::{self, Involved, Severity};
use crate::deadlines::Deadlines;

/// How many requests may be under way at once. Each has a time limit, and no operation waits.
const WORKERS: usize = 8;

pub(super) enum Message {
    Input(Input),
    Panicked,
}

pub(super) struct Driver {
    provisioner: Provisioner,
    backoff: Backoff<Subject>,
    deadlines: Deadlines<Subject>,
    operations: Sender<Operation>,
    outbox: Outbox,
}

impl Driver {
    pub(super) fn start(
        config: Config,
        peers: &Peers,
        outbox: Outbox,
        sender: &Sender<Message>,
    ) -> io::Result<Self> {
        let (operations, queue) = mpsc::channel();
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..WORKERS {
            let (peers, queue, sender) = (peers.clone(), Arc::clone(&queue), sender.clone());
            thread::Builder::new().spawn(move || {
                if catch_unwind(AssertUnwindSafe(|| work(&peers, &queue, &sender))).is_err() {
                    let _ = sender.send(Message::Panicked);
                }
            })?;
        }
        let (provisioner, commands) = Provisioner::start(config);
        let (backoff, deadlines) = Default::default();
        let mut driver = Self { provisioner, backoff, deadlines, operations, outbox };
        driver.obey(commands);
        Ok(driver)
    }

    pub(super) fn run(mut self, messages: &Receiver<Message>) -> Fatal {
        loop {
            let now = Instant::now();
            let wait = self.deadlines.earliest().map(|at| at.saturating_duration_since(now));
            let input = match self.deadlines.pop_due(now) {
                Some(subject) => Input::Timer(subject),
                None => match messages.recv_timeout(wait.unwrap_or(Duration::MAX)) {
                    Ok(Message::Input(input)) => input,
                    Ok(Message::Panicked) => return Fatal::Panic,
                    Err(_) => continue,
                },
            };
            let commands = self.provisioner.handle(input);
            self.obey(commands);
        }
    }

    fn obey(&mut self, commands: Vec<Command>) {
        for command in commands {
            match command {
                Command::Start(operation) => {
                    self.deadlines.cancel(operation.subject());
                    let _ = self.operations.send(operation);
                }
                Command::SetTimer(subject, pace) => {
                    let at = Instant::now() + self.backoff.delay(&subject, pace);
                    self.deadlines.set(subject, at, ());
                }
                Command::ClearTimer(subject) => self.backoff.clear(&subject),
                Command::Tell(notice) => self.tell(notice),
            }
        }
    }

    fn tell(&self, Notice { about, reason: why, message, .. }: Notice) {
        let involved = |kind, name, uid| Some(Involved { kind, name, uid: Some(uid) });
        let (object, about) = match about {
            About::Nothing => (None, None),
            About::Claim(it) => {
                (Some(it.name.to_string()), involved("PersistentVolumeClaim", it.name, it.uid))
            }
            About::Volume { name, uid } => {
                (Some(name.clone()), involved("PersistentVolume", ObjectName::new("", &name), uid))
            }
        };
        let reason: &str = why.into();
        let severity = if why.is_warning() {
            tracing::warn!(reason, object, "{message}");
            Severity::Warning
        } else {
            tracing::info!(reason, object, "{message}");
            Severity::Normal
        };
        if let Some(about) = about {
            self.outbox.offer(cluster::Notice { about, severity, reason, message });
        }
    }
}

fn work(peers: &Peers, queue: &Mutex<Receiver<Operation>>, sender: &Sender<Message>) {
    let take = || queue.lock().unwrap_or_else(PoisonError::into_inner).recv();
    while let Ok(mut operation) = take() {
        let report = loop {
            match operation.next() {
                Step::Perform(call) => operation.record(peers.perform(&call)),
                Step::Finished(report) => break report,
            }
        };
        let _ = sender.send(Message::Input(Input::Finished(operation.subject().clone(), report)));
    }
}
