//! What a replay shows to whoever draws it.

use std::collections::BTreeMap;

use mountright_engine::{Command, Input, Operation, Reconciler, Subject, TaskKind};
use mountright_model::{Effect, Outcome};

pub(crate) struct Engine {
    pub(crate) reconciler: Reconciler,
    pub(crate) operations: BTreeMap<Subject, Running>,
}

pub(crate) struct Running {
    pub(crate) operation: Operation,
    /// Whether its next effect has begun, which a checkpoint leaves open.
    pub(crate) may_have_asked: bool,
}

pub(crate) struct Sight<'a> {
    pub(crate) line: usize,
    /// In milliseconds since 1970.
    pub(crate) at: u64,
    pub(crate) happening: Happening<'a>,
    /// The engine afterwards, if it is known. For a kill, the one that is killed.
    pub(crate) engine: Option<&'a Engine>,
}

#[derive(Clone, Copy)]
pub(crate) enum Happening<'a> {
    Start(&'a [Command]),
    /// The engine's state is taken from a checkpoint.
    Resume,
    Input {
        input: &'a Input,
        /// The operation that it is the report of.
        ended: Option<TaskKind>,
        commands: &'a [Command],
    },
    Answer {
        kind: TaskKind,
        subject: &'a Subject,
        effect: &'a Effect,
        outcome: &'a Outcome,
    },
    Kill,
    Stop,
    Gap(&'a str),
    Unfit(&'a str),
}
