//! File names are bytes, and the model's names are text. This maps each to the other without loss.
//!
//! A byte that is not part of valid UTF-8 is spelt as a private-use character. Only bytes from 0x80
//! up have such a spelling, so no text can smuggle in a slash, a dot or a NUL.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use mountright_model::Path;

/// The byte `b` is spelt as the character `ESCAPES + b`.
const ESCAPES: u32 = 0x10_FE00;

fn escape(byte: u8) -> char {
    char::from_u32(ESCAPES + u32::from(byte)).expect("the escapes lie in a private-use plane")
}

fn unescape(character: char) -> Option<u8> {
    let offset = u32::from(character).checked_sub(ESCAPES)?;
    u8::try_from(offset).ok().filter(|byte| !byte.is_ascii())
}

pub(crate) fn to_text(name: &OsStr) -> String {
    let mut text = String::with_capacity(name.len());
    for chunk in name.as_bytes().utf8_chunks() {
        for character in chunk.valid().chars() {
            if unescape(character).is_some() {
                // A name that really holds one of the escapes must not be read back as a bad byte.
                text.extend(character.encode_utf8(&mut [0; 4]).bytes().map(escape));
            } else {
                text.push(character);
            }
        }
        text.extend(chunk.invalid().iter().copied().map(escape));
    }
    text
}

/// Where `path` is if the manager's root is `root`.
pub(crate) fn below(root: &std::path::Path, path: &Path) -> PathBuf {
    root.join(to_os(path.as_str()))
}

pub(crate) fn to_os(text: &str) -> OsString {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match unescape(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    OsString::from_vec(bytes)
}

#[cfg(test)]
mod tests {
    use mountright_model::FileName;

    use super::*;

    #[test]
    fn any_name_is_a_valid_file_name_and_comes_back_unchanged() {
        let escapes = "\u{10FE80}".repeat(63);
        for bytes in [b"a\xff\xc3", "café".as_bytes(), &[0xfe; 255][..], escapes.as_bytes()] {
            let name = FileName::new(&to_text(OsStr::from_bytes(bytes))).unwrap();
            assert_eq!(to_os(name.as_str()).as_bytes(), bytes);
        }
        assert_eq!(to_text(OsStr::new("café")), "café");
    }

    #[test]
    fn no_escape_spells_a_slash_or_a_dot() {
        let text = "\u{10FE2E}\u{10FE2E}\u{10FE2F}";
        assert_eq!(to_os(text), OsStr::new(text));
    }
}
