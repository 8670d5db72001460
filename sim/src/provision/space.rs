//! The transitions, over interned parts. Each is computed once for the parts that it reads.

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;
use mountright_engine::provision::{Call, Config, Guard, Input};
use mountright_model::{CloudCall, ErrorKind};
use strum::VariantArray;

use super::action::{Action, Actor, Who};
use super::agent::{Agent, Stimulus};
use super::judge::Goal;
use super::truth::{CLUSTER, Truth, WATCHED};
use super::world::{Definition, FaultKind, MOST_PROVISIONERS, MOST_USERS, Situation, UserAction};
use crate::Property;
use crate::property::Breach;
use crate::search::{Interner, fairness};
use crate::setting::Freedom;
use crate::world::Limit;

pub(super) type Id = u32;
/// A set of members of [`WATCHED`], as bits.
type Watched = u8;

const CALL_FAULTS: [FaultKind; 3] =
    [FaultKind::FailedCall, FaultKind::LostReply, FaultKind::LateCall];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct State {
    truth: Id,
    agents: [Id; MOST_PROVISIONERS],
    /// What has changed since each provisioner's watches last told of it.
    unheard: [Watched; MOST_PROVISIONERS],
    /// How many actions of each of the user's lists are done.
    done: [u8; MOST_USERS],
    crashes: Limit,
    faults: Limit,
    /// Whether a goal is blocked, and a provisioner has warned since.
    is_told: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub(super) action: Id,
    /// There is none if the step need never happen.
    pub(super) actor: Option<fairness::Actor>,
    pub(super) target: State,
}

/// What is worked out once for each truth.
struct Facts {
    breach: Option<Breach>,
    goals: Vec<Goal>,
    /// For each member of [`WATCHED`], the stimulus that tells of it.
    news: [Option<Id>; WATCHED.len()],
    /// Each step that needs no provisioner, and the truth that it leads to.
    steps: Option<Rc<[(Id, Id)]>>,
}

pub(super) struct Space<'a> {
    pub(super) world: &'a Definition,
    freedom: Freedom,
    truths: Interner<Truth>,
    facts: Vec<Facts>,
    agents: Interner<Agent>,
    fresh_agent: Id,
    stimuli: Interner<Stimulus>,
    actions: Interner<Action>,
    actors: Interner<Actor>,
    actor_of: Vec<Option<fairness::Actor>>,
    /// By a provisioner and its agent: what it can do.
    urges: HashMap<(Who, Id), Rc<[Id]>>,
    /// By a truth and a provisioner's action: the next truth, and what the provisioner is told.
    effects: HashMap<(Id, Id), (Id, Id)>,
    /// By an agent and a stimulus: the next agent, and whether it warned.
    reactions: HashMap<(Id, Id), (Id, bool)>,
}

impl<'a> Space<'a> {
    pub(super) fn new(world: &'a Definition, without: &[Guard], freedom: Freedom) -> Self {
        let mut config = Config::new(CLUSTER);
        config.without = BTreeSet::from_iter(without.iter().copied());
        let mut agents = Interner::default();
        let fresh_agent = agents.insert(Agent::start(config)).0;
        let (truths, facts, stimuli, actions, actors, actor_of) = Default::default();
        let (urges, effects, reactions) = Default::default();
        Self {
            world,
            freedom,
            truths,
            facts,
            agents,
            fresh_agent,
            stimuli,
            actions,
            actors,
            actor_of,
            urges,
            effects,
            reactions,
        }
    }

    /// Before anything has happened.
    pub(super) fn origin(&mut self) -> State {
        let budget = |limit| if self.is_scripted() { Limit::UNLIMITED } else { limit };
        let (crashes, faults) = (budget(self.world.crashes), budget(self.world.faults.limit()));
        let (truth, agents) = (self.admit(Truth::new(self.world)), [self.fresh_agent; _]);
        State { truth, agents, unheard: [0; _], done: [0; _], crashes, faults, is_told: false }
    }

    pub(super) fn action(&self, id: Id) -> &Action {
        self.actions.get(id)
    }

    pub(super) fn truth(&self, state: State) -> &Truth {
        self.truths.get(state.truth)
    }

    pub(super) fn breach(&self, state: State) -> Option<&Breach> {
        self.facts[state.truth as usize].breach.as_ref()
    }

    /// What is wrong if a fair run comes back to `state` for ever.
    pub(super) fn missed_goal(&self, state: State) -> Option<Breach> {
        let goals = &self.facts[state.truth as usize].goals;
        if let Some(goal) = goals.iter().find(|it| !(it.is_blocked && state.is_told)) {
            let (property, why) = &goal.breach;
            let silence = if goal.is_blocked { ", with no warning" } else { "" };
            return Some((*property, format!("{why}{silence}")));
        }
        let is_busy = state.agents.iter().any(|it| !self.agents.get(*it).is_idle());
        let why = "all is as it should be, and a provisioner keeps making calls";
        (goals.is_empty() && is_busy).then(|| (Property::SettlesQuietly, why.into()))
    }

