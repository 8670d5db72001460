//! The simulated cloud is held to the real one, and the client to both.
//!
//! Each call is made on both, and must get the same answer. Both then run on until they are at rest
//! or held by a switch, and must show the same volumes, attachments and devices.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{Seek, SeekFrom};

use mountright_model::CloudCall::{
    Attach, Create, Delete, Detach, Extend, FindTagged, ListAttachments, Read, Tag,
};
use mountright_model::CloudStatus::{
    Attaching, Available, Creating, Deleting, Detaching, Error, ErrorDeleting, ErrorExtending,
    Extending, InUse, Reserved,
};
use mountright_model::ErrorKind::{NoSpace, NotFound, Refused};
use mountright_model::{
    CinderId, CloudCall, CloudReply, CloudStatus, CloudVolume, ErrorKind, InstanceId, NewVolume,
};
use mountright_sim::cloud::{Change, Cloud, Setup, Step};

use crate::harness::{Server, Story, text, until_none};

const UNKNOWN: &str = "11111111-2222-4333-8444-555555555555";
/// More than the lab's storage has, and less than the quota.
const TOO_MUCH: u64 = 900;
const MOST_VOLUMES: usize = 5;

/// Stories use the simulated cloud's IDs.
struct Both<'a> {
    story: &'a Story,
    real: mountright_node::Cloud,
    simulated: Cloud,
    real_ids: BTreeMap<CinderId, CinderId>,
    switches: BTreeSet<String>,
    /// Whether the last change asked for [`TOO_MUCH`]. The simulated cloud may always lack room.
    lacks_room: bool,
}

fn instance(server: Server) -> InstanceId {
    InstanceId::new(&server.id()).unwrap()
}

fn tags(key: &str, value: &str) -> BTreeMap<String, String> {
    [(key.into(), value.into())].into()
}

fn new(gibibytes: u64) -> NewVolume {
    let tags = tags("a/owner", "it's \"ours\" & é");
    NewVolume { name: "same".into(), gibibytes, volume_type: None, zone: None, tags }
}

/// The lab's name for the operation that a change goes on with, and how that fails.
fn operation(change: Change) -> Option<(&'static str, Option<Change>)> {
    let operations = [
        (Change::Create, "create", Some(Change::FailCreate)),
        (Change::Connect, "connect", Some(Change::FailAttach)),
        (Change::Plug, "attach", Some(Change::FailAttach)),
        (Change::Unplug, "detach", Some(Change::FailDetach)),
        (Change::Extend, "extend", Some(Change::FailExtend)),
        (Change::GrowDevice, "grow", None),
        (Change::Delete, "delete", Some(Change::FailDelete)),
    ];
    operations.into_iter().find(|it| it.0 == change).map(|(_, name, failure)| (name, failure))
}

impl<'a> Both<'a> {
    fn new(story: &'a Story) -> Self {
        story.cloud.set_volume_quota(MOST_VOLUMES);
        let mut simulated = Cloud::new(Setup {
            instances: Server::BOTH.map(|it| (instance(it), "zone-a".into())).into(),
            most_volumes: MOST_VOLUMES,
            ignores_filters: false,
            ..Setup::default()
        });
        for root in story.cloud.all_volumes() {
            let holder = InstanceId::new(text(&root["attachments"][0]["server_id"])).unwrap();
            let disk = NewVolume { tags: BTreeMap::new(), ..new(1) };
            simulated.add(CinderId::new(text(&root["id"])).unwrap(), &disk, Some(holder));
        }
        let real = mountright_node::Cloud::new("demo").unwrap();
        let (real_ids, switches) = Default::default();
        Self { story, real, simulated, real_ids, switches, lacks_room: false }
    }

    /// Asks the real cloud, in the simulated one's terms.
    fn ask_real(&self, call: &CloudCall) -> Result<CloudReply, mountright_model::Error> {
        let mut call = call.clone();
        if let Read(id) | Tag(id, _) | Extend(id, _) | Delete(id) | Attach(id, _) | Detach(id, _) =
            &mut call
        {
            *id = self.real_ids.get(id).unwrap_or(id).clone();
        }
        self.real.call(&call).map(|reply| self.translate(reply))
    }

    fn translate(&self, mut reply: CloudReply) -> CloudReply {
        let id = |real: &CinderId| {
            self.real_ids.iter().find(|it| it.1 == real).map_or(real, |it| it.0).clone()
        };
        let rename = |volume: &mut CloudVolume| volume.id = id(&volume.id);
        if let CloudReply::Volume(volume) = &mut reply {
            rename(volume);
        } else if let CloudReply::Volumes(volumes) = &mut reply {
            volumes.iter_mut().for_each(rename);
            volumes.sort_by_key(|it| it.id.clone());
        } else if let CloudReply::Attachments(ids) = &mut reply {
            *ids = ids.iter().map(id).collect();
        }
        reply
    }

