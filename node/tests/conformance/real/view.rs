//! What the real kernel holds, read by code that shares nothing with the interpreter.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use mountright_model::{DiskContent, DiskId, Effect, FileName, Mode, Path};
use mountright_sim::conformance::{Body, Filesystem, Mount, Thing, Tree, anchors};
use nix::mount::MsFlags;
use nix::sys::stat::makedev;

use super::Real;
use super::names::{anchored, within};
use crate::sandbox::read;

/// The flags that a mount can have, by their names.
pub(super) const FLAGS: [(&str, MsFlags); 6] = [
    ("ro", MsFlags::MS_RDONLY),
    ("nosuid", MsFlags::MS_NOSUID),
    ("nodev", MsFlags::MS_NODEV),
    ("noexec", MsFlags::MS_NOEXEC),
    ("noatime", MsFlags::MS_NOATIME),
    ("nodiratime", MsFlags::MS_NODIRATIME),
];

/// A line of `mountinfo`.
pub(super) struct Line {
    pub(super) point: PathBuf,
    device: u64,
    subtree: String,
    flags: String,
    filesystem_options: String,
}

/// The mounts below `dir`, oldest first.
pub(super) fn table_below(dir: &std::path::Path) -> Vec<Line> {
    let line = |text: &str| {
        let fields: Vec<_> = text.split(' ').map(|field| field.replace("\\040", " ")).collect();
        let (major, minor) = fields[2].split_once(':').unwrap();
        Line {
            point: fields[4].as_str().into(),
            device: makedev(major.parse().unwrap(), minor.parse().unwrap()),
            subtree: fields[3].clone(),
            flags: fields[5].clone(),
            filesystem_options: fields.last().unwrap().clone(),
        }
    };
    let (table, below) = (read("/proc/self/mountinfo"), format!("{}/", dir.display()));
    let near = table.lines().filter(|text| text.contains(&below)).map(line);
    near.filter(|line| line.point != dir && line.point.starts_with(dir)).collect()
}

/// In the order in which the filesystem lists them.
fn children(dir: &Path, real: &std::path::Path) -> Vec<Path> {
    let name = |entry: fs::DirEntry| FileName::new(entry.file_name().to_str().unwrap()).unwrap();
    fs::read_dir(real).unwrap().map(|entry| dir.join(&name(entry.unwrap()))).collect()
}

