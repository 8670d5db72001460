//! The command line.

mod help;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::config::Options;
use crate::control::api::{Goal, MountsRequest, PodRef, Timeout, WaitRequest};
use crate::control::client::Client;
use crate::daemon::{Lifetime, service};
use crate::heap;
use crate::logging::{self, Stall};
use crate::process::{self, Exit, Format};
use crate::{doctor, provision};

/// A Kubernetes node volume manager.
#[derive(Debug, Parser)]
#[command(name = "mountright-node", version, after_help = help::RUN)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Set up the volumes of the pods of an API server or a folder of manifests, and tear down those
    /// of pods that have gone.
    #[command(after_help = help::RUN)]
    Run(Box<Options>),
    /// Show each pod's volumes and, for any that is not ready, what it waits for and its last error.
    #[command(after_help = help::STATUS)]
    Status(Daemon),
    /// Wait until a pod is ready, or gone. A pod that is not listed yet is waited for.
    #[command(after_help = help::WAIT)]
    Wait(Wait),
    /// Prepare a container's subPaths, and print its OCI mounts, devices and groups.
    #[command(after_help = help::MOUNTS)]
    Mounts(Mounts),
    /// Count a ready pod as running, so that its volumes stay until a release or a reboot.
    #[command(after_help = help::HOLD)]
    Hold(Target),
    /// End a pod's hold, even if it is no longer listed.
    #[command(after_help = help::RELEASE)]
    Release(Target),
    /// List what is wrong on a kubelet's root, or our own. It changes nothing.
    #[command(after_help = doctor::INSPECT_HELP)]
    Inspect(doctor::Options),
    /// Print a plan to remove what no pod wants from a kubelet's root, and with --apply carry it out.
    #[command(after_help = doctor::CLEAN_HELP)]
    Clean(doctor::CleanOptions),
    /// Write a root's state as a world, for `mountright check` or a bug report. It changes nothing.
    #[command(after_help = doctor::CAPTURE_HELP)]
    Capture(doctor::CaptureOptions),
    /// Create, extend and delete Cinder volumes for the claims of `mountright/cinder` classes.
    #[command(after_help = provision::HELP)]
    Provision(provision::Options),
    /// Print a script that completes this command in a shell.
    #[command(after_help = help::COMPLETIONS)]
    Completions {
        /// The shell that will read it.
        shell: Shell,
    },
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

impl Cli {
    /// Runs the command. It sets the process's umask, signal mask, heap and logger, so it must be called
    /// once, before any thread is started.
    pub fn run(self) -> ExitCode {
        heap::unify();
        ExitCode::from(self.command.run() as u8)
    }
}

impl Command {
    fn run(self) -> Exit {
        match self {
            Self::Run(options) => run(*options),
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
            Self::Inspect(options) => doctor::inspect(&options).unwrap_or_else(refuse),
            Self::Clean(options) => doctor::clean(&options).unwrap_or_else(refuse),
            Self::Capture(options) => doctor::capture(&options).unwrap_or_else(refuse),
            Self::Provision(options) => provision::run(options).unwrap_or_else(refuse),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "mountright-node", &mut script);
                // For bash, clap_complete spells a name with a hyphen in two ways that never match.
                let script = String::from_utf8_lossy(&script);
                process::print(&script.replace("mountright__subcmd__node", "mountright__node"));
                Exit::Fine
            }
        }
    }
}

fn run(options: Options) -> Exit {
    let format = options.log_format();
    let settings = options.settle();
    let _flush = match &settings {
        Ok(it) if it.lifetime == Lifetime::UntilStopped => {
            logging::start(it.log_format, Stall::Queue)
        }
        Ok(it) => logging::start(it.log_format, Stall::Wait),
        Err(_) => logging::start(format, Stall::Wait),
    };
    match settings {
        Ok(settings) => service::run(&settings).unwrap_or_else(refuse),
        Err(error) => refuse(error),
    }
}

fn refuse(error: impl std::error::Error) -> Exit {
    tracing::error!("{error}");
    Exit::BadInput
}

impl Daemon {
    fn client(self) -> Client {
        logging::start(Format::Text, Stall::Wait);
        Client { root: self.root_dir, format: if self.json { Format::Json } else { Format::Text } }
    }
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it must be NAME=VALUE")?;
    Ok((name.into(), value.into()))
}
