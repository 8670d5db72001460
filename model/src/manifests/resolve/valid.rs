//! The checks that refuse a pod whole, as the API server would.

use k8s_openapi::api::core::v1 as api;

use super::containers::{Container, containers};
use super::metadata::Metadata;
use super::{groups, mounts, selinux};
use crate::manifests::names::{Rule, derived_uid, given, name_of, quoted};
use crate::manifests::prelude::*;
use crate::{ContainerName, FsGroup, OuterName, Pod, PodPhase, PodUid};

/// A pod that has containers, whose names are valid, and whose mounts all name a volume.
pub(crate) struct ValidPod {
    /// The pod without its volumes and its containers' variables.
    pub(super) bare: Pod,
    pub(super) spec: api::PodSpec,
    /// The name of each of the spec's volumes, in order.
    pub(super) outer_names: Vec<OuterName>,
    pub(super) metadata: Metadata,
    pub(super) fs_group: Option<FsGroup>,
}

/// Where in a pod a mistake lies. Lists and fields have the names that manifests give them.
pub(crate) enum Part {
    Uid,
    Spec(&'static str),
    Item(&'static str, usize),
    Use { list: &'static str, container: usize, field: &'static str, index: usize },
}

type Refusal = (Part, String);

const MAX_MOUNT_PATH_BYTES: usize = 4096;

impl ValidPod {
    pub(crate) fn new(pod: api::Pod) -> Result<Self, Refusal> {
        let phase = phase_of(&pod);
        let (name, spec) = (name_of(&pod.metadata), pod.spec.unwrap_or_default());
        let uid = match given(&pod.metadata.uid) {
            Some(uid) => {
                Rule::Uid.check("metadata.uid", uid).map_err(|cause| (Part::Uid, cause))?;
                PodUid(uid.into())
            }
            None => derived_uid(&name),
        };
        if spec.containers.is_empty() {
            return Err((Part::Spec("containers"), "the pod has no containers".into()));
        }
        let outer_names = outer_names(&spec)?;
        let volumes = outer_names.iter().map(OuterName::as_str).collect();
        let mut bare = Pod::new(uid, name);
        for container in containers(&spec) {
            let Container { list, index, name, .. } = container;
            check_container(&container, &volumes)?;
            if bare.containers.insert(ContainerName(name.into()), uses(&container)?).is_some() {
                return Err((Part::Item(list, index), format!("two containers are called {name}")));
            }
        }
        bare.phase = phase;
        let mut fs_group = None;
        if let Some(security) = &spec.security_context {
            let refuse = |cause| (Part::Spec("securityContext"), cause);
            selinux::check_change_policy(security).map_err(refuse)?;
            bare.supplemental_groups = groups::supplemental(security).map_err(refuse)?;
            fs_group = groups::fs_group(security).map_err(refuse)?;
        }
        bare.fs_group = fs_group.map(|group| group.gid);
        let metadata = Metadata::new(&bare, pod.metadata.labels, pod.metadata.annotations);
        Ok(Self { bare, spec, outer_names, metadata, fs_group })
    }

    pub(crate) fn uid(&self) -> &PodUid {
        &self.bare.uid
    }
}

pub(crate) fn phase_of(pod: &api::Pod) -> PodPhase {
    let phase = pod.status.as_ref().and_then(|status| given(&status.phase));
    let finished = matches!(phase, Some("Succeeded" | "Failed"));
    if finished || pod.metadata.deletion_timestamp.is_some() {
        PodPhase::Ending
    } else {
        PodPhase::Active
    }
}

fn outer_names(spec: &api::PodSpec) -> Result<Vec<OuterName>, Refusal> {
    let mut seen = BTreeSet::new();
    let mut names = Vec::new();
    for (index, api::Volume { name, .. }) in spec.volumes.iter().flatten().enumerate() {
        let refuse = |cause| (Part::Item("volumes", index), cause);
        Rule::Label.check("a volume's name", name).map_err(refuse)?;
        if !seen.insert(name) {
            return Err(refuse(format!("two volumes are called {name}")));
        }
        names.push(OuterName(name.as_str().into()));
    }
    Ok(names)
}

fn check_container(container: &Container<'_>, volumes: &BTreeSet<&str>) -> Result<(), Refusal> {
    let Container { list, index: position, name, .. } = *container;
    Rule::Label
        .check("a container's name", name)
        .map_err(|cause| (Part::Item(list, position), cause))?;
    let mounts = container.mounts.iter().map(|mount| (&mount.name, &mount.mount_path));
    let devices = container.devices.iter().map(|device| (&device.name, &device.device_path));
    let uses = mounts.enumerate().map(|entry| ("volumeMounts", "mountPath", entry));
    let uses = uses.chain(devices.enumerate().map(|entry| ("volumeDevices", "devicePath", entry)));
    let mut paths = BTreeSet::new();
    for (field, path_field, (index, (volume, path))) in uses {
        let cause = if !volumes.contains(volume.as_str()) {
            format!("uses volume {}, which the pod does not have", quoted(volume))
        } else if path.is_empty() {
            format!("gives no {path_field} for volume {volume}")
        } else if path.len() > MAX_MOUNT_PATH_BYTES {
            format!("has a {path_field} of more than {MAX_MOUNT_PATH_BYTES} bytes")
        } else if !paths.insert(path) {
            format!("has two volumes at {}", quoted(path))
        } else {
            continue;
        };
        return Err(refusal(container, field, index, &cause));
    }
    Ok(())
}

fn uses(container: &Container<'_>) -> Result<crate::Container, Refusal> {
    let mut uses = crate::Container::default();
    for (index, mount) in container.mounts.iter().enumerate() {
        let refuse = |cause: String| refusal(container, "volumeMounts", index, &cause);
        uses.mounts.push(mounts::mount(container, mount).map_err(refuse)?);
    }
    for (index, device) in container.devices.iter().enumerate() {
        let refuse = |cause: String| refusal(container, "volumeDevices", index, &cause);
        uses.devices.push(mounts::device(device).map_err(refuse)?);
    }
    Ok(uses)
}

fn refusal(container: &Container<'_>, field: &'static str, index: usize, cause: &str) -> Refusal {
    let part = Part::Use { list: container.list, container: container.index, field, index };
    (part, format!("container {} {cause}", container.name))
}
