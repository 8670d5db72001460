//! Scenarios: one run of a world, written in the domain's words.

mod player;
mod writer;

use std::fmt;
use std::path::Path;

use mountright_engine::{Guard, Guards};
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};

pub use self::player::Replay;

pub(crate) use self::writer::counterexample;
use crate::document::{self, Version};
use crate::world::{Definition, is_default};
use crate::{Error, Property, World};

/// A world, steps to take in it, and what to expect. `docs/scenarios.md` gives the format.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scenario {
    origin: String,
    world: World,
    without: Vec<Guard>,
    steps: Vec<String>,
    breaks: Option<Property>,
    /// The guards that were off for the engine that the steps were written for.
    written_without: Vec<Guard>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: Version,
    world: WorldReference,
    #[serde(default, skip_serializing_if = "is_default")]
    without: Vec<String>,
    steps: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    breaks: Option<Property>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum WorldReference {
    BuiltIn(String),
    Inline(Box<Definition>),
}

/// By hand, since an untagged enum would hide where a mistake in an inline world is.
impl<'de> Deserialize<'de> for WorldReference {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = WorldReference;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("the name of a built-in world, or a world")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<WorldReference, E> {
                Ok(WorldReference::BuiltIn(name.into()))
            }

            fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<WorldReference, M::Error> {
                Deserialize::deserialize(de::value::MapAccessDeserializer::new(map))
                    .map(WorldReference::Inline)
            }
        }

        deserializer.deserialize_any(Either)
    }
}

impl Scenario {
    /// Reads a scenario from YAML text. `origin` names it in errors.
    pub fn parse(origin: &str, text: &str) -> Result<Self, Error> {
        let file: File = document::parse(origin, text)?;
        let world = match file.world {
            WorldReference::BuiltIn(name) => {
                World::built_in(&name).map_err(|cause| Error::new(origin, cause))?
            }
            WorldReference::Inline(definition) => World::new(origin, *definition)?,
        };
        let guard = |name: &String| {
            name.parse().map_err(|_| Error::new(origin, format!("there is no guard `{name}`")))
        };
        let without: Vec<Guard> = file.without.iter().map(guard).collect::<Result<_, _>>()?;
        Ok(Self {
            origin: origin.into(),
            world,
            written_without: without.clone(),
            without,
            steps: file.steps,
            breaks: file.breaks,
        })
    }

    /// Reads a scenario file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Self::parse(&path.display().to_string(), &document::read(path)?)
    }

    /// The run in which `world` is left alone from its start until it settles. `origin` names it in
    /// errors.
    pub fn settling(origin: &str, world: World) -> Self {
        let (without, written_without, breaks) = Default::default();
        let steps = vec![player::SETTLE.into()];
        Self { origin: origin.into(), world, without, steps, breaks, written_without }
    }

    /// The guards that are switched off.
    pub fn guards_off(&self) -> &[Guard] {
        &self.without
    }

    /// The property that the scenario says it breaks, with its own guards off.
    pub fn breaks(&self) -> Option<Property> {
        self.breaks
    }

    /// The same steps with `guard` switched off as well.
    #[must_use]
    pub fn without(mut self, guard: Guard) -> Self {
        if !self.without.contains(&guard) {
            self.without.push(guard);
        }
        self
    }

    pub(crate) fn world(&self) -> &World {
        &self.world
    }

    /// The same steps with just these guards off.
    pub(crate) fn without_only(self, without: Vec<Guard>) -> Self {
        Self { without, ..self }
    }

    /// The same faults against the full engine, which is then left to settle. A step that the
    /// guards make impossible is passed over, and the transcript says so.
    #[must_use]
    pub fn with_all_guards(mut self) -> Self {
        if self.steps.last().is_none_or(|step| step != player::SETTLE) {
            self.steps.push(player::SETTLE.into());
        }
        Self { without: Vec::new(), breaks: None, ..self }
    }

    /// Plays the steps. It is an error if one of them cannot happen.
    pub fn replay(&self) -> Result<Replay, Error> {
        crate::on_deep_stack(|| player::replay(self))
    }

    /// The text of its file, with the world written out.
    pub fn to_yaml(&self) -> String {
        let file = File {
            version: Version::default(),
            world: WorldReference::Inline(Box::new(self.world.0.clone())),
            without: self.without.iter().map(Guard::to_string).collect(),
            steps: self.steps.clone(),
            breaks: self.breaks,
        };
        let one_line_each = serde_saphyr::ser_options! { prefer_block_scalars: false };
        serde_saphyr::to_string_with_options(&file, one_line_each)
            .expect("strings, lists and maps are all YAML")
    }

    /// The same, below `comment`.
    pub fn to_commented_yaml(&self, comment: &str) -> String {
        let lines = comment.lines().map(|line| format!("{}\n", format!("# {line}").trim_end()));
        format!("{}\n{}", lines.collect::<String>(), self.to_yaml())
    }
}

pub(crate) fn guards_without(off: &[Guard]) -> Guards {
    off.iter().copied().fold(Guards::default(), Guards::without)
}
