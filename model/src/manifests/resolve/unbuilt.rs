//! The settings that bear on volumes and that nothing acts on yet.

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::api::storage::v1::CSIDriverSpec;

use super::Lookup;
use super::containers::containers;
use crate::manifests::prelude::*;

pub(super) fn of_pod(spec: &api::PodSpec, lookup: &dyn Lookup) -> Vec<String> {
    // An API server has added the token's volume already.
    let lacks_token = spec.automount_service_account_token == Some(true) && !lookup.is_live();
    let features = those_set([
        ("automountServiceAccountToken", lacks_token),
        ("hostUsers", spec.host_users == Some(false)),
    ]);
    let mut notes: Vec<String> = features.map(String::from).collect();
    for container in containers(spec) {
        let name = container.name;
        for mount in container.mounts.iter().filter(|mount| has_any(&mount.bind_mount_options)) {
            notes.push(format!("bindMountOptions (container {name}, volume {})", mount.name));
        }
    }
    notes
}

pub(super) fn of_volume(volume: &api::Volume) -> impl Iterator<Item = String> {
    let default_users = [
        volume.config_map.as_ref().and_then(|source| source.default_user),
        volume.secret.as_ref().and_then(|source| source.default_user),
        volume.downward_api.as_ref().and_then(|source| source.default_user),
        volume.projected.as_ref().and_then(|source| source.default_user),
    ];
    // A macro, because a volume and a projected source have the same fields in other types.
    macro_rules! an_item_has_a_user {
        ($it:expr) => {{
            let config_map = $it.config_map.iter().flat_map(|source| &source.items);
            let keys = config_map.chain($it.secret.iter().flat_map(|source| &source.items));
            let fields = $it.downward_api.iter().flat_map(|source| &source.items);
            keys.flatten().any(|item| item.user.is_some())
                || fields.flatten().any(|item| item.user.is_some())
        }};
    }
    let mut sources = volume.projected.iter().flat_map(|source| &source.sources).flatten();
    let features = those_set([
        ("emptyDir.mode", volume.empty_dir.as_ref().is_some_and(|source| source.mode.is_some())),
        ("defaultUser", default_users.iter().any(Option::is_some)),
        ("items.user", an_item_has_a_user!(volume) || sources.any(|it| an_item_has_a_user!(it))),
    ]);
    features.map(|feature| format!("{feature} (volume {})", volume.name))
}

pub(super) fn of_driver(name: &str, spec: &CSIDriverSpec, lookup: &dyn Lookup) -> Vec<String> {
    let features = those_set([
        ("serviceAccountTokenInSecrets", spec.service_account_token_in_secrets == Some(true)),
        ("tokenRequests", has_any(&spec.token_requests) && !lookup.is_live()),
    ]);
    features.map(|feature| format!("{feature} (CSIDriver {name})")).collect()
}

fn those_set<const N: usize>(
    features: [(&'static str, bool); N],
) -> impl Iterator<Item = &'static str> {
    features.into_iter().filter_map(|(name, set)| set.then_some(name))
}

fn has_any<T>(list: &Option<Vec<T>>) -> bool {
    list.as_ref().is_some_and(|list| !list.is_empty())
}
