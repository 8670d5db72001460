//! The tasks that read from the server, one for each topic.

use std::collections::BTreeMap;
use std::sync::mpsc::Sender;

use k8s_openapi::api::core::v1::{ConfigMap, Node, Secret};
use k8s_openapi::api::storage::v1::CSIDriver;
use kube::Resource;
use mountright_engine::Attacher;
use mountright_model::manifests::Context;
use mountright_model::{NodeName, ObjectData, ObjectKind, ObjectName};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::news::{Need, News, Order, Topic};
use crate::cluster::api::{Api, Url};
use crate::cluster::follow::{Change, follow};
use crate::cluster::retry::{Retry, Role};
use crate::cluster::{Cluster, claim, drivers, node, token};
use crate::csi::Roll;
use crate::daemon::settings::Registration;
use crate::tasks::Task;

pub(super) struct Feeds {
    api: Api,
    sender: Sender<News>,
    tasks: BTreeMap<Topic, Task>,
}

impl Feeds {
    pub(super) fn start(
        Cluster { api, node, .. }: &Cluster,
        registration: Registration,
        machine: Context,
        roll: watch::Receiver<Roll>,
        sender: Sender<News>,
    ) -> Self {
        let mut feeds = Self { api: api.clone(), sender, tasks: BTreeMap::new() };
        let (url, tell) = (Url::pods_of(node), feeds.teller(News::Pods));
        feeds.spawn(Topic::Pods, |retry| follow(url, retry, tell));
        let (url, tell) = (Url::all::<CSIDriver>(None), feeds.teller(News::Drivers));
        feeds.spawn(Topic::Drivers, |retry| follow(url, retry, tell));

        let (uid_sender, uid) = watch::channel(None);
        let tell = feeds.teller(move |change: Change<Node>| {
            let node = change.only();
            let now = node.as_ref().and_then(|node| node.metadata.uid.clone());
            uid_sender.send_if_modified(|uid| std::mem::replace(uid, now.clone()) != now);
            News::Node(node.map(Box::new))
        });
        let url = Url::all::<Node>(None).having("metadata.name", node.as_str());
        let (name, first_retry) = (node.clone(), feeds.retry(Topic::Registration));
        feeds.spawn(Topic::Node, |retry| async move {
            if let Registration::ByUs(attacher) = registration {
                register(&name, attacher, &machine, first_retry).await;
            }
            follow(url, retry, tell).await;
        });
        feeds.spawn(Topic::Publication, |retry| drivers::publish(node.clone(), roll, uid, retry));
        feeds
    }

    pub(super) fn obey(&mut self, order: Order) {
        match order {
            Order::Drop(need) => drop(self.tasks.remove(&Topic::Need(need))),
            Order::Follow(need) => self.follow(need),
        }
    }

    fn follow(&mut self, need: Need) {
        let (topic, about) = (Topic::Need(need.clone()), need.clone());
        match need {
            Need::Claim(_, name) => {
                let tell = self.teller(move |lookup| News::Claim(about.clone(), lookup));
                self.spawn(topic, |retry| claim::follow(name, retry, tell));
            }
            Need::Token(_, request) => {
                let tell = self.teller(move |data| News::Object(about.clone(), Some(data)));
                self.spawn(topic, |retry| token::follow(request, retry, tell));
            }
            Need::Content(object) if object.kind == ObjectKind::Secret => {
                self.follow_content(about, &object.name, secret_data);
            }
            Need::Content(object) => self.follow_content(about, &object.name, config_map_data),
        }
    }

    fn follow_content<K>(&mut self, need: Need, name: &ObjectName, data: fn(K) -> ObjectData)
    where
        K: Resource<DynamicType = ()> + DeserializeOwned + Send + 'static,
    {
        let url = Url::all::<K>(Some(&name.namespace)).having("metadata.name", &name.name);
        let topic = Topic::Need(need.clone());
        let tell =
            self.teller(move |it: Change<K>| News::Object(need.clone(), it.only().map(data)));
        self.spawn(topic, |retry| follow(url, retry, tell));
    }

    fn spawn<F>(&mut self, topic: Topic, work: impl FnOnce(Retry) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let task = Task::spawn(work(self.retry(topic.clone())));
        self.tasks.insert(topic, task);
    }

    fn retry(&self, topic: Topic) -> Retry {
        let role = if topic == Topic::Pods { Role::Scout } else { Role::Follower };
        let report = self.teller(move |why| News::Trouble(topic.clone(), why));
        Retry::new(self.api.clone(), role, Box::new(report))
    }

    /// A send fails only once the source is gone, and its tasks with it.
    fn teller<T, F: Fn(T) -> News>(&self, news: F) -> impl Fn(T) + use<T, F> {
        let sender = self.sender.clone();
        move |what| drop(sender.send(news(what)))
    }
}

/// Once in each run, so that deleting the Node of a machine that is being retired is not undone.
async fn register(name: &NodeName, attacher: Attacher, machine: &Context, mut retry: Retry) {
    let api = retry.api.clone();
    retry.insist(|| node::register(&api, name, attacher, machine)).await;
    retry.succeeded();
}

fn secret_data(secret: Secret) -> ObjectData {
    secret.data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0)).collect()
}

fn config_map_data(map: ConfigMap) -> ObjectData {
    let texts = map.data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
    texts.chain(map.binary_data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0))).collect()
}
