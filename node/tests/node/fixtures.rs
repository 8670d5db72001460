//! Manifests and disks for the tests.

use std::fmt::Display;
use std::fs::File;
use std::sync::mpsc::{self, TryRecvError};
use std::thread;

use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};

use crate::sandbox::sh;

pub(crate) const MEMORY: &str = "emptyDir: {medium: Memory, sizeLimit: 1Mi}";

/// A pod whose UID is its name, with one container that mounts each `(name, source)`.
pub(crate) fn pod(name: &str, volumes: &[(&str, &str)]) -> String {
    let list =
        |item: fn(&(&str, &str)) -> String| volumes.iter().map(item).collect::<Vec<_>>().join(", ");
    let mounts = list(|(name, _)| format!("{{name: {name}, mountPath: /{name}}}"));
    let volumes = list(|(name, source)| format!("{{name: {name}, {source}}}"));
    format!(
        "---\napiVersion: v1\nkind: Pod\nmetadata: {{name: {name}, uid: {name}}}\nspec:\n  \
         containers: [{{name: app, image: app, volumeMounts: [{mounts}]}}]\n  volumes: [{volumes}]\n"
    )
}

/// A ConfigMap or a Secret.
pub(crate) fn object(kind: &str, name: &str, body: &str) -> String {
    format!("---\napiVersion: v1\nkind: {kind}\nmetadata: {{name: {name}}}\n{body}\n")
}

/// A local PersistentVolume and its claim, both called `name`.
pub(crate) fn local(name: &str, path: impl Display, filesystem: &str, options: &str) -> String {
    let volume = format!(
        "spec:\n  capacity: {{storage: 1Gi}}\n  accessModes: [ReadWriteOnce]\n  \
         local: {{path: '{path}', fsType: {filesystem}}}\n  mountOptions: [{options}]"
    );
    let claim = format!("spec: {{accessModes: [ReadWriteOnce], volumeName: {name}}}");
    object("PersistentVolume", name, &volume) + &object("PersistentVolumeClaim", name, &claim)
}

pub(crate) fn claim(name: &str) -> String {
    format!("persistentVolumeClaim: {{claimName: {name}}}")
}

/// The folder of a pod's volume, from the sandbox.
pub(crate) fn volume(pod: &str, plugin: &str, name: &str) -> String {
    format!("root/pods/{pod}/volumes/kubernetes.io~{plugin}/{name}")
}

/// A loop device that detaches itself once it is dropped and unmounted, however the test ends.
pub(crate) struct Loop {
    pub(crate) path: String,
    _held: File,
}

impl Loop {
    /// On a new sparse file `image` of `size`, as `truncate` spells it.
    pub(crate) fn blank(image: &str, size: &str) -> Self {
        sh(&format!("truncate -s {size} {image}"));
        Self::attach(image)
    }

    pub(crate) fn attach(image: &str) -> Self {
        let path = sh(&format!("losetup --find --show {image}"));
        let held = File::open(&path).unwrap();
        // On a device that is open, this only asks the kernel to detach it at the last close.
        sh(&format!("losetup --detach {path}"));
        Self { path, _held: held }
    }
}

/// A pod's manifest with `line` added to its `spec`.
pub(crate) fn with_spec(pod: &str, line: &str) -> String {
    format!("{pod}  {line}\n")
}

/// Runs `test` while a thread keeps exchanging two names. They end as they began.
pub(crate) fn while_swapping(one: &str, other: &str, test: impl FnOnce()) {
    let swap = || renameat2(AT_FDCWD, one, AT_FDCWD, other, RenameFlags::RENAME_EXCHANGE).unwrap();
    // Dropped however the test ends, which stops the thread.
    let (running, stopped) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            while stopped.try_recv() == Err(TryRecvError::Empty) {
                swap();
                swap();
            }
        });
        let _running = running;
        test();
    });
}
