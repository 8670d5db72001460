//! `--record`: the engine's inputs and effects, written to a file.
//!
//! Whoever has news encodes it and puts it in the [`spool`]. Only the spool's own thread touches
//! the [`file`], so no disk can hold up the node.

mod file;
mod scribe;
mod spool;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use mountright_engine::{Command, Config, Input, Reconciler, Subject};
use mountright_model::{Effect, Outcome};

use self::file::BoundedFile;
use self::scribe::Scribe;
use self::spool::Spool;
use crate::daemon::settings::RecordSettings;

/// How many bytes may wait for the disk before lines are dropped.
const BACKLOG: usize = 16 << 20;
const LEAST_LIMIT: u64 = 64 << 10;
/// Trimming keeps the newer half of a file from its first checkpoint on, so it needs several.
const CHECKPOINTS_PER_FILE: u64 = 8;

/// Clones write to one recording, which ends when the original is dropped. The default records
/// nothing.
#[derive(Default)]
pub(crate) struct Recorder {
    scribe: Option<Arc<Mutex<Scribe>>>,
    /// Only the original has it, since the clone of a hung operation is never dropped.
    spool: Option<Arc<Spool>>,
}

impl Recorder {
    /// Begins the record of a run, just before its reconciler starts.
    pub(crate) fn open(settings: &RecordSettings, config: &Config) -> io::Result<Self> {
        if settings.limit < LEAST_LIMIT {
            return Err(io::Error::other(format!(
                "its limit must be at least {LEAST_LIMIT} bytes"
            )));
        }
        let mut file = BoundedFile::open(&settings.file, settings.limit)?;
        let spool = Spool::start(settings.file.clone(), BACKLOG, move |line| file.append(line))?;
        Ok(Self::new(spool, settings.limit / CHECKPOINTS_PER_FILE, config))
    }

    fn new(spool: Arc<Spool>, checkpoint_interval: u64, config: &Config) -> Self {
        let scribe = Scribe::start(spool.clone(), checkpoint_interval, config);
        Self { scribe: Some(Arc::new(Mutex::new(scribe))), spool: Some(spool) }
    }

    /// Called by the main loop once `input` is handled, before any of `commands` is carried out.
    pub(crate) fn handled(&self, input: &Input, commands: &[Command], now: &Reconciler) {
        self.tell(|scribe| scribe.handled(input, commands, now));
    }

    /// Called by an operation's thread just before it performs an effect.
    pub(crate) fn asked(&self, subject: &Subject, effect: &Effect) {
        self.tell(|scribe| scribe.asked(subject, effect));
    }

    /// Called by an operation's thread with the outcome of that effect.
    pub(crate) fn answered(&self, subject: &Subject, outcome: &Outcome) {
        self.tell(|scribe| scribe.answered(subject, outcome));
    }

    fn tell(&self, news: impl FnOnce(&mut Scribe)) {
        if let Some(scribe) = &self.scribe {
            news(&mut scribe.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }
}

impl Clone for Recorder {
    fn clone(&self) -> Self {
        Self { scribe: self.scribe.clone(), spool: None }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        if let Some(spool) = &self.spool {
            spool.close();
        }
    }
}
