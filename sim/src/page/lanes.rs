//! Who takes each step.

use mountright_engine::Subject;

use crate::action::{Action, Fault, Work};
use crate::agent::Process;
use crate::setting::{Setting, SubjectId};
use crate::words::Words;

/// In the order in which they are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Lane {
    User,
    Watches,
    Reconciler,
    Operations(SubjectId),
    Cleaner,
    Controller,
    Runtime,
    Faults,
}

impl Lane {
    /// The lanes that every page has, so that pages look alike.
    pub(super) const STANDING: [Self; 6] = [
        Self::User,
        Self::Watches,
        Self::Reconciler,
        Self::Controller,
        Self::Runtime,
        Self::Faults,
    ];

    pub(super) fn of(action: &Action) -> Self {
        match action {
            Action::Effect(work, ..) | Action::Finish(work) => Self::of_work(*work),
            Action::Cleaner(_) => Self::Cleaner,
            Action::Timer(_) => Self::Reconciler,
            Action::Hear(_) => Self::Watches,
            Action::Control(..)
            | Action::Cloud(..)
            | Action::Fault(Fault::FailedDetach(_) | Fault::ForcedDetach(_)) => Self::Controller,
            Action::AskForSubPath(..) | Action::StartContainers(_) | Action::StopContainers(_) => {
                Self::Runtime
            }
            Action::User(..) => Self::User,
            Action::Heal(_)
            | Action::Crash(_)
            | Action::Fault(_)
            | Action::LandCall(..)
            | Action::LandWrite(_) => Self::Faults,
        }
    }

    pub(super) fn of_work(work: Work) -> Self {
        match work.by {
            Process::Manager => Self::Operations(work.subject),
            Process::Cleaner => Self::Cleaner,
        }
    }

    /// The sort of actor, which picks its colour.
    pub(super) fn kind(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Watches => "watches",
            Self::Reconciler => "reconciler",
            Self::Operations(_) | Self::Cleaner => "operations",
            Self::Controller => "controller",
            Self::Runtime => "runtime",
            Self::Faults => "faults",
        }
    }

    pub(super) fn name(self, setting: &Setting) -> String {
        if self == Self::Cleaner {
            return "cleaner".into();
        }
        let Self::Operations(id) = self else { return self.kind().into() };
        let (words, info) = (Words(setting), &setting.subjects[id]);
        match (&info.subject, info.pod) {
            (Subject::PodList, _) => "pod list".into(),
            (Subject::StageList, _) => "staging list".into(),
            (Subject::InUse, _) => "volumesInUse".into(),
            (Subject::Stage(_), _) => format!("staging of {}", words.volume_of(id)),
            (Subject::Pod(_), Some(pod)) => format!("folder of {}", words.pod(pod)),
            (Subject::Slot(_), Some(pod)) => {
                format!("{} in {}", words.volume_of(id), words.pod(pod))
            }
            _ => words.subject(id),
        }
    }
}
