//! Scenarios: one run of a world, written in the domain's words.

mod player;
mod replay;
mod writer;

use std::path::Path;

use mountright_engine::{Guard, Guards};

pub use self::replay::Replay;
pub(crate) use self::writer::counterexample;
use crate::plot::{self, Plot, SETTLE, WorldReference};
use crate::{Error, Property, World, document};

/// A world, steps to take in it, and what to expect. `docs/scenarios.md` gives the format.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scenario(Plot<World, Guard>);

impl Scenario {
    /// Reads a scenario from YAML text. `origin` names it in errors.
    pub fn parse(origin: &str, text: &str) -> Result<Self, Error> {
        let resolve = |reference| match reference {
            WorldReference::BuiltIn(name) => {
                World::built_in(&name).map_err(|cause| Error::new(origin, cause))
            }
            WorldReference::Inline(definition) => World::new(origin, definition),
        };
        Plot::parse(origin, text, resolve).map(Self)
    }

    /// Reads a scenario file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        document::read(path.as_ref(), Self::parse)
    }

    /// The run in which `world` is left alone from its start until it settles. `origin` names it in
    /// errors.
    pub fn settling(origin: &str, world: World) -> Self {
        Self(Plot::new(origin, world, Vec::new(), vec![SETTLE.into()], None))
    }

    /// The guards that are switched off.
    pub fn guards_off(&self) -> &[Guard] {
        &self.0.without
    }

    /// The property that the scenario says it breaks, with its own guards off.
    pub fn breaks(&self) -> Option<Property> {
        self.0.breaks
    }

    /// The same steps with `guard` switched off as well.
    #[must_use]
    pub fn without(self, guard: Guard) -> Self {
        Self(self.0.without(guard))
    }

    pub(crate) fn world(&self) -> &World {
        &self.0.world
    }

    /// The same steps with just these guards off.
    pub(crate) fn without_only(self, without: Vec<Guard>) -> Self {
        Self(Plot { without, ..self.0 })
    }

    /// The same faults against the full engine, which is then left to settle. A step that the
    /// guards make impossible is passed over, and the transcript says so.
    #[must_use]
    pub fn with_all_guards(self) -> Self {
        Self(self.0.with_all_guards())
    }

    /// Plays the steps. It is an error if one of them cannot happen.
    pub fn replay(&self) -> Result<Replay, Error> {
        crate::on_deep_stack(|| player::replay(&self.0))
    }

    /// The text of its file, with the world written out.
    pub fn to_yaml(&self) -> String {
        self.0.to_yaml(&self.0.world.0)
    }

    /// The same, below `comment`.
    pub fn to_commented_yaml(&self, comment: &str) -> String {
        plot::commented(comment, &self.to_yaml())
    }
}

pub(crate) fn guards_without(off: &[Guard]) -> Guards {
    off.iter().copied().fold(Guards::default(), Guards::without)
}
