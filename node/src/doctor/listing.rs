//! Listing the pods once.

use std::io;
use std::path::{Path, PathBuf};

use mountright_engine::Config;
use mountright_model::manifests::Context;
use mountright_model::{Event, SourceId};

use super::{Error, Options};
use crate::Objects;
use crate::cluster::{self, Cluster, Kubeconfig, Snapshot};
use crate::daemon::sources::keep_apart;
use crate::source::{self, FolderSource};

pub(super) struct Sources {
    folder: Option<(PathBuf, Context)>,
    server: Option<(PathBuf, Context, Cluster)>,
}

/// What the sources said.
#[derive(Default)]
pub(super) struct Listing {
    pub(super) events: Vec<Event>,
    pub(super) cluster: Option<Snapshot>,
}

impl Sources {
    /// Declares them in `config`, and reads no pod yet.
    pub(super) fn open(options: &Options, root: &Path, config: &mut Config) -> Result<Self, Error> {
        let (mut folder, mut server) = (None, None);
        let named = |name| SourceId::new(name).map_err(io::Error::other);
        if let Some(path) = options.manifests.as_ref().map(|it| &it.0) {
            let id = keep_apart(root, path).and_then(|()| source::identify(path));
            let id = id.map_err(|why| Error::Source(path.clone(), why.to_string()))?;
            config.sources.insert(id.clone());
            let mut context = Context::new(id);
            context.node_name.clone_from(&options.node_name);
            folder = Some((std::path::absolute(path)?, context));
        }
        if let Some(path) = options.kubeconfig.as_ref().map(|it| &it.0) {
            let cluster =
                Kubeconfig::read(path).and_then(|it| Cluster::new(it, config.node.clone()));
            let cluster = cluster.map_err(|why| Error::Source(path.clone(), why))?;
            config.sources.insert(named(cluster::SOURCE)?);
            server = Some((path.clone(), Context::new(named(cluster::SOURCE)?), cluster));
        }
        if config.sources.is_empty() {
            // The pods come from somewhere. It never lists them, so none is taken for gone.
            config.sources.insert(named("a source of pods")?);
        }
        Ok(Self { folder, server })
    }

    pub(super) fn cluster(&self) -> Option<&Cluster> {
        self.server.as_ref().map(|(.., cluster)| cluster)
    }

    /// Fails unless each source gives all its pods.
    pub(super) fn list(&self) -> Result<Listing, Error> {
        let mut listing = Listing::default();
        if let Some((path, context)) = &self.folder {
            let updates = FolderSource::new(path.clone(), context.clone(), Objects::default());
            for update in updates.take(1) {
                if !update.remarks.errors.is_empty() {
                    return Err(Error::Source(path.clone(), update.remarks.errors.join("; ")));
                }
                listing.events = update.events;
            }
        }
        if let Some((path, context, cluster)) = &self.server {
            let refuse =
                |why: mountright_model::Error| Error::Source(path.clone(), why.to_string());
            let snapshot = cluster.snapshot(context).map_err(refuse)?;
            let listed = |pod| Event::PodListed(context.source.clone(), pod);
            listing.events.extend(snapshot.pods.iter().cloned().map(listed));
            listing.events.push(Event::SourceLoaded(context.source.clone()));
            listing.cluster = Some(snapshot);
        }
        Ok(listing)
    }
}
