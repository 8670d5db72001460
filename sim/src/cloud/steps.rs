//! What the cloud does by itself, once a call has begun a change.

use std::fmt;

use mountright_model::CinderId;

use super::{Cloud, Phase, Volume};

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

impl Cloud {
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
}

impl Volume {
    fn set_device(&mut self, device: Option<u64>) {
        if let Some(attachment) = &mut self.attachment {
            attachment.device = device;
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
