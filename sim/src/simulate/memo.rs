//! What an engine claims, kept for as long as it is told nothing. Most steps tell it nothing.

use std::ptr;
use std::sync::{Arc, Weak};

use crate::agent::Agent;
use crate::claims::Claims;
use crate::focus::Focus;
use crate::setting::Setting;

#[derive(Default)]
pub(super) struct Memo {
    /// Whose claims they are. An agent that has a weak pointer moves when it is changed.
    agent: Weak<Agent>,
    known: Vec<(Focus, Claims)>,
}

impl Memo {
    /// Claims that cover `focus`, and may cover more.
    pub(super) fn about(&mut self, setting: &Setting, agent: &Arc<Agent>, focus: Focus) -> &Claims {
        if !ptr::eq(self.agent.as_ptr(), Arc::as_ptr(agent)) {
            self.agent = Arc::downgrade(agent);
            self.known.clear();
        }
        let found = self.known.iter().position(|(it, _)| *it == Focus::All || *it == focus);
        let at = found.unwrap_or_else(|| {
            self.known.push((focus, agent.claims_about(setting, focus)));
            self.known.len() - 1
        });
        &self.known[at].1
    }
}
