//! Generic ephemeral volumes: claims that belong to one pod.

use alloc::vec;

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};

use super::{Resolver, ValidPod, VolumeMode, invalid};
use crate::manifests::names::Rule;
use crate::manifests::prelude::*;
use crate::{ObjectName, OuterName, Pod, Unresolved, VolumeSpec};

impl Resolver<'_> {
    pub(super) fn ephemeral(
        &mut self,
        source: &api::EphemeralVolumeSource,
        outer: &OuterName,
        mode: VolumeMode,
    ) -> Result<VolumeSpec, Unresolved> {
        if source.volume_claim_template.is_none() {
            return Err(invalid("volumeClaimTemplate is missing"));
        }
        let pod = &self.valid.bare;
        let name = ObjectName::new(&pod.name.namespace, &claim_name(pod, outer.as_str()));
        Rule::Subdomain.check("its claim's name", &name.name).map_err(invalid)?;
        let binding = self.lookup.claim(&name, mode)?;
        // A claim written by hand cannot know the pod's UID, so it may name no owner.
        let owners = binding.claim.metadata.owner_references.as_deref().unwrap_or_default();
        if (self.lookup.is_live() || !owners.is_empty())
            && !owners.iter().any(|owner| is_pod(owner, pod))
        {
            let cause = format!("claim {name} was not made for this pod: it has another owner");
            return Err(Unresolved::Lookup(cause.into()));
        }
        self.bound(&binding, mode)
    }
}

impl ValidPod {
    /// The claims that a controller would make from its volumes' templates.
    pub(crate) fn ephemeral_claims(&self) -> impl Iterator<Item = api::PersistentVolumeClaim> {
        let pod = &self.bare;
        self.spec.volumes.iter().flatten().filter_map(move |volume| {
            let template = volume.ephemeral.as_ref()?.volume_claim_template.as_ref()?;
            let owner = OwnerReference {
                uid: pod.uid.to_string(),
                controller: Some(true),
                ..Default::default()
            };
            let metadata = ObjectMeta {
                name: Some(claim_name(pod, &volume.name)),
                namespace: Some(pod.name.namespace.to_string()),
                owner_references: Some(vec![owner]),
                ..Default::default()
            };
            let spec = Some(template.spec.clone());
            Some(api::PersistentVolumeClaim { metadata, spec, status: None })
        })
    }
}

fn claim_name(pod: &Pod, volume: &str) -> String {
    format!("{}-{volume}", pod.name.name)
}

fn is_pod(owner: &OwnerReference, pod: &Pod) -> bool {
    owner.controller == Some(true) && owner.uid == pod.uid.as_str()
}
