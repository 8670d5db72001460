//! One reading for all who ask at about the same time.
//!
//! Some questions about one pod can only be answered from a list of the whole node. When many pods
//! go at once, a list for each would cost the square of their number.

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

/// The last reading, and when it began.
#[derive(Debug)]
pub(crate) struct SharedReading<T>(Mutex<Option<(Instant, T)>>);

impl<T: Clone> SharedReading<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// A reading that began after this call did, and so is as fresh as the caller's own would be.
    pub(crate) fn get(&self, read: impl FnOnce() -> T) -> T {
        self.begun_after(Instant::now(), read)
    }

    fn begun_after(&self, asked: Instant, read: impl FnOnce() -> T) -> T {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let fresh = last.take().filter(|(began, _)| *began > asked);
        last.insert(fresh.unwrap_or_else(|| (Instant::now(), read()))).1.clone()
    }
}

#[cfg(test)]
mod tests {
    use std::thread;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_reading_serves_only_those_who_asked_before_it_began() {
        let (shared, before) = (SharedReading::new(), Instant::now());
        thread::sleep(Duration::from_millis(1));
        let mut during = before;
        let read = || {
            during = Instant::now();
            "first"
        };
        assert_eq!(shared.get(read), "first");
        assert_eq!(shared.begun_after(before, || "second"), "first");
        assert_eq!(shared.begun_after(during, || "second"), "second");
        assert_eq!(shared.get(|| "third"), "third");
    }
}
