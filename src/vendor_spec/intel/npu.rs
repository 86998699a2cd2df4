//! Which of the kernel's devices an NPU is, where its driver is too old to give an address.

use crate::backend::{kernel, level_zero};
use crate::model::vendor::INTEL;
use crate::model::{Facts, PciAddress};

/// An NPU is part of the processor, so a machine seldom has two of one device ID.
pub fn address_among(device: &Facts, cards: &[&Facts]) -> Option<PciAddress> {
    let id = device.get(level_zero::DEVICE_ID).filter(|_| device.text(level_zero::TYPE) == Some("vpu"))?;
    let is_alike = |card: &&&Facts| card.get(kernel::VENDOR) == Some(INTEL) && card.get(kernel::DEVICE) == Some(id);
    let [only] = cards.iter().filter(is_alike).collect::<Vec<_>>()[..] else { return None };
    PciAddress::parse(only.text(kernel::ADDRESS)?)
}
