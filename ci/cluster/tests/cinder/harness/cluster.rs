//! The objects that tests make, and the identities of the daemons.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::daemon::Launch;
use super::{Daemon, Fate, Story, read, run, text, until, variable};

pub(crate) const CLAIM: &str = "PersistentVolumeClaim";
pub(crate) const VOLUME: &str = "PersistentVolume";
const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/provisioner.yaml");

/// A pod whose container `c` has one volume, at `/data`.
pub(crate) fn pod(name: &str, mut source: Value) -> Value {
    source["name"] = "data".into();
    let mounts = [json!({"name": "data", "mountPath": "/data"})];
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name},
        "spec": {
            "automountServiceAccountToken": false,
            "containers": [{"name": "c", "image": "lab.invalid/busybox:1", "volumeMounts": mounts}],
            "volumes": [source],
        },
    })
}

pub(super) fn data(path: &str) -> String {
    format!("{}/data/{path}", variable("LAB_STATE"))
}

fn kubectl(kubeconfig: &str) -> Command {
    let mut kubectl = Command::new("kubectl");
    kubectl.args(["--kubeconfig", kubeconfig, "--cache-dir", &data("kubectl-cache")]);
    kubectl
}

fn kubeconfig(cluster: Value, user: Value) -> String {
    let file = json!({
        "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "lab", "user": user}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
    });
    file.to_string()
}

impl Story {
    /// A kubeconfig with the rights of `user` and no more.
    pub(super) fn identity(&self, name: &str, user: &str, group: &str, fate: Fate) -> String {
        let mut admin: Value = serde_saphyr::from_str(&read(data("admin.kubeconfig"))).unwrap();
        let token = &admin["users"][0]["user"]["token"];
        let user =
            json!({"token": token, "as": user, "as-groups": [group, "system:authenticated"]});
        let path = self.path(&format!("{name}.kubeconfig"));
        fs::write(&path, kubeconfig(admin["clusters"][0]["cluster"].take(), user)).unwrap();
        if fate == Fate::Spared {
            return path;
        }
        // Without TLS, a request can be told from the system call that sends it.
        let mut proxy =
            kubectl(&path).args(["proxy", "--port=0"]).stdout(Stdio::piped()).spawn().unwrap();
        let greeting = BufReader::new(proxy.stdout.as_mut().unwrap()).lines().next();
        self.helpers.borrow_mut().push(proxy);
        let server = format!("http://{}", greeting.unwrap().unwrap().rsplit(' ').next().unwrap());
        fs::write(&path, kubeconfig(json!({"server": server}), json!({}))).unwrap();
        path
    }

    /// Starts it with the example's rights. That also makes the class `cinder`, for XFS.
    pub(crate) fn provisioner(&self, cloud: &str, fate: Fate) -> Daemon {
        if self.api.find("StorageClass", "cinder").is_none() {
            run(kubectl(&data("admin.kubeconfig")).args(["apply", "-f", EXAMPLE]));
        }
        let account = "system:serviceaccount:kube-system:mountright-provisioner";
        let kubeconfig = self.identity("provisioner", account, "system:serviceaccounts", fate);
        let arguments = ["provision", "--kubeconfig", &kubeconfig, "--os-cloud", cloud];
        Daemon::start(self.launch("provisioner", &arguments), fate)
    }

    pub(super) fn launch(&self, name: &str, arguments: &[&str]) -> Launch {
        Launch {
            arguments: arguments.iter().map(ToString::to_string).collect(),
            variables: vec![
                ("OS_CLIENT_CONFIG_FILE", self.path("clouds.yaml")),
                ("OS_CLIENT_SECURE_FILE", self.path("secure.yaml")),
                ("PATH", format!("{}:{}", self.path("bin"), variable("PATH"))),
            ],
            log: self.path(&format!("{name}.log")),
        }
    }

    /// A class of the provisioner's, with these other `fields`.
    pub(crate) fn class(&self, name: &str, mut fields: Value) {
        fields["kind"] = "StorageClass".into();
        fields["metadata"] = json!({"name": name});
        fields["provisioner"] = "mountright/cinder".into();
        self.api.create(&fields);
    }

    /// A claim for 900 MiB of the class `cinder`, unless `fields` of its spec say otherwise.
    pub(crate) fn claim(&self, name: &str, fields: Value) {
        let mut spec = json!({
            "storageClassName": "cinder",
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "900Mi"}},
        });
        spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.api.create(&json!({"kind": CLAIM, "metadata": {"name": name}, "spec": spec}));
    }

    /// The claim's PersistentVolume, once it is bound.
    pub(crate) fn bound(&self, claim: &str) -> Option<Value> {
        let claim = self.api.get(CLAIM, claim);
        let is_bound = claim["status"]["phase"] == "Bound";
        is_bound.then(|| self.api.get(VOLUME, text(&claim["spec"]["volumeName"])))
    }

    /// The ID of the claim's Cinder volume.
    #[track_caller]
    pub(crate) fn await_bound(&self, claim: &str) -> String {
        until(&format!("{claim} is bound"), || self.bound(claim).is_some());
        text(&self.bound(claim).unwrap()["spec"]["cinder"]["volumeID"]).into()
    }

    pub(crate) fn ask_for(&self, claim: &str, size: &str) {
        self.api.patch(
            CLAIM,
            claim,
            &json!({"spec": {"resources": {"requests": {"storage": size}}}}),
        );
    }

    pub(crate) fn capacity(&self, claim: &str) -> String {
        text(&self.api.get(CLAIM, claim)["status"]["capacity"]["storage"]).into()
    }

    /// Waits for a warning about the object of this name, with all these `words` in it.
    #[track_caller]
    pub(crate) fn await_warning(&self, name: &str, reason: &str, words: &[&str]) {
        until(&format!("{name} has a {reason} with {words:?}"), || {
            self.api.events(name, reason).iter().any(|event| {
                event["type"] == "Warning"
                    && words.iter().all(|it| text(&event["message"]).contains(it))
            })
        });
    }
}
