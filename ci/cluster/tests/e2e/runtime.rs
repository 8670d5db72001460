//! Asking the real containerd whether a pod has stopped.

use serde_json::json;

use crate::harness::{DISKS, Lab, Manager, PodSpec, assert_has, linger, until};

#[test]
fn volumes_stay_until_the_runtime_says_that_their_pod_has_stopped() {
    Lab::run(|lab| {
        lab.start(Manager::Kubelet);
        let _disks = lab.disk_driver();
        lab.csi_claim(DISKS, "disk", json!({}));
        let pods = [
            PodSpec::new("forced").memory("m").claim("disk"),
            PodSpec::new("graceful").memory("m"),
            PodSpec::new("finished").memory("m"),
            PodSpec::new("unheard").memory("m"),
        ];
        let pods = pods.map(|pod| lab.schedule(pod));
        pods.iter().for_each(|pod| lab.await_ready(pod));
        lab.kill_manager();
        lab.start(Manager::Mountright);
        pods.iter().for_each(|pod| lab.await_ready(pod));
        let ([forced, graceful, finished, unheard], before) = (&pods, lab.mounts());

        lab.api.remove_pod(&forced.name);
        lab.api.delete("Pod", &graceful.name);
        // Its containers may yet be started again.
        lab.stop_containers(&[finished]);
        lab.stop_containers(&[unheard]);
        linger();
        assert_eq!(lab.mounts(), before);
        assert_eq!(lab.api.volumes_in_use().len(), 1);

        // First it hangs, and then it is not there.
        lab.signal("containerd", "STOP");
        lab.api.remove_pod(&unheard.name);
        linger();
        lab.control(&["stop", "containerd"]);
        until("the silence is reported", || lab.status().to_string().contains("containerd.sock"));
        assert_eq!(lab.mounts(), before);
        assert_has(&lab.status()["leftovers"].to_string(), &unheard.uid);

        lab.control(&["start", "containerd"]);
        lab.await_gone(unheard);
        assert!([forced, graceful].iter().all(|pod| lab.is_mounted(&pod.volume("empty-dir", "m"))));
        // An agent removes a pod from the API only once its volumes are gone.
        lab.stop_containers(&[graceful]);
        lab.api.patch("Pod", "finished/status", &json!({"status": {"phase": "Succeeded"}}));
        for pod in [graceful, finished] {
            until("its volume is gone", || !lab.has(&pod.volume("empty-dir", "m")));
            lab.api.remove_pod(&pod.name);
        }
        lab.stop_containers(&[forced]);
        lab.await_clean();
    });
}
