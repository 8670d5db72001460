//! The kinds of volume: how a manifest asks for each, and what it must come to on the machine.

use std::collections::BTreeMap;
use std::path::Path;

use crate::fixtures::{MEMORY, claim, object, volume};

pub(super) const STAGES: &str = "root/plugins/kubernetes.io/local-volume/mounts";
pub(super) const BLOCK_MAPS: &str = "root/plugins/kubernetes.io~local-volume/volumeDevices";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    EmptyDir,
    Memory,
    HostPath,
    ConfigMap,
    Secret,
    Downward,
    Projected,
    Nfs,
    LocalDir,
    Ext4,
    Xfs,
    Block,
}

use Kind::*;

impl Kind {
    pub(super) const ALL: [Self; 12] = [
        EmptyDir, Memory, HostPath, ConfigMap, Secret, Downward, Projected, Nfs, LocalDir, Ext4,
        Xfs, Block,
    ];

    /// The name of the volume, and of its claim and PersistentVolume.
    pub(super) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(super) fn has_versions(self) -> bool {
        matches!(self, ConfigMap | Secret | Downward | Projected)
    }

    /// Whether its data outlives its pods.
    pub(super) fn is_persistent(self) -> bool {
        matches!(self, HostPath | Nfs | LocalDir | Ext4 | Xfs | Block)
    }

    /// Whether it is a mount in its pod's folder.
    pub(super) fn is_mounted(self) -> bool {
        !matches!(self, EmptyDir | HostPath | ConfigMap | Block)
    }

    /// The size of its disk in MiB, if it has one.
    pub(super) fn disk_size(self) -> Option<u64> {
        let sizes = [(Ext4, 4), (Xfs, 300), (Block, 1)];
        sizes.iter().find(|(kind, _)| *kind == self).map(|(_, size)| *size)
    }

    /// Where its data is with no pod, if that is a directory.
    pub(super) fn home(self) -> Option<&'static str> {
        let homes = [(HostPath, "host/path"), (LocalDir, "host/local"), (Nfs, "export")];
        homes.iter().find(|(kind, _)| *kind == self).map(|(_, home)| *home)
    }

    /// What a container of `pod` is given.
    pub(super) fn path(self, pod: &str) -> String {
        let plugin = match self {
            HostPath => return self.home().unwrap().into(),
            Block => {
                return format!("root/pods/{pod}/volumeDevices/kubernetes.io~local-volume/block");
            }
            EmptyDir | Memory => "empty-dir",
            ConfigMap => "configmap",
            Secret => "secret",
            Downward => "downward-api",
            Projected => "projected",
            Nfs => "nfs",
            LocalDir | Ext4 | Xfs => "local-volume",
        };
        volume(pod, plugin, &self.name())
    }

    /// The part of it that each pod mounts as a subPath.
    pub(super) fn part(self) -> &'static str {
        if self.has_versions() { "a" } else { "part/below" }
    }

    pub(super) fn source(self, sandbox: &Path) -> String {
        let label = |path| {
            format!(r#"{{path: {path}, fieldRef: {{fieldPath: "metadata.labels['version']"}}}}"#)
        };
        match self {
            EmptyDir => "emptyDir: {}".into(),
            Memory => MEMORY.into(),
            HostPath => {
                let path = sandbox.join(self.home().unwrap());
                format!("hostPath: {{path: '{}', type: DirectoryOrCreate}}", path.display())
            }
            ConfigMap => "configMap: {name: settings}".into(),
            Secret => "secret: {secretName: settings}".into(),
            Downward => format!("downwardAPI: {{items: [{}, {}]}}", label("a"), label("b")),
            Projected => "projected: {sources: [{configMap: {name: settings}}, \
                          {secret: {name: settings, items: [{key: a, path: nested/c}]}}]}"
                .into(),
            Nfs => "nfs: {server: files.invalid, path: /export}".into(),
            LocalDir | Ext4 | Xfs | Block => claim(&self.name()),
        }
    }

    /// The files of one version. Each holds the version's name.
    pub(super) fn files(self, version: &str) -> BTreeMap<String, String> {
        let mut names = vec!["a".to_owned(), "b".to_owned()];
        names.extend((self != Downward).then(|| format!("only-{version}")));
        names.extend((self == Projected).then(|| "nested/c".to_owned()));
        names.into_iter().map(|name| (name, version.to_owned())).collect()
    }
}

/// The ConfigMap and the Secret, whose keys differ from one version to the next.
pub(super) fn settings(version: &str) -> String {
    let data = format!("{{a: {version}, b: {version}, only-{version}: {version}}}");
    object("ConfigMap", "settings", &format!("data: {data}"))
        + &object("Secret", "settings", &format!("stringData: {data}"))
}
