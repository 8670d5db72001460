//! Watches. Each lags for as long as it likes, and then tells how things stand by now.

use mountright_engine::Input;
use mountright_model::Event;

use super::{Move, View};
use crate::action::{Action, News};
use crate::agent::{Listing, Lookup};
use crate::setting::PodId;
use crate::world::{FaultKind, Source};

pub(super) fn deliver(view: &View<'_>, moves: &mut Vec<Move>) {
    let (setting, cluster, told) = (view.setting, view.cluster(), &view.agent().told);
    for source in setting.sources() {
        if cluster.is_up(source) {
            pods(view, source, moves);
        } else if source == Source::Files && told.loaded.contains(&source) {
            moves.push(unreadable_folder(view));
        }
    }
    for &volume in
        cluster.unannounced.iter().filter(|id| cluster.is_up(setting.volumes[**id].source))
    {
        let step = hear(News::Object(volume)).on_agent(view, |agent| {
            let objects = setting
                .forms_of(volume)
                .iter()
                .filter_map(|form| form.payload())
                .flat_map(|it| it.objects());
            let events = objects.map(|object| Input::Event(Event::ObjectChanged(object.clone())));
            events.flat_map(|event| agent.feed(setting, event)).collect()
        });
        moves.push(step.on_cluster(view, |cluster| _ = cluster.unannounced.remove(&volume)));
    }
    let listed = cluster.listed();
    if cluster.is_up(Source::Api) && listed != told.attached {
        moves.push(hear(News::Attachments).on_agent(view, |agent| {
            agent.told.attached = listed.clone();
            agent.feed(setting, Input::Event(Event::VolumesAttached(listed)))
        }));
    }
}

fn hear(news: News) -> Move {
    Move::new(Action::Hear(news))
}

fn pods_of<'a>(view: &View<'a>, source: Source) -> impl Iterator<Item = PodId> + 'a {
    let pods = view.setting.pods.iter().enumerate();
    pods.filter(move |(_, pod)| pod.source == source).map(|(id, _)| id)
}

fn pods(view: &View<'_>, source: Source, moves: &mut Vec<Move>) {
    let (setting, told) = (view.setting, &view.agent().told);
    let mut has_told_all = true;
    for pod in pods_of(view, source) {
        let (current, known) =
            (Listing::current(setting, view.cluster(), pod), told.pods.get(&pod));
        if current.as_ref() == known {
            continue;
        }
        let tell = |news, listing| {
            hear(news).on_agent(view, |agent| agent.tell_of_pod(setting, pod, listing))
        };
        moves.push(tell(News::Pod(pod), current.clone()));
        let (Some(listing), None) = (current, known) else { continue };
        has_told_all = false;
        let has_claims =
            setting.pods[pod].uses.iter().any(|used| used.form(&listing.changed).kind.is_shared());
        if has_claims && view.may(FaultKind::LookupFailure) {
            moves.push(tell(
                News::PodWithoutClaims(pod),
                Some(Listing { claims: Lookup::Failed, ..listing }),
            ));
        }
    }
    if has_told_all && !told.loaded.contains(&source) {
        moves.push(hear(News::Loaded(source)).on_agent(view, |agent| {
            agent.told.loaded.insert(source);
            agent.feed(setting, Input::Event(Event::SourceLoaded(source.id())))
        }));
    }
}

/// The worst that a broken folder can do is to lose sight of every pod in it.
fn unreadable_folder(view: &View<'_>) -> Move {
    hear(News::FolderUnreadable).on_agent(view, |agent| {
        agent.told.loaded.remove(&Source::Files);
        let mut started =
            agent.feed(view.setting, Input::Event(Event::SourceUnreadable(Source::Files.id())));
        for pod in pods_of(view, Source::Files) {
            started.extend(agent.tell_of_pod(view.setting, pod, None));
        }
        started
    })
}
