//! The one partial-order reduction, for worlds that ask for it: bookkeeping goes first.
//!
//! *Bookkeeping* is an effect on the files and directories of the operation's own folder. Where an
//! operation has such a step to take, and either the step changes nothing or no crash can follow,
//! only that operation moves, with every fault that the step can meet.
//!
//! A state that leaves no choice is stepped through and not stored.
//!
//! Nothing is lost by that:
//!
//! - No other actor can change the step's outcome. One operation at most runs on a folder, no late
//!   call is pending on its path, and a world with a cleaner, or whose faults tamper with files,
//!   cannot ask for this.
//! - Every state on the way is still judged. Putting the step off could only let containers stop or
//!   a pod be deleted first, and either makes a removal more harmless.
//! - No crash point is hidden. While a crash can follow, only steps that change nothing are
//!   hurried, and a crash before such a step leads to the same state as a crash after it.
//! - An operation has finitely many steps, so no cycle is all bookkeeping, and no actor is put off
//!   for ever.
//!
//! A test holds reduced searches to the same dead ends and verdicts as full ones.

use mountright_model::{Anchor, Effect, Path};

use crate::agent::Running;
use crate::host::Call;
use crate::world::{CrashKind, Definition, FaultKind};

/// An operation's next step, if it is bookkeeping.
pub(super) enum Bookkeeping {
    /// It reads or adds at this path.
    Keeps(Path),
    Removes(Path),
}

impl Bookkeeping {
    pub(super) fn of(running: &Running) -> Option<Self> {
        let effect = running.effect()?.clone();
        if let Effect::RemoveFile(path) | Effect::RemoveDir(path) | Effect::RemoveTree(path, ..) =
            effect
        {
            Some(Self::Removes(path))
        } else if let Effect::ListDir(path)
        | Effect::ReadRecord(path, _)
        | Effect::MakeDirs(path, _)
        | Effect::WriteRecord(path, _)
        | Effect::Sync(path)
        | Effect::Rename { to: path, .. } = effect
        {
            (path.anchor() == Anchor::Root).then_some(Self::Keeps(path))
        } else {
            None
        }
    }

    /// Whether a late call's landing could change its outcome, or the other way round.
    pub(super) fn races_with(&self, Call { target, .. }: &Call) -> bool {
        match self {
            Self::Keeps(path) => target.below(path).is_some_and(|rest| !rest.contains('/')),
            Self::Removes(path) => target.starts_with(path),
        }
    }
}

/// Whether a fault changes files behind an operation's back.
pub(super) fn tampers(fault: FaultKind) -> bool {
    use FaultKind::{DamagedRecord, FullDisk, MissingRecord, StrayFile, StrayMount};
    matches!(fault, DamagedRecord | MissingRecord | FullDisk | StrayFile | StrayMount)
}

/// Fails unless the argument above holds in `world`.
pub(crate) fn check_soundness(world: &Definition) -> Result<(), String> {
    // With power cuts, another operation's write can turn a sync into one that matters.
    let obstacle = if world.faults.kinds.iter().copied().any(tampers)
        || world.crashes.kinds.contains(&CrashKind::PowerCut)
    {
        "power cuts, or faults that tamper with files"
    } else if world.cleaner.is_some() {
        "a cleaner"
    } else {
        return Ok(());
    };
    Err(format!("`reduction` is not sound with {obstacle}"))
}
