//! The command line.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use mountright_model::NodeName;

use crate::control::api::{Goal, MountsRequest, PodRef, Timeout, WaitRequest};
use crate::control::client::Client;
use crate::daemon::settings::{
    Allocatable, ClusterSettings, RecordSettings, Registration, RuntimeChoice,
};
use crate::daemon::{self, Exit, Format, Lifetime, Settings};
use crate::root::Foreign;

const EXAMPLES: &str = "\
Examples:
  Set up the volumes of the pods in ./pods, print where they are, and exit:
    mountright-node run --root-dir /var/lib/mountright --manifests ./pods --once

  Keep them in step with the folder until stopped:
    mountright-node run --root-dir /var/lib/mountright --manifests ./pods

Exit codes:
  0  fine
  1  a volume is not ready, or a teardown failed
  2  bad input or usage, or the root was refused";

const STATUS_HELP: &str = "\
Example:
  mountright-node status --root-dir /var/lib/mountright

Exit codes:
  0  all is well
  1  a volume is not ready or is out of date, or a teardown is unfinished
  2  bad usage, no daemon, or a bad manifest";

const WAIT_HELP: &str = "\
Examples:
  mountright-node wait web --root-dir /var/lib/mountright
  mountright-node wait default/web --gone --timeout 30s --root-dir /var/lib/mountright

Exit codes:
  0  the pod is ready, or with --gone, it is gone
  1  the time ran out, or the pod was deleted before it was ready
  2  bad usage, an ambiguous name, or no daemon";

const MOUNTS_HELP: &str = "\
Example:
  mountright-node mounts web app --env POD_IP=10.0.0.7 --json --root-dir /var/lib/mountright

Exit codes:
  0  fine
  1  the pod is not ready, or a subPath or a device cannot be prepared
  2  bad usage, no such pod or container, a missing or bad variable, or no daemon";

const HOLD_HELP: &str = "\
Example:
  mountright-node hold web --root-dir /var/lib/mountright

Exit codes:
  0  the pod is held
  1  the pod is not ready, or the hold cannot be recorded
  2  bad usage, no such pod, or no daemon";

const RELEASE_HELP: &str = "\
Example:
  mountright-node release web --root-dir /var/lib/mountright

Exit codes:
  0  the pod is not held, whether or not it was
  1  the hold's record cannot be removed
  2  bad usage, an ambiguous name, or no daemon";

/// A Kubernetes node volume manager.
#[derive(Debug, Parser)]
#[command(name = "mountright-node", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Set up the volumes of the pods in a folder of manifests, and tear down those of pods that
    /// have left it.
    #[command(after_help = EXAMPLES)]
    Run(Run),
    /// Show each pod's volumes and, for any that is not ready, what it waits for and its last error.
    #[command(after_help = STATUS_HELP)]
    Status(Daemon),
    /// Wait until a pod is ready, or gone. A pod that is not listed yet is waited for.
    #[command(after_help = WAIT_HELP)]
    Wait(Wait),
    /// Prepare a container's subPaths, and print its OCI mounts, devices and groups.
    #[command(after_help = MOUNTS_HELP)]
    Mounts(Mounts),
    /// Count a ready pod as running, so that its volumes stay until a release or a reboot.
    #[command(after_help = HOLD_HELP)]
    Hold(Target),
    /// End a pod's hold, even if its manifest is gone.
    #[command(after_help = RELEASE_HELP)]
    Release(Target),
}

#[derive(Debug, Args)]
struct Daemon {
    /// The root of the daemon to ask.
    #[arg(long, value_name = "DIR")]
    root_dir: PathBuf,
    /// Print JSON, also for a failure.
    #[arg(long)]
    json: bool,
}

#[derive(Debug, Args)]
struct Target {
    /// The pod's `name`, `namespace/name` or UID.
    #[arg(value_parser = PodRef::new)]
    pod: PodRef,
    #[command(flatten)]
    daemon: Daemon,
}

#[derive(Debug, Args)]
struct Wait {
    #[command(flatten)]
    target: Target,
    /// Wait until the pod is not listed and its volumes are torn down.
    #[arg(long)]
    gone: bool,
    /// How long to wait.
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    #[arg(value_parser = humantime::parse_duration)]
    timeout: Duration,
}

#[derive(Debug, Args)]
struct Mounts {
    #[command(flatten)]
    target: Target,
    /// The container's name. Init and ephemeral containers count.
    container: String,
    /// A variable for subPathExpr, which overrides the pod's own. May be repeated.
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// How long to wait for the subPaths.
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    #[arg(value_parser = humantime::parse_duration)]
    timeout: Duration,
}

