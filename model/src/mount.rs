//! What a mount should look like.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::sync::Arc;
use core::fmt;

use serde::{Deserialize, Serialize};

use crate::{Access, NfsExport, Path, RelativePath};

/// One mount option, such as `noatime` or `size=16384`.
///
/// Its value may be a password, so it has no `Display` and its `Debug` shows only the key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MountOption(Arc<str>);

impl MountOption {
    /// The whole option, for the mount call.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for MountOption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.split_once('=') {
            Some((key, _)) => write!(f, "{key}=<redacted>"),
            None => f.write_str(&self.0),
        }
    }
}

/// Mount options, sorted and without duplicates.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MountOptions(BTreeSet<MountOption>);

impl MountOptions {
    /// These options and `option`.
    #[must_use]
    pub fn with(mut self, option: &str) -> Self {
        self.0.insert(MountOption(option.into()));
        self
    }

    /// These options, made read-only if `access` is.
    #[must_use]
    pub fn with_access(mut self, access: Access) -> Self {
        match access {
            Access::ReadWrite => self,
            Access::ReadOnly => {
                // Sorted, `rw` would follow `ro` and win.
                self.0.retain(|option| option.expose() != "rw");
                self.with("ro")
            }
        }
    }

    /// The options of a tmpfs that holds at most `size` bytes.
    pub fn sized(size: Option<u64>) -> Self {
        size.map_or_else(Self::default, |size| Self::default().with(&format!("size={size}")))
    }

    /// Whether `option` is one of them.
    pub fn contains(&self, option: &str) -> bool {
        self.iter().any(|present| present.expose() == option)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The options, in order.
    pub fn iter(&self) -> impl Iterator<Item = &MountOption> {
        self.0.iter()
    }
}

impl<'a> FromIterator<&'a str> for MountOptions {
    fn from_iter<I: IntoIterator<Item = &'a str>>(options: I) -> Self {
        options.into_iter().fold(Self::default(), Self::with)
    }
}

/// What is mounted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Store {
    /// A tmpfs.
    Memory,
    /// A bind of this directory. It has the flags of the directory's own mount, and the options
    /// on top of them.
    Directory(Path),
    /// The filesystem on the block device at this path.
    Disk(Path),
    /// A bind of the block device at this path, onto a file. Its options are not compared.
    Device(Path),
    /// An NFS export.
    Nfs(NfsExport),
    /// A bind of what this path names just now inside the volume at that one, resolved as for
    /// [`Effect::BindSubPath`](crate::Effect::BindSubPath). If it names nothing, any mount is
    /// another store. Its options are not compared.
    Part(Path, RelativePath),
}

/// A mount as it should be.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MountSpec {
    /// What is mounted.
    pub store: Store,
    /// Where.
    pub target: Path,
    /// How.
    pub options: MountOptions,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_never_reach_debug_output() {
        let options: MountOptions = ["password=hunter2", "noatime"].into_iter().collect();
        assert_eq!(format!("{options:?}"), "MountOptions({noatime, password=<redacted>})");
    }

    #[test]
    fn read_only_access_overrides_rw() {
        let options: MountOptions = ["rw", "noatime"].into_iter().collect();
        assert_eq!(options.with_access(Access::ReadOnly), ["noatime", "ro"].into_iter().collect());
    }
}
