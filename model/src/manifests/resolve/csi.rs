//! CSI volumes, inline and persistent.

use k8s_openapi::api::core::v1 as api;

use super::persistent::{access, filesystem};
use super::{Resolver, invalid, unbuilt};
use crate::manifests::names::{Rule, given, namespace};
use crate::manifests::prelude::*;
use crate::{
    Attach, ContextMount, Csi, CsiVolume, DriverName, ObjectKind, OuterName, Unresolved,
    VolumeHandle, VolumeKind, VolumeSpec,
};

#[derive(Clone, Copy, PartialEq, strum::Display)]
enum LifecycleMode {
    Persistent,
    Ephemeral,
}

/// What a CSIDriver says of its volumes.
struct Driver {
    name: DriverName,
    attach: Attach,
    context_mount: ContextMount,
}

impl Resolver<'_> {
    pub(super) fn inline_csi(
        &mut self,
        source: &api::CSIVolumeSource,
        outer: &OuterName,
    ) -> Result<VolumeSpec, Unresolved> {
        let driver = self.driver(&source.driver, LifecycleMode::Ephemeral)?;
        let secret = source.node_publish_secret_ref.as_ref().map(|secret| {
            self.object(ObjectKind::Secret, None, "nodePublishSecretRef.name", &secret.name)
        });
        let csi = Csi {
            filesystem: filesystem(&source.fs_type)?,
            attributes: source.volume_attributes.clone().unwrap_or_default(),
            publish_secret: secret.transpose()?,
            context_mount: driver.context_mount,
            ..Csi::new(
                CsiVolume::inline(driver.name, &self.valid.bare.uid, outer),
                Attach::NotNeeded,
            )
        };
        let spec = VolumeSpec::new(outer.clone().into(), VolumeKind::Csi(csi));
        Ok(VolumeSpec { access: access(source.read_only), ..spec })
    }

    pub(super) fn persistent_csi(
        &mut self,
        source: &api::CSIPersistentVolumeSource,
    ) -> Result<VolumeKind, Unresolved> {
        let driver = self.driver(&source.driver, LifecycleMode::Persistent)?;
        let handle = VolumeHandle::new(&source.volume_handle).map_err(invalid)?;
        let secret = |field, secret: &Option<api::SecretReference>| {
            let object = secret.as_ref().map(|secret| {
                let name = given(&secret.name).unwrap_or_default();
                self.object(ObjectKind::Secret, Some(namespace(&secret.namespace)), field, name)
            });
            object.transpose()
        };
        Ok(VolumeKind::Csi(Csi {
            filesystem: filesystem(&source.fs_type)?,
            attributes: source.volume_attributes.clone().unwrap_or_default(),
            stage_secret: secret("nodeStageSecretRef.name", &source.node_stage_secret_ref)?,
            publish_secret: secret("nodePublishSecretRef.name", &source.node_publish_secret_ref)?,
            context_mount: driver.context_mount,
            ..Csi::new(CsiVolume { driver: driver.name, handle }, driver.attach)
        }))
    }

    /// The driver called `name`, if it serves volumes in `mode`.
    fn driver(&mut self, name: &str, mode: LifecycleMode) -> Result<Driver, Unresolved> {
        Rule::Driver.check("driver", name).map_err(invalid)?;
        let driver = DriverName::new(name).map_err(invalid)?;
        let Some(object) = self.lookup.driver(&driver)? else {
            let assumed = match mode {
                LifecycleMode::Persistent => "its volumes need attaching",
                LifecycleMode::Ephemeral => "it serves inline volumes",
            };
            self.assumptions
                .push(format!("CSIDriver {name} does not exist: assumed that {assumed}"));
            return Ok(Driver {
                name: driver,
                attach: Attach::Needed,
                context_mount: ContextMount::Unsupported,
            });
        };
        let allowed = match object.spec.volume_lifecycle_modes.as_deref() {
            None | Some([]) => mode == LifecycleMode::Persistent,
            Some(modes) => modes.contains(&mode.to_string()),
        };
        if !allowed {
            return Err(invalid(format!(
                "CSIDriver {name} lacks {mode} in its volumeLifecycleModes"
            )));
        }
        self.unbuilt.extend(unbuilt::of_driver(name, &object.spec));
        let attaches = object.spec.attach_required.unwrap_or(true);
        let takes_context = object.spec.se_linux_mount.unwrap_or(false);
        Ok(Driver {
            name: driver,
            attach: if attaches { Attach::Needed } else { Attach::NotNeeded },
            context_mount: if takes_context {
                ContextMount::Supported
            } else {
                ContextMount::Unsupported
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Binding, Lookup, ValidPod, VolumeMode, resolve};
    use super::*;
    use crate::manifests::Context;
    use crate::{ObjectName, PodVolume, SourceId};

    /// A source that cannot say which objects exist, as files always can.
    struct Unreachable(Unresolved);

    impl Lookup for Unreachable {
        fn claim(&mut self, _: &ObjectName, _: VolumeMode) -> Result<Binding, Unresolved> {
            Err(self.0.clone())
        }

        fn driver(
            &mut self,
            _: &DriverName,
        ) -> Result<Option<Arc<k8s_openapi::api::storage::v1::CSIDriver>>, Unresolved> {
            Err(self.0.clone())
        }
    }

    #[test]
    fn a_driver_that_cannot_be_looked_up_is_not_taken_for_one_without_labels() {
        let pod = r#"{"metadata": {"name": "p"}, "spec": {
            "containers": [{"name": "c", "volumeMounts": [{"name": "v", "mountPath": "/v"}]}],
            "volumes": [{"name": "v", "csi": {"driver": "d.example"}}]}}"#;
        let pod = ValidPod::new(serde_json::from_str(pod).unwrap()).ok().unwrap();
        let why = Unresolved::Lookup("timed out".into());
        let context = Context::new(SourceId::new("api").unwrap());
        let volumes = resolve(&pod, &context, &mut Unreachable(why.clone())).pod.volumes;
        assert!(volumes.into_values().eq([PodVolume::Unresolved(why)]));
    }
}
