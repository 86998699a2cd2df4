//! A card's BARs, the windows through which the processor reaches its registers and its memory.

use crate::model::vendor::{AMD, INTEL, NVIDIA};
use crate::model::{Missing, Reading};
use crate::os::{Card, SysPath, number};

// These are Linux's flags for a resource.
const IS_MEMORY: u64 = 0x200;
const IS_64_BIT: u64 = 0x10_0000;
const IS_UNSET: u64 = 0x2000_0000;

struct Bar {
    start: u64,
    end: u64,
    flags: u64,
}

/// The first six lines of `resource` are the BARs.
fn read(resource: &SysPath) -> Reading<Vec<Option<Bar>>> {
    let bar = |line: &str| {
        let mut words = line.split_whitespace().map(number::<u64>);
        Some(Bar { start: words.next()??, end: words.next()??, flags: words.next().flatten().unwrap_or(0) })
    };
    Ok(resource.text()?.lines().take(6).map(bar).collect())
}

pub fn largest_bar(resource: &SysPath) -> Reading<u64> {
    let size = |bar: Bar| if bar.start < bar.end { (bar.end - bar.start).checked_add(1) } else { None };
    read(resource)?.into_iter().flatten().filter_map(size).max().ok_or_else(|| Missing::other("it has no BAR"))
}

/// Their numbers, as lspci has them. A card with none does not have the key.
///
/// Linux mostly blanks a BAR that it found no room for. So this goes by the two that every card of a vendor has.
pub fn unassigned_bars(resource: &SysPath, card: &Card) -> Reading<Vec<u32>> {
    let (vendor, device) = (card.vendor_id.clone()?, card.device_id.clone()?);
    let bars = read(resource).map_err(|_| Missing::not_applicable())?;
    let first_flags = bars.first().and_then(Option::as_ref).map_or(0, |first| first.flags);
    let needed: &[u32] = match vendor {
        // A GPU with no memory of its own may have no window onto any.
        INTEL if !is_an_intel_card(device) => &[0],
        NVIDIA if is_an_nvidia_soc(device) => &[0],
        // A BAR of 64 bits takes two places, and a blank one does not say how wide it is.
        NVIDIA if first_flags == 0 => &[0],
        NVIDIA if first_flags & IS_64_BIT == 0 => &[0, 1],
        NVIDIA | AMD | INTEL => &[0, 2],
        _ => &[],
    };
    let has_no_address = |number: u32, bar: &Bar| {
        let should_have_one = needed.contains(&number) || bar.flags & IS_MEMORY != 0;
        should_have_one && (bar.start == 0 || bar.flags & IS_UNSET != 0)
    };
    let numbered = (0..).zip(&bars).filter_map(|(number, bar)| Some((number, bar.as_ref()?)));
    let numbers: Vec<u32> =
        numbered.filter(|(number, bar)| has_no_address(*number, bar)).map(|(number, _)| number).collect();
    if numbers.is_empty() { Err(Missing::not_applicable()) } else { Ok(numbers) }
}

/// Whether it is a Thor or a GB10, which use the system's memory.
pub(crate) fn is_an_nvidia_soc(id: u32) -> bool {
    matches!(id, 0x2b00 | 0x2e00..=0x2eff)
}

/// As against an integrated GPU: Ponte Vecchio, DG1, Alchemist with Flex, Crescent Island and Battlemage.
pub(crate) fn is_an_intel_card(id: u32) -> bool {
    matches!(id, 0x0b69 | 0x0b6e | 0x0bd0..=0x0bdb | 0x4905..=0x4909 | 0x4f80..=0x4f88 | 0x5690..=0x56c2 | 0x674c..=0x6750 | 0xe200..=0xe2ff)
}
