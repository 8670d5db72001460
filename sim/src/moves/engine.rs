//! The engine's own moves: effects, with all that can go wrong with them, and reports.

use mountright_engine::{Input, Step};
use mountright_model::{Anchor, Effect, EffectKind, ErrorKind, Outcome};

use super::{Edit, Reads, View, cleaner};
use crate::action::{Action, Cost, Crash, Mishap};
use crate::agent::{Process, Running};
use crate::effects::{is_bulk, is_for_api, is_for_cloud, is_for_driver, is_remote};
use crate::host::{Call, Extent, Request};
use crate::world::FaultKind;

pub(super) fn list_operation(view: &View<'_>, actions: &mut Vec<Action>) {
    let running = view.running.expect("an operation's mover is shown its operation");
    match running.effect() {
        _ if running.is_hung => {}
        None => actions.push(Action::Finish(running.work())),
        Some(effect) => {
            let mut offer = |it| actions.push(Action::Effect(running.work(), effect.kind(), it));
            offer(None);
            mishaps(view, running.by, effect).into_iter().map(Some).for_each(&mut offer);
            if matches!(effect, Effect::NameVolume(_)) {
                offer(Some(Mishap::FindsNothing));
            }
        }
    }
}

fn mishaps(view: &View<'_>, by: Process, effect: &Effect) -> Vec<Mishap> {
    if !view.budget.covers(Cost::Fault) && !view.budget.covers(Cost::Crash) {
        return Vec::new();
    }
    let (call, has_half) = (Call::of(effect), has_half_way(view, effect));
    // Neither the API server nor the cloud goes down with the node.
    let is_request = Request::of(effect).is_some();
    let is_write = is_request || matches!(effect, Effect::WriteInUse(_));
    // A teardown, an expansion or a claim's write may be answered with an error and yet be done.
    let may_land = call.as_ref().is_some_and(|call| !call.verb.mounts())
        || is_request
        || matches!(effect, Effect::WriteClaimSize(..));
    let may_refuse = is_remote(effect.kind()) && view.may(FaultKind::Refusal);
    let faults = [
        (Mishap::Fails, view.may(FaultKind::Failure) || may_refuse),
        (Mishap::FailsPartway, view.may(FaultKind::PartialFailure) && (has_half || may_land)),
        (Mishap::TimesOut, view.may(FaultKind::Timeout) && (is_write || call.is_some())),
        // A cleaner that hangs is one that is slow, and then killed.
        (
            Mishap::Hangs,
            by == Process::Manager && view.may(FaultKind::Hang) && touches_a_volume(effect),
        ),
    ];
    // A call to the driver dies with the node, so only a restart leaves it under way.
    let crashes = view.crashes().map(|crash| {
        let leaves_work = has_half || is_write || (call.is_some() && crash == Crash::Restart);
        let is_kill = (by, crash) == (Process::Cleaner, Crash::Restart);
        (Mishap::Interrupted(if is_kill { Crash::KillCleaner } else { crash }), leaves_work)
    });
    faults.into_iter().chain(crashes).filter(|(_, may)| *may).map(|(mishap, _)| mishap).collect()
}

/// Whether this is bulk work with a point between untouched and done.
fn has_half_way(view: &View<'_>, effect: &Effect) -> bool {
    let after = |extent| {
        let mut host = view.host().clone();
        host.perform(effect, extent, &|object| view.cluster().object(view.setting, object));
        host
    };
    is_bulk(effect.kind()) && {
        let part = after(Extent::Part);
        part != *view.host() && part != after(Extent::Whole)
    }
}

pub(super) fn finish(edit: &mut Edit<'_>, running: Running) {
    let work = running.work();
    let Step::Finished(report) = *running.next else { unreachable!("it was listed as finished") };
    match work.by {
        Process::Manager => edit.feed(Input::Finished(running.operation.subject(), report)),
        Process::Cleaner => cleaner::finish(edit, work, report),
    }
}

