//! How an operation asks for effects.
//!
//! Each call takes the next recorded outcome. When there is none left, it suspends the operation
//! with that effect, through `?`. So an operation must be a pure function of its task and outcomes.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::ToString;
use core::slice;

use mountright_model::{
    Effect, Entry, ErrorKind, FileKind, Mode, MountMatch, MountSpec, Outcome, Path,
};

use super::{Failure, Residue};
use crate::{Config, Guard, Problem};

/// The mode of the manager's own directories.
pub(crate) const PRIVATE_DIR: Mode = Mode(0o750);

/// Why an operation's function did not run to its end.
pub(crate) enum Stop {
    Suspended(Box<Effect>),
    Failed(Failure),
}

pub(crate) type Flow<T> = Result<T, Stop>;

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Failed(Failure { problem, residue: Residue::Unknown })
    }
}

impl Stop {
    /// The class of the effect's failure, if that is what stopped the operation.
    pub(crate) fn error_kind(&self) -> Option<ErrorKind> {
        match self {
            Self::Failed(Failure { problem: Problem::Effect { cause, .. }, .. }) => {
                Some(cause.kind())
            }
            Self::Failed(_) | Self::Suspended(_) => None,
        }
    }

    pub(crate) fn is(&self, kind: ErrorKind) -> bool {
        self.error_kind() == Some(kind)
    }
}

/// Reads the outcomes that an effect can succeed with. Any other breaks the effect's contract.
macro_rules! answer {
    ($($pattern:pat => $value:expr),+ $(,)?) => {
        $crate::operation::io::reader(|outcome| {
            $(if let $pattern = outcome {
                return Some($value);
            })+
            None
        })
    };
}
pub(crate) use answer;

/// Gives a closure the type that lets its result borrow from the outcome.
pub(crate) fn reader<'a, T, F: FnOnce(&'a Outcome) -> Option<T>>(read: F) -> F {
    read
}

pub(crate) struct Io<'a> {
    pub(crate) config: &'a Config,
    outcomes: slice::Iter<'a, Outcome>,
}

impl<'a> Io<'a> {
    pub(super) fn new(config: &'a Config, outcomes: &'a [Outcome]) -> Self {
        Self { config, outcomes: outcomes.iter() }
    }

    pub(crate) fn guard(&self, guard: Guard) -> bool {
        self.config.guards.has(guard)
    }

    /// Performs `effect`, and reads its outcome with `read`.
    pub(crate) fn ask<T>(
        &mut self,
        effect: Effect,
        read: impl FnOnce(&'a Outcome) -> Option<T>,
    ) -> Flow<T> {
        let Some(outcome) = self.outcomes.next() else {
            return Err(Stop::Suspended(Box::new(effect)));
        };
        if let Outcome::Failed(cause) = outcome {
            let action = effect.to_string().into();
            return Err(Problem::Effect { action, cause: cause.clone() }.into());
        }
        let unexpected = || Problem::Internal(format!("{effect}: answered {outcome:?}").into());
        read(outcome).ok_or_else(|| unexpected().into())
    }

    /// Performs an effect that answers only whether it is done.
    pub(crate) fn run(&mut self, effect: Effect) -> Flow<()> {
        self.ask(effect, answer!(Outcome::Done => ()))
    }

    pub(crate) fn make_dirs(&mut self, path: &Path, mode: Mode) -> Flow<()> {
        self.run(Effect::MakeDirs(path.clone(), mode))
    }

    /// Lists `dir`. Only a directory that is certainly absent counts as empty.
    pub(crate) fn list(&mut self, dir: &Path) -> Flow<&'a [Entry]> {
        let read = answer!(Outcome::Entries(entries) => &entries[..], Outcome::Absent => &[][..]);
        self.ask(Effect::ListDir(dir.clone()), read)
    }

    pub(crate) fn stat(&mut self, path: &Path) -> Flow<Option<FileKind>> {
        let read = answer!(Outcome::Kind(kind) => Some(*kind), Outcome::Absent => None);
        self.ask(Effect::Stat(path.clone()), read)
    }

    pub(crate) fn inspect(&mut self, mount: &MountSpec) -> Flow<MountMatch> {
        self.ask(Effect::InspectMount(mount.clone()), answer!(Outcome::Mount(found) => *found))
    }
}
