//! `mountright check`.

use std::collections::BTreeMap;
use std::io::Read;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use indicatif::HumanCount;
use mountright_sim::{
    Check, Demonstration, Guard, ManifestWorlds, Report, Tier, Verdict, Violation, World,
};
use serde_json::{Value, json};

use crate::progress::Progress;
use crate::{Exit, Failure, guard_parser, output};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Built-in worlds or world files [default: the quick worlds]
    #[arg(value_name = "WORLD")]
    worlds: Vec<PathBuf>,
    /// Check the pods in this manifest file or folder; `-` is standard input
    #[arg(short = 'f', long = "filename", value_name = "MANIFESTS")]
    manifests: Vec<PathBuf>,
    /// Switch this guard off, to see the race that it prevents (`mountright guards` lists them)
    #[arg(long, value_name = "GUARD", value_parser = guard_parser(), hide_possible_values = true)]
    without: Vec<Guard>,
    /// Search this many worlds at a time [default: the number of cores, at most 4]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Give up on a world at about this many states [default: 50000000]
    #[arg(long, value_name = "N")]
    max_states: Option<NonZeroUsize>,
    /// Give up after this long in all, such as 90s or 10m
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// Save counterexamples in this folder
    #[arg(long, value_name = "DIR", default_value = "counterexamples")]
    out: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// What to search, and what is said of the manifests behind it.
#[derive(Default)]
struct Agenda {
    worlds: Vec<World>,
    notes: Vec<String>,
    unchecked: Vec<String>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let began = Instant::now();
    let agenda = agenda(arguments)?;
    let mut printer = Printer {
        arguments,
        agenda: &agenda,
        entries: Vec::new(),
        tally: Vec::new(),
        has_told: false,
    };
    printer.introduce()?;
    let progress = Progress::new(agenda.worlds.len());
    search_all(arguments, &agenda.worlds, &progress, |world, report| {
        progress.aside(|| printer.add(world, &report))
    })?;
    drop(progress);
    printer.conclude(began.elapsed())
}

fn agenda(arguments: &Arguments) -> Result<Agenda, Failure> {
    let mut agenda = Agenda::default();
    for name in &arguments.worlds {
        agenda.worlds.push(match World::built_in(&name.to_string_lossy()) {
            Ok(world) => world,
            Err(unknown) if !name.exists() && name.extension().is_none() => {
                return Err(unknown.into());
            }
            Err(_) => World::read(name)?,
        });
    }
    if !arguments.manifests.is_empty() {
        let found = read_manifests(&arguments.manifests)?;
        agenda.notes = found.notes;
        agenda.notes.extend(
            found
                .worlds
                .iter()
                .map(|world| format!("{} stands for {}", world.name(), world.about())),
        );
        agenda.worlds.extend(found.worlds);
        agenda.unchecked = found.unchecked;
    } else if agenda.worlds.is_empty() {
        let quick = World::all_built_in().into_iter().filter(|(tier, _)| *tier == Tier::Quick);
        agenda.worlds.extend(quick.map(|(_, world)| world));
        // The first story is the one told, so each guard's own world leads.
        let mut shown = Demonstration::all();
        shown.retain(|shown| arguments.without.contains(&shown.guard));
        agenda.worlds.sort_by_key(|world| shown.iter().all(|shown| shown.world != world.name()));
    }
    Ok(agenda)
}

fn read_manifests(paths: &[PathBuf]) -> Result<ManifestWorlds, Failure> {
    let stdin = Path::new("-");
    if paths == [stdin] {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).map_err(|cause| format!("standard input: {cause}"))?;
        return Ok(ManifestWorlds::parse("standard input", &bytes)?);
    }
    Ok(ManifestWorlds::read(
        paths.iter().map(|path| if path == stdin { Path::new("/dev/stdin") } else { path }),
    )?)
}

/// Searches on several threads, and hands over the reports in the order of the worlds.
fn search_all(
    arguments: &Arguments,
    worlds: &[World],
    progress: &Progress,
    mut take: impl FnMut(&World, Report) -> Result<(), Failure>,
) -> Result<(), Failure> {
    // Each search holds its own memory, so more threads are for those who ask.
    let cores = || thread::available_parallelism().map_or(1, |cores| cores.get().min(4));
    let threads = arguments.threads.map_or_else(cores, NonZeroUsize::get).min(worlds.len());
    let (began, next) = (Instant::now(), AtomicUsize::new(0));
    let (sender, receiver) = mpsc::channel();
    let work = |sender: mpsc::Sender<(usize, Report)>| {
        loop {
            let at = next.fetch_add(1, Ordering::Relaxed);
            let Some(world) = worlds.get(at) else { return };
            let check = configure(arguments, world, began.elapsed());
            let report = progress.during(world.name(), |show| check.run_with_progress(show));
            if sender.send((at, report)).is_err() {
                return;
            }
        }
    };
    thread::scope(|scope| {
        for sender in vec![sender; threads] {
            scope.spawn(|| work(sender));
        }
        let (mut early, mut due) = (BTreeMap::new(), 0);
        for (at, report) in receiver {
            early.insert(at, report);
            while let Some(report) = early.remove(&due) {
                take(&worlds[due], report)?;
                due += 1;
            }
        }
        Ok(())
    })
}

