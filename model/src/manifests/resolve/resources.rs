//! A container's requests and limits, as a `resourceFieldRef` gives them.

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::{Resolver, invalid, quantity};
use crate::Unresolved;
use crate::manifests::names::{given, quoted};
use crate::manifests::prelude::*;

/// The resources of a pod's regular and init containers.
pub(super) struct Resources<'a> {
    written: BTreeMap<&'a str, Option<&'a api::ResourceRequirements>>,
    /// By container and resource, so that a quantity is read once however many items ask for it.
    amounts: BTreeMap<(String, String), Result<u64, Unresolved>>,
}

impl<'a> Resources<'a> {
    pub(super) fn new(spec: &'a api::PodSpec) -> Self {
        let containers = spec.containers.iter().chain(spec.init_containers.iter().flatten());
        let written = containers.map(|it| (it.name.as_str(), it.resources.as_ref())).collect();
        Self { written, amounts: BTreeMap::new() }
    }
}

impl Resolver<'_> {
    /// The selected amount in units of its divisor, rounded up.
    pub(super) fn resource(
        &mut self,
        selector: &api::ResourceFieldSelector,
    ) -> Result<u64, Unresolved> {
        let container = given(&selector.container_name)
            .ok_or_else(|| invalid("a resourceFieldRef has no containerName"))?;
        let key = (container.to_string(), selector.resource.clone());
        let amount = match self.resources.amounts.get(&key) {
            Some(amount) => amount.clone(),
            None => self.amount(container, &selector.resource),
        };
        self.resources.amounts.insert(key, amount.clone());
        Ok(amount?.div_ceil(divisor(selector)?))
    }

    fn amount(&mut self, container: &str, path: &str) -> Result<u64, Unresolved> {
        let written = *self.resources.written.get(container).ok_or_else(|| {
            invalid(format!("the pod has no regular or init container {}", quoted(container)))
        })?;
        let is_served = |name: &str| {
            matches!(name, "cpu" | "memory" | "ephemeral-storage") || name.starts_with("hugepages-")
        };
        match path.split_once('.').filter(|(_, name)| is_served(name)) {
            Some(("requests", name)) => {
                let request = written.and_then(|it| it.requests.as_ref()?.get(name));
                // The API server copies a limit into a missing request.
                read(name, request.or(limit(written, name)))
            }
            Some(("limits", name)) => match read(name, limit(written, name))? {
                0 => self.unset_limit(name),
                amount => Ok(amount),
            },
            _ => Err(invalid(format!(
                "unknown resource {}: use one such as limits.cpu or requests.memory",
                quoted(path)
            ))),
        }
    }

    /// What a container without a limit may use: the pod's limit, or else all of the node.
    fn unset_limit(&mut self, name: &str) -> Result<u64, Unresolved> {
        let (allocatable, stand_in) = match name {
            "cpu" => (self.context.allocatable_cpu_millis, "1"),
            "memory" => (self.context.allocatable_memory, "1Gi"),
            "ephemeral-storage" => (self.context.allocatable_storage, "1Gi"),
            _ => return Ok(0),
        };
        let of_pod = read(name, limit(self.valid.spec.resources.as_ref(), name))?;
        if let Some(amount) = Some(of_pod).filter(|&amount| amount > 0).or(allocatable) {
            return Ok(amount);
        }
        self.assumptions
            .push(format!("the node's allocatable {name} is not known: assumed {stand_in}"));
        read(name, Some(&Quantity(stand_in.into())))
    }
}

fn limit<'a>(written: Option<&'a api::ResourceRequirements>, name: &str) -> Option<&'a Quantity> {
    written?.limits.as_ref()?.get(name)
}

/// Thousandths of a core for `cpu`, and bytes for all else.
fn read(name: &str, amount: Option<&Quantity>) -> Result<u64, Unresolved> {
    match (name, amount) {
        (_, None) => Ok(0),
        ("cpu", Some(amount)) => quantity::millis(name, amount),
        (_, Some(amount)) => quantity::bytes("the amount", amount),
    }
}

/// In the units of [`read`]. Zero, which `kubectl get` prints for none, means 1.
fn divisor(selector: &api::ResourceFieldSelector) -> Result<u64, Unresolved> {
    let written = selector.divisor.as_ref();
    if selector.resource.ends_with(".cpu") {
        return match read("cpu", written)? {
            0 | 1000 => Ok(1000),
            1 => Ok(1),
            _ => Err(invalid("the divisor of cpu must be 1 or 1m")),
        };
    }
    let bytes = written.map_or(Ok(0), |it| quantity::bytes("divisor", it))?.max(1);
    let is_unit = (0..=6).any(|power| bytes == 1000_u64.pow(power) || bytes == 1 << (10 * power));
    is_unit.then_some(bytes).ok_or_else(|| {
        invalid("the divisor of a size must be 1 or one unit, such as 1k, 1Mi or 1G")
    })
}
