//! The `mountright` command: its output, its JSON and its exit codes.

use std::fs;
use std::process::{Command, Output, Stdio};
use std::thread;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use crate::manifests::pod;

struct Shell(TempDir);

struct Ran {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Shell {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with(self, name: &str, text: &str) -> Self {
        fs::write(self.0.path().join(name), text).unwrap();
        self
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mountright"));
        command.args(arguments.split(' ')).current_dir(&self.0).env_remove("JOB_COMPLETION_INDEX");
        command
    }

    fn run(&self, arguments: &str) -> Ran {
        self.command(arguments).output().unwrap().into()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

#[test]
fn a_world_that_holds_exits_0_and_writes_nothing() {
    let shell = Shell::new();
    let ran = shell.run("check refused-disks --json");
    let world = &ran.json()["worlds"][0];
    assert_eq!((ran.code, ran.stderr.as_str()), (0, ""));
    assert_eq!((&world["name"], &world["verdict"]), (&"refused-disks".into(), &"holds".into()));
    assert!(world["transitions"].as_u64() > world["states"].as_u64());
    assert_eq!(fs::read_dir(&shell.0).unwrap().count(), 0);
}

#[test]
fn a_counterexample_is_saved_replays_and_passes_with_all_guards() {
    let shell = Shell::new();
    let ran = shell.run("check refused-disks --without prove-blank --out found --json");
    let violation = &ran.json()["worlds"][0]["violations"][0];
    assert_eq!((ran.code, &violation["property"]), (1, &"no-format-over-data".into()));
    let path = violation["scenario"].as_str().unwrap();

    let replayed = shell.run(&format!("replay {path} --json"));
    assert_eq!(
        (replayed.code, &replayed.json()["scenarios"][0]["steps"]),
        (1, &violation["steps"])
    );
    assert_eq!(shell.run(&format!("replay {path} --all-guards")).code, 0);
}

#[test]
fn the_provisioner_is_listed_checked_and_replayed_like_the_node() {
    let shell = Shell::new().with("w.yaml", "{version: 1, name: mine, claim: {}}");
    assert!(shell.run("worlds").stdout.contains("provision-heir"));
    assert!(shell.run("guards").stdout.contains("confirm-release"));
    assert_eq!(shell.run("check w.yaml").code, 0);
    assert!(shell.run("explore w.yaml").stderr.contains("only `check` takes"));

    let ran = shell.run("check provision-heir --without confirm-release --json");
    let violation = &ran.json()["worlds"][0]["violations"][0];
    assert_eq!((ran.code, &violation["property"]), (1, &"data-survives".into()));
    let path = violation["scenario"].as_str().unwrap();
    let replayed = shell.run(&format!("replay {path} --json"));
    assert_eq!(replayed.code, 1);
    assert_eq!(replayed.json()["scenarios"][0]["steps"], violation["steps"]);
    assert_eq!(shell.run(&format!("replay {path} --all-guards")).code, 0);
    assert_eq!(shell.run(&format!("replay {path} --html page.html")).code, 2);
}

#[test]
fn a_saved_counterexample_that_was_edited_is_not_overwritten() {
    let name = "refused-disks.no-format-over-data.prove-blank.yaml";
    let shell = Shell::new().with(name, "my notes");
    let ran = shell.run("check refused-disks --without prove-blank --out .");
    assert!(ran.stdout.contains("prove-blank.2.yaml"), "{}", ran.stdout);
    assert_eq!(fs::read_to_string(shell.0.path().join(name)).unwrap(), "my notes");
}

#[test]
fn a_search_cut_short_exits_3_and_says_what_grew() {
    for limit in ["--max-states 100", "--timeout 0s"] {
        let ran = Shell::new().run(&format!("check csi-staged {limit}"));
        assert_eq!(ran.code, 3);
        assert!(
            ran.stdout.contains("incomplete") && ran.stdout.contains("of the reconciler"),
            "{}",
            ran.stdout
        );
    }
}

#[test]
fn the_order_of_results_does_not_depend_on_threads() {
    let check = |threads| {
        Shell::new()
            .run(&format!(
                "check standalone refused-disks changed-volume --json --threads {threads}"
            ))
            .stdout
    };
    assert_eq!(check(1), check(3));
}

#[test]
fn a_feature_that_is_not_built_is_named() {
    let text = pod("web", &["emptyDir: {}"])
        .replace("spec: {", "spec: {automountServiceAccountToken: true, ");
    let ran = Shell::new().with("app.yaml", &text).run("check -f app.yaml");
    assert_eq!(ran.code, 0);
    assert!(ran.stdout.contains("not built, so not checked, in default/web: "), "{}", ran.stdout);
}

#[test]
fn a_volume_that_cannot_be_checked_exits_3() {
    let text = pod("web", &["iscsi: {targetPortal: portal, iqn: name, lun: 0}"]);
    let shell = Shell::new().with("app.yaml", &text);
    let report = shell.run("simulate -f app.yaml --runs 2 --json").stdout;
    let shell = shell.with("report.json", &report);
    for command in ["check -f app.yaml", "simulate -f app.yaml --runs 2", "merge report.json"] {
        let ran = shell.run(command);
        assert_eq!(ran.code, 3);
        assert!(
            ran.stdout.contains("NOT CHECKED: v0 of default/web: iscsi is not supported"),
            "{}",
            ran.stdout
        );
    }
}

#[test]
fn bad_input_exits_2_and_names_its_cause() {
    let service = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\n";
    let shell = Shell::new().with("service.yaml", service).with("broken.yaml", "a: [");
    for (arguments, cause) in [
        ("check -f service.yaml", "service.yaml: there is no pod"),
        ("check -f broken.yaml", "broken.yaml"),
        ("check -f absent.yaml", "absent.yaml"),
        ("check broken.yaml", "broken.yaml"),
        ("check nowhere", "no such built-in world"),
        ("check --without luck", "luck"),
        ("replay absent.yaml", "absent.yaml"),
        ("check --profile nomad", "nomad"),
        ("simulate -f service.yaml", "service.yaml: there is no pod"),
        ("simulate --duration 0s", "no run fits"),
        ("simulate --shard 3/3", "I from 0 to N - 1"),
        ("simulate --shard 3", "JOB_COMPLETION_INDEX"),
        ("simulate --runs 5 --duration 1s", "cannot be used with"),
        ("merge broken.yaml", "broken.yaml: not a report"),
    ] {
        let ran = shell.run(arguments);
        assert_eq!((ran.code, ran.stdout.as_str()), (2, ""), "{arguments}");
        assert!(ran.stderr.contains(cause), "{}", ran.stderr);
    }
}

#[test]
fn each_guard_is_listed_with_a_listed_world() {
    let shell = Shell::new();
    let (worlds, guards) = (shell.run("worlds --json").json(), shell.run("guards --json").json());
    for guard in guards.as_array().unwrap() {
        let world = worlds.as_array().unwrap().iter().find(|world| world["name"] == guard["world"]);
        assert_eq!(world.unwrap()["tier"], "quick");
        assert!(guard["name"].is_string() && guard["property"].is_string());
    }
}

#[test]
fn every_command_has_an_example_in_its_help() {
    for command in ["check", "simulate", "merge", "worlds", "guards", "replay"] {
        let help = Shell::new().run(&format!("{command} --help")).stdout;
        assert!(help.contains(&format!("\n  mountright {command}")), "{help}");
    }
}

#[test]
fn the_shards_of_a_job_merge_into_the_unsharded_run_and_its_scenario() {
    let simulate = "simulate --runs 40 --seed 100 --without wait-for-containers --json";
    let mut shell = Shell::new();
    for index in ["0", "1"] {
        let pod = Shell::new();
        let ran = Ran::from(
            pod.command(&format!("{simulate} --shard 2"))
                .env("JOB_COMPLETION_INDEX", index)
                .output()
                .unwrap(),
        );
        shell = shell.with(&format!("{index}.json"), &ran.stdout);
    }
    let (merged, whole) = (shell.run("merge 1.json 0.json --json"), Shell::new().run(simulate));
    assert_eq!((merged.code, whole.code), (1, 1));
    for field in ["digest", "runs", "steps", "violations"] {
        assert_eq!(merged.json()[field], whole.json()[field]);
    }
    let scenario = merged.json()["violations"][0]["scenario"].as_str().unwrap().to_owned();
    assert_eq!(shell.run(&format!("replay {scenario}")).code, 1);
}

#[test]
fn a_merge_that_lacks_a_shard_exits_3() {
    let shard = Shell::new().run("simulate --runs 6 --shard 1/3 --json");
    let merged = Shell::new().with("1.json", &shard.stdout).run("merge 1.json");
    assert_eq!((shard.code, merged.code), (0, 3));
    assert!(merged.stderr.contains("no report for shard 0, 2"), "{}", merged.stderr);
    assert!(merged.stdout.contains("NEVER: "), "two runs cannot reach everything");
}

#[test]
#[cfg(target_os = "linux")]
fn an_interrupted_simulation_still_reports() {
    let shell = Shell::new();
    let child =
        shell.command("simulate --duration 1h --json").stdout(Stdio::piped()).spawn().unwrap();
    // It starts its threads once it listens for the signal.
    while fs::read_dir(format!("/proc/{}/task", child.id())).unwrap().count() < 2 {
        thread::sleep(Duration::from_millis(10));
    }
    assert!(
        Command::new("sh")
            .args(["-c", "kill -INT $0", &child.id().to_string()])
            .status()
            .unwrap()
            .success()
    );
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert_eq!((ran.code, &ran.json()["interrupted"]), (3, &true.into()));
}

#[test]
fn the_kubelets_profile_calls_its_findings_leads() {
    let ran = Shell::new().run("check refused-disks --profile kubelet");
    assert_eq!(ran.code, 1);
    for words in
        ["not the kubelet", "Lead: the lack of prove-blank\n    may break no-format-over-data"]
    {
        assert!(ran.stdout.contains(words), "{}", ran.stdout);
    }
}

#[test]
fn a_finding_that_cannot_be_saved_is_still_reported() {
    let shell = Shell::new().with("file", "");
    let ran = shell.run("check refused-disks --without prove-blank --out file/in --json");
    assert_eq!(
        (ran.code, &ran.json()["worlds"][0]["violations"][0]["scenario"]),
        (1, &Value::Null)
    );
    assert!(ran.stderr.starts_with("warning: not saved: file/in"), "{}", ran.stderr);
}

#[test]
fn a_captured_node_is_checked_in_groups_and_replayed() {
    let node = "version: 2\nname: node\nsplit: by-volume\nleft-out: [v of web is iSCSI]\n\
                pods: {old: {start: inherited, writes: [v], found: [deleted, no-folder]}}\n\
                volumes: {v: {kind: csi}}";
    let shell = Shell::new().with("node.yaml", node);
    let Ran { code, stdout, .. } = shell.run("check node.yaml");
    assert_eq!(code, 3, "{stdout}");
    assert!(stdout.contains("v stands for csi in a pod (deleted, "), "{stdout}");
    assert!(stdout.contains("NOT CHECKED: v of web is iSCSI"), "{stdout}");
    assert_eq!(shell.run("check node.yaml --profile kubelet").code, 1);

    let Ran { code, stdout, .. } = shell.run("replay node.yaml --html page.html");
    assert_eq!(code, 0, "{stdout}");
    assert!(stdout.contains("NOT PLAYED: v of web") && stdout.contains("has settled"), "{stdout}");
    assert!(shell.0.path().join("page.html").exists());
    assert_eq!(shell.run("replay node.yaml --without scan-staged-volumes").code, 1);
}
