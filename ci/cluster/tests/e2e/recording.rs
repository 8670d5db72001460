//! A recording of a rough run. Every test's audit replays its recording and searches it; this one
//! gives both something to find.

use serde_json::json;

use crate::harness::{DISKS, FOLDERS, Lab, Manager, PodSpec, SECRET, assert_has, read, until};

#[test]
fn a_run_with_kills_replays_with_no_difference_and_tells_no_secret() {
    Lab::run(|lab| {
        lab.start(Manager::Mountright);
        let (folders, disks) = (lab.folder_driver(), lab.disk_driver());
        lab.create_secret("secret");
        let secret = json!({"name": "secret", "namespace": "default"});
        let csi = json!({"nodeStageSecretRef": secret, "nodePublishSecretRef": secret});
        lab.csi_claim(DISKS, "disk", json!({"csi": csi}));
        let options = [format!("password={SECRET}")];
        lab.csi_claim(FOLDERS, "share", json!({"mountOptions": options}));
        let restart = |between: &dyn Fn()| {
            lab.kill_manager();
            between();
            lab.start(Manager::Mountright);
        };
        let kill_in = |method: &str, next: Option<&str>| {
            disks.await_call(method, "disk", "Hangs");
            restart(&|| {
                disks.clear_faults();
                next.iter().for_each(|next| disks.set_fault(next, "disk", "hang-after"));
            });
        };

        // Drivers repeat what they were given.
        disks.set_fault("NodeStageVolume", "disk", &format!("fail 16 wrong key {SECRET}"));
        folders.set_fault("NodePublishVolume", "share", &format!("fail 13 bad -o {}", options[0]));
        let pod = PodSpec::new("web").secret("secret").token("t").claim("disk").claim("share");
        let pod = lab.schedule(pod);
        until("both errors are logged", || {
            let log = read(lab.log("mountright.log"));
            log.contains("wrong key") && log.contains("bad -o")
        });
        folders.clear_faults();
        disks.set_fault("NodeStageVolume", "disk", "hang-after");
        kill_in("NodeStageVolume", Some("NodePublishVolume"));
        kill_in("NodePublishVolume", Some("NodeUnpublishVolume"));
        lab.await_ready(&pod);
        assert_eq!(disks.await_call("NodePublishVolume", "disk", "Done")["secrets"]["key"], SECRET);
        restart(&|| lab.delete(&pod));
        kill_in("NodeUnpublishVolume", Some("NodeUnstageVolume"));
        kill_in("NodeUnstageVolume", None);
        lab.await_clean();

        assert_eq!(lab.replay()["kills"], 5);
        assert_has(&read(lab.log("recording")), &pod.uid);
    });
}
