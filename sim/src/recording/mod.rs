//! Replays what `mountright-node run --record` wrote, through the real engine.

mod compare;
mod names;
mod panics;
mod playback;
mod player;
mod sight;

use std::fmt;
use std::path::Path;

use mountright_engine::recording::{self, HeaderError};
use mountright_model::manifests::decode_text;

pub(crate) use self::names::{Names, answer, time};
pub use self::playback::{Difference, Lapse, Playback};
use self::player::Player;
pub(crate) use self::sight::{Engine, Happening, Sight};
use crate::{Error, Guard};

/// The inputs, commands, effects and outcomes of a real node's engine.
#[derive(Clone)]
pub struct Recording {
    origin: String,
    bytes: Vec<u8>,
    without: Vec<Guard>,
}

impl Recording {
    /// Whether a file that begins with `bytes` is meant as a recording, of whatever version.
    pub fn is_one(bytes: &[u8]) -> bool {
        has_header(bytes) || decode_text(bytes).is_ok_and(|text| has_header(text.as_bytes()))
    }

    /// Reads a file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let origin = path.as_ref().display().to_string();
        Self::parse(&origin, std::fs::read(path).map_err(|cause| Error::new(&origin, cause))?)
    }

    /// Takes a file's bytes. `origin` names it in errors.
    pub fn parse(origin: &str, bytes: Vec<u8>) -> Result<Self, Error> {
        // What a node wrote may be cut in a letter. Only what an editor saved again is decoded.
        let decoded = (!has_header(&bytes)).then(|| decode_text(&bytes).ok()).flatten();
        let bytes = decoded.map_or(bytes, String::into_bytes);
        recording::check_header(&bytes).map_err(|cause| Error::new(origin, cause))?;
        Ok(Self { origin: origin.into(), bytes, without: Vec::new() })
    }

    /// The same, for an engine that lacks `guard`.
    #[must_use]
    pub fn without(mut self, guard: Guard) -> Self {
        self.without.push(guard);
        self.without.sort();
        self.without.dedup();
        self
    }

    /// The guards that are switched off.
    pub fn guards_off(&self) -> &[Guard] {
        &self.without
    }

    /// Gives the engine the recorded inputs and outcomes, until it first does something else than
    /// it did. It is an error if the file is damaged otherwise than by a crash, or holds no run.
    pub fn replay(&self) -> Result<Playback, Error> {
        Ok(self.watch(&mut |_| {})?.0)
    }

    /// Replays it, and shows `watcher` each thing that happens.
    pub(crate) fn watch(
        &self,
        watcher: &mut dyn FnMut(Sight<'_>),
    ) -> Result<(Playback, Names), Error> {
        let lines = (1..).zip(self.bytes.split(|byte| *byte == b'\n'));
        let played = Player::new(&self.without, watcher).play(lines);
        played.map_err(|cause| Error::new(&self.origin, names::printable(&cause)))
    }
}

fn has_header(bytes: &[u8]) -> bool {
    recording::check_header(bytes) != Err(HeaderError::Foreign)
}

/// The bytes would drown whatever is printed with them.
impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording").field("origin", &self.origin).finish_non_exhaustive()
    }
}
