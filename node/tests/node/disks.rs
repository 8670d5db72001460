//! Local volumes on block devices: what is formatted, what is mounted, and what is refused.

use mountright_model::{Disk, DiskContent, Effect, ErrorKind, FsType, Outcome, Path};
use mountright_node::Objects;

use crate::effects::failure;
use crate::fixtures::{Loop, claim, local, pod, volume};
use crate::sandbox::{Sandbox, assert_has, exists, isolated_as_root, read, sh, tree};

fn want(node: &Sandbox, disk: &Loop, filesystem: &str, options: &str) {
    node.put("data", &local("data", &disk.path, filesystem, options));
    node.put("web", &pod("web", &[("v", &claim("data"))]));
}

/// Makes `image` by running `script`, and expects it to be refused for `reason` and left as it is.
#[track_caller]
fn assert_refused(node: &Sandbox, script: &str, reason: &str) {
    sh(&format!("rm -f image copy; {script}; cp --sparse=always image copy"));
    let disk = Loop::attach("image");
    want(node, &disk, "ext4", "");
    assert_has(&node.once(&[], 1).out, reason);
    sh("cmp image copy");
}

#[test]
fn a_blank_device_is_formatted_staged_and_bound() {
    isolated_as_root(|node| {
        for (filesystem, size) in [("ext4", "32M"), ("xfs", "320M")] {
            let disk = Loop::blank(filesystem, size);
            want(node, &disk, filesystem, "noatime");
            node.once(&[], 0);
            let how = format!("data rw,noatime {filesystem} {} rw", disk.path);
            let [staged, bound] = &node.mounts()[..] else { panic!("{:?}", node.mounts()) };
            assert_has(staged, &format!("plugins/kubernetes.io/local-volume/mounts/{how}"));
            assert_has(bound, &format!("pods/web/volumes/kubernetes.io~local-volume/{how}"));
            assert_eq!(tree("root/mountright/formatting"), "");
            node.delete("web");
            node.once(&[], 0);
            assert_eq!(node.mounts(), [""; 0]);
        }
        assert_has(&sh("dumpe2fs -h ext4 | tr -s ' '"), "Reserved block count: 0");
    });
}

#[test]
fn a_device_with_data_is_not_formatted_and_becomes_writable_for_a_writer() {
    isolated_as_root(|node| {
        sh("mkdir files; echo kept > files/file; mkfs.ext4 -q -d files image 32M");
        let disk = Loop::attach("image");
        node.put("data", &local("data", &disk.path, "ext4", ""));
        let reader = "persistentVolumeClaim: {claimName: data, readOnly: true}";
        node.put("reader", &pod("reader", &[("v", reader)]));
        node.once(&[], 0);
        assert_has(&node.mounts()[0], "mounts/data ro,");
        want(node, &disk, "ext4", "");
        node.once(&[], 0);
        sh(&format!("echo more >> {}", volume("web", "local-volume", "data/file")));
        assert_eq!(read(volume("reader", "local-volume", "data/file")), "kept\nmore\n");
        assert_has(&node.mounts()[1], "reader/volumes/kubernetes.io~local-volume/data ro,");
    });
}

#[test]
fn a_damaged_superblock_is_refused_and_left_as_it_is() {
    isolated_as_root(|node| {
        let wipe = |bytes| format!("dd if=/dev/zero of=image bs={bytes} count=1 conv=notrunc");
        let (ext4, xfs) =
            ("mkfs.ext4 -q -b 4096 image 200M", "truncate -s 320M image; mkfs.xfs -q image");
        // After the largest wipe, only the backups far from the start are left to be found.
        for (make, bytes) in [(ext4, "4k"), (ext4, "1M"), (ext4, "32M"), (xfs, "32M")] {
            assert_refused(node, &format!("{make}; {}", wipe(bytes)), "is not blank");
        }
    });
}

