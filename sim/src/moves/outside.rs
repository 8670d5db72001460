//! The well-behaved others: the user, the container runtime and the attach/detach controller.

use mountright_engine::SubPathStatus;
use mountright_model::{DiskContent, Event, PodPhase, layout};

use super::{Edit, View, cloud};
use crate::action::{Action, UserAction};
use crate::agent::Listing;
use crate::cluster::{Cluster, ControllerStep, Edition};
use crate::form::LARGE;
use crate::host::Host;
use crate::setting::{Attachable, Freedom, PodId, PodInfo, Setting, SubjectId, Use, VolumeId};
use crate::start;
use crate::world::{Source, Start};

pub(super) fn list_controller(view: &View<'_>, actions: &mut Vec<Action>) {
    for (stage, _) in view.setting.attachable() {
        let steps = view.cluster().controller_steps(view.setting, stage);
        actions.extend(steps.map(|step| Action::Control(stage, step)));
    }
}

pub(super) fn control(edit: &mut Edit<'_>, stage: SubjectId, step: ControllerStep) {
    let Attachable { name, handle, .. } = edit.setting.staged_at(stage);
    edit.cluster_mut().control(name, step);
    if step == ControllerStep::Attach && edit.host().severed.contains(handle) {
        edit.host_mut().severed.remove(handle);
    }
}

/// Containers start once the engine calls their pod ready, and stop some time after it is deleted
/// or changed, or one of its mounts dies.
pub(super) fn list_runtime(view: &View<'_>, actions: &mut Vec<Action>) {
    let (setting, host, cluster, claims) =
        (view.setting, view.host(), view.cluster(), view.claims());
    for (id, pod) in setting.pods.iter().enumerate() {
        let is_viable = || cluster.is_active(id) && !host.has_dead_mount(&pod.uid);
        if let Some(containers) = host.containers.get(&pod.uid) {
            let current = Listing::current(setting, cluster, id);
            if !is_viable() || current.is_none_or(|now| now.changed != containers.changed) {
                actions.push(Action::StopContainers(id));
            }
        } else if claims.ready_pods.contains(&id) && is_viable() {
            let Some(now) = Listing::current(setting, cluster, id) else { continue };
            let mut told = claims.ready_volumes.iter().filter(|((pod, _), _)| *pod == id);
            let lacks_part = |used: &Use| {
                used.form(&now.changed).sub_path.is_some()
                    && !claims.bound_parts.contains(&(id, used.volume))
            };
            if told.all(|(_, changed)| *changed == now.changed) && !pod.uses.iter().any(lacks_part)
            {
                actions.push(Action::StartContainers(id));
            }
        }
    }
}

pub(super) fn start_containers(edit: &mut Edit<'_>, pod: PodId) {
    let setting = edit.setting;
    let now = Listing::current(setting, edit.cluster(), pod).expect("it was listed as active");
    edit.host_mut().start_containers(&setting.pods[pod], now.changed);
}

pub(super) fn list_sub_paths(view: &View<'_>, actions: &mut Vec<Action>) {
    let (setting, agent) = (view.setting, view.agent());
    for (&id, listing) in &agent.told.pods {
        let pod = &setting.pods[id];
        let has_parts = pod.uses.iter().any(|it| it.form(&listing.changed).sub_path.is_some());
        if !has_parts || view.host().containers.contains_key(&pod.uid) {
            continue;
        }
        let is_open = |used: &&Use| {
            let status = agent.sub_path_status(used.form(&listing.changed));
            matches!(status, Some(SubPathStatus::NotAsked | SubPathStatus::Failed(_)))
        };
        let mut open = pod.uses.iter().filter(is_open).peekable();
        let is_ready =
            || agent.reconciler.pod_status(&pod.uid).is_some_and(|it| it.hindrance.is_none());
        if open.peek().is_some() && is_ready() {
            actions.extend(open.map(|used| Action::AskForSubPath(id, used.volume)));
        }
    }
}

