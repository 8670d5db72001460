//! The interpreter of a pass, which keeps out of hung mounts and notes what its effects show.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::{Mutex, PoisonError};

use mountright_model::{Effect, Error, ErrorKind, Outcome, Path, Unnamed};

use crate::{Host, root};

/// The host, as a visitor may use it.
pub(super) struct Hands {
    pub(super) host: Host,
    /// Mounts in which nothing is read.
    pub(super) hung: Vec<Path>,
    /// The root, if a kubelet that starts on it must stop us.
    pub(super) exclusive: Option<File>,
    pub(super) seen: Mutex<Seen>,
}

/// What effects showed in passing.
#[derive(Clone, Default)]
pub(super) struct Seen {
    pub(super) lost_records: BTreeSet<Unnamed>,
    pub(super) quarantined: BTreeSet<Path>,
}

impl Hands {
    pub(super) fn perform(&self, effect: &Effect) -> Outcome {
        let refuse = |why: &str| Outcome::Failed(Error::new(ErrorKind::Unavailable, why));
        if let Effect::ListDir(path) | Effect::ReadRecord(path, _) = effect
            && self.hung.iter().any(|point| path.starts_with(point))
        {
            return refuse("it is in a mount that does not answer");
        }
        if let Some(Err(why)) = self.exclusive.as_ref().map(root::check_for_kubelet) {
            return refuse(&why.to_string());
        }
        let outcome = self.host.perform(effect);
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        if let Effect::NameVolume(place) = effect {
            seen.lost_records.insert(place.clone());
        } else if let (Effect::Quarantine(path), Outcome::Done) = (effect, &outcome) {
            seen.quarantined.insert(path.clone());
        }
        outcome
    }

    pub(super) fn seen(&self) -> Seen {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
