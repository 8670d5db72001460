//! Everything outside the node: the pod sources, the node's status and the attach/detach controller.

use std::collections::{BTreeMap, BTreeSet};

use mountright_model::{
    DiskId, Effect, ErrorKind, NodeStatus, ObjectData, ObjectKind, ObjectRef, Outcome, PodPhase,
    UniqueName,
};

use crate::setting::{Attachable, Changed, PodId, Setting, SubjectId, VolumeId};
use crate::world::Source;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Cluster {
    /// The pods that exist.
    pub(crate) pods: BTreeMap<PodId, PodPhase>,
    /// The pods that have ever been deleted. Only a world with a cleaner keeps track.
    pub(crate) deleted: BTreeSet<PodId>,
    pub(crate) changed: Changed,
    /// The sizes that the node has written to claims.
    pub(crate) claim_sizes: BTreeMap<VolumeId, u64>,
    /// The ConfigMaps, Secrets and tokens that exist, by their volume.
    pub(crate) objects: BTreeMap<VolumeId, Edition>,
    /// The objects whose change the engine has yet to hear of.
    pub(crate) unannounced: BTreeSet<VolumeId>,
    pub(crate) down: BTreeMap<Source, Outage>,
    /// How many actions of each of the user's lists have happened.
    pub(crate) progress: Vec<usize>,
    /// The volumes that are not detached.
    pub(crate) attachments: BTreeMap<UniqueName, Attachment>,
    pub(crate) in_use: BTreeSet<UniqueName>,
    /// Writes of `volumesInUse` that were given up on, and land unless the node changes first.
    pub(crate) late_writes: BTreeSet<BTreeSet<UniqueName>>,
    /// The disks whose pod was deleted before they had a filesystem. The licence to finish one
    /// ends with its pod, so if it is left half formatted, it counts as damaged.
    pub(crate) abandoned: BTreeSet<DiskId>,
    /// The volumes that were found mounted, and detached or not in use, and have not been both
    /// attached and in use since.
    pub(crate) exposed: BTreeSet<UniqueName>,
    /// Whether the node is unchanged since the engine read it for an update.
    read_is_fresh: bool,
}

/// What an object holds. An edit flips between the two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Edition {
    First,
    Second,
}

