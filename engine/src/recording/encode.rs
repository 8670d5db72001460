//! Any value as JSON, with a say over each piece of text in it.
//!
//! It is serde's usual JSON, except that a map whose keys are not text is a list of pairs.

use alloc::string::String;
use alloc::vec::Vec;

use serde::Serialize;
use serde::ser::{self, Error as _};
use serde_json::{Error, Map, Value};

/// Where a piece of text stands.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    /// The nearest struct and its field, or enum and its variant.
    pub(super) member: (&'static str, &'static str),
    /// The nearest newtype within that.
    pub(super) newtype: &'static str,
    is_in_list: bool,
}

impl Place {
    fn of(owner: &'static str, member: &'static str) -> Self {
        Self { member: (owner, member), ..Self::default() }
    }
}

type Filter<'a> = &'a mut dyn FnMut(Place, &str) -> String;
type Result<T = Value> = core::result::Result<T, Error>;

/// `value` in the form that a recording has, but with nothing hidden.
pub fn encode(value: &impl Serialize) -> Result {
    encode_with(value, &mut |_, text| text.into())
}

pub(super) fn encode_with(value: &impl Serialize, filter: Filter<'_>) -> Result {
    value.serialize(Encoder { filter, place: Place::default() })
}

struct Encoder<'a> {
    filter: Filter<'a>,
    place: Place,
}

/// A list, map or struct in the making. A map's keys and values alternate.
struct Parts<'a> {
    encoder: Encoder<'a>,
    variant: Option<&'static str>,
    parts: Vec<Value>,
}

impl<'a> Encoder<'a> {
    fn at<T: Serialize + ?Sized>(&mut self, place: Place, value: &T) -> Result {
        value.serialize(Encoder { filter: self.filter, place })
    }

    fn open(self, place: Place, variant: Option<&'static str>) -> Result<Parts<'a>> {
        Ok(Parts { encoder: Self { place, ..self }, variant, parts: Vec::new() })
    }
}

fn tagged(variant: Option<&str>, value: Value) -> Value {
    match variant {
        Some(name) => Map::from_iter([(name.into(), value)]).into(),
        None => value,
    }
}

impl Parts<'_> {
    fn push<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.parts.push(self.encoder.at(self.encoder.place, value)?);
        Ok(())
    }

    fn push_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
        self.parts.push(name.into());
        self.encoder.place.member.1 = self.variant.unwrap_or(name);
        self.push(value)
    }

    fn into_list(self) -> Result {
        Ok(tagged(self.variant, self.parts.into()))
    }

    fn into_map(self) -> Result {
        let has_text_keys = self.parts.iter().step_by(2).all(Value::is_string);
        let mut parts = self.parts.into_iter();
        let pairs = core::iter::from_fn(|| parts.next().zip(parts.next()));
        let map = if has_text_keys {
            pairs.filter_map(|(key, value)| Some((String::from(key.as_str()?), value))).collect()
        } else {
            pairs.map(|(key, value)| Vec::from([key, value])).collect()
        };
        Ok(tagged(self.variant, map))
    }
}

macro_rules! as_they_are {
    ($($method:ident $type:ty),*) => {$(
        fn $method(self, value: $type) -> Result {
            Ok(value.into())
        }
    )*};
}

impl<'a> ser::Serializer for Encoder<'a> {
    type Ok = Value;
    type Error = Error;
    type SerializeSeq = Parts<'a>;
    type SerializeTuple = Parts<'a>;
    type SerializeTupleStruct = Parts<'a>;
    type SerializeTupleVariant = Parts<'a>;
    type SerializeMap = Parts<'a>;
    type SerializeStruct = Parts<'a>;
    type SerializeStructVariant = Parts<'a>;

    as_they_are!(serialize_bool bool, serialize_f32 f32, serialize_f64 f64);
    as_they_are!(serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64);
    as_they_are!(serialize_u16 u16, serialize_u32 u32, serialize_u64 u64);

    /// Serde passes a `Vec<u8>` or a digest as a list of numbers.
    fn serialize_u8(self, value: u8) -> Result {
        if self.place.is_in_list { self.serialize_bytes(&[value]) } else { Ok(value.into()) }
    }

    fn serialize_bytes(self, _: &[u8]) -> Result {
        Err(Error::custom("bytes are never recorded"))
    }

    fn serialize_char(self, letter: char) -> Result {
        self.serialize_str(letter.encode_utf8(&mut [0; 4]))
    }

    fn serialize_str(self, text: &str) -> Result {
        Ok((self.filter)(self.place, text).into())
    }

    fn serialize_none(self) -> Result {
        Ok(Value::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Result {
        Ok(Value::Null)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result {
        Ok(Value::Null)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result {
        Ok(variant.into())
    }

    fn serialize_newtype_struct<T>(mut self, newtype: &'static str, value: &T) -> Result
    where
        T: Serialize + ?Sized,
    {
        self.at(Place { newtype, ..self.place }, value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        mut self,
        owner: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result {
        Ok(tagged(Some(variant), self.at(Place::of(owner, variant), value)?))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Parts<'a>> {
        let place = Place { is_in_list: true, ..self.place };
        self.open(place, None)
    }

    fn serialize_tuple(self, _: usize) -> Result<Parts<'a>> {
        self.serialize_seq(None)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Parts<'a>> {
        self.serialize_seq(None)
    }

    fn serialize_tuple_struct(self, owner: &'static str, _: usize) -> Result<Parts<'a>> {
        self.open(Place::of(owner, ""), None)
    }

    fn serialize_struct(self, owner: &'static str, _: usize) -> Result<Parts<'a>> {
        self.open(Place::of(owner, ""), None)
    }

    fn serialize_tuple_variant(
        self,
        owner: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Parts<'a>> {
        self.open(Place::of(owner, variant), Some(variant))
    }

    fn serialize_struct_variant(
        self,
        owner: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Parts<'a>> {
        self.open(Place::of(owner, variant), Some(variant))
    }
}

macro_rules! gather {
    ($trait:ident, $end:ident, $($method:ident($($name:ident)?) by $push:ident),+) => {
        impl ser::$trait for Parts<'_> {
            type Ok = Value;
            type Error = Error;

            $(fn $method<T>(&mut self, $($name: &'static str,)? value: &T) -> Result<()>
            where
                T: Serialize + ?Sized,
            {
                self.$push($($name,)? value)
            })+

            fn end(self) -> Result {
                self.$end()
            }
        }
    };
}

gather!(SerializeSeq, into_list, serialize_element() by push);
gather!(SerializeTuple, into_list, serialize_element() by push);
gather!(SerializeTupleStruct, into_list, serialize_field() by push);
gather!(SerializeTupleVariant, into_list, serialize_field() by push);
gather!(SerializeMap, into_map, serialize_key() by push, serialize_value() by push);
gather!(SerializeStruct, into_map, serialize_field(name) by push_field);
gather!(SerializeStructVariant, into_map, serialize_field(name) by push_field);
