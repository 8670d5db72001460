//! What a recording may show. All text is hidden unless its place is listed here, so a field that
//! is added later cannot leak. If the engine reads such a field, a replay differs, and it belongs
//! on a list.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;
use core::mem;

use mountright_model::Label;
use serde::Serialize;
use serde_json::{Error, Value};

use super::encode::{Place, encode_with};

/// The types that are shown wherever they stand. `RelativePath` is not one, since a `subPathExpr`
/// is made of a container's environment.
const NAMES: &[&str] = &[
    "CinderId",
    "ContainerName",
    "DiskId",
    "DriverName",
    "FileName",
    "FsType",
    "InnerName",
    "InstanceId",
    "Label",
    "NfsServer",
    "NodeName",
    "OuterName",
    "Path",
    "PodUid",
    "SourceId",
    "UniqueName",
    "VolumeHandle",
];

/// The fields and variants whose text is shown.
const MEMBERS: &[(&str, &str)] = &[
    ("Attachment", "Confirmed"),
    ("Claim", "uid"),
    ("Content", "nested_mounts"),
    ("Csi", "tokens"),
    ("Effect", "Symlink"),
    ("Field", "path"),
    ("Finding", "Attached"),
    ("Item", "key"),
    ("Item", "path"),
    ("NodeStatus", "attached"),
    ("Notice", "access_mode"),
    ("Notice", "plugin"),
    ("ObjectName", "name"),
    ("ObjectName", "namespace"),
    ("Outcome", "Serials"),
    ("Unresolved", "Unsupported"),
];

/// The mount options without a value that are shown. The engine makes or reads the first three.
const FLAGS: &str = "ro rw noswap nosuid nodev noexec noatime nodiratime relatime strictatime \
    sync async discard hard soft nolock";

const PLACEHOLDER: &str = "<redacted ";

/// Whether `text` stands for something that was hidden.
pub fn is_placeholder(text: &str) -> bool {
    text.starts_with(PLACEHOLDER)
}

/// Encodes the values of one run, with a numbered placeholder for each text that may be secret.
///
/// Equal texts get one number and others never do. Numbers count up in the order of meeting, so
/// they say nothing more about a text.
#[derive(Default)]
pub struct Redactor {
    harmless: BTreeSet<&'static str>,
    numbers: BTreeMap<String, u64>,
    /// The texts from before a checkpoint that it has not shown to be still in use.
    doubted: BTreeMap<String, u64>,
    last: u64,
}

impl Redactor {
    /// One that shows these very texts wherever they stand, such as the system's error messages.
    pub fn sparing(harmless: impl IntoIterator<Item = &'static str>) -> Self {
        Self { harmless: harmless.into_iter().collect(), ..Self::default() }
    }

    /// `value`, fit for a recording.
    pub fn encode(&mut self, value: &impl Serialize) -> Result<Value, Error> {
        encode_with(value, &mut |place, text| self.filter(place, text))
    }

    /// Runs `checkpoint`, which must encode all of the engine's state, and forgets every text that
    /// is not in it. The engine can compare nothing with those any more.
    pub fn keep_only<T>(&mut self, checkpoint: impl FnOnce(&mut Self) -> T) -> T {
        self.doubted = mem::take(&mut self.numbers);
        let result = checkpoint(self);
        self.doubted.clear();
        result
    }

    fn filter(&mut self, place: Place, text: &str) -> String {
        if place.newtype == "MountOption" {
            self.filter_option(text)
        } else if NAMES.contains(&place.newtype) || MEMBERS.contains(&place.member) {
            text.into()
        } else {
            self.hide(text)
        }
    }

