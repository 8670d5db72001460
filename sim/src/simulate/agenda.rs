//! Virtual time: who moves next, and when.

use std::collections::{BTreeMap, BTreeSet};

use crate::moves::Role;
use crate::setting::SubjectId;

/// Microseconds since the run began.
pub(super) type Time = u64;

/// Whose turn it can be on a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Turn {
    Operation(SubjectId),
    Timer(SubjectId),
    Other(Role),
}

/// A node, by its index, and a turn on it.
pub(super) type Entry = (usize, Turn);

#[derive(Default)]
pub(super) struct Agenda {
    pub(super) now: Time,
    queue: BTreeSet<(Time, Entry)>,
    times: BTreeMap<Entry, Time>,
}

impl Agenda {
    /// Gives `entry` a turn after `delay`, unless it has one coming.
    pub(super) fn book(&mut self, entry: Entry, delay: impl FnOnce() -> Time) {
        self.times.entry(entry).or_insert_with(|| {
            let time = self.now + delay();
            self.queue.insert((time, entry));
            time
        });
    }

    pub(super) fn cancel(&mut self, entry: Entry) {
        if let Some(time) = self.times.remove(&entry) {
            self.queue.remove(&(time, entry));
        }
    }

    pub(super) fn cancel_node(&mut self, node: usize) {
        self.times.retain(|(at, _), _| *at != node);
        self.queue.retain(|(_, (at, _))| *at != node);
    }

    /// Whether anything but timers is booked.
    pub(super) fn is_busy(&self) -> bool {
        self.queue.iter().any(|(_, (_, turn))| !matches!(turn, Turn::Timer(_)))
    }

    /// Takes the earliest turn that suits, and moves the clock on to it.
    pub(super) fn take(&mut self, suits: impl Fn(Entry) -> bool) -> Option<Entry> {
        let (time, entry) = *self.queue.iter().find(|(_, entry)| suits(*entry))?;
        self.cancel(entry);
        self.now = self.now.max(time);
        Some(entry)
    }
}
