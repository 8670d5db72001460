//! Holds: a caller's word that a pod's containers run, which stands in for a runtime's.
//!
//! The interpreter asks [`Holds`], in memory. [`HoldRecords`] carries them over a restart.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mountright_model::{ObjectName, PodUid};
use serde::{Deserialize, Serialize};

use crate::host::names;
use crate::host::resolve::by_descriptor;
use crate::root::{OWN_FOLDER, open_folder, unless_absent};

const VERSION: u64 = 1;
const FOLDER: &str = "holds";
/// Beside the folder, where no pod's UID can be its name.
const DRAFT: &str = ".hold.tmp";

/// Each held pod, with its name unless its record is damaged.
pub(crate) type Held = BTreeMap<PodUid, Option<ObjectName>>;

/// The pods that are held. Clones share them, and no call waits for the disk.
#[derive(Clone, Debug, Default)]
pub(crate) struct Holds(Arc<Mutex<Held>>);

/// The records of the holds: a file for each, named by the pod's UID.
pub(crate) struct HoldRecords {
    own_folder: File,
    boot_id: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    version: u64,
    boot_id: String,
    pod: ObjectName,
}

impl Holds {
    pub(crate) fn contains(&self, pod: &PodUid) -> bool {
        self.lock().contains_key(pod)
    }

    pub(crate) fn all(&self) -> Held {
        self.lock().clone()
    }

    pub(crate) fn among<'a>(&self, pods: impl Iterator<Item = &'a PodUid>) -> Held {
        let held = self.lock();
        pods.filter_map(|pod| Some((pod.clone(), held.get(pod)?.clone()))).collect()
    }

    pub(crate) fn insert(&self, pod: PodUid, name: ObjectName) {
        self.lock().insert(pod, Some(name));
    }

    pub(crate) fn remove(&self, pod: &PodUid) {
        self.lock().remove(pod);
    }

    fn lock(&self) -> MutexGuard<'_, Held> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl HoldRecords {
    pub(crate) fn open(root: &File, boot_id: String) -> io::Result<Self> {
        Ok(Self { own_folder: open_folder(root, OWN_FOLDER)?, boot_id })
    }

    /// Reads the holds of this boot. Those of another are removed: no container outlives a boot.
    pub(crate) fn load(&mut self) -> io::Result<Holds> {
        self.read(|record, file| {
            tracing::info!("the hold on {} ended with the last boot", record.pod);
            // If it stays, it is just as void the next time.
            let _ = fs::remove_file(file);
        })
    }

    /// Reads the holds of this boot, on a root that may not be ours, and changes nothing.
    pub(crate) fn peek(root: &File, boot_id: String) -> io::Result<Holds> {
        let records = unless_absent(Self::open(root, boot_id))?;
        records.map_or_else(|| Ok(Holds::default()), |records| records.read(|_, _| {}))
    }

    fn read(&self, on_void: impl Fn(Record, PathBuf)) -> io::Result<Holds> {
        let holds = Holds::default();
        let Some(folder) = unless_absent(self.folder())? else { return Ok(holds) };
        for entry in fs::read_dir(by_descriptor(&folder))? {
            let entry = entry?;
            let pod = PodUid::new(&names::to_text(&entry.file_name())).map_err(io::Error::other)?;
            let bytes = if entry.file_type()?.is_file() { fs::read(entry.path())? } else { vec![] };
            match decode(&pod, &bytes)? {
                Some(record) if record.boot_id == self.boot_id => holds.insert(pod, record.pod),
                Some(record) => on_void(record, entry.path()),
                None => {
                    tracing::warn!("the hold on pod {pod} is damaged, and stands until released");
                    holds.lock().insert(pod, None);
                }
            }
        }
        Ok(holds)
    }

    pub(crate) fn write(&mut self, pod: &PodUid, name: &ObjectName) -> io::Result<()> {
        let own = by_descriptor(&self.own_folder);
        DirBuilder::new().recursive(true).mode(0o750).create(own.join(FOLDER))?;
        let folder = self.folder()?;
        let record = Record { version: VERSION, boot_id: self.boot_id.clone(), pod: name.clone() };
        unless_absent(fs::remove_file(own.join(DRAFT)))?;
        let mut draft =
            File::options().write(true).create_new(true).mode(0o644).open(own.join(DRAFT))?;
        draft.write_all((serde_json::to_string(&record)? + "\n").as_bytes())?;
        draft.sync_all()?;
        fs::rename(own.join(DRAFT), place(&folder, pod))?;
        folder.sync_all()?;
        self.own_folder.sync_all()
    }

    pub(crate) fn remove(&mut self, pod: &PodUid) -> io::Result<()> {
        let Some(folder) = unless_absent(self.folder())? else { return Ok(()) };
        unless_absent(fs::remove_file(place(&folder, pod)))?;
        folder.sync_all()
    }

    fn folder(&self) -> io::Result<File> {
        open_folder(&self.own_folder, FOLDER)
    }
}

fn place(folder: &File, pod: &PodUid) -> PathBuf {
    by_descriptor(folder).join(names::to_os(pod.as_str()))
}

/// The record, unless it is damaged.
fn decode(pod: &PodUid, bytes: &[u8]) -> io::Result<Option<Record>> {
    let value: serde_json::Value = serde_json::from_slice(bytes).unwrap_or_default();
    match value["version"].as_u64() {
        Some(version) if version > VERSION => Err(io::Error::other(format!(
            "{OWN_FOLDER}/{FOLDER}/{pod} has format version {version}, and this release reads up \
             to {VERSION}"
        ))),
        _ => Ok(Record::deserialize(value).ok()),
    }
}