pub(super) fn ask_for_sub_path(edit: &mut Edit<'_>, pod: PodId, volume: VolumeId) {
    let setting = edit.setting;
    let form = edit.agent_mut().told_form(setting, pod, volume);
    let part = form.sub_path.clone().expect("it was listed");
    edit.tell(Event::SubPathWanted(form.slot.clone(), part));
}

pub(super) fn list_user(view: &View<'_>, actions: &mut Vec<Action>) {
    let (setting, cluster) = (view.setting, view.cluster());
    let mut offer = |action, list| {
        if is_possible(setting, cluster, action) && cloud::allows(setting, view.host(), action) {
            actions.push(Action::User(action, list));
        }
    };
    match setting.freedom {
        Freedom::Scripted => UserAction::all(setting).into_iter().for_each(|it| offer(it, None)),
        Freedom::Budgeted => {
            for (list, (script, done)) in setting.scripts.iter().zip(&cluster.progress).enumerate()
            {
                script.get(*done).into_iter().for_each(|next| offer(*next, Some(list)));
            }
        }
    }
}

pub(super) fn act(edit: &mut Edit<'_>, action: UserAction, list: Option<usize>) {
    let setting = edit.setting;
    if let UserAction::End(pod) | UserAction::Delete(pod) = action {
        let forms = setting.pods[pod].uses.iter().flat_map(|used| used.forms());
        // A disk may be away under its neighbour's name just now.
        let devices = forms
            .clone()
            .filter_map(|form| form.host_path())
            .flat_map(|it| [it.clone(), start::neighbour(it)]);
        let in_cloud = forms.filter(|form| form.kind.is_cinder());
        let in_cloud = in_cloud.filter_map(|form| edit.host().content_under(form));
        let disks = devices.filter_map(|device| edit.host().probe(&device).ok());
        let disks = disks.chain(in_cloud.map(|(id, content)| (id, content.clone())));
        let bare = disks.filter(|(_, found)| !matches!(found, DiskContent::Filesystem(_)));
        let bare: Vec<_> = bare.map(|(id, _)| id).collect();
        edit.cluster_mut().abandoned.extend(bare);
    }
    let cluster = edit.cluster_mut();
    if let Some(list) = list {
        cluster.progress[list] += 1;
    }
    if let (UserAction::Delete(pod), Some(_)) = (action, setting.world.cleaner) {
        cluster.deleted.insert(pod);
    }
    act_on_cluster(cluster, action);
    cluster.doubt_unwanted(setting);
    act_on_host(setting, edit.host_mut(), action);
}

fn is_possible(setting: &Setting, cluster: &Cluster, action: UserAction) -> bool {
    let (source, applies) = match action {
        UserAction::Create(pod) => {
            let PodInfo { source, start, .. } = setting.pods[pod];
            // A cleaner relies on an API server never giving a UID twice.
            let is_spent = setting.world.cleaner.is_some()
                && source == Source::Api
                && (start != Start::Absent || cluster.deleted.contains(&pod));
            (source, !cluster.pods.contains_key(&pod) && !is_spent)
        }
        UserAction::End(pod) => (setting.pods[pod].source, cluster.is_active(pod)),
        UserAction::Delete(pod) => (setting.pods[pod].source, cluster.pods.contains_key(&pod)),
        UserAction::EnlargeDisk(_)
        | UserAction::AttachElsewhere(_)
        | UserAction::DetachElsewhere(_) => return true,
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
        UserAction::EnlargeDisk(_)
        | UserAction::AttachElsewhere(_)
        | UserAction::DetachElsewhere(_) => {}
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
        UserAction::Create(_)
        | UserAction::Edit(_)
        | UserAction::DeleteObject(_)
        | UserAction::AttachElsewhere(_)
        | UserAction::DetachElsewhere(_) => {}
    }
    if let Some(call) = cloud::request(setting, action) {
        host.guest_mut().cloud.call(&call).expect("the cloud allowed it");
    }
}
