//! The format of a recording, which the node writes and the simulator replays.
//!
//! A recording is a [`header`] and then one [`Line`] of JSON for each thing that happened. The
//! engine's values stay untyped JSON in it, so that a line can be read even if they have changed
//! shape since. They get there through a [`Redactor`], and come back through [`decode`].

mod decode;
mod encode;
mod redact;

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::decode::decode;
pub use self::encode::encode;
pub use self::redact::{Redactor, is_placeholder};
use crate::{Command, Subject, TaskKind};

/// The newest version of the lines' own shape. The engine's values in them may change without it.
const VERSION: u64 = 1;
/// What the first line calls the format, whatever its version.
const FORMAT: &str = "mountright-recording";

/// The first line of a recording, with its newline.
pub fn header() -> String {
    format!("{}\"version\":{VERSION}}}\n", opening())
}

fn opening() -> String {
    format!(r#"{{"format":"{FORMAT}","#)
}

/// Why a file is not a recording that this release can use.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HeaderError {
    /// It is some other file.
    #[error("it is not a recording")]
    Foreign,
    /// It begins as a recording does, and has no version.
    #[error("the recording's first line is damaged")]
    Damaged,
    /// Some tool has spread its values over several lines each.
    #[error("a recording has one JSON value to a line, which `jq -c .` restores")]
    Indented,
    /// A later release wrote it.
    #[error("the recording has format version {0}, and this release reads up to {VERSION}")]
    Newer(u64),
}

/// Checks the first line of a file that begins with `bytes`.
pub fn check_header(bytes: &[u8]) -> Result<(), HeaderError> {
    let bytes = bytes.trim_ascii_start();
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<Value>();
    let fields = match values.next() {
        Some(Ok(fields)) if fields["format"] == FORMAT => fields,
        _ if bytes.starts_with(opening().as_bytes()) => return Err(HeaderError::Damaged),
        _ => return Err(HeaderError::Foreign),
    };
    match fields["version"].as_u64() {
        Some(VERSION) if bytes[..values.byte_offset()].contains(&b'\n') => {
            Err(HeaderError::Indented)
        }
        Some(VERSION) => Ok(()),
        Some(newer) if newer > VERSION => Err(HeaderError::Newer(newer)),
        Some(_) | None => Err(HeaderError::Damaged),
    }
}

/// One line after the header.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    /// What happened.
    #[serde(flatten)]
    pub entry: Entry,
    /// When, in milliseconds since 1970. It is only for people.
    pub at: u64,
}

/// What a line tells.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "lowercase")]
pub enum Entry {
    /// A run begins, with a new reconciler.
    Start {
        /// The release that runs.
        release: String,
        /// The [`Config`](crate::Config).
        config: Value,
        /// The first [`Order`]s.
        commands: Vec<Value>,
    },
    /// All of the engine's state, from which a replay can begin.
    Checkpoint {
        /// The release that runs.
        release: String,
        /// The [`Reconciler`](crate::Reconciler).
        reconciler: Value,
        /// Each [`Operation`](crate::Operation) whose report it has yet to get.
        operations: Vec<Value>,
    },
    /// The reconciler handled an input.
    Input {
        /// The [`Input`](crate::Input).
        input: Value,
        /// The [`Order`]s that it answered with.
        commands: Vec<Value>,
    },
    /// An operation is about to perform an effect.
    Effect {
        /// The operation's [`Subject`].
        subject: Value,
        /// The [`Effect`](mountright_model::Effect).
        effect: Value,
    },
    /// The host answered that effect.
    Outcome {
        /// The operation's [`Subject`].
        subject: Value,
        /// The [`Outcome`](mountright_model::Outcome).
        outcome: Value,
    },
    /// Lines are missing, from the one before this up to the next start or checkpoint.
    Gap {
        /// Why they could not be written.
        cause: String,
    },
    /// The run ended in good order.
    Stop,
}

impl Line {
    /// Its bytes, with its newline.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = serde_json::to_vec(self).expect("a line is plain JSON");
        bytes.push(b'\n');
        bytes
    }

    /// Whether a replay can begin at the line that is written as `bytes`.
    pub fn is_beginning(bytes: &[u8]) -> bool {
        bytes.starts_with(br#"{"entry":"start""#) || bytes.starts_with(br#"{"entry":"checkpoint""#)
    }
}

/// A [`Command`] as it is recorded.
///
/// An operation is only named, since its effects show the rest. So it compares equal under other
/// guards, or after its task has gained a field, for as long as it behaves the same.
#[derive(Clone, Debug, Serialize)]
pub enum Order<'a> {
    /// [`Command::Start`].
    Start(Subject, TaskKind),
    /// Any other command.
    #[serde(untagged)]
    Other(&'a Command),
}

impl<'a> From<&'a Command> for Order<'a> {
    fn from(command: &'a Command) -> Self {
        if let Command::Start(operation) = command {
            Self::Start(operation.subject(), operation.kind())
        } else {
            Self::Other(command)
        }
    }
}
