//! The interpreter's contract, one effect at a time, where a whole run would not show it.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use mountright_model::{
    AtMount, Effect, Entry, ErrorKind, FileKind, FileName, Keys, Mode, MountMatch, MountSpec,
    ObjectKind, ObjectName, ObjectRef, Outcome, Path, Payload, Projection, RecordKind, Removal,
    SourceId, Store,
};
use mountright_node::{Completeness, Host, Objects};
use nix::mount::{MsFlags, mount};

use crate::fixtures::Loop;
use crate::sandbox::{exists, isolated, isolated_as_root, sh, tree};

pub(crate) fn path(text: &str) -> Path {
    Path::parse(text).unwrap()
}

#[track_caller]
pub(crate) fn failure(outcome: Outcome) -> ErrorKind {
    let Outcome::Failed(error) = outcome else { panic!("{outcome:?} is no failure") };
    error.kind()
}

pub(crate) fn spec(store: Store, target: &str, options: &[&str]) -> MountSpec {
    MountSpec { store, target: path(target), options: options.iter().copied().collect() }
}

#[track_caller]
pub(crate) fn inspect(host: &Host, spec: &MountSpec) -> MountMatch {
    let outcome = host.perform(&Effect::InspectMount(spec.clone()));
    let Outcome::Mount(found) = outcome else { panic!("{outcome:?}") };
    found
}

pub(crate) fn remove(host: &Host, top: &str, removal: Removal) -> Outcome {
    host.perform(&Effect::RemoveTree(path(top), removal, AtMount::Stop))
}

#[test]
fn no_link_below_the_root_is_followed() {
    isolated(|node| {
        let host = node.host(&Objects::default());
        sh("mkdir -p outside/dir; touch outside/file; ln -s ../outside root/link");
        let before = tree("outside");
        assert_eq!(host.perform(&Effect::Stat(path("link"))), Outcome::Kind(FileKind::Symlink));
        for effect in [
            Effect::ListDir(path("link")),
            Effect::MakeDirs(path("link/new"), Mode(0o755)),
            Effect::MakeFile(path("link/new"), Mode(0o644)),
            Effect::MountMemory(path("link"), Default::default()),
            Effect::Quarantine(path("link/file")),
        ] {
            failure(host.perform(&effect));
        }
        assert_eq!(host.perform(&Effect::RemoveFile(path("link/file"))), Outcome::Done);
        assert_eq!(remove(&host, "link/dir", Removal::Everything), Outcome::Done);
        assert_eq!(tree("outside"), before);
    });
}

#[test]
fn modes_are_exact_whatever_the_umask_and_the_parent() {
    isolated(|node| {
        let host = node.host(&Objects::default());
        sh("chmod 2755 root");
        nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o077));
        for mode in [0o777, 0o700] {
            assert_eq!(host.perform(&Effect::MakeDirs(path("a/b"), Mode(mode))), Outcome::Done);
            assert_eq!(host.perform(&Effect::MakeFile(path("f"), Mode(mode))), Outcome::Done);
        }
        assert_eq!(tree("root"), "d 777 a\nd 777 a/b\nf 777 f");
    });
}

#[test]
fn what_is_no_record_is_damaged_and_a_newer_one_is_a_failure() {
    isolated(|node| {
        let host = node.host(&Objects::default());
        sh(
            r#"cd root; mkfifo pipe; mkdir dir; touch empty; echo '{"version":9}' > newer; ln -s a/b link"#,
        );
        let read = |name| host.perform(&Effect::ReadRecord(path(name), RecordKind::Pod));
        for name in ["pipe", "dir", "empty", "link"] {
            assert_eq!(read(name), Outcome::Damaged, "{name}");
            assert_eq!(host.perform(&Effect::ReadLink(path(name))), Outcome::Damaged, "{name}");
        }
        assert_eq!([read("absent"), read("empty/below")], [Outcome::Absent, Outcome::Absent]);
        failure(read("newer"));
    });
}

#[test]
fn pruning_keeps_files_and_finds_a_mount_beyond_them() {
    isolated(|node| {
        let host = node.host(&Objects::default());
        sh("cd root; mkdir -p t/a t/empty/empty t/z; touch t/a/f t/z/f; mount --bind t/a/f t/z/f");
        let prune = |top| remove(&host, top, Removal::DirectoriesOnly);
        assert_eq!(prune("t"), Outcome::StoppedAtMount(path("t/z/f")));
        assert_eq!(prune("t/z/f"), Outcome::StoppedAtMount(path("t/z/f")));
        for _ in 0..2 {
            assert_eq!(host.perform(&Effect::Unmount(path("t/z/f"))), Outcome::Done);
        }
        assert_eq!([prune("t"), prune("t/a/f")].map(failure), [ErrorKind::NotEmpty; 2]);
        assert!(exists("root/t/a/f") && exists("root/t/z/f") && !exists("root/t/empty"));
        assert_eq!(prune("absent/too"), Outcome::Done);
    });
}

