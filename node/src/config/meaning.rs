//! What the options mean together: their defaults, and which need or exclude each other.

use std::time::Duration;

use mountright_engine::{Attacher, Selinux};

use super::values::{Address, Bytes, Endpoint, Millis, Place};
use super::{Error, Options, Resources};
use crate::daemon::settings::{
    Allocatable, CloudSettings, ClusterSettings, RecordSettings, Registration, RuntimeChoice,
    WhenLocked,
};
use crate::daemon::{Lifetime, Settings};
use crate::process::Format;
use crate::root::Foreign;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const DEFAULT_RECORD_LIMIT: u64 = 64 << 20;

impl Options {
    pub(super) fn into_settings(self) -> Result<Settings, Error> {
        let is_on = |switch| switch == Some(true);
        let lacks = |what: &str, flags: &str, keys: &str| match &self.config {
            Some(file) => Error::new(file, None, format!("{what}: set {keys}, or pass {flags}")),
            None => Error(format!("{what}: pass {flags}, or --config")),
        };
        let log_format = self.log_format();
        let Some(Place(root)) = self.root_dir else {
            return Err(lacks("no root is given", "--root-dir", "rootDir"));
        };
        if self.manifests.is_none() && self.kubeconfig.is_none() {
            let (flags, keys) = ("--manifests or --kubeconfig", "manifests or kubeconfig");
            return Err(lacks("no source of pods is given", flags, keys));
        }
        if is_on(self.register_node) && self.kubeconfig.is_none() {
            return Err(lacks("registering needs an API server", "--kubeconfig", "kubeconfig"));
        }
        if self.os_cloud.is_none() && (self.instance_id.is_some() || self.by_id_dir.is_some()) {
            return Err(lacks("an instance and its disks need a cloud", "--os-cloud", "osCloud"));
        }
        let runtime = match (self.runtime_endpoint, is_on(self.no_runtime)) {
            (Some(_), true) => {
                return Err(Error("--no-runtime and --runtime-endpoint exclude each other".into()));
            }
            (Some(Endpoint(socket)), false) => RuntimeChoice::Endpoint(socket),
            (None, true) => RuntimeChoice::VouchedAbsent,
            (None, false) => RuntimeChoice::Unknown,
        };
        let attacher = if self.os_cloud.is_some() { Attacher::Node } else { Attacher::Controller };
        let registration = if is_on(self.register_node) {
            Registration::ByUs(attacher)
        } else {
            Registration::ByAgent
        };
        let limit = self.record_limit.map_or(DEFAULT_RECORD_LIMIT, |Bytes(limit)| limit);
        let timeout = self.timeout.map_or(DEFAULT_TIMEOUT, Into::into);
        Ok(Settings {
            root,
            manifests: self.manifests.map(|Place(folder)| folder),
            cluster: (self.kubeconfig)
                .map(|Place(kubeconfig)| ClusterSettings { kubeconfig, registration }),
            cloud: self.os_cloud.map(|name| CloudSettings {
                name,
                instance: self.instance_id,
                by_id_dir: self.by_id_dir.map(|Place(dir)| dir),
            }),
            node_name: self.node_name,
            runtime,
            selinux: self.selinux.map_or(Selinux::Off, Into::into),
            allocatable: self.allocatable.unwrap_or_default().into(),
            record: self.record.map(|Place(file)| RecordSettings { file, limit }),
            metrics: self.metrics_address.map(|Address(address)| address),
            foreign: if is_on(self.take_over) { Foreign::TakeOver } else { Foreign::Refuse },
            when_locked: if is_on(self.wait_for_root) {
                WhenLocked::Wait
            } else {
                WhenLocked::Exit
            },
            lifetime: if is_on(self.once) {
                Lifetime::Once(timeout)
            } else {
                Lifetime::UntilStopped
            },
            format: if is_on(self.json) { Format::Json } else { Format::Text },
            log_format,
        })
    }
}

impl From<Resources> for Allocatable {
    fn from(Resources { cpu, memory, ephemeral_storage }: Resources) -> Self {
        Self {
            memory: memory.map(|Bytes(bytes)| bytes),
            cpu_millis: cpu.map(|Millis(millis)| millis),
            storage: ephemeral_storage.map(|Bytes(bytes)| bytes),
        }
    }
}
