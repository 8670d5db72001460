//! Operations: one look at a subject, and the next step that it calls for. None of them waits.

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use mountright_model::Error;

use super::io::{Flow, Io, Stop};
use super::{About, Call, Claim, ClaimRef, Config, NAME, Notice, PersistentVolume, Reason, Reply};
use super::{create, extend, reclaim, strays};

/// What work is keyed by. A provisioner runs at most one operation on each.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    /// The search for volumes that no PersistentVolume has taken.
    Sweep,
    /// The PersistentVolume of this name, whether or not it exists.
    Volume(String),
}

/// What an operation knows before its first call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Brief {
    /// The claim that the subject is named after, if it may lack a volume or have a stray.
    pub(super) origin: Option<ClaimRef>,
    /// The GiB that the cloud has just agreed to extend the volume to.
    pub(super) extension: Option<u64>,
}

/// How a subject stands. Of several parts, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Progress {
    /// Nothing is to be done until an object changes.
    Settled,
    Waiting,
    /// Waiting for an extension to this many GiB.
    Extending(u64),
    Failed,
}

/// A sequence of calls. Its state is its task and the answers so far.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operation {
    config: Arc<Config>,
    subject: Subject,
    brief: Brief,
    answers: Vec<Result<Reply, Error>>,
}

/// What an operation needs next.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// This call's answer.
    Perform(Call),
    /// Nothing. The report is for the [`Provisioner`](super::Provisioner).
    Finished(Report),
}

/// How an operation ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Report {
    pub(super) progress: Progress,
    pub(super) notices: Vec<Notice>,
    /// The claims for which a sweep has found provisional volumes.
    pub(super) origins: BTreeSet<ClaimRef>,
}

impl Operation {
    pub(super) fn new(config: Arc<Config>, subject: Subject, brief: Brief) -> Self {
        Self { config, subject, brief, answers: Vec::new() }
    }

    /// What it works on.
    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    /// Takes the answer to the call that [`Self::next`] gave.
    pub fn record(&mut self, answer: Result<Reply, Error>) {
        self.answers.push(answer);
    }

    /// What it needs next.
    pub fn next(&self) -> Step {
        let (mut io, mut origins) = (Io::new(&self.config, &self.answers), BTreeSet::new());
        let result = match &self.subject {
            Subject::Sweep => {
                io.attempt(&About::Nothing, Reason::ProvisioningCleanupFailed, |io| {
                    origins = strays::sweep(io)?;
                    Ok(Progress::Settled)
                })
            }
            Subject::Volume(name) => {
                let about = self.brief.origin.clone().map_or(About::Nothing, About::Claim);
                io.attempt(&about, Reason::LookupFailed, |io| tend(io, name, &self.brief))
            }
        };
        match result {
            Err(Stop::Suspended(call)) => Step::Perform(call),
            ended => {
                let progress = ended.unwrap_or(Progress::Failed);
                Step::Finished(Report { progress, notices: io.notices, origins })
            }
        }
    }
}

/// The order of the reads is what makes it safe to delete a stray: the claim, then the
/// PersistentVolume, then the cloud. See [`strays`].
fn tend(io: &mut Io<'_>, name: &str, brief: &Brief) -> Flow<Progress> {
    let claim = brief.origin.as_ref().map(|origin| io.claim(origin)).transpose()?.flatten();
    let found = io.persistent_volume(name)?;
    let mut progress = Progress::Settled;
    if let Some(origin) = &brief.origin {
        let about = About::Claim(origin.clone());
        let may_bind = |claim: &&Claim| claim.volume_name.as_ref().is_none_or(|it| it == name);
        progress = match (claim.filter(may_bind), found) {
            (Some(claim), None) => {
                io.attempt(&about, Reason::ProvisioningFailed, |io| create::provide(io, claim))?
            }
            _ => io.attempt(&about, Reason::ProvisioningCleanupFailed, |io| {
                strays::sort_out(io, origin, found)
            })?,
        };
    }
    match found.filter(|it| it.provisioner.as_deref() == Some(NAME)) {
        Some(found) => Ok(progress.max(maintain(io, found, brief)?)),
        None => Ok(progress),
    }
}

fn maintain(io: &mut Io<'_>, volume: &PersistentVolume, brief: &Brief) -> Flow<Progress> {
    let claim = volume.claim.as_ref().map(|id| io.claim(id)).transpose()?.flatten();
    let claim = claim.filter(|it| it.volume_name.as_ref().is_none_or(|name| *name == volume.name));
    let about = About::Volume { name: volume.name.clone(), uid: volume.uid.clone() };
    let reclaimed = io.attempt(&about, Reason::VolumeFailedDelete, |io| {
        reclaim::reclaim(io, &about, volume, claim)
    })?;
    let Some(claim) = claim else { return Ok(reclaimed) };
    let about = About::Claim(claim.id.clone());
    let extended = io.attempt(&about, Reason::VolumeResizeFailed, |io| {
        extend::extend(io, &about, volume, claim, brief.extension)
    })?;
    Ok(reclaimed.max(extended))
}
