//! The commands for a root that is another manager's: `inspect`, `clean` and `capture`.
//!
//! Each is a [pass](pass) of the engine under a cleaner's mandate. In a rehearsal, the operations
//! that would change anything are noted and not run.

mod capture;
mod diagnosis;
mod examination;
mod finding;
mod hands;
mod listing;
mod mounts;
mod pass;
mod plan;
mod remedy;
mod site;
mod strays;

use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, io, thread};

use clap::Args;
use mountright_model::NodeName;
use nix::sys::stat::{Mode, umask};
use serde::Serialize;

pub(crate) use self::capture::{CAPTURE_HELP, CaptureOptions, capture};
use self::examination::Examination;
use self::finding::Inspection;
use self::pass::Manner;
use self::plan::Cleaning;
use self::site::Site;
use crate::config::values::{Endpoint, Place};
use crate::logging::{self, Stall};
use crate::process::{self, Exit, Format};
use crate::root::{Intent, Occupant, Refusal};

pub(crate) const INSPECT_HELP: &str = "\
Examples:
  What the disk alone shows:
    mountright-node inspect --root-dir /var/lib/kubelet

  Compared with the cluster and the runtime:
    mountright-node inspect --root-dir /var/lib/kubelet --kubeconfig /etc/kubernetes/kubelet.conf \\
      --runtime-endpoint unix:///run/containerd/containerd.sock

Exit codes:
  0  nothing was found
  1  there are findings
  2  bad usage, or the root or a source of pods cannot be read";

pub(crate) const CLEAN_HELP: &str = "\
Example:
  mountright-node clean --root-dir /var/lib/kubelet --kubeconfig /etc/kubernetes/kubelet.conf \\
    --runtime-endpoint unix:///run/containerd/containerd.sock --apply

Exit codes:
  0  nothing is left to clean
  1  something is, such as a plan that was not applied
  2  bad usage, a refused root, or a source of pods cannot be read";

/// Longer than a kubelet's 2 s between sweeps.
const SECOND_LOOK: Duration = Duration::from_secs(3);

/// A root, and what it is to be compared with.
#[derive(Debug, Args)]
pub(crate) struct Options {
    /// The root, such as /var/lib/kubelet, spelt as the kubelet is given it.
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    root_dir: Place,
    /// List pods from this folder of YAML and JSON manifests.
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    manifests: Option<Place>,
    /// List pods from the API server that this file names. An identity that may list
    /// PersistentVolumes recovers more lost records than the node's own.
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    kubeconfig: Option<Place>,
    /// This node's name, by default the host's.
    #[arg(long, value_name = "NAME", value_parser = NodeName::new)]
    node_name: Option<NodeName>,
    /// The container runtime's CRI socket, as a path or a unix:// URL.
    #[arg(long, value_name = "SOCKET", value_hint = clap::ValueHint::FilePath)]
    runtime_endpoint: Option<Endpoint>,
    /// Vouch that no container runs.
    #[arg(long, conflicts_with = "runtime_endpoint")]
    no_runtime: bool,
    /// How long to wait for calls that have not returned.
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    #[arg(value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Print JSON.
    #[arg(long)]
    json: bool,
}

#[derive(Debug, Args)]
pub(crate) struct CleanOptions {
    #[command(flatten)]
    node: Options,
    /// Carry the plan out.
    #[arg(long)]
    apply: bool,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("refusing the root {}: {}", .0.display(), .1)]
    Root(PathBuf, Refusal),
    #[error("cannot list the pods of {}: {}", .0.display(), .1)]
    Source(PathBuf, String),
    #[error("only a source of pods can say which are gone: pass --kubeconfig or --manifests")]
    NoSource,
    #[error(
        "a live static pod looks just like an orphan, so the runtime must be asked: pass \
         --runtime-endpoint, or --no-runtime if no container runs"
    )]
    NoRuntime,
    #[error("cannot ask the container runtime: {0}")]
    Runtime(mountright_model::Error),
    #[error("this is a cluster's node, whose pods the manifests do not list: pass --kubeconfig")]
    NoCluster,
    #[error("a kubelet before 1.24 has staged CSI volumes here, in a layout that is not supported")]
    OldLayout,
    #[error("{0}")]
    Io(#[from] io::Error),
}

impl Options {
    fn has_source(&self) -> bool {
        self.kubeconfig.is_some() || self.manifests.is_some()
    }

    fn has_runtime(&self) -> bool {
        self.runtime_endpoint.is_some() || self.no_runtime
    }

    fn print(&self, report: &(impl Serialize + fmt::Display)) {
        process::print(&if self.json {
            serde_json::to_string(report).expect("a report is plain data") + "\n"
        } else {
            report.to_string()
        });
    }
}

pub(crate) fn inspect(options: &Options) -> Result<Exit, Error> {
    logging::start(Format::Text, Stall::Wait);
    let site = Site::open(options, Intent::Read)?;
    let look = || Examination::of(&site, Manner::Rehearse).map(|it| diagnosis::findings(&it));
    let mut findings = look()?;
    // What a running manager is just setting up or tearing down looks like a leftover.
    if site.occupant != Occupant::Nobody && !findings.is_empty() {
        thread::sleep(SECOND_LOOK);
        let first = std::mem::replace(&mut findings, look()?);
        findings.retain(|now| first.iter().any(|then| then.is_same_as(now)));
    }
    let exit = if findings.is_empty() { Exit::Fine } else { Exit::NotReady };
    options.print(&Inspection { findings, notes: site.notes() });
    Ok(exit)
}

pub(crate) fn clean(CleanOptions { node: options, apply }: &CleanOptions) -> Result<Exit, Error> {
    logging::start(Format::Text, Stall::Wait);
    if !options.has_source() {
        return Err(Error::NoSource);
    } else if !options.has_runtime() {
        return Err(Error::NoRuntime);
    }
    umask(Mode::empty());
    let site = Site::open(options, if *apply { Intent::Change } else { Intent::Read })?;
    if options.kubeconfig.is_none() && site.is_of_cluster() {
        return Err(Error::NoCluster);
    } else if site.has_old_stages() {
        return Err(Error::OldLayout);
    }
    let mut cleaning = Cleaning::planned(&Examination::of(&site, Manner::Rehearse)?);
    if *apply {
        if !options.json {
            process::print(&cleaning.plan_text());
        }
        cleaning.conclude(&Examination::of(&site, Manner::Apply)?);
    }
    options.print(&cleaning);
    Ok(if cleaning.is_clean() { Exit::Fine } else { Exit::NotReady })
}
