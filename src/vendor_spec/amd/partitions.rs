//! Which partition of a card each of a runtime's devices is. A UUID cannot tell, since partitions share their card's.

use super::visibility::order_of_old_hip;
use crate::backend::{hip, kernel};
use crate::model::Facts;
use crate::vendor_spec::spec::Listing;

pub fn listed(listing: &Listing) -> Vec<Option<u32>> {
    let count = listing.addresses.len();
    // HIP 6 and later put a partition's number in the function bits.
    if listing.addresses.iter().flatten().any(|&address| Some(address) != listing.card_address) {
        let number = |address: &Option<_>| address.filter(|&at| Some(at) != listing.card_address);
        return listing.addresses.iter().map(|address| Some(number(address).map_or(0, |at| at.function))).collect();
    }
    if listing.subdevices.is_empty() {
        return vec![None; count];
    }
    // HIP 5.7 gives every partition function 0, but lists them in the order that the masks leave.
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
    // A single device at function 0 of a partitioned card is its first partition.
    if count == 1 { vec![Some(0)] } else { vec![None; count] }
}
