//! Intel's Level Zero and OpenCL drivers are built from one source, and so some figures mislead in both alike.

use crate::model::rule::{Derived, known, unknown};

/// The driver keeps back a share of a card's memory. That has differed between releases, so it cannot be added back.
pub fn share_of_memory(usable: u64) -> Derived<u64> {
    unknown(format!("the driver gives only the usable share, {} MiB", usable >> 20))
}

/// Where the kernel does not describe the cache, the driver gives 1 KiB for each tile.
pub fn cache(size: u64) -> Derived<u64> {
    const MAX_PLACEHOLDER_BYTES: u64 = 4 << 10;
    if size > MAX_PLACEHOLDER_BYTES { known(size) } else { unknown("the driver gives only a placeholder") }
}

/// The driver's count of EUs in a core is a maximum, and some chips have a few fused off.
pub fn cores(eus: u64, most_per_core: u64) -> Derived<u64> {
    match eus.checked_rem(most_per_core).filter(|_| eus > 0)? {
        0 => known(eus / most_per_core),
        _ => unknown(format!("its {eus} EUs are spread unevenly over its cores")),
    }
}

/// The architecture is in the top 10 of 32 bits, the release in the next 8, and the revision in the lowest 6.
pub fn dotted(ip_version: u64) -> String {
    format!("{}.{}.{}", ip_version >> 22, (ip_version >> 14) & 255, ip_version & 63)
}
