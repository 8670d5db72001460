//! The command line.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use mountright_model::NodeName;

use crate::Runtime;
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
}

#[derive(Debug, Args)]
struct Run {
    /// The directory that holds the volumes. It is made if missing.
    #[arg(long, value_name = "DIR")]
    root_dir: PathBuf,
    /// The folder of YAML and JSON manifests.
    #[arg(long, value_name = "DIR")]
    manifests: PathBuf,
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
        let Command::Run(run) = self.command;
        let exit = daemon::run(run.into()).unwrap_or_else(|error| {
            tracing::error!("{error}");
            Exit::BadInput
        });
        ExitCode::from(exit as u8)
    }
}

impl From<Run> for Settings {
    fn from(run: Run) -> Self {
        Self {
            root: run.root_dir,
            manifests: run.manifests,
            node_name: run.node_name,
            runtime: if run.no_runtime { Runtime::VouchedAbsent } else { Runtime::Unknown },
            foreign: if run.take_over { Foreign::TakeOver } else { Foreign::Refuse },
            lifetime: if run.once { Lifetime::Once(run.timeout) } else { Lifetime::UntilStopped },
            format: if run.json { Format::Json } else { Format::Text },
        }
    }
}
