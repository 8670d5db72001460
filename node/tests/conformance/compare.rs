//! Whether the two kernels agree.

use std::fmt::{self, Debug};

use mountright_sim::conformance::{Filesystem, Kernel, Mount, Tree};

use crate::real::Real;

/// What the kernels can disagree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Aspect {
    /// An effect's outcome, or its errno value.
    Reply,
    MountTable,
    Tree,
    /// The files under mount points.
    HiddenTree,
    LoopDevices,
    Quarantine,
    DiskContent,
}

#[derive(Debug)]
pub(crate) struct Disagreement {
    pub(crate) aspect: Aspect,
    simulated: String,
    real: String,
}

pub(crate) type Verdict = Result<(), Disagreement>;

impl fmt::Display for Disagreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { aspect, simulated, real } = self;
        write!(f, "{aspect:?} differs\n  simulated: {simulated}\n  real:      {real}")
    }
}

pub(crate) fn same<T: Debug + PartialEq>(aspect: Aspect, simulated: &T, real: &T) -> Verdict {
    if simulated == real {
        return Ok(());
    }
    Err(Disagreement { aspect, simulated: format!("{simulated:?}"), real: format!("{real:?}") })
}

/// All that an effect on files or mounts can change.
pub(crate) fn same_state(kernel: &Kernel, real: &Real<'_>) -> Verdict {
    let mounts = kernel.mounts();
    let dead: Vec<_> = mounts.iter().filter(|it| it.is_dead).map(|it| it.point.clone()).collect();
    same(Aspect::MountTable, &comparable(mounts), &comparable(real.mounts()))?;
    let mut tree = kernel.tree();
    tree.retain(|path, _| !dead.iter().any(|point| path.starts_with(point)));
    same_tree(Aspect::Tree, tree, real.tree(&dead))?;
    let bare = kernel.filesystems().remove(&Filesystem::Root).unwrap_or_default();
    same_tree(Aspect::HiddenTree, bare, real.bare_tree())?;
    same(Aspect::LoopDevices, kernel.pins(), &real.pins())?;
    same(Aspect::Quarantine, &kernel.has_quarantined(), &real.has_quarantined)
}

pub(crate) fn same_disks(kernel: &Kernel, real: &Real<'_>) -> Verdict {
    kernel.disks().into_iter().try_for_each(|(id, drive)| {
        same(Aspect::DiskContent, &(&id, drive.content), &(&id, real.content_of(&id)))
    })
}

/// Tells only of the paths that differ.
fn same_tree(aspect: Aspect, mut simulated: Tree, mut real: Tree) -> Verdict {
    simulated.retain(|path, thing| real.get(path) != Some(thing) || real.remove(path).is_none());
    same(aspect, &simulated, &real)
}

pub(crate) fn is_label(option: &str) -> bool {
    option.starts_with("context=")
}

/// Names each tmpfs by its first line in the table, and leaves out what a real table cannot show.
fn comparable(mounts: Vec<Mount>) -> Vec<Mount> {
    let filesystems: Vec<_> = mounts.iter().map(|mount| mount.filesystem.clone()).collect();
    let tidy = |mut mount: Mount| {
        let first = filesystems.iter().position(|it| *it == mount.filesystem).unwrap();
        if let Filesystem::Memory(name) = &mut mount.filesystem {
            *name = first.to_string();
        }
        mount.options.retain(|it| !matches!(&**it, "rw" | "relatime") && !is_label(it));
        Mount { is_dead: false, ..mount }
    };
    mounts.into_iter().map(tidy).collect()
}
