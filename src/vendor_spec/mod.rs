//! Vendor-specific knowledge about NVIDIA, AMD and Intel GPUs: visibility variables, subdevices, chips, links between
//! GPUs, health checks, code compatibility and findings. Each vendor's module fills in one [`VendorSpec`].
//!
//! This code only reads snapshots and never accesses the machine, so it is compiled on every operating system.

mod amd;
pub mod architectures;
mod c_number;
mod commands;
pub mod health;
pub mod intel;
pub mod nvidia;
pub mod packages;
mod shared_memory;
mod spec;
mod verdict;

pub use shared_memory::RULES as SHARED_MEMORY_RULES;
pub use spec::{Assignments, Fabric, Listing, NodeAdvice, Subdevices, VendorSpec};
pub use verdict::{Judgement, Verdict};

use crate::backend;
use crate::model::{Hardware, Vendor};

/// Returns the vendor's specification, or `None` if gpuq supports the vendor only through OpenCL and Vulkan.
pub const fn of(vendor: Vendor) -> Option<&'static VendorSpec> {
    use Vendor::*;
    match vendor {
        Nvidia => Some(&nvidia::SPEC),
        Amd => Some(&amd::SPEC),
        Intel => Some(&intel::SPEC),
        Apple | Arm | Broadcom | Imagination | MooreThreads | Qualcomm | Other => None,
    }
}

pub fn all() -> impl Iterator<Item = &'static VendorSpec> + Clone {
    Vendor::all().filter_map(of)
}

pub fn subdevices(vendor: Vendor) -> Option<&'static Subdevices> {
    of(vendor)?.subdevices.as_ref()
}

// Checks at compile time that the vendor of every backend has both a `VendorSpec` and a `Hardware` entry.
const _: () = {
    let mut backends = backend::ALL;
    while let [spec, rest @ ..] = backends {
        if let Some(vendor) = spec.backend.0.vendor {
            assert!(of(vendor).is_some(), "add this backend's vendor to vendor_spec::of");
            assert!(Hardware::of(vendor).is_some(), "add this backend's vendor to Hardware::of");
        }
        backends = rest;
    }
};
