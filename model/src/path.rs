//! Paths that cannot leave the place they start from.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use serde::{Deserialize, Serialize};

use crate::names::{Validity, check_component, text_type};
use crate::{FileName, InvalidName};

/// Where a [`Path`] starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Anchor {
    /// The manager's root directory. No symbolic link is followed below it.
    Root,
    /// The host's `/`. Links are followed, since the path is the operator's own.
    Host,
}

/// An anchor and components below it, none of them `.` or `..`.
///
/// It is written with a leading slash when anchored at the host, and without one otherwise.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Path(Arc<str>);

pub(crate) mod sealed {
    pub trait Sealed {}
}

/// What may be joined to a [`Path`]: a validated name, or a literal in the source code.
pub trait Component: sealed::Sealed {
    /// One or more components, separated by slashes.
    fn text(&self) -> &str;
}

impl sealed::Sealed for &'static str {}

impl Component for &'static str {
    #[inline]
    fn text(&self) -> &str {
        assert!(
            check_component(self).or_else(|_| check_relative(self)).is_ok(),
            "bad literal {self:?}"
        );
        self
    }
}

impl Path {
    /// The manager's root directory.
    pub fn root() -> Self {
        Self("".into())
    }

    /// Reads a path in its written form. Empty and `.` components are dropped.
    pub fn parse(text: &str) -> Result<Self, InvalidName> {
        let parts: Vec<&str> = text.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        for part in &parts {
            check_component(part).map_err(|reason| InvalidName {
                text: text.into(),
                what: "path",
                reason,
            })?;
        }
        let lead = if text.starts_with('/') { "/" } else { "" };
        Ok(Self([lead, &parts.join("/")].concat().into()))
    }

    /// Reads an absolute path on the host.
    pub fn host(text: &str) -> Result<Self, InvalidName> {
        if text.starts_with('/') {
            Self::parse(text)
        } else {
            Err(InvalidName { text: text.into(), what: "path", reason: "it is not absolute" })
        }
    }

    /// Where the path starts.
    #[inline]
    pub fn anchor(&self) -> Anchor {
        if self.0.starts_with('/') { Anchor::Host } else { Anchor::Root }
    }

    /// The written form.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The components below the anchor.
    pub fn components(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.split('/').filter(|part| !part.is_empty())
    }

    /// The path of `child` in this directory.
    #[must_use]
    pub fn join(&self, child: impl Component) -> Self {
        self.join_text(child.text())
    }

    fn join_text(&self, child: &str) -> Self {
        let slash = if self.is_anchor() { "" } else { "/" };
        let mut text = String::with_capacity(self.0.len() + slash.len() + child.len());
        text.push_str(&self.0);
        text.push_str(slash);
        text.push_str(child);
        Self(text.into())
    }

    #[inline]
    fn is_anchor(&self) -> bool {
        matches!(&*self.0, "" | "/")
    }

    /// The directory that holds this path, unless it is an anchor.
    pub fn parent(&self) -> Option<Self> {
        match self.last_slash() {
            _ if self.is_anchor() => None,
            Some(slash) => Some(Self(self.0[..slash.max(1)].into())),
            None => Some(Self::root()),
        }
    }

    fn last_slash(&self) -> Option<usize> {
        self.0.bytes().rposition(|it| it == b'/')
    }

    /// The last component, unless the path is an anchor.
    pub fn file_name(&self) -> Option<FileName> {
        let name = &self.0[self.last_slash().map_or(0, |slash| slash + 1)..];
        (!name.is_empty()).then(|| FileName(name.into()))
    }

    /// What follows `base` in this path, if it is `base` or lies below it.
    #[inline]
    pub fn below(&self, base: &Self) -> Option<&str> {
        let rest = self.0.strip_prefix(&*base.0).filter(|_| self.anchor() == base.anchor())?;
        if rest.is_empty() || base.is_anchor() { Some(rest) } else { rest.strip_prefix('/') }
    }

