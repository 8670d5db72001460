//! The record that marks a root as ours, and says from where it was last managed.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::Path;

use nix::libc::O_NOFOLLOW;
use serde::{Deserialize, Serialize};

use super::{OWN_FOLDER, Refusal, cannot, is_full};
use crate::host::names;
use crate::procfs;

pub(super) const VERSION: u64 = 1;
pub(super) const FILE: &str = "mountright/root.json";
const DRAFT: &str = ".root.json.tmp";
/// What every disk writes whole or not at all.
const SECTOR: usize = 512;

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RootRecord {
    version: u64,
    pub(super) boot_id: String,
    /// As `/proc/PID/ns/mnt` spells it.
    pub(super) mount_namespace: String,
    /// The root's path in that namespace.
    pub(super) path: String,
}

/// What a root says of who made it.
pub(super) enum Mark {
    Ours(RootRecord),
    /// It holds nothing, or only what a crash left of our first claim.
    Vacant,
    Foreign,
    Damaged,
}

impl RootRecord {
    pub(super) fn of_this_process(root: &Path) -> io::Result<Self> {
        Ok(Self {
            version: VERSION,
            boot_id: procfs::boot_id()?,
            mount_namespace: names::to_text(fs::read_link("/proc/self/ns/mnt")?.as_os_str()),
            path: names::to_text(root.as_os_str()),
        })
    }
}

pub(super) fn read(root: &Path) -> Result<Mark, Refusal> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match fs::read(root.join(FILE)) {
        Ok(bytes) => decode(&bytes),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => {
            let vacant = is_vacant(root).map_err(cannot("list it"))?;
            Ok(if vacant { Mark::Vacant } else { Mark::Foreign })
        }
        Err(error) => Err(cannot(format!("read {FILE}"))(error)),
    }
}

fn decode(bytes: &[u8]) -> Result<Mark, Refusal> {
    let value: serde_json::Value = serde_json::from_slice(bytes).unwrap_or_default();
    match value["version"].as_u64() {
        Some(version) if version > VERSION => Err(Refusal::Newer(version)),
        _ => Ok(RootRecord::deserialize(value).map_or(Mark::Damaged, Mark::Ours)),
    }
}

fn is_vacant(root: &Path) -> io::Result<bool> {
    let folder = root.join(OWN_FOLDER);
    let unfinished = || io::Result::Ok(folder.is_dir() && holds_only(&folder, &[DRAFT])?);
    Ok(holds_only(root, &["lost+found"])?
        || (holds_only(root, &["lost+found", OWN_FOLDER])? && unfinished()?))
}

fn holds_only(dir: &Path, allowed: &[&str]) -> io::Result<bool> {
    for entry in fs::read_dir(dir)? {
        let name = entry?.file_name();
        if !allowed.iter().any(|allowed| name == *allowed) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A full root must still be claimed after a reboot, since only a teardown may be able to free it.
pub(super) fn write(root: &Path, record: &RootRecord) -> io::Result<()> {
    let line = serde_json::to_string(record)? + "\n";
    match replace(root, &line) {
        Err(error) if is_full(&error) => overwrite(root, &line).map_err(|_| error),
        result => result,
    }
}

/// Needs no new block or inode. It cannot be torn, as it changes one sector and not the length.
fn overwrite(root: &Path, line: &str) -> io::Result<()> {
    let file = File::options().write(true).custom_flags(O_NOFOLLOW).open(root.join(FILE))?;
    let width = file.metadata()?.len().try_into().unwrap_or(usize::MAX);
    if !(line.len()..=SECTOR).contains(&width) {
        return Err(io::ErrorKind::StorageFull.into());
    }
    file.write_all_at(format!("{line:width$}").as_bytes(), 0)?;
    file.sync_data()
}

fn replace(root: &Path, line: &str) -> io::Result<()> {
    let folder = root.join(OWN_FOLDER);
    DirBuilder::new().recursive(true).mode(0o750).create(&folder)?;
    let mut options = File::options();
    options.write(true).create(true).truncate(true).mode(0o644).custom_flags(O_NOFOLLOW);
    let mut draft = options.open(folder.join(DRAFT))?;
    draft.write_all(line.as_bytes())?;
    draft.sync_all()?;
    fs::rename(folder.join(DRAFT), root.join(FILE))?;
    // Were a pod's folder to outlast the mark in a power cut, the root would look foreign.
    File::open(&folder)?.sync_all()?;
    File::open(root)?.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_one_reads_and_writes_back_unchanged() {
        let line = r#"{"version":1,"bootId":"b","mountNamespace":"mnt:[7]","path":"/r"}"#;
        let Ok(Mark::Ours(record)) = decode(line.as_bytes()) else { panic!("not read") };
        assert_eq!(serde_json::to_string(&record).unwrap(), line);
    }

    #[test]
    fn overwriting_never_changes_the_length_or_a_second_sector() {
        let root = tempfile::tempdir().unwrap();
        let file = root.path().join(FILE);
        fs::create_dir(root.path().join(OWN_FOLDER)).unwrap();
        for (length, fits) in [(2, false), (3, true), (SECTOR, true), (SECTOR + 1, false)] {
            let old = "x".repeat(length);
            fs::write(&file, &old).unwrap();
            assert_eq!(overwrite(root.path(), "{}\n").is_ok(), fits, "{length}");
            let expected = if fits { "{}\n".to_owned() + &" ".repeat(length - 3) } else { old };
            assert_eq!(fs::read_to_string(&file).unwrap(), expected);
        }
    }

    #[test]
    fn damage_is_told_apart_from_a_newer_format() {
        for bytes in ["", "[]", r#"{"version":1}"#] {
            assert!(matches!(decode(bytes.as_bytes()), Ok(Mark::Damaged)), "{bytes}");
        }
        assert!(matches!(decode(br#"{"version":2}"#), Err(Refusal::Newer(2))));
    }
}
