//! What every command has of its process: its output, its exit code, its limits and its host's name.

use std::io::{self, Write};

use mountright_model::NodeName;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Fine = 0,
    NotReady = 1,
    BadInput = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    Text,
    Json,
}

/// Prints `text`, waiting for as long as the reader takes.
pub(crate) fn print(text: &str) {
    // A reader that has gone, such as `head`, changes nothing about the volumes.
    if let Err(error) = io::stdout().write_all(text.as_bytes())
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        tracing::error!("cannot write to stdout: {error}");
    }
}

pub(crate) fn host_name() -> io::Result<NodeName> {
    let name = nix::unistd::gethostname()?.to_string_lossy().to_lowercase();
    NodeName::new(&name).or_else(|_| NodeName::new("localhost")).map_err(io::Error::other)
}

/// Each running operation holds a few descriptors, and a full node starts thousands at once.
pub(crate) fn raise_descriptor_limit() {
    let raise = |(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    if let Err(errno) = getrlimit(Resource::RLIMIT_NOFILE).and_then(raise) {
        tracing::warn!("cannot raise the limit on open files: {}", errno.desc());
    }
}
