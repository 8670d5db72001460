//! What the engine has been told of the folder, and the events that bring that up to date.
//!
//! What appears or changes is passed on at once. What disappears is believed only once the whole
//! folder has been readable without it for a moment, because an editor's save, a checkout and
//! `rm -r` of the folder all begin by making files disappear.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mountright_model::manifests::{Catalog, Context};
use mountright_model::{Event, ObjectData, ObjectRef, Pod, PodUid, SourceId};

use crate::{Completeness, Objects};

const GRACE: Duration = Duration::from_millis(150);

/// What one reading of the folder found.
#[derive(Default)]
pub(super) struct View<'a> {
    /// Each pod, and what it asks for that is not built.
    pods: BTreeMap<PodUid, (Pod, Vec<String>)>,
    objects: BTreeMap<ObjectRef, &'a ObjectData>,
}

pub(super) struct Ledger {
    source: SourceId,
    state: State,
    pods: Told<PodUid, (Pod, Vec<String>)>,
    objects: Told<ObjectRef, ObjectData>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unread,
    Unreadable,
    /// Readable again since this time. A folder that was just made anew may not be filled yet.
    Recovering(Instant),
    Loaded,
}

struct Told<K, V> {
    values: BTreeMap<K, Arc<V>>,
    missing_since: BTreeMap<K, Instant>,
}

impl<'a> View<'a> {
    pub(super) fn new(catalog: &'a Catalog, context: &Context) -> Self {
        let pods = catalog.pods(context).into_iter();
        Self {
            pods: pods.map(|found| (found.pod.uid.clone(), (found.pod, found.unbuilt))).collect(),
            objects: catalog.objects(&context.source).collect(),
        }
    }

    /// Leaves out what `other` lacks or has otherwise.
    pub(super) fn keep_agreed(&mut self, other: &Self) {
        self.pods.retain(|uid, (pod, _)| other.pods.get(uid).is_some_and(|(it, _)| it == pod));
        self.objects.retain(|name, data| other.objects.get(name) == Some(data));
    }
}

impl Ledger {
    pub(super) fn new(source: SourceId) -> Self {
        Self { source, state: State::Unread, pods: Told::new(), objects: Told::new() }
    }

    pub(super) fn update(&mut self, view: View<'_>, all: Completeness, now: Instant) -> Vec<Event> {
        let was_loaded = self.state == State::Loaded;
        self.state = match (all, self.state) {
            (Completeness::Partial, _) => State::Unreadable,
            (_, State::Unreadable) => State::Recovering(now),
            (_, State::Recovering(since)) if now < since + GRACE => State::Recovering(since),
            _ => State::Loaded,
        };
        let (source, loaded) = (&self.source, self.state == State::Loaded);
        let mut events = Vec::new();
        if was_loaded && !loaded {
            events.push(Event::SourceUnreadable(source.clone()));
        }

        let gone = self.objects.drop_missing(|name| view.objects.contains_key(name), all, now);
        events.extend(gone.into_iter().map(Event::ObjectChanged));
        for (name, data) in view.objects {
            if self.objects.put(&name, data) {
                events.push(Event::ObjectChanged(name));
            }
        }
        let gone = self.pods.drop_missing(|uid| view.pods.contains_key(uid), all, now);
        events.extend(gone.into_iter().map(|uid| Event::PodUnlisted(source.clone(), uid)));
        for (uid, found) in view.pods {
            if self.pods.put(&uid, &found) {
                events.push(Event::PodListed(source.clone(), Arc::new(found.0)));
            }
        }

        if loaded && !was_loaded {
            events.push(Event::SourceLoaded(source.clone()));
        }
        events
    }

    pub(super) fn publish(&self, objects: &Objects) {
        let loaded = self.state == State::Loaded;
        let completeness = if loaded { Completeness::Complete } else { Completeness::Partial };
        objects.replace(self.source.clone(), self.objects.values.clone(), completeness);
    }

    /// When the same view would lead to further events.
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        let recovering =
            if let State::Recovering(since) = &self.state { Some(since) } else { None };
        let missing = self.pods.missing_since.values().chain(self.objects.missing_since.values());
        missing.chain(recovering).min().map(|since| *since + GRACE)
    }

    pub(super) fn unbuilt(&self) -> BTreeMap<PodUid, Vec<String>> {
        self.pods.values.iter().map(|(uid, told)| (uid.clone(), told.1.clone())).collect()
    }
}

impl<K: Clone + Ord, V: Clone + PartialEq> Told<K, V> {
    fn new() -> Self {
        Self { values: BTreeMap::new(), missing_since: BTreeMap::new() }
    }

    /// Returns whether `value` is news.
    fn put(&mut self, key: &K, value: &V) -> bool {
        let is_news = self.values.get(key).is_none_or(|told| **told != *value);
        if is_news {
            self.values.insert(key.clone(), Arc::new(value.clone()));
        }
        is_news
    }

    /// Forgets what has been missing for long enough, and returns its keys.
    fn drop_missing(
        &mut self,
        found: impl Fn(&K) -> bool,
        all: Completeness,
        now: Instant,
    ) -> Vec<K> {
        let before = std::mem::take(&mut self.missing_since);
        let mut gone = Vec::new();
        for key in self.values.keys().filter(|key| all == Completeness::Complete && !found(key)) {
            match before.get(key).copied().unwrap_or(now) {
                since if now < since + GRACE => drop(self.missing_since.insert(key.clone(), since)),
                _ => gone.push(key.clone()),
            }
        }
        gone.iter().for_each(|key| drop(self.values.remove(key)));
        gone
    }
}

#[cfg(test)]
mod tests {
    use Completeness::{Complete, Partial};
    use mountright_model::ObjectName;

    use super::*;

    fn source() -> SourceId {
        SourceId::new("files").unwrap()
    }

    fn web() -> Pod {
        Pod::new(PodUid::new("web").unwrap(), ObjectName::new("default", "web"))
    }

    fn with_web() -> View<'static> {
        View { pods: [(web().uid, (web(), Vec::new()))].into(), ..View::default() }
    }

    #[test]
    fn a_pod_is_unlisted_only_after_it_has_stayed_missing() {
        let (mut ledger, start) = (Ledger::new(source()), Instant::now());
        let listed = [Event::PodListed(source(), web().into()), Event::SourceLoaded(source())];
        assert_eq!(ledger.update(with_web(), Complete, start), listed);
        assert_eq!(ledger.update(View::default(), Complete, start), []);
        assert_eq!(ledger.update(with_web(), Complete, start + GRACE), []);
        assert_eq!(ledger.next_deadline(), None);

        assert_eq!(ledger.update(View::default(), Complete, start + GRACE), []);
        let events = ledger.update(View::default(), Complete, ledger.next_deadline().unwrap());
        assert_eq!(events, [Event::PodUnlisted(source(), web().uid)]);
    }

    #[test]
    fn an_incomplete_view_is_announced_first_and_unlists_nothing() {
        let (mut ledger, start) = (Ledger::new(source()), Instant::now());
        ledger.update(View::default(), Complete, start);
        let events = [Event::SourceUnreadable(source()), Event::PodListed(source(), web().into())];
        assert_eq!(ledger.update(with_web(), Partial, start), events);
        for step in 1..3 {
            assert_eq!(ledger.update(View::default(), Partial, start + GRACE * step), []);
        }
        assert_eq!(ledger.update(with_web(), Complete, start + GRACE * 3), []);
        let events = ledger.update(with_web(), Complete, ledger.next_deadline().unwrap());
        assert_eq!(events, [Event::SourceLoaded(source())]);
    }
}
