//! The cached model: the same transitions as [`State::successors`], over interned parts.
//!
//! A state is a few integers. Each mover's moves, and each verdict, are computed once for each
//! combination of the parts that they read.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use indexmap::IndexSet;

use super::reduction::Bookkeeping;
use crate::action::{Action, Actor, Cost};
use crate::agent::{Agent, Running};
use crate::claims::Claims;
use crate::cluster::Cluster;
use crate::focus::Focus;
use crate::host::Host;
use crate::moves::{Budget, Move, Mover, Parts, Reads, Turnover, View};
use crate::property::{Facts, Properties, overlap};
use crate::setting::Setting;
use crate::state::State;
use crate::world::Reduction;

type Id = u32;
/// Stands for a part that is not read, or not changed.
const NONE: Id = Id::MAX;

/// Gives each distinct value a small number.
pub(crate) struct Interner<T>(IndexSet<T, FixedState>);

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self(IndexSet::default())
    }
}

impl<T: Eq + Hash> Interner<T> {
    /// The value's number, and whether it is new.
    pub(crate) fn insert(&mut self, value: T) -> (Id, bool) {
        let (index, is_new) = self.0.insert_full(value);
        (Id::try_from(index).expect("searches stop well before 2^32 states"), is_new)
    }

    pub(crate) fn get(&self, id: Id) -> &T {
        &self.0[id as usize]
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }
}

/// A [`State`], by the numbers of its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Packed {
    agent: Id,
    running: Id,
    host: Id,
    cluster: Id,
    pub(crate) budget: Budget,
}

/// Field by field, hashing takes a seventh of a search.
#[inline]
fn hash_at_once(ids: [Id; 4], rest: u32, hasher: &mut impl Hasher) {
    hasher.write_u128(ids.into_iter().fold(0, |all, id| all << Id::BITS | u128::from(id)));
    hasher.write_u32(rest);
}

impl Hash for Packed {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let Self { agent, running, host, cluster, budget } = *self;
        hash_at_once([agent, running, host, cluster], budget.number(), hasher);
    }
}

impl Packed {
    pub(crate) fn with_budget(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }
}

/// An [`Action`], by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ActionId(Id);

impl ActionId {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub(crate) action: ActionId,
    /// The number of its [`Actor`], if it is bound to happen.
    pub(crate) actor: Option<u16>,
    pub(crate) target: Packed,
}

/// What is true of a state.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Verdict {
    pub(super) broken: Properties,
    /// A bit for each of the world's situations whose condition holds.
    pub(super) situations: u8,
}

/// A mover, and the parts that it reads.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Key {
    mover: Mover,
    budget: Budget,
    operation: Id,
    /// The agent, or its claims.
    engine: Id,
    host: Id,
    cluster: Id,
}

impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let Self { mover, budget, operation, engine, host, cluster } = *self;
        hash_at_once(
            [operation, engine, host, cluster],
            budget.number() << 8 | mover as u32,
            hasher,
        );
    }
}

/// A [`Move`], by numbers.
#[derive(Clone, Copy)]
struct Delta {
    action: ActionId,
    agent: Id,
    host: Id,
    cluster: Id,
    running: Id,
}

#[derive(Default)]
struct Tables {
    agents: Interner<Arc<Agent>>,
    claims: Interner<Claims>,
    claims_of_agent: Vec<Id>,
    hosts: Interner<Arc<Host>>,
    clusters: Interner<Arc<Cluster>>,
    operations: Interner<Running>,
    reads_of_operation: Vec<Reads>,
    bookkeeping_of_operation: Vec<Option<Bookkeeping>>,
    lists: Interner<Box<[Id]>>,
    overlaps_of_list: Vec<Properties>,
    actions: Interner<Action>,
    actors: Interner<Actor>,
    nature_of_action: Vec<(Cost, Option<u16>)>,
}

