//! How a pod's containers use its volumes.

use k8s_openapi::api::core::v1 as api;

use super::VolumeMode;
use crate::manifests::prelude::*;

/// A regular, init or ephemeral container.
#[derive(Clone, Copy)]
pub(super) struct Container<'a> {
    /// The field of the pod's spec that lists it.
    pub(super) list: &'static str,
    pub(super) index: usize,
    pub(super) name: &'a str,
    pub(super) mounts: &'a [api::VolumeMount],
    pub(super) devices: &'a [api::VolumeDevice],
    pub(super) env: &'a [api::EnvVar],
    pub(super) env_from: &'a [api::EnvFromSource],
    pub(super) security: Option<&'a api::SecurityContext>,
}

pub(super) fn containers(spec: &api::PodSpec) -> impl Iterator<Item = Container<'_>> {
    // A macro, because an ephemeral container has the same fields in another type.
    macro_rules! view {
        ($list:literal, $containers:expr) => {
            $containers.enumerate().map(|(index, container)| Container {
                list: $list,
                index,
                name: &container.name,
                mounts: container.volume_mounts.as_deref().unwrap_or_default(),
                devices: container.volume_devices.as_deref().unwrap_or_default(),
                env: container.env.as_deref().unwrap_or_default(),
                env_from: container.env_from.as_deref().unwrap_or_default(),
                security: container.security_context.as_ref(),
            })
        };
    }
    view!("initContainers", spec.init_containers.iter().flatten())
        .chain(view!("containers", spec.containers.iter()))
        .chain(view!("ephemeralContainers", spec.ephemeral_containers.iter().flatten()))
}

/// How one volume is used.
#[derive(Default)]
pub(super) struct Usage {
    pub(super) modes: BTreeSet<VolumeMode>,
    /// The mount points directly inside it, relative to it.
    pub(super) nested_mounts: BTreeSet<String>,
}

/// The usage of each volume that has any, by name.
pub(super) fn usages(spec: &api::PodSpec) -> BTreeMap<&str, Usage> {
    let mut usages: BTreeMap<&str, Usage> = BTreeMap::new();
    for container in containers(spec) {
        for device in container.devices {
            usages.entry(&device.name).or_default().modes.insert(VolumeMode::Block);
        }
        let mounts = container.mounts.iter();
        let mut mounts: Vec<_> =
            mounts.map(|mount| (components(&mount.mount_path), &mount.name)).collect();
        // Sorted, a mount comes after those that contain it.
        mounts.sort();
        let mut enclosing: Vec<&(Vec<&str>, &String)> = Vec::new();
        for mount @ (path, volume) in &mounts {
            usages.entry(volume).or_default().modes.insert(VolumeMode::Filesystem);
            while enclosing.pop_if(|(outer, _)| outer == path || !path.starts_with(outer)).is_some()
            {
            }
            if let Some((outer, parent)) = enclosing.last() {
                usages
                    .entry(parent)
                    .or_default()
                    .nested_mounts
                    .insert(path[outer.len()..].join("/"));
            }
            enclosing.push(mount);
        }
    }
    usages
}

pub(super) fn components(path: &str) -> Vec<&str> {
    let mut components = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(components.pop()),
            _ => components.push(part),
        }
    }
    components
}
