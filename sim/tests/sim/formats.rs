//! World and scenario files: what is accepted, and how mistakes are told.

use mountright_sim::{Scenario, World};

const WORLD: &str =
    "version: 1\nname: w\npods: {web: {writes: [data]}}\nvolumes: {data: {kind: csi}}\n";

fn world_error(text: &str) -> String {
    World::parse("my-world.yaml", text).unwrap_err().to_string()
}

fn replay(steps: &str) -> Result<mountright_sim::Replay, String> {
    let text = format!("version: 1\nworld: csi-staged\nsteps: {steps}");
    Scenario::parse("my.yaml", &text).and_then(|it| it.replay()).map_err(|error| error.to_string())
}

#[test]
fn a_mistake_in_a_world_names_the_file_and_the_cause() {
    let mistakes = [
        (WORLD.replace("version: 1", "version: 3\nnovelty: 1"), "format version 3 is newer"),
        (WORLD.replace("version: 1\n", ""), "version"),
        (WORLD.replace("kind: csi", "kind: nfs4"), "nfs4"),
        (WORLD.replace("writes", "write"), "write"),
        (
            WORLD.replace("[data]", "[data, logs]"),
            "pod web uses logs, which is not under `volumes`",
        ),
        (WORLD.replace("[data]", "[]"), "no pod uses volume data"),
        (WORLD.replace("web", "../web"), "cannot name a pod"),
        (WORLD.replace("kind: csi", "kind: csi, with: [blank]"), "`blank` does not apply to csi"),
        (format!("{WORLD}user: [[create pod db]]"), "a user cannot `create pod db`"),
        (format!("{WORLD}reach: [web is happy]"), "`web is happy` cannot be said"),
        (format!("{WORLD}crashes: {{kinds: [restart], budget: 900}}"), "a budget must be"),
        (
            format!(
                "{WORLD}crashes: {{kinds: [power-cut], budget: 1}}\nreduction: bookkeeping-first"
            ),
            "not sound",
        ),
    ];
    for (text, cause) in mistakes {
        let error = world_error(&text);
        assert!(error.starts_with("my-world.yaml: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn files_from_windows_read_the_same() {
    let crlf = format!("\u{feff}{}", WORLD.replace('\n', "\r\n"));
    let utf16: Vec<u8> = crlf.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [crlf.into_bytes(), utf16] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        assert_eq!(World::read(&file), World::parse("", WORLD));
    }
}

#[test]
fn a_step_that_cannot_happen_is_an_error_that_names_it() {
    for (steps, step) in [
        ("[create pod db, create pod db]", "step 2 (`create pod db`) cannot happen"),
        ("[run until data is staged]", "step 1 (`run until data is staged`) cannot happen"),
        ("[restart, dance]", "step 2 (`dance`) cannot happen"),
        ("[expect db is happy]", "step 1 (`expect db is happy`) fails"),
    ] {
        let error = replay(steps).unwrap_err();
        assert!(error.starts_with(&format!("my.yaml: {step}")), "{error}");
    }
}

#[test]
fn a_misspelt_step_is_an_error_even_where_impossible_steps_are_passed_over() {
    let text = "version: 1\nworld: csi-staged\nwithout: [sync-records]\nsteps: [create pod bd]";
    let error = Scenario::parse("my.yaml", text).unwrap().with_all_guards().replay().unwrap_err();
    assert!(error.to_string().contains("step 1 (`create pod bd`) cannot happen"), "{error}");
}

#[test]
fn an_expectation_that_does_not_hold_fails_the_replay() {
    let replay =
        replay("[create pod db, settle, expect db is running, expect data is not staged]").unwrap();
    assert_eq!(
        (replay.passed(), replay.unmet_expectations),
        (false, vec!["data is not staged".to_owned()])
    );
}

#[test]
fn a_scenario_of_a_newer_format_or_with_an_unknown_guard_is_refused() {
    let error = |text| Scenario::parse("my.yaml", text).unwrap_err().to_string();
    assert!(error("version: 7\nacts: []").contains("format version 7 is newer"));
    assert!(
        error("version: 1\nworld: secret\nwithout: [luck]\nsteps: []").contains("no guard `luck`")
    );
}
