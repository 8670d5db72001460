//! Which Kubernetes events are due, under the kubelet's reasons. A teardown has none.

mod successes;
#[cfg(test)]
mod tests;
mod troubles;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mountright_engine::{Reconciler, Subject, TaskKind};
use mountright_model::{Claim, InnerName, ObjectName, Pod, PodUid, Slot, SourceId};

use super::journal::gist;
use crate::cluster::{Involved, Notice, Severity};

/// An API server forgets an event after an hour, so a warning that still holds is posted again.
const REPEAT: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct News {
    about: About,
    reason: Reason,
    message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum About {
    Pod(ObjectName, PodUid),
    Claim(ObjectName, Arc<str>),
    Volume(InnerName),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
enum Reason {
    FailedAttachVolume,
    FailedMount,
    FailedMapVolume,
    FailedMountOnFilesystemMismatch,
    AlreadyMountedVolume,
    VolumeResizeFailed,
    FileSystemResizeFailed,
    FileSystemResizeSuccessful,
    SuccessfulAttachVolume,
    SuccessfulMountVolume,
}

/// Tells of the pods of one source, the API server. It would know no other pod's UID.
pub(super) struct Herald {
    source: SourceId,
    /// Each warning that holds, by its gist, and when it is next to be posted.
    standing: BTreeMap<News, Instant>,
}

impl Herald {
    pub(super) fn new(source: SourceId) -> Self {
        Self { source, standing: BTreeMap::new() }
    }

    /// The warnings to post at `now`. Any pod that is not among `pods` is taken to have none.
    pub(super) fn review<'a>(
        &mut self,
        reconciler: &Reconciler,
        pods: impl Iterator<Item = &'a PodUid>,
        now: Instant,
    ) -> Vec<News> {
        let before = std::mem::take(&mut self.standing);
        let pods: Vec<_> = pods.filter_map(|uid| self.pod(reconciler, uid)).collect();
        let mut due = Vec::new();
        for (news, patience) in pods.into_iter().flat_map(|pod| troubles::of(reconciler, pod)) {
            let key = News { message: gist(&news.message), ..news.clone() };
            let first = before.get(&key).copied().unwrap_or(now + patience);
            let at = self.standing.entry(key).or_insert(first);
            if *at <= now {
                *at = now + REPEAT;
                due.push(news);
            }
        }
        due
    }

    /// The pods of which a warning holds.
    pub(super) fn troubled_pods(&self) -> impl Iterator<Item = &PodUid> {
        self.standing.keys().filter_map(|news| match &news.about {
            About::Pod(_, uid) => Some(uid),
            About::Claim(..) | About::Volume(_) => None,
        })
    }

    /// When a warning falls due, if nothing changes.
    pub(super) fn review_at(&self) -> Option<Instant> {
        self.standing.values().min().copied()
    }

    /// What to post of an operation that has succeeded.
    pub(super) fn note_success(
        &self,
        reconciler: &Reconciler,
        subject: &Subject,
        kind: TaskKind,
    ) -> Vec<News> {
        match (subject, kind) {
            (Subject::Slot(slot), TaskKind::SetUp) => {
                let pod = self.pod(reconciler, &slot.pod);
                pod.and_then(|pod| successes::of_set_up(reconciler, pod, slot))
                    .into_iter()
                    .collect()
            }
            (Subject::Stage(folder), TaskKind::Attach) => {
                let tell = |slot: &Slot| {
                    let about = About::pod(self.pod(reconciler, &slot.pod)?);
                    let message = format!("volume {} is attached", slot.inner);
                    Some(about.tell(Reason::SuccessfulAttachVolume, message))
                };
                reconciler.wanted_slots(folder).filter_map(tell).collect()
            }
            (Subject::Stage(folder), TaskKind::WriteClaim) => {
                let user = |slot: &Slot| {
                    let spec = reconciler.wanted_spec(slot)?;
                    Some((self.pod(reconciler, &slot.pod)?, &**spec))
                };
                successes::of_growth(reconciler.wanted_slots(folder).filter_map(user))
            }
            _ => Vec::new(),
        }
    }

    fn pod<'a>(&self, reconciler: &'a Reconciler, uid: &PodUid) -> Option<&'a Pod> {
        reconciler.pod(uid).filter(|_| reconciler.source_of(uid) == Some(&self.source))
    }
}

impl About {
    fn pod(pod: &Pod) -> Self {
        Self::Pod(pod.name.clone(), pod.uid.clone())
    }

    fn claim(claim: &Claim) -> Self {
        Self::Claim(claim.name.clone(), claim.uid.clone())
    }

    fn tell(self, reason: Reason, message: impl Into<String>) -> News {
        News { about: self, reason, message: message.into() }
    }
}

impl From<News> for Notice {
    fn from(News { about, reason, message }: News) -> Self {
        let (kind, name, uid) = match about {
            About::Pod(name, uid) => ("Pod", name, Some(uid.to_string())),
            About::Claim(name, uid) => ("PersistentVolumeClaim", name, Some(uid.to_string())),
            About::Volume(name) => ("PersistentVolume", ObjectName::new("", name.as_str()), None),
        };
        let is_good = matches!(
            reason,
            Reason::FileSystemResizeSuccessful
                | Reason::SuccessfulAttachVolume
                | Reason::SuccessfulMountVolume
        );
        let severity = if is_good { Severity::Normal } else { Severity::Warning };
        Self { about: Involved { kind, name, uid }, severity, reason: reason.into(), message }
    }
}
