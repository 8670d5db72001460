//! Empty files that say when something happened.

use std::time::{Duration, SystemTime};

use mountright_model::{Mode, Outcome, Path};
use nix::fcntl::OFlag;

use super::fault::Result;
use super::files;
use super::resolve::{Anchors, unless_absent};

pub(super) fn renew(at: &Anchors, path: &Path) -> Result<()> {
    files::make_file(at, path, Mode(0o640))?;
    Ok(files::reopen(&at.open(path, OFlag::O_PATH)?)?.set_modified(SystemTime::now())?)
}

/// A stamp from the future counts by its distance too, or a clock that was set back could keep it
/// young for years.
pub(super) fn check_age(at: &Anchors, path: &Path, seconds: u32) -> Result<Outcome> {
    let Some(stamp) = unless_absent(at.open(path, OFlag::O_PATH))? else {
        return Ok(Outcome::Absent);
    };
    let stamped = std::fs::File::from(stamp).metadata()?.modified()?;
    let age = stamped.elapsed().unwrap_or_else(|ahead| ahead.duration());
    Ok(if age >= Duration::from_secs(seconds.into()) { Outcome::Done } else { Outcome::Different })
}

#[cfg(test)]
mod tests {
    use std::fs::File;

    use super::*;

    #[test]
    fn a_stamp_ages_until_it_is_renewed() {
        let root = tempfile::tempdir().unwrap();
        let (at, path) = (Anchors::new(File::open(&root).unwrap().into()), Path::root().join("s"));
        let age = || check_age(&at, &path, 1000).unwrap();
        assert_eq!(age(), Outcome::Absent);
        let (now, long) = (SystemTime::now(), Duration::from_secs(2000));
        for time in [now - long, now + long] {
            renew(&at, &path).unwrap();
            assert_eq!(age(), Outcome::Different);
            File::open(root.path().join("s")).unwrap().set_modified(time).unwrap();
            assert_eq!(age(), Outcome::Done);
        }
    }
}
