//! The cleaner's moves, and the answers that only it gets.

use std::sync::Arc;

use mountright_engine::{Input, Report, Subject, TaskKind};
use mountright_model::{
    CsiVolume, Effect, Event, Outcome, PodUid, RecordKind, StageFolder, Tenancy, Unnamed,
    VolumeHandle, layout,
};

use super::{Edit, Reads, View};
use crate::action::{Action, CleanerStep, Cost, Crash, Work};
use crate::agent::Listing;
use crate::cleaner::{Cleaner, Cleaning};
use crate::cluster::Cluster;
use crate::host::Host;
use crate::property::cleaning;
use crate::setting::{Setting, SubjectInfo};
use crate::world::{CrashKind, Source};

const RUNS: &str = "only a cleaner that runs has moves";

/// Whether its next step, once it is idle, is to list the pods. It never lists them before it has
/// listed their folders, or a new pod's folder would look like an orphan's.
fn is_to_list(setting: &Setting, cluster: &Cluster, cleaner: &Cleaner) -> bool {
    !cleaner.has_listed()
        && cleaner.agent.reconciler.problem_of(&Subject::PodList).is_none()
        && Cleaner::sources(setting).into_iter().all(|source| cluster.is_up(source))
}

pub(super) fn list_steps(view: &View<'_>, actions: &mut Vec<Action>) {
    let Some(cleaner) = &view.agent().cleaner else {
        return actions
            .extend(view.setting.world.cleaner.map(|_| Action::Cleaner(CleanerStep::Start)));
    };
    if cleaner.agent.under_way.is_empty() && is_to_list(view.setting, view.cluster(), cleaner) {
        actions.push(Action::Cleaner(CleanerStep::List));
    }
    actions.extend(cleaner.agent.timers.iter().map(|id| Action::Cleaner(CleanerStep::Retry(*id))));
}

pub(super) fn list_exits(view: &View<'_>, actions: &mut Vec<Action>) {
    let Some(cleaner) = &view.agent().cleaner else { return };
    if cleaner.agent.under_way.is_empty() && !is_to_list(view.setting, view.cluster(), cleaner) {
        actions.push(Action::Cleaner(CleanerStep::End));
    }
    if view.budget.covers(Cost::Crash) && view.setting.allows_crash(CrashKind::Restart) {
        actions.push(Action::Crash(Crash::KillCleaner));
    }
}

pub(super) fn take(edit: &mut Edit<'_>, step: CleanerStep) {
    let setting = edit.setting;
    match step {
        CleanerStep::Start => {}
        CleanerStep::List => list_pods(edit),
        CleanerStep::Retry(subject) => {
            cleaner_mut(edit).agent.timers.remove(&subject);
            feed(edit, Input::TimerFired(setting.subjects[subject].subject.clone()));
        }
        CleanerStep::End if setting.cleans(Cleaning::Alone) => {
            let cleaner = edit.agent().cleaner.as_ref().expect(RUNS);
            if let Some(subject) = cleaning::overlooked(setting, edit.host(), cleaner) {
                edit.host_mut().history.overlooked.get_or_insert(subject);
            }
        }
        CleanerStep::End => {}
    }
}

fn cleaner_mut<'e>(edit: &'e mut Edit<'_>) -> &'e mut Cleaner {
    Arc::make_mut(edit.agent_mut().cleaner.as_mut().expect(RUNS))
}

fn feed(edit: &mut Edit<'_>, input: Input) {
    let (setting, mut orders) = (edit.setting, std::mem::take(&mut edit.orders));
    cleaner_mut(edit).agent.feed(setting, input, &mut orders);
    edit.orders = orders;
}

fn list_pods(edit: &mut Edit<'_>) {
    let (setting, sources) = (edit.setting, Cleaner::sources(edit.setting));
    for pod in (0..setting.pods.len()).filter(|pod| sources.contains(&setting.pods[*pod].source)) {
        if let Some(listing) = Listing::current(setting, edit.cluster(), pod) {
            let event = cleaner_mut(edit).agent.relist(setting, pod, Some(listing));
            feed(edit, Input::Event(event));
        }
    }
    for source in sources {
        cleaner_mut(edit).agent.told.loaded.insert(source);
        feed(edit, Input::Event(Event::SourceLoaded(source.id())));
    }
}

