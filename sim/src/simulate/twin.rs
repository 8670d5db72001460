//! How a run is known to have reached a guard.

use std::sync::Arc;

use mountright_engine::Guard;
use mountright_model::Outcome;

use super::node::Node;
use crate::action::Action;
use crate::agent::{Agent, Running};
use crate::focus::Focus;
use crate::moves::Role;
use crate::setting::{Freedom, Setting};
use crate::start::initial_state;
use crate::state::State;

/// A node's engine with one more guard off, which follows it step for step until it does anything
/// else. Until then it would leave the same host and cluster, so it needs none of its own.
pub(super) struct Twin {
    setting: Box<Setting>,
    agent: Arc<Agent>,
    running: Vec<Running>,
}

impl Twin {
    /// There is none if the guard bears on the node's very start.
    pub(super) fn new(node: &mut Node, guard: Guard) -> Option<Self> {
        let (world, guards) =
            (node.setting.world.clone(), node.setting.config.guards.without(guard));
        let setting =
            Setting::new(world, guards, Freedom::Scripted).expect("it is the node's world");
        let State { agent, running, host, cluster, .. } = initial_state(&setting);
        let twin = Self { setting: Box::new(setting), agent, running };
        let is_alike =
            (&host, &cluster) == (&node.state.host, &node.state.cluster) && twin.agrees_with(node);
        is_alike.then_some(twin)
    }

    /// Takes a step that the node is about to take in `state`, unless it only waits for the answer.
    pub(super) fn precede(mut self, state: &State, action: &Action) -> Self {
        if concerns_engine(action) && !matches!(action, Action::Effect(_, _, None)) {
            let (host, cluster, budget) = (state.host.clone(), state.cluster.clone(), state.budget);
            let mut own = State { agent: self.agent, running: self.running, host, cluster, budget };
            own.take(&self.setting, action);
            (self.agent, self.running) = (own.agent, own.running);
        }
        self
    }

    /// Catches up with the step that the node has taken, and returns whether the two still agree.
    pub(super) fn follow(
        &mut self,
        node: &mut Node,
        action: &Action,
        answer: Option<Outcome>,
    ) -> bool {
        let (Action::Effect(work, _, None), Some(answer)) = (action, answer) else {
            return !concerns_engine(action) || self.agrees_with(node);
        };
        let at = self.running.partition_point(|it| it.key() < work.key());
        self.running[at].record(&self.setting, answer);
        self.running[at].next == node.state.running[at].next
    }

    fn agrees_with(&self, node: &mut Node) -> bool {
        let is_alike = |(ours, theirs): (&Running, &Running)| {
            ours.work() == theirs.work() && ours.next == theirs.next
        };
        self.running.len() == node.state.running.len()
            && self.running.iter().zip(&node.state.running).all(is_alike)
            && self.agent.timers == node.state.agent.timers
            && self.agent.claims(&self.setting)
                == *node.claims.about(&node.setting, &node.state.agent, Focus::All)
    }
}

fn concerns_engine(action: &Action) -> bool {
    match Role::of(action) {
        Role::Operation
        | Role::Watches
        | Role::Timers
        | Role::SubPaths
        | Role::Crashes
        | Role::Cleaner
        | Role::CleanerExits => true,
        Role::Runtime
        | Role::Controller
        | Role::Cloud
        | Role::Repairs
        | Role::User
        | Role::LateCalls
        | Role::Faults(_) => false,
    }
}
