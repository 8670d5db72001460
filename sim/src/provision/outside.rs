//! What happens without the provisioner: the user, Kubernetes' controllers, a node and the cloud.

use mountright_engine::provision::{Life, ReclaimPolicy};
use mountright_model::{CinderId, CloudCall, CloudStatus};

use super::action::{Action, Duty};
use super::truth::{CLAIM, GIB, HEIR, NODE, Truth, instance, new_claim};
use super::world::{Definition, UserAction};
use crate::cloud::Change;

impl Truth {
    /// Every step that is neither a provisioner's nor the user's, and what it leads to.
    pub(super) fn own_steps(&self, world: &Definition) -> Vec<(Action, Self)> {
        let mut steps = Vec::new();
        for duty in <Duty as strum::VariantArray>::VARIANTS {
            let mut next = self.clone();
            steps.extend(next.perform(*duty).map(|()| (Action::Duty(*duty), next)));
        }
        // The size that an instance sees is the node's concern.
        for step in self.cloud.steps().into_iter().filter(|it| it.change != Change::GrowDevice) {
            let mut next = self.clone();
            next.cloud.take(&step);
            steps.push((Action::Cloud(step), next));
        }
        for at in 0..self.late.len() {
            let mut next = self.clone();
            let call = next.late.remove(at);
            let _ = next.answer(world, &call);
            steps.push((Action::Land(call), next));
        }
        steps
    }

    fn perform(&mut self, duty: Duty) -> Option<()> {
        let claimant = self.claimant();
        let object = self.object.as_mut()?;
        match duty {
            Duty::Bind | Duty::BindDeleted => {
                let claim = self.claims[claimant?].as_mut()?;
                let is_deleted = object.life == Life::Terminating;
                require(claim.volume_name.is_none() && is_deleted == (duty == Duty::BindDeleted))?;
                claim.volume_name = Some(object.name.clone());
                claim.capacity = Some(object.capacity);
                (object.is_released, self.was_bound) = (false, true);
                self.history.precious.extend(object.cinder.clone());
                self.history.bound = self.history.bound.take().or(object.cinder.clone());
            }
            Duty::Release => {
                let id = object.claim.as_ref()?;
                require(claimant.is_none())?;
                let is_elsewhere = self.claims.iter().flatten().any(|it| it.id == *id);
                if is_elsewhere && object.policy == ReclaimPolicy::Retain {
                    (object.claim, object.is_released) = (None, false);
                } else {
                    require(!std::mem::replace(&mut object.is_released, true))?;
                }
            }
            Duty::GrowFilesystem => {
                let claim = self.claims[claimant?].as_mut()?;
                claim.capacity = claim.capacity.max(Some(claim.node_resize.take()?));
            }
            Duty::Detach => {
                let id = object.cinder.clone().filter(|_| claimant.is_none())?;
                self.at_once(&id, CloudCall::Detach)?;
            }
        }
        Some(())
    }

    /// Does as the user asks, if that can be done now.
    pub(super) fn obey(&mut self, world: &Definition, action: UserAction) -> Option<()> {
        match action {
            UserAction::Create => self.make_claim(world, CLAIM)?,
            UserAction::SelectNode => {
                require(self.claims[CLAIM].as_mut()?.selected_node.replace(NODE.into()).is_none())?;
            }
            UserAction::BindElsewhere => {
                let claim = self.claims[CLAIM].as_mut().filter(|it| it.volume_name.is_none())?;
                (claim.volume_name, claim.capacity) = (Some("by-hand".into()), Some(claim.request));
            }
            UserAction::Use => {
                self.claims[self.claimant()?].as_ref()?.capacity?;
                self.at_once(&self.named()?.clone(), CloudCall::Attach)?;
            }
            UserAction::Grow => {
                let claimant = self.claimant()?;
                self.claims[claimant].as_mut().filter(|it| it.capacity.is_some())?.request += GIB;
            }
            UserAction::Delete => drop(self.claims[CLAIM].take()?),
            UserAction::DeleteHeir => drop(self.claims[HEIR].take()?),
            UserAction::DeleteObject => {
                self.object.as_mut().filter(|it| it.life == Life::Live)?.life = Life::Terminating;
            }
            UserAction::Retain => {
                let object =
                    self.object.as_mut().filter(|it| it.policy == ReclaimPolicy::Delete)?;
                object.policy = ReclaimPolicy::Retain;
            }
            UserAction::Bequeath => {
                let id = self.named().filter(|id| self.history.precious.contains(id))?.clone();
                require(self.was_bound)?;
                self.make_claim(world, HEIR)?;
                let object =
                    self.object.as_mut().filter(|it| it.is_released && it.life == Life::Live)?;
                object.claim = Some(new_claim(world, HEIR).id);
                object.policy = ReclaimPolicy::Delete;
                self.history.kept.remove(&id);
            }
            UserAction::Reset => {
                let stuck = [CloudStatus::ErrorExtending, CloudStatus::ErrorDeleting];
                let volume = self.cloud.volumes().find(|it| stuck.contains(&it.status))?;
                self.cloud.reset(&volume.id);
            }
        }
        Some(())
    }

    fn make_claim(&mut self, world: &Definition, index: usize) -> Option<()> {
        require(!std::mem::replace(&mut self.history.claims_made[index], true))?;
        self.claims[index] = Some(new_claim(world, index));
        Some(())
    }

    /// The node's worlds have the steps of attaching and detaching.
    fn at_once(
        &mut self,
        id: &CinderId,
        call: fn(CinderId, mountright_model::InstanceId) -> CloudCall,
    ) -> Option<()> {
        self.cloud.call(&call(id.clone(), instance())).ok()?;
        while let Some(step) =
            self.cloud.steps().into_iter().find(|it| it.volume == *id && !it.is_failure())
        {
            self.cloud.take(&step);
        }
        Some(())
    }
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}
