//! JSON values, one after another, to trees.

use core::cell::Cell;
use core::fmt;
use std::io;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::tree::{Builder, Collection, Node, Value};
use crate::manifests::error::Flaw;
use crate::manifests::prelude::*;

pub(super) enum Failure {
    /// The text may still be YAML.
    NotJson(Flaw),
    /// It would be refused as YAML too, at the same place.
    Refused(Flaw),
}

pub(super) fn documents(text: &str) -> Result<Vec<Node>, Failure> {
    let line = Cell::new(1);
    let source = CountLines { rest: text.as_bytes(), line: &line, after_newline: false };
    let mut parser = serde_json::Deserializer::from_reader(source);
    let mut events = Events { builder: Builder::default(), line: &line, refusal: None };
    while parser.end().is_err() {
        if let Err(error) = (&mut events).deserialize(&mut parser) {
            let message = error.to_string();
            let cause = message.split(" at line ").next().unwrap_or_default();
            return Err(match events.refusal {
                Some(flaw) => Failure::Refused(flaw),
                None => Failure::NotJson(Flaw::new(line.get(), format!("not valid JSON: {cause}"))),
            });
        }
    }
    Ok(events.builder.finish())
}

/// Gives out one byte at a time and keeps that byte's line, which the parser tells no visitor.
struct CountLines<'a> {
    rest: &'a [u8],
    line: &'a Cell<usize>,
    after_newline: bool,
}

impl io::Read for CountLines<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (Some(slot), Some((&byte, rest))) = (buffer.first_mut(), self.rest.split_first())
        else {
            return Ok(0);
        };
        self.line.set(self.line.get() + usize::from(self.after_newline));
        (*slot, self.rest, self.after_newline) = (byte, rest, byte == b'\n');
        Ok(1)
    }
}

struct Events<'a> {
    builder: Builder,
    line: &'a Cell<usize>,
    /// Kept here, since the parser reads on a little before it gives up.
    refusal: Option<Flaw>,
}

impl Events<'_> {
    fn scalar<E: de::Error>(&mut self, value: Value) -> Result<(), E> {
        let node = Node { line: self.line.get(), value };
        self.builder.scalar(node, None).map_err(|flaw| self.refuse(flaw))
    }

    fn refuse<E: de::Error>(&mut self, flaw: Flaw) -> E {
        E::custom(&self.refusal.insert(flaw).cause)
    }
}

impl<'de> DeserializeSeed<'de> for &mut Events<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Events<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.scalar(Value::Null)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.scalar(Value::Bool(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.scalar(Value::Integer(value))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.scalar(i64::try_from(value).map_or(Value::Float(value as f64), Value::Integer))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        self.scalar(Value::Float(value))
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<(), E> {
        self.scalar(Value::Text(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.builder
            .open(self.line.get(), Collection::List, None)
            .map_err(|flaw| self.refuse(flaw))?;
        while items.next_element_seed(&mut *self)?.is_some() {}
        self.builder.close().map_err(|flaw| self.refuse(flaw))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        self.builder
            .open(self.line.get(), Collection::Map, None)
            .map_err(|flaw| self.refuse(flaw))?;
        while entries.next_key_seed(&mut *self)?.is_some() {
            entries.next_value_seed(&mut *self)?;
        }
        self.builder.close().map_err(|flaw| self.refuse(flaw))
    }
}
