//! Virtual time: who moves next, and when.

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
    /// The latest first. It is short, and a tree of it is slower.
    queue: Vec<(Time, Entry)>,
    /// By node, the turns that are in the queue.
    booked: Vec<Booked>,
}

#[derive(Default)]
struct Booked {
    /// By subject: whether its operation has a turn, and whether its timer has.
    subjects: Vec<[bool; 2]>,
    others: Vec<(Role, bool)>,
}

impl Booked {
    fn flag(&mut self, turn: Turn) -> &mut bool {
        match turn {
            Turn::Operation(subject) => &mut grown_to(&mut self.subjects, subject)[0],
            Turn::Timer(subject) => &mut grown_to(&mut self.subjects, subject)[1],
            Turn::Other(role) => {
                let at = self.others.iter().position(|(it, _)| *it == role).unwrap_or_else(|| {
                    self.others.push((role, false));
                    self.others.len() - 1
                });
                &mut self.others[at].1
            }
        }
    }
}

fn grown_to<T: Default>(list: &mut Vec<T>, at: usize) -> &mut T {
    if list.len() <= at {
        list.resize_with(at + 1, T::default);
    }
    &mut list[at]
}

impl Agenda {
    /// Notes whether `entry` is in the queue, and returns whether it was.
    fn mark(&mut self, (node, turn): Entry, is_booked: bool) -> bool {
        std::mem::replace(grown_to(&mut self.booked, node).flag(turn), is_booked)
    }

    /// Gives `entry` a turn after `delay`, unless it has one coming.
    pub(super) fn book(&mut self, entry: Entry, delay: impl FnOnce() -> Time) {
        if !self.mark(entry, true) {
            let booking = (self.now + delay(), entry);
            self.queue.insert(self.queue.partition_point(|it| *it > booking), booking);
        }
    }

    pub(super) fn cancel(&mut self, entry: Entry) {
        if self.mark(entry, false) {
            self.queue.retain(|(_, it)| *it != entry);
        }
    }

    pub(super) fn cancel_node(&mut self, node: usize) {
        *grown_to(&mut self.booked, node) = Booked::default();
        self.queue.retain(|(_, (at, _))| *at != node);
    }

    /// Whether anything but timers is booked.
    pub(super) fn is_busy(&self) -> bool {
        self.queue.iter().rev().any(|(_, (_, turn))| !matches!(turn, Turn::Timer(_)))
    }

    /// Takes the earliest turn that suits, and moves the clock on to it.
    pub(super) fn take(&mut self, suits: impl Fn(Entry) -> bool) -> Option<Entry> {
        let at = self.queue.iter().rposition(|(_, entry)| suits(*entry))?;
        let (time, entry) = self.queue.remove(at);
        self.mark(entry, false);
        self.now = self.now.max(time);
        Some(entry)
    }
}
