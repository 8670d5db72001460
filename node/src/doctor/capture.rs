//! `capture`: a node's state as a world file.

mod names;
mod place;
mod survey;
mod world;

use std::path::PathBuf;
use std::{fs, io};

use clap::Args;

use super::examination::Examination;
use super::pass::Manner;
use super::site::Site;
use super::{Error, Options};
use crate::logging::{self, Stall};
use crate::process::{self, Exit, Format};
use crate::root::Intent;

pub(crate) const CAPTURE_HELP: &str = "\
Example:
  mountright-node capture --root-dir /var/lib/kubelet --kubeconfig /etc/kubernetes/kubelet.conf \\
    --runtime-endpoint unix:///run/containerd/containerd.sock --out node.yaml

  Then, on any machine:
    mountright check node.yaml
    mountright replay node.yaml

Exit codes:
  0  the world was written
  2  bad usage, the root or a source of pods cannot be read, or the file cannot be written";

#[derive(Debug, Args)]
pub(crate) struct CaptureOptions {
    #[command(flatten)]
    node: Options,
    /// Write the world to this file, and not to standard output.
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    out: Option<PathBuf>,
}

pub(crate) fn capture(
    CaptureOptions { node: options, out }: &CaptureOptions,
) -> Result<Exit, Error> {
    logging::start(Format::Text, Stall::Wait);
    let site = Site::open(options, Intent::Read)?;
    let world = survey::world(&Examination::of(&site, Manner::Rehearse)?);
    let text = if options.json { world.into_json() } else { world.to_yaml() };
    match out {
        Some(path) => fs::write(path, text).map_err(|why| {
            io::Error::new(why.kind(), format!("cannot write {}: {why}", path.display()))
        })?,
        None => process::print(&text),
    }
    Ok(Exit::Fine)
}
