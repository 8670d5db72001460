//! The properties, judged on the ground truth by code that shares no logic with the provisioner.

use mountright_engine::provision::{Life, ReclaimPolicy};
use mountright_model::CloudStatus::{self, Creating, Deleting, ErrorDeleting, ErrorExtending};
use mountright_model::{CinderId, CloudVolume};

use super::truth::{CLAIM, GIB, HEIR, Truth};
use super::world::{Definition, Situation, Trait};
use crate::Property;
use crate::property::Breach;

/// Something that should come about, and has not yet.
pub(super) struct Goal {
    pub(super) breach: Breach,
    /// Whether it waits for a person. That excuses it only once the provisioner has warned.
    pub(super) is_blocked: bool,
}

impl Truth {
    fn status(&self, id: &CinderId) -> Option<CloudStatus> {
        self.cloud.volume(id).map(|it| it.status)
    }

    fn made(&self) -> impl Iterator<Item = CloudVolume> {
        self.cloud.volumes().filter(|it| self.history.made.contains(&it.id))
    }

    /// The gravest safety property that is broken.
    pub(super) fn breach(&self, world: &Definition) -> Option<Breach> {
        let is_lost = |id: &&CinderId| {
            self.status(id).is_none_or(|it| matches!(it, Deleting | ErrorDeleting))
        };
        if let Some(id) = self.history.precious.iter().find(is_lost) {
            let whose = if self.history.made.contains(id) { "holds data" } else { "is not ours" };
            return Some((Property::DataSurvives, format!("{id} {whose}, and is deleted")));
        }
        let wrong = self.wrong_store(world).map(|why| (Property::ReadyMeansRightStore, why));
        wrong.or_else(|| Some((Property::SizeIsHonest, self.overstatement()?)))
    }

    fn wrong_store(&self, world: &Definition) -> Option<String> {
        let claim = self.claims[CLAIM].as_ref();
        let is_early = claim.is_some_and(|it| it.selected_node.is_none());
        let is_unasked =
            world.has(Trait::BadParameter) || (world.has(Trait::WaitForFirstConsumer) && is_early);
        if is_unasked && let Some(id) = self.history.made.first() {
            return Some(format!("{id} was made for a claim that was to get none yet"));
        }
        claim.filter(|it| it.volume_name == Some(it.id.volume_name()))?;
        let id = self.history.bound.as_ref()?;
        if self.named() != Some(id) {
            Some(format!("the claim was bound to {id}, and no longer is"))
        } else if !self.history.made.contains(id) {
            Some(format!("the claim is bound to {id}, which was not made for it"))
        } else {
            let status =
                self.status(id).filter(|it| matches!(it, Creating | CloudStatus::Error))?;
            Some(format!("the claim is bound to {id}, whose status is {status}"))
        }
    }

    fn overstatement(&self) -> Option<String> {
        let (object, volume) = (self.object.as_ref()?, self.cloud.volume(self.named()?)?);
        let claim = self.claimant().and_then(|at| self.claims[at].as_ref());
        let stated = claim.and_then(|it| it.capacity.max(it.node_resize)).unwrap_or(0);
        let (stated, real) = (stated.max(object.capacity).div_ceil(GIB), volume.gibibytes);
        (stated > real)
            .then(|| format!("{} has {real} GiB, and is said to have {stated}", volume.id))
    }

    pub(super) fn goals(&self, world: &Definition) -> Vec<Goal> {
        let mut goals = Vec::new();
        let mut miss = |property, why: String, is_blocked| {
            goals.push(Goal { breach: (property, why), is_blocked });
        };
        let named_status = self.named().and_then(|id| self.status(id));
        let is_deleted = self.object.as_ref().is_some_and(|it| it.life == Life::Terminating);
        let mut is_stuck = false;
        for volume in self.made() {
            if Some(&volume.id) != self.named() && !self.history.kept.contains(&volume.id) {
                is_stuck |= volume.status == ErrorDeleting;
                let why = format!("no PersistentVolume names {}, and it stays for ever", volume.id);
                miss(Property::UnwantedGoesAway, why, volume.status == ErrorDeleting);
            }
        }
        if let Some(object) = self.object.as_ref().filter(|_| self.claimant().is_none())
            && (is_deleted || (object.policy == ReclaimPolicy::Delete && object.claim.is_some()))
        {
            let is_kept = self.named().is_some_and(|id| self.history.kept.contains(id));
            let is_blocked = named_status == Some(ErrorDeleting) || (is_kept && !is_deleted);
            let why = "the PersistentVolume has no claim, and stays for ever".into();
            miss(Property::UnwantedGoesAway, why, is_blocked);
        }
        for claim in self.claims.iter().flatten() {
            let name = &claim.id.name;
            let is_early = world.has(Trait::WaitForFirstConsumer) && claim.selected_node.is_none();
            if claim.volume_name.is_none() && !is_early {
                let is_refused = world.has(Trait::BadParameter) || world.has(Trait::NoQuota);
                let is_blocked = is_refused || is_deleted || (is_stuck && self.object.is_none());
                miss(Property::WantedBecomesReady, format!("{name} is never bound"), is_blocked);
            } else if claim.capacity.is_some_and(|it| it < claim.request) {
                let why = format!("{name} never gets the size that it asks for");
                miss(Property::WantedBecomesReady, why, named_status == Some(ErrorExtending));
            }
        }
        goals
    }

    /// `is_told` is whether a provisioner has warned of what blocks a goal.
    pub(super) fn is_in(&self, situation: Situation, is_told: bool) -> bool {
        let (claim, object) = (self.claims[CLAIM].as_ref(), self.object.as_ref());
        let any = |status| self.made().any(|it| it.status == status);
        let is_bound = |at: usize| {
            self.claimant() == Some(at) && self.claims[at].iter().all(|it| it.capacity.is_some())
        };
        let is_over = self.history.claims_made[CLAIM] && claim.is_none() && object.is_none();
        let retained = || self.made().find(|it| self.history.precious.contains(&it.id));
        match situation {
            Situation::Bound => is_bound(CLAIM),
            Situation::BoundElsewhere => {
                claim.is_some_and(|it| it.capacity.is_some())
                    && !is_bound(CLAIM)
                    && self.made().count() > 0
            }
            Situation::Duplicate => is_bound(CLAIM) && self.made().count() > 1,
            Situation::Stray => {
                is_over && self.made().any(|it| !self.history.kept.contains(&it.id))
            }
            Situation::Error => any(CloudStatus::Error),
            Situation::Stuck => any(ErrorExtending) || any(ErrorDeleting),
            Situation::Grown => claim.is_some_and(|it| it.capacity > Some(GIB)),
            Situation::ReleasedInUse => {
                object.is_some_and(|it| it.is_released) && any(CloudStatus::InUse)
            }
            Situation::DeletedFirst => {
                is_bound(CLAIM) && object.is_some_and(|it| it.life == Life::Terminating)
            }
            Situation::Retained => is_over && retained().is_some(),
            Situation::Revenant => {
                !self.was_bound && retained().is_some_and(|it| self.named() == Some(&it.id))
            }
            Situation::Inherited => is_bound(HEIR),
            Situation::Warned => is_told,
            Situation::Gone => is_over && self.history.bound.is_some() && self.made().count() == 0,
        }
    }
}
