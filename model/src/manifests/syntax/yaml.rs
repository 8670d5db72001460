//! YAML documents to trees, with the YAML 1.1 scalars that kubectl reads.

use serde_saphyr::granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, Tag};

use super::decode_base64;
use super::tree::{Builder, Collection, Node, Value};
use crate::manifests::error::Flaw;
use crate::manifests::prelude::*;

#[expect(clippy::wildcard_enum_match_arm, reason = "the other events carry no content")]
pub(super) fn documents(text: &str) -> Result<Vec<Node>, Flaw> {
    let mut options = Options::default();
    options.emit_comments = false;
    let mut builder = Builder::default();
    let anchor = |id: usize| (id != 0).then_some(id);
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| syntax_flaw(&error))?;
        let line = span.start.line();
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let plain = is_plain(style);
                let value = match (builder.expects_key(), &*value) {
                    (true, "<<") if plain => Value::Merge,
                    (true, key) => Value::Text(key.into()),
                    (false, text) => scalar(text, style, tag.as_deref())
                        .map_err(|cause| Flaw::new(line, cause))?,
                };
                builder.scalar(Node { line, value }, anchor(anchor_id))?;
            }
            Event::Alias { anchor_id, .. } => builder.alias(line, anchor_id)?,
            Event::SequenceStart { anchor_id, .. } => {
                builder.open(line, Collection::List, anchor(anchor_id))?;
            }
            Event::MappingStart { anchor_id, .. } => {
                builder.open(line, Collection::Map, anchor(anchor_id))?;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => builder.close()?,
            _ => {}
        }
    }
    Ok(builder.finish())
}

#[expect(clippy::wildcard_enum_match_arm, reason = "the others quote only brackets")]
fn syntax_flaw(error: &ScanError) -> Flaw {
    let cause = match error.kind() {
        // The parser's own message shows the character, which may belong to a password.
        ErrorKind::UnexpectedCharacter { .. } => {
            "unexpected character: remove it, or quote the value that holds it".into()
        }
        ErrorKind::RecursionLimitExceeded => "values are nested too deep".into(),
        other => other.to_string(),
    };
    Flaw::new(error.marker().line(), format!("not valid YAML: {cause}"))
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, &'static str> {
    let Some(tag) = tag else {
        return Ok(if is_plain(style) { infer(text) } else { Value::Text(text.into()) });
    };
    match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
        Some("null" | "bool" | "int" | "float") => Ok(infer(text)),
        Some("binary") => decode_base64(text)
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .map(|text| Value::Text(text.into()))
            .ok_or("a `!!binary` value must be base64 of UTF-8 text"),
        Some(_) => Ok(Value::Text(text.into())),
        None if tag.original() == "!" => Ok(Value::Text(text.into())),
        None => Err("unknown tag: put a value that starts with `!` in quotes"),
    }
}

fn is_plain(style: ScalarStyle) -> bool {
    matches!(style, ScalarStyle::Plain { .. })
}

/// What an unquoted scalar means.
fn infer(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "y" | "Y" | "on" | "On" | "ON" => {
            Value::Bool(true)
        }
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "n" | "N" | "off" | "Off" | "OFF" => {
            Value::Bool(false)
        }
        _ => number(text).unwrap_or_else(|| Value::Text(text.into())),
    }
}

fn number(text: &str) -> Option<Value> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return None;
    }
    let text = text.replace('_', "");
    let float = || text.parse().ok().filter(|value: &f64| value.is_finite()).map(Value::Float);
    integer(&text).map(Value::Integer).or_else(float)
}

fn integer(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) {
        return None;
    }
    let magnitude = i64::from_str_radix(digits, radix).ok()?;
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}
