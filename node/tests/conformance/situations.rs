//! What the sequences have reached, so that they cannot agree by doing nothing.

use std::collections::BTreeMap;
use std::fmt;

use mountright_model::{Anchor, Effect, EffectKind, ErrorKind, Outcome, Path};
use mountright_sim::conformance::{Body, Filesystem, Kernel, Mount, Refusal, Reply, Tree};

use crate::wishes::KINDS;

/// An effect on which both kernels agreed.
pub(crate) struct Seen<'a> {
    pub(crate) before: &'a Kernel,
    pub(crate) effect: &'a Effect,
    pub(crate) reply: &'a Reply,
    pub(crate) after: &'a Kernel,
}

/// The same, ready to be asked about.
struct Facts<'a> {
    seen: &'a Seen<'a>,
    tree: Tree,
    old: Vec<Mount>,
    new: Vec<Mount>,
}

type Test = fn(&Facts<'_>) -> bool;

const SITUATIONS: [(&str, Test); 17] = [
    ("a mount is stacked on another", |it| it.added().is_some_and(|new| it.depth(&new.point) > 0)),
    ("an unmount uncovers a stacked mount", |it| {
        it.unmounted().is_some_and(|point| it.is_done() && it.depth(point) > 1)
    }),
    ("a mount hides another below it", |it| it.added().is_some_and(|new| it.holds(&new.point))),
    ("a directory is bound on its own filesystem", |it| {
        let is_bind = matches!(it.seen.effect, Effect::Bind { .. });
        is_bind && it.added().is_some_and(|new| it.is_own_bind(new))
    }),
    ("a removal stops at a bind from the same filesystem", |it| {
        let Ok(Outcome::StoppedAtMount(point)) = it.seen.reply else { return false };
        it.depth(point) == 1 && it.old.iter().any(|old| old.point == *point && it.is_own_bind(old))
    }),
    ("a file is bound", |it| matches!(it.added_body(), Some(Body::File(..)))),
    ("a device is bound", |it| matches!(it.added_body(), Some(Body::Device(_)))),
    ("a removal stops at a bound file", |it| {
        let Ok(Outcome::StoppedAtMount(point)) = it.seen.reply else { return false };
        matches!(it.body(point), Some(Body::File(..) | Body::Device(_)))
    }),
    ("the source of a bind is removed", |it| {
        let count = |mounts: &[Mount]| mounts.iter().filter(|it| it.subtree.is_none()).count();
        count(&it.new) > count(&it.old)
    }),
    ("a mount is busy with a mount in it", |it| {
        it.is_busy() && it.unmounted().is_some_and(|point| it.holds(point))
    }),
    ("a mount is busy with a loop device", |it| {
        it.is_busy() && it.unmounted().is_some_and(|point| it.seen.before.pins().contains(point))
    }),
    ("a mount is busy with an open file", |it| {
        let is_free = |point| !it.holds(point) && it.seen.before.pins().is_empty();
        it.is_busy() && it.unmounted().is_some_and(is_free)
    }),
    ("a mount point cannot be removed", |it| {
        it.is_busy() && matches!(it.seen.effect, Effect::RemoveDir(_) | Effect::RemoveFile(_))
    }),
    ("a link below the root is not followed", |it| {
        let Effect::MakeDirs(path, _) = it.seen.effect else { return false };
        path.anchor() == Anchor::Root && *it.seen.reply == Err(Refusal::Loop)
    }),
    ("a link on the host is followed", |it| {
        let (Effect::Stat(path) | Effect::ListDir(path)) = it.seen.effect else { return false };
        let is_found = matches!(it.seen.reply, Ok(Outcome::Kind(_) | Outcome::Entries(_)));
        is_found && path.anchor() == Anchor::Host && it.is_link(path)
    }),
    ("a subPath follows a link", |it| it.part_is_link() && it.is_done()),
    ("a subPath's link leaves its volume", |it| {
        it.part_is_link() && *it.seen.reply == Err(Refusal::Kind(ErrorKind::Invalid))
    }),
];

const ERRORS: [(&str, Refusal); 11] = [
    ("ENOENT", Refusal::Kind(ErrorKind::NotFound)),
    ("EEXIST", Refusal::Kind(ErrorKind::Exists)),
    ("ENOTEMPTY", Refusal::Kind(ErrorKind::NotEmpty)),
    ("ENOTDIR", Refusal::Kind(ErrorKind::NotADirectory)),
    ("EBUSY", Refusal::Kind(ErrorKind::Busy)),
    ("ENOSPC", Refusal::Kind(ErrorKind::NoSpace)),
    ("EINVAL", Refusal::Kind(ErrorKind::Invalid)),
    ("ELOOP", Refusal::Loop),
    ("EISDIR", Refusal::IsADirectory),
    ("EXDEV", Refusal::CrossDevice),
    ("EROFS", Refusal::ReadOnly),
];

impl Facts<'_> {
    fn is_done(&self) -> bool {
        *self.seen.reply == Ok(Outcome::Done)
    }

    fn is_busy(&self) -> bool {
        *self.seen.reply == Err(Refusal::Kind(ErrorKind::Busy))
    }

    fn body(&self, path: &Path) -> Option<&Body> {
        self.tree.get(path).map(|thing| &thing.body)
    }

    fn is_link(&self, path: &Path) -> bool {
        matches!(self.body(path), Some(Body::Link(_)))
    }

    fn part_is_link(&self) -> bool {
        let Effect::BindSubPath { volume, path, .. } = self.seen.effect else { return false };
        self.is_link(&volume.join(path))
    }

    fn added(&self) -> Option<&Mount> {
        let changed = self.new.iter().enumerate().find(|(at, new)| self.old.get(*at) != Some(new));
        changed.filter(|_| self.new.len() > self.old.len()).map(|(_, new)| new)
    }

    fn added_body(&self) -> Option<Body> {
        let point = &self.added()?.point;
        self.seen.after.tree().remove(point).map(|thing| thing.body)
    }

    fn unmounted(&self) -> Option<&Path> {
        if let Effect::Unmount(point) = self.seen.effect { Some(point) } else { None }
    }

    /// How many mounts were at `point`.
    fn depth(&self, point: &Path) -> usize {
        self.old.iter().filter(|mount| mount.point == *point).count()
    }

    /// Whether a mount was below `dir`.
    fn holds(&self, dir: &Path) -> bool {
        self.old.iter().any(|mount| mount.point != *dir && mount.point.starts_with(dir))
    }

    /// Whether `bind` is both of and on the node's own filesystem.
    fn is_own_bind(&self, bind: &Mount) -> bool {
        let mut around = self.old.iter().filter(|mount| bind.point.starts_with(&mount.point));
        bind.filesystem == Filesystem::Root && around.all(|it| it.filesystem == Filesystem::Root)
    }
}

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) sequences: usize,
    /// The effects that were left out, because the simulation does not cover them.
    pub(crate) left_out: BTreeMap<EffectKind, usize>,
    effects: usize,
    successes: BTreeMap<EffectKind, usize>,
    situations: [usize; SITUATIONS.len()],
    errors: [usize; ERRORS.len()],
}

