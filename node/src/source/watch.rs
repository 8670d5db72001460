//! Noticing every change that could alter what a folder of manifests says.
//!
//! Watching the folder alone misses a swapped link, as in a mounted ConfigMap, and a folder that is
//! replaced. So each directory on the way to the folder, and to each linked file, is watched for
//! the one name that leads on.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, mem, thread};

use mountright_model::manifests::is_manifest_name;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::inotify::{AddWatchFlags as Mask, InitFlags, Inotify, InotifyEvent, WatchDescriptor};

const NAMES: Mask =
    Mask::IN_CREATE.union(Mask::IN_DELETE).union(Mask::IN_MOVE).union(Mask::IN_ATTRIB);
const CONTENT: Mask = NAMES.union(Mask::IN_MODIFY).union(Mask::IN_CLOSE_WRITE);
const ADD_TO_MASK: Mask = Mask::from_bits_retain(nix::libc::IN_MASK_ADD);
/// As many as the kernel follows in one path.
const MOST_LINKS: usize = 40;

/// A name in a watched directory.
type Entry = (WatchDescriptor, OsString);

/// What has happened to a file since the last reading of the folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Activity {
    Nothing,
    Changed,
    /// It has been written to and not closed, so it may be half of what it will be.
    Writing,
}

/// Each reading of the folder calls [`begin`](Self::begin), [`follow`](Self::follow) for each file
/// before it is read, and [`end`](Self::end).
pub(super) struct Watch {
    inotify: nix::Result<Inotify>,
    /// The names that matter in each watched directory.
    interests: BTreeMap<WatchDescriptor, BTreeSet<OsString>>,
    /// The watches of the last reading, while this one is under way.
    previous: Vec<WatchDescriptor>,
    /// The folder itself, where every manifest's name matters, and its path without links.
    folder: Option<(WatchDescriptor, PathBuf)>,
    activity: BTreeMap<Entry, Activity>,
    /// What may have happened to a file that no event named.
    unnamed: Activity,
    failure: Option<Errno>,
}

impl Watch {
    pub(super) fn new() -> Self {
        Self {
            inotify: Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK),
            interests: BTreeMap::new(),
            previous: Vec::new(),
            folder: None,
            activity: BTreeMap::new(),
            unnamed: Activity::Nothing,
            failure: None,
        }
    }

    /// Why changes may go unnoticed, if they may.
    pub(super) fn failure(&self) -> Option<Errno> {
        self.failure
    }

    pub(super) fn begin(&mut self, folder: &Path) {
        self.previous = mem::take(&mut self.interests).into_keys().collect();
        self.failure = self.inotify.as_ref().err().copied();
        let (resolved, _) = self.trace(PathBuf::new(), folder, NAMES);
        self.folder = self.add(&resolved, CONTENT).map(|watch| (watch, resolved));
    }

    pub(super) fn follow(&mut self, file: &Path) -> Activity {
        let Some(((_, folder), name)) = self.folder.clone().zip(file.file_name()) else {
            return Activity::Changed;
        };
        let (_, entry) = self.trace(folder, name.as_ref(), CONTENT);
        entry.and_then(|entry| self.activity.get(&entry).copied()).unwrap_or(self.unnamed)
    }

    pub(super) fn end(&mut self) {
        let unneeded = self.previous.iter().filter(|watch| !self.interests.contains_key(watch));
        if let Ok(inotify) = &self.inotify {
            // It fails for a directory that is gone, which took its watch along.
            for watch in unneeded {
                let _ = inotify.rm_watch(*watch);
            }
        }
        self.activity.retain(|(watch, _), activity| {
            *activity == Activity::Writing && self.interests.contains_key(watch)
        });
        self.unnamed = Activity::Nothing;
    }

    /// Resolves `path` from `dir`, watching each name before looking at it. Returns where that
    /// ends, and its entry, which is watched for `last`.
    fn trace(&mut self, mut dir: PathBuf, path: &Path, last: Mask) -> (PathBuf, Option<Entry>) {
        let mut ahead: Vec<OsString> = path.iter().rev().map(Into::into).collect();
        let (mut entry, mut links) = (None, 0);
        while let Some(name) = ahead.pop() {
            if name == ".." {
                dir.pop();
                continue;
            }
            if name != "/" && name != "." {
                let watch = self.add(&dir, if ahead.is_empty() { last } else { NAMES });
                entry = watch.map(|watch| (watch, name.clone()));
                if let Some(watch) = watch {
                    self.interests.entry(watch).or_default().insert(name.clone());
                }
            }
            match fs::read_link(dir.join(&name)) {
                Ok(target) if links < MOST_LINKS => {
                    links += 1;
                    ahead.extend(target.iter().rev().map(Into::into));
                }
                _ => dir.push(name),
            }
        }
        (dir, entry)
    }

    fn add(&mut self, dir: &Path, mask: Mask) -> Option<WatchDescriptor> {
        match self.inotify.as_ref().ok()?.add_watch(dir, mask | Mask::IN_ONLYDIR | ADD_TO_MASK) {
            Ok(watch) => {
                self.interests.entry(watch).or_default();
                return Some(watch);
            }
            // Its parent's watch tells when that changes.
            Err(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP | Errno::EACCES) => {}
            Err(errno) => self.failure = Some(errno),
        }
        None
    }

    /// Waits until something that matters has happened, or until `deadline`, and says which.
    pub(super) fn wait(&mut self, deadline: Option<Instant>) -> bool {
        loop {
            if self.drain() {
                return true;
            }
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                return false;
            }
            let Ok(inotify) = &self.inotify else {
                thread::sleep(left.unwrap_or(Duration::MAX));
                continue;
            };
            // Rounded up to the millisecond. If it fails, it was interrupted, and is repeated.
            let timeout = left.map(|left| left + Duration::from_millis(1));
            let timeout = timeout.and_then(|left| PollTimeout::try_from(left).ok());
            let _ = poll(&mut [PollFd::new(inotify.as_fd(), PollFlags::POLLIN)], timeout);
        }
    }

    fn drain(&mut self) -> bool {
        let mut matters = false;
        while let Some(events) = self.inotify.as_ref().ok().and_then(|it| it.read_events().ok()) {
            for event in events {
                matters |= self.note(event);
            }
        }
        matters
    }

    fn note(&mut self, InotifyEvent { wd, mask, name, .. }: InotifyEvent) -> bool {
        if mask.contains(Mask::IN_Q_OVERFLOW) {
            // The closing of a file may be among the events that were lost.
            self.activity.clear();
            self.unnamed = Activity::Changed;
            return true;
        }
        let Some(names) = self.interests.get(&wd) else { return false };
        let Some(name) = name else { return true };
        let in_folder = self.folder.as_ref().is_some_and(|(folder, _)| *folder == wd);
        if !(names.contains(&name) || (in_folder && is_manifest_name(&name))) {
            return false;
        }
        let activity = self.activity.entry((wd, name)).or_insert(Activity::Changed);
        let before = *activity;
        if mask.contains(Mask::IN_MODIFY) {
            *activity = Activity::Writing;
        } else if !mask.contains(Mask::IN_ATTRIB) {
            *activity = Activity::Changed;
        }
        // Further writes to a file that is not being read anyway are no news.
        (before, *activity) != (Activity::Writing, Activity::Writing)
    }
}
