//! From the simulation's paths, disks and sizes to the real ones, and back.

use std::path::PathBuf;

use mountright_model::{Anchor, Disk, Effect, MountSpec, Outcome, Path, Store};

use super::Real;

/// Where `path` is in a directory that holds both anchors.
pub(super) fn within(node: &std::path::Path, path: &Path) -> PathBuf {
    let anchor = if path.anchor() == Anchor::Root { "root" } else { "host" };
    path.components().fold(node.join(anchor), |dir, name| dir.join(name))
}

/// The reverse of [`within`].
pub(super) fn anchored(node: &std::path::Path, real: &std::path::Path) -> Option<Path> {
    let rest = |anchor| real.strip_prefix(node.join(anchor)).ok()?.to_str();
    let text = rest("root").map(String::from).or_else(|| Some(format!("/{}", rest("host")?)))?;
    Path::parse(&text).ok()
}

impl Real<'_> {
    pub(crate) fn path(&self, path: &Path) -> PathBuf {
        within(&self.dir.join("node"), path)
    }

    pub(super) fn simulated_path(&self, real: &std::path::Path) -> Path {
        let path = anchored(&self.dir.join("node"), real);
        path.unwrap_or_else(|| panic!("{real:?} is not on the node"))
    }

    pub(super) fn to_real(&self, effect: &Effect) -> Effect {
        let mut effect = effect.clone();
        for path in paths_of(&mut effect) {
            if path.anchor() == Anchor::Host {
                *path = Path::host(self.path(path).to_str().unwrap()).unwrap();
            }
        }
        if let Effect::MountDisk { disk, filesystem, .. }
        | Effect::FormatDisk { disk, filesystem, .. } = &mut effect
        {
            *filesystem = self.disks.real_type(&disk.id, filesystem);
        }
        if let Effect::FormatDisk { disk, expected, .. } = &mut effect {
            *expected = self.disks.real_content(&disk.id, expected);
        }
        if let Effect::MountDisk { disk, .. }
        | Effect::FormatDisk { disk, .. }
        | Effect::CheckFilesystem(disk) = &mut effect
        {
            disk.id = self.disks.real_id(&disk.id);
        }
        if let Effect::MeasureFilesystem(disk) | Effect::GrowFilesystem(disk) = &mut effect
            && let Some(id) = self.disks.at(disk.device.as_str().as_ref())
        {
            disk.filesystem = self.disks.real_type(&id, &disk.filesystem);
        }
        effect
    }

    pub(super) fn to_simulated(&self, effect: &Effect, outcome: Outcome) -> Outcome {
        let back = |path: Path| match path.anchor() {
            Anchor::Root => path,
            Anchor::Host => self.simulated_path(path.as_str().as_ref()),
        };
        match (effect, outcome) {
            (_, Outcome::StoppedAtMount(path)) => Outcome::StoppedAtMount(back(path)),
            (_, Outcome::Paths(paths)) => {
                // The contract leaves their order open.
                let mut paths: Vec<_> = paths.into_iter().map(back).collect();
                paths.sort();
                Outcome::Paths(paths)
            }
            (_, outcome) => self.disks.to_simulated(outcome),
        }
    }
}

/// Every path in `effect`. One that is not known here never reaches the interpreter.
#[expect(clippy::wildcard_enum_match_arm, reason = "all others are refused alike")]
fn paths_of(effect: &mut Effect) -> Vec<&mut Path> {
    use Effect as E;
    match effect {
        E::Stat(path)
        | E::ListDir(path)
        | E::ReadLink(path)
        | E::ReadRecord(path, _)
        | E::MakeDirs(path, _)
        | E::MakeFile(path, _)
        | E::WriteRecord(path, _)
        | E::Sync(path)
        | E::Symlink(path, _)
        | E::RemoveFile(path)
        | E::RemoveDir(path)
        | E::RemoveTree(path, ..)
        | E::Quarantine(path)
        | E::MakeVersionDir(path)
        | E::WritePayload(path, _)
        | E::ComparePayload(path, _)
        | E::ListMounts(path)
        | E::MountMemory(path, _)
        | E::Unmount(path)
        | E::UnmountRemote(path)
        | E::ForceUnmount(path)
        | E::InspectGroup(path, _)
        | E::GrantGroup(path, _)
        | E::ResolveDevice(path)
        | E::PinDevice(path)
        | E::UnpinDevice(path)
        | E::ProbeDisk(path)
        | E::FormatDisk { disk: Disk { device: path, .. }, .. }
        | E::CheckFilesystem(Disk { device: path, .. }) => vec![path],
        E::Rename { from, to }
        | E::Bind { source: from, target: to }
        | E::MountDisk { disk: Disk { device: from, .. }, target: to, .. }
        | E::BindSubPath { volume: from, target: to, .. }
        | E::LinkDevice { device: from, link: to }
        | E::BindDevice { device: from, target: to } => vec![from, to],
        E::MeasureFilesystem(disk) | E::GrowFilesystem(disk) => {
            vec![&mut disk.device, &mut disk.target]
        }
        E::InspectMount(MountSpec { store, target, .. })
        | E::Remount(MountSpec { store, target, .. }) => match store {
            Store::Memory | Store::Nfs(_) => vec![target],
            Store::Directory(it) | Store::Disk(it) | Store::Device(it) | Store::Part(it, _) => {
                vec![it, target]
            }
            other => panic!("the paths of {other:?} are not known"),
        },
        other => panic!("these tests may not {other}"),
    }
}
