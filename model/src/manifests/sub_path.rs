//! `subPath`, `subPathExpr`, and the `$(NAME)` syntax that the latter shares with `env`.

use core::iter;

use super::names::quoted;
use super::prelude::*;
use crate::{Part, RelativePath};

pub(super) const MAX_PATH_BYTES: usize = 4096;

const TOO_LONG: SubPathError = SubPathError::Invalid("it is longer than 4096 bytes");

/// Why a `subPathExpr` gives no path. It never quotes a variable's value, which may be secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SubPathError {
    /// These variables are missing or empty. Sorted.
    #[error("no value for {}", list(.0))]
    Missing(Vec<String>),
    /// The path would leave the volume or cannot exist, for this reason.
    #[error("the path is not valid: {0}")]
    Invalid(&'static str),
}

fn list(names: &[String]) -> String {
    names.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ")
}

/// The part of a volume that a `subPathExpr` names: [`Part::Whole`] or a [`Part::Path`].
///
/// `$(NAME)` becomes what `lookup` gives for it, which is not expanded again, and `$$` becomes `$`.
///
/// ```
/// use mountright_model::manifests::expand_sub_path;
/// use mountright_model::{Part, RelativePath};
///
/// let part = expand_sub_path("logs/$(POD)", |name| (name == "POD").then_some("web"))?;
/// assert_eq!(part, Part::Path(RelativePath::new("logs/web")?));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn expand_sub_path<'a>(
    expression: &str,
    lookup: impl Fn(&str) -> Option<&'a str>,
) -> Result<Part, SubPathError> {
    let (mut path, mut missing) = (String::new(), BTreeSet::new());
    for piece in pieces(expression) {
        match piece {
            Piece::Text(text) => path.push_str(text),
            Piece::Variable(name) => match lookup(name) {
                None | Some("") => drop(missing.insert(name)),
                Some(value) => path.push_str(value),
            },
        }
        if path.len() > MAX_PATH_BYTES {
            return Err(TOO_LONG);
        }
    }
    if missing.is_empty() {
        part_at(&path)
    } else {
        Err(SubPathError::Missing(missing.into_iter().map(String::from).collect()))
    }
}

/// The part of a volume at the `subPath` `text`.
pub(super) fn part_at(text: &str) -> Result<Part, SubPathError> {
    check_descends(text)?;
    let names: Vec<&str> = text.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    if names.is_empty() {
        Ok(Part::Whole)
    } else if names.iter().any(|name| name.len() > 255) {
        Err(SubPathError::Invalid("one of its names is longer than 255 bytes"))
    } else {
        let path = RelativePath::new(&names.join("/"));
        path.map(Part::Path).map_err(|error| SubPathError::Invalid(error.reason))
    }
}

/// What can be said of a path even before its variables are replaced.
pub(super) fn check_descends(text: &str) -> Result<(), SubPathError> {
    if text.len() > MAX_PATH_BYTES {
        Err(TOO_LONG)
    } else if text.starts_with('/') {
        Err(SubPathError::Invalid("it is absolute"))
    } else if text.split('/').any(|name| name == "..") {
        Err(SubPathError::Invalid("it contains `..`"))
    } else {
        Ok(())
    }
}

pub(super) enum Piece<'a> {
    Text(&'a str),
    Variable(&'a str),
}

/// Splits `text` at its `$(NAME)`s. A `$` that starts neither one of them nor `$$` is itself.
pub(super) fn pieces(mut text: &str) -> impl Iterator<Item = Piece<'_>> {
    // Known beforehand, so that many `$(` without a `)` do not each search to the end.
    let after_last_closer = text.rsplit(')').next().map_or(0, str::len);
    iter::from_fn(move || {
        let reference = text.strip_prefix("$(").filter(|rest| rest.len() > after_last_closer);
        let piece;
        (piece, text) = if let Some((name, rest)) = reference.and_then(|it| it.split_once(')')) {
            (Piece::Variable(name), rest)
        } else if let Some(rest) = text.strip_prefix('$') {
            (Piece::Text("$"), rest.strip_prefix('$').unwrap_or(rest))
        } else if text.is_empty() {
            return None;
        } else {
            let (plain, rest) = text.split_at(text.find('$').unwrap_or(text.len()));
            (Piece::Text(plain), rest)
        };
        Some(piece)
    })
}
