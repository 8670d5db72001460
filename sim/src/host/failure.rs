//! Why an effect fails, told apart as finely as the kernel does.

use mountright_model::ErrorKind;

/// An [`ErrorKind`] of the same name, or one of the errno values that the engine lumps together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    NotFound,
    Exists,
    NotEmpty,
    NotADirectory,
    Busy,
    NoSpace,
    Invalid,
    Changed,
    Refused,
    Unavailable,
    Uncertain,
    Other,
    /// `ELOOP`.
    Loop,
    /// `EISDIR`.
    IsADirectory,
    /// `EXDEV`.
    CrossDevice,
    /// `EROFS`.
    ReadOnly,
}

impl Failure {
    /// What the engine is told.
    pub(crate) fn kind(self) -> ErrorKind {
        match self {
            Self::NotFound => ErrorKind::NotFound,
            Self::Exists => ErrorKind::Exists,
            Self::NotEmpty => ErrorKind::NotEmpty,
            Self::NotADirectory | Self::Loop => ErrorKind::NotADirectory,
            Self::Busy => ErrorKind::Busy,
            Self::NoSpace => ErrorKind::NoSpace,
            Self::Invalid => ErrorKind::Invalid,
            Self::Changed => ErrorKind::Changed,
            Self::Refused => ErrorKind::Refused,
            Self::Unavailable => ErrorKind::Unavailable,
            Self::Uncertain => ErrorKind::Uncertain,
            Self::Other | Self::IsADirectory | Self::CrossDevice | Self::ReadOnly => {
                ErrorKind::Other
            }
        }
    }
}
