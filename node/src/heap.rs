//! Keeping the heap as small as what is in it.
//!
//! By default glibc has eight heaps for each core, and each stays as large as it has ever been. Every
//! operation has a thread of its own, so the daemon would creep up to the sum of their peaks.

use std::time::{Duration, Instant};

/// How long nothing must have happened, so that no burst of work pays for a trim.
const LULL: Duration = Duration::from_secs(1);
/// A node that is never quiet is trimmed all the same.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// When to give freed pages back to the system.
#[derive(Default)]
pub(crate) struct Trimming {
    /// The first and the last work since the last trim.
    work: Option<(Instant, Instant)>,
}

impl Trimming {
    pub(crate) fn note_work(&mut self, now: Instant) {
        self.work.get_or_insert((now, now)).1 = now;
    }

    pub(crate) fn due_at(&self) -> Option<Instant> {
        self.work.map(|(first, last)| (last + LULL).min(first + LONGEST_WAIT))
    }

    pub(crate) fn run_if_due(&mut self, now: Instant) {
        if self.due_at().is_some_and(|at| at <= now) {
            self.work = None;
            trim();
        }
    }
}

/// Has all threads share one heap. They mostly wait for the kernel, and so seldom for its lock.
/// It must come before the first thread, which would get a heap of its own.
#[cfg_attr(target_env = "gnu", expect(unsafe_code, reason = "the allocator has no safe interface"))]
pub(crate) fn unify() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it sets one of the allocator's limits, under the allocator's own lock.
    unsafe {
        nix::libc::mallopt(nix::libc::M_ARENA_MAX, 1)
    };
}

#[cfg_attr(target_env = "gnu", expect(unsafe_code, reason = "the allocator has no safe interface"))]
fn trim() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes the allocator's own locks, and touches only memory that is free.
    unsafe {
        nix::libc::malloc_trim(0)
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trim_waits_for_a_lull_but_not_for_ever() {
        let (mut trimming, start) = (Trimming::default(), Instant::now());
        assert_eq!(trimming.due_at(), None);
        trimming.note_work(start);
        trimming.run_if_due(start + LULL / 2);
        assert_eq!(trimming.due_at(), Some(start + LULL));

        trimming.note_work(start + LONGEST_WAIT - LULL / 2);
        assert_eq!(trimming.due_at(), Some(start + LONGEST_WAIT));
        trimming.run_if_due(start + LONGEST_WAIT);
        assert_eq!(trimming.due_at(), None);
    }
}
