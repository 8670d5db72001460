//! fsGroup: when a volume is walked, and what the walk may touch.

use std::fs::File;
use std::os::fd::OwnedFd;

use mountright_model::{Access, Effect, Grant, Outcome};
use mountright_node::Objects;
use nix::fcntl::{OFlag, openat};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::stat::{Mode, fstat, mkdirat};

use crate::effects::path;
use crate::fixtures::{claim, local, pod, while_swapping, with_spec};
use crate::sandbox::{Sandbox, isolated_as_root, sh};

const GRANT: Grant = Grant { gid: 2000, access: Access::ReadWrite };

/// Mode, group and path of all that is in `dir`.
fn groups(dir: &str) -> String {
    sh(&format!(r"cd {dir}; find . -printf '%m %G %p\n' | sort -k3"))
}

fn local_directory(node: &Sandbox) {
    sh("mkdir -m 755 data; touch data/file; chmod 600 data/file");
    node.put("data", &local("data", node.dir.join("data").display(), "ext4", ""));
}

fn start(node: &Sandbox, name: &str, source: &str, context: &str) {
    let context = format!("securityContext: {{{context}}}");
    node.put(name, &with_spec(&pod(name, &[("v", source)]), &context));
    node.once(&[], 0);
}

#[test]
fn on_root_mismatch_walks_only_if_the_top_differs_and_always_walks_for_each_new_pod() {
    isolated_as_root(|node| {
        local_directory(node);
        let (given, skipped) = ("2775 2000 .\n660 2000 ./file", "2775 2000 .\n600 0 ./file");
        for (change, policy, expected) in [
            ("true", "OnRootMismatch", given),
            ("true", "OnRootMismatch", skipped),
            ("chmod g-s data", "OnRootMismatch", given),
            ("chgrp 7 data", "OnRootMismatch", given),
            ("true", "Always", given),
        ] {
            sh(&format!("chgrp 0 data/file; chmod 600 data/file; {change}"));
            start(
                node,
                "web",
                &claim("data"),
                &format!("fsGroup: 2000, fsGroupChangePolicy: {policy}"),
            );
            assert_eq!(groups("data"), expected, "{change}, {policy}");
            node.delete("web");
            node.once(&[], 0);
        }
    });
}

#[test]
fn a_volume_that_is_read_only_or_that_another_pod_has_keeps_its_group() {
    isolated_as_root(|node| {
        local_directory(node);
        start(
            node,
            "reader",
            "persistentVolumeClaim: {claimName: data, readOnly: true}",
            "fsGroup: 1000",
        );
        assert_eq!(groups("data"), "755 0 .\n600 0 ./file");
        node.delete("reader");
        node.once(&[], 0);

        start(node, "first", &claim("data"), "fsGroup: 2000");
        start(node, "second", &claim("data"), "fsGroup: 3000");
        node.once(&[], 0);
        assert_eq!(node.mounts().len(), 2);
        assert_eq!(groups("data"), "2775 2000 .\n660 2000 ./file");
    });
}

#[test]
fn the_walk_follows_no_link_enters_no_mount_and_passes_over_what_it_cannot_change() {
    isolated_as_root(|node| {
        let host = node.host(&Objects::default());
        sh("umask 077; touch outside; mkdir -p root/v/mount; cd root/v; touch bound fixed tool
            chmod 4700 tool; mkfifo pipe; ln -s ../../outside link; chattr +i fixed
            mount -t tmpfs -o mode=700 none mount; mount --bind ../../outside bound");
        let inspect = || host.perform(&Effect::InspectGroup(path("v"), GRANT));
        assert_eq!(inspect(), Outcome::Different);
        assert_eq!(host.perform(&Effect::GrantGroup(path("v"), GRANT)), Outcome::Done);
        let expected = "\
2770 2000 .
600 0 ./bound
600 0 ./fixed
777 2000 ./link
700 0 ./mount
660 2000 ./pipe
4760 2000 ./tool";
        assert_eq!((&*groups("root/v"), inspect()), (expected, Outcome::Same));
    });
}

#[test]
fn links_and_moves_during_the_walk_neither_lead_it_out_nor_cut_it_short() {
    isolated_as_root(|node| {
        let host = node.host(&Objects::default());
        sh(
            r#"mkdir -p outside root/v/d root/v/p/q/r root/v/s; touch outside/f; top=$PWD; cd root/v
              touch a d/f f z; ln -s "$top/outside" to-d; ln -s "$top/outside/f" to-f"#,
        );
        let before = groups("outside");
        for (one, other) in [("d", "to-d"), ("f", "to-f"), ("p/q", "s")] {
            while_swapping(&format!("root/v/{one}"), &format!("root/v/{other}"), || {
                for gid in 1..1000 {
                    let grant = Effect::GrantGroup(path("v"), Grant { gid, ..GRANT });
                    assert_eq!(host.perform(&grant), Outcome::Done);
                    for file in ["root/v/a", "root/v/p", "root/v/z"] {
                        assert_eq!(nix::sys::stat::stat(file).unwrap().st_gid, gid);
                    }
                }
            });
        }
        assert_eq!(groups("outside"), before);
    });
}

#[test]
fn a_tree_far_deeper_than_a_path_or_the_limit_on_descriptors_is_walked() {
    isolated_as_root(|node| {
        let host = node.host(&Objects::default());
        sh("mkdir root/v");
        let mut deepest = OwnedFd::from(File::open("root/v").unwrap());
        for _ in 0..20_000 {
            mkdirat(&deepest, "d", Mode::S_IRWXU).unwrap();
            deepest = openat(&deepest, "d", OFlag::O_PATH, Mode::empty()).unwrap();
        }
        setrlimit(Resource::RLIMIT_NOFILE, 64, 64).unwrap();
        assert_eq!(host.perform(&Effect::GrantGroup(path("v"), GRANT)), Outcome::Done);
        let status = fstat(deepest).unwrap();
        assert_eq!((status.st_mode & 0o7777, status.st_gid), (0o2770, 2000));
    });
}
