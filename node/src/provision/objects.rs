//! The API server's objects, in the provisioner's terms.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::api::storage::v1::StorageClass;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mountright_engine::provision::{
    Binding, Claim, ClaimRef, Class, Feature, Life, PROVISIONED_BY, PersistentVolume,
    ReclaimPolicy, Revision, VolumeMode,
};
use mountright_model::manifests::quantity_bytes;
use mountright_model::{CinderId, ObjectName};

const PROVISIONER: &str = "volume.kubernetes.io/storage-provisioner";
const BETA_PROVISIONER: &str = "volume.beta.kubernetes.io/storage-provisioner";
const BETA_CLASS: &str = "volume.beta.kubernetes.io/storage-class";
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

pub(super) fn claim(object: api::PersistentVolumeClaim) -> Claim {
    let (meta, spec) = (object.metadata, object.spec.unwrap_or_default());
    let status = object.status.unwrap_or_default();
    let attributes_class = given(spec.volume_attributes_class_name);
    let features = [
        spec.selector.map(|_| Feature::Selector),
        spec.data_source.map(|_| Feature::DataSource),
        spec.data_source_ref.map(|_| Feature::DataSource),
        attributes_class.map(|_| Feature::VolumeAttributesClassName),
    ];
    let step = status.allocated_resource_statuses.and_then(|mut all| all.remove("storage"));
    let is_at_node = step.is_some_and(|step| step.starts_with("NodeResize"));
    let is_block = spec.volume_mode.as_deref() == Some("Block");
    Claim {
        revision: revision(&meta),
        life: life(&meta),
        provisioner: annotation(&meta, PROVISIONER).or(annotation(&meta, BETA_PROVISIONER)),
        class: annotation(&meta, BETA_CLASS).or(spec.storage_class_name).unwrap_or_default(),
        selected_node: annotation(&meta, SELECTED_NODE),
        id: claim_ref(meta.namespace, meta.name, meta.uid.unwrap_or_default()),
        access_modes: spec.access_modes.unwrap_or_default(),
        mode: if is_block { VolumeMode::Block } else { VolumeMode::Filesystem },
        features: features.into_iter().flatten().collect(),
        request: spec.resources.and_then(|it| storage(it.requests)).unwrap_or(0),
        volume_name: given(spec.volume_name),
        capacity: storage(status.capacity),
        node_resize: storage(status.allocated_resources).filter(|_| is_at_node),
    }
}

pub(super) fn volume(object: api::PersistentVolume) -> PersistentVolume {
    let (meta, spec) = (object.metadata, object.spec.unwrap_or_default());
    let claim =
        spec.claim_ref.and_then(|it| Some(claim_ref(it.namespace, it.name, given(it.uid)?)));
    PersistentVolume {
        revision: revision(&meta),
        life: life(&meta),
        provisioner: annotation(&meta, PROVISIONED_BY),
        name: meta.name.unwrap_or_default(),
        uid: meta.uid.unwrap_or_default(),
        finalizers: meta.finalizers.unwrap_or_default(),
        cinder: spec.cinder.and_then(|it| CinderId::new(&it.volume_id.to_lowercase()).ok()),
        capacity: storage(spec.capacity).unwrap_or(0),
        policy: policy(spec.persistent_volume_reclaim_policy),
        claim,
        is_released: object.status.and_then(|it| it.phase).as_deref() == Some("Released"),
    }
}

pub(super) fn class(object: StorageClass) -> Class {
    let waits = object.volume_binding_mode.as_deref() == Some("WaitForFirstConsumer");
    let terms = object.allowed_topologies.into_iter().flatten();
    let rules = terms.flat_map(|term| term.match_label_expressions.unwrap_or_default());
    Class {
        provisioner: object.provisioner,
        parameters: object.parameters.unwrap_or_default(),
        policy: policy(object.reclaim_policy),
        binding: if waits { Binding::WaitForFirstConsumer } else { Binding::Immediate },
        mount_options: object.mount_options.unwrap_or_default(),
        topologies: rules.map(|rule| (rule.key, rule.values)).collect(),
    }
}

fn claim_ref(namespace: Option<String>, name: Option<String>, uid: String) -> ClaimRef {
    let name = ObjectName::new(&namespace.unwrap_or_default(), &name.unwrap_or_default());
    ClaimRef { name, uid }
}

fn policy(text: Option<String>) -> ReclaimPolicy {
    if text.as_deref() == Some("Delete") { ReclaimPolicy::Delete } else { ReclaimPolicy::Retain }
}

fn revision(meta: &ObjectMeta) -> Revision {
    Revision(meta.resource_version.clone().unwrap_or_default())
}

fn life(meta: &ObjectMeta) -> Life {
    if meta.deletion_timestamp.is_some() { Life::Terminating } else { Life::Live }
}

fn annotation(meta: &ObjectMeta, key: &str) -> Option<String> {
    given(meta.annotations.as_ref()?.get(key).cloned())
}

fn given(text: Option<String>) -> Option<String> {
    text.filter(|it| !it.is_empty())
}

fn storage(resources: Option<BTreeMap<String, Quantity>>) -> Option<u64> {
    quantity_bytes(&resources?.get("storage")?.0)
}
