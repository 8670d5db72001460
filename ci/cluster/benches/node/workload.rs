//! The pods that are measured, and how their volumes are seen from outside.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fmt, fs, thread};

use mountright_model::{CsiVolume, DriverName, VolumeHandle, layout};
use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};
use serde_json::json;

use crate::daemon::{Daemon, Program};
use crate::harness::{FOLDERS, Lab, Pod, PodSpec, read, text, until};
use crate::table::Samples;

/// How many requests are under way together.
const CLIENTS: usize = 16;
const POLL: Duration = Duration::from_micros(500);
const PATIENCE: Duration = Duration::from_secs(300);
/// A RuntimeClass whose handler no runtime has.
const NO_RUNTIME: &str = "none";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// A Secret, a ConfigMap and an emptyDir.
    Content,
    /// A claim on a local directory.
    Local,
    /// A claim that the strict driver stages and publishes.
    Csi,
}

/// Whether a kubelet can start the pods' containers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Containers {
    Run,
    NeverStart,
}

/// The objects of some pods. Each pod has its own, and they have its name.
pub(crate) struct Workload<'a> {
    lab: &'a Lab,
    pub(crate) kind: Kind,
    names: Vec<String>,
    /// What the Secrets and ConfigMaps hold.
    version: usize,
    pub(crate) containers: Containers,
}

/// When the first request of a batch was sent, and when the last was answered.
pub(crate) struct Span {
    pub(crate) began: Instant,
    pub(crate) ended: Instant,
}

/// Times until the volumes are on disk, and until they are gone.
#[derive(Default)]
pub(crate) struct Lives {
    pub(crate) set_up: Samples,
    pub(crate) teardown: Samples,
}

impl Kind {
    pub(crate) const ALL: [Self; 3] = [Self::Content, Self::Local, Self::Csi];
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Content => "3 volumes",
            Self::Local => "local",
            Self::Csi => "CSI",
        })
    }
}

/// Runs `work` in a new lab that has the driver, and no manager.
pub(crate) fn in_lab(work: impl FnOnce(&Lab)) {
    Lab::run(|lab| {
        let name = json!({"name": NO_RUNTIME});
        lab.api.create(&json!({"kind": "RuntimeClass", "metadata": name, "handler": NO_RUNTIME}));
        let daemon = Daemon::start(lab, Program::Mountright);
        lab.folder_driver();
        daemon.kill();
        work(lab);
    });
}

impl<'a> Workload<'a> {
    /// Makes all that `count` pods need, and returns once their claims are bound.
    pub(crate) fn new(lab: &'a Lab, kind: Kind, count: usize) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let first = MADE.fetch_add(count, Ordering::Relaxed);
        let names = (first..first + count).map(|number| format!("p{number}")).collect();
        let mut made = Self { lab, kind, names, version: 0, containers: Containers::NeverStart };
        for name in &made.names {
            match kind {
                Kind::Content => {
                    lab.create_secret(name);
                    lab.create_config_map(name);
                }
                Kind::Local => {
                    let folder = lab.data(&format!("local/{name}"));
                    fs::create_dir_all(&folder).unwrap();
                    lab.local_claim(name, &folder, json!({}));
                }
                Kind::Csi => lab.csi_claim(FOLDERS, name, json!({})),
            }
        }
        if kind == Kind::Content {
            made.change_content();
        } else {
            let phase = |name| lab.api.get("PersistentVolumeClaim", name)["status"]["phase"].take();
            made.names.iter().for_each(|it| until("it is bound", || phase(it) == "Bound"));
        }
        made
    }

    /// Deletes what [`Self::new`] made.
    pub(crate) fn discard(self) {
        let kinds = match self.kind {
            Kind::Content => ["Secret", "ConfigMap"],
            Kind::Local | Kind::Csi => ["PersistentVolumeClaim", "PersistentVolume"],
        };
        for name in &self.names {
            kinds.iter().for_each(|kind| self.lab.api.delete(kind, name));
        }
    }

    pub(crate) fn create_pods(&self) -> (Vec<Pod>, Span) {
        let (api, specs) = (&self.lab.api, self.names.iter().map(|name| self.spec(name)));
        together(&specs.collect::<Vec<_>>(), |spec| {
            let made = &api.create(&spec.0)["metadata"];
            Pod { name: text(&made["name"]).into(), uid: text(&made["uid"]).into() }
        })
    }

    /// Removes them without a grace period, which needs no agent.
    pub(crate) fn delete_pods(&self) -> Span {
        let api = &self.lab.api;
        together(&self.names, |name| api.remove_pod(name)).1
    }

    /// Creates the pods and deletes them, and times each from the moment that `from` picks.
    pub(crate) fn live(&self, from: fn(Span) -> Instant, lives: &mut Lives) -> Vec<Pod> {
        let (pods, span) = self.create_pods();
        lives.set_up.add_time(self.await_on_disk(&pods) - from(span));
        rest();
        let span = self.delete_pods();
        lives.teardown.add_time(self.await_gone(&pods) - from(span));
        rest();
        pods
    }

