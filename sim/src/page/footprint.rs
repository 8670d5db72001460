//! What a step changed, and what each of those changes read.
//!
//! Changes to the host and the cluster are found by comparing the states. Reads are declared here,
//! by the kind of step, and err towards too many within one pod or volume.

use std::collections::BTreeSet;

use mountright_engine::{Step, Subject, TaskKind};
use mountright_model::{EffectKind, UniqueName};

use super::scope::Scope;
use crate::action::{Action, News, Work};
use crate::agent::Process;
use crate::cluster::ControllerStep;
use crate::effects::is_remote;
use crate::host::{Fs, Location};
use crate::inspect::{Change, Item};
use crate::moves::{Mover, Turnover};
use crate::setting::{Setting, SubjectId};
use crate::story::Scene;

/// A sort of thing that can be known about a scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Aspect {
    /// What the user has asked for.
    Wish,
    /// Files, mounts, disks, and what the driver holds or has yet to do.
    Storage,
    Containers,
    Attachment,
    InUse,
    Outage,
    FullDisk,
    /// All that the cleaner knows and does.
    Cleaner,
    /// The engine's process, which a crash replaces, and with it all that follows here.
    Process,
    /// What the watches have delivered.
    Heard,
    /// What reports have taught the reconciler.
    Belief,
    /// What it knows `volumesInUse` to hold.
    Reported,
    /// How far the operation on this subject has come.
    Work(SubjectId),
    Timer(SubjectId),
}

impl Aspect {
    pub(super) fn is_in_memory(self) -> bool {
        self >= Self::Process
    }
}

pub(super) type Fact = (Aspect, Scope);

/// The facts of one aspect that are read.
#[derive(Clone, Copy, Debug)]
pub(super) enum Read {
    Exactly(Aspect, Scope),
    Overlapping(Aspect, Scope),
    Adjoining(Aspect, Scope),
    /// Every fact of every aspect.
    All,
}

impl Read {
    pub(super) fn covers(self, setting: &Setting, (aspect, scope): Fact) -> bool {
        match self {
            Self::All => true,
            Self::Exactly(wanted, at) => wanted == aspect && at == scope,
            Self::Overlapping(wanted, at) => wanted == aspect && at.overlaps(scope),
            Self::Adjoining(wanted, at) => wanted == aspect && at.adjoins(setting, scope),
        }
    }
}

/// Works out the footprints of a run's steps, which it must be given in order.
pub(super) struct Tracker<'a> {
    setting: &'a Setting,
    /// `volumesInUse` at this process's last report that succeeded.
    reported: Option<BTreeSet<UniqueName>>,
}

impl<'a> Tracker<'a> {
    pub(super) fn new(setting: &'a Setting) -> Self {
        Self { setting, reported: None }
    }

    /// Each fact that the step changed, with what that change read.
    pub(super) fn footprint(
        &mut self,
        scene: &Scene,
        changes: &[Change],
    ) -> Vec<(Fact, Vec<Read>)> {
        let mut facts: BTreeSet<_> = changes.iter().flat_map(|it| self.facts(scene, it)).collect();
        let mut fresh = BTreeSet::new();
        facts.extend(scene.action.is_cleaners().then_some((Aspect::Cleaner, Scope::NODE)));
        if resets_manager(self.setting, &scene.action) {
            self.reported = None;
            fresh.insert((Aspect::Process, Scope::NODE));
        } else if !scene.action.is_cleaners() {
            facts.extend(self.learnt(scene));
            fresh.extend(self.ordered(scene));
        }
        // A change builds on what was there, unless it begins something new.
        let built = facts.into_iter().map(|fact| (fact, Some(Read::Exactly(fact.0, fact.1))));
        let all = built.chain(fresh.into_iter().map(|fact| (fact, None)));
        all.map(|(fact, old)| (fact, self.reads(scene, fact).into_iter().chain(old).collect()))
            .collect()
    }

