//! Finds the PCI address of an Intel NPU whose Level Zero driver is too old to report one.

use crate::backend::{kernel, level_zero};
use crate::model::vendor::INTEL;
use crate::model::{Facts, PciAddress};

/// Returns the address of the only Intel PCI device that has the NPU's device ID. An NPU is part of the CPU, so a
/// machine rarely has two with the same ID.
pub fn infer_address(device: &Facts, gpus: &[&Facts]) -> Option<PciAddress> {
    let id = device.get(level_zero::DEVICE_ID).filter(|_| device.text(level_zero::TYPE) == Some("vpu"))?;
    let has_same_id = |gpu: &&&Facts| gpu.get(kernel::VENDOR) == Some(INTEL) && gpu.get(kernel::DEVICE) == Some(id);
    let [only] = gpus.iter().filter(has_same_id).collect::<Vec<_>>()[..] else { return None };
    PciAddress::parse(only.text(kernel::ADDRESS)?)
}
