//! Maps the devices that a runtime lists to the partitions of an AMD GPU. UUIDs cannot be used for this, because all
//! partitions have their GPU's UUID.

use super::visibility::order_of_old_hip;
use crate::backend::{hip, kernel};
use crate::model::{Facts, PciAddress};
use crate::vendor_spec::spec::Listing;

/// Returns the partition number of each listed device, or `None` for a device that is the whole GPU or is unidentified.
pub fn numbers(listing: &Listing) -> Vec<Option<u32>> {
    let count = listing.addresses.len();
    // HIP 6 and later report a partition's number as the function number of its PCI address.
    if listing.addresses.iter().flatten().any(|&address| Some(address) != listing.gpu_address) {
        let number = |at: &Option<PciAddress>| at.filter(|_| *at != listing.gpu_address).map_or(0, |at| at.function);
        return listing.addresses.iter().map(number).map(Some).collect();
    }
    if listing.subdevices.is_empty() {
        return vec![None; count];
    }
    // HIP 5.7 reports PCI function 0 for every partition. Identify the partitions by their position in HIP's list
    // instead, which gpuq can predict from the visibility variables.
    if listing.backend == hip::BACKEND {
        let order = order_of_old_hip(listing.machine.iter().copied(), listing.host);
        let hip_index = |facts: &Facts| order.iter().position(|&index| facts.get(kernel::KFD_GPU_INDEX) == Some(index));
        let mut in_order: Vec<(usize, u32)> =
            listing.subdevices.iter().filter_map(|&(number, facts)| Some((hip_index(facts)?, number))).collect();
        in_order.sort_unstable();
        if in_order.len() == count {
            return in_order.into_iter().map(|(_, number)| Some(number)).collect();
        }
    }
    // If the runtime lists a single device at function 0 of a partitioned GPU, that device is the first partition.
    if count == 1 { vec![Some(0)] } else { vec![None; count] }
}
