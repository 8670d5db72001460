//! The files of the folder, each as it last parsed.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use mountright_model::manifests::{ManifestError, ManifestFile, list_folder};

use super::watch::{Activity, Watch};

pub(super) struct Folder {
    path: PathBuf,
    files: BTreeMap<PathBuf, KnownFile>,
}

#[derive(Default)]
struct KnownFile {
    last_good: Option<ManifestFile>,
    /// Why the file as it is now cannot be used.
    error: Option<ManifestError>,
    /// Which version of the file those two describe.
    stamp: Option<Stamp>,
}

/// Device, inode, size and time of the last change.
type Stamp = (u64, u64, u64, i64, i64);

pub(super) struct Reading {
    pub(super) files: Vec<ManifestFile>,
    /// Why those may not be all that the folder says.
    pub(super) errors: Vec<String>,
    /// Whether an error may pass without any change to the folder.
    pub(super) worth_retrying: bool,
}

impl Folder {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, files: BTreeMap::new() }
    }

    pub(super) fn read(&mut self, watch: &mut Watch) -> Reading {
        watch.begin(&self.path);
        let mut errors = Vec::new();
        let mut half_written = Vec::new();
        match list_folder(&self.path) {
            Err(error) => {
                self.files.values_mut().for_each(|file| file.stamp = None);
                errors.push(error);
            }
            Ok(paths) => {
                let mut known = std::mem::take(&mut self.files);
                for path in paths {
                    let mut file = known.remove(&path).unwrap_or_default();
                    let activity = watch.follow(&path);
                    if activity == Activity::Writing {
                        half_written.push(format!("{}: it is still being written", path.display()));
                    }
                    file.refresh(&path, activity);
                    errors.extend(file.error.clone());
                    self.files.insert(path, file);
                }
            }
        }
        watch.end();

        let mut causes = errors.iter().filter_map(ManifestError::io_kind);
        Reading {
            files: self.files.values().filter_map(|file| file.last_good.clone()).collect(),
            worth_retrying: causes.any(|cause| cause != io::ErrorKind::NotFound),
            errors: errors.iter().map(ToString::to_string).chain(half_written).collect(),
        }
    }
}

impl KnownFile {
    fn refresh(&mut self, path: &Path, activity: Activity) {
        let stamp = fs::metadata(path)
            .map(|it| (it.dev(), it.ino(), it.size(), it.ctime(), it.ctime_nsec()))
            .ok();
        // Times are coarse, so an equal stamp counts only if no event names the file either.
        let unchanged = activity == Activity::Nothing && stamp.is_some() && stamp == self.stamp;
        if unchanged || activity == Activity::Writing {
            return;
        }
        match ManifestFile::read(path) {
            Ok(file) => *self = Self { last_good: Some(file), error: None, stamp },
            Err(error) => {
                self.stamp = stamp.filter(|_| error.io_kind().is_none());
                self.error = Some(error);
            }
        }
    }
}
