//! The mount table, as `/proc/PID/mountinfo` gives it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use crate::shared_reading::SharedReading;

/// This process's table.
pub(crate) const OURS: &str = "/proc/self/mountinfo";

/// The table comes a page at a time, so a read can miss one mount while others change.
const MOST_REREADS: usize = 3;

/// All the mounts, as one pass over the table showed them.
type Reading = Result<Arc<[Mount]>, Arc<io::Error>>;

/// One line of the table. Options are left out, since they may hold a password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mount {
    pub(crate) id: u64,
    /// The mount that it is on.
    pub(crate) parent: u64,
    /// The filesystem's device number, as `major:minor`.
    pub(crate) device: OsString,
    /// Which directory of the filesystem is mounted.
    pub(crate) subtree: PathBuf,
    pub(crate) point: PathBuf,
    pub(crate) filesystem: OsString,
    pub(crate) source: PathBuf,
    /// The group of mounts with which it shares mounts and unmounts, if any.
    pub(crate) peer_group: Option<u64>,
}

impl Mount {
    /// Whether it shows what `other` does, or a part of that.
    pub(crate) fn is_view_of(&self, other: &Self) -> bool {
        self.device == other.device && self.subtree.starts_with(&other.subtree)
    }
}

/// The mounts in the table `file` that are `relevant`.
pub(crate) fn read(file: &Path, relevant: impl Fn(&Mount) -> bool) -> io::Result<Vec<Mount>> {
    read_until_steady(|| read_once(file), relevant)
        .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", file.display())))
}

/// The mounts at or below `path`. Only whole components match.
pub(crate) fn read_below(file: &Path, path: &Path) -> io::Result<Vec<Mount>> {
    read(file, |mount| mount.point.starts_with(path))
}

/// Our mounts at or below `path`, where another manager may be mounting without a pause. One that
/// it has just made or removed may be missing.
pub(crate) fn read_busy(path: &Path) -> io::Result<Vec<Mount>> {
    read_below(OURS.as_ref(), path).or_else(|_| {
        let all = parse(&fs::read(OURS)?)?;
        Ok(all.into_iter().filter(|mount| mount.point.starts_with(path)).collect())
    })
}

fn read_once(file: &Path) -> Reading {
    static SHARED: SharedReading<Reading> = SharedReading::new();
    let read = || Ok(parse(&fs::read(file)?)?.into());
    if file == Path::new(OURS) { SHARED.get(read) } else { read() }
}

fn read_until_steady(
    mut reading: impl FnMut() -> Reading,
    relevant: impl Fn(&Mount) -> bool,
) -> io::Result<Vec<Mount>> {
    // Other mounts come and go all the time on a busy node, and must not fail the read.
    let mut read = || -> io::Result<Vec<Mount>> {
        let all = reading().map_err(|error| io::Error::new(error.kind(), error))?;
        Ok(all.iter().filter(|mount| relevant(mount)).cloned().collect())
    };
    let mut last = read()?;
    for _ in 0..MOST_REREADS {
        let next = read()?;
        if next == last {
            return Ok(next);
        }
        last = next;
    }
    Err(io::Error::other("it kept changing while it was read"))
}

fn parse(table: &[u8]) -> io::Result<Vec<Mount>> {
    let lines = table.split(|byte| *byte == b'\n').zip(1..).filter(|(line, _)| !line.is_empty());
    let malformed = |number| io::Error::other(format!("line {number} is malformed"));
    lines.map(|(line, number)| parse_line(line).ok_or_else(|| malformed(number))).collect()
}

fn parse_line(line: &[u8]) -> Option<Mount> {
    // An empty source is an empty field, so spaces are not run together.
    let fields: Vec<&[u8]> = line.split(|byte| *byte == b' ').collect();
    let [id, parent, device, subtree, point, _flags, rest @ ..] = &fields[..] else { return None };
    let separator = rest.iter().position(|field| *field == b"-")?;
    let [filesystem, source, _options, ..] = &rest[separator + 1..] else { return None };
    let number = |field| str::from_utf8(field).ok()?.parse::<u64>().ok();
    let shared = rest[..separator].iter().find_map(|field| field.strip_prefix(b"shared:"));
    Some(Mount {
        id: number(id)?,
        parent: number(parent)?,
        device: unescape(device),
        subtree: unescape(subtree).into(),
        point: unescape(point).into(),
        filesystem: unescape(filesystem),
        source: unescape(source).into(),
        peer_group: shared.and_then(number),
    })
}

