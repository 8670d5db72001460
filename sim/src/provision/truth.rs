//! The ground truth: the API server's objects, the cloud, and how they answer calls.

use std::collections::{BTreeMap, BTreeSet};

use mountright_engine::provision::{
    Binding, Call, Claim, ClaimRef, Class, FINALIZER, Input, Life, NAME, NewPersistentVolume,
    PROVISIONED_BY, PersistentVolume, ReclaimPolicy, Reply, Revision, VolumeMode, tags,
};
use mountright_model::{
    CinderId, CloudCall, CloudReply, ErrorKind, InstanceId, NewVolume, ObjectName,
};

use super::world::{Definition, Trait};
use crate::cloud::{Cloud, Setup};

pub(super) const GIB: u64 = 1 << 30;
pub(super) const CLUSTER: &str = "ours";
pub(super) const NODE: &str = "node";
/// Indices of [`Truth::claims`]. The heir is a later claim that a retained volume is given to.
pub(super) const CLAIM: usize = 0;
pub(super) const HEIR: usize = 1;
/// What a watch tells of: each claim by its index, and then the PersistentVolume.
pub(super) const WATCHED: [&str; 3] = ["the claim", "the heir", "the PersistentVolume"];
const ZONE: &str = "zone-a";
/// Far more than a provisioner has cause to make, and an end to one that runs away.
const QUOTA: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Truth {
    pub(super) claims: [Option<Claim>; 2],
    pub(super) object: Option<PersistentVolume>,
    /// Whether `object` has ever been bound.
    pub(super) was_bound: bool,
    pub(super) cloud: Cloud,
    /// Calls that timed out and may yet land.
    pub(super) late: Vec<Call>,
    pub(super) history: History,
}

/// What only the judge knows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct History {
    /// Which claims have ever existed. A UID is never used again.
    pub(super) claims_made: [bool; 2],
    /// Every volume that a provisioner has made.
    pub(super) made: BTreeSet<CinderId>,
    /// The volume that the claim was bound to.
    pub(super) bound: Option<CinderId>,
    /// Volumes that may hold data which nobody has given up.
    pub(super) precious: BTreeSet<CinderId>,
    /// Volumes that a PersistentVolume has said may stay.
    pub(super) kept: BTreeSet<CinderId>,
}

pub(super) fn instance() -> InstanceId {
    InstanceId::new(NODE).expect("a valid ID")
}

pub(super) fn new_claim(world: &Definition, index: usize) -> Claim {
    let name = ObjectName::new("default", ["data", "heir"][index]);
    Claim {
        id: ClaimRef { name, uid: (index + 1).to_string() },
        revision: Revision::default(),
        life: Life::Live,
        provisioner: (index == CLAIM).then(|| NAME.into()),
        class: "cinder".into(),
        selected_node: None,
        access_modes: vec!["ReadWriteOnce".into()],
        mode: if world.has(Trait::Block) { VolumeMode::Block } else { VolumeMode::Filesystem },
        features: [].into(),
        request: GIB,
        volume_name: None,
        capacity: None,
        node_resize: None,
    }
}

fn class(world: &Definition) -> Class {
    let parameter = world.has(Trait::BadParameter).then(|| ("speed".into(), "high".into()));
    let waits = world.has(Trait::WaitForFirstConsumer);
    Class {
        provisioner: NAME.into(),
        parameters: parameter.into_iter().collect(),
        policy: if world.has(Trait::Retain) {
            ReclaimPolicy::Retain
        } else {
            ReclaimPolicy::Delete
        },
        binding: if waits { Binding::WaitForFirstConsumer } else { Binding::Immediate },
        mount_options: Vec::new(),
        topologies: Vec::new(),
    }
}

