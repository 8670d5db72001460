//! The lines in which a root is compared with a kubelet's recording. The lab's tests use them too.

use std::collections::BTreeSet;

/// The allocatable memory of the recordings' machine, in KiB.
pub(crate) const THEIR_MEMORY: u64 = 24_629_988;
/// What makes `find` print a tree as it was recorded.
pub(crate) const FIND_FORMAT: &str =
    r"-printf '%y 0%m %U:%G %p' \( -type l -printf ' -> %l' -o -true \) -printf '\n'";
pub(crate) const OUR_RECORD: &str = "/mountright.json";
/// The kubelet's files that are not volumes.
pub(crate) const CONTAINER_FILES: [&str; 2] = ["/containers", "/etc-hosts"];

pub(crate) fn labelled(kind: &str, text: &str) -> Vec<String> {
    text.lines().map(|line| format!("{kind} {line}")).collect()
}

/// The path in a line of a tree, if that is of a regular file.
pub(crate) fn file_of(line: &str) -> Option<&str> {
    Some(line.strip_prefix("tree f ")?.rsplit_once(' ')?.1)
}

pub(crate) fn content(path: &str, bytes: &[u8]) -> String {
    format!("file {path}: '{}'", bytes.escape_ascii().to_string().replace("\\\"", "\""))
}

/// The lines that only one side has, each led by `case`.
pub(crate) fn differences(case: &str, theirs: &[String], ours: &[String]) -> Vec<String> {
    let (theirs, ours) = (normalised(theirs), normalised(ours));
    let show = |side, (line, _): &(String, _)| format!("{case}: only {side}: {line}");
    let missing = theirs.difference(&ours).map(|line| show("recorded", line));
    missing.chain(ours.difference(&theirs).map(|line| show("here", line))).collect()
}

/// Each line without its random names, and a count that keeps a line from hiding its twin.
fn normalised(lines: &[String]) -> BTreeSet<(String, usize)> {
    let mut set = BTreeSet::new();
    for line in lines {
        let line = without_ending(line, "..20", |c| c.is_ascii_digit() || c == '_' || c == '.');
        let mut line = without_ending(&line, "kube-api-access-", char::is_alphanumeric);
        if line.starts_with("tree b ") {
            // A device's mode and owner are those of its node in the machine's /dev.
            line = format!("tree b {}", line.rsplit_once(' ').unwrap().1);
        }
        (0..).find(|count| set.insert((line.clone(), *count)));
    }
    set
}

fn without_ending(line: &str, stem: &str, is_in_ending: fn(char) -> bool) -> String {
    let mut parts = line.split(stem);
    let start = parts.next().unwrap().to_owned();
    parts.fold(start, |line, part| line + stem + part.trim_start_matches(is_in_ending))
}
