//! One seeded run: a storm of user actions, crashes and faults, and then a calm in which every
//! node must settle.

use std::time::Duration;

use mountright_engine::{Backoff, Guard, Pace, TaskKind};
use strum::VariantArray;

use super::agenda::{Agenda, Time, Turn};
use super::coverage::Counts;
use super::dice::{Dice, Stream};
use super::generate::CONTESTED;
use super::node::{FEW_PODS, Node};
use super::rarity::Rarity;
use super::temper::Temper;
use super::twin::Twin;
use crate::action::{Action, UserAction};
use crate::agent::Orders;
use crate::calm;
use crate::cluster::ControllerStep;
use crate::moves::{Budget, Role};
use crate::property::{Property, unmet_goals};
use crate::setting::SubjectId;
use crate::world::FaultKind;

/// How many rounds of retries a node may take to meet its goals.
const MOST_ROUNDS: usize = 8;

/// A property, and the node that broke it.
pub(super) struct Broken(pub(super) usize, pub(super) Property);

type Flow<T = ()> = Result<T, Broken>;

pub(super) struct Run {
    pub(super) nodes: Vec<Node>,
    pub(super) agenda: Agenda,
    pub(super) counts: Counts,
    temper: Temper,
    time: Dice,
    choice: Dice,
    openings: Dice,
    /// The guard that the first node's twin lacks, and the twin while the two agree.
    guard: Guard,
    twin: Option<Twin>,
    /// The node that last had the contested disk.
    last_holder: Option<usize>,
}

impl Run {
    pub(super) fn new(seed: u64, mut nodes: Vec<Node>) -> Self {
        let pods = nodes.iter().map(|node| node.setting.pods.len()).sum();
        let widths = nodes.iter().flat_map(|node| &node.setting.pods).map(|pod| pod.uses.len());
        let temper = Temper::new(seed, pods, widths.max().unwrap_or(0));
        let guard = Guard::VARIANTS[(seed % Guard::VARIANTS.len() as u64) as usize];
        // The user's own manifests are the same in every run, so there one in a few gets a twin.
        let has_twin = pods <= FEW_PODS || (nodes.len() == 1 && seed.is_multiple_of(8));
        let twin = has_twin.then(|| Twin::new(&mut nodes[0], guard)).flatten();
        let mut counts = Counts::default();
        if has_twin && twin.is_none() {
            counts.note_guard(guard);
        }
        Self {
            agenda: Agenda::default(),
            counts,
            temper,
            time: Dice::new(seed, Stream::Time),
            choice: Dice::new(seed, Stream::Choice),
            openings: Dice::new(seed, Stream::Openings),
            guard,
            twin,
            last_holder: None,
            nodes,
        }
    }

    pub(super) fn steps(&self) -> usize {
        self.nodes.iter().map(|node| node.trace.len()).sum()
    }

    pub(super) fn play(&mut self) -> Flow {
        for at in 0..self.nodes.len() {
            self.verdict(at)?;
            self.book_everyone(at);
            for subject in self.nodes[at].state.agent.timers.clone() {
                self.set_timer(at, subject, Some(Pace::Backoff));
            }
        }
        self.storm()?;
        self.settle()
    }

    fn storm(&mut self) -> Flow {
        // Counted in turns, since not every turn is a step.
        for _ in 0..self.temper.storm {
            let at = self.choice.below(self.nodes.len());
            let is_quiet = !self.is_busy();
            let Temper { user_odds, crash_odds, fault_odds, .. } = self.temper;
            if is_quiet && (self.choice.one_in(3) || self.nodes[at].state.cluster.pods.is_empty()) {
                self.disturb(at, Role::User)?;
            } else if is_quiet && self.choice.one_in(2) {
                self.surprise(at)?;
            } else if self.choice.one_in(user_odds) {
                self.disturb(at, Role::User)?;
            } else if self.choice.one_in(crash_odds) {
                self.disturb(at, Role::Crashes)?;
            } else if self.choice.one_in(fault_odds) {
                self.inflict(at)?;
            } else if let Some((at, turn)) = self.agenda.take(|_| true) {
                self.stormy_turn(at, turn)?;
            }
        }
        Ok(())
    }

