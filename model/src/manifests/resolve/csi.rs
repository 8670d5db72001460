//! CSI volumes, inline and persistent.

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::api::storage::v1::CSIDriverSpec;

use super::persistent::{access, filesystem};
use super::{Resolver, invalid, unbuilt};
use crate::manifests::names::{Rule, given, namespace};
use crate::manifests::prelude::*;
use crate::{
    Attach, ContextMount, Csi, CsiVolume, DriverName, Lifecycle, ObjectKind, OuterName, Republish,
    Unresolved, VolumeHandle, VolumeKind, VolumeSpec,
};

impl Resolver<'_> {
    pub(super) fn inline_csi(
        &mut self,
        source: &api::CSIVolumeSource,
        outer: &OuterName,
    ) -> Result<VolumeSpec, Unresolved> {
        let volume = CsiVolume::inline(driver_name(&source.driver)?, &self.valid.bare.uid, outer);
        let plain = self.csi(volume, Lifecycle::Ephemeral)?;
        let secret = source.node_publish_secret_ref.as_ref().map(|secret| {
            self.object(ObjectKind::Secret, None, "nodePublishSecretRef.name", &secret.name)
        });
        let csi = Csi {
            filesystem: filesystem(&source.fs_type)?,
            attributes: source.volume_attributes.clone().unwrap_or_default(),
            publish_secret: secret.transpose()?,
            attach: Attach::NotNeeded,
            ..plain
        };
        let spec = VolumeSpec::new(outer.clone().into(), VolumeKind::Csi(csi));
        Ok(VolumeSpec { access: access(source.read_only), ..spec })
    }

    pub(super) fn persistent_csi(
        &mut self,
        source: &api::CSIPersistentVolumeSource,
    ) -> Result<VolumeKind, Unresolved> {
        let driver = driver_name(&source.driver)?;
        let handle = VolumeHandle::new(&source.volume_handle).map_err(invalid)?;
        let plain = self.csi(CsiVolume { driver, handle }, Lifecycle::Persistent)?;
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
            expand_secret: secret("nodeExpandSecretRef.name", &source.node_expand_secret_ref)?,
            ..plain
        }))
    }

    /// `volume` as its CSIDriver has it used, if that serves volumes with this `lifecycle`.
    fn csi(&mut self, volume: CsiVolume, lifecycle: Lifecycle) -> Result<Csi, Unresolved> {
        let mut csi = Csi::new(volume, Attach::Needed);
        csi.mount_group = self.valid.bare.fs_group;
        let name = &csi.volume.driver;
        let Some(object) = self.lookup.driver(name)? else {
            let assumed = match lifecycle {
                Lifecycle::Persistent => "its volumes need attaching",
                Lifecycle::Ephemeral if !self.lookup.is_live() => "it serves inline volumes",
                // In a cluster, a driver must say that any pod may have it mount what it likes.
                Lifecycle::Ephemeral => {
                    return Err(Unresolved::Lookup(
                        format!("CSIDriver {name} does not exist").into(),
                    ));
                }
            };
            self.assumptions
                .push(format!("CSIDriver {name} does not exist: assumed that {assumed}"));
            return Ok(csi);
        };
        let driver = &object.spec;
        if !serves(driver, lifecycle) {
            return Err(invalid(format!(
                "CSIDriver {name} lacks {lifecycle:?} in its volumeLifecycleModes"
            )));
        }
        self.unbuilt.extend(unbuilt::of_driver(name.as_str(), driver, self.lookup));
        if driver.attach_required == Some(false) {
            csi.attach = Attach::NotNeeded;
        }
        if driver.se_linux_mount == Some(true) {
            csi.context_mount = ContextMount::Supported;
        }
        if driver.requires_republish == Some(true) {
            csi.republish = Republish::Periodically;
        }
        if driver.pod_info_on_mount == Some(true) {
            csi.pod_context = self.pod_context(lifecycle);
        }
        if self.lookup.is_live() {
            for request in driver.token_requests.iter().flatten() {
                let token = self.token(&request.audience, request.expiration_seconds);
                csi.tokens.insert(request.audience.clone(), token);
            }
        }
        Ok(csi)
    }

    fn pod_context(&self, lifecycle: Lifecycle) -> BTreeMap<String, String> {
        let pod = &self.valid.bare;
        let facts = [
            ("ephemeral", if lifecycle == Lifecycle::Ephemeral { "true" } else { "false" }),
            ("pod.name", &pod.name.name),
            ("pod.namespace", &pod.name.namespace),
            ("pod.uid", pod.uid.as_str()),
            ("serviceAccount.name", self.service_account()),
        ];
        facts.map(|(key, value)| (format!("csi.storage.k8s.io/{key}"), value.into())).into()
    }
}

fn driver_name(name: &str) -> Result<DriverName, Unresolved> {
    Rule::Driver.check("driver", name).map_err(invalid)?;
    DriverName::new(name).map_err(invalid)
}

fn serves(driver: &CSIDriverSpec, lifecycle: Lifecycle) -> bool {
    match driver.volume_lifecycle_modes.as_deref() {
        None | Some([]) => lifecycle == Lifecycle::Persistent,
        Some(modes) => modes.contains(&format!("{lifecycle:?}")),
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
