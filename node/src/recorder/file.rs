//! A recording on disk, which never outgrows its limit.

use std::fs::{self, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use mountright_engine::recording::{self, Line};

const MODE: u32 = 0o600;
/// More than any header.
const HEAD_BYTES: u64 = 4096;

pub(super) struct BoundedFile {
    path: PathBuf,
    limit: u64,
    /// With none, the path is claimed anew for the next line.
    claimed: Option<Claimed>,
}

struct Claimed {
    file: File,
    /// With no link in it, so that trimming replaces the file itself.
    path: PathBuf,
    length: u64,
    /// What must come before another line: the rest of the header, or the end of a cut line.
    owed: Vec<u8>,
}

impl BoundedFile {
    /// Refuses anything but a recording or an empty file. A full disk is left for `append` to meet.
    pub(super) fn open(path: &Path, limit: u64) -> io::Result<Self> {
        let claimed = match Claimed::new(path) {
            Err(it) if matches!(it.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => {
                None
            }
            claimed => Some(claimed?),
        };
        Ok(Self { path: std::path::absolute(path)?, limit, claimed })
    }

    /// After a failure, a line can be replayed only once a start or a checkpoint has been written.
    pub(super) fn append(&mut self, line: &[u8]) -> io::Result<()> {
        let size = line.len() as u64;
        if size + recording::header().len() as u64 >= self.limit / 2 {
            let limit = self.limit;
            let why = format!("a line of {size} bytes does not fit in half the limit of {limit}");
            return Err(io::Error::other(why));
        }
        let mut claimed = match self.claimed.take() {
            Some(claimed) if claimed.is_in_place() => claimed,
            Some(_) => return Err(io::Error::other("the file was moved or changed")),
            None => Claimed::new(&self.path)?,
        };
        if claimed.length + claimed.owed.len() as u64 + size > self.limit {
            let kept_history;
            (claimed, kept_history) = claimed.trim(self.limit / 2)?;
            if !kept_history && !Line::is_beginning(line) {
                return Err(io::Error::other("the newer half of the file had no checkpoint"));
            }
        }
        claimed.owed.extend(line);
        claimed.file.write_all(&claimed.owed)?;
        // With zeros for a header after a power cut, the next start would refuse the file.
        if claimed.length < recording::header().len() as u64 {
            claimed.file.sync_data()?;
        }
        claimed.length += std::mem::take(&mut claimed.owed).len() as u64;
        self.claimed = Some(claimed);
        Ok(())
    }
}

impl Claimed {
    fn new(path: &Path) -> io::Result<Self> {
        // Opening a device or a pipe may itself do something.
        if fs::metadata(path).is_ok_and(|it| !it.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let file = options().create(true).open(path)?;
        lock(&file)?;
        let (header, mut head) = (recording::header().into_bytes(), Vec::new());
        (&file).take(HEAD_BYTES).read_to_end(&mut head)?;
        let length = file.metadata()?.len();
        let owed = match header.strip_prefix(&head[..]) {
            Some(rest) => rest.to_vec(),
            None => {
                recording::check_header(&head).map_err(io::Error::other)?;
                let mut last = [0];
                file.read_exact_at(&mut last, length.saturating_sub(1))?;
                if last == *b"\n" { Vec::new() } else { b"\n".to_vec() }
            }
        };
        file.set_permissions(Permissions::from_mode(MODE))?;
        Ok(Self { file, path: fs::canonicalize(path)?, length, owed })
    }

    fn is_in_place(&self) -> bool {
        let (Ok(named), Ok(open)) = (fs::metadata(&self.path), self.file.metadata()) else {
            return false;
        };
        (named.dev(), named.ino(), named.len()) == (open.dev(), open.ino(), self.length)
    }

    /// Replaces the file with at most `keep` bytes of its end, from a line at which a replay can
    /// begin. Also returns whether there was such a line.
    fn trim(self, keep: u64) -> io::Result<(Self, bool)> {
        let draft = self.path.with_added_extension("trimming");
        // One may be left from a crash.
        let _ = fs::remove_file(&draft);
        let file = options().create_new(true).open(&draft)?;
        let trimmed = self.replace_with(file, &draft, keep);
        if trimmed.is_err() {
            let _ = fs::remove_file(&draft);
        }
        trimmed
    }

    fn replace_with(self, mut file: File, draft: &Path, keep: u64) -> io::Result<(Self, bool)> {
        let header = recording::header();
        let (mut tail, mut line) = (BufReader::new(&self.file), Vec::new());
        tail.seek(SeekFrom::Start((self.length + header.len() as u64).saturating_sub(keep)))?;
        tail.skip_until(b'\n')?;
        while tail.read_until(b'\n', &mut line)? > 0 && !Line::is_beginning(&line) {
            line.clear();
        }
        lock(&file)?;
        let length = io::copy(&mut header.as_bytes().chain(&line[..]).chain(tail), &mut file)?;
        // Or a power cut could leave an empty file in place of the whole recording.
        file.sync_data()?;
        fs::rename(draft, &self.path)?;
        let owed = if line.is_empty() { Vec::new() } else { self.owed };
        Ok((Self { file, path: self.path, length, owed }, !line.is_empty()))
    }
}

fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).append(true).mode(MODE);
    options
}

fn lock(file: &File) -> io::Result<()> {
    file.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => io::Error::other("another node is recording to it"),
        TryLockError::Error(error) => error,
    })
}
