//! Recordings of real nodes: those in `scenarios/recordings/`, and what `replay` makes of damaged,
//! forged and outdated ones. The node's own tests make fresh ones.

use std::collections::HashSet;
use std::fs;
use std::mem::discriminant;
use std::process::Command;

use mountright_engine::recording::{Entry, Line, encode, header};
use mountright_engine::{self as engine, Config, Reconciler};
use mountright_model::NodeName;
use mountright_sim::{Guard, Playback, Recording};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{files_in, repository};

fn kills() -> String {
    fs::read_to_string(repository("scenarios/recordings/kills.jsonl")).unwrap()
}

fn recording(text: &str) -> Recording {
    Recording::parse("test", text.into()).unwrap()
}

fn replay(text: &str) -> Playback {
    recording(text).replay().unwrap()
}

/// `kills()`, with `edit` applied to the first line that has `mark`. Also that line's number.
fn edited(mark: &str, edit: impl Fn(&str) -> String) -> (String, usize) {
    let mut lines: Vec<_> = kills().lines().map(str::to_owned).collect();
    let at = lines.iter().position(|line| line.contains(mark)).unwrap();
    lines[at] = edit(&lines[at]);
    (lines.join("\n"), at + 1)
}

/// Runs `mountright replay FILE`, whose name says nothing of what it holds.
fn command(folder: &TempDir, text: impl AsRef<[u8]>, flags: &[&str]) -> (i32, String, String) {
    fs::write(folder.path().join("file"), text).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_mountright"));
    let ran = command.args(["replay", "file"]).args(flags).current_dir(folder).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (ran.status.code().unwrap(), text(ran.stdout), text(ran.stderr))
}

/// A checkpoint of an engine that has just started, with `forge` applied to its reconciler.
fn checkpoint(forge: impl Fn(String) -> String) -> String {
    let (reconciler, commands) = Reconciler::start(Config::new(NodeName::new("a").unwrap()));
    let started = |it: &_| if let engine::Command::Start(it) = it { encode(it).ok() } else { None };
    let reconciler = forge(encode(&reconciler).unwrap().to_string()).parse().unwrap();
    let operations = commands.iter().filter_map(started).collect();
    let entry = Entry::Checkpoint { release: "0.0.1".into(), reconciler, operations };
    header() + &String::from_utf8(Line { entry, at: u64::MAX }.to_bytes()).unwrap()
}

