//! Which files of a folder are manifests.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::ManifestError;
use super::prelude::*;

/// Whether a folder's entry called `name` counts as a manifest.
///
/// It does if it ends in `.yaml`, `.yml` or `.json`, in either case, and is neither a dot-file
/// nor an editor's backup.
pub fn is_manifest_name(name: &OsStr) -> bool {
    let hidden = matches!(name.as_encoded_bytes().first(), Some(b'.' | b'#' | b'~'));
    let extension = Path::new(name).extension().unwrap_or_default();
    !hidden && ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// The manifests directly in `dir`, sorted. Links are followed, and nothing is opened but `dir`.
///
/// Folders, pipes, sockets and devices are left out. An entry that cannot be examined, such as a
/// dangling link, is listed: reading it then fails, so it is not mistaken for a removed file.
pub fn list_folder(dir: impl AsRef<Path>) -> Result<Vec<PathBuf>, ManifestError> {
    let dir = dir.as_ref();
    let unreadable = |error| ManifestError::io(dir, &error);
    let mut files = Vec::new();
    for entry in fs::read_dir(dir).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let path = entry.path();
        let may_be_file = || fs::metadata(&path).map_or(true, |metadata| metadata.is_file());
        if is_manifest_name(&entry.file_name()) && may_be_file() {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
