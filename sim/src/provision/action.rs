//! The steps of a world: who takes each, and what it is called in a scenario and in a story.

use mountright_engine::provision::{Call, Reply, Subject};
use mountright_model::{CinderId, CloudReply, ErrorKind};

use super::truth::WATCHED;
use super::world::{Definition, FaultKind, UserAction};
use crate::cloud;

/// A provisioner, by its index.
pub(super) type Who = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Action {
    User(UserAction),
    Duty(Duty),
    Cloud(cloud::Step),
    /// A call that timed out does its work.
    Land(Call),
    Restart(Who),
    /// A watch tells of this member of [`WATCHED`].
    Hear(Who, usize),
    Timer(Who, Subject),
    Call(Who, Subject, Call, Option<FaultKind>),
}

/// What Kubernetes' controllers and the node do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::VariantArray)]
pub(super) enum Duty {
    #[strum(to_string = "Kubernetes binds the PersistentVolume")]
    Bind,
    /// It does so only if it had begun before the deletion.
    #[strum(to_string = "Kubernetes binds the deleted PersistentVolume")]
    BindDeleted,
    #[strum(to_string = "Kubernetes releases the PersistentVolume")]
    Release,
    #[strum(to_string = "the node grows the filesystem")]
    GrowFilesystem,
    #[strum(to_string = "the node detaches the volume")]
    Detach,
}

/// One who is bound to move in the end, if it always can.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Actor {
    Duty(Duty),
    Cloud(CinderId),
    Watch(Who, usize),
    Work(Who, Subject),
}

impl Action {
    /// There is none for a step that need never happen.
    pub(super) fn actor(&self) -> Option<Actor> {
        match self {
            Self::Duty(duty) => (*duty != Duty::BindDeleted).then_some(Actor::Duty(*duty)),
            Self::Cloud(step) => (!step.is_failure()).then(|| Actor::Cloud(step.volume.clone())),
            Self::Hear(who, watched) => Some(Actor::Watch(*who, *watched)),
            Self::Timer(who, subject) | Self::Call(who, subject, _, None) => {
                Some(Actor::Work(*who, subject.clone()))
            }
            Self::User(_) | Self::Land(_) | Self::Restart(_) | Self::Call(.., Some(_)) => None,
        }
    }

    /// As a step of a scenario.
    pub(super) fn words(&self, world: &Definition) -> String {
        let name = |who: &Who| match world.provisioners {
            1 => "the provisioner",
            _ => ["the first provisioner", "the second provisioner"][*who],
        };
        match self {
            Self::User(action) => action.to_string(),
            Self::Duty(duty) => duty.to_string(),
            Self::Cloud(step) => step.to_string(),
            Self::Land(call) => format!("the late call to {call} lands"),
            Self::Restart(who) => format!("{} restarts", name(who)),
            Self::Hear(who, watched) => format!("{} hears of {}", name(who), WATCHED[*watched]),
            Self::Timer(who, _) => format!("{} looks again", name(who)),
            Self::Call(who, _, call, None) => format!("{} asks to {call}", name(who)),
            Self::Call(who, _, call, Some(fault)) => {
                let fate = match fault {
                    FaultKind::LostReply => "loses its reply",
                    FaultKind::LateCall => "is delayed",
                    FaultKind::FailedCall | FaultKind::CloudFailure => "fails",
                };
                format!("{}'s call to {call} {fate}", name(who))
            }
        }
    }

    /// As a line of a story. A call that went through has an `answer`.
    pub(super) fn sentence(
        &self,
        world: &Definition,
        answer: Option<Result<Reply, ErrorKind>>,
    ) -> String {
        let words = self.words(world);
        let answer = answer.and_then(outcome).map_or(String::new(), |it| format!(": {it}"));
        match self {
            Self::User(_) => format!("The user {}.", words.replacen(' ', "s ", 1)),
            Self::Restart(_) => format!("CRASH: {words}."),
            Self::Call(.., Some(_)) => format!("FAULT: {words}."),
            Self::Cloud(step) if step.is_failure() => format!("FAULT: {words}."),
            Self::Duty(_)
            | Self::Cloud(_)
            | Self::Land(_)
            | Self::Hear(..)
            | Self::Timer(..)
            | Self::Call(.., None) => {
                format!("{}{}{answer}.", words[..1].to_uppercase(), &words[1..])
            }
        }
    }
}

fn outcome(answer: Result<Reply, ErrorKind>) -> Option<String> {
    let describe = |it: &mountright_model::CloudVolume| format!("{} is {}", it.id, it.status);
    Some(match answer {
        Err(kind) => kind.to_string(),
        Ok(Reply::Absent | Reply::Cloud(CloudReply::Absent)) => "there is none".into(),
        Ok(Reply::Cloud(CloudReply::Volume(it))) => describe(&it),
        Ok(Reply::Cloud(CloudReply::Volumes(all))) if all.is_empty() => "there are none".into(),
        Ok(Reply::Cloud(CloudReply::Volumes(all))) => {
            Vec::from_iter(all.iter().map(describe)).join(", ")
        }
        Ok(Reply::Volume(it)) => {
            let phase = if it.is_released { "released" } else { "not released" };
            format!("{phase}, with the policy {}", it.policy)
        }
        Ok(_) => return None,
    })
}
