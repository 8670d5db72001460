//! How an operation makes calls.
//!
//! Each takes the next recorded answer. When there is none left, it suspends the operation with
//! that call, through `?`. So an operation must be a pure function of its task and its answers.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::slice;

use mountright_model::{CinderId, CloudCall, CloudReply, CloudVolume, Error, ErrorKind};

use super::operation::Progress;
use super::{About, Call, Claim, ClaimRef, Config, Guard, Notice, PersistentVolume, Reason, Reply};

/// Why an operation's function did not run to its end.
pub(super) enum Stop {
    Suspended(Call),
    /// Someone else wrote first, which is no failure.
    Overtaken,
    Failed(String),
}

pub(super) type Flow<T> = Result<T, Stop>;

impl From<String> for Stop {
    fn from(why: String) -> Self {
        Self::Failed(why)
    }
}

pub(super) struct Io<'a> {
    pub(super) config: &'a Config,
    answers: slice::Iter<'a, Result<Reply, Error>>,
    pub(super) notices: Vec<Notice>,
}

impl<'a> Io<'a> {
    pub(super) fn new(config: &'a Config, answers: &'a [Result<Reply, Error>]) -> Self {
        Self { config, answers: answers.iter(), notices: Vec::new() }
    }

    pub(super) fn guard(&self, guard: Guard) -> bool {
        !self.config.without.contains(&guard)
    }

    pub(super) fn tell(&mut self, about: &About, reason: Reason, message: String) {
        self.notices.push(Notice { about: about.clone(), reason, message });
    }

    /// Runs `part`. Its failure is told under `reason`, and does not hold up the other parts.
    pub(super) fn attempt(
        &mut self,
        about: &About,
        reason: Reason,
        part: impl FnOnce(&mut Self) -> Flow<Progress>,
    ) -> Flow<Progress> {
        match part(self) {
            Err(Stop::Overtaken) => Ok(Progress::Waiting),
            Err(Stop::Failed(why)) => {
                self.tell(about, reason, why);
                Ok(Progress::Failed)
            }
            result => result,
        }
    }

    /// Makes `call`, and reads its answer with `read`.
    pub(super) fn ask<T>(
        &mut self,
        call: Call,
        read: impl FnOnce(&'a Reply) -> Option<T>,
    ) -> Flow<T> {
        let is_to_object = !matches!(call, Call::Cloud(_) | Call::CreateVolume(_));
        match self.answers.next() {
            None => Err(Stop::Suspended(call)),
            Some(Ok(reply)) => read(reply)
                .ok_or_else(|| format!("internal error: the answer to `{call}` is odd").into()),
            Some(Err(error)) if error.kind() == ErrorKind::Changed => Err(Stop::Overtaken),
            Some(Err(error)) if error.kind() == ErrorKind::NotFound && is_to_object => {
                Err(Stop::Overtaken)
            }
            Some(Err(error)) => Err(format!("cannot {call}: {error}").into()),
        }
    }

    pub(super) fn write(&mut self, call: Call) -> Flow<()> {
        self.ask(call, |reply| (*reply == Reply::Done).then_some(()))
    }

    /// Reads an object that need not exist.
    pub(super) fn find<T>(
        &mut self,
        call: Call,
        read: impl FnOnce(&'a Reply) -> Option<T>,
    ) -> Flow<Option<T>> {
        self.ask(call, |reply| {
            let is_absent = matches!(reply, Reply::Absent | Reply::Cloud(CloudReply::Absent));
            if is_absent { Some(None) } else { read(reply).map(Some) }
        })
    }

    /// The claim, unless it is gone or another has its name.
    pub(super) fn claim(&mut self, id: &ClaimRef) -> Flow<Option<&'a Claim>> {
        let found =
            self.find(Call::ReadClaim(id.name.clone()), pick!(Reply::Claim(it) => &**it))?;
        Ok(found.filter(|claim| claim.id == *id))
    }

    pub(super) fn persistent_volume(&mut self, name: &str) -> Flow<Option<&'a PersistentVolume>> {
        self.find(Call::ReadVolume(name.into()), pick!(Reply::Volume(it) => &**it))
    }

    pub(super) fn volume(&mut self, id: &CinderId) -> Flow<Option<&'a CloudVolume>> {
        let call = Call::Cloud(CloudCall::Read(id.clone()));
        self.find(call, pick!(Reply::Cloud(CloudReply::Volume(it)) => it))
    }

    /// All volumes with this tag, and perhaps others.
    pub(super) fn tagged(&mut self, key: &str, value: &str) -> Flow<&'a [CloudVolume]> {
        let call = Call::Cloud(CloudCall::FindTagged(key.into(), value.into()));
        self.ask(call, pick!(Reply::Cloud(CloudReply::Volumes(all)) => &all[..]))
    }

    /// Asks the cloud for a change, which may yet fail without a word.
    pub(super) fn begin(&mut self, call: CloudCall) -> Flow<()> {
        self.ask(Call::Cloud(call), pick!(Reply::Cloud(CloudReply::Accepted) => ()))
    }
}

/// Reads the one kind of reply that a call can succeed with.
macro_rules! pick {
    ($pattern:pat => $value:expr) => {
        |reply| if let $pattern = reply { Some($value) } else { None }
    };
}
pub(super) use pick;
