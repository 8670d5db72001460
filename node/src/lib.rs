//! The mountright engine on a real Linux node.
//!
//! [`Host`] is the interpreter: it performs the engine's effects with system calls, and holds no
//! policy. [`Cli`] is the `mountright-node` command, which claims a root, reads pods from a folder
//! of manifests or an API server, and drives the engine with these threads:
//!
//! - the main loop, which owns the reconciler and its timers and never touches a volume;
//! - one for each running operation, so that a call that hangs holds up only its own volume;
//! - one for each source of pods, and one for all the network tasks;
//! - one each to watch for CSI drivers, to look out for a kubelet, and to wait for a signal;
//! - one that accepts connections to the control API, and one for each connection;
//! - a few for the log, the status, the recording and the metrics, whose readers may stall.

mod cli;
mod cluster;
mod config;
mod control;
mod cri;
mod csi;
mod daemon;
mod deadlines;
mod doctor;
mod grpc;
mod heap;
mod holds;
mod host;
mod kubelet;
mod launch;
mod logging;
mod metrics;
mod openstack;
mod process;
mod procfs;
mod provision;
mod recorder;
mod root;
mod shared_reading;
mod source;
mod tasks;
mod uuid;

pub use cli::Cli;
pub use host::{Completeness, Host, Objects, Runtime};
pub use openstack::Cloud;
