//! What replaying a recording comes to.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use super::names::printable;
use crate::text::count;

/// What was replayed, and where the engine first did something else.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Playback {
    /// The releases that recorded it.
    pub releases: BTreeSet<String>,
    /// The number of the last line that was read. The header is line 1.
    pub lines: usize,
    /// How many runs began.
    pub starts: usize,
    /// How many of those followed a run that did not stop in good order.
    pub kills: usize,
    /// How many inputs gave the same commands.
    pub inputs: usize,
    /// How many commands were the same.
    pub commands: usize,
    /// How many effects were the same.
    pub effects: usize,
    /// The lines at which the engine's state was taken from a checkpoint.
    pub resumed_at: Vec<usize>,
    /// The lines that a crash or a full disk cut short.
    pub cut_lines: Vec<usize>,
    /// Where the node could not record.
    pub gaps: Vec<Lapse>,
    /// The lines that this engine cannot read. All up to the next start or checkpoint is skipped.
    pub unfit: Vec<Lapse>,
    /// The first difference, at which the replay ended.
    pub difference: Option<Difference>,
}

/// The beginning of a stretch that could not be replayed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Lapse {
    /// The line's number.
    pub line: usize,
    /// Why not.
    pub cause: String,
}

/// What the engine did when it was recorded, and what it does now.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The line's number.
    pub line: usize,
    /// When that was written, in UTC.
    pub time: String,
    /// What was going on.
    pub situation: String,
    /// What it did.
    pub recorded: String,
    /// What it does.
    pub replayed: String,
    /// The values that differ, if those two read the same.
    pub detail: Option<String>,
}

impl Playback {
    /// Whether all that was recorded was replayed, with no difference.
    pub fn passed(&self) -> bool {
        self.difference.is_none() && self.unfit.is_empty()
    }

    pub(crate) fn counts(&self) -> String {
        let kills =
            if self.kills > 0 { format!(" ({} after a kill)", self.kills) } else { String::new() };
        format!(
            "{}{kills}, {}, {}, {}",
            count(self.starts, "start"),
            count(self.inputs, "input"),
            count(self.commands, "command"),
            count(self.effects, "effect"),
        )
    }
}

impl fmt::Display for Playback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut notes = Vec::new();
        let resumed = "is a checkpoint, from which the replay takes the engine's state";
        notes.extend(self.resumed_at.iter().map(|line| (*line, resumed.to_owned())));
        notes.extend(self.cut_lines.iter().map(|line| (*line, "was cut short".to_owned())));
        notes.extend(self.gaps.iter().map(|it| (it.line, format!("marks a gap: {}", it.cause))));
        let unfit = "does not fit this engine, and is skipped with what rests on it";
        notes.extend(self.unfit.iter().map(|it| (it.line, format!("{unfit}: {}", it.cause))));
        notes.sort();
        for (line, note) in notes {
            writeln!(f, "Line {line} {}.", printable(&note))?;
        }
        let others = self.releases.iter().filter(|it| *it != env!("CARGO_PKG_VERSION"));
        for release in others {
            writeln!(f, "Release {} recorded it, or a part of it.", printable(release))?;
        }
        let counts = self.counts();
        match &self.difference {
            None if self.passed() => writeln!(f, "No difference in {counts}."),
            None => writeln!(f, "NOT CONFIRMED: only {counts} could be compared."),
            Some(difference) => write!(f, "The same for {counts}.\n\n{difference}"),
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { line, time, situation, recorded, replayed, detail } = self;
        writeln!(f, "FIRST DIFFERENCE at line {line} ({time}), {}:", printable(situation))?;
        writeln!(f, "    recorded: {}", printable(recorded))?;
        writeln!(f, "    replayed: {}", printable(replayed))?;
        detail.iter().try_for_each(|detail| writeln!(f, "    {}", printable(detail)))
    }
}
