//! Laying out text for people.

/// "1 pod", or "2 pods".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The lines of a table of things, each with the truth and the engine's belief about it.
pub(crate) fn truth_and_belief(rows: impl IntoIterator<Item = [String; 3]>) -> Vec<String> {
    let header = ["", "in truth", "to the engine"].map(String::from);
    let rows = Vec::from_iter([header].into_iter().chain(rows));
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let (first, second) = (width(0), width(1));
    let line = |[thing, truth, belief]: &[String; 3]| {
        format!("{thing:first$}   {truth:second$}   {belief}")
    };
    rows.iter().map(line).collect()
}
