//! Filesystems that grow, while mounted, to their PersistentVolume's capacity.

use mountright_model::{Effect, ErrorKind, FsType, MountedDisk, Outcome};
use mountright_node::Objects;

use crate::effects::{failure, path};
use crate::fixtures::{Loop, claim, local, pod, volume};
use crate::sandbox::{Sandbox, assert_has, eventually, isolated_as_root, read, sh};

const MIB: u64 = 1 << 20;

fn want(node: &Sandbox, disk: &Loop, filesystem: &str, capacity: &str) {
    let data = local("data", &disk.path, filesystem, "").replace("1Gi", capacity);
    node.put("web", &(data + &pod("web", &[("v", &claim("data"))])));
}

fn enlarge(disk: &Loop, size: &str) {
    sh(&format!("truncate -s {size} image; losetup --set-capacity {}", disk.path));
}

/// The room that the pod sees, which is less than the filesystem spans.
fn room() -> u64 {
    let found = rustix::fs::statvfs(volume("web", "local-volume", "data")).unwrap();
    found.f_blocks * found.f_frsize
}

/// The size asked for and the size measured, as `status` gives them.
fn sizes(node: &Sandbox) -> [Option<u64>; 2] {
    let status = node.ask(&["status", "--json"], 0).out;
    let status: serde_json::Value = serde_json::from_str(&status).unwrap();
    ["size", "reportedSize"].map(|field| status["pods"][0]["volumes"][0][field].as_u64())
}

#[test]
fn xfs_grows_under_a_running_pod_once_both_its_capacity_and_its_device_have() {
    isolated_as_root(|node| {
        let disk = Loop::blank("image", "320M");
        want(node, &disk, "xfs", "640Mi");
        let _daemon = node.start();
        node.ask(&["wait", "web"], 0);
        let file = volume("web", "local-volume", "data/file");
        sh(&format!("echo kept > {file}"));
        let (before, mounts) = (room(), node.mounts());
        eventually(|| sizes(node) == [Some(640 * MIB), Some(320 * MIB)]);

        enlarge(&disk, "640M");
        eventually(|| sizes(node) == [Some(640 * MIB); 2]);
        enlarge(&disk, "800M");
        assert_eq!(room(), before + 320 * MIB);
        want(node, &disk, "xfs", "800Mi");
        eventually(|| sizes(node) == [Some(800 * MIB); 2]);
        assert_eq!((room(), &*read(file), node.mounts()), (before + 480 * MIB, "kept\n", mounts));
    });
}

#[test]
fn ext4_grows_or_says_which_capability_that_needs() {
    isolated_as_root(|node| {
        let disk = Loop::blank("image", "32M");
        want(node, &disk, "ext4", "32Mi");
        node.once(&[], 0);
        let before = room();
        enlarge(&disk, "64M");
        want(node, &disk, "ext4", "64Mi");
        let ran = node.command("manifests", &["--once"]).output().unwrap();
        const CAP_SYS_RESOURCE: u64 = 1 << 24;
        let capabilities = sh("grep CapEff /proc/self/status | cut -f2");
        if u64::from_str_radix(&capabilities, 16).unwrap() & CAP_SYS_RESOURCE != 0 {
            assert!(room() > before + 24 * MIB);
        } else {
            let said = String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap();
            assert_has(
                &said,
                "growing a mounted ext3 or ext4 needs CAP_SYS_RESOURCE: resize2fs exited",
            );
            assert_eq!(room(), before);
        }
    });
}

#[test]
fn sizes_are_exact_and_only_the_filesystem_named_is_measured_or_grown() {
    isolated_as_root(|node| {
        let host = node.host(&Objects::default());
        let other = Loop::blank("other", "8M");
        for (kind, size) in [("ext3", 8), ("ext4", 600), ("xfs", 320)] {
            let disk = Loop::blank("image", &format!("{size}M"));
            sh(&format!("mkfs.{kind} -q {0}; mkdir root/{kind}; mount {0} root/{kind}", disk.path));
            enlarge(&disk, "1G");
            let mounted = |disk: &Loop, target, kind| MountedDisk {
                device: path(&disk.path),
                target: path(target),
                filesystem: FsType::new(kind).unwrap(),
            };
            let sizes = host.perform(&Effect::MeasureFilesystem(mounted(&disk, kind, kind)));
            assert_eq!(sizes, Outcome::Sizes { filesystem: size * MIB, device: 1024 * MIB });
            for effect in [Effect::MeasureFilesystem, Effect::GrowFilesystem] {
                let refusal = |disk| failure(host.perform(&effect(disk)));
                assert_eq!(refusal(mounted(&other, kind, kind)), ErrorKind::Changed);
                assert_eq!(refusal(mounted(&disk, "absent", kind)), ErrorKind::Changed);
                assert_eq!(refusal(mounted(&disk, kind, "btrfs")), ErrorKind::Changed);
                assert_eq!(refusal(mounted(&disk, kind, "vfat")), ErrorKind::Invalid);
            }
            sh("rm image");
        }
    });
}
