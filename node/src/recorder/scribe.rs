//! Turns what happens into lines, and adds checkpoints.

use std::collections::BTreeMap;
use std::sync::Arc;

use mountright_engine::recording::{Entry, Order, Redactor};
use mountright_engine::{Command, Config, Input, Operation, Reconciler, Subject};
use mountright_model::{Effect, Outcome};
use nix::errno::Errno;
use serde_json::{Result, Value};

use super::spool::{Flow, Spool};

const RELEASE: &str = env!("CARGO_PKG_VERSION");
/// Every error number that Linux has.
const ERRNOS: std::ops::RangeInclusive<i32> = 1..=133;

pub(super) struct Scribe {
    spool: Arc<Spool>,
    redactor: Redactor,
    /// A copy of each running operation. It is kept up through a gap, for the checkpoint after it.
    operations: BTreeMap<Subject, Operation>,
    checkpoint_interval: u64,
    bytes_to_checkpoint: u64,
}

impl Scribe {
    pub(super) fn start(spool: Arc<Spool>, checkpoint_interval: u64, config: &Config) -> Self {
        let mut scribe = Self {
            spool,
            redactor: Redactor::sparing(ERRNOS.map(|number| Errno::from_raw(number).desc())),
            operations: BTreeMap::new(),
            checkpoint_interval,
            bytes_to_checkpoint: checkpoint_interval,
        };
        // The engine is pure, so the main loop's reconciler starts with these very commands.
        let (_, commands) = Reconciler::start(config.clone());
        scribe.follow(&commands);
        scribe.write(|redactor| {
            let (config, commands) = (redactor.encode(config)?, orders(redactor, &commands)?);
            Ok(Entry::Start { release: RELEASE.into(), config, commands })
        });
        scribe
    }

    pub(super) fn handled(&mut self, input: &Input, commands: &[Command], now: &Reconciler) {
        if let Input::Finished(subject, _) = input {
            self.operations.remove(subject);
        }
        self.follow(commands);
        self.write(|redactor| {
            Ok(Entry::Input {
                input: redactor.encode(input)?,
                commands: orders(redactor, commands)?,
            })
        });
        match self.spool.flow() {
            Flow::Open if self.bytes_to_checkpoint == 0 => self.checkpoint(now),
            Flow::AwaitsCheckpoint => self.checkpoint(now),
            Flow::Open | Flow::Broken | Flow::Closed => {}
        }
    }

    pub(super) fn asked(&mut self, subject: &Subject, effect: &Effect) {
        self.write(|it| {
            Ok(Entry::Effect { subject: it.encode(subject)?, effect: it.encode(effect)? })
        });
    }

    pub(super) fn answered(&mut self, subject: &Subject, outcome: &Outcome) {
        if let Some(operation) = self.operations.get_mut(subject) {
            operation.record(outcome.clone());
        }
        self.write(|it| {
            Ok(Entry::Outcome { subject: it.encode(subject)?, outcome: it.encode(outcome)? })
        });
    }

    fn follow(&mut self, commands: &[Command]) {
        for command in commands {
            if let Command::Start(operation) = command {
                self.operations.insert(operation.subject(), operation.clone());
            }
        }
    }

    fn checkpoint(&mut self, now: &Reconciler) {
        let entry = self.redactor.keep_only(|redactor| {
            let operations = self.operations.values().map(|it| redactor.encode(it));
            let operations = operations.collect::<Result<_>>()?;
            let reconciler = redactor.encode(now)?;
            Ok(Entry::Checkpoint { release: RELEASE.into(), reconciler, operations })
        });
        // However large the state is, at least half of a recording is history.
        self.bytes_to_checkpoint = self.spool.push(entry).max(self.checkpoint_interval);
    }

    fn write(&mut self, entry: impl FnOnce(&mut Redactor) -> Result<Entry>) {
        if self.spool.flow() == Flow::Open {
            let size = self.spool.push(entry(&mut self.redactor));
            self.bytes_to_checkpoint = self.bytes_to_checkpoint.saturating_sub(size);
        }
    }
}

fn orders(redactor: &mut Redactor, commands: &[Command]) -> Result<Vec<Value>> {
    commands.iter().map(|command| redactor.encode(&Order::from(command))).collect()
}
