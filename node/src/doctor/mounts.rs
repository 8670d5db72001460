//! The mounts under a root, and how they are.

use std::collections::BTreeMap;
use std::io;
use std::path::Path as OsPath;

use mountright_model::{FileName, Path};

use crate::host::health::{self, Ailment};
use crate::host::names;
use crate::host::table::{self, Mount};

pub(super) struct Mounts {
    /// By their place in the root, lowest first.
    at: BTreeMap<Path, Vec<Mount>>,
    pub(super) ailing: BTreeMap<Path, Ailment>,
}

/// Where `path` is in the root, if it is below it.
pub(super) fn within(root: &OsPath, path: &OsPath) -> Option<Path> {
    let mut names = path.strip_prefix(root).ok().filter(|_| path != root)?.iter();
    names.try_fold(Path::root(), |at, name| {
        Some(at.join(&FileName::new(&names::to_text(name)).ok()?))
    })
}

impl Mounts {
    /// Takes a bounded time, whatever the mounts do.
    pub(super) fn survey(root: &OsPath) -> io::Result<Self> {
        let table = table::read_busy(root)?;
        // Memory always answers, and most mounts are of it.
        let doubtful = table.iter().filter(|mount| mount.filesystem != "tmpfs");
        let ailing = health::probe(doubtful.map(|mount| &*mount.point))?.into_iter();
        let ailing = ailing.filter_map(|(point, it)| Some((within(root, point)?, it))).collect();
        let mut at = BTreeMap::<_, Vec<_>>::new();
        for mount in table {
            if let Some(place) = within(root, &mount.point) {
                at.entry(place).or_default().push(mount);
            }
        }
        Ok(Self { at, ailing })
    }

    pub(super) fn has(&self, point: &Path) -> bool {
        self.at.contains_key(point)
    }

    /// Those at or below `path`.
    pub(super) fn below<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Mount> {
        self.at.iter().filter(|(point, _)| point.starts_with(path)).flat_map(|(_, all)| all)
    }

    /// How many mounts lie on top of each other at `point`. Propagation may show one mount twice at
    /// a place, but not on top of itself.
    pub(super) fn height(&self, point: &Path) -> usize {
        let all = self.at.get(point).map_or(&[][..], Vec::as_slice);
        let beneath = |mount: &&Mount| all.iter().find(|it| it.id == mount.parent);
        let height = |top| std::iter::successors(Some(top), beneath).take(all.len()).count();
        all.iter().map(height).max().unwrap_or(0)
    }

    /// Each place with one mount on another, and how many there are.
    pub(super) fn stacks(&self) -> impl Iterator<Item = (&Path, usize)> {
        self.at.keys().map(|point| (point, self.height(point))).filter(|(_, height)| *height > 1)
    }

    pub(super) fn hung(&self) -> Vec<Path> {
        let hung = self.ailing.iter().filter(|(_, it)| **it == Ailment::Hung);
        hung.map(|(point, _)| point.clone()).collect()
    }
}
