//! Faults. Each is a file `faults/METHOD.VOLUME`, and lasts for as long as the file does.

use std::fs;
use std::path::Path;

use tonic::{Code, Status};

pub(crate) enum Fault {
    /// `fail CODE MESSAGE`: answers with that gRPC code, and does nothing.
    Fail(Status),
    /// `hang-before`: waits, and does nothing if the caller goes away meanwhile.
    HangBefore,
    /// `hang-after`: does the work, and then waits.
    HangAfter,
}

impl Fault {
    pub(crate) fn read(file: &Path) -> Option<Self> {
        let text = fs::read_to_string(file).ok()?;
        let words: Vec<_> = text.trim().splitn(3, ' ').collect();
        Some(match words[..] {
            ["hang-before"] => Self::HangBefore,
            ["hang-after"] => Self::HangAfter,
            ["fail", code, message] if let Ok(code) = code.parse() => {
                Self::Fail(Status::new(Code::from_i32(code), message))
            }
            _ => Self::Fail(Status::internal(format!("{} is not a fault", file.display()))),
        })
    }
}
