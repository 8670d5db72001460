//! Names, each a type of its own and each validated when it is made.

use alloc::string::String;
use alloc::sync::Arc;
use core::fmt;

use serde::{Deserialize, Serialize};

/// Text that cannot serve as the name or path it was meant for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a valid {what}: {reason}")]
pub struct InvalidName {
    pub(crate) text: String,
    pub(crate) what: &'static str,
    pub(crate) reason: &'static str,
}

pub(crate) type Validity = Result<(), &'static str>;

/// Defines a cheaply cloned text type whose every value has passed `$check`.
macro_rules! text_type {
    ($(#[$doc:meta])* $name:ident, $what:literal, $check:path) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(try_from = "alloc::string::String")]
        pub struct $name(pub(crate) $crate::text::Text);

        impl $name {
            #[doc = concat!("Validates `text` as a ", $what, ".")]
            pub fn new(text: &str) -> Result<Self, $crate::InvalidName> {
                match $check(text) {
                    Ok(()) => Ok(Self(text.into())),
                    Err(reason) => Err($crate::InvalidName { text: text.into(), what: $what, reason }),
                }
            }

            /// The text itself.
            #[inline]
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<alloc::string::String> for $name {
            type Error = $crate::InvalidName;

            fn try_from(text: alloc::string::String) -> Result<Self, Self::Error> {
                Self::new(&text)
            }
        }

        impl core::fmt::Display for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.write_str(&self.0)
            }
        }

        impl core::fmt::Debug for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                core::fmt::Debug::fmt(self.as_str(), f)
            }
        }
    };
}
pub(crate) use text_type;

/// Defines a text type that is safe as one path component.
macro_rules! component_type {
    ($(#[$doc:meta])* $name:ident, $what:literal) => {
        text_type!($(#[$doc])* $name, $what, check_component);

        impl crate::path::sealed::Sealed for &$name {}

        impl crate::Component for &$name {
            fn text(&self) -> &str {
                &self.0
            }
        }
    };
}

component_type!(
    /// One entry of a directory.
    FileName,
    "file name"
);
component_type!(
    /// A pod's identity, and the name of its folder.
    PodUid,
    "pod UID"
);
component_type!(
    /// A volume's name on disk: its PersistentVolume's if it has one, else its [`OuterName`].
    InnerName,
    "volume name"
);
component_type!(
    /// A container's name in its pod.
    ContainerName,
    "container name"
);
component_type!(
    /// A CSI driver's name.
    DriverName,
    "driver name"
);
text_type!(
    /// A volume's name in a pod's spec.
    OuterName,
    "volume name",
    check_component
);
text_type!(
    /// Where pods come from: the API server, or one manifest folder. It is recorded on disk, so
    /// it must be the same after a restart.
    SourceId,
    "pod source",
    check_present
);
text_type!(
    /// A CSI driver's own name for a volume.
    VolumeHandle,
    "volume handle",
    check_present
);
text_type!(
    /// A node's name in the cluster.
    NodeName,
    "node name",
    check_present
);
text_type!(
    /// What tells one disk from every other, whichever device name it has now.
    DiskId,
    "disk identity",
    check_present
);
text_type!(
    /// A filesystem type, safe to use in a tool's name.
    FsType,
    "filesystem type",
    check_fs_type
);

text_type!(
    /// A Cinder volume's ID, in lower case. It is safe as a file's name and in a URL.
    CinderId,
    "Cinder volume ID",
    check_cloud_id
);
text_type!(
    /// A Nova server's ID, likewise.
    InstanceId,
    "instance ID",
    check_cloud_id
);

impl crate::path::sealed::Sealed for &CinderId {}

impl crate::Component for &CinderId {
    fn text(&self) -> &str {
        &self.0
    }
}

fn check_cloud_id(text: &str) -> Validity {
    let is_plain = text.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    if is_plain && (1..=64).contains(&text.len()) {
        Ok(())
    } else {
        Err("it must be 1 to 64 lower-case letters, digits and hyphens")
    }
}

macro_rules! from_file_name {
    ($($name:ident),*) => {$(
        impl From<FileName> for $name {
            fn from(name: FileName) -> Self {
                Self(name.0)
            }
        }
    )*};
}
from_file_name!(PodUid, InnerName, DriverName);

impl From<OuterName> for InnerName {
    fn from(name: OuterName) -> Self {
        Self(name.0)
    }
}

impl FsType {
    /// The type that a volume gets when it names none.
    pub fn ext4() -> Self {
        Self("ext4".into())
    }
}

pub(crate) fn check_present(text: &str) -> Validity {
    match text {
        "" => Err("it is empty"),
        _ if text.bytes().any(|it| it == 0) => Err("it contains a NUL byte"),
        _ => Ok(()),
    }
}

pub(crate) fn check_component(text: &str) -> Validity {
    check_present(text)?;
    match text {
        "." | ".." => Err("`.` and `..` are not allowed"),
        _ if text.bytes().any(|it| it == b'/') => Err("it contains a slash"),
        // Counted in characters, because an interpreter spells a byte that is not UTF-8 as one.
        _ if text.len() > 255 && text.chars().count() > 255 => {
            Err("it is longer than 255 characters")
        }
        _ => Ok(()),
    }
}

fn check_fs_type(text: &str) -> Validity {
    check_component(text)?;
    let starts_well = text.starts_with(|c: char| c.is_ascii_alphanumeric());
    if starts_well && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
        Ok(())
    } else {
        Err("it may hold only letters, digits, `.`, `_` and `-`")
    }
}

/// The name of a namespaced object. It never becomes a path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectName {
    /// The namespace.
    pub namespace: Arc<str>,
    /// The name within it.
    pub name: Arc<str>,
}

impl ObjectName {
    /// The object called `name` in `namespace`.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_component_cannot_name_another_directory() {
        for text in ["", ".", "..", "a/b", "/", "a\0b", &"x".repeat(256)] {
            assert!(PodUid::new(text).is_err(), "{text:?}");
        }
        assert_eq!(FileName::new("..data").unwrap().as_str(), "..data");
    }

    #[test]
    fn a_filesystem_type_cannot_be_an_option_or_a_path() {
        for text in ["-F", "../sh", "ext4 -F", ".x"] {
            assert!(FsType::new(text).is_err(), "{text:?}");
        }
    }

    #[test]
    fn deserialising_validates() {
        assert!(serde_json::from_str::<InnerName>(r#""../x""#).is_err());
    }
}
