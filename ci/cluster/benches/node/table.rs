//! Samples, and the rows that compare them.

use std::fmt;
use std::time::Duration;

/// Measurements of one thing, in one unit.
#[derive(Default)]
pub(crate) struct Samples {
    values: Vec<f64>,
    unit: &'static str,
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// The peer takes at least this many times what we do.
    Better(f64),
    /// We take at most this many times what the peer does.
    Within(f64),
}

impl Samples {
    pub(crate) fn add_time(&mut self, time: Duration) {
        self.add(time.as_secs_f64() * 1000.0, "ms");
    }

    pub(crate) fn add_memory(&mut self, kibibytes: u64) {
        self.add(kibibytes as f64 / 1024.0, "MiB");
    }

    fn add(&mut self, value: f64, unit: &'static str) {
        self.values.insert(self.values.partition_point(|it| *it < value), value);
        self.unit = unit;
    }

    fn median(&self) -> f64 {
        self.values[self.values.len() / 2]
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = usize::from(self.median() < 100.0);
        write!(f, "{:.digits$} {}", self.median(), self.unit)?;
        match self.values[..] {
            [least, .., most] => write!(f, " ({least:.0}–{most:.0})"),
            _ => Ok(()),
        }
    }
}

/// Prints the medians, each with the range of its samples.
pub(crate) fn compare(work: &str, ours: &Samples, peer: &Samples, target: Target) {
    let share = ours.median() / peer.median();
    let (ratio, goal, is_met) = match target {
        Target::Better(times) => {
            (format!("{:.1}× less", 1.0 / share), format!("≥ {times}× less"), share * times <= 1.0)
        }
        Target::Within(times) => (format!("{share:.1}×"), format!("≤ {times}×"), share <= times),
    };
    row([work, &ours.to_string(), &peer.to_string(), &ratio, &goal], is_met);
}

pub(crate) fn row(cells: [&str; 5], is_met: bool) {
    println!("| {} | {} |", cells.join(" | "), if is_met { "met" } else { "**missed**" });
}
