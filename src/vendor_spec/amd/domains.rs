//! Which PCI domain a device is in, where AMD's OpenCL driver gives all of its address but that.

use crate::backend::{kernel, opencl};
use crate::model::vendor::AMD;
use crate::model::{Access, Facts, Host, PciAddress};

/// The domain is that of the one AMD card that could be the device. A partition keeps its number in the function bits.
pub fn address_among(device: &Facts, cards: &[&Facts], host: &Host) -> Option<PciAddress> {
    let given = opencl::address_without_domain(device)?;
    let address = |card: &Facts| PciAddress::parse(card.text(kernel::ADDRESS)?);
    let is_there = |card: &Facts| address(card).is_some_and(|at| (at.bus, at.slot) == (given.bus, given.slot));
    let mut candidates = cards.to_vec();
    candidates.retain(|card| card.get(kernel::VENDOR) == Some(AMD) && is_there(card));
    // The driver lists no card that it cannot open, such as one that a container was not given.
    if candidates.len() > 1 {
        candidates.retain(|card| card.items(kernel::NODES).iter().any(|node| host.access(node) == Some(&Access::Ok)));
    }
    let domain = address(candidates.first()?)?.domain;
    let is_certain = candidates.iter().all(|card| address(card).is_some_and(|at| at.domain == domain));
    is_certain.then_some(PciAddress { domain, ..given })
}
