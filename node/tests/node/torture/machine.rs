//! A machine under torture: its disks, the pods that it should have, and all that they have synced.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::kind::{self, Kind};
use crate::fixtures::{Loop, local, object};
use crate::sandbox::{Sandbox, eventually, exists, read, sh};

/// A bind shows the source of what it binds, so this passes for a mount of the export.
const FAKE_NFS: &str = r#"for target; do :; done; exec mount --bind export "$target""#;

pub(super) struct Machine<'a> {
    pub(super) node: &'a Sandbox,
    pub(super) kinds: Vec<Kind>,
    pub(super) disks: BTreeMap<Kind, Loop>,
    pub(super) pods: BTreeMap<String, Pod>,
    pub(super) synced: BTreeMap<Store, String>,
    version: u32,
    /// Keeps each write unlike every other, so that no old byte can pass for a new one.
    writes: u64,
}

#[derive(Clone)]
pub(super) struct Pod {
    pub(super) kinds: Vec<Kind>,
    fs_group: Option<u32>,
    /// Whether its containers are using its volumes.
    pub(super) running: bool,
}

/// Where data is kept: a kind of volume, and the pod that takes it along, if one does.
pub(super) type Store = (Kind, Option<String>);

pub(super) fn store(kind: Kind, pod: &str) -> Store {
    (kind, (!kind.is_persistent()).then(|| pod.to_owned()))
}

/// The file that holds a volume's data.
pub(super) fn data_file(kind: Kind, volume: &str) -> String {
    if kind == Kind::Block { volume.to_owned() } else { format!("{volume}/data") }
}

impl<'a> Machine<'a> {
    pub(super) fn new(node: &'a Sandbox, kinds: &[Kind]) -> Self {
        node.fake_tool("mount", FAKE_NFS);
        if !exists("export") {
            sh("mkdir -p export host root peek; mount -t tmpfs files.invalid:/export export");
        }
        let disk = |kind: &Kind| {
            Some((*kind, Loop::blank(&kind.name(), &format!("{}M", kind.disk_size()?))))
        };
        let (pods, synced) = Default::default();
        let disks = kinds.iter().filter_map(disk).collect();
        let mut machine =
            Self { node, kinds: kinds.to_vec(), disks, pods, synced, version: 0, writes: 0 };
        machine.wipe();
        machine
    }

