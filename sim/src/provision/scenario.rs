//! Scenarios of the provisioner: one run of a world, in the words of its stories.

use std::path::Path;

use super::player::{Replay, Run};
use super::space::Space;
use super::{Guard, World};
use crate::plot::{self, Plot, SETTLE, WorldReference};
use crate::setting::Freedom;
use crate::{Error, Property, document};

/// A world and steps to take in it. `docs/provisioning.md` gives the format.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scenario(Plot<World, Guard>);

impl Scenario {
    /// Whether `text` is a scenario of this kind and not a node's, be it valid or not.
    pub fn is_one(text: &str) -> bool {
        let world = &document::glance(text)["world"];
        world.get("claim").is_some()
            || world.as_str().is_some_and(|it| World::built_in(it).is_some())
    }

    /// Reads a scenario from YAML text. `origin` names it in errors.
    pub fn parse(origin: &str, text: &str) -> Result<Self, Error> {
        let resolve = |reference| match reference {
            WorldReference::BuiltIn(name) => World::built_in(&name).ok_or_else(|| {
                Error::new(origin, format!("the provisioner has no world `{name}`"))
            }),
            WorldReference::Inline(definition) => World::new(origin, definition),
        };
        Plot::parse(origin, text, resolve).map(Self)
    }

    /// Reads a scenario file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        document::read(path.as_ref(), Self::parse)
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
        Self(Plot::new(world.name(), world.clone(), without.into(), steps, Some(property)))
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

    /// The same faults against the full provisioner, which is then left to settle. A step that the
    /// guards make impossible is passed over, and the transcript says so.
    #[must_use]
    pub fn with_all_guards(self) -> Self {
        Self(self.0.with_all_guards())
    }

    /// Plays the steps. It is an error if one of them cannot happen.
    pub fn replay(&self) -> Result<Replay, Error> {
        let Plot { origin, world, without, steps, written_without, .. } = &self.0;
        crate::on_deep_stack(|| {
            // Played as written first, so that a mistake in a step is never passed over.
            let mut space = Space::new(&world.0, written_without, Freedom::Scripted);
            if let Some((_, step)) = Run::play(&mut space, steps).impossible.first() {
                return Err(Error::new(origin, format!("the step `{step}` cannot happen")));
            }
            let mut space = Space::new(&world.0, without, Freedom::Scripted);
            Ok(Run::play(&mut space, steps).retell(&space))
        })
    }

    /// The text of its file, with the world written out, below `comment`.
    pub fn to_commented_yaml(&self, comment: &str) -> String {
        plot::commented(comment, &self.0.to_yaml(&self.0.world.0))
    }
}
