//! [`Missing`], the reason why a key has no value. Code should test the kind and the error code, never the message, so
//! that messages can be reworded.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A value, or the reason why the value is missing.
pub(crate) type Reading<T> = Result<T, Missing>;

/// The reason why a key has no value.
///
/// Use [`kind`](Self::kind) to handle the reason in code, and [`Display`](fmt::Display) to show it to a user. The
/// wording of the message may change between releases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Missing {
    kind: MissingKind,
    /// Whether `kind` was inferred from the message, because an older gpuq saved the snapshot without a kind. An
    /// inferred kind is omitted if the snapshot is saved again.
    is_inferred: bool,
    message: Box<str>,
    /// The call that failed, and its error code.
    failed_call: Option<Box<(String, i64)>>,
}

/// The machine-readable fields of a [`Missing`]. They accompany its message in a snapshot, and in the data that a
/// backend's child process sends to the parent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    pub kind: MissingKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<i64>,
}

/// The category of a [`Missing`] reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum MissingKind {
    /// The key does not apply to the device. For example, an AMD GPU has no CUDA keys.
    NotApplicable,
    /// None of the backends that responded reports the key.
    NotReported,
    /// The survey did not request the key, or skipped the backend that reports it.
    NotAsked,
    /// The GPU is suspended, and gpuq did not wake it.
    Asleep,
    /// The installed library or driver does not provide the function that reads the key.
    Unsupported,
    /// A call to the vendor's library returned an error.
    CallFailed,
    /// The backend crashed or hung before it read the key.
    Interrupted,
    /// The user does not have permission to read the value.
    Denied,
    /// Any other reason, such as an unreadable file or an unreliable value. The message gives the details.
    #[serde(other)]
    Other,
}

impl Missing {
    /// Returns the category of this reason.
    pub fn kind(&self) -> MissingKind {
        self.kind
    }

    /// Returns a short form of the message. For a failed call this is the description of the error code, such as `not
    /// supported`, if there is one. Otherwise it is the whole message.
    pub fn brief(&self) -> &str {
        let meaning = || Some(self.message.strip_suffix(')')?.rsplit_once(" (")?.1);
        match self.kind {
            MissingKind::CallFailed => meaning().unwrap_or(&self.message),
            _ => &self.message,
        }
    }

    /// Returns the name and error code of the call that failed, if a failed call is the reason.
    pub(crate) fn failed_call(&self) -> Option<(&str, i64)> {
        self.failed_call.as_deref().map(|(call, code)| (call.as_str(), *code))
    }

    pub(crate) fn code(&self) -> Option<i64> {
        self.failed_call().map(|(_, code)| code)
    }

    pub(crate) fn new(kind: MissingKind, message: impl Into<Box<str>>) -> Missing {
        Missing { kind, is_inferred: false, message: message.into(), failed_call: None }
    }

    pub(crate) fn with_cause(Cause { kind, call, code }: Cause, message: impl Into<Box<str>>) -> Missing {
        Missing { failed_call: call.zip(code).map(Box::new), ..Missing::new(kind, message) }
    }

    /// Returns the same reason, with an explanation for the user placed before its message.
    pub(crate) fn explained(self, meaning: &str) -> Missing {
        Missing { message: format!("{meaning}: {}", self.message).into(), ..self }
    }

    pub(crate) fn inferred(cause: Cause, message: &str) -> Missing {
        Missing { is_inferred: true, ..Missing::with_cause(cause, message) }
    }

    pub(crate) fn cause(&self) -> Cause {
        let (call, code) = self.failed_call.as_deref().cloned().unzip();
        Cause { kind: self.kind, call, code }
    }

    pub(crate) fn is_inferred(&self) -> bool {
        self.is_inferred
    }

    pub(crate) fn not_applicable() -> Missing {
        Missing::new(MissingKind::NotApplicable, "it does not apply to this GPU")
    }

    pub(crate) fn not_reported() -> Missing {
        Missing::new(MissingKind::NotReported, "no backend reports it")
    }

    pub(crate) fn not_on_windows() -> Missing {
        Missing::new(MissingKind::NotReported, "no backend reports it on Windows")
    }

    pub(crate) fn needs_active() -> Missing {
        Missing::new(MissingKind::NotAsked, "needs --active")
    }

    pub(crate) fn needs_samples() -> Missing {
        Missing::new(MissingKind::NotAsked, "needs two samples: name the key, or run gpuq status")
    }

    pub(crate) fn denied(subject: &str) -> Missing {
        Missing::new(MissingKind::Denied, format!("{subject} needs root"))
    }

    pub(crate) fn not_asked(subject: &str) -> Missing {
        Missing::new(MissingKind::NotAsked, format!("{subject} was not asked"))
    }

    pub(crate) fn asleep() -> Missing {
        Missing::new(MissingKind::Asleep, "the GPU is suspended, and asking would wake it")
    }

    pub(crate) fn unsupported(message: impl Into<Box<str>>) -> Missing {
        Missing::new(MissingKind::Unsupported, message)
    }

    pub(crate) fn library_lacks(function: &str) -> Missing {
        Missing::unsupported(format!("the library lacks {function}"))
    }

    pub(crate) fn driver_lacks(extension: &str) -> Missing {
        Missing::unsupported(format!("the driver lacks {extension}"))
    }

    pub(crate) fn call_failed(call: &str, code: i64, meaning: Option<&str>) -> Missing {
        // Large codes are Level Zero's, which are documented in hexadecimal.
        let shown = if code > 0xffff { format!("{code:#x}") } else { code.to_string() };
        let meaning = meaning.map_or(String::new(), |meaning| format!(" ({meaning})"));
        let cause = Cause { kind: MissingKind::CallFailed, call: Some(call.into()), code: Some(code) };
        Missing::with_cause(cause, format!("{call} returned {shown}{meaning}"))
    }

    pub(crate) fn impossible(value: impl fmt::Display) -> Missing {
        Missing::other(format!("the driver reports {value}, which is impossible"))
    }

    /// Creates a reason of the kind `Other`. Use this when the reason is only shown to the user, and no code needs to
    /// test for it.
    pub(crate) fn other(message: impl Into<Box<str>>) -> Missing {
        Missing::new(MissingKind::Other, message)
    }
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.message.fmt(f)
    }
}

impl std::error::Error for Missing {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_failed_call_is_shortened() {
        let failed = Missing::call_failed("zesInit", 0x7800_0003, Some("unsupported feature"));
        assert_eq!(failed.to_string(), "zesInit returned 0x78000003 (unsupported feature)");
        assert_eq!(failed.brief(), "unsupported feature");
        assert_eq!(Missing::call_failed("cuInit", 7, None).brief(), "cuInit returned 7");
        assert_eq!(Missing::other("one tile (mask)").brief(), "one tile (mask)");
    }
}
