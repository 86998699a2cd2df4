//! Corrections for values from Intel's Level Zero and OpenCL drivers. Both drivers are built from the same source code,
//! so they report the same misleading values.

use crate::model::rule::{Derived, known, unknown};

/// Returns the reason why the total memory is unknown: the driver reports only the usable part. The reserved fraction
/// differs between driver releases, so the total cannot be calculated.
pub fn usable_memory_only(usable: u64) -> Derived<u64> {
    unknown(format!("the driver reports only the usable memory, {} MiB", usable >> 20))
}

/// Returns the cache size, or "unknown" if the size is a placeholder. If the kernel does not describe the cache,
/// Intel's driver reports 1 KiB for each tile.
pub fn cache(size: u64) -> Derived<u64> {
    const MAX_PLACEHOLDER_BYTES: u64 = 4 << 10;
    if size > MAX_PLACEHOLDER_BYTES { known(size) } else { unknown("the driver reports only a placeholder") }
}

/// Returns the number of cores, which is the number of execution units (EUs) divided by the maximum per core. If there
/// is a remainder, some cores have EUs disabled, and the number of cores is unknown.
pub fn cores(eus: u64, max_eus_per_core: u64) -> Derived<u64> {
    match eus.checked_rem(max_eus_per_core).filter(|_| eus > 0)? {
        0 => known(eus / max_eus_per_core),
        _ => unknown(format!("the GPU's {eus} EUs are spread unevenly over its cores")),
    }
}

/// Formats an Intel GPU's IP version as `architecture.release.revision`. The architecture is in the top 10 of the 32
/// bits, the release in the next 8, and the revision in the lowest 6.
pub fn dotted(ip_version: u64) -> String {
    format!("{}.{}.{}", ip_version >> 22, (ip_version >> 14) & 255, ip_version & 63)
}