    /// Crosses out the situations that `state` is in. Only a new truth or a warning can be news.
    pub(super) fn cross_out(&self, state: State, left: &mut Vec<Situation>, seen: &mut Vec<u8>) {
        seen.resize(self.facts.len(), 0);
        let (seen, bit) = (&mut seen[state.truth as usize], 1 << u8::from(state.is_told));
        if std::mem::replace(seen, *seen | bit) & bit == 0 {
            left.retain(|it| !self.truth(state).is_in(*it, state.is_told));
        }
    }

    /// How many distinct parts there are.
    pub(super) fn census(&self) -> String {
        let (agents, truths) = (self.agents.len(), self.truths.len());
        format!("{agents} of a provisioner, {truths} of the cluster and the cloud")
    }

    /// The state after the user's `action`, whatever the world's lists say.
    pub(super) fn after(&mut self, state: State, action: UserAction) -> Option<State> {
        let mut next = self.truth(state).clone();
        next.obey(self.world, action)?;
        let next = self.admit(next);
        Some(self.moved(state, next))
    }

    pub(super) fn successors(&mut self, state: State) -> Vec<Edge> {
        let mut edges = Vec::new();
        for &(action, truth) in self.steps(state.truth).iter() {
            let mut target = self.moved(state, truth);
            if let Action::User(it) = self.action(action)
                && !self.is_scripted()
            {
                for (at, list) in self.world.user.iter().enumerate() {
                    if list.get(usize::from(state.done[at])) == Some(it) {
                        let mut target = target;
                        target.done[at] += 1;
                        edges.push(self.edge(action, target));
                    }
                }
                continue;
            }
            if matches!(self.action(action), Action::Cloud(step) if step.is_failure()) {
                if !self.allows(FaultKind::CloudFailure) || state.faults.is_spent() {
                    continue;
                }
                target.faults = state.faults.less_one();
            }
            edges.push(self.edge(action, target));
        }
        (0..self.world.provisioners).for_each(|who| self.moves_of(who, state, &mut edges));
        edges
    }

    fn moves_of(&mut self, who: Who, state: State, edges: &mut Vec<Edge>) {
        let news = self.facts[state.truth as usize].news;
        for &action in self.urges(who, state.agents[who]).iter() {
            let mut target = state;
            let stimulus = match *self.action(action) {
                Action::Restart(_) if state.crashes.is_spent() => continue,
                Action::Call(.., Some(_)) if state.faults.is_spent() => continue,
                Action::Restart(_) => {
                    target.crashes = state.crashes.less_one();
                    target.agents[who] = self.fresh_agent;
                    target.unheard[who] = bits(|at| news[at].is_some());
                    edges.push(self.edge(action, target));
                    continue;
                }
                Action::Hear(_, at) => {
                    let Some(it) = news[at].filter(|_| state.unheard[who] & 1 << at != 0) else {
                        continue;
                    };
                    target.unheard[who] &= !(1 << at);
                    it
                }
                Action::User(_) | Action::Duty(_) | Action::Cloud(_) | Action::Land(_) => {
                    unreachable!("no provisioner takes that step")
                }
                Action::Timer(..) | Action::Call(..) => {
                    if let Action::Call(.., Some(_)) = self.action(action) {
                        target.faults = state.faults.less_one();
                    }
                    let (truth, stimulus) = self.effect(state.truth, action);
                    target = self.moved(target, truth);
                    stimulus
                }
            };
            let (agent, has_warned) = self.reaction(state.agents[who], stimulus);
            target.agents[who] = agent;
            target.is_told |= has_warned && self.is_blocked(target.truth);
            edges.push(self.edge(action, target));
        }
    }

    fn is_scripted(&self) -> bool {
        self.freedom == Freedom::Scripted
    }

    fn allows(&self, fault: FaultKind) -> bool {
        self.is_scripted() || self.world.faults.kinds.contains(&fault)
    }

    fn is_blocked(&self, truth: Id) -> bool {
        self.facts[truth as usize].goals.iter().any(|it| it.is_blocked)
    }

    fn edge(&self, action: Id, target: State) -> Edge {
        Edge { action, actor: self.actor_of[action as usize], target }
    }

    /// `state` with another truth, of which the watches have yet to tell.
    fn moved(&self, mut state: State, truth: Id) -> State {
        let [before, after] = [state.truth, truth].map(|it| self.facts[it as usize].news);
        let (changed, present) =
            (bits(|at| before[at] != after[at]), bits(|at| after[at].is_some()));
        for unheard in &mut state.unheard[..self.world.provisioners] {
            *unheard = (*unheard | changed) & present;
        }
        State { truth, is_told: state.is_told && self.is_blocked(truth), ..state }
    }

