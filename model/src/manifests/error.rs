//! Why a manifest cannot be used.

use core::fmt;
use std::io;
use std::path::{Path, PathBuf};

use super::prelude::*;

/// A file or folder that cannot be read, or a definition that is wrong.
///
/// It reads `FILE:LINE: CAUSE`, and never quotes a Secret's data or a line of the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ManifestError {
    file: PathBuf,
    line: Option<usize>,
    cause: String,
    io_kind: Option<io::ErrorKind>,
}

impl ManifestError {
    /// The file or folder.
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// The line, counted from 1, if the cause lies on one.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    /// What the system said, if the file or folder could not be read at all.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.io_kind
    }

    pub(super) fn new(file: &Path, line: Option<usize>, cause: impl ToString) -> Self {
        Self { file: file.into(), line, cause: cause.to_string(), io_kind: None }
    }

    pub(super) fn io(file: &Path, error: &io::Error) -> Self {
        let cause = format!("cannot be read: {error}");
        Self { io_kind: Some(error.kind()), ..Self::new(file, None, cause) }
    }
}

impl fmt::Display for ManifestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file.display(), self.cause),
            None => write!(f, "{}: {}", self.file.display(), self.cause),
        }
    }
}

/// A [`ManifestError`] that does not know its file yet.
#[derive(Debug)]
pub(super) struct Flaw {
    pub(super) line: usize,
    pub(super) cause: String,
}

impl Flaw {
    pub(super) fn new(line: usize, cause: impl ToString) -> Self {
        Self { line, cause: cause.to_string() }
    }

    pub(super) fn in_file(self, file: &Path) -> ManifestError {
        ManifestError::new(file, Some(self.line), self.cause)
    }
}
