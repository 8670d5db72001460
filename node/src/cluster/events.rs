//! Posting events. They are a courtesy: one that cannot be posted soon is dropped.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use http::StatusCode;
use k8s_openapi::Resource;
use k8s_openapi::api::core::v1::{Event, PersistentVolume};
use mountright_model::{NodeName, ObjectName};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::api::{Api, Failure, Url};
use crate::tasks::{Pauses, Task};

const COMPONENT: &str = "mountright";
const MOST_QUEUED: usize = 1000;
const MOST_REMEMBERED: usize = 4096;
const MOST_ATTEMPTS: usize = 8;
const LONGEST_MESSAGE: usize = 1000;
/// Each object may have this many events of one reason at once, and then one in each period.
const BURST: u32 = 25;
const PERIOD: Duration = Duration::from_secs(300);
const SWEEP_PERIOD: Duration = Duration::from_secs(10);

/// What an event is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Involved {
    /// Of the core group, such as `Pod`.
    pub(crate) kind: &'static str,
    /// Its namespace is empty if it has none.
    pub(crate) name: ObjectName,
    pub(crate) uid: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) enum Severity {
    Normal,
    Warning,
}

/// One occurrence. Its message must hold no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Notice {
    pub(crate) about: Involved,
    pub(crate) severity: Severity,
    pub(crate) reason: &'static str,
    pub(crate) message: String,
}

pub(crate) struct Outbox {
    queue: Sender<Notice>,
    _poster: Task,
}

/// What has been said of each object for each reason.
#[derive(Default)]
struct History {
    threads: BTreeMap<(Involved, &'static str), Thread>,
    swept_at: Option<Instant>,
}

struct Thread {
    /// When the whole burst is available again.
    rested_at: Instant,
    series: BTreeMap<String, Series>,
}

/// The occurrences of one message, which share one Event object.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Series {
    first: SystemTime,
    count: i32,
}

impl Outbox {
    pub(crate) fn start(api: Api, node: NodeName) -> Self {
        let (queue, notices) = mpsc::channel(MOST_QUEUED);
        Self { queue, _poster: Task::spawn(post_all(api, node, notices)) }
    }

    pub(crate) fn offer(&self, mut notice: Notice) {
        notice.message.truncate(notice.message.floor_char_boundary(LONGEST_MESSAGE));
        let _ = self.queue.try_send(notice);
    }
}

impl History {
    /// Counts the occurrence, and returns its series unless too much has been said.
    fn admit(&mut self, notice: &Notice, now: Instant) -> Option<Series> {
        self.forget(now);
        let new = || Thread { rested_at: now, series: BTreeMap::new() };
        let thread = self.threads.entry((notice.about.clone(), notice.reason)).or_insert_with(new);
        if thread.series.len() >= BURST as usize && !thread.series.contains_key(&notice.message) {
            thread.series.pop_first();
        }
        let first = Series { first: SystemTime::now(), count: 0 };
        let series = thread.series.entry(notice.message.clone()).or_insert(first);
        series.count = series.count.saturating_add(1);
        let rested_at = thread.rested_at.max(now) + PERIOD;
        (rested_at <= now + PERIOD * BURST).then(|| {
            thread.rested_at = rested_at;
            *series
        })
    }

    /// Drops what has rested, as everything about a pod that is gone does, and what does not fit.
    fn forget(&mut self, now: Instant) {
        let is_full = self.threads.len() >= MOST_REMEMBERED;
        if is_full || self.swept_at.is_none_or(|at| at + SWEEP_PERIOD <= now) {
            self.swept_at = Some(now);
            self.threads.retain(|_, thread| thread.rested_at > now);
        }
        while is_full && self.threads.len() >= MOST_REMEMBERED / 2 {
            self.threads.pop_first();
        }
    }
}