/// Performs the operation's next effect, or has it go wrong.
pub(super) fn attempt(edit: &mut Edit<'_>, mut running: Running, mishap: Option<Mishap>) {
    let effect = running.effect().expect("it was listed with an effect");
    let outcome = match mishap {
        None => perform(edit, running.by, effect, Extent::Whole),
        Some(Mishap::FindsNothing) => cleaner::find_nothing(edit),
        Some(Mishap::Fails) => refusal(effect).into(),
        Some(Mishap::FailsPartway) => {
            perform(edit, running.by, effect, Extent::Part);
            refusal(effect).into()
        }
        Some(Mishap::TimesOut) => {
            abandon(edit, effect);
            ErrorKind::Uncertain.into()
        }
        Some(Mishap::Hangs) => {
            return edit.orders.started.push(Running { is_hung: true, ..running });
        }
        Some(Mishap::Interrupted(_)) if is_bulk(effect.kind()) => {
            perform(edit, running.by, effect, Extent::Part);
            return;
        }
        Some(Mishap::Interrupted(_)) => return abandon(edit, effect),
    };
    edit.orders.answer = Some(outcome.clone());
    running.record(edit.setting, outcome);
    edit.orders.started.push(running);
}

pub(super) fn perform(
    edit: &mut Edit<'_>,
    by: Process,
    effect: &Effect,
    extent: Extent,
) -> Outcome {
    match by {
        Process::Manager => carry_out(edit, effect, extent),
        Process::Cleaner => cleaner::perform(edit, effect, |edit| carry_out(edit, effect, extent)),
    }
}

fn carry_out(edit: &mut Edit<'_>, effect: &Effect, extent: Extent) -> Outcome {
    let setting = edit.setting;
    if is_for_api(effect.kind()) {
        return edit.cluster_mut().perform(setting, effect);
    }
    let (host, cluster) = edit.host_mut_and_cluster();
    host.perform(effect, extent, &|object| {
        cluster.expect("undeclared use of the cluster").object(setting, object)
    })
}

/// Leaves a remote call under way.
fn abandon(edit: &mut Edit<'_>, effect: &Effect) {
    if let Effect::WriteInUse(names) = effect {
        edit.cluster_mut().abandon(names);
    } else if let Some((request, id)) = Request::of(effect) {
        edit.host_mut().guest_mut().late_calls.insert(id.clone(), request);
    } else if is_for_driver(effect.kind()) {
        let setting = edit.setting;
        let (host, cluster) = edit.host_mut_and_cluster();
        let cluster = cluster.expect("undeclared use of the cluster");
        host.abandon(effect, &|object| cluster.object(setting, object));
    }
}

pub(super) fn reads(effect: &Effect) -> Reads {
    // A crash in the middle of an effect touches both the host and the cluster.
    let both = is_bulk(effect.kind())
        || is_for_driver(effect.kind())
        || Request::of(effect).is_some()
        || matches!(effect, Effect::WriteInUse(_) | Effect::ComparePayload(..));
    Reads {
        host: both || !is_for_api(effect.kind()),
        cluster: both || is_for_api(effect.kind()),
        ..Reads::default()
    }
}

/// The error of an effect that fails outright.
fn refusal(effect: &Effect) -> ErrorKind {
    if is_for_driver(effect.kind()) {
        ErrorKind::Refused
    } else if is_for_cloud(effect.kind()) {
        // The answer that is most easily taken for "done".
        ErrorKind::NotFound
    } else if matches!(effect, Effect::MountMemory(..)) {
        ErrorKind::Invalid
    } else if matches!(effect, Effect::Unmount(_)) {
        ErrorKind::Busy
    } else {
        ErrorKind::Other
    }
}

/// The root's own filesystem is assumed to answer. A volume's need not.
fn touches_a_volume(effect: &Effect) -> bool {
    use EffectKind as K;
    let on_mounts = [
        K::Bind,
        K::BindSubPath,
        K::InspectMount,
        K::MountDisk,
        K::MountNfs,
        K::Unmount,
        K::ForceUnmount,
    ];
    let on_stores = [
        K::ProbeDisk,
        K::FormatDisk,
        K::CheckFilesystem,
        K::GrantGroup,
        K::GrowFilesystem,
        K::PinDevice,
    ];
    on_mounts.into_iter().chain(on_stores).any(|kind| kind == effect.kind())
        || is_for_driver(effect.kind())
        || is_for_cloud(effect.kind())
        || matches!(effect, Effect::Stat(path) if path.anchor() == Anchor::Host)
}
