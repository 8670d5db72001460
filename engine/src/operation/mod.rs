//! Operations: sequences of effects that read as straight-line code.
//!
//! An operation's state is its task and the outcomes so far. Its function runs again from the top
//! after each outcome; see [`io`].

mod attachment;
pub(crate) mod cloud_disk;
pub(crate) mod departure;
pub(crate) mod io;
mod node_status;
mod pod_folder;
pub(crate) mod records;
pub(crate) mod removal;
mod scan;

use alloc::sync::Arc;
use alloc::vec::Vec;

use mountright_model::{Effect, Outcome};
use serde::{Deserialize, Serialize};

use self::io::{Flow, Io, Stop};
use crate::task::{Finding, Task};
use crate::{Config, Problem, Subject, TaskKind, volume};

/// A piece of work in progress.
///
/// Call [`next`](Self::next), perform the effect, [`record`](Self::record) its outcome, and repeat
/// until there is a report. An operation is never cancelled, and never waits: it fails instead.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Operation {
    config: Arc<Config>,
    task: Task,
    outcomes: Vec<Outcome>,
}

/// What an operation needs next.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// The outcome of this effect.
    Perform(Effect),
    /// Nothing. Hand the report to the reconciler.
    Finished(Report),
}

/// How an operation ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Report(pub(crate) Result<Finding, Failure>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) problem: Problem,
    pub(crate) residue: Residue,
}

/// What a failed operation leaves behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Residue {
    /// It was a first attempt, it had no effect outside, and it has cleaned up after itself.
    Nothing,
    /// Any part of it may have happened.
    Unknown,
}

impl Report {
    /// The report of an operation that its interpreter could not finish, as after a panic.
    pub fn aborted(reason: &str) -> Self {
        Self(Err(Failure { problem: Problem::Internal(reason.into()), residue: Residue::Unknown }))
    }

    /// Why the operation failed, if it did.
    pub fn problem(&self) -> Option<&Problem> {
        self.0.as_ref().err().map(|failure| &failure.problem)
    }
}

impl Operation {
    pub(crate) fn new(config: Arc<Config>, task: Task) -> Self {
        Self { config, task, outcomes: Vec::new() }
    }

    /// What it works on.
    pub fn subject(&self) -> Subject {
        self.task.subject()
    }

    /// What it does.
    pub fn kind(&self) -> TaskKind {
        self.task.kind()
    }

    /// What it needs next, given the outcomes so far.
    pub fn next(&self) -> Step {
        match run(&mut Io::new(&self.config, &self.outcomes), &self.task) {
            Ok(finding) => Step::Finished(Report(Ok(finding))),
            Err(Stop::Failed(failure)) => Step::Finished(Report(Err(failure))),
            Err(Stop::Suspended(effect)) => Step::Perform(*effect),
        }
    }

    /// For a dry run of a cleaning: the report that it would give if it succeeded. An operation that
    /// only reads has none, and is to be run.
    pub fn rehearsal(&self) -> Option<Report> {
        use TaskKind::{
            AskManager, AskRuntime, Detach, Sweep, TearDown, Unpublish, Unstage, Vacate,
        };
        if self.task.is_scan() || matches!(self.kind(), AskRuntime | AskManager) {
            None
        } else if matches!(self.kind(), Vacate | Unpublish | TearDown | Sweep | Unstage | Detach) {
            Some(Report(Ok(Finding::Done)))
        } else {
            Some(Report::aborted("only a cleaning can be rehearsed"))
        }
    }

    /// Takes the outcome of the effect that [`next`](Self::next) asked for.
    pub fn record(&mut self, outcome: Outcome) {
        self.outcomes.push(outcome);
    }
}

fn run(io: &mut Io<'_>, task: &Task) -> Flow<Finding> {
    let done = |()| Finding::Done;
    match task {
        Task::ListPods => scan::list_pods(io).map(Finding::Pods),
        Task::ListStages => scan::list_stages(io).map(Finding::Stages),
        Task::ScanPod(pod) => scan::scan_pod(io, pod),
        Task::ScanStage(folder) => scan::scan_stage(io, folder).map(Finding::Stage),
        Task::Prepare(pod, source) => pod_folder::prepare(io, pod, source).map(done),
        Task::AskRuntime(pod, owner) => departure::confirm_removable(io, pod, owner).map(done),
        Task::AskManager(pod, owner, listing) => {
            departure::confirm_gone(io, pod, owner, *listing).map(done)
        }
        Task::Sweep(pod) => pod_folder::sweep(io, pod).map(done),
        Task::ReportInUse(request) => node_status::report(io, request),
        Task::VerifyAttached(_, name) => node_status::verify(io, name).map(Finding::Attached),
        Task::Attach(id, approach) => attachment::attach(io, id, *approach).map(Finding::Attached),
        Task::Detach(id, approach) => attachment::detach(io, id, *approach).map(done),
        Task::Stage(folder, spec, attempt) => {
            volume::stage(io, folder, spec, *attempt).map(Finding::Staged)
        }
        Task::Unstage(folder, identity, demand) => {
            volume::unstage(io, folder, identity, *demand).map(done)
        }
        Task::Grow(folder, disk, wanted) => {
            volume::growth::grow(io, folder, disk, *wanted).map(Finding::Size)
        }
        Task::Expand(_, slot, spec, wanted) => {
            volume::growth::expand(io, slot, spec, *wanted).map(Finding::Expansion)
        }
        Task::WriteClaim(_, claim, size) => volume::growth::write_claim(io, claim, *size).map(done),
        Task::SetUp(slot, spec, given) => {
            volume::set_up(io, slot, spec, *given)?;
            volume::growth::expand_before_use(io, slot, spec, given.growth)
        }
        Task::Republish(slot, spec) => volume::csi::republish(io, slot, spec).map(done),
        Task::Vacate(slot) => volume::csi::vacate(io, slot).map(done),
        Task::Unpublish(slot, volume) => volume::csi::unpublish(io, slot, volume).map(done),
        Task::BindSubPath(slot, spec, part) => {
            volume::sub_path::bind(io, slot, spec, part).map(done)
        }
        Task::TearDown(slot, identity) => volume::tear_down(io, slot, identity).map(done),
    }
}
