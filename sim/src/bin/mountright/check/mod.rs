//! `mountright check`.

mod printer;
mod search;
mod threads;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use mountright_sim::{Profile, Report, Tier, World};

use self::printer::Printer;
use self::search::{File, search};
use crate::either::{AnyGuard, AnyWorld};
use crate::progress::Progress;
use crate::{Exit, Failure, files};

const WHAT_A_LEAD_IS: &str = "This is our engine with the guards that the kubelet lacks switched off, and not the kubelet. \
So each finding is a lead. It is marked if that gap was seen to do harm on a real kubelet.";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Built-in worlds or world files [default: the quick worlds]
    #[arg(value_name = "WORLD")]
    worlds: Vec<PathBuf>,
    /// Check the pods in this manifest file or folder; `-` is standard input
    #[arg(short = 'f', long = "filename", value_name = "MANIFESTS")]
    manifests: Vec<PathBuf>,
    /// Switch this guard off, to see the race that it prevents (`mountright guards` lists them)
    #[arg(long, value_name = "GUARD", value_parser = AnyGuard::parser(), hide_possible_values = true)]
    without: Vec<AnyGuard>,
    /// Switch off the guards that the kubelet lacks, and report every race that follows as a lead
    #[arg(long, value_name = "PROFILE", value_parser = PossibleValuesParser::new(["kubelet"]).try_map(|it| it.parse::<Profile>()))]
    profile: Option<Profile>,
    /// Search the deep worlds too, which takes minutes and gigabytes
    #[arg(long)]
    deep: bool,
    /// Search this many worlds at a time [default: the number of cores, at most 4, or 2 with --deep]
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

/// What to search, and what is said of the manifests or the node behind it.
#[derive(Default)]
struct Agenda {
    worlds: Vec<AnyWorld>,
    notes: Vec<String>,
    unchecked: Vec<String>,
}

impl Agenda {
    fn add_groups(&mut self, worlds: Vec<World>, notes: Vec<String>, unchecked: Vec<String>) {
        self.notes.extend(notes);
        self.notes
            .extend(worlds.iter().map(|it| format!("{} stands for {}", it.name(), it.about())));
        self.worlds.extend(worlds.into_iter().map(AnyWorld::Node));
        self.unchecked.extend(unchecked);
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let began = Instant::now();
    let agenda = agenda(arguments)?;
    let mut printer = Printer::new(arguments, &agenda);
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
        let world = files::read_any_world(name)?;
        match if let AnyWorld::Node(world) = &world { world.split() } else { None } {
            Some(split) => agenda.add_groups(split.worlds, split.notes, split.unchecked),
            None => agenda.worlds.push(world),
        }
    }
    if !arguments.manifests.is_empty() {
        let found = files::read_manifests(&arguments.manifests)?;
        let harsher = arguments.profile.map(|_| found.harsher_worlds());
        agenda.add_groups(found.worlds, found.notes, found.unchecked);
        agenda.worlds.extend(harsher.into_iter().flatten().map(AnyWorld::Node));
    } else if agenda.worlds.is_empty() {
        agenda.worlds = built_in(arguments, Tier::Quick);
        // The first story is the one told, so each guard's own world leads.
        let mut shown = AnyGuard::all();
        shown.retain(|(guard, ..)| arguments.without.contains(guard));
        agenda.worlds.sort_by_key(|world| shown.iter().all(|(_, name, _)| *name != world.name()));
    }
    if arguments.deep {
        let mut unasked = built_in(arguments, Tier::Deep);
        unasked.retain(|it| !agenda.worlds.contains(it));
        agenda.worlds.extend(unasked);
    }
    agenda.notes.extend(arguments.profile.map(|_| WHAT_A_LEAD_IS.to_owned()));
    Ok(agenda)
}

/// A profile is of a kubelet, which provisions nothing.
fn built_in(arguments: &Arguments, tier: Tier) -> Vec<AnyWorld> {
    let all = AnyWorld::all_built_in().into_iter().filter(|it| it.0 == tier).map(|it| it.1);
    all.filter(|it| arguments.profile.is_none() || matches!(it, AnyWorld::Node(_))).collect()
}

/// Searches on several threads, and hands over the reports in the order of the worlds.
fn search_all(
    arguments: &Arguments,
    worlds: &[AnyWorld],
    progress: &Progress,
    mut take: impl FnMut(&AnyWorld, Report<File>) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let usual = if arguments.deep { threads::for_deep_worlds } else { threads::for_quick_worlds };
    let threads = arguments.threads.map_or_else(usual, NonZeroUsize::get).min(worlds.len());
    let (began, next) = (Instant::now(), AtomicUsize::new(0));
    let (sender, receiver) = mpsc::channel();
    let work = |sender: mpsc::Sender<(usize, Report<File>)>| {
        loop {
            let at = next.fetch_add(1, Ordering::Relaxed);
            let Some(world) = worlds.get(at) else { return };
            let report = progress
                .during(world.name(), |show| search(arguments, world, began.elapsed(), show));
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
