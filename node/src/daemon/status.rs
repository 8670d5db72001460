//! How the node stands, for people and for programs.

use std::collections::BTreeMap;
use std::fmt;

use mountright_engine::{Hindrance, Problem, Reconciler, Subject, VolumeStatus, Wait};
use mountright_model::{OuterName, Path, PodUid, Slot, layout};
use serde::{Deserialize, Serialize};

use crate::holds::Held;
use crate::host::names;
use crate::process::Exit;
use crate::source::Sources;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Status {
    pub(super) pods: Vec<Pod>,
    pub(super) holds: Vec<Hold>,
    pub(super) leftovers: Vec<Leftover>,
    /// Calls that have not returned.
    pub(super) unfinished: Vec<String>,
    /// Whether every source has told of its pods, or of why it cannot.
    #[serde(rename = "manifestsRead")]
    pub(super) sources_read: bool,
    pub(super) manifest_errors: Vec<String>,
    pub(super) skipped_kinds: Vec<String>,
    /// What cannot be read from the API server.
    pub(super) api_errors: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Pod {
    pub(super) name: String,
    pub(super) uid: PodUid,
    pub(super) ready: bool,
    pub(super) held: bool,
    pub(super) reason: Option<String>,
    pub(super) volumes: Vec<Volume>,
    /// What it asks for that this release passes over.
    pub(super) unsupported: Vec<String>,
    pub(super) errors: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Volume {
    pub(super) name: String,
    path: Option<String>,
    pub(super) ready: bool,
    /// Why it is not ready or, if it is, why its content or size is out of date.
    reason: Option<String>,
    waiting_for: Option<String>,
    last_error: Option<String>,
    /// The bytes asked for.
    size: Option<u64>,
    /// The bytes measured.
    reported_size: Option<u64>,
    /// Its reason, if that is more than a wait.
    #[serde(skip)]
    pub(super) trouble: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Hold {
    /// None if its record is damaged.
    name: Option<String>,
    uid: PodUid,
}

/// Something under the root that no pod wants.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Leftover {
    pub(super) what: String,
    pub(super) path: Option<String>,
    pub(super) state: Fate,
    pub(super) reason: String,
    #[serde(skip)]
    pub(super) subject: Option<Subject>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Fate {
    /// It is not this run's to remove.
    Kept,
    Pending,
    Failed,
}

impl Status {
    /// Tells of those of `pods` that are active.
    pub(super) fn new<'a>(
        reconciler: &Reconciler,
        pods: impl Iterator<Item = &'a PodUid>,
        unwanted: &BTreeMap<Subject, Hindrance>,
        root: &std::path::Path,
        sources: &Sources,
        held: &Held,
        unfinished: Vec<String>,
    ) -> Self {
        let holds = held.iter().map(|(uid, name)| Hold {
            name: name.as_ref().map(ToString::to_string),
            uid: uid.clone(),
        });
        let holds = holds.collect();
        let absolute = |path: &Path| names::below(root, path).display().to_string();
        let pod = |uid| Pod::new(reconciler, uid, sources, held, absolute);
        let mut pods: Vec<_> = pods.filter_map(pod).collect();
        pods.sort_by(|left, right| left.name.cmp(&right.name));
        Self {
            pods,
            holds,
            leftovers: if sources.all().next().is_some() {
                leftovers(unwanted, held, absolute)
            } else {
                Vec::new()
            },
            unfinished,
            sources_read: sources.have_spoken(),
            manifest_errors: sources.all().flat_map(|it| it.errors.clone()).collect(),
            skipped_kinds: sources.all().flat_map(|it| it.skipped_kinds.clone()).collect(),
            api_errors: sources.all().flat_map(|it| it.outages.clone()).collect(),
        }
    }

    pub(crate) fn exit(&self) -> Exit {
        let settled = self.sources_read
            && self.api_errors.is_empty()
            && self.unfinished.is_empty()
            && self.pods.iter().all(Pod::is_well)
            && self.leftovers.iter().all(|leftover| leftover.state == Fate::Kept);
        match (&self.manifest_errors[..], settled) {
            ([], true) => Exit::Fine,
            ([], false) => Exit::NotReady,
            _ => Exit::BadInput,
        }
    }
}

impl Pod {
    pub(super) fn is_well(&self) -> bool {
        self.ready && self.errors.is_empty()
    }

    fn new(
        reconciler: &Reconciler,
        uid: &PodUid,
        sources: &Sources,
        held: &Held,
        absolute: impl Fn(&Path) -> String,
    ) -> Option<Self> {
        let status = reconciler.pod_status(uid)?;
        let volumes =
            status.volumes.iter().map(|(name, volume)| Volume::new(name, volume, &absolute));
        let mut errors = status.errors();
        if errors.is_empty() {
            errors.extend(
                status.hindrance.iter().filter(|it| it.is_error()).map(ToString::to_string),
            );
        }
        Some(Self {
            name: status.name.to_string(),
            uid: uid.clone(),
            ready: status.hindrance.is_none(),
            held: held.contains_key(uid),
            reason: status.hindrance.as_ref().map(Hindrance::to_string),
            volumes: volumes.collect(),
            unsupported: sources
                .all()
                .filter_map(|it| it.unbuilt.get(uid))
                .flatten()
                .cloned()
                .collect(),
            errors,
        })
    }
}

impl Volume {
    fn new(name: &OuterName, status: &VolumeStatus, absolute: impl Fn(&Path) -> String) -> Self {
        let why = status.hindrance.as_ref();
        let problem = why.and_then(|why| why.problem.as_ref()).or(status.refresh_problem.as_ref());
        let last_error = problem.map(Problem::to_string);
        Self {
            name: name.to_string(),
            path: status.path.as_ref().map(absolute),
            ready: why.is_none(),
            reason: why.map(Hindrance::to_string).or_else(|| last_error.clone()),
            trouble: match why {
                Some(why) => why.is_error().then(|| why.to_string()),
                None => last_error.clone(),
            },
            waiting_for: why.map(|why| why.wait.to_string()),
            last_error,
            size: status.size,
            reported_size: status.reported_size,
        }
    }
}

fn leftovers(
    all: &BTreeMap<Subject, Hindrance>,
    held: &Held,
    absolute: impl Fn(&Path) -> String,
) -> Vec<Leftover> {
    let mut distinct = all.clone();
    // A pod that waits for one of its volumes would only repeat that volume's trouble.
    for (subject, why) in all {
        if let Subject::Slot(slot) = subject
            && all.get(&Subject::Pod(slot.pod.clone())) == Some(why)
        {
            distinct.remove(&Subject::Pod(slot.pod.clone()));
        }
    }
    let leftover = |(subject, why): (Subject, Hindrance)| Leftover {
        what: subject.to_string(),
        path: folder(&subject).as_ref().map(&absolute),
        state: fate(&why, all),
        reason: if why.problem == Some(Problem::NoRuntime) {
            format!("{why} (pass --runtime-endpoint, or --no-runtime if it has stopped)")
        } else if why.problem == Some(Problem::ContainersRunning)
            && pod_of(&subject).is_some_and(|pod| held.contains_key(pod))
        {
            "the pod is held as running (release it if it has stopped)".into()
        } else {
            why.to_string()
        },
        subject: Some(subject),
    };
    distinct.into_iter().map(leftover).collect()
}

fn fate(why: &Hindrance, all: &BTreeMap<Subject, Hindrance>) -> Fate {
    let is_kept = |why: &Hindrance| {
        matches!(why.problem, Some(Problem::NoRuntime | Problem::ContainersRunning))
            || matches!(why.wait, Wait::OtherSource(_) | Wait::Source(_))
    };
    if let Wait::HeldBy(pod) = &why.wait {
        let holder = all.get(&Subject::Pod(pod.clone()));
        if holder.is_some_and(is_kept) { Fate::Kept } else { Fate::Pending }
    } else if is_kept(why) {
        Fate::Kept
    } else if why.is_error() || why.wait == Wait::LostIdentity {
        Fate::Failed
    } else {
        Fate::Pending
    }
}

/// The pod in whose folder `subject` is.
pub(super) fn pod_of(subject: &Subject) -> Option<&PodUid> {
    let (Subject::Pod(pod) | Subject::Slot(Slot { pod, .. })) = subject else { return None };
    Some(pod)
}

pub(crate) fn folder(subject: &Subject) -> Option<Path> {
    match subject {
        Subject::Pod(pod) => Some(layout::pod_dir(pod)),
        Subject::Slot(slot) => Some(layout::slot_dir(slot)),
        Subject::Stage(folder) => Some(layout::stage_dir(folder)),
        Subject::PodList | Subject::StageList | Subject::InUse | _ => None,
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.sources_read {
            writeln!(f, "unfinished: still trying to list the pods")?;
        } else if self.pods.is_empty() {
            writeln!(f, "no pods")?;
        }
        self.api_errors.iter().try_for_each(|error| writeln!(f, "API server: {error}"))?;
        self.pods.iter().try_for_each(|pod| pod.fmt(f))?;
        for Hold { name, uid } in &self.holds {
            writeln!(f, "held: {} ({uid})", name.as_deref().unwrap_or("a pod of unknown name"))?;
        }
        self.leftovers.iter().try_for_each(|leftover| writeln!(f, "{leftover}"))?;
        self.unfinished.iter().try_for_each(|call| writeln!(f, "unfinished: {call}"))
    }
}

impl fmt::Display for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.reason {
            None => writeln!(f, "{}: ready", self.name)?,
            Some(why) if self.volumes.iter().all(|volume| volume.ready) => {
                writeln!(f, "{}: not ready: {why}", self.name)?;
            }
            Some(_) => writeln!(f, "{}: not ready", self.name)?,
        }
        let width = self.volumes.iter().map(|volume| volume.name.len()).max().unwrap_or(0);
        self.volumes.iter().try_for_each(|it| writeln!(f, "  {:width$}  {it}", it.name))
    }
}

impl fmt::Display for Volume {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.waiting_for, &self.last_error) {
            (Some(wait), Some(error)) => write!(f, "not ready: {error} ({wait})"),
            (Some(wait), None) => write!(f, "not ready: {wait}"),
            (None, error) => {
                f.write_str(self.path.as_deref().unwrap_or_default())?;
                self.reported_size.iter().try_for_each(|size| write!(f, " ({size} bytes)"))?;
                error.iter().try_for_each(|why| write!(f, " (out of date: {why})"))
            }
        }
    }
}

impl fmt::Display for Leftover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match self.state {
            Fate::Kept => "kept",
            Fate::Pending => "not yet removed",
            Fate::Failed => "not removed",
        };
        write!(f, "{state}: {}: {}", self.what, self.reason)
    }
}
