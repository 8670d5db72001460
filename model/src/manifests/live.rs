//! Pods as an API server gives them.
//!
//! This serves `mountright-node` alone. It speaks in `k8s-openapi`'s types, which change with each
//! release of that crate, so it is no part of the stable interface.

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::api::storage::v1::CSIDriver;

use super::Context;
use super::names::{given, name_of};
use super::prelude::*;
pub use super::resolve::{Binding, TokenRequest};
use super::resolve::{Lookup, Resolution, ValidPod, VolumeMode, phase_of, resolve};
use crate::{DriverName, ObjectName, ObjectRef, OuterName, Pod, PodUid, PodVolume, Unresolved};

/// Where the objects that a pod refers to come from.
pub trait Related {
    /// The claim called `name`, and the volume that it names.
    fn claim(&mut self, name: &ObjectName) -> Result<Binding, Unresolved>;

    /// The driver's object, or `None` if it is known to have none.
    fn driver(&mut self, name: &DriverName) -> Result<Option<Arc<CSIDriver>>, Unresolved>;
}

/// A pod with its volumes resolved.
pub struct LivePod {
    /// The pod.
    pub pod: Pod,
    /// The settings that are ignored.
    pub unbuilt: Vec<String>,
    /// The tokens that its volumes refer to.
    pub tokens: BTreeMap<ObjectRef, TokenRequest>,
}

impl LivePod {
    /// Resolves `pod`. One that fails our own checks is still listed, since it may be running, and
    /// each of its volumes says why it cannot be set up.
    pub fn new(uid: PodUid, pod: &api::Pod, context: &Context, related: &mut dyn Related) -> Self {
        match ValidPod::new(pod.clone()) {
            Ok(valid) => {
                let Resolution { pod, unbuilt, tokens, .. } =
                    resolve(&valid, context, &mut Live(related));
                Self { pod, unbuilt, tokens }
            }
            Err((_, cause)) => {
                let why = PodVolume::Unresolved(Unresolved::Invalid(cause.into()));
                let volumes = pod.spec.iter().flat_map(|spec| &spec.volumes).flatten();
                let names = volumes.filter_map(|volume| OuterName::new(&volume.name).ok());
                let mut refused = Pod::new(uid, name_of(&pod.metadata));
                refused.volumes = names.map(|name| (name, why.clone())).collect();
                refused.phase = phase_of(pod);
                Self { pod: refused, unbuilt: Vec::new(), tokens: BTreeMap::new() }
            }
        }
    }
}

/// The name of the volume that `claim` is bound to, once the server says that it is.
pub fn bound_volume(claim: &api::PersistentVolumeClaim) -> Result<&str, Unresolved> {
    let phase = claim.status.as_ref().and_then(|status| given(&status.phase)).unwrap_or("Pending");
    let volume = claim.spec.as_ref().and_then(|spec| given(&spec.volume_name));
    volume.filter(|_| phase == "Bound").ok_or_else(|| {
        Unresolved::Lookup(
            format!("claim {} is {phase}, not Bound", name_of(&claim.metadata)).into(),
        )
    })
}

struct Live<'a>(&'a mut dyn Related);

impl Lookup for Live<'_> {
    fn claim(&mut self, name: &ObjectName, _: VolumeMode) -> Result<Binding, Unresolved> {
        let binding = self.0.claim(name)?;
        if binding.volume.spec.as_ref().is_none_or(|spec| spec.claim_ref.is_none()) {
            let cause = format!("the PersistentVolume of claim {name} names no claim");
            return Err(Unresolved::Lookup(cause.into()));
        }
        Ok(binding)
    }

    fn driver(&mut self, name: &DriverName) -> Result<Option<Arc<CSIDriver>>, Unresolved> {
        self.0.driver(name)
    }

    fn is_live(&self) -> bool {
        true
    }
}
