//! What the kubelet logs in each stuck state, and what `inspect` must find there.

use std::collections::BTreeSet;

use super::bystanders::Bystanders;
use super::command::look;
use super::kubelet::{
    NO_PLUGIN, NO_RMDIR, NO_TEARDOWN, NO_UNMOUNTER, NO_UNSTAGE, NOT_A_DIRECTORY, NOT_CLEANED_UP,
};
use crate::fixtures::damage::User;
use crate::harness::{Lab, Pod, assert_has, assert_same};

pub(super) const LOCAL_BLOCK: &str = "plugins/kubernetes.io~local-volume/volumeDevices/unlinked";

#[derive(Default)]
pub(super) struct Symptoms {
    /// Texts in its log, each with what the line names.
    pub(super) errors: Vec<(&'static str, String)>,
    /// What `inspect` must say, as a kind and a path.
    findings: BTreeSet<String>,
}

impl Symptoms {
    fn error(&mut self, text: &'static str, subject: &str) -> &mut Self {
        self.errors.push((text, subject.to_owned()));
        self
    }

    pub(super) fn finding(&mut self, kind: &str, path: &str) -> &mut Self {
        self.findings.insert(format!("{kind} {path}"));
        self
    }

    pub(super) fn orphan(&mut self, text: &'static str, pod: &Pod) -> &mut Self {
        self.error(text, &pod.uid).finding("orphaned-pod", &pod.dir())
    }

    /// Of a CSI volume's user, whose name says what was done to it.
    pub(super) fn add_user(&mut self, User { pod, driver, .. }: &User<'_>) {
        let (slot, stage) = (pod.volume("csi", &pod.name), driver.staging_dir(&pod.name));
        let record = |dir: &str| format!("{dir}/vol_data.json");
        match pod.name.rsplit_once('-').unwrap().0 {
            "empty-record" | "missing-record" | "empty-record-shared" => self
                .orphan(NOT_CLEANED_UP, pod)
                .error(NO_UNMOUNTER, &pod.uid)
                .finding("damaged-record", &record(&slot)),
            "empty-record-live" | "missing-record-live" => self
                .error(NO_UNMOUNTER, &pod.uid)
                .finding("unfinished-teardown", &pod.dir())
                .finding("damaged-record", &record(&slot)),
            "stray-beside" => self
                .orphan(NOT_CLEANED_UP, pod)
                .error(NO_UNMOUNTER, &pod.uid)
                .finding("stray-file", &format!("{slot}/stray")),
            "stray-under" => {
                self.orphan(NO_TEARDOWN, pod).finding("stray-file", &format!("{slot}/mount/stray"))
            }
            "empty-staging-record" => self
                .error(NO_UNSTAGE, &stage)
                .finding("leaked-staging", &stage)
                .finding("damaged-record", &record(&stage)),
            "missing-staging-record" => {
                self.finding("leaked-staging", &stage).finding("damaged-record", &record(&stage))
            }
            "unpublished" => self.finding("leaked-staging", &stage),
            "cut" => self
                .orphan(NO_UNMOUNTER, pod)
                .error(NOT_A_DIRECTORY, "")
                .finding("damaged-record", &record(&slot))
                .finding("damaged-record", &record(&stage)),
            other => panic!("{other}"),
        };
    }

    pub(super) fn add_local_pods(&mut self, [_, stray, unlinked, unknown]: &[Pod; 4]) {
        self.finding("leaked-staging", "plugins/kubernetes.io/local-volume/mounts/unbound")
            .finding("leaked-loop-device", &format!("{LOCAL_BLOCK}/{}", unlinked.uid))
            .orphan(NO_TEARDOWN, stray)
            .finding("stray-file", &stray.volume("local-volume", "stray/stray"))
            .orphan(NO_PLUGIN, unknown)
            .error(NO_RMDIR, "")
            .finding("unknown-plugin", &format!("{}/volumes/example.com~x/v", unknown.dir()));
    }

    /// That `inspect` names them, and that neither it nor a plan changes anything.
    #[track_caller]
    pub(super) fn check_diagnosis(&self, lab: &Lab, bystanders: &Bystanders<'_>) {
        let found = look(lab, &["inspect", "--json"]).exits(1).findings();
        assert_same(&(&found & &self.findings), &self.findings);
        assert_eq!(found.iter().find(|finding| bystanders.are_named_in(finding)), None);
        assert_has(&look(lab, &["clean"]).exits(1).printed, "Plan:");
    }
}
