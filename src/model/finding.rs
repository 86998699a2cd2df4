//! What a diagnosis can find, and the macro that declares the kinds.

use super::host::Host;
use super::key::KeyInfo;

/// How much a finding matters, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// It explains something, and is probably meant.
    Note,
    /// The GPU works, but not as well as it could.
    Warning,
    /// It keeps a GPU from being used, or from being trusted with work.
    Fault,
}

impl Severity {
    /// As `gpuq doctor` has it.
    pub fn name(self) -> &'static str {
        match self {
            Severity::Note => "note",
            Severity::Warning => "warning",
            Severity::Fault => "fault",
        }
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct FindingKind {
    pub id: &'static str,
    pub severity: Severity,
    pub step: &'static str,
    /// The keys that it reads, beyond those that every survey has.
    pub reads: &'static [&'static KeyInfo],
}

/// Declares kinds of finding, and a list of them. A row gives the constant, the identifier that scripts rely on, the
/// severity, the step, and the keys that the finding reads.
macro_rules! findings {
    ($(#[$attribute:meta])* static $list:ident; $($constant:ident = ($id:literal, $severity:ident, $step:literal) $(reads [$($key:expr),*])?;)*) => {
        $(pub const $constant: &$crate::model::FindingKind = &$crate::model::FindingKind {
            id: $id,
            severity: $crate::model::Severity::$severity,
            step: $step,
            reads: &[$($($key.info()),*)?],
        };)*

        $(#[$attribute])*
        pub static $list: &[&$crate::model::FindingKind] = &[$($constant),*];
    };
}
pub(crate) use findings;

impl FindingKind {
    pub fn says(&'static self, summary: impl Into<String>) -> Finding {
        Finding { kind: self, summary: summary.into(), evidence: Vec::new(), remedy: None }
    }
}

/// One thing that a diagnosis found.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Finding {
    pub(crate) kind: &'static FindingKind,
    /// One line that makes sense alone.
    pub summary: String,
    /// What it rests on.
    pub evidence: Vec<String>,
    /// What to do about it, on the snapshot's own operating system.
    pub remedy: Option<String>,
}

impl Finding {
    /// The stable identifier, as in `no-driver`.
    pub fn id(&self) -> &'static str {
        self.kind.id
    }

    /// How much it matters.
    pub fn severity(&self) -> Severity {
        self.kind.severity
    }

    /// Where it stands on the way from the bus to the program: `pci`, `driver`, `node`, `library`, `init` or `mask`.
    /// What ails the card itself has `health`.
    pub fn step(&self) -> &'static str {
        self.kind.step
    }

    pub(crate) fn because(mut self, evidence: impl IntoIterator<Item = impl Into<String>>) -> Finding {
        self.evidence.extend(evidence.into_iter().map(Into::into));
        self
    }

    /// A remedy that holds on every system. One for the snapshot's own system can follow, and takes its place.
    pub(crate) fn remedy(self, remedy: impl Into<String>) -> Finding {
        Finding { remedy: Some(remedy.into()), ..self }
    }

    /// A remedy that names Linux's commands or files. It goes by the snapshot, wherever that is read.
    pub(crate) fn remedy_on_linux(self, host: &Host, remedy: impl Into<String>) -> Finding {
        if host.is_linux() { self.remedy(remedy) } else { self }
    }

    pub(crate) fn remedy_on_windows(self, host: &Host, remedy: impl Into<String>) -> Finding {
        if host.is_windows() { self.remedy(remedy) } else { self }
    }
}