impl Tally {
    pub(crate) fn count(&mut self, seen: &Seen<'_>) {
        let Seen { before, effect, reply, after } = seen;
        let facts = Facts { seen, tree: before.tree(), old: before.mounts(), new: after.mounts() };
        self.effects += 1;
        *self.successes.entry(effect.kind()).or_default() += usize::from(reply.is_ok());
        for (count, (_, test)) in self.situations.iter_mut().zip(SITUATIONS) {
            *count += usize::from(test(&facts));
        }
        for (count, (_, refusal)) in self.errors.iter_mut().zip(ERRORS) {
            *count += usize::from(**reply == Err(refusal));
        }
    }

    fn counts(&self) -> impl Iterator<Item = (String, usize)> {
        let situations = SITUATIONS.iter().map(|(name, _)| name.to_string()).zip(self.situations);
        let errors = ERRORS.iter().map(|(name, _)| format!("{name} is answered")).zip(self.errors);
        let successes = KINDS.iter().map(|(kind, _)| {
            (format!("{kind} succeeds"), self.successes.get(kind).copied().unwrap_or(0))
        });
        situations.chain(errors).chain(successes)
    }

    pub(crate) fn unreached(&self) -> Vec<String> {
        self.counts().filter(|(_, count)| *count == 0).map(|(name, _)| name).collect()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { sequences, effects, left_out, .. } = self;
        writeln!(f, "{sequences} sequences with {effects} effects agree.")?;
        self.counts().try_for_each(|(name, count)| writeln!(f, "{count:>8}  {name}"))?;
        writeln!(f, "Left out, as not simulated: {left_out:?}")
    }
}
