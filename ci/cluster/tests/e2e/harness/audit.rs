//! What must hold at the end of every test.

use std::fs;

use serde_json::Value;

use super::{Lab, Manager, SECRET, binary, items, read, until};

/// How every token's header begins, the recordings' password, and [`SECRET`] in base64 and as bytes.
const TELLTALES: [&str; 5] =
    [SECRET, "eyJhbGciOi", "not-a-secret", "c3dvcmRmaXNo", "115,119,111,114,100,102"];

impl Lab {
    pub(super) fn audit(&self) {
        for driver in self.drivers() {
            assert_eq!(driver.refusals(), [""; 0], "{} refused calls", driver.name);
        }
        if self.manager.get() == Some(Manager::Mountright) {
            self.signal("mountright", "TERM");
            until("the daemon has stopped", || !self.is_running("mountright"));
        }
        if fs::exists(self.log("mountright.log")).unwrap() {
            self.replay();
            let told = [read(self.log("mountright.log")), read(self.log("recording"))];
            let told = told.concat() + &Value::from(self.api.list("Event")).to_string();
            self.check_no_secret_in(&told);
            assert_eq!(told.lines().find(|line| line.contains("panicked")), None);
        }
    }

    #[track_caller]
    pub(crate) fn check_no_secret_in(&self, told: &str) {
        let credentials = read(self.data("tokens.csv"));
        let credentials = credentials.lines().map(|line| line.split(',').next().unwrap());
        for telltale in credentials.chain(TELLTALES) {
            let line = told.lines().find(|line| line.contains(telltale));
            assert_eq!(line, None, "{telltale} is given away");
        }
    }

    /// Replays the recording, which must show no difference, and returns the report.
    pub(crate) fn replay(&self) -> Value {
        let (program, file) = (binary("mountright"), self.log("recording"));
        let report = self.control(&["exec", &program, "replay", &file, "--json"]);
        let report = serde_json::from_str::<Value>(&report).unwrap()["recordings"][0].take();
        let is_whole = items(&report["gaps"]).is_empty() && items(&report["unfit"]).is_empty();
        assert!(is_whole && report["effects"].as_u64() > Some(0), "{report}");
        report
    }
}
