//! The main loop: it feeds the reconciler and carries out its commands.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use mountright_engine::{
    Backoff, Command, Config, Input, Problem, Reconciler, Report, Subject, TaskKind,
};
use mountright_model::{Event, PodUid};

use super::agenda::Agenda;
use super::desk::{Desk, Question};
use super::events::{Herald, News};
use super::journal::{self, Journal};
use super::meter::Meter;
use super::monitor::Monitor;
use super::printer::Printer;
use super::roster::{Leftovers, Roster};
use super::service::Manager;
use super::sharing::Sharing;
use super::status::Status;
use super::timers::Timers;
use super::workers::Workers;
use super::{Fatal, Lifetime, Message, Settings, survey};
use crate::heap::Trimming;
use crate::holds::{Held, Holds};
use crate::process::{self, Exit, Format};
use crate::source::{Sources, Update};

/// A report visits every pod that is not well, so a burst of changes is reported together.
const REPORT_DELAY: Duration = Duration::from_millis(25);
/// An operation that takes this long is worth a warning.
const SLOW: Duration = Duration::from_secs(30);

pub(super) struct Driver {
    reconciler: Reconciler,
    workers: Workers,
    timers: Timers,
    sources: Sources,
    desk: Desk,
    agenda: Agenda,
    journal: Journal,
    herald: Option<Herald>,
    meter: Meter,
    sharing: Sharing,
    metrics_address: Option<SocketAddr>,
    root: PathBuf,
    lifetime: Lifetime,
    format: Format,
}

impl Driver {
    pub(super) fn start(
        config: Config,
        workers: Workers,
        holds: Holds,
        root: PathBuf,
        settings: &Settings,
    ) -> Self {
        let sources = Sources::new(&config.sources);
        // A single run would end before its events were sent.
        let herald = config.cluster.clone().filter(|_| settings.lifetime == Lifetime::UntilStopped);
        let meter = Meter::new(workers.host.drivers());
        let (reconciler, commands) = Reconciler::start(config);
        let mut driver = Self {
            agenda: Agenda::new(&reconciler),
            reconciler,
            workers,
            timers: Timers::new(settings.lifetime),
            sources,
            desk: Desk::new(Roster::new(holds)),
            journal: Journal::default(),
            herald: herald.map(Herald::new),
            meter,
            sharing: Sharing::of(&root),
            metrics_address: settings.metrics,
            root,
            lifetime: settings.lifetime,
            format: settings.format,
        };
        if settings.cluster.is_some() {
            driver.sharing.expect_drivers();
        }
        driver.obey(commands);
        driver
    }

    pub(super) fn run(self, inbox: &Receiver<Message>) -> Result<Exit, Fatal> {
        match self.lifetime {
            Lifetime::UntilStopped => self.serve(inbox),
            Lifetime::Once(timeout) => self.settle(inbox, Instant::now().checked_add(timeout)),
        }
    }

    fn serve(mut self, inbox: &Receiver<Message>) -> Result<Exit, Fatal> {
        let printer = Printer::start(process::print)?;
        if let Some(address) = self.metrics_address {
            let (sender, host) = (self.workers.sender.clone(), self.workers.host.clone());
            Monitor::new(sender, self.meter.metrics.clone(), host, &self.root).start(address)?;
        }
        let mut manager = Manager::tell_ready()?;
        let mut shown = None;
        let (mut report_at, mut trimming) = (None, Trimming::default());
        loop {
            let limits = [report_at, trimming.due_at(), self.desk.review_at()];
            match self.step(inbox, limits.into_iter().flatten().min())? {
                Turn::Stop => return Ok(Exit::Fine),
                Turn::Changed => {
                    self.desk.note_change();
                    let soon = Instant::now() + REPORT_DELAY;
                    report_at = Some(report_at.map_or(soon, |at: Instant| at.min(soon)));
                    trimming.note_work(Instant::now());
                }
                Turn::Idle => {}
            }
            let now = Instant::now();
            trimming.run_if_due(now);
            self.desk.review(&self.reconciler, &self.agenda, &self.root, now);
            if report_at.is_some_and(|at| at <= now) {
                report_at = self.report(&mut manager, now);
                let status = (self.format == Format::Json).then(|| self.status(SLOW));
                if let Some(status) = status.filter(|it| shown.as_ref() != Some(it)) {
                    printer.offer(self.render(&status));
                    shown = Some(status);
                }
            }
        }
    }

