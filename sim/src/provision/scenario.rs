//! Scenarios of the provisioner: one run of a world, in the words of its stories.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::player::{Replay, Run, SETTLE};
use super::space::Space;
use super::world::Definition;
use super::{Guard, World};
use crate::document::{self, Version};
use crate::setting::Freedom;
use crate::world::is_default;
use crate::{Error, Property};

/// A world and steps to take in it. `docs/provisioning.md` gives the format.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scenario {
    origin: String,
    world: World,
    without: Vec<Guard>,
    steps: Vec<String>,
    breaks: Option<Property>,
    /// The guards that were off for the provisioner that the steps were written for.
    written_without: Vec<Guard>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File<W> {
    version: Version,
    world: W,
    #[serde(default, skip_serializing_if = "is_default")]
    without: Vec<String>,
    steps: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    breaks: Option<Property>,
}

/// The `world` of a file, before anything is known of it.
fn world_of(text: &str) -> serde_json::Value {
    let file: serde_json::Value = serde_saphyr::from_str(text).unwrap_or_default();
    file["world"].clone()
}

impl Scenario {
    /// Whether `text` is a scenario of this kind and not a node's, be it valid or not.
    pub fn is_one(text: &str) -> bool {
        let world = world_of(text);
        world.get("claim").is_some()
            || world.as_str().is_some_and(|it| World::built_in(it).is_some())
    }

    /// Reads a scenario from YAML text. `origin` names it in errors.
    pub fn parse(origin: &str, text: &str) -> Result<Self, Error> {
        if world_of(text).is_string() {
            Self::of(origin, document::parse(origin, text)?, |name: String| {
                let unknown =
                    || Error::new(origin, format!("the provisioner has no world `{name}`"));
                World::built_in(&name).ok_or_else(unknown)
            })
        } else {
            Self::of(origin, document::parse(origin, text)?, |it| World::new(origin, it))
        }
    }

    fn of<W>(
        origin: &str,
        file: File<W>,
        world: impl FnOnce(W) -> Result<World, Error>,
    ) -> Result<Self, Error> {
        let guard = |name: &String| {
            name.parse().map_err(|_| Error::new(origin, format!("there is no guard `{name}`")))
        };
        let without: Vec<Guard> = file.without.iter().map(guard).collect::<Result<_, _>>()?;
        Ok(Self {
            origin: origin.into(),
            world: world(file.world)?,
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

    /// A scenario that breaks `property` as `steps` do, and in no more moves, with only those
    /// steps that it takes.
    pub(super) fn pruned(
        world: &World,
        without: &[Guard],
        mut steps: Vec<String>,
        property: Property,
    ) -> Self {
        let (mut space, length) = (Space::new(&world.0, without, Freedom::Scripted), steps.len());
        steps.extend(property.is_liveness().then(|| SETTLE.into()));
        for at in (0..length).rev() {
            let step = steps.remove(at);
            let run = Run::play(&mut space, &steps);
            let is_same = run.breach.is_some_and(|it| it.0 == property) && run.path.len() == length;
            if !is_same || !run.impossible.is_empty() {
                steps.insert(at, step);
            }
        }
        Self {
            origin: world.name().into(),
            world: world.clone(),
            without: without.into(),
            steps,
            breaks: Some(property),
            written_without: without.into(),
        }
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

    /// The same faults against the full provisioner, which is then left to settle. A step that the
    /// guards make impossible is passed over, and the transcript says so.
    #[must_use]
    pub fn with_all_guards(mut self) -> Self {
        if self.steps.last().is_none_or(|step| step != SETTLE) {
            self.steps.push(SETTLE.into());
        }
        Self { without: Vec::new(), breaks: None, ..self }
    }

    /// Plays the steps. It is an error if one of them cannot happen.
    pub fn replay(&self) -> Result<Replay, Error> {
        crate::on_deep_stack(|| {
            // Played as written first, so that a mistake in a step is never passed over.
            let mut space = Space::new(&self.world.0, &self.written_without, Freedom::Scripted);
            if let Some((_, step)) = Run::play(&mut space, &self.steps).impossible.first() {
                return Err(Error::new(&self.origin, format!("the step `{step}` cannot happen")));
            }
            let mut space = Space::new(&self.world.0, &self.without, Freedom::Scripted);
            Ok(Run::play(&mut space, &self.steps).retell(&space))
        })
    }

    /// The text of its file, with the world written out, below `comment`.
    pub fn to_commented_yaml(&self, comment: &str) -> String {
        let file = File::<&Definition> {
            version: Version::default(),
            world: &self.world.0,
            without: self.without.iter().map(Guard::to_string).collect(),
            steps: self.steps.clone(),
            breaks: self.breaks,
        };
        let one_line_each = serde_saphyr::ser_options! { prefer_block_scalars: false };
        let yaml = serde_saphyr::to_string_with_options(&file, one_line_each)
            .expect("strings, lists and maps are all YAML");
        let lines = comment.lines().map(|line| format!("{}\n", format!("# {line}").trim_end()));
        format!("{}\n{yaml}", lines.collect::<String>())
    }
}
