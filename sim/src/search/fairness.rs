//! Where a world can stay for ever on a weakly fair schedule.
//!
//! The graph holds only the steps that are bound to happen, each labelled with its actor. A run may
//! stay in a strongly connected component if every actor either moves inside it or is disabled
//! somewhere in it. A dead end is the smallest such component.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::iter::Copied;
use std::ops::Range;
use std::slice;

use petgraph::algo::TarjanScc;
use petgraph::visit::{GraphBase, IntoNeighbors, IntoNodeIdentifiers, NodeIndexable};

pub(crate) type Node = u32;
pub(crate) type Actor = u16;

/// Edges in compressed rows, six bytes each, added node by node.
#[derive(Default)]
pub(crate) struct Graph {
    row_ends: Vec<u32>,
    targets: Vec<Node>,
    actors: Vec<Actor>,
}

impl Graph {
    /// Adds an edge from the node that is being described.
    pub(crate) fn push_edge(&mut self, actor: Actor, target: Node) {
        self.targets.push(target);
        self.actors.push(actor);
    }

    /// Ends the description of one node, and begins the next.
    pub(crate) fn end_node(&mut self) {
        self.row_ends.push(u32::try_from(self.targets.len()).expect("fewer than 2^32 edges"));
    }

    fn row(&self, node: Node) -> Range<usize> {
        let start = node.checked_sub(1).map_or(0, |before| self.row_ends[before as usize]);
        start as usize..self.row_ends[node as usize] as usize
    }

    fn edges(&self, node: Node) -> impl Iterator<Item = (Actor, Node)> {
        self.row(node).map(|at| (self.actors[at], self.targets[at]))
    }

    fn is_enabled(&self, actor: Actor, node: Node) -> bool {
        self.actors[self.row(node)].contains(&actor)
    }

    /// Calls `visit` with each component in which a fair run can stay, sorted.
    pub(crate) fn for_each_resting_place(&self, mut visit: impl FnMut(&[Node])) {
        TarjanScc::new().run(self, |component| match *component {
            // By far the most common: one state that something is bound to leave.
            [node]
                if self
                    .edges(node)
                    .any(|(actor, _)| !self.edges(node).any(|edge| edge == (actor, node))) => {}
            _ => {
                let mut nodes = component.to_vec();
                nodes.sort_unstable();
                if self.is_fair(&nodes) {
                    visit(&nodes);
                }
            }
        });
    }

    fn is_fair(&self, nodes: &[Node]) -> bool {
        let inside = |node: Node| nodes.binary_search(&node).is_ok();
        // An actor that is not enabled in the first state is excused already.
        self.edges(nodes[0]).all(|(actor, _)| {
            nodes.iter().any(|&node| {
                !self.is_enabled(actor, node)
                    || self.edges(node).any(|(by, to)| by == actor && inside(to))
            })
        })
    }

    /// A fair cycle from `start` back to it, within the resting place `nodes`. It is empty for a
    /// dead end.
    pub(crate) fn fair_cycle(&self, nodes: &[Node], start: Node) -> Vec<(Actor, Node)> {
        let mut cycle: Vec<(Actor, Node)> = Vec::new();
        let owed: BTreeSet<Actor> = self.edges(start).map(|(actor, _)| actor).collect();
        let end_of = |cycle: &[(Actor, Node)]| cycle.last().map_or(start, |(_, node)| *node);
        for actor in owed {
            let pays = |(by, to): (Actor, Node)| by == actor || !self.is_enabled(actor, to);
            if !cycle.iter().copied().any(pays) {
                cycle.extend(self.path(nodes, end_of(&cycle), pays));
            }
        }
        if end_of(&cycle) != start {
            cycle.extend(self.path(nodes, end_of(&cycle), |(_, to)| to == start));
        }
        cycle
    }

