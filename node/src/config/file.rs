//! Reading the configuration file.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::path::Path;
use std::str::FromStr;

use mountright_model::manifests::decode_text;
use serde::de::{self, DeserializeOwned, IgnoredAny, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::{MessageFormatter, Spanned, UserMessageFormatter};

use super::{Error, Options, bounded};

const VERSION: u64 = 1;

/// The file's settings, with its relative paths made relative to its folder.
pub(super) fn read(path: &Path) -> Result<Options, Error> {
    let refuse = |cause: &dyn Display| Error::new(path, None, cause);
    let bytes =
        bounded::read(path).map_err(|why| refuse(&format_args!("cannot be read: {why}")))?;
    let text = decode_text(&bytes).map_err(|error| refuse(&error))?;
    check_version(path, &text)?;
    let mut options: Options = parse(path, &text)?;
    if options.no_runtime == Some(true) && options.runtime_endpoint.is_some() {
        let keys: BTreeMap<String, Spanned<IgnoredAny>> = parse(path, &text)?;
        let line = keys.get("noRuntime").map(|value| value.referenced.line());
        return Err(Error::new(path, line, "noRuntime and runtimeEndpoint exclude each other"));
    }
    let folder = path.parent().unwrap_or(path);
    options.paths().for_each(|path| *path = folder.join(&path));
    Ok(options)
}

/// Comes first, so that a newer file is refused as such and not for its new keys.
fn check_version(path: &Path, text: &str) -> Result<(), Error> {
    #[derive(Deserialize)]
    struct Header {
        version: Option<Spanned<String>>,
    }
    let Some(stated) = parse::<Option<Header>>(path, text)?.and_then(|it| it.version) else {
        return Err(Error::new(path, None, format!("it needs the line `version: {VERSION}`")));
    };
    let cause = match stated.value.parse() {
        Ok(VERSION) => return Ok(()),
        Ok(newer) if newer > VERSION => {
            format!(
                "format version {newer} is newer than this release, which reads up to {VERSION}"
            )
        }
        _ => format!("there is no format version {:?}: write {VERSION}", stated.value),
    };
    Err(Error::new(path, Some(stated.referenced.line()), cause))
}

fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, Error> {
    serde_saphyr::from_str(text).map_err(|error| {
        let line = error.location().map(|place| place.line());
        Error::new(path, line, UserMessageFormatter.format_message(error.without_snippet()))
    })
}

/// Reads a value as its flag does.
pub(super) fn as_flag<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: Display>,
{
    deserializer.deserialize_option(AsFlag(PhantomData))
}

/// An error gets its value's line only if it arises in a visitor.
struct AsFlag<T>(PhantomData<T>);

impl<'de, T: FromStr<Err: Display>> Visitor<'de> for AsFlag<T> {
    type Value = Option<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a single value")
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, value: D) -> Result<Self::Value, D::Error> {
        value.deserialize_string(self)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        text.parse().map(Some).map_err(E::custom)
    }
}
