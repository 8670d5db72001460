//! Reading the YAML files of this crate, and the error that bad input gets.

use std::fmt::Display;
use std::path::Path;

use mountright_model::manifests;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The version that every format began with, and the newest of most.
const FIRST: u32 = 1;

/// Input that cannot be used: a world, a scenario or a manifest.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(crate) fn new(origin: impl Display, cause: impl Display) -> Self {
        Self(format!("{origin}: {cause}"))
    }
}

impl From<manifests::ManifestError> for Error {
    fn from(error: manifests::ManifestError) -> Self {
        Self(error.to_string())
    }
}

/// A format version that this release reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Stated")]
pub(crate) struct Version<const NEWEST: u32 = FIRST>(u32);

impl<const NEWEST: u32> Version<NEWEST> {
    pub(crate) fn is_first(self) -> bool {
        self.0 == FIRST
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`version` must be a whole number, without quotes")]
enum Stated {
    Number(u32),
}

impl<const NEWEST: u32> Default for Version<NEWEST> {
    fn default() -> Self {
        Self(FIRST)
    }
}

impl<const NEWEST: u32> TryFrom<Stated> for Version<NEWEST> {
    type Error = String;

    fn try_from(Stated::Number(version): Stated) -> Result<Self, String> {
        match version {
            0 => Err("there is no format version 0".into()),
            _ if version <= NEWEST => Ok(Self(version)),
            _ => Err(format!(
                "format version {version} is newer than this release, which reads up to {NEWEST}"
            )),
        }
    }
}

/// Hands the file's name and text to `parse`.
pub(crate) fn read<T>(
    path: &Path,
    parse: impl FnOnce(&str, &str) -> Result<T, Error>,
) -> Result<T, Error> {
    let origin = path.display().to_string();
    let bytes = std::fs::read(path).map_err(|cause| Error::new(&origin, cause))?;
    parse(&origin, &manifests::decode_text(&bytes).map_err(|cause| Error::new(&origin, cause))?)
}

/// What `text` holds before its format is known, or null if it is not YAML.
pub(crate) fn glance(text: &str) -> serde_json::Value {
    serde_saphyr::from_str(text).unwrap_or_default()
}

/// Reads a format that has only one version.
pub(crate) fn parse<T: DeserializeOwned>(origin: &str, text: &str) -> Result<T, Error> {
    parse_up_to::<FIRST, T>(origin, text)
}

/// Reads the version first, so that a newer file is refused as such and not for its new fields.
pub(crate) fn parse_up_to<const NEWEST: u32, T: DeserializeOwned>(
    origin: &str,
    text: &str,
) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Header<const NEWEST: u32> {
        #[serde(rename = "version")]
        _version: Version<NEWEST>,
    }
    let failed = |cause: serde_saphyr::Error| {
        Error::new(origin, cause.to_string().trim_start_matches("error: "))
    };
    serde_saphyr::from_str::<Header<NEWEST>>(text).map_err(failed)?;
    serde_saphyr::from_str(text).map_err(failed)
}

/// Whether a field may be left out of a file.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