    #[track_caller]
    fn call(&mut self, call: &CloudCall) -> Result<CloudReply, ErrorKind> {
        let expected = self.simulated.call_avoiding(call, |id| self.real_ids.contains_key(id));
        let mut real = self.ask_real(call);
        if let (Create(_), Ok(CloudReply::Volume(ours)), Ok(CloudReply::Volume(theirs))) =
            (call, &expected, &mut real)
        {
            self.real_ids
                .insert(ours.id.clone(), std::mem::replace(&mut theirs.id, ours.id.clone()));
        }
        assert_eq!(real.clone().map_err(|it| it.kind()), expected, "{call:?}: {real:?}");
        self.lacks_room =
            matches!(call, Extend(_, TOO_MUCH) | Create(NewVolume { gibibytes: TOO_MUCH, .. }));
        if expected.is_ok() {
            self.run_on();
        }
        expected
    }

    /// The simulated cloud's next step, as the switches have it.
    fn next_step(&self) -> Option<Step> {
        self.simulated.steps().into_iter().filter(|it| !it.is_failure()).find_map(|step| {
            let Some((name, failure)) = operation(step.change) else { return Some(step) };
            let (hold, fail) = (format!("hold-{name}"), format!("fail-{name}"));
            let change = if self.switches.contains(&hold) {
                self.story.cloud.await_hit(&hold);
                None
            } else if self.lacks_room && step.change == Change::Extend {
                Some(Change::FindNoRoom)
            } else if self.lacks_room || self.switches.contains(&fail) {
                failure
            } else {
                Some(step.change)
            };
            change.map(|change| Step { change, ..step })
        })
    }

    #[track_caller]
    fn run_on(&mut self) {
        while let Some(step) = self.next_step() {
            self.simulated.take(&step);
        }
        until_none(|| self.differences());
    }

    fn differences(&self) -> Vec<String> {
        let lists = Server::BOTH.map(|it| ListAttachments(instance(it)));
        let mut all = Vec::new();
        for read in self.real_ids.keys().cloned().map(Read).chain(lists) {
            let (real, simulated) =
                (self.ask_real(&read).unwrap(), self.simulated.clone().call(&read).unwrap());
            all.extend(
                (real != simulated).then(|| format!("real: {real:?}\nsimulated: {simulated:?}")),
            );
        }
        for (id, real_id) in &self.real_ids {
            for server in Server::BOTH {
                let size = File::open(server.link(real_id.as_str()))
                    .and_then(|mut it| it.seek(SeekFrom::End(0)));
                let sizes =
                    (size.ok().map(|it| it >> 30), self.simulated.device(id, &instance(server)));
                all.extend((sizes.0 != sizes.1).then(|| format!("{id} on {server:?}: {sizes:?}")));
            }
        }
        all
    }

    #[track_caller]
    fn create(&mut self, volume: NewVolume, then: CloudStatus) -> CinderId {
        let Ok(CloudReply::Volume(made)) = self.call(&Create(volume)) else { panic!("refused") };
        self.is(&made.id, Some(then));
        made.id
    }

    #[track_caller]
    fn accepts(&mut self, call: CloudCall) -> &mut Self {
        assert_eq!(self.call(&call), Ok(CloudReply::Accepted));
        self
    }

    #[track_caller]
    fn refuses(&mut self, kind: ErrorKind, calls: impl IntoIterator<Item = CloudCall>) {
        for call in calls {
            assert_eq!(self.call(&call), Err(kind), "{call:?}");
        }
    }

    #[track_caller]
    fn is(&mut self, id: &CinderId, status: Option<CloudStatus>) {
        assert_eq!(self.simulated.volume(id).map(|it| it.status), status);
    }

    fn set(&mut self, switch: &str) -> &mut Self {
        self.story.cloud.set(switch);
        self.switches.insert(switch.into());
        self
    }

    #[track_caller]
    fn clear(&mut self, switch: &str) -> &mut Self {
        self.story.cloud.await_hit(switch);
        self.story.cloud.clear(switch);
        self.switches.remove(switch);
        self.run_on();
        self
    }

    #[track_caller]
    fn reset(&mut self, id: &CinderId) -> &mut Self {
        self.story.cloud.reset(self.real_ids[id].as_str());
        self.simulated.reset(id);
        self.run_on();
        self
    }
}

/// Every change that a volume in mid-operation must refuse.
fn changes(id: &CinderId) -> [CloudCall; 4] {
    let [a, b] = Server::BOTH.map(|it| Attach(id.clone(), instance(it)));
    [a, b, Extend(id.clone(), 9), Delete(id.clone())]
}

