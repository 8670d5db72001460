//! `replay --html`: what the page is given to draw. `ci/browser` tests the drawing.

use std::fs;
use std::process::{Command, Output};

use mountright_sim::Scenario;
use serde_json::Value;
use tempfile::TempDir;

use crate::repository;

/// The race of `scan-staged-volumes`, beside a pod with an attached volume of its own.
const WITH_A_BYSTANDER: &str = "
version: 1
world:
  version: 1
  name: bystander
  pods: {db: {writes: [data]}, shop: {writes: [cart]}}
  volumes: {data: {kind: csi-attached}, cart: {kind: csi-attached}}
without: [scan-staged-volumes]
steps:
  - create pod shop
  - run until shop is running
  - create pod db
  - run until data is staged
  - delete pod shop
  - run until cart is not attached
  - delete pod db
  - restart
  - run until data is not in use
";

struct Page {
    html: String,
    run: Value,
}

impl Page {
    fn of(scenario: &Scenario, title: &str) -> Self {
        let html = scenario.replay().unwrap().to_html(title);
        // As a browser reads it: up to the first end tag.
        let (_, rest) = html.split_once(r#"type="application/json">"#).unwrap();
        let run = serde_json::from_str(rest.split_once("</script").unwrap().0).unwrap();
        Self { html, run }
    }

    fn of_text(text: &str) -> Self {
        Self::of(&Scenario::parse("test", text).unwrap(), "test")
    }

    fn of_file(name: &str) -> Self {
        Self::of(&Scenario::read(repository(&format!("scenarios/{name}.yaml"))).unwrap(), name)
    }

    fn steps(&self) -> &[Value] {
        self.run["steps"].as_array().unwrap()
    }

    /// The last step whose sentence has these words.
    fn step(&self, words: &str) -> &Value {
        let found = self.steps().iter().rfind(|step| text(&step["sentence"]).contains(words));
        found.unwrap_or_else(|| panic!("no step says `{words}`"))
    }

    fn lane(&self, step: &Value) -> &str {
        text(&self.run["lanes"][step["lane"].as_u64().unwrap() as usize]["name"])
    }

    fn assert_chain(&self, has: &[&str], lacks: &[&str]) {
        for words in has {
            assert_eq!(self.step(words)["onChain"], true, "{words}");
        }
        for words in lacks {
            self.step(words);
            for step in self.steps().iter().filter(|it| text(&it["sentence"]).contains(words)) {
                assert_eq!(step["onChain"], false, "{}", step["sentence"]);
            }
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Each row that is not sound, as `thing: agreement`.
fn marks(step: &Value) -> Vec<String> {
    let rows = step["state"]["rows"].as_array().unwrap().iter();
    let marked = rows.filter(|row| row["agreement"] != "sound");
    marked.map(|row| format!("{}: {}", text(&row["thing"]), text(&row["agreement"]))).collect()
}

#[test]
fn the_chain_leaves_out_an_unrelated_pod() {
    Page::of_text(WITH_A_BYSTANDER).assert_chain(
        &[
            "Pod db is created",
            "The controller attaches data",
            "stage data, calls NodeStageVolume",
            "Pod db is deleted",
            "CRASH",
            "has listed all its pods",
            "writes [] to volumesInUse",
        ],
        &["Pod shop", "for pod shop", "folder of pod shop", "stage cart", "taches cart"],
    );
}

#[test]
fn what_a_bystander_did_before_a_restart_stays_out_though_its_scan_is_waited_for() {
    let stays = "  - delete pod shop\n  - run until cart is not attached\n";
    Page::of_text(&WITH_A_BYSTANDER.replace(stays, "")).assert_chain(
        &["stage data, calls NodeStageVolume", "Pod db is deleted", "CRASH"],
        &["Pod shop", "for pod shop", "prepare the folder of pod shop", "stage cart"],
    );
}

#[test]
fn the_chain_leaves_out_a_fault_and_a_volume_that_did_no_harm() {
    let page = Page::of_text(
        "
version: 1
world:
  version: 1
  name: two-volumes
  pods: {web: {source: files, reads: [data], writes: [cache]}}
  volumes: {data: {kind: local-directory}, cache: {kind: memory}}
without: [recheck-mount-options]
steps:
  - create pod web
  - fail trying to make a directory to set up cache for pod web
  - run until cache is mounted for web
  - fail trying to remount to set up data for pod web
  - run until web is ready
",
    );
    assert_eq!(page.run["breach"]["property"], "ready-means-right-store");
    page.assert_chain(&["tries to remount", "try again for data"], &["cache"]);
}

#[test]
fn the_chain_takes_in_a_pod_that_shares_the_volume() {
    Page::of_file("remount-on-label-change").assert_chain(&["Pod old is deleted"], &[]);
    Page::of_file("exclude-operations").assert_chain(&["Pod old is deleted", "Pod new is"], &[]);
}

#[test]
fn a_missed_goal_has_a_chain_too() {
    let page = Page::of_text(
        "
version: 1
world:
  version: 1
  name: left-over
  pods: {db: {source: files, writes: [data]}, web: {source: files, writes: [cache]}}
  volumes: {data: {kind: csi}, cache: {kind: memory}}
without: [scan-staged-volumes]
steps:
  - create pod web
  - run until web is running
  - delete pod web
  - run until web is gone
  - create pod db
  - run until data is staged
  - delete pod db
  - restart
  - run until db is gone
  - settle
",
    );
    assert_eq!(page.run["breach"]["property"], "unwanted-goes-away");
    page.assert_chain(&["calls NodeStageVolume", "Pod db is deleted", "CRASH"], &["web"]);
}

#[test]
fn a_run_that_breaks_nothing_has_no_chain() {
    let page = Page::of_file("empty-record");
    assert!(page.run["breach"].is_null() && !page.steps().is_empty());
    assert!(page.steps().iter().all(|step| step["onChain"] == false));
}

#[test]
fn each_step_is_in_its_actors_lane() {
    let page = Page::of_text(WITH_A_BYSTANDER);
    for (words, lane) in [
        ("Pod db is created", "user"),
        ("hears of pod db", "watches"),
        ("The controller attaches data", "controller"),
        ("stage data, calls", "staging of data"),
        ("sets up cart", "cart in shop"),
        ("containers of pod shop start", "runtime"),
        ("CRASH", "faults"),
    ] {
        assert_eq!(page.lane(page.step(words)), lane, "{words}");
    }
    let crashes: Vec<_> = page.steps().iter().filter(|step| step["isCrash"] == true).collect();
    assert_eq!(crashes, [page.step("CRASH")]);
}

#[test]
fn disagreements_are_marked_while_they_last() {
    let page = Page::of_file("scan-staged-volumes");
    assert_eq!(marks(page.step("Pod db is created")), ["pod db: behind"]);
    assert_eq!(marks(page.step("hears of pod db")), [""; 0]);
    assert_eq!(
        marks(page.steps().last().unwrap()),
        ["the staging of data: wrong", "the attachment of data: behind"]
    );
    // Here the mount is there, as believed. It is the claim of readiness that is false.
    let page = Page::of_file("recheck-mount-options");
    assert_eq!(marks(page.steps().last().unwrap()), ["data in pod web: wrong"]);
}

#[test]
fn a_step_shows_its_answer_and_what_it_changed() {
    let page = Page::of_file("sync-records");
    assert_eq!(page.step("lists pods")["answer"], "absent");
    let changes = page.step("CRASH")["changes"].as_array().unwrap();
    let record = changes.iter().find(|it| it["name"] == "staging/data/vol_data.json").unwrap();
    assert!(text(&record["old"]).starts_with("record, bytes not synced"), "{record}");
    assert_eq!(record["new"], "empty file");
}

#[test]
fn every_counterexample_has_the_lines_of_its_transcript_and_a_chain() {
    for file in crate::files_in("scenarios", "yaml") {
        let scenario = Scenario::read(file).unwrap();
        if scenario.breaks().is_none() {
            continue;
        }
        let page = Page::of(&scenario, "test");
        let passages = page.run["passages"].as_array().unwrap().iter();
        let lines: Vec<_> = passages.filter(|it| it["remark"].is_null()).collect();
        let transcript = scenario.replay().unwrap().transcript;
        for (at, line) in lines.iter().enumerate() {
            let numbered = format!("{:>4}. {}.\n", at + 1, text(&line["sentence"]));
            assert!(transcript.contains(&numbered), "{numbered}{transcript}");
        }
        let told: u64 = lines.iter().map(|line| line["steps"].as_u64().unwrap()).sum();
        assert_eq!(told as usize, page.steps().len(), "{transcript}");
        assert!(page.steps().iter().any(|step| step["onChain"] == true), "{transcript}");
    }
}

#[test]
fn a_users_text_stays_text() {
    let odd = "</script></title></noscript><!--<script><b id=odd>&amp; {run} \"'\u{2028}";
    let about = format!("  name: bystander\n  about: {}", Value::from(odd));
    let scenario = WITH_A_BYSTANDER.replace("  name: bystander", &about.replace('\u{2028}', "\\L"));
    let page = Page::of(&Scenario::parse("test", &scenario).unwrap(), odd);
    assert_eq!([&page.run["title"], &page.run["about"]], [odd; 2]);
    let tags = |page: &Page| page.html.matches('<').count();
    assert_eq!(tags(&page), tags(&Page::of_text(WITH_A_BYSTANDER)));
    assert!(page.html.contains("&lt;b id=odd&gt;&amp;amp; {run}"));
}

#[test]
fn the_page_needs_nothing_else() {
    let Page { html, .. } = Page::of_file("scan-staged-volumes");
    for reference in ["://", "src=", "url(", "@import", "fetch(", "innerHTML"] {
        assert!(!html.contains(reference), "{reference}");
    }
    assert!(html.contains("default-src 'none'"));
}

fn replay_in(folder: &TempDir, arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mountright"));
    command.arg("replay").args(arguments.split(' ')).current_dir(folder).output().unwrap()
}

fn folder_with_scenarios() -> TempDir {
    let folder = TempDir::new().unwrap();
    for name in ["a.yaml", "b.yaml", "plain"] {
        fs::copy(repository("scenarios/sync-records.yaml"), folder.path().join(name)).unwrap();
    }
    folder
}

#[test]
fn the_command_writes_the_page_and_reports_as_ever() {
    let folder = folder_with_scenarios();
    for (flags, code, shown) in [
        ("", 1, r#""without":["sync-records"]"#),
        (" --json", 1, r#""title":"a.yaml""#),
        (" --all-guards", 0, r#""breach":null"#),
    ] {
        let ran = replay_in(&folder, &format!("a.yaml --html page.html{flags}"));
        assert_eq!(ran.status.code(), Some(code), "{flags}");
        assert_eq!(ran.stdout, replay_in(&folder, &format!("a.yaml{flags}")).stdout);
        assert!(fs::read_to_string(folder.path().join("page.html")).unwrap().contains(shown));
    }
}

#[test]
fn a_page_that_cannot_or_must_not_be_written_is_exit_2() {
    let folder = folder_with_scenarios();
    for (arguments, cause) in [
        ("a.yaml b.yaml --html page.html", "--html shows one file, and 2 were given"),
        ("--html a.yaml b.yaml", "a.yaml: --html names the page to write"),
        ("plain --html ./plain", "./plain: --html names the page to write"),
        ("a.yaml --html missing/page.html", "missing/page.html: No such file"),
        ("missing.yaml --html page.html", "missing.yaml"),
    ] {
        let ran = replay_in(&folder, arguments);
        let stderr = String::from_utf8(ran.stderr).unwrap();
        assert!(ran.status.code() == Some(2) && stderr.contains(cause), "{arguments}: {stderr}");
    }
    let files = fs::read_dir(&folder).unwrap().map(|it| fs::read(it.unwrap().path()).unwrap());
    let original = fs::read(repository("scenarios/sync-records.yaml")).unwrap();
    assert_eq!(files.collect::<Vec<_>>(), vec![original; 3]);
}
