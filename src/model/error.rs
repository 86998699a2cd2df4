//! The error type of the library.

use std::fmt;

/// An error that prevented gpuq from completing an operation.
///
/// A failure of a vendor's driver or library is not an `Error`. It is recorded in the snapshot, as a
/// [`Missing`](crate::Missing) value or in a [`BackendReport`](crate::BackendReport).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The category of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The program did not call [`init`](crate::init) at the start of `main`, and did not set
    /// [`Survey::probe_program`](crate::Survey::probe_program).
    NotInitialized,
    /// The child process that queries a backend exited immediately, or could not be started, for example because the
    /// limit on processes was reached.
    ProbeDidNotStart,
    /// gpuq cannot examine GPUs on this operating system.
    UnsupportedSystem,
    /// The input does not contain a snapshot that this version of gpuq can read.
    BadSnapshot,
    /// A key name, a condition or a device selector is invalid.
    BadQuery,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error { kind, message: message.into() }
    }

    pub(crate) fn bad_snapshot(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::BadSnapshot, message)
    }

    pub(crate) fn bad_query(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::BadQuery, message)
    }

    /// Returns the category of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.message.fmt(f)
    }
}

impl std::error::Error for Error {}
