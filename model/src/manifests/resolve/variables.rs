//! The variables that a container's `subPathExpr`s name, as far as the pod gives their values.

use k8s_openapi::api::core::v1 as api;

use super::containers::Container;
use super::metadata::Metadata;
use crate::manifests::names::given;
use crate::manifests::prelude::*;
use crate::manifests::sub_path::{MAX_PATH_BYTES, Piece, pieces};

/// The variables defined so far. `None` is a value that only the container's runtime knows.
type Defined<'a> = BTreeMap<&'a str, Option<Arc<str>>>;

pub(super) fn variables(
    container: &Container<'_>,
    metadata: &Metadata,
    node: Option<&str>,
) -> BTreeMap<String, String> {
    let expressions = container.mounts.iter().filter_map(|mount| given(&mount.sub_path_expr));
    let wanted: BTreeSet<&str> = expressions
        .flat_map(pieces)
        .filter_map(|piece| if let Piece::Variable(name) = piece { Some(name) } else { None })
        .collect();
    if wanted.is_empty() {
        return BTreeMap::new();
    }
    let mut defined = Defined::new();
    for variable in container.env {
        let value = match (given(&variable.value), &variable.value_from) {
            (None, Some(source)) => field(source, metadata, node),
            (text, _) => expand(text.unwrap_or_default(), &defined, container.env_from),
        };
        defined.insert(&variable.name, value.filter(|value| value.len() <= MAX_PATH_BYTES));
    }
    let known = |name: &str| Some((name.into(), defined.get(name)?.as_deref()?.into()));
    wanted.into_iter().filter_map(known).collect()
}

fn field(source: &api::EnvVarSource, metadata: &Metadata, node: Option<&str>) -> Option<Arc<str>> {
    match source.field_ref.as_ref()?.field_path.as_str() {
        "spec.nodeName" => node.map(Arc::from),
        path => metadata.single(path),
    }
}

/// `text` with earlier variables put in, unless one of them is unknown or it outgrows any path.
fn expand(text: &str, defined: &Defined<'_>, imports: &[api::EnvFromSource]) -> Option<Arc<str>> {
    let mut value = String::new();
    for piece in pieces(text) {
        match piece {
            Piece::Text(text) => value.push_str(text),
            Piece::Variable(name) => match defined.get(name) {
                Some(earlier) => value.push_str(earlier.as_deref()?),
                // Kubernetes leaves a reference to nothing as it is.
                None if imports.is_empty() => value.extend(["$(", name, ")"]),
                None => return None,
            },
        }
        if value.len() > MAX_PATH_BYTES {
            return None;
        }
    }
    Some(value.into())
}
