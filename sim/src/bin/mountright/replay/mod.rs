//! `mountright replay`.

mod play;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use mountright_sim::Recording;
use serde_json::json;

use self::play::{Played, RECORDINGS, SCENARIOS, play};
use crate::either::AnyGuard;
use crate::{Exit, Failure, output};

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
