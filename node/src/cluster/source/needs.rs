//! Which pods need what, and what is known of it so far.

use std::collections::{BTreeMap, BTreeSet};

use mountright_model::PodUid;

use super::news::{Need, Order};
use crate::Objects;
use crate::cluster::claim::Lookup;
use crate::host::Knowledge;

pub(super) struct Needs {
    interests: BTreeMap<Need, Interest>,
    objects: Objects,
    pub(super) orders: Vec<Order>,
}

#[derive(Default)]
pub(super) struct Interest {
    pub(super) pods: BTreeSet<PodUid>,
    /// Whether it has been read, or has been found unreadable.
    pub(super) is_answered: bool,
    pub(super) lookup: Option<Lookup>,
}

impl Needs {
    pub(super) fn new(objects: Objects) -> Self {
        Self { interests: BTreeMap::new(), objects, orders: Vec::new() }
    }

    pub(super) fn get(&self, need: &Need) -> Option<&Interest> {
        self.interests.get(need)
    }

    /// Gives nothing if no pod needs it any more, which makes its news late.
    pub(super) fn get_mut(&mut self, need: &Need) -> Option<&mut Interest> {
        self.interests.get_mut(need)
    }

    /// Lets effects see what is known of a followed object, and returns whether that is news.
    pub(super) fn store(&self, need: &Need, knowledge: Knowledge) -> bool {
        let object = need.object().filter(|_| self.interests.contains_key(need));
        object.is_some_and(|object| self.objects.learn(object, knowledge))
    }

    /// Moves `pod` from the needs that it had to those that it has.
    pub(super) fn shift(&mut self, pod: &PodUid, had: &BTreeSet<Need>, has: &BTreeSet<Need>) {
        for need in has.difference(had) {
            let interest = self.interests.entry(need.clone()).or_insert_with(|| {
                self.orders.push(Order::Follow(need.clone()));
                Interest::default()
            });
            interest.pods.insert(pod.clone());
        }
        for need in had.difference(has) {
            let Some(interest) = self.interests.get_mut(need) else { continue };
            interest.pods.remove(pod);
            if interest.pods.is_empty() {
                self.store(need, Knowledge::Unknown);
                self.interests.remove(need);
                self.orders.push(Order::Drop(need.clone()));
            }
        }
    }
}