impl Edition {
    /// From one to the other, a token is renewed. In any other object, a key changes, a key goes
    /// and a key comes.
    pub(crate) fn data(self, kind: ObjectKind) -> ObjectData {
        let token = |text| [(ObjectData::TOKEN, text), (ObjectData::EXPIRY, text)];
        let keys = match (self, kind == ObjectKind::Token) {
            (Self::First, true) => token("one"),
            (Self::Second, true) => token("two"),
            (Self::First, false) => [("kept", "one"), ("old", "one")],
            (Self::Second, false) => [("kept", "two"), ("new", "two")],
        };
        keys.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Outage {
    ForNow,
    ForGood,
}

/// Where the controller stands with a volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Attachment {
    /// Attached, and in `volumesAttached`.
    Listed,
    /// As listed, but it has been unwanted, and the controller may act on that however late.
    Doubted,
    /// Attached, but taken off `volumesAttached`.
    Unlisted,
    /// The controller found it not in use, and nothing stops the detach now.
    Detaching,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ControllerStep {
    Attach,
    Unlist,
    Relist,
    BeginDetach,
    Detach,
}

impl Cluster {
    pub(crate) fn is_up(&self, source: Source) -> bool {
        !self.down.contains_key(&source)
    }

    pub(crate) fn is_active(&self, pod: PodId) -> bool {
        self.pods.get(&pod) == Some(&PodPhase::Active)
    }

    pub(crate) fn is_attached(&self, name: &UniqueName) -> bool {
        self.attachments.get(name).is_some_and(|state| *state != Attachment::Detaching)
    }

    /// `volumesAttached`.
    pub(crate) fn listed(&self) -> BTreeSet<UniqueName> {
        let listed = |state| matches!(state, Attachment::Listed | Attachment::Doubted);
        self.attachments
            .iter()
            .filter(|(_, state)| listed(**state))
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// Looks an object up as an interpreter would.
    pub(crate) fn object(
        &self,
        setting: &Setting,
        object: &ObjectRef,
    ) -> Result<Option<ObjectData>, ErrorKind> {
        let volume = setting.volume_named(&object.name);
        if !self.is_up(setting.volumes[volume].source) {
            return Err(ErrorKind::Unavailable);
        }
        Ok(self.objects.get(&volume).map(|edition| edition.data(object.kind)))
    }

    /// Performs an effect that concerns the API server.
    pub(crate) fn perform(&mut self, setting: &Setting, effect: &Effect) -> Outcome {
        if !self.is_up(Source::Api) {
            return ErrorKind::Unavailable.into();
        }
        if let Effect::WriteClaimSize(claim, size) = effect {
            let written = self.claim_sizes.entry(setting.volume_named(&claim.name)).or_default();
            *written = (*size).max(*written);
            return Outcome::Done;
        }
        if let Effect::WriteInUse(names) = effect {
            if !self.read_is_fresh {
                return ErrorKind::Changed.into();
            }
            self.write_in_use(names.clone());
            return Outcome::Done;
        }
        self.read_is_fresh |= *effect == Effect::ReadNodeForUpdate;
        let mut status = NodeStatus::default();
        status.in_use = self.in_use.clone();
        status.attached = self.listed().into_iter().map(|name| (name, String::new())).collect();
        Outcome::Node(status)
    }

    /// Forgets what was between the cluster and a process that has ended.
    pub(crate) fn lose_client(&mut self) {
        self.read_is_fresh = false;
        self.unannounced.clear();
    }

    /// Leaves a write with the API server, to land later or never. One of the list as it stands is
    /// not kept, since any change of the list shuts it out.
    pub(crate) fn abandon(&mut self, names: &BTreeSet<UniqueName>) {
        if std::mem::take(&mut self.read_is_fresh) && *names != self.in_use {
            self.late_writes.insert(names.clone());
        }
    }

    pub(crate) fn write_in_use(&mut self, names: BTreeSet<UniqueName>) {
        self.in_use = names;
        self.move_version_on();
    }

    fn move_version_on(&mut self) {
        self.read_is_fresh = false;
        self.late_writes.clear();
        let mut exposed = std::mem::take(&mut self.exposed);
        exposed.retain(|name| !(self.is_attached(name) && self.in_use.contains(name)));
        self.exposed = exposed;
    }

    /// Whether an active pod asks for the attachable volume that has this staging.
    pub(crate) fn wants(&self, setting: &Setting, stage: SubjectId) -> bool {
        let Attachable { id, handle, .. } = setting.staged_at(stage);
        let mut active = setting.uses_of(*id).filter(|(pod, _)| self.is_active(*pod));
        active.any(|(_, used)| {
            used.form(&self.changed).csi_volume().is_some_and(|it| it.handle == *handle)
        })
    }

    /// Lets the controller notice, in its own time, the volumes that no pod wants just now.
    pub(crate) fn doubt_unwanted(&mut self, setting: &Setting) {
        for (stage, Attachable { name, .. }) in setting.attachable() {
            if self.attachments.get(name) == Some(&Attachment::Listed)
                && !self.wants(setting, stage)
            {
                self.attachments.insert(name.clone(), Attachment::Doubted);
            }
        }
    }

    /// What the controller may do next about a volume. It unlists it first, and then reads
    /// `volumesInUse` afresh.
    pub(crate) fn controller_steps(
        &self,
        setting: &Setting,
        stage: SubjectId,
    ) -> impl Iterator<Item = ControllerStep> + use<> {
        let (name, wanted) = (&setting.staged_at(stage).name, self.wants(setting, stage));
        let steps = match self.attachments.get(name) {
            _ if !self.is_up(Source::Api) => [None, None],
            None => [wanted.then_some(ControllerStep::Attach), None],
            Some(Attachment::Listed) => [None, None],
            Some(Attachment::Doubted) => [Some(ControllerStep::Unlist), None],
            Some(Attachment::Unlisted) => [
                wanted.then_some(ControllerStep::Relist),
                (!self.in_use.contains(name)).then_some(ControllerStep::BeginDetach),
            ],
            Some(Attachment::Detaching) => [Some(ControllerStep::Detach), None],
        };
        steps.into_iter().flatten()
    }

    pub(crate) fn control(&mut self, name: &UniqueName, step: ControllerStep) {
        let listed_before = self.listed();
        match step {
            ControllerStep::Attach | ControllerStep::Relist => {
                self.attachments.insert(name.clone(), Attachment::Listed)
            }
            ControllerStep::Unlist => self.attachments.insert(name.clone(), Attachment::Unlisted),
            ControllerStep::BeginDetach => {
                self.attachments.insert(name.clone(), Attachment::Detaching)
            }
            ControllerStep::Detach => self.attachments.remove(name),
        };
        if self.listed() != listed_before {
            self.move_version_on();
        }
    }
}
