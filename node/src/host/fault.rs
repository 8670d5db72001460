//! An effect's failure, on its way to becoming the model's [`Error`].

use std::fmt::Display;
use std::io;

use mountright_model::{Error, ErrorKind, InvalidName};
use nix::errno::Errno;

pub(super) type Result<T, E = Fault> = std::result::Result<T, E>;

/// Why an effect failed. The engine adds which effect it was, and on which path.
#[derive(Debug, PartialEq)]
pub(super) enum Fault {
    Os(Errno),
    Explained(Error),
}

impl Fault {
    pub(super) fn new(kind: ErrorKind, detail: impl Display) -> Self {
        Self::Explained(Error::new(kind, &detail.to_string()))
    }

    pub(super) fn other(detail: impl Display) -> Self {
        Self::new(ErrorKind::Other, detail)
    }

    /// The same failure, saying what it concerns.
    pub(super) fn about(self, subject: impl Display) -> Self {
        let error = Error::from(self);
        Self::new(error.kind(), format_args!("{subject}: {error}"))
    }
}

const KINDS: [(Errno, ErrorKind); 8] = [
    (Errno::ENOENT, ErrorKind::NotFound),
    (Errno::EEXIST, ErrorKind::Exists),
    (Errno::ENOTEMPTY, ErrorKind::NotEmpty),
    (Errno::ENOTDIR, ErrorKind::NotADirectory),
    (Errno::EBUSY, ErrorKind::Busy),
    (Errno::ENOSPC, ErrorKind::NoSpace),
    (Errno::EDQUOT, ErrorKind::NoSpace),
    (Errno::EINVAL, ErrorKind::Invalid),
];

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Explained(error) => error,
            Fault::Os(Errno::ELOOP) => Self::new(
                ErrorKind::NotADirectory,
                "a symbolic link that cannot be followed is in the way",
            ),
            Fault::Os(errno) => {
                let known = KINDS.iter().find(|(known, _)| *known == errno);
                Self::new(known.map_or(ErrorKind::Other, |(_, kind)| *kind), errno.desc())
            }
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Explained(error)
    }
}

impl From<Errno> for Fault {
    fn from(errno: Errno) -> Self {
        Self::Os(errno)
    }
}

impl From<rustix::io::Errno> for Fault {
    fn from(errno: rustix::io::Errno) -> Self {
        Self::Os(Errno::from_raw(errno.raw_os_error()))
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        error.raw_os_error().map_or_else(|| Self::other(error), |raw| Errno::from_raw(raw).into())
    }
}

impl From<InvalidName> for Fault {
    fn from(error: InvalidName) -> Self {
        Self::other(error)
    }
}