    /// Takes a turn, which may go wrong or be followed at once by a surprise.
    fn stormy_turn(&mut self, at: usize, turn: Turn) -> Flow {
        let Node { setting, state, .. } = &self.nodes[at];
        let effect = if let Turn::Operation(subject) = turn {
            state.operation(subject).and_then(|it| it.effect())
        } else {
            None
        };
        let is_target = effect.is_some_and(|it| self.temper.targets.contains(&it.kind()))
            && self.choice.one_in(2 + setting.pods.len());
        let is_unlucky = self.choice.one_in(if is_target { 2 } else { self.temper.fault_odds });
        let mishaps = match turn {
            Turn::Operation(subject) if is_unlucky => {
                state.actions_on(setting, subject, Budget::ENDLESS)
            }
            Turn::Other(Role::Watches) if self.choice.one_in(4) => {
                state.actions_of(setting, Role::Watches, Budget::ENDLESS)
            }
            Turn::Operation(_) | Turn::Timer(_) | Turn::Other(_) => Vec::new(),
        };
        let opened = match turn {
            Turn::Other(Role::Cloud) => Some(FaultKind::StaleLink),
            Turn::Other(Role::Controller) => Some(FaultKind::FailedDetach),
            Turn::Operation(subject) if effect.is_none() => {
                let task = state.operation(subject).map(|it| it.work().task);
                matches!(task, Some(TaskKind::Sweep | TaskKind::Unstage))
                    .then_some(FaultKind::DiskReuse)
            }
            Turn::Operation(_) | Turn::Timer(_) | Turn::Other(_) => None,
        };
        match self.choice.weigh(mishaps, |it| self.temper.weight(it)) {
            Some(mishap) => self.take(at, &mishap)?,
            None => self.plain_turn(at, turn)?,
        }
        opened.into_iter().try_for_each(|kind| self.seize(at, kind))?;
        if is_target && self.choice.one_in(2) { self.surprise(at) } else { Ok(()) }
    }

    /// Tries a fault that is possible only for a moment, which chance alone would hardly ever hit.
    fn seize(&mut self, at: usize, kind: FaultKind) -> Flow {
        if !self.temper.faults.contains(&kind) || self.openings.one_in(2) {
            return Ok(());
        }
        let Node { setting, state, .. } = &self.nodes[at];
        let actions = state.actions_of(setting, Role::Faults(kind), Budget::ENDLESS);
        self.openings.pick(actions).map_or(Ok(()), |action| self.take(at, &action))
    }

    fn plain_turn(&mut self, at: usize, turn: Turn) -> Flow {
        let Node { setting, state, .. } = &self.nodes[at];
        let actions = match turn {
            Turn::Operation(subject) => state.actions_on(setting, subject, Budget::SPENT),
            Turn::Timer(subject) => vec![Action::Timer(subject)],
            Turn::Other(role) => self.duties(at, role),
        };
        self.choice.pick(actions).map_or(Ok(()), |action| self.take(at, &action))
    }

    /// One disturbance of any sort, or several in a row.
    fn surprise(&mut self, at: usize) -> Flow {
        loop {
            match self.choice.below(3) {
                0 => self.disturb(at, Role::User)?,
                1 => self.disturb(at, Role::Crashes)?,
                _ => self.inflict(at)?,
            }
            if self.choice.one_in(2) {
                return Ok(());
            }
        }
    }

    fn inflict(&mut self, at: usize) -> Flow {
        // A fault that never heals hides the others for the rest of the run.
        let kind = self
            .choice
            .weigh(&self.temper.faults, |kind| if **kind == FaultKind::ApiLoss { 1 } else { 4 });
        kind.copied().map_or(Ok(()), |kind| self.disturb(at, Role::Faults(kind)))
    }

