//! The cloud, as its user and its administrator see it through `curl`, and its switches.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::{items, names, read, run, text, until, variable};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Server {
    A,
    B,
}

pub(crate) struct OpenStack {
    user: String,
    admin: String,
}

impl Server {
    pub(crate) const BOTH: [Self; 2] = [Self::A, Self::B];

    pub(crate) fn id(self) -> String {
        variable(&format!("LAB_SERVER_{self:?}"))
    }

    pub(crate) fn by_id_dir(self) -> String {
        OpenStack::file(&format!("by-id/{}", self.id()))
    }

    /// The link to a volume's device, which exists while that is plugged in.
    pub(crate) fn link(self, volume: &str) -> String {
        format!("{}/virtio-{}", self.by_id_dir(), &volume[..20])
    }

    fn attachments(self) -> String {
        format!("{}/servers/{}/os-volume_attachments", variable("LAB_COMPUTE_URL"), self.id())
    }
}

fn curl(method: &str, url: &str, body: &Value) -> Command {
    let mut curl = Command::new("curl");
    curl.args(["-sSm", "100", "-X", method, "-H", "Content-Type: application/json", url]);
    if !body.is_null() {
        curl.args(["-d", &body.to_string()]);
    }
    curl
}

fn call(token: &str, method: &str, url: &str, body: &Value) -> (u16, Value) {
    let token = format!("X-Auth-Token: {token}");
    let answer = run(curl(method, url, body).args(["-H", &token, "-w", "%{http_code}"]));
    let (body, code) = answer.split_at(answer.len() - 3);
    (code.parse().unwrap(), serde_json::from_str(body).unwrap_or_default())
}

#[track_caller]
fn expect(token: &str, method: &str, url: &str, body: &Value) -> Value {
    let (code, answer) = call(token, method, url, body);
    assert!(code < 300, "{method} {url}: {code} {answer}");
    answer
}

fn volumes(path: &str) -> String {
    format!("{}/volumes{path}", variable("LAB_VOLUME_URL"))
}

impl OpenStack {
    pub(super) fn new() -> Self {
        Self { user: Self::token("demo"), admin: Self::token("admin") }
    }

    /// A path in the lab's state.
    pub(crate) fn file(path: &str) -> String {
        format!("{}/{path}", variable("LAB_CLOUD_STATE"))
    }

    pub(crate) fn clouds() -> Value {
        serde_saphyr::from_str(&read(Self::file("clouds.yaml"))).unwrap()
    }

    /// A new token for one of the lab's clouds that has a password.
    pub(crate) fn token(cloud: &str) -> String {
        let auth = &Self::clouds()["clouds"][cloud]["auth"];
        let project = json!({"name": auth["username"], "domain": {"id": "default"}});
        let mut user = project.clone();
        user["password"] = auth["password"].clone();
        let identity = json!({"methods": ["password"], "password": {"user": user}});
        let body = json!({"auth": {"identity": identity, "scope": {"project": project}}});
        let url = format!("{}/auth/tokens", text(&auth["auth_url"]));
        run(curl("POST", &url, &body).args(["-fo", "/dev/null", "-w", "%header{X-Subject-Token}"]))
    }

    pub(crate) fn accepts(token: &str) -> bool {
        call(token, "GET", &volumes(""), &Value::Null).0 != 401
    }

    /// Every volume, the servers' root disks included.
    pub(crate) fn all_volumes(&self) -> Vec<Value> {
        items(&expect(&self.user, "GET", &volumes("/detail"), &Value::Null)["volumes"]).to_vec()
    }

    /// Every volume but the root disks.
    pub(crate) fn volumes(&self) -> Vec<Value> {
        self.all_volumes().into_iter().filter(|it| it["bootable"] != "true").collect()
    }

    /// Null if there is none.
    pub(crate) fn volume(&self, id: &str) -> Value {
        self.volumes().into_iter().find(|it| it["id"] == id).unwrap_or_default()
    }

    #[track_caller]
    pub(crate) fn await_status(&self, id: &str, status: &str) {
        until(&format!("volume {id} is {status}"), || self.volume(id)["status"] == status);
    }

    /// The volumes that Nova lists for a server, its root disk included.
    pub(crate) fn attached(&self, server: Server) -> Vec<String> {
        let list = expect(&self.user, "GET", &server.attachments(), &Value::Null);
        items(&list["volumeAttachments"]).iter().map(|it| text(&it["volumeId"]).into()).collect()
    }