/// Each is as like the claim's own volume as it can be. The twin is that of a copy of the cluster,
/// which has the same claim.
fn neighbours() -> [(&'static str, BTreeMap<String, String>); 4] {
    let tagged = |cluster: &str, provisional: &str, uid: &str| {
        let pairs = [
            (tags::CLUSTER, cluster),
            (tags::PROVISIONAL, provisional),
            (tags::CLAIM_UID, uid),
            (tags::CLAIM_NAMESPACE, "default"),
            (tags::CLAIM_NAME, "data"),
            (tags::VOLUME_NAME, &format!("pvc-{uid}")),
        ];
        pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
    };
    [
        ("by-hand", BTreeMap::new()),
        ("earlier", tagged(CLUSTER, tags::NO, "0")),
        ("theirs", tagged("theirs", "theirs", "9")),
        ("twin", tagged("theirs", "theirs", "1")),
    ]
}

impl Truth {
    pub(super) fn new(world: &Definition) -> Self {
        let mut cloud = Cloud::new(Setup {
            instances: [(instance(), ZONE.into())].into(),
            most_volumes: if world.has(Trait::NoQuota) { 0 } else { QUOTA },
            ignores_filters: true,
            ..Setup::default()
        });
        let mut history = History::default();
        for (id, tags) in neighbours().into_iter().filter(|_| world.has(Trait::Neighbours)) {
            let (id, name) = (CinderId::new(id).expect("a valid ID"), "kubernetes-dynamic-pvc-1");
            let volume =
                NewVolume { name: name.into(), gibibytes: 1, volume_type: None, zone: None, tags };
            cloud.add(id.clone(), &volume, None);
            history.precious.insert(id);
        }
        Self { claims: [None, None], object: None, was_bound: false, cloud, late: vec![], history }
    }

    /// What a watch would now say of this member of [`WATCHED`]. It says nothing of one that is
    /// gone, since a watch that starts again does not.
    pub(super) fn news(&self, watched: usize) -> Option<Input> {
        match self.claims.get(watched) {
            Some(claim) => claim.clone().map(|it| Input::Claim(it.into())),
            None => self.object.clone().map(|it| Input::Volume(it.into())),
        }
    }

    /// The volume that the PersistentVolume names.
    pub(super) fn named(&self) -> Option<&CinderId> {
        self.object.as_ref()?.cinder.as_ref()
    }

    /// The index of the claim that is bound to the PersistentVolume, or may yet be.
    pub(super) fn claimant(&self) -> Option<usize> {
        let object = self.object.as_ref()?;
        self.claims.iter().position(|claim| {
            claim.as_ref().is_some_and(|it| {
                object.claim.as_ref() == Some(&it.id)
                    && it.volume_name.iter().all(|name| *name == object.name)
            })
        })
    }

    pub(super) fn answer(&mut self, world: &Definition, call: &Call) -> Result<Reply, ErrorKind> {
        match call {
            Call::Cloud(call) => return self.ask_cloud(call).map(Reply::Cloud),
            Call::ReadRegion => unreachable!("it is answered on the spot"),
            Call::ReadClaim(name) => {
                let found = self.claims.iter().flatten().find(|it| it.id.name == *name);
                return Ok(found.map_or(Reply::Absent, |it| Reply::Claim(it.clone().into())));
            }
            Call::ReadVolume(name) => {
                let found = self.object.clone().filter(|it| it.name == *name);
                return Ok(found.map_or(Reply::Absent, |it| Reply::Volume(it.into())));
            }
            Call::ReadClass(_) => return Ok(Reply::Class(class(world).into())),
            Call::ListNodes => {
                let labels = [("topology.kubernetes.io/zone".into(), ZONE.into())].into();
                return Ok(Reply::Nodes([(NODE.into(), labels)].into()));
            }
            Call::CreateVolume(_) if self.object.is_some() => return Err(ErrorKind::Changed),
            Call::CreateVolume(new) => self.object = Some(stored(new)),
            Call::SetCapacity(seen, bytes) => unchanged(&mut self.object, seen)?.capacity = *bytes,
            Call::RemoveFinalizer(seen) => {
                unchanged(&mut self.object, seen)?.finalizers.retain(|it| it != FINALIZER);
            }
            Call::DeleteVolume(seen) => unchanged(&mut self.object, seen)?.life = Life::Terminating,
            Call::AskNodeToResize(seen, bytes) => self.claim(seen)?.node_resize = Some(*bytes),
            Call::FinishResize(seen, bytes) => self.claim(seen)?.capacity = Some(*bytes),
        }
        Ok(Reply::Done)
    }

    fn claim(&mut self, seen: &Claim) -> Result<&mut Claim, ErrorKind> {
        let slot = self.claims.iter_mut().find(|it| it.as_ref().is_some_and(|it| it.id == seen.id));
        unchanged(slot.ok_or(ErrorKind::NotFound)?, seen)
    }

    fn ask_cloud(&mut self, call: &CloudCall) -> Result<CloudReply, ErrorKind> {
        let reply = self.cloud.call_avoiding(call, |id| self.history.made.contains(id))?;
        if let (CloudCall::Create(_), CloudReply::Volume(new)) = (call, &reply) {
            self.history.made.insert(new.id.clone());
        }
        Ok(reply)
    }

    /// What follows from any change at once, and what the judge must remember of it.
    pub(super) fn conclude(&mut self) {
        let is_claimed = self.claimant().is_some();
        let Some(object) = &self.object else { return };
        if let Some(id) = &object.cinder {
            if object.policy == ReclaimPolicy::Retain || object.claim.is_none() {
                self.history.kept.insert(id.clone());
            } else if object.is_released && self.was_bound && !is_claimed {
                self.history.precious.remove(id);
            }
        }
        // Kubernetes' own finalizer holds it while its phase is `Bound`.
        let is_protected = self.was_bound && !object.is_released;
        if object.life == Life::Terminating && object.finalizers.is_empty() && !is_protected {
            (self.object, self.was_bound) = (None, false);
        }
    }
}

/// Compare and swap, by value. That lets through more than a `resourceVersion` would.
fn unchanged<'a, T: PartialEq>(now: &'a mut Option<T>, seen: &T) -> Result<&'a mut T, ErrorKind> {
    let now = now.as_mut().ok_or(ErrorKind::NotFound)?;
    if now == seen { Ok(now) } else { Err(ErrorKind::Changed) }
}

fn stored(new: &NewPersistentVolume) -> PersistentVolume {
    PersistentVolume {
        name: new.name.clone(),
        uid: String::new(),
        revision: Revision::default(),
        life: Life::Live,
        finalizers: new.finalizers.clone(),
        provisioner: new.annotations.get(PROVISIONED_BY).cloned(),
        cinder: Some(new.cinder.clone()),
        capacity: new.capacity,
        policy: new.policy,
        claim: Some(new.claim.clone()),
        is_released: false,
    }
}
