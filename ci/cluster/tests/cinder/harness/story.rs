//! One test's turn in the labs, which it finds empty and must leave so.

use std::cell::RefCell;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command};
use std::time::Instant;
use std::{fs, thread};

use serde_json::{Value, json};

use super::api::Api;
use super::cluster::data;
use super::{CLAIM, OpenStack, Server, VOLUME, binary, items, names, read, run, text, until_none};

/// The folders of a root in which each entry belongs to one pod or one volume.
const HOMES: [&str; 5] = [
    "pods",
    "plugins/kubernetes.io/cinder/mounts",
    "plugins/kubernetes.io/cinder/volumeDevices",
    "mountright/attachments",
    "quarantine",
];
/// How every one of Keystone's tokens begins.
const TOKEN: &str = "gAAAAA";
/// The machine's udev is not the lab's.
const UDEVADM: &str = "#!/bin/sh\necho \"$1\" >>\"$0.calls\"\n";

pub(crate) struct Story {
    pub(crate) api: Api,
    pub(crate) cloud: OpenStack,
    folder: String,
    pub(super) helpers: RefCell<Vec<Child>>,
}

impl Story {
    /// Runs `test`, which ends with its daemons, and then audits what they wrote.
    pub(crate) fn run(test: impl FnOnce(&Self)) {
        let began = Instant::now();
        let folder = tempfile::Builder::new().prefix("test").tempdir_in(OpenStack::file(""));
        let story = Self {
            api: Api {
                socket: data("api.sock").into(),
                audit_log: data("../log/audit.log").into(),
            },
            cloud: OpenStack::new(),
            folder: folder.unwrap().keep().display().to_string(),
            helpers: RefCell::default(),
        };
        story.sweep();
        fs::copy(OpenStack::file("clouds.yaml"), story.path("clouds.yaml")).unwrap();
        story.put("secure.yaml", "");
        fs::create_dir(story.path("bin")).unwrap();
        story.put("bin/udevadm", UDEVADM);
        fs::set_permissions(story.path("bin/udevadm"), fs::Permissions::from_mode(0o700)).unwrap();
        test(&story);
        story.audit();
        print!("{:.0?}, ", began.elapsed());
    }

    /// A path in the test's own folder.
    pub(crate) fn path(&self, path: &str) -> String {
        format!("{}/{path}", self.folder)
    }

    pub(crate) fn put(&self, path: &str, text: &str) {
        fs::write(self.path("draft"), text).unwrap();
        fs::rename(self.path("draft"), self.path(path)).unwrap();
    }

    /// The lines of the mount table that are below `folder`.
    pub(crate) fn mounts_in(folder: &str) -> Vec<String> {
        let is_below = |line: &&str| line.split(' ').nth(1).unwrap().starts_with(folder);
        read("/proc/self/mounts").lines().filter(is_below).map(Into::into).collect()
    }

    /// Whatever a server's root holds for a pod or a volume.
    pub(crate) fn leftovers_on(&self, server: Server) -> Vec<String> {
        let root = self.root(server);
        let entries = HOMES.iter().flat_map(|home| {
            names(format!("{root}/{home}"))
                .into_iter()
                .map(move |it| format!("{server:?}: {home}/{it}"))
        });
        entries.chain(Self::mounts_in(&format!("{root}/"))).collect()
    }

    /// Whatever the nodes, the cluster or the cloud hold.
    pub(crate) fn leftovers(&self) -> Vec<String> {
        let mut all: Vec<_> = Server::BOTH.iter().flat_map(|it| self.leftovers_on(*it)).collect();
        for kind in [CLAIM, VOLUME] {
            all.extend(
                self.api.list(kind).iter().map(|it| format!("{kind} {}", it["metadata"]["name"])),
            );
        }
        let loops = run(Command::new("losetup").args(["--noheadings", "--output", "BACK-FILE"]));
        all.extend(
            loops
                .lines()
                .filter(|it| it.contains(&OpenStack::file("")))
                .map(|it| format!("loop device on {it}")),
        );
        all.extend(self.cloud.leftovers());
        all
    }

    #[track_caller]
    pub(crate) fn await_clean(&self) {
        until_none(|| self.leftovers());
    }

    fn files(&self, suffix: &str) -> Vec<String> {
        names(&self.folder)
            .iter()
            .filter(|it| it.ends_with(suffix))
            .map(|it| self.path(it))
            .collect()
    }

    fn audit(&self) {
        assert_eq!(read(OpenStack::file("log/unplugged-while-mounted")), "");
        for recording in self.files(".recording") {
            run(Command::new(binary("mountright")).args(["replay", &recording]));
        }
        let told = [self.files(".log"), self.files(".recording")].concat().into_iter().map(read);
        let told = told.collect::<String>() + &Value::from(self.api.list("Event")).to_string();
        let clouds = &OpenStack::clouds()["clouds"];
        let password = text(&clouds["demo"]["auth"]["password"]);
        let secret = text(&clouds["demo-app"]["auth"]["application_credential_secret"]);
        for telltale in [password, secret, TOKEN, "panicked"] {
            let line = told.lines().find(|line| line.contains(telltale));
            assert_eq!(line, None, "a log, a recording or an event has {telltale}");
        }
    }

    /// Removes what an earlier test has left, so that one failure does not cause another.
    fn sweep(&self) {
        for line in Self::mounts_in(&OpenStack::file("")).iter().rev() {
            run(Command::new("umount").arg(line.split(' ').nth(1).unwrap()));
        }
        self.cloud.sweep();
        let core = ["pods", "persistentvolumeclaims", "events"]
            .map(|it| format!("namespaces/default/{it}"));
        let core = core.into_iter().chain(["persistentvolumes", "nodes"].map(String::from));
        let classes = "/apis/storage.k8s.io/v1/storageclasses".to_owned();
        let collections: Vec<_> = core.map(|it| format!("/api/v1/{it}")).chain([classes]).collect();
        until_none(|| {
            let mut left = Vec::new();
            for collection in &collections {
                for object in items(&self.api.call("GET", collection, &Value::Null).1["items"]) {
                    let path = format!("{collection}/{}", text(&object["metadata"]["name"]));
                    if !path.ends_with("/storageclasses/cinder") {
                        self.api.call("DELETE", &path, &json!({"gracePeriodSeconds": 0}));
                        self.api.call("PATCH", &path, &json!({"metadata": {"finalizers": null}}));
                        left.push(path);
                    }
                }
            }
            left
        });
    }
}

impl Drop for Story {
    fn drop(&mut self) {
        for mut helper in self.helpers.take() {
            let _ = helper.kill().and_then(|()| helper.wait());
        }
        if thread::panicking() {
            for file in self.files(".log") {
                let log = read(&file);
                let lines: Vec<_> = log.lines().collect();
                eprintln!("{file}:\n{}", lines[lines.len().saturating_sub(15)..].join("\n"));
            }
        }
    }
}
