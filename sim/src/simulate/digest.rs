//! A fingerprint of runs that does not depend on their order, nor on who made them.

use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// The sum of a hash of each run: its seed, its every step and its last state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest(u128);

impl Digest {
    pub(super) fn of(value: impl Hash) -> Self {
        let mut hasher = Spelling(Vec::new());
        value.hash(&mut hasher);
        Self(hasher.finish_wide())
    }

    pub(super) fn add(&mut self, other: Self) {
        self.0 = self.0.wrapping_add(other.0);
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        u128::from_str_radix(&text, 16).map(Self).map_err(|_| format!("{text:?} is not a digest"))
    }
}

/// Gathers the many small writes of a value, to hash them in one piece.
struct Spelling(Vec<u8>);

impl Spelling {
    fn finish_wide(&self) -> u128 {
        let hash = Sha256::digest(&self.0);
        u128::from_be_bytes(*hash.first_chunk().expect("a hash has 32 bytes"))
    }
}

impl Hasher for Spelling {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.finish_wide() as u64
    }
}
