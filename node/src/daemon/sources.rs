//! The sources of pods that a run was given: checking them, and then starting them.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;

use mountright_engine::Config;
use mountright_model::manifests::Context;
use mountright_model::{NodeName, SourceId};

use super::settings::ClusterSettings;
use super::{Fatal, Lifetime, Message, Settings, on_return, spawn};
use crate::cluster::{self, ApiSource, Cluster, Kubeconfig};
use crate::csi::Drivers;
use crate::root::Root;
use crate::source::{self, FolderSource, Update};
use crate::{Objects, procfs};

/// The folders of the root in which teardown removes things.
const SWEPT_FOLDERS: [&str; 2] = ["pods", "plugins"];

pub(super) struct Chosen {
    folder: Option<(SourceId, PathBuf)>,
    server: Option<(SourceId, ClusterSettings, Kubeconfig)>,
}

/// What a source needs from the rest of the run.
pub(super) struct Surroundings<'a> {
    pub(super) settings: &'a Settings,
    pub(super) root: &'a Root,
    pub(super) node: &'a NodeName,
    pub(super) objects: &'a Objects,
    pub(super) drivers: &'a Drivers,
}

impl Chosen {
    /// Changes nothing and starts no thread, so it can come before the root is claimed.
    pub(super) fn check(settings: &Settings) -> Result<Self, Fatal> {
        let folder = settings.manifests.as_ref().map(|folder| {
            let checked = keep_apart(&settings.root, folder)
                .and_then(|()| Ok((source::identify(folder)?, std::path::absolute(folder)?)));
            checked.map_err(|error| Fatal::Manifests(folder.clone(), error))
        });
        let server = settings.cluster.as_ref().map(|given| {
            let kubeconfig = Kubeconfig::read(&given.kubeconfig)
                .map_err(|why| Fatal::Kubeconfig(given.kubeconfig.clone(), why))?;
            let source = SourceId::new(cluster::SOURCE).map_err(io::Error::other)?;
            Ok::<_, Fatal>((source, given.clone(), kubeconfig))
        });
        Ok(Self { folder: folder.transpose()?, server: server.transpose()? })
    }

    pub(super) fn declare(&self, config: &mut Config) {
        config.cluster = self.server.as_ref().map(|(source, ..)| source.clone());
        config.sources.extend(config.cluster.clone());
        config.sources.extend(self.folder.as_ref().map(|(source, _)| source.clone()));
    }

    /// Returns the API server, if one is a source.
    pub(super) fn start(
        self,
        around: &Surroundings<'_>,
        sender: &Sender<Message>,
    ) -> Result<Option<Cluster>, Fatal> {
        let Surroundings { settings, node, objects, drivers, .. } = *around;
        if let Some((source, path)) = self.folder {
            let updates = FolderSource::new(path, context(source, around)?, objects.clone());
            let most = if settings.lifetime == Lifetime::UntilStopped { usize::MAX } else { 1 };
            pass_on(sender, "reads the manifests", updates.take(most))?;
        }
        let Some((source, given, kubeconfig)) = self.server else { return Ok(None) };
        let cluster = Cluster::new(kubeconfig, node.clone())
            .map_err(|why| Fatal::Kubeconfig(given.kubeconfig, why))?;
        let mut context = context(source, around)?;
        context.node_name = Some(node.clone());
        let (objects, on_return) = (objects.clone(), on_return(sender));
        let updates =
            ApiSource::start(&cluster, given.registration, context, objects, drivers, on_return);
        pass_on(sender, "follows the API server", updates)?;
        Ok(Some(cluster))
    }
}

fn pass_on(
    sender: &Sender<Message>,
    duty: &'static str,
    mut updates: impl Iterator<Item = Update> + Send + 'static,
) -> io::Result<()> {
    spawn(sender, duty, move |sender| {
        let _ = updates.try_for_each(|update| sender.send(Message::Source(update)).ok());
    })
}

/// Refuses manifests where a teardown would take them, or their subfolders, for a pod's leftovers.
pub(crate) fn keep_apart(root: &Path, folder: &Path) -> io::Result<()> {
    let (root, folder) = (source::resolve(root)?, source::resolve(folder)?);
    match SWEPT_FOLDERS.iter().find(|name| folder.starts_with(root.join(name))) {
        Some(name) => Err(io::Error::other(format!(
            "what no pod wants is removed from the root's {name}/; choose another folder or root"
        ))),
        None => Ok(()),
    }
}

fn context(source: SourceId, around: &Surroundings<'_>) -> io::Result<Context> {
    let mut context = Context::new(source);
    context.node_name = around.settings.node_name.clone();
    let given = around.settings.allocatable;
    context.allocatable_memory = given.memory.or(Some(procfs::total_memory()?));
    context.allocatable_cpu_millis = given.cpu_millis.or(Some(procfs::cpus()? * 1000));
    let space = rustix::fs::fstatvfs(&around.root.dir)?;
    context.allocatable_storage = given.storage.or(space.f_blocks.checked_mul(space.f_frsize));
    Ok(context)
}
