//! `mountright replay`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use mountright_model::manifests::decode_text;
use mountright_sim::{Guard, Recording, Scenario, World, provision};
use serde_json::{Value, json};

use crate::either::AnyGuard;
use crate::{Exit, Failure, output};

const SCENARIOS: &str = "scenarios";
const RECORDINGS: &str = "recordings";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Scenarios, worlds to play until they settle, or recordings made by `mountright-node run --record`
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Switch this guard off as well
    #[arg(long, value_name = "GUARD", value_parser = AnyGuard::parser(), hide_possible_values = true)]
    without: Vec<AnyGuard>,
    /// Play the same faults against the full engine, and then let it settle
    #[arg(long, conflicts_with = "without")]
    all_guards: bool,
    /// Also write the run to this file, as a page to step through in a browser
    #[arg(long, value_name = "PAGE")]
    html: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// One file's result.
struct Played {
    /// The list of the JSON output that it belongs in.
    list: &'static str,
    without: Vec<String>,
    passed: bool,
    text: String,
    fields: Value,
    page: Option<String>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    if let Some(page) = &arguments.html {
        check_page(page, &arguments.files)?;
    }
    let mut exit = Exit::Fine;
    let mut lists = BTreeMap::from([(SCENARIOS, Vec::new()), (RECORDINGS, Vec::new())]);
    for file in &arguments.files {
        // One bad file does not keep the others from being played.
        let Played { list, without, passed, text, mut fields, page } = match play(arguments, file) {
            Ok(played) => played,
            Err(error) => {
                eprintln!("error: {error}");
                exit = Exit::BadInput;
                continue;
            }
        };
        exit = exit.max(if passed { Exit::Fine } else { Exit::Violation });
        if let Some((path, page)) = arguments.html.as_ref().zip(page) {
            fs::write(path, page).map_err(|cause| format!("{}: {cause}", path.display()))?;
            eprintln!("Wrote {}", path.display());
        }
        if arguments.json {
            fields["file"] = file.display().to_string().into();
            fields["without"] = without.into();
            fields["passed"] = passed.into();
            lists.entry(list).or_default().push(fields);
            continue;
        }
        let guards = if without.is_empty() {
            "with every guard".into()
        } else {
            format!("without {}", without.join(", "))
        };
        output::line(format_args!("{}, {guards}:\n\n{text}", file.display()))?;
    }
    if arguments.json {
        output::json(&json!(lists))?;
    }
    Ok(exit)
}

fn check_page(page: &Path, files: &[PathBuf]) -> Result<(), Failure> {
    let [file] = files else {
        return Err(format!("--html shows one file, and {} were given", files.len()).into());
    };
    // As after `replay --html *.yaml`, where the first scenario is taken for the page.
    let is_yaml = page.extension().is_some_and(|it| it == "yaml" || it == "yml");
    let is_input = fs::canonicalize(page).is_ok_and(|it| fs::canonicalize(file).ok() == Some(it));
    if is_yaml || is_input || is_recording(page) {
        let page = page.display();
        return Err(format!("{page}: --html names the page to write, not one to replay").into());
    }
    Ok(())
}

/// Only a regular file is looked at, since reading anything else may wait for ever.
fn is_recording(path: &Path) -> bool {
    let mut head = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(4096).read_to_end(&mut head)).is_ok()
        && Recording::is_one(&head)
}

fn play(arguments: &Arguments, file: &Path) -> Result<Played, Failure> {
    let name = file.display().to_string();
    let bytes = fs::read(file).map_err(|cause| format!("{name}: {cause}"))?;
    if Recording::is_one(&bytes) {
        return play_recording(arguments, &name, Recording::parse(&name, bytes)?);
    }
    let text = decode_text(&bytes).map_err(|cause| format!("{name}: {cause}"))?;
    if provision::Scenario::is_one(&text) {
        return play_provisioning(arguments, &name, provision::Scenario::parse(&name, &text)?);
    }
    if World::is_one(&text) {
        return play_world(arguments, &name, World::parse(&name, &text)?);
    }
    play_scenario(arguments, &name, Scenario::parse(&name, &text)?)
}

fn play_world(arguments: &Arguments, name: &str, world: World) -> Result<Played, Failure> {
    let Some(split) = world.split() else {
        return play_scenario(arguments, name, Scenario::settling(name, world));
    };
    let mut preface = format!("This plays {}.\n", split.sample.about());
    preface.extend(split.worlds.iter().map(|world| format!("  {}\n", world.about())));
    preface.extend(split.unchecked.iter().map(|why| format!("NOT PLAYED: {why}\n")));
    let mut played = play_scenario(arguments, name, Scenario::settling(name, split.sample))?;
    played.text = format!("{preface}\n{}", played.text);
    played.fields["unplayed"] = split.unchecked.into();
    Ok(played)
}

fn play_scenario(arguments: &Arguments, name: &str, scenario: Scenario) -> Result<Played, Failure> {
    let mut scenario = AnyGuard::of_node(&arguments.without).fold(scenario, Scenario::without);
    if arguments.all_guards {
        scenario = scenario.with_all_guards();
    }
    let replay = scenario.replay()?;
    let mut text = replay.transcript.clone();
    if let Some(property) = scenario.breaks().filter(|property| !replay.broken.contains(property)) {
        text += &format!("\nThe file says that it breaks {property}, and it does not.\n");
    }
    Ok(Played {
        list: SCENARIOS,
        without: scenario.guards_off().iter().map(Guard::to_string).collect(),
        passed: replay.passed(),
        text,
        fields: json!({
            "steps": replay.steps,
            "broken": replay.broken,
            "unmetExpectations": replay.unmet_expectations,
            "transcript": replay.transcript,
        }),
        page: arguments.html.is_some().then(|| replay.to_html(name)),
    })
}

fn play_provisioning(
    arguments: &Arguments,
    name: &str,
    scenario: provision::Scenario,
) -> Result<Played, Failure> {
    if arguments.html.is_some() {
        return Err(
            format!("{name}: --html shows a node, and this is a provisioner's scenario").into()
        );
    }
    let off = AnyGuard::of_provisioner(&arguments.without);
    let mut scenario = off.fold(scenario, provision::Scenario::without);
    if arguments.all_guards {
        scenario = scenario.with_all_guards();
    }
    let replay = scenario.replay()?;
    let mut text = replay.transcript.clone();
    if let Some(property) = scenario.breaks().filter(|it| replay.broken != Some(*it)) {
        text += &format!("\nThe file says that it breaks {property}, and it does not.\n");
    }
    Ok(Played {
        list: SCENARIOS,
        without: scenario.guards_off().iter().map(ToString::to_string).collect(),
        passed: replay.broken.is_none(),
        text,
        fields: json!({
            "steps": replay.steps,
            "broken": replay.broken.as_slice(),
            "unmetExpectations": [],
            "transcript": replay.transcript,
        }),
        page: None,
    })
}

/// A node has every guard, so `--all-guards` changes nothing.
fn play_recording(arguments: &Arguments, name: &str, it: Recording) -> Result<Played, Failure> {
    let recording = AnyGuard::of_node(&arguments.without).fold(it, Recording::without);
    let playback = recording.replay()?;
    Ok(Played {
        list: RECORDINGS,
        without: recording.guards_off().iter().map(Guard::to_string).collect(),
        passed: playback.passed(),
        text: playback.to_string(),
        fields: json!(playback),
        page: arguments.html.is_some().then(|| recording.to_html(name)).transpose()?,
    })
}
