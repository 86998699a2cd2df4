//! The rules that derive the vendor-independent `memory.*` keys from Level Zero's values, several of which are
//! misleading. The behavior that the comments describe was taken from the source code of Intel's driver or of Linux.

use super::driver::build_number;
use crate::backend::convert::{only_item, positive};
use crate::backend::intel_quirks;
use crate::model::rule::{Derived, known, unknown};
use crate::model::vendor::INTEL;

/// The first driver build (release 23.05) that reports the real cache size. Earlier builds report 128 KiB for each
/// cache bank, regardless of the bank's size.
const FIRST_BUILD_WITH_CACHE_SIZE: u32 = 25593;
/// The bus width that the driver reports for any GPU whose real width it cannot measure.
const PLACEHOLDER_BUS_WIDTH: i32 = 128;
/// The major IP version of the Xe2 architecture. Xe2 and later GPUs use the xe kernel driver.
const XE2: u32 = 20;

/// A size in bytes for each of a device's memories.
type Sizes = Vec<u64>;

fn sum(sizes: Sizes) -> Option<u64> {
    positive(sizes.into_iter().try_fold(0, u64::checked_add)?)
}

/// Returns the total memory, which is the physical size if the driver reports one.
///
/// If the driver reports no physical size, the total of a discrete Intel GPU is unknown, because only a fraction of its
/// memory is reported as usable. For other devices, such as integrated GPUs, the usable size is returned.
pub fn total(
    (usable, physical, vendor_id, flags): (Sizes, Option<Sizes>, Option<u32>, Option<Vec<String>>),
) -> Derived<u64> {
    if let Some(physical) = physical.and_then(sum) {
        return known(physical);
    }
    let usable = sum(usable)?;
    let is_discrete = flags.is_some_and(|flags| flags.iter().all(|flag| flag != "integrated"));
    if is_discrete && vendor_id == Some(INTEL) { intel_quirks::usable_memory_only(usable) } else { known(usable) }
}

/// Returns the free memory, unless Sysman's value is implausible.
///
/// A GPU with a loaded driver always has some memory in use, so "all free" means that the kernel did not report the
/// usage. i915 reports usage only to privileged processes, as did early versions of xe. Detecting this case from the
/// value avoids a list of the affected kernel versions and the privileges that each requires.
pub fn free((free, size): (u64, u64)) -> Derived<u64> {
    match size {
        0 => unknown("Sysman reports a memory size of 0"),
        _ if free < size => known(free),
        _ if free == size => unknown("reading memory usage needs CAP_PERFMON or CAP_SYS_ADMIN"),
        _ => unknown("Sysman reports more free memory than total memory"),
    }
}

/// Marks the free and used memory as unknown on Windows if Sysman reports that none or all of the memory is free.
/// Sysman reports 0 when it cannot read Windows' usage counter. "All free" is handled here because `free` would
/// attribute it to missing privileges, which is the cause only on Linux.
pub fn reject_windows_counter((free, size, ()): (u64, u64, ())) -> Derived<u64> {
    if free == 0 || free == size { unknown("Windows' memory usage counter gave no reliable value") } else { None }
}

pub fn used((free_bytes, size): (u64, u64)) -> Derived<u64> {
    Some(free((free_bytes, size))?.map(|free| size - free))
}

pub fn cache((sizes, version): (Vec<usize>, Option<String>)) -> Derived<u64> {
    let Some(size) = only_item(sizes) else { return unknown("the driver does not report a single cache size") };
    match version.as_deref().and_then(build_number) {
        Some(..FIRST_BUILD_WITH_CACHE_SIZE) => unknown("this driver only estimates the cache size"),
        _ => intel_quirks::cache(size),
    }
}

/// Returns the memory clock. On Xe2 and later GPUs, which use the xe kernel driver, the memory clock is unknown,
/// because Intel's Level Zero driver reports the maximum core clock in its place.
pub fn clock((rates, ip_version): (Vec<u32>, Option<u32>)) -> Derived<u64> {
    let Some(rate) = only_item(rates) else { return unknown("the driver does not report it") };
    match ip_version.map(|version| version >> 22) {
        Some(XE2..) => unknown("the driver reports the core clock instead"),
        _ => known(rate),
    }
}

/// Returns the memory bus width from Sysman's per-module widths. The core API's `maxBusWidth` cannot be used, because
/// it holds the address width.
pub fn bus_width(widths: Vec<i32>) -> Derived<u64> {
    match widths[..] {
        [PLACEHOLDER_BUS_WIDTH, ..] => unknown("Sysman reports 128 bits when it cannot measure the width"),
        [width] if width > 0 => known(positive(width)?),
        [width, _, ..] if width > 0 => unknown("each tile has its own memory bus"),
        _ => unknown("Sysman does not report it"),
    }
}

pub fn ecc_by_state(state: String) -> Option<bool> {
    match state.as_str() {
        "enabled" => Some(true),
        "disabled" => Some(false),
        _ => None,
    }
}

/// Returns true if the device has the `ecc` flag, and `None` otherwise. A missing flag does not mean that ECC is off,
/// because Intel's driver never sets the flag.
pub fn ecc_by_flag(flags: Vec<String>) -> Derived<bool> {
    flags.iter().any(|flag| flag == "ecc").then_some(Ok(true))
}
