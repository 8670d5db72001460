//! projected volumes.

use k8s_openapi::api::core::v1 as api;

use super::containers::Usage;
use super::content::keys;
use super::{Resolver, invalid, source_names, unsupported};
use crate::manifests::prelude::*;
use crate::{ContentKind, ObjectKind, OuterName, Unresolved, VolumeSpec};

impl Resolver<'_> {
    pub(super) fn projected(
        &mut self,
        volume: &api::ProjectedVolumeSource,
        outer: &OuterName,
        usage: &Usage,
    ) -> Result<VolumeSpec, Unresolved> {
        let mut projections = Vec::new();
        for source in volume.sources.iter().flatten() {
            let kinds = source_names(source, &[]);
            if kinds.len() > 1 {
                return Err(invalid(format!("one of its sources is {}", kinds.join(" and "))));
            }
            if let Some(it) = &source.config_map {
                let object =
                    self.object(ObjectKind::ConfigMap, None, "configMap.name", &it.name)?;
                projections.push(keys(object, it.optional, &it.items)?);
            } else if let Some(it) = &source.secret {
                let object = self.object(ObjectKind::Secret, None, "secret.name", &it.name)?;
                projections.push(keys(object, it.optional, &it.items)?);
            } else if let Some(it) = &source.downward_api {
                projections.extend(self.fields(&it.items)?);
            } else if !self.lookup.is_live() {
                // Only an API server can give the other kinds. The rest is of use without them.
                self.unbuilt.extend(kinds.iter().map(|kind| format!("{kind} (volume {outer})")));
            } else if let Some(it) = &source.service_account_token {
                projections.push(self.token_file(it)?);
            } else if let Some(kind) = kinds.first() {
                return Err(unsupported(kind));
            }
        }
        self.content(ContentKind::Projected, projections, volume.default_mode, outer, usage)
    }
}