pub(super) fn finish(edit: &mut Edit<'_>, Work { task, subject, .. }: Work, report: Report) {
    if matches!(task, TaskKind::Sweep | TaskKind::Unstage) && report.problem().is_none() {
        cleaner_mut(edit).removed.insert(subject);
    }
    feed(edit, Input::Finished(edit.setting.subjects[subject].subject.clone(), report));
}

pub(super) fn reads(effect: &Effect) -> Reads {
    let none = Reads::default();
    if let Effect::AskManager(_) | Effect::NameVolume(_) = effect {
        Reads { agent: true, host: true, ..none }
    } else {
        // What it may change depends on which pods exist.
        Reads { host: true, cluster: true, ..none }
    }
}

/// Performs an effect of the cleaner's. `ordinary` does so for one that a manager has too.
pub(super) fn perform(
    edit: &mut Edit<'_>,
    effect: &Effect,
    ordinary: impl FnOnce(&mut Edit<'_>) -> Outcome,
) -> Outcome {
    let setting = edit.setting;
    if let Effect::AskManager(pod) = effect {
        return Outcome::Tenancy(ask_manager(edit, pod));
    } else if let Effect::NameVolume(place) = effect {
        let volumes = volumes_at(setting, edit.host(), place);
        return if volumes.is_empty() { find_nothing(edit) } else { Outcome::Volumes(volumes) };
    } else if let Effect::ReadRecord(_, RecordKind::Pod) = effect {
        // The manager stands in for a kubelet, which writes none.
        return Outcome::Absent;
    }
    let before = edit.host().clone();
    let outcome = ordinary(edit);
    if let Some(place) = cleaning::trespass(setting, edit.cluster(), &before, edit.host()) {
        edit.host_mut().history.trespass.get_or_insert(place);
    }
    outcome
}

pub(super) fn find_nothing(edit: &mut Edit<'_>) -> Outcome {
    // Only a cleaner that is alone is held to finishing its work.
    if edit.setting.cleans(Cleaning::Alone) {
        cleaner_mut(edit).lacks_a_name = true;
    }
    Outcome::Volumes(Vec::new())
}

/// Like a kubelet, the manager speaks of its list of pods, and not of its operations.
fn ask_manager(edit: &mut Edit<'_>, uid: &PodUid) -> Tenancy {
    let (setting, manager) = (edit.setting, edit.agent());
    let pod = setting.pods.iter().position(|pod| pod.uid == *uid).expect("it has a folder");
    if manager.told.pods.contains_key(&pod) {
        return Tenancy::Current;
    } else if setting.pods[pod].source == Source::Files {
        return Tenancy::Lapsed;
    }
    let set_ups = manager.under_way.iter().filter(|(_, task)| **task == TaskKind::SetUp);
    let slots = set_ups.map(|(id, _)| &setting.subjects[*id]).filter(|it| it.pod == Some(pod));
    for dir in Vec::from_iter(slots.filter_map(SubjectInfo::record_dir)) {
        if !matches!(
            edit.host().read_record(&dir.join(layout::CSI_RECORD), RecordKind::Publish),
            Outcome::Record(_)
        ) {
            edit.host_mut().history.overtaken.insert(dir);
        }
    }
    Tenancy::Ended
}

/// The most that the mount table and the cluster can offer.
fn volumes_at(setting: &Setting, host: &Host, place: &Unnamed) -> Vec<CsiVolume> {
    let subject = match place {
        Unnamed::Stage(StageFolder::Csi { driver, .. }) => {
            let handle = VolumeHandle::new("another~").expect("not empty");
            let known = setting.forms().filter_map(|(_, form)| form.csi_volume().cloned());
            return [CsiVolume { driver: driver.clone(), handle }]
                .into_iter()
                .chain(known)
                .collect();
        }
        Unnamed::Stage(folder) => Subject::Stage(folder.clone()),
        Unnamed::Slot(slot) => Subject::Slot(slot.clone()),
        _ => unreachable!("the simulator cannot name {place:?}"),
    };
    let info = &setting.subjects[setting.subject_id(&subject)];
    let volume = match info.volume.map_or(&[][..], |id| setting.forms_of(id)) {
        // An inline volume's handle is nowhere but in its record.
        [form] => form.csi_volume().filter(|_| form.kind.is_shared()),
        _ => info.driver_target().and_then(|target| host.driver_holds.get(target)),
    };
    Vec::from_iter(volume.cloned())
}
