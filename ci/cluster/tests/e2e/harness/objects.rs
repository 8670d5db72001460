//! The objects that tests make.

use std::fs;

use serde_json::{Value, json};

use super::{Lab, items, text, until};

/// In every Secret, so that it can be searched for.
pub(crate) const SECRET: &str = "swordfish-4f9c21";

#[derive(Clone)]
pub(crate) struct Pod {
    pub(crate) name: String,
    pub(crate) uid: String,
}

impl Pod {
    pub(crate) fn dir(&self) -> String {
        format!("pods/{}", self.uid)
    }

    pub(crate) fn volume(&self, plugin: &str, name: &str) -> String {
        format!("{}/volumes/kubernetes.io~{plugin}/{name}", self.dir())
    }
}

/// A pod with one container, `c`, which has each volume at `/v/NAME`.
pub(crate) struct PodSpec(pub(crate) Value);

impl PodSpec {
    pub(crate) fn new(name: &str) -> Self {
        Self(json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name},
            "spec": {
                "nodeName": "lab",
                "hostNetwork": true,
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "terminationGracePeriodSeconds": 2,
                "containers": [{"name": "c", "image": "lab.invalid/busybox:1"}],
            },
        }))
    }

    pub(crate) fn with(mut self, patch: Value) -> Self {
        merge(&mut self.0, patch);
        self
    }

    pub(crate) fn volume(self, name: &str, source: Value) -> Self {
        let mount = json!({"name": name, "mountPath": format!("/v/{name}")});
        self.declare(name, source).uses("volumeMounts", mount)
    }

    pub(crate) fn memory(self, name: &str) -> Self {
        self.volume(name, json!({"emptyDir": {"medium": "Memory"}}))
    }

    pub(crate) fn secret(self, name: &str) -> Self {
        self.volume(name, json!({"secret": {"secretName": name}}))
    }

    pub(crate) fn config_map(self, name: &str) -> Self {
        self.volume(name, json!({"configMap": {"name": name}}))
    }

    /// In the file `token`, for the audience `lab`, and as short-lived as may be.
    pub(crate) fn token(self, name: &str) -> Self {
        let token = json!({"path": "token", "audience": "lab", "expirationSeconds": 600});
        self.volume(name, json!({"projected": {"sources": [{"serviceAccountToken": token}]}}))
    }

    pub(crate) fn claim(self, name: &str) -> Self {
        self.volume(name, json!({"persistentVolumeClaim": {"claimName": name}}))
    }

    /// A block claim, at `/dev/NAME`.
    pub(crate) fn device(self, name: &str) -> Self {
        let device = json!({"name": name, "devicePath": format!("/dev/{name}")});
        self.declare(name, json!({"persistentVolumeClaim": {"claimName": name}}))
            .uses("volumeDevices", device)
    }

    /// A part of a volume that it has, at `/part/NAME`.
    pub(crate) fn sub_path(self, name: &str, path: &str) -> Self {
        let mount = json!({"name": name, "mountPath": format!("/part/{name}"), "subPath": path});
        self.uses("volumeMounts", mount)
    }

    fn declare(mut self, name: &str, mut source: Value) -> Self {
        source["name"] = name.into();
        push(&mut self.0["spec"]["volumes"], source);
        self
    }

    fn uses(mut self, list: &str, entry: Value) -> Self {
        push(&mut self.0["spec"]["containers"][0][list], entry);
        self
    }
}

fn push(list: &mut Value, item: Value) {
    *list = items(list).iter().cloned().chain([item]).collect();
}

fn merge(target: &mut Value, patch: Value) {
    if let Value::Object(fields) = patch {
        if !target.is_object() {
            *target = json!({});
        }
        fields.into_iter().for_each(|(key, value)| merge(&mut target[key], value));
    } else {
        *target = patch;
    }
}

impl Lab {
    /// Creates a pod once its claims are bound, as a scheduler would place it.
    #[track_caller]
    pub(crate) fn schedule(&self, pod: PodSpec) -> Pod {
        for volume in items(&pod.0["spec"]["volumes"]) {
            if let Some(claim) = volume["persistentVolumeClaim"]["claimName"].as_str() {
                until(&format!("{claim} is bound"), || {
                    self.api.get("PersistentVolumeClaim", claim)["status"]["phase"] == "Bound"
                });
            }
        }
        self.create_pod(pod)
    }

