//! Removing the folders of pods that are gone, without removing anything else.

use std::fs::File;

use crate::fixtures::{MEMORY, claim, local, pod, volume};
use crate::sandbox::{Sandbox, assert_has, exists, isolated, read, sh, tree};

/// Leaves the folders of `pods` behind, each with a volume on disk and one in memory.
fn orphan(node: &Sandbox, pods: &[&str]) {
    let manifest = |name: &&str| pod(name, &[("disk", "emptyDir: {}"), ("mem", MEMORY)]);
    node.put("orphans", &pods.iter().map(manifest).collect::<String>());
    node.once(&[], 0);
    node.delete("orphans");
}

#[test]
fn binds_from_the_same_filesystem_are_unmounted_and_never_entered() {
    isolated(|node| {
        orphan(node, &["web"]);
        sh("mkdir -p data/inner; echo kept > data/file; mkdir 'root/pods/web/a b'
            top=$PWD; cd root/pods/web; v=volumes/kubernetes.io~empty-dir
            mkdir -p $v/disk/x/y $v/mem/x volume-subpaths/disk/app; touch $v/disk/f volume-subpaths/disk/app/0
            for dir in 'a b' 'a b' $v/disk/x/y $v/disk/x/y/inner $v/mem/x; do
                mount --bind $top/data \"$dir\"
            done
            for file in $v/disk/f volume-subpaths/disk/app/0; do mount --bind $top/data/file $file; done");
        let before = tree("data");
        node.once(&[], 0);
        assert_eq!((tree("root/pods"), node.mounts()), (String::new(), vec![]));
        assert_eq!((tree("data"), read("data/file")), (before, "kept\n".into()));
    });
}

#[test]
fn mounts_outside_the_orphans_folder_stay() {
    isolated(|node| {
        node.put("live", &pod("web2", &[("mem", MEMORY)]));
        orphan(node, &["web"]);
        sh("mkdir root/other; mount -t tmpfs none root/other; touch root/pods/file");
        node.once(&[], 0);
        assert_eq!(sh("ls root/pods"), "file\nweb2");
        assert_eq!(node.mounts().len(), 2);
    });
}

#[test]
fn links_are_removed_and_never_followed() {
    isolated(|node| {
        orphan(node, &["web"]);
        sh("mkdir -p data/kubernetes.io~empty-dir/disk data/mnt; mount -t tmpfs none data/mnt
            touch data/mnt/file data/kubernetes.io~empty-dir/disk/ready
            top=$PWD; cd root/pods/web; v=volumes/kubernetes.io~empty-dir; rm -r plugins
            for link in plugins containers $v/disk/link ../link; do ln -s $top/data $link; done
            ln -s $top/data/mnt $v/mounted");
        let before = tree("data");
        node.once(&[], 0);
        assert_eq!((sh("ls root/pods"), tree("data")), ("link".into(), before));
    });
}

#[test]
fn odd_names_and_very_deep_trees_wedge_nothing() {
    isolated(|node| {
        orphan(node, &["web"]);
        sh(r#"cd root/pods/web; bad=$(printf 'a\377\nb'); mkdir "$bad"; mount -t tmpfs none "$bad"
              cd volumes/kubernetes.io~empty-dir/disk; mkfifo "$bad""#);
        std::env::set_current_dir(volume("web", "empty-dir", "disk")).unwrap();
        for _ in 0..5000 {
            std::fs::create_dir("deeper").unwrap();
            std::env::set_current_dir("deeper").unwrap();
        }
        std::fs::create_dir("mount").unwrap();
        let flags = nix::mount::MsFlags::empty();
        nix::mount::mount(Some("none"), "mount", Some("tmpfs"), flags, None::<&str>).unwrap();
        std::env::set_current_dir(&node.dir).unwrap();

        sh(&format!("prlimit --pid {} --nofile=128:128", std::process::id()));
        node.once(&[], 0);
        assert_eq!((tree("root/pods"), node.mounts()), (String::new(), vec![]));
    });
}

#[test]
fn files_that_may_be_a_users_are_quarantined() {
    isolated(|node| {
        sh("mkdir data");
        node.put("data", &local("data", node.dir.join("data").display(), "ext4", ""));
        node.put("web", &pod("web", &[("v", &claim("data"))]));
        node.once(&[], 0);
        let bare = volume("web", "local-volume", "data");
        sh(&format!("umount {bare}; echo hidden > {bare}/file; mount --bind data {bare}"));
        sh(
            "cd root/pods/web/volumes; mkdir -p example.com~odd/v; echo odd > example.com~odd/v/file",
        );
        node.delete("web");
        let log = node.once(&[], 0).log;
        assert_eq!(tree("root/pods"), "");
        assert_eq!(
            sh("stat -c %a root/quarantine; cat root/quarantine/*/file | sort"),
            "700\nhidden\nodd"
        );
        assert_has(&log, &format!("WARN quarantined \"{}/{bare}\"", node.dir.display()));
        assert_has(&log, &format!("as \"{}/root/quarantine/", node.dir.display()));
    });
}

#[test]
fn one_orphans_trouble_stops_no_other_and_is_reported() {
    isolated(|node| {
        orphan(node, &["a", "b", "c"]);
        let busy =
            ["a", "b"].map(|pod| File::create(volume(pod, "empty-dir", "mem/open")).unwrap());
        let ran = node.once(&[], 1);
        assert_eq!(sh("ls root/pods"), "a\nb");
        assert_has(&ran.out, "not removed: volume mem of pod b: cannot unmount");
        assert_has(&ran.log, "volumes that cannot be removed: 2; first, volume mem of pod a");
        drop(busy);
        node.once(&[], 0);
        assert_eq!(tree("root/pods"), "");
    });
}

#[test]
fn a_pod_list_that_cannot_be_read_is_a_failure_and_not_an_empty_list() {
    isolated(|node| {
        orphan(node, &["web"]);
        sh("mv root/pods elsewhere; ln -s ../elsewhere root/pods");
        assert_has(&node.once(&[], 1).out, "cannot list pods");
        assert!(exists("elsewhere/web/volumes"));
    });
}

#[test]
fn a_kubelets_pod_is_kept_until_the_operator_vouches_that_it_has_stopped() {
    isolated(|node| {
        let secret = volume("theirs", "secret", "token");
        sh(&format!(
            "mkdir -p {secret} root/pods/theirs/containers/app; mount -t tmpfs none {secret}"
        ));
        assert_has(&node.once(&["--take-over"], 0).out, "kept: pod theirs: another manager made");
        assert_eq!(node.mounts().len(), 1);
        node.once(&["--no-runtime"], 0);
        assert_eq!((tree("root/pods"), node.mounts()), (String::new(), vec![]));
    });
}

#[test]
fn unmounting_a_copy_of_a_shared_tree_leaves_the_original_mounted() {
    isolated(|node| {
        node.put("web", &pod("web", &[("disk", "emptyDir: {}"), ("mem", MEMORY)]));
        node.once(&[], 0);
        sh("mkdir host; mount -t tmpfs host host; mount --make-shared host");
        for dir in ["host/a/b", "host/a/b/c"] {
            sh(&format!("mkdir -p {dir}; mount -t tmpfs inner {dir}; echo kept > {dir}/file"));
        }
        for name in ["disk", "mem"] {
            let copy = volume("web", "empty-dir", name) + "/copy";
            sh(&format!("mkdir {copy}; mount --rbind host {copy}"));
        }
        node.delete("web");
        node.once(&[], 0);
        assert!(node.mounts().is_empty() && !exists("root/pods/web"));
        assert_eq!(sh("cat host/a/b/file host/a/b/c/file"), "kept\nkept");
    });
}

#[test]
fn a_nested_unmount_reaches_a_second_view_of_the_root() {
    isolated(|node| {
        sh("mkdir root view; mount --bind root root; mount --make-shared root");
        sh("mount --bind root view");
        node.put("web", &pod("web", &[("mem", MEMORY)]));
        node.once(&[], 0);
        let nested = volume("web", "empty-dir", "mem") + "/nested";
        sh(&format!("mkdir {nested}; mount -t tmpfs nested {nested}"));
        node.delete("web");
        node.once(&[], 0);
        assert_eq!(sh("ls -A view/pods"), "");
    });
}
