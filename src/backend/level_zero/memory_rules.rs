//! What Level Zero's figures for memory really hold. Each reason is from the source of Intel's driver or of Linux.

use super::driver::build_number;
use crate::backend::convert::{only_item, positive};
use crate::backend::intel_figures;
use crate::model::rule::{Derived, known, unknown};
use crate::model::vendor::INTEL;

/// Release 23.05. Earlier ones give 128 KiB for each bank of the cache, whatever its size.
const FIRST_BUILD_WITH_CACHE_SIZE: u32 = 25593;
/// The driver gives this for any card whose width it cannot measure.
const PLACEHOLDER_BUS_WIDTH: i32 = 128;
/// Chips from this architecture on run on the kernel's xe driver.
const XE2: u32 = 20;

/// One for each of a device's memories.
type Sizes = Vec<u64>;

fn sum(sizes: Sizes) -> Option<u64> {
    positive(sizes.into_iter().try_fold(0, u64::checked_add)?)
}

/// An integrated GPU has only what a program may allocate. Of a card, Intel's driver counts only a share as usable.
pub fn total(
    (usable, physical, vendor_id, flags): (Sizes, Option<Sizes>, Option<u32>, Option<Vec<String>>),
) -> Derived<u64> {
    if let Some(physical) = physical.and_then(sum) {
        return known(physical);
    }
    let usable = sum(usable)?;
    let is_discrete = flags.is_some_and(|flags| flags.iter().all(|flag| flag != "integrated"));
    if is_discrete && vendor_id == Some(INTEL) { intel_figures::share_of_memory(usable) } else { known(usable) }
}

/// A card with a driver always has some memory in use. So when all is said to be free, the kernel has not told: i915
/// tells only a privileged process, as did xe at first. Going by the figure needs no list of kernels or capabilities.
pub fn free((free, size): (u64, u64)) -> Derived<u64> {
    match size {
        0 => unknown("Sysman gives the memory no size"),
        _ if free < size => known(free),
        _ if free == size => unknown("the kernel shows use only to CAP_PERFMON or CAP_SYS_ADMIN"),
        _ => unknown("Sysman says that more is free than there is"),
    }
}

/// On Windows, Sysman leaves the figure at 0 where it cannot read the system's counter, and all can truly be free.
pub fn uncounted((free, size, ()): (u64, u64, ())) -> Derived<u64> {
    if free == 0 || free == size { unknown("Windows' counter of used memory does not tell") } else { None }
}

pub fn used((free_bytes, size): (u64, u64)) -> Derived<u64> {
    Some(free((free_bytes, size))?.map(|free| size - free))
}

pub fn cache((sizes, version): (Vec<usize>, Option<String>)) -> Derived<u64> {
    let Some(size) = only_item(sizes) else { return unknown("the driver gives no one size") };
    match version.as_deref().and_then(build_number) {
        Some(..FIRST_BUILD_WITH_CACHE_SIZE) => unknown("this driver only estimates it"),
        _ => intel_figures::cache(size),
    }
}

/// On xe, the driver reads the file that has the cores' top clock.
pub fn clock((rates, ip_version): (Vec<u32>, Option<u32>)) -> Derived<u64> {
    let Some(rate) = only_item(rates) else { return unknown("the driver does not give it") };
    match ip_version.map(|version| version >> 22) {
        Some(XE2..) => unknown("the driver gives the cores' clock in its place"),
        _ => known(rate),
    }
}

/// The core API is no source for this, since it gives the width of an address.
pub fn bus_width(widths: Vec<i32>) -> Derived<u64> {
    match widths[..] {
        [PLACEHOLDER_BUS_WIDTH, ..] => unknown("Sysman gives 128 for any card that it cannot measure"),
        [width] if width > 0 => known(positive(width)?),
        [width, _, ..] if width > 0 => unknown("each tile has its own"),
        _ => unknown("Sysman does not know it"),
    }
}

pub fn ecc_by_state(state: String) -> Option<bool> {
    match state.as_str() {
        "enabled" => Some(true),
        "disabled" => Some(false),
        _ => None,
    }
}

/// Intel's driver never sets this flag, so its absence says nothing.
pub fn ecc_by_flag(flags: Vec<String>) -> Derived<bool> {
    flags.iter().any(|flag| flag == "ecc").then_some(Ok(true))
}
