//! Writing results to stdout.

use std::fmt::Display;
use std::io::{self, Write};

use crate::Failure;

/// Prints a line. A reader that has gone, as `head` does, is no failure, and leaves the exit code
/// to the result.
pub(crate) fn line(text: impl Display) -> Result<(), Failure> {
    match writeln!(io::stdout(), "{text}") {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("stdout: {cause}").into())
        }
        _ => Ok(()),
    }
}

pub(crate) fn json(value: &serde_json::Value) -> Result<(), Failure> {
    line(format_args!("{value:#}"))
}

/// Prints rows with their columns lined up.
pub(crate) fn table<const N: usize>(
    header: [&str; N],
    rows: Vec<[String; N]>,
) -> Result<(), Failure> {
    let rows: Vec<_> = [header.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].len()).max().unwrap_or(0));
    rows.iter().try_for_each(|row| {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        line(cells.join("  ").trim_end())
    })
}

/// Prints `items`, if there are any, after `lead` as an indented paragraph.
pub(crate) fn wrapped(lead: &str, items: impl Iterator<Item = String>) -> Result<(), Failure> {
    const WIDTH: usize = 96;
    let mut lines = Vec::<String>::new();
    for item in items {
        match lines.last_mut() {
            Some(last) if last.len() + item.len() < WIDTH => *last += &format!(", {item}"),
            Some(last) => {
                last.push(',');
                lines.push(format!("    {item}"));
            }
            None => lines.push(format!("    {lead}{item}")),
        }
    }
    lines.iter().try_for_each(line)
}
