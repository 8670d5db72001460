//! `status`, and what all the commands share.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{SOCKET, ask, ask_json, pod_in};
use crate::fixtures::{MEMORY, object, pod, volume};
use crate::sandbox::{assert_has, await_log, exists, isolated};

const COMMANDS: [&str; 5] =
    ["status", "wait web --timeout 50ms", "mounts web app", "hold web", "release web"];

#[test]
fn a_volume_that_is_not_ready_shows_what_it_waits_for_and_its_last_error() {
    isolated(|node| {
        node.put("web", &pod("web", &[("conf", "configMap: {name: conf}"), ("mem", MEMORY)]));
        let _daemon = node.start();
        await_log("does not exist");
        let conf = &ask_json("status", 1)["pods"][0]["volumes"][0];
        assert_eq!(conf["ready"], false);
        assert_eq!(conf["waitingFor"], "waiting to be set up");
        assert_has(conf["lastError"].as_str().unwrap(), "ConfigMap default/conf does not exist");
        assert_has(&ask("status", 1).out, "conf does not exist (waiting to be set up)\n");

        node.put("conf", &object("ConfigMap", "conf", "data: {a: b}"));
        ask("wait web", 0);
        let path = |plugin, name| node.dir.join(volume("web", plugin, name)).display().to_string();
        let (conf, mem) = (path("configmap", "conf"), path("empty-dir", "mem"));
        assert_eq!(
            ask("status", 0).out,
            format!("default/web: ready\n  conf  {conf}\n  mem   {mem}\n")
        );
    });
}

#[test]
fn without_a_daemon_every_command_says_so() {
    isolated(|node| {
        let all_say_so = || {
            for words in COMMANDS {
                assert_has(&ask(words, 2).log, "no daemon is running on root");
            }
            assert_eq!(ask_json("status", 2)["error"], "unavailable");
        };
        all_say_so();
        assert!(!exists("root"));
        drop(node.start());
        assert!(exists(SOCKET));
        all_say_so();

        let daemon = node.start();
        assert_eq!(ask("status", 0).out, "no pods\n");
        daemon.signal(Signal::SIGTERM);
        assert_eq!(daemon.exit_code(), Some(0));
        assert!(!exists(SOCKET));
    });
}

#[test]
fn a_name_that_two_namespaces_have_is_refused() {
    isolated(|node| {
        node.put("pods", &(pod_in("a", "web", "one") + &pod_in("b", "web", "two")));
        let _daemon = node.start();
        let expected = json!({"pod": "b/web", "uid": "two", "state": "ready"});
        assert_eq!(ask_json("wait b/web", 0), expected);
        assert_eq!(ask_json("wait two", 0), expected);
        ask("hold b/web", 0);
        for words in COMMANDS[1..].iter().chain(&["wait web --gone"]) {
            assert_has(&ask(words, 2).log, "web is ambiguous: say a/web or b/web");
        }
    });
}

#[test]
fn each_command_has_an_example_and_refuses_bad_usage() {
    for name in ["status", "wait", "mounts", "hold", "release"] {
        assert_has(&ask(&format!("{name} --help"), 0).out, &format!("\n  mountright-node {name} "));
    }
    assert_has(&ask("hold a/b/c", 2).log, "a pod is `name` or `namespace/name`");
    assert_has(&ask("mounts web app --env A", 2).log, "it must be NAME=VALUE");
}