    /// Tells the log, the cluster and the service manager what has changed. Returns when there will
    /// be more to tell, even if nothing happens.
    fn report(&mut self, manager: &mut Manager, now: Instant) -> Option<Instant> {
        let (pods, leftovers) = self.agenda.take(&self.reconciler);
        self.desk.roster.forget_the_gone(&self.reconciler, &pods, &leftovers);
        let warning_at = self.post_warnings(&pods, now);
        let held = self.desk.roster.holds.among(pods.iter());
        let status = self.status_of(pods.iter(), &leftovers, &held, SLOW);
        self.journal.record(&pods, &status);
        manager.tell(self.journal.active_pods(), &status, survey::unreadiness(&self.reconciler));

        let unwell = status.pods.iter().filter(|pod| !pod.is_well()).map(|pod| &pod.uid);
        for pod in unwell.chain(self.herald.iter().flat_map(Herald::troubled_pods)) {
            self.agenda.add(Subject::Pod(pod.clone()));
        }
        let slow_at = self.workers.running().values().map(|it| it.started + SLOW);
        slow_at.filter(|at| *at > now).chain(warning_at).min()
    }

    fn settle(mut self, inbox: &Receiver<Message>, end: Option<Instant>) -> Result<Exit, Fatal> {
        while !self.is_settled() && end.is_none_or(|end| Instant::now() < end) {
            if self.step(inbox, end)? == Turn::Stop {
                break;
            }
        }
        let status = self.status(Duration::ZERO);
        journal::log_trouble(&status);
        process::print(&self.render(&status));
        Ok(status.exit())
    }

    fn is_settled(&self) -> bool {
        self.sources.have_spoken()
            && self.workers.running().is_empty()
            && self.timers.next_deadline().is_none()
    }

    /// Handles one timer or message, waiting for it no longer than until `limit`.
    fn step(&mut self, inbox: &Receiver<Message>, limit: Option<Instant>) -> Result<Turn, Fatal> {
        let now = Instant::now();
        if let Some(subject) = self.timers.pop_due(now) {
            self.feed(Input::TimerFired(subject));
            return Ok(Turn::Changed);
        }
        let message = match limit.into_iter().chain(self.timers.next_deadline()).min() {
            Some(deadline) => inbox.recv_timeout(deadline.saturating_duration_since(now)).ok(),
            None => inbox.recv().ok(),
        };
        match message {
            None => return Ok(Turn::Idle),
            Some(Message::Fatal(fatal)) => return Err(fatal),
            Some(Message::Signal(signal)) => {
                tracing::info!(%signal, "stopping; all mounts stay in place");
                return Ok(Turn::Stop);
            }
            Some(Message::Source(update)) => self.learn(update),
            Some(Message::Question(question)) => return Ok(self.answer(question)),
            Some(Message::Released(pod)) => self.timers.hasten(Subject::Pod(pod), Instant::now()),
            Some(Message::PeerReturned) => self.timers.hasten_retries(Instant::now()),
            Some(Message::Finished(subject, report)) => self.finish(subject, report),
        }
        Ok(Turn::Changed)
    }

    fn finish(&mut self, subject: Subject, report: Report) {
        let Some(worker) = self.workers.finish(&subject) else { return };
        let succeeded = report.problem().is_none();
        let goes_on = matches!(report.problem(), Some(Problem::AwaitingCloud(_)));
        if let (Subject::Pod(uid), TaskKind::Sweep, true) = (&subject, worker.kind, succeeded) {
            tracing::info!(%uid, "removed {subject}");
        }
        if goes_on {
            self.meter.note_wait(&subject, &worker);
        } else {
            self.meter.note_end(&self.reconciler, &subject, &worker, succeeded);
        }
        if let Some(herald) = self.herald.as_ref().filter(|_| succeeded) {
            self.post(herald.note_success(&self.reconciler, &subject, worker.kind));
        }
        self.feed(Input::Finished(subject.clone(), report));
        if let (Subject::Pod(pod), TaskKind::ScanPod) = (&subject, worker.kind) {
            self.meter.note_scan(&self.reconciler, pod, succeeded);
        }
    }