    /// Makes a volume of 1 GiB, and waits for it.
    pub(crate) fn create(&self, tags: &Value) -> String {
        let volume = json!({"volume": {"size": 1, "metadata": tags}});
        let id =
            text(&expect(&self.user, "POST", &volumes(""), &volume)["volume"]["id"]).to_owned();
        self.await_status(&id, "available");
        id
    }

    pub(crate) fn delete(&self, id: &str) {
        expect(&self.user, "DELETE", &volumes(&format!("/{id}")), &Value::Null);
        until("the volume is gone", || self.volume(id).is_null());
    }

    pub(crate) fn attach(&self, id: &str, server: Server) {
        let attachment = json!({"volumeAttachment": {"volumeId": id}});
        expect(&self.user, "POST", &server.attachments(), &attachment);
        self.await_status(id, "in-use");
    }

    pub(crate) fn detach(&self, id: &str, server: Server) {
        expect(&self.user, "DELETE", &format!("{}/{id}", server.attachments()), &Value::Null);
        until("the volume is detached", || !self.attached(server).iter().any(|it| it == id));
    }

    /// As the administrator does with a volume that is stuck in an error.
    pub(crate) fn reset(&self, id: &str) {
        let is_free = items(&self.volume(id)["attachments"]).is_empty();
        let reset =
            json!({"os-reset_status": {"status": if is_free { "available" } else { "in-use" }}});
        expect(&self.admin, "POST", &self.as_admin(&format!("volumes/{id}/action")), &reset);
    }

    /// The two root disks count.
    pub(crate) fn set_volume_quota(&self, most: usize) {
        let url = self.as_admin(&format!("os-quota-sets/{}", variable("LAB_PROJECT")));
        expect(&self.admin, "PUT", &url, &json!({"quota_set": {"volumes": most}}));
    }

    fn as_admin(&self, path: &str) -> String {
        variable("LAB_VOLUME_URL").replace(&variable("LAB_PROJECT"), path)
    }

    /// Turns on a switch, such as `hold-attach`.
    pub(crate) fn set(&self, switch: &str) {
        fs::write(Self::file(&format!("faults/{switch}")), "").unwrap();
    }

    pub(crate) fn clear(&self, switch: &str) {
        fs::remove_file(Self::file(&format!("faults/{switch}"))).unwrap();
    }

    /// How often a switch has taken effect in this test.
    pub(crate) fn hits(&self, switch: &str) -> usize {
        read(Self::file("log/switches")).lines().filter(|it| *it == switch).count()
    }

    #[track_caller]
    pub(crate) fn await_hit(&self, switch: &str) {
        until(&format!("{switch} has taken effect"), || self.hits(switch) > 0);
    }

    /// Whatever the cloud holds that it did not start with.
    pub(super) fn leftovers(&self) -> Vec<String> {
        let (roots, others): (Vec<_>, Vec<_>) =
            self.all_volumes().into_iter().partition(|it| it["bootable"] == "true");
        let mut all: Vec<_> = others.iter().map(|it| format!("volume {it}")).collect();
        let is_other = |id: &String| roots.iter().all(|it| it["id"] != *id);
        for server in Server::BOTH {
            let listed = self.attached(server).into_iter().filter(is_other);
            all.extend(
                listed.chain(names(server.by_id_dir())).map(|it| format!("{server:?} has {it}")),
            );
        }
        all
    }

    /// Undoes all that a test may have done, even one that failed.
    pub(super) fn sweep(&self) {
        names(Self::file("faults")).iter().for_each(|switch| self.clear(switch));
        self.set_volume_quota(10);
        until("the cloud is empty", || {
            let left = self.volumes();
            for volume in &left {
                let id = text(&volume["id"]);
                let holder = Server::BOTH
                    .into_iter()
                    .find(|it| volume["attachments"][0]["server_id"] == it.id());
                match (text(&volume["status"]), holder) {
                    ("available" | "error", _) => self.delete(id),
                    ("in-use", Some(server)) => self.detach(id, server),
                    ("error_deleting" | "error_extending", _) => self.reset(id),
                    _ => {}
                }
            }
            left.is_empty()
        });
        for log in ["log/switches", "log/unplugged-while-mounted"] {
            fs::write(Self::file(log), "").unwrap();
        }
    }
}
