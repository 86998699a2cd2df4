//! The PCI IDs and Linux driver names by which gpuq recognizes the devices of NVIDIA, AMD and Intel.

use super::vendor::{self, Vendor};

/// The PCI identity and the Linux kernel drivers of one vendor's devices.
pub struct Hardware {
    pub pci_id: u32,
    /// The Linux drivers that support compute on the vendor's PCI GPUs, with the most likely one first.
    pub gpu_drivers: &'static [&'static str],
    pub npu_drivers: &'static [&'static str],
    /// Whether the vendor's devices in the PCI class "processing accelerator" are GPUs.
    pub accelerators_are_gpus: bool,
    /// The PCI device IDs of the vendor's display controllers that cannot run compute work.
    pub display_only_ids: &'static [u32],
    /// The vendor's term for one compute unit.
    pub compute_unit: &'static str,
}

pub const NVIDIA: Hardware = Hardware {
    pci_id: vendor::NVIDIA,
    gpu_drivers: &["nvidia"],
    npu_drivers: &[],
    accelerators_are_gpus: true,
    display_only_ids: &[],
    compute_unit: "SM",
};

pub const AMD: Hardware = Hardware {
    pci_id: vendor::AMD,
    gpu_drivers: &["amdgpu"],
    npu_drivers: &[],
    accelerators_are_gpus: true,
    // Old servers use ATI's ES1000 and Rage XL for their console.
    display_only_ids: &[0x515e, 0x4752],
    compute_unit: "CU",
};

pub const INTEL: Hardware = Hardware {
    pci_id: vendor::INTEL,
    gpu_drivers: &["xe", "i915"],
    npu_drivers: &["intel_vpu"],
    accelerators_are_gpus: false,
    display_only_ids: &[],
    compute_unit: "Xe-core",
};

impl Hardware {
    /// Returns the vendor's hardware description, or `None` if gpuq supports its GPUs only through OpenCL and Vulkan.
    pub const fn of(vendor: Vendor) -> Option<&'static Hardware> {
        use Vendor::*;
        match vendor {
            Nvidia => Some(&NVIDIA),
            Amd => Some(&AMD),
            Intel => Some(&INTEL),
            Apple | Arm | Broadcom | Imagination | MooreThreads | Qualcomm | Other => None,
        }
    }

    pub fn all() -> impl Iterator<Item = &'static Hardware> {
        Vendor::all().filter_map(Hardware::of)
    }

    pub fn with_pci_id(id: u32) -> Option<&'static Hardware> {
        Hardware::all().find(|hardware| hardware.pci_id == id)
    }
}