    /// Returns when the next falls due.
    fn post_warnings(&mut self, pods: &BTreeSet<PodUid>, now: Instant) -> Option<Instant> {
        let herald = self.herald.as_mut()?;
        let (due, next) = (herald.review(&self.reconciler, pods.iter(), now), herald.review_at());
        self.post(due);
        next
    }

    fn post(&self, events: Vec<News>) {
        if let Some(cluster) = self.workers.host.cluster() {
            events.into_iter().for_each(|news| cluster.post_event(news.into()));
        }
    }

    fn learn(&mut self, update: Update) {
        for pod in self.sources.note(update.source, update.remarks) {
            self.agenda.add(Subject::Pod(pod));
        }
        if self.sources.have_spoken() {
            self.desk.roster.note_reading();
        }
        for event in update.events {
            if let Event::PodListed(_, pod) = &event {
                self.desk.roster.note_pod(pod);
                self.sharing.note_pod(pod);
            }
            self.feed(Input::Event(event.clone()));
            self.meter.note_event(&self.reconciler, &event);
        }
    }

    fn answer(&mut self, question: Question) -> Turn {
        let reconciler = &self.reconciler;
        match question {
            Question::Readiness(reply) => {
                reply.send(Ok(survey::unreadiness(reconciler)));
                return Turn::Idle;
            }
            Question::Survey(reply) => {
                reply.send(Ok(survey::take(reconciler, &self.status(SLOW), &self.meter.selinux)));
                return Turn::Idle;
            }
            Question::Status(reply) => reply.send(Ok(self.status(SLOW))),
            Question::Wait(request, reply) => self.desk.wait(request, reply),
            Question::Mounts(request, reply) => {
                let events = self.desk.mounts(reconciler, &request, reply);
                events.into_iter().for_each(|event| self.feed(Input::Event(event)));
            }
            Question::Hold(pod, reply) => reply.send(self.desk.hold(reconciler, &pod)),
            Question::FindHold(pod, reply) => reply.send(self.desk.roster.held(reconciler, &pod)),
        }
        Turn::Changed
    }

    fn feed(&mut self, input: Input) {
        let mut note = |subject: &Subject| self.agenda.add(subject.clone());
        let commands = self.reconciler.handle_noting(input.clone(), &mut note);
        self.workers.recorder.handled(&input, &commands, &self.reconciler);
        self.obey(commands);
    }

    fn obey(&mut self, commands: Vec<Command>) {
        for command in commands {
            match command {
                Command::Start(operation) => self.workers.start(operation),
                Command::SetTimer(subject, pace) => self.timers.set(subject, pace, Instant::now()),
                Command::ClearTimer(subject) => self.timers.clear(&subject),
                Command::Notice(notice) => {
                    self.meter.selinux.count(&notice);
                    journal::log_notice(&notice);
                }
                _ => unreachable!("the engine has a command that the node does not know"),
            }
        }
    }

    /// The status now, which names the operations that have run for `slow` or longer.
    fn status(&self, slow: Duration) -> Status {
        let held = self.desk.roster.holds.all();
        self.status_of(self.reconciler.pods(), &self.reconciler.leftovers(), &held, slow)
    }

    fn status_of<'a>(
        &self,
        pods: impl Iterator<Item = &'a PodUid>,
        leftovers: &Leftovers,
        held: &Held,
        slow: Duration,
    ) -> Status {
        let overdue = self.workers.running().iter().filter(|(_, it)| it.started.elapsed() >= slow);
        let unfinished = overdue.map(|(on, it)| format!("{on}: still trying to {}", it.activity()));
        let unfinished = unfinished.chain(self.timers.overdue().filter_map(|on| {
            let (why, seconds) = (self.reconciler.problem_of(on)?, Backoff::PATIENCE.as_secs());
            Some(format!("{on}: still waiting after more than {seconds} s: {why}"))
        }));
        let unfinished = unfinished.collect();
        Status::new(&self.reconciler, pods, leftovers, &self.root, &self.sources, held, unfinished)
    }

    fn render(&self, status: &Status) -> String {
        match self.format {
            Format::Text => status.to_string(),
            Format::Json => serde_json::to_string(status).expect("a status is plain data") + "\n",
        }
    }
}

/// What one step of the loop came to.
#[derive(PartialEq)]
enum Turn {
    Idle,
    Changed,
    Stop,
}