async fn post_all(api: Api, node: NodeName, mut notices: Receiver<Notice>) {
    let mut history = History::default();
    while let Some(mut notice) = notices.recv().await {
        let Some(series) = history.admit(&notice, Instant::now()) else { continue };
        // `kubectl describe` finds events by UID, which a spec does not have of its volume.
        if notice.about.kind == PersistentVolume::KIND && notice.about.uid.is_none() {
            let url = Url::global::<PersistentVolume>(&notice.about.name.name);
            let found = api.get::<PersistentVolume>(&url).await;
            notice.about.uid = found.ok().and_then(|volume| volume.metadata.uid);
        }
        let (name, event) = write(&notice, series, &node);
        let mut pauses = Pauses::default();
        for _ in 0..MOST_ATTEMPTS {
            match post(&api, &name, &event, series).await {
                Err(it) if it.code.is_none() || it.is(StatusCode::TOO_MANY_REQUESTS) => {
                    pauses.wait(it.retry_after).await;
                }
                Ok(()) | Err(_) => break,
            }
        }
    }
}

async fn post(api: &Api, name: &ObjectName, event: &Value, series: Series) -> Result<(), Failure> {
    if series.count > 1 {
        match api.patch(&Url::of::<Event>(name), event).await {
            // Events expire.
            Err(failure) if failure.is(StatusCode::NOT_FOUND) => {}
            result => return result,
        }
    }
    api.create::<IgnoredAny>(&Url::all::<Event>(Some(&name.namespace)), event).await.map(drop)
}

fn write(notice: &Notice, Series { first, count }: Series, node: &NodeName) -> (ObjectName, Value) {
    let Involved { kind, name: ObjectName { namespace, name }, uid } = &notice.about;
    let stamp = first.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    // The whole must be a name too, of at most 253 characters.
    let stem = name[..name.floor_char_boundary(200)].trim_end_matches(['-', '.']);
    let home = if namespace.is_empty() { "default" } else { namespace };
    let own = ObjectName::new(home, &format!("{stem}.{stamp:x}"));
    let time = |at| humantime::format_rfc3339_seconds(at).to_string();
    let event = json!({
        "apiVersion": "v1", "kind": "Event",
        "metadata": {"namespace": own.namespace, "name": own.name},
        "involvedObject": {
            "apiVersion": "v1", "kind": kind, "namespace": namespace, "name": name, "uid": uid,
        },
        "type": notice.severity, "reason": notice.reason, "message": notice.message,
        "count": count, "firstTimestamp": time(first), "lastTimestamp": time(SystemTime::now()),
        "source": {"component": COMPONENT, "host": node},
        "reportingComponent": COMPONENT, "reportingInstance": node,
    });
    (own, event)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notice(pod: &str, message: &str) -> Notice {
        let about = Involved { kind: "Pod", name: ObjectName::new("default", pod), uid: None };
        Notice {
            about,
            severity: Severity::Warning,
            reason: "FailedMount",
            message: message.into(),
        }
    }

    #[test]
    fn repeats_share_one_event_and_a_flood_is_counted_but_not_posted() {
        let (mut history, now) = (History::default(), Instant::now());
        let posted: Vec<_> =
            (0..40).filter_map(|_| history.admit(&notice("a", "no"), now)).collect();
        assert!(posted.iter().map(|series| series.count).eq(1..=25));
        assert_eq!(history.admit(&notice("a", "other"), now), None);
        assert!(history.admit(&notice("b", "no"), now).is_some());
        let later = history.admit(&notice("a", "no"), now + PERIOD);
        assert_eq!(later, Some(Series { count: 41, ..posted[0] }));
    }

    #[test]
    fn a_pod_of_which_nothing_more_is_said_is_forgotten() {
        let (mut history, now) = (History::default(), Instant::now());
        history.admit(&notice("gone", "no"), now);
        history.admit(&notice("stuck", "no"), now);
        history.admit(&notice("stuck", "no"), now + PERIOD / 2);
        assert_eq!(history.admit(&notice("stuck", "no"), now + PERIOD).unwrap().count, 3);
        assert_eq!(history.threads.len(), 1);
    }

    #[test]
    fn the_history_stays_bounded() {
        let (mut history, now) = (History::default(), Instant::now());
        for number in 0..2 * MOST_REMEMBERED {
            history.admit(&notice(&number.to_string(), "no"), now);
            history.admit(&notice("z", &number.to_string()), now);
        }
        assert!(history.threads.len() <= MOST_REMEMBERED);
        assert!(history.threads.values().all(|thread| thread.series.len() <= BURST as usize));
    }
}
