//! The settings of `run`. Each is declared once, as both a flag and a key of the file.

pub(crate) mod bounded;
mod file;
mod meaning;
pub(crate) mod values;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use clap::Args;
use mountright_model::{InstanceId, NodeName};
use serde::Deserialize;
use serde::de::IgnoredAny;

use self::file::as_flag;
use self::values::{Address, Bytes, Endpoint, Labels, Millis, Place};
use crate::daemon::Settings;
use crate::process::Format;

/// Why there are no usable settings.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Error(String);

/// What one of the two, the command line or the file, says.
#[derive(Debug, Default, Args, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Options {
    /// A YAML file with any of these settings. A flag overrides it; --once=false turns a switch off.
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    config: Option<PathBuf>,
    #[arg(skip)]
    #[serde(rename = "version")]
    _version: IgnoredAny,
    /// The directory that holds the volumes. It is made if missing.
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    #[serde(deserialize_with = "as_flag")]
    root_dir: Option<Place>,
    /// Take pods from this folder of YAML and JSON manifests.
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    #[serde(deserialize_with = "as_flag")]
    manifests: Option<Place>,
    /// Take pods from the API server that this file names, as the node's own identity.
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    #[serde(deserialize_with = "as_flag")]
    kubeconfig: Option<Place>,
    /// This node's name, by default the host's. For manifests, a PersistentVolume's node affinity
    /// is checked only if it is given.
    #[arg(long, value_name = "NAME", value_parser = NodeName::new)]
    node_name: Option<NodeName>,
    /// Create the Node if it does not exist, with its volumes attached by the controller unless
    /// --os-cloud is given.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    register_node: Option<bool>,
    /// Attach Cinder volumes in this cloud of clouds.yaml, or with `envvars` in that of OS_*.
    #[arg(long, value_name = "NAME")]
    os_cloud: Option<String>,
    /// This machine's Nova instance [default: the Node's providerID, or the machine's DMI UUID].
    #[arg(long, value_name = "ID", value_parser = |text: &str| InstanceId::new(&text.to_lowercase()))]
    instance_id: Option<InstanceId>,
    /// Where attached disks are linked by serial number [default: /dev/disk/by-id].
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    #[serde(deserialize_with = "as_flag")]
    by_id_dir: Option<Place>,
    /// The container runtime's CRI socket, as a path or a unix:// URL. It is asked whether a pod
    /// has stopped.
    #[arg(long, value_name = "SOCKET", value_hint = clap::ValueHint::FilePath)]
    #[serde(deserialize_with = "as_flag")]
    runtime_endpoint: Option<Endpoint>,
    /// Vouch that no container runs, so that the pods that a kubelet left may be torn down.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    no_runtime: Option<bool>,
    /// Manage a root that is not empty and that mountright did not make.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    take_over: Option<bool>,
    /// Wait, and do not exit, while another instance or a tool that one started has the root locked.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    wait_for_root: Option<bool>,
    /// Which CSI volumes are mounted with their pod's SELinux label [default: off].
    #[arg(long, value_name = "VOLUMES")]
    selinux: Option<Labels>,
    #[arg(skip)]
    allocatable: Option<Resources>,
    /// Do all that can be done now, print each pod's volumes, and exit.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    once: Option<bool>,
    /// How long --once waits before it gives up on calls that have not returned [default: 2m].
    #[arg(long, value_name = "DURATION")]
    #[serde(deserialize_with = "as_flag")]
    timeout: Option<humantime::Duration>,
    /// Serve /metrics, /healthz and /readyz over plain HTTP at this address. Not with --once.
    #[arg(long, value_name = "IP:PORT")]
    #[serde(deserialize_with = "as_flag")]
    metrics_address: Option<Address>,
    /// Write the engine's events and effects to this file, for `mountright replay`.
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    #[serde(deserialize_with = "as_flag")]
    record: Option<Place>,
    /// The most room that the recording may take [default: 64Mi].
    #[arg(long, value_name = "SIZE")]
    #[serde(deserialize_with = "as_flag")]
    record_limit: Option<Bytes>,
    /// How log lines are written to stderr [default: text].
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<Format>,
    /// Print the status as JSON. Without --once, print one line whenever it changes.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    json: Option<bool>,
}

/// As in a Node's `status.allocatable`.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Resources {
    #[serde(deserialize_with = "as_flag")]
    cpu: Option<Millis>,
    #[serde(deserialize_with = "as_flag")]
    memory: Option<Bytes>,
    #[serde(deserialize_with = "as_flag")]
    ephemeral_storage: Option<Bytes>,
}

impl Error {
    fn new(file: &Path, line: Option<u64>, cause: impl Display) -> Self {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        Self(format!("{}{line}: {cause}", file.display()))
    }
}

impl Options {
    /// The format that the flags ask for, which holds for complaints about the file too.
    pub(crate) fn log_format(&self) -> Format {
        self.log_format.unwrap_or(Format::Text)
    }

    /// Lays these flags over the file that they name.
    pub(crate) fn settle(self) -> Result<Settings, Error> {
        let file = self.config.as_deref().map(file::read).transpose()?.unwrap_or_default();
        let asks_for_once = self.once.or(file.once) == Some(true);
        if self.timeout.is_some() && !asks_for_once {
            return Err(Error("--timeout needs --once".into()));
        }
        self.over(file).into_settings()
    }

    fn over(self, file: Self) -> Self {
        // The two are one choice, so a flag for either sets aside what the file says of the other.
        let (endpoint, no_runtime) = (
            file.runtime_endpoint.filter(|_| self.no_runtime != Some(true)),
            file.no_runtime.filter(|_| self.runtime_endpoint.is_none()),
        );
        Self {
            config: self.config,
            _version: IgnoredAny,
            root_dir: self.root_dir.or(file.root_dir),
            manifests: self.manifests.or(file.manifests),
            kubeconfig: self.kubeconfig.or(file.kubeconfig),
            node_name: self.node_name.or(file.node_name),
            register_node: self.register_node.or(file.register_node),
            os_cloud: self.os_cloud.or(file.os_cloud),
            instance_id: self.instance_id.or(file.instance_id),
            by_id_dir: self.by_id_dir.or(file.by_id_dir),
            runtime_endpoint: self.runtime_endpoint.or(endpoint),
            no_runtime: self.no_runtime.or(no_runtime),
            take_over: self.take_over.or(file.take_over),
            wait_for_root: self.wait_for_root.or(file.wait_for_root),
            selinux: self.selinux.or(file.selinux),
            allocatable: file.allocatable,
            once: self.once.or(file.once),
            timeout: self.timeout.or(file.timeout),
            metrics_address: self.metrics_address.or(file.metrics_address),
            record: self.record.or(file.record),
            record_limit: self.record_limit.or(file.record_limit),
            log_format: self.log_format.or(file.log_format),
            json: self.json.or(file.json),
        }
    }

    fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let places = [
            &mut self.root_dir,
            &mut self.manifests,
            &mut self.kubeconfig,
            &mut self.record,
            &mut self.by_id_dir,
        ];
        let places = places.into_iter().flatten().map(|Place(path)| path);
        places.chain(self.runtime_endpoint.iter_mut().map(|Endpoint(path)| path))
    }
}
