//! What the driver has done to each volume. It outlives the driver, and a reboot.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Volume {
    pub(crate) attached: bool,
    pub(crate) staged: Option<Stage>,
    /// By target path.
    pub(crate) published: BTreeMap<String, Publication>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stage {
    pub(crate) path: String,
    /// A stage of an earlier boot must be repeated before use, and may still be undone.
    pub(crate) boot: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Publication {
    pub(crate) read_only: bool,
}

/// The volumes that are attached, staged or published, by ID.
pub(crate) struct Ledger {
    file: PathBuf,
    volumes: BTreeMap<String, Volume>,
}

impl Ledger {
    pub(crate) fn open(file: &Path) -> io::Result<Self> {
        let volumes = match fs::read(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => BTreeMap::new(),
            bytes => serde_json::from_slice(&bytes?)?,
        };
        Ok(Self { file: file.to_owned(), volumes })
    }

    pub(crate) fn get(&self, id: &str) -> Volume {
        self.volumes.get(id).cloned().unwrap_or_default()
    }

    pub(crate) fn edit(&mut self, id: &str, change: impl FnOnce(&mut Volume)) -> io::Result<()> {
        change(self.volumes.entry(id.to_owned()).or_default());
        self.volumes.retain(|_, volume| *volume != Volume::default());
        let draft = self.file.with_extension("draft");
        fs::write(&draft, serde_json::to_vec(&self.volumes)?)?;
        // A rename over the old file would have ext4 write the new one out, with all calls waiting.
        match renameat_with(CWD, &draft, CWD, &self.file, RenameFlags::EXCHANGE) {
            Ok(()) => fs::remove_file(draft),
            Err(_) => fs::rename(draft, &self.file),
        }
    }
}
