//! Taking names away: removals, renames and the quarantine. Errors come in the kernel's order.

use mountright_model::{AtMount, Entry, Outcome, Path, Record, RecordKind, Removal};

use super::Place;
use crate::host::{Answer, Bytes, Extent, Failure, Fs, Harm, Host, Location, Node};

/// One removal of a tree.
struct Sweep<'a> {
    removal: Removal,
    at_mount: AtMount,
    extent: Extent,
    order: Order<'a>,
}

/// Puts a directory's entries in the order of their visits, which no contract fixes.
type Order<'a> = &'a dyn Fn(&Host, &Path, &mut [Entry]);

impl Host {
    pub(in crate::host) fn rename(&mut self, from: &Path, to: &Path) -> Result<(), Failure> {
        let (from, to) = (self.place(from)?, self.place(to)?);
        if !self.share_a_mount(&from.dir, &to.dir) {
            return Err(Failure::CrossDevice);
        }
        self.check_writable(&from.dir)?;
        let found = self.nodes.get(&from.entry).filter(|_| !to.entry.is_unlinked());
        let mut node = found.ok_or(Failure::NotFound)?.clone();
        if matches!(node, Node::Dir(_)) {
            return Err(Failure::Invalid);
        } else if from.entry == to.entry {
            return Ok(());
        } else if to.entry.holds(&from.entry) {
            return Err(Failure::NotEmpty);
        } else if matches!(self.nodes.get(&to.entry), Some(Node::Dir(_))) {
            return Err(Failure::IsADirectory);
        } else if self.is_mounted_on(&from.entry) {
            return Err(Failure::Busy);
        }
        self.unlink(&to)?;
        if let Node::File(file) = &mut node {
            file.name_synced = !self.traits.can_lose_power || to.entry.fs != Fs::Root;
        }
        self.nodes.remove(&from.entry);
        self.move_binds(&from.entry, &to.entry);
        self.move_group(&from.entry, &to.entry);
        self.put(to.entry, node);
        Ok(())
    }

    pub(in crate::host) fn remove_file(&mut self, path: &Path) -> Result<(), Failure> {
        // A record that has replaced a lost one may go again before it was ever synced.
        if !self.history.damaged.is_empty()
            && path.parent().is_some_and(|dir| self.history.damaged.contains(&dir))
            && let Outcome::Record(Record::Block(record)) =
                self.read_record(path, RecordKind::Block)
        {
            self.write_off_predecessor(&record);
        }
        self.place_to_clear(path)?.map_or(Ok(()), |place| self.unlink(&place))
    }

    fn unlink(&mut self, place: &Place) -> Result<(), Failure> {
        self.check_writable(&place.dir)?;
        let Some(node) = self.nodes.get(&place.entry).cloned() else { return Ok(()) };
        if matches!(node, Node::Dir(_)) {
            return Err(Failure::IsADirectory);
        } else if self.is_mounted_on(&place.entry) {
            return Err(Failure::Busy);
        }
        self.keep_for_binds(&place.entry);
        self.nodes.remove(&place.entry);
        if node.is_precious() {
            self.note(Harm::Deleted(place.path.clone()));
        }
        let was_durable = matches!(&node, Node::File(file) if file.name_synced);
        if was_durable && self.traits.can_lose_power && place.entry.fs == Fs::Root {
            self.unsynced_removals.insert(place.entry.clone(), node);
        }
        Ok(())
    }

    pub(in crate::host) fn remove_dir(&mut self, path: &Path) -> Result<(), Failure> {
        let Some(place) = self.place_to_clear(path)? else { return Ok(()) };
        self.check_writable(&place.dir)?;
        match self.nodes.get(&place.entry) {
            None => return Ok(()),
            Some(Node::Dir(_)) if self.is_mounted_on(&place.entry) => return Err(Failure::Busy),
            Some(Node::Dir(_)) if self.tree(&place.entry).nth(1).is_none() => {}
            Some(Node::Dir(_)) => return Err(Failure::NotEmpty),
            Some(_) => return Err(Failure::NotADirectory),
        }
        self.keep_for_binds(&place.entry);
        self.forget_tree(&place);
        Ok(())
    }

    /// A bind goes on showing a file or a directory that has lost its name.
    fn keep_for_binds(&mut self, entry: &Location) {
        if self.is_bound(entry) {
            let mut slots = (1..).map(|slot| Location::unlinked(entry.fs.clone(), slot));
            let kept = slots.find(|at| !self.nodes.contains_key(at)).expect("no number is last");
            self.move_binds(entry, &kept);
            self.move_group(entry, &kept);
            self.put(kept, self.nodes[entry].clone());
        }
    }

