//! Judges a step by the part of the world that it touched.

use mountright_engine::Subject;

use crate::action::{Action, News, UserAction};
use crate::claims::Claims;
use crate::effects::only_looks;
use crate::focus::Focus;
use crate::property::{Property, overlap};
use crate::setting::{Setting, SubjectId};
use crate::state::State;

/// The gravest safety property that is broken within `focus`.
pub(super) fn gravest(
    setting: &Setting,
    state: &State,
    claims: &Claims,
    focus: Focus,
) -> Option<Property> {
    let is_near = |subject: SubjectId| {
        let info = &setting.subjects[subject];
        // A sweep conflicts with work on any volume of its pod.
        focus.covers(setting, info.pod, info.volume)
            || (info.pod.is_some() && info.volume.is_none())
    };
    let running: Vec<_> = state.running.iter().filter(|it| is_near(it.subject)).collect();
    let breaches =
        state.facts(setting, claims).breaches(focus).into_iter().chain(overlap(setting, &running));
    breaches.map(|(property, _)| property).min()
}

/// What `action` bears on directly, unless it changes nothing that is judged.
pub(super) fn focus_of(setting: &Setting, action: &Action) -> Option<Focus> {
    let of_subject = |id: SubjectId| {
        let info = &setting.subjects[id];
        match (info.volume, info.pod) {
            (Some(volume), _) => Focus::Volume(volume),
            (None, Some(pod)) => Focus::Pod(pod),
            (None, None) if info.subject == Subject::InUse => Focus::Attachable,
            (None, None) => Focus::All,
        }
    };
    Some(match action {
        _ if action.crash().is_some() => Focus::All,
        Action::Effect(_, effect, _) if only_looks(*effect) => return None,
        Action::Effect(work, ..) | Action::Finish(work) => of_subject(work.subject),
        Action::Timer(subject) | Action::Cloud(subject, _) | Action::LandCall(_, subject) => {
            of_subject(*subject)
        }
        Action::Hear(News::Pod(pod) | News::PodWithoutClaims(pod))
        | Action::StartContainers(pod)
        | Action::StopContainers(pod)
        | Action::User(
            UserAction::Create(pod) | UserAction::End(pod) | UserAction::Delete(pod),
            _,
        ) => Focus::Pod(*pod),
        Action::Hear(News::Object(volume))
        | Action::AskForSubPath(_, volume)
        | Action::User(
            UserAction::Edit(volume)
            | UserAction::DeleteObject(volume)
            | UserAction::Change(volume)
            | UserAction::AttachElsewhere(volume)
            | UserAction::DetachElsewhere(volume)
            | UserAction::EnlargeDisk(volume),
            _,
        ) => Focus::Volume(*volume),
        Action::Hear(News::Attachments) | Action::Control(..) | Action::LandWrite(_) => {
            Focus::Attachable
        }
        Action::Hear(News::Loaded(_) | News::FolderUnreadable)
        | Action::Cleaner(_)
        | Action::Heal(_)
        | Action::Crash(_)
        | Action::Fault(_) => Focus::All,
    })
}
