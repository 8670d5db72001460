//! What the server has said, what the engine has been told, and the events that join the two.
//!
//! A pod is held back until each thing that it needs has been read or has failed, so that its first
//! set-up does not fail for want of an answer that is on its way.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::api::storage::v1::CSIDriver;
use mountright_model::manifests::{Context, quantity_bytes, quantity_millis};
use mountright_model::{Event, PodUid, UniqueName, Unresolved};

use super::needs::Needs;
use super::news::{Need, News, Order, Topic};
use super::pod::{DriverObjects, Entry, Resolved, Surroundings, essence};
use crate::Objects;
use crate::cluster::drivers::by_name;
use crate::cluster::follow::Change;
use crate::cluster::node;
use crate::host::Knowledge;
use crate::source::{Remarks, Update};

pub(super) struct Ledger {
    /// The context where the Node says nothing, and as it is with the Node.
    machine: Context,
    context: Context,
    node: Presence,
    attached: BTreeSet<UniqueName>,
    drivers: DriverObjects,
    pods: BTreeMap<PodUid, Entry>,
    progress: Progress,
    /// The pods to resolve again.
    touched: BTreeSet<PodUid>,
    needs: Needs,
    troubles: BTreeMap<Topic, String>,
    unbuilt: BTreeMap<PodUid, Vec<String>>,
    events: Vec<Event>,
    remarks: Option<Remarks>,
}

#[derive(Clone, Copy, PartialEq)]
enum Presence {
    Unknown,
    Absent,
    Exists,
}

#[derive(PartialEq)]
enum Progress {
    Unlisted,
    /// These pods of the first list have not been told of yet.
    Telling(BTreeSet<PodUid>),
    Loaded,
}

impl Ledger {
    pub(super) fn new(machine: Context, objects: Objects) -> Self {
        Self {
            context: machine.clone(),
            machine,
            node: Presence::Unknown,
            attached: BTreeSet::new(),
            drivers: None,
            pods: BTreeMap::new(),
            progress: Progress::Unlisted,
            touched: BTreeSet::new(),
            needs: Needs::new(objects),
            troubles: BTreeMap::new(),
            unbuilt: BTreeMap::new(),
            events: Vec::new(),
            remarks: None,
        }
    }

    /// Whether an effect on the Node can be expected to work.
    pub(super) fn is_usable(&self) -> bool {
        self.node == Presence::Exists && !self.troubles.contains_key(&Topic::Pods)
    }

    pub(super) fn learn(&mut self, news: News) {
        match news {
            News::Pods(change) => self.learn_pods(change),
            News::Drivers(change) => self.learn_drivers(change),
            News::Node(node) => self.learn_node(node.as_deref()),
            News::Claim(need, lookup) => {
                self.troubles.remove(&Topic::Need(need.clone()));
                self.answer(&need);
                if let Some(interest) = self.needs.get_mut(&need) {
                    interest.lookup = Some(lookup);
                    self.touched.extend(interest.pods.iter().cloned());
                }
            }
            News::Object(need, data) => {
                let is_news =
                    self.needs.store(&need, data.map_or(Knowledge::Absent, Knowledge::Exists));
                let mut readers = self.needs.get(&need).into_iter().flat_map(|it| &it.pods);
                if is_news
                    && readers.any(|uid| self.pods.get(uid).is_some_and(|it| it.told.is_some()))
                {
                    self.events.extend(need.object().cloned().map(Event::ObjectChanged));
                }
                self.answer(&need);
            }
            News::Trouble(topic, None) => drop(self.troubles.remove(&topic)),
            News::Trouble(topic, Some(why)) => self.learn_trouble(topic, why),
        }
    }

    /// Returns what the engine must be told, if anything, and what must be followed or dropped.
    pub(super) fn settle(&mut self) -> (Option<Update>, Vec<Order>) {
        let has_failed = |topics: &[Topic]| topics.iter().any(|it| self.troubles.contains_key(it));
        if (self.drivers.is_some() || has_failed(&[Topic::Drivers]))
            && (self.node != Presence::Unknown || has_failed(&[Topic::Node, Topic::Registration]))
        {
            std::mem::take(&mut self.touched).iter().for_each(|uid| self.resolve(uid));
        }
        if self.progress == Progress::Telling(BTreeSet::new()) {
            self.progress = Progress::Loaded;
            self.events.push(Event::SourceLoaded(self.context.source.clone()));
        }
        let orders = std::mem::take(&mut self.needs.orders);
        for order in &orders {
            if let Order::Drop(need) = order {
                self.troubles.remove(&Topic::Need(need.clone()));
            }
        }
        (self.update(), orders)
    }

    fn update(&mut self) -> Option<Update> {
        let is_down = self.troubles.contains_key(&Topic::Pods);
        if self.progress != Progress::Loaded && !is_down && self.remarks.is_none() {
            return None;
        }
        // While the pods cannot be read, little else can, and one line says it all.
        let troubles = self.troubles.iter().take(if is_down { 1 } else { usize::MAX });
        let outages = troubles.map(|(topic, why)| format!("{topic}: {why}")).collect();
        let remarks = Remarks { outages, unbuilt: self.unbuilt.clone(), ..Remarks::default() };
        let is_news = self.remarks.replace(remarks.clone()).as_ref() != Some(&remarks);
        let events = std::mem::take(&mut self.events);
        (is_news || !events.is_empty()).then(|| Update {
            source: self.context.source.clone(),
            events,
            remarks,
        })
    }

