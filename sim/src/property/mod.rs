//! The properties, judged on the simulator's ground truth by code that shares no logic with the
//! engine.

pub(crate) mod cleaning;
mod cloud;
mod liveness;
mod safety;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub(crate) use self::liveness::unmet_goals;
pub(crate) use self::safety::{Facts, overlap};
use crate::focus::Focus;
use crate::setting::Setting;
use crate::state::State;

/// Something that must always be true, or must become and stay true once faults stop.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Property {
    /// Persistent data, and a live pod's data, are never deleted.
    DataSurvives,
    /// A disk that holds data is never formatted.
    NoFormatOverData,
    /// A running container's mounts and current content are never removed.
    NoTeardownUnderContainers,
    /// An attachable volume that is mounted is attached, and is reported in use.
    InUseWhileMounted,
    /// A volume that is called ready is the live store asked for, with the options asked for.
    ReadyMeansRightStore,
    /// Once ready, `..data` names one complete version, and every file is reachable.
    ContentIsWhole,
    /// Conflicting operations never overlap: stage, publish, and the reverse.
    OperationsInOrder,
    /// At every point, the disk says enough to undo what was done.
    EffectsRediscoverable,
    /// A reported size never exceeds the real one.
    SizeIsHonest,
    /// What the engine holds certain is true, and what exists is tracked or not scanned yet.
    BeliefIsSound,
    /// Once faults stop, every wanted volume is ready.
    WantedBecomesReady,
    /// Once faults stop, no unwanted mount, attachment, folder or in-use entry is left.
    UnwantedGoesAway,
    /// Pods from files start and are replaced while the API server stays down.
    ProgressWithoutApi,
    /// A volume that hangs for good delays no other.
    TroubleStaysLocal,
    /// A settled node issues no effects but blocked retries.
    SettlesQuietly,
    /// A cleaner changes nothing of a wanted pod's. Beside a manager, it changes nothing outside
    /// the folders of pods that are gone for good.
    CleaningStaysInBounds,
    /// A cleaner that is alone, and meets no failure, leaves nothing unwanted that can be named.
    CleaningIsComplete,
}

impl Property {
    pub(crate) fn is_liveness(self) -> bool {
        (Self::WantedBecomesReady..=Self::SettlesQuietly).contains(&self)
    }

    /// Whether it usually breaks before any harm is done, so that a search goes on to the harm.
    pub(crate) fn is_omen(self) -> bool {
        matches!(self, Self::BeliefIsSound | Self::CleaningStaysInBounds)
    }
}

/// A property, and what breaks it, in words.
pub(crate) type Breach = (Property, String);

/// Every safety property that `state` breaks.
pub(crate) fn breaches(setting: &Setting, state: &State) -> Vec<Breach> {
    let claims = state.agent.claims(setting);
    let mut found = state.facts(setting, &claims).breaches(Focus::All);
    found.extend(overlap(setting, &state.running.iter().collect::<Vec<_>>()));
    found
}

/// A set of properties, in a word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Properties(u32);

impl Properties {
    pub(crate) fn of(breaches: impl IntoIterator<Item = Breach>) -> Self {
        Self(breaches.into_iter().fold(0, |set, (property, _)| set | 1 << property as u32))
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn contains(self, property: Property) -> bool {
        self.0 & 1 << property as u32 != 0
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Property> {
        <Property as strum::VariantArray>::VARIANTS
            .iter()
            .copied()
            .filter(move |it| self.contains(*it))
    }
}
