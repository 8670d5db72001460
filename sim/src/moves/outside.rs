//! The well-behaved others: the user, the container runtime and the attach/detach controller.

use mountright_engine::{Input, SubPathStatus};
use mountright_model::{DiskContent, Event, PodPhase, layout};

use super::{Move, View};
use crate::action::{Action, UserAction};
use crate::agent::Listing;
use crate::cluster::{Cluster, Edition};
use crate::form::LARGE;
use crate::host::Host;
use crate::setting::{Freedom, PodId, Setting, Use};
use crate::world::{Kind, Source};

pub(super) fn controller(view: &View<'_>, moves: &mut Vec<Move>) {
    for (volume, form) in view.setting.forms().filter(|(_, form)| form.kind == Kind::CsiAttached) {
        let name = form.spec.unique_name(&form.slot.pod);
        for step in view.cluster().controller_steps(view.setting, &name) {
            let action = Action::Control(volume, name.clone(), step);
            moves.push(Move::new(action).on_cluster(view, |cluster| cluster.control(&name, step)));
        }
    }
}

/// Containers start once the engine calls their pod ready, and stop some time after it is deleted
/// or changed, or one of its mounts dies.
pub(super) fn runtime(view: &View<'_>, moves: &mut Vec<Move>) {
    let (setting, host, cluster, claims) =
        (view.setting, view.host(), view.cluster(), view.claims());
    for (id, pod) in setting.pods.iter().enumerate() {
        let is_viable = cluster.is_active(id) && !host.has_dead_mount(&pod.uid);
        if let Some(containers) = host.containers.get(&pod.uid) {
            let current = Listing::current(setting, cluster, id);
            if !is_viable || current.is_none_or(|now| now.changed != containers.changed) {
                let stop = Move::new(Action::StopContainers(id));
                moves.push(stop.on_host(view, |host| _ = host.containers.remove(&pod.uid)));
            }
        } else if is_viable && claims.ready_pods.contains(&id) {
            let Some(now) = Listing::current(setting, cluster, id) else { continue };
            let mut told = claims.ready_volumes.iter().filter(|((pod, _), _)| *pod == id);
            let lacks_part = |used: &Use| {
                used.form(&now.changed).sub_path.is_some()
                    && !claims.bound_parts.contains(&(id, used.volume))
            };
            if told.all(|(_, changed)| *changed == now.changed) && !pod.uses.iter().any(lacks_part)
            {
                let start = Move::new(Action::StartContainers(id));
                moves.push(start.on_host(view, |host| host.start_containers(pod, now.changed)));
            }
        }
    }
}

pub(super) fn sub_paths(view: &View<'_>, moves: &mut Vec<Move>) {
    let (setting, agent) = (view.setting, view.agent());
    for (id, used) in setting.uses() {
        let uid = &setting.pods[id].uid;
        let is_starting = !view.host().containers.contains_key(uid)
            && agent.reconciler.pod_status(uid).is_some_and(|status| status.hindrance.is_none());
        let Some(listing) = agent.told.pods.get(&id).filter(|_| is_starting) else { continue };
        let form = used.form(&listing.changed);
        if let (Some(SubPathStatus::NotAsked | SubPathStatus::Failed(_)), Some(part)) =
            (agent.sub_path_status(form), &form.sub_path)
        {
            let event = Input::Event(Event::SubPathWanted(form.slot.clone(), part.clone()));
            moves.push(
                Move::new(Action::AskForSubPath(id, used.volume))
                    .on_agent(view, |agent| agent.feed(setting, event)),
            );
        }
    }
}

