//! What the cloud, its administrator and udev do to the node's Cinder volumes.

use mountright_model::{CinderId, CloudCall};

use super::{Edit, View};
use crate::action::{Action, Fault, UserAction};
use crate::cloud::Step;
use crate::host::{CloudStep, Host, Request, Server};
use crate::setting::{Setting, SubjectId};

fn steps(setting: &Setting, host: &Host) -> impl Iterator<Item = (SubjectId, CloudStep, bool)> {
    setting.cinder_volumes().flat_map(|(stage, id)| {
        let is_failure = |step| {
            matches!(step, CloudStep::Change(change) if Step { volume: id.clone(), change }.is_failure())
        };
        host.cloud_steps(id).into_iter().map(move |step| (stage, step, is_failure(step)))
    })
}

/// Adds the steps that are no faults: late requests that land, or else all the others.
pub(super) fn list(view: &View<'_>, is_listed: fn(CloudStep) -> bool, actions: &mut Vec<Action>) {
    let steps = steps(view.setting, view.host()).filter(|(_, it, fails)| !fails && is_listed(*it));
    actions.extend(steps.map(|(stage, step, _)| Action::Cloud(stage, step)));
}

pub(super) fn failures(setting: &Setting, host: &Host) -> Vec<Fault> {
    let failing = steps(setting, host).filter(|(.., fails)| *fails);
    failing.map(|(stage, step, _)| Fault::Cloud(stage, step)).collect()
}

pub(super) fn stale_links(setting: &Setting, host: &Host) -> Vec<Fault> {
    let dangling = setting.cinder_volumes().filter(|(_, id)| host.dangling_link(id).is_some());
    dangling.map(|(stage, _)| Fault::StaleLink(stage)).collect()
}

pub(super) fn take(edit: &mut Edit<'_>, stage: SubjectId, step: CloudStep) {
    let id = edit.setting.cinder_volume(stage);
    edit.host_mut().take_cloud_step(id, step);
}

/// What a user's action asks of the cloud, if anything.
pub(super) fn request(setting: &Setting, action: UserAction) -> Option<CloudCall> {
    let id = |volume| -> Option<&CinderId> { setting.forms_of(volume).first()?.spec.kind.cinder() };
    match action {
        UserAction::EnlargeDisk(volume) => Some(CloudCall::Extend(id(volume)?.clone(), 2)),
        UserAction::AttachElsewhere(volume) => {
            Some(Request::Attach.call(id(volume)?, Server::Other))
        }
        UserAction::DetachElsewhere(volume) => {
            Some(Request::Detach.call(id(volume)?, Server::Other))
        }
        UserAction::Create(_)
        | UserAction::End(_)
        | UserAction::Delete(_)
        | UserAction::Edit(_)
        | UserAction::DeleteObject(_)
        | UserAction::Change(_) => None,
    }
}

/// Whether the cloud would let a user do that now.
pub(super) fn allows(setting: &Setting, host: &Host, action: UserAction) -> bool {
    request(setting, action).is_none_or(|call| host.guest().cloud.clone().call(&call).is_ok())
}
