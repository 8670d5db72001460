//! The way back from [`encode`](super::encode).

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::{Error, Map, Value};

/// Reads one of the engine's values from a line of a recording.
pub fn decode<T: DeserializeOwned>(value: &Value) -> Result<T, Error> {
    T::deserialize(Decoder(value))
}

/// As serde_json's own, but at any depth a map may be a list of pairs.
#[derive(Clone, Copy)]
struct Decoder<'a>(&'a Value);

impl<'a> IntoDeserializer<'a, Error> for Decoder<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

fn fields<'a>(
    map: &'a Map<alloc::string::String, Value>,
) -> MapDeserializer<'a, impl Iterator<Item = (&'a str, Decoder<'a>)>, Error> {
    MapDeserializer::new(map.iter().map(|(key, value)| (key.as_str(), Decoder(value))))
}

impl<'a> Deserializer<'a> for Decoder<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Array(items) => {
                SeqDeserializer::new(items.iter().map(Decoder)).deserialize_any(visitor)
            }
            Value::Object(map) => fields(map).deserialize_any(visitor),
            Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {
                self.0.deserialize_any(visitor)
            }
        }
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let Value::Array(pairs) = self.0 else { return self.deserialize_any(visitor) };
        if !pairs.iter().all(|pair| pair.as_array().is_some_and(|it| it.len() == 2)) {
            return Err(Error::custom("expected a list of pairs"));
        }
        let pairs = pairs.iter().map(|pair| (Decoder(&pair[0]), Decoder(&pair[1])));
        MapDeserializer::new(pairs).deserialize_any(visitor)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.0.as_object().filter(|map| map.len() == 1) {
            Some(map) => visitor.visit_enum(MapAccessDeserializer::new(fields(map))),
            None => self.0.deserialize_enum(name, variants, visitor),
        }
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple tuple_struct struct identifier ignored_any
    }
}
