//! Which pod a caller means, and how it stands. The engine forgets a pod's name once it is unlisted,
//! so names are kept here for as long as anything of the pod is left.

use std::collections::{BTreeMap, BTreeSet};

use mountright_engine::{Belief, Hindrance, PodStatus, Problem, Reconciler, Subject, Wait};
use mountright_model::{ObjectName, Pod, PodUid, PodVolume, StageFolder};

use crate::control::api::{Code, Failure, PodRef};
use crate::holds::Holds;

const UNREAD: &str = "not every source has listed its pods yet";

pub(super) type Leftovers = BTreeMap<Subject, Hindrance>;

pub(super) struct Roster {
    pods: BTreeMap<PodUid, Known>,
    /// The known pods that are not active.
    leaving: BTreeSet<PodUid>,
    pub(super) holds: Holds,
    sources_read: bool,
}

struct Known {
    name: ObjectName,
    /// The node-wide mounts that it uses, which outlast its folder.
    stages: BTreeSet<StageFolder>,
}

impl Roster {
    pub(super) fn new(holds: Holds) -> Self {
        let known = |name| Known { name, stages: BTreeSet::new() };
        let pods = holds.all().into_iter().filter_map(|(uid, name)| Some((uid, known(name?))));
        let pods: BTreeMap<_, _> = pods.collect();
        Self { leaving: pods.keys().cloned().collect(), pods, holds, sources_read: false }
    }

    pub(super) fn note_reading(&mut self) {
        self.sources_read = true;
    }

    pub(super) fn note_pod(&mut self, pod: &Pod) {
        let stages = pod.volumes.values().filter_map(|volume| match volume {
            PodVolume::Resolved(spec) => spec.stage_folder(),
            PodVolume::Unresolved(_) => None,
        });
        let known = Known { name: pod.name.clone(), stages: stages.collect() };
        self.pods.insert(pod.uid.clone(), known);
    }

    /// Each pod that has ceased to be active must be among those `visited`.
    pub(super) fn forget_the_gone(
        &mut self,
        reconciler: &Reconciler,
        visited: &BTreeSet<PodUid>,
        leftovers: &Leftovers,
    ) {
        for uid in std::mem::take(&mut self.leaving).union(visited) {
            if self.remains(reconciler, leftovers, uid).is_none() {
                self.pods.remove(uid);
            } else if self.pods.contains_key(uid) && !is_active(reconciler, uid) {
                self.leaving.insert(uid.clone());
            }
        }
    }

    /// The pods that `pod` names among those that `counts`. They are several only while one is
    /// replaced by another of its name.
    fn find(&self, pod: &PodRef, counts: impl Fn(&PodUid) -> bool) -> Result<Vec<PodUid>, Failure> {
        let found = self.pods.iter().filter(|(uid, known)| pod.matches(&known.name) && counts(uid));
        let (uids, names): (Vec<_>, BTreeSet<_>) =
            found.map(|(uid, known)| (uid.clone(), known.name.to_string())).unzip();
        match names.len() {
            0 => Ok(pod.as_uid().into_iter().filter(counts).collect()),
            1 => Ok(uids),
            _ => Err(ambiguous(pod, names)),
        }
    }

    /// The listed pod that `pod` names, if it is ready.
    pub(super) fn ready(
        &self,
        reconciler: &Reconciler,
        pod: &PodRef,
    ) -> Result<(PodUid, PodStatus), Failure> {
        let found = self.find(pod, |uid| is_active(reconciler, uid))?;
        let status = found.first().and_then(|uid| Some((uid.clone(), reconciler.pod_status(uid)?)));
        let Some((uid, status)) = status else {
            return Err(if self.sources_read {
                Code::NotFound.because(format!("no pod {pod} is listed"))
            } else {
                Code::NotReady.because(format!("pod {pod} is not ready: {UNREAD}"))
            });
        };
        let why = match &status.hindrance {
            _ if found.len() > 1 => "it is being replaced".to_owned(),
            None => return Ok((uid, status)),
            Some(why) => {
                let hindered = status.volumes.iter().filter_map(|(name, volume)| {
                    Some(format!("{name}: {}", volume.hindrance.as_ref()?))
                });
                let reasons: Vec<_> = hindered.collect();
                if reasons.is_empty() { why.to_string() } else { reasons.join("; ") }
            }
        };
        Err(Code::NotReady.because(format!("pod {} is not ready: {why}", status.name)))
    }

