//! A container's `volumeMounts` and `volumeDevices`, checked as the API server checks them.

use core::str::FromStr;

use k8s_openapi::api::core::v1 as api;

use super::containers::{Container, components};
use super::persistent::access;
use crate::manifests::names::{given, quoted};
use crate::manifests::prelude::*;
use crate::manifests::sub_path::{SubPathError, check_descends, part_at};
use crate::{Access, OuterName, Part, Propagation, RecursiveReadOnly, VolumeMount};

/// An error continues the sentence "container NAME ...".
pub(super) fn mount(
    container: &Container<'_>,
    written: &api::VolumeMount,
) -> Result<VolumeMount, String> {
    let mount = VolumeMount {
        volume: OuterName(written.name.as_str().into()),
        destination: absolute(&written.mount_path),
        access: access(written.read_only),
        recursive_read_only: choice("recursiveReadOnly", &written.recursive_read_only)?,
        propagation: choice("mountPropagation", &written.mount_propagation)?,
        part: part(written)?,
    };
    let privileged = container.security.is_some_and(|it| it.privileged == Some(true));
    let recursive = mount.recursive_read_only != RecursiveReadOnly::Disabled;
    if mount.propagation == Propagation::Bidirectional && !privileged {
        Err("must be privileged to have Bidirectional mountPropagation".into())
    } else if recursive && mount.access != Access::ReadOnly {
        Err("has recursiveReadOnly without readOnly".into())
    } else if recursive && mount.propagation != Propagation::None {
        Err("has recursiveReadOnly together with mountPropagation".into())
    } else {
        Ok(mount)
    }
}

pub(super) fn device(written: &api::VolumeDevice) -> Result<(OuterName, String), String> {
    if written.device_path.split('/').any(|name| name == "..") {
        return Err("has a devicePath that contains `..`".into());
    }
    Ok((OuterName(written.name.as_str().into()), absolute(&written.device_path)))
}

/// A relative path in a container starts at its root.
fn absolute(path: &str) -> String {
    format!("/{}", components(path).join("/"))
}

fn choice<T: FromStr + Default>(field: &str, value: &Option<String>) -> Result<T, String> {
    let Some(text) = given(value) else { return Ok(T::default()) };
    text.parse().map_err(|_| format!("has the unknown {field} {}", quoted(text)))
}

fn part(written: &api::VolumeMount) -> Result<Part, String> {
    let refuse = |field, text, why: SubPathError| format!("has {field} {}: {why}", quoted(text));
    match (given(&written.sub_path), given(&written.sub_path_expr)) {
        (None, None) => Ok(Part::Whole),
        (Some(path), None) => part_at(path).map_err(|why| refuse("subPath", path, why)),
        (None, Some(text)) => match check_descends(text) {
            Ok(()) => Ok(Part::Expression(text.into())),
            Err(why) => Err(refuse("subPathExpr", text, why)),
        },
        (Some(_), Some(_)) => Err("has both subPath and subPathExpr in one mount".into()),
    }
}
