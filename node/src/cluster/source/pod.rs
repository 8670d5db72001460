//! One pod of the server's: resolving it, and finding what it needs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::api::storage::v1::CSIDriver;
use mountright_model::manifests::Context;
use mountright_model::manifests::live::{Binding, LivePod, Related, TokenRequest};
use mountright_model::{
    DriverName, ObjectKind, ObjectName, ObjectRef, Pod, PodPhase, PodUid, PodVolume, Unresolved,
    VolumeSpec,
};

use super::needs::Needs;
use super::news::Need;
use crate::cluster::MIRROR;

/// Every CSIDriver by name, once they have been listed.
pub(super) type DriverObjects = Option<BTreeMap<String, Arc<CSIDriver>>>;

#[derive(Default)]
pub(super) struct Entry {
    pub(super) written: api::Pod,
    pub(super) needs: BTreeSet<Need>,
    /// What the engine has of it.
    pub(super) told: Option<Arc<Pod>>,
    tokens: BTreeMap<ObjectRef, TokenRequest>,
}

/// What resolving one pod may consult.
pub(super) struct Surroundings<'a> {
    pub(super) context: &'a Context,
    pub(super) drivers: &'a DriverObjects,
    pub(super) needs: &'a Needs,
}

pub(super) struct Resolved {
    pub(super) pod: Pod,
    pub(super) unbuilt: Vec<String>,
    pub(super) needs: BTreeSet<Need>,
}

struct Asker<'a> {
    uid: &'a PodUid,
    around: &'a Surroundings<'a>,
    claims: BTreeSet<Need>,
}

/// The pod without what changes often and means nothing to its volumes, unless it is a mirror.
pub(super) fn essence(mut pod: api::Pod) -> Option<(PodUid, api::Pod)> {
    if pod.metadata.annotations.as_ref().is_some_and(|all| all.contains_key(MIRROR)) {
        return None;
    }
    let uid = PodUid::new(pod.metadata.uid.as_deref()?).ok()?;
    (pod.metadata.managed_fields, pod.metadata.resource_version) = (None, None);
    pod.status = pod.status.map(|it| api::PodStatus { phase: it.phase, ..Default::default() });
    // Parsing leaves room for more, and each of these takes kilobytes.
    if let Some(spec) = &mut pod.spec {
        spec.containers.shrink_to_fit();
        spec.volumes.iter_mut().for_each(Vec::shrink_to_fit);
    }
    Some((uid, pod))
}

impl Entry {
    pub(super) fn resolve(&mut self, uid: &PodUid, around: &Surroundings<'_>) -> Resolved {
        let mut asker = Asker { uid, around, claims: BTreeSet::new() };
        let LivePod { mut pod, unbuilt, tokens } =
            LivePod::new(uid.clone(), &self.written, around.context, &mut asker);
        self.tokens.extend(tokens);
        self.keep_known_volumes(&mut pod);
        let specs = pod.volumes.values().filter_map(spec);
        let needs = if pod.phase == PodPhase::Active {
            specs
                .flat_map(VolumeSpec::objects)
                .map(|it| self.need(it))
                .chain(asker.claims)
                .collect()
        } else {
            // Teardown reads nothing, but a driver's errors are searched for the Secrets it was given.
            let given = specs.filter_map(|spec| spec.kind.csi()).flat_map(|csi| csi.objects());
            let secrets = given.filter(|it| it.kind == ObjectKind::Secret).map(|it| self.need(it));
            secrets.filter(|need| self.needs.contains(need)).collect()
        };
        Resolved { pod, unbuilt, needs }
    }

    /// A volume stays what it was when, say, its claim is marked for deletion under the pod.
    fn keep_known_volumes(&self, pod: &mut Pod) {
        for (name, known) in self.told.iter().flat_map(|told| &told.volumes) {
            if let Some(volume @ PodVolume::Unresolved(_)) = pod.volumes.get_mut(name)
                && spec(known).is_some()
            {
                volume.clone_from(known);
            }
        }
    }

    fn need(&self, object: &ObjectRef) -> Need {
        match self.tokens.get(object) {
            Some(request) => Need::Token(object.clone(), request.clone()),
            None => Need::Content(object.clone()),
        }
    }
}

fn spec(volume: &PodVolume) -> Option<&VolumeSpec> {
    if let PodVolume::Resolved(spec) = volume { Some(spec) } else { None }
}

impl Related for Asker<'_> {
    fn claim(&mut self, name: &ObjectName) -> Result<Binding, Unresolved> {
        let need = Need::Claim(self.uid.clone(), name.clone());
        let known = self.around.needs.get(&need).and_then(|interest| interest.lookup.clone());
        self.claims.insert(need);
        known.unwrap_or_else(|| {
            Err(Unresolved::Lookup(format!("claim {name} is not read yet").into()))
        })
    }

    fn driver(&mut self, name: &DriverName) -> Result<Option<Arc<CSIDriver>>, Unresolved> {
        let unread = || Unresolved::Lookup("the CSIDrivers are not read yet".into());
        Ok(self.around.drivers.as_ref().ok_or_else(unread)?.get(name.as_str()).cloned())
    }
}