fn page_of(recording: &Recording) -> Value {
    let html = recording.to_html("test").unwrap();
    let (_, rest) = html.split_once(r#"type="application/json">"#).unwrap();
    rest.split_once("</script>").unwrap().0.parse().unwrap()
}

#[test]
fn every_stored_recording_replays_with_no_difference() {
    let makers = files_in("scenarios/recordings", "sh");
    assert_eq!(makers.len(), files_in("scenarios/recordings", "jsonl").len());
    assert!(!makers.is_empty());
    for file in makers.iter().map(|maker| maker.with_extension("jsonl")) {
        let playback = Recording::read(&file).unwrap().replay().unwrap();
        let advice = "If the engine is meant to differ, run ci/remake-recordings.";
        let is_confirmed = playback.passed() && playback.effects > 0;
        assert!(is_confirmed, "{}:\n{playback}\n{advice}", file.display());
    }
}

/// That file is never made again. Whether it replays alike is the engine's affair.
#[test]
fn the_first_format_still_opens() {
    let text = fs::read_to_string(repository("sim/tests/sim/recording-format-1.jsonl")).unwrap();
    let (first, runs) = text.split_once('\n').unwrap();
    let lines = runs.lines().map(|line| serde_json::from_str::<Line>(line).unwrap());
    let kinds: HashSet<_> = lines.map(|line| discriminant(&line.entry)).collect();
    assert_eq!(kinds.len(), 7);

    let folder = TempDir::new().unwrap();
    let from_checkpoint = &runs[runs.find(r#"{"entry":"checkpoint""#).unwrap()..];
    for text in [text.clone(), format!("{first}\n{from_checkpoint}")] {
        let (code, out, log) = command(&folder, &text, &["--json", "--html", "page.html"]);
        assert!(code < 2 && log == "Wrote page.html\n", "{log}");
        assert_eq!(out.parse::<Value>().unwrap()["recordings"][0]["releases"], json!(["0.1.0"]));
    }
}

#[test]
fn a_recording_that_was_saved_again_reads_the_same() {
    let (text, folder) = (kills(), TempDir::new().unwrap());
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let spaced = text.replace("\",\"", "\", \"");
    let expected = command(&folder, &text, &["--json"]);
    for bytes in [windows.into_bytes(), wide, spaced.into_bytes()] {
        assert_eq!(command(&folder, bytes, &["--json"]), expected);
    }
    let joined = replay(&text.repeat(2));
    assert!(joined.passed() && joined.effects == 2 * replay(&text).effects, "{joined}");
}

#[test]
fn the_command_confirms_or_shows_the_first_difference() {
    let folder = TempDir::new().unwrap();
    let (code, out, _) = command(&folder, kills(), &[]);
    assert!(code == 0 && out.contains("No difference in 4 starts (2 after a kill), "), "{out}");
    let (_, out, _) = command(&folder, kills(), &["--json"]);
    let effects = kills().matches(r#"{"entry":"effect""#).count();
    assert_eq!(out.parse::<Value>().unwrap()["recordings"][0]["effects"], effects);

    let flags = ["--without", "wait-for-containers", "--html", "page.html"];
    let (code, out, _) = command(&folder, kills(), &flags);
    assert_eq!(code, 1);
    assert!(
        out.contains("recorded: ask the container runtime\n    replayed: it succeeds"),
        "{out}"
    );
    assert!(fs::read_to_string(folder.path().join("page.html")).unwrap().contains("NOT AS REC"));

    fs::write(folder.path().join("other"), kills()).unwrap();
    assert_eq!(command(&folder, kills(), &["--html", "other"]).0, 2);
    assert_eq!(fs::read_to_string(folder.path().join("other")).unwrap(), kills());
}

#[test]
fn a_bad_file_is_refused_with_its_line_and_cause() {
    let (garbled, garbled_at) = edited("MountMemory", |line| line.replace(':', ";"));
    let (cut, cut_at) = edited("MountMemory", |line| line[..30].into());
    let folder = TempDir::new().unwrap();
    for (text, why) in [
        (kills().replacen(r#""version":1"#, r#""version":2"#, 1), "has format version 2".into()),
        (kills().replacen(r#""version":1"#, r#""version":"#, 1), "first line is damaged".into()),
        (kills().replace('{', "{\n"), "one JSON value to a line".into()),
        (kills().replace('\n', ""), "line 1 is damaged".into()),
        (header(), "holds no start and no checkpoint".into()),
        (edited(r#""start""#, |_| String::new()).0, "follows no start and no checkpoint".into()),
        (garbled, format!("line {garbled_at} is damaged")),
        (cut, format!("line {} follows a line that is cut short", cut_at + 1)),
    ] {
        let (code, _, log) = command(&folder, &text, &[]);
        assert!(
            code == 2 && log.starts_with("error: file: ") && log.contains(&why),
            "{why}: {log}"
        );
    }
}

#[test]
fn zeros_that_a_power_cut_left_are_a_cut_line() {
    let playback = replay(&(kills() + "\0\0\0\0\n" + kills().split_once('\n').unwrap().1));
    assert!(playback.passed() && playback.starts == 8, "{playback}");
    assert_eq!(playback.cut_lines, [kills().lines().count() + 1]);
}

#[test]
fn lines_that_reached_the_disk_after_zeros_are_a_gap_up_to_the_next_start() {
    let (text, line) = edited("ListDir", |line| format!("{}\0\0\0{}", &line[..9], &line[20..]));
    let playback = replay(&text);
    assert!(playback.passed() && (playback.starts, playback.kills) == (4, 2), "{playback}");
    assert_eq!(playback.gaps.iter().map(|gap| gap.line).collect::<Vec<_>>(), [line + 1]);
}

#[test]
fn a_changed_command_report_or_outcome_and_a_missing_effect_are_differences() {
    let (text, line) = edited("Prepare", |line| line.replace("Prepare", "Sweep"));
    let found = replay(&text).difference.unwrap();
    assert_eq!(found.line, line);
    assert_eq!(found.recorded, "start sweep for pod default/web");
    assert_eq!(found.replayed, "start prepare for pod default/web");

    let (text, line) = edited(r#"{"Pods":[]}"#, |it| it.replace(r#""Pods":[]"#, r#""Pods":["x"]"#));
    assert_eq!(replay(&text).difference.unwrap().line, line);

    let (text, line) = edited(r#""outcome":"Done""#, |line| line.replace("Done", "Absent"));
    assert!(replay(&text).difference.unwrap().line > line);

    let (text, line) = edited("ListDir", |_| String::new());
    assert!(replay(&text).difference.unwrap().line > line);
}

#[test]
fn what_an_older_engine_wrote_is_told_and_the_rest_is_replayed() {
    let (text, line) = edited("ListDir", |line| line.replace("ListDir", "Browse"));
    let found = replay(&text).difference.unwrap();
    assert!(found.line == line && found.recorded.starts_with("Browse "), "{found}");

    let older = checkpoint(|it| it.replace("\"schedule\"", "\"agenda\""));
    let text = older + kills().split_once('\n').unwrap().1;
    let (code, out, _) = command(&TempDir::new().unwrap(), &text, &[]);
    assert_eq!(code, 1);
    assert!(out.contains("Line 2 does not fit this engine") && out.contains("`schedule`"), "{out}");
    assert!(out.contains("Release 0.0.1") && out.contains("NOT CONFIRMED: only 4 starts"), "{out}");
}

#[test]
fn a_forged_checkpoint_that_reaches_an_assertion_is_a_difference() {
    let lines = [
        json!({"entry": "outcome", "subject": "PodList", "outcome": "Absent", "at": u64::MAX}),
        json!({"entry": "input", "input": {"Finished": ["PodList", {"Ok": {"Pods": []}}]},
            "commands": [], "at": u64::MAX}),
    ];
    let lines = lines.map(|line| format!("{line}\n")).concat();
    assert!(replay(&(checkpoint(|it| it) + &lines)).passed());

    let forged = checkpoint(|it| it.replace("ListPods", "ListStages")) + &lines;
    let (code, out, log) = command(&TempDir::new().unwrap(), &forged, &["--html", "page.html"]);
    assert!(code == 1 && out.contains("the engine stops at an assertion"), "{out}");
    assert_eq!(log, "Wrote page.html\n");
}

#[test]
fn the_page_marks_kills_and_shows_answers_and_beliefs() {
    let page = page_of(&recording(&kills()));
    let steps = page["steps"].as_array().unwrap();
    assert_eq!(steps.iter().filter(|step| step["isCrash"] == true).count(), 2);
    let asked = |step: &&Value| step["sentence"] == "ask the container runtime";
    assert_eq!(steps.iter().find(asked).unwrap()["asked"], "pod default/web");
    let mut changes = steps.iter().flat_map(|step| step["changes"].as_array().unwrap());
    assert!(changes.any(|it| it["name"] == "pod default/web" && it["new"] == "certain; ready"));
    let told = page["passages"].as_array().unwrap().iter().filter_map(|it| it["steps"].as_u64());
    assert_eq!(told.sum::<u64>(), steps.len() as u64);
}

#[test]
fn the_page_of_a_long_recording_draws_its_end_in_few_lanes() {
    let (kills, uid) = (kills(), r#""uid":""#);
    let uid = kills.split_once(uid).unwrap().1.split_once('"').unwrap().0;
    let runs = kills.split_once('\n').unwrap().1;
    let text =
        header() + &(0..40).map(|n| runs.replace(uid, &format!("uid-{n}"))).collect::<String>();
    let page = page_of(&recording(&text).without(Guard::ProveBlank));
    assert_eq!(page["recording"]["passed"], true);
    let steps = page["steps"].as_array().unwrap();
    assert!(steps.len() < 6000 && page["lanes"].as_array().unwrap().len() < 25);
    let last = format!("line {} of", text.lines().count());
    assert!(steps.last().unwrap()["origin"].as_str().unwrap().starts_with(&last));
    assert!(page["passages"][0]["remark"].as_str().unwrap().ends_with("not drawn."));
}