#[derive(Debug, Args)]
struct Run {
    /// The directory that holds the volumes. It is made if missing.
    #[arg(long, value_name = "DIR")]
    root_dir: PathBuf,
    /// The folder of YAML and JSON manifests.
    #[arg(long, value_name = "DIR", required_unless_present = "kubeconfig")]
    manifests: Option<PathBuf>,
    /// Take pods from the API server that this file names, as the node's own identity.
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Create the Node if it does not exist, with its volumes attached by the controller.
    #[arg(long, requires = "kubeconfig")]
    register_node: bool,
    /// The container runtime's CRI socket, which is asked whether a pod has stopped.
    #[arg(long, value_name = "SOCKET", conflicts_with = "no_runtime")]
    runtime_endpoint: Option<PathBuf>,
    /// Write the engine's events and effects to this file, for `mountright replay`.
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// This node's name. A PersistentVolume's node affinity is checked only if it is given.
    #[arg(long, value_name = "NAME", value_parser = NodeName::new)]
    node_name: Option<NodeName>,
    /// Vouch that no container runs, so that the pods that a kubelet left may be torn down.
    #[arg(long)]
    no_runtime: bool,
    /// Do all that can be done now, print each pod's volumes, and exit.
    #[arg(long)]
    once: bool,
    /// How long --once waits before it gives up on calls that have not returned.
    #[arg(long, value_name = "DURATION", default_value = "2m", requires = "once")]
    #[arg(value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Manage a root that is not empty and that mountright did not make.
    #[arg(long)]
    take_over: bool,
    /// Print JSON. Without --once, print one line whenever the status changes.
    #[arg(long)]
    json: bool,
}

impl Cli {
    /// Runs the command. It sets the process's umask, signal mask and logger, so it must be called
    /// once, before any thread is started.
    pub fn run(self) -> ExitCode {
        let logger = tracing_subscriber::fmt().with_writer(io::stderr).with_target(false);
        // Complaining about a closed stderr, on stderr, would panic.
        logger.with_ansi(io::stderr().is_terminal()).log_internal_errors(false).init();
        ExitCode::from(self.command.run() as u8)
    }
}

impl Command {
    fn run(self) -> Exit {
        match self {
            Self::Run(run) => daemon::run(run.into()).unwrap_or_else(|error| {
                tracing::error!("{error}");
                Exit::BadInput
            }),
            Self::Status(daemon) => daemon.client().status(),
            Self::Wait(Wait { target: Target { pod, daemon }, gone, timeout }) => {
                let until = if gone { Goal::Gone } else { Goal::Ready };
                daemon.client().wait(&WaitRequest { pod, until, timeout: Timeout(timeout) })
            }
            Self::Mounts(Mounts { target: Target { pod, daemon }, container, env, timeout }) => {
                let (env, timeout) = (env.into_iter().collect(), Timeout(timeout));
                daemon.client().mounts(&MountsRequest { pod, container, env, timeout })
            }
            Self::Hold(Target { pod, daemon }) => daemon.client().hold(pod),
            Self::Release(Target { pod, daemon }) => daemon.client().release(pod),
        }
    }
}

impl Daemon {
    fn client(self) -> Client {
        Client { root: self.root_dir, format: if self.json { Format::Json } else { Format::Text } }
    }
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it must be NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

impl From<Run> for Settings {
    fn from(run: Run) -> Self {
        Self {
            root: run.root_dir,
            manifests: run.manifests,
            node_name: run.node_name,
            cluster: run.kubeconfig.map(|kubeconfig| ClusterSettings {
                kubeconfig,
                registration: if run.register_node {
                    Registration::ByUs
                } else {
                    Registration::ByAgent
                },
            }),
            runtime: match run.runtime_endpoint {
                Some(socket) => RuntimeChoice::Endpoint(socket),
                None if run.no_runtime => RuntimeChoice::VouchedAbsent,
                None => RuntimeChoice::Unknown,
            },
            selinux: mountright_engine::Selinux::Off,
            allocatable: Allocatable::default(),
            record: run.record.map(|file| RecordSettings { file, limit: 64 << 20 }),
            foreign: if run.take_over { Foreign::TakeOver } else { Foreign::Refuse },
            lifetime: if run.once { Lifetime::Once(run.timeout) } else { Lifetime::UntilStopped },
            format: if run.json { Format::Json } else { Format::Text },
        }
    }
}
