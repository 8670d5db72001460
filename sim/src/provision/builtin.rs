//! The provisioner's worlds that ship with the checker, and the one that shows each guard's need.

use super::{Guard, World};
use crate::{Property, Tier};

macro_rules! worlds {
    ($($tier:ident: $($name:literal)*;)*) => {
        &[$($((
            concat!("provision-", $name),
            Tier::$tier,
            include_str!(concat!("worlds/", $name, ".yaml")),
        ),)*)*]
    };
}

const WORLDS: &[(&str, Tier, &str)] = worlds! {
    Quick: "twice" "create" "retain" "extend" "extend-block" "delete" "heir" "neighbours"
        "first-consumer" "bad-parameter" "no-quota";
    Deep: "everything";
};

impl World {
    /// The built-in world called `name`, if the provisioner has one.
    pub fn built_in(name: &str) -> Option<Self> {
        let (name, _, text) = WORLDS.iter().find(|(known, ..)| *known == name)?;
        Some(Self::parse(name, text).expect("built-in worlds are valid"))
    }

    /// Every built-in world.
    pub fn all_built_in() -> Vec<(Tier, Self)> {
        WORLDS.iter().filter_map(|(name, tier, _)| Some((*tier, Self::built_in(name)?))).collect()
    }
}

/// What goes wrong, and where, when a guard is switched off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Demonstration {
    /// The guard.
    pub guard: Guard,
    /// A built-in world in which its absence shows.
    pub world: &'static str,
    /// The property that is broken there.
    pub property: Property,
}

impl Demonstration {
    /// One for each guard. The tests hold each to what a search finds.
    pub fn all() -> Vec<Self> {
        use {Guard as G, Property as P};
        let table = [
            (G::CheckVolumeTags, "provision-neighbours", P::DataSurvives),
            (G::SweepForStrays, "provision-create", P::UnwantedGoesAway),
            (G::AwaitAvailable, "provision-create", P::ReadyMeansRightStore),
            (G::HoldPersistentVolume, "provision-delete", P::UnwantedGoesAway),
            (G::AwaitRelease, "provision-delete", P::DataSurvives),
            (G::ConfirmRelease, "provision-heir", P::DataSurvives),
            (G::RereadAfterClaim, "provision-heir", P::DataSurvives),
            (G::AwaitDeletion, "provision-delete", P::UnwantedGoesAway),
            (G::DisownRetained, "provision-retain", P::DataSurvives),
            (G::MeasureExtension, "provision-extend", P::SizeIsHonest),
        ];
        table.map(|(guard, world, property)| Self { guard, world, property }).into()
    }
}
