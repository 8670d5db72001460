//! The plain model: a state made of ordinary values, with nothing cached.

use std::collections::HashSet;
use std::sync::Arc;

use crate::action::{Action, Cost};
use crate::agent::{Agent, Claims, Running};
use crate::cluster::Cluster;
use crate::host::Host;
use crate::moves::{Budget, Move, Mover, Parts, View};
use crate::setting::Setting;

/// One moment of a world.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct State {
    pub(crate) agent: Arc<Agent>,
    /// In the order of their subjects.
    pub(crate) running: Vec<Running>,
    pub(crate) host: Arc<Host>,
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) budget: Budget,
}

impl State {
    /// A process that has just started on this host.
    pub(crate) fn boot(
        setting: &Setting,
        host: Arc<Host>,
        cluster: Arc<Cluster>,
        budget: Budget,
    ) -> Self {
        let (agent, running) = Agent::boot(setting);
        Self { agent: Arc::new(agent), running, host, cluster, budget }
    }

    pub(crate) fn parts<'a>(&'a self, claims: &'a Claims) -> Parts<'a> {
        Parts { agent: &self.agent, claims, host: &self.host, cluster: &self.cluster }
    }

    /// Everything that can happen next: first each operation's moves, then everyone else's.
    pub(crate) fn successors(&self, setting: &Setting) -> Vec<(Action, Self)> {
        let claims = self.agent.claims(setting);
        let operations = self.running.iter().map(|running| (Mover::Operation, Some(running)));
        let mut successors = Vec::new();
        for (mover, running) in
            operations.chain(Mover::standing(setting).iter().map(|mover| (*mover, None)))
        {
            let view =
                View::new(setting, self.parts(&claims), running, self.budget, mover.reads(running));
            successors.extend(
                mover.moves(&view).into_iter().map(|step| self.after(setting, running, step)),
            );
        }
        successors
    }

    fn due(&self, setting: &Setting) -> impl Iterator<Item = Self> + use<> {
        let successors = self.successors(setting).into_iter();
        successors.filter(|(action, _)| action.actor().is_some()).map(|(_, state)| state)
    }

    /// Whether nothing more is bound to happen.
    pub(crate) fn is_at_rest(&self, setting: &Setting) -> bool {
        self.running.iter().all(|running| running.is_hung) && self.due(setting).next().is_none()
    }

    /// This state and those that follow it on one fixed schedule without faults. It goes only to
    /// new states, and fires a timer only as a last resort, so that no retry starves the others.
    pub(crate) fn undisturbed_run(self, setting: &Setting) -> impl Iterator<Item = Self> {
        let mut seen = HashSet::new();
        std::iter::successors(Some(self), move |state| {
            seen.insert(state.clone());
            let fires_timer = |next: &Self| next.agent.timers.len() < state.agent.timers.len();
            state.due(setting).filter(|next| !seen.contains(next)).min_by_key(fires_timer)
        })
    }

    fn after(&self, setting: &Setting, moved: Option<&Running>, step: Move) -> (Action, Self) {
        let cost = step.action.cost();
        let budget = self.budget.after(cost);
        let host = step.host.map_or_else(|| self.host.clone(), Arc::new);
        let cluster = step.cluster.map_or_else(|| self.cluster.clone(), Arc::new);
        if cost == Cost::Crash {
            return (step.action, Self::boot(setting, host, cluster, budget));
        }
        let others =
            self.running.iter().filter(|other| moved.is_none_or(|it| !std::ptr::eq(it, *other)));
        let mut running: Vec<_> = others.cloned().chain(step.running).collect();
        running.sort_by_key(|running| running.subject);
        let agent = step.agent.map_or_else(|| self.agent.clone(), Arc::new);
        (step.action, Self { agent, running, host, cluster, budget })
    }
}