    fn disturb(&mut self, at: usize, role: Role) -> Flow {
        let Node { setting, state, .. } = &self.nodes[at];
        let actions = state.actions_of(setting, role, Budget::ENDLESS);
        let action = self.choice.weigh(actions, |it| self.temper.weight(it));
        action.map_or(Ok(()), |action| self.take(at, &action))
    }

    /// What a role may do on a node, given that a disk is attached to one node at a time.
    fn duties(&mut self, at: usize, role: Role) -> Vec<Action> {
        let mut actions = self.nodes[at].duties(role);
        if role == Role::Controller
            && let Some(stage) = self.contested(at)
            && self.holder().is_some()
        {
            actions.retain(|action| *action != Action::Control(stage, ControllerStep::Attach));
        }
        actions
    }

    /// The staging of the disk that two nodes compete for.
    fn contested(&self, at: usize) -> Option<SubjectId> {
        let mut attachable = self.nodes[at].setting.attachable().filter(|_| self.nodes.len() > 1);
        attachable.find(|(_, volume)| volume.handle.as_str() == CONTESTED).map(|(stage, _)| stage)
    }

    fn holder(&self) -> Option<usize> {
        (0..self.nodes.len()).find(|at| {
            let Node { setting, state, .. } = &self.nodes[*at];
            self.contested(*at).is_some_and(|it| {
                state.cluster.attachments.contains_key(&setting.staged_at(it).name)
            })
        })
    }

    fn take(&mut self, at: usize, action: &Action) -> Flow {
        let node = &mut self.nodes[at];
        self.counts.note_step(&node.setting, &node.state, action);
        let twin = self.twin.take_if(|_| at == 0).map(|twin| twin.precede(&node.state, action));
        let Orders { timers, answer, .. } = node.take(action);
        if let Some(mut twin) = twin {
            if twin.follow(node, action, answer) {
                self.twin = Some(twin);
            } else {
                self.counts.note_guard(self.guard);
            }
        }
        if action.crash().is_some() {
            node.backoff = Backoff::default();
            self.agenda.cancel_node(at);
        }
        timers.into_iter().for_each(|(subject, pace)| self.set_timer(at, subject, pace));
        if let Action::Effect(work, _, None) = action {
            self.book(at, Turn::Operation(work.subject));
        } else {
            self.book_everyone(at);
        }
        if matches!(action, Action::Control(..))
            && let Some(holder) = self.holder()
            && self.last_holder.replace(holder).is_some_and(|last| last != holder)
        {
            self.counts.note(Rarity::DiskMovesToTheOtherNode);
        }
        self.verdict(at)
    }

    fn verdict(&self, at: usize) -> Flow {
        self.nodes[at].broken.map_or(Ok(()), |property| Err(Broken(at, property)))
    }

    fn set_timer(&mut self, at: usize, subject: SubjectId, pace: Option<Pace>) {
        let Node { setting, backoff, .. } = &mut self.nodes[at];
        let (entry, subject) = ((at, Turn::Timer(subject)), &setting.subjects[subject].subject);
        self.agenda.cancel(entry);
        let Some(pace) = pace else { return backoff.clear(subject) };
        let delay = backoff.delay(subject, pace);
        if delay > Duration::from_secs(60) {
            self.counts.note(Rarity::BackoffPassesAMinute);
        }
        self.agenda.book(entry, || delay.as_micros() as Time);
    }

    fn book(&mut self, at: usize, turn: Turn) {
        let role = if let Turn::Other(role) = turn { role } else { Role::Operation };
        self.agenda.book((at, turn), || {
            let stall = if self.time.one_in(self.temper.stall_odds) { 1000 } else { 1 };
            (stall * self.time.spread(self.temper.lag(role) / 4, 4)) as Time
        });
    }

