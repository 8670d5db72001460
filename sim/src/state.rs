//! The plain model: a state made of ordinary values, with nothing cached.

use std::sync::Arc;

use mountright_engine::SubPathStatus;

use crate::action::{Action, Work};
use crate::agent::{Agent, Orders, Process, Running};
use crate::claims::Claims;
use crate::cluster::Cluster;
use crate::focus::Focus;
use crate::host::Host;
use crate::moves::{Budget, Edit, Mover, Parts, Reads, Role, Turnover, View};
use crate::property::Facts;
use crate::setting::{Setting, SubjectId};

/// One moment of a world.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct State {
    pub(crate) agent: Arc<Agent>,
    /// In the order of their subjects, the manager's first.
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

    fn parts<'a>(&'a self, claims: &'a Claims) -> Parts<'a> {
        Parts { agent: &self.agent, claims, host: &self.host, cluster: &self.cluster }
    }

    pub(crate) fn facts<'a>(&'a self, setting: &'a Setting, claims: &'a Claims) -> Facts<'a> {
        Facts { setting, claims, host: &self.host, cluster: &self.cluster }
    }

    /// The manager's operation on `subject`.
    pub(crate) fn operation(&self, subject: SubjectId) -> Option<&Running> {
        self.find((Process::Manager, subject))
    }

    pub(crate) fn operation_for(&self, work: Work) -> Option<&Running> {
        self.find(work.key())
    }

    fn find(&self, key: (Process, SubjectId)) -> Option<&Running> {
        self.running.binary_search_by_key(&key, Running::key).ok().map(|at| &self.running[at])
    }

    /// Everything that can happen next: first each operation's actions, then everyone else's.
    pub(crate) fn actions(&self, setting: &Setting) -> Vec<Action> {
        let claims = self.agent.claims(setting);
        let operations = self.running.iter().map(|running| (Mover::Operation, Some(running)));
        let movers = operations.chain(Mover::standing(setting).iter().map(|mover| (*mover, None)));
        let actions = movers.flat_map(|(mover, running)| {
            mover.actions(&View::new(
                setting,
                self.parts(&claims),
                running,
                self.budget,
                mover.reads(running),
            ))
        });
        actions.collect()
    }

    /// What one operation can do next within `budget`, the action without a mishap first.
    pub(crate) fn actions_on(
        &self,
        setting: &Setting,
        subject: SubjectId,
        budget: Budget,
    ) -> Vec<Action> {
        self.operation(subject).map_or_else(Vec::new, |it| self.actions_for(setting, it, budget))
    }

    fn actions_for(&self, setting: &Setting, running: &Running, budget: Budget) -> Vec<Action> {
        let (claims, mut actions) = (Claims::default(), Vec::new());
        let view = View::new(setting, self.parts(&claims), Some(running), budget, Reads::ALL);
        Role::Operation.list(&view, &mut actions);
        actions
    }

    /// What any other role can do next within `budget`.
    pub(crate) fn actions_of(&self, setting: &Setting, role: Role, budget: Budget) -> Vec<Action> {
        // Only the start of a container rests on a claim, and claims are costly in a large world.
        let mut claims = Claims::default();
        for &pod in self.cluster.pods.keys().filter(|_| role == Role::Runtime) {
            if self.cluster.is_active(pod)
                && !self.host.containers.contains_key(&setting.pods[pod].uid)
            {
                self.agent.add_claims(setting, Focus::Pod(pod), &mut claims);
            }
        }
        self.actions_given(setting, &claims, role, budget)
    }

    /// The same, for a caller who has the engine's claims at hand.
    pub(crate) fn actions_given(
        &self,
        setting: &Setting,
        claims: &Claims,
        role: Role,
        budget: Budget,
    ) -> Vec<Action> {
        let mut actions = Vec::new();
        role.list(&View::new(setting, self.parts(claims), None, budget, Reads::ALL), &mut actions);
        actions
    }

    /// Takes an action that is listed for this state, and returns the timers set or cleared by it
    /// and its effect's answer.
    pub(crate) fn take(&mut self, setting: &Setting, action: &Action) -> Orders {
        let position = |running: &[Running], key| running.partition_point(|it| it.key() < key);
        let moved =
            action.work().map(|work| self.running.remove(position(&self.running, work.key())));
        let edit =
            Edit::new(setting, Reads::ALL, &mut self.agent, &mut self.host, &mut self.cluster);
        let mut orders = edit.take(action, moved);
        self.budget = self.budget.after(action.cost());
        if let Some(turnover) = Turnover::of(setting, action) {
            let agent;
            (agent, orders.started) = turnover.apply(setting, &self.agent);
            self.agent = Arc::new(agent);
            self.running.retain(|running| turnover.spares(running.by));
        }
        for running in orders.started.drain(..) {
            self.running.insert(position(&self.running, running.key()), running);
        }
        orders
    }

    pub(crate) fn successors(&self, setting: &Setting) -> Vec<(Action, Self)> {
        let after = |action| {
            let mut next = self.clone();
            next.take(setting, &action);
            (action, next)
        };
        self.actions(setting).into_iter().map(after).collect()
    }

    /// Whether nothing more is bound to happen.
    pub(crate) fn is_at_rest(&self, setting: &Setting) -> bool {
        self.due(setting).is_none() && self.retries(setting).is_empty()
    }

    /// The first action that is bound to happen, retries aside.
    pub(crate) fn due(&self, setting: &Setting) -> Option<Action> {
        let free = self.running.iter().find(|running| !running.is_hung);
        let of_operation = free.map(|it| self.actions_for(setting, it, Budget::SPENT));
        let of_others = Role::DUTIFUL.into_iter().chain([Role::Cleaner, Role::CleanerExits]);
        let of_others = of_others.map(|role| self.duties(setting, role));
        of_operation.into_iter().chain(of_others).flatten().find(|action| action.actor().is_some())
    }

    /// What `role` is bound to do, retries aside.
    pub(crate) fn duties(&self, setting: &Setting, role: Role) -> Vec<Action> {
        let mut actions = self.actions_of(setting, role, Budget::SPENT);
        actions.retain(|action| !self.is_retry(setting, action));
        actions
    }

    /// The actions that try again what has failed. Behind a blocker, they never run out.
    pub(crate) fn retries(&self, setting: &Setting) -> Vec<Action> {
        let actions = [Role::Timers, Role::SubPaths]
            .map(|role| self.actions_of(setting, role, Budget::SPENT));
        actions.into_iter().flatten().filter(|action| self.is_retry(setting, action)).collect()
    }

    fn is_retry(&self, setting: &Setting, action: &Action) -> bool {
        let Action::AskForSubPath(pod, volume) = action else {
            return matches!(action, Action::Timer(_));
        };
        let form = self.agent.told_form(setting, *pod, *volume);
        matches!(self.agent.sub_path_status(form), Some(SubPathStatus::Failed(_)))
    }
}
