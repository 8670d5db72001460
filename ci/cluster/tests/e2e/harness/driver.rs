//! The strict CSI driver: starting it, setting its faults, and reading its log.

use std::fs;

use serde_json::{Value, json};

use super::{Lab, binary, items, json_lines, read, text, until};

/// Its volumes are folders, and are never attached.
pub(crate) const FOLDERS: &str = "folders.lab.invalid";
/// Its volumes are loop devices, which the controller has attached.
pub(crate) const DISKS: &str = "disks.lab.invalid";

pub(crate) struct Driver<'a> {
    lab: &'a Lab,
    pub(crate) name: String,
    flags: Vec<String>,
}

impl Lab {
    pub(crate) fn folder_driver(&self) -> Driver<'_> {
        let modes = ["Persistent", "Ephemeral"];
        let spec =
            json!({"attachRequired": false, "podInfoOnMount": true, "volumeLifecycleModes": modes});
        self.declare_driver(FOLDERS, spec);
        self.driver(FOLDERS, &[])
    }

    pub(crate) fn disk_driver(&self) -> Driver<'_> {
        self.declare_driver(DISKS, json!({"attachRequired": true}));
        self.driver(DISKS, &["--store", "disk", "--attach-with", &self.data("admin.kubeconfig")])
    }

    pub(crate) fn declare_driver(&self, name: &str, spec: Value) {
        self.api.create(&json!({"kind": "CSIDriver", "metadata": {"name": name}, "spec": spec}));
    }

    /// Starts a driver, and waits until the running manager has registered it.
    pub(crate) fn driver(&self, name: &str, flags: &[&str]) -> Driver<'_> {
        let flags = flags.iter().map(ToString::to_string).collect();
        let driver = Driver { lab: self, name: name.to_owned(), flags };
        driver.start();
        until(&format!("the CSINode has {name}"), || driver.is_in_csi_node());
        driver
    }

    /// Every driver that has run here.
    pub(super) fn drivers(&self) -> Vec<Driver<'_>> {
        let folders = fs::read_dir(self.data("csi")).into_iter().flatten();
        let names = folders.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names.map(|name| Driver { lab: self, name, flags: Vec::new() }).collect()
    }

    /// Puts the drivers' logs where they outlast the lab.
    pub(super) fn keep_calls(&self) {
        for driver in self.drivers() {
            let _ = fs::copy(driver.file("calls"), self.log(&format!("{}.calls", driver.name)));
        }
    }
}

impl Driver<'_> {
    pub(crate) fn start(&self) {
        let (program, state) = (binary("strict-csi-driver"), self.file(""));
        let command = ["spawn", &self.name, &program, "--name", &self.name, "--state", &state];
        let flags: Vec<_> = self.flags.iter().map(String::as_str).collect();
        self.lab.control(&[&command[..], &flags].concat());
    }

    /// `kill -9`, which leaves its sockets behind.
    pub(crate) fn kill(&self) {
        self.lab.control(&["stop", &self.name]);
    }

    pub(crate) fn is_in_csi_node(&self) -> bool {
        let node = self.lab.api.find("CSINode", "lab").unwrap_or_default();
        items(&node["spec"]["drivers"]).iter().any(|driver| driver["name"] == self.name)
    }

    pub(crate) fn file(&self, path: &str) -> String {
        self.lab.data(&format!("csi/{}/{path}", self.name))
    }

    pub(crate) fn set_fault(&self, method: &str, volume: &str, fault: &str) {
        fs::write(self.file("fault"), fault).unwrap();
        fs::rename(self.file("fault"), self.file(&format!("faults/{method}.{volume}"))).unwrap();
    }

    pub(crate) fn clear_faults(&self) {
        for fault in fs::read_dir(self.file("faults")).unwrap() {
            fs::remove_file(fault.unwrap().path()).unwrap();
        }
    }

    pub(crate) fn calls(&self) -> Vec<Value> {
        json_lines(self.file("calls"))
    }

    /// The requests of one method for one volume that had this outcome.
    pub(crate) fn requests(&self, method: &str, volume: &str, outcome: &str) -> Vec<Value> {
        let fits = |call: &Value| {
            call["Method"] == method
                && call["Request"]["volume_id"] == volume
                && call["Outcome"] == outcome
        };
        self.calls().into_iter().filter(fits).map(|call| call["Request"].clone()).collect()
    }

    /// Waits for such a request, and returns the last.
    #[track_caller]
    pub(crate) fn await_call(&self, method: &str, volume: &str, outcome: &str) -> Value {
        let what = format!("{method} of {volume}: {outcome}");
        until(&what, || !self.requests(method, volume, outcome).is_empty());
        self.requests(method, volume, outcome).pop().unwrap()
    }

    pub(crate) fn refusals(&self) -> Vec<String> {
        let describe = |call: Value| {
            let (method, volume) = (text(&call["Method"]), text(&call["Request"]["volume_id"]));
            format!("{method} {volume}: {}", text(&call["Error"]))
        };
        self.calls().into_iter().filter(|call| call["Outcome"] == "Refused").map(describe).collect()
    }

    /// Takes the refusals out of the log, for a test that is there to cause them.
    pub(crate) fn take_refusals(&self) -> Vec<String> {
        let refusals = self.refusals();
        fs::write(self.file("calls"), "").unwrap();
        refusals
    }

    /// The volumes that it holds attached, staged or published, by ID.
    pub(crate) fn ledger(&self) -> serde_json::Map<String, Value> {
        serde_json::from_str(&read(self.file("ledger.json"))).unwrap_or_default()
    }

    /// A file in a volume that is not mounted.
    pub(crate) fn stored(&self, volume: &str, file: &str) -> String {
        if self.name == DISKS {
            self.lab.stored(&self.file(&format!("{volume}.img")), file)
        } else {
            read(self.file(&format!("volumes/{volume}/{file}")))
        }
    }

    /// Where a filesystem volume is staged, in the root.
    pub(crate) fn staging_dir(&self, volume: &str) -> String {
        format!("plugins/kubernetes.io/csi/{}/{}", self.name, self.lab.sha256(volume))
    }
}