#[test]
fn a_mount_is_the_same_after_a_remount_and_another_store_is_never_remounted() {
    isolated(|node| {
        let host = node.host(&Objects::default());
        sh("cd root; mkdir source other bind; mount -t tmpfs -o nodev,size=1m none source
            mkdir source/sub; mount -o remount,bind,ro,nodev source");
        let bind = |options| spec(Store::Directory(path("source/sub")), "bind", options);
        assert_eq!(inspect(&host, &bind(&[])), MountMatch::Unmounted);
        host.perform(&Effect::Bind { source: path("source/sub"), target: path("bind") });
        assert_eq!(inspect(&host, &bind(&["rw"])), MountMatch::Same);
        let memory = spec(Store::Memory, "source", &["size=5000"]);
        for wanted in [bind(&["noexec", "noatime"]), bind(&["strictatime"]), bind(&[]), memory] {
            assert_eq!(inspect(&host, &wanted), MountMatch::OtherOptions, "{wanted:?}");
            assert_eq!(host.perform(&Effect::Remount(wanted.clone())), Outcome::Done);
            assert_eq!(inspect(&host, &wanted), MountMatch::Same, "{wanted:?}");
        }
        assert!(node.mounts()[0].starts_with("bind ro,nodev,relatime "));
        for store in [Store::Memory, Store::Directory(path("other")), Store::Disk(path("other"))] {
            let wrong = spec(store, "bind", &["ro"]);
            assert_eq!(inspect(&host, &wrong), MountMatch::OtherStore);
            assert_eq!(failure(host.perform(&Effect::Remount(wrong))), ErrorKind::Changed);
        }
    });
}

#[test]
fn a_mount_that_never_answers_hangs_no_scan_and_no_removal() {
    isolated_as_root(|node| {
        let host = node.host(&Objects::default());
        sh("mkdir -p root/pod/stuck root/pod/dead");
        let serve = |target| {
            let server = File::options().read(true).write(true).open("/dev/fuse").unwrap();
            let data = format!("fd={},rootmode=40000,user_id=0,group_id=0", server.as_raw_fd());
            mount(Some("none"), target, Some("fuse"), MsFlags::empty(), Some(&*data)).unwrap();
            server
        };
        drop(serve("root/pod/dead"));
        assert_eq!(inspect(&host, &spec(Store::Memory, "pod/dead", &[])), MountMatch::Dead);
        assert_eq!(host.perform(&Effect::Unmount(path("pod/dead"))), Outcome::Done);
        assert_eq!(host.perform(&Effect::RemoveDir(path("pod/dead"))), Outcome::Done);

        let _silent = serve("root/pod/stuck");
        // Should a call below hang after all, this ends the test.
        nix::unistd::alarm::set(20);
        let stuck = path("pod/stuck");
        let entry = Entry { name: FileName::new("stuck").unwrap(), kind: FileKind::Directory };
        assert_eq!(host.perform(&Effect::ListDir(path("pod"))), Outcome::Entries(vec![entry]));
        assert_eq!(
            host.perform(&Effect::ListMounts(path("pod"))),
            Outcome::Paths(vec![stuck.clone()])
        );
        assert_eq!(
            remove(&host, "pod", Removal::Everything),
            Outcome::StoppedAtMount(stuck.clone())
        );
        assert_eq!(host.perform(&Effect::Unmount(stuck)), Outcome::Done);
        assert_eq!(remove(&host, "pod", Removal::Everything), Outcome::Done);
    });
}

#[test]
fn a_filesystem_that_has_shut_down_is_dead() {
    isolated_as_root(|node| {
        let host = node.host(&Objects::default());
        for (kind, size) in [("ext4", "8M"), ("xfs", "320M")] {
            let disk = Loop::blank(kind, size);
            sh(&format!("mkfs.{kind} -q {0}; mkdir root/{kind}; mount {0} root/{kind}", disk.path));
            let wanted = spec(Store::Disk(path(&disk.path)), kind, &[]);
            assert_eq!(inspect(&host, &wanted), MountMatch::Same);
            sh(&format!("xfs_io -x -c shutdown root/{kind}"));
            assert_eq!(inspect(&host, &wanted), MountMatch::Dead, "{kind}");
        }
    });
}

#[test]
fn a_payload_differs_by_a_path_a_mode_or_a_byte_and_unknown_is_not_absent() {
    isolated(|node| {
        let (objects, source) = (Objects::default(), SourceId::new("files").unwrap());
        let host = node.host(&objects);
        let name = ObjectName::new("default", "login");
        let object = ObjectRef { source: source.clone(), kind: ObjectKind::Secret, name };
        let payload = Payload::new(vec![Projection::Keys(Keys::new(object.clone()))]);
        let compare = || host.perform(&Effect::ComparePayload(path("v"), payload.clone()));

        objects.replace(source.clone(), [].into(), Completeness::Partial);
        assert_eq!(failure(compare()), ErrorKind::Unavailable);
        objects.replace(source.clone(), [].into(), Completeness::Complete);
        assert_eq!(failure(compare()), ErrorKind::NotFound);

        let data = [("d/key".to_owned(), b"one".to_vec())].into_iter().collect();
        objects.replace(source, [(object, Arc::new(data))].into(), Completeness::Partial);
        let changes =
            ["touch d/extra", "chmod 600 d/key", "printf two > d/key", "echo >> d/key", "rm -r d"];
        for change in changes {
            sh("rm -rf root/v; mkdir root/v");
            assert_eq!(
                host.perform(&Effect::WritePayload(path("v"), payload.clone())),
                Outcome::Done
            );
            sh("chmod g+s root/v root/v/d");
            assert_eq!(compare(), Outcome::Same);
            sh(&format!("cd root/v; {change}"));
            assert_eq!(compare(), Outcome::Different, "{change}");
        }
    });
}
