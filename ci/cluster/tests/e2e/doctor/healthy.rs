//! A healthy node has no findings, and looking at it changes nothing.

use serde_json::{Value, json};

use super::capture::capture;
use super::command::{Rights, look, run, state};
use crate::fixtures::everything::Everything;
use crate::fixtures::static_pods::{mirrored, mirrorless, put_mirrorless, static_pod};
use crate::harness::{Driver, Lab, Manager, PodSpec, assert_has, assert_same, text, until};

#[test]
fn inspect_finds_nothing_on_a_healthy_node_and_writes_nothing() {
    Lab::run(|lab| {
        lab.put("static-pods/mirrored.json", &static_pod("mirrored").0);
        put_mirrorless(lab, "mirrorless");
        lab.start(Manager::Kubelet);
        let mut job =
            PodSpec::new("job").memory("memory").with(json!({"spec": {"restartPolicy": "Never"}}));
        job.0["spec"]["containers"][0]["command"] = json!(["true"]);
        let job = lab.create_pod(job);
        let all = Everything::create(lab);
        mirrored(lab, "mirrored");
        mirrorless(lab, "mirrorless");
        until("the job has ended, and lost its volume", || {
            lab.api.get("Pod", "job")["status"]["phase"] == "Succeeded"
                && !lab.has(&job.volume("empty-dir", "memory"))
        });
        assert!(lab.has(&job.dir()));
        let container = lab.container(&all.pods[0]);
        all.write(&container);

        let calls = || {
            let all = all.drivers.iter().flat_map(Driver::calls);
            // The kubelet keeps asking for statistics.
            all.filter(|call| !text(&call["Method"]).starts_with("NodeGet")).count()
        };
        let called = calls();
        let look_around = || {
            let inspection = look(lab, &["inspect", "--json"]).exits(0);
            assert_eq!(Vec::from_iter(inspection.findings()), [""; 0]);
            assert_has(&inspection.trace, "vol_data.json");
            assert_has(&inspection.trace, "containerd.sock");
            let mut connections = inspection.trace.lines().filter(|it| it.contains(" connect("));
            assert_eq!(connections.find(|it| it.contains("/plugins")), None);
            look(lab, &["clean"]).exits(0);
        };
        look_around();
        let file = capture(lab);
        assert_has(&file, "default-files");
        lab.check_no_secret_in(&file);
        assert!(!file.contains("precious"));
        lab.kill_manager();
        look_around();

        assert_eq!(calls(), called);
        let is_ours = |request: &Value| !text(&request["userAgent"]).starts_with("kubelet/");
        let requests: Vec<_> = lab.api.requests().into_iter().filter(is_ours).collect();
        assert!(requests.iter().any(|it| it["objectRef"]["resource"] == "pods"));
        for request in requests {
            assert!(["get", "list"].contains(&text(&request["verb"])), "{request}");
            assert_ne!(request["objectRef"]["resource"], "secrets");
        }

        let before = state(lab);
        run(lab, Rights::Node, &["clean", "--apply"]).exits(0);
        assert_same(&state(lab), &before);
        all.check(&container);
        all.check_nothing_was_released();
    });
}
