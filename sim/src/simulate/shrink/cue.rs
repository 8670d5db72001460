//! A step, put so that it can be tried in a smaller world and after other steps.

use mountright_engine::Subject;

use crate::action::Action;
use crate::moves::{Budget, Role};
use crate::setting::Setting;
use crate::state::State;
use crate::words::Words;

#[derive(Clone)]
pub(super) enum Cue {
    /// The operation on this subject goes one step further, whatever that step is.
    Turn(Subject),
    /// The operation on this subject meets the mishap that has this phrase.
    Mishap(Subject, String),
    /// This role takes the action that has this phrase.
    Act(Role, String),
}

impl Cue {
    pub(super) fn of(setting: &Setting, action: &Action) -> Self {
        let phrase = || Words(setting).step(action);
        match action.work().map(|work| setting.subjects[work.subject].subject.clone()) {
            Some(subject) if action.actor().is_some() => Self::Turn(subject),
            Some(subject) => Self::Mishap(subject, phrase()),
            None => Self::Act(Role::of(action), phrase()),
        }
    }

    pub(super) fn disturbs(&self) -> bool {
        matches!(
            self,
            Self::Mishap(..) | Self::Act(Role::User | Role::Crashes | Role::Faults(_), _)
        )
    }

    /// The action that it calls for, if that can be taken now.
    pub(super) fn action(&self, setting: &Setting, state: &State) -> Option<Action> {
        let on = |subject, budget| {
            Some(state.actions_on(setting, setting.find_subject(subject)?, budget))
        };
        let (actions, phrase) = match self {
            Self::Turn(subject) => return on(subject, Budget::SPENT)?.pop(),
            Self::Mishap(subject, phrase) => (on(subject, Budget::ENDLESS)?, phrase),
            Self::Act(role, phrase) => (state.actions_of(setting, *role, Budget::ENDLESS), phrase),
        };
        actions.into_iter().find(|action| Words(setting).step(action) == *phrase)
    }
}
