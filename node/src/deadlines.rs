//! At most one deadline for each key, and which of them comes first.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

/// Each deadline may carry a note `N`.
pub(crate) struct Deadlines<K, N = ()> {
    by_key: BTreeMap<K, (Instant, N)>,
    by_time: BTreeSet<(Instant, K)>,
}

impl<K, N> Default for Deadlines<K, N> {
    fn default() -> Self {
        Self { by_key: BTreeMap::new(), by_time: BTreeSet::new() }
    }
}

impl<K: Clone + Ord, N> Deadlines<K, N> {
    /// Replaces any that the key has.
    pub(crate) fn set(&mut self, key: K, deadline: Instant, note: N) {
        self.cancel(&key);
        self.by_key.insert(key.clone(), (deadline, note));
        self.by_time.insert((deadline, key));
    }

    pub(crate) fn cancel(&mut self, key: &K) -> Option<N> {
        let (key, (deadline, note)) = self.by_key.remove_entry(key)?;
        self.by_time.remove(&(deadline, key));
        Some(note)
    }

    pub(crate) fn notes(&self) -> impl Iterator<Item = (&K, &N)> {
        self.by_key.iter().map(|(key, (_, note))| (key, note))
    }

    pub(crate) fn earliest(&self) -> Option<Instant> {
        self.by_time.first().map(|(deadline, _)| *deadline)
    }

    pub(crate) fn pop_due(&mut self, now: Instant) -> Option<K> {
        let (_, key) = self.by_time.first().filter(|(deadline, _)| *deadline <= now)?.clone();
        self.cancel(&key);
        Some(key)
    }
}
