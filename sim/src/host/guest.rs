//! The node as an instance in a cloud: disks that are plugged in and out, and udev's links to them.
//!
//! Its bus is the worst kind. A disk takes the first free name, udev follows whenever it likes
//! however it is prodded, and a disk that has grown shows its old size until it is rescanned.

use std::collections::BTreeMap;

use mountright_model::{
    CinderId, CloudCall, CloudReply, Disk, DiskContent, DiskId, Effect, ErrorKind, FsType,
    InstanceId, NewVolume, Outcome, Path, layout,
};

use super::{Answer, Bytes, Failure, Fs, Host, Keeper, Location, Node, Surface};
use crate::cloud::{Change, Cloud, Setup, Step};
use crate::form::SMALL;

const ZONE: &str = "zone";
/// What the simulated node makes of a volume of one GiB.
const UNIT: u64 = SMALL;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Guest {
    pub(crate) cloud: Cloud,
    /// Where the link of each volume leads.
    links: BTreeMap<CinderId, Path>,
    /// Requests that were given up on. An attachment may wait in Nova's queue until it expires or
    /// a later request is accepted. A detachment lands before the next call on its volume, or never.
    pub(crate) late_calls: BTreeMap<CinderId, Request>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Request {
    Attach,
    Detach,
}

/// What becomes of a volume without anyone on the node asking.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CloudStep {
    Change(Change),
    /// udev brings its link up to date.
    Relink,
    /// An administrator clears its error state.
    Reset,
    /// A late request lands.
    Land,
    /// A late request to attach has waited for too long to land.
    Expire,
}

/// The two instances.
#[derive(Clone, Copy)]
pub(crate) enum Server {
    Ours,
    Other,
}

impl Server {
    pub(crate) fn id(self) -> InstanceId {
        InstanceId::new(if let Self::Ours = self { "local" } else { "other" })
            .expect("a plain name")
    }
}

impl Request {
    pub(crate) fn of(effect: &Effect) -> Option<(Self, &CinderId)> {
        if let Effect::AttachCloudVolume(id) = effect {
            Some((Self::Attach, id))
        } else if let Effect::DetachCloudVolume(id) = effect {
            Some((Self::Detach, id))
        } else {
            None
        }
    }

    pub(crate) fn call(self, id: &CinderId, server: Server) -> CloudCall {
        match self {
            Self::Attach => CloudCall::Attach(id.clone(), server.id()),
            Self::Detach => CloudCall::Detach(id.clone(), server.id()),
        }
    }
}

pub(crate) fn disk_of(id: &CinderId) -> DiskId {
    DiskId::new(id.as_str()).expect("not empty")
}

impl Guest {
    /// A guest of a cloud with these volumes, each small and attached nowhere.
    pub(crate) fn with_volumes<'a>(ids: impl IntoIterator<Item = &'a CinderId>) -> Self {
        let instances = [Server::Ours, Server::Other].map(|it| (it.id(), ZONE.into())).into();
        let mut cloud =
            Cloud::new(Setup { zones: vec![ZONE.into()], instances, ..Setup::default() });
        let (name, volume_type, zone, tags) = Default::default();
        let small = NewVolume { name, gibibytes: 1, volume_type, zone, tags };
        ids.into_iter().for_each(|id| cloud.add(id.clone(), &small, None));
        Self { cloud, ..Self::default() }
    }

    /// Whether the volume is this instance's, or on its way here or away.
    pub(crate) fn has(&self, id: &CinderId) -> bool {
        self.cloud.instance(id) == Some(&Server::Ours.id())
    }

    /// The size of the volume's disk, if that is plugged in. A rescan would show it.
    pub(crate) fn true_size(&self, id: &CinderId) -> Option<u64> {
        Some(self.cloud.device(id, &Server::Ours.id())? * UNIT)
    }

    fn call(&mut self, id: &CinderId, call: &CloudCall) -> Result<CloudReply, Failure> {
        let reply = self.cloud.call(call);
        if reply == Ok(CloudReply::Accepted) || !self.has_queued(id) {
            self.late_calls.remove(id);
        }
        reply.map_err(|kind| {
            if kind == ErrorKind::NotFound { Failure::NotFound } else { Failure::Refused }
        })
    }

    fn has_queued(&self, id: &CinderId) -> bool {
        self.late_calls.get(id) == Some(&Request::Attach)
    }
}

