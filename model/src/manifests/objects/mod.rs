//! Documents to the objects that volumes depend on, checked as the API server would check them.

mod content;
mod kinds;
mod pod;

use core::fmt;

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::api::storage::v1::CSIDriver;
use serde::de::DeserializeOwned;

use self::kinds::{Kind, TypeName};
pub use self::kinds::{Origin, WorkloadKind};
pub(super) use self::pod::PodDefinition;
use super::error::Flaw;
use super::names::Rule;
use super::prelude::*;
use super::resolve::MOUNT_OPTIONS;
use super::syntax::{Node, UnknownField, Value, typed};
use crate::{ObjectData, ObjectKind, ObjectName};

/// Each use of a claim, a PersistentVolume or a CSIDriver costs as much as that object's spec.
const MAX_SHARED_KIB: usize = 64;

/// What one file holds.
#[derive(Default)]
pub(super) struct Contents {
    pub(super) objects: Vec<Arc<Object>>,
    pub(super) skipped_kinds: BTreeSet<String>,
}

pub(super) struct Object {
    pub(super) key: Key,
    pub(super) line: usize,
    pub(super) body: Body,
    pub(super) unknown: Vec<UnknownField>,
}

/// What makes two definitions the same object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    Pod(Origin, ObjectName),
    Content(ObjectKind, ObjectName),
    Claim(ObjectName),
    Volume(Arc<str>),
    Driver(Arc<str>),
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pod(origin, name) => write!(f, "{origin} {name}"),
            Self::Content(kind, name) => write!(f, "{kind} {name}"),
            Self::Claim(name) => write!(f, "PersistentVolumeClaim {name}"),
            Self::Volume(name) => write!(f, "PersistentVolume {name}"),
            Self::Driver(name) => write!(f, "CSIDriver {name}"),
        }
    }
}

pub(super) enum Body {
    Pod(Arc<PodDefinition>),
    Content(ObjectData),
    Claim(Arc<PersistentVolumeClaim>),
    Volume(Arc<PersistentVolume>),
    Driver(Arc<CSIDriver>),
}

pub(super) fn read(documents: &[Node]) -> Result<Contents, Flaw> {
    let mut contents = Contents::default();
    for document in documents {
        if let Value::List(items) = &document.value {
            items.iter().try_for_each(|item| contents.add(item, None))?;
        } else {
            contents.add(document, None)?;
        }
    }
    // Only `items: []` says on purpose that there is nothing. A bare `items:` may be a cut.
    let nothing = contents.objects.is_empty() && contents.skipped_kinds.is_empty();
    let says_so = |list: &Node| list.get("items").is_some_and(|items| items.items().is_empty());
    match documents.last() {
        Some(last) if nothing && !documents.iter().any(says_so) => {
            Err(Flaw::new(last.line, "the file holds no object: an empty list says `items: []`"))
        }
        _ => Ok(contents),
    }
}

impl Contents {
    /// Adds `node`. The items of a typed list may leave their type to be `implied`.
    fn add(&mut self, node: &Node, implied: Option<TypeName<'_>>) -> Result<(), Flaw> {
        if !matches!(node.value, Value::Map(_)) {
            return Err(Flaw::new(node.line, "expected a Kubernetes object"));
        }
        node.check_distinct_keys()?;
        let type_name = TypeName::of(node, implied)?;
        let mut unknown = Vec::new();
        let (key, body) = match type_name.classify(node)? {
            Kind::List => return self.add_items(node, type_name),
            Kind::Skipped => {
                self.skipped_kinds.insert(type_name.to_string());
                return Ok(());
            }
            Kind::Pod(origin) => {
                let name = pod::object_name(node)?;
                let pod = pod::read(node, origin, &name, &mut unknown)?;
                (Key::Pod(origin, name), Body::Pod(pod.into()))
            }
            Kind::Content(kind) => {
                let key = Key::Content(kind, namespaced_name(node)?);
                (key, Body::Content(content::read(node, kind, &mut unknown)?))
            }
            Kind::Claim => {
                let key = Key::Claim(namespaced_name(node)?);
                (key, Body::Claim(with_spec(node, &mut unknown)?))
            }
            Kind::Volume => {
                let key = Key::Volume(name(node, Rule::Subdomain)?.into());
                (key, Body::Volume(with_spec(node, &mut unknown)?))
            }
            Kind::Driver => {
                let key = Key::Driver(name(node, Rule::Driver)?.into());
                check_shared_size(node)?;
                (key, Body::Driver(typed(&declared(node), "", &mut unknown)?))
            }
        };
        self.objects.push(Object { key, line: node.line, body, unknown }.into());
        Ok(())
    }

