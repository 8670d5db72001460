//! The transitions of a world, written once for the plain model, the cached one and random runs.
//!
//! Each [`Role`] lists the actions that it can take in a state, and [`Edit::take`] takes one. A
//! state has a few *parts*. Roles are grouped into *movers*, each of which declares the parts that
//! it reads and is shown no others. That is what makes it sound to cache its moves on those parts.

mod budget;
mod cleaner;
mod cloud;
mod edit;
mod engine;
mod faults;
mod outside;
mod turnover;
mod watches;

use std::sync::Arc;

use strum::VariantArray;

pub(crate) use self::budget::Budget;
pub(crate) use self::edit::Edit;
pub(crate) use self::turnover::Turnover;
use crate::action::{Action, CleanerStep, Cost, Crash};
use crate::agent::{Agent, Process, Running};
use crate::claims::Claims;
use crate::cleaner::Cleaning;
use crate::cluster::Cluster;
use crate::host::{CloudStep, Host};
use crate::setting::Setting;
use crate::world::FaultKind;

/// A sort of actor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    /// One running operation.
    Operation,
    Watches,
    Timers,
    /// The runtime, asking for subPaths before it starts a container.
    SubPaths,
    /// The runtime, starting and stopping containers.
    Runtime,
    Controller,
    /// The cloud, its administrator and udev.
    Cloud,
    Repairs,
    User,
    LateCalls,
    Crashes,
    /// The faults of this kind, unless they befall an effect or a watch.
    Faults(FaultKind),
    /// The cleaner starting, listing pods and retrying.
    Cleaner,
    /// The cleaner ending, or being killed.
    CleanerExits,
}

impl Role {
    /// The others whose actions are bound to happen, beside operations and timers.
    pub(crate) const DUTIFUL: [Self; 6] = [
        Self::Repairs,
        Self::Watches,
        Self::Controller,
        Self::Runtime,
        Self::SubPaths,
        Self::Cloud,
    ];

    pub(crate) fn of(action: &Action) -> Self {
        match action {
            Action::Effect(..) | Action::Finish(_) => Self::Operation,
            Action::Timer(_) => Self::Timers,
            Action::Hear(_) => Self::Watches,
            Action::Control(..) => Self::Controller,
            Action::Cloud(_, CloudStep::Land) => Self::LateCalls,
            Action::Cloud(..) => Self::Cloud,
            Action::AskForSubPath(..) => Self::SubPaths,
            Action::StartContainers(_) | Action::StopContainers(_) => Self::Runtime,
            Action::Heal(_) => Self::Repairs,
            Action::User(..) => Self::User,
            Action::Cleaner(CleanerStep::End) | Action::Crash(Crash::KillCleaner) => {
                Self::CleanerExits
            }
            Action::Cleaner(_) => Self::Cleaner,
            Action::Crash(_) => Self::Crashes,
            Action::Fault(fault) => Self::Faults(fault.kind()),
            Action::LandCall(..) | Action::LandWrite(_) => Self::LateCalls,
        }
    }

    /// Adds every action of this role that the budget covers.
    pub(crate) fn list(self, view: &View<'_>, actions: &mut Vec<Action>) {
        match self {
            Self::Operation => engine::list_operation(view, actions),
            Self::Watches => watches::list(view, actions),
            Self::Timers => actions.extend(view.agent().timers.iter().copied().map(Action::Timer)),
            Self::SubPaths => outside::list_sub_paths(view, actions),
            Self::Runtime => outside::list_runtime(view, actions),
            Self::Controller => outside::list_controller(view, actions),
            Self::Repairs => faults::list_repairs(view, actions),
            Self::User => outside::list_user(view, actions),
            Self::Cloud => cloud::list(view, |step| step != CloudStep::Land, actions),
            Self::LateCalls => {
                faults::list_late_calls(view, actions);
                cloud::list(view, |step| step == CloudStep::Land, actions);
            }
            Self::Crashes => actions.extend(view.crashes().map(Action::Crash)),
            Self::Faults(kind) if view.may(kind) => {
                actions.extend(faults::list(view, kind).into_iter().map(Action::Fault));
            }
            Self::Faults(_) => {}
            Self::Cleaner => cleaner::list_steps(view, actions),
            Self::CleanerExits => cleaner::list_exits(view, actions),
        }
    }
}

/// Roles that read the same parts, and whose moves are cached together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Mover {
    Operation,
    /// The watches, the timers and the cleaner.
    Inbox,
    Runtime,
    SubPaths,
    /// The controller, the cloud, the user, late calls, crashes and faults.
    Outside,
    /// The exit of a cleaner that is alone, at which the manager comes back.
    Handback,
}

/// The parts of a state that a mover reads.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reads {
    pub(crate) agent: bool,
    pub(crate) claims: bool,
    pub(crate) host: bool,
    pub(crate) cluster: bool,
}

impl Reads {
    pub(crate) const ALL: Self = Self { agent: true, claims: true, host: true, cluster: true };
}