pub(super) fn user(view: &View<'_>, moves: &mut Vec<Move>) {
    let (setting, cluster) = (view.setting, view.cluster());
    let next: Vec<_> = match setting.freedom {
        Freedom::Scripted => {
            UserAction::all(setting).into_iter().map(|action| (action, None)).collect()
        }
        Freedom::Budgeted => (setting.scripts.iter().zip(&cluster.progress).enumerate())
            .filter_map(|(list, (script, done))| Some((*script.get(*done)?, Some(list))))
            .collect(),
    };
    for (action, list) in
        next.into_iter().filter(|(action, _)| is_possible(setting, cluster, *action))
    {
        let step = Move::new(Action::User(action, list)).on_cluster(view, |cluster| {
            if let Some(list) = list {
                cluster.progress[list] += 1;
            }
            act_on_cluster(cluster, action);
            if let UserAction::End(pod) | UserAction::Delete(pod) = action {
                let forms = setting.pods[pod].uses.iter().flat_map(|used| used.forms());
                let disks = forms.filter_map(|form| view.host().probe(form.host_path()?).ok());
                cluster.abandoned.extend(
                    disks
                        .filter(|(_, found)| !matches!(found, DiskContent::Filesystem(_)))
                        .map(|(id, _)| id),
                );
            }
            cluster.doubt_unwanted(setting);
        });
        moves.push(step.on_host(view, |host| act_on_host(setting, host, action)));
    }
}

fn is_possible(setting: &Setting, cluster: &Cluster, action: UserAction) -> bool {
    let (source, applies) = match action {
        UserAction::Create(pod) => (setting.pods[pod].source, !cluster.pods.contains_key(&pod)),
        UserAction::End(pod) => (setting.pods[pod].source, cluster.is_active(pod)),
        UserAction::Delete(pod) => (setting.pods[pod].source, cluster.pods.contains_key(&pod)),
        UserAction::EnlargeDisk(_) => return true,
        UserAction::Edit(volume) => (setting.volumes[volume].source, true),
        UserAction::DeleteObject(volume) => {
            (setting.volumes[volume].source, cluster.objects.contains_key(&volume))
        }
        UserAction::Change(volume) => {
            (setting.volumes[volume].source, !cluster.changed.contains(&volume))
        }
    };
    applies && (source == Source::Files || cluster.is_up(source))
}

fn act_on_cluster(cluster: &mut Cluster, action: UserAction) {
    match action {
        UserAction::Create(pod) => _ = cluster.pods.insert(pod, PodPhase::Active),
        UserAction::End(pod) => _ = cluster.pods.insert(pod, PodPhase::Ending),
        UserAction::Delete(pod) => _ = cluster.pods.remove(&pod),
        UserAction::Change(volume) => _ = cluster.changed.insert(volume),
        UserAction::EnlargeDisk(_) => {}
        UserAction::Edit(volume) => {
            let was_first = cluster.objects.get(&volume) == Some(&Edition::First);
            cluster
                .objects
                .insert(volume, if was_first { Edition::Second } else { Edition::First });
            cluster.unannounced.insert(volume);
        }
        UserAction::DeleteObject(volume) => {
            cluster.objects.remove(&volume);
            cluster.unannounced.insert(volume);
        }
    }
}

/// Whoever deletes a pod, or makes a volume another kind, gives up the scratch data in it.
fn act_on_host(setting: &Setting, host: &mut Host, action: UserAction) {
    let stop_at_once = |host: &mut Host, pod: PodId| {
        if !host.traits.has_runtime {
            host.containers.remove(&setting.pods[pod].uid);
        }
    };
    match action {
        UserAction::End(pod) | UserAction::Delete(pod) => {
            host.disown(&layout::pod_dir(&setting.pods[pod].uid));
            stop_at_once(host, pod);
        }
        UserAction::Change(volume) => {
            for (pod, used) in setting.uses_of(volume) {
                if let [old, new] = used.forms()
                    && old.kind != new.kind
                {
                    host.disown(&layout::slot_dir(&old.slot));
                }
                stop_at_once(host, pod);
            }
        }
        UserAction::EnlargeDisk(volume) => {
            let disk = setting
                .forms_of(volume)
                .iter()
                .find_map(|form| host.disk_at(form.host_path()?).cloned());
            if let Some(sizes) = disk.and_then(|disk| host.sizes.get_mut(&disk)) {
                sizes.device = LARGE;
            }
        }
        UserAction::Create(_) | UserAction::Edit(_) | UserAction::DeleteObject(_) => {}
    }
}