    /// Takes a tree out of the simulation, with all that was noted about it.
    fn forget_tree(&mut self, Place { path, entry, .. }: &Place) {
        let tree: Vec<_> = self.tree(entry).map(|(at, _)| at.clone()).collect();
        tree.iter().for_each(|at| self.lose(at));
        self.unsynced_removals.retain(|at, _| !entry.holds(at));
        if !self.history.damaged.is_empty() {
            self.write_off(path);
            self.history.damaged.remove(path);
        }
    }

    pub(in crate::host) fn remove_tree(
        &mut self,
        path: &Path,
        removal: Removal,
        at_mount: AtMount,
        extent: Extent,
    ) -> Answer {
        let mounts_first = |host: &Self, dir: &Path, entries: &mut [Entry]| {
            if at_mount == AtMount::Stop && host.shows_a_mount(dir) {
                entries.sort_by_key(|entry| !host.shows_a_mount(&dir.join(&entry.name)));
            }
        };
        self.sweep(path, &Sweep { removal, at_mount, extent, order: &mounts_first })
    }

    /// As [`Self::remove_tree`], in the order in which some real filesystem lists its entries.
    pub(crate) fn remove_tree_in_order(
        &mut self,
        path: &Path,
        removal: Removal,
        at_mount: AtMount,
        order: Order<'_>,
    ) -> Answer {
        let answer = self.sweep(path, &Sweep { removal, at_mount, extent: Extent::Whole, order });
        self.drop_stale_groups();
        answer
    }

    fn sweep(&mut self, path: &Path, sweep: &Sweep<'_>) -> Answer {
        let Some(Place { path: top, .. }) = self.place_to_clear(path)? else {
            return Ok(Outcome::Done);
        };
        match self.visit(&top, sweep) {
            Err(Stop::Mount(point)) => {
                Ok(Outcome::StoppedAtMount(point.rebased(&top, path).unwrap_or(point)))
            }
            Err(Stop::Failure(kind)) => Err(kind),
            Ok(()) if self.node(&top).is_some() => Err(Failure::NotEmpty),
            Ok(()) | Err(Stop::Interrupted) => Ok(Outcome::Done),
        }
    }

    fn visit(&mut self, path: &Path, sweep: &Sweep<'_>) -> Result<(), Stop> {
        if sweep.at_mount == AtMount::Stop && self.mount_at(path).is_some() {
            return Err(Stop::Mount(path.clone()));
        }
        let removed = match self.node(path) {
            Some(Node::Dir(_)) => {
                let mut entries = self.entries(path);
                (sweep.order)(self, path, &mut entries);
                entries.iter().try_for_each(|entry| self.visit(&path.join(&entry.name), sweep))?;
                self.remove_dir(path)
            }
            Some(node) if may_remove(sweep.removal, node) => self.remove_file(path),
            Some(_) | None => return Ok(()),
        };
        match removed {
            Ok(()) if sweep.extent == Extent::Part => Err(Stop::Interrupted),
            Ok(()) | Err(Failure::NotEmpty) => Ok(()),
            Err(kind) => Err(Stop::Failure(kind)),
        }
    }

    pub(in crate::host) fn quarantine(&mut self, path: &Path) -> Result<(), Failure> {
        let place = self.place(path)?;
        if self.traits.is_full && !self.history.has_quarantined {
            // There is no room for the quarantine folder.
            return Err(Failure::NoSpace);
        } else if !self.share_a_mount(&place.dir, &Path::root()) {
            return Err(Failure::CrossDevice);
        }
        self.nodes.get(&place.entry).ok_or(Failure::NotFound)?;
        if self.is_mounted_on(&place.entry) {
            return Err(Failure::Busy);
        }
        // A rename would carry these along, out of the engine's sight.
        if self.mounts_under(&place.path).next().is_some() {
            self.note(Harm::OutOfOrder("a folder was quarantined with a mount inside"));
        }
        self.forget_tree(&place);
        self.history.has_quarantined = true;
        Ok(())
    }
}

/// Why a sweep ends early.
enum Stop {
    Mount(Path),
    Failure(Failure),
    Interrupted,
}

fn may_remove(removal: Removal, node: &Node) -> bool {
    let is_empty = |bytes: &Bytes| bytes.spelt().is_empty();
    removal == Removal::Everything
        || (removal == Removal::MountPoints && node.bytes().is_some_and(is_empty))
}
