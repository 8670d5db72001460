//! The names of a captured world.

use std::collections::BTreeSet;

use mountright_model::layout;

/// Leaves room in a world's 200 characters for a number.
const LONGEST: usize = 150;

/// Hands out names that a world accepts, each once.
pub(super) struct Names(BTreeSet<String>);

impl Names {
    pub(super) fn new() -> Self {
        Self([layout::CSI_BLOCK_STAGING, layout::CSI_BLOCK_PUBLISH].map(String::from).into())
    }

    /// A new name, as much like `text` as can be.
    pub(super) fn claim(&mut self, text: &str) -> String {
        let word = word(text);
        let numbered = (2..).map(|number: usize| format!("{word}.{number}"));
        let mut names = [word.clone()].into_iter().chain(numbered);
        names.find(|name| self.0.insert(name.clone())).expect("no number is last")
    }
}

/// `text` with nothing in it but what a name may have.
pub(super) fn word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._".contains(c);
    let chars = text.chars().skip_while(|c| !c.is_ascii_alphanumeric());
    let word: String = chars.map(|c| if is_plain(c) { c } else { '-' }).take(LONGEST).collect();
    if word.is_empty() { "unnamed".into() } else { word }
}
