//! One node of a run, and the steps that it has taken.

use mountright_engine::{Backoff, Guard};

use super::judge;
use super::memo::Memo;
use crate::action::Action;
use crate::agent::Orders;
use crate::calm::Calm;
use crate::focus::Focus;
use crate::moves::{Budget, Role};
use crate::property::Property;
use crate::scenario::guards_without;
use crate::setting::{Freedom, Setting};
use crate::start::initial_state;
use crate::state::State;
use crate::world::Definition;

/// How many steps pass between two judgements of the whole node, which see what a step did to
/// things that it had no business with.
const AUDIT_PERIOD: usize = 256;
/// Up to this many pods a world is small: all that the engine claims costs little more than a part
/// of it, and a twin is worth its price.
pub(super) const FEW_PODS: usize = 2;

pub(super) struct Node {
    pub(super) setting: Setting,
    pub(super) state: State,
    pub(super) trace: Vec<Action>,
    pub(super) backoff: Backoff,
    pub(super) claims: Memo,
    /// The gravest safety property that the last step left broken.
    pub(super) broken: Option<Property>,
}

impl Node {
    /// Fails if the world is not a valid one.
    pub(super) fn new(world: Definition, without: &[Guard]) -> Result<Self, String> {
        let setting = Setting::new(world, guards_without(without), Freedom::Scripted)?;
        let state = initial_state(&setting);
        let (trace, backoff, claims) = Default::default();
        let mut node = Self { setting, state, trace, backoff, claims, broken: None };
        node.audit();
        Ok(node)
    }

    /// Takes and judges a step.
    pub(super) fn take(&mut self, action: &Action) -> Orders {
        let orders = self.state.take(&self.setting, action);
        self.trace.push(action.clone());
        if self.trace.len().is_multiple_of(AUDIT_PERIOD) {
            self.audit();
        } else if let Some(focus) = judge::focus_of(&self.setting, action) {
            self.judge(focus);
        }
        orders
    }

    /// What `role` is bound to do, retries aside.
    pub(super) fn duties(&mut self, role: Role) -> Vec<Action> {
        let has_claims_at_hand = role == Role::Runtime && self.is_small();
        let Self { setting, state, claims, .. } = self;
        if has_claims_at_hand {
            state.actions_given(
                setting,
                claims.about(setting, &state.agent, Focus::All),
                role,
                Budget::SPENT,
            )
        } else {
            state.duties(setting, role)
        }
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

    fn is_small(&self) -> bool {
        self.setting.pods.len() <= FEW_PODS
    }

    fn judge(&mut self, focus: Focus) {
        let asked = if self.is_small() { Focus::All } else { focus };
        let Self { setting, state, claims, .. } = self;
        let claims = claims.about(setting, &state.agent, asked);
        self.broken = judge::gravest(setting, state, claims, focus);
    }
}
