//! [`Backend`] and the types that describe one. A backend is the kernel, or a library such as NVML or CUDA, from which
//! gpuq reads data about GPUs.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::vendor::Vendor;

/// The kind of a backend. The variants are ordered from the cheapest to query to the most expensive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// The operating system's device list, which needs no vendor library.
    Inventory,
    /// A vendor's management library, such as NVML, which describes GPUs but cannot run work on them.
    Management,
    /// A vendor's own compute runtime: CUDA, HIP or Level Zero.
    Native,
    /// A cross-vendor API (OpenCL or Vulkan), used for the GPUs that CUDA, HIP and Level Zero do not open.
    Fallback,
}

pub struct BackendInfo {
    /// The name used by `--backend` and in snapshots, such as `level-zero`.
    pub name: &'static str,
    /// Other names that `--backend` accepts for this backend.
    pub aliases: &'static [&'static str],
    /// The name used in messages, such as `Level Zero`.
    pub title: &'static str,
    pub role: Role,
    /// The vendor whose devices the backend lists, or `None` if it lists those of every vendor.
    pub vendor: Option<Vendor>,
    /// The word that describes the backend's version number in output: `driver` or `runtime`.
    pub version_kind: &'static str,
    /// The sort position of the backend's keys in a report. Position 0 is reserved for the vendor-independent keys,
    /// which come first.
    pub report_position: u8,
}

/// The kernel, or a library such as NVML or CUDA, from which gpuq reads data about GPUs.
#[derive(Clone, Copy)]
pub struct Backend(pub(crate) &'static BackendInfo);

impl Backend {
    /// Returns the name used by `--backend` and in snapshots, such as `level-zero`.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// Returns the name used in messages, such as `Level Zero`.
    pub fn title(self) -> &'static str {
        self.0.title
    }

    /// Returns the vendor whose devices this backend lists, or `None` if it lists those of every vendor.
    pub fn vendor(self) -> Option<Vendor> {
        self.0.vendor
    }

    /// Returns `true` if this backend can list the vendor's devices.
    pub(crate) fn covers(self, vendor: Vendor) -> bool {
        self.vendor().is_none_or(|own| own == vendor)
    }

    /// Returns `true` if this backend is a runtime that can run work on the devices it lists.
    pub(crate) fn computes(self) -> bool {
        matches!(self.role(), Role::Native | Role::Fallback)
    }

    /// Returns `driver` or `runtime`, depending on which of the two this backend's version number describes.
    pub(crate) fn version_kind(self) -> &'static str {
        self.0.version_kind
    }

    /// Returns the environment variable that overrides which library this backend loads, such as `GPUQ_CUDA_LIBRARY`.
    /// Returns `None` for the kernel backend, which loads no library.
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
