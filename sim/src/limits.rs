//! When a search gives up.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) max_states: usize,
    pub(crate) timeout: Option<Duration>,
}

impl Default for Limits {
    /// That many states are some gigabytes of memory.
    fn default() -> Self {
        Self { max_states: 50_000_000, timeout: None }
    }
}

impl Limits {
    /// Breaks with the reason if a search that has seen this many `states` must stop.
    pub(crate) fn check(self, states: usize, began: Instant) -> ControlFlow<String> {
        if states >= self.max_states {
            ControlFlow::Break(format!("stopped at the limit of {} states", self.max_states))
        } else if self.timeout.is_some_and(|timeout| began.elapsed() >= timeout) {
            ControlFlow::Break("stopped at the time limit".to_owned())
        } else {
            ControlFlow::Continue(())
        }
    }
}
