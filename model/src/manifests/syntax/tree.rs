//! A document as a tree, built within limits.

use alloc::rc::Rc;

use crate::manifests::error::Flaw;
use crate::manifests::prelude::*;

/// Bounds every recursion over a tree.
const MAX_DEPTH: usize = 100;
const MAX_VALUES: usize = 4_000_000;
/// How much a file's aliases may stand for, all together.
const MAX_ALIASED_MIB: usize = 32;
/// What a key or a value counts as, beyond its text.
const VALUE_BYTES: usize = 64;

const NOT_AN_OBJECT: &str = "expected a Kubernetes object, found plain text: \
                             write `key: value`, with an ordinary space, and comments after `#`";

/// A value and the line on which it starts. Clones share their content.
#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) line: usize,
    pub(crate) value: Value,
}

#[derive(Clone)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(Rc<str>),
    List(Rc<[Node]>),
    /// Entries as written, so a key may repeat.
    Map(Rc<[Entry]>),
    /// The key `<<`, which a finished map no longer has.
    Merge,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) key: Rc<str>,
    pub(crate) line: usize,
    pub(crate) node: Node,
}

impl Node {
    /// The entries of a map. Anything else has none.
    pub(crate) fn entries(&self) -> &[Entry] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    /// The items of a list. Anything else has none.
    pub(crate) fn items(&self) -> &[Node] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    /// The value of `key`, unless it is absent or null.
    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        let entry = self.entries().iter().rfind(|entry| &*entry.key == key);
        entry.map(|entry| &entry.node).filter(|node| !node.is_null())
    }

    /// The line of the value at `path`, or of the nearest one on the way that exists.
    pub(crate) fn line_of(&self, path: &[&str]) -> usize {
        let Some((key, rest)) = path.split_first() else { return self.line };
        self.get(key).map_or(self.line, |node| node.line_of(rest))
    }

    /// Its size, as aliases count it.
    pub(crate) fn bytes(&self) -> usize {
        let entries = self.entries().iter().map(|it| VALUE_BYTES + it.key.len() + it.node.bytes());
        let within: usize = entries.chain(self.items().iter().map(Node::bytes)).sum();
        VALUE_BYTES + self.text().map_or(0, str::len) + within
    }

    /// Refuses a map that has one key twice.
    pub(crate) fn check_distinct_keys(&self) -> Result<(), Flaw> {
        let mut lines = BTreeMap::new();
        for entry in self.entries() {
            if let Some(first) = lines.insert(&entry.key, entry.line) {
                let cause = format!(
                    "this key repeats the one on line {first}: is a `---` or a `-` missing?"
                );
                return Err(Flaw::new(entry.line, cause));
            }
        }
        Ok(())
    }

    /// This map with only the entries whose key passes `keep`.
    pub(crate) fn filtered(&self, keep: impl Fn(&str) -> bool) -> Node {
        let entries = self.entries().iter().filter(|entry| keep(&entry.key)).cloned();
        Node { line: self.line, value: Value::Map(entries.collect()) }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Collection {
    List,
    Map,
}

/// How large a node is with its aliases written out.
#[derive(Clone, Copy)]
struct Extent {
    bytes: usize,
    depth: usize,
}

struct Open {
    collection: Collection,
    line: usize,
    anchor: Option<usize>,
    /// For a map, keys and values in turn.
    children: Vec<Node>,
    extent: Extent,
}

/// Builds a file's documents from a parser's events.
#[derive(Default)]
pub(super) struct Builder {
    documents: Vec<Node>,
    open: Vec<Open>,
    anchors: BTreeMap<usize, (Node, Extent)>,
    values: usize,
    aliased_bytes: usize,
}

impl Builder {
    /// Whether the next node is a map's key.
    pub(super) fn expects_key(&self) -> bool {
        let open = self.open.last();
        open.is_some_and(|open| {
            matches!(open.collection, Collection::Map) && open.children.len() % 2 == 0
        })
    }

    pub(super) fn scalar(&mut self, node: Node, anchor: Option<usize>) -> Result<(), Flaw> {
        let bytes = VALUE_BYTES + node.text().map_or(0, str::len);
        self.add(node, Extent { bytes, depth: 0 }, anchor)
    }

    pub(super) fn alias(&mut self, line: usize, anchor: usize) -> Result<(), Flaw> {
        let Some((node, extent)) = self.anchors.get(&anchor).cloned() else {
            return Err(Flaw::new(line, "an alias refers to a value that contains it"));
        };
        self.aliased_bytes += extent.bytes;
        if self.aliased_bytes > MAX_ALIASED_MIB << 20 {
            return Err(Flaw::new(
                line,
                format!("aliases expand to more than {MAX_ALIASED_MIB} MiB"),
            ));
        }
        self.check_depth(line, extent.depth)?;
        self.add(Node { line, ..node }, extent, None)
    }

    pub(super) fn open(
        &mut self,
        line: usize,
        collection: Collection,
        anchor: Option<usize>,
    ) -> Result<(), Flaw> {
        self.check_depth(line, 1)?;
        let extent = Extent { bytes: VALUE_BYTES, depth: 1 };
        self.open.push(Open { collection, line, anchor, children: Vec::new(), extent });
        Ok(())
    }

    pub(super) fn close(&mut self) -> Result<(), Flaw> {
        let Some(open) = self.open.pop() else { return Ok(()) };
        let value = match open.collection {
            Collection::List => Value::List(open.children.into()),
            Collection::Map => Value::Map(entries(&open.children)?.into()),
        };
        self.add(Node { line: open.line, value }, open.extent, open.anchor)
    }

    pub(super) fn finish(self) -> Vec<Node> {
        self.documents
    }

    fn check_depth(&self, line: usize, more: usize) -> Result<(), Flaw> {
        if self.open.len() + more > MAX_DEPTH {
            return Err(Flaw::new(line, format!("values are nested more than {MAX_DEPTH} deep")));
        }
        Ok(())
    }

    fn add(&mut self, node: Node, extent: Extent, anchor: Option<usize>) -> Result<(), Flaw> {
        self.values += 1;
        if self.values > MAX_VALUES {
            let cause = format!("the file holds more than {MAX_VALUES} keys and values");
            return Err(Flaw::new(node.line, cause));
        }
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, (node.clone(), extent));
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.extent.bytes += extent.bytes;
                parent.extent.depth = parent.extent.depth.max(extent.depth + 1);
                parent.children.push(node);
            }
            None => match &node.value {
                Value::Null => {}
                Value::Map(entries) if entries.is_empty() => {}
                Value::List(items) if items.is_empty() => {}
                Value::Map(_) | Value::List(_) => self.documents.push(node),
                Value::Bool(_)
                | Value::Integer(_)
                | Value::Float(_)
                | Value::Text(_)
                | Value::Merge => {
                    return Err(Flaw::new(node.line, NOT_AN_OBJECT));
                }
            },
        }
        Ok(())
    }
}

/// Pairs keys with values, and merges. A map's own keys win, and then the earlier merge.
fn entries(children: &[Node]) -> Result<Vec<Entry>, Flaw> {
    let (mut own, mut merged) = (Vec::new(), Vec::new());
    for [key, node] in children.as_chunks().0 {
        match (&key.value, &node.value) {
            (Value::Text(text), _) => {
                own.push(Entry { key: text.clone(), line: key.line, node: node.clone() });
            }
            (Value::Merge, Value::List(maps)) => merged.extend(maps.iter()),
            (Value::Merge, _) => merged.push(node),
            _ => {
                let cause = "a key must be text: if this is a template, render it first";
                return Err(Flaw::new(key.line, cause));
            }
        }
    }
    if merged.is_empty() {
        return Ok(own);
    }
    let mut keys: BTreeSet<_> = own.iter().map(|entry| entry.key.clone()).collect();
    for map in merged {
        let Value::Map(entries) = &map.value else {
            return Err(Flaw::new(map.line, "`<<` takes a map or a list of maps"));
        };
        own.extend(entries.iter().rev().filter(|entry| keys.insert(entry.key.clone())).cloned());
    }
    Ok(own)
}
