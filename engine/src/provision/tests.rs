//! The rules of provisioning, one operation at a time. The simulator checks the races.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};

use mountright_model::{
    CinderId, CloudCall, CloudReply, CloudStatus, CloudVolume, Error, ErrorKind, InstanceId,
    NewVolume, ObjectName,
};

use super::request::cloud_name;
use super::*;
use crate::Pace;

const ZONE: &str = "topology.kubernetes.io/zone";
const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
const BETA_REGION: &str = "failure-domain.beta.kubernetes.io/region";

/// What the calls of an operation find.
struct Scene {
    config: Config,
    claim: Claim,
    class: Class,
    nodes: Result<BTreeMap<String, Labels>, Error>,
    region: &'static str,
    object: Option<PersistentVolume>,
    volume: Option<CloudVolume>,
    /// The cloud's answer to any change.
    refusal: Option<Error>,
}

#[derive(Debug, Default)]
struct Seen {
    reads: Vec<Call>,
    changes: Vec<Call>,
    warnings: Vec<Notice>,
    pace: Option<Pace>,
}

impl Scene {
    fn new() -> Self {
        let claim = Claim {
            id: ClaimRef { name: ObjectName::new("shop", "data"), uid: "7".into() },
            revision: Revision::default(),
            life: Life::Live,
            provisioner: Some(NAME.into()),
            class: "fast".into(),
            selected_node: None,
            access_modes: vec!["ReadWriteOnce".into()],
            mode: VolumeMode::Filesystem,
            features: [].into(),
            request: GIB,
            volume_name: None,
            capacity: None,
            node_resize: None,
        };
        let class = Class {
            provisioner: NAME.into(),
            parameters: [].into(),
            policy: ReclaimPolicy::Delete,
            binding: Binding::Immediate,
            mount_options: Vec::new(),
            topologies: Vec::new(),
        };
        let (config, nodes) = (Config::new("c1"), Ok([].into()));
        Self { config, claim, class, nodes, region: "", object: None, volume: None, refusal: None }
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn parameters<const N: usize>(self, pairs: [(&str, &str); N]) -> Self {
        self.with(|it| it.class.parameters = tags::map(pairs))
    }

    /// The nodes `n0`, `n1`…, each with one label.
    fn nodes(self, labels: &[(&str, &str)]) -> Self {
        let nodes = labels.iter().enumerate().map(|(at, it)| (format!("n{at}"), tags::map([*it])));
        self.with(|it| it.nodes = Ok(nodes.collect()))
    }

    fn topologies(self, key: &str, zones: &[&str]) -> Self {
        let zones = zones.iter().map(|it| String::from(*it)).collect();
        self.with(|it| it.class.topologies.push((key.into(), zones)))
    }

    fn selecting(self, node: &str) -> Self {
        self.with(|it| it.claim.selected_node = Some(node.into()))
    }

    fn cloud_volume(&self, status: CloudStatus) -> CloudVolume {
        CloudVolume {
            id: CinderId::new("v1").unwrap(),
            name: "any".into(),
            status,
            gibibytes: 2,
            zone: "a".into(),
            tags: tags::of_new_volume(&self.config, &self.claim.id),
            holders: [].into(),
        }
    }

    fn made(self, status: CloudStatus) -> Self {
        self.with(|it| it.volume = Some(it.cloud_volume(status)))
    }

    fn bound(self) -> Self {
        self.made(CloudStatus::Available).with(|it| {
            (it.claim.volume_name, it.claim.capacity) = (Some("pvc-7".into()), Some(2 * GIB));
            it.object = Some(PersistentVolume {
                name: "pvc-7".into(),
                uid: "8".into(),
                revision: Revision::default(),
                life: Life::Live,
                finalizers: vec![FINALIZER.into()],
                provisioner: Some(NAME.into()),
                cinder: CinderId::new("v1").ok(),
                capacity: 2 * GIB,
                policy: ReclaimPolicy::Delete,
                claim: Some(it.claim.id.clone()),
                is_released: false,
            });
        })
    }

    fn released(self) -> Self {
        self.bound().with(|it| {
            it.claim.id.uid = "a later claim of that name".into();
            it.object.as_mut().unwrap().is_released = true;
        })
    }

    fn answer(&self, call: &Call, seen: &mut Seen) -> Result<Reply, Error> {
        let read = match call {
            Call::ReadClaim(_) => Ok(Reply::Claim(self.claim.clone().into())),
            Call::ReadClass(_) => Ok(Reply::Class(self.class.clone().into())),
            Call::ReadVolume(_) => {
                Ok(self.object.clone().map_or(Reply::Absent, |it| Reply::Volume(it.into())))
            }
            Call::ReadRegion => Ok(Reply::Region(self.region.into())),
            Call::ListNodes => self.nodes.clone().map(Reply::Nodes),
            Call::Cloud(CloudCall::FindTagged(..)) => {
                Ok(Reply::Cloud(CloudReply::Volumes(Vec::from_iter(self.volume.clone()))))
            }
            Call::Cloud(CloudCall::Read(_)) => {
                Ok(Reply::Cloud(self.volume.clone().map_or(CloudReply::Absent, CloudReply::Volume)))
            }
            Call::Cloud(change) => {
                seen.changes.push(call.clone());
                let reply = if let CloudCall::Create(_) = change {
                    CloudReply::Volume(self.cloud_volume(CloudStatus::Creating))
                } else {
                    CloudReply::Accepted
                };
                return self.refusal.clone().map_or(Ok(Reply::Cloud(reply)), Err);
            }
            Call::CreateVolume(_)
            | Call::SetCapacity(..)
            | Call::RemoveFinalizer(_)
            | Call::DeleteVolume(_)
            | Call::AskNodeToResize(..)
            | Call::FinishResize(..) => {
                seen.changes.push(call.clone());
                return Ok(Reply::Done);
            }
        };
        seen.reads.push(call.clone());
        read
    }

    /// Runs the operation that `input` starts.
    fn step(&self, provisioner: &mut Provisioner, input: Input) -> Seen {
        let (mut seen, mut commands) = (Seen::default(), provisioner.handle(input));
        while let Some(command) = commands.pop() {
            match command {
                Command::Start(mut operation) => {
                    let report = loop {
                        match operation.next() {
                            Step::Perform(call) => operation.record(self.answer(&call, &mut seen)),
                            Step::Finished(report) => break report,
                        }
                    };
                    let finished = Input::Finished(operation.subject().clone(), report);
                    commands.extend(provisioner.handle(finished));
                }
                Command::SetTimer(_, pace) => seen.pace = Some(pace),
                Command::Tell(notice) if notice.reason.is_warning() => seen.warnings.push(notice),
                Command::Tell(_) | Command::ClearTimer(_) => {}
            }
        }
        seen
    }

    fn news(&self) -> Input {
        let claim = Input::Claim(self.claim.clone().into());
        self.object.clone().map_or(claim, |it| Input::Volume(it.into()))
    }

    fn run(&self) -> Seen {
        self.step(&mut Provisioner::start(self.config.clone()).0, self.news())
    }

    #[track_caller]
    fn asked_of_cloud(&self) -> NewVolume {
        let seen = self.run();
        let [Call::Cloud(CloudCall::Create(new))] = &seen.changes[..] else { panic!("{seen:?}") };
        new.clone()
    }

    #[track_caller]
    fn zone(&self) -> String {
        self.asked_of_cloud().zone.unwrap_or_else(|| "blank".into())
    }

    #[track_caller]
    fn published(self) -> NewPersistentVolume {
        let scene = if self.volume.is_some() { self } else { self.made(CloudStatus::Available) };
        let seen = scene.run();
        let Some(Call::CreateVolume(new)) = seen.changes.first() else { panic!("{seen:?}") };
        (**new).clone()
    }

    /// Nothing is changed, and the claim gets one warning with all of `words` in it.
    #[track_caller]
    fn assert_refused(&self, words: &[&str]) {
        let seen = self.run();
        assert_eq!((&seen.changes[..], seen.pace), (&[][..], Some(Pace::Backoff)));
        let [Notice { about, message, .. }] = &seen.warnings[..] else { panic!("{seen:?}") };
        assert_eq!(*about, About::Claim(self.claim.id.clone()));
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
    }
}

#[test]
fn a_refused_delete_keeps_the_clouds_words_says_that_it_is_attached_and_is_retried() {
    let scene = Scene::new().released().with(|it| {
        it.volume.as_mut().unwrap().holders = [InstanceId::new("i9").unwrap()].into();
        it.refusal = Some(Error::new(ErrorKind::Refused, "Volume status must be available"));
    });
    let seen = scene.run();
    assert!(matches!(seen.changes[..], [Call::Cloud(CloudCall::Delete(_))]));
    assert_eq!(
        (seen.warnings[0].reason, &*seen.warnings[0].message, seen.pace),
        (
            Reason::VolumeFailedDelete,
            "still attached to instance i9, will retry: cannot delete volume v1: Volume status \
             must be available",
            Some(Pace::Backoff)
        )
    );
}

#[test]
fn a_volume_that_another_cluster_owns_is_not_deleted() {
    let seen = Scene::new().released().with(|it| it.config.cluster_id = "c2".into()).run();
    assert_eq!(seen.changes, []);
    assert!(seen.warnings[0].message.contains("volume v1 is left alone"));
}

#[test]
fn a_request_is_rounded_up_to_whole_gibibytes_and_one_that_overflows_is_refused() {
    let asking = |bytes| Scene::new().with(|it| it.claim.request = bytes);
    let most = i64::MAX as u64;
    let sizes = [1, GIB, GIB + 1, 2_000_000_000, most - 1];
    assert_eq!(sizes.map(|it| asking(it).asked_of_cloud().gibibytes), [1, 1, 2, 2, 1 << 33]);
    asking(most).assert_refused(&["too large"]);
}

#[test]
fn a_volume_is_named_after_the_cluster_and_tagged_with_its_claim() {
    let new = Scene::new().asked_of_cloud();
    assert_eq!(new.name, "kubernetes-dynamic-pvc-7");
    let expected = tags::map([
        ("kubernetes.io/created-for/pv/name", "pvc-7"),
        ("kubernetes.io/created-for/pvc/name", "data"),
        ("kubernetes.io/created-for/pvc/namespace", "shop"),
        ("mountright/claim-uid", "7"),
        ("mountright/cluster", "c1"),
        ("mountright/provisional", "c1"),
    ]);
    assert_eq!(new.tags, expected);
}

#[test]
fn a_long_name_loses_the_end_of_its_prefix_and_one_that_cannot_fit_is_refused() {
    let named = |cluster: &str, length| cloud_name(cluster, &"p".repeat(length));
    assert_eq!(named("abc", 243), Ok(format!("abc-dynamic-{}", "p".repeat(243))));
    assert_eq!(named("abc", 248), Ok(format!("abc-dy-{}", "p".repeat(248))));
    assert_eq!(named("aé", 252), Ok(format!("a-{}", "p".repeat(252))));
    assert_eq!(named("abc", 254).unwrap().len(), 255);
    Scene::new().with(|it| it.claim.id.uid = "u".repeat(251)).assert_refused(&["too long"]);
}

#[test]
fn a_create_whose_answer_was_lost_is_not_repeated() {
    let seen = Scene::new().made(CloudStatus::Creating).run();
    assert_eq!((seen.changes, seen.pace), (vec![], Some(Pace::Await)));
}

#[test]
fn a_volume_that_ends_in_error_is_deleted_and_told_of() {
    let seen = Scene::new().made(CloudStatus::Error).run();
    assert!(matches!(seen.changes[..], [Call::Cloud(CloudCall::Delete(_))]));
    assert!(seen.warnings[0].message.contains("could not make volume v1"));
    assert_eq!(seen.pace, Some(Pace::Backoff));
}

#[test]
fn a_quota_refusal_reaches_the_claim_in_the_clouds_words() {
    let refusal = Error::new(ErrorKind::NoSpace, "VolumeLimitExceeded");
    let seen = Scene::new().with(|it| it.refusal = Some(refusal)).run();
    assert_eq!(
        (seen.warnings[0].reason, &*seen.warnings[0].message),
        (Reason::ProvisioningFailed, "cannot create a volume of 1 GiB: VolumeLimitExceeded")
    );
}

#[test]
fn parameters_are_matched_in_any_case_and_their_values_pass_unchecked() {
    let scene = Scene::new().parameters([("TYPE", "S D"), ("Availability", "?"), ("fsType", "-")]);
    let new = scene.asked_of_cloud();
    assert_eq!((new.volume_type.unwrap(), new.zone.unwrap()), ("S D".into(), "?".into()));
    assert_eq!(scene.published().fs_type.unwrap(), "-");
}

#[test]
fn an_unknown_parameter_is_refused_by_name_before_a_selector_is() {
    let selecting = || Scene::new().with(|it| it.claim.features = [Feature::Selector].into());
    selecting().parameters([("speed", "9")]).assert_refused(&["\"speed\"", NAME]);
    selecting().assert_refused(&["selector"]);
}

#[test]
fn keys_that_differ_only_in_case_must_agree() {
    let scene = Scene::new().parameters([("type", "a"), ("Type", "b")]);
    scene.assert_refused(&["\"Type\"", "\"type\"", "conflict"]);
    let scene = Scene::new().parameters([("type", "a"), ("Type", "a")]);
    assert_eq!(scene.asked_of_cloud().volume_type.unwrap(), "a");
}

#[test]
fn a_claim_for_several_nodes_or_for_a_copy_is_refused() {
    let shared = Scene::new().with(|it| it.claim.access_modes.push("ReadOnlyMany".into()));
    shared.assert_refused(&["ReadOnlyMany"]);
    let copy = Scene::new().with(|it| it.claim.features = [Feature::DataSource].into());
    copy.assert_refused(&["dataSource"]);
}

#[test]
fn an_availability_is_the_zone_and_without_one_the_nodes_must_be_listed() {
    let unlisted = || Scene::new().with(|it| it.nodes = Err(ErrorKind::Uncertain.into()));
    assert_eq!(unlisted().parameters([("availability", "z")]).selecting("n0").zone(), "z");
    unlisted().parameters([("availability", "")]).assert_refused(&["cannot list the nodes"]);
}

#[test]
fn with_no_zone_anywhere_the_cloud_chooses() {
    let scene = Scene::new().nodes(&[(BETA_ZONE, ""), ("other", "a")]);
    assert_eq!(scene.zone(), "blank");
    assert_eq!(scene.selecting("n1").zone(), "blank");
}

#[test]
fn the_selected_node_decides_by_either_label_and_must_have_one() {
    let scene = || Scene::new().nodes(&[(ZONE, "a"), (BETA_ZONE, "b"), (ZONE, "")]);
    assert_eq!(["n0", "n1"].map(|node| scene().selecting(node).zone()), ["a", "b"]);
    scene().selecting("n2").assert_refused(&["n2", ZONE]);
    scene().selecting("n3").assert_refused(&["n3 is gone"]);
    let both = [("n".into(), tags::map([(ZONE, "new"), (BETA_ZONE, "old")]))].into();
    assert_eq!(Scene::new().with(|it| it.nodes = Ok(both)).selecting("n").zone(), "new");
}

#[test]
fn allowed_topologies_come_before_the_nodes_zones_and_take_only_zone_labels() {
    assert_eq!(Scene::new().nodes(&[(ZONE, "a")]).zone(), "a");
    assert_eq!(Scene::new().nodes(&[(ZONE, "a")]).topologies(BETA_ZONE, &["x"]).zone(), "x");
    assert_eq!(Scene::new().topologies(ZONE, &["y"]).zone(), "y");
    Scene::new().topologies("rack", &["1"]).assert_refused(&["rack"]);
    Scene::new().topologies(ZONE, &[""]).assert_refused(&["no zone"]);
}

fn zone_for(name: &str, uid: &str) -> String {
    let id = ClaimRef { name: ObjectName::new("shop", name), uid: uid.into() };
    let scene = Scene::new().nodes(&[(ZONE, "c"), (BETA_ZONE, "a"), (ZONE, "b"), (ZONE, "a")]);
    scene.with(|it| it.claim.id = id).zone()
}

#[test]
fn zones_are_picked_by_the_hash_of_the_name_and_a_members_number() {
    let zones = |names: [&str; 3]| names.map(|name| zone_for(name, "7"));
    assert_eq!(zones(["data-web-0", "data-web-1", "cache"]), ["a", "b", "b"]);
    assert_eq!(zones(["logs-web-0", "web-2", "x-y-web-3"]), ["a", "c", "a"]);
    // The sum wraps, which makes 2³² − 1 the number before 0.
    assert_eq!(zone_for("web-4294967295", "7"), "c");
    assert_eq!([zone_for("", "cache"), zone_for("", "web")], ["b", "a"]);
}

#[test]
fn a_claim_that_waits_for_its_first_consumer_gets_nothing_until_a_node_is_selected() {
    let scene = Scene::new().with(|it| it.class.binding = Binding::WaitForFirstConsumer);
    let seen = scene.run();
    assert_eq!((seen.changes, seen.warnings, seen.pace), (vec![], vec![], None));
    assert_eq!(scene.nodes(&[(ZONE, "a")]).selecting("n0").zone(), "a");
}

#[test]
fn another_provisioners_claim_is_not_even_read() {
    let seen = Scene::new().with(|it| it.claim.provisioner = Some("other".into())).run();
    assert_eq!((seen.reads, seen.changes), (vec![], vec![]));
}

#[test]
fn the_persistent_volume_has_the_size_and_the_place_that_the_cloud_gives() {
    let scene = Scene::new().parameters([("availability", "z"), ("fstype", "xfs")]);
    let new = scene.with(|it| it.region = "r").published();
    assert_eq!((new.cinder.as_str(), new.capacity), ("v1", 2 * GIB));
    assert_eq!(new.fs_type.unwrap(), "xfs");
    assert_eq!(new.labels, tags::map([(BETA_ZONE, "a"), (BETA_REGION, "r")]));
    let newer = tags::map([(ZONE, "a"), ("topology.kubernetes.io/region", "r")]);
    assert_eq!(new.affinity, [new.labels, newer]);
    assert_eq!(new.annotations["kubernetes.io/createdby"], "cinder-dynamic-provisioner");
}

#[test]
fn an_empty_or_ignored_zone_gives_no_label_and_no_affinity() {
    assert_eq!(Scene::new().published().labels, tags::map([(BETA_ZONE, "a")]));
    let ignored =
        Scene::new().with(|it| (it.config.topology, it.region) = (Topology::Ignored, "r"));
    let made = Scene::new().made(CloudStatus::Available);
    for scene in [ignored, made.with(|it| it.volume.as_mut().unwrap().zone.clear())] {
        let new = scene.published();
        assert!(new.labels.is_empty() && new.affinity.is_empty(), "{new:?}");
    }
}

#[test]
fn a_block_volume_has_no_filesystem() {
    let scene = Scene::new().parameters([("fstype", "xfs")]);
    let new = scene.with(|it| it.claim.mode = VolumeMode::Block).published();
    assert_eq!((new.mode, new.fs_type), (VolumeMode::Block, None));
}

#[test]
fn an_extension_that_the_cloud_drops_without_a_word_is_told_of_and_backs_off() {
    let scene = Scene::new().bound().with(|it| it.claim.request = 2 * GIB + 1);
    let mut provisioner = Provisioner::start(scene.config.clone()).0;
    let timer = || Input::Timer(Subject::Volume("pvc-7".into()));
    let first = scene.step(&mut provisioner, scene.news());
    assert!(matches!(first.changes[..], [Call::Cloud(CloudCall::Extend(_, 3))]));
    let second = scene.step(&mut provisioner, timer());
    assert_eq!((second.changes, second.pace), (vec![], Some(Pace::Backoff)));
    assert!(second.warnings[0].message.contains("to 3 GiB and left it at 2"));
    assert_eq!(scene.step(&mut provisioner, timer()).changes, first.changes);
}
