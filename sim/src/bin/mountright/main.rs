//! `mountright`: checks the volume manager's engine, and replays what it finds.

mod check;
mod either;
mod explore;
mod files;
mod list;
mod output;
mod progress;
mod replay;
mod simulate;

use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{CommandFactory, Parser, Subcommand};
use mountright_sim::{Demonstration, Guard};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Model-checks a Kubernetes node volume manager through crashes, timeouts and API lag.
#[derive(Parser)]
#[command(
    name = "mountright",
    version,
    after_help = "\
Example:
  mountright check

Exit codes: 0 fine, 1 a violation, 2 bad input or usage, 3 search incomplete."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Search worlds, or your own manifests, exhaustively
    #[command(after_help = "\
Examples:
  mountright check
  mountright check -f my-app.yaml
  mountright check -f my-app.yaml --profile kubelet
  mountright check captured-node.yaml
  mountright check csi-attached --without scan-staged-volumes")]
    Check(check::Arguments),
    /// Make seeded random runs of large worlds, or of your own manifests
    #[command(after_help = "\
Examples:
  mountright simulate --duration 10m
  mountright simulate -f my-app.yaml --runs 500
  mountright simulate --runs 100000 --shard 0/4 --json > shard-0.json")]
    Simulate(simulate::Arguments),
    /// Join the reports of a simulation's shards
    #[command(after_help = "Example:\n  mountright merge shard-*.json")]
    Merge(simulate::MergeArguments),
    /// List the built-in worlds
    #[command(after_help = "Example:\n  mountright worlds --json")]
    Worlds(list::Arguments),
    /// List the guards, and what breaks without each
    #[command(after_help = "Example:\n  mountright guards --json")]
    Guards(list::Arguments),
    /// Play scenarios as stories, or hold the engine to a node's recording
    #[command(after_help = "\
Examples:
  mountright replay scenarios/scan-staged-volumes.yaml
  mountright replay scenarios/scan-staged-volumes.yaml --all-guards
  mountright replay scenarios/scan-staged-volumes.yaml --html replay.html
  mountright replay captured-node.yaml
  mountright replay node.recording --without wait-for-containers")]
    Replay(replay::Arguments),
    /// Walk through a world's states in a browser, with stateright's Explorer
    #[command(after_help = "\
Example:
  mountright explore csi-attached --without scan-staged-volumes --port 3000")]
    Explore(explore::Arguments),
    /// Print a shell's completions for this command
    #[command(after_help = "Example:\n  source <(mountright completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// How a command ended, the gravest last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Fine,
    Incomplete,
    Violation,
    BadInput,
}

/// Bad input or usage, in words that name the file and the cause.
type Failure = Box<dyn std::error::Error + Send + Sync>;

fn guard_parser() -> impl TypedValueParser<Value = Guard> {
    let names = Demonstration::all().into_iter().map(|shown| <&str>::from(shown.guard));
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Guard>())
}

fn complete(shell: clap_complete::Shell) -> Result<Exit, Failure> {
    // Not straight to stdout, where a closed pipe would be a panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "mountright", &mut script);
    output::line(String::from_utf8_lossy(&script).trim_end())?;
    Ok(Exit::Fine)
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Check(arguments) => check::run(&arguments),
        Command::Simulate(arguments) => simulate::run(&arguments),
        Command::Merge(arguments) => simulate::merge(&arguments),
        Command::Worlds(arguments) => list::worlds(&arguments),
        Command::Guards(arguments) => list::guards(&arguments),
        Command::Replay(arguments) => replay::run(&arguments),
        Command::Explore(arguments) => explore::run(&arguments),
        Command::Completions { shell } => complete(shell),
    };
    let exit = result.unwrap_or_else(|failure| {
        eprintln!("error: {failure}");
        Exit::BadInput
    });
    ExitCode::from(match exit {
        Exit::Fine => 0,
        Exit::Violation => 1,
        Exit::BadInput => 2,
        Exit::Incomplete => 3,
    })
}
