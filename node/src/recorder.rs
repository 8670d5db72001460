//! `--record`: the engine's inputs and effects, written to a file.

use std::io;

use mountright_engine::{Command, Config, Input, Reconciler, Subject};
use mountright_model::{Effect, Outcome};

use crate::daemon::settings::RecordSettings;

/// Clones write to one recording. The default records nothing.
#[derive(Clone, Default)]
pub(crate) struct Recorder {}

impl Recorder {
    /// Begins the record of a run, just before its reconciler starts.
    pub(crate) fn open(settings: &RecordSettings, _config: &Config) -> io::Result<Self> {
        let _ = settings.limit;
        Err(io::Error::other("recording is not built"))
    }

    /// Called by the main loop once `input` is handled, before any of `commands` is carried out.
    pub(crate) fn handled(&self, _input: &Input, _commands: &[Command], _now: &Reconciler) {}

    /// Called by an operation's thread just before it performs an effect.
    pub(crate) fn asked(&self, _subject: &Subject, _effect: &Effect) {}

    /// Called by an operation's thread with the outcome of that effect.
    pub(crate) fn answered(&self, _subject: &Subject, _outcome: &Outcome) {}
}
