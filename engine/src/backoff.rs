//! How long a retry waits. Attempt counts live here, beside the engine's state, to keep it finite.

use alloc::collections::BTreeMap;
use core::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{CloudTrouble, Problem, Subject};

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(122);
const POLL_PERIOD: Duration = Duration::from_secs(1);
const RENEWAL_PERIOD: Duration = Duration::from_secs(60);
const FIRST_LOOK: Duration = Duration::from_millis(250);
const LOOK_PERIOD: Duration = Duration::from_secs(6);

/// What a timer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Pace {
    /// Trying again after a failure, ever more slowly.
    Backoff,
    /// Looking again at something that cannot be watched, at a steady rate.
    Poll,
    /// Repeating what has succeeded, once a minute. Nothing waits for it.
    Renewal,
    /// Looking again at what a cloud is doing: soon at first, and then every six seconds.
    Await,
}

impl Pace {
    pub(crate) fn after(problem: &Problem) -> Self {
        if matches!(problem, Problem::AwaitingCloud(_) | Problem::Cloud(CloudTrouble::HeldBy(_))) {
            Self::Await
        } else if *problem == Problem::ContainersRunning {
            Self::Poll
        } else {
            Self::Backoff
        }
    }
}

/// Turns the reconciler's timer commands into durations.
#[derive(Clone, Debug)]
pub struct Backoff<S = Subject> {
    last_delay: BTreeMap<S, Duration>,
    awaited: BTreeMap<S, Awaiting>,
}

/// One subject's wait for a cloud.
#[derive(Clone, Copy, Debug, Default)]
struct Awaiting {
    /// How long it had lasted when the timer was set.
    elapsed: Duration,
    /// What the timer was set to.
    delay: Duration,
}

impl<S> Default for Backoff<S> {
    fn default() -> Self {
        Self { last_delay: BTreeMap::new(), awaited: BTreeMap::new() }
    }
}

impl Backoff {
    /// A wait for a cloud that has lasted this long has timed out. It is reported, and goes on.
    pub const PATIENCE: Duration = LOOK_PERIOD.saturating_mul(10);
}

impl<S: Clone + Ord> Backoff<S> {
    /// How long to wait for a [`SetTimer`](crate::Command::SetTimer) of this [`Pace`]. A backoff
    /// is half a second, doubling up to 122 s, without jitter and without end.
    pub fn delay(&mut self, subject: &S, pace: Pace) -> Duration {
        let before = self.awaited.remove(subject).unwrap_or_default();
        match pace {
            Pace::Await => {
                let elapsed = before.elapsed.saturating_add(before.delay);
                let delay = elapsed.clamp(FIRST_LOOK, LOOK_PERIOD);
                self.awaited.insert(subject.clone(), Awaiting { elapsed, delay });
                delay
            }
            Pace::Poll => POLL_PERIOD,
            Pace::Renewal => RENEWAL_PERIOD,
            Pace::Backoff => *self
                .last_delay
                .entry(subject.clone())
                .and_modify(|delay| *delay = LONGEST_DELAY.min(*delay * 2))
                .or_insert(FIRST_DELAY),
        }
    }

    /// The subjects that have awaited a cloud for at least [`Backoff::PATIENCE`].
    pub fn overdue(&self) -> impl Iterator<Item = &S> {
        let overdue = self.awaited.iter().filter(|(_, it)| it.elapsed >= Backoff::PATIENCE);
        overdue.map(|(subject, _)| subject)
    }

    /// Forgets past failures, for a [`ClearTimer`](crate::Command::ClearTimer).
    pub fn clear(&mut self, subject: &S) {
        self.last_delay.remove(subject);
        self.awaited.remove(subject);
    }
}
