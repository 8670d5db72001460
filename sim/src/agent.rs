//! A process: the real engine, its timers, and what its watches have told it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mountright_engine::{
    Command, Config, Input, Operation, Pace, Reconciler, Step, SubPathStatus, TaskKind,
};
use mountright_model::{
    Access, Effect, Event, ObjectName, Outcome, Persistent, Pod, PodPhase, PodVolume, Resize,
    UniqueName, Unresolved,
};

use crate::action::Work;
use crate::cleaner::Cleaner;
use crate::cluster::Cluster;
use crate::form::Form;
use crate::setting::{Changed, PodId, Setting, SubjectId, VolumeId};
use crate::world::Source;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Agent {
    pub(crate) reconciler: Reconciler,
    pub(crate) timers: BTreeSet<SubjectId>,
    pub(crate) told: Told,
    process: Process,
    /// The operations that have yet to report. Only a world with a cleaner keeps track.
    pub(crate) under_way: BTreeMap<SubjectId, TaskKind>,
    /// The cleaner that runs on this manager's root.
    pub(crate) cleaner: Option<Arc<Cleaner>>,
}

/// Whose engine an operation belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
pub(crate) enum Process {
    #[strum(to_string = "engine")]
    Manager,
    #[strum(to_string = "cleaner")]
    Cleaner,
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
    /// The sizes that the node has written to its claims.
    pub(crate) claim_sizes: BTreeMap<VolumeId, u64>,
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
    pub(crate) by: Process,
    /// This and the next are boxed, since every step moves the whole.
    pub(crate) operation: Box<Operation>,
    /// What the operation needs next, which it would otherwise work out from the top each time.
    pub(crate) next: Box<Step>,
    /// Its next effect never returns.
    pub(crate) is_hung: bool,
}

/// What passed between the engine and its interpreter in one step.
#[derive(Default)]
pub(crate) struct Orders {
    pub(crate) started: Vec<Running>,
    /// The timers that it set, or cleared (`None`), in order.
    pub(crate) timers: Vec<(SubjectId, Option<Pace>)>,
    /// What the step's effect answered, if it did.
    pub(crate) answer: Option<Outcome>,
}

impl Running {
    pub(crate) fn work(&self) -> Work {
        Work { task: self.operation.kind(), subject: self.subject, by: self.by }
    }

    pub(crate) fn key(&self) -> (Process, SubjectId) {
        (self.by, self.subject)
    }

    /// The effect that it waits for, unless it has finished.
    pub(crate) fn effect(&self) -> Option<&Effect> {
        match &*self.next {
            Step::Perform(effect) => Some(effect),
            Step::Finished(_) => None,
        }
    }

    fn new(setting: &Setting, by: Process, operation: Operation) -> Self {
        let (subject, next) = (setting.subject_id(&operation.subject()), operation.next());
        let mut running = Self {
            subject,
            by,
            operation: Box::new(operation),
            next: Box::new(next),
            is_hung: false,
        };
        running.pass_foregone_reads(setting);
        running
    }

    pub(crate) fn record(&mut self, setting: &Setting, outcome: Outcome) {
        self.operation.record(outcome);
        *self.next = self.operation.next();
        self.pass_foregone_reads(setting);
    }

    /// With two engines scanning, most states would only differ in how far each has come through
    /// folders that cannot exist. Nothing can change those answers, so they take no step.
    fn pass_foregone_reads(&mut self, setting: &Setting) {
        if setting.world.cleaner.is_some()
            && self.operation.kind() == TaskKind::ListStages
            && matches!(self.effect(), Some(Effect::ListDir(dir)) if setting.is_never_staged_in(dir))
        {
            self.record(setting, Outcome::Absent);
        }
    }
}

impl Listing {
    /// How the pod would be listed now.
    pub(crate) fn current(setting: &Setting, cluster: &Cluster, pod: PodId) -> Option<Self> {
        let volumes = setting.pods[pod].uses.iter().map(|used| used.volume);
        let changed = volumes.clone().filter(|volume| cluster.changed.contains(volume)).collect();
        let claim_sizes = volumes
            .filter_map(|volume| Some((volume, *cluster.claim_sizes.get(&volume)?)))
            .collect();
        Some(Self { phase: *cluster.pods.get(&pod)?, changed, claims: Lookup::Found, claim_sizes })
    }