pub(crate) struct Space<'a> {
    pub(crate) setting: &'a Setting,
    pub(super) reduction: Reduction,
    tables: Tables,
    /// The agent and the operations of a process that has just started.
    boot: (Id, Id),
    moves: HashMap<Key, Range<Id>>,
    deltas: Vec<Delta>,
    /// A list of operations, less one and plus some.
    splices: HashMap<(Id, Id, Id), Id>,
    /// In a world with a cleaner, what an action that starts or ends a process makes of an agent,
    /// and the operations that begin.
    turnovers: HashMap<(ActionId, Id), (Id, Id)>,
    verdicts: HashMap<(Id, Id, Id), Verdict>,
}

impl Tables {
    fn agent(&mut self, setting: &Setting, agent: Arc<Agent>) -> Id {
        let (id, is_new) = self.agents.insert(agent);
        if is_new {
            let claims = self.agents.get(id).claims(setting);
            self.claims_of_agent.push(self.claims.insert(claims).0);
        }
        id
    }

    fn operations(&mut self, setting: &Setting, running: Vec<Running>) -> Id {
        let mut intern = |running| {
            let (id, is_new) = self.operations.insert(running);
            if is_new {
                let running = self.operations.get(id);
                self.reads_of_operation.push(Mover::Operation.reads(Some(running)));
                self.bookkeeping_of_operation.push(Bookkeeping::of(running));
            }
            id
        };
        let ids = running.into_iter().map(&mut intern).collect();
        self.list(setting, ids)
    }

    fn list(&mut self, setting: &Setting, mut ids: Vec<Id>) -> Id {
        ids.sort_by_key(|id| self.operations.get(*id).key());
        let (list, is_new) = self.lists.insert(ids.into());
        if is_new {
            let running: Vec<_> =
                self.lists.get(list).iter().map(|id| self.operations.get(*id)).collect();
            self.overlaps_of_list.push(Properties::of(overlap(setting, &running)));
        }
        list
    }

    fn action(&mut self, action: Action) -> ActionId {
        let (id, is_new) = self.actions.insert(action);
        if is_new {
            let action = self.actions.get(id);
            let actor = action.actor().map(|actor| self.actors.insert(actor).0);
            let actor =
                actor.map(|actor| u16::try_from(actor).expect("a few for each pod and volume"));
            self.nature_of_action.push((action.cost(), actor));
        }
        ActionId(id)
    }

    fn delta(&mut self, setting: &Setting, step: Move) -> Delta {
        Delta {
            action: self.action(step.action),
            agent: step.agent.map_or(NONE, |agent| self.agent(setting, agent)),
            host: step.host.map_or(NONE, |host| self.hosts.insert(host).0),
            cluster: step.cluster.map_or(NONE, |cluster| self.clusters.insert(cluster).0),
            running: if step.running.is_empty() {
                NONE
            } else {
                self.operations(setting, step.running)
            },
        }
    }

    fn parts(&self, state: Packed) -> Parts<'_> {
        Parts {
            agent: self.agents.get(state.agent),
            claims: self.claims.get(self.claims_of_agent[state.agent as usize]),
            host: self.hosts.get(state.host),
            cluster: self.clusters.get(state.cluster),
        }
    }
}

impl<'a> Space<'a> {
    pub(crate) fn new(setting: &'a Setting) -> Self {
        Self::reduced(setting, Reduction::Off)
    }

    pub(crate) fn reduced(setting: &'a Setting, reduction: Reduction) -> Self {
        let mut tables = Tables::default();
        let (agent, running) = Agent::boot(setting);
        let boot = (tables.agent(setting, Arc::new(agent)), tables.operations(setting, running));
        let (moves, deltas, splices, turnovers, verdicts) = Default::default();
        Self { setting, reduction, tables, boot, moves, deltas, splices, turnovers, verdicts }
    }

    pub(crate) fn pack(&mut self, state: &State) -> Packed {
        Packed {
            agent: self.tables.agent(self.setting, state.agent.clone()),
            running: self.tables.operations(self.setting, state.running.clone()),
            host: self.tables.hosts.insert(state.host.clone()).0,
            cluster: self.tables.clusters.insert(state.cluster.clone()).0,
            budget: state.budget,
        }
    }

