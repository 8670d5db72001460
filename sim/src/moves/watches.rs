//! Watches. Each lags for as long as it likes, and then tells how things stand by now.

use mountright_model::Event;

use super::{Edit, View};
use crate::action::{Action, News};
use crate::agent::{Listing, Lookup};
use crate::cleaner::Cleaning;
use crate::setting::{PodId, Setting};
use crate::world::{FaultKind, Source};

pub(super) fn list(view: &View<'_>, actions: &mut Vec<Action>) {
    let (setting, cluster, told) = (view.setting, view.cluster(), &view.agent().told);
    if setting.cleans(Cleaning::Alone) && view.agent().cleaner.is_some() {
        return;
    }
    let mut offer = |news| actions.push(Action::Hear(news));
    for source in setting.sources() {
        if cluster.is_up(source) {
            list_pods(view, source, &mut offer);
        } else if source == Source::Files && told.loaded.contains(&source) {
            offer(News::FolderUnreadable);
        }
    }
    let edited =
        cluster.unannounced.iter().filter(|id| cluster.is_up(setting.volumes[**id].source));
    edited.for_each(|volume| offer(News::Object(*volume)));
    if cluster.is_up(Source::Api) && cluster.listed() != told.attached {
        offer(News::Attachments);
    }
}

fn pods_of(setting: &Setting, source: Source) -> impl Iterator<Item = PodId> {
    let pods = setting.pods.iter().enumerate();
    pods.filter(move |(_, pod)| pod.source == source).map(|(id, _)| id)
}

fn list_pods(view: &View<'_>, source: Source, offer: &mut impl FnMut(News)) {
    let (setting, told) = (view.setting, &view.agent().told);
    let mut has_told_all = true;
    for pod in pods_of(setting, source) {
        let (current, known) =
            (Listing::current(setting, view.cluster(), pod), told.pods.get(&pod));
        if current.as_ref() == known {
            continue;
        }
        offer(News::Pod(pod));
        let (Some(listing), None) = (current, known) else { continue };
        has_told_all = false;
        let has_claims =
            setting.pods[pod].uses.iter().any(|used| used.form(&listing.changed).kind.is_shared());
        if has_claims && view.may(FaultKind::LookupFailure) {
            offer(News::PodWithoutClaims(pod));
        }
    }
    if has_told_all && !told.loaded.contains(&source) {
        offer(News::Loaded(source));
    }
}

pub(super) fn deliver(edit: &mut Edit<'_>, news: News) {
    let setting = edit.setting;
    let relist = |edit: &mut Edit<'_>, pod, listing| {
        let event = edit.agent_mut().relist(setting, pod, listing);
        edit.tell(event);
    };
    match news {
        News::Pod(pod) => relist(edit, pod, Listing::current(setting, edit.cluster(), pod)),
        News::PodWithoutClaims(pod) => {
            let listing = Listing::current(setting, edit.cluster(), pod);
            relist(edit, pod, listing.map(|it| Listing { claims: Lookup::Failed, ..it }));
        }
        News::Loaded(source) => {
            edit.agent_mut().told.loaded.insert(source);
            edit.tell(Event::SourceLoaded(source.id()));
        }
        // The worst that a broken folder can do is to lose sight of every pod in it.
        News::FolderUnreadable => {
            edit.agent_mut().told.loaded.remove(&Source::Files);
            edit.tell(Event::SourceUnreadable(Source::Files.id()));
            pods_of(setting, Source::Files).for_each(|pod| relist(edit, pod, None));
        }
        News::Object(volume) => {
            edit.cluster_mut().unannounced.remove(&volume);
            for object in setting.forms_of(volume).iter().flat_map(|form| form.spec.objects()) {
                edit.tell(Event::ObjectChanged(object.clone()));
            }
        }
        News::Attachments => {
            let listed = edit.cluster().listed();
            edit.agent_mut().told.attached.clone_from(&listed);
            edit.tell(Event::VolumesAttached(listed));
        }
    }
}
