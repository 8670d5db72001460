//! configMap and secret volumes.

use k8s_openapi::api::core::v1 as api;

use super::containers::Usage;
use super::{Resolver, invalid};
use crate::manifests::names::{Rule, given, quoted};
use crate::manifests::prelude::*;
use crate::{
    Access, Content, Item, Medium, Mode, ObjectKind, ObjectName, ObjectRef, OuterName, Payload,
    RelativePath, Unresolved, VolumeKind, VolumeSpec,
};

impl Resolver<'_> {
    pub(super) fn config_map(
        &self,
        source: &api::ConfigMapVolumeSource,
        outer: &OuterName,
        usage: &Usage,
    ) -> Result<VolumeSpec, Unresolved> {
        let object = self.object(ObjectKind::ConfigMap, None, "configMap.name", &source.name)?;
        let payload =
            payload(object, source.optional, source.default_mode, source.items.as_deref())?;
        let spec = spec(outer, payload, Medium::Disk, usage)?;
        Ok(VolumeSpec { size_limit: self.limits.on_disk(None)?, ..spec })
    }

    pub(super) fn secret(
        &self,
        source: &api::SecretVolumeSource,
        outer: &OuterName,
        usage: &Usage,
    ) -> Result<VolumeSpec, Unresolved> {
        let name = given(&source.secret_name).unwrap_or_default();
        let object = self.object(ObjectKind::Secret, None, "secret.secretName", name)?;
        let payload =
            payload(object, source.optional, source.default_mode, source.items.as_deref())?;
        spec(outer, payload, self.limits.in_memory(None)?, usage)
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
        let name = ObjectName::new(namespace.unwrap_or(&self.pod.name.namespace), name);
        Ok(ObjectRef { source: self.context.source.clone(), kind, name })
    }
}

fn spec(
    outer: &OuterName,
    payload: Payload,
    medium: Medium,
    usage: &Usage,
) -> Result<VolumeSpec, Unresolved> {
    let nested = usage.nested_mounts.iter().map(|path| inside("the nested mount point", path));
    let content = Content { payload, medium, nested_mounts: nested.collect::<Result<_, _>>()? };
    let spec = VolumeSpec::new(outer.clone().into(), VolumeKind::Content(content));
    Ok(VolumeSpec { access: Access::ReadOnly, ..spec })
}

fn payload(
    object: ObjectRef,
    optional: Option<bool>,
    default_mode: Option<i32>,
    items: Option<&[api::KeyToPath]>,
) -> Result<Payload, Unresolved> {
    let mut payload = Payload::new(object);
    payload.optional = optional.unwrap_or(false);
    if let Some(bits) = default_mode {
        payload.default_mode = mode("defaultMode", bits)?;
    }
    payload.items = items.unwrap_or_default().iter().map(item).collect::<Result<_, _>>()?;
    check_no_file_is_a_directory(&payload.items)?;
    Ok(payload)
}

fn item(item: &api::KeyToPath) -> Result<Item, Unresolved> {
    Rule::Key.check("an item's key", &item.key).map_err(invalid)?;
    let mode = item.mode.map(|bits| mode("an item's mode", bits)).transpose()?;
    Ok(Item { key: item.key.clone(), path: inside("the item path", &item.path)?, mode })
}

fn mode(field: &str, bits: i32) -> Result<Mode, Unresolved> {
    u16::try_from(bits).ok().filter(|&bits| bits <= 0o777).map(Mode).ok_or_else(|| {
        invalid(format!(
            "{field} {bits} is out of range: write 0 to 0777 in octal, or to 511 in decimal"
        ))
    })
}

/// `text` as a path in the volume, tidied, and clear of the entries that the volume itself keeps.
fn inside(what: &str, text: &str) -> Result<RelativePath, Unresolved> {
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

fn check_no_file_is_a_directory(items: &[Item]) -> Result<(), Unresolved> {
    let mut paths: Vec<&str> = items.iter().map(|item| item.path.as_str()).collect();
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
