//! What is in the root, as the kernel has it.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use super::{Lab, read, text, until, until_none};

pub(crate) const ROOT: &str = "/var/lib/kubelet";

/// The folders in which each entry belongs to one pod or one volume, as patterns.
const HOMES: &str = "pods/* plugins/kubernetes.io/csi/*.*/* plugins/kubernetes.io/*/mounts/* \
    plugins/kubernetes.io~*/volumeDevices/* plugins/kubernetes.io/csi/volumeDevices/*/*";

impl Lab {
    /// A path in the root, as it is reached from outside.
    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.proc().join(format!("root{ROOT}/{path}"))
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        fs::symlink_metadata(self.path(path)).is_ok()
    }

    pub(crate) fn read(&self, path: &str) -> String {
        read(self.path(path))
    }

    #[track_caller]
    pub(crate) fn await_content(&self, path: &str, content: &str) {
        until(&format!("{path} holds {content}"), || self.read(path) == content);
    }

    /// The lines of the mount table that are below the root.
    pub(crate) fn mount_table(&self) -> Vec<String> {
        let is_below =
            |line: &&str| line.split(' ').nth(4).unwrap().starts_with(&format!("{ROOT}/"));
        read(self.proc().join("mountinfo")).lines().filter(is_below).map(Into::into).collect()
    }

    pub(crate) fn is_mounted(&self, path: &str) -> bool {
        self.mount_table().iter().any(|line| line.contains(&format!(" {ROOT}/{path} ")))
    }

    /// Each mount's line, and its ID. The kernel uses the ID in the line again at once, so this is the
    /// unique one of Linux 6.8, where there is one.
    pub(crate) fn mounts(&self) -> BTreeSet<(String, u64)> {
        use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
        const UNIQUE_ID: StatxFlags = StatxFlags::from_bits_retain(0x4000);
        let identify = |line: String| {
            let place = self.proc().join(format!("root{}", line.split(' ').nth(4).unwrap()));
            let status = statx(CWD, place, AtFlags::empty(), UNIQUE_ID);
            (line, status.map_or(0, |it| it.stx_mnt_id))
        };
        self.mount_table().into_iter().map(identify).collect()
    }

    /// The loop devices that hold the lab's disks open for a pod.
    pub(crate) fn pins(&self) -> Vec<String> {
        let data = self.data("");
        let script = format!(
            "on() {{ losetup -n -O NAME -j $1; }}
             for image in {data}disks/*.img {data}csi/*/*.img; do
               [ ! -f $image ] || for disk in $(on $image); do on $disk; done
             done"
        );
        self.sh(&script).lines().map(Into::into).collect()
    }

    /// The size of the filesystem at `path`.
    pub(crate) fn mebibytes(&self, path: &str) -> u64 {
        let found = rustix::fs::statvfs(self.path(path)).unwrap();
        (found.f_blocks * found.f_frsize) >> 20
    }

    /// A file in the image of an ext4 that is not mounted.
    pub(crate) fn stored(&self, image: &str, file: &str) -> String {
        self.sh(&format!("debugfs -R 'cat {file}' {image}"))
    }

    pub(crate) fn sha256(&self, text: &str) -> String {
        self.sh(&format!("printf %s '{text}' | sha256sum | cut -c-64"))
    }

    /// Whatever the root, the kernel or the cluster holds for a pod or a volume.
    pub(crate) fn leftovers(&self) -> Vec<String> {
        let mut all = self.mount_table();
        all.extend(self.api.volumes_in_use().iter().map(|name| format!("in use: {name}")));
        let attachments = self.api.list("VolumeAttachment");
        let volumes =
            attachments.iter().map(|it| text(&it["spec"]["source"]["persistentVolumeName"]));
        all.extend(volumes.map(|name| format!("attached: {name}")));
        all.extend(self.sh(&format!("ls -d {HOMES} 2>/dev/null || true")).lines().map(Into::into));
        all.extend(self.pins());
        all
    }

    /// Waits until there are no leftovers, and every driver has been told to let go of everything.
    #[track_caller]
    pub(crate) fn await_clean(&self) {
        until_none(|| self.leftovers());
        for driver in self.drivers() {
            assert!(driver.ledger().is_empty(), "{} holds {:?}", driver.name, driver.ledger());
        }
    }
}
