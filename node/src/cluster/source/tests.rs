//! The ledger, given news by hand.

use mountright_model::manifests::Context;
use mountright_model::manifests::live::Binding;
use mountright_model::{Event, ObjectData, PodVolume, SourceId, Unresolved};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::ledger::Ledger;
use super::news::{Need, News, Order, Topic};
use crate::Objects;
use crate::cluster::follow::Change;

struct Bench {
    ledger: Ledger,
    objects: Objects,
    followed: Vec<Need>,
    events: Vec<Event>,
    outages: Option<Vec<String>>,
}

fn object<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn pod(name: &str, mut volume: Value) -> Value {
    volume["name"] = "v".into();
    json!({"metadata": {"name": name, "namespace": "default", "uid": name}, "spec": {
        "containers": [{"name": "c", "volumeMounts": [{"name": "v", "mountPath": "/v"}]}],
        "volumes": [volume],
    }})
}

fn scratch(name: &str) -> Value {
    pod(name, json!({"emptyDir": {}}))
}

fn reader(name: &str) -> Value {
    pod(name, json!({"secret": {"secretName": "s"}}))
}

fn claimant() -> Value {
    pod("a", json!({"persistentVolumeClaim": {"claimName": "c"}}))
}

fn binding(claim_metadata: Value, affinity: Value) -> Binding {
    let spec = json!({
        "local": {"path": "/disk"},
        "claimRef": {"namespace": "default", "name": "c"},
        "nodeAffinity": affinity,
    });
    Binding {
        claim: object(json!({"metadata": claim_metadata})),
        volume: object(json!({"metadata": {"name": "pv"}, "spec": spec})),
    }
}

fn list(pods: impl IntoIterator<Item = Value>) -> News {
    News::Pods(Change::All(pods.into_iter().map(object).collect()))
}

fn data(text: &str) -> Option<ObjectData> {
    Some([("key".into(), text.into())].into_iter().collect())
}

impl Bench {
    fn cold() -> Self {
        let mut context = Context::new(SourceId::new("api").unwrap());
        context.node_name = Some("lab".to_owned().try_into().unwrap());
        let objects = Objects::default();
        let ledger = Ledger::new(context, objects.clone());
        Self { ledger, objects, followed: Vec::new(), events: Vec::new(), outages: None }
    }

    fn new() -> Self {
        let mut bench = Self::cold();
        bench.hear(News::Drivers(Change::All(Vec::new())));
        bench.hear(News::Node(Some(object(json!({"metadata": {"name": "lab"}})))));
        bench
    }

    /// Returns what the engine is told, in brief.
    fn hear(&mut self, news: News) -> Vec<String> {
        self.ledger.learn(news);
        let (update, orders) = self.ledger.settle();
        for order in orders {
            match order {
                Order::Follow(need) => self.followed.push(need),
                Order::Drop(need) => self.followed.retain(|it| *it != need),
            }
        }
        let Some(update) = update else { return Vec::new() };
        (self.events, self.outages) = (update.events, Some(update.remarks.outages));
        let brief = |event: &Event| match event {
            Event::PodListed(_, pod) => format!("+{}", pod.uid),
            Event::PodUnlisted(_, uid) => format!("-{uid}"),
            Event::SourceLoaded(_) => "loaded".into(),
            Event::ObjectChanged(object) => object.to_string(),
            Event::SourceUnreadable(_)
            | Event::SubPathWanted(..)
            | Event::VolumesAttached(_)
            | _ => {
                format!("{event:?}")
            }
        };
        self.events.iter().map(brief).collect()
    }

    fn need(&self) -> Need {
        self.followed[0].clone()
    }

    fn volume(&self) -> &PodVolume {
        let Event::PodListed(_, pod) = &self.events[0] else { panic!("{:?}", self.events) };
        pod.volumes.values().next().unwrap()
    }
}

const NOTHING: [&str; 0] = [];

#[test]
fn the_source_is_loaded_only_after_every_listed_pod_is_told() {
    let mut bench = Bench::new();
    assert_eq!(bench.hear(list([scratch("a"), reader("b")])), NOTHING);
    assert_eq!(bench.hear(News::Object(bench.need(), data("1"))), ["+a", "+b", "loaded"]);
}

#[test]
fn a_server_that_is_down_is_reported_and_loads_nothing() {
    let mut bench = Bench::cold();
    for topic in [Topic::Node, Topic::Drivers, Topic::Pods] {
        assert_eq!(bench.hear(News::Trouble(topic, Some("refused".into()))), NOTHING);
    }
    assert_eq!(bench.outages.as_deref(), Some(&["cannot read the pods: refused".into()][..]));
    assert_eq!(bench.hear(list([scratch("a")])), ["+a", "loaded"]);
}