    #[track_caller]
    pub(crate) fn create_pod(&self, pod: PodSpec) -> Pod {
        let made = &self.api.create(&pod.0)["metadata"];
        Pod { name: text(&made["name"]).to_owned(), uid: text(&made["uid"]).to_owned() }
    }

    #[track_caller]
    pub(crate) fn ready_pod(&self, pod: PodSpec) -> Pod {
        let pod = self.schedule(pod);
        self.await_ready(&pod);
        pod
    }

    /// Writes a pod, whose UID is its name, into a folder of the lab's state.
    pub(crate) fn file_pod(&self, folder: &str, pod: &PodSpec) -> Pod {
        let name = text(&pod.0["metadata"]["name"]).to_owned();
        let pod = PodSpec(pod.0.clone()).with(json!({"metadata": {"uid": name}}));
        self.put(&format!("{folder}/{name}.json"), &pod.0);
        Pod { uid: name.clone(), name }
    }

    pub(crate) fn put(&self, path: &str, manifest: &Value) {
        fs::write(self.data("draft"), manifest.to_string()).unwrap();
        fs::rename(self.data("draft"), self.data(path)).unwrap();
    }

    /// With [`SECRET`] under `key`.
    pub(crate) fn create_secret(&self, name: &str) {
        let data = json!({"key": SECRET});
        self.api.create(&json!({"kind": "Secret", "metadata": {"name": name}, "stringData": data}));
    }

    /// With `one` under `key`.
    pub(crate) fn create_config_map(&self, name: &str) {
        let data = json!({"key": "one"});
        self.api.create(&json!({"kind": "ConfigMap", "metadata": {"name": name}, "data": data}));
    }

    /// A claim, its volume and the handle all have this name. `patch` is for the volume's spec.
    pub(crate) fn csi_claim(&self, driver: &str, name: &str, patch: Value) {
        self.claim(name, self.csi_volume(driver, name, patch));
    }

    /// Returns the spec of a claim for it.
    pub(crate) fn csi_volume(&self, driver: &str, name: &str, patch: Value) -> Value {
        self.volume(name, json!({"csi": {"driver": driver, "volumeHandle": name}}), patch)
    }

    pub(crate) fn local_claim(&self, name: &str, path: &str, patch: Value) {
        let here = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": ["lab"]});
        let affinity = json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}});
        let source = json!({"local": {"path": path}, "nodeAffinity": affinity});
        self.claim(name, self.volume(name, source, patch));
    }

    /// A local claim on a blank loop device, whose image is `disks/NAME.img`.
    pub(crate) fn local_disk_claim(&self, name: &str, patch: Value) {
        self.local_claim(name, &self.control(&["loop", name, "16M"]), patch);
    }

    fn claim(&self, name: &str, spec: Value) {
        let kind = "PersistentVolumeClaim";
        self.api.create(&json!({"kind": kind, "metadata": {"name": name}, "spec": spec}));
    }

    fn volume(&self, name: &str, source: Value, patch: Value) -> Value {
        let mut spec = json!({
            "capacity": {"storage": "16Mi"},
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": "",
        });
        merge(&mut spec, source);
        merge(&mut spec, patch);
        let kind = "PersistentVolume";
        self.api.create(&json!({"kind": kind, "metadata": {"name": name}, "spec": spec}));
        json!({
            "volumeName": name,
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "storageClassName": spec["storageClassName"],
            "resources": {"requests": spec["capacity"]},
        })
    }

    /// Whose the API server takes `token` to be, for `audience`.
    pub(crate) fn pod_of_token(&self, token: &str, audience: &str) -> String {
        let spec = json!({"token": token, "audiences": [audience]});
        let review = self.api.create(&json!({"kind": "TokenReview", "spec": spec}));
        text(&review["status"]["user"]["extra"]["authentication.kubernetes.io/pod-uid"][0]).into()
    }
}