#[test]
fn both_clouds_create_find_and_refuse_alike() {
    Story::run(|story| {
        let mut both = Both::new(story);
        let (a, nobody) = (instance(Server::A), InstanceId::new(UNKNOWN).unwrap());
        let none = || CinderId::new(UNKNOWN).unwrap();
        let in_zone = |zone: &str| NewVolume { zone: Some(zone.into()), ..new(1) };
        both.refuses(Refused, [Create(new(0)), Create(in_zone("mars"))]);
        both.refuses(NotFound, [Create(NewVolume { volume_type: Some("gold".into()), ..new(1) })]);
        both.refuses(NoSpace, [Create(new(2000))]);
        assert_eq!(both.call(&Read(none())), Ok(CloudReply::Absent));
        both.refuses(NotFound, changes(&none()));
        both.refuses(NotFound, [Detach(none(), a.clone()), Tag(none(), tags("k", "v"))]);

        let first = both.create(new(1), Available);
        let far = both.create(in_zone("zone-b"), Available);
        let huge = both.create(new(TOO_MUCH), Error);
        both.refuses(NoSpace, [Create(new(1)), Extend(first.clone(), 2000)]);
        both.refuses(Refused, [Attach(far.clone(), a.clone()), Attach(huge.clone(), a.clone())]);
        both.refuses(Refused, [Extend(first.clone(), 1), Extend(huge.clone(), 901)]);
        let strange =
            [Attach(first.clone(), nobody.clone()), Detach(first.clone(), nobody.clone())];
        both.refuses(
            NotFound,
            strange.into_iter().chain([ListAttachments(nobody), Detach(first.clone(), a)]),
        );

        both.accepts(Tag(far.clone(), tags("a/owner", "theirs")))
            .accepts(Tag(first.clone(), tags("k", "v")));
        let (key, value) = new(1).tags.pop_first().unwrap();
        let Ok(CloudReply::Volumes(found)) = both.call(&FindTagged(key, value)) else { panic!() };
        assert_eq!(found.iter().map(|it| &it.id).collect::<Vec<_>>(), [&first, &huge]);

        both.accepts(Delete(huge.clone())).is(&huge, None);
        both.accepts(Extend(first.clone(), TOO_MUCH)).is(&first, Some(Available));
        assert_eq!(both.simulated.volume(&first).unwrap().gibibytes, 1);
    });
}

#[test]
fn both_clouds_are_alike_in_each_hold() {
    Story::run(|story| {
        let mut both = Both::new(story);
        let [a, b] = Server::BOTH.map(instance);
        let id = both.set("hold-create").create(new(1), Creating);
        let detach = |from: &InstanceId| Detach(id.clone(), from.clone());
        let is_busy = |both: &mut Both<'_>, status, detaching| {
            both.is(&id, Some(status));
            both.refuses(Refused, changes(&id));
            both.refuses(detaching, [detach(&a)]);
            both.refuses(NotFound, [detach(&b)]);
            both.accepts(Tag(id.clone(), tags("seen", &status.to_string())));
        };
        is_busy(&mut both, Creating, NotFound);
        both.clear("hold-create").is(&id, Some(Available));

        both.set("hold-connect").set("hold-attach").accepts(Attach(id.clone(), a.clone()));
        is_busy(&mut both, Reserved, Refused);
        is_busy(both.clear("hold-connect"), Attaching, Refused);
        both.clear("hold-attach").is(&id, Some(InUse));
        both.refuses(Refused, changes(&id).into_iter().filter(|it| !matches!(it, Extend(..))));

        is_busy(
            both.set("hold-extend").set("hold-grow").accepts(Extend(id.clone(), 2)),
            Extending,
            Refused,
        );
        both.clear("hold-extend").is(&id, Some(InUse));
        assert_eq!(both.simulated.device(&id, &a), Some(1));
        assert_eq!(both.clear("hold-grow").simulated.device(&id, &a), Some(2));

        is_busy(both.set("hold-detach").accepts(detach(&a)), Detaching, Refused);
        both.clear("hold-detach").is(&id, Some(Available));

        is_busy(both.set("hold-delete").accepts(Delete(id.clone())), Deleting, NotFound);
        both.clear("hold-delete").is(&id, None);
    });
}

#[test]
fn both_clouds_are_alike_after_each_failure() {
    Story::run(|story| {
        let mut both = Both::new(story);
        let a = instance(Server::A);
        let failed = both.set("fail-create").create(new(1), Error);
        both.clear("fail-create").accepts(Delete(failed));

        let id = both.create(new(1), Available);
        let (attach, detach) = (|| Attach(id.clone(), a.clone()), || Detach(id.clone(), a.clone()));
        for switch in ["fail-connect", "fail-attach"] {
            both.set(switch).accepts(attach()).clear(switch).is(&id, Some(Available));
        }
        both.accepts(attach());
        both.set("fail-detach").accepts(detach()).clear("fail-detach").is(&id, Some(InUse));
        both.accepts(Extend(id.clone(), TOO_MUCH)).is(&id, Some(InUse));

        both.set("fail-extend").accepts(Extend(id.clone(), 2)).is(&id, Some(ErrorExtending));
        both.refuses(Refused, changes(&id).into_iter().chain([detach()]));
        both.reset(&id)
            .accepts(detach())
            .accepts(Extend(id.clone(), 2))
            .is(&id, Some(ErrorExtending));
        both.refuses(Refused, [attach()]);

        both.set("fail-delete").accepts(Delete(id.clone())).is(&id, Some(ErrorDeleting));
        both.refuses(Refused, changes(&id));
        both.clear("fail-delete").reset(&id).accepts(Delete(id.clone())).is(&id, None);
    });
}