    /// A shortest path within `nodes` whose last edge satisfies `is_last`.
    fn path(
        &self,
        nodes: &[Node],
        from: Node,
        is_last: impl Fn((Actor, Node)) -> bool,
    ) -> Vec<(Actor, Node)> {
        let mut came_by = BTreeMap::<Node, (Actor, Node)>::new();
        let mut queue = VecDeque::from([from]);
        while let Some(node) = queue.pop_front() {
            for (actor, to) in self.edges(node).filter(|(_, to)| nodes.binary_search(to).is_ok()) {
                if is_last((actor, to)) {
                    let mut path = vec![(actor, to)];
                    let mut at = node;
                    while let Some(&(actor, before)) = came_by.get(&at) {
                        path.push((actor, at));
                        at = before;
                    }
                    path.reverse();
                    return path;
                }
                if to != from && !came_by.contains_key(&to) {
                    came_by.insert(to, (actor, node));
                    queue.push_back(to);
                }
            }
        }
        unreachable!("the component is fair and strongly connected")
    }
}

impl GraphBase for Graph {
    type EdgeId = usize;
    type NodeId = Node;
}

impl NodeIndexable for Graph {
    fn node_bound(&self) -> usize {
        self.row_ends.len()
    }

    fn to_index(&self, node: Node) -> usize {
        node as usize
    }

    fn from_index(&self, index: usize) -> Node {
        Node::try_from(index).expect("an index of this graph")
    }
}

impl IntoNodeIdentifiers for &Graph {
    type NodeIdentifiers = Range<Node>;

    fn node_identifiers(self) -> Range<Node> {
        0..self.from_index(self.node_bound())
    }
}

impl<'a> IntoNeighbors for &'a Graph {
    type Neighbors = Copied<slice::Iter<'a, Node>>;

    fn neighbors(self, node: Node) -> Self::Neighbors {
        self.targets[self.row(node)].iter().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: Actor = 0;
    const B: Actor = 1;
    const C: Actor = 2;

    fn graph(rows: &[&[(Actor, Node)]]) -> Graph {
        let mut graph = Graph::default();
        for row in rows {
            row.iter().for_each(|(actor, to)| graph.push_edge(*actor, *to));
            graph.end_node();
        }
        graph
    }

    fn resting_places(graph: &Graph) -> Vec<Vec<Node>> {
        let mut places = Vec::new();
        graph.for_each_resting_place(|nodes| places.push(nodes.to_vec()));
        places.sort();
        places
    }

    #[test]
    fn a_livelock_is_a_resting_place() {
        let graph = graph(&[&[(A, 1)], &[(A, 2)], &[(B, 1)]]);
        assert_eq!(resting_places(&graph), [[1, 2]]);
        assert_eq!(graph.fair_cycle(&[1, 2], 1), [(A, 2), (B, 1)]);
    }

    #[test]
    fn two_paths_that_join_are_no_cycle() {
        let graph = graph(&[&[(A, 1), (B, 2)], &[(B, 3)], &[(A, 3)], &[]]);
        assert_eq!(resting_places(&graph), [[3]]);
        assert_eq!(graph.fair_cycle(&[3], 3), []);
    }

    #[test]
    fn a_cycle_that_starves_an_enabled_actor_is_not_reported() {
        let graph = graph(&[&[(A, 1), (B, 2)], &[(A, 0), (B, 2)], &[]]);
        assert_eq!(resting_places(&graph), [[2]]);
    }

    #[test]
    fn an_actor_that_is_enabled_only_now_and_then_may_be_passed_over() {
        let graph = graph(&[&[(A, 1), (B, 2)], &[(A, 0)], &[]]);
        assert_eq!(resting_places(&graph), [vec![0, 1], vec![2]]);
    }

    #[test]
    fn a_self_loop_is_fair_only_if_nobody_else_can_leave() {
        assert_eq!(resting_places(&graph(&[&[(A, 0)]])), [[0]]);
        assert_eq!(resting_places(&graph(&[&[(A, 0), (B, 1)], &[]])), [[1]]);
    }

    #[test]
    fn a_lasso_gives_every_actor_its_turn() {
        // Going round 0 and 1 alone would starve C, which is enabled in both.
        let graph = graph(&[&[(A, 1), (C, 2)], &[(A, 0), (C, 2)], &[(B, 0), (A, 2)]]);
        assert_eq!(graph.fair_cycle(&[0, 1, 2], 0), [(A, 1), (C, 2), (B, 0)]);
    }
}