impl Real<'_> {
    /// What a walk from both anchors sees through mounts, without touching the paths in `dead`.
    pub(crate) fn tree(&self, dead: &[Path]) -> Tree {
        self.walk(&self.dir.join("node"), dead)
    }

    /// The node's own filesystem, with what is hidden under mounts.
    pub(crate) fn bare_tree(&self) -> Tree {
        self.walk(&self.dir.join("bare"), &[])
    }

    fn walk(&self, node: &std::path::Path, dead: &[Path]) -> Tree {
        let (mut tree, mut dirs) = (Tree::new(), anchors().to_vec());
        while let Some(dir) = dirs.pop() {
            for path in children(&dir, &within(node, &dir)) {
                if !dead.contains(&path) {
                    let real = within(node, &path);
                    let status = fs::symlink_metadata(&real).unwrap();
                    dirs.extend(status.is_dir().then(|| path.clone()));
                    tree.insert(
                        path,
                        Thing { body: self.body(&real, &status), group: status.gid() },
                    );
                }
            }
        }
        tree
    }

    fn body(&self, real: &std::path::Path, status: &Metadata) -> Body {
        let mode = Mode((status.mode() & 0o7777) as u16);
        if status.is_dir() {
            Body::Dir(mode)
        } else if status.is_file() {
            Body::File(mode, fs::read_to_string(real).unwrap())
        } else if let Ok(target) = fs::read_link(real) {
            let absolute = target.is_absolute().then(|| self.simulated_path(&target).to_string());
            Body::Link(absolute.unwrap_or_else(|| target.display().to_string()))
        } else {
            Body::Device(self.disks.with_number(status.rdev()).expect("one of the disks"))
        }
    }

    /// If `effect` removes a tree, its paths in the order in which the interpreter will visit them.
    /// No contract fixes that order, and it decides what is left when a removal stops.
    pub(crate) fn order_of_removal(&self, effect: &Effect) -> Vec<Path> {
        if let Effect::RemoveTree(top, ..) = effect { self.last_first(top) } else { Vec::new() }
    }

    fn last_first(&self, top: &Path) -> Vec<Path> {
        let real = self.path(top);
        if !fs::symlink_metadata(&real).is_ok_and(|status| status.is_dir()) {
            return Vec::new();
        }
        // A dead mount may not be listed.
        let Some(real) = real.canonicalize().ok().filter(|it| fs::read_dir(it).is_ok()) else {
            return Vec::new();
        };
        let children = children(&self.simulated_path(&real), &real).into_iter().rev();
        children.flat_map(|child| [self.last_first(&child), vec![child]].concat()).collect()
    }

    /// Sorted by mount point, and then oldest first.
    pub(crate) fn mounts(&self) -> Vec<Mount> {
        let lines = table_below(&self.dir.join("node"));
        let mut mounts: Vec<_> = lines.iter().map(|line| self.mount(line)).collect();
        mounts.sort_by(|left, right| left.point.cmp(&right.point));
        mounts
    }

    fn mount(&self, line: &Line) -> Mount {
        let is_on_it = |dir: &PathBuf| fs::metadata(dir).unwrap().dev() == line.device;
        let filesystem = if is_on_it(&self.dir.join("bare")) {
            Filesystem::Root
        } else if let Some((handle, _)) = self.stores.iter().find(|(_, dir)| is_on_it(dir)) {
            Filesystem::Remote(handle.clone())
        } else {
            let disk = self.disks.with_number(line.device);
            disk.map_or_else(|| Filesystem::Memory(line.device.to_string()), Filesystem::Disk)
        };
        let subtree = (!line.subtree.ends_with("//deleted")).then(|| {
            if filesystem == Filesystem::Root {
                anchored("/".as_ref(), line.subtree.as_ref()).unwrap()
            } else {
                Path::parse(&line.subtree[1..]).unwrap()
            }
        });
        let shared = || line.filesystem_options.split(',');
        let kibibytes = shared().find_map(|it| it.strip_prefix("size=")?.strip_suffix('k'));
        let size = kibibytes.filter(|_| matches!(filesystem, Filesystem::Memory(_)));
        let size = size.map(|size| format!("size={}", size.parse::<u64>().unwrap() << 10));
        let flags = line.flags.split(',').filter(|flag| !["rw", "relatime"].contains(flag));
        Mount {
            point: self.simulated_path(&line.point),
            filesystem,
            subtree,
            options: flags.map(String::from).chain(size).collect(),
            is_sealed: shared().any(|option| option == "ro"),
            // The table does not tell. `InspectMount` does.
            is_dead: false,
        }
    }

    /// The loop devices whose files are on this node: each one's name, and that file.
    pub(super) fn loops(&self) -> Vec<(String, Path)> {
        let ours = |entry: std::io::Result<fs::DirEntry>| {
            let name = entry.ok()?.file_name().into_string().ok()?;
            let file = read(format!("/sys/block/{name}/loop/backing_file"));
            let file = file.trim_end().trim_end_matches(" (deleted)");
            Some((name, anchored(&self.dir.join("node"), file.as_ref())?))
        };
        let devices = self.may_have_pins.then(|| fs::read_dir("/sys/block").unwrap());
        devices.into_iter().flatten().filter_map(ours).collect()
    }

    pub(crate) fn pins(&self) -> BTreeSet<Path> {
        self.loops().into_iter().map(|(_, path)| path).collect()
    }

    pub(crate) fn content_of(&self, disk: &DiskId) -> Option<DiskContent> {
        self.disks.content(disk)
    }
}
