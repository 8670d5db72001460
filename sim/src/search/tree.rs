//! The states that a breadth-first search has seen, and the way to each.

use std::hash::Hash;

use super::Interner;
use super::fairness::Node;

/// They are numbered from 0, in the order of their distance from the first.
pub(crate) struct Tree<S> {
    states: Interner<S>,
    parents: Vec<Node>,
}

impl<S: Copy + Eq + Hash> Tree<S> {
    pub(crate) fn new(start: S) -> Self {
        let mut tree = Self { states: Interner::default(), parents: Vec::new() };
        tree.add(start, 0);
        tree
    }

    /// Returns the state's node, and whether it is new.
    pub(crate) fn add(&mut self, state: S, parent: Node) -> (Node, bool) {
        let (node, is_new) = self.states.insert(state);
        if is_new {
            self.parents.push(parent);
        }
        (node, is_new)
    }

    pub(crate) fn len(&self) -> usize {
        self.states.len()
    }

    pub(crate) fn state(&self, node: Node) -> S {
        *self.states.get(node)
    }

    pub(crate) fn get(&self, node: Node) -> Option<S> {
        ((node as usize) < self.len()).then(|| self.state(node))
    }

    /// The nodes from the first to `node`, by which it was first reached.
    pub(crate) fn way_to(&self, node: Node) -> Vec<Node> {
        let up = |node: &Node| (*node != 0).then(|| self.parents[*node as usize]);
        let mut nodes: Vec<Node> = std::iter::successors(Some(node), up).collect();
        nodes.reverse();
        nodes
    }
}
