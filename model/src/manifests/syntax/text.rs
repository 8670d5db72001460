//! Bytes to text.

use crate::manifests::prelude::*;

/// Why bytes are not text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TextError {
    /// They are in another encoding, or stop within a character.
    #[error("line {line} is not valid UTF-8 or UTF-16: save the file as UTF-8")]
    Encoding {
        /// The line of the first bad byte, counted from 1.
        line: usize,
    },
    /// They hold a NUL, as a binary file does, or one whose writing was interrupted.
    #[error("line {line} holds a NUL byte: the file is damaged, or is not UTF-8 or UTF-16 text")]
    Nul {
        /// The line of the first NUL, counted from 1.
        line: usize,
    },
}

/// Decodes UTF-8 or UTF-16, with or without a byte order mark, and ends every line with `\n`.
pub fn decode_text(bytes: &[u8]) -> Result<String, TextError> {
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => str::from_utf8(bytes)
            .map_err(|error| TextError::Encoding {
                line: last_line(&bytes[..error.valid_up_to()]),
            })?
            .into(),
    };
    if let Some(nul) = text.find('\0') {
        return Err(TextError::Nul { line: last_line(&text.as_bytes()[..nul]) });
    }
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    // Joining files leaves their marks at the start of a line.
    Ok(text.replace("\n\u{feff}", "\n"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, TextError> {
    let (pairs, odd) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    let broken = |text: &str| TextError::Encoding { line: last_line(text.as_bytes()) };
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| broken(&text))?);
    }
    if odd.is_empty() { Ok(text) } else { Err(broken(&text)) }
}

fn last_line(bytes: &[u8]) -> usize {
    1 + bytes.iter().filter(|&&byte| byte == b'\n').count()
}
