//! One fixed schedule without faults, on which a world comes to rest if it can.

use crate::action::Action;
use crate::setting::Setting;
use crate::state::State;

/// How many steps each subject may take, which ends a run that will not come to rest.
const STEPS_PER_SUBJECT: usize = 500;

/// Chooses the steps of the schedule: whatever is due, and a round of retries only when nothing
/// is. It ends when a round has led nowhere new.
pub(crate) struct Calm {
    steps_left: usize,
    /// The retries still to be made in this round.
    round: Vec<Action>,
    /// Where each round began.
    beginnings: Vec<State>,
}

impl Calm {
    pub(crate) fn new(setting: &Setting) -> Self {
        Self { steps_left: most_steps(setting), round: Vec::new(), beginnings: Vec::new() }
    }

    pub(crate) fn next(&mut self, setting: &Setting, state: &State) -> Option<Action> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        state.due(setting).or_else(|| {
            let retries = state.retries(setting);
            self.round.retain(|retry| retries.contains(retry));
            if self.round.is_empty() && !self.beginnings.contains(state) {
                self.beginnings.push(state.clone());
                self.round = retries;
            }
            self.round.pop()
        })
    }
}

/// Far more steps than it takes any sound engine to come to rest.
pub(crate) fn most_steps(setting: &Setting) -> usize {
    STEPS_PER_SUBJECT * setting.subjects.len()
}

impl State {
    /// Follows the schedule to its end.
    pub(crate) fn calm_down(&mut self, setting: &Setting) {
        let mut calm = Calm::new(setting);
        while let Some(action) = calm.next(setting, self) {
            self.take(setting, &action);
        }
    }
}