    fn learn_pods(&mut self, change: Change<api::Pod>) {
        match change {
            Change::Put(pod) => essence(*pod).into_iter().for_each(|(uid, pod)| self.put(uid, pod)),
            Change::Removed(pod) => essence(*pod).iter().for_each(|(uid, _)| self.remove(uid)),
            Change::All(pods) => {
                let pods: BTreeMap<_, _> = pods.into_iter().filter_map(essence).collect();
                let gone = self.pods.keys().filter(|uid| !pods.contains_key(uid));
                gone.cloned().collect::<Vec<_>>().iter().for_each(|uid| self.remove(uid));
                if self.progress != Progress::Loaded {
                    let is_untold =
                        |uid: &&PodUid| self.pods.get(uid).is_none_or(|it| it.told.is_none());
                    self.progress =
                        Progress::Telling(pods.keys().filter(is_untold).cloned().collect());
                }
                pods.into_iter().for_each(|(uid, pod)| self.put(uid, pod));
            }
        }
    }

    fn put(&mut self, uid: PodUid, written: api::Pod) {
        let entry = self.pods.entry(uid.clone()).or_default();
        if entry.written.metadata != written.metadata
            && written.metadata.deletion_timestamp.is_none()
        {
            // As with the kubelet, touching a pod is the way to have its claims read now.
            let claims = entry.needs.iter().filter(|need| matches!(need, Need::Claim(..)));
            self.needs.orders.extend(claims.cloned().map(Order::Follow));
        }
        if entry.written != written {
            entry.written = written;
            self.touched.insert(uid);
        }
    }

    fn remove(&mut self, uid: &PodUid) {
        let Some(entry) = self.pods.remove(uid) else { return };
        self.needs.shift(uid, &entry.needs, &BTreeSet::new());
        self.unbuilt.remove(uid);
        self.stop_awaiting(uid);
        if entry.told.is_some() {
            self.events.push(Event::PodUnlisted(self.context.source.clone(), uid.clone()));
        }
    }

    fn stop_awaiting(&mut self, uid: &PodUid) {
        if let Progress::Telling(untold) = &mut self.progress {
            untold.remove(uid);
        }
    }

    fn learn_drivers(&mut self, change: Change<CSIDriver>) {
        let drivers = self.drivers.get_or_insert_default();
        match change {
            Change::All(all) => *drivers = all.into_iter().map(by_name).collect(),
            Change::Put(driver) => drivers.extend([by_name(*driver)]),
            Change::Removed(driver) => drop(drivers.remove(&by_name(*driver).0)),
        }
        self.touched.extend(self.pods.keys().cloned());
    }

    fn learn_node(&mut self, node: Option<&api::Node>) {
        self.node = if node.is_some() { Presence::Exists } else { Presence::Absent };
        let attached: BTreeSet<_> =
            node.iter().flat_map(|it| node::status(it).attached.into_keys()).collect();
        if attached != self.attached {
            self.attached.clone_from(&attached);
            self.events.push(Event::VolumesAttached(attached));
        }
        let Some(context) = node.map(|node| context(&self.machine, node)) else { return };
        if context != self.context {
            self.context = context;
            self.touched.extend(self.pods.keys().cloned());
        }
    }

    fn learn_trouble(&mut self, topic: Topic, why: String) {
        if let Topic::Need(need) = &topic {
            self.answer(need);
            let Some(interest) = self.needs.get_mut(need) else { return };
            if matches!(need, Need::Claim(..)) && !matches!(interest.lookup, Some(Ok(_))) {
                interest.lookup = Some(Err(Unresolved::Lookup(format!("{topic}: {why}").into())));
                self.touched.extend(interest.pods.iter().cloned());
            }
        }
        self.troubles.insert(topic, why);
    }

    fn answer(&mut self, need: &Need) {
        if let Some(interest) = self.needs.get_mut(need).filter(|it| !it.is_answered) {
            interest.is_answered = true;
            self.touched.extend(interest.pods.iter().cloned());
        }
    }

    fn resolve(&mut self, uid: &PodUid) {
        let Some(entry) = self.pods.get_mut(uid) else { return };
        let around =
            Surroundings { context: &self.context, drivers: &self.drivers, needs: &self.needs };
        let Resolved { pod, unbuilt, needs } = entry.resolve(uid, &around);
        self.needs.shift(uid, &entry.needs, &needs);
        entry.needs = needs;
        if !entry.needs.iter().all(|need| self.needs.get(need).is_some_and(|it| it.is_answered)) {
            return;
        }
        if entry.told.as_deref() != Some(&pod) {
            let pod = entry.told.insert(pod.into()).clone();
            self.events.push(Event::PodListed(self.context.source.clone(), pod));
        }
        if unbuilt.is_empty() {
            self.unbuilt.remove(uid);
        } else {
            self.unbuilt.insert(uid.clone(), unbuilt);
        }
        self.stop_awaiting(uid);
    }
}

fn context(machine: &Context, node: &api::Node) -> Context {
    let all = node.status.as_ref().and_then(|status| status.allocatable.as_ref());
    let given = |name: &str| Some(all?.get(name)?.0.as_str());
    let bytes = |name| quantity_bytes(given(name)?);
    let mut context = machine.clone();
    context.node_labels = Some(node.metadata.labels.clone().unwrap_or_default());
    context.allocatable_memory = bytes("memory").or(machine.allocatable_memory);
    context.allocatable_storage = bytes("ephemeral-storage").or(machine.allocatable_storage);
    let cpu = given("cpu").and_then(quantity_millis);
    context.allocatable_cpu_millis = cpu.or(machine.allocatable_cpu_millis);
    context
}
