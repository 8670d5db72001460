//! A claim's whole life, a stage at a time, so that a test can make each stage hard.

use std::fs;

use serde_json::json;

use crate::harness::{
    CLAIM, Daemon, Fate, Node, Server, Story, VOLUME, gibibytes_at, items, read, text, until,
    until_none,
};

const WRITTEN: &str = "written on the first instance";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stage {
    /// The claim `data` is made.
    Provision,
    /// The pod `first` comes to A, and writes.
    Mount,
    /// That is deleted, and the pod `second` comes to B at once.
    Move,
    Grow,
    /// The pod and the claim are deleted at once.
    Delete,
}

pub(crate) struct Life<'a> {
    story: &'a Story,
    pub(crate) provisioner: Daemon,
    pub(crate) a: Node<'a>,
    pub(crate) b: Node<'a>,
    /// The Cinder volume's ID, once there is one.
    pub(crate) volume: String,
    /// Where the current pod has it.
    mount: String,
}

impl Stage {
    pub(crate) const ALL: [Self; 5] =
        [Self::Provision, Self::Mount, Self::Move, Self::Grow, Self::Delete];
}

impl<'a> Life<'a> {
    /// All three daemons use the cloud of this name.
    pub(crate) fn new(story: &'a Story, cloud: &str, fate: Fate) -> Self {
        let [a, b] = Server::BOTH.map(|server| story.node(server, cloud, fate));
        let provisioner = story.provisioner(cloud, fate);
        Self { story, provisioner, a, b, volume: String::new(), mount: String::new() }
    }

    pub(crate) fn daemons(&mut self) -> [&mut Daemon; 3] {
        [&mut self.provisioner, &mut self.a.daemon, &mut self.b.daemon]
    }

    pub(crate) fn pass(&mut self, stage: Stage) {
        self.begin(stage);
        self.finish(stage);
    }

    /// Does what the user does.
    pub(crate) fn begin(&self, stage: Stage) {
        let Story { api, .. } = self.story;
        match stage {
            Stage::Provision => self.story.claim("data", json!({})),
            Stage::Mount => self.a.schedule("first", "data"),
            Stage::Move => {
                api.remove_pod("first");
                self.b.schedule("second", "data");
            }
            Stage::Grow => {
                self.ask_for_more();
                // A node reads a claim every 30 s, or when its pod changes.
                for pod in api.list("Pod") {
                    let touch = json!({"metadata": {"labels": {"grows": "yes"}}});
                    api.patch("Pod", text(&pod["metadata"]["name"]), &touch);
                }
            }
            Stage::Delete => {
                api.remove_pod("second");
                api.delete(CLAIM, "data");
            }
        }
    }

    fn ask_for_more(&self) {
        self.story.ask_for("data", "1500Mi");
    }

    /// Whether the user is told that it is done.
    pub(crate) fn seems_done(&self, stage: Stage) -> bool {
        match stage {
            Stage::Provision => self.story.bound("data").is_some(),
            Stage::Mount => self.a.given("first").is_some(),
            Stage::Move => self.b.given("second").is_some(),
            Stage::Grow => self.story.capacity("data") != "1Gi",
            Stage::Delete => self.story.api.list(VOLUME).is_empty(),
        }
    }

    /// Waits until it seems done, and checks that it is.
    pub(crate) fn finish(&mut self, stage: Stage) {
        until(&format!("{stage:?} is done"), || self.seems_done(stage));
        match stage {
            Stage::Provision => self.check_provisioned(),
            Stage::Mount => {
                self.mount = self.a.await_mount("first");
                self.check_mounted(Server::A, 1);
                fs::write(format!("{}/file", self.mount), WRITTEN).unwrap();
            }
            Stage::Move => {
                self.mount = self.b.await_mount("second");
                self.check_mounted(Server::B, 1);
                assert_eq!(read(format!("{}/file", self.mount)), WRITTEN);
                until_none(|| self.story.leftovers_on(Server::A));
            }
            Stage::Grow => {
                self.check_mounted(Server::B, 2);
                assert_eq!(read(format!("{}/file", self.mount)), WRITTEN);
                assert_eq!(self.story.capacity("data"), "2Gi");
                assert_eq!(self.story.bound("data").unwrap()["spec"]["capacity"]["storage"], "2Gi");
                assert!(self.story.api.get(CLAIM, "data")["status"]["conditions"].is_null());
            }
            Stage::Delete => {
                assert!(self.story.cloud.volume(&self.volume).is_null());
                self.story.await_clean();
            }
        }
    }

    fn check_provisioned(&mut self) {
        self.volume = self.story.await_bound("data");
        until("no other volume is left", || self.story.cloud.volumes().len() == 1);
        let (object, volume) =
            (self.story.bound("data").unwrap(), self.story.cloud.volume(&self.volume));
        assert_eq!(
            volume["name"],
            format!("kubernetes-dynamic-{}", text(&object["metadata"]["name"]))
        );
        assert_eq!((&volume["size"], &volume["availability_zone"]), (&json!(1), &json!("zone-a")));
        assert_eq!(volume["metadata"]["kubernetes.io/created-for/pvc/name"], "data");
        assert_eq!(object["spec"]["capacity"]["storage"], "1Gi");
        let label =
            |it| &object["metadata"]["labels"][format!("failure-domain.beta.kubernetes.io/{it}")];
        assert_eq!(["zone", "region"].map(label), ["zone-a", "RegionOne"]);
    }

    fn check_mounted(&self, server: Server, gibibytes: u64) {
        assert_eq!(gibibytes_at(&self.mount), gibibytes);
        let device = fs::canonicalize(server.link(&self.volume)).unwrap();
        let [line] = &Story::mounts_in(&self.mount)[..] else { panic!("not one mount") };
        assert!(line.starts_with(&format!("{} {} xfs rw", device.display(), self.mount)), "{line}");
        let volume = self.story.cloud.volume(&self.volume);
        let holders: Vec<_> =
            items(&volume["attachments"]).iter().map(|it| text(&it["server_id"])).collect();
        assert_eq!(holders, [server.id()]);
        assert_eq!(volume["size"], gibibytes);
    }
}

#[test]
fn a_claim_is_provisioned_mounted_moved_grown_and_deleted() {
    Story::run(|story| {
        let mut life = Life::new(story, "demo", Fate::Spared);
        [Stage::Provision, Stage::Mount, Stage::Move].into_iter().for_each(|it| life.pass(it));
        life.ask_for_more();
        life.finish(Stage::Grow);
        life.pass(Stage::Delete);
        let annotations = &story.api.get("Node", "a")["metadata"]["annotations"];
        assert!(annotations["volumes.kubernetes.io/controller-managed-attach-detach"].is_null());
    });
}
