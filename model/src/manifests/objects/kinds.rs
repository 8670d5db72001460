//! Which kinds are read, which are skipped, and which are mistakes.

use core::fmt;

use crate::ObjectKind;
use crate::manifests::error::Flaw;
use crate::manifests::names::{Rule, misspelling_of, quoted};
use crate::manifests::prelude::*;
use crate::manifests::syntax::Node;

/// The kind of object that a pod was read from. It displays as that kind's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Origin {
    /// A Pod.
    Pod,
    /// The template of a workload.
    Workload(WorkloadKind),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pod => f.write_str("Pod"),
            Self::Workload(kind) => kind.fmt(f),
        }
    }
}

/// The kinds of object that count as one pod from their template.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[non_exhaustive]
pub enum WorkloadKind {
    /// A Deployment.
    Deployment,
    /// A StatefulSet. Its pod is the first, `<name>-0`.
    StatefulSet,
    /// A DaemonSet.
    DaemonSet,
    /// A Job.
    Job,
    /// A CronJob.
    CronJob,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Pod(Origin),
    Content(ObjectKind),
    Claim,
    Volume,
    Driver,
    List,
    Skipped,
}

const fn workload(kind: WorkloadKind) -> Kind {
    Kind::Pod(Origin::Workload(kind))
}

/// Each kind that is read, with its `apiVersion`s, the current one first.
const READ: [(&str, &[&str], Kind); 11] = [
    ("Pod", &["v1"], Kind::Pod(Origin::Pod)),
    ("ConfigMap", &["v1"], Kind::Content(ObjectKind::ConfigMap)),
    ("Secret", &["v1"], Kind::Content(ObjectKind::Secret)),
    ("PersistentVolumeClaim", &["v1"], Kind::Claim),
    ("PersistentVolume", &["v1"], Kind::Volume),
    ("CSIDriver", &["storage.k8s.io/v1", "storage.k8s.io/v1beta1"], Kind::Driver),
    ("Deployment", APPS, workload(WorkloadKind::Deployment)),
    ("StatefulSet", APPS, workload(WorkloadKind::StatefulSet)),
    ("DaemonSet", APPS, workload(WorkloadKind::DaemonSet)),
    ("Job", &["batch/v1"], workload(WorkloadKind::Job)),
    ("CronJob", &["batch/v1", "batch/v1beta1"], workload(WorkloadKind::CronJob)),
];
const APPS: &[&str] = &["apps/v1", "apps/v1beta2", "apps/v1beta1", "extensions/v1beta1"];

/// The other kinds of the groups that hold those. Since no one else can add a kind to such a
/// group, any further name in it is a mistake, and skipping that would make a pod vanish.
const SKIPPED: [&str; 22] = [
    "Binding",
    "CSINode",
    "CSIStorageCapacity",
    "ComponentStatus",
    "ControllerRevision",
    "Endpoints",
    "Event",
    "Ingress",
    "LimitRange",
    "Namespace",
    "NetworkPolicy",
    "Node",
    "PodSecurityPolicy",
    "PodTemplate",
    "ReplicaSet",
    "ReplicationController",
    "ResourceQuota",
    "Service",
    "ServiceAccount",
    "StorageClass",
    "VolumeAttachment",
    "VolumeAttributesClass",
];

/// An object's `apiVersion` and `kind`.
#[derive(Clone, Copy)]
pub(super) struct TypeName<'a> {
    version: &'a str,
    kind: &'a str,
}

impl<'a> TypeName<'a> {
    pub(super) fn of(object: &'a Node, implied: Option<Self>) -> Result<Self, Flaw> {
        let field = |key: &str, implied: Option<&'a str>| {
            let text = object.get(key).and_then(Node::text).filter(|text| !text.is_empty());
            text.or(implied).ok_or_else(|| Flaw::new(object.line, format!("{key} is missing")))
        };
        let kind = field("kind", implied.map(|list| list.kind))?;
        let version = field("apiVersion", implied.map(|list| list.version))?;
        if kind.len() > 63 || !kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(Flaw::new(
                object.line_of(&["kind"]),
                format!("unknown kind {}", quoted(kind)),
            ));
        }
        Ok(Self { version, kind })
    }

    /// The type of this list's items, if its name gives one.
    pub(super) fn item_type(self) -> Option<Self> {
        let kind = self.kind.strip_suffix("List").filter(|kind| !kind.is_empty())?;
        Some(Self { kind, ..self })
    }

    pub(super) fn classify(self, object: &Node) -> Result<Kind, Flaw> {
        let foreign = self.foreign_group().is_some();
        if self.kind.ends_with("List") && (!foreign || object.get("items").is_some()) {
            return Ok(Kind::List);
        }
        if foreign || SKIPPED.contains(&self.kind) {
            return Ok(Kind::Skipped);
        }
        let (field, cause) = match READ.iter().find(|(name, ..)| *name == self.kind) {
            Some((_, versions, kind)) if versions.contains(&self.version) => return Ok(*kind),
            Some((name, versions, _)) => {
                let (found, wanted) = (quoted(self.version), versions[0]);
                ("apiVersion", format!("a {name} has apiVersion {wanted}, not {found}"))
            }
            None => {
                let meant = misspelling_of(self.kind, &READ.map(|(name, ..)| name));
                let hint = match meant {
                    Some(name) => format!(": did you mean {name}?"),
                    // A group without a dot may still be someone's own, as `policy` is.
                    None if self.is_in_other_plain_group() => return Ok(Kind::Skipped),
                    None => String::new(),
                };
                ("kind", format!("unknown kind {}{hint}", quoted(self.kind)))
            }
        };
        Err(Flaw::new(object.line_of(&[field]), cause))
    }

    fn group(self) -> &'a str {
        self.version.split_once('/').map_or("", |(group, _)| group)
    }

    /// The group, if it is a domain whose kinds are none of ours whatever they are called.
    fn foreign_group(self) -> Option<&'a str> {
        let group = self.group();
        let is_domain = group.contains('.') && Rule::Subdomain.allows(group);
        (is_domain && group != "storage.k8s.io").then_some(group)
    }

    fn is_in_other_plain_group(self) -> bool {
        match self.version.split_once('/') {
            Some((group, _)) => !matches!(group, "apps" | "batch"),
            None => self.version != "v1",
        }
    }
}

/// The kind, with its group if it could be taken for one that is read.
impl fmt::Display for TypeName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.foreign_group().filter(|_| READ.iter().any(|(name, ..)| *name == self.kind)) {
            Some(group) => write!(f, "{}.{group}", self.kind),
            None => f.write_str(self.kind),
        }
    }
}
