//! Seeded chance. Each concern has a stream of its own, so that a change to one shifts no other.

use std::ops::RangeInclusive;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

#[derive(Clone, Copy)]
pub(super) enum Stream {
    World,
    Temper,
    Time,
    Choice,
    Openings,
}

/// Uses integers alone, so that a seed means the same on every machine.
pub(super) struct Dice(ChaCha8Rng);

impl Dice {
    pub(super) fn new(seed: u64, stream: Stream) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(stream as u64);
        Self(rng)
    }

    pub(super) fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.0.next_u64()) * bound as u128) >> 64) as usize
    }

    pub(super) fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        range.start() + self.below(range.end() - range.start() + 1)
    }

    /// A number that is as likely to fall in one doubling of `least` as in another.
    pub(super) fn spread(&mut self, least: usize, doublings: usize) -> usize {
        let floor = least << self.below(doublings);
        floor + self.below(floor)
    }

    pub(super) fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub(super) fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let items = Vec::from_iter(items);
        let at = self.below(items.len());
        items.into_iter().nth(at)
    }

    /// One of `items`, each as likely as it is heavy.
    pub(super) fn weigh<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        weight: impl Fn(&T) -> usize,
    ) -> Option<T> {
        let items = Vec::from_iter(items);
        let mut left = self.below(items.iter().map(&weight).sum());
        for item in items {
            match left.checked_sub(weight(&item)) {
                Some(rest) => left = rest,
                None => return Some(item),
            }
        }
        None
    }

    /// Each of `items` with a chance of one in `odds`.
    pub(super) fn some_of<T: Copy>(&mut self, items: &[T], odds: usize) -> Vec<T> {
        items.iter().copied().filter(|_| self.one_in(odds)).collect()
    }
}