#[test]
fn a_partitioned_disk_and_another_filesystem_are_refused() {
    isolated_as_root(|node| {
        let entry = r"\0\0\0\0\203\0\0\0\0\10\0\0\0\10\0\0";
        let table = format!(
            r"{{ head -c 446 /dev/zero; printf '{entry}'; head -c 48 /dev/zero; printf '\125\252'; }}"
        );
        assert_refused(node, &format!("{table} > image; truncate -s 8M image"), "partition table");
        assert_refused(node, "truncate -s 8M image; mkswap image", "it holds swap");
    });
}

#[test]
fn an_unreadable_or_empty_device_is_refused_and_left_as_it_is() {
    isolated_as_root(|node| {
        assert_refused(node, "touch image", "size of zero");

        // Every read of a file fails once the filesystem that holds it has shut down.
        let outer = Loop::blank("outer", "320M");
        sh(&format!("mkfs.xfs -q {0}; mkdir mnt; mount {0} mnt", outer.path));
        sh("mkfs.ext4 -q mnt/image 8M; cp mnt/image copy; sync -f mnt");
        let disk = Loop::attach("mnt/image");
        sh("xfs_io -x -c shutdown mnt");
        node.fake_tool("mkfs.ext4", "touch formatted");
        want(node, &disk, "ext4", "");
        assert_has(
            &node.once(&[], 1).out,
            &format!("cannot probe {}: reading at byte 0", disk.path),
        );
        assert!(!exists("formatted"));
        drop(disk);
        crate::sandbox::eventually(|| nix::mount::umount("mnt").is_ok());
        sh(&format!("mount {} mnt; cmp mnt/image copy", outer.path));
    });
}

#[test]
fn only_our_own_interrupted_format_is_done_again() {
    isolated_as_root(|node| {
        let unfinished =
            r#"mkfs.xfs "$@"; printf '\1' | dd of="$2" bs=1 seek=126 conv=fsync; exit 1"#;
        node.fake_tool("mkfs.xfs", unfinished);
        let disk = Loop::blank("image", "320M");
        want(node, &disk, "xfs", "");
        assert_has(&node.once(&[], 1).out, "mkfs.xfs exited with code 1");

        sh("rm bin/mkfs.xfs; cp --sparse=always image twin");
        let twin = Loop::attach("twin");
        want(node, &twin, "xfs", "");
        assert_has(&node.once(&[], 1).out, "is not blank");

        let renamed = Loop::attach("image");
        want(node, &renamed, "xfs", "");
        node.once(&[], 0);
    });
}

#[test]
fn a_refused_option_is_reported_without_its_value() {
    isolated_as_root(|node| {
        let disk = Loop::blank("image", "8M");
        want(node, &disk, "ext4", "password=hunter2");
        let ran = node.once(&[], 1);
        assert_has(&ran.out, "refuses the filesystem or an option");
        assert!(!format!("{ran:?}").contains("hunter2"));
    });
}

#[test]
fn nothing_is_done_to_a_disk_that_changed_since_it_was_probed() {
    isolated_as_root(|node| {
        let host = node.host(&Objects::default());
        let (first, second) = (Loop::blank("first", "8M"), Loop::blank("second", "8M"));
        let device = Path::host(&format!("{}/link", node.dir.display())).unwrap();
        sh(&format!("ln -s {} link; mkdir root/target", first.path));
        let probed = host.perform(&Effect::ProbeDisk(device.clone()));
        let Outcome::Disk(id, expected @ DiskContent::Zeros) = probed else { panic!("{probed:?}") };
        let (disk, filesystem) = (Disk { device, id }, FsType::ext4());
        let format =
            Effect::FormatDisk { disk: disk.clone(), expected, filesystem: FsType::ext4() };

        sh("echo data | dd of=first conv=notrunc");
        assert_eq!(failure(host.perform(&format)), ErrorKind::Changed);
        sh(&format!("ln -sf {} link", second.path));
        let (target, options) = (Path::root().join("target"), Default::default());
        let mount = Effect::MountDisk { disk: disk.clone(), filesystem, target, options };
        for effect in [format, mount, Effect::CheckFilesystem(disk)] {
            assert_eq!(failure(host.perform(&effect)), ErrorKind::Changed, "{effect}");
        }
    });
}