    /// Makes every disk blank and every folder empty. All pods must have been torn down.
    pub(super) fn wipe(&mut self) {
        assert!(self.pods.is_empty() && self.node.mounts().is_empty());
        for dir in ["root", "host", "export"] {
            for entry in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
                fs::remove_file(&entry).or_else(|_| fs::remove_dir_all(&entry)).unwrap();
            }
        }
        fs::create_dir(Kind::LocalDir.home().unwrap()).unwrap();
        rustix::fs::syncfs(File::open("host").unwrap()).unwrap();
        for kind in self.disks.keys() {
            let image = File::create(kind.name()).unwrap();
            image.set_len(kind.disk_size().unwrap() << 20).unwrap();
        }
        self.synced.clear();
        self.publish();
    }

    pub(super) fn add(&mut self, pod: &str, kinds: &[Kind], fs_group: Option<u32>) {
        self.pods.insert(pod.into(), Pod { kinds: kinds.to_vec(), fs_group, running: false });
    }

    pub(super) fn delete(&mut self, pod: &str) {
        self.pods.remove(pod);
        self.synced.retain(|(_, owner), _| owner.as_deref() != Some(pod));
    }

    /// Changes the ConfigMap, the Secret and every pod's label.
    pub(super) fn edit(&mut self) {
        self.version += 1;
    }

    pub(super) fn version(&self) -> String {
        format!("v{}", self.version)
    }

    /// Stops the containers, and loses what was in memory.
    pub(super) fn lose_power(&mut self) {
        self.pods.values_mut().for_each(|pod| pod.running = false);
        self.synced.retain(|(kind, _), _| *kind != Kind::Memory);
    }

    /// Writes the manifests, all in one step.
    pub(super) fn publish(&self) {
        let used: BTreeSet<_> = self.pods.values().flat_map(|pod| &pod.kinds).collect();
        let mut text = kind::settings(&self.version());
        text.extend(used.into_iter().filter_map(|kind| self.persistent_volume(*kind)));
        text.extend(self.pods.iter().map(|(name, pod)| self.manifest(name, pod)));
        fs::write("draft", text).unwrap();
        fs::rename("draft", "manifests/all.yaml").unwrap();
    }

    fn persistent_volume(&self, kind: Kind) -> Option<String> {
        if kind == Kind::LocalDir {
            let path = self.node.dir.join(kind.home()?);
            return Some(local(&kind.name(), path.display(), "ext4", "noexec"));
        }
        let filesystem = if kind == Kind::Xfs { "xfs" } else { "ext4" };
        let text = local(&kind.name(), &self.disks.get(&kind)?.path, filesystem, "")
            .replace("1Gi", &format!("{}Mi", kind.disk_size()?));
        let mode = if kind == Kind::Block { "Block" } else { "Filesystem" };
        let text = text.replace("  local:", &format!("  volumeMode: {mode}\n  local:"));
        Some(text.replace("volumeName", &format!("volumeMode: {mode}, volumeName")))
    }

    fn manifest(&self, name: &str, pod: &Pod) -> String {
        let (mut volumes, mut mounts, mut devices) = (Vec::new(), Vec::new(), Vec::new());
        for kind in &pod.kinds {
            let (name, part) = (kind.name(), kind.part());
            volumes.push(format!("{{name: {name}, {}}}", kind.source(&self.node.dir)));
            if *kind == Kind::Block {
                devices.push(format!("{{name: {name}, devicePath: /{name}}}"));
            } else {
                mounts.push(format!("{{name: {name}, mountPath: /{name}, subPath: {part}}}"));
            }
        }
        let [volumes, mounts, devices] = [volumes, mounts, devices].map(|list| list.join(", "));
        let group = pod.fs_group.map(|gid| format!("fsGroup: {gid}")).unwrap_or_default();
        let spec = format!(
            "spec:\n  securityContext: {{{group}}}\n  volumes: [{volumes}]\n  \
             containers: [{{name: app, volumeMounts: [{mounts}], volumeDevices: [{devices}]}}]"
        );
        object(
            "Pod",
            &format!("{name}, uid: {name}, labels: {{version: {}}}", self.version()),
            &spec,
        )
    }

    /// Starts the containers, each of which appends to every writable volume, and syncs.
    pub(super) fn run_containers(&mut self) {
        for (name, pod) in &mut self.pods {
            pod.running = true;
            for kind in pod.kinds.iter().filter(|kind| !kind.has_versions()) {
                self.writes += 1;
                let line = format!("write {} of {name}\n", self.writes);
                let path = data_file(*kind, &kind.path(name));
                let synced = self.synced.entry(store(*kind, name)).or_default();
                let file = File::options().write(true).create(true).truncate(false).open(&path);
                let file = file.unwrap();
                file.write_all_at(line.as_bytes(), synced.len() as u64).unwrap();
                file.sync_all().unwrap();
                File::open(Path::new(&path).parent().unwrap()).unwrap().sync_all().unwrap();
                *synced += &line;
            }
        }
    }

    /// Lets go of the disks. One detaches only if no mount and no loop device still holds it, so
    /// this finds even a leak that has lost its path.
    pub(super) fn expect_disks_to_be_free(self) {
        for disk in self.disks.into_values() {
            let attribute = disk.path.replace("/dev", "/sys/block") + "/diskseq";
            let attached = read(&attribute);
            drop(disk);
            eventually(|| read(&attribute) != attached);
        }
    }
}
