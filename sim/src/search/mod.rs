//! Exhaustive breadth-first search, for safety and for liveness.
//!
//! It visits states in one fixed order, so a counterexample is a shortest one, and the same on
//! every run.

pub(crate) mod fairness;
pub(crate) mod reduction;
mod space;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use mountright_model::EffectKind;

use self::fairness::{Actor, Graph, Node};
pub(crate) use self::space::{ActionId, Edge, Interner, Packed, Space};
pub(crate) use self::tree::Tree;
use crate::action::{Action, Cost};
use crate::property::{Property, unmet_goals};
use crate::world::Reduction;

/// How many states are expanded between two calls of the supervisor.
const STRIDE: u32 = 4096;

/// Which steps a search follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Everything,
    /// Only those that are bound to happen: no user, no crash, no fault.
    Undisturbed,
}

/// When a search has found what it came for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Aim {
    /// At the first harm. [An omen](Property::is_omen) is none, so the search goes on to what it leads to.
    FirstHarm,
    /// Only at the end, with a way to break each property that can be broken.
    EveryProperty,
    Only(Property),
}

/// A way to break a property.
pub(crate) struct Trace {
    pub(crate) property: Property,
    /// From the start to the state that breaks it.
    pub(crate) stem: Vec<Edge>,
    /// For liveness, the fair cycle through that state. It is empty at a dead end.
    pub(crate) cycle: Vec<Edge>,
}

