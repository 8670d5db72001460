//! A pod's resource limits, and the sizes that its volumes take from them.

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::quantity::{MAX_BYTES, bytes};
use crate::manifests::prelude::*;
use crate::{Medium, Unresolved};

/// A limit that cannot be read fails only the volumes that depend on it.
pub(super) struct Limits {
    storage: Result<u64, Unresolved>,
    memory: Result<u64, Unresolved>,
    allocatable_memory: Option<u64>,
}

impl Limits {
    pub(super) fn new(spec: &api::PodSpec, allocatable_memory: Option<u64>) -> Self {
        let storage = "ephemeral-storage";
        let storage =
            of_containers(spec, storage).and_then(|sum| with_overhead(spec, storage, sum));
        Self { storage, memory: memory_limit(spec), allocatable_memory }
    }

    /// How much of the node's disk a volume may use, given its own `sizeLimit`.
    pub(super) fn on_disk(&self, size_limit: Option<u64>) -> Result<Option<u64>, Unresolved> {
        Ok(least([Some(self.storage.clone()?), size_limit]))
    }

    /// A volume's tmpfs, given its own `sizeLimit`.
    pub(super) fn in_memory(&self, size_limit: Option<u64>) -> Result<Medium, Unresolved> {
        let size = least([Some(self.memory.clone()?), size_limit, self.allocatable_memory]);
        Ok(Medium::Memory { size })
    }
}

/// Zero means no limit.
fn least<const N: usize>(limits: [Option<u64>; N]) -> Option<u64> {
    limits.into_iter().flatten().filter(|&limit| limit > 0).min()
}

fn memory_limit(spec: &api::PodSpec) -> Result<u64, Unresolved> {
    let mut total = limit(spec.resources.as_ref(), "memory")?;
    if total == 0 {
        // One container without a limit leaves the whole pod without one.
        for container in spec.containers.iter().chain(spec.init_containers.iter().flatten()) {
            if limit(container.resources.as_ref(), "memory")? == 0 {
                return Ok(0);
            }
        }
        total = of_containers(spec, "memory")?;
    }
    with_overhead(spec, "memory", total)
}

/// The most that the containers which run at one time may use together.
fn of_containers(spec: &api::PodSpec, resource: &str) -> Result<u64, Unresolved> {
    let (mut running, mut peak) = (0, 0);
    for container in spec.init_containers.iter().flatten() {
        let with_sidecars = add(running, limit(container.resources.as_ref(), resource)?);
        peak = peak.max(with_sidecars);
        if container.restart_policy.as_deref() == Some("Always") {
            running = with_sidecars;
        }
    }
    for container in &spec.containers {
        running = add(running, limit(container.resources.as_ref(), resource)?);
    }
    Ok(peak.max(running))
}

fn with_overhead(spec: &api::PodSpec, resource: &str, total: u64) -> Result<u64, Unresolved> {
    if total == 0 { Ok(0) } else { Ok(add(total, amount(spec.overhead.as_ref(), resource)?)) }
}

fn limit(resources: Option<&api::ResourceRequirements>, resource: &str) -> Result<u64, Unresolved> {
    amount(resources.and_then(|resources| resources.limits.as_ref()), resource)
}

fn amount(amounts: Option<&BTreeMap<String, Quantity>>, resource: &str) -> Result<u64, Unresolved> {
    let quantity = amounts.and_then(|amounts| amounts.get(resource));
    quantity.map_or(Ok(0), |quantity| bytes(&format!("the pod's {resource}"), quantity))
}

fn add(a: u64, b: u64) -> u64 {
    a.saturating_add(b).min(MAX_BYTES)
}
