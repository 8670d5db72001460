//! What a run is told, by flags and by the configuration file.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use mountright_engine::{Attacher, Selinux};
use mountright_model::{InstanceId, NodeName};

use crate::process::Format;
use crate::root::Foreign;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) root: PathBuf,
    pub(crate) manifests: Option<PathBuf>,
    pub(crate) cluster: Option<ClusterSettings>,
    pub(crate) cloud: Option<CloudSettings>,
    pub(crate) node_name: Option<NodeName>,
    pub(crate) runtime: RuntimeChoice,
    pub(crate) selinux: Selinux,
    pub(crate) allocatable: Allocatable,
    pub(crate) record: Option<RecordSettings>,
    pub(crate) metrics: Option<SocketAddr>,
    pub(crate) foreign: Foreign,
    pub(crate) when_locked: WhenLocked,
    pub(crate) lifetime: Lifetime,
    pub(crate) format: Format,
    pub(crate) log_format: Format,
}

/// What to do while another instance, or a tool that one started, has the root locked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WhenLocked {
    Exit,
    Wait,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lifetime {
    UntilStopped,
    /// Until nothing more can happen, and at most this long.
    Once(Duration),
}

#[derive(Clone)]
pub(crate) struct ClusterSettings {
    pub(crate) kubeconfig: PathBuf,
    pub(crate) registration: Registration,
}

/// The OpenStack cloud in which the node attaches its own disks.
#[derive(Clone)]
pub(crate) struct CloudSettings {
    pub(crate) name: String,
    pub(crate) instance: Option<InstanceId>,
    pub(crate) by_id_dir: Option<PathBuf>,
}

/// Who creates the Node object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Registration {
    ByAgent,
    ByUs(Attacher),
}

#[derive(Clone)]
pub(crate) enum RuntimeChoice {
    Unknown,
    VouchedAbsent,
    /// The path of a CRI socket.
    Endpoint(PathBuf),
}

/// What pods may use in all. What is not given is the machine's, and a Node's own figures win.
#[derive(Clone, Copy, Default)]
pub(crate) struct Allocatable {
    pub(crate) memory: Option<u64>,
    pub(crate) cpu_millis: Option<u64>,
    pub(crate) storage: Option<u64>,
}

#[derive(Clone)]
pub(crate) struct RecordSettings {
    pub(crate) file: PathBuf,
    /// The most bytes that the recording may take.
    pub(crate) limit: u64,
}