    /// Whether this path is `base` or lies below it. Only whole components match.
    #[inline]
    pub fn starts_with(&self, base: &Self) -> bool {
        self.below(base).is_some()
    }

    /// This path with its beginning `from` replaced by `to`.
    pub fn rebased(&self, from: &Self, to: &Self) -> Option<Self> {
        self.below(from).map(|rest| if rest.is_empty() { to.clone() } else { to.join_text(rest) })
    }
}

/// A path under the root while it is being put together, which spares an allocation for each part.
pub(crate) struct Trail(String);

impl Trail {
    /// Enough for any path of the layout with names of the usual length.
    const ROOM: usize = 192;

    /// Begins at `top`, which is one of the layout's own literals.
    pub(crate) fn new(top: &'static str) -> Self {
        debug_assert_eq!(check_relative(top), Ok(()));
        let mut text = String::with_capacity(Self::ROOM);
        text.push_str(top);
        Self(text)
    }

    /// Adds another of the layout's own literals.
    #[inline]
    pub(crate) fn then(self, literal: &'static str) -> Self {
        debug_assert_eq!(check_relative(literal), Ok(()));
        self.push(literal)
    }

    #[inline]
    pub(crate) fn join(self, child: impl Component) -> Self {
        self.push(child.text())
    }

    #[inline]
    fn push(mut self, child: &str) -> Self {
        self.0.push('/');
        self.0.push_str(child);
        self
    }

    pub(crate) fn path(self) -> Path {
        Path(self.0.into())
    }
}

impl TryFrom<String> for Path {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        Self::parse(&text)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_empty() { "." } else { &self.0 })
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

text_type!(
    /// A path inside a volume or a link's target: relative, and without `.` or `..` components.
    RelativePath,
    "relative path",
    check_relative
);

fn check_relative(text: &str) -> Validity {
    if text.starts_with('/') {
        return Err("it is absolute");
    }
    if text.len() > 4096 {
        return Err("it is longer than 4096 bytes");
    }
    text.split('/').try_for_each(check_component)
}

impl RelativePath {
    /// The path `name` inside the directory `parent`.
    pub fn within(parent: impl Component, name: &FileName) -> Self {
        Self([parent.text(), "/", name.as_str()].concat().into())
    }
}

impl From<FileName> for RelativePath {
    fn from(name: FileName) -> Self {
        Self(name.0)
    }
}

impl sealed::Sealed for &RelativePath {}

impl Component for &RelativePath {
    fn text(&self) -> &str {
        &self.0
    }
}

/// Permission bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Mode(pub u16);

impl fmt::Debug for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04o}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> Path {
        Path::parse(text).unwrap()
    }

    #[test]
    fn parsing_tidies_and_refuses_dot_dot() {
        assert_eq!(path("//a/./b/").as_str(), "/a/b");
        assert!(Path::parse("/a/../b").is_err());
        assert!(Path::host("a/b").is_err());
    }

    #[test]
    fn parents_end_at_the_anchor() {
        assert_eq!(path("/a").parent(), Some(path("/")));
        assert_eq!(path("a").parent(), Some(Path::root()));
        assert_eq!(path("a/b").parent(), Some(path("a")));
        assert_eq!(path("/").parent(), None);
        assert_eq!(Path::root().parent(), None);
    }

    #[test]
    fn prefixes_match_whole_components_under_one_anchor() {
        assert!(path("pods/a/x").starts_with(&path("pods/a")));
        assert!(!path("pods/ab").starts_with(&path("pods/a")));
        assert!(!path("/pods").starts_with(&Path::root()));
        assert_eq!(path("a/b/c").rebased(&path("a"), &path("/")), Some(path("/b/c")));
        assert_eq!(path("a").rebased(&path("a"), &path("/x")), Some(path("/x")));
    }

    #[test]
    fn a_relative_path_stays_inside() {
        for text in ["", "/a", "a/../b", "a//b", "a/"] {
            assert!(RelativePath::new(text).is_err(), "{text:?}");
        }
    }
}
