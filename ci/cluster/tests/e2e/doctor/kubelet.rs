//! What the kubelet says and does about leftovers.

use crate::harness::{Lab, Manager, read, until, until_none};

pub(super) const NOT_CLEANED_UP: &str = "Orphaned pod found, but volumes are not cleaned up";
pub(super) const NOT_A_DIRECTORY: &str =
    "found, but error occurred when trying to remove the volumes dir: not a directory";
pub(super) const NO_RMDIR: &str = "found, but failed to rmdir() volume at path";
pub(super) const NO_UNMOUNTER: &str = "UnmountVolume.NewUnmounter failed";
pub(super) const NO_TEARDOWN: &str = "UnmountVolume.TearDown failed";
pub(super) const NO_PLUGIN: &str = "UnmountVolume.FindPluginByName failed";
pub(super) const NO_UNSTAGE: &str = "attacher.UnmountDevice failed to get driver and volume name";

/// Between them, a part of each of those texts, and of their like.
const COMPLAINTS: [&str; 6] = [
    "found, but",
    "Could not construct volume information",
    "UnmountVolume failed",
    "TearDown failed",
    "UnmountDevice failed",
    "SetUp failed",
];

/// One run of the kubelet.
pub(super) struct Kubelet<'a> {
    lab: &'a Lab,
    earlier_lines: usize,
}

impl<'a> Kubelet<'a> {
    pub(super) fn start(lab: &'a Lab) -> Self {
        let earlier_lines = read(lab.log("kubelet.log")).lines().count();
        lab.start(Manager::Kubelet);
        Self { lab, earlier_lines }
    }

    fn log(&self) -> Vec<String> {
        read(self.lab.log("kubelet.log")).lines().skip(self.earlier_lines).map(Into::into).collect()
    }

    /// Waits until it has logged each text in a line that names its subject.
    #[track_caller]
    pub(super) fn await_errors(&self, errors: &[(&str, String)]) {
        until_none(|| {
            let log = self.log();
            let missing = errors.iter().filter(|(text, subject)| {
                !log.iter().any(|line| line.contains(text) && line.contains(subject))
            });
            missing.map(|it| format!("not logged: {it:?}")).collect()
        });
    }

    /// Waits until it has been through all pod folders, which shows in the removal of an empty one.
    #[track_caller]
    pub(super) fn await_sweep(&self) {
        self.lab.sh("mkdir pods/~last");
        until("the kubelet has swept", || !self.lab.has("pods/~last"));
    }

    /// That it has had no trouble with any volume in this run.
    #[track_caller]
    pub(super) fn check_content(&self) {
        self.await_sweep();
        let mut log = self.log();
        log.retain(|line| COMPLAINTS.iter().any(|it| line.contains(it)));
        // After a start, it tries to mount before the drivers have registered again.
        log.retain(|line| !line.contains("not found in the list of registered CSI drivers"));
        assert_eq!(log, [""; 0]);
    }
}
