//! The keys of ConfigMaps and Secrets.
//!
//! No message here names a key: with one slip of indentation, a password becomes a key.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::declared;
use crate::manifests::error::Flaw;
use crate::manifests::names::Rule;
use crate::manifests::prelude::*;
use crate::manifests::syntax::{Entry, Node, UnknownField, decode_base64, typed};
use crate::{ObjectData, ObjectKind};

/// The fields of both kinds. Values are taken from the tree, which knows their lines.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "it is read only to check the shape of a document")]
struct Shape {
    metadata: ObjectMeta,
    data: Option<BTreeMap<String, String>>,
    binary_data: Option<BTreeMap<String, String>>,
    string_data: Option<BTreeMap<String, String>>,
    immutable: Option<bool>,
    r#type: Option<IgnoredAny>,
}

pub(super) fn read(
    object: &Node,
    kind: ObjectKind,
    unknown: &mut Vec<UnknownField>,
) -> Result<ObjectData, Flaw> {
    typed::<Shape>(&declared(object), "", unknown)?;
    let (encoded, plain, foreign) = match kind {
        ObjectKind::ConfigMap => ("binaryData", "data", "stringData"),
        ObjectKind::Secret | ObjectKind::Token => {
            unknown.iter_mut().for_each(|field| field.path.clear());
            ("data", "stringData", "binaryData")
        }
    };
    if let Some(node) = object.get(foreign) {
        return Err(Flaw::new(node.line, format!("a {kind} has no {foreign}")));
    }
    let entries = |field| object.get(field).map_or(&[][..], Node::entries);
    let mut data = BTreeMap::new();
    for entry in entries(encoded) {
        let cause = || format!("{encoded}: the value is not base64: plain text goes in {plain}");
        let bytes = decode_base64(entry.node.text().unwrap_or_default());
        data.insert(key(entry)?, bytes.ok_or_else(|| Flaw::new(entry.line, cause()))?);
    }
    for entry in entries(plain) {
        let replaced = data.insert(key(entry)?, entry.node.text().unwrap_or_default().into());
        if replaced.is_some() && kind == ObjectKind::ConfigMap {
            return Err(Flaw::new(entry.line, "this key is in both data and binaryData"));
        }
    }
    Ok(data.into_iter().collect())
}

fn key(entry: &Entry) -> Result<String, Flaw> {
    if Rule::Key.allows(&entry.key) {
        Ok(entry.key.to_string())
    } else {
        Err(Flaw::new(entry.line, format!("this key is not valid: {}", Rule::Key.advice())))
    }
}
