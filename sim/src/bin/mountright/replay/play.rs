//! Playing one file, whichever kind it is.

use std::fs;
use std::path::Path;

use mountright_model::manifests::decode_text;
use mountright_sim::{Guard, Property, Recording, Scenario, World, provision};
use serde_json::{Value, json};

use super::Arguments;
use crate::Failure;
use crate::either::AnyGuard;

pub(super) const SCENARIOS: &str = "scenarios";
pub(super) const RECORDINGS: &str = "recordings";

/// One file's result.
pub(super) struct Played {
    /// The list of the JSON output that it belongs in.
    pub(super) list: &'static str,
    pub(super) without: Vec<String>,
    pub(super) passed: bool,
    pub(super) text: String,
    pub(super) fields: Value,
    pub(super) page: Option<String>,
}

pub(super) fn play(arguments: &Arguments, file: &Path) -> Result<Played, Failure> {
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
    let text = account(&replay.transcript, scenario.breaks(), &replay.broken);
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
    let text = account(&replay.transcript, scenario.breaks(), replay.broken.as_slice());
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

/// The transcript, and a remark if the property that the file promises to break has held.
fn account(transcript: &str, promised: Option<Property>, broken: &[Property]) -> String {
    match promised.filter(|it| !broken.contains(it)) {
        Some(it) => format!("{transcript}\nThe file says that it breaks {it}, and it does not.\n"),
        None => transcript.to_owned(),
    }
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
