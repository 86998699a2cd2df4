//! [`Finding`], which is one result of a diagnosis, and the macro that declares the kinds of finding.

use super::host::Host;
use super::key::KeyInfo;

/// The severity of a [`Finding`]. The variants are ordered from the least to the most severe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// Information about a state that is probably intentional.
    Note,
    /// The GPU works, but not as well as it could.
    Warning,
    /// The GPU cannot be used, or should not be trusted with work.
    Fault,
}

impl Severity {
    /// Returns the name that `gpuq doctor` prints, such as `warning`.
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
    /// The keys that the code for this finding reads, other than those that every survey collects. A survey that may
    /// report the finding requests these keys.
    pub reads: &'static [&'static KeyInfo],
}

/// Declares a constant for each kind of finding, and a static list of them all. Each row gives the constant's name, the
/// stable identifier that scripts rely on, the severity, the diagnosis step, and the keys that the finding reads.
macro_rules! findings {
    ($(#[$attribute:meta])* static $list:ident;
     $($constant:ident = ($id:literal, $severity:ident, $step:literal) $(reads [$($key:expr),*])?;)*) => {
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

/// A problem or observation that a diagnosis reports.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Finding {
    pub(crate) kind: &'static FindingKind,
    /// A self-contained description of the finding, in one line.
    pub summary: String,
    /// The observations that support the finding.
    pub evidence: Vec<String>,
    /// The suggested fix, for the operating system on which the snapshot was taken.
    pub remedy: Option<String>,
}

impl Finding {
    /// Returns the stable identifier of the finding, such as `no-driver`.
    pub fn id(&self) -> &'static str {
        self.kind.id
    }

    /// Returns the severity of the finding.
    pub fn severity(&self) -> Severity {
        self.kind.severity
    }

    /// Returns the step of the diagnosis that the finding belongs to.
    ///
    /// A diagnosis checks each layer from the hardware up to the application. The steps are `pci`, `driver`, `node`
    /// (device nodes in `/dev`), `library`, `init` (the runtime's initialization) and `mask` (visibility variables such
    /// as `CUDA_VISIBLE_DEVICES`). A health problem of the GPU itself has the step `health`.
    pub fn step(&self) -> &'static str {
        self.kind.step
    }

    pub(crate) fn because(mut self, evidence: impl IntoIterator<Item = impl Into<String>>) -> Finding {
        self.evidence.extend(evidence.into_iter().map(Into::into));
        self
    }

    /// Sets the remedy for all operating systems. A later call to `remedy_on_linux` or `remedy_on_windows` replaces it
    /// for that system.
    pub(crate) fn remedy(self, remedy: impl Into<String>) -> Finding {
        Finding { remedy: Some(remedy.into()), ..self }
    }

    /// Sets the remedy if the snapshot was taken on Linux, regardless of the system on which gpuq is now running.
    pub(crate) fn remedy_on_linux(self, host: &Host, remedy: impl Into<String>) -> Finding {
        if host.is_linux() { self.remedy(remedy) } else { self }
    }

    pub(crate) fn remedy_on_windows(self, host: &Host, remedy: impl Into<String>) -> Finding {
        if host.is_windows() { self.remedy(remedy) } else { self }
    }
}