    fn admit(&mut self, mut truth: Truth) -> Id {
        truth.conclude();
        let (id, is_new) = self.truths.insert(truth);
        if is_new {
            let truth = self.truths.get(id);
            let news = std::array::from_fn(|at| {
                Some(self.stimuli.insert(Stimulus::Input(truth.news(at)?)).0)
            });
            let (breach, goals) = (truth.breach(self.world), truth.goals(self.world));
            self.facts.push(Facts { breach, goals, news, steps: None });
        }
        id
    }

    fn name(&mut self, action: Action) -> Id {
        let (id, is_new) = self.actions.insert(action);
        if is_new {
            let actor = self.actions.get(id).actor().map(|it| self.actors.insert(it).0);
            self.actor_of.push(actor.map(|it| it.try_into().expect("actors are few")));
        }
        id
    }

    fn steps(&mut self, id: Id) -> Rc<[(Id, Id)]> {
        if let Some(known) = &self.facts[id as usize].steps {
            return Rc::clone(known);
        }
        let truth = self.truths.get(id);
        let mut steps = truth.own_steps(self.world);
        for action in UserAction::VARIANTS {
            if self.is_scripted() || self.world.user.iter().flatten().any(|it| it == action) {
                let mut next = truth.clone();
                steps
                    .extend(next.obey(self.world, *action).map(|()| (Action::User(*action), next)));
            }
        }
        let steps = steps.into_iter().map(|(action, next)| (self.name(action), self.admit(next)));
        let steps: Rc<[_]> = steps.collect();
        Rc::clone(self.facts[id as usize].steps.insert(steps))
    }

    fn urges(&mut self, who: Who, id: Id) -> Rc<[Id]> {
        if let Some(known) = self.urges.get(&(who, id)) {
            return Rc::clone(known);
        }
        let agent = self.agents.get(id);
        let mut actions = Vec::from_iter((0..WATCHED.len()).map(|at| Action::Hear(who, at)));
        actions.extend(agent.timers.iter().map(|it| Action::Timer(who, it.clone())));
        for (subject, (_, call)) in &agent.running {
            let faults = CALL_FAULTS.into_iter().filter(|fault| {
                self.allows(*fault) && (*fault == FaultKind::FailedCall || !is_read(call))
            });
            let fates = [None].into_iter().chain(faults.map(Some));
            actions.extend(fates.map(|it| Action::Call(who, subject.clone(), call.clone(), it)));
        }
        actions.push(Action::Restart(who));
        let actions: Rc<[_]> = actions.into_iter().map(|it| self.name(it)).collect();
        self.urges.insert((who, id), Rc::clone(&actions));
        actions
    }

    fn effect(&mut self, truth: Id, action: Id) -> (Id, Id) {
        if let Some(known) = self.effects.get(&(truth, action)) {
            return *known;
        }
        let mut next = self.truths.get(truth).clone();
        let stimulus = if let Action::Call(_, subject, call, fault) = self.actions.get(action) {
            let timeout = Err(ErrorKind::Uncertain);
            let answer = match fault {
                None => next.answer(self.world, call),
                Some(FaultKind::LostReply) => {
                    let _ = next.answer(self.world, call);
                    timeout
                }
                Some(FaultKind::LateCall) => {
                    next.late.push(call.clone());
                    timeout
                }
                Some(FaultKind::FailedCall | FaultKind::CloudFailure) => timeout,
            };
            Stimulus::Answer(subject.clone(), answer)
        } else if let Action::Timer(_, subject) = self.actions.get(action) {
            Stimulus::Input(Input::Timer(subject.clone()))
        } else {
            unreachable!("only a call or a timer has an effect")
        };
        let effect = (self.admit(next), self.stimuli.insert(stimulus).0);
        self.effects.insert((truth, action), effect);
        effect
    }

    fn reaction(&mut self, agent: Id, stimulus: Id) -> (Id, bool) {
        *self.reactions.entry((agent, stimulus)).or_insert_with(|| {
            let mut next = self.agents.get(agent).clone();
            let has_warned = next.take(self.stimuli.get(stimulus).clone());
            (self.agents.insert(next).0, has_warned)
        })
    }
}

fn bits(has: impl Fn(usize) -> bool) -> Watched {
    (0..WATCHED.len()).map(|at| Watched::from(has(at)) << at).sum()
}

/// A read that is lost or late is just one that failed.
fn is_read(call: &Call) -> bool {
    matches!(
        call,
        Call::Cloud(CloudCall::Read(_) | CloudCall::FindTagged(..))
            | Call::ReadClaim(_)
            | Call::ReadVolume(_)
            | Call::ReadClass(_)
            | Call::ListNodes
    )
}
