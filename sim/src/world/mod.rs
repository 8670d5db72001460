//! Worlds: what exists, what may happen to it, and how often.

mod builtin;
mod definition;
mod found;
mod from_manifests;
mod group;
mod kinds;
mod misfortune;
mod split;

use std::path::Path;

pub use self::builtin::{Demonstration, Tier};
use self::definition::NEWEST;
pub(crate) use self::definition::{
    Definition, PodDefinition, Reduction, Runtime, Source, Start, VolumeDefinition,
};
pub(crate) use self::found::{Mark, PodMark};
pub use self::from_manifests::ManifestWorlds;
pub(crate) use self::kinds::{Kind, Trait};
pub(crate) use self::misfortune::{Allowance, CrashKind, FaultKind, Limit};
pub use self::split::Split;
use crate::setting::{Freedom, Setting};
use crate::text::count;
use crate::{Error, Guards, document};

/// Pods, volumes, and the user actions, crashes and faults that may befall them.
///
/// It is written as YAML; `docs/worlds.md` gives the format. Every `World` is valid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct World(pub(crate) Definition);

impl World {
    /// Whether `text` looks like a world, and not like a scenario.
    pub fn is_one(text: &str) -> bool {
        let document = document::glance(text);
        document.get("pods").is_some() && document.get("world").is_none()
    }

    /// Reads a world from YAML text. `origin` names it in errors.
    pub fn parse(origin: &str, text: &str) -> Result<Self, Error> {
        Self::new(origin, document::parse_up_to::<NEWEST, _>(origin, text)?)
    }

    /// Reads a world file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        document::read(path.as_ref(), Self::parse)
    }

    pub(crate) fn new(origin: &str, definition: Definition) -> Result<Self, Error> {
        match Setting::new(definition.clone(), Guards::default(), Freedom::Budgeted) {
            Ok(_) => Ok(Self(definition)),
            Err(cause) => Err(Error::new(origin, cause)),
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// What it is for, in a line.
    pub fn about(&self) -> &str {
        &self.0.about
    }

    /// The limits of a search of it, in words.
    pub fn bounds(&self) -> String {
        let Definition { pods, volumes, crashes, faults, .. } = &self.0;
        let (pods, volumes) = (count(pods.len(), "pod"), count(volumes.len(), "volume"));
        let (crashes, faults) =
            (crashes.describe("crash", "crashes"), faults.describe("fault", "faults"));
        let reduced = if self.0.reduction == Reduction::Off { "" } else { "; bookkeeping first" };
        format!("{pods}, {volumes}, {crashes}, {faults}{reduced}")
    }
}
