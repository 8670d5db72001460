//! configMap and secret volumes, and what all volumes of files share.

use alloc::vec;

use k8s_openapi::api::core::v1 as api;

use super::containers::Usage;
use super::{Resolver, invalid};
use crate::manifests::names::{Rule, given, quoted};
use crate::manifests::prelude::*;
use crate::{
    Access, Content, ContentKind, Item, Keys, Medium, Mode, ObjectKind, ObjectName, ObjectRef,
    OuterName, Payload, Projection, RelativePath, Unresolved, VolumeKind, VolumeSpec,
};

/// What an `fsGroup` adds to the mode of a file that no one may write to.
const GROUP_READABLE: u16 = 0o440;

impl Resolver<'_> {
    pub(super) fn config_map(
        &self,
        source: &api::ConfigMapVolumeSource,
        outer: &OuterName,
        usage: &Usage,
    ) -> Result<VolumeSpec, Unresolved> {
        let object = self.object(ObjectKind::ConfigMap, None, "name", &source.name)?;
        let keys = vec![keys(object, source.optional, &source.items)?];
        let spec = self.content(ContentKind::ConfigMap, keys, source.default_mode, outer, usage)?;
        Ok(VolumeSpec { size_limit: self.limits.on_disk(None)?, ..spec })
    }

    pub(super) fn secret(
        &self,
        source: &api::SecretVolumeSource,
        outer: &OuterName,
        usage: &Usage,
    ) -> Result<VolumeSpec, Unresolved> {
        let name = given(&source.secret_name).unwrap_or_default();
        let object = self.object(ObjectKind::Secret, None, "secretName", name)?;
        let keys = vec![keys(object, source.optional, &source.items)?];
        self.content(ContentKind::Secret, keys, source.default_mode, outer, usage)
    }

    pub(super) fn content(
        &self,
        kind: ContentKind,
        projections: Vec<Projection>,
        default_mode: Option<i32>,
        outer: &OuterName,
        usage: &Usage,
    ) -> Result<VolumeSpec, Unresolved> {
        let mut payload = Payload::new(projections);
        if let Some(bits) = default_mode {
            payload.default_mode = mode("defaultMode", bits)?;
        }
        check_no_file_is_a_directory(&payload)?;
        if self.valid.fs_group.is_some() {
            let_the_group_read(&mut payload);
        }
        let medium = match kind {
            ContentKind::ConfigMap => Medium::Disk,
            ContentKind::Secret | ContentKind::DownwardApi | ContentKind::Projected => {
                self.limits.in_memory(None)?
            }
        };
        let nested = usage.nested_mounts.iter().map(|path| inside("the nested mount point", path));
        let content =
            Content { kind, payload, medium, nested_mounts: nested.collect::<Result<_, _>>()? };
        let spec = VolumeSpec::new(outer.clone().into(), VolumeKind::Content(content));
        Ok(VolumeSpec { access: Access::ReadOnly, ..spec })
    }

    /// The object that `field` names, in `namespace` or else the pod's.
    pub(super) fn object(
        &self,
        kind: ObjectKind,
        namespace: Option<&str>,
        field: &str,
        name: &str,
    ) -> Result<ObjectRef, Unresolved> {
        Rule::Subdomain.check(field, name).map_err(invalid)?;
        let name = ObjectName::new(namespace.unwrap_or(&self.valid.bare.name.namespace), name);
        Ok(ObjectRef { source: self.context.source.clone(), kind, name })
    }
}

pub(super) fn keys(
    object: ObjectRef,
    optional: Option<bool>,
    items: &Option<Vec<api::KeyToPath>>,
) -> Result<Projection, Unresolved> {
    let items = items.iter().flatten().map(item).collect::<Result<_, _>>()?;
    Ok(Projection::Keys(Keys { object, optional: optional.unwrap_or(false), items }))
}

fn item(item: &api::KeyToPath) -> Result<Item, Unresolved> {
    Rule::Key.check("an item's key", &item.key).map_err(invalid)?;
    let mode = item_mode(item.mode)?;
    Ok(Item {
        key: item.key.clone(),
        path: inside("the item path", &item.path)?,
        mode,
        owner: None,
    })
}

pub(super) fn item_mode(bits: Option<i32>) -> Result<Option<Mode>, Unresolved> {
    bits.map(|bits| mode("an item's mode", bits)).transpose()
}

fn let_the_group_read(payload: &mut Payload) {
    let widen = |mode: &mut Mode| mode.0 |= GROUP_READABLE;
    widen(&mut payload.default_mode);
    for projection in &mut payload.projections {
        match projection {
            Projection::Keys(keys) => {
                keys.items.iter_mut().flat_map(|item| &mut item.mode).for_each(widen);
            }
            Projection::Field(field) => field.mode.iter_mut().for_each(widen),
        }
    }
}

fn mode(field: &str, bits: i32) -> Result<Mode, Unresolved> {
    u16::try_from(bits).ok().filter(|&bits| bits <= 0o777).map(Mode).ok_or_else(|| {
        invalid(format!(
            "{field} {bits} is out of range: write 0 to 0777 in octal, or to 511 in decimal"
        ))
    })
}

/// `text` as a path in the volume, tidied, and clear of the entries that the volume itself keeps.
pub(super) fn inside(what: &str, text: &str) -> Result<RelativePath, Unresolved> {
    let parts: Vec<&str> = text.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let tidy = parts.join("/");
    let reason = if text.starts_with('/') {
        "it is absolute"
    } else if tidy.starts_with("..") {
        "it starts with `..`"
    } else if parts.iter().any(|part| part.len() > 255) {
        "one of its names is longer than 255 bytes"
    } else {
        match RelativePath::new(&tidy) {
            Ok(path) => return Ok(path),
            Err(error) => error.reason,
        }
    };
    Err(invalid(format!("{what} {} is not valid: {reason}", quoted(text))))
}

fn check_no_file_is_a_directory(payload: &Payload) -> Result<(), Unresolved> {
    let mut paths: Vec<&str> = Vec::new();
    for projection in &payload.projections {
        match projection {
            Projection::Keys(keys) => paths.extend(keys.items.iter().map(|it| it.path.as_str())),
            Projection::Field(field) => paths.push(field.path.as_str()),
        }
    }
    // In this order, whatever lies below a path comes right after it.
    paths.sort_by(|a, b| a.split('/').cmp(b.split('/')));
    for (file, next) in paths.iter().zip(paths.iter().skip(1)) {
        if next.strip_prefix(file).is_some_and(|rest| rest.starts_with('/')) {
            let (file, next) = (quoted(file), quoted(next));
            return Err(invalid(format!("the item path {file} is also the directory of {next}")));
        }
    }
    Ok(())
}
