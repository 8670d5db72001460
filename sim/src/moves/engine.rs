//! The engine's own moves: effects, with all that can go wrong with them, reports and timers.

use mountright_engine::{Input, Step};
use mountright_model::{Anchor, Effect, EffectKind, ErrorKind, Outcome};

use super::{Move, Reads, View};
use crate::action::{Action, Cost, Crash, Mishap, Work};
use crate::agent::Running;
use crate::host::{Call, Extent};
use crate::world::FaultKind;

pub(super) fn timers(view: &View<'_>, moves: &mut Vec<Move>) {
    for &subject in &view.agent().timers {
        moves.push(Move::new(Action::Timer(subject)).on_agent(view, |agent| {
            agent.timers.remove(&subject);
            agent.feed(
                view.setting,
                Input::TimerFired(view.setting.subjects[subject].subject.clone()),
            )
        }));
    }
}

pub(super) fn operation(view: &View<'_>, moves: &mut Vec<Move>) {
    let running = view.running.expect("an operation's mover is shown its operation");
    let work = running.work();
    match running.operation.next() {
        _ if running.is_hung => {}
        Step::Perform(effect) => Attempt { view, running, work, effect }.list(moves),
        Step::Finished(report) => {
            let input = Input::Finished(running.operation.subject(), report);
            moves.push(
                Move::new(Action::Finish(work))
                    .on_agent(view, |agent| agent.feed(view.setting, input)),
            );
        }
    }
}

pub(super) fn reads(effect: &Effect) -> Reads {
    // A crash in the middle of an effect touches both the host and the cluster.
    let both = is_bulk(effect)
        || Call::of(effect).is_some()
        || matches!(effect, Effect::WriteInUse(_) | Effect::ComparePayload(..));
    Reads {
        host: both || !is_for_api(effect),
        cluster: both || is_for_api(effect),
        ..Reads::default()
    }
}

fn is_bulk(effect: &Effect) -> bool {
    use EffectKind as K;
    [
        K::MakeDirs,
        K::WriteRecord,
        K::RemoveTree,
        K::WritePayload,
        K::FormatDisk,
        K::GrantGroup,
        K::BindSubPath,
    ]
    .contains(&effect.kind())
}

fn is_for_api(effect: &Effect) -> bool {
    matches!(effect, Effect::ReadNode | Effect::ReadNodeForUpdate | Effect::WriteInUse(_))
}

/// One effect that is about to be performed.
struct Attempt<'a> {
    view: &'a View<'a>,
    running: &'a Running,
    work: Work,
    effect: Effect,
}

impl Attempt<'_> {
    fn list(&self, moves: &mut Vec<Move>) {
        let view = self.view;
        let (whole, outcome) = self.perform(None, Extent::Whole);
        let half_way = self.half_way(&whole);
        moves.push(self.answer(whole, outcome));

        let is_remote = is_for_api(&self.effect)
            || Call::of(&self.effect).is_some()
            || matches!(self.effect, Effect::AskRuntime(_));
        if view.may(FaultKind::Failure) || (is_remote && view.may(FaultKind::Refusal)) {
            moves.push(self.answer(self.begin(Some(Mishap::Fails)), self.refusal().into()));
        }
        if view.may(FaultKind::PartialFailure) && (half_way || self.undoes_remotely()) {
            let (part, _) = self.perform(Some(Mishap::FailsPartway), Extent::Part);
            moves.push(self.answer(part, self.refusal().into()));
        }
        if view.may(FaultKind::Timeout)
            && let Some(late) = self.abandon(Mishap::TimesOut)
        {
            moves.push(self.answer(late, ErrorKind::Uncertain.into()));
        }
        if view.may(FaultKind::Hang) && self.touches_a_volume() {
            let hung = Running { is_hung: true, ..self.running.clone() };
            moves.push(Move { running: vec![hung], ..self.begin(Some(Mishap::Hangs)) });
        }
        for crash in Crash::allowed(view.setting).filter(|_| view.budget.covers(Cost::Crash)) {
            let mishap = Mishap::Interrupted(crash);
            let interrupted = if half_way {
                Some(self.perform(Some(mishap), Extent::Part).0)
            } else {
                // A call to the driver dies with the node, so only a restart leaves it under way.
                self.abandon(mishap).filter(|_| crash == Crash::Restart || is_for_api(&self.effect))
            };
            moves.extend(interrupted.map(|step| step.and_crash(view, crash)));
        }
    }

    fn begin(&self, mishap: Option<Mishap>) -> Move {
        Move::new(Action::Effect(self.work, self.effect.kind(), mishap))
    }

    fn perform(&self, mishap: Option<Mishap>, extent: Extent) -> (Move, Outcome) {
        let (view, mut step) = (self.view, self.begin(mishap));
        let outcome = if is_for_api(&self.effect) {
            step.cluster.insert(view.cluster().clone()).perform(&self.effect)
        } else {
            let objects = |object: &_| view.cluster().object(view.setting, object);
            step.host.insert(view.host().clone()).perform(&self.effect, extent, &objects)
        };
        (step, outcome)
    }

    /// Hands the operation its outcome.
    fn answer(&self, step: Move, outcome: Outcome) -> Move {
        let mut running = self.running.clone();
        running.operation.record(outcome);
        Move { running: vec![running], ..step }
    }

    /// Whether this is bulk work with a point between untouched and done.
    fn half_way(&self, whole: &Move) -> bool {
        if !is_bulk(&self.effect) {
            return false;
        }
        let (part, _) = self.perform(None, Extent::Part);
        part.host != whole.host && part.host.as_ref() != Some(self.view.host())
    }

    /// Leaves a remote call under way, if this is one that changes anything.
    fn abandon(&self, mishap: Mishap) -> Option<Move> {
        let step = self.begin(Some(mishap));
        if let Effect::WriteInUse(names) = &self.effect {
            return Some(step.on_cluster(self.view, |cluster| cluster.abandon(names)));
        }
        Call::of(&self.effect).map(|call| step.on_host(self.view, |host| host.abandon(&call)))
    }

    /// A driver may answer a teardown with an error and yet have done it.
    fn undoes_remotely(&self) -> bool {
        Call::of(&self.effect).is_some_and(|call| !call.verb.mounts())
    }

    /// The error of an effect that fails outright.
    fn refusal(&self) -> ErrorKind {
        if Call::of(&self.effect).is_some() {
            ErrorKind::Refused
        } else if matches!(self.effect, Effect::MountMemory(..)) {
            ErrorKind::Invalid
        } else if matches!(self.effect, Effect::Unmount(_)) {
            ErrorKind::Busy
        } else {
            ErrorKind::Other
        }
    }

    /// The root's own filesystem is assumed to answer. A volume's need not.
    fn touches_a_volume(&self) -> bool {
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
        on_mounts.into_iter().chain(on_stores).any(|kind| kind == self.effect.kind())
            || Call::of(&self.effect).is_some()
            || matches!(&self.effect, Effect::Stat(path) if path.anchor() == Anchor::Host)
    }
}
