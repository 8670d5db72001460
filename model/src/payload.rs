//! The files of a configMap or secret volume.
//!
//! The engine holds a [`Payload`], which only refers to an object. An interpreter holds the
//! [`ObjectData`].

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use serde::{Deserialize, Serialize};

use crate::{Mode, ObjectName, RelativePath, SourceId};

/// The kinds of object whose keys become files.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[non_exhaustive]
pub enum ObjectKind {
    /// A ConfigMap.
    ConfigMap,
    /// A Secret.
    Secret,
}

/// A ConfigMap or a Secret, as one source knows it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectRef {
    /// The source that holds it.
    pub source: SourceId,
    /// Its kind.
    pub kind: ObjectKind,
    /// Its name.
    pub name: ObjectName,
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

/// An object's keys and their bytes. It cannot be serialised, and `Debug` shows only the keys.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct ObjectData(BTreeMap<String, Vec<u8>>);

impl FromIterator<(String, Vec<u8>)> for ObjectData {
    fn from_iter<I: IntoIterator<Item = (String, Vec<u8>)>>(entries: I) -> Self {
        Self(entries.into_iter().collect())
    }
}

impl fmt::Debug for ObjectData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// One key, and the file that it becomes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Item {
    /// The key.
    pub key: String,
    /// The file's path in the volume.
    pub path: RelativePath,
    /// The file's mode, if not the payload's default.
    pub mode: Option<Mode>,
}

/// Which keys of which object become which files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Payload {
    /// The object.
    pub object: ObjectRef,
    /// Whether a missing object or key is passed over.
    pub optional: bool,
    /// The keys to write. With none, each key is a file of its own name.
    pub items: Vec<Item>,
    /// The mode of a file whose item gives none.
    pub default_mode: Mode,
}

/// One file of a payload.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct PayloadFile<'a> {
    /// Its mode.
    pub mode: Mode,
    /// Its content.
    pub bytes: &'a [u8],
}

/// Why a payload has no files to give.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MissingContent {
    /// The object does not exist, and is not optional.
    #[error("{0} does not exist")]
    Object(ObjectRef),
    /// An item names a key that the object lacks, and is not optional.
    #[error("{0} has no key {1:?}")]
    Key(ObjectRef, String),
    /// A key or an item's path would collide with the volume's own entries, or leave the volume.
    #[error("{0} cannot be written at {1:?}")]
    Path(ObjectRef, String),
}

impl Payload {
    /// Every key of a required `object`, with mode 0644.
    pub fn new(object: ObjectRef) -> Self {
        Self { object, optional: false, items: Vec::new(), default_mode: Mode(0o644) }
    }

    /// The files that `data` yields, where `None` is an object known not to exist.
    pub fn files<'a>(
        &self,
        data: Option<&'a ObjectData>,
    ) -> Result<BTreeMap<RelativePath, PayloadFile<'a>>, MissingContent> {
        let mut files = BTreeMap::new();
        let data = match data {
            Some(data) => &data.0,
            None if self.optional => return Ok(files),
            None => return Err(MissingContent::Object(self.object.clone())),
        };
        let mut add = |path: &str, mode: Option<Mode>, bytes: &'a [u8]| {
            let valid = RelativePath::new(path).ok().filter(|_| !path.starts_with(".."));
            let path =
                valid.ok_or_else(|| MissingContent::Path(self.object.clone(), path.into()))?;
            files.insert(path, PayloadFile { mode: mode.unwrap_or(self.default_mode), bytes });
            Ok(())
        };
        if self.items.is_empty() {
            data.iter().try_for_each(|(key, bytes)| add(key, None, bytes))?;
        }
        for item in &self.items {
            match data.get(&item.key) {
                Some(bytes) => add(item.path.as_str(), item.mode, bytes)?,
                None if self.optional => {}
                None => return Err(MissingContent::Key(self.object.clone(), item.key.clone())),
            }
        }
        Ok(files)
    }
}

#[cfg(test)]
mod tests {
    use alloc::string::ToString;
    use alloc::{format, vec};

    use super::*;

    fn payload() -> Payload {
        Payload::new(ObjectRef {
            source: SourceId::new("api").unwrap(),
            kind: ObjectKind::Secret,
            name: ObjectName::new("default", "s"),
        })
    }

    fn data(keys: &[&str]) -> ObjectData {
        keys.iter().map(|key| (key.to_string(), b"hunter2".to_vec())).collect()
    }

    fn item(key: &str, path: &str, mode: Option<Mode>) -> Item {
        Item { key: key.into(), path: RelativePath::new(path).unwrap(), mode }
    }

    fn listing(payload: &Payload, data: Option<&ObjectData>) -> Result<Vec<String>, String> {
        let files = payload.files(data).map_err(|error| error.to_string())?;
        Ok(files.iter().map(|(path, file)| format!("{path} {:?}", file.mode)).collect())
    }

    #[test]
    fn items_choose_keys_paths_and_modes() {
        let data = data(&["a", "b", "c"]);
        assert_eq!(listing(&payload(), Some(&data)).unwrap(), ["a 0644", "b 0644", "c 0644"]);
        let items = vec![item("a", "x/y", Some(Mode(0o755))), item("b", "z", None)];
        let chosen = Payload { items, default_mode: Mode(0o400), ..payload() };
        assert_eq!(listing(&chosen, Some(&data)).unwrap(), ["x/y 0755", "z 0400"]);
    }

    #[test]
    fn what_is_missing_fails_unless_optional() {
        let required = Payload { items: vec![item("a", "a", None)], ..payload() };
        assert_eq!(listing(&required, None).unwrap_err(), "Secret default/s does not exist");
        let error = listing(&required, Some(&data(&["b"]))).unwrap_err();
        assert_eq!(error, "Secret default/s has no key \"a\"");
        let optional = Payload { optional: true, ..required };
        assert_eq!(listing(&optional, None), Ok(vec![]));
        assert_eq!(listing(&optional, Some(&data(&["b"]))), Ok(vec![]));
    }

    #[test]
    fn a_key_cannot_replace_the_data_link_or_leave_the_volume() {
        for key in ["..data", "../x", "/x"] {
            assert!(listing(&payload(), Some(&data(&[key]))).is_err(), "{key}");
        }
    }

    #[test]
    fn bytes_never_reach_debug_output() {
        assert_eq!(format!("{:?}", data(&["a"])), "{\"a\"}");
    }
}