    /// Replaces `daemon`, and times how long its successor takes to have visited every volume. For
    /// that to show, each is made out of date while no manager runs.
    pub(crate) fn restart(
        &mut self,
        daemon: Daemon<'a>,
        program: Program,
        pods: &[Pod],
        times: &mut Samples,
    ) -> Daemon<'a> {
        assert!(self.kind == Kind::Content);
        daemon.kill();
        self.change_content();
        pods.iter().for_each(|pod| fs::remove_file(self.lab.path(&marker(pod))).unwrap());
        thread::sleep(Duration::from_secs(1));
        let began = Instant::now();
        let daemon = Daemon::spawn(self.lab, program);
        times.add_time(self.await_on_disk(pods) - began);
        daemon
    }

    pub(crate) fn await_on_disk(&self, pods: &[Pod]) -> Instant {
        let (root, content) = (self.lab.path(""), self.version.to_string());
        let holds_it = |volume: String| read(root.join(volume).join("key")) == content;
        await_each("is not on disk", pods, |pod| match self.kind {
            Kind::Content => {
                holds_it(pod.volume("secret", "s"))
                    && holds_it(pod.volume("configmap", "m"))
                    && root.join(marker(pod)).exists()
            }
            Kind::Local => is_mounted(&root.join(pod.volume("local-volume", &pod.name))),
            Kind::Csi => is_mounted(&root.join(pod.volume("csi", &pod.name)).join("mount")),
        })
    }

    /// Waits for the volumes' folders. The pod's own is left out: a kubelet sweeps only every 2 s.
    pub(crate) fn await_gone(&self, pods: &[Pod]) -> Instant {
        let root = self.lab.path("");
        // Looking at a mount point itself could make its unmounting fail.
        let is_gone = |volume: String| {
            let shelf = fs::read_dir(root.join(volume).parent().unwrap());
            shelf.into_iter().flatten().next().is_none()
        };
        await_each("is not gone", pods, |pod| match self.kind {
            Kind::Content => ["secret", "configmap", "empty-dir"]
                .iter()
                .all(|plugin| is_gone(pod.volume(plugin, "any"))),
            Kind::Local => is_gone(pod.volume("local-volume", &pod.name)),
            Kind::Csi => {
                is_gone(pod.volume("csi", &pod.name)) && !root.join(staging(&pod.name)).exists()
            }
        })
    }

    pub(crate) fn await_swept(&self, pods: &[Pod]) -> Instant {
        let root = self.lab.path("");
        await_each("has a folder", pods, |pod| !root.join(pod.dir()).exists())
    }

    fn spec(&self, name: &str) -> PodSpec {
        let pod = match self.kind {
            Kind::Content => PodSpec::new(name)
                .volume("s", json!({"secret": {"secretName": name}}))
                .volume("m", json!({"configMap": {"name": name}}))
                .volume("e", json!({"emptyDir": {}})),
            Kind::Local | Kind::Csi => PodSpec::new(name).claim(name),
        };
        match self.containers {
            Containers::Run => pod,
            Containers::NeverStart => pod.with(json!({"spec": {"runtimeClassName": NO_RUNTIME}})),
        }
    }

    fn change_content(&mut self) {
        self.version += 1;
        let (api, data) = (&self.lab.api, json!({"key": self.version.to_string()}));
        together(&self.names, |name| {
            api.patch("Secret", name, &json!({"stringData": data}));
            api.patch("ConfigMap", name, &json!({"data": data}));
        });
    }
}

/// What both managers write last when they set up an emptyDir.
fn marker(pod: &Pod) -> String {
    format!("{}/plugins/kubernetes.io~empty-dir/e/ready", pod.dir())
}

fn staging(handle: &str) -> PathBuf {
    let (driver, handle) = (DriverName::new(FOLDERS).unwrap(), VolumeHandle::new(handle).unwrap());
    layout::stage_dir(&CsiVolume { driver, handle }.stage_folder()).as_str().into()
}

fn is_mounted(path: &Path) -> bool {
    statx(CWD, path, AtFlags::empty(), StatxFlags::empty())
        .is_ok_and(|status| status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

/// From 100 to 200 ms, so that samples fall evenly across the kubelet's loops of 100 ms.
fn rest() {
    static RESTS: AtomicUsize = AtomicUsize::new(0);
    let millis = 100 + RESTS.fetch_add(1, Ordering::Relaxed) * 37 % 100;
    thread::sleep(Duration::from_millis(millis as u64));
}

/// Polls one pod at a time, so that watching costs no more with many.
fn await_each(complaint: &str, pods: &[Pod], is_done: impl Fn(&Pod) -> bool) -> Instant {
    let deadline = Instant::now() + PATIENCE;
    for pod in pods {
        while !is_done(pod) {
            assert!(Instant::now() < deadline, "after {PATIENCE:?}, {} {complaint}", pod.name);
            thread::sleep(POLL);
        }
    }
    Instant::now()
}

fn together<T: Sync, A: Send>(all: &[T], request: impl Fn(&T) -> A + Sync) -> (Vec<A>, Span) {
    let began = Instant::now();
    let answers = thread::scope(|scope| {
        let shares = all.chunks(all.len().div_ceil(CLIENTS));
        let request = &request;
        let serve =
            |share| scope.spawn(move || <[T]>::iter(share).map(request).collect::<Vec<_>>());
        let clients: Vec<_> = shares.map(serve).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    (answers, Span { began, ended: Instant::now() })
}
