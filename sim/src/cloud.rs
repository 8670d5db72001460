//! A simulated OpenStack: Cinder's volumes, and Nova's attachments of them.
//!
//! A [call](Cloud::call) only begins a change. The rest happens in [steps](Cloud::steps) that the
//! cloud takes by itself. A call that is lost, or whose reply is, is the caller's to simulate.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use mountright_model::{
    CinderId, CloudCall, CloudReply, CloudStatus, CloudVolume, ErrorKind, InstanceId, NewVolume,
};

/// What never changes about a cloud.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Setup {
    /// The availability zones. The first is the default.
    pub zones: Vec<String>,
    /// The volume types, besides the default.
    pub volume_types: BTreeSet<String>,
    /// The instances, each with its zone.
    pub instances: BTreeMap<InstanceId, String>,
    /// The quota on the number of volumes.
    pub most_volumes: usize,
    /// The quota on their total size.
    pub most_gibibytes: u64,
    /// Whether a search by tag returns every volume, as it does unless the operator allows the
    /// filter.
    pub ignores_filters: bool,
}

impl Default for Setup {
    /// Two zones, no instance, Cinder's default quotas, and no filters.
    fn default() -> Self {
        Self {
            zones: vec!["zone-a".into(), "zone-b".into()],
            volume_types: BTreeSet::new(),
            instances: BTreeMap::new(),
            most_volumes: 10,
            most_gibibytes: 1000,
            ignores_filters: true,
        }
    }
}