/// Decodes the `\ooo` by which the kernel spells a space, a tab, a newline or a backslash.
fn unescape(mut field: &[u8]) -> OsString {
    let mut bytes = Vec::with_capacity(field.len());
    loop {
        let (byte, rest) = match field {
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', rest @ ..] => {
                ((high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0'), rest)
            }
            [byte, rest @ ..] => (*byte, rest),
            [] => return OsString::from_vec(bytes),
        };
        bytes.push(byte);
        field = rest;
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn line(id: u64, point: &str) -> String {
        format!("{id} 1 0:50 / {point} rw,relatime shared:35 - tmpfs tmpfs rw,size=16k\n")
    }

    /// Reads the mounts under `/pods` from successive `tables`, and counts the reads.
    fn read_from(tables: &[String]) -> (io::Result<Vec<u64>>, usize) {
        let mut unread = tables.iter();
        let next = || Ok(parse(unread.next().unwrap().as_bytes())?.into());
        let mounts = read_until_steady(next, |mount| mount.point.starts_with("/pods"));
        let ids = mounts.map(|mounts| mounts.iter().map(|mount| mount.id).collect());
        (ids, tables.len() - unread.len())
    }

    #[test]
    fn octal_escapes_are_decoded_once() {
        let mounts = parse(line(7, r"/a\040b\011\012\134040\9").as_bytes()).unwrap();
        assert_eq!(mounts[0].point, Path::new("/a b\t\n\\040\\9"));
    }

    #[test]
    fn optional_fields_may_be_absent_and_the_source_empty() {
        let mounts = parse(b"7 1 8:1 /sub /a rw - tmpfs  rw\n").unwrap();
        assert_eq!((&*mounts[0].subtree, &*mounts[0].source), (Path::new("/sub"), Path::new("")));
    }

    #[test]
    fn empty_lines_are_skipped() {
        let table = format!("\n{}\n\n{}", line(1, "/a"), line(2, "/b"));
        assert_eq!(parse(table.as_bytes()).unwrap().len(), 2);
    }

    #[test]
    fn one_bad_line_fails_the_whole_read_without_being_quoted() {
        for bad in ["9 1 0:5 / /x rw", "9 1 0:5 / /x pass=a - cifs", "x 1 0:5 / /x rw - a b c"] {
            let (result, _) = read_from(&[format!("{}{bad}\n", line(1, "/pods/a"))]);
            assert_eq!(result.unwrap_err().to_string(), "line 2 is malformed");
        }
    }

    #[test]
    fn only_whole_components_match() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        for (point, id) in ["/pods/a", "/pods/ab", "/pods/a/x", "/pods"].iter().zip(1..) {
            file.write_all(line(id, point).as_bytes()).unwrap();
        }
        let mounts = read_below(file.path(), Path::new("/pods/a")).unwrap();
        assert_eq!(mounts.iter().map(|mount| mount.id).collect::<Vec<_>>(), [1, 3]);
    }

    #[test]
    fn the_table_is_reread_until_two_reads_agree_and_at_most_three_times() {
        let (result, reads) = read_from(&[1, 2, 3, 3, 9].map(|id| line(id, "/pods/a")));
        assert_eq!((result.unwrap(), reads), (vec![3], 4));
        let (result, reads) = read_from(&[1, 2, 3, 4, 4].map(|id| line(id, "/pods/a")));
        assert_eq!((result.is_err(), reads), (true, 4));
    }

    #[test]
    fn changes_elsewhere_cause_no_rereading() {
        let (result, reads) =
            read_from(&[2, 3, 4].map(|id| line(1, "/pods/a") + &line(id, "/run")));
        assert_eq!((result.unwrap(), reads), (vec![1], 2));
    }
}
