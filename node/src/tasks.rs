//! The one thread that runs all network tasks, and what those tasks share.

use std::error::Error;
use std::sync::LazyLock;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Started on first use, so it inherits the signal mask.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build();
    runtime.expect("a thread and a few descriptors can be had at start")
});

/// Runs `work` on this thread, which must not be the tasks' own.
pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(work)
}

/// A running task, which ends when this is dropped.
#[derive(Debug)]
pub(crate) struct Task(AbortHandle);

impl Task {
    pub(crate) fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(RUNTIME.spawn(work).abort_handle())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// The growing pause between a source's attempts. An effect is never retried here.
pub(crate) struct Pauses {
    last: Duration,
    longest: Duration,
}

impl Default for Pauses {
    fn default() -> Self {
        Self::up_to(LONGEST_PAUSE)
    }
}

impl Pauses {
    pub(crate) fn up_to(longest: Duration) -> Self {
        Self { last: Duration::ZERO, longest }
    }

    pub(crate) fn restart(&mut self) {
        self.last = Duration::ZERO;
    }

    /// Waits for longer than last time, and for `at_least`.
    pub(crate) async fn wait(&mut self, at_least: Duration) {
        self.last = (self.last * 2).clamp(FIRST_PAUSE, self.longest);
        tokio::time::sleep(self.last.max(at_least)).await;
    }
}

/// The innermost cause, which is the one that says what happened.
pub(crate) fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
