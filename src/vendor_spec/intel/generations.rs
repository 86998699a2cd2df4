//! Classifies an Intel GPU by its PCI device ID, without a runtime: whether it is integrated, and whether it is too old
//! for Level Zero.

use crate::backend::kernel::{ADDRESS, DEVICE, VENDOR, is_discrete_intel_gpu};
use crate::model::rule::{Rule, compute};
use crate::model::vendor::INTEL;
use crate::model::{DeviceReport, keys};

/// The PCI address of the integrated GPU in every Intel CPU. A virtual machine can also put a discrete GPU there.
const INTEGRATED_ADDRESS: &str = "0000:00:02.0";

pub static RULES: &[&dyn Rule] = &[&compute(keys::INTEGRATED, (VENDOR, DEVICE, ADDRESS), |(vendor, id, address)| {
    (vendor == INTEL && address == INTEGRATED_ADDRESS && !is_discrete_intel_gpu(id)).then_some(Ok(true))
})];

/// Returns a description of the chip's family if it is older than Skylake, the oldest chip that Level Zero supports.
pub fn unsupported_family(device: &DeviceReport) -> Option<&'static str> {
    let is_too_old = match device.facts.get(keys::DEVICE_ID)? {
        // Ironlake, Sandy Bridge, Ivy Bridge, Haswell and Broadwell.
        0x0042..=0x016a | 0x0402..=0x042e | 0x0a02..=0x0a2e | 0x0c02..=0x0d36 | 0x1602..=0x163e => true,
        // The Atom processors of the same period.
        0x0be0..=0x0bef | 0x0f30..=0x0f33 | 0x22b0..=0x22b3 | 0xa001 | 0xa011 => true,
        // Graphics that are integrated in the chipset.
        0x2562..=0x2e93 => true,
        _ => false,
    };
    is_too_old.then_some("Intel's chips before Skylake")
}
