//! Trees to Kubernetes types, with messages that name the field and never its value.

use core::cell::RefCell;
use core::fmt;

use k8s_openapi::ByteString;
use serde::Deserialize;
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Expected, Unexpected, Visitor};

use super::tree::{Entry, Node, Value};
use crate::manifests::error::Flaw;
use crate::manifests::names::misspelling_of;
use crate::manifests::prelude::*;

/// An item as short as `{}` becomes a struct of some kilobytes.
const MAX_LIST_ITEMS: usize = 50_000;

/// A field that the Kubernetes types lack, and that is no misspelling of one that they have.
pub(crate) struct UnknownField {
    pub(crate) path: String,
    pub(crate) line: usize,
}

/// Reads `node`, which lies at `path` in its object, and adds to `unknown` what it passes over.
pub(crate) fn typed<T: DeserializeOwned>(
    node: &Node,
    path: &str,
    unknown: &mut Vec<UnknownField>,
) -> Result<T, Flaw> {
    let found = RefCell::default();
    let reader = Reader { node, place: &Place::Top(path), unknown: &found };
    let value = T::deserialize(reader).map_err(|error| reader.locate(error))?;
    unknown.append(&mut found.into_inner());
    Ok(value)
}

/// Decodes base64, which may be wrapped over lines.
pub(crate) fn decode_base64(text: &str) -> Option<Vec<u8>> {
    let joined = serde_json::Value::String(text.split_ascii_whitespace().collect());
    ByteString::deserialize(joined).ok().map(|bytes| bytes.0)
}

#[derive(Debug, thiserror::Error)]
enum Error {
    /// Raised by a type, which does not know where it is.
    #[error("{0}")]
    Here(String),
    #[error("{}", .0.cause)]
    Located(Flaw),
}

impl de::Error for Error {
    // A type's own message may quote the value.
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::Here("the value is not valid".into())
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let expected = match expected.to_string().as_str() {
            "i32" | "i64" => "a whole number".into(),
            other => String::from(other),
        };
        let advice = if expected == "a string" { ": put it in quotes" } else { "" };
        #[expect(clippy::wildcard_enum_match_arm, reason = "a tree has no other values")]
        let found = match found {
            Unexpected::Bool(_) => format!("a boolean{advice}"),
            Unexpected::Signed(_) | Unexpected::Float(_) => format!("a number{advice}"),
            Unexpected::Str(_) => "a string".into(),
            Unexpected::Seq => "a list".into(),
            Unexpected::Map => "a map".into(),
            _ => "nothing".into(),
        };
        Self::Here(format!("expected {expected}, found {found}"))
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::Here(format!("the value is out of range for {expected}"))
    }
}

