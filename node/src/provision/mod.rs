//! `mountright-node provision`: runs the engine's provisioner against a cluster and a cloud.

mod calls;
mod driver;
mod objects;
mod patches;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::{io, process, thread};

use k8s_openapi::api::core::v1::{Namespace, PersistentVolume, PersistentVolumeClaim};
use mountright_engine::provision::{Config, Input, Topology};
use nix::sys::signal::Signal;

use self::calls::Peers;
use self::driver::{Driver, Message};
use crate::cluster::Kubeconfig;
use crate::cluster::api::{Api, Failure, Url};
use crate::cluster::events::Outbox;
use crate::cluster::follow::{Change, follow};
use crate::cluster::retry::{Retry, Role};
use crate::logging::{self, Stall};
use crate::openstack::Cloud;
use crate::process::{Exit, Format, host_name};
use crate::tasks::{Task, block_on};

pub(crate) const HELP: &str = "\
Example:
  mountright-node provision --kubeconfig /etc/mountright/provisioner.kubeconfig --os-cloud prod

Exit codes:
  0  stopped by a signal
  2  bad usage, or a kubeconfig or a clouds.yaml that cannot be used";

/// No cluster is without it, and it cannot be deleted. So its UID stands for the cluster.
const LASTING_NAMESPACE: &str = "kube-system";

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// Serve the claims of the API server that this file names.
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    kubeconfig: PathBuf,
    /// Make volumes in this cloud of clouds.yaml; `envvars` is the one that OS_* describe.
    #[arg(long, value_name = "NAME")]
    os_cloud: String,
    /// Name volumes NAME-dynamic-pvc-UID.
    #[arg(long, value_name = "NAME", default_value = "kubernetes")]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    cluster_name: String,
    /// Give PersistentVolumes no zone labels and no node affinity.
    #[arg(long)]
    ignore_volume_zone: bool,
    /// How log lines are written to stderr.
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
}

/// Why the provisioner could not begin or go on.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fatal {
    #[error("cannot use {} as a kubeconfig: {}", .0.display(), .1)]
    Kubeconfig(PathBuf, String),
    #[error("cannot use the cloud {0}: {1}")]
    Cloud(String, String),
    #[error("cannot start: {0}")]
    Start(#[from] io::Error),
    #[error("internal error: an operation has panicked")]
    Panic,
}

/// Runs until a signal ends the process.
pub(crate) fn run(options: Options) -> Result<Exit, Fatal> {
    logging::start(options.log_format, Stall::Wait);
    let unusable = |why| Fatal::Kubeconfig(options.kubeconfig.clone(), why);
    let kubeconfig = Kubeconfig::read(&options.kubeconfig).map_err(unusable)?;
    let cloud = Cloud::new(&options.os_cloud).map_err(|why| Fatal::Cloud(options.os_cloud, why))?;
    exit_on_signal()?;
    let api = Api::new(kubeconfig).map_err(unusable)?;

    let mut config = Config::new(&block_on(identify_cluster(&api)));
    config.cluster_name = options.cluster_name;
    if options.ignore_volume_zone {
        config.topology = Topology::Ignored;
    }
    tracing::info!(cluster = config.cluster_id, "provisioning");

    let (sender, messages) = mpsc::channel();
    let _watches = [
        watch::<PersistentVolumeClaim>(retry(&api, Role::Scout, "watch claims"), &sender, |it| {
            Input::Claim(objects::claim(it).into())
        }),
        watch::<PersistentVolume>(
            retry(&api, Role::Follower, "watch PersistentVolumes"),
            &sender,
            |it| Input::Volume(objects::volume(it).into()),
        ),
    ];
    let outbox = Outbox::start(api.clone(), host_name()?);
    Err(Driver::start(config, &Peers { api, cloud }, outbox, &sender)?.run(&messages))
}

/// It is safe to stop at any point. This must come before any other thread starts, so that each
/// inherits the signal mask.
fn exit_on_signal() -> io::Result<()> {
    let signals = Signal::SIGTERM | Signal::SIGINT;
    signals.thread_block()?;
    let wait = move || {
        let _ = signals.wait();
        process::exit(Exit::Fine as i32);
    };
    thread::Builder::new().spawn(wait).map(drop)
}

async fn identify_cluster(api: &Api) -> String {
    let url = Url::global::<Namespace>(LASTING_NAMESPACE);
    let read = || async {
        let uid = api.get::<Namespace>(&url).await?.metadata.uid.filter(|it| !it.is_empty());
        uid.ok_or_else(|| Failure::other("it has no UID".into()))
    };
    retry(api, Role::Scout, "read the namespace kube-system").insist(read).await
}

fn retry(api: &Api, role: Role, what: &'static str) -> Retry {
    let report = move |why: Option<String>| match why {
        Some(why) => tracing::warn!("cannot {what}: {why}"),
        None => tracing::info!("can {what} again"),
    };
    Retry::new(api.clone(), role, Box::new(report))
}

fn watch<K>(retry: Retry, sender: &Sender<Message>, input: fn(K) -> Input) -> Task
where
    K: kube::Resource<DynamicType = ()> + serde::de::DeserializeOwned + Send + 'static,
{
    let sender = sender.clone();
    let tell = move |change| {
        let objects = match change {
            Change::All(all) => all,
            Change::Put(one) | Change::Removed(one) => vec![*one],
        };
        for object in objects {
            let _ = sender.send(Message::Input(input(object)));
        }
    };
    Task::spawn(follow(Url::all::<K>(None), retry, tell))
}