impl Mover {
    /// The movers that every state has, whatever operations run.
    pub(crate) fn standing(setting: &Setting) -> &'static [Self] {
        // Two movers read so much that they are hardly ever found in a cache.
        if setting.cleans(Cleaning::Alone) {
            &[Self::Inbox, Self::SubPaths, Self::Runtime, Self::Outside, Self::Handback]
        } else if setting.has_sub_paths() {
            &[Self::Inbox, Self::SubPaths, Self::Runtime, Self::Outside]
        } else {
            &[Self::Inbox, Self::Runtime, Self::Outside]
        }
    }

    pub(crate) fn reads(self, running: Option<&Running>) -> Reads {
        let none = Reads::default();
        match (self, running.and_then(Running::effect)) {
            (Self::Operation, Some(effect))
                if running.is_some_and(|it| it.by == Process::Cleaner) =>
            {
                cleaner::reads(effect)
            }
            (Self::Handback, _) => Reads { claims: false, ..Reads::ALL },
            (Self::Operation, Some(effect)) => engine::reads(effect),
            (Self::Operation, None) => Reads { agent: true, ..none },
            (Self::Inbox, _) => Reads { agent: true, cluster: true, ..none },
            (Self::SubPaths, _) => Reads { agent: true, host: true, ..none },
            (Self::Runtime, _) => Reads { claims: true, host: true, cluster: true, ..none },
            (Self::Outside, _) => Reads { host: true, cluster: true, ..none },
        }
    }

    /// Every action that the budget covers.
    pub(crate) fn actions(self, view: &View<'_>) -> Vec<Action> {
        let roles: &[Role] = match self {
            Self::Operation => &[Role::Operation],
            Self::Inbox => match view.setting.world.cleaner {
                None => &[Role::Watches, Role::Timers],
                Some(Cleaning::Alone) => &[Role::Watches, Role::Timers, Role::Cleaner],
                Some(Cleaning::Beside) => {
                    &[Role::Watches, Role::Timers, Role::Cleaner, Role::CleanerExits]
                }
            },
            Self::Handback => &[Role::CleanerExits],
            Self::SubPaths => &[Role::SubPaths],
            Self::Runtime => &[Role::Runtime],
            Self::Outside => &[
                Role::Controller,
                Role::Cloud,
                Role::Repairs,
                Role::User,
                Role::LateCalls,
                Role::Crashes,
            ],
        };
        let faults = FaultKind::VARIANTS.iter().filter(|_| self == Self::Outside);
        let mut actions = Vec::new();
        for role in roles.iter().copied().chain(faults.copied().map(Role::Faults)) {
            role.list(view, &mut actions);
        }
        actions
    }
}

/// A state's parts, borrowed.
#[derive(Clone, Copy)]
pub(crate) struct Parts<'a> {
    pub(crate) agent: &'a Arc<Agent>,
    pub(crate) claims: &'a Claims,
    pub(crate) host: &'a Arc<Host>,
    pub(crate) cluster: &'a Arc<Cluster>,
}

/// What a mover is shown. Asking for a part that it did not declare is a bug, and panics.
pub(crate) struct View<'a> {
    setting: &'a Setting,
    parts: Parts<'a>,
    running: Option<&'a Running>,
    budget: Budget,
    reads: Reads,
}

/// An action, and the parts that it replaces. One that starts or ends a process also has its
/// [`Turnover`](crate::cleaner::Turnover) to be applied.
pub(crate) struct Move {
    pub(crate) action: Action,
    pub(crate) agent: Option<Arc<Agent>>,
    pub(crate) host: Option<Arc<Host>>,
    pub(crate) cluster: Option<Arc<Cluster>>,
    /// The operations that now run, in place of the mover's own if it is one.
    pub(crate) running: Vec<Running>,
}

impl<'a> View<'a> {
    pub(crate) fn new(
        setting: &'a Setting,
        parts: Parts<'a>,
        running: Option<&'a Running>,
        budget: Budget,
        reads: Reads,
    ) -> Self {
        Self { setting, parts, running, budget, reads }
    }

    /// Takes `action` on copies of the parts that it changes.
    pub(crate) fn preview(&self, action: Action) -> Move {
        fn changed<T>(new: Arc<T>, old: &Arc<T>) -> Option<Arc<T>> {
            (!Arc::ptr_eq(&new, old)).then_some(new)
        }
        let old = self.parts;
        let (mut agent, mut host, mut cluster) =
            (old.agent.clone(), old.host.clone(), old.cluster.clone());
        let edit = Edit::new(self.setting, self.reads, &mut agent, &mut host, &mut cluster);
        let running = edit.take(&action, self.running.cloned()).started;
        Move {
            action,
            agent: changed(agent, old.agent),
            host: changed(host, old.host),
            cluster: changed(cluster, old.cluster),
            running,
        }
    }

    fn agent(&self) -> &'a Agent {
        assert!(self.reads.agent, "undeclared read of the agent");
        self.parts.agent
    }

    fn claims(&self) -> &'a Claims {
        assert!(self.reads.claims, "undeclared read of the claims");
        self.parts.claims
    }

    fn host(&self) -> &'a Host {
        assert!(self.reads.host, "undeclared read of the host");
        self.parts.host
    }

    fn cluster(&self) -> &'a Cluster {
        assert!(self.reads.cluster, "undeclared read of the cluster");
        self.parts.cluster
    }

    fn may(&self, fault: FaultKind) -> bool {
        self.budget.covers(Cost::Fault) && self.setting.allows(fault)
    }

    fn crashes(&self) -> impl Iterator<Item = Crash> {
        Crash::allowed(self.setting).filter(|_| self.budget.covers(Cost::Crash))
    }
}
