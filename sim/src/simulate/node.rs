//! One node of a run, and the steps that it has taken.

use mountright_engine::{Backoff, Guard, Pace};

use super::judge;
use crate::action::Action;
use crate::calm::Calm;
use crate::focus::Focus;
use crate::property::Property;
use crate::scenario::guards_without;
use crate::setting::{Freedom, Setting, SubjectId};
use crate::start::initial_state;
use crate::state::State;
use crate::world::Definition;

/// How many steps pass between two judgements of the whole node, which see what a step did to
/// things that it had no business with.
const AUDIT_PERIOD: usize = 256;

pub(super) struct Node {
    pub(super) setting: Setting,
    pub(super) state: State,
    pub(super) trace: Vec<Action>,
    pub(super) backoff: Backoff,
    /// The gravest safety property that the last step left broken.
    pub(super) broken: Option<Property>,
}

impl Node {
    /// Fails if the world is not a valid one.
    pub(super) fn new(world: Definition, without: &[Guard]) -> Result<Self, String> {
        let setting = Setting::new(world, guards_without(without), Freedom::Scripted)?;
        let state = initial_state(&setting);
        let mut node =
            Self { setting, state, trace: Vec::new(), backoff: Backoff::default(), broken: None };
        node.audit();
        Ok(node)
    }

    /// Takes and judges a step, and returns the timers set or cleared by it.
    pub(super) fn take(&mut self, action: &Action) -> Vec<(SubjectId, Option<Pace>)> {
        let timers = self.state.take(&self.setting, action);
        self.trace.push(action.clone());
        if self.trace.len().is_multiple_of(AUDIT_PERIOD) {
            self.audit();
        } else if let Some(focus) = judge::focus_of(&self.setting, action) {
            self.judge(focus);
        }
        timers
    }

    /// Follows the fixed schedule without faults, to its end or until something breaks.
    pub(super) fn calm_down(&mut self) {
        let mut calm = Calm::new(&self.setting);
        while self.broken.is_none()
            && let Some(action) = calm.next(&self.setting, &self.state)
        {
            self.take(&action);
        }
    }

    pub(super) fn audit(&mut self) {
        self.judge(Focus::All);
    }

    fn judge(&mut self, focus: Focus) {
        self.broken = judge::broken(&self.setting, &self.state, focus).first().copied();
    }
}

/// The same node with one more guard off, which follows it step for step until the engine does
/// anything else. That is how a run is known to have reached a guard.
pub(super) struct Twin {
    pub(super) guard: Guard,
    setting: Setting,
    state: State,
}

impl Twin {
    pub(super) fn new(node: &Node, guard: Guard) -> Self {
        let (world, guards) =
            (node.setting.world.clone(), node.setting.config.guards.without(guard));
        let setting =
            Setting::new(world, guards, Freedom::Scripted).expect("it is the node's world");
        Self { guard, state: initial_state(&setting), setting }
    }

    pub(super) fn follow(&mut self, action: &Action) {
        self.state.take(&self.setting, action);
    }

    pub(super) fn differs_from(&self, Node { setting, state, trace, .. }: &Node) -> bool {
        let work = |state: &State| state.running.iter().map(|it| it.work()).collect::<Vec<_>>();
        let mut pairs = self.state.running.iter().zip(&state.running);
        let is_effect = matches!(trace.last(), Some(Action::Effect(_, _, None)));
        pairs.any(|(ours, theirs)| ours.next != theirs.next)
            || !is_effect
                && (work(&self.state) != work(state)
                    || self.state.agent.timers != state.agent.timers
                    || self.state.agent.claims(&self.setting) != state.agent.claims(setting)
                    || trace.is_empty()
                        && (&self.state.host, &self.state.cluster) != (&state.host, &state.cluster))
    }
}
