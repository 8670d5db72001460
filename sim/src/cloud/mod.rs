//! A simulated OpenStack: Cinder's volumes, and Nova's attachments of them.
//!
//! A [call](Cloud::call) only begins a change. The rest happens in [steps](Cloud::steps) that the
//! cloud takes by itself. A call that is lost, or whose reply is, is the caller's to simulate.

mod calls;
mod steps;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mountright_model::{CinderId, CloudStatus, CloudVolume, InstanceId, NewVolume};

pub use self::steps::{Change, Step};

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
}
