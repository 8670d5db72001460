//! From containers' SELinux options to the labels that their files need.

use k8s_openapi::api::core::v1 as api;
use sha2::{Digest, Sha256};

use super::ValidPod;
use super::containers::containers;
use crate::manifests::names::{given, quoted};
use crate::manifests::prelude::*;
use crate::{ContainerLabel, Label, PodUid};

const CATEGORIES: u32 = 1024;

/// For each volume, what the containers that mount it ask for, init containers first.
pub(super) fn labels(pod: &ValidPod) -> BTreeMap<&str, Vec<ContainerLabel>> {
    let mut labels: BTreeMap<&str, Vec<ContainerLabel>> = BTreeMap::new();
    let security = pod.spec.security_context.as_ref();
    // Such a pod leaves labelling to its runtime, so it asks for no label on a mount.
    if security.and_then(|it| given(&it.se_linux_change_policy)) == Some("Recursive") {
        return labels;
    }
    let translate = |options| translate(options, pod.uid());
    let of_pod = security.and_then(|it| it.se_linux_options.as_ref()).and_then(translate);
    for container in containers(&pod.spec) {
        let own = container.security.and_then(|it| it.se_linux_options.as_ref());
        let Some(label) = own.map_or_else(|| of_pod.clone(), translate) else { continue };
        let volumes: BTreeSet<&str> = container.mounts.iter().map(|it| it.name.as_str()).collect();
        for volume in volumes {
            labels.entry(volume).or_default().push(label.clone());
        }
    }
    labels
}

pub(super) fn check_change_policy(security: &api::PodSecurityContext) -> Result<(), String> {
    match given(&security.se_linux_change_policy) {
        None | Some("Recursive" | "MountOption") => Ok(()),
        Some(other) => Err(format!("unknown seLinuxChangePolicy {}", quoted(other))),
    }
}

/// The role and the type are those of the process, and do not reach its files.
fn translate(options: &api::SELinuxOptions, pod: &PodUid) -> Option<ContainerLabel> {
    let fields = [
        ("user", given(&options.user), "_-."),
        ("role", given(&options.role), "_-."),
        ("type", given(&options.type_), "_-."),
        ("level", given(&options.level), "_-.,:"),
    ];
    if fields.iter().all(|(_, text, _)| text.is_none()) {
        return None;
    }
    for (field, text, signs) in fields {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || signs.contains(c);
        if let Some(text) = text.filter(|text| !text.chars().all(is_allowed)) {
            let cause = format!(
                "the SELinux {field} {} may hold only letters, digits and `{signs}`",
                quoted(text)
            );
            return Some(ContainerLabel::Untranslatable(cause.into()));
        }
    }
    let user = given(&options.user).unwrap_or("system_u");
    let level = given(&options.level).map_or_else(|| derived_level(pod), String::from);
    Some(match Label::new(&format!("{user}:object_r:container_file_t:{level}")) {
        Ok(label) => ContainerLabel::Label(label),
        Err(error) => ContainerLabel::Untranslatable(error.reason.into()),
    })
}

/// Two distinct categories. A mount outlives a restart with its label, so they must never change.
fn derived_level(pod: &PodUid) -> String {
    let hash = Sha256::digest(pod.as_str());
    let number = |at: usize| u32::from(u16::from_be_bytes([hash[at], hash[at + 1]]));
    let first = number(0) % CATEGORIES;
    let second = (first + 1 + number(2) % (CATEGORIES - 1)) % CATEGORIES;
    format!("s0:c{},c{}", first.min(second), first.max(second))
}