/// The way to a value. The keys of free-form maps are left out, as they are the user's data.
enum Place<'a> {
    Top(&'a str),
    Field(&'a Place<'a>, &'a str),
    Item(&'a Place<'a>, usize),
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Top(path) | Self::Field(Self::Top(""), path) => f.write_str(path),
            Self::Field(parent, key) => write!(f, "{parent}.{key}"),
            Self::Item(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    node: &'a Node,
    place: &'a Place<'a>,
    unknown: &'a RefCell<Vec<UnknownField>>,
}

impl Reader<'_> {
    fn locate(self, error: Error) -> Flaw {
        match error {
            Error::Here(cause) => Flaw::new(self.node.line, format!("{}: {cause}", self.place)),
            Error::Located(flaw) => flaw,
        }
    }

    fn read<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self).map_err(|error| Error::Located(self.locate(error)))
    }

    /// Refuses anything but a map, or null, whose keys are distinct.
    fn check_map(self) -> Result<(), Error> {
        if !matches!(self.node.value, Value::Map(_) | Value::Null) {
            return Err(de::Error::invalid_type(self.unexpected(), &"a map"));
        }
        // Charts often set one label twice, and the last one counts.
        if matches!(self.place, Place::Field(_, "labels" | "annotations" | "matchLabels")) {
            return Ok(());
        }
        self.node.check_distinct_keys().map_err(Error::Located)
    }

    /// Whether `entry` is one of `fields`. If not, it is refused or noted.
    fn knows(self, entry: &Entry, fields: &[&str]) -> Result<bool, Error> {
        if fields.contains(&&*entry.key) {
            return Ok(true);
        }
        let key: String = entry.key.escape_debug().take(80).collect();
        let path = Place::Field(self.place, &key).to_string();
        if let Some(meant) = misspelling_of(&entry.key, fields) {
            let cause = format!("unknown field {path}: did you mean `{meant}`?");
            return Err(Error::Located(Flaw::new(entry.line, cause)));
        }
        self.unknown.borrow_mut().push(UnknownField { path, line: entry.line });
        Ok(false)
    }

    fn unexpected(self) -> Unexpected<'static> {
        match self.node.value {
            Value::Null => Unexpected::Unit,
            Value::Bool(value) => Unexpected::Bool(value),
            Value::Integer(value) => Unexpected::Signed(value),
            Value::Float(value) => Unexpected::Float(value),
            Value::Text(_) | Value::Merge => Unexpected::Str(""),
            Value::List(_) => Unexpected::Seq,
            Value::Map(_) => Unexpected::Map,
        }
    }
}

/// Null reads as a type's empty value, as it does on the API server.
impl<'de> de::Deserializer<'de> for Reader<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.node.value {
            Value::Null | Value::Merge => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(*value),
            Value::Integer(value) => visitor.visit_i64(*value),
            Value::Float(value) if value.fract() == 0.0 && value.abs() < 1e15 => {
                visitor.visit_i64(*value as i64)
            }
            Value::Float(value) => visitor.visit_f64(*value),
            Value::Text(text) => visitor.visit_str(text),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Map(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.node.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.node.is_null() { visitor.visit_str("") } else { self.deserialize_any(visitor) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        if self.node.is_null() && name == "Quantity" {
            return visitor.visit_str("0");
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if !matches!(self.node.value, Value::List(_) | Value::Null) {
            return Err(de::Error::invalid_type(self.unexpected(), &"a list"));
        }
        if self.node.items().len() > MAX_LIST_ITEMS {
            return Err(Error::Here(format!("the list has more than {MAX_LIST_ITEMS} items")));
        }
        visitor.visit_seq(Items { list: self, index: 0 })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.check_map()?;
        visitor.visit_map(Entries { map: self, fields: None, next: 0 })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.check_map()?;
        visitor.visit_map(Entries { map: self, fields: Some(fields), next: 0 })
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct tuple
        tuple_struct enum identifier
    }
}

struct Items<'a> {
    list: Reader<'a>,
    index: usize,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(node) = self.list.node.items().get(self.index) else { return Ok(None) };
        let place = &Place::Item(self.list.place, self.index);
        self.index += 1;
        Reader { node, place, ..self.list }.read(seed).map(Some)
    }
}

struct Entries<'a> {
    map: Reader<'a>,
    /// A struct's fields. A free-form map has none.
    fields: Option<&'static [&'static str]>,
    next: usize,
}

impl<'a> Entries<'a> {
    fn advance(&mut self) -> Result<Option<&'a Entry>, Error> {
        while let Some(entry) = self.map.node.entries().get(self.next) {
            self.next += 1;
            match self.fields {
                Some(fields) if !self.map.knows(entry, fields)? || entry.node.is_null() => {}
                Some(_) | None => return Ok(Some(entry)),
            }
        }
        Ok(None)
    }
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.advance()?.map(|entry| seed.deserialize(StrDeserializer::new(&entry.key))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let Entry { key, node, .. } = &self.map.node.entries()[self.next - 1];
        let field = Place::Field(self.map.place, key);
        let place = if self.fields.is_some() { &field } else { self.map.place };
        Reader { node, place, ..self.map }.read(seed)
    }
}
