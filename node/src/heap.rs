//! Giving freed memory back to the system.
//!
//! glibc keeps a heap for each of several threads, and each stays as large as it has ever been. Every
//! operation has a thread of its own, so without this the daemon would creep up to the sum of their peaks.

use std::time::Duration;

/// How long nothing must have happened, so that no burst of work pays for it.
pub(super) const LULL: Duration = Duration::from_secs(1);

#[cfg(target_env = "gnu")]
#[expect(unsafe_code, reason = "the C library's allocator has no safe interface")]
pub(super) fn trim() {
    // SAFETY: it takes the allocator's own locks, and touches only memory that is free.
    unsafe { nix::libc::malloc_trim(0) };
}

#[cfg(not(target_env = "gnu"))]
pub(super) fn trim() {}
