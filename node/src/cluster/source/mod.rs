//! The API server as a source of pods.
//!
//! Tasks follow the node's pods, the CSIDrivers, the Node, and whatever the pods refer to. Their
//! news meets in the [`Ledger`], which says what the engine is told and what is followed next.

mod feeds;
mod ledger;
mod needs;
mod news;
mod pod;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use mountright_model::manifests::Context;

use self::feeds::Feeds;
use self::ledger::Ledger;
use self::news::News;
use super::Cluster;
use crate::Objects;
use crate::csi::Drivers;
use crate::daemon::settings::Registration;
use crate::source::Update;

/// News beyond this much waits for the next update, so that a flood cannot hold back the first.
const MOST_NEWS_AT_ONCE: usize = 256;

/// An endless series of updates. The first comes once the pods are known, or cannot be.
pub(crate) struct ApiSource {
    inbox: Receiver<News>,
    feeds: Feeds,
    ledger: Ledger,
    on_return: Arc<dyn Fn() + Send + Sync>,
}

impl ApiSource {
    /// `on_return` is called when the server or the Node is back.
    pub(crate) fn start(
        cluster: &Cluster,
        registration: Registration,
        context: Context,
        objects: Objects,
        drivers: &Drivers,
        on_return: Arc<dyn Fn() + Send + Sync>,
    ) -> Self {
        let (sender, inbox) = mpsc::channel();
        let feeds = Feeds::start(cluster, registration, context.clone(), drivers.roll(), sender);
        Self { inbox, feeds, ledger: Ledger::new(context, objects), on_return }
    }
}

impl Iterator for ApiSource {
    type Item = Update;

    fn next(&mut self) -> Option<Update> {
        loop {
            let first = self.inbox.recv().ok()?;
            let was_usable = self.ledger.is_usable();
            let more = self.inbox.try_iter().take(MOST_NEWS_AT_ONCE);
            std::iter::once(first).chain(more).for_each(|news| self.ledger.learn(news));
            if !was_usable && self.ledger.is_usable() {
                (self.on_return)();
            }
            let (update, orders) = self.ledger.settle();
            orders.into_iter().for_each(|order| self.feeds.obey(order));
            if update.is_some() {
                return update;
            }
        }
    }
}
