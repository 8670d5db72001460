//! From a path to what it names, or to the reason why it names nothing.

use mountright_model::{Anchor, Path};

use crate::host::{Failure, Host, Location, Node};

/// The kernel's limit on the links in one path.
pub(in crate::host) const MOST_LINKS: usize = 40;

/// Why a path names nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::host) enum Miss {
    /// `ENOENT`.
    Missing,
    /// `ENOTDIR`.
    BehindFile,
    /// `ELOOP`. It proves nothing about what is behind the link.
    BehindLink,
    /// The path is an anchor, which is in no directory.
    NoParent,
}

impl From<Miss> for Failure {
    fn from(miss: Miss) -> Self {
        match miss {
            Miss::Missing => Self::NotFound,
            Miss::BehindFile => Self::NotADirectory,
            Miss::BehindLink => Self::Loop,
            Miss::NoParent => Self::Invalid,
        }
    }
}

/// What becomes of a link that is a path's last component.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::host) enum LastLink {
    /// It is treated as one in the middle: followed on the host, and refused below the root.
    Cross,
    Keep,
    /// It is followed, and so is every link that it leads through, even below the root.
    Follow,
}

/// A name in a directory that exists. Nothing need be there.
pub(in crate::host) struct Place {
    /// Its path, with no link in it.
    pub(in crate::host) path: Path,
    pub(in crate::host) dir: Path,
    /// The directory's own entry, whatever is mounted on it.
    pub(in crate::host) entry: Location,
}

/// Turns the misses that prove a path absent into `None`.
pub(in crate::host) fn unless_absent<T>(found: Result<T, Miss>) -> Result<Option<T>, Failure> {
    match found {
        Err(Miss::Missing | Miss::BehindFile) => Ok(None),
        found => Ok(Some(found?)),
    }
}

impl Node {
    /// Where this leads, if it is a link at `path`.
    fn target_from(&self, path: &Path) -> Option<Path> {
        match self {
            Self::Link(target) => Some(path.parent()?.join(target)),
            Self::HostLink(target) => Some(target.clone()),
            Self::Dir(_) | Self::File(_) | Self::Device(_) => None,
        }
    }
}

impl Host {
    /// What `path` names, and its path with no link in it.
    pub(in crate::host) fn find(&self, path: &Path, last: LastLink) -> Result<(Path, &Node), Miss> {
        let mut path = path.clone();
        for _ in 0..=MOST_LINKS {
            // Only directories have anything below them, so the deepest thing that exists decides.
            let mut ancestors = std::iter::successors(Some(path.clone()), Path::parent);
            let deepest = ancestors.find_map(|at| self.node(&at).map(|node| (at, node)));
            let (at, node) = deepest.ok_or(Miss::Missing)?;
            match node {
                Node::Link(_) | Node::HostLink(_) if at != path || last != LastLink::Keep => {
                    let may_follow = at.anchor() == Anchor::Host || last == LastLink::Follow;
                    let target = node.target_from(&at).filter(|_| may_follow);
                    path = target.and_then(|it| path.rebased(&at, &it)).ok_or(Miss::BehindLink)?;
                }
                _ if at == path => return Ok((at, node)),
                Node::Dir(_) => return Err(Miss::Missing),
                Node::File(_) | Node::Link(_) | Node::HostLink(_) | Node::Device(_) => {
                    return Err(Miss::BehindFile);
                }
            }
        }
        Err(Miss::BehindLink)
    }

    pub(in crate::host) fn find_dir(&self, path: &Path) -> Result<Path, Miss> {
        let (path, node) = self.find(path, LastLink::Cross)?;
        if matches!(node, Node::Dir(_)) { Ok(path) } else { Err(Miss::BehindFile) }
    }

    pub(in crate::host) fn place(&self, path: &Path) -> Result<Place, Miss> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Miss::NoParent)?;
        let dir = self.find_dir(&parent)?;
        let Location { fs, path: inside } = self.resolve(&dir);
        Ok(Place { path: dir.join(&name), dir, entry: Location { fs, path: inside.join(&name) } })
    }

    /// As [`Self::place`], for a removal, to which a link in the way is as good as a file.
    pub(in crate::host) fn place_to_clear(&self, path: &Path) -> Result<Option<Place>, Failure> {
        match self.place(path) {
            Err(Miss::BehindLink) => Ok(None),
            place => unless_absent(place),
        }
    }
}
