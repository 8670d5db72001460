//! A CSI node driver for tests. It mounts for real, refuses what the specification forbids a caller,
//! logs every call, and fails or hangs when told to. `docs/lab.md` describes its files.

mod attacher;
mod authority;
mod call;
mod driver;
mod fault;
mod ledger;
mod rules;
mod server;
mod store;
#[path = "../../../node/src/csi/wire.rs"]
mod wire;

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{Parser, ValueEnum};

use crate::driver::Driver;
use crate::wire::Ability;

/// A strict CSI node driver for tests. It waits for `plugins_registry/`, and registers itself.
#[derive(Parser)]
struct Options {
    /// The driver's name.
    #[arg(long)]
    name: String,
    /// Where the volumes, the log of calls and the faults are kept.
    #[arg(long, value_name = "DIR")]
    state: PathBuf,
    /// The volume manager's root.
    #[arg(long, value_name = "DIR", default_value = "/var/lib/kubelet")]
    root_dir: PathBuf,
    /// What `NodeGetInfo` calls this node.
    #[arg(long, default_value = "lab")]
    node_id: String,
    /// The capabilities to announce.
    #[arg(long, value_delimiter = ',', default_value = "stage,stats,expand,multi-writer")]
    can: Vec<Capability>,
    /// What a persistent filesystem volume is.
    #[arg(long, default_value = "folder")]
    store: StoreKind,
    /// Also be the external attacher, with these credentials, and serve only what is attached.
    #[arg(long, value_name = "KUBECONFIG")]
    attach_with: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Capability {
    Stage,
    Stats,
    Expand,
    MultiWriter,
    MountGroup,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum StoreKind {
    /// A directory, which only publishing mounts.
    Folder,
    /// A filesystem on a loop device, which staging mounts.
    Disk,
}

impl Options {
    fn can(&self, capability: Capability) -> bool {
        self.can.contains(&capability)
    }
}

impl From<Capability> for Ability {
    fn from(capability: Capability) -> Self {
        match capability {
            Capability::Stage => Self::StageUnstageVolume,
            Capability::Stats => Self::GetVolumeStats,
            Capability::Expand => Self::ExpandVolume,
            Capability::MultiWriter => Self::SingleNodeMultiWriter,
            Capability::MountGroup => Self::VolumeMountGroup,
        }
    }
}

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<(), Box<dyn Error>> {
    let options = Options::parse();
    if options.store == StoreKind::Disk && !options.can(Capability::Stage) {
        return Err("--store disk needs the capability `stage`".into());
    }
    let driver = Arc::new(Driver::open(options)?);
    if let Some(kubeconfig) = &driver.options.attach_with {
        tokio::spawn(attacher::run(Arc::clone(&driver), attacher::connect(kubeconfig).await?));
    }
    server::serve(driver).await
}
