//! `mountright-node run`: claims the root, starts the threads, and hands over to the main loop.

mod agenda;
mod desk;
mod driver;
mod events;
mod journal;
mod meter;
mod monitor;
mod mounts;
mod printer;
mod roster;
mod server;
pub(crate) mod service;
pub(crate) mod settings;
mod sharing;
mod signals;
pub(crate) mod sources;
pub(crate) mod status;
mod survey;
pub(crate) mod timers;
mod workers;

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use mountright_engine::{Attacher, Config, Report, Subject};
use mountright_model::{InstanceId, PodUid, SourceId};
use nix::sys::signal::Signal;
use nix::sys::stat::{Mode, umask};

use self::desk::Question;
use self::driver::Driver;
use self::server::Server;
use self::settings::{CloudSettings, RecordSettings, RuntimeChoice};
pub(crate) use self::settings::{Lifetime, Settings};
use self::sources::{Chosen, Surroundings};
pub(crate) use self::status::Status;
use self::workers::Workers;
use crate::control::socket;
use crate::cri::Cri;
use crate::csi::{self, Drivers};
use crate::holds::{HoldRecords, Holds};
use crate::host::{ByIdDir, Instance, Peers};
use crate::openstack::{self, Cloud};
use crate::process::{Exit, host_name, raise_descriptor_limit};
use crate::recorder::Recorder;
use crate::root::{self, Refusal, Root};
use crate::source::Update;
use crate::{Host, Objects, Runtime, procfs};

const KUBELET_PROBE_PERIOD: Duration = Duration::from_secs(2);
const LISTEN_RETRY_PERIOD: Duration = Duration::from_millis(500);

