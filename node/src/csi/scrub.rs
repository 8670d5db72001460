//! Taking secrets out of a driver's error, which may repeat whatever it was given.

use std::sync::Arc;

use k8s_openapi::ByteString;
use mountright_model::{ObjectData, VolumeSpec};

use crate::Objects;

const LONGEST_MESSAGE: usize = 1000;
/// A value of another volume's that is shorter than this would only match by chance.
const SHORTEST_OTHER_VALUE: usize = 6;

pub(super) struct Scrubber<'a> {
    spec: Option<&'a VolumeSpec>,
    own: Vec<Arc<ObjectData>>,
    /// A driver may remember what an earlier call told it.
    others: Vec<Arc<ObjectData>>,
}

impl<'a> Scrubber<'a> {
    pub(super) fn new(objects: &Objects, spec: Option<&'a VolumeSpec>) -> Self {
        let own = objects.snapshot(spec.into_iter().flat_map(VolumeSpec::objects));
        Self { spec, own: own.into_values().flatten().collect(), others: objects.secrets() }
    }

    pub(super) fn scrub(&self, message: &str) -> String {
        let options = self.spec.map(VolumeSpec::mount_options).unwrap_or_default();
        let options =
            options.iter().filter_map(|it| Some(it.expose().split_once('=')?.1.as_bytes()));
        let own = self.own.iter().flat_map(|data| data.entries()).map(|(_, value)| value);
        let others = self.others.iter().flat_map(|data| data.entries()).map(|(_, value)| value);
        let others = others.flat_map(spellings).filter(|it| it.len() >= SHORTEST_OTHER_VALUE);
        redact(message, own.chain(options).flat_map(spellings).chain(others))
    }
}

/// How a value may appear: line by line, quoted, or as base64.
fn spellings(value: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(value);
    let encoded = [serde_json::to_string(&text), serde_json::to_string(&ByteString(value.into()))];
    let encoded = encoded.iter().flatten().filter_map(|json| json.get(1..json.len() - 1));
    text.lines().map(str::trim).chain(encoded).filter(|it| !it.is_empty()).map(Into::into).collect()
}

/// Marks every match before it replaces any, since values may overlap.
fn redact(message: &str, values: impl Iterator<Item = String>) -> String {
    let mut hidden = vec![false; message.len()];
    for value in values {
        message.match_indices(&value).for_each(|(at, _)| hidden[at..at + value.len()].fill(true));
    }
    let mut shown = String::new();
    for (at, character) in message.char_indices() {
        match hidden[at] {
            _ if shown.len() >= LONGEST_MESSAGE => return shown + "...",
            true if at > 0 && hidden[at - 1] => {}
            true => shown += "<redacted>",
            false => shown.push(if character.is_control() { ' ' } else { character }),
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrub(message: &str, values: &[&str]) -> String {
        redact(message, values.iter().flat_map(|value| spellings(value.as_bytes())))
    }

    #[test]
    fn a_value_is_found_however_it_is_spelt() {
        let message = "p\"ss \"p\\\"ss\\n\" cCJzcwo= é\nend";
        assert_eq!(scrub(message, &["p\"ss\n"]), "<redacted> \"<redacted>\" <redacted> é end");
    }

    #[test]
    fn values_that_overlap_leave_nothing_of_either() {
        assert_eq!(scrub("[abcdef]", &["abcd", "cdef", ""]), "[<redacted>]");
    }

    #[test]
    fn a_long_message_is_cut_after_it_is_scrubbed() {
        let shown = scrub(&format!("{}hunter2 and more", "x".repeat(997)), &["hunter2"]);
        assert!(shown.ends_with("x<redacted>..."), "{shown}");
    }
}
