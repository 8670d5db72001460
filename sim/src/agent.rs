//! The manager's process: the real engine, its timers, and what its watches have told it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mountright_engine::{Belief, Command, Input, Operation, Reconciler, SubPathStatus};
use mountright_model::{Event, ObjectName, Pod, PodPhase, PodVolume, UniqueName, Unresolved};

use crate::action::Work;
use crate::cluster::Cluster;
use crate::form::Form;
use crate::setting::{Changed, PodId, Setting, SubjectId, VolumeId};
use crate::world::Source;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Agent {
    pub(crate) reconciler: Reconciler,
    pub(crate) timers: BTreeSet<SubjectId>,
    pub(crate) told: Told,
}

/// What the watches last delivered.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Told {
    pub(crate) pods: BTreeMap<PodId, Listing>,
    pub(crate) loaded: BTreeSet<Source>,
    pub(crate) attached: BTreeSet<UniqueName>,
}

/// A pod as a source lists it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Listing {
    pub(crate) phase: PodPhase,
    pub(crate) changed: Changed,
    pub(crate) claims: Lookup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Lookup {
    Found,
    Failed,
}

/// An operation in flight.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Running {
    pub(crate) subject: SubjectId,
    pub(crate) operation: Operation,
    /// Its next effect never returns.
    pub(crate) is_hung: bool,
}

/// All that the engine asserts to the outside. Many agents make the same claims, so whatever
/// reads only these is cached far better.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Claims {
    /// The pods whose containers may start.
    pub(crate) ready_pods: BTreeSet<PodId>,
    /// The volumes called ready, each with the changes that the engine had been told of.
    pub(crate) ready_volumes: BTreeMap<(PodId, VolumeId), Changed>,
    /// The volumes for which it reports an error.
    pub(crate) errors: BTreeSet<(PodId, VolumeId)>,
    /// The volumes whose subPath it says is bound.
    pub(crate) bound_parts: BTreeSet<(PodId, VolumeId)>,
    /// The sizes that it reports.
    pub(crate) sizes: BTreeMap<VolumeId, u64>,
    /// Its belief about each subject.
    pub(crate) beliefs: Vec<Belief>,
}

impl Running {
    pub(crate) fn work(&self) -> Work {
        Work { task: self.operation.kind(), subject: self.subject }
    }
}

impl Listing {
    /// How the pod would be listed now.
    pub(crate) fn current(setting: &Setting, cluster: &Cluster, pod: PodId) -> Option<Self> {
        let volumes = setting.pods[pod].uses.iter().map(|used| used.volume);
        let changed = volumes.filter(|volume| cluster.changed.contains(volume)).collect();
        Some(Self { phase: *cluster.pods.get(&pod)?, changed, claims: Lookup::Found })
    }

    fn pod(&self, setting: &Setting, id: PodId) -> Pod {
        let info = &setting.pods[id];
        let mut pod = Pod::new(info.uid.clone(), ObjectName::new("default", info.uid.as_str()));
        pod.phase = self.phase;
        for used in &info.uses {
            let form = used.form(&self.changed);
            let volume = if self.claims == Lookup::Failed && form.kind.is_shared() {
                PodVolume::Unresolved(Unresolved::Lookup("its claim could not be read".into()))
            } else {
                PodVolume::Resolved(form.spec.clone())
            };
            pod.volumes.insert(setting.volumes[used.volume].name.clone(), volume);
        }
        pod
    }
}

impl Agent {
    /// A process that has just started, and its first operations.
    pub(crate) fn boot(setting: &Setting) -> (Self, Vec<Running>) {
        let (reconciler, commands) = Reconciler::start(setting.config.clone());
        let mut agent = Self { reconciler, timers: BTreeSet::new(), told: Told::default() };
        let started = agent.obey(setting, commands);
        (agent, started)
    }

    /// Gives the engine an input, and returns the operations that it starts.
    pub(crate) fn feed(&mut self, setting: &Setting, input: Input) -> Vec<Running> {
        let commands = self.reconciler.handle(input);
        self.obey(setting, commands)
    }

    /// Tells the engine how a pod is listed, or that it no longer is.
    pub(crate) fn tell_of_pod(
        &mut self,
        setting: &Setting,
        pod: PodId,
        listing: Option<Listing>,
    ) -> Vec<Running> {
        let info = &setting.pods[pod];
        let event = match listing {
            Some(listing) => {
                let spec = Arc::new(listing.pod(setting, pod));
                self.told.pods.insert(pod, listing);
                Event::PodListed(info.source.id(), spec)
            }
            None => {
                self.told.pods.remove(&pod);
                Event::PodUnlisted(info.source.id(), info.uid.clone())
            }
        };
        self.feed(setting, Input::Event(event))
    }

    fn obey(&mut self, setting: &Setting, commands: Vec<Command>) -> Vec<Running> {
        let mut started = Vec::new();
        for command in commands {
            match command {
                Command::Start(operation) => {
                    let subject = setting.subject_id(&operation.subject());
                    started.push(Running { subject, operation, is_hung: false });
                }
                Command::SetTimer(subject, _) => {
                    _ = self.timers.insert(setting.subject_id(&subject))
                }
                Command::ClearTimer(subject) => {
                    _ = self.timers.remove(&setting.subject_id(&subject))
                }
                Command::Notice(_) => {}
                _ => unreachable!("the simulator cannot obey {command:?}"),
            }
        }
        started
    }

    pub(crate) fn sub_path_status(&self, form: &Form) -> Option<SubPathStatus> {
        Some(self.reconciler.sub_path_status(&form.slot, form.sub_path.as_ref()?))
    }

    pub(crate) fn claims(&self, setting: &Setting) -> Claims {
        let beliefs =
            setting.subjects.iter().map(|info| self.reconciler.belief(&info.subject)).collect();
        let (ready_pods, ready_volumes, errors, bound_parts, sizes) = Default::default();
        let mut claims = Claims { ready_pods, ready_volumes, errors, bound_parts, sizes, beliefs };
        for (id, pod) in setting.pods.iter().enumerate() {
            let Some(status) = self.reconciler.pod_status(&pod.uid) else { continue };
            if status.hindrance.is_none() {
                claims.ready_pods.insert(id);
            }
            for used in &pod.uses {
                let volume = &status.volumes[&setting.volumes[used.volume].name];
                let failed = volume.hindrance.as_ref().is_some_and(|why| why.is_error());
                if failed || volume.refresh_problem.is_some() {
                    claims.errors.insert((id, used.volume));
                }
                claims.sizes.extend(volume.reported_size.map(|size| (used.volume, size)));
                if matches!(
                    self.sub_path_status(used.form(&self.told.pods[&id].changed)),
                    Some(SubPathStatus::Bound(_))
                ) {
                    claims.bound_parts.insert((id, used.volume));
                }
                if volume.hindrance.is_none() {
                    claims
                        .ready_volumes
                        .insert((id, used.volume), self.told.pods[&id].changed.clone());
                }
            }
        }
        claims
    }
}