    fn filter_option(&mut self, option: &str) -> String {
        let is_label = |value: &str| {
            let label = value.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
            label.is_some_and(|it| Label::new(it).is_ok())
        };
        // A piece of a password that was split at a comma may end in `=` too.
        let is_pair = |key: &str, value: &str| {
            key.chars().all(|it| it.is_ascii_lowercase() || it == '_')
                && !value.trim_matches('=').is_empty()
        };
        match option.split_once('=') {
            None if FLAGS.split(' ').any(|flag| flag == option) => option.into(),
            Some(("size", value)) if value.parse::<u64>().is_ok() => option.into(),
            Some(("context", value)) if is_label(value) => option.into(),
            Some((key, value)) if is_pair(key, value) => format!("{key}={}", self.hide(value)),
            Some(_) | None => self.hide(option),
        }
    }

    fn hide(&mut self, text: &str) -> String {
        if text.is_empty() || self.harmless.contains(text) {
            return text.into();
        }
        let number = self.numbers.get(text).copied().unwrap_or_else(|| {
            let number = self.doubted.remove(text).unwrap_or_else(|| {
                self.last += 1;
                self.last
            });
            self.numbers.insert(text.into(), number);
            number
        });
        format!("{PLACEHOLDER}{number}>")
    }
}

#[cfg(test)]
mod tests {
    use alloc::string::ToString;
    use alloc::vec::Vec;

    use mountright_model::{ErrorKind, MountOptions, Outcome, PodUid};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_that_is_on_no_list_is_hidden_and_bytes_are_refused() {
        #[derive(Serialize)]
        struct Later {
            pod: PodUid,
            name: &'static str,
            more: BTreeMap<&'static str, Option<&'static str>>,
        }
        let more = BTreeMap::from([("a", Some("b")), ("c", Some(""))]);
        let later = Later { pod: PodUid::new("web").unwrap(), name: "b", more };
        let more = json!({"<redacted 2>": "<redacted 1>", "<redacted 3>": ""});
        let mut redactor = Redactor::default();
        assert_eq!(
            redactor.encode(&later).unwrap(),
            json!({"pod": "web", "name": "<redacted 1>", "more": more})
        );
        assert!(redactor.encode(&Vec::from(*b"key")).is_err());
        assert!(redactor.encode(b"digest").is_err());
        assert_eq!(redactor.encode(&Outcome::Exit(4)).unwrap(), json!({"Exit": 4}));
    }

    #[test]
    fn options_keep_only_what_the_engine_reads_or_makes() {
        for (option, shown) in [
            ("ro", "ro"),
            ("size=4096", "size=4096"),
            ("context=\"u:r:t:s0:c1,c2\"", "context=\"u:r:t:s0:c1,c2\""),
            ("context=\"u:r:t:s0\",password=\"x\"", "context=<redacted 1>"),
            ("size=1,password=x", "size=<redacted 1>"),
            ("password=x", "password=<redacted 1>"),
            ("ro,password=x", "<redacted 1>"),
            ("hunter", "<redacted 1>"),
            ("hunter==", "<redacted 1>"),
        ] {
            let options: MountOptions = [option].into_iter().collect();
            assert_eq!(Redactor::default().encode(&options).unwrap(), json!([shown]));
        }
    }

    #[test]
    fn only_an_errors_very_text_can_be_harmless() {
        let mut redactor = Redactor::sparing(["Permission denied"]);
        let mut shown = |detail| {
            let error = mountright_model::Error::new(ErrorKind::Other, detail);
            redactor.encode(&error).unwrap()["detail"].to_string()
        };
        assert_eq!(shown("Permission denied"), "\"Permission denied\"");
        assert_eq!(shown("Permission denied for x"), "\"<redacted 1>\"");
    }

    #[test]
    fn a_checkpoint_keeps_the_numbers_in_use_and_frees_the_rest_for_good() {
        let mut redactor = Redactor::default();
        redactor.encode(&["gone", "kept"]).unwrap();
        redactor.keep_only(|it| it.encode(&"kept")).unwrap();
        assert_eq!(redactor.numbers.len(), 1);
        let later = redactor.encode(&["kept", "new"]).unwrap();
        assert_eq!(later, json!(["<redacted 2>", "<redacted 3>"]));
    }
}
