//! What the next report must look at, so that its cost does not grow with the pods that are well.
//!
//! A pod that is ready and has no trouble stays so until the engine plans for it again. Anything
//! else may change with whatever it waits for, and stays on the agenda.

use std::collections::BTreeSet;

use mountright_engine::{Reconciler, Subject};
use mountright_model::PodUid;

use super::roster::Leftovers;
use super::status::pod_of;

pub(super) struct Agenda {
    /// Every leftover is among them.
    subjects: BTreeSet<Subject>,
}

impl Agenda {
    pub(super) fn new(reconciler: &Reconciler) -> Self {
        Self { subjects: reconciler.leftovers().into_keys().collect() }
    }

    pub(super) fn add(&mut self, subject: Subject) {
        self.subjects.insert(subject);
    }

    /// The same as [`Reconciler::leftovers`].
    pub(super) fn leftovers(&self, reconciler: &Reconciler) -> Leftovers {
        let with_cause = |it: &Subject| Some((it.clone(), reconciler.leftover(it)?));
        self.subjects.iter().filter_map(with_cause).collect()
    }

    /// Returns the pods to look at, listed or not, and the leftovers. Only the leftovers stay.
    pub(super) fn take(&mut self, reconciler: &Reconciler) -> (BTreeSet<PodUid>, Leftovers) {
        let pods = self.subjects.iter().filter_map(pod_of).cloned().collect();
        let leftovers = self.leftovers(reconciler);
        self.subjects.retain(|subject| leftovers.contains_key(subject));
        (pods, leftovers)
    }
}