    pub(crate) fn unpack(&self, state: Packed) -> State {
        let tables = &self.tables;
        State {
            agent: tables.agents.get(state.agent).clone(),
            running: tables
                .lists
                .get(state.running)
                .iter()
                .map(|id| tables.operations.get(*id).clone())
                .collect(),
            host: tables.hosts.get(state.host).clone(),
            cluster: tables.clusters.get(state.cluster).clone(),
            budget: state.budget,
        }
    }

    /// A step that the plain model has taken.
    pub(crate) fn edge_to(&mut self, action: Action, target: &State) -> Edge {
        let action = self.tables.action(action);
        let (_, actor) = self.tables.nature_of_action[action.index()];
        Edge { action, actor, target: self.pack(target) }
    }

    pub(crate) fn action(&self, id: ActionId) -> &Action {
        self.tables.actions.get(id.0)
    }

    pub(crate) fn facts(&self, state: Packed) -> Facts<'_> {
        let Parts { claims, host, cluster, .. } = self.tables.parts(state);
        Facts { setting: self.setting, claims, host, cluster }
    }

    /// How many distinct values each part has taken, which says what makes a search large.
    pub(super) fn census(&self) -> [(&'static str, usize); 4] {
        let Tables { agents, operations, hosts, clusters, .. } = &self.tables;
        [
            ("reconciler", agents.len()),
            ("operation", operations.len()),
            ("host", hosts.len()),
            ("cluster", clusters.len()),
        ]
    }

    /// Replaces `edges` with everything that can happen next.
    pub(crate) fn successors(&mut self, state: Packed, edges: &mut Vec<Edge>) {
        edges.clear();
        for at in 0..self.tables.lists.get(state.running).len() {
            let operation = self.tables.lists.get(state.running)[at];
            let reads = self.tables.reads_of_operation[operation as usize];
            let own = edges.len();
            self.follow(state, Mover::Operation, operation, reads, edges);
            if self.goes_first(state, operation, edges.get(own)) {
                edges.drain(..own);
                return;
            }
        }
        for &mover in Mover::standing(self.setting) {
            self.follow(state, mover, NONE, mover.reads(None), edges);
        }
    }

    /// The one thing that can happen next, if the reduction leaves no choice and there is nothing
    /// to report about `state`. A search steps through such states without keeping them.
    pub(super) fn forced_step(&mut self, state: Packed, scratch: &mut Vec<Edge>) -> Option<Edge> {
        if self.reduction == Reduction::Off {
            return None;
        }
        for at in 0..self.tables.lists.get(state.running).len() {
            let operation = self.tables.lists.get(state.running)[at];
            if self.tables.bookkeeping_of_operation[operation as usize].is_none() {
                continue;
            }
            scratch.clear();
            self.follow(
                state,
                Mover::Operation,
                operation,
                self.tables.reads_of_operation[operation as usize],
                scratch,
            );
            if self.goes_first(state, operation, scratch.first()) {
                let [step] = scratch[..] else { return None };
                let is_uneventful = step.target.host == state.host
                    || self.verdict(state) == self.verdict(step.target);
                return is_uneventful.then_some(step);
            }
        }
        None
    }

    /// `step` is the operation's first move, which is the one without a fault.
    fn goes_first(&self, state: Packed, operation: Id, step: Option<&Edge>) -> bool {
        let bookkeeping = &self.tables.bookkeeping_of_operation[operation as usize];
        let (Reduction::BookkeepingFirst, Some(bookkeeping), Some(step)) =
            (self.reduction, bookkeeping, step)
        else {
            return false;
        };
        (step.target.host == state.host || !state.budget.covers(Cost::Crash))
            && !self
                .tables
                .hosts
                .get(state.host)
                .late_calls
                .iter()
                .any(|call| bookkeeping.races_with(call))
    }

    fn follow(
        &mut self,
        state: Packed,
        mover: Mover,
        operation: Id,
        reads: Reads,
        edges: &mut Vec<Edge>,
    ) {
        let read = |is_read, id| if is_read { id } else { NONE };
        let claims = read(reads.claims, self.tables.claims_of_agent[state.agent as usize]);
        let key = Key {
            mover,
            budget: state.budget,
            operation,
            engine: if reads.agent { state.agent } else { claims },
            host: read(reads.host, state.host),
            cluster: read(reads.cluster, state.cluster),
        };
        let known = self.moves.get(&key).cloned();
        for at in known.unwrap_or_else(|| self.compute(state, key, reads)) {
            let delta = self.deltas[at as usize];
            edges.push(self.apply(state, operation, delta));
        }
    }

    #[cold]
    fn compute(&mut self, state: Packed, key: Key, reads: Reads) -> Range<Id> {
        let running = (key.operation != NONE).then(|| self.tables.operations.get(key.operation));
        let view = View::new(self.setting, self.tables.parts(state), running, state.budget, reads);
        let moves: Vec<_> =
            key.mover.actions(&view).into_iter().map(|it| view.preview(it)).collect();
        let end_of =
            |deltas: &Vec<Delta>| Id::try_from(deltas.len()).expect("fewer moves than states");
        let start = end_of(&self.deltas);
        self.deltas.extend(moves.into_iter().map(|step| self.tables.delta(self.setting, step)));
        let range = start..end_of(&self.deltas);
        self.moves.insert(key, range.clone());
        range
    }

    fn apply(&mut self, state: Packed, moved: Id, delta: Delta) -> Edge {
        let (cost, actor) = self.tables.nature_of_action[delta.action.index()];
        let or = |new, old| if new == NONE { old } else { new };
        let turnover = self.setting.world.cleaner.and_then(|_| self.turn_over(state, delta.action));
        let (agent, running) = turnover.unwrap_or_else(|| match cost {
            Cost::Crash => self.boot,
            Cost::Free | Cost::Fault => {
                (or(delta.agent, state.agent), self.splice(state.running, moved, delta.running))
            }
        });
        let (host, cluster) = (or(delta.host, state.host), or(delta.cluster, state.cluster));
        let target = Packed { agent, running, host, cluster, budget: state.budget.after(cost) };
        Edge { action: delta.action, actor, target }
    }

    fn turn_over(&mut self, state: Packed, action: ActionId) -> Option<(Id, Id)> {
        let (setting, turnover) = (self.setting, Turnover::of(self.setting, self.action(action))?);
        let tables = &mut self.tables;
        let (agent, started) = *self.turnovers.entry((action, state.agent)).or_insert_with(|| {
            let (agent, started) = turnover.apply(setting, tables.agents.get(state.agent));
            (tables.agent(setting, Arc::new(agent)), tables.operations(setting, started))
        });
        let is_spared = |id: &&Id| turnover.spares(tables.operations.get(**id).by);
        let spared = tables.lists.get(state.running).iter().filter(is_spared);
        let running = spared.chain(tables.lists.get(started)).copied().collect();
        Some((agent, tables.list(setting, running)))
    }

    fn splice(&mut self, list: Id, removed: Id, added: Id) -> Id {
        if (removed, added) == (NONE, NONE) {
            return list;
        }
        *self.splices.entry((list, removed, added)).or_insert_with(|| {
            let mut ids: Vec<Id> =
                self.tables.lists.get(list).iter().copied().filter(|id| *id != removed).collect();
            if added != NONE {
                ids.extend(self.tables.lists.get(added));
            }
            self.tables.list(self.setting, ids)
        })
    }

    pub(super) fn verdict(&mut self, state: Packed) -> Verdict {
        let key = (self.tables.claims_of_agent[state.agent as usize], state.host, state.cluster);
        let verdict = self.verdicts.get(&key).copied().unwrap_or_else(|| {
            let facts = self.facts(state);
            let situations = self.setting.situations.iter().enumerate();
            let holding = situations.filter(|(_, situation)| situation.condition.holds(facts));
            let situations = holding.fold(0, |bits, (at, _)| bits | 1 << at);
            let verdict =
                Verdict { broken: Properties::of(facts.breaches(Focus::All)), situations };
            self.verdicts.insert(key, verdict);
            verdict
        });
        let overlaps = self.tables.overlaps_of_list[state.running as usize];
        Verdict { broken: verdict.broken.union(overlaps), ..verdict }
    }
}
