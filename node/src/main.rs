//! The `mountright-node` command.

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    mountright_node::Cli::parse().run()
}