    /// The facts that a change to the host or the cluster belongs to.
    fn facts(&self, scene: &Scene, change: &Change) -> Vec<Fact> {
        let (setting, host) = (self.setting, &scene.before.host);
        let (aspect, mut scopes) = match &change.item {
            Item::Pod(pod) => (Aspect::Wish, vec![Scope::pod(*pod)]),
            Item::Volume(volume) => (Aspect::Wish, vec![Scope::volume(*volume)]),
            // That a deletion puts an attachment in doubt only stands for the controller's own lag.
            Item::Attachment(_) if matches!(scene.action, Action::User(..)) => return Vec::new(),
            Item::Attachment(name) => (Aspect::Attachment, Scope::attachable(setting, name)),
            Item::InUse(name) => (Aspect::InUse, Scope::attachable(setting, name)),
            Item::LateWrite(names) => {
                let differing = names.symmetric_difference(&scene.before.cluster.in_use);
                (Aspect::InUse, differing.flat_map(|it| Scope::attachable(setting, it)).collect())
            }
            Item::CloudVolume(stage) => (Aspect::Storage, vec![Scope::of(setting, *stage)]),
            Item::Outage(_) | Item::DriverOutage => (Aspect::Outage, vec![Scope::NODE]),
            Item::FullDisk => (Aspect::FullDisk, vec![Scope::NODE]),
            Item::Containers(pod) => (Aspect::Containers, vec![Scope::pod(*pod)]),
            Item::Mount(path, _)
            | Item::DriverHold(path)
            | Item::LateCall(path)
            | Item::LoopDevice(path) => {
                (Aspect::Storage, Vec::from_iter(Scope::of_path(setting, path)))
            }
            Item::Disk(id) => {
                let top = Location::top(Fs::Disk(id.clone()));
                (Aspect::Storage, Scope::of_place(setting, host, &top))
            }
            Item::Node(at) => (Aspect::Storage, Scope::of_place(setting, host, at)),
        };
        // A parent folder that volumes or pods have in common goes with whoever changed it.
        if aspect == Aspect::Storage {
            let actor = scene.action.work().map(|work| Scope::of(setting, work.subject));
            let own_pod = actor.and_then(|it| it.pod).map(Scope::pod);
            if scopes.iter().all(|scope| Some(*scope) == own_pod) {
                scopes = Vec::from_iter(actor.or(scene.action.crash().map(|_| Scope::NODE)));
            }
        }
        scopes.into_iter().map(|scope| (aspect, scope)).collect()
    }

    /// The facts in the engine's memory that the step carries forward.
    fn learnt(&mut self, Scene { before, action, after }: &Scene) -> Vec<Fact> {
        let setting = self.setting;
        let every_pod = || (0..setting.pods.len()).map(Scope::pod).collect();
        let (aspect, scopes): (_, Vec<_>) = match action {
            Action::Effect(work, ..) => {
                (Aspect::Work(work.subject), Scope::strands(setting, work.subject))
            }
            Action::Finish(work) if work.task == TaskKind::ReportInUse => {
                let next = before.operation(work.subject).map(|running| &*running.next);
                let is_done = matches!(next, Some(Step::Finished(it)) if it.problem().is_none());
                let now = is_done.then(|| after.cluster.in_use.clone());
                let earlier = std::mem::replace(&mut self.reported, now);
                let is_news = |name| match (&earlier, &self.reported) {
                    (Some(old), Some(new)) => old.contains(name) != new.contains(name),
                    _ => true,
                };
                let news = setting.attachable().filter(|(_, it)| is_news(&it.name));
                (Aspect::Reported, news.map(|(_, it)| Scope::volume(it.id)).collect())
            }
            Action::Finish(Work { subject, .. }) | Action::Timer(subject) => {
                (Aspect::Belief, Scope::strands(setting, *subject))
            }
            Action::Hear(News::Pod(pod) | News::PodWithoutClaims(pod)) => {
                (Aspect::Heard, vec![Scope::pod(*pod)])
            }
            Action::Hear(News::Loaded(_) | News::FolderUnreadable) => (Aspect::Heard, every_pod()),
            Action::Hear(News::Object(volume)) => (Aspect::Heard, vec![Scope::volume(*volume)]),
            Action::Hear(News::Attachments) => {
                let news =
                    before.agent.told.attached.symmetric_difference(&after.agent.told.attached);
                (Aspect::Heard, news.flat_map(|name| Scope::attachable(setting, name)).collect())
            }
            Action::AskForSubPath(pod, volume) => {
                (Aspect::Heard, vec![Scope { pod: Some(*pod), volume: Some(*volume) }])
            }
            Action::Control(..)
            | Action::Cleaner(_)
            | Action::Cloud(..)
            | Action::StartContainers(_)
            | Action::StopContainers(_)
            | Action::Heal(_)
            | Action::User(..)
            | Action::Crash(_)
            | Action::Fault(_)
            | Action::LandCall(..)
            | Action::LandWrite(_) => return Vec::new(),
        };
        scopes.into_iter().map(|scope| (aspect, scope)).collect()
    }

