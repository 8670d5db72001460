//! The files of a configMap, secret, downwardAPI or projected volume.
//!
//! The engine holds a [`Payload`], which only refers to objects. An interpreter holds the
//! [`ObjectData`].

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::sync::Arc;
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
    /// A service account token, with the keys [`ObjectData::TOKEN`] and [`ObjectData::EXPIRY`].
    /// Its source has it issued and renewed, and a renewal is a change like any other.
    Token,
}

/// A ConfigMap, a Secret or a token, as one source knows it.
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

impl ObjectData {
    /// The key of a token itself.
    pub const TOKEN: &str = "token";
    /// The key of the time at which a token expires, as RFC 3339.
    pub const EXPIRY: &str = "expirationTimestamp";

    /// Its keys and their bytes, sorted.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.iter().map(|(key, bytes)| (&key[..], &bytes[..]))
    }
}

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
    /// The user who owns the file, if not the writer.
    pub owner: Option<u32>,
}

/// Which keys of which object become which files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Keys {
    /// The object.
    pub object: ObjectRef,
    /// Whether a missing object or key is passed over.
    pub optional: bool,
    /// The keys to write. With none, each key is a file of its own name.
    pub items: Vec<Item>,
}

impl Keys {
    /// Every key of a required `object`.
    pub fn new(object: ObjectRef) -> Self {
        Self { object, optional: false, items: Vec::new() }
    }
}

/// A fact about the pod, as a file. `Debug` leaves the text out, since annotations hold anything.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Field {
    /// The file's path in the volume.
    pub path: RelativePath,
    /// The file's mode, if not the payload's default.
    pub mode: Option<Mode>,
    /// Its content.
    pub text: Arc<str>,
}

impl fmt::Debug for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Field").field("path", &self.path).finish_non_exhaustive()
    }
}

/// One source of a payload's files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Projection {
    /// Keys of a ConfigMap or a Secret.
    Keys(Keys),
    /// One item of the downward API.
    Field(Field),
}

/// The files of a volume.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Payload {
    /// Their sources. Of two files at one path, the later wins.
    pub projections: Vec<Projection>,
    /// The mode of a file that is given none.
    pub default_mode: Mode,
}

impl fmt::Display for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.projections[..] {
            [Projection::Keys(keys)] => keys.object.fmt(f),
            _ => f.write_str("the volume's sources"),
        }
    }
}

/// One file of a payload.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct PayloadFile<'a> {
    /// Its mode.
    pub mode: Mode,
    /// The user who owns it, if not the writer.
    pub owner: Option<u32>,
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
    /// A path would collide with the volume's own entries or with a file, or leave the volume.
    #[error("no file can be written at {0:?}")]
    Path(String),
    /// The interpreter cannot tell whether the object exists.
    #[error("{0} is not known, and its source cannot be read in full")]
    Unknown(ObjectRef),
}

impl Payload {
    /// The files of `projections`, with mode 0644 by default.
    pub fn new(projections: Vec<Projection>) -> Self {
        Self { projections, default_mode: Mode(0o644) }
    }

    /// The objects that it reads.
    pub fn objects(&self) -> impl Iterator<Item = &ObjectRef> {
        self.projections.iter().filter_map(|projection| match projection {
            Projection::Keys(keys) => Some(&keys.object),
            Projection::Field(_) => None,
        })
    }

    /// Its files. `look_up` gives an object's data, or `None` if it is known not to exist.
    pub fn files<'a>(
        &'a self,
        look_up: impl Fn(&ObjectRef) -> Result<Option<&'a ObjectData>, MissingContent>,
    ) -> Result<BTreeMap<RelativePath, PayloadFile<'a>>, MissingContent> {
        let mut files = BTreeMap::new();
        for projection in &self.projections {
            let chosen = match projection {
                Projection::Keys(keys) => keys.choose(look_up(&keys.object)?)?,
                Projection::Field(it) => {
                    Vec::from([(it.path.as_str(), it.mode, None, it.text.as_bytes())])
                }
            };
            for (path, mode, owner, bytes) in chosen {
                let valid = RelativePath::new(path).ok().filter(|_| !path.starts_with(".."));
                let path = valid.ok_or_else(|| MissingContent::Path(path.into()))?;
                let mode = mode.unwrap_or(self.default_mode);
                files.insert(path, PayloadFile { mode, owner, bytes });
            }
        }
        let is_file = |path: &str| RelativePath::new(path).is_ok_and(|it| files.contains_key(&it));
        let is_under_a_file = |path: &&RelativePath| {
            path.as_str().match_indices('/').any(|(at, _)| is_file(&path.as_str()[..at]))
        };
        match files.keys().find(is_under_a_file) {
            Some(path) => Err(MissingContent::Path(path.as_str().into())),
            None => Ok(files),
        }
    }
}