pub(crate) struct Findings<Reason> {
    pub(crate) states: usize,
    pub(crate) transitions: u64,
    /// The violation that ended the search, and then any omen that came before it.
    pub(crate) traces: Vec<Trace>,
    /// Why the search stopped with states unvisited and no harm found, if it did.
    pub(crate) cut_short: Option<Reason>,
    /// Whether each of the world's situations was reached.
    pub(crate) reached: Vec<bool>,
    /// The effects that were performed with a crash still to come.
    pub(crate) crashed_after: BTreeSet<EffectKind>,
    pub(crate) census: [(&'static str, usize); 4],
}

impl Tree<Packed> {
    /// The steps that first led to `node`. They are found again, since storing them costs memory.
    pub(crate) fn path_to(&self, space: &mut Space<'_>, scope: Scope, node: Node) -> Vec<Edge> {
        self.way_to(node)
            .windows(2)
            .flat_map(|pair| self.hop(space, pair[0], pair[1], |edge| scope.follows(edge.actor)))
            .collect()
    }

    /// The step from one node to the next, and the forced steps that follow it.
    fn hop(
        &self,
        space: &mut Space<'_>,
        from: Node,
        to: Node,
        suits: impl Fn(&Edge) -> bool,
    ) -> Vec<Edge> {
        let (mut edges, mut scratch) = (Vec::new(), Vec::new());
        space.successors(self.state(from), &mut edges);
        let mut hops = edges.into_iter().filter(suits).map(|edge| {
            Vec::from_iter(std::iter::successors(Some(edge), |last| {
                space.forced_step(last.target, &mut scratch)
            }))
        });
        let found = hops.find(|hop| hop.last().is_some_and(|last| last.target == self.state(to)));
        found.expect("transitions are pure")
    }
}

impl Scope {
    pub(crate) fn follows(self, actor: Option<Actor>) -> bool {
        self == Self::Everything || actor.is_some()
    }
}

struct Search<'s, 'a> {
    space: &'s mut Space<'a>,
    scope: Scope,
    aim: Aim,
    tree: Tree<Packed>,
    graph: Graph,
    transitions: u64,
    scratch: Vec<Edge>,
    /// The first state to break each property, in the order found.
    broken: Vec<(Property, Node)>,
    /// The situations reached at all, and those reached with a crash still to come.
    situations: (u8, u8),
    /// By action: itself, if it was taken with a crash still to come.
    before_crash: Vec<Option<ActionId>>,
}

/// Searches all that can follow `start`. `supervise` is told now and then how many states there
/// are, and may stop the search.
pub(crate) fn search<Reason>(
    space: &mut Space<'_>,
    start: Packed,
    scope: Scope,
    aim: Aim,
    mut supervise: impl FnMut(usize) -> ControlFlow<Reason>,
) -> Findings<Reason> {
    let (graph, scratch, broken, before_crash) = Default::default();
    let tree = Tree::new(start);
    let mut search = Search {
        space,
        scope,
        aim,
        tree,
        graph,
        transitions: 0,
        scratch,
        broken,
        situations: (0, 0),
        before_crash,
    };
    search.judge(start, 0);
    let (mut edges, mut node, mut cut_short) = (Vec::new(), 0, None);
    while !search.is_done()
        && cut_short.is_none()
        && let Some(state) = search.tree.get(node)
    {
        search.expand(state, node, &mut edges);
        node += 1;
        // Small searches are supervised at every state, so that small limits hold too.
        if (node < STRIDE || node % STRIDE == 0) && search.tree.get(node).is_some() {
            cut_short = supervise(search.tree.len()).break_value();
        }
    }
    search.conclude(cut_short)
}

impl Search<'_, '_> {
    fn is_done(&self) -> bool {
        self.broken.iter().any(|(property, _)| match self.aim {
            Aim::FirstHarm => !property.is_omen(),
            Aim::EveryProperty => false,
            Aim::Only(wanted) => *property == wanted,
        })
    }

    fn expand(&mut self, state: Packed, node: Node, edges: &mut Vec<Edge>) {
        self.space.successors(state, edges);
        // A reduced search leaves out the crash between two steps that change nothing.
        let may_crash = state.budget.covers(Cost::Crash) && self.space.reduction == Reduction::Off;
        let scope = self.scope;
        for edge in edges.iter().filter(|edge| scope.follows(edge.actor)) {
            self.transitions += 1;
            let mut next = edge.target;
            while let Some(forced) = self.space.forced_step(next, &mut self.scratch) {
                next = forced.target;
            }
            let (target, is_new) = self.tree.add(next, node);
            if is_new {
                self.judge(next, target);
            }
            let Some(actor) = edge.actor else { continue };
            self.graph.push_edge(actor, target);
            if may_crash {
                if self.before_crash.len() <= edge.action.index() {
                    self.before_crash.resize(edge.action.index() + 1, None);
                }
                self.before_crash[edge.action.index()] = Some(edge.action);
            }
        }
        self.graph.end_node();
    }

    fn judge(&mut self, state: Packed, node: Node) {
        let verdict = self.space.verdict(state);
        self.situations.0 |= verdict.situations;
        if state.budget.covers(Cost::Crash) {
            self.situations.1 |= verdict.situations;
        }
        if verdict.broken.is_empty() || self.is_done() {
            return;
        }
        for property in verdict.broken.iter() {
            if self.broken.iter().all(|(known, _)| *known != property) {
                self.broken.push((property, node));
            }
        }
    }

    /// For each goal, the nearest state that misses it and that a fair run can come back to for
    /// ever. The nearest of all comes first.
    fn missed_goals(&mut self) -> Vec<Trace> {
        let mut nearest = BTreeMap::<Property, (Node, Vec<Node>)>::new();
        let wants_one = self.aim == Aim::FirstHarm;
        self.graph.for_each_resting_place(|nodes| {
            for &node in nodes {
                if wants_one && nearest.values().any(|(best, _)| *best < node) {
                    return;
                }
                let state = self.space.unpack(self.tree.state(node));
                for (property, _) in unmet_goals(self.space.setting, &state) {
                    if nearest.get(&property).is_none_or(|(best, _)| node < *best) {
                        nearest.insert(property, (node, nodes.to_vec()));
                    }
                }
            }
        });
        let mut found = Vec::from_iter(nearest);
        found.sort_by_key(|(_, (node, _))| *node);
        found.truncate(if wants_one { 1 } else { usize::MAX });
        found
            .into_iter()
            .map(|(property, (node, nodes))| self.lasso(property, node, &nodes))
            .collect()
    }

    fn lasso(&mut self, property: Property, node: Node, resting_place: &[Node]) -> Trace {
        let mut at = node;
        let cycle =
            self.graph.fair_cycle(resting_place, node).into_iter().flat_map(|(actor, to)| {
                self.tree.hop(self.space, std::mem::replace(&mut at, to), to, |edge| {
                    edge.actor == Some(actor)
                })
            });
        let cycle = cycle.collect();
        Trace { property, stem: self.tree.path_to(self.space, self.scope, node), cycle }
    }

    fn conclude<Reason>(mut self, cut_short: Option<Reason>) -> Findings<Reason> {
        let cut_short = cut_short.filter(|_| !self.is_done());
        let is_complete = !self.is_done() && cut_short.is_none();
        let mut traces = if is_complete { self.missed_goals() } else { Vec::new() };
        self.broken.sort_by_key(|(property, _)| (property.is_omen(), *property));
        for &(property, node) in &self.broken {
            traces.push(Trace {
                property,
                stem: self.tree.path_to(self.space, self.scope, node),
                cycle: Vec::new(),
            });
        }

        let situations = self.space.setting.situations.iter().enumerate();
        let reached = situations.map(|(at, situation)| {
            (if situation.needs_crash { self.situations.1 } else { self.situations.0 }) & 1 << at
                != 0
        });
        let actions = self.before_crash.iter().flatten().map(|id| self.space.action(*id));
        let effects = actions.filter_map(|action| {
            if let Action::Effect(_, kind, None) = action { Some(*kind) } else { None }
        });
        Findings {
            states: self.tree.len(),
            transitions: self.transitions,
            traces,
            cut_short,
            reached: reached.collect(),
            crashed_after: effects.collect(),
            census: self.space.census(),
        }
    }
}
