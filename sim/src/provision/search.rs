//! Breadth-first search in one fixed order, for safety and then for liveness.

use std::ops::ControlFlow;

use super::space::{Edge, Space, State};
use crate::property::Breach;
use crate::search::fairness::{Graph, Node};
use crate::search::{Scope, Tree};

pub(super) struct Search {
    scope: Scope,
    tree: Tree<State>,
    expanded: Node,
    graph: Graph,
    pub(super) transitions: u64,
}

/// A shortest way to where a search ended.
pub(super) struct Ending {
    /// What is wrong there. If nothing is, it is the nearest state that a fair run can rest in.
    pub(super) breach: Option<Breach>,
    pub(super) stem: Vec<Edge>,
    /// For a goal that is missed, the fair cycle through that state.
    pub(super) cycle: Vec<Edge>,
}

impl Search {
    pub(super) fn new(start: State, scope: Scope) -> Self {
        Self { scope, tree: Tree::new(start), expanded: 0, graph: Graph::default(), transitions: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.tree.len()
    }

    /// Shows `visit` each state with all its steps and the number of states so far, until it
    /// breaks off. Returns the way to that state.
    pub(super) fn grow<T>(
        &mut self,
        space: &mut Space<'_>,
        mut visit: impl FnMut(&Space<'_>, State, &[Edge], usize) -> ControlFlow<T>,
    ) -> Option<(T, Vec<Edge>)> {
        while let Some(state) = self.tree.get(self.expanded) {
            let node = self.expanded;
            let edges = space.successors(state);
            if let ControlFlow::Break(value) = visit(space, state, &edges, self.len()) {
                return Some((value, self.path_to(space, node)));
            }
            for edge in edges {
                if self.scope.follows(edge.actor) {
                    self.transitions += 1;
                    let (target, _) = self.tree.add(edge.target, node);
                    edge.actor.into_iter().for_each(|actor| self.graph.push_edge(actor, target));
                }
            }
            self.graph.end_node();
            self.expanded += 1;
        }
        None
    }

    /// Searches until a property breaks, or `supervise` stops it, or nothing is left.
    pub(super) fn run<Reason>(
        &mut self,
        space: &mut Space<'_>,
        mut supervise: impl FnMut(&Space<'_>, State, usize) -> ControlFlow<Reason>,
    ) -> Result<Ending, Reason> {
        let stopped = self.grow(space, |space, state, _, count| match space.breach(state) {
            Some(breach) => ControlFlow::Break(Ok(breach.clone())),
            None => supervise(space, state, count).map_break(Err),
        });
        match stopped {
            Some((found, stem)) => Ok(Ending { breach: Some(found?), stem, cycle: Vec::new() }),
            None => Ok(self.rest(space)),
        }
    }

    /// The nearest resting place that misses a goal, or else the nearest of all.
    fn rest(&self, space: &mut Space<'_>) -> Ending {
        let (mut nearest, mut worst) = (Node::MAX, None::<(Node, Breach, Vec<Node>)>);
        self.graph.for_each_resting_place(|nodes| {
            nearest = nearest.min(nodes[0]);
            let nearer = nodes.iter().take_while(|it| worst.as_ref().is_none_or(|w| **it < w.0));
            let mut missed =
                nearer.filter_map(|it| Some((*it, space.missed_goal(self.tree.state(*it))?)));
            if let Some((node, breach)) = missed.next() {
                worst = Some((node, breach, nodes.to_vec()));
            }
        });
        let Some((node, breach, nodes)) = worst else {
            return Ending { breach: None, stem: self.path_to(space, nearest), cycle: Vec::new() };
        };
        let mut at = node;
        let cycle = self.graph.fair_cycle(&nodes, node).into_iter().map(|(actor, to)| {
            self.hop(space, std::mem::replace(&mut at, to), to, |it| it.actor == Some(actor))
        });
        let cycle = cycle.collect();
        Ending { breach: Some(breach), stem: self.path_to(space, node), cycle }
    }

    fn path_to(&self, space: &mut Space<'_>, node: Node) -> Vec<Edge> {
        let follows = |edge: &Edge| self.scope.follows(edge.actor);
        let nodes = self.tree.way_to(node);
        nodes.windows(2).map(|it| self.hop(space, it[0], it[1], follows)).collect()
    }

    fn hop(
        &self,
        space: &mut Space<'_>,
        from: Node,
        to: Node,
        suits: impl Fn(&Edge) -> bool,
    ) -> Edge {
        let mut edges = space.successors(self.tree.state(from)).into_iter().filter(suits);
        edges.find(|it| it.target == self.tree.state(to)).expect("transitions are pure")
    }
}
