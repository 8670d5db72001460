//! Worlds of the provisioner: one claim, and what may befall it.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::player;
use crate::Error;
use crate::document::{self, Version, is_default};
use crate::text::count;
use crate::world::{Allowance, Limit};

pub(super) const MOST_PROVISIONERS: usize = 2;
pub(super) const MOST_USERS: usize = 4;

/// A claim, and the user actions, crashes and faults that may befall it.
///
/// It is written as YAML; `docs/provisioning.md` gives the format. Every `World` is valid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct World(pub(super) Definition);

impl World {
    /// Whether `text` is a world of this kind and not a node's, be it valid or not.
    pub fn is_one(text: &str) -> bool {
        document::glance(text).get("claim").is_some()
    }

    /// Reads a world from YAML text. `origin` names it in errors.
    pub fn parse(origin: &str, text: &str) -> Result<Self, Error> {
        Self::new(origin, document::parse(origin, text)?)
    }

    /// Reads a world file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        document::read(path.as_ref(), Self::parse)
    }

    pub(super) fn new(origin: &str, definition: Definition) -> Result<Self, Error> {
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_".contains(it);
        let checked = if definition.name.is_empty() || !definition.name.chars().all(is_plain) {
            Err("a name must be letters, digits, `-` and `_`".into())
        } else if !(1..=MOST_PROVISIONERS).contains(&definition.provisioners) {
            Err(format!("`provisioners` must be from 1 to {MOST_PROVISIONERS}"))
        } else if definition.user.len() > MOST_USERS
            || definition.user.iter().any(|it| it.len() > 16)
        {
            Err(format!("`user` may have {MOST_USERS} lists of 16 actions"))
        } else {
            player::check_start(&definition)
        };
        checked.map(|()| Self(definition)).map_err(|cause| Error::new(origin, cause))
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
        let Definition { provisioners, crashes, faults, .. } = &self.0;
        let crashes = Allowance { kinds: [()].into(), budget: *crashes };
        let (crashes, faults) =
            (crashes.describe("crash", "crashes"), faults.describe("fault", "faults"));
        format!("1 claim, {}, {crashes}, {faults}", count(*provisioners, "provisioner"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Definition {
    version: Version,
    pub(super) name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    about: String,
    claim: ClaimDefinition,
    #[serde(default = "one")]
    pub(super) provisioners: usize,
    /// What has been done before the search begins, with a rest after each.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) start: Vec<UserAction>,
    /// Each list happens in order, at any time, or stops short. The lists interleave.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) user: Vec<Vec<UserAction>>,
    #[serde(default = "none")]
    pub(super) crashes: Limit,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) faults: Allowance<FaultKind>,
    /// Situations that the search must reach, so that it cannot pass empty.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) reach: Vec<Situation>,
}

fn one() -> usize {
    1
}

fn none() -> Limit {
    Limit::AtMost(0)
}

impl Definition {
    pub(super) fn has(&self, it: Trait) -> bool {
        self.claim.with.contains(&it)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ClaimDefinition {
    #[serde(default, skip_serializing_if = "is_default")]
    with: BTreeSet<Trait>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Trait {
    Block,
    /// Its class's reclaim policy is `Retain`.
    Retain,
    WaitForFirstConsumer,
    BadParameter,
    NoQuota,
    /// The project holds the volumes of a person, of another cluster and of another claim.
    Neighbours,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum FaultKind {
    /// It does nothing.
    FailedCall,
    /// It does its work, and times out.
    LostReply,
    /// It times out, and does its work at any later time, or never.
    LateCall,
    /// The cloud fails at a change that it has accepted.
    CloudFailure,
}

/// Defines an enum that is read and written as these phrases.
macro_rules! phrases {
    ($name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[derive(strum::Display, strum::VariantArray)]
        pub(super) enum $name {
            $($(#[$doc])* #[serde(rename = $text)] #[strum(to_string = $text)] $variant,)*
        }
    };
}

phrases!(UserAction {
    Create = "create the claim",
    SelectNode = "select a node",
    /// As when a volume that fits is made by hand.
    BindElsewhere = "bind the claim elsewhere",
    /// A node attaches it, and detaches it some time after the claim has gone.
    Use = "use the volume",
    Grow = "grow the claim",
    Delete = "delete the claim",
    DeleteObject = "delete the PersistentVolume",
    Retain = "retain the volume",
    /// Points a retained PersistentVolume at a new claim, with the policy `Delete`.
    Bequeath = "give the volume to an heir",
    DeleteHeir = "delete the heir",
    /// As an administrator does after `error_extending` or `error_deleting`.
    Reset = "reset the volume",
});

phrases!(Situation {
    Bound = "the claim is bound",
    BoundElsewhere = "the claim is bound elsewhere and has a volume",
    Duplicate = "there is a duplicate",
    Stray = "a volume has neither claim nor PersistentVolume",
    Error = "a volume is in error",
    Stuck = "a volume needs a reset",
    Grown = "the claim has grown",
    ReleasedInUse = "a released volume is attached",
    DeletedFirst = "the PersistentVolume is deleted before its claim",
    Retained = "a retained volume has no PersistentVolume",
    Revenant = "a late PersistentVolume names a retained volume",
    Inherited = "the heir is bound",
    Warned = "the provisioner has warned of a blocker",
    Gone = "all is gone",
});