    /// The operations and timers that the reconciler started in this step.
    fn ordered(&self, scene: &Scene) -> Vec<Fact> {
        let timers = scene.after.agent.timers.difference(&scene.before.agent.timers);
        let orders = started(self.setting, scene).map(|id| (Aspect::Work(id), id));
        let orders = orders.chain(timers.map(|id| (Aspect::Timer(*id), *id)));
        let strands = |(aspect, id)| {
            Scope::strands(self.setting, id).into_iter().map(move |scope| (aspect, scope))
        };
        orders.flat_map(strands).collect()
    }

    fn reads(&self, scene: &Scene, (aspect, scope): Fact) -> Vec<Read> {
        // What the cleaner reads is not told apart.
        if scene.action.is_cleaners() {
            return vec![Read::All];
        } else if aspect == Aspect::Process {
            return Vec::new();
        }
        let mut reads = self.inputs(scene, scope);
        if aspect.is_in_memory() {
            reads.push(Read::Exactly(Aspect::Process, Scope::NODE));
        }
        // A decision rests on all that is known around its subject. One on a pod's folder does not
        // look as far as the staging of its volumes.
        if matches!(aspect, Aspect::Work(_)) && !matches!(scene.action, Action::Effect(..)) {
            let reach = if scope.volume.is_some() { Read::Adjoining } else { Read::Overlapping };
            reads.extend(
                [Aspect::Heard, Aspect::Belief, Aspect::Reported].map(|it| reach(it, scope)),
            );
        }
        reads
    }

