//! The root that is visited, and the programs around it.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use mountright_engine::{Config, Mandate};
use mountright_model::{Path, layout};

use super::listing::Sources;
use super::{Error, Options};
use crate::cri::Cri;
use crate::csi::{self, Drivers, Part};
use crate::holds::HoldRecords;
use crate::host::{Peers, names, table};
use crate::kubelet::Kubelet;
use crate::root::{Intent, Occupant, Root};
use crate::{Host, Objects, Runtime, process, procfs};

const SIGNS_OF_CLUSTER: [&str; 3] =
    ["pki/kubelet-client-current.pem", "kubeadm-flags.env", "kubeconfig"];

pub(super) struct Site<'a> {
    pub(super) options: &'a Options,
    pub(super) root: Root,
    pub(super) occupant: Occupant,
    pub(super) sources: Sources,
    pub(super) config: Config,
    drivers: Drivers,
}

impl<'a> Site<'a> {
    pub(super) fn open(options: &'a Options, intent: Intent) -> Result<Self, Error> {
        process::raise_descriptor_limit();
        let given = &options.root_dir.0;
        let (root, occupant) =
            Root::visit(given, intent).map_err(|refusal| Error::Root(given.clone(), refusal))?;
        let mut config =
            Config::new(options.node_name.clone().map_or_else(process::host_name, Ok)?);
        config.mandate =
            if occupant == Occupant::Kubelet { Mandate::CleanBeside } else { Mandate::Clean };
        let sources = Sources::open(options, &root.path, &mut config)?;
        if let Some(socket) = &options.runtime_endpoint {
            Cri::new(socket.0.clone()).ready_pods().map_err(Error::Runtime)?;
        }
        // A driver knows its mounts by the paths that the kubelet gave it, links and all.
        let drivers = Drivers::new(std::path::absolute(given)?, Objects::default());
        // No driver hears of a visit that changes nothing.
        if intent == Intent::Change {
            let watch = csi::watch(drivers.clone(), Part::Visitor, Arc::new(|| {}));
            thread::Builder::new().spawn(watch)?;
        }
        Ok(Self { options, root, occupant, sources, config, drivers })
    }

    /// An interpreter for one pass.
    pub(super) fn host(&self) -> Result<Host, Error> {
        let peers = Peers {
            drivers: self.drivers.clone(),
            cluster: self.sources.cluster().cloned(),
            runtime: self.options.runtime_endpoint.as_ref().map(|it| Cri::new(it.0.clone())),
            kubelet: Some(Kubelet::new(self.root.path.clone())),
            ..Peers::default()
        };
        let runtime =
            if self.options.no_runtime { Runtime::VouchedAbsent } else { Runtime::Unknown };
        let holds = HoldRecords::peek(&self.root.dir, procfs::boot_id()?)?;
        let host = Host::new(self.root.dir.try_clone()?, Objects::default(), runtime);
        Ok(host.with_holds(holds).with_peers(peers))
    }

    /// `path` as a report names it.
    pub(super) fn shown(&self, path: &Path) -> String {
        names::to_text(self.absolute(path).as_os_str())
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        names::below(&self.root.path, path)
    }

    /// Whether a kubelet before 1.24 has left volumes staged, in a layout that is not read.
    pub(super) fn has_old_stages(&self) -> bool {
        let folder = self.absolute(&layout::csi_stages().join(layout::OLD_CSI_STAGES));
        table::read_busy(&folder).is_ok_and(|mounts| !mounts.is_empty())
    }

    /// Whether the root shows that its kubelet has joined a cluster.
    pub(super) fn is_of_cluster(&self) -> bool {
        SIGNS_OF_CLUSTER.iter().any(|name| self.root.path.join(name).symlink_metadata().is_ok())
    }

    /// What limits the findings.
    pub(super) fn notes(&self) -> Vec<&'static str> {
        let (has_source, has_runtime) = (self.options.has_source(), self.options.has_runtime());
        let notes = [
            (
                !self.root.path.join("pods").exists(),
                "There is no pods/ here, so this may not be a kubelet's root.",
            ),
            (
                !has_source,
                "With no source of pods, this is only what the disk shows. Pass --kubeconfig or \
                 --manifests to find orphans.",
            ),
            (
                has_source && !has_runtime,
                "No runtime was asked, so a live static pod may be taken for an orphan. Pass \
                 --runtime-endpoint.",
            ),
            (
                self.options.kubeconfig.is_none() && has_source && self.is_of_cluster(),
                "This is a cluster's node, so its other pods are taken for orphans. Pass --kubeconfig.",
            ),
            (self.has_old_stages(), "What a kubelet before 1.24 has staged was not examined."),
            (
                self.occupant == Occupant::Mountright,
                "mountright-node runs on this root, and cleans it by itself. Its `status` says what \
                 it waits for.",
            ),
        ];
        notes.into_iter().filter_map(|(holds, note)| holds.then_some(note)).collect()
    }
}
