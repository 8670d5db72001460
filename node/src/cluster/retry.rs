//! How a task that follows something tries again, and says how it fares.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use http::StatusCode;

use super::api::{Api, Failure};
use crate::tasks::Pauses;

/// The authorizer learns of a pod a moment after its node does, writes lose races, and watches
/// expire. None of that is worth a word unless it lasts this long.
const PATIENCE: Duration = Duration::from_millis(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// How a task takes part in finding out that the server is back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// It tries often, and wakes the others. One task does, so a weak server is not swamped.
    Scout,
    Follower,
}

/// Is told why a task fails, or `None` when it no longer does.
pub(crate) type Report = Box<dyn Fn(Option<String>) + Send + Sync>;

pub(crate) struct Retry {
    pub(crate) api: Api,
    role: Role,
    report: Report,
    failing: Option<Failing>,
}

struct Failing {
    /// The last answer, and since when it has been that one.
    code: Option<StatusCode>,
    since: Instant,
    pauses: Pauses,
    reported: Option<String>,
}

impl Retry {
    pub(crate) fn new(api: Api, role: Role, report: Report) -> Self {
        Self { api, role, report, failing: None }
    }

    /// Makes `attempt` until it succeeds. Call [`Self::succeeded`] once its result is passed on.
    pub(crate) async fn insist<T, F>(&mut self, attempt: impl Fn() -> F) -> T
    where
        F: Future<Output = Result<T, Failure>>,
    {
        loop {
            match self.attempt(attempt()).await {
                Ok(value) => return value,
                Err(failure) => self.failed(&failure).await,
            }
        }
    }

    /// There may be thousands of followers, so they take turns. The request is boxed, or each task
    /// would keep room for it for life.
    pub(super) fn attempt<F: Future>(&self, request: F) -> impl Future<Output = F::Output> {
        let request = Box::pin(request);
        async move {
            match self.role {
                Role::Scout => request.await,
                Role::Follower => self.api.in_turn(request).await,
            }
        }
    }

    pub(crate) fn succeeded(&mut self) {
        if self.failing.take().is_some_and(|failing| failing.reported.is_some()) {
            (self.report)(None);
            if self.role == Role::Scout {
                self.api.returned().notify_waiters();
            }
        }
    }

    /// Returns when it is time for the next attempt.
    pub(crate) async fn failed(&mut self, failure: &Failure) {
        let failing = self.failing.get_or_insert_with(|| Failing {
            code: failure.code,
            since: Instant::now(),
            pauses: match self.role {
                Role::Scout => Pauses::default(),
                Role::Follower => Pauses::up_to(LONGEST_PAUSE),
            },
            reported: None,
        });
        if std::mem::replace(&mut failing.code, failure.code) != failure.code {
            failing.since = Instant::now();
        }
        let passing = [StatusCode::FORBIDDEN, StatusCode::CONFLICT, StatusCode::GONE];
        let may_pass = passing.iter().any(|code| failure.is(*code));
        let why = Some(failure.to_string());
        if failing.reported != why && !(may_pass && failing.since.elapsed() < PATIENCE) {
            failing.reported.clone_from(&why);
            (self.report)(why);
        }
        tokio::time::sleep(failure.retry_after).await;
        tokio::select! {
            () = failing.pauses.wait(Duration::ZERO) => {}
            () = self.api.returned().notified() => failing.pauses.restart(),
        }
        let may_be_expired = failure.code.is_none() || failure.is(StatusCode::UNAUTHORIZED);
        if self.role == Role::Scout && may_be_expired {
            self.api.renew_credentials();
        }
    }
}

/// Up to a quarter less than `period`, so that tasks and nodes do not keep in step.
pub(crate) fn spread(period: Duration) -> Duration {
    let thousandths = (RandomState::new().hash_one(()) % 250) as u32;
    period - period / 1000 * thousandths
}