    /// What the step read on its way to a change in `scope`.
    fn inputs(&self, scene: &Scene, scope: Scope) -> Vec<Read> {
        use Aspect::{Attachment, Belief, Containers, Heard, InUse, Outage, Storage, Timer, Wish};
        use Read::{Adjoining, Exactly, Overlapping};
        let setting = self.setting;
        // News of one pod may be the last thing that work for another waited for. That makes the
        // step a cause, but not all that led up to it.
        let if_near = |own: Scope, reads| if own.adjoins(setting, scope) { reads } else { vec![] };
        // Of work on a list, only the strands that bear on the change.
        let strands = |aspect, subject| match Scope::of(setting, subject) {
            Scope::NODE => vec![Adjoining(aspect, scope)],
            own => if_near(own, vec![Exactly(aspect, own)]),
        };
        let outage = Exactly(Outage, Scope::NODE);
        match &scene.action {
            Action::Effect(work, kind, _) => {
                let own = Some(Scope::of(setting, work.subject)).filter(|it| *it != Scope::NODE);
                // A crash in the middle of an effect also changes much that is not the effect's.
                let is_aside = |own: Scope| scene.action.crash().is_some() && !own.overlaps(scope);
                match own {
                    Some(own) if is_aside(own) => Vec::new(),
                    own => self.inputs_of_effect(scene, *work, *kind, own.unwrap_or(scope)),
                }
            }
            Action::Finish(work) => strands(Aspect::Work(work.subject), work.subject),
            Action::Timer(subject) => strands(Timer(*subject), *subject),
            Action::Hear(News::Pod(pod) | News::PodWithoutClaims(pod)) => {
                if_near(Scope::pod(*pod), vec![Adjoining(Wish, Scope::pod(*pod)), outage])
            }
            // That a source has listed all its pods says that the others are gone.
            Action::Hear(News::Loaded(_)) => vec![Adjoining(Wish, scope), outage],
            Action::Hear(News::FolderUnreadable) => vec![outage],
            Action::Hear(News::Object(id)) => vec![Exactly(Wish, Scope::volume(*id)), outage],
            Action::Hear(News::Attachments) => vec![Adjoining(Attachment, scope), outage],
            Action::Control(_, ControllerStep::BeginDetach) => vec![Exactly(InUse, scope), outage],
            Action::Control(..) => vec![Adjoining(Wish, scope), outage],
            Action::AskForSubPath(pod, _) => {
                [Heard, Belief, Containers].map(|it| Overlapping(it, Scope::pod(*pod))).into()
            }
            Action::StartContainers(pod) => {
                let pod = Scope::pod(*pod);
                let known = [Heard, Belief, Storage].map(|it| Overlapping(it, pod));
                known.into_iter().chain([Adjoining(Wish, pod)]).collect()
            }
            Action::StopContainers(pod) => {
                let has_dead_mount = scene.before.host.has_dead_mount(&setting.pods[*pod].uid);
                let mounts = has_dead_mount.then_some(Overlapping(Storage, Scope::pod(*pod)));
                mounts.into_iter().chain([Adjoining(Wish, Scope::pod(*pod))]).collect()
            }
            Action::LandCall(_, subject) | Action::Cloud(subject, _) => {
                vec![Overlapping(Storage, Scope::of(setting, *subject))]
            }
            // These come out of the blue, and rest only on what they change.
            Action::Heal(_)
            | Action::Cleaner(_)
            | Action::User(..)
            | Action::Crash(_)
            | Action::Fault(_)
            | Action::LandWrite(_) => Vec::new(),
        }
    }

    fn inputs_of_effect(
        &self,
        scene: &Scene,
        work: Work,
        kind: EffectKind,
        at: Scope,
    ) -> Vec<Read> {
        use Aspect::{Attachment, Containers, FullDisk, InUse, Outage, Storage, Wish};
        use Read::{Exactly, Overlapping};
        let mut reads = vec![Exactly(Aspect::Work(work.subject), at)];
        let on_host = Mover::Operation.reads(scene.before.operation(work.subject)).host;
        let is_listing = matches!(
            self.setting.subjects[work.subject].subject,
            Subject::PodList | Subject::StageList
        );
        if kind == EffectKind::AskRuntime {
            reads.push(Overlapping(Containers, at));
        } else if kind == EffectKind::WriteInUse || !on_host {
            reads.extend([Attachment, InUse, Outage].map(|it| Overlapping(it, at)));
        } else if is_listing {
            reads.push(Exactly(Storage, at));
        } else {
            reads.extend([Storage, FullDisk].map(|it| Overlapping(it, at)));
        }
        if scene.before.host.traits.lacks_driver && is_remote(kind) {
            reads.push(Exactly(Outage, Scope::NODE));
        }
        if let (EffectKind::WritePayload | EffectKind::ComparePayload, Some(id)) = (kind, at.volume)
        {
            reads.extend([Exactly(Wish, Scope::volume(id)), Exactly(Outage, Scope::NODE)]);
        }
        reads
    }
}

pub(super) fn resets_manager(setting: &Setting, action: &Action) -> bool {
    Turnover::of(setting, action).is_some_and(Turnover::resets_manager)
}

/// The subjects on which an operation of the manager's began in this step.
pub(super) fn started(
    setting: &Setting,
    Scene { before, action, after }: &Scene,
) -> impl Iterator<Item = SubjectId> {
    let is_reset = resets_manager(setting, action);
    let is_new = move |id: &SubjectId| {
        is_reset
            || before.operation(*id).is_none()
            || matches!(action, Action::Finish(work) if work.key() == (Process::Manager, *id))
    };
    let own = after.running.iter().filter(|running| running.by == Process::Manager);
    own.map(|running| running.subject).filter(is_new)
}