    /// Gives a turn to all who may have something to do. One who has not lets it pass.
    fn book_everyone(&mut self, at: usize) {
        for index in 0..self.nodes[at].state.running.len() {
            let running = &self.nodes[at].state.running[index];
            if !running.is_hung {
                self.book(at, Turn::Operation(running.subject));
            }
        }
        for role in Role::DUTIFUL.into_iter().chain([Role::LateCalls]) {
            self.book(at, Turn::Other(role));
        }
    }

    /// Whether anything but a retry is bound to happen.
    fn is_busy(&mut self) -> bool {
        // An effect, or the other node's step, may have given work to one who had let a turn pass.
        for at in 0..self.nodes.len() {
            for role in Role::DUTIFUL {
                if !self.agenda.is_busy() && !self.duties(at, role).is_empty() {
                    self.book(at, Turn::Other(role));
                }
            }
        }
        self.agenda.is_busy()
    }

    /// Goals must be met at the end, and still be met after a further round of retries.
    fn settle(&mut self) -> Flow {
        let (mut rounds, mut was_content) = (0, false);
        loop {
            self.drain()?;
            if self.end_contest()? {
                continue;
            }
            let mut missed = None;
            for at in 0..self.nodes.len() {
                self.nodes[at].audit();
                self.verdict(at)?;
                missed = missed.or_else(|| self.missed_goal(at));
            }
            let retries: Vec<_> =
                self.nodes.iter().map(|it| it.state.retries(&it.setting)).collect();
            rounds += 1;
            if retries.iter().all(Vec::is_empty)
                || rounds > MOST_ROUNDS
                || (was_content && missed.is_none())
            {
                return missed.map_or(Ok(()), Err);
            }
            was_content = missed.is_none();
            for (at, retries) in retries.into_iter().enumerate() {
                retries.iter().try_for_each(|retry| self.retry(at, retry))?;
            }
        }
    }

    /// Makes a retry, unless an earlier one has done away with it.
    fn retry(&mut self, at: usize, retry: &Action) -> Flow {
        let Node { setting, state, .. } = &self.nodes[at];
        let is_open = if let Action::Timer(subject) = retry {
            self.agenda.take(|entry| entry == (at, Turn::Timer(*subject))).is_some()
        } else {
            state.retries(setting).contains(retry)
        };
        if is_open { self.take(at, retry) } else { Ok(()) }
    }

    fn missed_goal(&self, at: usize) -> Option<Broken> {
        let Node { setting, state, .. } = &self.nodes[at];
        unmet_goals(setting, state).first().map(|(property, _)| Broken(at, *property))
    }

    /// Runs until nothing but retries is left. Work without end is a livelock.
    fn drain(&mut self) -> Flow {
        let most = self.steps()
            + self.nodes.iter().map(|node| calm::most_steps(&node.setting)).sum::<usize>();
        while self.is_busy()
            && let Some((at, turn)) = self.agenda.take(|(_, turn)| !matches!(turn, Turn::Timer(_)))
        {
            if self.steps() > most {
                return Err(self.missed_goal(at).unwrap_or(Broken(at, Property::SettlesQuietly)));
            }
            self.plain_turn(at, turn)?;
        }
        Ok(())
    }

    /// Deletes a pod that waits for the contested disk in vain, since the other node has met its
    /// goals and still holds it. Returns whether there was one.
    fn end_contest(&mut self) -> Flow<bool> {
        let Some(holder) = self.holder().filter(|holder| self.missed_goal(*holder).is_none())
        else {
            return Ok(false);
        };
        let at = 1 - holder;
        let Node { setting, state, .. } = &self.nodes[at];
        let Some(stage) = self.contested(at) else { return Ok(false) };
        let waiting = setting
            .uses_of(setting.staged_at(stage).id)
            .filter(|(pod, _)| state.cluster.is_active(*pod));
        let possible = state.actions_of(setting, Role::User, Budget::SPENT);
        let deletion = waiting
            .map(|(pod, _)| Action::User(UserAction::Delete(pod), None))
            .find(|it| possible.contains(it));
        deletion.map_or(Ok(false), |deletion| self.take(at, &deletion).map(|()| true))
    }
}