/// A file's path, its mode and its owner if it has its own, and its bytes.
type Chosen<'a> = (&'a str, Option<Mode>, Option<u32>, &'a [u8]);

impl Keys {
    fn choose<'a>(
        &'a self,
        data: Option<&'a ObjectData>,
    ) -> Result<Vec<Chosen<'a>>, MissingContent> {
        let data = match data {
            Some(data) => data,
            None if self.optional => return Ok(Vec::new()),
            None => return Err(MissingContent::Object(self.object.clone())),
        };
        if self.items.is_empty() {
            return Ok(data.entries().map(|(key, bytes)| (key, None, None, bytes)).collect());
        }
        let choose = |item: &'a Item| match data.0.get(&item.key) {
            Some(bytes) => Some(Ok((item.path.as_str(), item.mode, item.owner, &bytes[..]))),
            None if self.optional => None,
            None => Some(Err(MissingContent::Key(self.object.clone(), item.key.clone()))),
        };
        self.items.iter().filter_map(choose).collect()
    }
}

#[cfg(test)]
mod tests {
    use alloc::string::ToString;
    use alloc::{format, vec};

    use super::*;

    fn keys(items: &[(&str, &str, Option<Mode>)]) -> Keys {
        let source = SourceId::new("api").unwrap();
        let object =
            ObjectRef { source, kind: ObjectKind::Secret, name: ObjectName::new("default", "s") };
        let item = |&(key, path, mode): &(&str, &str, _)| Item {
            key: key.into(),
            path: RelativePath::new(path).unwrap(),
            mode,
            owner: None,
        };
        Keys { items: items.iter().map(item).collect(), ..Keys::new(object) }
    }

    fn field(path: &str) -> Projection {
        Projection::Field(Field {
            path: RelativePath::new(path).unwrap(),
            mode: None,
            text: "field".into(),
        })
    }

    fn data(keys: &[&str]) -> ObjectData {
        keys.iter().map(|key| (key.to_string(), b"key".to_vec())).collect()
    }

    fn listing(
        projections: Vec<Projection>,
        data: Option<&ObjectData>,
    ) -> Result<Vec<String>, String> {
        let payload = Payload::new(projections);
        let files = payload.files(|_| Ok(data)).map_err(|error| error.to_string())?;
        let line = |(path, file): (_, &PayloadFile<'_>)| {
            format!("{path} {:?} {}", file.mode, file.bytes.escape_ascii())
        };
        Ok(files.iter().map(line).collect())
    }

    #[test]
    fn items_choose_keys_paths_and_modes() {
        let data = data(&["a", "b"]);
        let all = listing(vec![Projection::Keys(keys(&[]))], Some(&data));
        assert_eq!(all.unwrap(), ["a 0644 key", "b 0644 key"]);
        let chosen = keys(&[("a", "x/y", Some(Mode(0o755)))]);
        assert_eq!(listing(vec![Projection::Keys(chosen)], Some(&data)).unwrap(), ["x/y 0755 key"]);
    }

    #[test]
    fn a_later_source_wins_a_path() {
        let projections = vec![field("a"), Projection::Keys(keys(&[])), field("b")];
        let files = listing(projections, Some(&data(&["a", "b"]))).unwrap();
        assert_eq!(files, ["a 0644 key", "b 0644 field"]);
    }

    #[test]
    fn what_is_missing_fails_every_source_unless_optional() {
        let required = keys(&[("a", "a", None)]);
        let beside_a_field = |keys: &Keys| vec![field("f"), Projection::Keys(keys.clone())];
        let error = listing(beside_a_field(&required), None).unwrap_err();
        assert_eq!(error, "Secret default/s does not exist");
        let error = listing(beside_a_field(&required), Some(&data(&["b"]))).unwrap_err();
        assert_eq!(error, "Secret default/s has no key \"a\"");
        let optional = Keys { optional: true, ..required };
        for data in [None, Some(&data(&["b"]))] {
            assert_eq!(listing(beside_a_field(&optional), data).unwrap(), ["f 0644 field"]);
        }
    }

    #[test]
    fn a_key_cannot_replace_the_data_link_leave_the_volume_or_be_a_directory_too() {
        for key in ["..data", "../x", "/x", "folder"] {
            let projections = vec![Projection::Keys(keys(&[])), field("folder/file")];
            assert!(listing(projections, Some(&data(&[key]))).is_err(), "{key}");
        }
    }

    #[test]
    fn bytes_never_reach_debug_output() {
        assert_eq!(format!("{:?}", data(&["a"])), "{\"a\"}");
        assert_eq!(format!("{:?}", field("a")), "Field(Field { path: \"a\", .. })");
    }
}
