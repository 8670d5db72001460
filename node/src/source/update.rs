//! What a source of pods tells the main loop.

use std::collections::{BTreeMap, BTreeSet};

use mountright_model::{Event, PodUid, SourceId};

/// What has changed in one source.
pub(crate) struct Update {
    pub(crate) source: SourceId,
    /// Effects can already see the objects that these speak of.
    pub(crate) events: Vec<Event>,
    pub(crate) remarks: Remarks,
}

/// What the operator should be told of a source as it is now.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Remarks {
    /// Bad input.
    pub(crate) errors: Vec<String>,
    /// What cannot be read from a server.
    pub(crate) outages: Vec<String>,
    pub(crate) skipped_kinds: Vec<String>,
    pub(crate) unbuilt: BTreeMap<PodUid, Vec<String>>,
}

/// Each source's latest remarks.
pub(crate) struct Sources(BTreeMap<SourceId, Option<Remarks>>);

impl Sources {
    pub(crate) fn new(sources: &BTreeSet<SourceId>) -> Self {
        Self(sources.iter().map(|source| (source.clone(), None)).collect())
    }

    /// Returns the pods of which something else is said than before.
    pub(crate) fn note(&mut self, source: SourceId, remarks: Remarks) -> Vec<PodUid> {
        let before = self.0.remove(&source).flatten().unwrap_or_default().unbuilt;
        let pods = before.keys().chain(remarks.unbuilt.keys());
        let differs = |pod: &&PodUid| before.get(*pod) != remarks.unbuilt.get(*pod);
        let changed = pods.filter(differs).cloned().collect();
        self.0.insert(source, Some(remarks));
        changed
    }

    /// Whether each has told of its pods, or of why it cannot.
    pub(crate) fn have_spoken(&self) -> bool {
        self.0.values().all(Option::is_some)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Remarks> {
        self.0.values().flatten()
    }
}