#[test]
fn a_fresh_list_unlists_what_went_unseen_and_repeats_nothing() {
    let mut bench = Bench::new();
    bench.hear(list([scratch("a"), scratch("b")]));
    let mut same = scratch("b");
    same["status"] = json!({"phase": "Running", "podIP": "192.0.2.1"});
    assert_eq!(bench.hear(list([same, scratch("c")])), ["-a", "+c"]);
}

#[test]
fn a_mirror_pod_is_no_pod() {
    let mut mirror = scratch("a");
    mirror["metadata"]["annotations"] = json!({"kubernetes.io/config.mirror": "hash"});
    assert_eq!(Bench::new().hear(list([mirror])), ["loaded"]);
}

#[test]
fn a_secret_is_followed_once_and_forgotten_with_its_last_pod() {
    let mut bench = Bench::new();
    bench.hear(list([reader("a"), reader("b")]));
    assert_eq!(bench.followed.len(), 1);
    let need = bench.need();
    bench.hear(News::Object(need.clone(), data("1")));
    assert_eq!(bench.hear(News::Object(need.clone(), data("1"))), NOTHING);
    assert_eq!(bench.hear(News::Object(need.clone(), None)), ["Secret default/s"]);
    assert_eq!(bench.hear(News::Object(need.clone(), data("2"))), ["Secret default/s"]);

    bench.hear(News::Pods(Change::Removed(object(reader("a")))));
    assert_eq!((bench.followed.len(), bench.objects.secrets().len()), (1, 1));
    bench.hear(News::Pods(Change::Removed(object(reader("b")))));
    assert_eq!(bench.hear(News::Object(need, data("late"))), NOTHING);
    assert_eq!((bench.followed.len(), bench.objects.secrets().len()), (0, 0));
}

#[test]
fn a_secret_that_cannot_be_read_holds_nobody_back_and_is_not_absent() {
    let mut bench = Bench::new();
    bench.hear(list([reader("a")]));
    let need = bench.need();
    let trouble = News::Trouble(Topic::Need(need.clone()), Some("403".into()));
    assert_eq!(bench.hear(trouble), ["+a", "loaded"]);
    assert_eq!(bench.outages.clone().unwrap(), ["cannot read Secret default/s: 403"]);
    assert!(bench.objects.snapshot(need.object().into_iter()).is_empty());
    bench.hear(list([]));
    assert_eq!(bench.outages.unwrap(), NOTHING);
}

#[test]
fn a_pod_that_ends_is_told_at_once_and_needs_no_token() {
    let sources = json!([{"serviceAccountToken": {"path": "token"}}]);
    let mut pod = pod("a", json!({"projected": {"sources": sources}}));
    let mut bench = Bench::new();
    bench.hear(list([pod.clone()]));
    assert!(matches!(bench.need(), Need::Token(_, request) if request.uid.as_str() == "a"));
    pod["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    assert_eq!(bench.hear(News::Pods(Change::Put(object(pod)))), ["+a", "loaded"]);
    assert_eq!(bench.followed, []);
}

#[test]
fn a_volume_outlasts_its_claims_troubles() {
    let mut bench = Bench::new();
    bench.hear(list([claimant()]));
    let need = bench.need();
    bench.hear(News::Claim(need.clone(), Err(Unresolved::Lookup("Pending".into()))));
    assert!(matches!(bench.volume(), PodVolume::Unresolved(_)));
    let mut metadata = json!({"namespace": "default", "name": "c"});
    bench.hear(News::Claim(need.clone(), Ok(binding(metadata.clone(), Value::Null))));
    assert!(matches!(bench.volume(), PodVolume::Resolved(_)));

    assert_eq!(bench.hear(News::Trouble(Topic::Need(need.clone()), Some("500".into()))), NOTHING);
    metadata["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    assert_eq!(bench.hear(News::Claim(need, Ok(binding(metadata, Value::Null)))), NOTHING);
}

#[test]
fn a_label_on_the_node_lets_a_volume_in() {
    let mut bench = Bench::new();
    bench.hear(list([claimant()]));
    let rule = json!({"key": "zone", "operator": "In", "values": ["a"]});
    let affinity = json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}});
    let claim = json!({"namespace": "default", "name": "c"});
    bench.hear(News::Claim(bench.need(), Ok(binding(claim, affinity))));
    assert!(matches!(bench.volume(), PodVolume::Unresolved(Unresolved::Invalid(_))));
    bench.hear(News::Node(Some(object(json!({"metadata": {"labels": {"zone": "a"}}})))));
    assert!(matches!(bench.volume(), PodVolume::Resolved(_)));
}
