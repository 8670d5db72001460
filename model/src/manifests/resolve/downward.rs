//! downwardAPI volumes, and such sources of projected ones.

use k8s_openapi::api::core::v1 as api;

use super::containers::Usage;
use super::content::{inside, item_mode};
use super::{Resolver, invalid};
use crate::manifests::names::{given, quoted};
use crate::manifests::prelude::*;
use crate::{ContentKind, Field, OuterName, Projection, Unresolved, VolumeSpec};

impl Resolver<'_> {
    pub(super) fn downward_api(
        &mut self,
        source: &api::DownwardAPIVolumeSource,
        outer: &OuterName,
        usage: &Usage,
    ) -> Result<VolumeSpec, Unresolved> {
        let fields = self.fields(&source.items)?;
        self.content(ContentKind::DownwardApi, fields, source.default_mode, outer, usage)
    }

    pub(super) fn fields(
        &mut self,
        items: &Option<Vec<api::DownwardAPIVolumeFile>>,
    ) -> Result<Vec<Projection>, Unresolved> {
        items.iter().flatten().map(|item| self.field(item).map(Projection::Field)).collect()
    }

    fn field(&mut self, item: &api::DownwardAPIVolumeFile) -> Result<Field, Unresolved> {
        let path = inside("the item path", &item.path)?;
        let text = match (&item.field_ref, &item.resource_field_ref) {
            (Some(selector), None) => self.metadata_field(selector)?,
            (None, Some(selector)) => self.resource(selector)?.to_string().into(),
            (None, None) | (Some(_), Some(_)) => {
                let path = quoted(&item.path);
                return Err(invalid(format!(
                    "the item {path} needs either a fieldRef or a resourceFieldRef"
                )));
            }
        };
        Ok(Field { path, mode: item_mode(item.mode)?, text })
    }

    fn metadata_field(&self, selector: &api::ObjectFieldSelector) -> Result<Arc<str>, Unresolved> {
        if let Some(version) = given(&selector.api_version).filter(|&version| version != "v1") {
            return Err(invalid(format!("a fieldRef has apiVersion v1, not {}", quoted(version))));
        }
        self.valid.metadata.field(&selector.field_path).ok_or_else(|| {
            invalid(format!(
                "a volume cannot hold the field {}: use metadata.name, .namespace, .uid, .labels \
                 or .annotations",
                quoted(&selector.field_path)
            ))
        })
    }
}
