//! What a source of facts is called, and what part it plays. Users know a source as a backend.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::vendor::Vendor;

/// From the cheapest to ask to the costliest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// The system's own list of devices, which needs no vendor's library.
    Inventory,
    /// A vendor's library that describes its cards, and runs no work.
    Management,
    /// A vendor's own compute runtime.
    Native,
    /// A compute runtime of many vendors, for the GPUs that no native one opens.
    Fallback,
}

pub struct BackendInfo {
    /// As `--backend` and a snapshot have it.
    pub name: &'static str,
    /// What else `--backend` takes for it.
    pub aliases: &'static [&'static str],
    /// As it is called in a sentence.
    pub title: &'static str,
    pub role: Role,
    /// The one vendor whose devices it lists, if there is one.
    pub vendor: Option<Vendor>,
    /// What the version that it reports belongs to: `driver` or `runtime`.
    pub versioned: &'static str,
    /// Where its keys stand in a report. The common keys are at 0.
    pub report_position: u8,
}

/// One source of facts: the kernel, or a vendor's library.
#[derive(Clone, Copy)]
pub struct Backend(pub(crate) &'static BackendInfo);

impl Backend {
    /// As `--backend` and a snapshot have it: `level-zero`.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// As it is called in a sentence: `Level Zero`.
    pub fn title(self) -> &'static str {
        self.0.title
    }

    /// The one vendor whose devices it lists, if there is one.
    pub fn vendor(self) -> Option<Vendor> {
        self.0.vendor
    }

    /// Whether it can list this vendor's devices.
    pub(crate) fn covers(self, vendor: Vendor) -> bool {
        self.vendor().is_none_or(|own| own == vendor)
    }

    /// Whether a device that it lists can run work.
    pub(crate) fn computes(self) -> bool {
        matches!(self.role(), Role::Native | Role::Fallback)
    }

    /// What the version that it reports belongs to: `driver` or `runtime`.
    pub(crate) fn versioned(self) -> &'static str {
        self.0.versioned
    }

    /// The variable that names the one library to load for it. The kernel has none.
    pub(crate) fn library_variable(self) -> Option<String> {
        let name = self.name().to_uppercase().replace('-', "_");
        (self.role() != Role::Inventory).then(|| format!("GPUQ_{name}_LIBRARY"))
    }

    pub(crate) fn role(self) -> Role {
        self.0.role
    }
}

impl PartialEq for Backend {
    fn eq(&self, other: &Backend) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Backend {}

impl Hash for Backend {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.name().fmt(f)
    }
}

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
