//! Reads a GPU's PCI BARs (base address registers), the address ranges through which the CPU accesses the GPU's
//! registers and memory.

use crate::model::vendor::{AMD, INTEL, NVIDIA};
use crate::model::{Missing, Reading};
use crate::os::{GpuEntry, SysPath, number};

// Linux's `IORESOURCE_*` flags, as they appear in the sysfs file `resource`.
const IS_MEMORY: u64 = 0x200;
const IS_64_BIT: u64 = 0x10_0000;
const IS_UNSET: u64 = 0x2000_0000;

struct Bar {
    start: u64,
    end: u64,
    flags: u64,
}

/// Parses the BARs, which are the first six lines of the sysfs file `resource`.
fn read(resource: &SysPath) -> Reading<Vec<Option<Bar>>> {
    let bar = |line: &str| {
        let mut words = line.split_whitespace().map(number::<u64>);
        Some(Bar { start: words.next()??, end: words.next()??, flags: words.next().flatten().unwrap_or(0) })
    };
    Ok(resource.text()?.lines().take(6).map(bar).collect())
}

pub fn largest_bar(resource: &SysPath) -> Reading<u64> {
    let size = |bar: Bar| if bar.start < bar.end { (bar.end - bar.start).checked_add(1) } else { None };
    read(resource)?.into_iter().flatten().filter_map(size).max().ok_or_else(|| Missing::other("the GPU has no BAR"))
}

/// Returns the numbers (as in lspci) of the BARs that have no address, or "not applicable" if there are no such BARs.
///
/// Linux usually reports all zeros for a BAR that it could not assign, but an unused BAR is all zeros too. An all-zero
/// BAR is therefore reported only if it is one that the GPU must have: the BAR for its registers or for its VRAM.
pub fn unassigned_bars(resource: &SysPath, gpu: &GpuEntry) -> Reading<Vec<u32>> {
    let (vendor, device) = (gpu.vendor_id.clone()?, gpu.device_id.clone()?);
    let bars = read(resource).map_err(|_| Missing::not_applicable())?;
    let first_flags = bars.first().and_then(Option::as_ref).map_or(0, |first| first.flags);
    let needed: &[u32] = match vendor {
        // An integrated GPU has no VRAM, so it may have no BAR for VRAM.
        INTEL if !is_discrete_intel_gpu(device) => &[0],
        NVIDIA if is_nvidia_soc(device) => &[0],
        // The VRAM BAR is number 1 if BAR 0 is 32-bit, and number 2 if BAR 0 is 64-bit. If BAR 0 is all zeros, its
        // width is unknown, so only BAR 0 is required to have an address.
        NVIDIA if first_flags == 0 => &[0],
        NVIDIA if first_flags & IS_64_BIT == 0 => &[0, 1],
        NVIDIA | AMD | INTEL => &[0, 2],
        _ => &[],
    };
    let is_unassigned = |number: &u32| {
        let Some(Some(bar)) = bars.get(*number as usize) else { return false };
        (needed.contains(number) || bar.flags & IS_MEMORY != 0) && (bar.start == 0 || bar.flags & IS_UNSET != 0)
    };
    let numbers: Vec<u32> = (0..6).filter(is_unassigned).collect();
    if numbers.is_empty() { Err(Missing::not_applicable()) } else { Ok(numbers) }
}

/// Returns whether the PCI device ID is that of an NVIDIA Thor or GB10. These SoCs use system memory.
pub(crate) fn is_nvidia_soc(id: u32) -> bool {
    matches!(id, 0x2b00 | 0x2e00..=0x2eff)
}

/// Returns whether the PCI device ID is that of a discrete Intel GPU: Ponte Vecchio, DG1, Alchemist (including Flex),
/// Crescent Island or Battlemage.
pub(crate) fn is_discrete_intel_gpu(id: u32) -> bool {
    matches!(id, 0x0b69 | 0x0b6e | 0x0bd0..=0x0bdb | 0x4905..=0x4909 | 0x4f80..=0x4f88 | 0x5690..=0x56c2
        | 0x674c..=0x6750 | 0xe200..=0xe2ff)
}