    fn pod(&self, setting: &Setting, id: PodId) -> Pod {
        let info = &setting.pods[id];
        let mut pod = Pod::new(info.uid.clone(), ObjectName::new("default", info.uid.as_str()));
        pod.phase = self.phase;
        for used in &info.uses {
            let form = used.form(&self.changed);
            let info = &setting.volumes[used.volume];
            let asked = |access| {
                if self.claims == Lookup::Failed && form.kind.is_shared() {
                    return PodVolume::Unresolved(Unresolved::Lookup(
                        "its claim could not be read".into(),
                    ));
                }
                let mut spec = form.spec.clone();
                if spec.access != access {
                    Arc::make_mut(&mut spec).access = access;
                }
                if let Some(&size) = self.claim_sizes.get(&used.volume)
                    && let Some(Persistent { claim: Some(claim), .. }) =
                        &mut Arc::make_mut(&mut spec).persistent
                {
                    claim.size = Some(size);
                    if claim.size >= form.capacity() {
                        claim.resize = Resize::NotAsked;
                    }
                }
                PodVolume::Resolved(spec)
            };
            pod.volumes.insert(info.name.clone(), asked(form.spec.access));
            pod.volumes
                .extend(info.second_name.clone().map(|name| (name, asked(Access::ReadOnly))));
        }
        pod
    }
}

impl Agent {
    /// A manager that has just started, and its first operations.
    pub(crate) fn boot(setting: &Setting) -> (Self, Vec<Running>) {
        Self::start(setting, Process::Manager, setting.config.clone())
    }

    pub(crate) fn start(
        setting: &Setting,
        process: Process,
        config: Config,
    ) -> (Self, Vec<Running>) {
        let (reconciler, commands) = Reconciler::start(config);
        let (timers, told, under_way) = Default::default();
        let mut agent = Self { reconciler, timers, told, process, under_way, cleaner: None };
        let mut orders = Orders::default();
        agent.obey(setting, commands, &mut orders);
        (agent, orders.started)
    }

    /// Gives the engine an input.
    pub(crate) fn feed(&mut self, setting: &Setting, input: Input, orders: &mut Orders) {
        if let (Input::Finished(subject, _), Some(_)) = (&input, setting.world.cleaner) {
            self.under_way.remove(&setting.subject_id(subject));
        }
        let commands = self.reconciler.handle(input);
        self.obey(setting, commands, orders);
    }

    /// Notes how a pod is listed, or that it no longer is, and returns the event that says so.
    pub(crate) fn relist(
        &mut self,
        setting: &Setting,
        pod: PodId,
        listing: Option<Listing>,
    ) -> Event {
        let info = &setting.pods[pod];
        match listing {
            Some(listing) => {
                let spec = Arc::new(listing.pod(setting, pod));
                self.told.pods.insert(pod, listing);
                Event::PodListed(info.source.id(), spec)
            }
            None => {
                self.told.pods.remove(&pod);
                Event::PodUnlisted(info.source.id(), info.uid.clone())
            }
        }
    }

    fn obey(&mut self, setting: &Setting, commands: Vec<Command>, orders: &mut Orders) {
        for command in commands {
            match command {
                Command::Start(operation) => {
                    let running = Running::new(setting, self.process, operation);
                    if setting.world.cleaner.is_some() {
                        self.under_way.insert(running.subject, running.operation.kind());
                    }
                    orders.started.push(running);
                }
                Command::SetTimer(subject, pace) => {
                    let subject = setting.subject_id(&subject);
                    self.timers.insert(subject);
                    orders.timers.push((subject, Some(pace)));
                }
                Command::ClearTimer(subject) => {
                    let subject = setting.subject_id(&subject);
                    self.timers.remove(&subject);
                    orders.timers.push((subject, None));
                }
                Command::Notice(_) => {}
                _ => unreachable!("the simulator cannot obey {command:?}"),
            }
        }
    }

    /// The form in which it was told that a listed pod uses `volume`.
    pub(crate) fn told_form<'a>(
        &self,
        setting: &'a Setting,
        pod: PodId,
        volume: VolumeId,
    ) -> &'a Form {
        let used = setting.pods[pod].uses.iter().find(|used| used.volume == volume);
        used.expect("the pod uses the volume").form(&self.told.pods[&pod].changed)
    }

    /// Whether the engine has no failure on this subject to make good.
    pub(crate) fn is_content_with(&self, setting: &Setting, subject: SubjectId) -> bool {
        self.reconciler.problem_of(&setting.subjects[subject].subject).is_none()
    }

    pub(crate) fn sub_path_status(&self, form: &Form) -> Option<SubPathStatus> {
        Some(self.reconciler.sub_path_status(&form.slot, form.sub_path.as_ref()?))
    }
}
