//! How long a retry waits. Attempt counts live here, beside the engine's state, to keep it finite.

use alloc::collections::BTreeMap;
use core::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Subject;

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(122);
const POLL_PERIOD: Duration = Duration::from_secs(1);
const RENEWAL_PERIOD: Duration = Duration::from_secs(60);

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
}

/// Turns the reconciler's timer commands into durations.
#[derive(Clone, Debug, Default)]
pub struct Backoff {
    last_delay: BTreeMap<Subject, Duration>,
}

impl Backoff {
    /// How long to wait for a [`SetTimer`](crate::Command::SetTimer): half a second, doubling up
    /// to 122 s, without jitter and without end.
    pub fn delay(&mut self, subject: &Subject, pace: Pace) -> Duration {
        match pace {
            Pace::Poll => POLL_PERIOD,
            Pace::Renewal => RENEWAL_PERIOD,
            Pace::Backoff => *self
                .last_delay
                .entry(subject.clone())
                .and_modify(|delay| *delay = LONGEST_DELAY.min(*delay * 2))
                .or_insert(FIRST_DELAY),
        }
    }

    /// Forgets past failures, for a [`ClearTimer`](crate::Command::ClearTimer).
    pub fn clear(&mut self, subject: &Subject) {
        self.last_delay.remove(subject);
    }
}