impl Host {
    /// A host outside any cloud has a guest with no volumes.
    pub(crate) fn guest(&self) -> &Guest {
        &self.guest
    }

    pub(crate) fn guest_mut(&mut self) -> &mut Guest {
        std::sync::Arc::make_mut(&mut self.guest)
    }

    /// All that there is to say of the volume.
    pub(crate) fn describe_in_cloud(&self, id: &CinderId) -> String {
        let Guest { cloud, links, late_calls } = self.guest();
        let listing = cloud.clone().call(&CloudCall::ListAttachments(Server::Ours.id()));
        let is_listed = matches!(listing, Ok(CloudReply::Attachments(all)) if all.contains(id));
        let link = |device| match self.disk_at(device) {
            Some(disk) if *disk != disk_of(id) => format!("linked to another disk at {device}"),
            Some(_) | None => format!("linked to {device}"),
        };
        let parts = [
            cloud.volume(id).map(|it| format!("{}, {} GiB", it.status, it.gibibytes)),
            cloud.instance(id).map(|instance| format!("with the {instance} instance")),
            cloud
                .instance(id)
                .and_then(|it| cloud.device(id, it))
                .map(|size| format!("plugged in with {size} GiB")),
            is_listed.then(|| "listed here".into()),
            links.get(id).map(link),
            late_calls.get(id).map(|request| format!("{request:?} may still land")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    pub(super) fn ask_cloud(&mut self, effect: &Effect) -> Answer {
        let (guest, ours) = (self.guest_mut(), Server::Ours.id());
        if let Some((request, id)) = Request::of(effect) {
            guest.call(id, &request.call(id, Server::Ours)).map(|_| Outcome::Done)
        } else if let Effect::ReadCloudVolume(id) = effect {
            let CloudReply::Volume(it) = guest.call(id, &CloudCall::Read(id.clone()))? else {
                return Ok(Outcome::Absent);
            };
            Ok(Outcome::CloudVolume(it.status, it.holder(&ours)))
        } else if let Effect::ReadCloudAttachment(id) = effect {
            let reply = guest.call(id, &CloudCall::ListAttachments(ours))?;
            let is_listed = matches!(reply, CloudReply::Attachments(all) if all.contains(id));
            Ok(if is_listed { Outcome::Done } else { Outcome::Absent })
        } else {
            unreachable!("the cloud cannot {effect}")
        }
    }

    /// There is no clock, so a stamp is young for just as long as its request may land.
    pub(super) fn check_age(&self, stamp: &Path) -> Outcome {
        let mut late = self.guest.late_calls.keys();
        let is_young =
            late.any(|id| self.guest.has_queued(id) && layout::unanswered_attachment(id) == *stamp);
        match self.node(stamp) {
            None => Outcome::Absent,
            Some(_) if is_young => Outcome::Different,
            Some(_) => Outcome::Done,
        }
    }

    pub(super) fn follow_link(&self, id: &CinderId) -> Outcome {
        let device = self.guest.links.get(id).filter(|device| self.node(device).is_some());
        Outcome::Paths(Vec::from_iter(device.cloned()))
    }

    pub(super) fn read_serials(&self, device: &Path) -> Answer {
        let disk = self.disk_at(device).ok_or(Failure::NotFound)?;
        Ok(Outcome::Serials(disk.clone(), vec![disk.to_string()]))
    }

    pub(super) fn rescan(&mut self, disk: &Disk) -> Result<(), Failure> {
        self.identify(disk)?;
        let size = CinderId::new(disk.id.as_str()).ok().and_then(|id| self.guest.true_size(&id));
        if let Some((sizes, size)) = self.sizes.get_mut(&disk.id).zip(size) {
            sizes.device = size;
        }
        Ok(())
    }

    pub(super) fn check_idle(&self, disk: &Disk) -> Result<(), Failure> {
        self.identify(disk)?;
        if self.is_mounted(&Fs::Disk(disk.id.clone())) { Err(Failure::Busy) } else { Ok(()) }
    }

    fn identify(&self, Disk { device, id }: &Disk) -> Result<(), Failure> {
        if self.disk_at(device).ok_or(Failure::NotFound)? == id {
            Ok(())
        } else {
            Err(Failure::Changed)
        }
    }

    /// The name that the volume's disk has, if it is plugged in.
    pub(crate) fn device_of(&self, id: &CinderId) -> Option<Path> {
        let (disk, dev) = (Node::Device(disk_of(id)), self.resolve(&dev()));
        self.tree(&dev).find(|(_, node)| **node == disk).map(|(at, _)| at.path.clone())
    }

    /// What may happen to the volume next, failures included.
    pub(crate) fn cloud_steps(&self, id: &CinderId) -> Vec<CloudStep> {
        let Guest { cloud, links, late_calls } = self.guest();
        let changes = cloud.steps().into_iter().filter(|step| step.volume == *id);
        let others = [
            (CloudStep::Relink, links.get(id) != self.device_of(id).as_ref()),
            (CloudStep::Reset, cloud.needs_reset(id)),
            (CloudStep::Land, late_calls.contains_key(id)),
            (CloudStep::Expire, self.guest.has_queued(id)),
        ];
        let others = others.into_iter().filter(|(_, may)| *may).map(|(step, _)| step);
        changes.map(|step| CloudStep::Change(step.change)).chain(others).collect()
    }

    pub(crate) fn take_cloud_step(&mut self, id: &CinderId, step: CloudStep) {
        let device = self.device_of(id);
        let guest = self.guest_mut();
        match step {
            CloudStep::Change(change) => guest.cloud.take(&Step { volume: id.clone(), change }),
            CloudStep::Reset => guest.cloud.reset(id),
            CloudStep::Land => {
                let request = guest.late_calls.remove(id).expect("it was listed");
                // Nobody is left to hear the answer.
                guest.call(id, &request.call(id, Server::Ours)).ok();
            }
            CloudStep::Expire => _ = guest.late_calls.remove(id),
            CloudStep::Relink => match device.clone() {
                Some(device) => _ = guest.links.insert(id.clone(), device),
                None => _ = guest.links.remove(id),
            },
        }
        match (device, self.guest.true_size(id)) {
            (None, Some(size)) => self.plug(id, size),
            (Some(device), None) => self.lose(&self.resolve(&device)),
            (None, None) | (Some(_), Some(_)) => {}
        }
    }

    fn plug(&mut self, id: &CinderId, size: u64) {
        let mut names =
            (1..).filter_map(|number: usize| Path::host(&format!("/dev/vd{number}")).ok());
        let device = names.find(|name| self.node(name).is_none()).expect("no number is last");
        self.put(self.resolve(&device), Node::Device(disk_of(id)));
        self.sizes.get_mut(&disk_of(id)).into_iter().for_each(|sizes| sizes.device = size);
    }

    /// The name that the volume's link still leads to, though no disk has it.
    pub(crate) fn dangling_link(&self, id: &CinderId) -> Option<&Path> {
        self.guest.links.get(id).filter(|device| self.node(device).is_none())
    }

    /// Plugs in somebody's disk, with a filesystem and data, as `device`.
    pub(crate) fn plug_stranger(&mut self, device: &Path) {
        let disk = DiskId::new(&format!("a stranger at {device}")).expect("not empty");
        self.put(self.resolve(device), Node::Device(disk.clone()));
        let data = Location::top(Fs::Disk(disk.clone())).join("data");
        self.put(data, Node::file(Bytes::Data(Keeper::Owner)));
        self.disks.insert(disk, Surface::Reads(DiskContent::Filesystem(FsType::ext4())));
    }
}

pub(crate) fn dev() -> Path {
    Path::host("/dev").expect("a plain path")
}
