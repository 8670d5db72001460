//! The groups of files, and giving a tree to one.

use mountright_model::{Grant, Mode, Outcome, Path};

use super::files::unless_absent;
use super::{Answer, Extent, Failure, Fs, Host, Location, Node};

/// What is made in a directory with this bit gets the directory's group.
pub(super) const SETGID: u16 = 0o2000;

/// The node as `grant` leaves it.
fn granted(node: &Node, grant: Grant) -> Node {
    match node {
        Node::Dir(mode) => Node::Dir(Mode(mode.0 | grant.directory_bits().0)),
        Node::File(file) => node.clone().with_mode(Mode(file.mode.0 | grant.file_bits().0)),
        Node::Link(_) | Node::HostLink(_) | Node::Device(_) => node.clone(),
    }
}

impl Host {
    pub(crate) fn group_at(&self, location: &Location) -> Option<u32> {
        self.groups.get(location).copied()
    }

    pub(crate) fn group_of(&self, path: &Path) -> Option<u32> {
        self.group_at(&self.resolve(path))
    }

    /// Gives `entry` the group of its directory if that is setgid, and returns whether it did.
    pub(super) fn inherit_group(&mut self, dir: &Path, entry: &Location) -> bool {
        let is_setgid = !self.groups.is_empty()
            && matches!(self.node(dir), Some(Node::Dir(mode)) if mode.0 & SETGID != 0);
        let inherited = is_setgid.then(|| self.group_of(dir)).flatten();
        self.groups.extend(inherited.map(|gid| (entry.clone(), gid)));
        inherited.is_some()
    }

    pub(super) fn move_group(&mut self, from: &Location, to: &Location) {
        match self.groups.remove(from) {
            Some(gid) => self.groups.insert(to.clone(), gid),
            None => self.groups.remove(to),
        };
    }

    fn has_grant(&self, path: &Path, grant: Grant) -> bool {
        self.group_of(path) == Some(grant.gid)
            && self.node(path).is_some_and(|node| granted(node, grant) == *node)
    }

    pub(super) fn inspect_group(&self, dir: &Path, grant: Grant) -> Answer {
        let has_it =
            unless_absent(self.find_dir(dir))?.is_some_and(|it| self.has_grant(&it, grant));
        Ok(if has_it { Outcome::Same } else { Outcome::Different })
    }

    pub(super) fn grant_group(
        &mut self,
        dir: &Path,
        grant: Grant,
        extent: Extent,
    ) -> Result<(), Failure> {
        let top = self.find_dir(dir)?;
        if let Err(failure) = self.check_writable(&top) {
            return if self.has_grant(&top, grant) { Ok(()) } else { Err(failure) };
        }
        let mut pending = self.children_first(&top);
        pending.retain(|path| !self.has_grant(path, grant));
        for path in pending.iter().take(if extent == Extent::Whole { pending.len() } else { 1 }) {
            let location = self.resolve(path);
            let node = granted(self.node_at(&location).expect("it was just listed"), grant);
            self.groups.insert(location.clone(), grant.gid);
            self.put(location, node);
        }
        Ok(())
    }

    /// `path` and all below it on the same mount, each after its children.
    fn children_first(&self, path: &Path) -> Vec<Path> {
        let children = self.entries(path).into_iter().map(|entry| path.join(&entry.name));
        let here = children.filter(|child| self.mount_at(child).is_none());
        here.flat_map(|child| self.children_first(&child)).chain([path.clone()]).collect()
    }

    /// Forgets the groups of files that are gone.
    pub(super) fn drop_stale_groups(&mut self) {
        let mut groups = std::mem::take(&mut self.groups);
        groups.retain(|at, _| {
            // A file that a power cut brings back still has its group.
            (self.node_at(at).is_some() || self.unsynced_removals.contains_key(at))
                && (!matches!(at.fs, Fs::Memory(_)) || self.is_mounted(&at.fs))
        });
        self.groups = groups;
    }
}
