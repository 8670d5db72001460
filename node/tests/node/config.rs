//! The configuration file, and how flags go with it.

use std::fs;
use std::process::Command;

use crate::fixtures::{MEMORY, pod, volume};
use crate::sandbox::{Ran, assert_has, exists, isolated, read, sh};

const SAMPLE: &str = include_str!("../../../packaging/config.yaml");
const LEAST: &str = "version: 1\nrootDir: ../root\nmanifests: ../manifests\n";

fn node(arguments: &[&str]) -> Ran {
    let mut command = Command::new("timeout");
    command.args(["20", env!("CARGO_BIN_EXE_mountright-node")]).args(arguments);
    command.output().unwrap().into()
}

/// Runs with `file` as `etc/config.yaml`, and expects the exit code `code`.
#[track_caller]
fn run(file: impl AsRef<[u8]>, flags: &[&str], code: i32) -> Ran {
    fs::create_dir_all("etc").unwrap();
    fs::write("etc/config.yaml", file).unwrap();
    let ran = node(&[&["run", "--config", "etc/config.yaml"], flags].concat());
    assert_eq!(ran.code, code, "{}{}", ran.out, ran.log);
    ran
}

#[test]
fn the_file_alone_is_enough_and_its_paths_start_from_its_folder() {
    isolated(|node| {
        node.put("web", &pod("web", &[("mem", MEMORY)]));
        let ran = run(format!("{LEAST}once: true\njson: true\ntimeout: 1m\n"), &[], 0);
        assert_has(&ran.out, r#""name":"default/web""#);
        assert!(exists(volume("web", "empty-dir", "mem")));
    });
}

#[test]
fn a_flag_wins_and_its_path_starts_from_the_current_folder() {
    isolated(|_| {
        let file = format!("{LEAST}once: true\njson: true\nruntimeEndpoint: unix:///absent.sock\n");
        let ran = run(&file, &["--root-dir", "other", "--json=false", "--no-runtime"], 0);
        assert_eq!(ran.out, "no pods\n");
        assert!(exists("other/mountright") && !exists("root"));

        sh("mkdir root; touch root/theirs");
        let file = format!("{LEAST}once: true\ntakeOver: true\n");
        assert_has(&run(&file, &["--take-over=false"], 2).log, "it is not empty");
        run(&file, &[], 0);
    });
}

#[test]
fn what_is_allocatable_caps_a_tmpfs_and_answers_the_downward_api() {
    isolated(|node| {
        let item = |it| {
            format!(
                "{{path: {it}, resourceFieldRef: {{containerName: app, resource: limits.{it}}}}}"
            )
        };
        let items = ["cpu", "memory", "ephemeral-storage"].map(item).join(", ");
        let facts = format!("downwardAPI: {{items: [{items}]}}");
        node.put("web", &pod("web", &[("mem", "emptyDir: {medium: Memory}"), ("facts", &facts)]));
        let allocatable = "allocatable: {cpu: 77, memory: 3Mi, ephemeral-storage: 1.5G}";
        run(format!("{LEAST}{allocatable}"), &["--once"], 0);
        let facts = sh(&format!("cd {}; grep . *", volume("web", "downward-api", "facts")));
        assert_eq!(facts, "cpu:77\nephemeral-storage:1500000000\nmemory:3145728");
        assert!(node.mounts().iter().all(|mount| mount.contains("size=3072k")));
    });
}

#[test]
fn a_mistake_is_named_with_its_file_and_line_and_nothing_is_made() {
    isolated(|_| {
        let mistakes = [
            ("rootdir: /a", "4: unknown field `rootdir`"),
            ("config: other.yaml", "4: unknown field `config`"),
            ("manifests: again", "4: duplicate"),
            ("once: perhaps", "4: invalid boolean"),
            ("timeout: 30", "4: time unit needed"),
            ("nodeName: ''", "4: "),
            ("selinux: enforcing", "4: unknown variant `enforcing`"),
            ("logFormat: xml", "4: unknown variant `xml`"),
            ("kubeconfig: ~/.kube/config", "4: \"~/.kube/config\" is not expanded"),
            ("record: [a]", "4: "),
            ("recordLimit: 64MB", "4: \"64MB\" is not a size"),
            ("metricsAddress: 9810", "4: \"9810\" is not an IP address and a port"),
            ("runtimeEndpoint: tcp://a:1", "4: \"tcp://a:1\" is not a socket's path"),
            ("runtimeEndpoint: a\nnoRuntime: true", "5: noRuntime and runtimeEndpoint exclude"),
            ("allocatable:\n  cpu: 1\n  memory: 64m", "6: \"64m\" is not a size"),
            ("allocatable:\n  pods: 110", "5: unknown field `pods`"),
            ("registerNode: true", " registering needs an API server: set kubeconfig"),
        ];
        for (lines, complaint) in mistakes {
            let log = run(format!("{LEAST}{lines}\n"), &["--once"], 2).log;
            assert_has(&log, &format!("etc/config.yaml:{complaint}"));
        }
        let files = [
            ("", " it needs the line `version: 1`"),
            ("rootDir: a", " it needs the line `version: 1`"),
            ("novel: key\nversion: 2", "2: format version 2 is newer than this release"),
            ("version: 1\nmanifests: a", " no root is given: set rootDir, or pass --root-dir"),
            ("version: 1\nrootDir: ../root", " no source of pods is given"),
        ];
        for (file, complaint) in files {
            assert_has(&run(file, &["--once"], 2).log, &format!("etc/config.yaml:{complaint}"));
        }
        assert_has(&node(&["run", "--config", "absent"]).log, "absent: cannot be read");
        assert!(!exists("root"));
    });
}

#[test]
fn a_file_from_windows_reads_the_same() {
    isolated(|_| {
        let text = format!("\u{feff}{LEAST}once: true\n").replace('\n', "\r\n");
        let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(run(text, &[], 0).out, "no pods\n");
        assert_eq!(run(utf16, &[], 0).out, "no pods\n");
        assert_has(&read("root/mountright/root.json"), "/root\"");
    });
}

#[test]
fn every_line_that_the_sample_offers_is_valid() {
    isolated(|_| {
        let offered = |line: &'static str| match line.strip_prefix('#') {
            Some(rest) if !rest.starts_with(' ') || rest.starts_with("  ") => rest,
            _ => line,
        };
        let all = SAMPLE.lines().map(offered).collect::<Vec<_>>().join("\n");
        assert_has(&all, "\nallocatable:\n  cpu:");
        // This is refused after the file is read, and before anything that it names is touched.
        assert_has(&run(all, &["--timeout", "1s"], 2).log, "--timeout needs --once");
    });
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    let script = node(&["completions", "bash"]).out;
    let ask = "COMP_WORDS=(mountright-node run --metr); COMP_CWORD=2
        $(complete -p mountright-node | sed 's/.*-F //; s/ .*//') mountright-node --metr run
        echo ${COMPREPLY[*]}";
    let ran = Ran::from(Command::new("bash").arg("-c").arg(script + ask).output().unwrap());
    assert_eq!(ran.out, "--metrics-address\n", "{}", ran.log);
    assert_eq!(node(&["completions", "cmd.exe"]).code, 2);
}
