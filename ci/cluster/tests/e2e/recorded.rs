//! Equality with recordings of a kubelet: trees, contents, mounts and CSI calls.
//!
//! Both sides become lines of one form. The kubelet is held to them too, which vouches for the
//! strict driver and for the comparison.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{
    Driver, Lab, Manager, Pod, PodSpec, ROOT, items, read, text, until, until_none,
};
use crate::recorded_lines::{
    CONTAINER_FILES, FIND_FORMAT, OUR_RECORD, THEIR_MEMORY, content, differences, file_of, labelled,
};

/// In the order in which they were recorded, since a tree lists only what its case added.
const CASES: [&str; 9] = [
    "projected",
    "projected-runasuser",
    "fsgroup",
    "csi-fs",
    "csi-shared",
    "csi-block",
    "csi-inline",
    "csi-attach",
    "update",
];
const FOLDERS: [&str; 2] = ["tests/kubelet", "../../node/tests/kubelet"];
const PLAIN: &str = "hostpath.csi.k8s.io";
const ATTACHING: &str = "attach.hostpath.csi.k8s.io";

#[test]
fn the_kubelet_repeats_its_recordings_on_the_strict_driver() {
    repeat_the_recordings(Manager::Kubelet);
}

#[test]
fn mountright_repeats_the_kubelets_recordings() {
    repeat_the_recordings(Manager::Mountright);
}

fn repeat_the_recordings(manager: Manager) {
    Lab::run(|lab| {
        lab.start(manager);
        let attacher = ["--attach-with", &lab.data("admin.kubeconfig")];
        let drivers = [lab.driver(PLAIN, &[]), lab.driver(ATTACHING, &attacher)];
        check_registration(lab);
        // An earlier recording had made the first.
        lab.sh("mkdir -p -m 750 plugins/kubernetes.io");
        let store = lab.data("ldir2/sub");
        lab.sh(&format!("mkdir -p {store}; cd {store}; printf x > f; chmod 600 f; ln -s f l"));
        for name in CASES {
            Case { lab, name, pods: Vec::new(), swaps: Vec::new() }.run(&drivers);
        }
        lab.await_clean();
    });
}

fn check_registration(lab: &Lab) {
    let keys = ["topology.hostpath.csi/node"];
    let entry = |name| json!({"name": name, "nodeID": "lab", "topologyKeys": keys});
    let mut drivers = items(&lab.api.get("CSINode", "lab")["spec"]["drivers"]).to_vec();
    drivers.sort_by_key(|driver| driver["name"].to_string());
    assert_eq!(drivers, [entry(ATTACHING), entry(PLAIN)]);
    let ids = json!({ATTACHING: "lab", PLAIN: "lab"}).to_string();
    let annotations = json!({
        "csi.volume.kubernetes.io/nodeid": ids,
        "volumes.kubernetes.io/controller-managed-attach-detach": "true",
    });
    until("the Node names the drivers and their topology", || {
        let node = &lab.api.get("Node", "lab")["metadata"];
        let mut annotations = annotations.as_object().unwrap().iter();
        annotations.all(|(key, value)| node["annotations"][key] == *value)
            && node["labels"][keys[0]] == "lab"
    });
}

struct Case<'a> {
    lab: &'a Lab,
    name: &'a str,
    pods: Vec<Pod>,
    /// Each fact of the recorded run, and what it is in this one.
    swaps: Vec<(String, String)>,
}

