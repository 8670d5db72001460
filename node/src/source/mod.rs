//! A folder of manifests as a source of pods.

mod folder;
mod ledger;
mod update;
mod watch;

use std::path::{self, Component, Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use mountright_model::SourceId;
use mountright_model::manifests::{Catalog, Context};

use self::folder::{Folder, Reading};
use self::ledger::{Ledger, View};
pub(crate) use self::update::{Remarks, Sources, Update};
use self::watch::Watch;
use crate::host::names;
use crate::{Completeness, Objects};

/// How long the folder must be still before it is read, and how long that is waited for at most.
const QUIET: Duration = Duration::from_millis(3);
const LONGEST_BURST: Duration = Duration::from_millis(50);
/// How soon to read again after trouble whose end no event would announce.
const RETRY: Duration = Duration::from_secs(2);

/// An endless series of updates. The first comes at once, and each other when there is news.
pub(crate) struct FolderSource {
    folder: Folder,
    watch: Watch,
    ledger: Ledger,
    context: Context,
    objects: Objects,
    /// When to read the folder even if nothing happens in it.
    due: Option<Instant>,
}

/// Names the source after the folder's resolved path, so that another folder is another source.
pub(crate) fn identify(folder: &Path) -> io::Result<SourceId> {
    let name = format!("folder:{}", names::to_text(resolve(folder)?.as_os_str()));
    SourceId::new(&name).map_err(io::Error::other)
}

/// An absolute path with no link in it. The part that does not exist yet is taken as it is written.
pub(crate) fn resolve(folder: &Path) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in path::absolute(folder)?.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = fs::canonicalize(&resolved).unwrap_or(resolved);
        }
    }
    Ok(resolved)
}

impl FolderSource {
    pub(crate) fn new(path: PathBuf, context: Context, objects: Objects) -> Self {
        Self {
            folder: Folder::new(path),
            watch: Watch::new(),
            ledger: Ledger::new(context.source.clone()),
            context,
            objects,
            due: Some(Instant::now()),
        }
    }

    /// Reads the folder until it has held still for one whole reading. Any other reading may have
    /// missed a file that was renamed, or an object that moved between files.
    fn read_steadily(&mut self) -> Reading {
        let mut disturbed = self.watch.wait(self.due);
        loop {
            let end = Instant::now() + LONGEST_BURST;
            while disturbed && Instant::now() < end {
                disturbed = self.watch.wait(Some(Instant::now() + QUIET));
            }
            let reading = self.folder.read(&mut self.watch);
            disturbed = self.watch.wait(Some(Instant::now()));
            if !disturbed {
                return reading;
            }
        }
    }

    fn digest(&mut self, reading: Reading) -> Update {
        let Reading { files, mut errors, worth_retrying } = reading;
        let catalog = Catalog::new(files.iter().cloned());
        let mut view = View::new(&catalog, &self.context);
        let reversed;
        if !catalog.conflicts().is_empty() {
            errors.extend(catalog.conflicts().iter().map(ToString::to_string));
            // What depends on which of two files wins is in dispute, and stays as it last was.
            reversed = Catalog::new(files.into_iter().rev());
            view.keep_agreed(&View::new(&reversed, &self.context));
        }
        let now = Instant::now();
        let all = if errors.is_empty() { Completeness::Complete } else { Completeness::Partial };
        let events = self.ledger.update(view, all, now);
        self.ledger.publish(&self.objects);
        let retry = (worth_retrying || self.watch.failure().is_some()).then_some(now + RETRY);
        self.due = retry.into_iter().chain(self.ledger.next_deadline()).min();

        let remarks = Remarks {
            errors,
            skipped_kinds: catalog.skipped_kinds().to_vec(),
            unbuilt: self.ledger.unbuilt(),
            outages: Vec::new(),
        };
        Update { source: self.context.source.clone(), events, remarks }
    }
}

impl Iterator for FolderSource {
    type Item = Update;

    fn next(&mut self) -> Option<Update> {
        let was_watched = self.watch.failure().is_none();
        let reading = self.read_steadily();
        if let Some(errno) = self.watch.failure().filter(|_| was_watched) {
            tracing::warn!("cannot watch the manifests, so reading them every {RETRY:?}: {errno}");
        }
        Some(self.digest(reading))
    }
}
