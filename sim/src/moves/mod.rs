//! The transitions of a world, written once for the plain model and the cached one.
//!
//! A state has a few *parts*. Moves are listed by *mover*, and each mover declares which parts it
//! reads and is shown no others. That is what makes it sound to cache its moves on those parts.

mod engine;
mod faults;
mod outside;
mod watches;

use mountright_engine::Step;

use crate::action::{Action, Cost, Crash};
use crate::agent::{Agent, Claims, Running};
use crate::cluster::Cluster;
use crate::host::Host;
use crate::setting::{Freedom, Setting};
use crate::world::{FaultKind, Limit};

/// What is left of the world's allowances.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Budget {
    crashes: Limit,
    faults: Limit,
}

impl Budget {
    pub(crate) const SPENT: Self = Self { crashes: Limit::AtMost(0), faults: Limit::AtMost(0) };

    pub(crate) fn full(setting: &Setting) -> Self {
        match setting.freedom {
            Freedom::Budgeted => Self {
                crashes: setting.world.crashes.limit(),
                faults: setting.world.faults.limit(),
            },
            Freedom::Scripted => Self { crashes: Limit::UNLIMITED, faults: Limit::UNLIMITED },
        }
    }

    pub(crate) fn covers(self, cost: Cost) -> bool {
        match cost {
            Cost::Free => true,
            Cost::Fault => !self.faults.is_spent(),
            Cost::Crash => !self.crashes.is_spent(),
        }
    }

    pub(crate) fn after(self, cost: Cost) -> Self {
        match cost {
            Cost::Free => self,
            Cost::Fault => Self { faults: self.faults.less_one(), ..self },
            Cost::Crash => Self { crashes: self.crashes.less_one(), ..self },
        }
    }
}

/// A group of actors whose moves are listed together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Mover {
    /// One running operation.
    Operation,
    /// The watches and the timers.
    Inbox,
    /// The container runtime.
    Runtime,
    /// The runtime again, asking for subPaths before it starts a container.
    SubPaths,
    /// The controller, the user, late calls, crashes and faults.
    Outside,
}

/// The parts of a state that a mover reads.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reads {
    pub(crate) agent: bool,
    pub(crate) claims: bool,
    pub(crate) host: bool,
    pub(crate) cluster: bool,
}

impl Mover {
    /// The movers that every state has, whatever operations run.
    pub(crate) fn standing(setting: &Setting) -> &'static [Self] {
        // That mover reads so much that it is hardly ever found in a cache.
        if setting.has_sub_paths() {
            &[Self::Inbox, Self::SubPaths, Self::Runtime, Self::Outside]
        } else {
            &[Self::Inbox, Self::Runtime, Self::Outside]
        }
    }

    pub(crate) fn reads(self, running: Option<&Running>) -> Reads {
        let none = Reads::default();
        match (self, running.map(|running| running.operation.next())) {
            (Self::Operation, Some(Step::Perform(effect))) => engine::reads(&effect),
            (Self::Operation, _) => Reads { agent: true, ..none },
            (Self::Inbox, _) => Reads { agent: true, cluster: true, ..none },
            (Self::SubPaths, _) => Reads { agent: true, host: true, ..none },
            (Self::Runtime, _) => Reads { claims: true, host: true, cluster: true, ..none },
            (Self::Outside, _) => Reads { host: true, cluster: true, ..none },
        }
    }

    /// Every move that the budget covers.
    pub(crate) fn moves(self, view: &View<'_>) -> Vec<Move> {
        let mut moves = Vec::new();
        match self {
            Self::Operation => engine::operation(view, &mut moves),
            Self::Inbox => {
                watches::deliver(view, &mut moves);
                engine::timers(view, &mut moves);
            }
            Self::SubPaths => outside::sub_paths(view, &mut moves),
            Self::Runtime => outside::runtime(view, &mut moves),
            Self::Outside => {
                outside::controller(view, &mut moves);
                faults::repairs(view, &mut moves);
                outside::user(view, &mut moves);
                faults::late_calls(view, &mut moves);
                faults::crashes(view, &mut moves);
                faults::faults(view, &mut moves);
            }
        }
        moves
    }
}

/// A state's parts, borrowed.
#[derive(Clone, Copy)]
pub(crate) struct Parts<'a> {
    pub(crate) agent: &'a Agent,
    pub(crate) claims: &'a Claims,
    pub(crate) host: &'a Host,
    pub(crate) cluster: &'a Cluster,
}

/// What a mover is shown. Asking for a part that it did not declare is a bug, and panics.
pub(crate) struct View<'a> {
    setting: &'a Setting,
    parts: Parts<'a>,
    running: Option<&'a Running>,
    budget: Budget,
    reads: Reads,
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
}

/// An action, and the parts that it replaces. One that costs a crash also replaces the agent and
/// all operations with those of a process that has just started.
pub(crate) struct Move {
    pub(crate) action: Action,
    pub(crate) agent: Option<Agent>,
    pub(crate) host: Option<Host>,
    pub(crate) cluster: Option<Cluster>,
    /// The operations that now run, in place of the mover's own if it is one.
    pub(crate) running: Vec<Running>,
}

impl Move {
    fn new(action: Action) -> Self {
        Self { action, agent: None, host: None, cluster: None, running: Vec::new() }
    }

    fn on_agent(
        mut self,
        view: &View<'_>,
        change: impl FnOnce(&mut Agent) -> Vec<Running>,
    ) -> Self {
        self.running = change(self.agent.insert(view.agent().clone()));
        self
    }

    fn on_host(mut self, view: &View<'_>, change: impl FnOnce(&mut Host)) -> Self {
        change(self.host.get_or_insert_with(|| view.host().clone()));
        self
    }

    fn on_cluster(mut self, view: &View<'_>, change: impl FnOnce(&mut Cluster)) -> Self {
        change(self.cluster.get_or_insert_with(|| view.cluster().clone()));
        self
    }

    fn and_crash(self, view: &View<'_>, crash: Crash) -> Self {
        self.on_host(view, |host| host.suffer(crash)).on_cluster(view, Cluster::lose_client)
    }
}
