//! The API server's rules for names, and the names that it would have made.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::prelude::*;
use crate::identity::sha256_hex;
use crate::{ObjectName, PodUid};

/// A rule that a name must follow.
#[derive(Clone, Copy)]
pub(super) enum Rule {
    /// For namespaces, volumes and containers.
    Label,
    /// For most objects.
    Subdomain,
    /// For CSI drivers.
    Driver,
    /// For the keys of ConfigMaps and Secrets.
    Key,
    /// For pod UIDs. The server makes UUIDs, but a file may say `uid: web-1`.
    Uid,
}

impl Rule {
    pub(super) fn allows(self, text: &str) -> bool {
        let portable = || text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        match self {
            Self::Label => text.len() <= 63 && is_word(text),
            Self::Subdomain => text.len() <= 253 && text.split('.').all(is_word),
            Self::Driver => text.len() <= 63 && text.to_ascii_lowercase().split('.').all(is_word),
            Self::Key => {
                text.len() <= 253
                    && portable()
                    && !matches!(text, "" | ".")
                    && !text.starts_with("..")
            }
            Self::Uid => text.len() <= 128 && portable() && text.starts_with(char::is_alphanumeric),
        }
    }

    pub(super) fn advice(self) -> &'static str {
        match self {
            Self::Label => "use up to 63 lower-case letters and digits, with `-` between them",
            Self::Subdomain => {
                "use up to 253 lower-case letters and digits, with `-` or `.` between them"
            }
            Self::Driver => "use up to 63 letters and digits, with `-` or `.` between them",
            Self::Key => "use up to 253 letters, digits, `-`, `_` and `.`, not starting with `..`",
            Self::Uid => {
                "use a letter or digit and then up to 127 letters, digits, `-`, `_` and `.`"
            }
        }
    }

    /// Says what is wrong with `text` as a `what`, if anything is.
    pub(super) fn check(self, what: &str, text: &str) -> Result<(), String> {
        match text {
            "" => Err(format!("{what} is missing")),
            _ if self.allows(text) => Ok(()),
            _ => Err(format!("{what} {} is not valid: {}", quoted(text), self.advice())),
        }
    }
}

fn is_word(text: &str) -> bool {
    let plain = text.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
    plain && !text.is_empty() && !text.starts_with('-') && !text.ends_with('-')
}

/// `text` in quotes, cut to a length that suits a message.
///
/// It ends after the first word, because a mistake in indentation folds the next lines of a file
/// into a value, and those may be secret.
pub(super) fn quoted(text: &str) -> String {
    let lead = text.len() - text.trim_start().len();
    let word = text.trim_start().split_inclusive(char::is_whitespace).next().unwrap_or_default();
    let shown: String = text[..lead + word.len()].chars().take(80).collect();
    if shown.len() == text.len() { format!("{shown:?}") } else { format!("{:?}", shown + "...") }
}

/// The text of an optional field, unless it is empty: the API does not tell the two apart.
pub(super) fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

/// The namespace that `field` names, or the default one.
pub(super) fn namespace(field: &Option<String>) -> &str {
    given(field).unwrap_or("default")
}

pub(super) fn name_of(metadata: &ObjectMeta) -> ObjectName {
    ObjectName::new(namespace(&metadata.namespace), given(&metadata.name).unwrap_or_default())
}

/// A version 8 UUID made from `name`. It names folders on disk, so it must never change.
pub(super) fn derived_uid(name: &ObjectName) -> PodUid {
    let hex = sha256_hex(&[&name.namespace, "/", &name.name]);
    let (a, b, c, d, e) = (&hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..32]);
    PodUid(format!("{a}-{b}-8{c}-8{d}-{e}").into())
}

/// The one of `known` that `text` differs from only in case, separators or one slip of the hand.
pub(super) fn misspelling_of<'a>(text: &str, known: &[&'a str]) -> Option<&'a str> {
    let fold = |text: &str| text.to_ascii_lowercase().replace(['-', '_'], "").into_bytes();
    let text = fold(text);
    known.iter().copied().find(|known| within_one_slip(&text, &fold(known)))
}

/// Whether one letter added, dropped, changed or swapped with the next makes `a` into `b`.
fn within_one_slip(a: &[u8], b: &[u8]) -> bool {
    let common = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    match (&a[common..], &b[common..]) {
        ([] | [_], [] | [_]) => true,
        ([x, y, a @ ..], [z, w, b @ ..]) if x == w && y == z && a == b => true,
        (a @ [_, a_rest @ ..], b @ [_, b_rest @ ..]) => {
            a_rest == b_rest || a_rest == b || a == b_rest
        }
        _ => false,
    }
}
