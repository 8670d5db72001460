//! Pods, and the one pod that stands for a workload.

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::{
    Origin, WorkloadKind, check_shared_size, checked, declared, metadata, namespace,
    namespaced_name,
};
use crate::ObjectName;
use crate::manifests::error::Flaw;
use crate::manifests::names::Rule;
use crate::manifests::prelude::*;
use crate::manifests::resolve::{Part, ValidPod, source_names};
use crate::manifests::syntax::{Node, UnknownField, typed};

/// A pod as a file defines it.
pub(crate) struct PodDefinition {
    pub(crate) pod: ValidPod,
    pub(crate) origin: Origin,
    /// The claims that controllers would make for it from templates.
    pub(crate) claims: Vec<Arc<api::PersistentVolumeClaim>>,
    /// Volumes of a kind that the Kubernetes types lack, which they read as having no source.
    pub(crate) unknown_kinds: BTreeMap<String, Arc<str>>,
}

/// The name of a pod or workload. A `generateName` serves as it is, so that it stays the same.
pub(super) fn object_name(object: &Node) -> Result<ObjectName, Flaw> {
    match (metadata(object, "name")?, metadata(object, "generateName")?) {
        ("", prefix) if !prefix.is_empty() => {
            let name =
                checked(object, "generateName", Rule::Subdomain, prefix.trim_end_matches('-'))?;
            Ok(ObjectName::new(namespace(object)?, name))
        }
        _ => namespaced_name(object),
    }
}

pub(super) fn read(
    object: &Node,
    origin: Origin,
    name: &ObjectName,
    unknown: &mut Vec<UnknownField>,
) -> Result<PodDefinition, Flaw> {
    let path: &[&str] = match origin {
        Origin::Pod => &["spec"],
        Origin::Workload(WorkloadKind::CronJob) => {
            &["spec", "jobTemplate", "spec", "template", "spec"]
        }
        Origin::Workload(_) => &["spec", "template", "spec"],
    };
    let spec_node = path.iter().try_fold(object, |node, key| node.get(key));
    let path_text = path.join(".");
    let missing = || Flaw::new(object.line_of(path), format!("{path_text} is missing"));
    let spec_node = spec_node.ok_or_else(missing)?;
    let mut spec: api::PodSpec = typed(spec_node, &path_text, unknown)?;
    let unknown_kinds = unknown_kinds(&spec, spec_node);
    let volumes = spec_node.get("volumes").map_or(&[][..], Node::items).iter();
    let mut templates = volumes.filter_map(|it| it.get("ephemeral")?.get("volumeClaimTemplate"));
    templates.try_for_each(check_shared_size)?;

    let mut pod: api::Pod = typed(&declared(object).filtered(|key| key != "spec"), "", unknown)?;
    pod.metadata.name = Some(name.name.to_string());
    let mut claims = Vec::new();
    match origin {
        Origin::Pod => {
            let phase = object.get("status").and_then(|status| status.get("phase")?.text());
            pod.status =
                Some(api::PodStatus { phase: phase.map(Into::into), ..Default::default() });
        }
        Origin::Workload(kind) => {
            let template = template_metadata(object, path, unknown)?;
            pod.metadata.uid = None;
            pod.metadata.labels = template.labels;
            pod.metadata.annotations = template.annotations;
            if kind == WorkloadKind::StatefulSet {
                let pod_name = format!("{}-0", name.name);
                claims = add_claims(
                    object,
                    &ObjectName::new(&name.namespace, &pod_name),
                    &mut spec,
                    unknown,
                )?;
                pod.metadata.labels.get_or_insert_default().extend([
                    ("statefulset.kubernetes.io/pod-name".into(), pod_name.clone()),
                    ("apps.kubernetes.io/pod-index".into(), "0".into()),
                ]);
                pod.metadata.name = Some(pod_name);
            }
        }
    }
    pod.spec = Some(spec);
    let pod = ValidPod::new(pod)
        .map_err(|(part, cause)| Flaw::new(line_of(part, object, spec_node), cause))?;
    claims.extend(pod.ephemeral_claims().map(Arc::new));
    Ok(PodDefinition { pod, origin, claims, unknown_kinds })
}

/// The metadata beside the pod spec that lies at `spec_path`.
fn template_metadata(
    workload: &Node,
    spec_path: &[&str],
    unknown: &mut Vec<UnknownField>,
) -> Result<ObjectMeta, Flaw> {
    let path = [&spec_path[..spec_path.len() - 1], &["metadata"]].concat();
    let node = path.iter().try_fold(workload, |node, key| node.get(key));
    node.map_or_else(|| Ok(ObjectMeta::default()), |node| typed(node, &path.join("."), unknown))
}

/// Gives `spec` a volume for each claim template, in place of any with that name.
fn add_claims(
    set: &Node,
    pod: &ObjectName,
    spec: &mut api::PodSpec,
    unknown: &mut Vec<UnknownField>,
) -> Result<Vec<Arc<api::PersistentVolumeClaim>>, Flaw> {
    let Some(list) = set.get("spec").and_then(|spec| spec.get("volumeClaimTemplates")) else {
        return Ok(Vec::new());
    };
    let templates: Vec<api::PersistentVolumeClaim> =
        typed(list, "spec.volumeClaimTemplates", unknown)?;
    let volumes = spec.volumes.get_or_insert_default();
    let mut positions: BTreeMap<String, usize> =
        volumes.iter().map(|volume| volume.name.clone()).zip(0..).collect();
    let mut claims = Vec::new();
    for (template, node) in templates.into_iter().zip(list.items()) {
        check_shared_size(node)?;
        let name = super::name(node, Rule::Label)?.to_string();
        let claim_name = format!("{name}-{}", pod.name);
        let metadata = ObjectMeta {
            name: Some(claim_name.clone()),
            namespace: Some(pod.namespace.to_string()),
            ..Default::default()
        };
        claims.push(
            api::PersistentVolumeClaim { metadata, spec: template.spec, status: None }.into(),
        );
        let position = *positions.entry(name.clone()).or_insert(volumes.len());
        let source = api::PersistentVolumeClaimVolumeSource { claim_name, read_only: None };
        let volume =
            api::Volume { name, persistent_volume_claim: Some(source), ..Default::default() };
        match volumes.get_mut(position) {
            Some(replaced) => *replaced = volume,
            None => volumes.push(volume),
        }
    }
    Ok(claims)
}

fn unknown_kinds(spec: &api::PodSpec, node: &Node) -> BTreeMap<String, Arc<str>> {
    let nodes = node.get("volumes").map_or(&[][..], Node::items);
    let volumes = spec.volumes.iter().flatten().zip(nodes);
    volumes
        .filter(|(volume, _)| source_names(volume, &["name"]).is_empty())
        .filter_map(|(volume, node)| {
            let mut entries = node.entries().iter();
            let source = entries.find(|entry| &*entry.key != "name" && !entry.node.is_null())?;
            let kind: String = source.key.escape_debug().take(80).collect();
            Some((volume.name.clone(), kind.into()))
        })
        .collect()
}

fn line_of(part: Part, object: &Node, spec: &Node) -> usize {
    fn item<'a>(parent: &'a Node, list: &str, index: usize) -> &'a Node {
        parent.get(list).and_then(|list| list.items().get(index)).unwrap_or(parent)
    }
    match part {
        Part::Uid => object.line_of(&["metadata", "uid"]),
        Part::Spec(field) => spec.line_of(&[field]),
        Part::Item(list, index) => item(spec, list, index).line,
        Part::Use { list, container, field, index } => {
            item(item(spec, list, container), field, index).line
        }
    }
}
