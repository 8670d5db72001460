//! The settings that bear on volumes and that nothing acts on yet.

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::api::storage::v1::CSIDriverSpec;

use super::containers::containers;
use crate::manifests::names::given;
use crate::manifests::prelude::*;

pub(super) fn of_pod(spec: &api::PodSpec) -> Vec<String> {
    let security = spec.security_context.as_ref();
    let mut notes: Vec<String> = those_set([
        ("fsGroup", security.is_some_and(|security| security.fs_group.is_some())),
        ("seLinuxOptions", security.is_some_and(|security| has_label(&security.se_linux_options))),
        ("automountServiceAccountToken", spec.automount_service_account_token == Some(true)),
        ("hostUsers", spec.host_users == Some(false)),
    ])
    .map(String::from)
    .collect();
    for container in containers(spec) {
        let name = container.name;
        if container.security.is_some_and(|security| has_label(&security.se_linux_options)) {
            notes.push(format!("seLinuxOptions (container {name})"));
        }
        for mount in container.mounts {
            let features = those_set([
                ("subPath", given(&mount.sub_path).is_some()),
                ("subPathExpr", given(&mount.sub_path_expr).is_some()),
                (
                    "mountPropagation",
                    given(&mount.mount_propagation).is_some_and(|mode| mode != "None"),
                ),
                (
                    "recursiveReadOnly",
                    given(&mount.recursive_read_only).is_some_and(|mode| mode != "Disabled"),
                ),
                ("bindMountOptions", has_any(&mount.bind_mount_options)),
            ]);
            notes.extend(
                features
                    .map(|feature| format!("{feature} (container {name}, volume {})", mount.name)),
            );
        }
    }
    notes
}

pub(super) fn of_volume(volume: &api::Volume) -> impl Iterator<Item = String> {
    let config_map = volume.config_map.as_ref().map(|source| (source.default_user, &source.items));
    let secret = volume.secret.as_ref().map(|source| (source.default_user, &source.items));
    let (default_user, items) = config_map.or(secret).unwrap_or((None, &None));
    let features = those_set([
        ("emptyDir.mode", volume.empty_dir.as_ref().is_some_and(|source| source.mode.is_some())),
        ("defaultUser", default_user.is_some()),
        ("items.user", items.iter().flatten().any(|item| item.user.is_some())),
    ]);
    features.map(|feature| format!("{feature} (volume {})", volume.name))
}

pub(super) fn of_driver(name: &str, spec: &CSIDriverSpec) -> impl Iterator<Item = String> {
    let features = those_set([
        ("podInfoOnMount", spec.pod_info_on_mount == Some(true)),
        ("requiresRepublish", spec.requires_republish == Some(true)),
        ("tokenRequests", has_any(&spec.token_requests)),
    ]);
    features.map(move |feature| format!("{feature} (CSIDriver {name})"))
}

fn those_set<const N: usize>(
    features: [(&'static str, bool); N],
) -> impl Iterator<Item = &'static str> {
    features.into_iter().filter_map(|(name, set)| set.then_some(name))
}

fn has_label(options: &Option<api::SELinuxOptions>) -> bool {
    options.as_ref().is_some_and(|options| *options != api::SELinuxOptions::default())
}

fn has_any<T>(list: &Option<Vec<T>>) -> bool {
    list.as_ref().is_some_and(|list| !list.is_empty())
}
