//! One manifest file.

use core::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::objects::{self, Contents};
use super::prelude::*;
use super::{ManifestError, decode_text, syntax};

const MAX_FILE_MIB: usize = 32;
const MAX_FILE_BYTES: usize = MAX_FILE_MIB << 20;

/// The objects of one YAML or JSON file. It is cheap to clone.
#[derive(Clone)]
pub struct ManifestFile(Arc<(PathBuf, Contents)>);

impl ManifestFile {
    /// Reads `bytes`, naming them `path` in messages.
    ///
    /// A file is taken whole or not at all. One without any document is an error, since it may
    /// have been cut short.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self, ManifestError> {
        let refuse = |cause: &str| ManifestError::new(path, None, cause);
        if bytes.is_empty() {
            return Err(refuse("the file is empty"));
        }
        if bytes.len() > MAX_FILE_BYTES {
            return Err(refuse(&format!("the file is larger than {MAX_FILE_MIB} MiB")));
        }
        let text = decode_text(bytes).map_err(|error| refuse(&error.to_string()))?;
        let documents = syntax::documents(&text).map_err(|flaw| flaw.in_file(path))?;
        if documents.is_empty() {
            return Err(refuse("the file holds no document"));
        }
        let contents = objects::read(&documents).map_err(|flaw| flaw.in_file(path))?;
        Ok(Self(Arc::new((path.into(), contents))))
    }

    /// Reads the file at `path`. If that is a pipe, it waits for the writer to finish.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ManifestError> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| ManifestError::io(path, &error))?;
        Self::parse(path, &bytes)
    }

    /// The path that it was read from.
    pub fn path(&self) -> &Path {
        &self.0.0
    }

    pub(super) fn contents(&self) -> &Contents {
        &self.0.1
    }
}

// Not derived, because a PersistentVolume's mount options may hold a password.
impl fmt::Debug for ManifestFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ManifestFile").field(&self.path()).finish()
    }
}
