//! Shared text that is quick to compare, since every map of the engine is keyed by names.

use alloc::string::String;
use alloc::sync::Arc;
use core::cmp::Ordering;
use core::hash::{Hash, Hasher};
use core::ops::Deref;

use serde::Serialize;

/// It compares, hashes and is written as the `str` that it holds.
#[derive(Clone, Serialize)]
#[serde(transparent)]
pub(crate) struct Text(Arc<str>);

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl PartialEq for Text {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.cmp(other).is_eq()
    }
}

impl Eq for Text {}

impl PartialOrd for Text {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Text {
    /// Equal names are mostly clones, and others differ early. Neither is worth a call to `memcmp`.
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) {
            Ordering::Equal
        } else {
            self.bytes().cmp(other.bytes())
        }
    }
}

impl Hash for Text {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_ordered_as_its_text() {
        let samples = ["", "a", "a-", "a/", "ab", "b", "é", "z"];
        for (one, other) in samples.iter().flat_map(|one| samples.map(|other| (*one, other))) {
            let (ours, theirs) = (Text::from(one), Text::from(other));
            assert_eq!((ours.cmp(&theirs), ours == theirs), (one.cmp(other), one == other));
            assert!(ours == ours.clone());
        }
    }
}