    pub(super) fn is_listed(&self, reconciler: &Reconciler, pod: &PodRef) -> bool {
        self.find(pod, |uid| is_active(reconciler, uid)).is_ok_and(|found| !found.is_empty())
    }

    /// Succeeds if nothing is left of any pod that `pod` may name.
    pub(super) fn gone(
        &self,
        reconciler: &Reconciler,
        leftovers: &Leftovers,
        pod: &PodRef,
    ) -> Result<(), Failure> {
        let remains = |uid: &PodUid| self.remains(reconciler, leftovers, uid);
        let why = (!self.sources_read).then(|| UNREAD.to_owned());
        let why = why
            .or(self.find(pod, |uid| remains(uid).is_some())?.iter().find_map(remains))
            .or_else(|| self.nameless_remains(leftovers));
        why.map_or(Ok(()), |why| {
            Err(Code::NotReady.because(format!("pod {pod} is not gone: {why}")))
        })
    }

    /// Why the pod is not gone, unless it is.
    fn remains(&self, engine: &Reconciler, leftovers: &Leftovers, uid: &PodUid) -> Option<String> {
        let folder = Subject::Pod(uid.clone());
        if is_active(engine, uid) {
            Some("it is still listed".into())
        } else if self.holds.contains(uid) {
            Some("it is held".into())
        } else if engine.belief(&folder) != Belief::Absent {
            Some(leftovers.get(&folder).map_or(Wait::Scan.to_string(), Hindrance::to_string))
        } else {
            let stages = self.pods.get(uid)?.stages.iter().cloned().map(Subject::Stage);
            let mut left = stages.filter_map(|stage| leftovers.get_key_value(&stage));
            let own = left.find(|(_, why)| !matches!(why.wait, Wait::HeldBy(_)));
            own.map(|(stage, why)| format!("{stage}: {why}"))
        }
    }

    /// A pod that was deleted while no daemon ran has a folder and no name, so it may be any pod.
    fn nameless_remains(&self, leftovers: &Leftovers) -> Option<String> {
        leftovers.iter().find_map(|(subject, why)| {
            let is_nameless = matches!(subject, Subject::Pod(uid) if !self.pods.contains_key(uid));
            let is_anothers =
                matches!(why.wait, Wait::OtherSource(_)) || why.problem == Some(Problem::NoRuntime);
            let may_be_it = *subject == Subject::PodList || (is_nameless && !is_anothers);
            may_be_it.then(|| format!("it may be {subject}: {why}"))
        })
    }

    /// The hold that `pod` names, if there is one.
    pub(super) fn held(
        &self,
        reconciler: &Reconciler,
        pod: &PodRef,
    ) -> Result<Option<(PodUid, Option<ObjectName>)>, Failure> {
        // Listed pods count too, or a release meant for one could free its namesake.
        let mut found =
            self.find(pod, |uid| self.holds.contains(uid) || is_active(reconciler, uid))?;
        found.retain(|uid| self.holds.contains(uid));
        if found.len() > 1 {
            return Err(ambiguous(pod, found.iter().map(|uid| format!("the UID {uid}"))));
        }
        Ok(found.pop().map(|uid| (uid.clone(), self.pods.get(&uid).map(|it| it.name.clone()))))
    }
}

fn is_active(reconciler: &Reconciler, uid: &PodUid) -> bool {
    reconciler.pod(uid).is_some()
}

fn ambiguous(pod: &PodRef, choices: impl IntoIterator<Item = String>) -> Failure {
    let choices: Vec<_> = choices.into_iter().collect();
    Code::Ambiguous.because(format!("{pod} is ambiguous: say {}", choices.join(" or ")))
}
