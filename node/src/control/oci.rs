//! A container's volumes, as the OCI runtime specification spells them.

use std::collections::BTreeSet;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;
use std::{fmt, fs, io};

use mountright_model::{Access, Propagation, RecursiveReadOnly, VolumeMount};
use nix::sys::stat::{major, minor};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ContainerMounts {
    mounts: Vec<Mount>,
    devices: Vec<Device>,
    device_rules: Vec<DeviceRule>,
    supplemental_groups: BTreeSet<u32>,
}

/// An entry of `mounts`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Mount {
    source: String,
    destination: String,
    #[serde(rename = "type")]
    kind: String,
    options: Vec<String>,
}

/// An entry of `linux.devices`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Device {
    path: String,
    #[serde(flatten)]
    number: DeviceNumber,
    file_mode: u32,
    uid: u32,
    gid: u32,
}

/// An entry of `linux.resources.devices`, without which the device cannot be opened.
#[derive(Serialize, Deserialize)]
struct DeviceRule {
    allow: bool,
    #[serde(flatten)]
    number: DeviceNumber,
    access: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct DeviceNumber {
    #[serde(rename = "type")]
    kind: char,
    major: u64,
    minor: u64,
}

impl ContainerMounts {
    pub(crate) fn new(mut mounts: Vec<Mount>, supplemental_groups: BTreeSet<u32>) -> Self {
        mounts.sort_by_key(|mount| depth(&mount.destination));
        Self { mounts, devices: Vec::new(), device_rules: Vec::new(), supplemental_groups }
    }

    /// Adds the block device that `link` leads to. It asks the kernel, and so may block.
    pub(crate) fn add_device(
        &mut self,
        link: &Path,
        path: String,
        access: Access,
    ) -> io::Result<()> {
        let found = fs::metadata(link)?;
        if !found.file_type().is_block_device() {
            return Err(io::Error::other("it is not a block device"));
        }
        let number =
            DeviceNumber { kind: 'b', major: major(found.rdev()), minor: minor(found.rdev()) };
        let (file_mode, uid, gid) = (found.mode() & 0o777, found.uid(), found.gid());
        self.devices.push(Device { path, number, file_mode, uid, gid });
        let access = if access == Access::ReadOnly { "r" } else { "rwm" }.into();
        self.device_rules.push(DeviceRule { allow: true, number, access });
        Ok(())
    }
}

impl Mount {
    /// `wanted`, bound from `source` in a volume that permits `access`.
    pub(crate) fn new(source: &Path, wanted: &VolumeMount, access: Access) -> Self {
        let access: &[&str] = match (access.min(wanted.access), wanted.recursive_read_only) {
            (Access::ReadWrite, _) => &["rw"],
            (Access::ReadOnly, RecursiveReadOnly::Disabled) => &["ro"],
            // Every kernel that we run on can do it.
            (Access::ReadOnly, RecursiveReadOnly::IfPossible | RecursiveReadOnly::Enabled) => {
                &["ro", "rro"]
            }
        };
        let propagation = match wanted.propagation {
            Propagation::None => "rprivate",
            Propagation::HostToContainer => "rslave",
            Propagation::Bidirectional => "rshared",
        };
        let options = [&["rbind", propagation], access].concat();
        Self {
            source: source.display().to_string(),
            destination: wanted.destination.clone(),
            kind: "bind".into(),
            options: options.into_iter().map(String::from).collect(),
        }
    }
}

fn depth(path: &str) -> usize {
    path.split('/').fold(0, |depth, part| match part {
        "" | "." => depth,
        ".." => depth.saturating_sub(1),
        _ => depth + 1,
    })
}

impl fmt::Display for ContainerMounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Mount { source, destination, options, .. } in &self.mounts {
            writeln!(f, "mount   {destination}  {source}  {}", options.join(","))?;
        }
        for (Device { path, number, .. }, rule) in self.devices.iter().zip(&self.device_rules) {
            writeln!(f, "device  {path}  {}:{}  {}", number.major, number.minor, rule.access)?;
        }
        self.supplemental_groups.iter().try_for_each(|group| writeln!(f, "group   {group}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depth_is_that_of_the_place_however_it_is_spelt() {
        let paths = ["/", "/a", "//a/./", "/a/b/..", "/../a", "/a/b"];
        assert_eq!(paths.map(depth), [0, 1, 1, 1, 1, 2]);
    }
}
