//! `mountright simulate` and `mountright merge`.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use std::{env, thread};

use indicatif::{HumanCount, HumanDuration};
use mountright_sim::{Coverage, Guard, Length, Shard, Simulation, Summary};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::{Exit, Failure, files, guard_parser, output, progress};

/// Where Kubernetes tells each pod of an Indexed Job its index.
const JOB_INDEX: &str = "JOB_COMPLETION_INDEX";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Run the pods in this manifest file or folder, not generated worlds; `-` is standard input
    #[arg(short = 'f', long = "filename", value_name = "MANIFESTS")]
    manifests: Vec<PathBuf>,
    /// The seed of the first run; each further run has the next
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Make this many runs, in all shards together
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = clap::value_parser!(u64).range(1..))]
    runs: u64,
    /// Run for this long instead, such as 90s or 10m, or until a run fails
    #[arg(long, value_name = "DURATION", value_parser = duration, conflicts_with = "runs")]
    duration: Option<Duration>,
    /// Make only shard I of N, counted from 0; with just N, I is $JOB_COMPLETION_INDEX
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<Shard>,
    /// Switch this guard off (`mountright guards` lists them)
    #[arg(long, value_name = "GUARD", value_parser = guard_parser(), hide_possible_values = true)]
    without: Vec<Guard>,
    /// Make this many runs at a time [default: the number of cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    reporting: Reporting,
}

#[derive(clap::Args)]
pub(crate) struct MergeArguments {
    /// What `simulate --json` printed for each shard
    #[arg(required = true, value_name = "REPORT")]
    reports: Vec<PathBuf>,
    #[command(flatten)]
    reporting: Reporting,
}

#[derive(clap::Args)]
struct Reporting {
    /// Save shrunk failures in this folder
    #[arg(long, value_name = "DIR", default_value = "counterexamples")]
    out: PathBuf,
    /// Print JSON, which `merge` reads
    #[arg(long)]
    json: bool,
}

fn duration(text: &str) -> Result<Duration, Failure> {
    let duration = humantime::parse_duration(text)?;
    if duration.is_zero() { Err("no run fits in no time".into()) } else { Ok(duration) }
}

fn shard(text: &str) -> Result<Shard, Failure> {
    if text.contains('/') {
        return Ok(text.parse()?);
    }
    let index = env::var(JOB_INDEX).map_err(|_| format!("give I/N, or set {JOB_INDEX} to I"))?;
    Ok(format!("{index}/{text}").parse()?)
}

pub(crate) fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let length = arguments.duration.map_or(Length::Runs(arguments.runs), Length::Time);
    let cores = thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let mut simulation =
        arguments.without.iter().copied().fold(Simulation::new(length), Simulation::without);
    simulation = simulation
        .seed(arguments.seed)
        .shard(arguments.shard.unwrap_or_default())
        .threads(arguments.threads.unwrap_or(cores));
    let mut unchecked = Vec::new();
    if !arguments.manifests.is_empty() {
        let found = files::read_manifests(&arguments.manifests)?;
        found.assumptions().for_each(|note| eprintln!("{note}"));
        unchecked = found.unchecked;
        simulation = simulation.world(found.whole);
    }

    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // The first signal asks for a report, and a second ends the process.
        signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    let line = progress::spinner();
    let mut summary =
        simulation.run_with_progress(&stop, |so_far| line.set_message(totals(so_far)));
    line.finish_and_clear();
    summary.unchecked.extend(unchecked);
    report(summary, &arguments.reporting)
}

pub(crate) fn merge(arguments: &MergeArguments) -> Result<Exit, Failure> {
    let (first, rest) = arguments.reports.split_first().expect("one is required");
    let mut summary = Summary::read(first)?;
    for path in rest {
        summary.merge(&path.display().to_string(), Summary::read(path)?)?;
    }
    let missing: Vec<_> =
        summary.missing_shards().take(20).map(|index| index.to_string()).collect();
    let exit = report(summary, &arguments.reporting)?;
    if missing.is_empty() {
        return Ok(exit);
    }
    eprintln!("Incomplete: there is no report for shard {}.", missing.join(", "));
    Ok(exit.max(Exit::Incomplete))
}

fn totals(summary: &Summary) -> String {
    let [runs, steps, failed] = [summary.runs, summary.steps, summary.failed_runs].map(HumanCount);
    format!("{runs} runs, {steps} steps, {failed} failed")
}

fn report(mut summary: Summary, Reporting { out, json }: &Reporting) -> Result<Exit, Failure> {
    for failure in &mut summary.violations {
        let stem = format!("seed-{}.{}", failure.seed, failure.property);
        failure.scenario = files::save(out, &stem, &failure.scenario_text);
    }
    if *json {
        output::json(&serde_json::to_value(&summary)?)?;
    } else {
        tell(&summary)?;
    }
    Ok(match (summary.failed_runs, summary.interrupted || !summary.unchecked.is_empty()) {
        (0, false) => Exit::Fine,
        (0, true) => Exit::Incomplete,
        _ => Exit::Violation,
    })
}

fn tell(summary: &Summary) -> Result<(), Failure> {
    summary.violations.iter().take(1).try_for_each(|first| output::line(&first.story))?;
    for failure in &summary.violations {
        let mountright_sim::Failure { seed, property, steps, run_steps, scenario, .. } = failure;
        let replay =
            scenario.as_ref().map_or(String::new(), |path| format!(": mountright replay {path}"));
        output::line(format_args!(
            "seed {seed} breaks {property}, shrunk from {run_steps} steps to {steps}{replay}\n"
        ))?;
    }
    let Coverage { faults, guards, situations, .. } = &summary.coverage;
    for (what, counts) in [("Faults", faults), ("Guards", guards), ("Situations", situations)] {
        tell_coverage(what, counts)?;
    }
    summary
        .unchecked
        .iter()
        .try_for_each(|why| output::line(format_args!("NOT CHECKED: {why}")))?;
    let time = HumanDuration(Duration::from_millis(summary.virtual_millis));
    let ending = if summary.interrupted { "Interrupted after " } else { "" };
    output::line(format_args!(
        "{ending}{}, in {time} of virtual time. Digest {}.",
        totals(summary),
        summary.digest
    ))
}

fn tell_coverage(what: &str, counts: &BTreeMap<String, u64>) -> Result<(), Failure> {
    let (reached, missed): (Vec<_>, Vec<_>) = counts.iter().partition(|(_, count)| **count > 0);
    output::line(format_args!("{what}: {} of {} reached", reached.len(), counts.len()))?;
    output::wrapped("", reached.iter().map(|(name, count)| format!("{name} {count}")))?;
    output::wrapped("NEVER: ", missed.iter().map(|(name, _)| name.to_string()))?;
    output::line("")
}
