//! The files that several commands read and write.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use mountright_model::manifests::decode_text;
use mountright_sim::{ManifestWorlds, World, provision};

use crate::Failure;
use crate::either::AnyWorld;

/// The built-in world of this name, or else the one in this file.
pub(crate) fn read_any_world(name: &Path) -> Result<AnyWorld, Failure> {
    let origin = name.to_string_lossy();
    match (World::built_in(&origin), provision::World::built_in(&origin)) {
        (Ok(world), _) => return Ok(AnyWorld::Node(world)),
        (_, Some(world)) => return Ok(AnyWorld::Provisioner(world)),
        (Err(unknown), _) if !name.exists() && name.extension().is_none() => {
            return Err(unknown.into());
        }
        (Err(_), None) => {}
    }
    let bytes = fs::read(name).map_err(|cause| format!("{origin}: {cause}"))?;
    let text = decode_text(&bytes).map_err(|cause| format!("{origin}: {cause}"))?;
    Ok(if provision::World::is_one(&text) {
        AnyWorld::Provisioner(provision::World::parse(&origin, &text)?)
    } else {
        AnyWorld::Node(World::parse(&origin, &text)?)
    })
}

/// The same, for a command that takes only a node's.
pub(crate) fn read_world(name: &Path) -> Result<World, Failure> {
    let AnyWorld::Node(world) = read_any_world(name)? else {
        return Err(format!("{}: only `check` takes a provisioner's world", name.display()).into());
    };
    Ok(world)
}

pub(crate) fn read_manifests(paths: &[PathBuf]) -> Result<ManifestWorlds, Failure> {
    let stdin = Path::new("-");
    if paths == [stdin] {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).map_err(|cause| format!("standard input: {cause}"))?;
        return Ok(ManifestWorlds::parse("standard input", &bytes)?);
    }
    Ok(ManifestWorlds::read(
        paths.iter().map(|path| if path == stdin { Path::new("/dev/stdin") } else { path }),
    )?)
}

/// Writes a scenario into `folder`, and returns its path. What was found is still to be reported if
/// that fails, so it is only a warning.
pub(crate) fn save(folder: &Path, stem: &str, text: &str) -> Option<String> {
    write_new(folder, stem, text).inspect_err(|cause| eprintln!("warning: not saved: {cause}")).ok()
}

/// A file that differs is never replaced.
fn write_new(folder: &Path, stem: &str, text: &str) -> Result<String, Failure> {
    fs::create_dir_all(folder).map_err(|cause| format!("{}: {cause}", folder.display()))?;
    let stem: String = stem.chars().take(240).collect();
    let names =
        (1..).map(|n| if n == 1 { format!("{stem}.yaml") } else { format!("{stem}.{n}.yaml") });
    let is_free =
        |path: &PathBuf| !path.exists() || fs::read(path).is_ok_and(|old| old == text.as_bytes());
    let path = names.map(|name| folder.join(name)).find(is_free).expect("there is no last number");
    fs::write(&path, text).map_err(|cause| format!("{}: {cause}", path.display()))?;
    Ok(path.display().to_string())
}