/// Why the run could not begin or go on.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fatal {
    #[error("refusing the root {}: {}", .0.display(), .1)]
    Root(PathBuf, Refusal),
    #[error("cannot use {} for manifests: {}", .0.display(), .1)]
    Manifests(PathBuf, io::Error),
    #[error("cannot use {} as a kubeconfig: {}", .0.display(), .1)]
    Kubeconfig(PathBuf, String),
    #[error("cannot use the cloud {0}: {1}")]
    Cloud(String, String),
    #[error("cannot record to {}: {}", .0.display(), .1)]
    Record(PathBuf, io::Error),
    #[error("cannot read the holds: {0}")]
    Holds(io::Error),
    #[error("cannot listen on the control socket: {0}")]
    Listen(io::Error),
    #[error("cannot start: {0}")]
    Start(#[from] io::Error),
    #[error("internal error: the thread that {0} has panicked")]
    Panic(&'static str),
}

/// What the other threads tell the main loop.
enum Message {
    Source(Update),
    Finished(Subject, Report),
    Question(Question),
    /// This pod is no longer held.
    Released(PodUid),
    /// The API server or a driver is back, so what failed for want of it need not wait.
    PeerReturned,
    Signal(Signal),
    Fatal(Fatal),
}

pub(crate) fn run(settings: Settings) -> Result<Exit, Fatal> {
    // With no umask a directory is born with its mode, so no crash can leave it with another.
    umask(Mode::empty());
    raise_descriptor_limit();
    let sources = Chosen::check(&settings)?;
    let mut config = Config::new(settings.node_name.clone().map_or_else(host_name, Ok)?);
    sources.declare(&mut config);
    let cloud = settings.cloud.as_ref().map(|it| open_cloud(it, &settings)).transpose()?;
    config.attacher = if cloud.is_some() { Attacher::Node } else { Attacher::Controller };
    config.selinux = settings.selinux;
    let root = Root::claim(&settings.root, settings.foreign)
        .map_err(|refusal| Fatal::Root(settings.root.clone(), refusal))?;
    let mut records = HoldRecords::open(&root.dir, procfs::boot_id()?).map_err(Fatal::Holds)?;
    let holds = records.load().map_err(Fatal::Holds)?;
    if settings.lifetime == Lifetime::UntilStopped {
        let names: Vec<_> = config.sources.iter().map(SourceId::as_str).collect();
        tracing::info!("managing {} for the pods of {}", root.path.display(), names.join(" and "));
        if settings.cluster.is_some() && matches!(settings.runtime, RuntimeChoice::Unknown) {
            tracing::warn!(
                "without --runtime-endpoint, a pod that is not held loses its volumes as soon as \
                 it is marked for deletion, while its containers may still run"
            );
        }
    }

    let (sender, inbox) = mpsc::channel();
    // First, so that every later thread inherits the signal mask.
    signals::listen(&sender, settings.lifetime)?;
    watch_for_kubelet(&sender, root.dir.try_clone()?, root.path.clone())?;
    let _socket = match settings.lifetime {
        Lifetime::UntilStopped => Some(serve_api(&sender, &root.dir, holds.clone(), records)?),
        Lifetime::Once(_) => None,
    };
    let objects = Objects::default();
    let drivers = Drivers::new(root.path.clone(), objects.clone());
    let watch_drivers = csi::watch(drivers.clone(), settings.lifetime.into(), on_return(&sender));
    spawn(&sender, "watches for CSI drivers", |_| watch_drivers())?;
    let surroundings = Surroundings {
        settings: &settings,
        root: &root,
        node: &config.node,
        objects: &objects,
        drivers: &drivers,
    };
    let cluster = sources.start(&surroundings, &sender)?;

    let record = |it: &RecordSettings| {
        Recorder::open(it, &config).map_err(|error| Fatal::Record(it.file.clone(), error))
    };
    let recorder = settings.record.as_ref().map(record).transpose()?.unwrap_or_default();
    let (runtime, cri) = match &settings.runtime {
        RuntimeChoice::VouchedAbsent => (Runtime::VouchedAbsent, None),
        RuntimeChoice::Unknown => (Runtime::Unknown, None),
        RuntimeChoice::Endpoint(socket) => (Runtime::Unknown, Some(Cri::new(socket.clone()))),
    };
    let instance = cloud.map(|(cloud, id)| Instance::new(cloud, id, cluster.clone()));
    let by_id =
        settings.cloud.as_ref().and_then(|it| it.by_id_dir.as_ref()).map(std::path::absolute);
    let by_id = by_id.transpose()?.map(ByIdDir).unwrap_or_default();
    let peers = Peers { drivers, cluster, runtime: cri, instance, by_id, kubelet: None };
    let host = Host::new(root.dir, objects, runtime).with_holds(holds.clone()).with_peers(peers);
    Driver::start(config, Workers::new(host, sender, recorder), holds, root.path, &settings)
        .run(&inbox)
}

/// Makes no request. The instance is left open only if the Node may yet name it.
fn open_cloud(
    given: &CloudSettings,
    settings: &Settings,
) -> Result<(Cloud, Option<InstanceId>), Fatal> {
    let refuse = |why| Fatal::Cloud(given.name.clone(), why);
    let cloud = Cloud::new(&given.name).map_err(refuse)?;
    let instance = match (&given.instance, &settings.cluster) {
        (None, None) => Some(openstack::instance_of_machine().map_err(refuse)?),
        (instance, _) => instance.clone(),
    };
    Ok((cloud, instance))
}

fn watch_for_kubelet(sender: &Sender<Message>, dir: File, path: PathBuf) -> io::Result<()> {
    spawn(sender, "looks for a kubelet", move |sender| {
        // A probe that merely fails, as for want of a descriptor, is no reason to stop.
        while !matches!(root::check_for_kubelet(&dir), Err(Refusal::Kubelet)) {
            thread::sleep(KUBELET_PROBE_PERIOD);
        }
        let _ = sender.send(Message::Fatal(Fatal::Root(path, Refusal::Kubelet)));
    })
}

fn serve_api(
    sender: &Sender<Message>,
    root: &File,
    holds: Holds,
    records: HoldRecords,
) -> Result<socket::Name, Fatal> {
    let (name, dir) = (socket::Name::new(root).map_err(Fatal::Listen)?, root.try_clone()?);
    let mut attempt = match socket::listen(root) {
        // Only our own teardowns may be able to make room.
        Err(error) if root::is_full(&error) => {
            tracing::warn!("the control socket must wait for room in the root: {error}");
            Err(error)
        }
        result => Ok(result.map_err(Fatal::Listen)?),
    };
    spawn(sender, "serves the control API", move |sender| {
        while attempt.as_ref().is_err_and(root::is_full) {
            thread::sleep(LISTEN_RETRY_PERIOD);
            attempt = socket::listen(&dir);
        }
        match attempt {
            Ok(listener) => Server::new(sender.clone(), holds, records).run(&listener),
            Err(error) => drop(sender.send(Message::Fatal(Fatal::Listen(error)))),
        }
    })?;
    Ok(name)
}

fn on_return(sender: &Sender<Message>) -> Arc<dyn Fn() + Send + Sync> {
    let sender = sender.clone();
    Arc::new(move || drop(sender.send(Message::PeerReturned)))
}

/// Starts a thread that the run cannot do without. A send fails only once the run has ended.
fn spawn(
    sender: &Sender<Message>,
    duty: &'static str,
    work: impl FnOnce(&Sender<Message>) + Send + 'static,
) -> io::Result<()> {
    let sender = sender.clone();
    let supervised = move || {
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&sender))).is_err() {
            let _ = sender.send(Message::Fatal(Fatal::Panic(duty)));
        }
    };
    thread::Builder::new().spawn(supervised).map(drop)
}
