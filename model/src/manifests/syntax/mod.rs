//! From bytes to trees of values that know their lines, and from those to Kubernetes types.
//!
//! A document's type is known only once its `kind` has been read, which may come last. Hence the
//! tree in between.

mod json;
mod text;
mod tree;
mod typed;
mod yaml;

pub use text::{TextError, decode_text};
pub(super) use tree::{Entry, Node, Value};
pub(super) use typed::{UnknownField, decode_base64, typed};

use super::error::Flaw;
use super::prelude::*;

/// The documents of `text` that are not empty.
pub(super) fn documents(text: &str) -> Result<Vec<Node>, Flaw> {
    if !text.trim_start().starts_with(['{', '[']) {
        return yaml::documents(text);
    }
    match json::documents(text) {
        Ok(documents) => Ok(documents),
        Err(json::Failure::Refused(flaw)) => Err(flaw),
        // YAML's flow style starts as JSON does. The reader that got further has the better
        // complaint.
        Err(json::Failure::NotJson(as_json)) => yaml::documents(text)
            .map_err(|as_yaml| if as_yaml.line > as_json.line { as_yaml } else { as_json }),
    }
}