    fn add_items(&mut self, list: &Node, type_name: TypeName<'_>) -> Result<(), Flaw> {
        let items = list.entries().iter().find(|entry| &*entry.key == "items");
        let items = items.map(|entry| &entry.node);
        let Some(items) = items.filter(|node| matches!(node.value, Value::List(_) | Value::Null))
        else {
            return Err(Flaw::new(list.line, "a list needs `items`, which is a list of objects"));
        };
        let mut items = items.items().iter().filter(|item| !item.is_null());
        items.try_for_each(|item| self.add(item, type_name.item_type()))
    }
}

/// What the author of `object` asks for: not its type, its status or its holders of anchors.
fn declared(object: &Node) -> Node {
    object.filtered(|key| {
        !matches!(key, "apiVersion" | "kind" | "status")
            && !key.starts_with("x-")
            && !key.starts_with('.')
    })
}

fn with_spec<T: DeserializeOwned>(
    object: &Node,
    unknown: &mut Vec<UnknownField>,
) -> Result<T, Flaw> {
    check_shared_size(object)?;
    let value = typed(&declared(object), "", unknown)?;
    object.get("spec").map(|_| value).ok_or_else(|| Flaw::new(object.line, "spec is missing"))
}

/// Keeps the cost of a file from growing with the product of its pods and of what they share.
fn check_shared_size(object: &Node) -> Result<(), Flaw> {
    let options = object.get("metadata").and_then(|it| it.get("annotations")?.get(MOUNT_OPTIONS));
    for (what, node) in [("spec", object.get("spec")), (MOUNT_OPTIONS, options)] {
        if let Some(node) = node.filter(|node| node.bytes() > MAX_SHARED_KIB << 10) {
            return Err(Flaw::new(
                node.line,
                format!("{what} is larger than {MAX_SHARED_KIB} KiB"),
            ));
        }
    }
    Ok(())
}

/// The text of `object`'s `metadata.FIELD`, or nothing.
fn metadata<'a>(object: &'a Node, field: &str) -> Result<&'a str, Flaw> {
    let Some(node) = object.get("metadata").and_then(|metadata| metadata.get(field)) else {
        return Ok("");
    };
    let cause = || format!("metadata.{field}: expected a string: put it in quotes");
    node.text().ok_or_else(|| Flaw::new(node.line, cause()))
}

fn checked<'a>(object: &Node, field: &str, rule: Rule, text: &'a str) -> Result<&'a str, Flaw> {
    let flaw = |cause| Flaw::new(object.line_of(&["metadata", field]), cause);
    rule.check(&format!("metadata.{field}"), text).map(|()| text).map_err(flaw)
}

fn name(object: &Node, rule: Rule) -> Result<&str, Flaw> {
    checked(object, "name", rule, metadata(object, "name")?)
}

fn namespace(object: &Node) -> Result<&str, Flaw> {
    match metadata(object, "namespace")? {
        "" => Ok("default"),
        text => checked(object, "namespace", Rule::Label, text),
    }
}

fn namespaced_name(object: &Node) -> Result<ObjectName, Flaw> {
    Ok(ObjectName::new(namespace(object)?, name(object, Rule::Subdomain)?))
}
