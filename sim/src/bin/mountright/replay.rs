//! `mountright replay`.

use std::fs;
use std::path::{Path, PathBuf};

use mountright_sim::{Guard, Replay, Scenario};
use serde_json::json;

use crate::{Exit, Failure, guard_parser, output};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Scenario files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Switch this guard off as well
    #[arg(long, value_name = "GUARD", value_parser = guard_parser(), hide_possible_values = true)]
    without: Vec<Guard>,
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

pub(crate) fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    if let Some(page) = &arguments.html {
        check_page(page, &arguments.files)?;
    }
    let (mut exit, mut entries) = (Exit::Fine, Vec::new());
    for file in &arguments.files {
        // One bad file does not keep the others from being played.
        let (scenario, replay) = match play(arguments, file) {
            Ok(played) => played,
            Err(error) => {
                eprintln!("error: {error}");
                exit = Exit::BadInput;
                continue;
            }
        };
        exit = exit.max(if replay.passed() { Exit::Fine } else { Exit::Violation });
        if let Some(page) = &arguments.html {
            fs::write(page, replay.to_html(&file.display().to_string()))
                .map_err(|cause| format!("{}: {cause}", page.display()))?;
            eprintln!("Wrote {}", page.display());
        }
        let without: Vec<_> = scenario.guards_off().iter().map(Guard::to_string).collect();
        if arguments.json {
            entries.push(json!({
                "file": file.display().to_string(),
                "without": without,
                "passed": replay.passed(),
                "steps": replay.steps,
                "broken": replay.broken,
                "unmetExpectations": replay.unmet_expectations,
                "transcript": replay.transcript,
            }));
            continue;
        }
        let guards = if without.is_empty() {
            "with every guard".into()
        } else {
            format!("without {}", without.join(", "))
        };
        output::line(format_args!("{}, {guards}:\n\n{}", file.display(), replay.transcript))?;
        if let Some(property) =
            scenario.breaks().filter(|property| !replay.broken.contains(property))
        {
            output::line(format_args!(
                "The file says that it breaks {property}, and it does not.\n"
            ))?;
        }
    }
    if arguments.json {
        output::json(&json!({ "scenarios": entries }))?;
    }
    Ok(exit)
}

fn check_page(page: &Path, files: &[PathBuf]) -> Result<(), Failure> {
    let [file] = files else {
        return Err(format!("--html shows one scenario, and {} were given", files.len()).into());
    };
    // As after `replay --html *.yaml`, where the first scenario is taken for the page.
    let is_yaml = page.extension().is_some_and(|it| it == "yaml" || it == "yml");
    let is_input = fs::canonicalize(page).is_ok_and(|it| fs::canonicalize(file).ok() == Some(it));
    if is_yaml || is_input {
        let page = page.display();
        return Err(format!("{page}: --html names the page to write, not a scenario").into());
    }
    Ok(())
}

fn play(arguments: &Arguments, file: &Path) -> Result<(Scenario, Replay), mountright_sim::Error> {
    let mut scenario =
        arguments.without.iter().copied().fold(Scenario::read(file)?, Scenario::without);
    if arguments.all_guards {
        scenario = scenario.with_all_guards();
    }
    let replay = scenario.replay()?;
    Ok((scenario, replay))
}
