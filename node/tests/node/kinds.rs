//! What each kind of volume looks like on disk. The modes are those that a kubelet gives.

use std::fs;

use crate::fixtures::{MEMORY, claim, local, object, pod, volume};
use crate::sandbox::{assert_has, exists, isolated, read, sh, tree};

#[test]
fn a_generic_ephemeral_volume_is_the_persistent_volume_of_the_claim_named_after_it() {
    isolated(|node| {
        sh("mkdir store; echo kept > store/file");
        let source = "ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce]}}}";
        node.put("claim", &local("web-v", node.dir.join("store").display(), "ext4", ""));
        node.put("web", &pod("web", &[("v", source)]));
        node.once(&[], 0);
        assert_eq!(read(volume("web", "local-volume", "web-v/file")), "kept\n");
        node.delete("web");
        node.once(&[], 0);
        assert_eq!((node.mounts(), &*read("store/file")), (vec![], "kept\n"));
    });
}

#[test]
fn empty_dirs_are_open_to_all_and_memory_is_a_sized_tmpfs() {
    isolated(|node| {
        node.put("web", &pod("web", &[("disk", "emptyDir: {}"), ("mem", MEMORY)]));
        node.once(&[], 0);
        let expected = "\
d 750 web
f 644 web/mountright.json
d 750 web/plugins
d 750 web/plugins/kubernetes.io~empty-dir
d 750 web/plugins/kubernetes.io~empty-dir/disk
f 644 web/plugins/kubernetes.io~empty-dir/disk/ready
d 750 web/plugins/kubernetes.io~empty-dir/mem
f 644 web/plugins/kubernetes.io~empty-dir/mem/ready
d 750 web/volumes
d 755 web/volumes/kubernetes.io~empty-dir
d 777 web/volumes/kubernetes.io~empty-dir/disk
d 1777 web/volumes/kubernetes.io~empty-dir/mem";
        assert_eq!(tree("root/pods"), expected);
        let [mount] = &node.mounts()[..] else { panic!("{:?}", node.mounts()) };
        assert_has(mount, "empty-dir/mem rw,relatime tmpfs tmpfs rw,size=1024k");
    });
}

#[test]
fn a_tmpfs_is_resized_in_place_and_is_at_most_the_machines_memory() {
    isolated(|node| {
        node.put("web", &pod("web", &[("mem", MEMORY)]));
        node.once(&[], 0);
        let file = volume("web", "empty-dir", "mem/file");
        fs::write(&file, "kept").unwrap();
        node.put("web", &pod("web", &[("mem", "emptyDir: {medium: Memory}")]));
        node.once(&[], 0);
        let total = sh("grep MemTotal /proc/meminfo | tr -dc 0-9");
        let [mount] = &node.mounts()[..] else { panic!("{:?}", node.mounts()) };
        assert_has(mount, &format!("size={total}k"));
        assert_eq!(read(file), "kept");
    });
}

#[test]
fn a_config_map_is_a_versioned_folder_behind_links() {
    isolated(|node| {
        let items = "configMap: {name: settings, defaultMode: 0440, items: \
                     [{key: a, path: x/y/a, mode: 0755}, {key: b, path: b}]}";
        let missing = "configMap: {name: nowhere, optional: true}";
        node.put("settings", &object("ConfigMap", "settings", "data: {a: one, b: two, c: three}"));
        node.put("web", &pod("web", &[("items", items), ("missing", missing)]));
        node.once(&[], 0);
        let expected = "\
d 777 items
d 755 items/..V
f 440 items/..V/b
d 755 items/..V/x
d 755 items/..V/x/y
f 755 items/..V/x/y/a
l 777 items/..data ..V
l 777 items/b ..data/b
l 777 items/x ..data/x
d 777 missing
d 755 missing/..V
l 777 missing/..data ..V";
        assert_eq!(tree(&volume("web", "configmap", "")), expected);
        assert_eq!(read(volume("web", "configmap", "items/x/y/a")), "one");
        assert!(exists("root/pods/web/plugins/kubernetes.io~empty-dir/wrapped_items/ready"));
        assert_eq!(node.mounts(), [""; 0]);
    });
}

#[test]
fn a_secret_lives_in_memory_and_a_second_run_leaves_it_alone() {
    isolated(|node| {
        let secret = object("Secret", "login", "stringData: {password: hunter2}");
        node.put("web", &(secret + &pod("web", &[("login", "secret: {secretName: login}")])));
        node.once(&[], 0);
        let expected = "\
d 1777 login
d 755 login/..V
f 644 login/..V/password
l 777 login/..data ..V
l 777 login/password ..data/password";
        assert_eq!(tree(&volume("web", "secret", "")), expected);
        assert_eq!(read(volume("web", "secret", "login/password")), "hunter2");
        assert_has(&node.mounts()[0], "secret/login rw,relatime tmpfs tmpfs");

        let state = || (fs::read_link(volume("web", "secret", "login/..data")).ok(), node.mounts());
        let before = state();
        node.once(&[], 0);
        assert_eq!(state(), before);
    });
}

#[test]
fn a_host_path_is_checked_or_made_and_never_removed() {
    isolated(|node| {
        sh("mkdir real; ln -s real link");
        let source = |path, kind| {
            format!("hostPath: {{path: '{}/{path}', type: {kind}}}", node.dir.display())
        };
        let (dir, file) =
            (source("link/a/b", "DirectoryOrCreate"), source("link/f", "FileOrCreate"));
        let volumes = [("dir", &*dir), ("file", &file), ("link", &source("link", "Directory"))];
        node.put("web", &pod("web", &volumes));
        assert_has(&node.once(&[], 0).out, &format!("dir   {}/link/a/b", node.dir.display()));
        assert_eq!(tree("root/pods/web/volumes"), "");

        node.put("web", &pod("other", &[("wrong", &source("real", "Socket"))]));
        assert_has(&node.once(&[], 1).out, "real is a directory, not a socket");
        assert_eq!(tree("real"), "d 755 a\nd 755 a/b\nf 644 f");
    });
}

#[test]
fn a_local_directory_is_bound_with_its_sources_flags_and_its_own() {
    isolated(|node| {
        sh("mkdir data; echo kept > data/file");
        let reader = "persistentVolumeClaim: {claimName: data, readOnly: true}";
        node.put("data", &local("data", node.dir.join("data").display(), "ext4", "noatime"));
        node.put(
            "pods",
            &(pod("reader", &[("v", reader)]) + &pod("writer", &[("v", &claim("data"))])),
        );
        node.once(&[], 0);
        let mounts = node.mounts();
        assert_has(&mounts[0], "reader/volumes/kubernetes.io~local-volume/data ro,nosuid,noatime ");
        assert_has(&mounts[1], "writer/volumes/kubernetes.io~local-volume/data rw,nosuid,noatime ");
        assert_eq!(read(volume("reader", "local-volume", "data/file")), "kept\n");

        node.delete("pods");
        node.once(&[], 0);
        assert_eq!((tree("root/pods"), read("data/file")), (String::new(), "kept\n".into()));
    });
}

#[test]
fn a_csi_volume_says_that_there_is_no_driver_and_its_pod_can_still_go() {
    isolated(|node| {
        node.put("web", &pod("web", &[("v", "csi: {driver: disks.example.com}")]));
        assert_has(&node.once(&[], 1).out, "driver disks.example.com is not registered");
        node.delete("web");
        node.once(&[], 0);
        assert_eq!(tree("root/pods"), "");
    });
}