fn configure(arguments: &Arguments, world: &World, elapsed: Duration) -> Check {
    let mut check =
        arguments.without.iter().copied().fold(Check::new(world.clone()), Check::without);
    if let Some(limit) = arguments.max_states {
        check = check.max_states(limit.get());
    }
    if let Some(timeout) = arguments.timeout {
        check = check.timeout(timeout.saturating_sub(elapsed));
    }
    check
}

struct Printer<'a> {
    arguments: &'a Arguments,
    agenda: &'a Agenda,
    entries: Vec<Value>,
    tally: Vec<(Verdict, usize)>,
    /// Whether a story has been told. One is enough for a screen; the others are in their files.
    has_told: bool,
}

impl Printer<'_> {
    fn say(&self, text: impl std::fmt::Display) -> Result<(), Failure> {
        if self.arguments.json { Ok(()) } else { output::line(text) }
    }

    fn introduce(&self) -> Result<(), Failure> {
        self.agenda.notes.iter().try_for_each(|note| self.say(note))?;
        self.agenda
            .unchecked
            .iter()
            .try_for_each(|why| self.say(format_args!("NOT CHECKED: {why}")))?;
        if self.agenda.notes.is_empty() { Ok(()) } else { self.say("") }
    }

    fn add(&mut self, world: &World, report: &Report) -> Result<(), Failure> {
        let width = self.agenda.worlds.iter().map(|world| world.name().len()).max().unwrap_or(0);
        let (name, verdict, states) = (
            world.name(),
            report.verdict.to_string(),
            HumanCount(report.states as u64).to_string(),
        );
        self.say(format_args!(
            "{name:width$}  {verdict:10} {states:>10} states  ({})",
            world.bounds()
        ))?;
        report.shortfall.iter().try_for_each(|why| self.say(format_args!("    {why}")))?;

        let mut violations = Vec::new();
        for violation in &report.violations {
            if !std::mem::replace(&mut self.has_told, true) {
                self.say(format_args!("\n{}", violation.story))?;
            }
            let path = self.save(world, violation)?;
            let Violation { property, steps, story, .. } = violation;
            self.say(format_args!(
                "    breaks {property} in {steps} steps: mountright replay {path}"
            ))?;
            violations.push(
                json!({"property": property, "steps": steps, "scenario": path, "story": story}),
            );
        }
        self.tally.push((report.verdict, report.states));
        self.entries.push(json!({
            "name": name,
            "verdict": report.verdict,
            "states": report.states,
            "transitions": report.transitions,
            "bounds": world.bounds(),
            "shortfall": report.shortfall,
            "violations": violations,
        }));
        Ok(())
    }

    /// Writes a violation's scenario, and returns its path. A file that differs is never replaced.
    fn save(&self, world: &World, violation: &Violation) -> Result<String, Failure> {
        let out = &self.arguments.out;
        fs::create_dir_all(out).map_err(|cause| format!("{}: {cause}", out.display()))?;
        let without: String =
            violation.scenario.guards_off().iter().map(|guard| format!(".{guard}")).collect();
        let stem: String =
            format!("{}.{}{without}", world.name(), violation.property).chars().take(240).collect();
        let comment: String = violation
            .story
            .lines()
            .map(|line| format!("{}\n", format!("# {line}").trim_end()))
            .collect();
        let text = format!("{comment}\n{}", violation.scenario.to_yaml());
        let names =
            (1..).map(|n| if n == 1 { format!("{stem}.yaml") } else { format!("{stem}.{n}.yaml") });
        let is_free = |path: &PathBuf| {
            !path.exists() || fs::read(path).is_ok_and(|old| old == text.as_bytes())
        };
        let path = names.map(|name| out.join(name)).find(is_free).expect("there is no last number");
        fs::write(&path, &text).map_err(|cause| format!("{}: {cause}", path.display()))?;
        Ok(path.display().to_string())
    }

    fn conclude(self, elapsed: Duration) -> Result<Exit, Failure> {
        let count = |verdict| self.tally.iter().filter(|(found, _)| *found == verdict).count();
        let (violated, incomplete, unchecked) =
            (count(Verdict::Violated), count(Verdict::Incomplete), self.agenda.unchecked.len());
        let states = HumanCount(self.tally.iter().map(|(_, states)| *states as u64).sum());
        let (exit, summary) = match (violated, incomplete, unchecked) {
            (0, 0, 0) => (Exit::Fine, "Every property holds, liveness included".to_owned()),
            (0, 0, _) => (
                Exit::Incomplete,
                format!("Incomplete: {unchecked} volume(s) could not be checked"),
            ),
            (0, ..) => (
                Exit::Incomplete,
                format!("Incomplete: {incomplete} world(s) not searched to the end"),
            ),
            _ => (Exit::Violation, format!("Violated in {violated} world(s)")),
        };
        let (worlds, seconds) = (self.tally.len(), elapsed.as_secs_f64());
        self.say(format_args!("\n{summary}. {worlds} world(s), {states} states, {seconds:.1} s."))?;
        if self.arguments.json {
            output::json(
                &json!({"worlds": self.entries, "notes": self.agenda.notes, "unchecked": self.agenda.unchecked}),
            )?;
        }
        Ok(exit)
    }
}
