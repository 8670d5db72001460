//! All that the host and the cluster hold, as a flat list that can be shown and compared.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;
use mountright_model::{DiskContent, DiskId, MountOption, Path, PodPhase, UniqueName};
use serde::Serialize;

use super::spell;
use crate::action::Crash;
use crate::cluster::{Cluster, Outage};
use crate::host::{Bytes, Fs, Health, Host, Keeper, Location, Node, Surface, disk_behind};
use crate::setting::{PodId, Setting, SubjectId, VolumeId};
use crate::state::State;
use crate::words::Words;
use crate::world::Source;

/// Something that can exist, and change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Item {
    Pod(PodId),
    /// A volume's definition, and its object if it has one.
    Volume(VolumeId),
    Attachment(UniqueName),
    InUse(UniqueName),
    /// The Cinder volume that has this staging.
    CloudVolume(SubjectId),
    LateWrite(BTreeSet<UniqueName>),
    Outage(Source),
    FullDisk,
    DriverOutage,
    Containers(PodId),
    /// A mount point, and a height in its stack.
    Mount(Path, usize),
    DriverHold(Path),
    LateCall(Path),
    LoopDevice(Path),
    Disk(DiskId),
    Node(Location),
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Value {
    text: String,
    /// Tells apart what reads the same.
    digest: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Inventory(BTreeMap<Item, Value>);

/// An item that came, went or changed.
#[derive(Debug, Serialize)]
pub(crate) struct Change {
    #[serde(skip)]
    pub(crate) item: Item,
    pub(crate) name: String,
    pub(crate) old: Option<String>,
    pub(crate) new: Option<String>,
}

impl Inventory {
    pub(crate) fn of(setting: &Setting, state: &State) -> Self {
        let mut inventory = Self::default();
        inventory.add_cluster(setting, &state.cluster);
        inventory.add_host(setting, &state.host);
        inventory.add_cloud(setting, &state.host);
        inventory.add_files(&state.host);
        inventory
    }

    /// What differs in `after`, in the order of the items.
    pub(crate) fn changes(&self, setting: &Setting, after: &Self) -> Vec<Change> {
        let words = Words(setting);
        let items: BTreeSet<_> = self.0.keys().chain(after.0.keys()).collect();
        let changed = items.into_iter().filter(|item| self.0.get(item) != after.0.get(item));
        let change = |item: &Item| {
            let [old, new] =
                [self, after].map(|it| it.0.get(item).map(|it| words.shorten(it.text.clone())));
            Change { item: item.clone(), name: words.shorten(item.name(words)), old, new }
        };
        changed.map(change).collect()
    }

    fn add(&mut self, item: Item, text: impl Into<String>, exactly: impl Hash) {
        let digest = FixedState::default().hash_one(exactly);
        self.0.insert(item, Value { text: text.into(), digest });
    }

    fn add_cluster(&mut self, setting: &Setting, cluster: &Cluster) {
        for (pod, phase) in &cluster.pods {
            let text = if *phase == PodPhase::Active { "wanted" } else { "ending" };
            self.add(Item::Pod(*pod), text, phase);
        }
        for id in 0..setting.volumes.len() {
            let changed = cluster.changed.contains(&id).then(|| "changed".to_owned());
            let object = cluster.objects.get(&id).map(|it| format!("{} edition", spell(it)));
            let claim = cluster.claim_sizes.get(&id).map(|size| format!("claim of {size} bytes"));
            let parts: Vec<_> = changed.into_iter().chain(object).chain(claim).collect();
            if !parts.is_empty() {
                self.add(Item::Volume(id), parts.join(", "), ());
            }
        }
        for (name, stand) in &cluster.attachments {
            self.add(Item::Attachment(name.clone()), spell(stand), ());
        }
        for name in &cluster.in_use {
            self.add(Item::InUse(name.clone()), "listed", ());
        }
        for names in &cluster.late_writes {
            self.add(Item::LateWrite(names.clone()), "may still land", ());
        }
        for (source, outage) in &cluster.down {
            let text = if *outage == Outage::ForGood { "down for good" } else { "down" };
            self.add(Item::Outage(*source), text, ());
        }
    }

    fn add_host(&mut self, setting: &Setting, host: &Host) {
        if host.traits.is_full {
            self.add(Item::FullDisk, "full", ());
        }
        if host.traits.lacks_driver {
            self.add(Item::DriverOutage, "not registered", ());
        }
        for (id, pod) in setting.pods.iter().enumerate() {
            if let Some(sandbox) = host.containers.get(&pod.uid) {
                self.add(Item::Containers(id), "running", sandbox);
            }
        }
        let mut heights = BTreeMap::new();
        for (path, mount) in host.mounts() {
            let height = *heights.entry(path).and_modify(|it| *it += 1).or_insert(0);
            let mut parts = vec![place(&mount.root)];
            parts.extend(mount.options.iter().map(MountOption::expose).map(str::to_owned));
            parts.extend((mount.health != Health::Live).then(|| spell(&mount.health)));
            self.add(Item::Mount(path.clone(), height), parts.join(", "), mount);
        }
        for (path, volume) in &host.driver_holds {
            let fate = if host.severed.contains(&volume.handle) { ", cut off" } else { "" };
            let sizes = host.sizes.get(&disk_behind(&volume.handle));
            let size = sizes.map(|it| format!(", {} bytes", it.filesystem)).unwrap_or_default();
            let text = format!("{}{size}{fate}", volume.handle);
            self.add(Item::DriverHold(path.clone()), text, host.driver_tokens.get(path));
        }
        for call in &host.late_calls {
            let text = format!("Node{}Volume may still land", call.verb);
            self.add(Item::LateCall(call.target.clone()), text, call);
        }
        for path in &host.pinned {
            self.add(Item::LoopDevice(path.clone()), "attached", ());
        }
        for (id, surface) in &host.disks {
            let mut text = match surface {
                Surface::Reads(content) => disk_content(content),
                Surface::Unreadable => "unreadable".into(),
            };
            if let Some(sizes) = host.sizes.get(id) {
                text += &format!(", {} of {} bytes", sizes.filesystem, sizes.device);
            }
            self.add(Item::Disk(id.clone()), text, ());
        }
    }

    fn add_cloud(&mut self, setting: &Setting, host: &Host) {
        for (stage, id) in setting.cinder_volumes() {
            self.add(Item::CloudVolume(stage), host.describe_in_cloud(id), ());
        }
    }

    fn add_files(&mut self, host: &Host) {
        // What is not synced is what a power cut would change.
        let [emptied, unnamed] = [Crash::PowerCut, Crash::PowerCutLosingNames].map(|crash| {
            let mut after = host.clone();
            after.suffer(crash);
            after
        });
        for (at, node) in host.locations().filter_map(|at| Some((at, host.node_at(at)?))) {
            let mut parts = vec![match node {
                Node::Dir(_) => "directory".into(),
                Node::File(file) => content(&file.bytes).into(),
                Node::Link(target) => format!("link to {target}"),
                Node::HostLink(target) => format!("link to {target}"),
                Node::Device(disk) => format!("device of disk {disk}"),
            }];
            let group = host.group_at(at);
            parts.extend(group.map(|gid| format!("group {gid}")));
            if node.bytes().is_some() && !matches!(at.fs, Fs::Memory(_)) {
                let loses_bytes = emptied.node_at(at).is_some_and(|it| it.bytes() != node.bytes());
                parts.extend(loses_bytes.then(|| "bytes not synced".into()));
                parts.extend(unnamed.node_at(at).is_none().then(|| "name not synced".into()));
            }
            self.add(Item::Node(at.clone()), parts.join(", "), node);
        }
    }
}

impl Item {
    fn name(&self, words: Words<'_>) -> String {
        let volume = |name: &UniqueName| {
            name.csi_volume().map_or_else(|| name.to_string(), |it| it.handle.to_string())
        };
        match self {
            Self::Pod(pod) => format!("pod {}", words.pod(*pod)),
            Self::Volume(id) => format!("volume {}", words.volume(*id)),
            Self::Attachment(name) => format!("attachment of {}", volume(name)),
            Self::InUse(name) => format!("{} in volumesInUse", volume(name)),
            Self::CloudVolume(stage) => format!("{} in the cloud", words.volume_of(*stage)),
            Self::LateWrite(names) => format!("write of {} to volumesInUse", words.list(names)),
            Self::Outage(source) => source.id().to_string(),
            Self::FullDisk => "the root's disk".into(),
            Self::DriverOutage => "the CSI driver".into(),
            Self::Containers(pod) => format!("containers of {}", words.pod(*pod)),
            Self::Mount(path, 0) => format!("mount at {path}"),
            Self::Mount(path, height) => format!("mount {} at {path}", height + 1),
            Self::DriverHold(path) => format!("driver's hold on {path}"),
            Self::LateCall(path) => format!("call on {path}"),
            Self::LoopDevice(path) => format!("loop device of {path}"),
            Self::Disk(id) => format!("disk {id}"),
            Self::Node(at) => place(at),
        }
    }
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.old, &self.new) {
            (Some(old), Some(new)) if old != new => write!(f, "~ {}: {old} -> {new}", self.name),
            (Some(_), Some(new)) => write!(f, "~ {}: {new}", self.name),
            (None, Some(new)) => write!(f, "+ {}: {new}", self.name),
            (_, None) => write!(f, "- {}", self.name),
        }
    }
}

fn place(Location { fs, path }: &Location) -> String {
    let store = match fs {
        Fs::Root => return path.to_string(),
        Fs::Memory(at) => format!("the tmpfs of {at}"),
        Fs::Disk(id) => format!("the filesystem on {id}"),
        Fs::Remote(handle) => format!("remote volume {handle}"),
    };
    if *path == Path::root() { store } else { format!("{path} in {store}") }
}

fn content(bytes: &Bytes) -> &'static str {
    match bytes {
        Bytes::Empty => "empty file",
        Bytes::Record(_) => "record",
        Bytes::Payload(_) => "content",
        Bytes::Data(Keeper::Owner) => "lasting data",
        Bytes::Data(Keeper::Pod) => "a live pod's data",
        Bytes::Data(Keeper::Nobody) => "data that nobody needs",
    }
}

pub(super) fn disk_content(content: &DiskContent) -> String {
    if let DiskContent::Filesystem(kind) = content { kind.to_string() } else { spell(content) }
}
