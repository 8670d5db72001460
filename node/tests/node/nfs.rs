//! NFS, down to the `mount` call. A fake `mount` stands in, so no server is ever contacted.

use std::fs;

use mountright_model::{Effect, Outcome};
use mountright_node::Objects;

use crate::effects::path;
use crate::fixtures::{claim, object, pod, volume};
use crate::sandbox::{Sandbox, assert_has, exists, isolated, isolated_as_root, read, sh, tree};

/// Notes each argument on a line, the target as what it names, and mounts a tmpfs in its place.
pub(crate) const FAKE_MOUNT: &str = r#"
while [ $# -gt 1 ]; do printf '%s\n' "$1" >> calls; source=$1; shift; done
realpath --relative-to . "$1" >> calls
flags=$(grep -qE '(^|,)ro(,|$)' calls && echo ro || echo rw)
exec mount -t tmpfs -o "$flags" -- "$source" "$1""#;

pub(crate) fn want_claim(node: &Sandbox, options: &str) {
    let spec = format!(
        "spec:\n  capacity: {{storage: 1Gi}}\n  accessModes: [ReadWriteMany]\n  \
         nfs: {{server: files.invalid, path: /export}}\n  mountOptions: [{options}]"
    );
    let bound = "spec: {accessModes: [ReadWriteMany], volumeName: data}";
    let data =
        object("PersistentVolume", "data", &spec) + &object("PersistentVolumeClaim", "data", bound);
    node.put("web", &(data + &pod("web", &[("v", &claim("data"))])));
}

#[test]
fn an_export_is_mounted_once_with_exactly_these_arguments_and_unmounted_with_its_pod() {
    isolated(|node| {
        node.fake_tool("mount", FAKE_MOUNT);
        let target = volume("web", "nfs", "v");
        for (source, arguments) in [
            ("server: files.invalid, path: /export", "--\nfiles.invalid:/export"),
            ("server: '2001:db8::1', path: /, readOnly: true", "-o\nro\n--\n[2001:db8::1]:/"),
            (
                "server: files.invalid, path: '/a b;$(touch x) -o'",
                "--\nfiles.invalid:/a b;$(touch x) -o",
            ),
        ] {
            node.put("web", &pod("web", &[("v", &format!("nfs: {{{source}}}"))]));
            node.once(&[], 0);
            node.once(&[], 0);
            assert_eq!(read("calls"), format!("-t\nnfs\n{arguments}\n{target}\n"));
            assert_eq!(node.mounts().len(), 1);
            node.delete("web");
            node.once(&[], 0);
            assert_eq!((node.mounts(), tree("root/pods")), (vec![], String::new()));
            sh("rm calls");
        }
    });
}

#[test]
fn a_volumes_options_are_sorted_into_one_argument() {
    isolated(|node| {
        node.fake_tool("mount", FAKE_MOUNT);
        want_claim(node, "vers=4.1, hard, hard");
        node.once(&[], 0);
        let target = volume("web", "nfs", "data");
        let expected = format!("-t\nnfs\n-o\nhard,vers=4.1\n--\nfiles.invalid:/export\n{target}\n");
        assert_eq!(read("calls"), expected);
    });
}

#[test]
fn the_real_mount_hands_the_export_and_the_options_to_its_nfs_helper() {
    isolated(|node| {
        // The helper is looked for only in /sbin, which this namespace may cover.
        let helper = format!(
            "#!/bin/sh\nprintf '%s\\n' \"$@\" > '{}/calls'\nexec mount -t tmpfs \"$1\" \"$2\"\n",
            node.dir.display()
        );
        sh("mkdir tools");
        fs::write("tools/mount.nfs", helper).unwrap();
        sh("chmod +x tools/mount.nfs; mount -t overlay -o lowerdir=tools:/sbin tools /sbin");
        want_claim(node, "vers=4.1, hard");
        node.once(&[], 0);
        let target = node.dir.join(volume("web", "nfs", "data"));
        let expected =
            format!("files.invalid:/export\n{}\n-o\nrw,hard,vers=4.1\n", target.display());
        assert_eq!(read("calls"), expected);
    });
}

#[test]
fn a_failure_quotes_mount_but_no_options_value() {
    isolated(|node| {
        node.fake_tool("mount", r#"echo "mount.nfs: bad option in $4 (xhunter2x)" >&2; exit 32"#);
        want_claim(node, "password=hunter2, vers=3");
        let ran = node.once(&[], 1);
        let quoted =
            "exited with code 32: mount.nfs: bad option in password=<redacted>,vers=<redacted>";
        assert_has(&ran.out, quoted);
        assert!(!format!("{ran:?}").contains("hunter2"));
    });
}

#[test]
fn another_export_at_the_mount_point_is_replaced() {
    isolated(|node| {
        node.fake_tool("mount", FAKE_MOUNT);
        want_claim(node, "");
        node.once(&[], 0);
        let target = volume("web", "nfs", "data");
        sh(&format!("umount {target}; mount -t tmpfs files.invalid:/other {target}"));
        node.once(&[], 0);
        let mounts = node.mounts();
        assert!(matches!(&mounts[..], [one] if one.contains(":/export ")), "{mounts:?}");
    });
}

#[test]
fn a_forced_unmount_removes_the_topmost_mount_if_there_is_one() {
    isolated_as_root(|node| {
        let host = node.host(&Objects::default());
        sh("mkdir root/v; mount -t tmpfs none root/v; touch root/v/file");
        for _ in 0..2 {
            assert_eq!(host.perform(&Effect::ForceUnmount(path("v"))), Outcome::Done);
            assert!(!exists("root/v/file"));
        }
    });
}
