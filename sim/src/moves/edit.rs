//! Taking an action. A part that is shared with another state is copied when it is first changed.

use std::sync::Arc;

use mountright_engine::Input;
use mountright_model::{Event, Outcome};

use super::{Reads, Turnover, cleaner, cloud, engine, faults, outside, watches};
use crate::action::{Action, Crash};
use crate::agent::{Agent, Orders, Running};
use crate::cluster::Cluster;
use crate::host::{Extent, Host};
use crate::setting::Setting;

/// A state's parts, to be changed. Touching one that the mover did not declare panics.
pub(crate) struct Edit<'a> {
    pub(super) setting: &'a Setting,
    reads: Reads,
    agent: &'a mut Arc<Agent>,
    host: &'a mut Arc<Host>,
    cluster: &'a mut Arc<Cluster>,
    pub(super) orders: Orders,
}

impl<'a> Edit<'a> {
    pub(crate) fn new(
        setting: &'a Setting,
        reads: Reads,
        agent: &'a mut Arc<Agent>,
        host: &'a mut Arc<Host>,
        cluster: &'a mut Arc<Cluster>,
    ) -> Self {
        Self { setting, reads, agent, host, cluster, orders: Orders::default() }
    }

    /// Takes a listed action. `running` is its operation, which is among those started if it goes
    /// on. It is for the caller to start and end processes.
    pub(crate) fn take(mut self, action: &Action, running: Option<Running>) -> Orders {
        let operation = || running.expect("an operation's action comes with its operation");
        match action {
            Action::Effect(_, _, mishap) => engine::attempt(&mut self, operation(), *mishap),
            Action::Finish(_) => engine::finish(&mut self, operation()),
            Action::Timer(subject) => {
                self.agent_mut().timers.remove(subject);
                self.feed(Input::TimerFired(self.setting.subjects[*subject].subject.clone()));
            }
            Action::Hear(news) => watches::deliver(&mut self, *news),
            Action::Control(stage, step) => outside::control(&mut self, *stage, *step),
            Action::Cloud(stage, step) => cloud::take(&mut self, *stage, *step),
            Action::AskForSubPath(pod, volume) => {
                outside::ask_for_sub_path(&mut self, *pod, *volume)
            }
            Action::StartContainers(pod) => outside::start_containers(&mut self, *pod),
            Action::StopContainers(pod) => {
                let uid = &self.setting.pods[*pod].uid;
                self.host_mut().containers.remove(uid);
            }
            Action::Heal(ailment) => faults::heal(&mut self, *ailment),
            Action::User(action, list) => outside::act(&mut self, *action, *list),
            Action::Crash(_) => {}
            Action::Fault(fault) => faults::inflict(&mut self, fault),
            Action::LandCall(verb, subject) => faults::land_call(&mut self, *verb, *subject),
            Action::LandWrite(names) => self.cluster_mut().write_in_use(names.clone()),
            Action::Cleaner(step) => cleaner::take(&mut self, *step),
        }
        let turnover = Turnover::of(self.setting, action);
        if turnover.is_some_and(Turnover::starts_manager) {
            self.host_mut().suffer(action.crash().unwrap_or(Crash::Restart));
        }
        if turnover.is_some_and(Turnover::resets_manager) {
            self.cluster_mut().lose_client();
        }
        self.orders
    }

    /// What the operation's next effect answers if nothing goes wrong.
    pub(crate) fn answer(mut self, running: &Running) -> Option<Outcome> {
        Some(engine::perform(&mut self, running.by, running.effect()?, Extent::Whole))
    }

    pub(super) fn feed(&mut self, input: Input) {
        assert!(self.reads.agent, "undeclared use of the agent");
        Arc::make_mut(self.agent).feed(self.setting, input, &mut self.orders);
    }

    pub(super) fn tell(&mut self, event: Event) {
        self.feed(Input::Event(event));
    }

    pub(super) fn agent(&self) -> &Agent {
        assert!(self.reads.agent, "undeclared use of the agent");
        self.agent
    }

    pub(super) fn agent_mut(&mut self) -> &mut Agent {
        assert!(self.reads.agent, "undeclared use of the agent");
        Arc::make_mut(self.agent)
    }

    pub(super) fn host(&self) -> &Host {
        assert!(self.reads.host, "undeclared use of the host");
        self.host
    }

    pub(super) fn host_mut(&mut self) -> &mut Host {
        assert!(self.reads.host, "undeclared use of the host");
        Arc::make_mut(self.host)
    }

    pub(super) fn cluster(&self) -> &Cluster {
        assert!(self.reads.cluster, "undeclared use of the cluster");
        self.cluster
    }

    pub(super) fn cluster_mut(&mut self) -> &mut Cluster {
        assert!(self.reads.cluster, "undeclared use of the cluster");
        Arc::make_mut(self.cluster)
    }

    /// The host, and the cluster beside it if that was declared.
    pub(super) fn host_mut_and_cluster(&mut self) -> (&mut Host, Option<&Cluster>) {
        assert!(self.reads.host, "undeclared use of the host");
        (Arc::make_mut(self.host), self.reads.cluster.then_some(self.cluster))
    }
}
