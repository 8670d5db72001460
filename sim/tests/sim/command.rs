//! The `mountright` command: its output, its JSON and its exit codes.

use std::fs;
use std::process::Command;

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

    fn run(&self, arguments: &str) -> Ran {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mountright"));
        let output = command.args(arguments.split(' ')).current_dir(&self.0).output().unwrap();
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
    let ran = Shell::new().with("app.yaml", &text).run("check -f app.yaml");
    assert_eq!(ran.code, 3);
    assert!(
        ran.stdout.contains("NOT CHECKED: v0 of default/web: iscsi is not supported"),
        "{}",
        ran.stdout
    );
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
    for command in ["check", "worlds", "guards", "replay"] {
        let help = Shell::new().run(&format!("{command} --help")).stdout;
        assert!(help.contains(&format!("\n  mountright {command}")), "{help}");
    }
}
