//! A pod's metadata, as a `fieldRef` gives it.

use crate::Pod;
use crate::manifests::prelude::*;

/// Each text is made once and shared, however many items ask for it.
pub(super) struct Metadata {
    name: Arc<str>,
    namespace: Arc<str>,
    uid: Arc<str>,
    labels: Map,
    annotations: Map,
}

struct Map {
    values: BTreeMap<String, Arc<str>>,
    listing: Arc<str>,
}

type Written = Option<BTreeMap<String, String>>;

impl Metadata {
    pub(super) fn new(pod: &Pod, labels: Written, annotations: Written) -> Self {
        Self {
            name: pod.name.name.clone(),
            namespace: pod.name.namespace.clone(),
            uid: pod.uid.as_str().into(),
            labels: Map::new(labels),
            annotations: Map::new(annotations),
        }
    }

    /// The field at `path`, if a volume may ask for it.
    pub(super) fn field(&self, path: &str) -> Option<Arc<str>> {
        self.map(path).map(|map| map.listing.clone()).or_else(|| self.single(path))
    }

    /// The field at `path`, if it is one value. A key that the pod lacks gives an empty one.
    pub(super) fn single(&self, path: &str) -> Option<Arc<str>> {
        match path {
            "metadata.name" => Some(self.name.clone()),
            "metadata.namespace" => Some(self.namespace.clone()),
            "metadata.uid" => Some(self.uid.clone()),
            _ => {
                let (map, key) = path.strip_suffix("']")?.split_once("['")?;
                let map = self.map(map).filter(|_| !key.is_empty())?;
                Some(map.values.get(key).cloned().unwrap_or_default())
            }
        }
    }

    fn map(&self, path: &str) -> Option<&Map> {
        match path {
            "metadata.labels" => Some(&self.labels),
            "metadata.annotations" => Some(&self.annotations),
            _ => None,
        }
    }
}

impl Map {
    fn new(written: Written) -> Self {
        let written = written.unwrap_or_default();
        let lines: Vec<String> =
            written.iter().map(|(key, value)| format!("{key}={}", go_quoted(value))).collect();
        let values = written.into_iter().map(|(key, value)| (key, value.into())).collect();
        Self { values, listing: lines.join("\n").into() }
    }
}

/// `text` as Go's `%q` writes it.
fn go_quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            ' '..='~' => quoted.push(c),
            '\x07'..='\r' => quoted.extend(['\\', char::from(b"abtnvfr"[c as usize - 7])]),
            '\0'..='\x7f' => quoted += &format!("\\x{:02x}", u32::from(c)),
            _ if is_printable(c) => quoted.push(c),
            '\u{80}'..='\u{ffff}' => quoted += &format!("\\u{:04x}", u32::from(c)),
            _ => quoted += &format!("\\U{:08x}", u32::from(c)),
        }
    }
    quoted + "\""
}

/// Whether `c` is a letter, mark, number, punctuation or symbol. Rust escapes all else too, and
/// marks as well at the start of a text.
fn is_printable(c: char) -> bool {
    String::from_iter(['a', c]).escape_debug().nth(1) == Some(c)
}
