//! What a scenario says, be it a node's or the provisioner's, and the file that it is kept in.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{self, DeserializeOwned, Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};

use crate::document::{self, Version, is_default};
use crate::{Error, Property};

/// The step that leaves a world alone until it comes to rest.
pub(crate) const SETTLE: &str = "settle";

/// Steps to take in a world `W`, with some of the guards `G` off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Plot<W, G> {
    /// Names it in errors.
    pub(crate) origin: String,
    pub(crate) world: W,
    pub(crate) without: Vec<G>,
    pub(crate) steps: Vec<String>,
    pub(crate) breaks: Option<Property>,
    /// The guards that were off for the engine that the steps were written for.
    pub(crate) written_without: Vec<G>,
}

impl<W, G: Copy + PartialEq + FromStr + fmt::Display> Plot<W, G> {
    pub(crate) fn new(
        origin: &str,
        world: W,
        without: Vec<G>,
        steps: Vec<String>,
        breaks: Option<Property>,
    ) -> Self {
        let written_without = without.clone();
        Self { origin: origin.into(), world, without, steps, breaks, written_without }
    }

    /// `resolve` makes the world that the file names or defines.
    pub(crate) fn parse<D: DeserializeOwned>(
        origin: &str,
        text: &str,
        resolve: impl FnOnce(WorldReference<D>) -> Result<W, Error>,
    ) -> Result<Self, Error> {
        let file: File<D> = document::parse(origin, text)?;
        let world = resolve(file.world)?;
        let guard = |name: &String| {
            name.parse().map_err(|_| Error::new(origin, format!("there is no guard `{name}`")))
        };
        let without = file.without.iter().map(guard).collect::<Result<_, _>>()?;
        Ok(Self::new(origin, world, without, file.steps, file.breaks))
    }

    pub(crate) fn without(mut self, guard: G) -> Self {
        switch_off(&mut self.without, guard);
        self
    }

    /// The same steps with no guard off, after which the world is left to settle.
    pub(crate) fn with_all_guards(mut self) -> Self {
        if self.steps.last().is_none_or(|step| step != SETTLE) {
            self.steps.push(SETTLE.into());
        }
        Self { without: Vec::new(), breaks: None, ..self }
    }

    /// The text of its file, with `definition` for its world.
    pub(crate) fn to_yaml(&self, definition: &impl Serialize) -> String {
        let file = File {
            version: Version::default(),
            world: WorldReference::Inline(definition),
            without: self.without.iter().map(G::to_string).collect(),
            steps: self.steps.clone(),
            breaks: self.breaks,
        };
        let one_line_each = serde_saphyr::ser_options! { prefer_block_scalars: false };
        serde_saphyr::to_string_with_options(&file, one_line_each)
            .expect("strings, lists and maps are all YAML")
    }
}

/// Adds `guard` to those that are `off`, which keep the order that they were named in.
pub(crate) fn switch_off<G: PartialEq>(off: &mut Vec<G>, guard: G) {
    if !off.contains(&guard) {
        off.push(guard);
    }
}

/// `yaml` below `comment`.
pub(crate) fn commented(comment: &str, yaml: &str) -> String {
    let lines = comment.lines().map(|line| format!("{}\n", format!("# {line}").trim_end()));
    format!("{}\n{yaml}", lines.collect::<String>())
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File<D> {
    version: Version,
    world: WorldReference<D>,
    #[serde(default, skip_serializing_if = "is_default")]
    without: Vec<String>,
    steps: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    breaks: Option<Property>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum WorldReference<D> {
    BuiltIn(String),
    Inline(D),
}

/// By hand, since an untagged enum would hide where a mistake in an inline world is.
impl<'de, D: Deserialize<'de>> Deserialize<'de> for WorldReference<D> {
    fn deserialize<R: Deserializer<'de>>(deserializer: R) -> Result<Self, R::Error> {
        struct Either<D>(PhantomData<D>);

        impl<'de, D: Deserialize<'de>> Visitor<'de> for Either<D> {
            type Value = WorldReference<D>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("the name of a built-in world, or a world")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<Self::Value, E> {
                Ok(WorldReference::BuiltIn(name.into()))
            }

            fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<Self::Value, M::Error> {
                Deserialize::deserialize(de::value::MapAccessDeserializer::new(map))
                    .map(WorldReference::Inline)
            }
        }

        deserializer.deserialize_any(Either(PhantomData))
    }
}
