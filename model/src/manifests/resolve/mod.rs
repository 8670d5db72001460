//! From a Kubernetes pod, and the objects that it refers to, to a [`Pod`].
//!
//! Nothing here knows of files: claims, PersistentVolumes and drivers come from a [`Lookup`].

mod affinity;
pub(super) mod amounts;
mod cinder;
mod containers;
mod content;
mod csi;
mod downward;
mod ephemeral;
mod groups;
mod inline;
mod limits;
mod metadata;
mod mounts;
mod persistent;
mod projected;
mod quantity;
mod resize;
mod resources;
mod selinux;
mod tokens;
mod unbuilt;
mod valid;
mod variables;

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::api::storage::v1::CSIDriver;
use serde::Serialize;

use self::limits::Limits;
pub(super) use self::persistent::MOUNT_OPTIONS;
use self::resources::Resources;
pub use self::tokens::TokenRequest;
pub(super) use self::valid::{Part, ValidPod, phase_of};
use super::Context;
use super::names::given;
use super::prelude::*;
use crate::{
    ContainerName, DriverName, NodeName, ObjectName, ObjectRef, Pod, PodVolume, Unresolved,
    VolumeSpec,
};

/// Where the objects that a pod refers to come from.
pub(super) trait Lookup {
    /// The claim called `name`, which the pod uses in `mode`, and the volume that it is bound to.
    fn claim(&mut self, name: &ObjectName, mode: VolumeMode) -> Result<Binding, Unresolved>;

    /// The driver's object, or `None` if it is known to have none.
    fn driver(&mut self, name: &DriverName) -> Result<Option<Arc<CSIDriver>>, Unresolved>;

    /// Whether the objects are an API server's, which issues tokens and keeps claims' status.
    fn is_live(&self) -> bool {
        false
    }
}

/// A claim and its PersistentVolume. Resolving checks that the two agree.
#[derive(Clone, PartialEq)]
pub struct Binding {
    /// The claim.
    pub claim: Arc<api::PersistentVolumeClaim>,
    /// The volume.
    pub volume: Arc<api::PersistentVolume>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
pub(super) enum VolumeMode {
    Filesystem,
    Block,
}

/// A pod, and what was left out of it.
pub(super) struct Resolution {
    pub(super) pod: Pod,
    pub(super) assumptions: Vec<String>,
    pub(super) unbuilt: Vec<String>,
    pub(super) tokens: BTreeMap<ObjectRef, TokenRequest>,
}

/// Resolves each volume that some container uses. One volume's failure leaves the others alone.
pub(super) fn resolve(valid: &ValidPod, context: &Context, lookup: &mut dyn Lookup) -> Resolution {
    let mut resolver = Resolver {
        valid,
        context,
        limits: Limits::new(&valid.spec, context.allocatable_memory),
        resources: Resources::new(&valid.spec),
        assumptions: Vec::new(),
        unbuilt: unbuilt::of_pod(&valid.spec, lookup),
        tokens: BTreeMap::new(),
        lookup,
    };
    let usages = containers::usages(&valid.spec);
    let mut labels = selinux::labels(valid);
    let mut pod = valid.bare.clone();
    for (volume, outer) in valid.spec.volumes.iter().flatten().zip(&valid.outer_names) {
        let Some(usage) = usages.get(outer.as_str()) else { continue };
        resolver.unbuilt.extend(unbuilt::of_volume(volume));
        let spec = resolver.volume(volume, outer, usage).and_then(|spec| {
            let container_labels = labels.remove(outer.as_str()).unwrap_or_default();
            Ok(VolumeSpec { fs_group: resolver.fs_group(&spec)?, container_labels, ..spec })
        });
        let resolved = match spec {
            Ok(spec) => PodVolume::Resolved(spec.into()),
            Err(reason) => PodVolume::Unresolved(reason),
        };
        pod.volumes.insert(outer.clone(), resolved);
    }
    refuse_shared_folders(&mut pod);
    add_variables(&mut pod, valid, context);
    let Resolver { assumptions, unbuilt, tokens, .. } = resolver;
    Resolution { pod, assumptions, unbuilt, tokens }
}

/// The work on one pod. Each kind of volume adds its methods in a file of its own.
struct Resolver<'a> {
    valid: &'a ValidPod,
    context: &'a Context,
    lookup: &'a mut dyn Lookup,
    limits: Limits,
    resources: Resources<'a>,
    assumptions: Vec<String>,
    unbuilt: Vec<String>,
    tokens: BTreeMap<ObjectRef, TokenRequest>,
}

fn add_variables(pod: &mut Pod, valid: &ValidPod, context: &Context) {
    let node = context.node_name.as_ref().map(NodeName::as_str).or(given(&valid.spec.node_name));
    for written in containers::containers(&valid.spec) {
        if let Some(container) = pod.containers.get_mut(&ContainerName(written.name.into())) {
            container.variables = variables::variables(&written, &valid.metadata, node);
        }
    }
}

/// An inline volume named like a PersistentVolume of the same kind would get the same folder.
fn refuse_shared_folders(pod: &mut Pod) {
    let slot = |volume: &PodVolume, wanted: fn(&VolumeSpec) -> bool| match volume {
        PodVolume::Resolved(spec) if wanted(spec) => Some(spec.slot(&pod.uid)),
        PodVolume::Resolved(_) | PodVolume::Unresolved(_) => None,
    };
    let claimed =
        pod.volumes.values().filter_map(|volume| slot(volume, |spec| spec.persistent.is_some()));
    let claimed: BTreeSet<_> = claimed.collect();
    for (name, volume) in &mut pod.volumes {
        if slot(volume, |spec| spec.persistent.is_none())
            .is_some_and(|slot| claimed.contains(&slot))
        {
            let cause = format!("it would share a folder with PersistentVolume {name}: rename it");
            *volume = PodVolume::Unresolved(invalid(cause));
        }
    }
}

/// The fields of `value` that are set, but for `others`. Serialising finds every kind of source,
/// those that later versions of the API add included.
pub(super) fn source_names(value: &impl Serialize, others: &[&str]) -> Vec<String> {
    let Ok(serde_json::Value::Object(fields)) = serde_json::to_value(value) else {
        return Vec::new();
    };
    fields
        .into_iter()
        .map(|(name, _)| name)
        .filter(|name| !others.contains(&name.as_str()))
        .collect()
}

/// The name of the one source that `value` has, if it has any.
fn only_source(value: &impl Serialize, others: &[&str]) -> Result<Option<String>, Unresolved> {
    let mut names = source_names(value, others);
    if names.len() > 1 {
        return Err(invalid(format!("it has more than one source: {}", names.join(", "))));
    }
    Ok(names.pop())
}

fn invalid(cause: impl ToString) -> Unresolved {
    Unresolved::Invalid(cause.to_string().into())
}

/// Says of a refusal that it is about `subject`.
fn about(subject: &str, reason: Unresolved) -> Unresolved {
    match reason {
        Unresolved::Invalid(cause) => invalid(format!("{subject}: {cause}")),
        Unresolved::Lookup(_) | Unresolved::Unsupported(_) => reason,
    }
}

fn unsupported(what: &str) -> Unresolved {
    Unresolved::Unsupported(what.into())
}