impl Case<'_> {
    fn run(mut self, drivers: &[Driver<'_>]) {
        let lab = self.lab;
        let before = self.tree();
        let earlier: Vec<_> = drivers.iter().map(|driver| driver.calls().len()).collect();
        self.create_objects();
        self.learn_swaps();
        self.act();
        until_none(|| self.differences(self.recorded(), self.observed(&before)));

        for pod in &self.pods {
            lab.delete(pod);
            lab.await_gone(pod);
        }
        let left = labelled("tree", &self.recording("after-delete"));
        until_none(|| self.differences(left.clone(), self.added(&before)));
        lab.await_clean();

        let made = drivers.iter().zip(earlier).flat_map(|(it, from)| it.calls().split_off(from));
        let recorded = self.recording("calls");
        if !recorded.is_empty() {
            let recorded = recorded.lines().map(|line| serde_json::from_str(line).unwrap());
            assert_eq!(volume_calls(made), volume_calls(recorded), "the calls of {}", self.name);
        }
    }

    fn recording(&self, extension: &str) -> String {
        let top = env!("CARGO_MANIFEST_DIR");
        let folder = FOLDERS.iter().map(|folder| format!("{top}/{folder}/{}", self.name));
        let stem = { folder }.find(|stem| fs::exists(format!("{stem}.yaml")).unwrap()).unwrap();
        let text = read(format!("{stem}.{extension}"));
        self.swaps.iter().fold(text, |text, (theirs, ours)| text.replace(theirs, ours))
    }

    fn create_objects(&mut self) {
        let yaml = self.recording("yaml").replace(" /lab/", &format!(" {}", self.lab.data("")));
        for object in serde_saphyr::from_multiple::<Value>(&yaml).unwrap() {
            let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
            if kind == "Pod" {
                self.pods.push(self.lab.ready_pod(PodSpec(object)));
            } else if self.lab.api.find(kind, name).is_none() {
                self.lab.api.create(&object);
            }
        }
    }

    fn learn_swaps(&mut self) {
        let (lab, tree) = (self.lab, self.recording("tree"));
        let entries = tree.lines().filter_map(|line| line.strip_prefix("d 0750 0:0 pods/"));
        for (theirs, ours) in entries.filter(|path| !path.contains('/')).zip(&self.pods) {
            // What a pod's UID decides: an inline volume's handle, and its attachment's name.
            let derive = |uid: &str| {
                let handle = format!("csi-{}", lab.sha256(&format!("{uid}v")));
                [lab.sha256(&format!("{handle}{PLAIN}lab")), handle, uid.to_owned()]
            };
            self.swaps.extend(derive(theirs).into_iter().zip(derive(&ours.uid)));
        }
        let node = lab.api.get("Node", "lab");
        let memory = match node["status"]["allocatable"]["memory"].as_str() {
            Some(quantity) => quantity.strip_suffix("Ki").unwrap().to_owned(),
            None => lab.sh("grep MemTotal /proc/meminfo | tr -dc 0-9"),
        };
        self.swaps.push((format!("size={THEIR_MEMORY}k"), format!("size={memory}k")));
    }

    /// What was done to the running pod before the recording, and what only the cluster can confirm.
    fn act(&self) {
        let (lab, pod) = (self.lab, &self.pods[0]);
        match self.name {
            "update" => {
                let data = json!({"a": "changed", "b.conf": null, "new": "n"});
                lab.api.patch("ConfigMap", "cm", &json!({"data": data}));
                // The kubelet looks at a pod's volumes again when the pod changes.
                let mut turn = 0;
                until("the edit is written", || {
                    turn += 1;
                    if self.lab.is_running("kubelet") {
                        let touch = json!({"metadata": {"labels": {"turn": turn.to_string()}}});
                        lab.api.patch("Pod", &pod.name, &touch);
                    }
                    lab.read(&pod.volume("configmap", "cm/a")) == "changed"
                });
            }
            "csi-attach" => {
                let name = format!("kubernetes.io/csi/{ATTACHING}^vol-att");
                assert_eq!(lab.api.volumes_in_use(), [name]);
            }
            "projected" | "projected-runasuser" | "fsgroup" => {
                let token = lab.read(&pod.volume("projected", "p/token"));
                assert_eq!(lab.pod_of_token(&token, "lab"), pod.uid);
                assert_eq!(lab.pod_of_token(&token, "https://lab.invalid"), "");
            }
            _ => {}
        }
        if self.name == "projected" {
            let access = pod.volume("projected", "kube-api-access-*");
            let token =
                lab.sh(&format!("cmp {access}/ca.crt {}; cat {access}/token", lab.data("ca.crt")));
            assert_eq!(lab.pod_of_token(&token, "https://lab.invalid"), pod.uid);
        }
    }

    fn recorded(&self) -> Vec<String> {
        let mut all = labelled("tree", &self.recording("tree"));
        all.extend(labelled("file", &self.recording("files")));
        all.extend(self.recording("mountinfo").lines().map(mount));
        // A block volume's pod has a loop device that holds it open.
        all.extend((self.name == "csi-block").then(|| "pin".to_owned()));
        all
    }

    fn observed(&self, before: &[String]) -> Vec<String> {
        let shown = |line: &String| {
            let path = file_of(line)?;
            if path.ends_with("/token") || path.ends_with("/ca.crt") {
                return Some(format!("file {path}: <redacted>"));
            }
            Some(content(path, &fs::read(self.lab.path(path)).ok()?))
        };
        let tree = self.added(before);
        let mut all: Vec<_> = tree.iter().filter_map(shown).collect();
        all.extend(tree);
        all.extend(self.lab.mount_table().iter().map(|line| mount(line)));
        all.extend(self.lab.pins().iter().map(|_| "pin".to_owned()));
        all
    }

    fn tree(&self) -> Vec<String> {
        // It may be changing, or not there yet.
        labelled(
            "tree",
            &self.lab.sh(&format!("find pods plugins -mindepth 1 {FIND_FORMAT} || true")),
        )
    }

    fn added(&self, before: &[String]) -> Vec<String> {
        // Of `update`, only the pod's folder was recorded.
        let is_recorded = |line: &String| self.name != "update" || !line.contains(" plugins/");
        self.tree().into_iter().filter(|line| !before.contains(line) && is_recorded(line)).collect()
    }

    fn differences(&self, mut theirs: Vec<String>, mut ours: Vec<String>) -> Vec<String> {
        let is_compared = |line: &String| {
            !CONTAINER_FILES.iter().chain([&OUR_RECORD]).any(|part| line.contains(part))
        };
        theirs.retain(is_compared);
        ours.retain(is_compared);
        differences(self.name, &theirs, &ours)
    }
}

/// Without the attacher's entries, and the queries for capabilities and statistics.
fn volume_calls(calls: impl Iterator<Item = Value>) -> Vec<Value> {
    let calls = calls.filter(|call| text(&call["Method"]).ends_with("Volume"));
    calls.map(|call| json!([call["Method"], call["Request"], call["Error"]])).collect()
}

/// A line of a mount table, without the facts of its machine.
fn mount(line: &str) -> String {
    let (fields, filesystem) = line.split_once(" - ").unwrap();
    let fields: Vec<_> = fields.split(' ').collect();
    let (subtree, place, flags) = (fields[3], &fields[4][ROOT.len()..], fields[5]);
    if subtree == "/" {
        return format!("mount {place} {flags} {}", filesystem.replace(",inode64", ""));
    }
    let (subtree, fate) = subtree.split_once("//").unwrap_or((subtree, "there"));
    let source = subtree.rsplit('/').next().unwrap();
    let source = if source.starts_with("loop") { "a loop device" } else { source };
    format!("mount {place} {} bind of {source}, {fate}", &flags[..2])
}