/// The cloud's state.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cloud {
    setup: Arc<Setup>,
    volumes: BTreeMap<CinderId, Volume>,
    /// Attachments that are over, and that Nova still lists.
    lingering: BTreeSet<(CinderId, InstanceId)>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Volume {
    labels: Arc<Labels>,
    gibibytes: u64,
    phase: Phase,
    /// From the request to attach until the detachment is complete.
    attachment: Option<Attachment>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Labels {
    name: String,
    zone: String,
    tags: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Attachment {
    instance: InstanceId,
    /// The size of the instance's device, while it has one.
    device: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Phase {
    Creating,
    /// Available or in use.
    Idle,
    Reserved,
    Attaching,
    Detaching,
    Extending(u64),
    Deleting,
    NotCreated,
    NotExtended,
    NotDeleted,
}

/// Something that the cloud does to a volume by itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Step {
    /// To which volume.
    pub volume: CinderId,
    /// What it does.
    pub change: Change,
}

/// What a [`Step`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
pub enum Change {
    /// From `creating` to `available`.
    #[strum(to_string = "finishes creating")]
    Create,
    /// From `creating` to `error`.
    #[strum(to_string = "fails to create")]
    FailCreate,
    /// From `reserved` to `attaching`.
    #[strum(to_string = "begins attaching")]
    Connect,
    /// The instance gets its device, while the volume is still `attaching`.
    #[strum(to_string = "plugs in")]
    Plug,
    /// From `attaching` to `in-use`.
    #[strum(to_string = "finishes attaching")]
    Attach,
    /// Back to `available`, before the instance got a device.
    #[strum(to_string = "fails to attach")]
    FailAttach,
    /// The instance loses its device, while the volume is still `detaching`.
    #[strum(to_string = "unplugs")]
    Unplug,
    /// From `detaching` to `available`.
    #[strum(to_string = "finishes detaching")]
    Detach,
    /// Back to `in-use`, before the instance lost its device.
    #[strum(to_string = "fails to detach")]
    FailDetach,
    /// Nova stops listing an attachment that is over.
    #[strum(to_string = "stops listing")]
    Unlist,
    /// From `extending` back, at the new size. A device keeps its old one.
    #[strum(to_string = "finishes extending")]
    Extend,
    /// From `extending` back, at the old size.
    #[strum(to_string = "finds no room to extend")]
    FindNoRoom,
    /// From `extending` to `error_extending`.
    #[strum(to_string = "fails to extend")]
    FailExtend,
    /// The instance's device takes the volume's size.
    #[strum(to_string = "grows the device of")]
    GrowDevice,
    /// From `deleting` to gone.
    #[strum(to_string = "finishes deleting")]
    Delete,
    /// From `deleting` to `error_deleting`.
    #[strum(to_string = "fails to delete")]
    FailDelete,
}

impl Step {
    /// Whether it is a fault. Any other step is bound to be taken in the end.
    pub fn is_failure(&self) -> bool {
        use Change::{FailAttach, FailCreate, FailDelete, FailDetach, FailExtend, FindNoRoom};
        matches!(
            self.change,
            FailCreate | FailAttach | FailDetach | FindNoRoom | FailExtend | FailDelete
        )
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the cloud {} {}", self.change, self.volume)
    }
}

impl Volume {
    fn status(&self) -> CloudStatus {
        match self.phase {
            Phase::Creating => CloudStatus::Creating,
            Phase::Idle if self.attachment.is_some() => CloudStatus::InUse,
            Phase::Idle => CloudStatus::Available,
            Phase::Reserved => CloudStatus::Reserved,
            Phase::Attaching => CloudStatus::Attaching,
            Phase::Detaching => CloudStatus::Detaching,
            Phase::Extending(_) => CloudStatus::Extending,
            Phase::Deleting => CloudStatus::Deleting,
            Phase::NotCreated => CloudStatus::Error,
            Phase::NotExtended => CloudStatus::ErrorExtending,
            Phase::NotDeleted => CloudStatus::ErrorDeleting,
        }
    }

    fn instance(&self) -> Option<&InstanceId> {
        self.attachment.as_ref().map(|it| &it.instance)
    }

    fn device(&self) -> Option<u64> {
        self.attachment.as_ref().and_then(|it| it.device)
    }

    fn set_device(&mut self, device: Option<u64>) {
        if let Some(attachment) = &mut self.attachment {
            attachment.device = device;
        }
    }

    fn describe(&self, id: &CinderId) -> CloudVolume {
        let is_complete = !matches!(self.phase, Phase::Reserved | Phase::Attaching);
        CloudVolume {
            id: id.clone(),
            name: self.labels.name.clone(),
            status: self.status(),
            gibibytes: self.gibibytes,
            zone: self.labels.zone.clone(),
            tags: self.labels.tags.clone(),
            holders: self.instance().filter(|_| is_complete).cloned().into_iter().collect(),
        }
    }

    fn changes(&self) -> impl Iterator<Item = Change> {
        let next: &[Change] = match (self.phase, self.device()) {
            (Phase::Creating, _) => &[Change::Create, Change::FailCreate],
            (Phase::Reserved, _) => &[Change::Connect, Change::FailAttach],
            (Phase::Attaching, None) => &[Change::Plug, Change::FailAttach],
            (Phase::Attaching, Some(_)) => &[Change::Attach],
            (Phase::Detaching, Some(_)) => &[Change::Unplug, Change::FailDetach],
            (Phase::Detaching, None) => &[Change::Detach],
            (Phase::Extending(_), _) => &[Change::Extend, Change::FindNoRoom, Change::FailExtend],
            (Phase::Deleting, _) => &[Change::Delete, Change::FailDelete],
            (Phase::Idle | Phase::NotCreated | Phase::NotExtended | Phase::NotDeleted, _) => &[],
        };
        let lags = self.device().is_some_and(|size| size < self.gibibytes);
        next.iter().copied().chain(lags.then_some(Change::GrowDevice))
    }
}

impl Cloud {
    /// A cloud with no volumes.
    pub fn new(setup: Setup) -> Self {
        Self { setup: Arc::new(setup), ..Self::default() }
    }

    /// Adds a volume that is there from the start: available, or in use by `holder`.
    pub fn add(&mut self, id: CinderId, volume: &NewVolume, holder: Option<InstanceId>) {
        let device = Some(volume.gibibytes);
        let attachment = holder.map(|instance| Attachment { instance, device });
        self.volumes.insert(id, Volume { phase: Phase::Idle, attachment, ..self.draft(volume) });
    }

    /// Answers a call. A new volume gets the first of `volume-0`, `volume-1`… that is free.
    pub fn call(&mut self, call: &CloudCall) -> Result<CloudReply, ErrorKind> {
        self.call_avoiding(call, |_| false)
    }

    /// Like [`call`](Self::call), but a new volume gets no ID that `is_remembered`. A real cloud
    /// never reuses one, so this should hold for each that the rest of the world still mentions.
    pub fn call_avoiding(
        &mut self,
        call: &CloudCall,
        is_remembered: impl Fn(&CinderId) -> bool,
    ) -> Result<CloudReply, ErrorKind> {
        let accepted = |()| CloudReply::Accepted;
        match call {
            CloudCall::Read(id) => {
                Ok(self.volume(id).map_or(CloudReply::Absent, CloudReply::Volume))
            }
            CloudCall::FindTagged(key, value) => {
                let is_shown = |it: &CloudVolume| {
                    self.setup.ignores_filters || it.tags.get(key) == Some(value)
                };
                Ok(CloudReply::Volumes(self.volumes().filter(is_shown).collect()))
            }
            CloudCall::Tag(id, tags) => {
                Arc::make_mut(&mut self.existing(id)?.labels).tags.extend(tags.clone());
                Ok(CloudReply::Accepted)
            }
            CloudCall::Create(volume) => self.create(volume, is_remembered).map(CloudReply::Volume),
            CloudCall::Extend(id, gibibytes) => self.extend(id, *gibibytes).map(accepted),
            CloudCall::Delete(id) => self.delete(id).map(accepted),
            CloudCall::ListAttachments(instance) => {
                self.zone_of(instance)?;
                Ok(CloudReply::Attachments(self.listed(instance).cloned().collect()))
            }
            CloudCall::Attach(id, instance) => self.attach(id, instance).map(accepted),
            CloudCall::Detach(id, instance) => self.detach(id, instance).map(accepted),
            _ => unreachable!("the simulated cloud does not know {call:?}"),
        }
    }

    /// The steps that may be taken now. There are none once the cloud is at rest.
    pub fn steps(&self) -> Vec<Step> {
        let step = |id: &CinderId, change| Step { volume: id.clone(), change };
        let changes =
            self.volumes.iter().flat_map(|(id, it)| it.changes().map(move |it| step(id, it)));
        let mut steps: Vec<_> =
            changes.chain(self.lingering.iter().map(|(id, _)| step(id, Change::Unlist))).collect();
        steps.dedup();
        steps
    }

    /// Takes one of the [`steps`](Self::steps).
    pub fn take(&mut self, Step { volume: id, change }: &Step) {
        if *change == Change::Unlist {
            return self.lingering.retain(|(volume, _)| volume != id);
        }
        let volume = self.volumes.get_mut(id).expect("a step is of a volume that exists");
        assert!(volume.changes().any(|it| it == *change), "{change:?} cannot befall {volume:?}");
        match change {
            Change::Create | Change::Attach | Change::FailDetach | Change::FindNoRoom => {
                volume.phase = Phase::Idle;
            }
            Change::Connect => volume.phase = Phase::Attaching,
            Change::Plug | Change::GrowDevice => volume.set_device(Some(volume.gibibytes)),
            Change::Unplug => volume.set_device(None),
            Change::Detach | Change::FailAttach => {
                volume.phase = Phase::Idle;
                self.lingering.extend(volume.attachment.take().map(|it| (id.clone(), it.instance)));
            }
            Change::Extend => {
                if let Phase::Extending(gibibytes) = volume.phase {
                    (volume.phase, volume.gibibytes) = (Phase::Idle, gibibytes);
                }
            }
            Change::FailCreate => volume.phase = Phase::NotCreated,
            Change::FailExtend => volume.phase = Phase::NotExtended,
            Change::FailDelete => volume.phase = Phase::NotDeleted,
            Change::Delete => drop(self.volumes.remove(id)),
            Change::Unlist => {}
        }
    }

    /// Takes steps that are no failures until none is left.
    pub fn settle(&mut self) {
        while let Some(step) = self.steps().into_iter().find(|it| !it.is_failure()) {
            self.take(&step);
        }
    }

    /// Does as an administrator who resets a volume that failed to grow or to be deleted.
    pub fn reset(&mut self, id: &CinderId) {
        if self.needs_reset(id) {
            self.volumes.entry(id.clone()).and_modify(|volume| volume.phase = Phase::Idle);
        }
    }

    pub(crate) fn needs_reset(&self, id: &CinderId) -> bool {
        let phase = self.volumes.get(id).map(|volume| &volume.phase);
        matches!(phase, Some(Phase::NotExtended | Phase::NotDeleted))
    }

    /// A volume, as Cinder would tell of it.
    pub fn volume(&self, id: &CinderId) -> Option<CloudVolume> {
        self.volumes.get(id).map(|it| it.describe(id))
    }

    /// Every volume, likewise.
    pub fn volumes(&self) -> impl Iterator<Item = CloudVolume> {
        self.volumes.iter().map(|(id, it)| it.describe(id))
    }

    /// The instance that a volume is attached to, or is being attached to or detached from.
    pub fn instance(&self, id: &CinderId) -> Option<&InstanceId> {
        self.volumes.get(id)?.instance()
    }

    /// The size in GiB of the device that `instance` has for a volume, if that is plugged in.
    pub fn device(&self, id: &CinderId, instance: &InstanceId) -> Option<u64> {
        self.volumes.get(id).filter(|it| it.instance() == Some(instance))?.device()
    }

    fn draft(&self, volume: &NewVolume) -> Volume {
        let zone = volume.zone.as_ref().or(self.setup.zones.first()).cloned().unwrap_or_default();
        Volume {
            labels: Arc::new(Labels { name: volume.name.clone(), zone, tags: volume.tags.clone() }),
            gibibytes: volume.gibibytes,
            phase: Phase::Creating,
            attachment: None,
        }
    }

    fn zone_of(&self, instance: &InstanceId) -> Result<&String, ErrorKind> {
        self.setup.instances.get(instance).ok_or(ErrorKind::NotFound)
    }

    fn listed(&self, instance: &InstanceId) -> impl Iterator<Item = &CinderId> {
        let live = self.volumes.iter().filter(move |(_, it)| it.instance() == Some(instance));
        let over = self.lingering.iter().filter(move |(_, it)| it == instance);
        live.map(|(id, _)| id).chain(over.map(|(id, _)| id))
    }

    fn existing(&mut self, id: &CinderId) -> Result<&mut Volume, ErrorKind> {
        self.volumes.get_mut(id).ok_or(ErrorKind::NotFound)
    }

    fn check_size_quota(&self, more: u64) -> Result<(), ErrorKind> {
        let charge =
            |it: &Volume| if let Phase::Extending(to) = it.phase { to } else { it.gibibytes };
        let total = self.volumes.values().map(charge).fold(more, u64::saturating_add);
        require(total <= self.setup.most_gibibytes, ErrorKind::NoSpace)
    }

    fn create(
        &mut self,
        new: &NewVolume,
        is_remembered: impl Fn(&CinderId) -> bool,
    ) -> Result<CloudVolume, ErrorKind> {
        let Setup { zones, volume_types, most_volumes, .. } = &*self.setup;
        require(new.gibibytes > 0, ErrorKind::Refused)?;
        require(new.volume_type.iter().all(|it| volume_types.contains(it)), ErrorKind::NotFound)?;
        require(new.zone.iter().all(|it| zones.contains(it)), ErrorKind::Refused)?;
        require(self.volumes.len() < *most_volumes, ErrorKind::NoSpace)?;
        self.check_size_quota(new.gibibytes)?;
        let is_known = |id: &CinderId| {
            self.volumes.contains_key(id) || self.lingering.iter().any(|(it, _)| it == id)
        };
        let id = (0..u32::MAX)
            .filter_map(|slot| CinderId::new(&format!("volume-{slot}")).ok())
            .find(|id| !is_known(id) && !is_remembered(id))
            .expect("some ID is free");
        let volume = self.draft(new);
        let answer = volume.describe(&id);
        self.volumes.insert(id, volume);
        Ok(answer)
    }

    fn extend(&mut self, id: &CinderId, gibibytes: u64) -> Result<(), ErrorKind> {
        let Volume { phase, gibibytes: old, .. } = *self.existing(id)?;
        require(phase == Phase::Idle && gibibytes > old, ErrorKind::Refused)?;
        self.check_size_quota(gibibytes - old)?;
        self.existing(id)?.phase = Phase::Extending(gibibytes);
        Ok(())
    }

    fn delete(&mut self, id: &CinderId) -> Result<(), ErrorKind> {
        let volume = self.existing(id)?;
        let rests = matches!(volume.phase, Phase::Idle | Phase::NotCreated | Phase::NotExtended);
        require(rests && volume.attachment.is_none(), ErrorKind::Refused)?;
        volume.phase = Phase::Deleting;
        Ok(())
    }

    fn attach(&mut self, id: &CinderId, instance: &InstanceId) -> Result<(), ErrorKind> {
        let zone = self.zone_of(instance)?.clone();
        let is_listed = self.listed(instance).any(|it| it == id);
        let volume = self.existing(id)?;
        let is_free = volume.status() == CloudStatus::Available && !is_listed;
        require(is_free && volume.labels.zone == zone, ErrorKind::Refused)?;
        volume.phase = Phase::Reserved;
        volume.attachment = Some(Attachment { instance: instance.clone(), device: None });
        Ok(())
    }

    fn detach(&mut self, id: &CinderId, instance: &InstanceId) -> Result<(), ErrorKind> {
        require(self.listed(instance).any(|it| it == id), ErrorKind::NotFound)?;
        let volume = self.existing(id)?;
        let is_attached = volume.phase == Phase::Idle && volume.instance() == Some(instance);
        require(is_attached, ErrorKind::Refused)?;
        volume.phase = Phase::Detaching;
        Ok(())
    }
}

fn require(condition: bool, otherwise: ErrorKind) -> Result<(), ErrorKind> {
    if condition { Ok(()) } else { Err(otherwise) }
}
