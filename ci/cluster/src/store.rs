//! A volume's data, and the real mounts of it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::mount::MsFlags;
use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};

use crate::wire::MountVolume;

const DISK_BYTES: u64 = 64 << 20;
const SMALLEST_XFS: u64 = 300 << 20;

/// `volumes/ID`, or `ID.img`, in the driver's state.
pub(crate) struct Store {
    folder: PathBuf,
    image: String,
}

impl Store {
    pub(crate) fn new(state: &Path, id: &str) -> Self {
        let name = id.replace('/', "~");
        let image = format!("{}/{name}.img", state.display());
        Self { folder: state.join("volumes").join(name), image }
    }

    pub(crate) fn folder(&self) -> io::Result<String> {
        if !self.folder.exists() {
            fs::create_dir_all(&self.folder)?;
            fs::set_permissions(&self.folder, fs::Permissions::from_mode(0o755))?;
        }
        Ok(self.folder.display().to_string())
    }

    /// Its loop device, which stays attached until the lab goes down.
    pub(crate) fn device(&self) -> io::Result<String> {
        if !self.has_image() {
            File::create(&self.image)?.set_len(DISK_BYTES)?;
        }
        run("losetup", &["--find", "--show", "--nooverlap", &self.image])
    }

    pub(crate) fn mount_disk(&self, path: &str, how: &MountVolume) -> io::Result<()> {
        let filesystem = if how.fs_type.is_empty() { "ext4" } else { &how.fs_type };
        if !self.has_image() {
            let draft = format!("{}.draft", self.image);
            let bytes = if filesystem == "xfs" { SMALLEST_XFS } else { DISK_BYTES };
            File::create(&draft)?.set_len(bytes)?;
            run(&format!("mkfs.{filesystem}"), &["-q", &draft])?;
            fs::rename(draft, &self.image)?;
        }
        let options = how.mount_flags.join(",");
        run("mount", &["-t", filesystem, "-o", &options, &self.device()?, path]).map(drop)
    }

    /// Grows the device, and the XFS on it if `path` is a mount of one. A folder has no size.
    pub(crate) fn grow(&self, path: &str, bytes: u64) -> io::Result<()> {
        if !self.has_image() {
            return Ok(());
        }
        let image = File::options().write(true).open(&self.image)?;
        image.set_len(bytes.max(image.metadata()?.len()))?;
        run("losetup", &["--set-capacity", &self.device()?])?;
        if Path::new(path).is_dir() && is_mounted(path) {
            run("xfs_growfs", &[path])?;
        }
        Ok(())
    }

    fn has_image(&self) -> bool {
        Path::new(&self.image).exists()
    }
}

pub(crate) fn is_mounted(path: &str) -> bool {
    statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty())
        .is_ok_and(|status| status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

/// Makes `target`, as a file or a folder to suit `source`, and binds that onto it.
pub(crate) fn bind(source: &str, target: &str, read_only: bool) -> io::Result<()> {
    if Path::new(source).is_dir() {
        fs::create_dir_all(target)?;
    } else {
        File::options().append(true).create(true).open(target)?;
    }
    if read_only {
        // The tool keeps the source's other flags, which a bare remount would clear.
        return run("mount", &["-o", "bind,ro", source, target]).map(drop);
    }
    Ok(nix::mount::mount(Some(source), target, None::<&str>, MsFlags::MS_BIND, None::<&str>)?)
}

pub(crate) fn unmount(path: &str) -> io::Result<()> {
    if is_mounted(path) { Ok(nix::mount::umount(path)?) } else { Ok(()) }
}

/// Fails on a folder that is not empty, as most drivers do.
pub(crate) fn remove_target(path: &str) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(target) if target.is_dir() => fs::remove_dir(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

fn run(tool: &str, arguments: &[&str]) -> io::Result<String> {
    let output = Command::new(tool).args(arguments).output()?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(io::Error::other(format!("{tool}: {}", text(&output.stderr))))
    }
}
