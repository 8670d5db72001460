//! The main loop's side of the control API: what it is asked, and the answers that must wait.

use std::cell::LazyCell;
use std::path::Path;
use std::sync::Weak;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use mountright_engine::Reconciler;
use mountright_model::{Event, ObjectName, PodUid};

use super::agenda::Agenda;
use super::mounts::{Bound, Preparation};
use super::roster::{Leftovers, Roster};
use super::status::Status;
use crate::control::api::{
    Code, Failure, Goal, MountsRequest, PodAnswer, PodRef, PodState, Timeout, WaitRequest,
};
use crate::metrics::Survey;

/// A review visits every caller that waits, so a burst of changes gets only one.
const REVIEW_DELAY: Duration = Duration::from_millis(2);

pub(super) enum Question {
    Status(Reply<Status>),
    /// Why the node is not ready, unless it is.
    Readiness(Reply<Option<String>>),
    Survey(Reply<Survey>),
    Wait(WaitRequest, Reply<PodAnswer>),
    Mounts(MountsRequest, Reply<Bound>),
    /// Puts a hold in force, in memory.
    Hold(PodRef, Reply<(PodUid, ObjectName, Grant)>),
    FindHold(PodRef, Reply<Option<(PodUid, Option<ObjectName>)>>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Grant {
    New,
    Repeated,
}

pub(super) struct Reply<T> {
    pub(super) sender: Sender<Result<T, Failure>>,
    /// Alive while the caller waits.
    pub(super) interest: Weak<()>,
}

pub(super) struct Desk {
    pub(super) roster: Roster,
    waits: Vec<Open<Watch, PodAnswer>>,
    preparations: Vec<Open<Preparation, Bound>>,
    review_at: Option<Instant>,
}

/// A question that has no answer yet.
struct Open<Q, T> {
    question: Q,
    deadline: Option<Instant>,
    reply: Reply<T>,
}

/// How a question stands.
pub(super) enum Progress<T> {
    Settled(Result<T, Failure>),
    /// Why it is not settled.
    Waiting(String),
}

struct Watch {
    pod: PodRef,
    goal: Goal,
    /// Whether the pod has been listed, which tells one that has gone from one that is to come.
    seen: bool,
}

impl<T> Reply<T> {
    pub(super) fn send(&self, answer: Result<T, Failure>) {
        let _ = self.sender.send(answer);
    }
}

impl Desk {
    pub(super) fn new(roster: Roster) -> Self {
        Self { roster, waits: Vec::new(), preparations: Vec::new(), review_at: None }
    }

    pub(super) fn wait(&mut self, request: WaitRequest, reply: Reply<PodAnswer>) {
        let watch = Watch { pod: request.pod, goal: request.until, seen: false };
        self.waits.push(Open::new(watch, request.timeout, reply));
    }

    /// Returns the events that the engine must be given before the next review.
    pub(super) fn mounts(
        &mut self,
        reconciler: &Reconciler,
        request: &MountsRequest,
        reply: Reply<Bound>,
    ) -> Vec<Event> {
        let ready = self.roster.ready(reconciler, &request.pod);
        match ready.and_then(|(uid, _)| Preparation::new(reconciler, &uid, request)) {
            Ok(preparation) => {
                let events = preparation.events();
                self.preparations.push(Open::new(preparation, request.timeout, reply));
                events
            }
            Err(failure) => {
                reply.send(Err(failure));
                Vec::new()
            }
        }
    }

    /// No question to the runtime is open while a pod is ready, so every later one sees this hold.
    pub(super) fn hold(
        &self,
        reconciler: &Reconciler,
        pod: &PodRef,
    ) -> Result<(PodUid, ObjectName, Grant), Failure> {
        let (uid, status) = self.roster.ready(reconciler, pod)?;
        let grant = if self.roster.holds.contains(&uid) { Grant::Repeated } else { Grant::New };
        self.roster.holds.insert(uid.clone(), status.name.clone());
        Ok((uid, status.name, grant))
    }

    pub(super) fn note_change(&mut self) {
        if !self.waits.is_empty() || !self.preparations.is_empty() {
            self.review_at =
                self.review_at.into_iter().chain([Instant::now() + REVIEW_DELAY]).min();
        }
    }

    pub(super) fn review_at(&self) -> Option<Instant> {
        self.review_at
    }

    /// Answers what can be answered, if a review is due.
    pub(super) fn review(
        &mut self,
        reconciler: &Reconciler,
        agenda: &Agenda,
        root: &Path,
        now: Instant,
    ) {
        if self.review_at.is_none_or(|at| now < at) {
            return;
        }
        let (roster, leftovers) = (&self.roster, LazyCell::new(|| agenda.leftovers(reconciler)));
        self.waits.retain_mut(|open| {
            let progress = match open.question.goal {
                Goal::Ready => open.question.until_ready(roster, reconciler),
                Goal::Gone => open.question.until_gone(roster, reconciler, &leftovers),
            };
            open.stays(progress, now)
        });
        self.preparations.retain(|open| open.stays(open.question.progress(reconciler, root), now));
        let waits = self.waits.iter().map(|open| open.deadline);
        self.review_at =
            waits.chain(self.preparations.iter().map(|it| it.deadline)).flatten().min();
    }
}

impl<Q, T> Open<Q, T> {
    fn new(question: Q, timeout: Timeout, reply: Reply<T>) -> Self {
        Self { question, deadline: Instant::now().checked_add(timeout.0), reply }
    }

    /// Answers if it is time to, and returns whether the question is still open.
    fn stays(&self, progress: Progress<T>, now: Instant) -> bool {
        match progress {
            Progress::Settled(answer) => self.reply.send(answer),
            Progress::Waiting(why) if self.deadline.is_some_and(|deadline| deadline <= now) => {
                self.reply.send(Err(Code::TimedOut.because(format!("timed out: {why}"))));
            }
            Progress::Waiting(_) => return self.reply.interest.strong_count() > 0,
        }
        false
    }
}

impl Watch {
    fn until_ready(&mut self, roster: &Roster, reconciler: &Reconciler) -> Progress<PodAnswer> {
        self.seen = self.seen || roster.is_listed(reconciler, &self.pod);
        Progress::Settled(match roster.ready(reconciler, &self.pod) {
            Ok((uid, status)) => Ok(PodAnswer {
                pod: status.name.to_string(),
                uid: Some(uid),
                state: PodState::Ready,
            }),
            Err(failure) if failure.error == Code::Ambiguous => Err(failure),
            Err(failure) if failure.error == Code::NotFound && self.seen => {
                Err(Code::Deleted
                    .because(format!("pod {} was deleted before it was ready", self.pod)))
            }
            Err(failure) => return Progress::Waiting(failure.message),
        })
    }

    fn until_gone(
        &self,
        roster: &Roster,
        reconciler: &Reconciler,
        leftovers: &Leftovers,
    ) -> Progress<PodAnswer> {
        Progress::Settled(match roster.gone(reconciler, leftovers, &self.pod) {
            Ok(()) => Ok(PodAnswer { pod: self.pod.to_string(), uid: None, state: PodState::Gone }),
            Err(failure) if failure.error == Code::Ambiguous => Err(failure),
            Err(failure) => return Progress::Waiting(failure.message),
        })
    }
}
