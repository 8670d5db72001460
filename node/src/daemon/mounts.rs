//! Preparing one container's mounts: what the engine must bind, and then what the runtime is told.

use std::collections::BTreeSet;
use std::path::PathBuf;

use mountright_engine::{PodStatus, Reconciler, SubPathStatus};
use mountright_model::manifests::expand_sub_path;
use mountright_model::{
    Access, Container, ContainerName, Event, OuterName, Part, Path, Pod, PodUid, PodVolume, Slot,
    SubPath, VolumeKind, VolumeSpec,
};

use super::desk::Progress;
use crate::control::api::{Code, Failure, MountsRequest};
use crate::control::oci::{ContainerMounts, Mount};
use crate::host::names;

/// A request whose subPaths are being bound.
pub(super) struct Preparation {
    /// The pod as it was when asked about.
    pod: Pod,
    container: Container,
    /// For each of the container's mounts, the bind that it needs.
    binds: Vec<Option<(Slot, SubPath)>>,
}

/// All of the answer that the main loop can give.
pub(super) struct Bound {
    mounts: ContainerMounts,
    /// Each device's link, and its path in the container.
    devices: Vec<(PathBuf, String, Access)>,
}

impl Preparation {
    pub(super) fn new(
        reconciler: &Reconciler,
        uid: &PodUid,
        request: &MountsRequest,
    ) -> Result<Self, Failure> {
        let pod = reconciler.pod(uid).ok_or_else(|| Code::Deleted.because("the pod is deleted"))?;
        let (name, container) = find_container(pod, &request.container)?;
        let lookup = |name: &str| {
            request.env.get(name).or_else(|| container.variables.get(name)).map(String::as_str)
        };
        let mut binds = Vec::new();
        for (index, mount) in container.mounts.iter().enumerate() {
            let part = match &mount.part {
                Part::Expression(expression) => {
                    expand_sub_path(expression, lookup).map_err(|why| {
                        let place = &mount.destination;
                        Code::BadRequest
                            .because(format!("cannot expand the subPathExpr of {place}: {why}"))
                    })?
                }
                part @ (Part::Whole | Part::Path(_)) => part.clone(),
            };
            let slot = spec(pod, &mount.volume)?.slot(uid);
            binds.push(match part {
                Part::Path(path) => Some((slot, SubPath { container: name.clone(), index, path })),
                Part::Whole | Part::Expression(_) => None,
            });
        }
        Ok(Self { pod: pod.clone(), container: container.clone(), binds })
    }

    pub(super) fn events(&self) -> Vec<Event> {
        let binds = self.binds.iter().flatten().cloned();
        binds.map(|(slot, sub_path)| Event::SubPathWanted(slot, sub_path)).collect()
    }

    pub(super) fn progress(
        &self,
        reconciler: &Reconciler,
        root: &std::path::Path,
    ) -> Progress<Bound> {
        self.conclude(reconciler, root).unwrap_or_else(|failure| Progress::Settled(Err(failure)))
    }

    fn conclude(
        &self,
        reconciler: &Reconciler,
        root: &std::path::Path,
    ) -> Result<Progress<Bound>, Failure> {
        let status = self.status(reconciler)?;
        let absolute = |path: &Path| names::below(root, path);
        let whole = |volume: &OuterName| {
            let path = status.volumes.get(volume).and_then(|volume| volume.path.as_ref());
            path.map(absolute).ok_or_else(|| unusable(volume))
        };
        let mut mounts = Vec::new();
        for (mount, bind) in self.container.mounts.iter().zip(&self.binds) {
            let what = || format!("the subPath of {}", mount.destination);
            let bind = bind.as_ref().map(|(slot, part)| reconciler.sub_path_status(slot, part));
            let source = match bind {
                None => whole(&mount.volume)?,
                Some(SubPathStatus::Bound(path)) => absolute(&path),
                Some(SubPathStatus::Pending) => {
                    return Ok(Progress::Waiting(format!("{} is still being bound", what())));
                }
                Some(SubPathStatus::Failed(why)) => {
                    return Err(Code::Failed.because(format!("cannot prepare {}: {why}", what())));
                }
                Some(_) => {
                    let why = "was overtaken by another call or a change to its volume; ask again";
                    return Err(Code::NotReady.because(format!("{} {why}", what())));
                }
            };
            mounts.push(Mount::new(&source, mount, access(spec(&self.pod, &mount.volume)?)));
        }
        let devices = self.container.devices.iter().map(|(volume, path)| {
            Ok((whole(volume)?, path.clone(), spec(&self.pod, volume)?.access))
        });
        let devices = devices.collect::<Result<_, Failure>>()?;
        let mut groups: BTreeSet<_> = &self.pod.supplemental_groups | &status.extra_groups;
        groups.extend(self.pod.fs_group);
        Ok(Progress::Settled(Ok(Bound { mounts: ContainerMounts::new(mounts, groups), devices })))
    }

    /// The pod's status, if it is still ready and as it was.
    fn status(&self, reconciler: &Reconciler) -> Result<PodStatus, Failure> {
        let Pod { uid, name, .. } = &self.pod;
        let deleted = || Code::Deleted.because(format!("pod {name} was deleted"));
        let status = reconciler.pod_status(uid).ok_or_else(deleted)?;
        if let Some(why) = &status.hindrance {
            Err(Code::NotReady.because(format!("pod {name} is not ready: {why}")))
        } else if reconciler.pod(uid) != Some(&self.pod) {
            Err(Code::NotReady.because(format!("pod {name} has just changed; ask again")))
        } else {
            Ok(status)
        }
    }
}

impl Bound {
    /// Not for the main loop, since it follows links.
    pub(super) fn look_up_devices(mut self) -> Result<ContainerMounts, Failure> {
        for (link, path, access) in self.devices {
            self.mounts.add_device(&link, path, access).map_err(|error| {
                Code::Failed.because(format!("cannot use {}: {error}", link.display()))
            })?;
        }
        Ok(self.mounts)
    }
}

fn find_container<'a>(
    pod: &'a Pod,
    name: &str,
) -> Result<(&'a ContainerName, &'a Container), Failure> {
    pod.containers.iter().find(|(known, _)| known.as_str() == name).ok_or_else(|| {
        let known: Vec<_> = pod.containers.keys().map(ContainerName::as_str).collect();
        let (pod, known) = (&pod.name, known.join(", "));
        Code::NotFound.because(format!("pod {pod} has no container {name:?}; it has: {known}"))
    })
}

fn spec<'a>(pod: &'a Pod, volume: &OuterName) -> Result<&'a VolumeSpec, Failure> {
    match pod.volumes.get(volume) {
        Some(PodVolume::Resolved(spec)) => Ok(spec),
        Some(PodVolume::Unresolved(_)) | None => Err(unusable(volume)),
    }
}

fn unusable(volume: &OuterName) -> Failure {
    Code::NotReady.because(format!("the pod has no usable volume {volume}"))
}

/// The most that a container may do. Files that we write are ours alone to change.
fn access(spec: &VolumeSpec) -> Access {
    if matches!(spec.kind, VolumeKind::Content(_)) { Access::ReadOnly } else { spec.access }
}
